"""Cp, AIC, BIC and adjusted R², each as a problem in which the solver chooses the size."""

from dataclasses import dataclass, replace
from math import log

import numpy as np

from regmodel.design.scaling import Design
from regmodel.errors import RegmodelError, unknown_name
from regmodel.model.likelihood import Criterion
from regmodel.model.problem import Problem
from regmodel.model.quadratic import Quadratic
from regmodel.numerics.tolerances import EXACT_RSS

CRITERIA = ("cp", "aic", "bic", "adjr2")
# In units of the criterion: a proof shows that no model is better by more than this.
CRITERION_GAP = 1e-3


@dataclass(frozen=True)
class SquaresCriterion(Criterion):
    """One of CRITERIA, for least squares. `variance` is s² of the fit of all the columns, in scaled units.

    The scaled loss is RSS / 2. Cp adds a price for each column to it. The others multiply it by a factor: for example
    n ln(RSS) + 2 size is least where RSS exp(2 size / n) is.
    """

    name: str
    design: Design
    variance: float

    @classmethod
    def of(cls, name: str, design: Design) -> "SquaresCriterion":
        """The criterion of that name on these rows, which must outnumber the independent columns."""
        if name not in CRITERIA:
            raise unknown_name("criterion", name, CRITERIA)
        freedom = design.freedom - design.rank
        if freedom < 1:
            raise RegmodelError(
                f"The criterion {name!r} cannot be used: with {design.n} rows and {design.rank} independent "
                "columns, the full fit leaves no residual degrees of freedom, so an exact fit would always win. "
                "Give k instead, drop columns, or let HolisticRegressor (regmodel fit) choose by cross-validation."
            )
        full = Quadratic(design).minimise(np.arange(len(design.columns)), 0.0)
        assert full is not None and full.rss is not None
        return cls(name, design, max(full.rss, EXACT_RSS) / freedom)

    def shape(self, problem: Problem) -> Problem:
        n = self.design.n
        freedom = self.design.freedom
        # A relative gap in RSS moves each criterion by at most about n times as much.
        tolerance = min(problem.tolerance, CRITERION_GAP / n / 2)
        problem = replace(problem, k=min(problem.k, freedom - 1), tolerance=tolerance)
        sizes = np.arange(problem.k + 1)
        if self.name == "cp":
            return replace(problem, price=self.variance * sizes)
        if self.name == "adjr2":
            return replace(problem, factor=freedom / (freedom - sizes))
        return replace(problem, factor=np.exp(self._penalty * sizes / n))

    @property
    def _penalty(self) -> float:
        """What AIC or BIC charges for each coefficient."""
        return 2.0 if self.name == "aic" else float(np.log(self.design.n))

    def value(self, objective: float) -> float:
        design = self.design
        n = design.n
        intercepts = n - design.freedom  # absorbed effects count as so many
        if self.name == "cp":
            return 2 * objective / self.variance + 2 * intercepts - n
        if self.name == "adjr2":
            return 1 - 2 * objective
        # The objective includes the factor for size, so the logarithm includes the charge for the columns.
        charged_rss = max(2 * objective, EXACT_RSS) * design.y_norm**2
        log_weights = 0.0 if design.weights is None else np.log(design.weights).sum()
        return float(n * np.log(2 * np.pi * charged_rss / n) + n + self._penalty * intercepts - log_weights)


def sparse_score(design: Design, objective: float, size: int) -> float:
    """A strict criterion for choosing among p columns: n ln RSS + size (2 ln p + 2 ln ln p). Lower is better.

    To lower it, a column must gain more than the best of p columns of pure noise would.
    """
    p = max(design.sample.candidate_columns, 3)  # below 3, ln ln p is not positive
    return design.n * log(max(2 * objective, EXACT_RSS)) + size * 2 * (log(p) + log(log(p)))
