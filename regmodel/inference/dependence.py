"""How rows depend on one another, which decides how they are split, resampled and counted."""

from abc import ABC, abstractmethod
from collections.abc import Callable
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from regmodel.design.scaling import Design

RESAMPLES = 2000
# From some coefficients' places to their b* - b: coefficients by resamples.
Resample = Callable[[list[int]], np.ndarray]


@dataclass(frozen=True, eq=False)
class Split:
    """Sorted positions of rows. Each of `folds` is (rows to search on, rows to score on)."""

    fitting: np.ndarray
    test: np.ndarray
    folds: tuple[tuple[np.ndarray, np.ndarray], ...]

    @property
    def holdout(self) -> bool:
        return len(self.folds) == 1

    @property
    def parts(self) -> tuple[np.ndarray, ...]:
        """The rows that have a part in the choice, in sets that no fold divides."""
        return self.folds[0] if self.holdout else tuple(held_out for _, held_out in self.folds)


class Resampling(NamedTuple):
    """The covariance of b* - b; the usual one, for independent rows of equal variance; and a way to draw b* - b.

    There is none where it is as good as normal.
    """

    covariance: np.ndarray
    usual: np.ndarray
    resample: Resample | None


class Sandwich(NamedTuple):
    """For each coefficient: its robust standard error, that one's degrees of freedom, and whether it has none."""

    error: np.ndarray
    freedom: np.ndarray
    rests_on_one_row: np.ndarray


class Dependence(ABC):
    def count(self, design: Design) -> int:
        """How many independent observations the design's rows are."""
        return design.n

    @abstractmethod
    def split(self, rows: np.ndarray, tested: int, folds: int, seed: int) -> Split:
        """Set about `tested` of these rows aside, and make folds of the others."""

    @abstractmethod
    def resampling(self, design: Design, columns: np.ndarray, beta: np.ndarray, kind: str, seed: int) -> Resampling:
        """Around least squares' `beta`."""

    @abstractmethod
    def sandwich(self, mixing: np.ndarray, basis: np.ndarray, residual: np.ndarray) -> Sandwich:
        """For the coefficients mixing @ basis.T @ y, where `basis` is orthonormal."""
