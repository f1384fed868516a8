"""Merging the levels of a factor: they are put in a line, which dynamic programming cuts into groups."""

from collections.abc import Iterator, Mapping, Sequence

import numpy as np

from regmodel.design.merged import Merged, shortened
from regmodel.design.products import Names
from regmodel.design.table import Labels, Table
from regmodel.design.terms import Factor
from regmodel.selection.finding.levels import Levels, best_grouping, fitted_levels, price_of_any_order, price_on_a_scale
from regmodel.selection.finding.rows import Rows
from regmodel.selection.finding.stepwise import Part, Rest, Stepwise
from regmodel.selection.prior import PRICE_OF_A_FORM

# A level with fewer rows is rare.
_RARE = 5
#: A factor with more dummies is slow to fit, so it is only ever tried merged.
WIDEST_WHOLE = 100


def best_merging(
    model: Stepwise, whole: Sequence[Factor], direction: int, most_groups: int, names: Names
) -> dict[str, Part | None]:
    """The changes that give a factor its best form. `whole` has its detached levels, and last the factor itself."""
    factor = whole[-1]
    rest = model.without(factor.name)
    choices = [rest.alone]
    trials = [
        rest.trial(part, rest.price_of(part.terms[0]) + part.search_price)
        for part in _merged(rest, factor, direction, most_groups, names)
    ]
    best = max(trials, key=lambda trial: trial.evidence, default=None)
    if best is not None and rest.wins(best, choices):
        choices.append(best)
    if factor.width <= WIDEST_WHOLE and (factor.name in model.parts or len(choices) > 1):
        part = Part.of(rest.rows, *whole)
        trial = rest.trial(part, rest.price(len(part.columns), len(part.columns)))
        # The trial ignores any direction, and so would flatter the whole factor.
        is_best = len(choices) == 1 or (not direction and trial.evidence > choices[-1].evidence)
        if is_best and (not has_rare_levels(factor, rest.rows) or rest.wins_when_left_out(trial, choices)):
            choices.append(trial)
    return {factor.name: choices[-1].part}


def has_rare_levels(factor: Factor, rows: Rows) -> bool:
    """Whether some level has fewer than five rows. Its dummy follows any odd one, which passes for evidence."""
    codes = rows.sample.table.labels[factor.source].codes
    counts = np.bincount(codes[codes >= 0])
    return bool(((counts > 0) & (counts < _RARE)).any())


def _merged(rest: Rest, factor: Factor, direction: int, most_groups: int, names: Names) -> Iterator[Part]:
    """The grouping with most evidence, if there is one that merges anything.

    Missing values that are guessed have a share in each group. They are tried with and without a dummy besides.
    """
    levels = fitted_levels(rest, *_codes(factor, rest.rows.sample.table))
    if levels.chi_squared.sum() / 2 < rest.price(1, 1) + PRICE_OF_A_FORM:  # not even two groups could pay their way
        return
    column = rest.rows.sample.table.labels[factor.source]
    levels = levels.taking(_line(levels, column.levels if column.is_ordered else ()))
    price = price_on_a_scale if column.is_ordered else price_of_any_order
    grouping = best_grouping(levels, most_groups, rest.model.price_of_a_column, price, direction)
    if grouping is None or len(grouping.heights) == len(levels.names):
        return
    group, _, search_price = grouping
    rows = dict(zip(levels.names.tolist(), levels.quotas[0].tolist(), strict=True))
    group_of = dict(zip(levels.names.tolist(), group.tolist(), strict=True))
    if direction:
        group_of |= _beside_their_neighbours(group_of, column.levels)
    members = ([level for level in group_of if group_of[level] == place] for place in range(group[-1] + 1))
    groups = [_in_order(own, column, rows) for own in members]
    reference = groups.pop(int(np.bincount(group, levels.quotas[0]).argmax()))
    yield Part.found(rest.rows, Merged.of(factor, reference, groups, names.copy()), search_price)
    if factor.source in rest.rows.sample.table.fills and factor.gap and factor.gap not in column.levels:
        yield Part.found(rest.rows, Merged.of(factor, reference, [*groups, [factor.gap]], names.copy()), search_price)


def _beside_their_neighbours(group_of: Mapping[str, int], scale: Sequence[str]) -> dict[str, int]:
    """A level that no row has joins the one before it. In the reference group it could break the order."""
    groups = np.maximum.accumulate([group_of.get(level, 0) for level in scale])
    return dict(zip(scale, groups.tolist(), strict=True))


def _in_order(levels: list[str], column: Labels, rows: Mapping[str, float]) -> list[str]:
    """In the column's own order. But where a name has room for only some of them, those with most rows come first."""
    own = set(levels)
    levels = [*(level for level in column.levels if level in own), *own.difference(column.levels)]
    if column.is_ordered or shortened(levels) == ", ".join(levels):
        return levels
    return sorted(levels, key=lambda level: -rows[level])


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
