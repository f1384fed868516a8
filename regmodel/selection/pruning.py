"""Backward elimination, for models so large that one of their terms nearly always fails the test of significance.

Banning one set of terms at a time would never reach one that passes.
"""

import numpy as np

from regmodel.deadline import seconds_left
from regmodel.search.path import Cell
from regmodel.selection.grid import Grid
from regmodel.selection.inspection import Inspector

_STARTS = 3


def prune_the_leaders(grid: Grid, error: np.ndarray, inspector: Inspector) -> Grid:
    """Prune the best cells' models until they pass. Each result takes the place of failing models of its size."""
    for cell in _leaders(grid, error):
        selected = _pruned(grid, grid.path.selected[cell], inspector)
        if selected is None:
            continue
        place = grid.path.place(int(grid.search.design.widths @ selected))
        for rival in dict.fromkeys([Cell(0, place), Cell(cell.level, place)]):
            if error[rival] < np.inf and inspector.failure(grid.path.selected[rival]) is not None:
                grid = grid.settling_for(rival, selected)
    return grid


def _leaders(grid: Grid, error: np.ndarray) -> list[Cell]:
    """The cells of least error, at different sizes."""
    by_size: dict[int, Cell] = {}
    for cell in sorted((cell for cell in grid if error[cell] < np.inf), key=error.__getitem__):
        by_size.setdefault(int(grid.path.size[cell]), cell)
    return list(by_size.values())[:_STARTS]


def _pruned(grid: Grid, selected: np.ndarray, inspector: Inspector) -> np.ndarray | None:
    """Drop the weaker half of the insignificant terms, with all that needs them, and repeat. None if a rule objects."""
    search, every = grid.search, len(grid.search.design.columns)
    while (failure := inspector.failure(selected)) is not None:
        if not failure.suspects or not seconds_left():
            return None
        weakest = grid.search.design.mask_of(failure.suspects[: (len(failure.suspects) + 1) // 2]).nonzero()[0]
        point = search.fit(search.space.without_terms(selected, weakest), every, 0.0)
        if point.objective == np.inf:
            return None
        selected = point.selected
    return selected
