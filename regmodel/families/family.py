"""The interface of a family, and all that follows from its link, its variance and its deviance."""

from abc import ABC, abstractmethod
from types import ModuleType
from typing import Any, ClassVar, NamedTuple

import numpy as np
from scipy import special

from regmodel.errors import RegmodelError
from regmodel.families.link import Link

# In eta: the step of a central difference.
_STEP = 1e-4
# A row that is fitted exactly keeps this much information, so that it can be divided by.
_LEAST_INFORMATION = 1e-130


class Moments(NamedTuple):
    """For each row: its loss, which is half its deviance; minus the slope of that in eta; and a curvature."""

    loss: np.ndarray
    pull: np.ndarray
    curvature: np.ndarray


class Family(ABC):
    """The distribution of a generalised linear model. Pass one wherever a loss goes.

    A subclass sets `name` and `link`, and implements `variance` and `deviance`. The deviance must be convex in eta.
    For AIC and BIC it also implements `saturated`, unless it `is_binary`. The other methods follow from those.

    Attributes
    ----------
    name : str
        What options, models and messages call the family.
    link : Link
        `LOG`, `LOGIT`, or one of your own.
    title : str, default=""
        Its name in summaries, as in "a Poisson model". They use `name` if this is empty.
    ratio : str, default=""
        What summaries call exp(coefficient). By default, the ratio of the link's `quantity`.
    is_binary : bool, default=False
        Whether the target is two classes, or successes out of trials.
    has_unit_dispersion : bool, default=False
        Whether the likelihood says that the variance is `variance` itself, as that of a binary family always does.
        Otherwise AIC and BIC fit a dispersion. The evidence and the tests estimate one in either case.
    takes, otherwise : str
        For the error on an impossible target: what the family takes, and what to do instead.
    """

    name: ClassVar[str]
    link: ClassVar[Link]
    title: ClassVar[str] = ""
    ratio: ClassVar[str] = ""
    is_binary: ClassVar[bool] = False
    has_unit_dispersion: ClassVar[bool] = False
    takes: ClassVar[str] = "values that its link can reach, and at which its deviance is finite"
    otherwise: ClassVar[str] = "correct the family, as by scipy.special.xlogy where it takes 0 times the log of 0"

    @abstractmethod
    def variance(self, mean: Any) -> Any:
        """The variance of a row that has this mean, over the dispersion."""

    @abstractmethod
    def deviance(self, y: np.ndarray, mean: np.ndarray) -> np.ndarray:
        """Each row's deviance. It is 0 where the mean is y, and its slope in the mean is 2 (mean - y) / variance."""

    def saturated(self, y: np.ndarray, weights: np.ndarray) -> float:
        """The log-likelihood where each row's mean is its y. Any fitted dispersion has divided the weights.

        By default only a binary family has one. It is that of the single trials, however they are grouped.
        """
        if not self.is_binary:
            raise RegmodelError(
                f"AIC and BIC need a likelihood, and loss={self.name!r} has only a deviance. Give k instead, let a "
                "full fit choose the size, or give the family a method saturated()."
            )
        return float(weights @ (special.xlogy(y, y) + special.xlogy(1 - y, 1 - y)))

    def allows(self, y: np.ndarray) -> np.ndarray:
        """Which values the target may have."""
        with np.errstate(all="ignore"):
            is_finite = np.isfinite(self.deviance(y, np.full(len(y), self.link.mean(0.0))))
        return np.asarray(is_finite & (y >= 0) & (y <= self.link.limits[1]))

    def side(self, y: np.ndarray) -> np.ndarray:
        """The sign of the infinite eta that would fit a row exactly, or 0 if a finite one does."""
        least, most = self.link.limits
        return np.asarray(1.0 * (y >= most) - (y <= least))

    def moments(self, y: np.ndarray, eta: np.ndarray) -> Moments:
        """The curvature here is Fisher's information, the expected one. Tests, intervals and residuals rest on it.

        Beyond the link's `reach` the loss goes on along its tangent, or is 0 if it was falling. So it stays convex.
        """
        inside = np.clip(eta, *self.link.reach)
        mean, slope = self.link.mean(inside), self.link.slope(inside)
        rate = slope / self.variance(mean)
        pull = (y - mean) * rate
        rise = -pull * (eta - inside)
        is_exact = rise < 0
        loss = np.where(is_exact, 0, self.deviance(y, mean) / 2 + rise)
        return Moments(loss, pull * ~is_exact, np.maximum(slope * rate, _LEAST_INFORMATION))

    def expansion(self, y: np.ndarray, eta: np.ndarray) -> Moments:
        """`moments` with the loss's own second derivative, which Newton's method needs to converge quickly."""
        loss, pull, information = self.moments(y, eta)
        observed = (self.moments(y, eta - _STEP).pull - self.moments(y, eta + _STEP).pull) / (2 * _STEP)
        return Moments(loss, pull, np.maximum(observed, information / 1000))

    def augmented(
        self, y: np.ndarray, weights: np.ndarray, extra: np.ndarray, eta: np.ndarray
    ) -> tuple[np.ndarray, np.ndarray]:
        """For Firth's method: a y and weights whose likelihood has the slope at eta that the penalised one has.

        The penalty is extra / 2 times the log of each row's information. A row with the mean as its y adds no slope,
        so one of enough weight is mixed in to keep y within its range.
        """
        inside = np.clip(eta, *self.link.reach)
        below, above = (np.log(self._information(inside + step)) for step in (-_STEP, _STEP))
        mean = self.link.mean(inside)
        added = extra / 2 * (above - below) / (2 * _STEP) * self.variance(mean) / self.link.slope(inside)
        least, most = self.link.limits
        mixed_in = 2 * np.maximum(added / (most - mean), added / (least - mean))
        return (weights * y + mixed_in * mean + added) / (weights + mixed_in), weights + mixed_in

    def event(self, y: np.ndarray, shares: np.ndarray) -> float:
        """The loss that one event is worth, which sets the weight of Firth's penalty. It is about the dispersion."""
        mean = shares @ y
        if self.is_binary or not np.ptp(y):
            return 1.0
        return float(shares @ (y - mean) ** 2 / self.variance(mean))

    def written(self, y: float, eta: Any, maths: ModuleType) -> Any:
        """A row's loss, less any constant, by the `exp` and `log` of `maths`. Only `build_model` asks for it."""
        raise RegmodelError(
            f"loss={self.name!r} has no Pyomo model, since its family has no method written(). Solve it with "
            "best_subset (regmodel subset, without --export)."
        )

    def _information(self, eta: np.ndarray) -> np.ndarray:
        return np.asarray(self.link.slope(eta) ** 2 / self.variance(self.link.mean(eta)))
