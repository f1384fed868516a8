"""One cell's problem, and the exact value of any selection in it."""

from collections.abc import Iterable
from dataclasses import dataclass, field, replace
from functools import partial
from typing import Any

import numpy as np

from regmodel.constraints.base import Constraint
from regmodel.design.scaling import Design
from regmodel.factory.linear import LinearConstraints
from regmodel.factory.term_constraints import without_idle
from regmodel.losses.base import Fit, Loss
from regmodel.losses.least_squares import LeastSquares

# "Optimal" needs objective - bound <= RELATIVE_GAP * objective + ABSOLUTE_GAP.
RELATIVE_GAP, ABSOLUTE_GAP = 1e-6, 1e-12
# Objectives this close, relative to their size, are a tie.
TIE = 1e-9
# RSS is floored at this share of the total: below it a fit is exact.
EXACT_RSS = 1e-12
_IDLE = 1e-13


@dataclass(frozen=True, eq=False)
class Solution:
    """`z` marks the selected terms, and `fit` holds the scaled coefficients of their `columns`.

    `objective` is what the problem minimises: the fit's own, plus any charge for size.
    """

    z: np.ndarray
    columns: np.ndarray
    fit: Fit
    objective: float

    @property
    def size(self) -> int:
        return len(self.columns)

    def beats(self, other: "Solution") -> bool:
        return self.objective < other.objective * (1 - TIE) - ABSOLUTE_GAP / 1000

    def beta_on(self, columns: np.ndarray) -> np.ndarray:
        """The coefficients of any sorted `columns`, with 0 for those that are out."""
        beta = np.zeros(len(columns))
        beta[np.isin(columns, self.columns)] = self.fit.beta[np.isin(self.columns, columns)]
        return beta


@dataclass(frozen=True, eq=False)
class Problem:
    """Minimise factor[size] * (loss + gamma |beta|_1) + price[size], under `constraints`, with size <= k.

    `price` and `factor` serve the information criteria, and do not fall with size.
    Only a backend that declares CRITERIA meets a `factor`.
    A proof must close the relative gap `tolerance`.
    """

    constraints: LinearConstraints
    k: int
    gamma: float = 0.0
    loss: Loss = field(default_factory=LeastSquares)
    price: np.ndarray | None = None
    factor: np.ndarray | None = None
    tolerance: float = RELATIVE_GAP

    @property
    def design(self) -> Design:
        return self.constraints.design

    @property
    def rows(self) -> LinearConstraints:
        """`constraints`, as a matrix's rows."""
        return self.constraints

    def adding(self, rules: Iterable[Constraint]) -> "Problem":
        return replace(self, constraints=self.constraints.adding(rules))

    def evaluate(self, z: Any, hint: Fit | None = None) -> Solution | None:
        """The best coefficients for a selection of terms (one 0 or 1 a term), or None if it breaks a rule."""
        selected = np.asarray(z) > 0.5
        columns = self.design.columns_of(selected)
        if len(columns) > self.k or not self.constraints.allows(selected):
            return None
        obey = partial(self.constraints.side.obey, selected, columns) if self.constraints.side_parts else None
        fit = self.loss.fit(self.design, columns, self.gamma, obey, hint)
        if fit is None:
            return None
        return Solution(selected, columns, fit, self.charge(fit.objective, len(columns)))

    def charge(self, loss: float, size: int) -> float:
        """The objective of a selection with this loss and size."""
        loss = loss if self.factor is None else loss * float(self.factor[size])
        return loss if self.price is None else loss + float(self.price[size])

    def idle(self, solution: Solution) -> np.ndarray:
        """The selected terms whose coefficients are all 0."""
        idle = solution.z.copy()
        idle[self.design.column_term[solution.columns[np.abs(solution.fit.beta) > _IDLE]]] = False
        return idle

    def unpadded(self, solution: Solution) -> Solution:
        """The solution less the idle terms that no rule needs. If it then meets a cut, it had only evaded it."""
        idle = self.idle(solution)
        if not idle.any():
            return solution
        relaxed = replace(self, constraints=self.constraints.needs)
        one_by_one = [np.arange(len(idle)) == term for term in idle.nonzero()[0][::-1]]
        # The rows in z are settled at once. A side row may need any one of the terms.
        for leaving in [idle, *one_by_one] if self.constraints.side_parts else [idle]:
            z = without_idle(relaxed.constraints.selection, solution.z, leaving)
            if (z != solution.z).any():
                smaller = relaxed.evaluate(z, solution.fit._replace(beta=solution.beta_on(self.design.columns_of(z))))
                if smaller is not None and not solution.beats(smaller):
                    solution = smaller
        return solution

    def settle(self, z: np.ndarray, hint: Fit | None = None) -> Solution | None:
        """`evaluate`, without padding."""
        solution = self.evaluate(z, hint)
        if solution is None:
            return None
        smaller = self.unpadded(solution)
        return smaller if smaller is solution or self.constraints.allows(smaller.z) else None

    def is_closed(self, objective: float, bound: float | None) -> bool:
        return bound is not None and objective - bound <= self.tolerance * objective + ABSOLUTE_GAP
