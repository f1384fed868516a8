"""Round cut points, spread over the range of a column."""

from itertools import pairwise
from math import floor, log10

import numpy as np

# One cut falls between each two of these quantiles: near each decile, and near 5% and 95%.
_QUANTILES = np.array([0.025, 0.075, 0.15, 0.25, 0.35, 0.45, 0.55, 0.65, 0.75, 0.85, 0.925, 0.975])
# A value that this share of the rows have, such as a 0 for "none", gets a cut on each side.
_COMMON_SHARE = 0.1


def cut_points(values: np.ndarray, weights: np.ndarray) -> list[float]:
    """Numbers c, in increasing order, for questions `x >= c`. Each divides the values in a way of its own."""
    distinct, place = np.unique(values, return_inverse=True)
    if len(distinct) <= len(_QUANTILES):
        edges = distinct
    else:
        shares = np.bincount(place, weights) / weights.sum()
        common = np.flatnonzero(shares >= _COMMON_SHARE)
        at_quantiles = np.searchsorted(np.cumsum(shares), _QUANTILES - 1e-9)
        places = np.concatenate([at_quantiles, common - 1, common, common + 1])
        edges = distinct[np.unique(np.clip(places, 0, len(distinct) - 1))]
    return [roundest(low, high) for low, high in pairwise(edges.tolist())]


def roundest(low: float, high: float) -> float:
    """The roundest number above `low` and at most `high`: 100 rather than 50, and 50 rather than 60."""
    if low < 0 <= high:
        return 0.0
    middle = low / 2 + high / 2
    first_digit = floor(log10(max(abs(low), abs(high))))
    for exponent in range(first_digit, max(first_digit - 16, -300), -1):
        for step in (5, 1):
            nearest = round(middle / (step * 10.0**exponent))
            for multiple in (nearest, nearest + 1):
                cut = float(f"{multiple * step}e{exponent}")  # as text, since 3 * 0.1 is not 0.3
                if low < cut <= high:
                    return cut
    return high
