"""Which columns of a reserve the working set lacks.

A column could improve a model if it is among the best to add, or among the best to swap for one of the model's and
lowers the loss. With H the inverse Gram matrix of the model's columns, g a column's products with those, and c its
slope at the residual, adding it lowers twice the loss by c^2 / d, where d = 1 + l2 - g'Hg. Dropping column i first
costs beta_i^2 / H_ii, and with u = Hg it adds beta_i u_i / H_ii to c and u_i^2 / H_ii to d. So one pass over the table
gives every move. For a loss other than least squares, these are the moves of its quadratic at the model.
"""

from collections.abc import Sequence

import numpy as np

from regmodel.constraints.correlation import MaxCorrelation
from regmodel.deadline import seconds_left
from regmodel.design.drawing import drawing
from regmodel.design.outside import Outside
from regmodel.design.sample import Sample
from regmodel.design.scaling import Design
from regmodel.effort import WORKING_SET_COLUMNS
from regmodel.model.constraint import Constraint
from regmodel.model.linear_constraints import LinearConstraints
from regmodel.model.loss import Loss
from regmodel.model.quadratic import Quadratic
from regmodel.numerics.gram import PIVOT_TOLERANCE
from regmodel.numerics.tolerances import EXACT_RSS
from regmodel.search.greedy import forward_selection, greedy_points
from regmodel.search.space import search_space

# The working set must hold this many of the best columns for each move. The runners-up come from those.
_LEADERS = 3
# If it lacks one, it draws this many of the best to add, so that the next model seldom needs another round.
_DRAWN_AT_ONCE = 50
# A first working set looks this many sizes past the plainly useful terms, as the search will.
_SIZES_AHEAD = 10


