"""1/2 |y - X beta|^2 + gamma |beta|_1."""

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass
from functools import partial
from typing import Any, ClassVar

import numpy as np
import pyomo.core as pyo
from pyomo.core.expr import LinearExpression, MonomialTermExpression
from scipy import linalg

from regmodel.design.scaling import GRAM_RESOLUTION, RANK_TOLERANCE, Design, row_chunks
from regmodel.errors import BackendError
from regmodel.losses.active_set import is_negligible
from regmodel.losses.base import CoefficientBounds, ConstrainedSolver, Fit, Form, Loss
from regmodel.losses.convex import Program, solve_accurately, with_l1
from regmodel.losses.gram import fit_columns

# An RSS from the Gram matrix is off by about 1e-16 |beta|^2.
_LARGE_BETA = 1e3


@dataclass(frozen=True)
class LeastSquares(Loss):
    """`from_gram` trades the accuracy of a QR factorisation for speed. It is for searches, never for answers."""

    from_gram: bool = False
    name: ClassVar[str] = "ls"
    degree: ClassVar[int] = 2

    def fit(
        self,
        design: Design,
        columns: np.ndarray,
        gamma: float,
        obey: ConstrainedSolver | None = None,
        hint: Fit | None = None,
    ) -> Fit | None:
        if not self.from_gram:
            return _fit(design, columns, gamma, obey, design.triangle(columns))
        # Under rules, the Gram matrix fails on nearly dependent columns: the solvers give up, or beta swamps the RSS.
        with suppress(BackendError):
            fit = _fit(design, columns, gamma, obey, None)
            if obey is None or fit is None or fit.beta @ fit.beta < _LARGE_BETA**2:
                return fit
        return _fit(design, columns, gamma, obey, design.triangle(columns))

    def gamma_max(self, design: Design) -> float:
        return float(np.abs(design.xty).max(initial=0))

    def largest_size(self, rows: int) -> int:
        return rows - 2

    def floor(self, design: Design) -> float | None:
        return None if design.is_wide else float(design.root[-1, -1] ** 2 / 2)

    def enclose(
        self, design: Design, columns: np.ndarray, k: int, gamma: float, ceiling: float, beta: np.ndarray
    ) -> CoefficientBounds:
        """For any |u| <= gamma, the objective is at least q + 1/2 (beta - b)' G (beta - b), with b = inv(G) (X'y - u).

        So |beta_j - b_j| <= sqrt(2 (ceiling - q) inv(G)_jj). The incumbent's slopes and the lasso's dual each give a u.
        """
        extent = ceiling / gamma if gamma > 0 else np.inf
        lower, upper = np.full(len(columns), -extent), np.full(len(columns), extent)
        gram, xty = design.gram_of(columns), design.xty[columns]
        inverse = _inverse(gram) if 0 < len(columns) < design.n else None
        if inverse is None:
            return CoefficientBounds(columns, ceiling, beta, lower, upper)
        guides = [beta] if gamma == 0 else [beta, fit_columns(design.gram, design.xty, columns, gamma)[1]]
        floors, centres = [], []
        for guide in guides:
            shift = np.clip(xty - gram @ guide, -gamma, gamma)
            centre = inverse @ (xty - shift)
            value, slope = expand(design, columns, centre)
            correction = inverse @ (slope + shift)  # a Newton step on the data mends the Gram matrix's round-off
            floor = value + shift @ centre - (slope + shift) @ correction / 2
            radius = np.sqrt(2 * max(ceiling - floor, 0) * np.diag(inverse)) * (1 + 1e-5)
            centre = centre - correction
            lower, upper = np.maximum(lower, centre - radius), np.minimum(upper, centre + radius)
            floors.append(floor)
            centres.append(centre)
        return CoefficientBounds(columns, ceiling, centres[int(np.argmax(floors))], lower, upper, float(max(floors)))

    def build(
        self,
        block: pyo.Block,
        design: Design,
        box: CoefficientBounds,
        steps: Sequence[Any],
        scale: float,
        form: Form,
        start: Fit,
    ) -> Any:
        """The expansion about the centre, so that a nearly exact fit is not the difference of large numbers."""
        if form.quadratic == "squares":
            return _sum_of_squares(block, design, box, steps, scale)
        value, slope = expand(design, box.columns, box.centre)
        affine = scale**2 * value + weighted_sum(scale * slope, steps)
        if form.quadratic == "omitted":
            return affine
        gram = design.gram[np.ix_(box.columns, box.columns)]
        half = np.triu(gram) - np.diag(np.diag(gram)) / 2
        return affine + sum(step * weighted_sum(row, steps) for step, row in zip(steps, half, strict=True))


