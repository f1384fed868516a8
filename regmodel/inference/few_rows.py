"""A test of the columns that a few rows decide: rare indicators, sparse amounts and columns with heavy tails.

A sum over so few rows is far from normal if the errors are skewed. Among thousands of such columns, some then mark
just the largest errors, and look as strong as any real effect. The errors' ranks have no such tail.
"""

import numpy as np
from scipy import special

from regmodel.design.sample import Sample

# A few rows decide a column if its effective rows are at most so many. With more, robust errors are reliable.
_MOST_ROWS = 30
# On a short table they must also be at most this share of the rows. A normal column has a third.
_LARGEST_SHARE = 0.2


def p_values_by_ranks(
    sample: Sample, rows: np.ndarray, columns: np.ndarray, slopes: np.ndarray, intercept: float
) -> dict[int, float]:
    """For each column of a fit that a few of these independent rows decide, the p-value of a rank test."""
    values = sample.gather(rows, columns)
    is_of_few_rows = _effective_rows(values) <= min(_MOST_ROWS, _LARGEST_SHARE * len(rows))
    fitted = intercept + slopes @ values
    p_values = {}
    for place in np.flatnonzero(is_of_few_rows & (slopes != 0)):
        effect = slopes[place] * (values[place] - np.median(values[place]))
        errors = _standardised_errors(sample, rows, fitted - effect)
        p_values[int(columns[place])] = _normal_scores_test(effect, errors)
    return p_values


def _effective_rows(by_column: np.ndarray) -> np.ndarray:
    """(sum d^2)^2 / sum d^4, with d the deviations from the mean. For a rare indicator that is about its count."""
    squares = (by_column - by_column.mean(axis=1, keepdims=True)) ** 2
    with np.errstate(divide="ignore", invalid="ignore"):  # a constant column gets NaN
        shares = squares / squares.sum(axis=1, keepdims=True)
    return np.asarray(1 / np.einsum("ij,ij->i", shares, shares))


def _standardised_errors(sample: Sample, rows: np.ndarray, fitted: np.ndarray) -> np.ndarray:
    """Each row's error, over the standard deviation that its weight and any family give it."""
    root_weights = np.sqrt(sample.weights_of(rows))
    if sample.family is None:
        return np.asarray((sample.y[rows] - fitted) * root_weights)
    _, pull, information = sample.family.moments(sample.y[rows], fitted + sample.offset_of(rows))
    return np.asarray(pull * root_weights / np.sqrt(np.maximum(information, np.finfo(float).tiny)))


def _normal_scores_test(column: np.ndarray, errors: np.ndarray) -> float:
    """Van der Waerden's test: each error is replaced by the normal quantile of its rank.

    A weak effect shows in the column's far values, and a strong one in the order of all of them. So the column is
    tried both as it is and by its own ranks.
    """
    scores = _normal_scores(errors)
    correlation = max(abs(np.corrcoef(each, scores)[0, 1]) for each in (column, _normal_scores(column)))
    return float(2 * special.ndtr(-correlation * np.sqrt(len(errors) - 1)))


def _normal_scores(values: np.ndarray) -> np.ndarray:
    """Equal values share the score of their middle rank."""
    _, places, counts = np.unique(values, return_inverse=True, return_counts=True)
    return np.asarray(special.ndtri((counts.cumsum() - counts / 2) / len(values))[places])
