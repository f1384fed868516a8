"""Round cut points, spread over the range of a column."""

from itertools import pairwise

import numpy as np

from regmodel.kit import roundest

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
