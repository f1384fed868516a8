"""Solves a problem that a criterion has shaped."""

from dataclasses import replace

import numpy as np

from regmodel.backends.base import Backend, Capability, SolveOptions
from regmodel.backends.check import Verdict
from regmodel.model.problem import Problem, Solution
from regmodel.numerics.tolerances import EXACT_FIT, RELATIVE_GAP
from regmodel.solving.shortcuts import shortcuts_for
from regmodel.solving.solve import solve_cell
from regmodel.solving.start import first_solution, searched_solution


def solve_criterion(problem: Problem, start: Solution, backend: Backend, options: SolveOptions) -> Verdict:
    """Solve a problem that `Criterion.shape` made. RSS has a floor, so among exact fits the smallest wins."""
    verdict = Verdict(start)
    if not _is_exact(problem, start):
        takes_the_factor = problem.factor is None or Capability.CRITERIA in backend.capabilities
        solve = solve_cell if takes_the_factor and problem.trade_off is None else _by_prices
        verdict = solve(problem, start, backend, options)
    if _is_exact(problem, verdict.solution):
        return _smallest_exact(problem, verdict.solution, backend, options)
    return verdict


def _is_exact(problem: Problem, solution: Solution) -> bool:
    return shortcuts_for(problem.loss).is_exact_fit(solution)


def _by_prices(problem: Problem, best: Solution, backend: Backend, options: SolveOptions) -> Verdict:
    """Dinkelbach's method. Let T[size] be the loss at which a size just equals the incumbent's objective.

    A model is better exactly where loss + (T[0] - T[size]) < T[0]. So price each size that way. If nothing then beats
    the incumbent it is optimal.
    """
    floor = max(problem.loss.floor(problem), EXACT_FIT)
    verdict = None
    while True:
        losses = np.array([problem.loss_at(best.objective, size) for size in range(problem.k + 1)])
        # Sizes at which even the full fit cannot win are left out.
        losses = losses[: max(np.count_nonzero(losses > floor), best.size + 1)]
        price = losses[0] - losses
        tolerance = max(problem.tolerance * losses[-1] / losses[0], 1e-10)
        priced = replace(problem, k=len(price) - 1, factor=None, trade_off=None, price=price, tolerance=tolerance)
        start = replace(best, objective=priced.charge(best.fit.objective, best.size))
        verdict = solve_cell(priced, start, backend, options).after(verdict)
        found = verdict.solution
        found = replace(found, objective=problem.charge(found.fit.objective, found.size))
        if not found.beats(best) or _is_exact(problem, found) or verdict.interrupted or not options.seconds_left:
            break
        best = found
    least_losses = np.maximum((verdict.bound or 0.0) - price, floor).tolist()
    bound = min(found.objective, *(problem.charge(loss, size) for size, loss in enumerate(least_losses)))
    return replace(verdict, solution=found, bound=None if verdict.fault else bound)


def _smallest_exact(problem: Problem, exact: Solution, backend: Backend, options: SolveOptions) -> Verdict:
    """Look for an exact fit with fewer columns, until there is none."""
    verdict = Verdict(exact, backend=backend.name)
    is_proven = True
    while exact.size:
        smaller = replace(problem, k=exact.size - 1, factor=None, price=None, tolerance=RELATIVE_GAP)
        base = first_solution(smaller)
        if base is None:
            break
        verdict = solve_cell(smaller, searched_solution(smaller, base), backend, options)
        if not _is_exact(problem, verdict.solution):
            is_proven = (verdict.bound or 0.0) > EXACT_FIT
            break
        exact = verdict.solution
    objective = problem.charge(EXACT_FIT, exact.size)
    return replace(verdict, solution=replace(exact, objective=objective), bound=objective if is_proven else None)
