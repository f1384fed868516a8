"""A quick search for a good score, with no proof.

Sets grow by one item at a time, and only the best few of each size are kept. Then each of the best sets gives up one
item and takes another, for as long as that finds a better one. Sets are ranked by their real fits.
"""

from itertools import combinations
from typing import NamedTuple

import numpy as np

from regmodel.kit import seconds_left, while_in_time, within
from regmodel.scorecards.risk.points import try_points
from regmodel.scorecards.risk.rows import joined
from regmodel.scorecards.risk.search import Search

# The rest is for finding the points, and for the proof.
_SHARE_OF_THE_TIME = 0.4


class _Set(NamedTuple):
    """Items in increasing order, and their real fit. `shortfall` is how far that is from obeying the rules."""

    items: tuple[int, ...]
    coefficients: np.ndarray
    loss: float
    shortfall: float


class Beam:
    """`width` is the number of sets that are kept of each size."""

    def __init__(self, search: Search, candidates: np.ndarray, width: int) -> None:
        self.search = search
        self.candidates = candidates
        self.width = width
        self._grown: set[tuple[int, ...]] = set()
        self._found: dict[tuple[int, ...], _Set] = {}
        self._least_loss = np.full(len(search.signs), np.inf)

    def run(self) -> None:
        """Offer the search the best points for each of the best sets."""
        with within(seconds_left() * _SHARE_OF_THE_TIME):
            self._find_sets()
        for found in self._leaders():
            if found.loss < self.search.cutoff(len(found.items)):
                try_points(self.search, np.array(found.items), found.coefficients)

    def ranked_items(self) -> np.ndarray:
        """The candidates, by the least loss of a set that holds each and obeys the rules."""
        return np.asarray(self.candidates[self.search.ranking(self._least_loss[self.candidates])])

    def _find_sets(self) -> None:
        """Once the time is up, only the best set of each size is grown."""
        kept = [self._fitted(())]
        for size in range(1, self.search.max_size + 1):
            for held in while_in_time(kept):
                self._grow(held)
            kept = self._worth_growing(size)
        while self.width > 1 and seconds_left() and (smaller := self._untried_parts()):
            for items in while_in_time(smaller):
                self._grow(self._fitted(items))

    def _fitted(self, items: tuple[int, ...]) -> _Set:
        fitted = self.search.fit_set(np.array(items, int))
        return _Set(items, fitted.coefficients[0], float(fitted.loss[0]), 0.0)

    def _grow(self, held: _Set) -> None:
        """Fit the set with each other candidate, and remember the best of those."""
        search = self.search
        self._grown.add(held.items)
        items = np.array(held.items, int)
        added = np.setdiff1d(self.candidates, items)[:, None]
        added = added[search.may_obey(joined(items, added), self.candidates)]
        sets = joined(items, added)
        coefficients, loss, _ = search.fit_sets(items, held.coefficients, added)
        signs = np.where(search.signs[sets] == 0, np.sign(coefficients[:, 1:]), search.signs[sets]).astype(int)
        shortfall = search.rules.shortfall(sets, signs)
        obeys = shortfall == 0
        np.minimum.at(self._least_loss, sets[obeys], loss[obeys, None])

        by_loss = search.ranking(loss)
        by_shortfall = by_loss[np.argsort(shortfall[by_loss], kind="stable")]
        for place in (*by_loss[: self.width], *by_shortfall[: self.width]):
            order = np.argsort(sets[place])
            key = tuple(sets[place, order].tolist())
            in_order = coefficients[place, np.append(0, order + 1)]
            self._found.setdefault(key, _Set(key, in_order, float(loss[place]), float(shortfall[place])))

    def _by_loss(self, sets: list[_Set]) -> list[_Set]:
        return [sets[place] for place in self.search.ranking(np.array([found.loss for found in sets]))]

    def _worth_growing(self, size: int) -> list[_Set]:
        """The sets of this size that are nearest to obeying the rules, and the best that have the room to do so."""
        by_loss = self._by_loss([found for found in self._found.values() if len(found.items) == size])
        nearest = sorted(by_loss, key=lambda found: found.shortfall)[: self.width]
        with_room = [found for found in by_loss if found.shortfall <= self.search.max_size - size][: self.width]
        return list({found.items: found for found in nearest + with_room}.values())

    def _leaders(self) -> list[_Set]:
        """The best sets, of any size, that obey the rules."""
        return self._by_loss([found for found in self._found.values() if not found.shortfall])[: self.width]

    def _untried_parts(self) -> list[tuple[int, ...]]:
        """Each leader without each of its items, unless that set has been grown already."""
        parts = (part for found in self._leaders() for part in combinations(found.items, len(found.items) - 1))
        return [part for part in dict.fromkeys(parts) if part not in self._grown]
