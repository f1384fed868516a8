"""The local search under rows in z alone: descent from a start, in one cell after another."""

from typing import NamedTuple

import numpy as np

from regmodel.compiling import allocating_entry, merged
from regmodel.factory.problem import EXACT_RSS
from regmodel.factory.selection_rows import broken_rows, without_idle
from regmodel.losses.gram import fit_columns
from regmodel.search.moves import Scratch, best_moves, is_move, moved
from regmodel.search.schedule import FROM_BASE, Path, Schedule, is_better, is_due
from regmodel.search.space import Space
from regmodel.search.tableau import Tableau

EXACT_FIT = EXACT_RSS / 2
ANY_GAIN = -1e20
_SECOND_CHOICES = 8


class Point(NamedTuple):
    """A selection with its coefficients over all columns. The objective is infinite if the cell does not allow it."""

    objective: float
    selected: np.ndarray
    beta: np.ndarray


@allocating_entry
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


@merged
def _descend(
    space: Space, tableau: Tableau, scratch: Scratch, start: np.ndarray, k: int, gamma: float, known: float
) -> Point:
    """The local optimum from a selection. From one that is not allowed, the first step is to the best that is.

    It stops early at the objective `known`: that of a point which has already been descended from.
    """
    point, count = fit_point(space, start, k, gamma), np.int64(1)
    while point.objective > EXACT_FIT:
        before = point.objective
        least_gain = 2e-9 * before + 2e-15 if before < np.inf else ANY_GAIN
        moves = np.empty((count, 3))
        best_moves(space, tableau, scratch, point.selected, point.beta, k, gamma, least_gain, moves, count)
        for place in range(1 if count > 1 else 0, count):
            if is_move(moves[place]) and point.objective == before:
                trial = fit_point(space, moved(space, point.selected, moves[place]), k, gamma)
                if is_better(trial.objective, before):
                    point = trial
        if point.objective < before:
            count = np.int64(1)
            if not is_better(point.objective, known) and not is_better(known, point.objective):
                break
        elif count == 1 and is_move(moves[0]):
            count = np.int64(_SECOND_CHOICES)  # the best estimate was too hopeful
        else:
            break
    return point


@allocating_entry
def make_visits(
    space: Space, tableau: Tableau, scratch: Scratch, path: Path, plan: Schedule, gammas: np.ndarray, base: np.ndarray
) -> None:
    """Descend in each cell that is due, and keep the result where it is the cell's best."""
    for turn in range(len(plan.visits)):
        if not is_due(plan, path.objective, turn):
            continue
        kind, level, k, source_level, source_k = plan.visits[turn]
        start = base if kind == FROM_BASE else path.selected[source_level, source_k]
        point = _descend(space, tableau, scratch, start, k, gammas[level], path.objective[level, k])
        if is_better(point.objective, path.objective[level, k]):
            path.objective[level, k], plan.improved[level, k] = point.objective, turn
            for term in range(len(point.selected)):
                path.selected[level, k, term] = point.selected[term]
            for column in range(len(point.beta)):
                path.beta[level, k, column] = point.beta[column]
