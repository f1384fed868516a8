"""Least squares, 1/2 |y - X beta|^2, with its likelihood and its note on outliers."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any, ClassVar

import numpy as np
import pyomo.core as pyo
from scipy import linalg

from regmodel.design.scaling import Design
from regmodel.inference.bootstrap import Bootstrap, Test
from regmodel.inference.conditioning import Unit
from regmodel.inference.design_effect import design_effect_of
from regmodel.inference.outliers import GROSS_BEYOND, count_gross
from regmodel.losses.bayes_factor import log_bayes_factor
from regmodel.losses.criteria import SquaresCriterion
from regmodel.losses.expressions import weighted_sum
from regmodel.model.fit import NO_PENALTY, ConstrainedSolver, Fit, Penalty
from regmodel.model.likelihood import Criterion, Likelihood
from regmodel.model.loss import Loss, Pilot
from regmodel.model.loss_variables import CoefficientBounds, LossVariables
from regmodel.model.problem import Problem
from regmodel.model.quadratic import Quadratic
from regmodel.model.reporting import Reporting
from regmodel.numerics.tolerances import EXACT_RSS, GRAM_RESOLUTION, RANK_TOLERANCE

# A proven bound is multiplied by this, so that round-off cannot make it cut off a solution.
BOUND_MARGIN = 1 + 1e-5
# An entry of a QR factor below this is round-off, and is not handed to a solver.
_NEGLIGIBLE_ENTRY = 1e-13
# So many rows tell a design effect to within a few percent.
_ROWS_FOR_A_DESIGN_EFFECT = 5000


class NormalErrors(Likelihood):
    """The likelihood behind least squares: independent normal errors of unknown variance."""

    def criterion(self, name: str, design: Design) -> Criterion:
        return SquaresCriterion.of(name, design)

    def log_bayes_factor(
        self, design: Design, objective: np.ndarray, size: np.ndarray, anchor: np.ndarray, rows: float
    ) -> np.ndarray:
        """A survey's weights inflate what noise takes off ln RSS, so that is divided by their design effect."""
        unexplained = 2 * objective
        if _has_own_weights(design):
            unexplained = np.maximum(unexplained, 0) ** (1 / _design_effect(design, anchor))
        return log_bayes_factor(unexplained, size, rows - design.has_intercept)


def _has_own_weights(design: Design) -> bool:
    """Whether the rows are fitted with weights that the user gave."""
    return design.sample.weights is not None and design.weights is not None


def _design_effect(design: Design, anchor: np.ndarray) -> float:
    step = design.n // _ROWS_FOR_A_DESIGN_EFFECT + 1
    residuals = design.residuals(anchor, Quadratic(design).lasso(anchor, 0.0), rows=design.rows[::step])
    return design_effect_of(design.shares[::step], residuals)


class SquaresReporting(Reporting):
    """The usual figures, and a note if outliers may have decided the model."""

    def notes(self, design: Design, fit: Fit) -> list[str]:
        if _has_at_most_two_values(design.sample.y):
            return []  # the rarer of two values is no outlier
        gross = count_gross(fit.residuals(design))
        if not gross:
            return []
        kind = "is a gross outlier" if gross == 1 else "are gross outliers"
        return [
            f"{gross} of {design.n} residuals {kind}, beyond {GROSS_BEYOND:g} robust standard deviations. "
            "Such rows can decide a least-squares model; in a fit, loss='lms' (--loss lms) resists them."
        ]


def _has_at_most_two_values(y: np.ndarray) -> bool:
    """The first rows nearly always settle it, which saves sorting a long column."""
    return len(np.unique(y[:100])) <= 2 and len(np.unique(y)) <= 2


