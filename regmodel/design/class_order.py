"""The order in which scikit-learn wants two classes."""

from typing import Any

import numpy as np

from regmodel.design.values import level_name


def sorted_classes(labels: tuple[Any, ...]) -> tuple[np.ndarray, int]:
    """The labels of 0 and of 1 as `classes_`, and the sign that turns the log odds of 1 into those of `classes_[1]`.

    scikit-learn's scorers take the log odds to be those of the label that np.unique puts last.
    """
    zero, one = labels
    try:
        is_sorted = zero < one
        dtype = None
    except TypeError:  # a number and a word have no order, and no dtype in common
        is_sorted = level_name(zero) < level_name(one)
        dtype = object
    sign = 1 if is_sorted else -1
    return np.array(labels[::sign], dtype=dtype), sign
