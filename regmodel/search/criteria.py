"""Cp, AIC, BIC and adjusted R², each as a problem in which the solver chooses the size."""

from dataclasses import dataclass, replace

import numpy as np

from regmodel.backends.base import Backend, Capability, SolveOptions
from regmodel.constraints.sparsity import MinSize
from regmodel.design.scaling import Design
from regmodel.errors import RegmodelError, unknown_name
from regmodel.factory.problem import RELATIVE_GAP, Problem, Solution
from regmodel.losses.least_squares import LeastSquares
from regmodel.search.solve import Verdict, solve_cell
from regmodel.search.start import first_solution, searched_solution

CRITERIA = ("cp", "aic", "bic", "adjr2")
CRITERION_GAP = 1e-3
RSS_FLOOR = 1e-12


@dataclass(frozen=True)
class Criterion:
    """`variance` is s² of the full fit, in scaled units."""

    name: str
    design: Design
    variance: float

    @classmethod
    def of(cls, name: str, design: Design) -> "Criterion":
        if name not in CRITERIA:
            raise unknown_name("criterion", name, CRITERIA)
        freedom = design.n - design.rank - 1
        if freedom < 1:
            raise RegmodelError(
                f"The criterion {name!r} cannot be used: with {design.n} rows and {design.rank} independent columns, the full "
                "fit leaves no residual degrees of freedom, so a model that fits exactly would always win. "
                "Give k instead, drop columns, or let HolisticRegressor (regmodel fit) choose by cross-validation."
            )
        full = LeastSquares().fit(design, np.arange(len(design.columns)), 0.0)
        assert full is not None
        return cls(name, design, max(2 * full.objective, RSS_FLOOR) / freedom)

    def shape(self, problem: Problem) -> Problem:
        """The problem whose objective rises and falls with the criterion."""
        n = self.design.n
        problem = replace(problem, k=min(problem.k, n - 2), tolerance=min(RELATIVE_GAP, CRITERION_GAP / n / 2))
        if self.name == "cp":
            return replace(problem, price=self.variance)
        sizes = np.arange(problem.k + 1)
        return replace(
            problem, factor=(n - 1) / (n - 1 - sizes) if self.name == "adjr2" else np.exp(self._penalty * sizes / n)
        )

    @property
    def _penalty(self) -> float:
        return 2.0 if self.name == "aic" else float(np.log(self.design.n))

    def value(self, objective: float) -> float:
        """The criterion, in the data's units, at an objective of the shaped problem."""
        design, n = self.design, self.design.n
        if self.name == "cp":
            return 2 * objective / self.variance + 2 - n
        if self.name == "adjr2":
            return 1 - 2 * objective
        rss = max(2 * objective, RSS_FLOOR) * design.y_norm**2
        weight_term = 0.0 if design.weights is None else np.log(design.weights).sum()
        return float(n * np.log(2 * np.pi * rss / n) + n + self._penalty - weight_term)


def solve_criterion(problem: Problem, start: Solution, backend: Backend, options: SolveOptions) -> Verdict:
    """Minimise factor[size] * loss, where 1 / factor is convex, by problems with a plain price on size.

    To beat the incumbent, a size needs a loss below the curve objective / factor[size]. Over a range of sizes that
    curve lies under its chord, so one problem priced at the chord's slope bounds them all, and settles one size.
    """
    if problem.factor is None or Capability.CRITERIA in backend.capabilities:
        return solve_cell(problem, start, backend, options)
    factor, verdict = problem.factor, Verdict(start, backend=backend.name)
    floors = np.full(problem.k + 1, problem.loss.floor(problem.design) or 0.0)
    unsettled = np.ones(problem.k + 1, bool)
    while not verdict.interrupted and options.seconds_left:
        best = verdict.solution
        unsettled &= [not problem.is_closed(best.objective, bound) for bound in factor * floors]
        if not unsettled.any():
            break
        low = high = int(np.argmax(unsettled))
        while high < problem.k and unsettled[high + 1]:
            high += 1
        price = best.objective * (1 / factor[low] - 1 / factor[high]) / max(high - low, 1)
        priced = replace(problem, k=high, factor=None, price=price, tolerance=problem.tolerance / 4)
        priced = priced.adding([MinSize(low)])
        base = priced.evaluate(best.z) or first_solution(priced)
        if base is None:
            floors[low : high + 1] = np.inf
            continue
        step = solve_cell(priced, searched_solution(priced, base), backend, options)
        sizes = np.arange(low, high + 1)
        floors[sizes] = np.maximum(floors[sizes], (step.bound or 0.0) - price * sizes)
        unsettled[step.solution.size] = False
        found = problem.settle(step.solution.z)
        verdict = replace(step, solution=found if found is not None and found.beats(best) else best)
        if not priced.is_closed(step.solution.objective, step.bound):
            break
    return replace(verdict, bound=min(float((factor * floors).min()), verdict.solution.objective))
