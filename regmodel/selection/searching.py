"""The search of a fit: up the sizes for as long as their scores improve."""

from collections.abc import Callable
from dataclasses import replace
from typing import TypeVar

import numpy as np

from regmodel.deadline import seconds_left, within
from regmodel.parallel import Workers
from regmodel.progress import announce
from regmodel.search.checked import search_for
from regmodel.search.local import LocalSearch
from regmodel.search.path import Path
from regmodel.search.space import WIDEST_MOVE
from regmodel.selection.evidence import Evidence
from regmodel.selection.folds import Validation, validate
from regmodel.selection.grid import Grid
from regmodel.selection.scores import Scores
from regmodel.selection.setup import Setup

Found = TypeVar("Found")
PATIENCE = 10
# Past the sizes that are cheap to polish, the top grows by this factor, since each round repeats the greedy pass.
_GROWTH = 2
# Of the search's time.
_FOLD_SHARE = 0.75


def search_grid(setup: Setup, workers: Workers, expected: int | None = None) -> tuple[Grid, Scores]:
    """`expected` is a size that the evidence is known to support."""
    search = search_for(replace(setup.problem, constraints=setup.constraints))
    gamma_max = search.quadratic.gamma_max
    # Beside a very wide term the L1 term is slow, and as a source of candidates it adds little.
    levels = 1 if setup.uses_evidence and search.widest > WIDEST_MOVE else setup.options.n_gammas or 1
    gammas = np.unique(np.append(gamma_max * np.geomspace(1e-3, 1, levels)[:-1], 0.0))
    if setup.uses_evidence:
        path, scores = _by_evidence(setup, search, gammas, expected)
    else:
        path, scores = _by_folds(setup, search, gammas, workers)
    ratio = setup.loss.gamma_max(setup.design) / (gamma_max or 1.0)
    grid = Grid(setup.problem, search, path, gammas, ratio, setup.base, np.zeros(path.size.shape), not seconds_left())
    return grid, scores


def _by_evidence(setup: Setup, search: LocalSearch, gammas: np.ndarray, expected: int | None) -> tuple[Path, Scores]:
    evidence = Evidence(setup, search)

    def extend(top: int, focus: int | None, earlier: Path | None) -> Path:
        announce(f"Searching sizes {f'up to {top}' if focus is None else f'near {focus}'}")
        return search.path(gammas, top, setup.base, earlier, focus=focus, largest=setup.problem.k)

    def survey(path: Path) -> tuple[int, int, bool]:
        best = int(path.limits[evidence.along(path).min(axis=0).argmin()])
        return best, best, path.is_polished

    return _up_the_sizes(setup, search, extend, survey, expected), evidence


def _by_folds(setup: Setup, search: LocalSearch, gammas: np.ndarray, workers: Workers) -> tuple[Path, Scores]:
    """The folds settle which sizes matter, and the fitting rows are then searched as far."""

    def survey(found: Validation) -> tuple[int, int, bool]:
        is_polished = all(fold.path.is_polished for fold in found.predictors)
        return found.smallest_within(0), 0 if is_polished else found.smallest_within(1), is_polished

    with within(seconds_left() * _FOLD_SHARE):
        validation = _up_the_sizes(setup, search, validate(setup, gammas, workers), survey)
    top = int(validation.limits[-1])
    announce("Searching the fitting rows")
    path = search.path(gammas, top, setup.base, largest=setup.problem.k)
    if validation.focus is not None:
        path = search.path(gammas, top, setup.base, path, focus=validation.focus)
    return path, validation


def _up_the_sizes(
    setup: Setup,
    guide: LocalSearch,
    extend: Callable[[int, int | None, Found | None], Found],
    survey: Callable[[Found], tuple[int, int, bool]],
    evident: int | None = None,
) -> Found:
    """Search until PATIENCE sizes and the widest move bring no gain, and then polish those near the likely choice.

    `survey` gives the size with the best score, the likely choice, and whether every size is polished already.
    """
    widths, largest, margin = setup.design.widths, setup.problem.k, PATIENCE + guide.widest
    smallest = int(widths @ setup.base)
    if evident is None:
        evident = int(widths @ guide.evident(setup.base, largest)) if smallest + margin < largest else smallest
    # The best score tends to lie a little past the evident size, and a second round costs more than some spare sizes.
    top = min(evident + evident // 12 + margin, largest)
    found = extend(top, None, None)
    while True:
        best, likely, is_polished = survey(found)
        if (wanted := min(best + margin, largest)) <= top:
            return found if is_polished else extend(wanted, likely, found)
        top = wanted if is_polished else min(_GROWTH * top, largest)
        found = extend(top, None, found)
