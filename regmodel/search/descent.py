"""The local search under rows in z alone: descent from a start, and the path through all sizes."""

from typing import NamedTuple

import numpy as np
from numba import njit

from regmodel.factory.selection_rows import broken_rows, without_idle
from regmodel.losses.gram import fit_columns
from regmodel.search.moves import best_moves, moved
from regmodel.search.space import Space
from regmodel.search.tableau import Tableau, empty_tableau

# Half of RSS at its floor of 1e-12: nothing is gained below it.
EXACT_FIT = 5e-13
ANY_GAIN = -1e20
_SECOND_CHOICES = 8


class Point(NamedTuple):
    """A selection with its coefficients over all columns. The objective is infinite if the cell does not allow it."""

    objective: float
    selected: np.ndarray
    beta: np.ndarray


class Path(NamedTuple):
    """The best point of each cell, indexed by gamma's position and by k."""

    objective: np.ndarray
    selected: np.ndarray
    beta: np.ndarray


@njit(cache=True, inline="always")
def is_better(objective: float, other: float) -> bool:
    return objective < other * (1 - 1e-9) - 1e-15


@njit(cache=True)
def fit_point(space: Space, selected: np.ndarray, k: int, gamma: float) -> Point:
    """Fit a selection, drop the idle terms that no rule needs, and test what is left against the rows."""
    column_term = space.column_term
    columns, size = np.empty(len(column_term), np.int64), 0
    for column in range(len(column_term)):
        columns[size] = column
        size += selected[column_term[column]]
    objective, coefficients = fit_columns(space.gram, space.xty, columns[:size], gamma)
    beta, padded = np.zeros(len(column_term)), False
    for place in range(size):
        beta[columns[place]] = coefficients[place]
        padded |= coefficients[place] == 0
    if padded:
        idle = selected.copy()
        for column in columns[:size]:
            idle[column_term[column]] &= beta[column] == 0
        selected, size = without_idle(space.needs, selected, idle), 0
        for term in column_term:
            size += selected[term]
    return Point(np.inf if size > k or broken_rows(space.rows, selected).any() else objective, selected, beta)


@njit(cache=True)
def _step(space: Space, tableau: Tableau, point: Point, k: int, gamma: float) -> Point:
    """A better neighbour, or the point itself. From a point that is not allowed, the best neighbour that is."""
    least_gain = 2e-9 * point.objective + 2e-15 if point.objective < np.inf else ANY_GAIN
    for count in (1, _SECOND_CHOICES):
        moves = best_moves(space, tableau, point.selected, point.beta, k, gamma, least_gain, count, False)
        if not moves.found[0]:
            break
        for place in range(count > 1, count):
            if moves.found[place]:
                trial = fit_point(space, moved(space, point.selected, moves.drop[place], moves.add[place]), k, gamma)
                if is_better(trial.objective, point.objective):
                    return trial
    return point


@njit(cache=True)
def _descend(space: Space, tableau: Tableau, point: Point, k: int, gamma: float, known: float) -> Point:
    """Step until no neighbour is better, or until the objective is `known`: that of a point already descended from."""
    while point.objective > EXACT_FIT:
        trial = _step(space, tableau, point, k, gamma)
        if not trial.objective < point.objective:
            break
        point = trial
        if not is_better(point.objective, known) and not is_better(known, point.objective):
            break
    return point


@njit(cache=True)
def descend_from(space: Space, selected: np.ndarray, k: int, gamma: float) -> Point:
    """The local optimum from a selection, which may be one move short of obeying the rows."""
    point = fit_point(space, selected, k, gamma)
    tableau = empty_tableau(space.gram, max(k, np.count_nonzero(point.beta)) + 1)
    return _descend(space, tableau, point, k, gamma, np.inf)


@njit(cache=True)
def _try(space: Space, tableau: Tableau, path: Path, level: int, k: int, gamma: float, start: np.ndarray) -> bool:
    """Descend from `start` in one cell, and keep the result if it is the cell's best."""
    point = _descend(space, tableau, fit_point(space, start, k, gamma), k, gamma, path.objective[level, k])
    if not is_better(point.objective, path.objective[level, k]):
        return False
    path.objective[level, k] = point.objective
    for term in range(len(point.selected)):
        path.selected[level, k, term] = point.selected[term]
    for column in range(len(point.beta)):
        path.beta[level, k, column] = point.beta[column]
    return True


@njit(cache=True)
def extend_path(
    space: Space, path: Path, gammas: np.ndarray, first: int, base: np.ndarray, strides: np.ndarray
) -> None:
    """Fill the cells from size `first` up, and mend the smaller ones where that helps.

    The first gamma goes up the sizes and back down until nothing changes. Each later one starts from the one before.
    `strides` are the widths that a single move can add.
    """
    sizes = path.objective.shape[1]
    tableau = empty_tableau(space.gram, sizes)
    fresh_up, fresh_down = np.zeros(sizes, np.bool_), np.zeros(sizes, np.bool_)
    changed = np.zeros(sizes, np.bool_)
    for k in range(first, sizes):
        if k == 0 or path.objective[0, k - 1] == np.inf:
            fresh_down[k] = _try(space, tableau, path, 0, k, gammas[0], base)
        for stride in strides:
            if stride <= k and path.objective[0, k - stride] < np.inf:
                fresh_down[k] |= _try(space, tableau, path, 0, k, gammas[0], path.selected[0, k - stride])
        changed[k] = True
    while fresh_down.any():
        for k in range(sizes - 1, 0, -1):
            if fresh_down[k] and _try(space, tableau, path, 0, k - 1, gammas[0], path.selected[0, k]):
                fresh_up[k - 1] = fresh_down[k - 1] = changed[k - 1] = True
            fresh_down[k] = False
        fresh_down[0] = False
        for k in range(sizes - 1):
            if fresh_up[k] and _try(space, tableau, path, 0, k + 1, gammas[0], path.selected[0, k]):
                fresh_up[k + 1] = fresh_down[k + 1] = changed[k + 1] = True
            fresh_up[k] = False
    for k in range(sizes):
        for level in range(1, len(gammas)):
            if changed[k] and path.objective[level - 1, k] < np.inf:
                _try(space, tableau, path, level, k, gammas[level], path.selected[level - 1, k])
            if k > 0 and is_better(path.objective[level, k - 1], path.objective[level, k]):
                _try(space, tableau, path, level, k, gammas[level], path.selected[level, k - 1])
