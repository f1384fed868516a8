"""Whether residuals depend on one another. Each test holds under unequal variance, since it only flips their signs."""

from typing import NamedTuple

import numpy as np
from scipy import special

# No few rows may decide a test.
_FURTHEST = 4.0


class Finding(NamedTuple):
    """`strength` is a design effect or an autocorrelation."""

    p_value: float
    strength: float


def _tamed(residual: np.ndarray) -> np.ndarray:
    residual = np.clip((residual - residual.mean()) / (residual.std() or 1.0), -_FURTHEST, _FURTHEST)
    return np.asarray(residual - residual.mean())


def within_groups(residual: np.ndarray, labels: np.ndarray) -> Finding:
    """The sum of the groups' squared totals, against the gamma distribution of its mean and variance."""
    squares = (residual := _tamed(residual)) ** 2
    total, mean = np.sum(np.bincount(labels, residual) ** 2), squares.sum()
    variance = 2 * (np.sum(np.bincount(labels, squares) ** 2) - squares @ squares)
    if variance <= 1e-9 * mean**2 / len(labels):
        return Finding(1.0, 1.0)
    return Finding(float(special.gammaincc(mean**2 / variance, total * mean / variance)), float(total / mean))


def in_sequence(residual: np.ndarray) -> Finding:
    """Whether each is like the one before it."""
    products = (residual := _tamed(residual))[1:] * residual[:-1]
    if not products.any():
        return Finding(1.0, 0.0)
    return Finding(
        float(special.ndtr(-products.sum() / np.linalg.norm(products))), float(products.sum() / (residual @ residual))
    )


def means_by_time(values: np.ndarray, times: np.ndarray) -> np.ndarray:
    labels = np.unique(times, return_inverse=True)[1]
    return np.asarray(np.bincount(labels, values) / np.bincount(labels))


def in_time(residual: np.ndarray, times: np.ndarray) -> Finding:
    """The plainer of the two signs: rows of one time are alike, or one time is like the last."""
    serial = in_sequence(means_by_time(residual, times))
    shared = within_groups(residual, np.unique(times, return_inverse=True)[1])
    return serial if shared.p_value == 1 else serial._replace(p_value=2 * min(serial.p_value, shared.p_value))


def innovations(residual: np.ndarray, times: np.ndarray) -> np.ndarray:
    """What the time before leaves unexplained, if no time repeats. So a stretch of time does not pass for a group."""
    order = np.argsort(times)
    if not (np.diff(times[order]) > 0).all():
        return residual
    found, r = residual.copy(), in_sequence(residual[order]).strength
    found[order[1:]] -= r * residual[order[:-1]]
    found[order[0]] *= np.sqrt(1 - r * r)
    return found
