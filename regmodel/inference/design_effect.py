"""How much the weights of a least-squares fit inflate the squared t statistic of a column of noise."""

import numpy as np


def design_effect_of(weights: np.ndarray, weighted_residuals: np.ndarray) -> float:
    """1 if the weights w are inverse variances, and Kish's design effect if they are a survey's.

    The variance of a weighted residual is taken to grow as w to a power from 0 to 1, which are those two cases. The
    power is fitted on a log scale, where all rows count alike. The heaviest rows would mislead, since the noise that a
    search lets in is just that which fits them.
    """
    has_residual = weighted_residuals != 0
    log_weights = np.log(weights[has_residual])
    if not len(log_weights) or np.ptp(log_weights) == 0:
        return 1.0
    centred = log_weights - log_weights.mean()
    power = centred @ np.log(weighted_residuals[has_residual] ** 2) / (centred @ centred)
    variances = weights ** np.clip(power, 0, 1)
    return float(np.average(variances, weights=weights) / variances.mean())
