"""A good solution for a backend to start from."""

from functools import partial

import numpy as np

from regmodel.constraints.cuts import Cut
from regmodel.design.scaling import distinct_selections
from regmodel.factory.feasibility import feasible_selection
from regmodel.factory.problem import Problem, Solution
from regmodel.search.local import LocalSearch
from regmodel.search.path import Path
from regmodel.solving.conflicts import conflict_error

# The path runs past k, because coming back down finds selections that going up cannot.
_OVERSHOOT = 3
# A fit shares its time among six paths. Here there is one.
_EFFORT = 6


def first_solution(problem: Problem) -> Solution | None:
    """Any solution, or None if the rules allow none."""
    while (z := feasible_selection(problem.constraints, problem.k)) is not None:
        solution = problem.evaluate(z)
        if solution is None:
            return None
        smaller = problem.unpadded(solution)
        if problem.constraints.allows(smaller.z):
            return smaller
        problem = problem.adding([padding_cut(problem, smaller, solution)])
    return None


def padding_cut(problem: Problem, banned: Solution, padded: Solution) -> Cut:
    """The cut on `banned`, widened to the terms that would only pad it."""
    design, idle = problem.design, padded.z.copy()
    if problem.loss.is_quadratic and not problem.constraints.side_parts:
        slope = problem.quadratic.vector - problem.quadratic.matrix[:, banned.columns] @ banned.fit.beta
        idle |= np.maximum.reduceat(np.abs(slope), design.term_start[:-1]) < problem.gamma * (1 - 1e-9)
    return Cut(design.names_of(banned.z), ignoring=design.names_of(idle & ~banned.z))


def required_solution(problem: Problem) -> Solution:
    solution = first_solution(problem)
    if solution is None:
        raise conflict_error(problem.constraints, problem.k)
    return solution


def _searched_path(problem: Problem, search: LocalSearch, base: Solution, top: int, for_each_size: bool) -> Path:
    gammas = np.unique([0.0, problem.gamma])
    path = search.path(gammas, top, base.z, effort=_EFFORT)
    if for_each_size or path.polished[0].all():
        return path
    focus = int(path.limits[np.argmin(_objectives(problem, path, 0))])
    return search.path(gammas, top, base.z, path, focus=focus, effort=_EFFORT)


def _objectives(problem: Problem, path: Path, level: int) -> np.ndarray:
    """The problem's objective at each of a level's points up to size k."""
    cells = slice(path.place(problem.k) + 1)
    points = zip(path.objective[level, cells].tolist(), path.size[level, cells].tolist(), strict=True)
    return np.array([problem.charge(loss, size) for loss, size in points])


def searched_sizes(problem: Problem, base: Solution) -> list[np.ndarray]:
    """The distinct selections that the local search finds, over all sizes up to k."""
    search = LocalSearch(problem.constraints, problem.quadratic)
    path = _searched_path(problem, search, base, min(problem.k, len(problem.design.columns)), for_each_size=True)
    return distinct_selections(path.selected[-1][path.objective[-1] < np.inf])


def searched_solution(problem: Problem, base: Solution) -> Solution:
    """The local search's answer, from the feasible `base`."""
    search = LocalSearch(problem.constraints, problem.quadratic)
    if (own := problem.loss.start(problem, base, partial(search.path_on, base.z))) is not None:
        return own
    path = _searched_path(
        problem, search, base, min(problem.k + _OVERSHOOT, len(problem.design.columns)), for_each_size=False
    )
    # The search may not have come to the L1 term at the best size, so the best without it is tried as well.
    places = {level: int(np.argmin(_objectives(problem, path, level))) for level in range(len(path.objective))}
    best = base
    for z in distinct_selections(path.selected[cell] for cell in reversed(places.items())):
        if (found := problem.settle(z)) is not None and found.beats(best):
            best = found
    return best
