"""How well predictions of classes or counts rank the rows, and how well they are calibrated."""

from typing import NamedTuple

import numpy as np

from regmodel.design.links import Link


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
    return float(np.average((y - probability) ** 2, weights=weights))


def calibration_error(y: np.ndarray, mean: np.ndarray, weights: np.ndarray) -> float:
    """Over the deciles of the prediction, the average distance between the predicted mean and the actual one."""
    decile = np.searchsorted(np.quantile(mean, np.arange(1, 10) / 10), mean)
    return float(np.abs(np.bincount(decile, weights * (y - mean))).sum() / weights.sum())


def recalibration(
    link: Link, y: np.ndarray, weights: np.ndarray, offset: np.ndarray, *columns: np.ndarray
) -> np.ndarray:
    """The intercept and any slopes that maximum likelihood adds to an offset. NaN where the rows cannot tell them."""
    from scipy import optimize  # here, so that a prediction does not wait for it

    if abs(link.side(y).mean()) == 1 or not all(map(np.ptp, columns)):
        return np.full(len(columns) + 1, np.nan)
    lines = np.array([np.ones(len(y)), *columns])
    shares = weights / (weights @ y)

    def loss_and_gradient(coefficients: np.ndarray) -> tuple[float, np.ndarray]:
        loss, residual, _ = link.moments(y, offset + coefficients @ lines)
        return shares @ loss, -lines @ (shares * residual)

    def hessian(coefficients: np.ndarray) -> np.ndarray:
        return np.asarray(lines * (shares * link.moments(y, offset + coefficients @ lines).variance) @ lines.T)

    start = np.zeros(len(lines))
    found = optimize.minimize(loss_and_gradient, start, (), "trust-exact", True, hessian, options={"gtol": 1e-10})
    return np.asarray(found.x)
