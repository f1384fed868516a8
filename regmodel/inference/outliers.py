"""Residuals that are far out, by a scale that they cannot inflate."""

import numpy as np

# 1 / the median of |N(0, 1)|.
MAD_TO_SD = 1.482602218505602
FLAG_BEYOND = 2.5
# A normal residual passes this once in 500 million rows.
GROSS_BEYOND = 6.0
# The standard deviation of N(0, 1) within +-2.5.
_TRIMMED_SD = 0.9546
# Scaled residuals this small are the round-off of an exact fit.
_EXACT = 1e-10


def count_gross(residuals: np.ndarray) -> int:
    """How many of the scaled residuals of a least-squares fit are gross outliers."""
    distance = np.abs(residuals - np.median(residuals))
    scale = MAD_TO_SD * np.median(distance)
    return int(np.count_nonzero(distance > GROSS_BEYOND * scale)) if scale > _EXACT else 0


def far_in_x(matrix: np.ndarray, reference: np.ndarray) -> np.ndarray:
    """Rows whose robust z-scores, by the `reference` rows, have a root mean square above 3 or a maximum above 8.

    They are fewer than half of the reference rows. A column that is mostly one value, such as a dummy, has no say.
    """
    core = reference
    for limit in (2.0, 2.0, 3.0):  # far rows inflate the scales, so these are measured again without them
        squares, largest, columns = np.zeros(len(matrix)), np.zeros(len(matrix)), 0
        for column in matrix.T:
            if not len(known := core[np.isfinite(column[core])]):
                continue
            distance = np.where(np.isfinite(column), np.abs(column - np.median(column[known])), 0)
            if (scale := MAD_TO_SD * np.median(distance[known])) > 0:
                squares, largest, columns = (
                    squares + (distance / scale) ** 2,
                    np.maximum(largest, distance / scale),
                    columns + 1,
                )
        outlying = np.maximum(np.sqrt(squares / max(columns, 1)) / limit, largest / 8)
        far = outlying > max(1, np.quantile(outlying[reference], 0.55, method="higher"))
        core = reference[~far[reference]]
    return far


def robust_scale(distance: np.ndarray, size: int, least: float = _EXACT) -> float:
    """Rousseeuw and Leroy's two steps: a scale from the median distance, then one from the rows within 2.5 of it."""
    h = len(distance) // 2
    first = max(MAD_TO_SD * (1 + 5 / max(len(distance) - size - 1, 1)) * np.partition(distance, h)[h], least)
    return trimmed_scale(distance[distance <= FLAG_BEYOND * first], size, least)


def trimmed_scale(distance: np.ndarray, size: int, least: float = _EXACT) -> float:
    """The standard deviation behind the residuals that were not flagged."""
    return max(float(np.sqrt(distance @ distance / max(len(distance) - size - 1, 1))) / _TRIMMED_SD, least)
