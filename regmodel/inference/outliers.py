"""Residuals that are far out, by a scale that they cannot inflate."""

import numpy as np

# 1 / the median of |N(0, 1)|.
MAD_TO_SD = 1.482602218505602
FLAG_BEYOND = 2.5
# A normal residual passes this once in 500 million rows.
GROSS_BEYOND = 6.0


def count_gross(residuals: np.ndarray) -> int:
    """How many of the scaled residuals of a least-squares fit are gross outliers."""
    distance = np.abs(residuals - np.median(residuals))
    scale = MAD_TO_SD * np.median(distance)
    return int(np.count_nonzero(distance > GROSS_BEYOND * scale)) if scale > 1e-9 / np.sqrt(len(residuals)) else 0
