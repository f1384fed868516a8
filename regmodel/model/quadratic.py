"""The quadratic that the local search and bnb work on, and its exact minimum on some columns."""

from contextlib import suppress
from dataclasses import dataclass, field, replace
from functools import cached_property, partial
from weakref import WeakKeyDictionary

import numpy as np
from scipy import linalg

from regmodel.deadline import checkpoint_before
from regmodel.design.scaling import Design, qr_work, row_chunks
from regmodel.errors import BackendError
from regmodel.model.fit import ConstrainedSolver, Fit
from regmodel.numerics.active_set import is_negligible
from regmodel.numerics.convex import Program, solve_accurately, with_l1
from regmodel.numerics.gram import fit_columns
from regmodel.numerics.tolerances import RANK_TOLERANCE

# A value computed from the Gram matrix is off by about 1e-16 |beta|^2, so past this norm of beta it is not trusted.
_LARGE_BETA = 1e3
# A large matrix is stretched this many rows at a time, so that no second one is made.
_STRIP = 64
# The search and each proof ask for the same Gram matrix with the same ridge term, and a copy can take a second.
_ridged: WeakKeyDictionary[Design, tuple[float, np.ndarray]] = WeakKeyDictionary()


@dataclass(frozen=True, eq=False)
class Quadratic:
    """Least squares with a ridge term, as 1/2 (1 - 2 vector' beta + beta' matrix beta).

    The constant is 1 because the design's y has a norm of 1. Any other loss is approximated by such a quadratic, on a
    design whose rows are weighted to suit it.

    Attributes
    ----------
    design : Design
        The rows and their weights.
    l2 : float
        The ridge term is l2 / 2 |beta|^2.
    stretch : ndarray or None
        Weighting the rows anew changes the scales of the columns, but beta must keep the original ones. Then
        stretch * beta are the coefficients on the scales of `design`.
    anchor : ndarray of int
        The columns of a pilot fit, where one is needed. If it approximates another loss, it does so best near that fit.
    """

    design: Design
    l2: float = 0.0
    stretch: np.ndarray | None = None
    anchor: np.ndarray = field(default_factory=lambda: np.empty(0, np.int64))

    @classmethod
    def reweighted(cls, design: Design, weights: np.ndarray, l2: float = 0.0) -> "Quadratic":
        """Least squares with each row's weight multiplied by `weights`. beta keeps the scales of `design`."""
        sample_weights = np.ones(len(design.sample.y))
        sample_weights[design.rows] = weights * design.shares / (weights @ design.shares) * design.n
        weighted = Design(replace(design.sample, weights=sample_weights), design.rows)
        return cls(weighted, l2, design.unit / weighted.unit)

    @cached_property
    def matrix(self) -> np.ndarray:
        """X'X + l2 I, for all the columns. It may be shared, so do not write to it."""
        if not self.l2 and self.stretch is None:
            return self.design.gram
        if self.stretch is not None:
            return self._adjusted(self.design.gram.copy(), slice(None))
        cached_l2, matrix = _ridged.get(self.design, (None, None))
        if matrix is None or cached_l2 != self.l2:
            matrix = self._adjusted(self.design.gram.copy(), slice(None))
            _ridged[self.design] = self.l2, matrix
        return matrix

    @property
    def vector(self) -> np.ndarray:
        """X'y, for all the columns."""
        return self.design.xty if self.stretch is None else self.design.xty * self.stretch

    @property
    def gamma_max(self) -> float:
        """The least L1 weight at which every coefficient is 0."""
        return float(np.abs(self.vector).max(initial=0))

    def block(self, columns: np.ndarray) -> np.ndarray:
        """The rows and columns of `matrix` for some columns, without forming all of it."""
        return self._adjusted(self.design.gram_of(columns), columns)

    def _adjusted(self, block: np.ndarray, columns: np.ndarray | slice) -> np.ndarray:
        """A block of the Gram matrix, stretched and given the ridge term in place."""
        if self.stretch is not None:
            stretch = self.stretch[columns]
            for start in range(0, len(block), _STRIP):
                block[start : start + _STRIP] *= np.outer(stretch[start : start + _STRIP], stretch)
        block.flat[:: len(block) + 1] += self.l2
        return block

    def triangle(self, columns: np.ndarray | None = None) -> np.ndarray:
        """The triangle R of a QR factorisation of [X y], for some columns or for all.

        The quadratic is 1/2 |R (beta, -1)|^2. That is more accurate than `matrix`, which squares the condition number.
        """
        triangle = self.design.root if columns is None else self.design.triangle(columns)
        if self.stretch is not None:
            stretch = self.stretch if columns is None else self.stretch[columns]
            triangle = triangle * np.append(stretch, 1.0)
        if not self.l2:
            return triangle
        checkpoint_before(qr_work(sum(triangle.shape), triangle.shape[1]))
        ridge = np.sqrt(self.l2) * np.eye(triangle.shape[1] - 1, triangle.shape[1])
        return np.asarray(np.linalg.qr(np.vstack([triangle, ridge]), mode="r"))

    def expand(self, columns: np.ndarray, beta: np.ndarray) -> tuple[float, np.ndarray]:
        """The value and the gradient at beta, computed from the rows for accuracy. `stretch` must be None."""
        value = self.l2 / 2 * beta @ beta
        gradient = self.l2 * beta
        for chunk in row_chunks(self.design.rows, len(columns)):
            block = self.design.scaled(columns, chunk)
            residual = self.design.scaled_y(chunk) - block @ beta
            value = value + residual @ residual / 2
            gradient = gradient - residual @ block
        return float(value), gradient

    def minimise(
        self, columns: np.ndarray, gamma: float, solver: ConstrainedSolver | None = None, quickly: bool = False
    ) -> Fit | None:
        """Minimise the quadratic plus gamma |beta|_1 on some columns. None if `solver`'s rules allow no coefficients.

        With `quickly` it works from the Gram matrix, and not from a QR factor. That suits a search, but is not
        accurate enough for an answer.
        """
        if quickly:
            # Under rules, nearly dependent columns can make the solvers give up, or beta so large that round-off
            # swamps the value. The QR factor is then used after all.
            with suppress(BackendError):
                fit = self._minimise(columns, gamma, solver, None)
                if solver is None or fit is None or fit.beta @ fit.beta < _LARGE_BETA**2:
                    return fit
        return self._minimise(columns, gamma, solver, self.triangle(columns))

    def value_of(self, columns: np.ndarray) -> float:
        """The minimum on some columns, with no L1 term, quickly from the Gram matrix."""
        explained = float(self.lasso(columns, 0.0) @ self.vector[columns])
        return max(1 - explained, 0.0) / 2

    def lasso(self, columns: np.ndarray, gamma: float) -> np.ndarray:
        """The coefficients that minimise the quadratic plus gamma |beta|_1, quickly from the Gram matrix."""
        return fit_columns(self.block(columns), self.vector[columns], np.arange(len(columns)), gamma)[1]

    def _minimise(
        self, columns: np.ndarray, gamma: float, solver: ConstrainedSolver | None, triangle: np.ndarray | None
    ) -> Fit | None:
        """`minimise`, from the QR factor if one is given, and otherwise from the Gram matrix."""
        beta = self._free_minimum(columns, gamma, triangle)
        program = partial(self._program, columns, gamma, triangle)
        if solver is not None:
            beta = solver(beta, program)
        elif beta is None:
            beta = solve_accurately(program())[0]
        if beta is None:
            return None
        beta = beta[: len(columns)]  # a program has more variables after the coefficients

        if triangle is None:
            squares = max(1 + beta @ (self.block(columns) @ beta - 2 * self.vector[columns]), 0.0)
        else:
            residual = triangle[:, -1] - triangle[:, :-1] @ beta
            squares = residual @ residual
        l1_term = gamma * np.abs(beta).sum() if gamma else 0.0
        is_rss = not self.l2 and self.stretch is None
        return Fit(columns, beta, float(squares / 2 + l1_term), rss=float(squares) if is_rss else None)

    def _free_minimum(self, columns: np.ndarray, gamma: float, triangle: np.ndarray | None) -> np.ndarray | None:
        """The best coefficients without rules, or None if the QR factor shows that the lasso's are inaccurate."""
        if triangle is None:
            return self.lasso(columns, gamma)
        if gamma == 0:
            return _solve_triangle(triangle)
        beta = self.lasso(columns, gamma)
        return beta if _solves_lasso(triangle, gamma, beta) else None

    def _program(self, columns: np.ndarray, gamma: float, triangle: np.ndarray | None) -> Program:
        """The fit as a convex program, to which rules can add their rows."""
        no_rows = np.empty((0, len(columns)))
        no_sides = np.empty(0)
        program = Program(self.block(columns), -self.vector[columns], no_rows, no_sides, no_sides, triangle)
        return with_l1(program, len(columns), gamma)


