"""The backend `bnb`."""

import sys
from collections.abc import Sequence
from functools import cache
from typing import Any

import numpy as np
from scipy import sparse

from regmodel.backends.base import Answer, Answers, Backend, Capability, SolveOptions
from regmodel.backends.bnb.tree import Outcome, Tree
from regmodel.design.scaling import Design
from regmodel.errors import UnsupportedError
from regmodel.factory.problem import Problem, Solution
from regmodel.factory.selection_rows import selection_rows


class BranchAndBound(Backend):
    name = "bnb"
    package = "regmodel"
    capabilities = frozenset({Capability.CRITERIA, Capability.ALL_SIZES, Capability.NODE_LIMIT})

    def __init__(self) -> None:
        self._trees: dict[tuple[Design, float], Tree] = {}

    def __reduce__(self) -> tuple[Any, ...]:
        return type(self), ()

    def prepare(self) -> None:
        _compile()

    def _tree(self, problem: Problem) -> Tree:
        """The cells of one fit share a tree's factorisations."""
        design, key = problem.design, (problem.design, problem.tolerance)
        if key not in self._trees:
            accuracy = problem.tolerance / 50
            self._trees = {key: Tree(design.gram, design.xty, design.term_start, lambda: design.root, accuracy)}
        return self._trees[key]

    def solve(self, problem: Problem, start: Solution, options: SolveOptions) -> Answer:
        if options.link != "auto":
            raise UnsupportedError("bnb needs no link between z and beta. Use --link auto.")
        outcome = self._tree(problem).best(
            problem.rows.selection,
            problem.k,
            problem.gamma,
            start.z if options.warm_start else None,
            factor=problem.factor,
            price=problem.price,
            deadline=options.deadline,
            node_limit=options.node_limit,
        )
        _log(options, f"k = {problem.k}, Gamma = {problem.gamma:.3g}, bound {outcome.bound:.8g}", outcome)
        if not outcome.selections:
            return Answer(bound=outcome.bound, interrupted=outcome.interrupted)
        # The tree's bound leaves out its own answer.
        z = outcome.selections[0]
        found = start if (z == start.z).all() else problem.evaluate(z)
        return Answer(z, None, min(outcome.bound, (found or start).objective), interrupted=outcome.interrupted)

    def solve_each_size(
        self, problem: Problem, n_best: int, starts: Sequence[np.ndarray], options: SolveOptions
    ) -> list[Answers]:
        tree = self._tree(problem)
        outcomes = tree.best_of_each_size(
            problem.rows.selection, problem.k, problem.gamma, n_best, starts, deadline=options.deadline
        )
        _log(options, f"every size to {problem.k}", outcomes[0])
        return [Answers(outcome.selections, outcome.bound, outcome.interrupted) for outcome in outcomes]


def _log(options: SolveOptions, job: str, outcome: Outcome) -> None:
    if options.verbose:
        print(
            f"bnb: {job}: {'finished' if outcome.finished else 'stopped'} after {outcome.nodes:,} nodes",
            file=sys.stderr,
        )


@cache
def _compile() -> None:
    """The first call compiles the kernels, or loads them. That must not count against a time limit."""
    rows = selection_rows(sparse.csr_array((0, 2)), np.empty(0), np.empty(0))
    # Columns of [X y]: two independent ones, and then two copies, which take other kernels.
    for root in (
        np.array([[1, 0, 0.6], [0, 1, 0.0], [0, 0, 0.8]]),
        np.array([[1, 1, 0.6], [0, 0, 0.8], [0, 0, 0], [0, 0, 0]]),
    ):
        moments = root.T @ root
        Tree(moments[:2, :2], moments[:2, 2], np.arange(3), root.copy).best_of_each_size(rows, 1, 0.1, 1, [])
