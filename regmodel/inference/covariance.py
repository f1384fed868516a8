"""How the errors of dependent rows covary, and the whitening that removes that.

A row's error is the sum of four parts: its own noise, an effect of its group, a shock to all the rows of its time, and
a lasting part, which decays from one time to the next. Rows that share a group, or a time, are a *unit*.

No matrix of rows by rows is needed. With one kind of unit, the rows' deviations from their unit's mean are independent
already, so only the means are whitened. With both kinds, the one with fewer units is an update of low rank.
"""

from dataclasses import dataclass, replace
from typing import Any, NamedTuple

import numpy as np
from scipy import linalg, sparse

from regmodel.design.sample import Sample
from regmodel.inference.forecast import carried
from regmodel.numerics.membership import membership

# A whitened row is divided by its whitened 1, which is kept at least this far from 0, as a share of the largest.
_LEAST_ONE = 1e-9
# The filter is skipped if no mean takes more than this share of the one before.
_NEGLIGIBLE = 1e-7
# Added to what is filtered, or a run of zeros would decay into subnormal numbers, which are slow.
_TINY = 1e-150


@dataclass(frozen=True)
class ErrorModel:
    """The variance of each part of the error, in units of the noise of a row of weight 1. It is a `Whitening`.

    The lasting part has this `autocorrelation` over one step of time. With a `period` above 0, all the times within
    that many steps count as one.
    """

    group: float = 0.0
    shock: float = 0.0
    lasting: float = 0.0
    autocorrelation: float = 0.0
    period: float = 0.0

    @classmethod
    def of(cls, sample: Sample) -> "ErrorModel":
        """The one that whitens the sample. If none does, the errors are only noise."""
        return sample.whitening if isinstance(sample.whitening, ErrorModel) else cls()

    @classmethod
    def whitens(cls, sample: Sample) -> bool:
        """Whether the sample is whitened by errors that were learned."""
        return isinstance(sample.whitening, cls)

    def __call__(self, sample: Sample, rows: np.ndarray) -> Sample:
        if self == ErrorModel():
            return sample
        is_whole = len(rows) == len(sample.y)
        values = np.empty((sample.matrix.shape[1] + 2, len(rows)))
        values[:-2] = sample.matrix.T if is_whole else sample.gather(rows)
        values[-2] = sample.y[rows]
        values[-1] = 1
        values = self.whiten(sample, rows, values)
        one = np.copysign(np.maximum(np.abs(values[-1]), _LEAST_ONE * np.abs(values[-1]).max()), values[-1])
        values[:-1] /= one
        values[-1] = one**2
        if not is_whole:
            values, on_rows = np.ones((len(values), len(sample.y))), values
            values[:, rows] = on_rows
        return replace(sample, matrix=values[:-2].T, y=values[-2], weights=values[-1])

    def stand_alone(self, sample: Sample, rows: np.ndarray) -> bool:
        """Whole groups do, and so do the earliest times, since the filter looks only back. Both together do not."""
        layout = sample.layout
        if not self.shock and not self.lasting:
            if layout.groups is None or not self.group:
                return True
            counts, sizes = np.bincount(layout.groups[rows]), np.bincount(layout.groups)
            return bool((counts == sizes[: len(counts)])[counts > 0].all())
        assert layout.ticks is not None
        if self.group or self.period or rows[-1] != len(rows) - 1:
            return False
        return bool(layout.ticks[len(rows)] > layout.ticks[len(rows) - 1])

    def whiten(self, sample: Sample, rows: np.ndarray, values: np.ndarray) -> np.ndarray:
        """W @ each line of `values`, which has a column for each of `rows`. W' W is the inverse of the covariance."""
        has_time_parts = bool(self.shock or self.lasting)
        first, second = units_of(sample, rows, self.period, bool(self.group), has_time_parts)
        if second is not None:
            values = values - _shared_part(self, first, second, values)
        means = first.means(values)
        whitened_means = _MeanFilter(self, first)(means.T).T
        if first.are_rows:
            return whitened_means
        step = whitened_means / np.sqrt(first.weights) - means
        whitened = step.take(first.labels, axis=1)
        whitened += values
        return whitened if sample.weights is None else whitened * np.sqrt(first.row_weights)


