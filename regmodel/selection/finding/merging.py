"""Merging the levels of a factor: they are put in a line, which dynamic programming cuts into groups."""

from collections.abc import Iterator, Mapping, Sequence
from itertools import islice
from typing import NamedTuple

import numpy as np

from regmodel.design.merged import Merged, shortened
from regmodel.design.products import Names
from regmodel.design.table import Labels, Table
from regmodel.design.terms import Factor
from regmodel.selection.finding.rows import Rows
from regmodel.selection.finding.stepwise import Part, Rest, Stepwise
from regmodel.selection.prior import PRICE_OF_A_FORM, log_choose

# Each group has so many rows.
_FEWEST_ROWS = 10
# And so many events, and so many rows without one, or its coefficient would be infinite or nearly so.
_FEWEST_EVENTS = 3
# A level with fewer rows is rare.
_RARE = 5
# A longer line is cut only at so many places, which bounds the work.
_MOST_CUTS = 100
#: A factor with more dummies is slow to fit, so it is only ever tried merged.
WIDEST_WHOLE = 100
# The variance of the levels' effects is taken to be at least this share of that of their noise.
_LEAST_SIGNAL = 0.1


class Levels(NamedTuple):
    """For each level that some row has: the mean of what the rest of the model leaves, and that mean's precision.

    The precision is in units of the residual variance. `shrinkage` is the share of a mean that is not noise.
    `quotas` has a line for each thing that a group needs, with the share of that need which each level meets.
    """

    names: np.ndarray
    means: np.ndarray
    precisions: np.ndarray
    shrinkage: np.ndarray
    quotas: np.ndarray

    @property
    def effects(self) -> np.ndarray:
        return np.asarray(self.shrinkage * self.means)

    def taking(self, places: np.ndarray) -> "Levels":
        return Levels(*(values[..., places] for values in self))


def best_merging(model: Stepwise, whole: Sequence[Factor], most_groups: int, names: Names) -> dict[str, Part | None]:
    """The changes that give a factor its best form. `whole` has its detached levels, and last the factor itself."""
    factor = whole[-1]
    rest = model.without(factor.name)
    choices = [rest.alone]
    trials = [
        rest.trial(part, rest.price_of(part.terms[0]) + part.search_price)
        for part in _merged(rest, factor, most_groups, names)
    ]
    best = max(trials, key=lambda trial: trial.evidence, default=None)
    if best is not None and rest.wins(best, choices):
        choices.append(best)
    if factor.width <= WIDEST_WHOLE and (factor.name in model.parts or len(choices) > 1):
        part = Part.of(rest.rows, *whole)
        trial = rest.trial(part, rest.price(len(part.columns), len(part.columns)))
        is_best = len(choices) == 1 or trial.evidence > choices[-1].evidence
        if is_best and (not has_rare_levels(factor, rest.rows) or rest.wins_when_left_out(trial, choices)):
            choices.append(trial)
    return {factor.name: choices[-1].part}


def has_rare_levels(factor: Factor, rows: Rows) -> bool:
    """Whether some level has fewer than five rows. Its dummy follows any odd one, which passes for evidence."""
    codes = rows.sample.table.labels[factor.source].codes
    counts = np.bincount(codes[codes >= 0])
    return bool(((counts > 0) & (counts < _RARE)).any())


def _merged(rest: Rest, factor: Factor, most_groups: int, names: Names) -> Iterator[Part]:
    """The grouping with most evidence, if there is one that merges anything.

    Missing values that are guessed have a share in each group. They are tried with and without a dummy besides.
    """
    levels = _levels(rest, factor)
    if levels is None:
        return
    column = rest.rows.sample.table.labels[factor.source]
    levels = levels.taking(_line(levels, column.levels if column.is_ordered else ()))
    group, most_evidence, search_price = None, -np.inf, 0.0
    for cut in islice(_cuts(levels), most_groups - 1):
        totals = np.bincount(cut, levels.precisions * levels.means)
        heights = totals / np.bincount(cut, levels.precisions)
        freedom = _freedom_on_a_scale(cut) if column.is_ordered else _freedom(levels, cut, heights)
        evidence = totals @ heights / 2 - freedom - cut[-1] * rest.model.price_of_a_column
        if evidence < most_evidence:
            break
        group, most_evidence, search_price = cut, evidence, freedom
    if group is None or group[-1] + 1 == len(group):
        return
    rows = dict(zip(levels.names.tolist(), levels.quotas[0].tolist(), strict=True))
    groups = [_in_order(levels.names[group == place].tolist(), column, rows) for place in range(group[-1] + 1)]
    reference = groups.pop(int(np.bincount(group, levels.quotas[0]).argmax()))
    yield Part.found(rest.rows, Merged.of(factor, reference, groups, names.copy()), search_price)
    if factor.source in rest.rows.sample.table.fills and factor.gap and factor.gap not in column.levels:
        yield Part.found(rest.rows, Merged.of(factor, reference, [*groups, [factor.gap]], names.copy()), search_price)


