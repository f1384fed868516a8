"""The design effects of independent rows, without the dense orthonormal basis that `RobustFit` makes.

With V the inverse of X'WX, the estimates of k contrasts C have the variance C V C'. Row i has the share
w x'V C' (C V C')^-1 C V x / k of it, and the shares add up to 1. HC3 weighs each share by its row's squared Pearson
residual over (1 - leverage)^2, so the mean design effect is the sum of those products.
"""

from collections.abc import Sequence

import numpy as np
from scipy import linalg

from regmodel.design.scaling import Design
from regmodel.inference.freedom import bell_mccaffrey
from regmodel.inference.independent import LEAST_RESIDUAL_SHARE
from regmodel.losses.glm.coordinates import Coordinates
from regmodel.losses.glm.deviance import as_point, intercept_contrast, pearson
from regmodel.model.fit import Fit
from regmodel.numerics.information import has_enough_digits, inverse_from
from regmodel.numerics.sparse_matrix import SparseMatrix


def sparse_design_effects(
    design: Design, fit: Fit, places: Sequence[np.ndarray]
) -> tuple[np.ndarray, np.ndarray] | None:
    """As `RobustFit.design_effects`, by places in the fit's columns. None unless those are sparse and well conditioned.

    The intercept has the place -1.
    """
    posed = Coordinates.independent(design, fit.columns)
    matrix = posed.likelihood.matrix
    varies = design.varies[fit.columns]
    if not isinstance(matrix, SparseMatrix) or len(posed.columns) < varies.sum():
        return None
    here = posed.likelihood.expected(posed.from_x(as_point(design, fit.on(posed.columns))))
    information = matrix.gram(here.curvature)
    upper, failed = linalg.lapack.dpotrf(information)
    if failed or not has_enough_digits(upper, information.diagonal()):
        return None
    covariance = inverse_from(upper)
    residual_share = 1 - here.curvature * matrix.quadratic_forms(covariance)
    inflation = (residual_share >= LEAST_RESIDUAL_SHARE) / np.maximum(residual_share, LEAST_RESIDUAL_SHARE)
    # The residuals are those after one more Newton step, which from a maximum of the likelihood is none.
    pull = here.pull - here.curvature * (covariance @ (matrix @ here.pull) @ matrix)
    squares = pull**2 / here.curvature * pearson(design) * inflation**2

    contrasts = _contrasts(design, posed, varies)
    shares = here.curvature * np.array([_shares(matrix, covariance, contrasts[own]) for own in places])

    def orthonormal_rows(is_wanted: np.ndarray) -> np.ndarray:
        weighted = np.asarray(matrix)[:, is_wanted] * np.sqrt(here.curvature[is_wanted])
        return np.asarray(linalg.solve_triangular(upper, weighted, trans="T").T)

    return shares @ squares, np.minimum(bell_mccaffrey(shares, orthonormal_rows, inflation), design.n - 1)


def _contrasts(design: Design, posed: Coordinates, varies: np.ndarray) -> np.ndarray:
    """For each column's slope and then the intercept, weights on v that give a multiple of it, or all 0."""
    contrasts = np.zeros((len(varies) + 1, len(posed.basis)))
    contrasts[:-1][varies] = posed.basis[: posed.size]
    if design.has_intercept:
        contrasts[-1] = intercept_contrast(design, posed.columns) @ posed.basis
    return contrasts


def _shares(matrix: SparseMatrix, covariance: np.ndarray, contrasts: np.ndarray) -> np.ndarray:
    """Each row's share in the variance of some contrasts, over the row's weight."""
    contrasts = contrasts[contrasts.any(axis=1)]
    if not len(contrasts):
        return np.zeros(matrix.dense.shape[1])
    spread = contrasts @ covariance
    whitened = linalg.solve_triangular(np.linalg.cholesky(spread @ contrasts.T), spread, lower=True)
    if len(contrasts) == 1:
        return np.asarray(whitened[0] @ matrix) ** 2
    return matrix.quadratic_forms(whitened.T @ whitened) / len(contrasts)
