"""Bins of a numeric column. Its narrow slices are the levels of an ordered factor, and are merged as those are."""

from collections.abc import Iterator

import numpy as np

from regmodel.design.bins import Bins, round_cuts
from regmodel.design.missing import indicator_name
from regmodel.design.products import Names
from regmodel.design.terms import Numeric
from regmodel.selection.finding.levels import Grouping, Levels, best_grouping, fitted_levels, price_of_slices
from regmodel.selection.finding.stepwise import Part, Rest, Stepwise

# The column is first cut into about so many slices of equal size.
_SLICES = 40
# Each bin has this share of the rows that have a value, which is the custom in credit scoring.
_LEAST_SHARE = 0.05


def best_binning(
    model: Stepwise, column: Numeric, is_wanted: bool, direction: int, most_bins: int, names: Names
) -> dict[str, Part | None]:
    """The changes that put a column's bins in the place of its slope, and of the indicator of its missing values.

    A column that `is_wanted`, as the first choice held it, gets any bins that fit. Another must earn them.
    """
    gone = [key for key in (column.name, indicator_name(column.name)) if key in model.parts]
    rest = model.without(*gone)
    for part in _binned(rest, column, direction, most_bins, names):
        trial = rest.trial(part, rest.price_of(part.terms[0]) + part.search_price)
        if trial.price == np.inf:
            continue
        if is_wanted or (trial.evidence > 0 and rest.wins_when_left_out(trial, [rest.alone])):
            return dict.fromkeys(gone) | {column.name: part}
    return {column.name: None}


def _binned(rest: Rest, column: Numeric, direction: int, most_bins: int, names: Names) -> Iterator[Part]:
    """The cuts with most evidence. Missing values get a bin of their own if they are enough, and then share one."""
    values = rest.rows.sample.table.number(column.source)
    is_known = np.isfinite(values)
    cuts = round_cuts(values[is_known], _SLICES) if is_known.any() else np.empty(0)
    if not len(cuts):
        return
    # The slices come first, and then any missing values.
    codes = np.where(is_known, np.searchsorted(cuts, values, side="right"), len(cuts) + 1)
    present, codes = np.unique(codes, return_inverse=True)
    levels = fitted_levels(rest, present, codes)
    slices = levels.taking(np.flatnonzero(present <= len(cuts)))
    shares = np.bincount(codes[is_known]) / is_known.sum()
    # Where one value has nearly every row, the rest may be rare, as a level may.
    below = shares.cumsum()
    least_share = min(_LEAST_SHARE, np.minimum(below, 1 - below).max() or _LEAST_SHARE)
    grouping = _best_cuts(rest, slices, shares, least_share, direction, most_bins)
    if grouping is None:
        return
    first_slices = slices.names[np.flatnonzero(np.diff(grouping.groups)) + 1]
    reference = int(np.bincount(grouping.groups, shares).argmax())
    for if_missing in _bins_for_missing_values(column, levels, grouping.heights, reference, is_known.all()):
        term = Bins.of(column.source, cuts[first_slices - 1].tolist(), reference, if_missing, names.copy())
        yield Part.found(rest.rows, term, grouping.search_price)


def _best_cuts(
    rest: Rest, slices: Levels, shares: np.ndarray, least_share: float, direction: int, most_bins: int
) -> Grouping | None:
    """Each bin needs its rows and its events. If no cut leaves events on both sides, the rows are enough."""
    # Along a smooth trend one more bin always gains a little. BIC's price keeps a card short as the rows grow.
    price_of_a_bin = max(rest.model.price_of_a_column, np.log(rest.rows.outcomes) / 2)
    for needs in (slices.quotas, slices.quotas[:1]):
        levels = slices._replace(quotas=np.vstack([needs, shares / least_share]))
        grouping = best_grouping(levels, most_bins, price_of_a_bin, price_of_slices, direction)
        if grouping is not None:
            return grouping
    return None


def _bins_for_missing_values(
    column: Numeric, levels: Levels, heights: np.ndarray, reference: int, is_complete: bool
) -> list[int | None]:
    """The choices, best first. Where no row shows what a missing value means, it joins the bin with most rows."""
    if not column.takes_missing:
        return [None]
    if is_complete:
        return [reference]
    nearest = int(np.abs(heights - levels.effects[-1]).argmin())
    can_stand_alone = levels.quotas[:, -1].min() >= 1 - 1e-9
    return [len(heights), nearest] if can_stand_alone else [nearest]
