"""What the steps of the search share: the rows, the rules, and the best score so far."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from regmodel.kit import ItemRules, seconds_left
from regmodel.scorecards.risk.newton import Fits, fit
from regmodel.scorecards.risk.rows import Rows, joined

NO_ITEMS = np.empty(0, int)


class OutOfTime(Exception):
    """Ends a search that has a score to show."""


class Score(NamedTuple):
    """The places of some items, their points, and the least loss of a + b times the total, with b of 0 or more."""

    items: np.ndarray
    points: np.ndarray
    loss: float


@dataclass(eq=False)
class Search:
    """A search for the best score of at most `max_size` items, each with one of `points`, which does not hold 0.

    `signs` is 1 for an item whose points can only be positive, -1 for only negative, and otherwise 0.
    """

    rows: Rows
    rules: ItemRules
    max_size: int
    points: np.ndarray
    signs: np.ndarray
    best: Score | None = None

    def cutoff(self, size: int, points_in_all: np.ndarray | int = 0) -> np.ndarray:
        """The loss that a score must be below to be the best, given its size and the sum of its absolute points.

        Of two scores with equal losses, the one with fewer items is the better, and then the one with fewer points.
        """
        if self.best is None:
            return np.full(np.shape(points_in_all), np.inf)
        has_fewer_points = np.maximum(points_in_all, size) < np.abs(self.best.points).sum()
        is_simpler = (size < len(self.best.items)) | ((size == len(self.best.items)) & has_fewer_points)
        return self.best.loss + np.where(is_simpler, self.rows.tolerance, -self.rows.tolerance)

    def offer(self, score: Score) -> None:
        """Keep a score that obeys the rules, if it is the best so far."""
        if score.loss < self.cutoff(len(score.items), np.abs(score.points).sum()):
            self.best = score

    def check_the_time(self) -> None:
        """Give up if the time has run out, unless there is no score to show yet."""
        if self.best is not None and not seconds_left():
            raise OutOfTime

    def fit_set(
        self, items: np.ndarray, cutoff: float = np.inf, start: np.ndarray | None = None, enough: float = 0.0
    ) -> Fits:
        """Fit real coefficients to one set of items. No points for it, or for any part of it, have a lower loss."""
        return fit(self.rows.table(items), np.append(0, self.signs[items]), cutoff, start, enough)

    def fit_sets(self, held: np.ndarray, start: np.ndarray, added: np.ndarray, cutoff: float = np.inf) -> Fits:
        """The same for the `held` items with each row of `added`. `start` has coefficients for the held items."""
        signs = joined(np.append(0, self.signs[held]), self.signs[added])
        start = np.append(start, np.zeros(added.shape[1]))
        parts = [Fits(np.empty((0, len(start))), np.empty(0), np.empty(0))]
        done = 0
        for tables in self.rows.tables(held, added):
            self.check_the_time()
            count = len(tables.trials)
            parts.append(fit(tables, signs[done : done + count], cutoff, start))
            done += count
        return Fits(*map(np.concatenate, zip(*parts, strict=True)))

    def may_obey(self, sets: np.ndarray, addable: np.ndarray = NO_ITEMS) -> np.ndarray:
        """For each set, False if it breaks the rules whatever its points, and whichever of `addable` join it."""
        return self.rules.shortfall(sets, self.signs[sets], addable) == 0

    def ranking(self, losses: np.ndarray) -> np.ndarray:
        """The order of some losses, from the least. Round-off does not decide between equal ones."""
        return np.argsort(np.round(losses / (100 * self.rows.tolerance)), kind="stable")
