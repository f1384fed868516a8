"""The rows on which terms are looked for, as least squares sees them."""

from collections.abc import Sequence

import numpy as np
from scipy import sparse

from regmodel.design.sample import Sample
from regmodel.design.terms import Sourced
from regmodel.inference.dependence import Dependence
from regmodel.model.loss import Refit
from regmodel.numerics.membership import membership

# A row that alone decides a coefficient has a leverage of 1, and no prediction once it is left out.
_MOST_LEVERAGE = 1 - 1e-6


class Rows:
    """All the rows of a sample, whitened, weighted and centred. Columns are lines here, with one entry for each row.

    Under a link, `y` is the working response of Newton's method at the sums of terms in `eta`.
    """

    def __init__(self, sample: Sample, dependence: Dependence, eta: np.ndarray) -> None:
        self.sample, self.dependence = sample, dependence
        self.every = np.arange(len(sample.y))
        self.n = len(self.every)
        #: None where the rows are whitened, since the search then takes their working response as given.
        self.family = None if sample.whitening else sample.family
        working = sample.working_at(eta, self.every).working if self.family else sample.whitened(self.every)
        self._working_y = working.y
        self._is_weighted = working.weights is not None
        self._root_weights = working.root_weights
        self.shares = self._root_weights**2 / (self._root_weights @ self._root_weights)
        #: Copies of a row count once.
        self.outcomes = dependence.outcomes(sample, self.every)
        self._blocks = dependence.blocks(sample, self.every)
        self.y = self._centred(working.y[None])[0]

    @classmethod
    def of(cls, refit: Refit, rows: np.ndarray, dependence: Dependence, whole: Sample) -> "Rows":
        """Some rows of the `whole` sample, near a fit of it."""
        bare = whole.with_columns(whole.matrix[:, :0], ())
        eta = refit.solution.fit.predict(refit.problem.design, rows) if whole.family else np.empty(0)
        return cls(bare.on_rows(rows), dependence, eta)

    def at(self, residuals: np.ndarray) -> "Rows":
        """The rows for the next step of Newton's method, after a fit with these residuals."""
        return Rows(self.sample, self.dependence, self._eta(residuals))

    def columns(self, values: np.ndarray) -> np.ndarray:
        """Raw values as they are fitted, each line scaled to a length of 1."""
        columns = self._centred(self._whitened(values))
        columns /= np.maximum(np.sqrt(np.einsum("ij,ij->i", columns, columns)), 1e-300)[:, None]
        return columns

    def weighted(self, values: np.ndarray) -> np.ndarray:
        """Raw values whitened and weighted, but neither centred nor scaled."""
        whitened = self._whitened(values)
        return whitened * self._root_weights if self._is_weighted else whitened

    def dummies(self, codes: np.ndarray, count: int) -> tuple[sparse.csc_array | np.ndarray, np.ndarray]:
        """A `weighted` line for each level, and their Gram matrix. A code of -1 is no level."""
        if self.sample.whitening:
            dense = self.weighted(1.0 * (np.arange(count)[:, None] == codes))
            return dense, dense @ dense.T
        entries, levels = self._root_weights * (codes >= 0), np.maximum(codes, 0)
        return membership(levels, entries, count), np.diag(np.bincount(levels, entries**2, count))

    def variance(self, residuals: np.ndarray, size: float) -> float:
        """That of a residual. The weights fix it for two classes, and set its least for successes out of trials."""
        observed = float(residuals @ residuals / max(self.outcomes - 1 - size, 1))
        if not (self.family and self.family.is_binary):
            return observed
        weights = self.sample.weights_of(self.every)
        binomial = float(
            weights @ (weights / self.sample.trials_of(self.every)) / weights.sum() * self.n / self.outcomes
        )
        return binomial if self.sample.trials is None else max(binomial, observed)

    def losses_left_out(self, residuals: np.ndarray, leverages: np.ndarray) -> np.ndarray:
        """Each row's loss under the fit of the others, which takes no refit. It is NaN if they cannot predict it."""
        is_predicted = leverages < _MOST_LEVERAGE
        left_out = residuals / np.where(is_predicted, 1 - leverages, 1)
        losses = left_out**2
        if self.family:
            eta = self._eta(left_out) + self.sample.offset_of(self.every)
            losses = self.family.moments(self.sample.y, eta).loss * self.sample.weights_of(self.every)
        return np.where(is_predicted, losses, np.nan)

    def lead(self, gains: np.ndarray) -> float:
        """The sum of the rows' gains, in standard errors. NaN counts as 0."""
        gains = np.where(np.isnan(gains), 0, gains)
        return float(gains.sum() / max(np.sqrt(self.variance_of_a_sum(gains - gains.mean())), 1e-300))

    def variance_of_a_sum(self, errors: np.ndarray) -> float:
        """Of one error for each row. Rows that depend on one another may add up to more than they would alone."""
        alone = float(errors @ errors)
        return alone if self._blocks is None else max(alone, float(np.sum(np.bincount(self._blocks, errors) ** 2)))

    def allowing_for_few_blocks(self, gain: float) -> float:
        """A variance that comes from G groups or stretches is itself uncertain, as in a t test with G observations."""
        if self._blocks is None or gain <= 0:
            return gain
        count = self._blocks.max() + 1
        return float(count / 2 * np.log1p(2 * gain / count))

    def _eta(self, residuals: np.ndarray) -> np.ndarray:
        return np.asarray(self._working_y - residuals / self._root_weights)

    def _whitened(self, values: np.ndarray) -> np.ndarray:
        if not self.sample.whitening:
            return values
        return self.sample.with_columns(values.T, [""] * len(values)).whitened(self.every).matrix.T

    def _centred(self, values: np.ndarray) -> np.ndarray:
        centred = values - (values @ self.shares)[:, None]
        if self._is_weighted:
            centred *= self._root_weights
        return np.asarray(centred)


class Singles:
    """The candidates of one column each, standardised and in single precision, which is enough for a screen."""

    def __init__(self, sample: Sample, rows: np.ndarray, terms: Sequence[Sourced]) -> None:
        self.terms = terms
        self.place = {term.name: place for place, term in enumerate(terms)}
        position = sample.column_position
        raw = sample.gather(rows, np.array([position[term.columns[0]] for term in terms], int))
        self.has_negatives = raw.min(axis=1) < 0
        self.values = standardised(raw).astype(np.float32)


def standardised(values: np.ndarray) -> np.ndarray:
    """Each line with a mean of 0 and a variance of 1. A constant one is all 0."""
    centred = values - (values @ np.full(values.shape[1], 1 / values.shape[1]))[:, None]
    centred *= 1 / np.maximum(np.sqrt(np.einsum("ij,ij->i", centred, centred) / values.shape[1]), 1e-150)[:, None]
    return np.asarray(centred)
