"""Which models are returned: the winner among the cells that pass the checks, and two runners-up."""

from dataclasses import dataclass, replace
from itertools import islice
from math import inf, log

import numpy as np

from regmodel.deadline import abandoned_when_late, checkpoint, seconds_left, while_in_time, within
from regmodel.factory.checks import Failure
from regmodel.losses.criteria import sparse_score
from regmodel.search.descent import ANY_GAIN
from regmodel.search.path import Cell
from regmodel.selection.folds import SAME_ERROR, Predictors, Validation
from regmodel.selection.grid import Grid
from regmodel.selection.inspection import Inspector

MODELS = 3
_SWAPS, _MOST_RUNNER_CHECKS = 12, 40
# Once the time is up, each failure cuts the size of the next candidate to this share.
_SHRINK_WHEN_LATE = 0.75
_GRACE_SECONDS = 0.1


@dataclass(frozen=True, eq=False)
class Choice:
    """`error` is 1 - each cell's validation R², and `best` has the least among those that pass.

    `failures` are those met on the way to `leaders`.
    """

    grid: Grid
    validation: Validation
    error: np.ndarray
    leaders: tuple[Cell, ...]
    best: Cell | None
    failures: tuple[Failure, ...]

    @property
    def standard_error(self) -> np.ndarray:
        """Of each cell's difference from the best."""
        assert self.best is not None
        return self.validation.standard_error(self.best)

    @property
    def checks_are_costly(self) -> bool:
        """Whether the best cell of all is more than a standard error ahead of the best that passes."""
        return self.best is None or bool((self.error[self.best] - self.error > self.standard_error).any())


@dataclass(frozen=True, eq=False)
class Finalist:
    """A selection and its cell. A swap is not its cell's best, and has no validation error of its own."""

    cell: Cell
    selected: np.ndarray
    is_swap: bool = False


def choose(grid: Grid, validation: Validation, inspector: Inspector) -> Choice:
    """The smallest passing model within one standard error of the best; for a hold-out, the three with least error."""
    if holdout := len(validation.held_out) == 1:  # the one fold is the fitting rows, so it follows every cut and proof
        validation = replace(validation, predictors=[Predictors.of(grid.search, grid.path, grid.largest)])
    # Folds know nothing of cuts, so a cell is charged what they cost it.
    error = np.where(grid.path.objective < inf, validation.error + (0 if holdout else grid.cut_cost), inf)
    failures, sizes, selections = list[Failure](), grid.path.size, grid.path.selected
    largest = inf  # a larger model is not worth a new check

    def passes(cell: Cell) -> bool:
        nonlocal largest
        if sizes[cell] > largest and not inspector.has_seen(selections[cell]):
            return False
        if (failure := inspector.failure(selections[cell], grid.problem(cell))) is None:
            return True
        if failure not in failures:
            failures.append(failure)
        if not seconds_left():
            largest = min(largest, max(sizes[cell] * _SHRINK_WHEN_LATE, smallest))
        elif failure.suspects and inspector.must_economise:
            largest = min(largest, max(sizes[cell] - inspector.surplus(selections[cell], failure), smallest))
        return False

    by_size = sorted((cell for cell in grid if error[cell] < np.inf), key=lambda cell: (sizes[cell], *cell))
    smallest = sizes[by_size[0]] if by_size else 0
    # Errors that differ by round-off are a tie, which the stable sort leaves to the smaller size and gamma.
    by_error = sorted(by_size, key=lambda cell: round(log(error[cell]) / SAME_ERROR))
    distinct: dict[bytes, Cell] = {}
    for cell in by_error:
        if selections[cell].tobytes() not in distinct and passes(cell):
            distinct[selections[cell].tobytes()] = cell
            if len(distinct) == (MODELS if holdout else 1):
                break
    # Before the fit fails, those that were passed over get their turn.
    passing = (cell for cell in by_size if inspector.failure(selections[cell], grid.problem(cell)) is None)
    leaders = tuple(distinct.values()) or tuple(islice(passing, 1))
    best = next(iter(leaders), None)
    if best is not None and not holdout:
        close = error - validation.standard_error(best) <= error[best] * (1 + SAME_ERROR)
        leaders = (next(cell for cell in by_size if close[cell] and passes(cell)),)
    return Choice(grid, validation, error, leaders, best, tuple(failures))


def finalists_of(choice: Choice, inspector: Inspector) -> tuple[Finalist, ...]:
    leaders = tuple(Finalist(cell, choice.grid.path.selected[cell]) for cell in choice.leaders)
    is_holdout = len(choice.validation.held_out) == 1
    return leaders if is_holdout else (*leaders, *_runners_up(choice.grid, leaders[0].cell, inspector))


def _runners_up(grid: Grid, winner: Cell, inspector: Inspector) -> list[Finalist]:
    """The other cells and the winner's single swaps that pass the checks, by `sparse_score`."""
    design, search, chosen = grid.search.design, grid.search, grid.path.selected[winner]
    every = len(design.columns)
    pool: dict[bytes, Finalist] = {}
    for cell in sorted(grid, key=lambda cell: not grid.is_proven(cell)):
        pool.setdefault(grid.path.selected[cell].tobytes(), Finalist(cell, grid.path.selected[cell]))
    point = search.fit(chosen, every, 0.0)._replace(selected=chosen)
    for _, swap in search.neighbours(point, int(grid.path.size[winner]), 0.0, ANY_GAIN, _SWAPS, _SWAPS):
        if (swap & ~chosen).any():
            pool.setdefault(swap.tobytes(), Finalist(winner, swap, is_swap=True))
    del pool[chosen.tobytes()]
    scores = {}
    fits = search.fit_each((finalist.selected for finalist in pool.values()), every, 0.0)
    with within(seconds_left() + _GRACE_SECONDS), abandoned_when_late():
        for finalist, fitted in zip(pool.values(), fits, strict=True):
            # One that is padded or breaks a side row is no model of its own.
            if fitted.objective < np.inf and (fitted.selected == finalist.selected).all():
                size = design.widths @ finalist.selected
                scores[finalist] = round(sparse_score(design, fitted.objective, size), 6)
            checkpoint()
    found: list[Finalist] = []
    ranked = sorted(scores, key=scores.__getitem__)[:_MOST_RUNNER_CHECKS]
    for tried, finalist in enumerate(while_in_time(ranked, MODELS - 1)):
        if len(found) == MODELS - 1 or (inspector.must_economise and tried >= 2 * MODELS):
            break
        if inspector.failure(finalist.selected, grid.problem(finalist.cell)) is None:
            found.append(finalist)
    return found
