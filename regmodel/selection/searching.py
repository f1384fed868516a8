"""The search of a fit: in the folds, which settle the sizes that matter, and then on the fitting rows."""

from dataclasses import replace

import numpy as np

from regmodel.deadline import seconds_left, within
from regmodel.factory.feasibility import smallest_selection
from regmodel.parallel import Workers
from regmodel.progress import announce
from regmodel.search.checked import search_for
from regmodel.search.path import Cell
from regmodel.selection.folds import PATIENCE, Fold, Validation, validate
from regmodel.selection.grid import Grid
from regmodel.selection.setup import Setup

#: A rule or a check that costs this much R² is worth a note.
NOTABLE_COST = 0.02
# Of the search's time.
_FOLD_SHARE = 0.75
# A cost as large as the notable one shows without much polishing.
_EFFORT = 0.1


def search_grid(setup: Setup, folds: list[Fold], workers: Workers) -> tuple[Grid, Validation]:
    search, largest = search_for(replace(setup.problem, constraints=setup.constraints)), setup.problem.k
    gamma_max = search.quadratic.gamma_max
    gammas = np.unique(np.append(gamma_max * np.geomspace(1e-3, 1, setup.options.n_gammas or 1)[:-1], 0.0))
    with within(seconds_left() * _FOLD_SHARE):
        validation = validate(folds, search, setup.base, largest, gammas, workers)
    top = int(validation.limits[-1])
    announce("Searching the fitting rows")
    path = search.path(gammas, top, setup.base, largest=largest)
    if validation.focus is not None:
        path = search.path(gammas, top, setup.base, path, focus=validation.focus)
    ratio = setup.loss.gamma_max(setup.design) / (gamma_max or 1.0)
    return Grid(setup.problem, search, path, gammas, ratio, setup.base, np.zeros(path.size.shape)), validation


def error_without_pair_rule(
    setup: Setup, folds: list[Fold], grid: Grid, winner: Cell, workers: Workers
) -> float | None:
    """The folds' least error without the rule, if it costs something on the fitting rows. `grid` has no cuts."""
    parts = (part for part in setup.constraints.parts if setup.option_for(part.rule) != "max_correlation")
    search, none, place = (
        search_for(replace(setup.problem, constraints=setup.constraints.of(parts))),
        np.zeros(1),
        winner.place,
    )
    base, k, ruled = (
        smallest_selection(search.constraints, setup.size_cap),
        int(grid.path.limits[place]),
        grid.path.objective[0],
    )
    assert base is not None
    free = search.path(none, min(k + PATIENCE, setup.size_cap), base, focus=k, effort=_EFFORT).objective[0, place:]
    if not (free < ruled[np.minimum(place + np.arange(len(free)), len(ruled) - 1)] - NOTABLE_COST / 8).any():
        return None
    return float(validate(folds, search, base, setup.size_cap, none, workers, _EFFORT).error.min())
