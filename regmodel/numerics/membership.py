"""Weighted sums over groups of rows, as one sparse product."""

import numpy as np
from scipy import sparse


def membership(labels: np.ndarray, weights: np.ndarray, count: int | None = None) -> sparse.csc_array:
    """A line for each group, with the weights of its rows. Without a `count`, the largest label is the last group."""
    one_entry_a_row = np.arange(len(labels) + 1)
    shape = None if count is None else (count, len(labels))
    return sparse.csc_array((weights, labels, one_entry_a_row), shape=shape)
