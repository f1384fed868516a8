"""Finds whether the target is computed from some of the columns, as a total is from its parts.

The Gram matrix proposes the columns, which is cheap. The rows then tell whether what those leave is only round-off.
"""

from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass, replace

import numpy as np
from scipy import linalg

from regmodel.design.sample import Sample
from regmodel.design.scaling import Design
from regmodel.design.terms import Factor, Measured, Numeric, Term
from regmodel.inference.rounding import is_round_off, raw_target
from regmodel.numerics.tolerances import EXACT_RSS, GRAM_RESOLUTION, RANK_TOLERANCE

# Of the target's variance. Digits so few that they leave more than this could hide real noise.
_MOST_UNEXPLAINED = 0.01
# Forward selection adds a column if it explains this share of what is left, as one of up to 20 equal parts does.
_LEAST_GAIN = 0.05
_MOST_ADDED = 40
# Up to this many columns, a fit of them all from the Gram matrix takes a few milliseconds.
_MOST_COLUMNS = 500
# A squared t statistic that chance does not give. It marks a column that the formula needs, or a row that breaks it.
_CLEAR = 25
# Every fit pays for one trial on the rows. With these many rows and columns it takes under a millisecond.
_TRIAL_ROWS = 200
_TRIAL_COLUMNS = 50
# If one row in 100 breaks the formula, a trial's rows hold more than this many of them about once in 1,000 tables.
_TRIAL_EXCEPTIONS = 7
# The trial's rows are drawn from this many, some of which may have missing values.
_TRIAL_POOL = 2000
# A formula that leaves out the rows with missing values must hold in at least this many others.
_FEWEST_COMPLETE_ROWS = 30
# A column that has one value in all but this many rows, as a rare level's dummy does, may fit only their errors.
_RARE_ROWS = 20
# The rows of a second Gram matrix, for the target on another scale. An identity shows on any of them.
_OTHER_SCALE_ROWS = 2000
# A target beyond this has no finite sum of squares.
_LARGEST_TARGET = 1e100
# One row in this many may break the formula, or else a single row of at least _FEWEST_ROWS_FOR_AN_EXCEPTION.
_ROWS_AN_EXCEPTION = 100
_FEWEST_ROWS_FOR_AN_EXCEPTION = 20
# With fewer residual degrees of freedom, a curve can follow a smooth trend to the last digit by chance.
_LEAST_FREEDOM_FOR_A_CURVE = 30


@dataclass(frozen=True)
class Identity:
    """The target is a linear function of `terms`, but for the share `unexplained` of its variance.

    `exceptions` names the rows in which that fails. `is_as_fitted` is False if it holds for the target on another
    scale than the fit's, such as its log. `incomplete_rows` counts the rows that were not tried, since a missing
    value of one of the terms was filled in.
    """

    terms: tuple[Term, ...]
    unexplained: float
    exceptions: tuple[str, ...]
    is_as_fitted: bool = True
    incomplete_rows: int = 0

    @property
    def holds_in_every_row(self) -> bool:
        return not self.exceptions and not self.incomplete_rows


def find_identity(design: Design, columns: np.ndarray) -> Identity | None:
    """The search starts from a model's `columns`. A rule or the loss may have kept other parts of the sum out."""
    design = design.centred
    identity = _search(design, columns)
    if identity is not None:
        return identity
    sample = design.sample
    other = _in_own_units(sample) if sample.target_function else _in_logs(sample, columns)
    if other is None:
        return None
    rows = _evenly_spaced(design.rows, max(_OTHER_SCALE_ROWS, 4 * len(other.columns)))
    identity = _search(Design(other, rows), columns if sample.target_function else columns[:0])
    return None if identity is None else replace(identity, is_as_fitted=False)


def _in_own_units(sample: Sample) -> Sample | None:
    """The sample with the table's own target in the place of its log or root."""
    target = raw_target(sample)
    return replace(sample, y=target, target_function="") if target.max() <= _LARGEST_TARGET else None


def _in_logs(sample: Sample, columns: np.ndarray) -> Sample | None:
    """The log of the target, with the numeric columns that a model reads. Tables often hold a wage and its log."""
    read = {leaf.source for term in _terms_of(sample, columns) for leaf in term.leaves()}
    is_kept = np.array([type(term) is Numeric and term.source in read for term in sample.terms], bool)
    if sample.y.min() <= 0 or not is_kept.any():
        return None
    in_logs = sample.unwhitened.keeping(is_kept).as_linear(np.log(sample.y), np.ones(len(sample.y)))
    return replace(in_logs, target_function="log")


