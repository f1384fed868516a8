"""Two classes, or successes out of trials: the binomial distribution under the logit link."""

from types import ModuleType
from typing import Any

import numpy as np
from scipy import special

from regmodel.families.family import Family, Moments
from regmodel.families.link import FURTHEST, LOGIT


class Logistic(Family):
    name = "logistic"
    link = LOGIT
    is_binary = True

    def variance(self, mean: Any) -> Any:
        return mean * (1 - mean)

    def deviance(self, y: np.ndarray, mean: np.ndarray) -> np.ndarray:
        return np.asarray(2 * (special.rel_entr(y, mean) + special.rel_entr(1 - y, 1 - mean)))

    def moments(self, y: np.ndarray, eta: np.ndarray) -> Moments:
        # All is written in terms of the less likely class, whose small probability keeps its digits.
        size = np.abs(eta)
        odds = np.exp(-np.minimum(size, FURTHEST))
        total = 1 + odds
        rarer = odds / total
        miss = y - ~np.signbit(eta)  # y less the likelier class
        # The last two parts are log1p(odds), in a form that numpy computes for several rows at once.
        loss = np.abs(miss) * size + np.log(total) + (odds - (total - 1))
        if y @ (1 - y):
            loss = np.maximum(loss - entropy(y), 0)
        return Moments(loss, miss + np.copysign(rarer, eta), rarer / total)

    def expansion(self, y: np.ndarray, eta: np.ndarray) -> Moments:
        """The link is the canonical one, under which the second derivative is the information."""
        return self.moments(y, eta)

    def augmented(
        self, y: np.ndarray, weights: np.ndarray, extra: np.ndarray, eta: np.ndarray
    ) -> tuple[np.ndarray, np.ndarray]:
        """The penalty is exactly the likelihood of extra / 2 successes and as many failures."""
        return (weights * y + extra / 2) / (weights + extra), weights + extra

    def written(self, y: float, eta: Any, maths: ModuleType) -> Any:
        return maths.log(1 + maths.exp(eta)) - y * eta


def entropy(y: np.ndarray) -> np.ndarray:
    """What no model can explain of a trial whose chance is y. It is 0 for a y of 0 or 1."""
    return np.asarray(-(y * np.log(y + (y == 0)) + (1 - y) * np.log(1 - y + (y == 1))))
