"""How the mean of the target follows from eta, which is the sum of the terms and any offset."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
from scipy import special

from regmodel.errors import RegmodelError
from regmodel.families.arithmetic import worked_out

#: exp(eta), and its square root's inverse, stay finite and above 0 within this.
FURTHEST = 300.0
# The values of eta at which a link is examined.
_GRID = np.linspace(-FURTHEST, FURTHEST, 12_001)
# A mean keeps six digits of its distance from an end of its range while that is at least this share of the mean.
_NEAREST_TO_AN_END = 1e-10
_IMAGINARY_STEP = 1e-30


@dataclass(frozen=True)
class Link:
    """A link, given by its inverse: the mean as a formula in eta. The mean must rise with eta, and stay above 0.

    Parameters
    ----------
    name : str
        What models and summaries call it, such as "cloglog".
    formula : str
        Such as "1 - exp(-exp(eta))". It may use numbers, + - * / **, exp, expm1, log, log1p, sqrt and normal_cdf.
    quantity : str, default=""
        What eta is the log of, such as "hazard", if it is the log of anything. Summaries then give ratios of that.
    """

    name: str
    formula: str
    quantity: str = ""

    def mean(self, eta: Any) -> Any:
        """The mean at each eta."""
        return self._at(np.clip(eta, -FURTHEST, FURTHEST))

    def slope(self, eta: Any) -> Any:
        """The derivative of the mean. A tiny imaginary step gives it to the last digit, as a difference could not."""
        stepped = self._at(np.clip(eta, -FURTHEST, FURTHEST) + _IMAGINARY_STEP * 1j)
        return np.nan_to_num(np.imag(stepped)) / _IMAGINARY_STEP

    def predictor(self, mean: float) -> float:
        """The eta that has this mean, or nearly, if the mean is at an end of its range."""
        low, high = self.reach
        while high - low > 1e-12:
            middle = (low + high) / 2
            low, high = (middle, high) if self.mean(middle) < mean else (low, middle)
        return low

    def shift(self, error: np.ndarray) -> np.ndarray:
        """What an error of the working response adds to eta."""
        return error

    @cached_property
    def limits(self) -> tuple[float, float]:
        """The ends of the mean's range."""
        return float(self.mean(-FURTHEST)), float(self.mean(FURTHEST))

    @cached_property
    def reach(self) -> tuple[float, float]:
        """The least and the greatest eta at which floats can tell the mean from the ends of its range."""
        means = self.mean(_GRID)
        from_an_end = np.minimum(means - means[0], means[-1] - means)
        inside = _GRID[from_an_end > _NEAREST_TO_AN_END * means + 1e-100]
        return float(inside[0]), float(inside[-1])

    def require_rising(self) -> None:
        """Raise a RegmodelError unless the formula can be read, and gives a mean that a link may have."""
        means = self.mean(_GRID)
        rises = np.shape(means) == _GRID.shape and (np.diff(means) >= -1e-15).all() and means[-1] > means[0]
        if not rises or means[0] < 0 or not np.isfinite(means).all():
            raise RegmodelError(
                f"The link {self.name!r} has the mean {self.formula!r}, which must rise with eta, and be finite and "
                f"not below 0 for every eta from {-FURTHEST:g} to {FURTHEST:g}. Correct the formula."
            )

    def _at(self, eta: Any) -> Any:
        with np.errstate(all="ignore"):  # a part of a formula may overflow on the way to a finite mean
            return worked_out(self.formula, eta)


class _Logit(Link):
    def mean(self, eta: Any) -> Any:
        return special.expit(eta)

    def slope(self, eta: Any) -> Any:
        return special.expit(eta) * special.expit(-eta)

    def predictor(self, mean: float) -> float:
        return float(special.logit(np.clip(mean, 1e-15, 1 - 1e-15)))


class _Log(Link):
    def mean(self, eta: Any) -> Any:
        return np.exp(np.minimum(np.maximum(eta, -FURTHEST), FURTHEST))  # np.clip is slower on few rows

    def slope(self, eta: Any) -> Any:
        return self.mean(eta)

    def predictor(self, mean: float) -> float:
        return float(np.log(mean or 1e-15))

    def shift(self, error: np.ndarray) -> np.ndarray:
        """Here that error is a share of the mean."""
        return np.asarray(np.log(np.maximum(1 + error, 0.01)))


LOGIT: Link = _Logit("logit", "1 / (1 + exp(-eta))", "odds")
LOG: Link = _Log("log", "exp(eta)", "mean")


def link_of(name: str, formula: str) -> Link:
    """The link that a model has recorded."""
    built_in = {(link.name, link.formula): link for link in (LOGIT, LOG)}
    return built_in.get((name, formula)) or Link(name, formula)
