"""Which rows are fitted, which validate, and which stay unseen."""

from dataclasses import dataclass
from math import ceil

import numpy as np

from regmodel.errors import RegmodelError

FOLDS = 5
_FEWEST_ROWS = 4


@dataclass(frozen=True, eq=False)
class Split:
    """Sorted positions of rows. Each of `folds` is (rows to search on, rows to score on)."""

    fitting: np.ndarray
    test: np.ndarray
    folds: tuple[tuple[np.ndarray, np.ndarray], ...]
    holdout: bool

    @property
    def seen(self) -> np.ndarray:
        """The rows that have a part in the choice."""
        return np.union1d(*self.folds[0]) if self.holdout else self.fitting


def split_rows(rows: int, test_size: float, selection: str, seed: int) -> Split:
    """Five folds of the fitting rows, or for "holdout" a training part and a validation part, two to one."""
    order = np.random.default_rng(seed).permutation(rows)
    tested = ceil(test_size * rows - 1e-9)
    if rows - tested < _FEWEST_ROWS:
        raise RegmodelError(
            f"The table has {rows} sample(s), of which {rows - tested} would be fitted, and choosing a model takes at "
            f"least {_FEWEST_ROWS}. Give more rows{', or set test_size=0 (--test-size 0)' * (rows >= _FEWEST_ROWS)}."
        )
    # Part -1 is the test rows; the others take their turns, so that their sizes differ by at most one.
    parts = 3 if selection == "holdout" else min(FOLDS, rows - tested)
    part = np.full(rows, -1, np.int8)
    part[order[tested:]] = np.arange(rows - tested) % parts
    folds = tuple((((part >= 0) & (part != fold)).nonzero()[0], (part == fold).nonzero()[0]) for fold in range(parts))
    test = (part < 0).nonzero()[0]
    if selection == "holdout":
        return Split(folds[-1][0], test, folds[-1:], True)
    return Split((part >= 0).nonzero()[0], test, folds, False)