class Units:
    """Rows by group, or by time. `ticks` has the time of each unit in order, and is None for groups."""

    def __init__(self, labels: np.ndarray, row_weights: np.ndarray, ticks: np.ndarray | None) -> None:
        self.labels = labels
        self.row_weights = row_weights
        self.ticks = ticks
        self.weights = np.bincount(labels, row_weights)
        self.count = len(self.weights)
        self.are_rows = ticks is not None and self.count == len(labels)

    def totals(self, values: np.ndarray) -> np.ndarray:
        """For each line of `values`, its weighted sum in each unit."""
        members = membership(self.labels, self.row_weights)
        return np.array([members @ line for line in values])

    def means(self, values: np.ndarray) -> np.ndarray:
        return values if self.are_rows else self.totals(values) / self.weights

    def shares_of(self, other: "Units") -> Any:
        """Sparse: for each of these units, the share of its weight that lies in each of the other units."""
        shares = self.row_weights / self.weights[self.labels]
        return sparse.csr_array((shares, (self.labels, other.labels)), shape=(self.count, other.count))


def units_of(
    sample: Sample, rows: np.ndarray, period: float, by_group: bool = True, by_time: bool = True
) -> tuple[Units, Units | None]:
    """The kind of unit that these rows have more of, and the other kind if they have both. With none, each row."""
    layout, weights = sample.layout, sample.weights_of(rows)
    found = []
    if by_group and layout.groups is not None:
        found.append(Units(layout.group_labels(rows), weights, None))
    if by_time and layout.ticks is not None:
        ticks = layout.ticks[rows] // period * period if period else layout.ticks[rows]
        is_new = np.diff(ticks, prepend=-np.inf) > 0
        found.append(Units(np.cumsum(is_new) - 1, weights, ticks[is_new]))
    if not found:
        return Units(np.arange(len(rows)), weights, np.arange(len(rows))), None
    first, *others = sorted(found, key=lambda units: -units.count)
    return first, others[0] if others else None


class _MeanFilter:
    """Whitens the means of some units. For times this is the Kalman filter, by LAPACK's tridiagonal routines.

    Let D take from each mean the share of the one before that the lasting part carries over. That leaves the lasting
    part's innovations, which are independent, and so D Cov D' is tridiagonal. With L its Cholesky factor, inv(L) D
    whitens.
    """

    def __init__(self, errors: ErrorModel, units: Units) -> None:
        own = 1 / units.weights + (errors.group if units.ticks is None else errors.shock)
        self._carried = None
        self.variances = own
        if units.ticks is not None and errors.lasting:
            self.variances = own + errors.lasting
            if units.count > 1:
                self._carried = kept = carried(errors.autocorrelation, np.diff(units.ticks))
                self.variances[1:] += kept**2 * (own[:-1] - errors.lasting)
                pivots, self._below, _ = linalg.lapack.dpttrf(self.variances, -kept * own[:-1])
                self.variances = np.maximum(pivots, own)  # which only round-off can break

    def __call__(self, means: Any) -> Any:
        """`means` has a row for each unit. A sparse matrix stays one if no unit depends on another."""
        scale = self.variances[:, None] ** -0.5
        if self._carried is None:
            return means * scale
        means = means.toarray() if sparse.issparse(means) else means
        differenced = np.zeros(means.shape, order="F")
        np.multiply(means[:-1], -self._carried[:, None], out=differenced[1:])
        differenced += means
        # Where hardly any noise hides the lasting part, the differences are independent as they stand.
        if np.abs(self._below).max() > _NEGLIGIBLE:
            band = np.ones((2, len(means)), order="F")
            band[1, :-1] = self._below
            differenced += _TINY
            differenced = linalg.lapack.dtbtrs(band, differenced, "L", diag="U", overwrite_b=True)[0]
        differenced *= scale
        return differenced


