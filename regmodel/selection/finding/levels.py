"""Levels in a line, which dynamic programming cuts into groups. Merged factors and bins are both found so."""

from collections.abc import Callable, Iterator
from itertools import islice
from typing import NamedTuple

import numpy as np
from scipy.optimize import isotonic_regression

from regmodel.selection.finding.stepwise import Rest
from regmodel.selection.prior import log_choose

# Each group has so many rows.
_FEWEST_ROWS = 10
# And so many events, and so many rows without one, or its coefficient would be infinite or nearly so.
_FEWEST_EVENTS = 3
# A longer line is cut only at so many places, which bounds the work.
_MOST_CUTS = 100
# The variance of the levels' effects is taken to be at least this share of that of their noise.
_LEAST_SIGNAL = 0.1


class Levels(NamedTuple):
    """For each level that some row has: the mean of what the rest of the model leaves, and that mean's precision.

    The precision is in units of the residual variance. `shrinkage` is the share of a mean that is not noise.
    `quotas` has a line for each thing that a group needs, with the share of that need which each level meets.
    `chi_squared` is each level's part in the test that none has an effect.
    """

    names: np.ndarray
    means: np.ndarray
    precisions: np.ndarray
    shrinkage: np.ndarray
    quotas: np.ndarray
    chi_squared: np.ndarray

    @property
    def effects(self) -> np.ndarray:
        return np.asarray(self.shrinkage * self.means)

    def taking(self, places: np.ndarray) -> "Levels":
        return Levels(*(values[..., places] for values in self))


class Grouping(NamedTuple):
    """Each level's group, each group's mean, and the evidence that the search for them costs."""

    groups: np.ndarray
    heights: np.ndarray
    search_price: float


def fitted_levels(rest: Rest, names: np.ndarray, codes: np.ndarray) -> Levels:
    """The effects are fitted together with the rest of the model, by a ridge that takes them for a random sample.

    `codes` has each row's place among the `names`, or -1 if it has none.
    """
    rows, sample = rest.rows, rest.rows.sample
    dummies, gram = rows.dummies(codes, len(names))
    # Absorbed effects may swallow a level, which then has next to no say.
    precisions = np.maximum(gram.diagonal(), 1e-12 * (gram.trace() or 1.0))
    along = dummies @ rest.model.by_row
    along_one = dummies @ np.sqrt(rows.shares)
    gram -= along @ rest.inverse @ along.T + np.outer(along_one, along_one)
    totals = dummies @ rest.residuals
    variance = rest.model.variance
    # By moments: the square of a level's total is about its noise, plus its effect times its information squared.
    information = np.maximum(gram.diagonal(), 1e-9 * precisions)
    chi_squared = totals**2 / information / variance
    spread = max(chi_squared.sum() - len(totals), _LEAST_SIGNAL * len(totals)) / information.sum()
    effects = np.linalg.solve(gram + np.eye(len(gram)) / spread, totals)
    shrinkage = precisions / (precisions + 1 / spread)
    needs = [np.full(rows.n, 1 / _FEWEST_ROWS)]
    if sample.family:
        needs.extend(sample.events(rows.every) / _FEWEST_EVENTS)
    quotas = np.array([np.bincount(codes + 1, need)[1:] for need in needs])
    return Levels(names, effects / shrinkage, precisions / variance, shrinkage, quotas, chi_squared)


#: From each level's group, and each group's mean, to the evidence that the search for them costs.
Price = Callable[[Levels, np.ndarray, np.ndarray], float]


def best_grouping(
    levels: Levels, most_groups: int, price_of_a_column: float, price: Price, direction: int = 0
) -> Grouping | None:
    """The cut into two or more groups that has most evidence. With a `direction` of 1 or -1, they rise or fall."""
    best, most_evidence = None, -np.inf
    for groups in islice(_cuts(levels, _places(levels, direction)), most_groups - 1):
        totals = np.bincount(groups, levels.precisions * levels.means)
        heights = totals / np.bincount(groups, levels.precisions)
        search_price = price(levels, groups, heights)
        evidence = totals @ heights / 2 - search_price - groups[-1] * price_of_a_column
        if evidence < most_evidence:
            break
        best, most_evidence = Grouping(groups, heights, search_price), evidence
    return best


