"""A rule, a loss, a family and a backend that regmodel finds through entry points."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from itertools import product
from typing import Any

import numpy as np
import pyomo.environ as pyo
from scipy.special import rel_entr

from regmodel.backends import Answer, Backend, Capability, Problem, Solution, SolveOptions
from regmodel.constraints import Constraint, Variables
from regmodel.losses import Family, Link, RowLoss


@dataclass(frozen=True)
class PanelBudget(Constraint):
    """Terms are measured in panels, and at most `limit` panels can be ordered: z[t] <= ordered[panel of t]."""

    panels: Mapping[str, Sequence[str]]
    limit: int

    def build(self, block: pyo.Block, v: Variables) -> None:
        block.ordered = pyo.Var(list(self.panels), within=pyo.Binary)
        block.measured = pyo.ConstraintList()
        for panel, terms in self.panels.items():
            for term in terms:
                block.measured.add(v.z(term) <= block.ordered[panel])
        block.budget = pyo.Constraint(expr=sum(block.ordered.values()) <= self.limit)


class LeastAbsolute(RowLoss):
    """The mean absolute residual: the least size with -size <= residual <= size."""

    name = "lad"
    title = "least absolute deviations"

    def score(self, y: np.ndarray, prediction: np.ndarray) -> np.ndarray:
        return np.abs(y - prediction)

    def build_row(self, block: pyo.Block, residual: Any) -> Any:
        block.size = pyo.Var()
        block.above = pyo.Constraint(expr=block.size >= residual)
        block.below = pyo.Constraint(expr=block.size >= -residual)
        return block.size


class ComplementaryLogLog(Family):
    """Whether an event came in a period, if the terms add up to the log of its hazard."""

    name = "cloglog"
    title = "complementary log-log"
    link = Link("cloglog", "-expm1(-exp(eta))", quantity="hazard")
    is_binary = True

    def variance(self, mean: np.ndarray) -> np.ndarray:
        return mean * (1 - mean)

    def deviance(self, y: np.ndarray, mean: np.ndarray) -> np.ndarray:
        return 2 * (rel_entr(y, mean) + rel_entr(1 - y, 1 - mean))


class Enumerate(Backend):
    """Tries every selection."""

    name = "enumerate"
    package = "regmodel_example_plugin"
    capabilities = frozenset({Capability.SIDE_ROWS, Capability.LOSSES})

    def solve(self, problem: Problem, start: Solution, options: SolveOptions) -> Answer:
        best = start
        for z in product((0, 1), repeat=len(problem.design.terms)):
            if not options.seconds_left:
                return Answer(best.z, best.objective)
            found = problem.evaluate(z)
            if found is not None and found.objective < best.objective:
                best = found
        return Answer(best.z, best.objective, bound=best.objective)
