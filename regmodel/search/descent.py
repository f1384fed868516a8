"""The local search under rows in z alone: descent from a start, in one cell after another."""

from collections.abc import Iterator
from itertools import takewhile
from typing import NamedTuple

import numpy as np

from regmodel.compiling import allocating_entry, inlined, merged
from regmodel.factory.problem import EXACT_FIT
from regmodel.factory.term_constraints import violated, without_idle
from regmodel.losses.gram import ActiveSet, deactivate, empty_active_set, minimise
from regmodel.search.greedy import factor_block
from regmodel.search.moves import Scratch, best_moves, is_move, moved, scratch_for
from regmodel.search.path import Path, Point
from regmodel.search.schedule import FROM_BASE, STRIDE, Schedule, is_better, is_due, record
from regmodel.search.space import WIDEST_MOVE, Space
from regmodel.search.sweep import SweepMatrix, empty_sweep, load_basis

ANY_GAIN = -1e20
_SECOND_CHOICES = 8


class Workspace(NamedTuple):
    """What one step of a descent hands on to the next, which is near it."""

    active: ActiveSet
    sweep: SweepMatrix
    scratch: Scratch


def workspace_near(space: Space, beta: np.ndarray, capacity: int) -> Workspace:
    """Room for selections of fewer than `capacity` columns. If `beta` has many, LAPACK starts the factors on them."""
    active, sweep = empty_active_set(len(beta), capacity), empty_sweep(space.gram, capacity)
    if len(columns := beta.nonzero()[0]) > WIDEST_MOVE / 2:
        kept, upper = factor_block(space.gram[columns[:, None], columns])
        basis, size = columns[kept], len(kept)
        active.size[0], active.basis[:size], active.upper[:size, :size] = size, basis, upper
        active.beta[basis], active.is_active[basis] = beta[basis], True
        load_basis(sweep, space.gram, basis, upper)
    return Workspace(active, sweep, scratch_for(space, capacity))


def neighbours(
    space: Space, work: Workspace, point: Point, k: int, gamma: float, least_gain: float, count: int, most_alike: int
) -> Iterator[tuple[float, np.ndarray]]:
    """`best_moves` as selections, each with the estimated fall in objective."""
    moves, (_, selected, beta) = np.empty((count, 3)), point
    best_moves(space, work.sweep, work.scratch, selected, beta, k, gamma, 2 * least_gain, moves, most_alike, True)
    return ((move[0] / 2, moved(space, selected, move)) for move in takewhile(is_move, moves))


@inlined
def _size(space: Space, selected: np.ndarray) -> int:
    size = 0
    for term in range(len(selected)):
        size += selected[term] * (space.term_start[term + 1] - space.term_start[term])
    return size


@allocating_entry
def fit_point(space: Space, active: ActiveSet, selected: np.ndarray, k: int, gamma: float) -> Point:
    """Fit a selection, drop the idle terms that no rule needs, and test what is left against the rows."""
    column_term = space.column_term
    columns, size = np.empty(len(column_term), np.int64), 0
    for column in range(len(column_term)):
        columns[size] = column
        size += selected[column_term[column]]
    for place in range(active.size[0] - 1, -1, -1):
        if not selected[column_term[active.basis[place]]]:
            deactivate(active, place)
    objective = minimise(active, space.gram, space.xty, columns[:size], gamma)
    beta, padded = active.beta.copy(), False
    for column in columns[:size]:
        padded |= beta[column] == 0
    if padded:
        idle = selected.copy()
        for column in columns[:size]:
            idle[column_term[column]] &= beta[column] == 0
        selected = without_idle(space.needs, selected, idle)
        size = _size(space, selected)
    return Point(np.inf if size > k or violated(space.rules, selected).any() else objective, selected, beta)


@merged
def _descend(space: Space, work: Workspace, start: np.ndarray, k: int, gamma: float, known: float, bar: float) -> Point:
    """The local optimum from a selection. From one that is not allowed, the first step is to the best that is.

    It stops early at the objective `known`: that of a point which has already been descended from.
    With a finite `bar`, the first step must be an add that gets below it.
    """
    point, count = fit_point(space, work.active, start, k, gamma), np.int64(1)
    while point.objective > EXACT_FIT:
        before = point.objective
        least_gain = 2 * max(before - bar, 0.0) + 2e-9 * before + 2e-15 if before < np.inf else ANY_GAIN
        moves = np.empty((count, 3))
        best_moves(
            space, work.sweep, work.scratch, point.selected, point.beta,
            k, gamma, least_gain, moves, count, bar == np.inf,
        )  # fmt: skip
        for place in range(1 if count > 1 else 0, count):
            if is_move(moves[place]) and point.objective == before:
                trial = fit_point(space, work.active, moved(space, point.selected, moves[place]), k, gamma)
                if is_better(trial.objective, before):
                    point = trial
        if point.objective < before:
            count, bar = np.int64(1), np.inf
            if not is_better(point.objective, known) and not is_better(known, point.objective):
                break
        elif count == 1 and is_move(moves[0]):
            count = np.int64(_SECOND_CHOICES)  # the best estimate was too hopeful
        else:
            break
    return point


@allocating_entry
def make_visits(
    space: Space, work: Workspace, path: Path, plan: Schedule, gammas: np.ndarray, base: np.ndarray,
    first: int, passes: int,
) -> int:  # fmt: skip
    """Make the visits that are due, from `first` on, for about this many passes. Returns the next visit."""
    stop = work.sweep.passes[0] + passes
    for turn in range(first, len(plan.visits)):
        if work.sweep.passes[0] >= stop:
            return turn
        if not is_due(plan, path, turn):
            continue
        kind, level, at, source_level, source_at = plan.visits[turn]
        start, held = base if kind == FROM_BASE else path.selected[source_level, source_at], path.objective[level, at]
        known = held if path.polished[level, at] or plan.improved[level, at] >= 0 else np.inf
        point = _descend(space, work, start, path.limits[at], gammas[level], known, held if kind == STRIDE else np.inf)
        record(plan, path, turn, point.objective, point.selected, point.beta, _size(space, point.selected))
    return len(plan.visits)