def _places(levels: Levels, direction: int) -> np.ndarray:
    """Where the line may be cut, with its two ends.

    Isotonic regression pools the neighbours that go against a direction. Groups of whole pools then all go with it.
    """
    places = np.arange(len(levels.names) + 1)
    if direction:
        places = isotonic_regression(direction * levels.means, weights=levels.precisions).blocks
    count = len(places) - 1
    return places[np.unique(np.linspace(0, count, min(count, _MOST_CUTS) + 1).round().astype(int))]


def _gains(levels: Levels, values: np.ndarray, places: np.ndarray) -> np.ndarray:
    """What the group from one place up to another adds to the log of the likelihood; minus infinity if too small."""
    lines = np.vstack([levels.precisions, levels.precisions * values, levels.quotas])
    before = np.concatenate([np.zeros((len(lines), 1)), lines.cumsum(axis=1)], axis=1)[:, places]
    precision, total, *quotas = before[:, None, :] - before[:, :, None]
    is_allowed = np.min(quotas, axis=0) >= 1 - 1e-9
    return np.where(is_allowed, total**2 / np.where(is_allowed, 2 * precision, 1), -np.inf)


def _cuts(levels: Levels, places: np.ndarray) -> Iterator[np.ndarray]:
    """Each level's group in the cut into two that stays closest to the effects; then into three, and so on."""
    count = len(levels.names)
    gains = _gains(levels, levels.effects, places)
    best, origins = gains[0], []
    while True:
        options = best[:, None] + gains
        origins.append(options.argmax(axis=0))
        best = options.max(axis=0)
        if best[-1] == -np.inf:
            return
        starts = [len(places) - 1]
        for origin in reversed(origins):
            starts.append(origin[starts[-1]])
        yield np.searchsorted(places[starts[:0:-1]], np.arange(count), side="right")


def price_of_any_order(levels: Levels, group: np.ndarray, heights: np.ndarray) -> float:
    """The degrees of freedom that the search takes, which is by how much it flatters the log-likelihood of new rows.

    By Stein's lemma they are how fast the levels' fitted values follow their own means. A level's value jumps where its
    effect crosses the border between two groups, so each border adds its jump times the density of such a crossing.
    """
    last = np.flatnonzero(np.diff(group))
    borders = (levels.effects[last] + levels.effects[last + 1]) / 2
    noise = levels.precisions**-0.5
    distances = (borders[:, None] / levels.shrinkage - levels.means) / noise
    densities = np.exp(-(distances**2) / 2) / (noise * np.sqrt(2 * np.pi))
    return float(np.abs(np.diff(heights)) @ densities.sum(axis=1))


def price_on_a_scale(levels: Levels, group: np.ndarray, heights: np.ndarray) -> float:
    """Levels that keep their order can be cut in few ways, so the search pays the log of their number."""
    return float(log_choose(len(group) - 1, group[-1]))


def price_of_slices(levels: Levels, group: np.ndarray, heights: np.ndarray) -> float:
    """How far the log of these cuts' likelihood lies above the log of the mean likelihood of as many cuts anywhere.

    That mean is the Bayes factor's own allowance for the search. At a sharp step it asks the log of the number of ways
    to cut. Along a smooth trend many cuts are about as good as the best, and it asks much less.
    """
    gains = _gains(levels, levels.means, np.arange(len(group) + 1))
    # The first line sums the likelihoods of the ways to reach each place, and the second counts them.
    steps = np.array([gains, np.where(gains > -np.inf, 0, -np.inf)])
    sums = steps[:, 0]
    for _ in range(group[-1]):
        sums = np.logaddexp.reduce(sums[:, :, None] + steps, axis=1)
    gain = np.bincount(group, levels.precisions) @ heights**2 / 2
    return float(np.clip(gain - sums[0, -1] + sums[1, -1], 0, sums[1, -1]))
