"""How rows depend on one another, which decides how they are split, resampled and counted.

Only `inference/`, and the code that finds a sample's groups and times, reads those.
"""

from abc import ABC, abstractmethod
from collections.abc import Callable
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from regmodel.design.calendar import Calendar, Clock
from regmodel.design.dates import Times
from regmodel.design.roles import Role
from regmodel.design.sample import Sample
from regmodel.design.scaling import Design
from regmodel.inference.doubts import of_table_order
from regmodel.inference.rows import Rows
from regmodel.inference.sandwich import stretches

#: Draws of a bootstrap. A p-value near 0.05 then has a standard error of 0.005.
RESAMPLES = 2000
#: The fewest groups that the fitting rows may have: one for each fold.
FEWEST_GROUPS = 5
#: The parts of the error are learned from about this many groups or times.
LEARNED_UNITS = 1000
# From some coefficients' places to their b* - b: coefficients by resamples.
Resample = Callable[[list[int]], np.ndarray]


@dataclass(frozen=True, eq=False)
class Split:
    """Sorted positions of rows. Each of `folds` is (rows to search on, rows to score on)."""

    fitting: np.ndarray
    test: np.ndarray
    folds: tuple[tuple[np.ndarray, np.ndarray], ...]

    @property
    def looks_ahead(self) -> bool:
        """Whether each fold scores rows that come after all that it searches on."""
        return all(train[-1] < held_out[0] for train, held_out in self.folds)

    @property
    def tests_the_last_rows(self) -> bool:
        """Among rows in time, those are the latest."""
        return bool(len(self.test) and self.fitting[-1] < self.test[0])

    @property
    def parts(self) -> tuple[np.ndarray, ...]:
        """The rows that have a part in the choice, in sets that no fold divides."""
        scored = tuple(held_out for _, held_out in self.folds)
        never_scored = np.setdiff1d(self.folds[0][0], np.concatenate(scored), assume_unique=True)
        return (never_scored, *scored) if len(never_scored) else scored


def dealt(count: int, tested: int, folds: int, seed: int, strata: np.ndarray | None = None) -> np.ndarray:
    """The fold of each of `count` things, or -1 for the tested ones. Every part gets its share of any `strata`."""
    order = np.random.default_rng(seed).permutation(count)
    if strata is None:
        order = order[tested:]
    else:
        # Once they are sorted by stratum, those at even steps are a fair share of each.
        order = order[np.argsort(strata[order], kind="stable")]
        even_steps = (2 * np.arange(tested) + 1) * count // max(2 * tested, 1)
        order = np.delete(order, even_steps)
    part = np.full(count, -1, np.int8)
    # They take their turns, so that the folds' sizes differ by at most one.
    part[order] = np.arange(count - tested) % folds
    return part


def folds_of(rows: np.ndarray, part: np.ndarray, folds: int) -> Split:
    """The split in which each row has the `part` that `dealt` gave it. A fold that got no row is left out."""
    is_fitting = part >= 0
    filled_folds = range(min(folds, part.max() + 1))
    pairs = tuple((rows[is_fitting & (part != fold)], rows[part == fold]) for fold in filled_folds)
    return Split(rows[is_fitting], rows[~is_fitting], pairs)


class Resampling(NamedTuple):
    """The covariance of b* - b; the usual one, for independent rows of equal variance; and a way to draw b* - b.

    There is none where it is as good as normal. A covariance from groups comes with each coefficient's `freedom`.
    """

    covariance: np.ndarray
    usual: np.ndarray
    resample: Resample | None
    freedom: np.ndarray | None = None


class Sandwich(NamedTuple):
    """For each coefficient: its robust standard error, that one's degrees of freedom, and whether it has none."""

    error: np.ndarray
    freedom: np.ndarray
    is_lone: np.ndarray