def _search(design: Design, start: np.ndarray) -> Identity | None:
    if design.y_is_constant or not design.columns:
        return None
    sample = design.sample
    for columns in _proposals(design, start):
        found = _formula(sample, columns)
        if found is not None:
            rows, fit = found
            fit = _without_rare_terms(design, rows, fit)
            terms = tuple(design.terms[term] for term in np.unique(design.column_term[fit.needed]))
            exceptions = tuple(map(sample.table.row_name, np.setdiff1d(rows, fit.rows)))
            return Identity(terms, fit.unexplained, exceptions, incomplete_rows=len(sample.y) - len(rows))
    return None


def _formula(sample: Sample, columns: np.ndarray) -> "tuple[np.ndarray, _RowFit] | None":
    """The rows that count, and an exact fit of all but a few of them by some of these columns."""
    rows = np.arange(len(sample.y))
    complete = _complete_rows(sample, rows, columns)
    # The formula may cover the missing values too, as a sum that takes them for 0 does.
    if len(complete) < len(rows) and not _RowFit(sample, rows, columns).is_exact():
        if not _are_enough(complete, columns):
            return None
        rows = complete
    fit = _exact_fit(sample, rows, columns, _most_exceptions(sample.y[rows]))
    if fit is None or not len(fit.needed):
        return None
    if len(fit.needed) < len(columns) and len(fit.rows) < len(sample.y):
        # A column that is not needed may be the reason why some rows were left out.
        return _formula(sample, fit.needed)
    return rows, fit


def _without_rare_terms(design: Design, rows: np.ndarray, fit: "_RowFit") -> "_RowFit":
    """The fit without the terms that only absorb the errors of a few rows. Those rows become exceptions."""
    needed = fit.needed
    values = design.sample.gather(rows, needed)
    # If a column is rare, most of its first rows have its usual value.
    usual = np.median(values[:, : 2 * _RARE_ROWS + 1], axis=1, keepdims=True)
    is_rare = np.count_nonzero(values != usual, axis=1) <= min(_RARE_ROWS, len(rows) / 4)
    terms = design.column_term[needed]
    for term in np.setdiff1d(terms[is_rare], terms[~is_rare]):
        others = fit.needed[design.column_term[fit.needed] != term]
        # Each coefficient can fit one row whatever its value, so that many rows are no evidence for the term.
        allowed = len(rows) - len(fit.rows) + len(fit.needed) - len(others)
        smaller = _exact_fit(design.sample, rows, others, allowed)
        if smaller is not None and len(smaller.needed):
            fit = smaller
    return fit


def _complete_rows(sample: Sample, rows: np.ndarray, columns: np.ndarray) -> np.ndarray:
    """Those of the rows in which none of the columns rests on a missing value that was filled in."""
    leaves = {leaf.source: leaf for term in _terms_of(sample, columns) for leaf in term.leaves() if _is_filled(leaf)}
    for source, leaf in leaves.items():
        if isinstance(leaf, Factor):
            rows = rows[sample.table.labels[source].codes[rows] >= 0]
        else:
            rows = rows[np.isfinite(sample.table.number(source)[rows])]
    return rows


def _is_filled(leaf: Term) -> bool:
    return isinstance(leaf, Measured | Factor) and leaf.takes_missing


def _are_enough(complete_rows: np.ndarray, columns: np.ndarray) -> bool:
    return len(complete_rows) >= max(_FEWEST_COMPLETE_ROWS, 2 * len(columns) + 4)


def _proposals(design: Design, start: np.ndarray) -> Iterator[np.ndarray]:
    """Sets of columns that leave next to nothing of the target, the cheapest to find first."""
    searches = [_forward_selection(design, start)]
    if len(design.columns) <= _MOST_COLUMNS:
        # Forward selection misses the difference of two columns that are nearly the same, such as an end and a start.
        searches.append(_spanning(design))
    # On fewer rows than this, some columns of a wide table would fit any target.
    searches = [(columns, unexplained) for columns, unexplained in searches if design.n >= 2 * len(columns) + 4]
    for columns, unexplained in searches:
        if unexplained <= _MOST_UNEXPLAINED:
            yield _needed(design, columns, unexplained)
    # Mistyped or filled-in values can hide an identity from the Gram matrix. A trial on some rows sets them aside.
    pool = _evenly_spaced(design.rows, _TRIAL_POOL)
    for columns, _ in reversed(searches):
        if not 0 < len(columns) <= _TRIAL_COLUMNS:
            continue
        rows = _complete_rows(design.sample, pool, columns)
        if len(rows) == len(pool) or _are_enough(rows, columns):
            # The trial may happen on more than its share of the table's exceptions.
            allowed = min(_most_exceptions(_evenly_spaced(design.sample.y, _TRIAL_POOL)), _TRIAL_EXCEPTIONS)
            trial = _exact_fit(design.sample, _evenly_spaced(rows, _TRIAL_ROWS), columns, allowed)
            if trial is not None:
                yield trial.needed
            return


