"""A fit of some columns, and the penalty on its coefficients."""

from collections.abc import Callable
from functools import partial
from typing import NamedTuple

import numpy as np
from scipy import sparse

from regmodel.design.scaling import Design
from regmodel.inference.forecast import forecast_errors
from regmodel.numerics.convex import Program, with_l1

# Solves a fit under the rules on coefficients. It takes the solution without the rules, or None, and a function that
# writes the fit as a program. It returns the solution under the rules, or None if there is none.
ConstrainedSolver = Callable[[np.ndarray | None, Callable[[], Program]], np.ndarray | None]


class Fit(NamedTuple):
    """The coefficients of some columns, on the scale of a design whose X and y have columns of norm 1.

    Attributes
    ----------
    columns : ndarray of int
        The sorted positions of the columns in the design.
    beta : ndarray
        Their scaled coefficients.
    objective : float, default=nan
        The loss plus the penalty, if it was computed.
    offset : float, default=0.0
        The scaled intercept. Least squares leaves it at 0, since the design is centred.
    rss : float or None, default=None
        The scaled residual sum of squares, if the fit gave it at no extra cost.
    bound : float or None, default=None
        A proven lower bound on the objective, from a method that could stop short of the minimum.
    """

    columns: np.ndarray
    beta: np.ndarray
    objective: float = np.nan
    offset: float = 0.0
    rss: float | None = None
    bound: float | None = None

    def on(self, columns: np.ndarray) -> "Fit":
        """The same coefficients laid out for other sorted columns, with 0 for those that the fit lacks."""
        beta = np.zeros(len(columns))
        places = np.searchsorted(columns, self.columns)
        # A column beyond the last one has the place len(columns), where it meets the -1 and is dropped.
        is_kept = np.append(columns, -1)[places] == self.columns
        beta[places[is_kept]] = self.beta[is_kept]
        return Fit(columns, beta, offset=self.offset)

    def residuals(self, design: Design, rows: np.ndarray | None = None) -> np.ndarray:
        """The scaled residuals, times the root of each row's weight. By default the rows are the design's."""
        return design.residuals(self.columns, self.beta, self.offset, rows)

    def in_units(self, design: Design) -> tuple[np.ndarray, float]:
        """The coefficients and the intercept in the data's own units."""
        slopes = self.beta * design.unit[self.columns] + 0.0  # adding 0.0 turns -0.0 into 0.0
        intercept = design.level_at(self.offset) - design.mean[self.columns] @ slopes
        return slopes, float(intercept)

    def predict(self, design: Design, rows: np.ndarray) -> np.ndarray:
        """The fitted values of some rows, in y's units. Under a link, the linear predictor without y's offset."""
        slopes, _ = self.in_units(design)
        centred = design.sample.gather(rows, self.columns) - design.mean[self.columns, None]
        return np.asarray(design.level_at(self.offset) + slopes @ centred)

    def forecast(self, design: Design, rows: np.ndarray) -> np.ndarray:
        """`predict`, with any absorbed effects, or with the forecast of the error for rows that follow the design's."""
        return self.predict(design, rows) + forecast_errors(design, partial(self.predict, design), rows)

    def moved(self, design: Design, other: Design) -> "Fit":
        """The same coefficients, on the scales of another design of the same columns."""
        slopes, intercept = self.in_units(design)
        offset = other.offset_for(intercept + other.mean[self.columns] @ slopes)
        return Fit(self.columns, slopes / other.unit[self.columns], offset=offset)


class Penalty(NamedTuple):
    """The penalty on the scaled coefficients: gamma |beta|_1 + l2 / 2 |beta|^2.

    Attributes
    ----------
    gamma : float, default=0.0
        The L1 weight.
    l2 : float, default=0.0
        The weight of the ridge term.
    """

    gamma: float = 0.0
    l2: float = 0.0

    def at(self, beta: np.ndarray) -> float:
        """The penalty's value at some coefficients."""
        return float(self.gamma * np.abs(beta).sum() + self.l2 / 2 * beta @ beta)

    def largest_beta(self, ceiling: float) -> float:
        """The largest size that any coefficient can have while the penalty is at most `ceiling`."""
        by_l1 = ceiling / self.gamma if self.gamma else np.inf
        by_ridge = (2 * ceiling / self.l2) ** 0.5 if self.l2 else np.inf
        return min(by_l1, by_ridge)

    def added_to(self, program: Program, size: int) -> Program:
        """A copy of a program with the penalty on its first `size` variables, which are the coefficients."""
        if self.l2:
            diagonal = np.zeros(len(program.linear))
            diagonal[:size] = self.l2
            ridge = sparse.diags(diagonal, format="csr") if sparse.issparse(program.hessian) else np.diag(diagonal)
            program = program._replace(hessian=program.hessian + ridge)
        return with_l1(program, size, self.gamma)


NO_PENALTY = Penalty()