class Dependence(ABC):
    """How rows depend on one another. The defaults are those of independent rows.

    It holds nothing of any one table: the groups, the times and the whitening travel with the sample. A method that
    takes a design sees the whitened rows.
    """

    def representative(self, sample: Sample, rows: np.ndarray, units: int = LEARNED_UNITS) -> np.ndarray:
        """Enough of these rows to learn how their errors covary: about so many groups or times, if there are more."""
        return rows

    def neighbours(self, sample: Sample, values: np.ndarray) -> list[np.ndarray]:
        """Summaries, for each row, of these values in the other rows that it depends on. NaN is an unknown value."""
        return []

    def calendar(self, sample: Sample, rows: np.ndarray) -> list[Calendar]:
        """The trend and the season that these rows could show."""
        return []

    def labels(self, sample: Sample, rows: np.ndarray) -> np.ndarray | None:
        """The group of each of these rows, numbered from 0, or else its time if times repeat."""
        return None

    def blocks(self, sample: Sample, rows: np.ndarray) -> np.ndarray | None:
        """Numbers for sets of these rows that hardly depend on one another: groups, or else stretches of time.

        Dated rows may depend on their neighbours a little, even where too little shows for the fit to model it.
        """
        return stretches(np.arange(len(rows))) if Role.DATE in sample.table.roles.values() else None

    def count(self, sample: Sample, rows: np.ndarray) -> int:
        """How many of these rows, or groups of them, are independent."""
        return len(rows)

    def has_enough(self, rows: int, coefficients: int) -> bool:
        """Whether so many rows give errors for so many coefficients. A sandwich needs residuals."""
        return rows > coefficients

    def unit(self, sample: Sample) -> str:
        """What the sandwich leaves out in turn."""
        layout = sample.layout
        return "group" if layout.groups is not None else "row" if layout.ticks is None else "stretch of time"

    def outcomes(self, sample: Sample, rows: np.ndarray) -> int:
        """The number of these rows, or that of their `labels` if the target never varies within one."""
        labels = self.labels(sample, rows)
        if labels is None:
            return len(rows)
        y = sample.y[rows]
        one_of_each = np.empty(labels.max() + 1)
        one_of_each[labels] = y
        return len(one_of_each) if (one_of_each[labels] == y).all() else len(rows)

    def serial_share(self, sample: Sample, power: int, observed: np.ndarray | None = None) -> float:
        """What share of their number successive raw errors are worth in a mean, or with a `power` of 2 their squares.

        It is below 1 where each is like the last. `observed` has such values, one for each row or group in turn.
        """
        return 1.0

    @abstractmethod
    def split(self, sample: Sample, rows: np.ndarray, tested: int, folds: int, seed: int) -> Split:
        """Set about `tested` of these rows aside, and make folds of the others."""

    def are_apart(self, sample: Sample, split: Split) -> bool:
        """Whether the test rows hardly depend on the fitting rows."""
        return True

    def some_rows(self, sample: Sample, rows: np.ndarray, count: int, seed: int) -> np.ndarray:
        """About `count` random ones of these rows, which show the same effects as they all do."""
        return np.sort(np.random.default_rng(seed).choice(rows, count, replace=False))

    def subsample(self, sample: Sample, rows: np.ndarray, left_out: int, seed: int) -> np.ndarray:
        """These rows, less about `left_out` random ones."""
        return self.split(sample, rows, left_out, 1, seed).fitting

    @abstractmethod
    def resampling(self, design: Design, columns: np.ndarray, beta: np.ndarray, kind: str, seed: int) -> Resampling:
        """How the estimate varies about `beta`, which is that of least squares on these columns."""

    @abstractmethod
    def sandwich(self, design: Design, mixing: np.ndarray, basis: np.ndarray, residual: np.ndarray) -> Sandwich:
        """The robust errors of the coefficients mixing @ basis.T @ y, where `basis` is orthonormal."""

    def describe(self, sample: Sample) -> Rows:
        """What is assumed of the rows, as a model records it."""
        return Rows(are_doubted=sample.layout.is_doubted)

    def clock(self, sample: Sample) -> Clock | None:
        """How the rows' times were read, if they have any."""
        return sample.layout.clock

    def timeline(self, sample: Sample) -> Times | None:
        """Each row's time, if the rows are in order of one."""
        return None

    def doubts(self, design: Design, columns: np.ndarray, residual: np.ndarray) -> list[str]:
        """Cautions about dependence that was not allowed for, and so is left in a fit's scaled residuals."""
        if "frequency" in design.sample.row_columns:  # the rows that were written out follow one another
            return []
        return of_table_order(design, columns, residual, np.arange(design.n))


def pooled_freedom(freedom: np.ndarray, count: int) -> float:
    """Satterthwaite's degrees of freedom of a mean of variances, from `count` independent rows or groups."""
    return float(min(len(freedom) ** 2 / np.sum(1 / freedom), max(count - 1, 1)))
