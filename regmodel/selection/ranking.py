"""Which models are returned: the winner among the cells that pass the checks, and two runners-up."""

from dataclasses import dataclass, field
from itertools import islice
from math import inf, log

import numpy as np

from regmodel.deadline import abandoned_when_late, checkpoint, seconds_left, while_in_time, within
from regmodel.design.scaling import Design
from regmodel.factory.problem import EXACT_RSS
from regmodel.search.descent import ANY_GAIN
from regmodel.selection.cells import Cell, Cells
from regmodel.selection.checks import Checker, Failure
from regmodel.selection.folds import SAME_ERROR, Validation

MODELS = 3
_SWAPS, _MOST_RUNNER_CHECKS = 12, 40
# Once the time is up, each failure cuts the size of the next candidate to this share.
_SHRINK_WHEN_LATE = 0.75
_GRACE_SECONDS = 0.1


@dataclass
class Choice:
    """`best` has the least error among the cells that pass. `failures` are those met on the way to `leaders`."""

    leaders: list[Cell] = field(default_factory=list)
    best: Cell | None = None
    failures: list[Failure] = field(default_factory=list)


@dataclass(frozen=True, eq=False)
class Candidate:
    """A selection and its cell. A swap is not its cell's best, and has no validation error of its own."""

    cell: Cell
    selected: np.ndarray
    is_swap: bool = False


def choose(cells: Cells, error: np.ndarray, validation: Validation, checker: Checker, holdout: bool) -> Choice:
    """The smallest passing model within one standard error of the best; for `holdout`, the three with least error."""
    choice, sizes = Choice(), cells.path.size
    largest = inf  # a larger model is not worth a new check

    def passes(cell: Cell) -> bool:
        nonlocal largest
        selected = cells.path.selected[cell]
        if sizes[cell] > largest and checker.known(selected) is None:
            return False
        if (failure := checker.failure(selected)) is None:
            return True
        if failure not in choice.failures:
            choice.failures.append(failure)
        if not seconds_left():
            largest = min(largest, max(sizes[cell] * _SHRINK_WHEN_LATE, smallest))
        elif failure.surplus and checker.must_economise:
            largest = min(largest, max(sizes[cell] - failure.surplus, smallest))
        return False

    by_size = sorted((cell for cell in cells if error[cell] < np.inf), key=lambda cell: (sizes[cell], *cell))
    smallest = sizes[by_size[0]] if by_size else 0
    # Errors that differ by round-off are a tie, which the stable sort leaves to the smaller size and gamma.
    by_error = sorted(by_size, key=lambda cell: round(log(error[cell]) / SAME_ERROR))
    seen: set[bytes] = set()
    for cell in by_error:
        if cells.path.selected[cell].tobytes() not in seen and passes(cell):
            seen.add(cells.path.selected[cell].tobytes())
            choice.leaders.append(cell)
            if len(seen) == (MODELS if holdout else 1):
                break
    if not choice.leaders:  # before the fit fails, those that were passed over get their turn
        passing = (cell for cell in by_size if checker.failure(cells.path.selected[cell]) is None)
        choice.leaders = list(islice(passing, 1))
    choice.best = next(iter(choice.leaders), None)
    if choice.best is not None and not holdout:
        close = error - validation.standard_error(choice.best) <= error[choice.best] * (1 + SAME_ERROR)
        choice.leaders = [next(cell for cell in by_size if close[cell] and passes(cell))]
    return choice


def sparse_score(design: Design, objective: float, size: int) -> float:
    """n ln RSS + size (2 ln p + 2 ln ln p): a column must gain more than the best of p columns of noise would."""
    columns = max(len(design.columns), 3)
    return design.n * log(max(2 * objective, EXACT_RSS)) + size * 2 * (log(columns) + log(log(columns)))


def runners_up(cells: Cells, winner: Cell, checker: Checker) -> list[Candidate]:
    """The other cells and the winner's single swaps that pass the checks, by `sparse_score`."""
    design, search, chosen = cells.design, cells.search, cells.path.selected[winner]
    every = len(design.columns)
    pool: dict[bytes, Candidate] = {}
    for cell in sorted(cells, key=lambda cell: not cells.is_proven(cell)):
        pool.setdefault(cells.path.selected[cell].tobytes(), Candidate(cell, cells.path.selected[cell]))
    point = search.fit(chosen, every, 0.0)._replace(selected=chosen)
    for _, swap in search.neighbours(point, int(cells.path.size[winner]), 0.0, ANY_GAIN, _SWAPS, _SWAPS):
        if (swap & ~chosen).any():
            pool.setdefault(swap.tobytes(), Candidate(winner, swap, is_swap=True))
    del pool[chosen.tobytes()]
    scores = {}
    fits = search.fit_each((candidate.selected for candidate in pool.values()), every, 0.0)
    with within(seconds_left() + _GRACE_SECONDS), abandoned_when_late():
        for candidate, fitted in zip(pool.values(), fits, strict=True):
            # One that is padded or breaks a side row is no model of its own.
            if fitted.objective < np.inf and (fitted.selected == candidate.selected).all():
                size = design.widths @ candidate.selected
                scores[candidate] = round(sparse_score(design, fitted.objective, size), 6)
            checkpoint()
    found: list[Candidate] = []
    ranked = sorted(scores, key=scores.__getitem__)[:_MOST_RUNNER_CHECKS]
    for tried, candidate in enumerate(while_in_time(ranked, MODELS - 1)):
        if len(found) == MODELS - 1 or (checker.must_economise and tried >= 2 * MODELS):
            break
        if checker.failure(candidate.selected) is None:
            found.append(candidate)
    return found
