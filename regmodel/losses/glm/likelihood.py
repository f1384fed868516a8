"""The deviance of some rows, as a function of the scaled coefficients of some columns."""

from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from regmodel.design.links import Link
from regmodel.design.scaling import Design
from regmodel.losses.fit import Fit
from regmodel.losses.quadratic import independent_columns

# A row that is fitted very badly has almost no variance. It keeps this much of its residual, to stay in sight.
_LEAST_CURVATURE = 1e-8


class Expansion(NamedTuple):
    """The loss near a point. With weights in them, `pull` is minus each row's slope in eta and `curvature` its own."""

    eta: np.ndarray
    losses: np.ndarray
    pull: np.ndarray
    curvature: np.ndarray

    def keeping(self, rows: np.ndarray) -> "Expansion":
        return Expansion(self.eta, self.losses * rows, self.pull * rows, self.curvature * rows)


@dataclass(frozen=True, eq=False)
class Likelihood:
    """The sum of weights times half the deviance of y, at eta = offset + x @ matrix.

    x is the scaled coefficients, and then any intercept. On that scale the loss of the model with no terms has the
    slopes and curvature of least squares: -X'y and X'X.
    """

    link: Link
    matrix: np.ndarray
    y: np.ndarray
    weights: np.ndarray
    offset: np.ndarray

    @classmethod
    def of(cls, design: Design, columns: np.ndarray) -> "Likelihood":
        sample, weights = design.sample, design.shares * design.total_weight
        assert sample.link is not None
        matrix = np.empty((len(columns) + design.has_intercept, design.n))
        np.multiply(design.scaled(columns).T, design.fit_norm / np.sqrt(weights), out=matrix[: len(columns)])
        matrix[len(columns) :] = _intercept_unit(design)
        return cls(sample.link, matrix, sample.y[design.rows], weights / pearson(design), sample.offset_of(design.rows))

    def at(self, x: np.ndarray) -> Expansion:
        eta = self.offset + x[: len(self.matrix)] @ self.matrix
        loss, residual, variance = self.link.moments(self.y, eta)
        curvature = np.maximum(variance, _LEAST_CURVATURE * np.abs(residual))
        return Expansion(eta, self.weights * loss, self.weights * residual, self.weights * curvature)

    def holding(self, is_held: np.ndarray, x: np.ndarray) -> "Likelihood":
        """As a function of the other entries of x."""
        return replace(self, matrix=self.matrix[~is_held], offset=self.offset + x[is_held] @ self.matrix[is_held])


def pearson(design: Design) -> float:
    """Pearson's statistic for the mean alone. The loss is the deviance over twice this."""
    return design.y_norm * design.fit_norm


def grain(design: Design) -> float:
    """What one event adds to y: 1, unless counts come as rates."""
    y = design.sample.y[design.rows]
    return float(y[y > 0].min(initial=1.0))


def _intercept_unit(design: Design) -> float:
    return float(design.fit_norm / np.sqrt(design.total_weight))


def level_start(design: Design, size: int) -> np.ndarray:
    """The x with no terms, and about the right intercept."""
    assert design.sample.link is not None
    if not design.has_intercept:
        return np.zeros(size)
    level = design.sample.link.predictor(design.y_mean) - design.shares @ design.sample.offset_of(design.rows)
    return np.append(np.zeros(size), level / _intercept_unit(design))


def as_point(design: Design, fit: Fit) -> np.ndarray:
    level = (design.y_mean + fit.offset * design.y_norm) / _intercept_unit(design)
    return np.append(fit.beta, [level] * design.has_intercept)


def as_fit(design: Design, columns: np.ndarray, x: np.ndarray, objective: float, bound: float | None = None) -> Fit:
    level = x[len(columns)] * _intercept_unit(design) if design.has_intercept else 0.0
    return Fit(columns, x[: len(columns)], objective, (level - design.y_mean) / design.y_norm, bound=bound)


def basis_of(design: Design, columns: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The columns that do not depend on earlier ones, and the matrix T for which x = T @ v makes them orthonormal."""
    if (whitener := design.whitener(columns)).shape[1] < len(columns):
        columns = columns[independent_columns(design.triangle(columns))[0]]
        whitener = design.whitener(columns)
    whole = np.zeros(np.add(whitener.shape, design.has_intercept))
    whole[len(whitener) :, whitener.shape[1] :], whole[: len(whitener), : whitener.shape[1]] = 1, whitener
    return columns, whole


def working_design(design: Design, fit: Fit) -> Design:
    """The weighted least squares whose solution is Newton's step from a fit. Its residuals there are Pearson's."""
    sample, likelihood = design.sample, Likelihood.of(design, fit.columns)
    here, y, weights = likelihood.at(as_point(design, fit)), np.zeros(len(sample.y)), np.ones(len(sample.y))
    y[design.rows] = here.eta - likelihood.offset + here.pull / here.curvature
    weights[design.rows] = here.curvature * pearson(design)
    return Design(replace(sample, y=y, weights=weights, link=None, offset=None, classes=()), design.rows)