@dataclass(frozen=True)
class LeastSquares(Loss):
    """Half the residual sum of squares.

    Parameters
    ----------
    guide : Quadratic, optional
        If given, `fit` minimises this quadratic instead, quickly from its Gram matrix. That suits a search, but is
        not accurate enough for an answer.
    """

    guide: Quadratic | None = None
    name: ClassVar[str] = "ls"
    title: ClassVar[str] = "least squares"
    is_quadratic: ClassVar[bool] = True
    scale_power: ClassVar[float] = 0.5

    @property
    def likelihood(self) -> Likelihood:
        return NormalErrors()

    @property
    def reporting(self) -> Reporting:
        return SquaresReporting(self)

    def on_whitened_rows(self) -> Loss:
        return self

    def fit(
        self,
        design: Design,
        columns: np.ndarray,
        penalty: Penalty = NO_PENALTY,
        solver: ConstrainedSolver | None = None,
        hint: Fit | None = None,
    ) -> Fit | None:
        if self.guide is not None:
            return self.guide.minimise(columns, penalty.gamma, solver, quickly=True)
        return Quadratic(design, penalty.l2).minimise(columns, penalty.gamma, solver)

    def score(self, y: np.ndarray, prediction: np.ndarray) -> np.ndarray:
        return (y - prediction) ** 2 / 2

    def quadratic(self, design: Design, l2: float = 0.0, pilot: Pilot | None = None) -> Quadratic:
        plain = Quadratic(design, l2)
        return replace(plain, anchor=pilot(plain)) if pilot and _has_own_weights(design) else plain

    def bound(self, design: Design, columns: np.ndarray, penalty: Penalty = NO_PENALTY, quickly: bool = False) -> float:
        fit = Quadratic(design, penalty.l2).minimise(columns, penalty.gamma, quickly=quickly)
        return fit.objective if fit else 0.0

    def constant(self, design: Design) -> float:
        if not design.has_intercept:
            return 0.0
        sample = design.sample
        return float(np.average(sample.y[design.rows], weights=sample.weights_of(design.rows)))

    def gamma_max(self, design: Design) -> float:
        return Quadratic(design).gamma_max

    def floor(self, problem: Problem) -> float:
        """The loss of the fit of all the columns. The last entry of the triangle is the norm of its residual."""
        return 0.0 if problem.design.is_wide else float(problem.quadratic.triangle()[-1, -1] ** 2 / 2)

    def tests(self, design: Design, fit: Fit, units: Sequence[Unit], bootstrap: Bootstrap) -> list[Test]:
        if fit.objective > EXACT_RSS / 2:
            return bootstrap.tests(design, fit.columns, fit.beta, units)
        # An exact fit has no residuals to resample. Each term that it uses is certain, unless it has so many columns
        # that it would fit any y exactly.
        is_saturated = np.count_nonzero(fit.beta) >= design.freedom
        tests = []
        for unit in units:
            is_certain = not is_saturated and fit.on(unit.columns).beta.any()
            tests.append(Test(0.0 if is_certain else 1.0))
        return tests

    def enclose(self, problem: Problem, columns: np.ndarray, ceiling: float, start: Fit) -> CoefficientBounds:
        """The box around an ellipsoid that holds every fit whose objective is at most `ceiling`.

        For any u with |u_j| <= gamma, gamma |beta|_1 >= u' beta. Putting that in place of the L1 term leaves
        floor + 1/2 (beta - b)' G (beta - b), where G is the Gram matrix and b = inv(G) (X'y - u). So
        |beta_j - b_j| <= sqrt(2 (ceiling - floor) inv(G)_jj). The slopes at `start` give one good u, and those at the
        lasso's minimum another.
        """
        quadratic = problem.quadratic
        gamma = problem.gamma
        upper = np.full(len(columns), problem.penalty.largest_beta(ceiling))
        lower = -upper
        gram = quadratic.block(columns)
        xty = quadratic.vector[columns]
        may_be_invertible = len(columns) > 0 and (problem.l2 or len(columns) <= problem.design.freedom)
        inverse = gram_inverse(gram) if may_be_invertible else None
        if inverse is None:
            return CoefficientBounds(columns, ceiling, start.beta, lower, upper)

        good_fits = [start.beta]
        if gamma:
            good_fits.append(quadratic.lasso(columns, gamma))
        floors = []
        centres = []
        for beta in good_fits:
            u = np.clip(xty - gram @ beta, -gamma, gamma)
            centre = inverse @ (xty - u)
            # One Newton step, computed from the rows, mends the round-off of the Gram matrix.
            value, gradient = quadratic.expand(columns, centre)
            correction = inverse @ (gradient + u)
            floor = value + u @ centre - (gradient + u) @ correction / 2
            centre = centre - correction
            radius = np.sqrt(2 * max(ceiling - floor, 0) * np.diag(inverse)) * BOUND_MARGIN
            lower = np.maximum(lower, centre - radius)
            upper = np.minimum(upper, centre + radius)
            floors.append(floor)
            centres.append(centre)
        best = int(np.argmax(floors))
        return CoefficientBounds(columns, ceiling, centres[best], lower, upper, float(floors[best]))

    def build(self, block: pyo.Block, v: LossVariables) -> Any:
        """The loss is expanded about `v.box.centre`, so that a nearly exact fit is no difference of large numbers."""
        quadratic = Quadratic(v.design, v.l2)
        columns = v.box.columns
        form = v.form.quadratic
        if form == "convex":
            is_singular = len(columns) > 0 and gram_inverse(quadratic.block(columns)) is None
            form = "squares" if is_singular else "gram"
        if form == "squares":
            return _sum_of_squares(block, quadratic.triangle(columns), v) / v.scale**2

        value, gradient = quadratic.expand(columns, v.box.centre)
        total = v.scale**2 * value + weighted_sum(v.scale * gradient, v.steps)
        if form == "gram":
            # 1/2 s'Gs, with each product of two steps written once.
            gram = quadratic.block(columns)
            half = np.triu(gram) - np.diag(np.diag(gram)) / 2
            total += sum(step * weighted_sum(row, v.steps) for step, row in zip(v.steps, half, strict=True))
        return total / v.scale**2


