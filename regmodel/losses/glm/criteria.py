"""AIC and BIC of a generalised linear model: -2 ln L, plus a penalty for each parameter."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from math import exp, log

import numpy as np

from regmodel.design.scaling import Design
from regmodel.errors import RegmodelError
from regmodel.families.family import Family
from regmodel.losses.criteria import CRITERION_GAP
from regmodel.losses.glm.deviance import family_of, pearson
from regmodel.losses.glm.fitting import free_fit
from regmodel.model.likelihood import Criterion
from regmodel.model.problem import Problem

# The least relative gap that a fit by maximum likelihood is accurate enough to close.
_LEAST_TOLERANCE = 1e-10
# A scaled loss below this is that of an exact fit, whose dispersion would be 0.
_LEAST_LOSS = 1e-14
# A dispersion's derivatives come from points this far apart. After the last step, the error is a sixth of its cube.
_SPACING, _LAST_STEP, _MOST_STEPS = 1e-3, 1e-3, 100


def information_criterion(name: str, design: Design) -> Criterion:
    """`name` is "aic" or "bic". Each trial counts as a row, so that grouping them changes nothing."""
    family, rows = family_of(design), design.rows
    y, weights = design.sample.y[rows], design.sample.weights_of(rows)
    penalty = 2.0 if name == "aic" else log(design.sample.count(rows))
    saturated = family.saturated(y, weights)  # which refuses a family that has no likelihood
    unit = 2 * pearson(design)
    if family.is_binary or family.has_unit_dispersion:
        constant = penalty * design.has_intercept - 2 * saturated
        return _WithUnitDispersion(unit, penalty, constant, free_fit(design, rows[:0]).objective)
    return _WithFittedDispersion(family, y, weights, unit, penalty, design.has_intercept + 1)


@dataclass(frozen=True)
class _WithUnitDispersion(Criterion):
    """unit * loss + penalty * size + constant.

    `unit` turns the scaled loss into the deviance. `empty` is the scaled loss of the model with no terms.
    """

    unit: float
    penalty: float
    constant: float
    empty: float

    def shape(self, problem: Problem) -> Problem:
        price = self.penalty / self.unit * np.arange(problem.k + 1)
        # A solver's gap is relative. At the largest possible objective it must still be within CRITERION_GAP.
        largest = self.unit * (self.empty + price[-1]) or 1.0
        tolerance = min(problem.tolerance, CRITERION_GAP / 2 / largest)
        return replace(problem, price=price, tolerance=max(tolerance, _LEAST_TOLERANCE))

    def value(self, objective: float) -> float:
        return float(self.unit * objective + self.constant)


class _WithFittedDispersion(Criterion):
    """With the deviance D and the precision v = 1 / dispersion, -2 ln L is the least v D + c(v) over v.

    Here c(v) is -2 times the saturated log-likelihood. That least value rises with D about as n ln D does, so the
    problem's objective is exp(criterion / n), which is about in proportion to the loss. It is scaled to be near it.
    `others` counts the intercept and the dispersion.
    """

    def __init__(self, family: Family, y: np.ndarray, weights: np.ndarray, unit: float, penalty: float, others: int):
        self._family = family
        self._y = y
        self._weights = weights
        self._unit = unit
        self._penalty = penalty
        self._others = others
        self._origin = self._misfit(1.0)

    def shape(self, problem: Problem) -> Problem:
        rows = len(self._y)
        tolerance = max(min(problem.tolerance, CRITERION_GAP / rows / 4), _LEAST_TOLERANCE)
        return replace(problem, k=min(problem.k, problem.design.freedom - 1), trade_off=self, tolerance=tolerance)

    def value(self, objective: float) -> float:
        return self._origin + len(self._y) * log(max(objective, 1e-300)) + self._penalty * self._others

    def objective(self, loss: float, size: int) -> float:
        return exp((self._misfit(max(loss, _LEAST_LOSS)) + self._penalty * size - self._origin) / len(self._y))

    def loss_at(self, objective: float, size: int) -> float:
        """The largest D for which some v keeps v D + c(v) within what the size leaves of the criterion."""
        allowed = self._origin + len(self._y) * log(objective) - self._penalty * size
        guess = objective * exp(-self._penalty * size / len(self._y))
        return -self._least(lambda v: (self._constant(v) - allowed) / (v * self._unit), guess)

    def _misfit(self, loss: float) -> float:
        """-2 ln L."""
        return self._least(lambda v: v * loss * self._unit + self._constant(v), loss)

    def _constant(self, precision: float) -> float:
        return -2 * self._family.saturated(self._y, self._weights * precision)

    def _least(self, function: Callable[[float], float], loss: float) -> float:
        """Over the precision, which at this loss is near n / D, by Newton's method in its log."""
        at = log(len(self._y) / (loss * self._unit))
        for _ in range(_MOST_STEPS):
            below, value, above = (function(exp(at + side * _SPACING)) for side in (-1, 0, 1))
            slope = (above - below) / (2 * _SPACING)
            curvature = (above - 2 * value + below) / _SPACING**2
            # The step goes downhill, and no further than 1, even where the function is not convex.
            step = -slope / max(curvature, abs(slope), 1e-300)
            if abs(step) < _LAST_STEP:
                return value + slope * step / 2
            at += step
        raise RegmodelError(f"The likelihood of loss={self._family.name!r} has no best dispersion. Give k instead.")
