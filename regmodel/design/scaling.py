"""The design on one set of rows: columns centred and scaled to unit norm, and their moments."""

import copy
from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
from scipy import linalg

from regmodel.deadline import checkpoint_before
from regmodel.design.relations import count_in_one_form
from regmodel.design.sample import SAME_VALUE, Sample
from regmodel.design.sparsity import centred_matrix, entries_for_one_product
from regmodel.design.terms import Term
from regmodel.design.whitening import detrended
from regmodel.errors import RegmodelError
from regmodel.numerics.products import add_products, products_of
from regmodel.numerics.sparse_matrix import SparseMatrix
from regmodel.numerics.tolerances import GRAM_RESOLUTION, RANK_TOLERANCE

# Above this many columns, a fold gets its Gram matrix faster from that of all the rows.
_MANY_COLUMNS = 1000
# The trace of a Gram matrix's inverse multiplies its round-off. These traces leave ten and thirteen digits.
_TEN_DIGITS = 1e6
_THIRTEEN_DIGITS = 1e3
# Rows times squared columns: some milliseconds.
_SLOW_QR = 3e6
# A chunk has about this many values, or 4 MB; but at least this many rows, so that its product runs at full speed.
_CHUNK_VALUES = 2**19
_LEAST_CHUNK_ROWS = 4096
# A model's refit and its checks ask in turn for the factors of its columns and of its widest term.
_FACTORS_KEPT = 3