def _evenly_spaced(rows: np.ndarray, most: int) -> np.ndarray:
    return rows[np.linspace(0, len(rows) - 1, min(most, len(rows))).astype(int)]


def _forward_selection(design: Design, columns: np.ndarray) -> tuple[np.ndarray, float]:
    """These columns and those that add clearly to them, and the share of the variance that is then left."""
    whitener = design.whitener(columns)
    # The coordinates of every column, and of y, on an orthonormal basis of the chosen columns.
    basis = whitener.T @ design.gram[columns]
    along = whitener.T @ design.xty[columns]
    unexplained = 1 - along @ along
    products = design.xty - along @ basis
    lengths = design.gram.diagonal() - np.einsum("ij,ij->j", basis, basis)
    # On few rows, the best of many columns of noise gains about 2 ln(columns) / rows.
    chance_gain = 2 * np.log(design.sample.candidate_columns + 1) / design.n
    for _ in range(_MOST_ADDED):
        gains = products**2 / np.where(lengths > GRAM_RESOLUTION, lengths, np.inf)
        if unexplained <= EXACT_RSS or gains.max(initial=0) <= max(_LEAST_GAIN, chance_gain) * unexplained:
            break
        best = gains.argmax()
        direction = (design.gram[best] - basis[:, best] @ basis) / np.sqrt(lengths[best])
        unexplained -= gains[best]
        products = products - direction * products[best] / np.sqrt(lengths[best])
        lengths = lengths - direction**2
        basis = np.vstack([basis, direction])
        columns = np.append(columns, best)
    return np.sort(columns), float(unexplained)


def _spanning(design: Design) -> tuple[np.ndarray, float]:
    """Independent columns that span all the others, by a pivoted Cholesky factor. Also the share that they leave."""
    upper, pivots, rank, _ = linalg.lapack.dpstrf(design.gram, tol=GRAM_RESOLUTION)
    columns = pivots[:rank] - 1
    along = linalg.solve_triangular(upper[:rank, :rank], design.xty[columns], trans="T") if rank else np.zeros(0)
    return np.sort(columns), float(1 - along @ along)


def _needed(design: Design, columns: np.ndarray, unexplained: float) -> np.ndarray:
    """Without the columns that fit only the round-off, or that a rule forced in."""
    inverse = linalg.pinvh(design.gram_of(columns))
    rises = (inverse @ design.xty[columns]) ** 2 / np.maximum(inverse.diagonal(), 1)
    return np.asarray(columns[rises > _CLEAR * max(unexplained, EXACT_RSS) / design.n])


