"""Weighted least squares on the dummies of one or several factors, without making the dummies.

The effects of the factor with the most levels are plain means. Once they are eliminated, the normal equations of the
other factors' effects are as few as those factors' levels, and conjugate gradients solve them.
"""

from collections.abc import Sequence
from functools import cached_property
from typing import Any

import numpy as np
from scipy import sparse
from scipy.sparse import csgraph
from scipy.sparse.linalg import LinearOperator, cg

from regmodel.errors import RegmodelError
from regmodel.numerics.membership import membership

# Of the normal equations, relative to the length of the values.
_TOLERANCE = 1e-12
# A table of two factors' levels is held as a dense matrix if it has at most this many cells for each row.
_CELLS_A_ROW = 4


class Demeaner:
    """Each of `labels` numbers the rows' levels of one factor from 0, with no number skipped."""

    def __init__(self, labels: Sequence[np.ndarray], weights: np.ndarray) -> None:
        self._labels = labels
        self._weights = weights
        self._members = [membership(own, weights) for own in labels]
        #: For each factor, the total weight of each level.
        self.totals = [np.bincount(own, weights) for own in labels]
        self._widest, *self._others = sorted(range(len(labels)), key=lambda factor: -len(self.totals[factor]))

    def effects(self, values: np.ndarray) -> list[np.ndarray]:
        """For each factor, the effect of each level on one value a row. The widest factor's hold the mean too."""
        sums = [members @ values for members in self._members]
        effects = [np.zeros(len(own)) for own in self.totals]
        effects[self._widest] = sums[self._widest] / self.totals[self._widest]
        if not self._others:
            return effects
        with_widest = self._crossed[0]
        gradient = np.concatenate([sums[factor] for factor in self._others]) - effects[self._widest] @ with_widest
        solution = self._solved(gradient, length=np.sqrt(self._weights @ values**2))
        effects[self._widest] -= with_widest @ solution / self.totals[self._widest]
        ends = np.cumsum([len(self.totals[factor]) for factor in self._others])
        for factor, own in zip(self._others, np.split(solution, ends[:-1]), strict=True):
            effects[factor] = own
        return effects

    def residuals(self, values: np.ndarray) -> np.ndarray:
        """What the effects leave of one value a row."""
        left = np.array(values, float)
        for labels, effects in zip(self._labels, self.effects(left), strict=True):
            left -= effects.take(labels)
        return left

    @cached_property
    def rank(self) -> int:
        """How many of the effects are free. It is exact for one factor or two, and for more it is an upper bound.

        Two factors lose one for each set of their levels that the rows connect: within it, a constant can move from
        one factor to the other.
        """
        order = [self._widest, *self._others]
        rank = sum(map(len, self.totals))
        for place, factor in enumerate(order[1:], start=1):
            rank -= max(self._connected_sets(earlier, factor) for earlier in order[:place])
        return rank

    def _connected_sets(self, first: int, second: int) -> int:
        """Two levels of the second factor are connected if they share one of the first."""
        one_of_each = np.empty(len(self.totals[first]), int)
        one_of_each[self._labels[first]] = self._labels[second]
        count = len(self.totals[second])
        links = self._table(one_of_each.take(self._labels[first]), self._labels[second], (count, count))
        return int(csgraph.connected_components(links > 0, directed=False)[0])

    def _table(self, first: np.ndarray, second: np.ndarray, shape: tuple[int, int]) -> Any:
        """The total weight of each pair of labels."""
        cells = shape[0] * shape[1]
        if cells <= _CELLS_A_ROW * len(first):
            return np.bincount(first * shape[1] + second, self._weights, cells).reshape(shape)
        return sparse.csr_array((self._weights, (first, second)), shape=shape)

    @cached_property
    def _crossed(self) -> tuple[Any, Any]:
        """W' Z and Z' Z, weighted, where W has the widest factor's dummies and Z those of the others."""
        starts = np.cumsum([0, *(len(self.totals[factor]) for factor in self._others)])
        others = [self._labels[factor] + start for factor, start in zip(self._others, starts, strict=False)]
        width, widest = int(starts[-1]), self._labels[self._widest]
        tables = [self._table(widest, own, (len(self.totals[self._widest]), width)) for own in others]
        among = sparse.csr_array(sparse.diags(np.concatenate([self.totals[factor] for factor in self._others])))
        for place, own in enumerate(others):
            for earlier in others[:place]:
                pairs = sparse.csr_array(self._table(earlier, own, (width, width)))
                among += pairs + pairs.T
        return sum(tables[1:], tables[0]), among

    def _solved(self, gradient: np.ndarray, length: float) -> np.ndarray:
        """Z' Z - Z' W inv(W' W) W' Z is singular. Conjugate gradients find one solution, and all fit alike."""
        with_widest, among = self._crossed
        scale = among.diagonal() ** -0.5

        def times(scaled: np.ndarray) -> np.ndarray:
            effects = scale * scaled
            return np.asarray(scale * (among @ effects - with_widest @ effects / totals @ with_widest))

        totals = self.totals[self._widest]
        matrix = LinearOperator(among.shape, times, dtype=float)
        solution, has_failed = cg(matrix, scale * gradient, rtol=0, atol=_TOLERANCE * length + 1e-300)
        if has_failed:
            raise RegmodelError(
                "The effects of the absorbed factors cannot be told apart, since too few rows connect their levels. "
                "Absorb fewer factors, or leave out the rows of very small weight."
            )
        return np.asarray(scale * solution)
