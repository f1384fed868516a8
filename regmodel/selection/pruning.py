"""Backward elimination, for models so large that one of their terms nearly always fails the test of significance.

Banning one set of terms at a time would never reach one that passes.
"""

import numpy as np

from regmodel.deadline import seconds_left
from regmodel.selection.cells import Cell, Cells
from regmodel.selection.checks import Checker

_STARTS = 3


def prune_the_leaders(cells: Cells, error: np.ndarray, checker: Checker) -> None:
    """Prune the best cells' models until they pass. Each result takes the place of failing models of its size."""
    for cell in _leaders(cells, error):
        selected = _pruned(cells, cells.path.selected[cell], checker)
        if selected is None:
            continue
        place = cells.path.place(int(cells.design.widths @ selected))
        for rival in dict.fromkeys([(0, place), (cell[0], place)]):
            if error[rival] < np.inf and checker.failure(cells.path.selected[rival]) is not None:
                cells.settle_for(rival, selected)


def _leaders(cells: Cells, error: np.ndarray) -> list[Cell]:
    """The cells of least error, at different sizes."""
    by_size: dict[int, Cell] = {}
    for cell in sorted((cell for cell in cells if error[cell] < np.inf), key=error.__getitem__):
        by_size.setdefault(int(cells.path.size[cell]), cell)
    return list(by_size.values())[:_STARTS]


def _pruned(cells: Cells, selected: np.ndarray, checker: Checker) -> np.ndarray | None:
    """Drop the weaker half of the insignificant terms, with all that needs them, and repeat. None if a rule objects."""
    search, every = cells.search, len(cells.design.columns)
    while (failure := checker.failure(selected)) is not None:
        if not failure.weak or not seconds_left():
            return None
        weakest = cells.design.mask_of(failure.weak[: (len(failure.weak) + 1) // 2]).nonzero()[0]
        point = search.fit(search.space.without_terms(selected, weakest), every, 0.0)
        if point.objective == np.inf:
            return None
        selected = point.selected
    return selected