class _RowFit:
    """Plain least squares on some rows. It keeps the digits that a Gram matrix loses.

    The target is scaled to a norm of 1, so `unexplained` is the residual sum of squares.
    """

    def __init__(self, sample: Sample, rows: np.ndarray, columns: np.ndarray) -> None:
        self.sample = sample
        self.rows = rows
        self.columns = columns
        target, self._target_norm = _standardised(sample.y[rows])
        matrix, self._norms = _standardised(sample.gather(rows, columns).T)
        left, singular, right = np.linalg.svd(matrix, full_matrices=False)
        is_kept = singular > RANK_TOLERANCE
        self._basis = left[:, is_kept]
        self._whitener = right[is_kept].T / singular[is_kept]
        along = target @ self._basis
        self._beta = self._whitener @ along
        self._residuals = target - self._basis @ along
        self._freedom = len(rows) - len(along) - 1
        self.unexplained = float(self._residuals @ self._residuals)

    @property
    def needed(self) -> np.ndarray:
        """The columns without which the fit would be clearly worse."""
        rises = self._beta**2 / np.maximum((self._whitener**2).sum(axis=1), 1)
        return np.asarray(self.columns[rises > _CLEAR * max(self.unexplained, EXACT_RSS) / len(self.rows)])

    def is_exact(self) -> bool:
        """Whether the residuals are no more than round-off."""
        if self.unexplained <= EXACT_RSS:
            return True
        if self.unexplained > _MOST_UNEXPLAINED:
            return False
        if self._freedom < _LEAST_FREEDOM_FOR_A_CURVE and _has_a_curve(self.sample, self.columns):
            return False
        slopes = self._beta * self._target_norm / self._norms
        return is_round_off(self.sample, self.rows, self.columns, slopes, self._residuals * self._target_norm)

    def worst_rows(self, most: int) -> np.ndarray:
        """The rows that miss the fit by far the most, if any do. Up to `most` of them may be hiding one another."""
        leverage = np.einsum("ij,ij->i", self._basis, self._basis) + 1 / len(self.rows)
        room = np.maximum(1 - leverage, GRAM_RESOLUTION)
        # Leaving a row out lowers the residual sum of squares by e^2 / (1 - h).
        drops = self._residuals**2 / room
        is_outlier = drops * (self._freedom - 1) > _CLEAR * (self.unexplained - drops)
        if most > 1 and not is_outlier.any():
            cooks_distance = drops * leverage / room
            return self._masked_rows(np.argsort(cooks_distance)[-most:])
        # A gross outlier pulls the fit away from other rows too, so lesser ones wait for the next fit.
        return np.asarray(self.rows[is_outlier & (drops >= drops.max() / 2)])

    def _masked_rows(self, suspects: np.ndarray) -> np.ndarray:
        """Those of the suspects that clearly miss a fit without them all, if that fit is nearly exact.

        With B their rows of the basis and e their residuals, they miss it by e + B (I - B'B)^-1 B'e.
        """
        intercept = np.full(len(suspects), 1 / np.sqrt(len(self.rows)))
        basis = np.column_stack([intercept, self._basis[suspects]])
        residuals = self._residuals[suspects]
        left, singular, _ = np.linalg.svd(basis, full_matrices=False)
        growth = singular**2 / np.maximum(1 - singular**2, GRAM_RESOLUTION)
        misses = residuals + left @ (growth * (residuals @ left))
        left_over = max(self.unexplained - residuals @ misses, EXACT_RSS)
        is_clear = misses**2 * (self._freedom - len(suspects)) > _CLEAR * left_over
        return np.asarray(self.rows[suspects[is_clear & (left_over <= _MOST_UNEXPLAINED)]])


def _exact_fit(sample: Sample, rows: np.ndarray, columns: np.ndarray, exceptions: int) -> _RowFit | None:
    """The fit of these rows, or of all but at most `exceptions`, if it leaves only round-off."""
    if not len(columns):
        return None
    fit = _RowFit(sample, rows, columns)
    while not fit.is_exact():
        worst = fit.worst_rows(exceptions)
        exceptions -= len(worst)
        if not len(worst) or exceptions < 0:
            return None
        fit = _RowFit(sample, np.setdiff1d(fit.rows, worst), columns)
    return fit


def _most_exceptions(y: np.ndarray) -> int:
    """Rows at the median count only up to the number of others, or a target that is mostly 0 could shed all those."""
    telling_rows = int(np.count_nonzero(y != np.median(y)))
    if telling_rows < _FEWEST_ROWS_FOR_AN_EXCEPTION:
        return 0
    return max(min(len(y), 2 * telling_rows) // _ROWS_AN_EXCEPTION, 1)


def _standardised(values: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Each column centred and scaled to a norm of 1, or all 0 if it is constant; and the norms."""
    centred = values - values[0]
    centred -= centred.mean(axis=0)
    norms = np.linalg.norm(centred, axis=0)
    norms = np.where(norms > 0, norms, 1.0)
    return centred / norms, norms


def _has_a_curve(sample: Sample, columns: np.ndarray) -> bool:
    """Whether several of the columns are forms of one numeric column, as those of a spline are."""
    forms = Counter(term.source for term in _terms_of(sample, columns) if isinstance(term, Measured))
    return max(forms.values(), default=0) > 1


def _terms_of(sample: Sample, columns: np.ndarray) -> list[Term]:
    """Each column's term."""
    return [sample.terms[place - 1] for place in np.searchsorted(sample.term_start, columns, side="right")]
