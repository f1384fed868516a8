"""The deviance of some rows, as a function of the scaled coefficients of some columns."""

from dataclasses import dataclass, replace
from typing import NamedTuple
from weakref import WeakKeyDictionary

import numpy as np

from regmodel.design.scaling import Design
from regmodel.design.sparsity import centred_matrix, sparse_entries
from regmodel.families.family import Family, Moments
from regmodel.model.fit import Fit
from regmodel.numerics.sparse_matrix import Matrix, SparseMatrix

# A row that is fitted very badly has almost no curvature. It keeps this much of its pull, to stay in sight.
_LEAST_CURVATURE = 1e-8
# A model's fit, its test of separation and its other tests all ask for the same matrix in turn.
_last_sparse: WeakKeyDictionary[Design, tuple[bytes, SparseMatrix]] = WeakKeyDictionary()


class Expansion(NamedTuple):
    """The loss near a point. With weights in them, `pull` is minus each row's slope in eta and `curvature` its own."""

    eta: np.ndarray
    losses: np.ndarray
    pull: np.ndarray
    curvature: np.ndarray

    def keeping(self, rows: np.ndarray) -> "Expansion":
        return Expansion(self.eta, self.losses * rows, self.pull * rows, self.curvature * rows)


@dataclass(frozen=True, eq=False)
class Deviance:
    """The sum of weights times half the deviance of y, at eta = offset + x @ matrix.

    x is the scaled coefficients, and then any intercept. On that scale the loss of the model with no terms has the
    slopes and curvature of least squares: -X'y and X'X.
    """

    family: Family
    matrix: Matrix
    y: np.ndarray
    weights: np.ndarray
    offset: np.ndarray

    @classmethod
    def of(cls, design: Design, columns: np.ndarray) -> "Deviance":
        """With an array for a matrix."""
        return cls._with(design, _dense_matrix(design, columns))

    @classmethod
    def compact(cls, design: Design, columns: np.ndarray) -> "Deviance":
        """With a sparse matrix, where that is faster."""
        return cls._with(design, _compact_matrix(design, columns))

    @classmethod
    def _with(cls, design: Design, matrix: Matrix) -> "Deviance":
        sample = design.sample
        weights = design.shares * design.total_weight
        y, offset = sample.y[design.rows], sample.offset_of(design.rows)
        return cls(family_of(design), matrix, y, weights / pearson(design), offset)

    def eta(self, x: np.ndarray) -> np.ndarray:
        return np.asarray(self.offset + x[: len(self.matrix)] @ self.matrix)

    def at(self, x: np.ndarray) -> Expansion:
        """With the loss's own curvature, for Newton's method."""
        eta = self.eta(x)
        return self._weighted(eta, self.family.expansion(self.y, eta))

    def expected(self, x: np.ndarray) -> Expansion:
        """With Fisher's information as the curvature, for tests and intervals."""
        eta = self.eta(x)
        return self._weighted(eta, self.family.moments(self.y, eta))

    def _weighted(self, eta: np.ndarray, moments: Moments) -> Expansion:
        curvature = np.maximum(moments.curvature, _LEAST_CURVATURE * np.abs(moments.pull))
        return Expansion(eta, self.weights * moments.loss, self.weights * moments.pull, self.weights * curvature)

    def holding(self, is_held: np.ndarray, x: np.ndarray) -> "Deviance":
        """As a function of the other entries of x."""
        return replace(self, matrix=self.matrix[~is_held], offset=self.offset + (x * is_held) @ self.matrix)


def _dense_matrix(design: Design, columns: np.ndarray) -> np.ndarray:
    matrix = np.empty((len(columns) + design.has_intercept, design.n))
    weights = design.shares * design.total_weight
    np.multiply(design.scaled(columns).T, design.fit_norm / np.sqrt(weights), out=matrix[: len(columns)])
    matrix[len(columns) :] = intercept_unit(design)
    return matrix


def _compact_matrix(design: Design, columns: np.ndarray) -> Matrix:
    key, matrix = _last_sparse.get(design, (None, None))
    if matrix is not None and key == columns.tobytes():
        return matrix
    entries = sparse_entries(design.sample, design.rows, columns)
    if entries is None:
        return _dense_matrix(design, columns)
    unit = design.unit[columns] * design.varies[columns]
    matrix = centred_matrix(design.sample, design.rows, columns, entries, design.mean[columns], unit)
    if design.has_intercept:
        matrix = matrix.with_intercept(intercept_unit(design))
    _last_sparse[design] = columns.tobytes(), matrix
    return matrix


def family_of(design: Design) -> Family:
    assert design.sample.family is not None
    return design.sample.family


def pearson(design: Design) -> float:
    """Pearson's statistic for the mean alone. The loss is the deviance over twice this."""
    return design.y_norm**2 / design.y_variance


def grain(design: Design) -> float:
    """The loss that one event is worth, in a row of weight 1."""
    return family_of(design).event(design.sample.y[design.rows], design.shares)


def intercept_unit(design: Design) -> float:
    """What 1 in the last entry of x adds to eta. The intercept's column is then as long as the others."""
    return float(design.fit_norm / np.sqrt(design.total_weight))


def level_start(design: Design, size: int) -> np.ndarray:
    """The x with no terms, and about the right intercept."""
    if not design.has_intercept:
        return np.zeros(size)
    level = family_of(design).link.predictor(design.y_mean) - design.shares @ design.sample.offset_of(design.rows)
    return np.append(np.zeros(size), level / intercept_unit(design))


def as_point(design: Design, fit: Fit) -> np.ndarray:
    """A fit's x."""
    if not design.has_intercept:
        return fit.beta.astype(float)
    return np.append(fit.beta, design.level_at(fit.offset) / intercept_unit(design))


def as_fit(design: Design, columns: np.ndarray, x: np.ndarray, objective: float, bound: float | None = None) -> Fit:
    level = x[len(columns)] * intercept_unit(design) if design.has_intercept else 0.0
    return Fit(columns, x[: len(columns)], objective, design.offset_for(level), bound=bound)


def intercept_contrast(design: Design, columns: np.ndarray) -> np.ndarray:
    """The weights on x that give the intercept over `intercept_unit`.

    The last entry of x is the level at the columns' means, and the intercept is the level where they are 0.
    """
    return np.append(-design.mean[columns] * design.unit[columns] / intercept_unit(design), 1.0)


def working_design(design: Design, fit: Fit) -> Design:
    """The weighted least squares whose solution is Fisher's step from a fit. Its residuals there are Pearson's."""
    sample = design.sample
    likelihood = Deviance.compact(design, fit.columns)
    here = likelihood.expected(as_point(design, fit))
    y = np.zeros(len(sample.y))
    weights = np.ones(len(sample.y))
    y[design.rows] = here.eta - likelihood.offset + here.pull / here.curvature
    weights[design.rows] = here.curvature * pearson(design)
    return Design(sample.as_linear(y, weights), design.rows)
