"""Rows in time. The sample is sorted by it, and its whitened rows are what `errors` sees."""

from dataclasses import dataclass
from itertools import pairwise

import numpy as np

from regmodel.design.sample import Sample
from regmodel.design.scaling import Design
from regmodel.errors import RegmodelError
from regmodel.inference.dependence import Dependence, Resampling, Sandwich, Split

_FEWEST_TIMES = 4


@dataclass(frozen=True)
class Ordered(Dependence):
    """The test rows are the latest. With `looks_ahead`, so are each fold's; otherwise `errors` makes the folds."""

    errors: Dependence
    looks_ahead: bool = True

    def labels(self, sample: Sample, rows: np.ndarray) -> np.ndarray | None:
        return self.errors.labels(sample, rows)

    def count(self, sample: Sample, rows: np.ndarray) -> int:
        return self.errors.count(sample, rows)

    def worth(self, design: Design, residual: np.ndarray) -> float:
        return self.errors.worth(design, residual)

    def split(self, sample: Sample, rows: np.ndarray, tested: int, folds: int, seed: int) -> Split:
        assert sample.times is not None
        starts = np.append(np.flatnonzero(np.diff(sample.times[rows], prepend=-np.inf)), len(rows))
        end = min(int(np.abs(starts - (len(rows) - tested)).argmin()), len(starts) - 1 - (tested > 0))
        if end < (_FEWEST_TIMES if self.looks_ahead else 1):
            raise RegmodelError(
                f"The rows have only {len(starts) - 1} different time(s), which is too few to fit the earlier ones and "
                "score the later ones. Give more, or set time=False (--time none)."
            )
        fitting, test = rows[: starts[end]], rows[starts[end] :]
        if not self.looks_ahead:
            return Split(fitting, test, self.errors.split(sample, fitting, 0, folds, seed).folds)
        # The folds share the later half, so that the first has rows enough. A hold-out's thirds share it all.
        edges = starts[np.unique(np.linspace(end / 2 * (folds > 3), end, folds + 1).round().astype(int).clip(1))]
        return Split(
            fitting,
            test,
            tuple((rows[:start], rows[start:stop]) for start, stop in pairwise(edges)),
        )

    def subsample(self, sample: Sample, rows: np.ndarray, left_out: int, seed: int) -> np.ndarray:
        """Without one stretch of time, which may wrap round the end."""
        if self.errors.labels(sample, rows) is not None:
            return self.errors.subsample(sample, rows, left_out, seed)
        return np.sort(np.roll(rows, np.random.default_rng(seed).integers(len(rows)))[left_out:])

    def resampling(self, design: Design, columns: np.ndarray, beta: np.ndarray, kind: str, seed: int) -> Resampling:
        return self.errors.resampling(design, columns, beta, kind, seed)

    def sandwich(self, design: Design, mixing: np.ndarray, basis: np.ndarray, residual: np.ndarray) -> Sandwich:
        return self.errors.sandwich(design, mixing, basis, residual)