class Screen:
    """Grows the working sets of one table. It sees only the rows of the designs that it is shown.

    `pair_limit` is the largest correlation that the rules allow within a model.
    """

    def __init__(
        self, loss: Loss, l2: float, rules: Sequence[Constraint] = (), pair_limit: float | None = None
    ) -> None:
        self._loss, self._l2 = loss, float(l2)
        limits = [rule.limit for rule in rules if isinstance(rule, MaxCorrelation)]
        self._pair_limit = min([np.inf if pair_limit is None else pair_limit, *limits])
        self._outside: Outside | None = None
        self._examined: set[tuple[tuple[str, ...], bool]] = set()

    def outside(self, design: Design) -> Outside:
        """Measuring the reserve takes a pass, so it is done again only for other rows or weights."""
        if self._outside is None or not self._outside.serves(design):
            self._outside = None  # so that two whitened copies are never held
            self._outside = Outside(design)
            self._examined = set()
        return self._outside

    def seeded(self, sample: Sample, rows: np.ndarray, size: int | None = None) -> Sample:
        """The sample with a first working set, which has grown until a forward selection from it stays the same.

        That has this size, or else the plainly useful terms. Many terms of like strength hide one another, so that
        none is plainly useful. Hence without a size, the columns are drawn for a selection that has gone on further.
        """
        seen: set[tuple[str, ...]] = set()
        while True:
            design = Design(sample, rows)
            columns = self._pilot(design, size)
            model = tuple(design.columns[column] for column in columns.tolist())
            if seen and (model in seen or not seconds_left()):
                return sample
            if sample.table.reserve and sample.table.reserve.drawn:
                seen.add(model)
            if size is None:
                columns = self._pilot(design, min(len(columns) + _SIZES_AHEAD, design.n // 3))
            wanted = self.wanted(design, columns, roughly=True)
            if not wanted:
                return sample
            sample = drawing(sample, wanted, rows)

    def _pilot(self, design: Design, size: int | None) -> np.ndarray:
        """The columns of a forward selection."""

        def forward(quadratic: Quadratic) -> np.ndarray:
            return design.columns_of(_forward(quadratic, size))

        return forward(self._loss.quadratic(design, self._l2, forward)) if design.columns else np.empty(0, np.int64)

    def wanted(self, design: Design, columns: np.ndarray, roughly: bool = False) -> list[int]:
        """The places of the waiting columns to draw for a model of these columns. None once the working set is full.

        `roughly` looks only at the slopes, in a third of the time.
        """
        reserve = design.sample.table.reserve
        if reserve is None or not reserve.waiting or len(reserve.drawn) >= WORKING_SET_COLUMNS:
            return []
        quadratic = self._loss.quadratic(design, self._l2, lambda _: columns)
        outside = self.outside(quadratic.design)
        model = tuple(design.columns[column] for column in columns.tolist())
        if (model, roughly) in self._examined:
            return []
        self._examined.add((model, roughly))
        is_open = reserve.is_member.copy()
        is_open[[place for place in reserve.drawn if reserve.names[place] in model]] = False
        if roughly:
            to_add, to_swap = _steepest(quadratic, columns, outside, is_open), list[int]()
        else:
            to_add, to_swap = _best_moves(quadratic, columns, outside, is_open, self._pair_limit)
        is_waiting = reserve.is_waiting
        if not is_waiting[[*to_add[:_LEADERS], *to_swap]].any():
            return []
        return [place for place in dict.fromkeys([*to_add, *to_swap]) if is_waiting[place]]


def _forward(quadratic: Quadratic, size: int | None) -> np.ndarray:
    design = quadratic.design
    space, none = search_space(LinearConstraints(design, ()), quadratic), np.zeros(len(design.terms), bool)
    if size is None:
        return forward_selection(space, none, min(design.n // 3, len(design.columns)), design.n, design.sample.waiting)
    largest = min(size, len(design.columns))
    return greedy_points(space, none, largest, largest)[-1].selected


def _steepest(quadratic: Quadratic, columns: np.ndarray, outside: Outside, is_open: np.ndarray) -> list[int]:
    """The open columns with the largest slopes at a model's residual, largest first."""
    design = quadratic.design
    (slopes,) = outside.along(design.residuals(columns, quadratic.lasso(columns, 0.0))[None])
    # A design needs some columns, even if there is nothing to explain.
    return _best(np.where(is_open, slopes**2, -np.inf), _DRAWN_AT_ONCE, EXACT_RSS if design.columns else -1.0)


def _best_moves(
    quadratic: Quadratic, columns: np.ndarray, outside: Outside, is_open: np.ndarray, pair_limit: float
) -> tuple[list[int], list[int]]:
    """The best open columns to add, best first; and those that would best replace each of the model's."""
    design, l2 = quadratic.design, quadratic.l2
    values = design.scaled(columns).T
    inverse = np.linalg.pinv(design.gram_of(columns) + l2 * np.eye(len(columns)), PIVOT_TOLERANCE, hermitian=True)
    beta = inverse @ design.xty[columns]
    products = outside.along(np.vstack([design.y - beta @ values, values]))
    slopes, across = products[0], products[1:]
    weights = inverse @ across
    leftover = np.maximum(1 + l2 - np.einsum("ij,ij->j", weights, across), PIVOT_TOLERANCE)
    is_paired = np.abs(across) > pair_limit
    pairs = is_paired.sum(axis=0)
    to_add = _best(np.where(is_open & (pairs == 0), slopes**2 / leftover, -np.inf), _DRAWN_AT_ONCE, EXACT_RSS)
    to_swap: list[int] = []
    for i in np.flatnonzero(inverse.diagonal() > 0):
        shift = weights[i] / inverse[i, i]
        gains = (slopes + beta[i] * shift) ** 2 / (leftover + weights[i] * shift) - beta[i] ** 2 / inverse[i, i]
        to_swap += _best(np.where(is_open & (pairs == is_paired[i]), gains, -np.inf), _LEADERS, EXACT_RSS)
    return to_add, to_swap


def _best(gains: np.ndarray, count: int, least: float) -> list[int]:
    """The places of up to `count` of the largest gains above `least`. A tie goes to the earlier column."""
    places = np.flatnonzero(gains > least)
    if len(places) > count:
        places = places[gains[places] >= np.partition(gains[places], -count)[-count]]
    return list(places[np.argsort(-gains[places], kind="stable")[:count]].tolist())