def _root(errors: ErrorModel, units: Units) -> np.ndarray:
    """R, such that R R' is the covariance of the units' effects."""
    if units.ticks is None or not errors.lasting:
        return np.eye(units.count) * (errors.group if units.ticks is None else errors.shock) ** 0.5
    steps = np.abs(units.ticks[:, None] - units.ticks)
    turns = np.append(0, np.cumsum(np.round(np.diff(units.ticks))))
    signs = np.sign(errors.autocorrelation or 1.0) ** turns
    covariance = errors.lasting * abs(errors.autocorrelation) ** steps * np.outer(signs, signs)
    # The small addition keeps times that are nearly the same from making the matrix singular.
    covariance.flat[:: units.count + 1] += errors.shock + 1e-10 * errors.lasting
    return np.linalg.cholesky(covariance)


def _within(first: Units, second: Units, values: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The weighted products Z'Z and Z'values within the first units, where Z has a dummy for each second unit."""
    shares = first.shares_of(second)
    between = (shares.T @ (shares * first.weights[:, None])).toarray()
    deviations = values - first.means(values).take(first.labels, axis=1)
    return np.diag(second.weights) - between, second.totals(deviations).T


def _shared_part(errors: ErrorModel, first: Units, second: Units, values: np.ndarray) -> np.ndarray:
    """What to take from `values` for the second units, before the whitening W for the first ones.

    After W alone the covariance is I + U U', with U = W Z R. If U'U = Q diag(s^2 - 1) Q', then its inverse root is
    I - U Q diag(1 / (s (1 + s))) Q' U'.
    """
    mean_filter = _MeanFilter(errors, first)
    dummies = mean_filter(first.shares_of(second))
    own, mixed = _within(first, second, values)
    own = own + dummies.T @ dummies
    mixed = mixed + dummies.T @ mean_filter(first.means(values).T)
    root = _root(errors, second)
    growth, rotation = np.linalg.eigh(root.T @ own @ root)
    s = np.sqrt(1 + np.maximum(growth, 0))
    root = root @ rotation
    return np.asarray((root / (s * (1 + s)) @ (root.T @ mixed)).T.take(second.labels, axis=1))


class Factorisation(NamedTuple):
    """The diagonal of the Cholesky factor of values @ inv(Cov) @ values', and ln det Cov less that of the noise."""

    pivots: np.ndarray
    log_determinant: float


class Moments:
    """What the likelihood needs of some values, in a form that is quick to weigh by any error model."""

    def __init__(self, first: Units, second: Units | None, values: np.ndarray) -> None:
        self._first = first
        self._second = second
        means = first.means(values)
        deviations = (values - means.take(first.labels, axis=1)) * np.sqrt(first.row_weights)
        self._within = deviations @ deviations.T
        self._means = np.asfortranarray(means.T)
        if second is not None:
            own, mixed = _within(first, second, values)
            self._within = np.block([[own, mixed], [mixed.T, self._within]])
            self._means = np.hstack([first.shares_of(second).toarray(), self._means])

    def under(self, errors: ErrorModel) -> Factorisation:
        """By Woodbury's identity the second units' effects are leading columns, each with a ridge term of 1."""
        mean_filter = _MeanFilter(errors, self._first)
        whitened = mean_filter(self._means)
        gram = self._within + whitened.T @ whitened
        count = 0 if self._second is None else self._second.count
        if self._second is not None:
            root = _root(errors, self._second)
            gram[:count] = root.T @ gram[:count]
            gram[:, :count] = gram[:, :count] @ root
            gram[np.arange(count), np.arange(count)] += 1
        # A column that depends on earlier ones gets a tiny pivot, and then has no effect on the later ones.
        gram.flat[:: len(gram) + 1] *= 1 + 1e-11
        pivots = np.maximum(linalg.lapack.dpotrf(gram)[0].diagonal(), 1e-150)
        of_means = np.log(mean_filter.variances * self._first.weights).sum()
        return Factorisation(pivots[count:], of_means + 2 * np.log(pivots[:count]).sum())
