"""What every backend gets from a ridge term: the bound at the root of bnb's wide tree, and terms to leave out."""

from collections.abc import Sequence
from dataclasses import dataclass, field

import numpy as np

from regmodel.backends.bnb.wide.bounds import Columns
from regmodel.constraints.listed import Count, ListedRule
from regmodel.design.scaling import Design
from regmodel.effort import WIDE_TREE_COLUMNS
from regmodel.factory.rules import restricted
from regmodel.model.problem import Problem, Solution
from regmodel.numerics.term_constraints import FREE
from regmodel.numerics.tolerances import ABSOLUTE_GAP


@dataclass(frozen=True)
class _ScreenedOut(ListedRule):
    """No model holds the terms at these positions. It is one row, however many they are."""

    positions: Sequence[int] = field(repr=False)

    def counts(self, design: Design, groups: Sequence[Sequence[str]]) -> list[Count]:
        return [Count(self.positions, limit=0)]


def screened(problem: Problem, start: Solution) -> tuple[Problem, float]:
    """A least-squares problem without the terms that cannot be in a model as good as `start`, and a bound on it."""
    design, k = problem.design, problem.k
    is_large = design.is_wide or len(design.columns) >= WIDE_TREE_COLUMNS
    if not (problem.l2 and is_large and 0 < k < len(design.columns)):
        return problem, 0.0
    columns, state = Columns(problem), np.full(len(design.columns), FREE, np.int8)
    beta = columns.relax(state, k, start.fit.on(np.arange(len(state))).beta, start.objective, 0.0).beta
    root = columns.bounds(state[None], np.array([k]), beta[None])
    bound = float(root.of_all[0])
    # To take a column from outside the k best gives up the difference in score.
    with_column = bound + root.prices[0] - root.scores[0]
    is_out = np.maximum.reduceat(with_column, design.term_start[:-1]) > start.objective * (1 + 1e-9) + ABSOLUTE_GAP
    out = tuple(np.flatnonzero(is_out & ~start.z).tolist())
    return restricted(problem, [_ScreenedOut(out)] if out else []), min(bound, start.objective)
