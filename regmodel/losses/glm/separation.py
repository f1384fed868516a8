"""Separation: some direction of the coefficients fits some rows ever better, and leaves all others as they are.

The likelihood then has no maximum, only a supremum (Albert and Anderson 1984).
"""

from typing import NamedTuple

import numpy as np
from scipy import linalg, optimize, sparse

from regmodel.design.scaling import Design
from regmodel.losses.glm.coordinates import Coordinates
from regmodel.losses.glm.deviance import Deviance, as_point, grain, intercept_contrast, intercept_unit
from regmodel.model.fit import Fit
from regmodel.numerics.information import PivotedFactor
from regmodel.numerics.sparse_matrix import weighted_gram

# Newton's method leaves a separated row with a far smaller loss than this.
_SUSPECT = 1e-5
# A length of at most this, beside lengths of 1, is round-off.
_ZERO = 1e-8


class Separation(NamedTuple):
    """Which of the design's `rows` are fitted exactly, and the `columns` that the other rows leave undetermined."""

    rows: np.ndarray
    columns: np.ndarray
    moves_intercept: bool


def separation(design: Design, fit: Fit) -> Separation | None:
    """The separation of an unpenalised fit, if there is any.

    Rows with almost no loss are suspects. They are separated if some direction that changes no other row improves them.
    """
    likelihood = Deviance.compact(design, fit.columns)
    here = likelihood.at(as_point(design, fit))
    side = likelihood.family.side(likelihood.y)
    rows = (here.losses < _SUSPECT * grain(design) * likelihood.weights) & (side != 0)
    if not rows.any():
        return None
    posed = Coordinates.independent(design, fit.columns[fit.beta != 0])
    basis, effects = _barely_moving(design, posed, ~rows)
    if not len(effects):
        return None
    free = _null_space(effects[:, ~rows])
    if not free.size:
        return None
    margins = (effects[:, rows] * side[rows]).T @ free
    fitted_direction = free.T @ (effects @ ((here.eta - likelihood.offset) * np.sqrt(design.shares)))
    is_separable = _separable(margins, fitted_direction)
    if not is_separable.any():
        return None
    if not is_separable.all():
        rows[rows] = is_separable
        free = _null_space(effects[:, ~rows])
    directions = basis @ free
    directions /= np.linalg.norm(directions, axis=0)
    is_moved = np.linalg.norm(directions[: len(posed.columns)], axis=1) > _ZERO
    return Separation(rows, posed.columns[is_moved], _moves_intercept(design, posed.columns, directions))


def _moves_intercept(design: Design, columns: np.ndarray, directions: np.ndarray) -> bool:
    if not design.has_intercept:
        return False
    contrast = intercept_contrast(design, columns)
    return bool(np.linalg.norm(contrast @ directions) > _ZERO * np.linalg.norm(contrast))


def _barely_moving(design: Design, posed: Coordinates, rows: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The directions of x that barely change these rows, as columns; and as rows, their effects on the weighted eta.

    They span every direction that changes none of the rows. The effects are orthonormal.
    """
    matrix = posed.likelihood.matrix
    weights = design.shares / intercept_unit(design) ** 2
    if not len(matrix):
        return posed.basis, np.empty((0, design.n))
    weak = PivotedFactor.of(weighted_gram(matrix, weights * rows)).weak
    effects = weak @ matrix * np.sqrt(weights)
    whitener = np.linalg.inv(np.linalg.cholesky(effects @ effects.T))
    return posed.basis @ (whitener @ weak).T, whitener @ effects


def _null_space(matrix: np.ndarray) -> np.ndarray:
    """The directions that change none of these rows."""
    if not matrix.size:
        return np.eye(len(matrix))
    _, singular, right = linalg.svd(np.linalg.qr(matrix.T, mode="r"))
    return np.asarray(right[np.sum(singular > _ZERO / 10) :].T)


def _separable(margins: np.ndarray, guess: np.ndarray) -> np.ndarray:
    """The most rows that one v gives a positive `margins` @ v, while it gives none a negative one.

    If v = `guess` serves for every row that can move at all, no linear program is needed.
    """
    length = np.linalg.norm(margins, axis=1)
    moving = length > _ZERO
    unit = margins[moving] / length[moving, None]
    if not (unit @ guess > _ZERO * np.linalg.norm(guess)).all():
        # Maximise the sum of t, with 0 <= t <= 1 and t <= unit @ v.
        rows, size = unit.shape
        found = optimize.linprog(
            np.append(np.zeros(size), -np.ones(rows)),
            sparse.hstack([sparse.csr_matrix(-unit), sparse.identity(rows)]),
            np.zeros(rows),
            bounds=[(None, None)] * size + [(0, 1)] * rows,
        )
        moving[moving] = found.x[size:] > 0.5 if found.success else True
    return np.asarray(moving)