def _sum_of_squares(block: pyo.Block, triangle: np.ndarray, v: LossVariables) -> Any:
    """The loss times v.scale^2, as a sum of squared variables, which a solver can see to be convex.

    The triangle of [X y] is the data in another orthogonal basis, so there is one variable for each of its rows, and
    not one for each observation.
    """
    matrix = triangle[:, :-1]
    residual = v.scale * (triangle[:, -1] - matrix @ v.box.centre)
    if v.box.floor is None and len(v.steps):
        # The columns may be dependent. In the basis of singular vectors, that shows as rows which can be set to 0.
        left, singular, _ = linalg.svd(matrix)
        matrix = left.T @ matrix
        residual = left.T @ residual
        matrix[np.sum(singular > RANK_TOLERANCE) :] = 0
    matrix[np.abs(matrix) < _NEGLIGIBLE_ENTRY] = 0

    # A row of zeros adds the same to the loss at any coefficients, and needs no variable.
    varies = matrix.any(axis=1)
    constant = float(residual[~varies] @ residual[~varies])
    largest = float(np.sqrt(max(2 * v.scale**2 * v.box.ceiling - constant, 0))) + 1e-6
    block.residual = pyo.Var(range(varies.sum()), bounds=(-largest, largest))
    block.rotation = pyo.ConstraintList()
    for variable, row, target in zip(block.residual.values(), matrix[varies], residual[varies].tolist(), strict=True):
        block.rotation.add(weighted_sum(row, v.steps) + variable == target)
    return constant / 2 + sum(0.5 * variable**2 for variable in block.residual.values())


def gram_inverse(gram: np.ndarray) -> np.ndarray | None:
    """The inverse of a Gram matrix, or None if the matrix is so nearly singular that no bound can rest on it."""
    try:
        inverse = linalg.cho_solve(linalg.cho_factor(gram), np.eye(len(gram)))
    except linalg.LinAlgError:
        return None
    return inverse if np.trace(inverse) < 1 / GRAM_RESOLUTION else None
