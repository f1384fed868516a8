"""A test of the columns that are constant on all but a few rows.

A sum over so few rows is far from normal if the errors are skewed. Among thousands of such columns, some then mark
just the largest errors, and look as strong as any real effect. The errors' ranks have no such tail.
"""

import numpy as np
from scipy import special

from regmodel.design.scaling import Design

# A column is rare if at most this many rows differ from the rest. With more, robust errors are reliable.
_MOST_ROWS = 20
# The common value of a rare column is the median of any rows that are over twice as many. So these few tell it.
_FIRST_ROWS = 101


def p_values_of_rare_columns(design: Design, columns: np.ndarray, beta: np.ndarray) -> dict[int, float]:
    """For each rare column of a least-squares fit, the p-value of a rank test."""
    first = design.scaled(columns, design.rows[:_FIRST_ROWS])
    common = np.median(first, axis=0)
    most = min(_MOST_ROWS, design.n // 4)
    may_be_rare = ((first != common).sum(axis=0) <= most) & (beta != 0)
    if not may_be_rare.any():
        return {}
    residuals = design.residuals(columns, beta)
    p_values = {}
    for place in np.flatnonzero(may_be_rare):
        effects = beta[place] * (design.scaled(columns[[place]])[:, 0] - common[place])
        if np.count_nonzero(effects) <= most:
            p_values[int(columns[place])] = _normal_scores_test(effects, residuals + effects)
    return p_values


def _normal_scores_test(effects: np.ndarray, errors: np.ndarray) -> float:
    """Van der Waerden's test: each error is replaced by the normal quantile of its rank."""
    ranks = errors.argsort().argsort()
    scores = special.ndtri((ranks + 0.5) / len(errors))
    z = effects @ scores / np.linalg.norm(effects - effects.mean())
    return float(2 * special.ndtr(-abs(z)))
