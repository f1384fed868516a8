"""Rows that stand for several: the trials of a row of successes, and the frequency of identical rows."""

import numpy as np
import pandas as pd

from regmodel.errors import RegmodelError

#: The most rows that frequencies may add up to, since each is written out.
MOST_WRITTEN_ROWS = 20_000_000


def require_whole(role: str, counts: np.ndarray, index: pd.Index) -> None:
    bad = ~(counts >= 0) | (counts != np.round(counts)) | np.isinf(counts)
    if bad.any():
        first = int(np.argmax(bad))
        raise RegmodelError(
            f"{role} must be whole numbers of 0 or more, and row {index[first]} has {counts[first]:g}. Correct it; or "
            "for weights that count only as ratios, use sample_weight (--weights)."
        )


def shares_of_successes(target: str, successes: np.ndarray, trials: np.ndarray, index: pd.Index) -> np.ndarray:
    """Each row's share of successes, which is 0 where there were no trials."""
    require_whole("trials", trials, index)
    # A count that was worked out from a share, as 0.07 * 100 is, may be whole only to round-off.
    whole = np.round(successes)
    bad = (whole < 0) | (whole > trials) | (np.abs(successes - whole) > 1e-6)
    if bad.any():
        first = int(np.argmax(bad))
        raise RegmodelError(
            f"With trials, {target!r} counts the successes, and row {index[first]} has {successes[first]:g} of "
            f"{trials[first]:g}. Give whole numbers from 0 to the trials. If it is a share, multiply it by the trials."
        )
    return np.asarray(whole / np.maximum(trials, 1))


def written_out(frequency: np.ndarray) -> np.ndarray:
    """The position of each row, as many times as its frequency says."""
    if frequency.sum() > MOST_WRITTEN_ROWS:
        raise RegmodelError(
            f"The frequencies add up to {frequency.sum():,.0f} rows, and the limit is {MOST_WRITTEN_ROWS:,}. For a "
            "yes/no target, give the successes and their trials (--trials). For counts, give their sums and the "
            "exposure (--exposure). If only the ratios matter, use sample_weight (--weights)."
        )
    return np.repeat(np.arange(len(frequency)), frequency.astype(np.int64))