def _in_order(levels: list[str], column: Labels, rows: Mapping[str, float]) -> list[str]:
    """In the column's own order. But where a name has room for only some of them, those with most rows come first."""
    own = set(levels)
    levels = [*(level for level in column.levels if level in own), *own.difference(column.levels)]
    if column.is_ordered or shortened(levels) == ", ".join(levels):
        return levels
    return sorted(levels, key=lambda level: -rows[level])


def _levels(rest: Rest, factor: Factor) -> Levels | None:
    """The effects are fitted together with the rest of the model, by a ridge that takes them for a random sample.

    None if they are so small that not even two groups could pay for themselves.
    """
    rows, sample = rest.rows, rest.rows.sample
    names, codes = _codes(factor, sample.table)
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
    chi_squared = np.sum(totals**2 / information) / variance
    if chi_squared / 2 < rest.price(1, 1) + PRICE_OF_A_FORM:
        return None
    spread = max(chi_squared - len(totals), _LEAST_SIGNAL * len(totals)) / information.sum()
    effects = np.linalg.solve(gram + np.eye(len(gram)) / spread, totals)
    shrinkage = precisions / (precisions + 1 / spread)
    needs = [np.full(rows.n, 1 / _FEWEST_ROWS)]
    if sample.link:
        needs.append((sample.y > 0) / _FEWEST_EVENTS)
    if sample.classes:
        needs.append((sample.y == 0) / _FEWEST_EVENTS)
    quotas = np.array([np.bincount(codes + 1, need)[1:] for need in needs])
    return Levels(names, effects / shrinkage, precisions / variance, shrinkage, quotas)


def _codes(factor: Factor, table: Table) -> tuple[np.ndarray, np.ndarray]:
    """The levels that some row has, and each row's place among them. That is -1 where a missing value is guessed."""
    column = table.labels[factor.source]
    if_missing = factor.gap or factor.reference
    names = list(dict.fromkeys([*column.levels, if_missing]))
    codes = column.codes
    if factor.source not in table.fills:
        codes = np.where(codes < 0, names.index(if_missing), codes)
    is_present = np.bincount(codes + 1, minlength=len(names) + 1)[1:] > 0
    return np.array(names, object)[is_present], np.append(np.cumsum(is_present) - 1, -1)[codes]


def _line(levels: Levels, scale: tuple[str, ...]) -> np.ndarray:
    """The levels in the order of their effects, or of their `scale`."""
    if not scale:
        return np.argsort(levels.effects, kind="stable")
    line = np.arange(len(levels.names))
    if levels.names[-1] in scale or len(line) == 1:
        return line
    # The level for missing values has no place on the scale, so it goes beside the level that is most like it.
    return np.insert(line[:-1], np.abs(levels.effects[:-1] - levels.effects[-1]).argmin(), line[-1])


def _cuts(levels: Levels) -> Iterator[np.ndarray]:
    """Each level's group in the cut into two that stays closest to the effects; then into three, and so on."""
    count = len(levels.names)
    places = np.unique(np.linspace(0, count, min(count, _MOST_CUTS) + 1).round().astype(int))
    lines = np.vstack([levels.precisions, levels.precisions * levels.effects, levels.quotas])
    before = np.concatenate([np.zeros((len(lines), 1)), lines.cumsum(axis=1)], axis=1)[:, places]
    precision, total, *quotas = before[:, None, :] - before[:, :, None]  # of the levels from one place up to another
    is_allowed = np.min(quotas, axis=0) >= 1 - 1e-9
    gains = np.where(is_allowed, total**2 / np.where(is_allowed, 2 * precision, 1), -np.inf)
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


def _freedom(levels: Levels, group: np.ndarray, heights: np.ndarray) -> float:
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


def _freedom_on_a_scale(group: np.ndarray) -> float:
    """Levels that keep their order can be cut in few ways, so the search pays the log of their number."""
    return float(log_choose(len(group) - 1, group[-1]))
