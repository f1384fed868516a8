"""The Bayes factor of a least-squares model against the one with no terms."""

import numpy as np

from regmodel.design.scaling import EXACT_RSS

_STEP = 0.125
_NODES = np.arange(-5, 5 + _STEP, _STEP)


def log_bayes_factor(unexplained: np.ndarray, size: np.ndarray, freedom: int) -> np.ndarray:
    """Under the hyper-g/n prior with a = 3 (Liang and others 2008), for each 1 - R² and number of columns p.

    With m degrees of freedom and n = m + 1, it is the log of the integral over g of
    (1 + g)^((m - p) / 2) (1 + g (1 - R²))^(-m / 2) (1 + g / n)^(-3 / 2) / (2 n).
    """
    r, p, m = np.clip(unexplained, EXACT_RSS, 1)[:, None], size[:, None].astype(float), freedom
    # In ln g the peak is about this wide, and lies near F - 1. Nodes at sinh(u) resolve it, and reach its long tails.
    width = np.sqrt(2 / (p + 1))
    peak = np.maximum((1 - r) / r * np.maximum(m - p, 1) / (p + 1) - 1, 0) + width
    width = np.minimum(width * (1 + peak) / peak, 1.5)
    log_g = np.log(peak) + width * np.sinh(_NODES)
    g = np.exp(log_g)
    terms = (m - p) / 2 * np.log1p(g) - m / 2 * np.log1p(g * r) - 1.5 * np.log1p(g / (m + 1)) + log_g
    most = terms.max(axis=1, keepdims=True)
    total = np.exp(terms - most) @ np.cosh(_NODES) * width[:, 0] * _STEP / (2 * (m + 1))
    return np.where(size > 0, most[:, 0] + np.log(total), 0.0)
