"""Counts: the Poisson distribution under the log link."""

import numpy as np
from scipy import special

from regmodel.families.tweedie import PowerFamily


class Poisson(PowerFamily):
    name = "poisson"
    title = "Poisson"
    ratio = "rate ratio"
    power = 1.0
    has_unit_dispersion = True
    takes = "counts of 0 or more"
    otherwise = "use loss='ls' (--loss ls)"

    def saturated(self, y: np.ndarray, weights: np.ndarray) -> float:
        return float(weights @ (special.xlogy(y, y) - y - special.gammaln(y + 1)))

    def event(self, y: np.ndarray, shares: np.ndarray) -> float:
        """What one event adds to y: 1, unless the counts come as rates."""
        return float(y[y > 0].min(initial=1.0))
