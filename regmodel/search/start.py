"""A good solution for a backend to start from."""

from dataclasses import replace

import numpy as np

from regmodel.backends.highs.feasibility import feasible_selection
from regmodel.constraints.cuts import Cut
from regmodel.factory.problem import Problem, Solution
from regmodel.losses.least_squares import LeastSquares
from regmodel.search.conflicts import conflict_error
from regmodel.search.local import LocalSearch
from regmodel.search.median import median_solution

# The path runs past k, because coming back down finds selections that going up cannot.
_OVERSHOOT = 3


def first_solution(problem: Problem) -> Solution | None:
    """Any solution, or None if the rules allow none."""
    while (z := feasible_selection(problem.rows, problem.k)) is not None:
        solution = problem.evaluate(z)
        if solution is None:
            return None
        smaller = problem.unpadded(solution)
        if problem.rows.allows(smaller.z):
            return smaller
        problem = problem.adding([padding_cut(problem, smaller, solution)])
    return None


def padding_cut(problem: Problem, banned: Solution, padded: Solution) -> Cut:
    """The cut on `banned`, widened to the terms that would only pad it."""
    design, idle = problem.design, padded.z.copy()
    if problem.loss.degree == 2 and not problem.rows.side_parts:
        slope = design.xty - design.gram[:, banned.columns] @ banned.fit.beta
        idle |= np.maximum.reduceat(np.abs(slope), design.term_start[:-1]) < problem.gamma * (1 - 1e-9)
    return Cut(design.names_of(banned.z), ignoring=design.names_of(idle & ~banned.z))


def required_solution(problem: Problem) -> Solution:
    solution = first_solution(problem)
    if solution is None:
        raise conflict_error(problem.rows, problem.k)
    return solution


def searched_sizes(problem: Problem, base: Solution, overshoot: int = 0) -> list[np.ndarray]:
    """The distinct selections that the local search finds, over all sizes up to k."""
    design = problem.design
    top = min(problem.k + overshoot, len(design.columns))
    path = LocalSearch(problem.rows).path(np.unique([0.0, problem.gamma]), top, base.z)
    found = path.selected[-1, : problem.k + 1][path.objective[-1, : problem.k + 1] < np.inf]
    return list({z.tobytes(): z for z in found}.values())


def searched_solution(problem: Problem, base: Solution) -> Solution:
    """The local search's answer, from the feasible `base`."""
    if problem.loss.degree == 1:
        return median_solution(problem, base)
    selections = searched_sizes(problem, base, _OVERSHOOT)
    if problem.price is not None or problem.factor is not None:
        quick = replace(problem, loss=LeastSquares(from_gram=True))
        selections.sort(key=lambda z: -getattr(quick.evaluate(z), "objective", np.inf))
    found = problem.settle(selections[-1]) if selections else None
    return found if found is not None and found.beats(base) else base
