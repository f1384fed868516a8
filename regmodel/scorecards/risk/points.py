"""The best whole points for one set of items, by branch and bound.

Give the first few items their points, and fit their total beside the other items, whose coefficients stay real. No
way to give the others points has a lower loss than that fit. With every item in the total, it is the score's own loss.
"""

import numpy as np

from regmodel.scorecards.risk.newton import Tables, fit
from regmodel.scorecards.risk.rows import stacks
from regmodel.scorecards.risk.search import Score, Search

# The most beginnings of a score that are extended together.
_MOST_AT_ONCE = 64


def try_points(search: Search, items: np.ndarray, coefficients: np.ndarray) -> None:
    """Offer the search the best score in which each of these items has points. `coefficients` are their real fit."""
    table = search.rows.table(items)
    if not len(items):
        search.offer(Score(items, items, float(fit(table, np.zeros(1)).loss[0])))
        return
    # The items that matter most come first, since wrong points for them raise the bound the most.
    strength = np.abs(coefficients[1:]) * search.rows.values[items].std(axis=1)
    order = np.argsort(-np.round(strength, 6), kind="stable")
    is_used = table.trials[0] > 0
    columns = table.columns[0, np.append(0, order + 1)]
    table = Tables(columns[:, is_used], table.events[0, is_used], table.trials[0, is_used])
    _Points(search, items[order], table, coefficients[np.append(0, order + 1)]).extend(np.empty((1, 0), int))


class _Points:
    """The search within one set. A *beginning* is a row of points for its first few items."""

    def __init__(self, search: Search, items: np.ndarray, table: Tables, real_fit: np.ndarray) -> None:
        self.search = search
        self.items = items
        self.table = table
        self.real_fit = real_fit

    def extend(self, beginnings: np.ndarray) -> None:
        """Try every score that starts with one of these."""
        longer = self._with_one_more(beginnings)
        if longer.shape[1] == 1 < len(self.items):  # one item's points only set the scale, so there is no bound yet
            self.extend(longer)
            return
        loss, bound = self._fit(longer)
        if longer.shape[1] == len(self.items):
            for place in np.flatnonzero(loss < self._cutoff(longer)):
                self.search.offer(Score(self.items, longer[place], float(loss[place])))
            return
        # The likeliest beginning goes first and alone, so that its best score can rule out most of the others.
        waiting = self.search.ranking(bound)
        count = 1
        while len(waiting := waiting[bound[waiting] < self._cutoff(longer[waiting])]):
            self.extend(longer[waiting[:count]])
            waiting = waiting[count:]
            count = min(8 * count, _MOST_AT_ONCE)

    def _with_one_more(self, beginnings: np.ndarray) -> np.ndarray:
        """Each beginning with each of the next item's points, as far as the rules allow."""
        given = beginnings.shape[1] + 1
        choices = self.search.points
        longer = np.column_stack([np.repeat(beginnings, len(choices), axis=0), np.tile(choices, len(beginnings))])
        signs = np.tile(self.search.signs[self.items], (len(longer), 1))
        signs[:, :given] = np.sign(longer)
        shortfall = self.search.rules.shortfall(np.broadcast_to(self.items, signs.shape), signs)
        return longer[shortfall == 0]

    def _cutoff(self, beginnings: np.ndarray) -> np.ndarray:
        still_to_come = len(self.items) - beginnings.shape[1]
        return self.search.cutoff(len(self.items), np.abs(beginnings).sum(axis=1) + still_to_come)

    def _fit(self, beginnings: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """For each beginning, the loss of its total beside the other items, and a bound on that."""
        columns, events, trials = self.table
        given = beginnings.shape[1]
        weights = beginnings * self.search.rows.scale[self.items[:given]]
        weights /= np.abs(weights).max(axis=1, keepdims=True)
        # The total's coefficient may not be negative, so that each item's points have the sign of its effect.
        signs = np.array([0, 1, *self.search.signs[self.items[given:]]])
        # Each fit starts as near to the real one as its total allows.
        start = np.tile(np.delete(self.real_fit, np.s_[2 : given + 1]), (len(beginnings), 1))
        start[:, 1] = np.maximum(weights @ self.real_fit[1 : given + 1], 0) / (weights**2).sum(axis=1)
        cutoff = float(self.search.cutoff(len(self.items)))
        loss = np.empty(len(beginnings))
        bound = np.empty(len(beginnings))
        for part in stacks(len(beginnings), columns.size):
            self.search.check_the_time()
            totals = weights[part] @ columns[1 : given + 1]
            stacked = np.empty((len(totals), len(signs), len(trials)))
            stacked[:, 0] = 1.0
            stacked[:, 1] = totals
            stacked[:, 2:] = columns[given + 1 :]
            tables = Tables(stacked, np.broadcast_to(events, totals.shape), np.broadcast_to(trials, totals.shape))
            _, loss[part], bound[part] = fit(tables, signs, cutoff, start[part])
        return loss, bound
