"""Cp, AIC, BIC and adjusted R², each as a problem in which the solver chooses the size."""

from dataclasses import dataclass, replace

import numpy as np

from regmodel.backends.base import Backend, Capability, SolveOptions
from regmodel.design.scaling import Design
from regmodel.errors import RegmodelError, unknown_name
from regmodel.factory.problem import EXACT_RSS, RELATIVE_GAP, Problem, Solution
from regmodel.losses.least_squares import LeastSquares
from regmodel.solving.solve import Verdict, solve_cell
from regmodel.solving.start import first_solution, searched_solution

CRITERIA = ("cp", "aic", "bic", "adjr2")
CRITERION_GAP = 1e-3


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
                f"The criterion {name!r} cannot be used: with {design.n} rows and {design.rank} independent "
                "columns, the full fit leaves no residual degrees of freedom, so an exact fit would always win. "
                "Give k instead, drop columns, or let HolisticRegressor (regmodel fit) choose by cross-validation."
            )
        full = LeastSquares().fit(design, np.arange(len(design.columns)), 0.0)
        assert full is not None
        return cls(name, design, max(2 * full.objective, EXACT_RSS) / freedom)

    def shape(self, problem: Problem) -> Problem:
        """The problem whose objective rises and falls with the criterion."""
        n = self.design.n
        problem = replace(problem, k=min(problem.k, n - 2), tolerance=min(RELATIVE_GAP, CRITERION_GAP / n / 2))
        sizes = np.arange(problem.k + 1)
        if self.name == "cp":
            return replace(problem, price=self.variance * sizes)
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
        rss = max(2 * objective, EXACT_RSS) * design.y_norm**2
        weight_term = 0.0 if design.weights is None else np.log(design.weights).sum()
        return float(n * np.log(2 * np.pi * rss / n) + n + self._penalty - weight_term)


def solve_criterion(problem: Problem, start: Solution, backend: Backend, options: SolveOptions) -> Verdict:
    """Solve a problem that `Criterion.shape` made. RSS has a floor, so among exact fits the smallest wins."""
    verdict = Verdict(start)
    if not _is_exact(start):
        solve = solve_cell if problem.factor is None or Capability.CRITERIA in backend.capabilities else _by_prices
        verdict = solve(problem, start, backend, options)
    return _smallest_exact(problem, verdict.solution, backend, options) if _is_exact(verdict.solution) else verdict


def _is_exact(solution: Solution) -> bool:
    return 2 * solution.fit.objective <= EXACT_RSS


def _by_prices(problem: Problem, best: Solution, backend: Backend, options: SolveOptions) -> Verdict:
    """Dinkelbach's method. factor[size] * loss < v exactly where loss + v (1 - 1 / factor[size]) < v.

    So price each size that way, at the incumbent's v. If nothing then beats the incumbent it is optimal.
    """
    assert problem.factor is not None
    floor = max(problem.loss.floor(problem.design) or 0.0, EXACT_RSS / 2)
    while True:
        # Sizes at which even the full fit cannot win are left out.
        factor = problem.factor[: max(np.searchsorted(problem.factor * floor, best.objective), best.size + 1)]
        price, tolerance = best.objective * (1 - 1 / factor), max(problem.tolerance / factor[-1], 1e-10)
        priced = replace(problem, k=len(factor) - 1, factor=None, price=price, tolerance=tolerance)
        verdict = solve_cell(priced, best, backend, options)
        found = replace(
            verdict.solution, objective=problem.charge(verdict.solution.fit.objective, verdict.solution.size)
        )
        if not found.beats(best) or _is_exact(found) or verdict.interrupted or not options.seconds_left:
            bound = min((factor * np.maximum((verdict.bound or 0.0) - price, floor)).min(), found.objective)
            return replace(verdict, solution=found, bound=None if verdict.refuted else float(bound))
        best = found


def _smallest_exact(problem: Problem, exact: Solution, backend: Backend, options: SolveOptions) -> Verdict:
    verdict, is_smallest = Verdict(exact, backend=backend.name), True
    while exact.size:
        smaller = replace(problem, k=exact.size - 1, factor=None, price=None, tolerance=RELATIVE_GAP)
        if (base := first_solution(smaller)) is None:
            break
        verdict = solve_cell(smaller, searched_solution(smaller, base), backend, options)
        if not _is_exact(verdict.solution):
            is_smallest = 2 * (verdict.bound or 0.0) > EXACT_RSS
            break
        exact = verdict.solution
    objective = problem.charge(EXACT_RSS / 2, exact.size)
    return replace(verdict, solution=replace(exact, objective=objective), bound=objective if is_smallest else None)
