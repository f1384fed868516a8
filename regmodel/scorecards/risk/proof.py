"""The proof: a branch and bound over sets of items.

Whole points fit no better than real coefficients, and fewer items fit no better than more. So the real fit of some
items is a bound on every score that uses only those. A branch holds some items, and may add any of its candidates.
Its strongest candidate is first held and then dropped, and so on until the fit of what is left cannot beat the best.
"""

import numpy as np

from regmodel.scorecards.risk.newton import Fits
from regmodel.scorecards.risk.points import try_points
from regmodel.scorecards.risk.rows import joined
from regmodel.scorecards.risk.search import NO_ITEMS, OutOfTime, Search

# With up to this many candidates, the last two places of a score are filled in one step.
_MOST_TO_PAIR = 150
# A fit of more items than this is slow, and too close to the rows to rule anything out.
_MOST_FOR_A_BOUND = 300


def prove(search: Search, candidates: np.ndarray) -> float:
    """Find the best score of these items. Returns a loss that none is below, which is lower if the time ran out."""
    tree = _Tree(search)
    try:
        tree.branch(NO_ITEMS, search.fit_set(NO_ITEMS).coefficients[0], candidates, np.zeros(len(search.signs) + 1))
    except OutOfTime:
        return tree.bound
    return np.inf


class _Tree:
    def __init__(self, search: Search) -> None:
        self.search = search
        #: Of all the sets that have not been ruled out yet.
        self.bound = 0.0

    def branch(self, held: np.ndarray, coefficients: np.ndarray, candidates: np.ndarray, guess: np.ndarray) -> None:
        """Try every set that adds candidates to the `held` items, whose real fit has these `coefficients`.

        `guess` has a coefficient for every item and lastly the intercept, from which the wide fits start.
        """
        search = self.search
        room = search.max_size - len(held)
        candidates = candidates[search.may_obey(joined(held, candidates[:, None]), candidates)]
        if not room or not len(candidates):
            return
        if not len(held):
            self.bound, guess = self._wide_fit(candidates, np.inf, guess, is_for_the_gap=True)
        if room == 1 or (room == 2 and len(candidates) <= _MOST_TO_PAIR):
            self._try_added(held, coefficients, candidates[:, None])
            if room == 2:
                self._try_added(held, coefficients, self._pairs(held, candidates, guess))
            return

        singles = search.fit_sets(held, coefficients, candidates[:, None])
        self._try_sets(joined(held, candidates[:, None]), singles)
        order = search.ranking(singles.loss)
        candidates = candidates[order]
        for place in range(len(candidates) - 1):
            search.check_the_time()
            if place:
                cutoff = float(search.cutoff(len(held) + 2))
                bound, guess = self._wide_fit(np.append(held, candidates[place:]), cutoff, guess, not len(held))
                if bound >= cutoff:
                    return
                if not len(held):
                    self.bound = max(self.bound, bound)
            more = np.append(held, candidates[place])
            self.branch(more, singles.coefficients[order[place]], candidates[place + 1 :], guess)

    def _wide_fit(
        self, items: np.ndarray, cutoff: float, guess: np.ndarray, is_for_the_gap: bool = False
    ) -> tuple[float, np.ndarray]:
        """A bound on every score of these items, and the guess for the next such fit."""
        if len(items) > _MOST_FOR_A_BOUND:
            return 0.0, guess
        places = np.append(-1, items)
        # A fit that gets below the cutoff can rule nothing out. It goes on only where its bound gives the gap.
        fitted = self.search.fit_set(items, cutoff, guess[places], enough=0.0 if is_for_the_gap else cutoff)
        guess = guess.copy()
        guess[places] = fitted.coefficients[0]
        return float(fitted.bound[0]), guess

    def _pairs(self, held: np.ndarray, candidates: np.ndarray, guess: np.ndarray) -> np.ndarray:
        """The pairs of candidates that could complete the best score. The candidates come strongest first."""
        first, second = np.triu_indices(len(candidates), 1)
        # Tables of patterns are so quick to fit that a bound would cost more than it saves.
        if not self.search.rows.has_few_patterns(len(held) + 2):
            cutoff = float(self.search.cutoff(len(held) + 2))
            dropped = 2
            while dropped < len(candidates) / 2:
                bound, guess = self._wide_fit(np.append(held, candidates[dropped:]), cutoff, guess)
                if bound >= cutoff:
                    first, second = first[first < dropped], second[first < dropped]
                    break
                dropped *= 2
        return np.column_stack([candidates[first], candidates[second]])

    def _try_added(self, held: np.ndarray, coefficients: np.ndarray, added: np.ndarray) -> None:
        """Try the held items with each row of `added`."""
        added = added[self.search.may_obey(joined(held, added))]
        cutoff = float(self.search.cutoff(len(held) + added.shape[1]))
        self._try_sets(joined(held, added), self.search.fit_sets(held, coefficients, added, cutoff))

    def _try_sets(self, sets: np.ndarray, fits: Fits) -> None:
        """Try whole points for each set whose real fit could beat the best score."""
        search = self.search
        hopeful = np.flatnonzero(fits.bound < search.cutoff(sets.shape[1]))
        hopeful = hopeful[search.may_obey(sets[hopeful])]
        for place in hopeful[search.ranking(fits.bound[hopeful])]:
            if fits.bound[place] < search.cutoff(sets.shape[1]):
                try_points(search, sets[place], fits.coefficients[place])
