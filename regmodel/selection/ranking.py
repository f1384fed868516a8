"""Which models are returned: the winner among the cells that pass the checks, and two runners-up."""

from dataclasses import dataclass
from itertools import islice
from math import inf, log

import numpy as np

from regmodel.deadline import abandoned_when_late, checkpoint, seconds_left, while_in_time, within
from regmodel.factory.checks import Failure
from regmodel.search.descent import ANY_GAIN
from regmodel.search.path import Cell
from regmodel.selection.grid import Grid
from regmodel.selection.inspection import Inspector
from regmodel.selection.scores import SAME_ERROR, Scores

MODELS = 3
_SWAPS, _MOST_RUNNER_CHECKS = 12, 40
# Once the time is up, each failure cuts the size of the next candidate to this share.
_SHRINK_WHEN_LATE = 0.75
_GRACE_SECONDS = 0.1


@dataclass(frozen=True, eq=False)
class Choice:
    """`error` is each cell's score, and `best` has the least among those that pass.

    `failures` are those met on the way to `leaders`.
    """

    grid: Grid
    scores: Scores
    error: np.ndarray
    leaders: tuple[Cell, ...]
    best: Cell | None
    failures: tuple[Failure, ...]

    @property
    def margin(self) -> np.ndarray:
        """How far each cell's error may pass the best's, for the two to count as equally good."""
        assert self.best is not None
        return self.scores.margin(self.grid, self.best, self.error)

    @property
    def checks_are_costly(self) -> bool:
        """Whether some cell that fails is clearly better than the best that passes."""
        return self.best is None or bool((self.error[self.best] * (1 - SAME_ERROR) - self.error > self.margin).any())


@dataclass(frozen=True, eq=False)
class Finalist:
    """A selection and its cell. A swap is not its cell's best, and has no score of its own."""

    cell: Cell
    selected: np.ndarray
    is_swap: bool = False


def choose(grid: Grid, scores: Scores, inspector: Inspector, holdout: bool) -> Choice:
    """The smallest passing model within the margin of the best; for a hold-out, the three with the least error.

    Models are checked in the order of their scores, and only as far as is needed.
    """
    scores = scores.following(grid)
    error = scores.error_of(grid)
    failures, sizes, selections = list[Failure](), grid.path.size, grid.path.selected
    largest = inf  # a larger model is not worth a new check

    def passes(cell: Cell) -> bool:
        nonlocal largest
        selected = selections[cell]
        if (sizes[cell] > largest and not inspector.has_seen(selected)) or inspector.passes_over(selected):
            return False
        if (failure := inspector.failure(selected, grid.problem(cell))) is None:
            return True
        if failure not in failures:
            failures.append(failure)
        if not seconds_left():
            largest = min(largest, max(sizes[cell] * _SHRINK_WHEN_LATE, smallest))
        elif failure.suspects and inspector.must_economise:
            largest = min(largest, max(sizes[cell] - inspector.surplus(selected, failure), smallest))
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
        close = error - scores.margin(grid, best, error) <= error[best] * (1 + SAME_ERROR)
        in_order = sorted(by_error, key=sizes.__getitem__) if scores.are_of_selections else by_size
        leaders = (next((cell for cell in in_order if close[cell] and passes(cell)), best),)
    return Choice(grid, scores, error, leaders, best, tuple(failures))


def leaders_of(choice: Choice) -> tuple[Finalist, ...]:
    return tuple(Finalist(cell, choice.grid.path.selected[cell]) for cell in choice.leaders)


def runners_up(choice: Choice, inspector: Inspector) -> list[Finalist]:
    """The best of the other cells and of the winner's single swaps that pass the checks."""
    grid, winner = choice.grid, choice.leaders[0]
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
    objectives = {}
    fits = search.fit_each((finalist.selected for finalist in pool.values()), every, 0.0)
    with within(seconds_left() + _GRACE_SECONDS), abandoned_when_late():
        for finalist, fitted in zip(pool.values(), fits, strict=True):
            # One that is padded or breaks a side row is no model of its own.
            if fitted.objective < np.inf and (fitted.selected == finalist.selected).all():
                objectives[finalist] = fitted.objective
            checkpoint()
    found: list[Finalist] = []
    if not objectives:
        return found
    scores = choice.scores.of_fits(np.array([item.selected for item in objectives]), np.array([*objectives.values()]))
    candidates = list(objectives)
    ranked = [candidates[place] for place in np.argsort(scores, kind="stable")]
    weak = np.zeros_like(chosen)
    # Evidence ranks the winner's extensions high, and those that share a weak term would all fail alike.
    hopeful = (item for item in ranked if not (choice.scores.are_of_selections and (item.selected & weak).any()))
    for tried, finalist in enumerate(while_in_time(hopeful, MODELS - 1)):
        if len(found) == MODELS - 1 or tried >= (2 * MODELS if inspector.must_economise else _MOST_RUNNER_CHECKS):
            break
        if (failure := inspector.failure(finalist.selected, grid.problem(finalist.cell))) is None:
            found.append(finalist)
        else:
            weak |= design.mask_of(failure.suspects) & ~chosen
    return found
