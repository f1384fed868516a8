"""The Bayes factor of a model against the one with no terms, under the hyper-g/n prior (Liang and others 2008).

With a = 3 and n rows, that prior gives g the density (1 + g / n)^(-3 / 2) / (2 n). The factor is known in closed form
for each g, and is averaged over the prior by quadrature.
"""

from collections.abc import Callable

import numpy as np
from scipy import special

from regmodel.numerics.tolerances import EXACT_RSS

# The spacing and the nodes of the trapezoid rule, in the variable u of `_average_over_prior`.
_STEP = 0.125
_NODES = np.arange(-5, 5 + _STEP, _STEP)
# In ln g. Where the integrand has no clear peak, this cap on its width keeps the nodes close enough together.
_WIDEST_PEAK = 1.5
# Beforehand, the log of an overdispersion is spread over about this range.
_LOG_DISPERSIONS = 5.0


def log_bayes_factor(unexplained: np.ndarray, size: np.ndarray, freedom: float) -> np.ndarray:
    """The log factor of several least-squares models, from each one's r = 1 - R² and number of columns p.

    With m = n - 1 degrees of freedom, the factor at one g is (1 + g)^((m - p) / 2) (1 + g r)^(-m / 2).
    """
    r = np.clip(unexplained, EXACT_RSS, 1)[:, None]
    p = size[:, None].astype(float)
    m = freedom

    def at(g: np.ndarray) -> np.ndarray:
        return (m - p) / 2 * np.log1p(g) - m / 2 * np.log1p(g * r)

    chi_squared = (1 - r) / r * np.maximum(m - p, 1)  # p times the F statistic
    return _average_over_prior(at, chi_squared, p, m + 1)


def log_bayes_factor_of_deviance(explained: np.ndarray, size: np.ndarray, rows: float) -> np.ndarray:
    """The log factor of several models, from each one's fall z in deviance and number of columns p.

    The factor at one g is (1 + g)^(-p / 2) exp(z / 2 * g / (1 + g)) (Held, Sabanés Bové and Gravestock 2015).
    """
    z = np.maximum(explained, 0)[:, None]
    p = size[:, None].astype(float)

    def at(g: np.ndarray) -> np.ndarray:
        return z / 2 * g / (1 + g) - p / 2 * np.log1p(g)

    return _average_over_prior(at, z, p, rows)


def log_bayes_factor_of_tallies(
    squares: np.ndarray, of_no_terms: float, size: np.ndarray, freedom: float, observations: float
) -> np.ndarray:
    """The log factor of several models of successes or counts, from each one's sum of squared Pearson residuals.

    The dispersion d is as likely to be 1 as to be larger, and then ln d is evenly spread. A sum of squares S on m
    degrees of freedom has the likelihood d^(-m / 2) exp(-S / (2 d)), whose integral over ln d > 0 is an incomplete
    gamma function. So a few rows of many events can show a term, and overdispersed rows are judged by their spread.
    """
    null = max(of_no_terms, EXACT_RSS)
    left = np.clip(squares, EXACT_RSS, null)[:, None]
    p = size[:, None].astype(float)
    half = max(freedom, 1) / 2

    def log_likelihood(total: np.ndarray) -> np.ndarray:
        share_above_one = np.maximum(special.gammainc(half, total / 2), 1e-300)
        overdispersed = special.gammaln(half) - half * np.log(total / 2) + np.log(share_above_one / _LOG_DISPERSIONS)
        return np.asarray(np.logaddexp(-total / 2, np.where(share_above_one > 1e-300, overdispersed, -np.inf)))

    def at(g: np.ndarray) -> np.ndarray:
        return np.asarray(log_likelihood(left + (null - left) / (1 + g)) - p / 2 * np.log1p(g))

    chi_squared = (null - left) / np.maximum(left / np.maximum(freedom - p, 1), 1)
    found = _average_over_prior(at, chi_squared, p, observations) - log_likelihood(np.array(null))
    return np.where(size > 0, found, 0.0)


def _average_over_prior(
    log_factor: Callable[[np.ndarray], np.ndarray], chi_squared: np.ndarray, p: np.ndarray, n: float
) -> np.ndarray:
    """The log of the integral of exp(log_factor(g)) times the prior. Each model is a row, and each node a column.

    The integrand peaks near g = F - 1, where F is about chi_squared / p, and in ln g the peak is about sqrt(2 / p)
    wide. Substituting ln g = ln(peak) + width * sinh(u) puts many nodes on the peak, and still reaches its long tails.
    """
    width = np.sqrt(2 / (p + 1))
    peak = np.maximum(chi_squared / (p + 1) - 1, 0) + width
    width = np.minimum(width * (1 + peak) / peak, _WIDEST_PEAK)
    log_g = np.log(peak) + width * np.sinh(_NODES)
    g = np.exp(log_g)

    # The substitution gives dg = g * width * cosh(u) du. The largest value is taken out, so that exp cannot overflow.
    log_integrand = log_factor(g) - 1.5 * np.log1p(g / n) + log_g
    largest = log_integrand.max(axis=1, keepdims=True)
    integral = np.exp(log_integrand - largest) @ np.cosh(_NODES) * width[:, 0] * _STEP / (2 * n)
    return np.where(p[:, 0] > 0, largest[:, 0] + np.log(integral), 0.0)
