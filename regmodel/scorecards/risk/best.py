"""From a table of items to its best score: a quick search, a short list, and the proof."""

from contextlib import suppress
from dataclasses import dataclass
from math import comb, inf
from typing import NamedTuple

import numpy as np

from regmodel.kit import ItemRules
from regmodel.scorecards.risk.beam import Beam
from regmodel.scorecards.risk.points import try_points
from regmodel.scorecards.risk.proof import prove
from regmodel.scorecards.risk.rows import Rows
from regmodel.scorecards.risk.search import NO_ITEMS, OutOfTime, Score, Search

# The sets of each size that the quick search keeps.
_BEAM_WIDTH = 10
# The sets that a short list may make. A proof takes a few seconds for so many, even if no bound cuts it short.
_MOST_SETS = 150_000


class Result(NamedTuple):
    """The best score that was found. No score of the `covered` items has a loss below `bound`."""

    score: Score
    bound: float
    covered: np.ndarray


@dataclass(frozen=True, eq=False)
class Task:
    """What is asked for. `values` is by item and row, and `points` has those that an item may get, without 0.

    Items that `are_questions` were made for the purpose. They come in both directions where that matters, so a higher
    total always means more risk; and if they are many, the proof covers a short list of them.
    """

    values: np.ndarray
    outcome: np.ndarray
    rules: ItemRules
    max_size: int
    points: np.ndarray
    are_questions: bool

    def proven(self, weights: np.ndarray) -> Result:
        """The best score of the rows with these weights, as far as the time allows."""
        rows = self._rows(weights)
        best = None
        bound = inf
        covered = np.arange(len(self.values))
        for points in self._ranges():
            search, candidates = self._search(rows, points, best)
            length = _short_list_length(self.max_size) if self.are_questions else len(candidates)
            # Where the proof covers every item, it needs only a score to start from.
            beam = Beam(search, candidates, _BEAM_WIDTH if comb(len(candidates), self.max_size) > _MOST_SETS else 1)
            if not _found_a_score(beam):
                continue
            if len(candidates) > length:
                covered = candidates = _short_list(beam, length)
                search.rows = rows.only(candidates)
            bound = min(bound, prove(search, candidates))
            best = search.best
        score = self._required(best)
        return Result(score, min(bound, score.loss), covered)

    def quick(self, weights: np.ndarray) -> Score:
        """A good score of the rows with these weights, with no proof."""
        rows = self._rows(weights)
        best = None
        for points in self._ranges():
            search, candidates = self._search(rows, points, best)
            _found_a_score(Beam(search, candidates, _BEAM_WIDTH))
            best = search.best
        return self._required(best)

    def _rows(self, weights: np.ndarray) -> Rows:
        is_used = weights > 0
        return Rows.of(self.values[:, is_used], (weights * self.outcome)[is_used], weights[is_used])

    def _ranges(self) -> list[np.ndarray]:
        """A search takes b to be positive. A negative b is a positive one with the opposite points."""
        is_symmetric = np.array_equal(self.points, -self.points[::-1])
        return [self.points] if is_symmetric or self.are_questions else [self.points, -self.points[::-1]]

    def _search(self, rows: Rows, points: np.ndarray, best: Score | None) -> tuple[Search, np.ndarray]:
        """A search with the signs that the points and the rules leave each item, and the items that have any."""
        every = np.arange(len(self.values))

        def may_have(sign: int) -> np.ndarray:
            shortfall = self.rules.shortfall(every[:, None], np.full((len(every), 1), sign), every)
            return np.asarray((shortfall == 0) & (sign in np.sign(points)))

        may_raise, may_lower = may_have(1), may_have(-1)
        signs = may_raise.astype(int) - may_lower
        return Search(rows, self.rules, self.max_size, points, signs, best), every[may_raise | may_lower]

    def _required(self, best: Score | None) -> Score:
        if best is None:
            raise self.rules.conflict(self.max_size, _signs_of(self.points))
        return best


def _signs_of(points: np.ndarray) -> list[int]:
    return list(map(int, np.unique(np.sign(points))))


def _found_a_score(beam: Beam) -> bool:
    """Run the quick search, and see that it ends with a score if the rules allow any."""
    search = beam.search
    with suppress(OutOfTime):
        beam.run()
        if search.may_obey(NO_ITEMS[None])[0]:
            try_points(search, NO_ITEMS, np.zeros(1))
        if search.best is None:
            items = search.rules.smallest_set(search.max_size, _signs_of(search.points))
            if items is not None:
                try_points(search, items, search.fit_set(items).coefficients[0])
    return search.best is not None


def _short_list_length(max_size: int) -> int:
    length = max_size
    while length < _MOST_SETS and comb(length + 1, max_size) <= _MOST_SETS:
        length += 1
    return length


def _short_list(beam: Beam, length: int) -> np.ndarray:
    """The items of the best score, and then those of the other good sets."""
    best = beam.search.best
    assert best is not None, "a short list follows a score"
    return np.sort(list(dict.fromkeys([*best.items, *beam.ranked_items()]))[:length]).astype(int)