def _solve_triangle(triangle: np.ndarray) -> np.ndarray:
    """The least-squares coefficients, from the triangle of [X y]. A column that depends on earlier ones gets 0."""
    beta = np.zeros(triangle.shape[1] - 1)
    kept, triangle = independent_columns(triangle)
    rank = len(kept)
    if rank:
        beta[kept] = linalg.lapack.dtrtrs(triangle[:rank, :rank], triangle[:rank, -1])[0]
    return beta


def independent_columns(triangle: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Find the columns that do not depend on earlier ones, from the triangle of [X y].

    Returns their positions, and a triangle whose first columns are those and whose last is y.
    """
    kept = np.arange(triangle.shape[1] - 1)
    if len(triangle) > len(kept):
        # Where a row and its column are both all zeros, deleting them leaves a triangle, with no new factorisation.
        empty = np.flatnonzero(~triangle[:-1].any(axis=1) & ~triangle[:, :-1].any(axis=0))
        if len(empty):
            kept = np.delete(kept, empty)
            triangle = np.delete(np.delete(triangle, empty, axis=0), empty, axis=1)
    while True:
        rank = min(len(kept), len(triangle))
        dependent = (np.abs(triangle.diagonal()[:rank]) < RANK_TOLERANCE).nonzero()[0]
        if not len(dependent):
            return kept[:rank], triangle
        # The diagonal cannot be trusted after its first 0, so the columns go one at a time.
        kept = np.delete(kept, dependent[0])
        triangle = np.asarray(np.linalg.qr(np.delete(triangle, dependent[0], axis=1), mode="r"))


def _solves_lasso(triangle: np.ndarray, gamma: float, beta: np.ndarray) -> bool:
    """Whether beta is the lasso's minimum, as its duality gap shows.

    Any u with |X'u| <= gamma gives the lower bound y'u - u'u / 2. Here u is beta's residual, shrunk until that holds.
    """
    residual = triangle[:, -1] - triangle[:, :-1] @ beta
    slopes = residual @ triangle[:, :-1]
    shrinkage = gamma / np.abs(slopes).max(initial=gamma)
    penalty = gamma * np.abs(beta).sum()
    gap = (1 - shrinkage) ** 2 * (residual @ residual) / 2 + penalty - shrinkage * slopes @ beta
    return is_negligible(gap, residual @ residual / 2 + penalty)
