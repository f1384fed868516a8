"""The greedy pass: forward selection of whole terms, which gives every size a first model for one Cholesky factor."""

from collections.abc import Callable

import numpy as np
from scipy import linalg

from regmodel.model.path import Point
from regmodel.numerics.gram import PIVOT_TOLERANCE
from regmodel.numerics.term_constraints import violated
from regmodel.numerics.tolerances import EXACT_RSS
from regmodel.search.space import Space

# A move is ranked by gain / (width + this many columns). Otherwise the best of many single columns of noise would
# crowd out a real factor.
_WIDTH_OF_A_CHOICE = 2


def factor_block(block: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The positions of a largest independent set of a Gram matrix's columns, and their upper Cholesky factor."""
    upper, failed = linalg.lapack.dpotrf(block)
    if not failed and (upper.diagonal() ** 2 > PIVOT_TOLERANCE).all():
        return np.arange(len(block)), upper
    upper, order, rank, _ = linalg.lapack.dpstrf(block, tol=PIVOT_TOLERANCE)
    if not block.diagonal().max() > PIVOT_TOLERANCE:  # LAPACK holds only later pivots to the tolerance
        rank = 0
    return order[:rank] - 1, np.triu(upper[:rank, :rank])


def greedy_points(
    space: Space, base: np.ndarray, top: int, largest: int, accepts: Callable[[np.ndarray], bool] = lambda _: True
) -> list[Point]:
    """Nested selections from `base`, up to `top` columns, that obey the rows in z and that `accepts`.

    It ends where the best move would pass `top`. A move that would pass `largest` gives way to the next best.
    """
    forward = _Forward(space, base, top)
    while forward.rss > EXACT_RSS:
        move = forward.best_move(largest, accepts)
        if move is None or not forward.add(move):
            break
    return forward.points()


def forward_selection(space: Space, base: np.ndarray, largest: int, rows: float, waiting: int = 0) -> np.ndarray:
    """How far the greedy pass gets while each move gains more than the best of as many columns of noise would.

    The space's columns may have been screened from among `waiting` more.
    """
    forward = _Forward(space, base, largest)
    multiplicity_penalty = 2 * np.log(len(space.xty) + waiting + 2)
    while forward.rss > EXACT_RSS:
        rss, size, selected = forward.rss, forward.size, forward.selected
        move = forward.best_move(largest, lambda _: True)
        if move is None or not forward.add(move):
            return selected
        penalty = multiplicity_penalty + 2 * (forward.size - size)
        if forward.rss > rss * np.exp(-penalty / (rows - size)):
            return selected
    return forward.selected


class _Forward:
    """`rows` are those of the Cholesky factor of the basis, over all columns, and `solved` is its solve for X'y."""

    def __init__(self, space: Space, base: np.ndarray, top: int) -> None:
        self._space, self.selected, self.size = space, np.zeros_like(base), 0
        capacity = max(top, int(base[space.column_term].sum()))
        self._rows, self._solved = np.empty((capacity, len(space.xty))), np.empty(capacity)
        self._slope, self._leftover = space.xty.copy(), space.gram.diagonal().copy()
        self._is_open = space.single.astype(float)
        # A compound term's gain seldom rises as others enter, so it is measured again only when it leads.
        self._stale_scores = np.full(len(space.compound), np.inf)
        self._basis: list[int] = []
        self._steps: list[tuple[float, np.ndarray, int]] = []
        self.rss = 1.0
        self.add(base)

    def best_move(self, largest: int, accepts: Callable[[np.ndarray], bool]) -> np.ndarray | None:
        """The next selection. A term that breaks a rule or does not fit is not tried again."""
        space, stale = self._space, self._stale_scores
        fresh = set()
        scores = self._is_open * self._slope**2 / np.maximum(self._leftover, PIVOT_TOLERANCE) / (1 + _WIDTH_OF_A_CHOICE)
        scores[self._leftover <= PIVOT_TOLERANCE] = 0
        while self.size < largest:
            column = int(scores.argmax())
            place = int(stale.argmax()) if len(stale) else -1
            is_single = place < 0 or scores[column] >= stale[place]
            if (scores[column] if is_single else stale[place]) <= 1e-10 * self.rss:
                break
            trial = space.with_term(self.selected, space.column_term[column] if is_single else space.compound[place])
            if is_single:
                scores[column] = self._is_open[column] = 0
            elif place not in fresh:
                fresh.add(place)
                stale[place] = self._score(self._new_columns(trial), largest - self.size)
                continue
            else:
                stale[place] = 0
            if (not len(space.rules.lower) or not violated(space.rules, trial).any()) and accepts(trial):
                return trial
        return None

    def _new_columns(self, trial: np.ndarray) -> np.ndarray:
        return (trial > self.selected)[self._space.column_term].nonzero()[0]

    def _score(self, columns: np.ndarray, room: int) -> float:
        if not 0 < len(columns) <= room:
            return 0.0
        if len(columns) == 1:  # such as a product whose two factors are in
            slope, leftover = self._slope.item(columns[0]), self._leftover.item(columns[0])
            return slope**2 / leftover / (1 + _WIDTH_OF_A_CHOICE) if leftover > PIVOT_TOLERANCE else 0.0
        spanned = self._rows[: len(self._basis), columns]
        kept, upper = factor_block(self._space.gram[columns[:, None], columns] - spanned.T @ spanned)
        solved = linalg.blas.dtrsv(upper, self._slope[columns[kept]], trans=1) if len(kept) else kept
        return float(solved @ solved / (len(columns) + _WIDTH_OF_A_CHOICE))

    def add(self, trial: np.ndarray) -> bool:
        """Go on to a larger selection, unless it is beyond the top."""
        columns = self._new_columns(trial)
        if self.size + len(columns) > len(self._rows):
            return False
        self.selected = trial
        self.size += len(columns)
        self._is_open[columns] = 0
        if len(columns) == 1:
            self._add_column(columns.item())
        elif len(columns):
            self._add_block(columns)
        self._steps.append((self.rss / 2, trial, len(self._basis)))
        return True

    def _add_block(self, columns: np.ndarray) -> None:
        """A row of the Cholesky factor for each of these columns that does not depend on the others."""
        rank = len(self._basis)
        left = self._space.gram[columns] - self._rows[:rank, columns].T @ self._rows[:rank]
        kept, upper = factor_block(left[:, columns])
        if not len(kept):
            return
        # Solved from the right on the transpose, which is already in LAPACK's order.
        rows = linalg.blas.dtrsm(1.0, upper, left[kept].T, side=1).T
        solved = linalg.blas.dtrsv(upper, self._slope[columns[kept]], trans=1)
        self._rows[rank : rank + len(kept)] = rows
        self._solved[rank : rank + len(kept)] = solved
        self.rss = max(self.rss - solved @ solved, 0.0)
        self._slope -= solved @ rows
        self._leftover -= np.einsum("ij,ij->j", rows, rows)
        self._basis += columns[kept].tolist()

    def _add_column(self, column: int) -> None:
        """One more row of the Cholesky factor. Most moves add one column, and LAPACK would triple their time."""
        rank = len(self._basis)
        row = self._space.gram[column] - self._rows[:rank, column] @ self._rows[:rank]
        if row[column] <= PIVOT_TOLERANCE:
            return
        pivot = row.item(column) ** 0.5
        row /= pivot
        solved = self._slope.item(column) / pivot
        self._rows[rank] = row
        self._solved[rank] = solved
        self.rss = max(self.rss - solved**2, 0.0)
        self._slope -= solved * row
        self._leftover -= row * row
        self._basis.append(column)

    def points(self) -> list[Point]:
        """Every step's coefficients, by one triangular solve."""
        rank, beta = len(self._basis), np.zeros((len(self._steps), len(self._slope)))
        if rank:
            right = self._solved[:rank] * (np.arange(rank) < np.array([[step[2]] for step in self._steps]))
            beta[:, self._basis] = linalg.lapack.dtrtrs(self._rows[:rank, self._basis], right.T)[0].T
        return [Point(float(step[0]), step[1], row) for step, row in zip(self._steps, beta, strict=True)]