def _sum_of_squares(
    block: pyo.Block, design: Design, box: CoefficientBounds, steps: Sequence[Any], scale: float
) -> Any:
    """One variable for each entry of the residual in the basis of [X y]'s singular vectors or QR factor."""
    triangle = design.triangle(box.columns)
    root, residual = triangle[:, :-1], scale * (triangle[:, -1] - triangle[:, :-1] @ box.centre)
    if box.floor is None and len(steps):  # dependent columns leave rows of round-off in a QR factor
        left, singular, _ = linalg.svd(root)
        root, residual = left.T @ root, left.T @ residual
        root[np.sum(singular > RANK_TOLERANCE) :] = 0
    root[np.abs(root) < 1e-13] = 0
    moving = root.any(axis=1)
    constant = float(residual[~moving] @ residual[~moving])
    extent = float(np.sqrt(max(2 * scale**2 * box.ceiling - constant, 0))) + 1e-6
    block.residual, block.rotation = pyo.Var(range(moving.sum()), bounds=(-extent, extent)), pyo.ConstraintList()
    for variable, row, target in zip(block.residual.values(), root[moving], residual[moving].tolist(), strict=True):
        block.rotation.add(weighted_sum(row, steps) + variable == target)
    return constant / 2 + sum(0.5 * variable**2 for variable in block.residual.values())


def weighted_sum(weights: np.ndarray, variables: Sequence[Any]) -> LinearExpression:
    """sum(weights * variables), without the cost of Pyomo's operator overloading."""
    pairs = zip(weights.tolist(), variables, strict=True)
    return LinearExpression([MonomialTermExpression(pair) for pair in pairs if pair[0]])


def solve_triangle(triangle: np.ndarray) -> np.ndarray:
    """Least squares from R of [X y]. A column that depends on earlier ones gets 0."""
    beta = np.zeros(triangle.shape[1] - 1)
    kept = np.arange(len(beta))
    while True:
        rank = min(len(kept), len(triangle))
        weak = (np.abs(triangle.diagonal()[:rank]) < RANK_TOLERANCE).nonzero()[0]
        if not len(weak):
            break
        kept = np.delete(kept, weak[0])
        triangle = np.asarray(np.linalg.qr(np.delete(triangle, weak[0], axis=1), mode="r"))
    if rank:
        beta[kept[:rank]] = linalg.lapack.dtrtrs(triangle[:rank, :rank], triangle[:rank, -1])[0]
    return beta


def expand(design: Design, columns: np.ndarray, beta: np.ndarray) -> tuple[float, np.ndarray]:
    """1/2 |y - X beta|^2 and its gradient, from the data."""
    value, slope, done = 0.0, np.zeros(len(columns)), 0
    for chunk in row_chunks(design.rows, len(columns)):
        block = design.scaled(columns, chunk)
        residual = design.y[done : done + len(chunk)] - block @ beta
        value, slope, done = value + residual @ residual / 2, slope - residual @ block, done + len(chunk)
    return float(value), slope


def _fit(
    design: Design, columns: np.ndarray, gamma: float, obey: ConstrainedSolver | None, triangle: np.ndarray | None
) -> Fit | None:
    """The fit from the QR factor of [X y], or without one from the Gram matrix."""
    if triangle is None or gamma > 0:
        beta = fit_columns(design.gram, design.xty, columns, gamma)[1]
    else:
        beta = solve_triangle(triangle)
    known = triangle is None or gamma == 0 or _is_lasso(triangle, gamma, beta)
    if obey is not None or not known:
        program = partial(_program, design, columns, gamma, triangle)
        solution = solve_accurately(program())[0] if obey is None else obey(beta if known else None, program)
        if solution is None:
            return None
        beta = solution[: len(columns)]
    if triangle is None:
        rss = max(1 + beta @ (design.gram_of(columns) @ beta - 2 * design.xty[columns]), 0.0)
    else:
        residual = triangle[:, -1] - triangle[:, :-1] @ beta
        rss = residual @ residual
    return Fit(float(rss / 2 + (gamma and gamma * np.abs(beta).sum())), beta)


def _is_lasso(triangle: np.ndarray, gamma: float, beta: np.ndarray) -> bool:
    """Whether beta closes the duality gap. Its residual, shrunk until |X'u| <= gamma, gives the bound y'u - u'u / 2."""
    residual = triangle[:, -1] - triangle[:, :-1] @ beta
    slopes = residual @ triangle[:, :-1]
    share, penalty = gamma / np.abs(slopes).max(initial=gamma), gamma * np.abs(beta).sum()
    gap = (1 - share) ** 2 * (residual @ residual) / 2 + penalty - share * slopes @ beta
    return is_negligible(gap, residual @ residual / 2 + penalty)


def _program(design: Design, columns: np.ndarray, gamma: float, triangle: np.ndarray | None) -> Program:
    no_rows, none = np.empty((0, len(columns))), np.empty(0)
    program = Program(design.gram_of(columns), -design.xty[columns], no_rows, none, none, triangle)
    return with_l1(program, len(columns), gamma)


def _inverse(gram: np.ndarray) -> np.ndarray | None:
    """inv(G), or None where G is too near singular for the inverse to support a bound."""
    try:
        inverse = linalg.cho_solve(linalg.cho_factor(gram), np.eye(len(gram)))
    except linalg.LinAlgError:
        return None
    return inverse if np.trace(inverse) < 1 / GRAM_RESOLUTION else None
