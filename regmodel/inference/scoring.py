"""How well predictions of classes or counts rank the rows, and how well they are calibrated."""

from typing import NamedTuple

import numpy as np


class Roc(NamedTuple):
    """The shares of the rows of class 0 and of class 1 that score at least each threshold, from the highest down."""

    false_positives: np.ndarray
    true_positives: np.ndarray

    @classmethod
    def of(cls, y: np.ndarray, scores: np.ndarray, weights: np.ndarray) -> "Roc | None":
        """None unless the rows hold both classes."""
        _, threshold = np.unique(-scores, return_inverse=True)
        zeros = np.cumsum(np.append(0, np.bincount(threshold, weights * (1 - y))))
        ones = np.cumsum(np.append(0, np.bincount(threshold, weights * y)))
        return cls(zeros / zeros[-1], ones / ones[-1]) if zeros[-1] and ones[-1] else None

    @property
    def auc(self) -> float:
        """The area under the curve, by the trapezoid rule."""
        return float(np.diff(self.false_positives) @ (self.true_positives[1:] + self.true_positives[:-1]) / 2)

    @property
    def ks(self) -> float:
        """Kolmogorov and Smirnov's statistic: the largest distance between the two classes' distributions of scores."""
        return float(np.abs(self.true_positives - self.false_positives).max())


def brier_score(y: np.ndarray, probability: np.ndarray, weights: np.ndarray) -> float:
    """Over the single trials, of which y is the share of successes."""
    return float(np.average((y - probability) ** 2 + y * (1 - y), weights=weights))


def calibration_error(y: np.ndarray, mean: np.ndarray, weights: np.ndarray) -> float:
    """Over the deciles of the prediction, the average distance between the predicted mean and the actual one."""
    decile = np.searchsorted(np.quantile(mean, np.arange(1, 10) / 10), mean)
    return float(np.abs(np.bincount(decile, weights * (y - mean))).sum() / weights.sum())
