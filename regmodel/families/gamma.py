"""Amounts above 0 whose spread is in proportion to their mean: the gamma distribution under the log link."""

import numpy as np
from scipy import special

from regmodel.families.tweedie import PowerFamily

# Beyond this shape, two terms of Stirling's series are more accurate than the exact formula, whose parts cancel.
_LARGE_SHAPE = 1e4


class Gamma(PowerFamily):
    name = "gamma"
    power = 2.0
    takes = "amounts above 0"
    otherwise = "for amounts that can be 0 use loss='tweedie' (--loss tweedie)"

    def saturated(self, y: np.ndarray, weights: np.ndarray) -> float:
        """A row's shape k is its weight over the dispersion. At its mean, the density is k^k e^-k / (y Gamma(k))."""
        # Rows of equal weight share one shape, which a criterion asks about a thousand times.
        shape = weights[0] if weights.min() == weights.max() else weights
        at_one = shape * np.log(shape) - shape - special.gammaln(shape)
        if shape.max() > _LARGE_SHAPE:
            at_one = np.where(shape > _LARGE_SHAPE, np.log(shape / (2 * np.pi)) / 2 - 1 / (12 * shape), at_one)
        return float((at_one - np.log(y)).sum())