def row_chunks(rows: np.ndarray, width: int) -> Iterator[np.ndarray]:
    """Runs of rows that are small enough to copy."""
    length = max(_LEAST_CHUNK_ROWS, _CHUNK_VALUES // max(width, 1))
    return (rows[start : start + length] for start in range(0, len(rows), length))


def qr_work(rows: int, columns: int) -> float:
    """A QR factorisation takes about as long as this many multiplications do in a product of matrices."""
    return 2.0 * rows * columns * min(rows, columns)


class _Cholesky(NamedTuple):
    """The upper factor R of a Gram matrix, the inverse of R, and the trace of the inverse of the matrix."""

    upper: np.ndarray
    inverse: np.ndarray
    trace: float

    @classmethod
    def of(cls, gram: np.ndarray) -> "_Cholesky | None":
        """None unless the Gram matrix is well enough conditioned to give ten digits."""
        if not len(gram):
            return cls(gram, gram, 0.0)
        upper, failed = linalg.lapack.dpotrf(gram.T)
        if failed:
            return None
        inverse = linalg.lapack.dtrtri(upper)[0]
        trace = float(np.einsum("ij,ij->", inverse, inverse))
        if not trace < _TEN_DIGITS:
            return None
        inverse.flags.writeable = False  # it is kept, and handed out as a whitener
        return cls(upper, inverse, trace)


class Design:
    """The terms, and X and y centred and scaled to unit norm on `rows`, with any weights and whitening taken in.

    `gram` is X'X, which is the columns' correlation matrix, and `xty` is X'y. A column that is constant on
    these rows is all zeros. A scaled coefficient times `unit` is one in the data's own units.
    Without an intercept nothing is centred and `mean` is 0; the correlations are then those of `centred`.
    """

    def __init__(
        self,
        sample: Sample,
        rows: np.ndarray | None = None,
        within: "Design | None" = None,
        fitted: Sample | None = None,
    ) -> None:
        """`within` is a design on more rows, which may spare this one some work. `fitted` is for `centred` alone."""
        self.sample = sample
        self.rows = np.arange(len(sample.y)) if rows is None else rows
        self._fitted = fitted or sample.whitened(self.rows)
        self._is_centred = fitted is not None or (sample.has_intercept and not sample.calendar)
        self.n = len(self.rows)
        self.has_intercept = sample.has_intercept
        self.terms = sample.terms
        self.columns = sample.columns
        self.left_out = sample.left_out
        self.term_start = sample.term_start
        self.widths = np.diff(self.term_start)
        self.column_term = np.repeat(np.arange(len(self.terms)), self.widths)
        self.weights = None if self._fitted.weights is None else self._fitted.weights[self.rows]
        self.total_weight = float(self.n if self.weights is None else self.weights.sum())
        with np.errstate(over="ignore", invalid="ignore"):
            self._measure_y()
            self._measure(None if sample.whitening else within)
        slope, self.y_variance = self._slope_and_variance()
        self.fit_norm = self.y_norm / slope
        # Under a link the fit is on another scale than y, whose mean would only cost it digits.
        self._origin = 0.0 if self._fitted.family else self.y_mean
        self.unit = self.fit_norm / self.norm
        self.y_sd = self.y_norm / np.sqrt(self.total_weight)
        self._has_own_moments = True
        self._factors: dict[bytes, _Cholesky | None] = {}

    def __getstate__(self) -> dict[str, Any]:
        """A copy or a pickle leaves out the factors that are kept for speed."""
        return vars(self) | {"_factors": {}}

    def _slope_and_variance(self) -> tuple[float, float]:
        """At y's mean: how fast that changes with the fit, and what the family gives as its variance. Or else 1."""
        family = self._fitted.family
        if family is None or self.y_is_constant:
            return 1.0, 1.0
        mean = float(self.shares @ self.sample.y[self.rows])
        variance = float(family.variance(mean))
        return (float(family.link.slope(family.link.predictor(mean))), variance) if variance > 1e-200 else (1.0, 1.0)

    def level_at(self, offset: Any) -> Any:
        """The fitted value at the columns' means, in the data's units, from a fit's scaled intercept."""
        return self._origin + offset * self.fit_norm

    def offset_for(self, level: float) -> float:
        """The scaled intercept that gives this fitted value at the columns' means."""
        return float((level - self._origin) / self.fit_norm)

    def _measure_y(self) -> None:
        y = self._fitted.y[self.rows]
        self.y_mean = float(np.average(y, weights=self.weights)) if self.has_intercept else 0.0
        spread = float(np.linalg.norm(self._weighted(y - self.y_mean, self.rows)))
        self._require_finite(np.array([spread]), [self.sample.target])
        self.y_is_constant = spread <= SAME_VALUE * abs(self.y_mean) * np.sqrt(self.total_weight)
        if self.sample.whitening and self.has_intercept and not np.ptp(self.sample.working.y[self.rows]):
            self.y_is_constant = True
        self.y_norm = 1.0 if self.y_is_constant else spread

    def _measure(self, within: "Design | None") -> None:
        """Set `mean`, `norm`, `gram` and `xty`, in the fastest way that the table allows."""
        self.mean = np.zeros(len(self.columns))
        if self._measure_sparsely():
            return
        first, *rest = row_chunks(self.rows, len(self.columns))
        # Sums are taken about the first chunk's mean, so that no digits cancel.
        block = self._fitted.gather(first)
        if self.has_intercept:
            weights = None if self.weights is None else self.weights[: len(first)]
            self.mean = block.mean(axis=1) if weights is None else block @ weights / weights.sum()
        block -= self.mean[:, None]
        block = self._weighted(block, first)
        if rest:
            self._measure_in_chunks(block, first, rest)
        else:
            self._measure_at_once(block, within)

    def _measure_at_once(self, block: np.ndarray, within: "Design | None") -> None:
        """`block` holds all the rows, centred and weighted."""
        self._set_norm(np.einsum("ij,ij->i", block, block))
        block *= self._inverse_norm[:, None]
        if within and len(block) > _MANY_COLUMNS:
            self.gram = self._downdated(within, block)
        else:
            self.gram = products_of(block)
        self.xty = block @ self.y

    def _measure_in_chunks(self, block: np.ndarray, first: np.ndarray, rest: list[np.ndarray]) -> None:
        """`block` holds the `first` rows, weighted and centred on their own mean."""
        gram = products_of(block)
        xty = block @ self.scaled_y(first)
        drift = np.zeros(len(self.columns))  # from the first chunk's mean to that of all rows
        for chunk in rest:
            block = self._weighted(self._fitted.gather(chunk) - self.mean[:, None], chunk)
            add_products(gram, block)
            xty += block @ self.scaled_y(chunk)
            if self.has_intercept:
                drift += block @ self._weighted(np.ones(len(chunk)), chunk) / self.total_weight
        self.mean += drift
        gram -= self.total_weight * np.outer(drift, drift)
        self._set_moments(gram, xty)

    def _measure_sparsely(self) -> bool:
        """Measure a table that is mostly dummies by their few entries. False if it is not, or digits would be lost."""
        every = np.arange(len(self.columns))
        entries = entries_for_one_product(self._fitted, self.rows, every)
        if entries is None:
            return False
        weights = self._fitted.weights_of(self.rows)
        is_dense = entries.getnnz(axis=1) == 0
        mean = np.zeros(len(every))
        if self.has_intercept:
            mean = entries @ weights / self.total_weight
            mean[is_dense] = self._fitted.gather(self.rows, every[is_dense]) @ weights / self.total_weight
        matrix = centred_matrix(self._fitted, self.rows, every, entries, mean, np.ones(len(every)))
        gram = matrix.gram(weights)
        # A sparse column is centred after its products are summed. That cancels if its entries have most of the weight.
        cancels = ~is_dense & (gram.diagonal() < self.total_weight * mean**2)
        if cancels.any() or not np.isfinite(gram).all():
            return False
        self.mean = mean
        self._set_moments((gram + gram.T) / 2, matrix @ self._weighted(self.y, self.rows))
        return True

    def _set_moments(self, gram: np.ndarray, xty: np.ndarray) -> None:
        """From those of the centred columns in their own units."""
        self._set_norm(np.maximum(gram.diagonal(), 0))
        gram *= np.outer(self._inverse_norm, self._inverse_norm)
        self.gram = gram
        self.xty = xty * self._inverse_norm

    def _set_norm(self, squares: np.ndarray) -> None:
        """A column that varies by round-off alone is constant. It gets the norm 1, and is scaled by 0."""
        self._require_finite(squares, self.columns)
        varies = np.sqrt(squares) > SAME_VALUE / 10 * np.abs(self.mean) * np.sqrt(self.total_weight)
        if self.sample.whitening:  # whose own round-off is larger
            is_level = self.has_intercept | (self.sample.matrix[self.rows[0]] == 0)
            varies &= ~(self.sample.is_constant_on(self.rows) & is_level)
        self.norm = np.where(varies, np.sqrt(squares), 1.0)
        self._inverse_norm = varies / self.norm

    @staticmethod
    def _require_finite(squares: np.ndarray, names: Sequence[str]) -> None:
        if not np.isfinite(squares).all():
            name = names[int(np.argmin(np.isfinite(squares)))]
            raise RegmodelError(f"The values of {name!r} are too large to square. Express it in a larger unit.")

    def _downdated(self, within: "Design", block: np.ndarray) -> np.ndarray:
        """`within`'s Gram matrix less the rows left out and the shift of the mean, in a quarter of the work."""
        ratio = within.norm * self._inverse_norm
        gone = within.scaled(np.arange(len(ratio)), np.setdiff1d(within.rows, self.rows)) * ratio
        gone = np.vstack([gone, np.sqrt(self.total_weight) * (self.mean - within.mean) * self._inverse_norm])
        gram = within.gram * ratio
        gram *= ratio[:, None]
        add_products(gram, gone.T, -1.0)
        # A column that varies mostly on the rows left out would lose its digits in the subtraction.
        gram[ratio > 10] = block[ratio > 10] @ block.T
        gram[:, ratio > 10] = gram[ratio > 10].T
        return gram

    def measuring(self, rows: np.ndarray) -> "Design":
        """Other rows on this design's scales. The moments stay those of this design's own rows."""
        other = copy.copy(self)
        other.rows = rows
        other.n = len(rows)
        other.y = self.scaled_y(rows)
        other._has_own_moments = False
        return other

    def _weighted(self, values: np.ndarray, rows: np.ndarray) -> np.ndarray:
        return values if self._fitted.weights is None else values * self._fitted.root_weights.take(rows)

    def scaled_y(self, rows: np.ndarray) -> np.ndarray:
        if self.y_is_constant:
            return np.zeros(len(rows))
        return self._weighted((self._fitted.y[rows] - self.y_mean) / self.y_norm, rows)

    @property
    def sd(self) -> np.ndarray:
        """Each column's standard deviation, over n rather than n - 1, and 0 if it is constant."""
        centred = self.centred
        if self.sample.whitening or self.sample.calendar:
            centred = Design(replace(self.sample.unwhitened, has_intercept=True), self.rows)
        return np.asarray(centred.norm * (centred._inverse_norm > 0) / np.sqrt(centred.total_weight))

    def values(self, name: str) -> np.ndarray:
        """On these rows, in its own units: one of `columns`, or as it was given, a column of X that a rule names."""
        sample = self.sample
        if name in sample.column_position:
            return np.asarray(sample.gather(self.rows, np.array([sample.column_position[name]]))[0])
        if name not in sample.for_rules:
            raise RegmodelError(
                f"A rule reads {name!r}, which is no candidate's column. It must be a column of X, so not one given to "
                "--drop, and the rule must be a dataclass that holds its name in a field."
            )
        return np.asarray(sample.for_rules[name][sample.positions[self.rows]])

    def standardised(self, values: Any) -> Any:
        """Values in y's units, as standard deviations from its mean."""
        return (values - self.y_mean) / self.y_sd

    @cached_property
    def y(self) -> np.ndarray:
        return self.scaled_y(self.rows)

    def scaled(self, columns: np.ndarray, rows: np.ndarray | None = None) -> np.ndarray:
        """The scaled values of some columns, rows by columns."""
        rows = self.rows if rows is None else rows
        block = self._fitted.gather(rows, columns)
        block -= self.mean[columns, None]
        block *= self._inverse_norm[columns, None]
        return self._weighted(block, rows).T

    def sparse(self, columns: np.ndarray) -> SparseMatrix | None:
        """The scaled values of some columns, columns by rows and without weights, if a sparse X'WX is the faster."""
        entries = entries_for_one_product(self._fitted, self.rows, columns)
        if entries is None:
            return None
        scale = self._inverse_norm[columns]
        return centred_matrix(self._fitted, self.rows, columns, entries, self.mean[columns], scale)

    def along(self, values: np.ndarray) -> np.ndarray:
        """X' values, for one value a row."""
        every = np.arange(len(self.columns))
        chunks = row_chunks(np.arange(self.n), len(self.columns))
        return np.asarray(sum(values[places] @ self.scaled(every, self.rows[places]) for places in chunks))

    def residuals(
        self, columns: np.ndarray, beta: np.ndarray, offset: float = 0.0, rows: np.ndarray | None = None
    ) -> np.ndarray:
        """Scaled residuals, times the root of each row's weight."""
        rows = self.rows if rows is None else rows
        fitted = np.concatenate([[], *(self.scaled(columns, chunk) @ beta for chunk in row_chunks(rows, len(columns)))])
        return self.scaled_y(rows) - fitted - self._weighted(np.full(len(rows), offset), rows)

    @property
    def shares(self) -> np.ndarray:
        """Each row's part of the total weight."""
        return (np.ones(self.n) if self.weights is None else self.weights) / self.total_weight

    @property
    def intercept_leverage(self) -> np.ndarray:
        return self.shares * self.has_intercept

    @property
    def freedom(self) -> int:
        """The residual degrees of freedom before any column is fitted."""
        return self.sample.freedom(self.rows)

    @property
    def centred(self) -> "Design":
        """The design on which collinearity is measured: with an intercept, and with any trend and season taken out."""
        return self if self._is_centred else self._centred

    @cached_property
    def _centred(self) -> "Design":
        fitted = detrended(self._fitted, self.rows) if self.sample.calendar else self._fitted
        return Design(replace(self.sample, has_intercept=True), self.rows, fitted=fitted)

    @cached_property
    def candidate_count(self) -> int:
        """How many terms are on offer, with any reserve. All the forms of a column count as one."""
        return count_in_one_form(self.terms) + self.sample.waiting

    @cached_property
    def varies(self) -> np.ndarray:
        """Which columns are not constant on these rows. A fold may lack a level, for example."""
        return np.asarray(self.gram.diagonal() > 0)

    def _factor(self, columns: np.ndarray) -> _Cholesky | None:
        key = columns.tobytes()
        factor = self._factors.pop(key) if key in self._factors else _Cholesky.of(self.gram_of(columns))
        self._factors[key] = factor  # as the newest
        if len(self._factors) > _FACTORS_KEPT:
            del self._factors[next(iter(self._factors))]
        return factor

    def is_well_conditioned(self, columns: np.ndarray) -> bool:
        """Whether the Gram matrix of some varying columns gives ten digits.

        If that of all the columns does, so does every part of it. Then one factor answers for all the large models.
        """
        if 2 * len(columns) > len(self.columns) and self._all_are_well_conditioned:
            return True
        return self._factor(columns) is not None

    @cached_property
    def _all_are_well_conditioned(self) -> bool:
        return self._factor(self.varies.nonzero()[0]) is not None

    def gram_of(self, columns: np.ndarray) -> np.ndarray:
        return self.gram.take(columns, axis=0).take(columns, axis=1)

    def triangle(self, columns: np.ndarray) -> np.ndarray:
        """R of the QR factorisation of [X y] on some columns. It keeps the digits that a Gram matrix loses.

        Where there are few digits to lose, it is the Cholesky factor, which needs no pass over the rows. A fit of
        every row is the one that is reported, so it takes that shortcut only where QR would be slow.
        """
        triangle = None
        if self.n * len(columns) ** 2 > _SLOW_QR:
            triangle = self._triangle_from_moments(columns, _TEN_DIGITS)
        elif self.n < len(self.sample.y):
            triangle = self._triangle_from_moments(columns, _THIRTEEN_DIGITS)
        return self._triangle_from_rows(columns) if triangle is None else triangle

    def _triangle_from_moments(self, columns: np.ndarray, largest_trace: float) -> np.ndarray | None:
        """None unless the trace of the inverse of [X y]'[X y] is below the limit."""
        if not self._has_own_moments or self.y_is_constant or len(columns) >= self.n:
            return None
        varies = self.varies[columns]
        factor = self._factor(columns[varies])
        if factor is None:
            return None
        along = self.xty[columns[varies]] @ factor.inverse
        beta = factor.inverse @ along
        rss = 1 - along @ along
        if rss <= 0 or factor.trace + (1 + beta @ beta) / rss >= largest_trace:
            return None
        triangle = np.zeros((len(columns) + 1, len(columns) + 1))
        if varies.all():
            triangle[:-1, :-1] = factor.upper
        else:
            triangle[np.ix_(varies, varies)] = factor.upper
        triangle[:-1, -1][varies] = along
        triangle[-1, -1] = np.sqrt(rss)
        return triangle

    def _triangle_from_rows(self, columns: np.ndarray) -> np.ndarray:
        checkpoint_before(qr_work(self.n, len(columns)))
        triangle = np.empty((0, len(columns) + 1))
        for chunk in row_chunks(self.rows, len(columns)):
            stack = np.empty((len(triangle) + len(chunk), len(columns) + 1), order="F")
            stack[: len(triangle)] = triangle
            stack[len(triangle) :, :-1] = self.scaled(columns, chunk)
            stack[len(triangle) :, -1] = self.scaled_y(chunk)
            triangle = np.triu(linalg.lapack.dgeqrf(stack, overwrite_a=True)[0][: len(columns) + 1])
        return triangle

    @cached_property
    def root(self) -> np.ndarray:
        """The `triangle` of all the columns."""
        return self.triangle(np.arange(len(self.columns)))

    @cached_property
    def singular_values(self) -> np.ndarray:
        return linalg.svdvals(self.root[:, :-1])

    @property
    def is_wide(self) -> bool:
        """Whether there are columns enough to fit any y exactly."""
        return len(self.columns) >= self.freedom

    @cached_property
    def rank(self) -> int:
        if self.n > len(self.columns) and self.varies.all() and self._all_are_well_conditioned:
            return len(self.columns)
        return int(np.sum(self.singular_values > RANK_TOLERANCE))

    @property
    def gram_is_faithful(self) -> bool:
        """Whether every dependence among the columns is either exact or large enough for the Gram matrix to see."""
        return self.rank == np.sum(self.singular_values**2 > GRAM_RESOLUTION)

    def whitener(self, columns: np.ndarray) -> np.ndarray:
        """T such that X[:, columns] @ T has orthonormal columns and the same span."""
        varies = self.varies[columns]
        factor = self._factor(columns[varies])
        if factor is not None:
            if varies.all():
                return factor.inverse
            whitener = np.zeros((len(columns), varies.sum()))
            whitener[varies] = factor.inverse
            return whitener
        _, singular, right = linalg.svd(self.triangle(columns)[:, :-1], full_matrices=False)
        return right[singular > RANK_TOLERANCE].T / singular[singular > RANK_TOLERANCE]

    def term(self, name: str) -> Term:
        name = self.sample.own_name(name)
        if name not in self.sample.term_position:
            raise self.sample.unknown("term", name, self.sample.term_names)
        return self.terms[self.sample.term_position[name]]

    def correlation(self, first: str, second: str) -> float:
        """The strongest correlation, with its sign, between a column of one term and a column of another."""
        spans = (
            [self.sample.column_position[column] for column in self.term(name).columns] for name in (first, second)
        )
        block = self.centred.gram[np.ix_(*spans)]
        return float(block.flat[np.argmax(np.abs(block))])

    def attainable_sizes(self, top: int) -> np.ndarray:
        """The sizes up to `top` that some terms add up to. A factor of 300 levels leaves most sizes out."""
        sums = 1  # bit s says that s is a sum
        mask = (2 << top) - 1
        for width in self.widths.tolist():
            sums |= (sums << width) & mask
            if sums == mask:
                break
        return np.array([size for size in range(top + 1) if sums >> size & 1], dtype=np.int64)

    def columns_of(self, selected: np.ndarray) -> np.ndarray:
        """The positions of the columns of the selected terms."""
        return selected[self.column_term].nonzero()[0]

    def names_of(self, selected: np.ndarray) -> tuple[str, ...]:
        return tuple(self.sample.term_names[term] for term in selected.nonzero()[0].tolist())

    def mask_of(self, names: Sequence[str]) -> np.ndarray:
        selected = np.zeros(len(self.terms), bool)
        selected[[self.sample.term_position[self.sample.own_name(name)] for name in names]] = True
        return selected
