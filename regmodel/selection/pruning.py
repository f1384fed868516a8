"""From a model that fails a check to a good one nearby that passes: terms are dropped, and then others are tried.

Banning one set of terms at a time would seldom get there, since the next best set holds the same weak term.
"""

import numpy as np

from regmodel.deadline import seconds_left
from regmodel.factory.checks import Failure
from regmodel.search.descent import ANY_GAIN
from regmodel.search.local import LocalSearch
from regmodel.search.path import Cell, Point
from regmodel.selection.grid import Grid
from regmodel.selection.inspection import Inspector
from regmodel.selection.scores import Scores

_STARTS = 3
_MOVES, _MOST_TRIES = 20, 20


def prune_the_leaders(grid: Grid, scores: Scores, inspector: Inspector) -> Grid:
    """Prune the best cells' models until they pass. Each result takes the place of failing models of its size."""
    error, passing = scores.error_of(grid), list[Point]()
    for cell in _leaders(grid, error):
        if (point := _pruned(grid.search, grid.path.selected[cell], inspector)) is not None:
            grid, passing = _settled(grid, error, cell.level, point.selected, inspector), [*passing, point]
            if scores.are_of_selections and (
                inspector.must_economise or (point.selected == grid.path.selected[cell]).all()
            ):
                break
    if passing and scores.are_of_selections and inspector.failures:
        best = passing[int(np.argmin(_ranks(scores, passing)))]
        grid = _settled(grid, error, 0, _climbed(grid, best, scores, inspector).selected, inspector)
    return grid


def _leaders(grid: Grid, error: np.ndarray) -> list[Cell]:
    """The cells of least error, at different sizes."""
    by_size: dict[int, Cell] = {}
    for cell in sorted((cell for cell in grid if error[cell] < np.inf), key=error.__getitem__):
        by_size.setdefault(int(grid.path.size[cell]), cell)
    return list(by_size.values())[:_STARTS]


def _settled(grid: Grid, error: np.ndarray, level: int, selected: np.ndarray, inspector: Inspector) -> Grid:
    place = grid.path.place(int(grid.search.design.widths @ selected))
    for cell in dict.fromkeys([Cell(0, place), Cell(level, place)]):
        if error[cell] < np.inf and (grid.path.selected[cell] != selected).any():
            held = grid.path.selected[cell]
            grid = grid.offering(cell, selected, insist=inspector.passes_over(held) or bool(inspector.failure(held)))
    return grid


def _pruned(search: LocalSearch, selected: np.ndarray, inspector: Inspector) -> Point | None:
    """None if a rule objects, or the time is up."""
    point = search.fit(selected, len(search.design.columns), 0.0)
    while point.objective < np.inf:
        if weak := inspector.screen(point.selected):
            leaving = [weak[: (len(weak) + 1) // 2]]
        elif (failure := inspector.failure(point.selected)) is None:
            return point
        elif not seconds_left():
            break
        else:
            leaving = _ways_out(failure)
        point = min(
            search.fit_each(_smaller(search, point.selected, leaving), len(search.design.columns), 0.0),
            key=lambda smaller: smaller.objective,
            default=point._replace(objective=np.inf),
        )
    return None


def _ways_out(failure: Failure) -> list[tuple[str, ...]]:
    """The worse half of the suspects, or else any one term of a banned set."""
    if failure.suspects:
        return [failure.suspects[: (len(failure.suspects) + 1) // 2]]
    return [(name,) for cut in failure.cuts if cut.supersets for name in cut.terms]


def _smaller(search: LocalSearch, selected: np.ndarray, leaving: list[tuple[str, ...]]) -> list[np.ndarray]:
    """Without each set of terms in turn, and without all that needs them."""
    smaller = (search.space.without_terms(selected, search.design.mask_of(names).nonzero()[0]) for names in leaving)
    return [found for found in smaller if (found != selected).any()]


def _climbed(grid: Grid, point: Point, scores: Scores, inspector: Inspector) -> Point:
    """Take the best move that passes, for as long as one improves the score."""
    search, top, tries = grid.search, int(grid.path.limits[-1]), _MOST_TRIES
    while tries > 0 and seconds_left() and not inspector.must_economise:
        size = int(search.design.widths @ point.selected)
        limits = dict.fromkeys([size, min(size + search.widest, top)])
        moves = [z for k in limits for _, z in search.neighbours(point, k, 0.0, ANY_GAIN, _MOVES, _MOVES)]
        near = [point, *(found for found in search.fit_each(moves, top, 0.0) if found.objective < np.inf)]
        for place in np.argsort(_ranks(scores, near), kind="stable").tolist():
            if not place or tries <= 0:
                return point
            tries -= not inspector.has_seen(near[place].selected)
            if inspector.failure(near[place].selected) is None:
                point = near[place]
                break
    return point


def _ranks(scores: Scores, points: list[Point]) -> np.ndarray:
    return scores.of_fits(
        np.array([point.selected for point in points]), np.array([point.objective for point in points])
    )
