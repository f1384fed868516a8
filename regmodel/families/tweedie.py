"""Amounts whose variance is a power of their mean, from 1 to 2, under the log link.

With p for the power and r = ln(mean / y), the loss is y^(2 - p) (growth(2 - p, r) - growth(1 - p, r)), where
growth(k, r) = (exp(k r) - 1) / k. That holds at both ends, where growth(0, r) is r, and keeps its digits near r = 0.
"""

from dataclasses import dataclass
from types import ModuleType
from typing import Any, ClassVar

import numpy as np

from regmodel.errors import RegmodelError
from regmodel.families.family import Family, Moments
from regmodel.families.link import FURTHEST, LOG

DEFAULT_POWER = 1.5
# The quantile of the amounts above 0 that counts as a small one.
_SMALL_AMOUNT = 0.1


class PowerFamily(Family):
    """What the Poisson, Tweedie and gamma families share."""

    link = LOG
    power: float

    def variance(self, mean: Any) -> Any:
        return mean**self.power

    def deviance(self, y: np.ndarray, mean: np.ndarray) -> np.ndarray:
        return 2 * self.moments(y, np.log(mean)).loss

    def allows(self, y: np.ndarray) -> np.ndarray:
        return y >= 0 if self.power < 2 else y > 0

    def moments(self, y: np.ndarray, eta: np.ndarray) -> Moments:
        loss, of_y, of_mean = self._parts(y, eta)
        return Moments(loss, of_y - of_mean, of_mean)

    def expansion(self, y: np.ndarray, eta: np.ndarray) -> Moments:
        loss, of_y, of_mean = self._parts(y, eta)
        curvature = of_mean if self.power == 1 else (self.power - 1) * of_y + (2 - self.power) * of_mean
        return Moments(loss, of_y - of_mean, curvature)

    def _parts(self, y: np.ndarray, eta: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """The loss, and the two parts of its slope: y mean^(1 - p), and mean^(2 - p)."""
        falling, rising = 1 - self.power, 2 - self.power
        of_y = y * LOG.mean(falling * eta) if falling else y
        of_mean = LOG.mean(rising * eta) if rising else np.ones_like(eta)
        is_zero = y == 0
        ratio = eta - np.log(y + is_zero)
        loss = y**rising * (_growth(rising, ratio) - _growth(falling, ratio))
        if rising:
            loss = np.where(is_zero, of_mean / rising, loss)
        return loss, of_y, of_mean

    def augmented(
        self, y: np.ndarray, weights: np.ndarray, extra: np.ndarray, eta: np.ndarray
    ) -> tuple[np.ndarray, np.ndarray]:
        """The log of the information has the slope 2 - p, and a larger y adds mean^(1 - p) to the pull."""
        per_unit = LOG.mean((1 - self.power) * eta)
        return y + (2 - self.power) * extra / (2 * weights * per_unit), weights

    def event(self, y: np.ndarray, shares: np.ndarray) -> float:
        """That of a small amount, so that a level with none is not priced above one that has some."""
        return float(np.quantile(y[y > 0], _SMALL_AMOUNT) ** (2 - self.power)) if y.any() else 1.0

    def written(self, y: float, eta: Any, maths: ModuleType) -> Any:
        rising, falling = (maths.exp(k * eta) / k if k else eta for k in (2 - self.power, 1 - self.power))
        return rising - y * falling


def _growth(k: float, r: np.ndarray) -> np.ndarray:
    return np.expm1(np.minimum(k * r, FURTHEST)) / k if k else r


@dataclass(frozen=True)
class Tweedie(PowerFamily):
    """A sum of a Poisson number of gamma amounts, so that it can be exactly 0."""

    power: float = DEFAULT_POWER
    name: ClassVar[str] = "tweedie"
    title: ClassVar[str] = "Tweedie"
    takes: ClassVar[str] = "amounts of 0 or more, and at a power of 2 only amounts above 0"
    otherwise: ClassVar[str] = "for zeros give a power below 2 (--power), and for amounts below 0 loss='ls' (--loss ls)"

    def saturated(self, y: np.ndarray, weights: np.ndarray) -> float:
        raise RegmodelError(
            "loss='tweedie' has no AIC or BIC: its likelihood is an infinite series, and the fit uses only its "
            "deviance. Give k instead, or let HolisticRegressor (regmodel fit) choose the size by evidence."
        )
