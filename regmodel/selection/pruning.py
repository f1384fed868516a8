"""From a model that fails a check to a good one nearby that passes: terms are dropped, and then others are tried.

Banning one set of terms at a time would seldom get there, since the next best set holds the same weak term.
"""

from collections.abc import Iterator

import numpy as np

from regmodel.deadline import seconds_left
from regmodel.design.subsets import distinct_selections
from regmodel.effort import PRUNING_CHECKS
from regmodel.factory.feasibility import feasible_selection
from regmodel.model.candidate import Failure
from regmodel.model.path import Cell, Point
from regmodel.search.descent import ANY_GAIN
from regmodel.search.improving import improve
from regmodel.search.local import LocalSearch
from regmodel.selection.grid import Grid
from regmodel.selection.inspection import Inspector
from regmodel.selection.scores import Scores
from regmodel.selection.searching import L1_WEIGHTS, l1_weights

# How many of the leading models are pruned, and how many of a model's moves are fitted at each step.
_STARTS, _MOVES = 3, 20


def prune_each_leader(grid: Grid, scores: Scores, inspector: Inspector) -> Grid:
    """Prune the best cells' models until they pass. Each result takes the place of failing models of its size."""
    error = scores.error_of(grid)
    for cell in _leaders(grid, error):
        pruned = _pruned(grid.search, grid.path.selected[cell], inspector)
        if pruned is not None:
            grid = _placed(grid, error, cell.level, pruned.selected, inspector)
    return grid


def prune_and_improve(grid: Grid, scores: Scores, inspector: Inspector) -> Grid:
    """Prune the best cells' models, and then improve the best result by single moves that pass.

    That takes scores that can rank any selection, as evidence can.
    """
    error = scores.error_of(grid)
    passing: list[Point] = []
    for cell in _leaders(grid, error):
        pruned = _pruned(grid.search, grid.path.selected[cell], inspector)
        if pruned is None:
            continue
        grid = _placed(grid, error, cell.level, pruned.selected, inspector)
        passing.append(pruned)
        # The later leaders score less than one that passes as it stands.
        if inspector.is_over_budget or (pruned.selected == grid.path.selected[cell]).all():
            break
    if any(failure.bans_supersets for failure in grid.failures):
        passing += _best_conditioned(grid, scores, inspector)
    if not passing or not inspector.failures:
        return grid
    best = passing[int(np.argmin(_ranks(scores, passing)))]
    return _placed(grid, error, 0, _improved(grid, best, scores, inspector).selected, inspector)


def _leaders(grid: Grid, error: np.ndarray) -> list[Cell]:
    """The cells of least error, at different sizes."""
    by_size: dict[int, Cell] = {}
    for cell in sorted((cell for cell in grid if error[cell] < np.inf), key=error.__getitem__):
        by_size.setdefault(int(grid.path.size[cell]), cell)
    return list(by_size.values())[:_STARTS]


def _best_conditioned(grid: Grid, scores: Scores, inspector: Inspector) -> list[Point]:
    """The best model that passes, if any, among those that a search with the L1 term finds.

    Among many columns that are nearly alike, as in spectra, each banned set has a twin that is just as ill conditioned,
    so bans and pruning get nowhere. The L1 term avoids all such sets, since they need large coefficients that cancel.
    """
    search, top = grid.search, int(grid.path.limits[-1])
    base = feasible_selection(search.constraints, top)
    if base is None or not seconds_left():
        return []
    path = search.path(l1_weights(search, L1_WEIGHTS), top, base)
    selections = distinct_selections(path.selected[path.objective < np.inf])
    fits = [fit for fit in search.fit_each(selections, top, 0.0) if fit.objective < np.inf]
    for place in np.argsort(_ranks(scores, fits), kind="stable").tolist() if fits else ():
        if inspector.is_over_budget or not seconds_left():
            break
        if inspector.failure(fits[place].selected) is None:
            return [fits[place]]
    return []


def _placed(grid: Grid, error: np.ndarray, level: int, passing: np.ndarray, inspector: Inspector) -> Grid:
    """With `passing` in the cells of its size, at this L1 weight and at 0, where their own model is worse or fails."""
    place = grid.path.place(int(grid.search.design.widths @ passing))
    for cell in dict.fromkeys([Cell(0, place), Cell(level, place)]):
        held = grid.path.selected[cell]
        if error[cell] < np.inf and (held != passing).any():
            grid = grid.offering(cell, passing, insist=inspector.skips(held) or bool(inspector.failure(held)))
    return grid


def _pruned(search: LocalSearch, selected: np.ndarray, inspector: Inspector) -> Point | None:
    """Drop weak terms until the model passes. None if the rules let none go, or the time is up."""
    any_size = len(search.design.columns)
    point = search.fit(selected, any_size, 0.0)
    while point.objective < np.inf:
        if weak := inspector.screen(point.selected):
            ways_out = [_worse_half(weak)]
        elif (failure := inspector.failure(point.selected)) is None:
            return point
        elif seconds_left():
            ways_out = _ways_out(failure)
        else:
            return None
        smaller = _smaller(search, point.selected, ways_out)
        if not smaller:
            return None
        point = min(search.fit_each(smaller, any_size, 0.0), key=lambda fit: fit.objective)
    return None


def _worse_half(worst_first: tuple[str, ...]) -> tuple[str, ...]:
    """Dropping them all would be too much, since a term can gain from the loss of another."""
    return worst_first[: (len(worst_first) + 1) // 2]


def _ways_out(failure: Failure) -> list[tuple[str, ...]]:
    """The sets of terms to try dropping: the weakest, or else any one term of a banned set."""
    if failure.suspects:
        return [_worse_half(failure.suspects)]
    return [(name,) for cut in failure.cuts if cut.supersets for name in cut.terms]


def _smaller(search: LocalSearch, selected: np.ndarray, ways_out: list[tuple[str, ...]]) -> list[np.ndarray]:
    """Without each set of terms in turn, and without all that needs them."""
    smaller = (search.space.without_terms(selected, search.design.mask_of(names).nonzero()[0]) for names in ways_out)
    return [found for found in smaller if (found != selected).any()]


def _improved(grid: Grid, start: Point, scores: Scores, inspector: Inspector) -> Point:
    """Take the best add or swap that passes, for as long as one improves the score."""
    search, top = grid.search, int(grid.path.limits[-1])
    checks_left = PRUNING_CHECKS
    # Among dependent columns, round-off can make each of two models look better than the other.
    visited: set[bytes] = set()

    def better_neighbours(point: Point) -> Iterator[Point]:
        if not checks_left or not seconds_left() or inspector.is_over_budget or point.selected.tobytes() in visited:
            return
        visited.add(point.selected.tobytes())
        size = int(search.design.widths @ point.selected)
        limits = dict.fromkeys([size, min(size + search.widest, top)])
        moves = [z for k in limits for _, z in search.neighbours(point, k, 0.0, ANY_GAIN, _MOVES, _MOVES)]
        near = [point, *(fit for fit in search.fit_each(moves, top, 0.0) if fit.objective < np.inf)]
        for place in np.argsort(_ranks(scores, near), kind="stable").tolist():
            if near[place] is point or not checks_left:
                return
            yield near[place]

    def passes(point: Point) -> bool:
        nonlocal checks_left
        if not inspector.has_seen(point.selected):
            checks_left -= 1
        return inspector.failure(point.selected) is None

    return improve(start, better_neighbours, passes)


def _ranks(scores: Scores, points: list[Point]) -> np.ndarray:
    selections = np.array([point.selected for point in points])
    return scores.of_fits(selections, np.array([point.objective for point in points]))
