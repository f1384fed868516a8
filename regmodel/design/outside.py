"""The reserve's columns on the scales of a design, without a scaled copy of them and without their Gram matrix."""

from dataclasses import replace

import numpy as np

from regmodel.design.sample import SAME_VALUE
from regmodel.design.scaling import Design

# A block of columns has about this many values, or 4 MB.
_BLOCK_VALUES = 2**19
# A sum of squares about 0 has lost too many digits if less than this share of it is left about the mean.
_CANCELS = 1e-2
# A column of which whitening leaves less than this share of its sum of squares has been swallowed by fixed effects.
_SWALLOWED = 1e-20


class Outside:
    """With weights w, a column x is scaled to sqrt(w) (x - mean) / norm, as in `Design`.

    Arrays have an entry for each of the reserve's names. One that is no member, or is constant here, is all zeros.
    `magnitude` is the norm about 0 over that about the mean, which multiplies the round-off of `along`.
    """

    def __init__(self, design: Design) -> None:
        reserve = design.sample.table.reserve
        assert reserve is not None
        self._whitening = design.sample.whitening
        self._design_rows, self._design_weights = design.rows, design.weights
        self._root_weights = np.ones(design.n) if design.weights is None else np.sqrt(design.weights)
        if self._whitening is None and not reserve.incomplete:
            self._numbers, self._rows = reserve.numbers, reserve.rows[design.rows]
        else:
            self._numbers, self._rows = _as_fitted(design), np.arange(design.n)
        with np.errstate(all="ignore"):  # a column that is no member may have any values
            self._measure(design, reserve.is_member)

    def serves(self, design: Design) -> bool:
        """Whether another design of the same table has the same rows, weights and whitening."""
        is_same = design.sample.whitening is self._whitening and np.array_equal(design.rows, self._design_rows)
        if design.weights is None or self._design_weights is None:
            return is_same and design.weights is self._design_weights
        return is_same and np.array_equal(design.weights, self._design_weights)

    def _measure(self, design: Design, is_member: np.ndarray) -> None:
        weights = self._on_every_row(self._root_weights[None] ** 2)[0]
        self._mean = weights @ self._numbers / design.total_weight * design.has_intercept
        if (weights == 1).all():
            about_zero = np.einsum("ij,ij->j", self._numbers, self._numbers)
        else:
            about_zero = np.einsum("i,ij,ij->j", weights, self._numbers, self._numbers)
        squares = about_zero - design.total_weight * self._mean**2
        for places in _blocks(np.flatnonzero(is_member & (squares < _CANCELS * about_zero)), len(weights)):
            squares[places] = weights @ (self._numbers[:, places] - self._mean[places]) ** 2
        self._varies = is_member & (squares > SAME_VALUE**2 * about_zero)
        self._inverse_norm = np.where(self._varies, squares**-0.5, 0.0)
        self._mean[~self._varies] = 0
        self.magnitude = np.where(self._varies, np.sqrt(about_zero) * self._inverse_norm, 0.0)

    def _on_every_row(self, lines: np.ndarray) -> np.ndarray:
        """With 0 for the rows that the design lacks, so that those have no say and need not be cut out."""
        padded = np.zeros((len(lines), len(self._numbers)))
        padded[:, self._rows] = lines
        return padded

    def along(self, lines: np.ndarray) -> np.ndarray:
        """lines @ X, in one pass over the table. Each line has a value for each of the design's rows."""
        weighted = lines * self._root_weights
        with np.errstate(all="ignore"):
            products = self._on_every_row(weighted) @ self._numbers
        products[:, ~self._varies] = 0
        products -= np.outer(weighted.sum(axis=1), self._mean)
        products *= self._inverse_norm
        return np.asarray(products)

    def scaled(self, places: np.ndarray) -> np.ndarray:
        """The scaled values of some members, rows by columns."""
        centred = self._numbers[:, places][self._rows] - self._mean[places]
        return np.asarray(centred * self._inverse_norm[places] * self._root_weights[:, None])


def _blocks(places: np.ndarray, rows: int) -> list[np.ndarray]:
    width = _BLOCK_VALUES // rows + 1
    return [places[start : start + width] for start in range(0, len(places), width)]


def _as_fitted(design: Design) -> np.ndarray:
    """A copy of the reserve on the design's rows, filled in and whitened."""
    sample, reserve = design.sample, design.sample.table.reserve
    assert reserve is not None
    whitened = np.zeros((design.n, len(reserve.names)), order="F")
    for places in _blocks(np.flatnonzero(reserve.is_member), len(sample.y)):
        given = reserve.filled_values(places, design.rows)
        block = replace(sample, terms=(), matrix=given).whitened(design.rows).matrix[design.rows]
        is_left = (block**2).sum(axis=0) > _SWALLOWED * (given[design.rows] ** 2).sum(axis=0)
        whitened[:, places] = block * is_left
    return whitened
