"""Which models are returned: the winner among the cells that pass the checks, and two runners-up."""

from dataclasses import dataclass, field
from math import log

import numpy as np

from regmodel.design.scaling import Design
from regmodel.factory.problem import EXACT_RSS
from regmodel.search.descent import ANY_GAIN
from regmodel.selection.cells import Cell, Cells
from regmodel.selection.checks import Checker, Failure
from regmodel.selection.folds import Validation

MODELS = 3
_SWAPS, _MOST_RUNNER_CHECKS = 12, 40
_SAME_ERROR = 1e-9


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
    choice, sizes = Choice(), cells.sizes

    def passes(cell: Cell) -> bool:
        failure = checker.check(cells.path.selected[cell]).failure
        if failure is not None and failure not in choice.failures:
            choice.failures.append(failure)
        return failure is None

    by_size = sorted((cell for cell in cells if error[cell] < np.inf), key=lambda cell: (sizes[cell], *cell))
    # Errors that differ by round-off are a tie, which the stable sort leaves to the smaller size and gamma.
    by_error = sorted(by_size, key=lambda cell: round(log(error[cell]) / _SAME_ERROR))
    seen: set[bytes] = set()
    for cell in by_error:
        if cells.path.selected[cell].tobytes() not in seen and passes(cell):
            seen.add(cells.path.selected[cell].tobytes())
            choice.leaders.append(cell)
            if len(seen) == (MODELS if holdout else 1):
                break
    choice.best = next(iter(choice.leaders), None)
    if choice.best is not None and not holdout:
        close = error - validation.standard_error(choice.best) <= error[choice.best] * (1 + _SAME_ERROR)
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
    for _, swap in search.neighbours(point, int(cells.sizes[winner]), 0.0, ANY_GAIN, _SWAPS, _SWAPS):
        if (swap & ~chosen).any():
            pool.setdefault(swap.tobytes(), Candidate(winner, swap, is_swap=True))
    del pool[chosen.tobytes()]
    scores = {}
    for candidate in pool.values():
        fitted = search.fit(candidate.selected, every, 0.0)
        # One that is padded or breaks a side row is no model of its own.
        if fitted.objective < np.inf and (fitted.selected == candidate.selected).all():
            scores[candidate] = round(sparse_score(design, fitted.objective, design.widths @ candidate.selected), 6)
    found: list[Candidate] = []
    for candidate in sorted(scores, key=scores.__getitem__)[:_MOST_RUNNER_CHECKS]:
        if len(found) < MODELS - 1 and checker.check(candidate.selected).failure is None:
            found.append(candidate)
    return found
