"""The columns that say which rows belong together, and in what order: groups and times."""

import re
from collections.abc import Collection, Iterator
from dataclasses import replace
from functools import cache
from string import digits
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from regmodel.design.calendar import Clock
from regmodel.design.dates import Times, holds_dates
from regmodel.design.roles import DATE_WORDS, FEWEST_FOUND, OWNER, PLACE, hints_at_id, is_named_as_id
from regmodel.design.sample import Sample
from regmodel.design.table import to_labels
from regmodel.design.vectors import named_or_given, own_column
from regmodel.errors import RegmodelError

# A name such as "school" or "PID" may be that of a predictor. It then takes this many values, or equal counts of each.
_FEWEST_UNDER_A_HINT = 10
# In a panel, a column with such a name is tried as the time.
_PERIOD = re.compile("year|yr|period|wave", re.IGNORECASE)
# Numbers are ids or dates only by their name. A search for this spares a wide table a look at each column.
_HINT = re.compile("|".join(["id", OWNER, PLACE, _PERIOD.pattern, *sorted(DATE_WORDS)]), re.IGNORECASE)


class Key(NamedTuple):
    """`name` is that of X's column or index, or "" for an array. One that `needs_a_panel` is a time only in one."""

    name: str
    column: pd.Series
    needs_a_panel: bool = False

    def title(self, role: str) -> str:
        return repr(self.name) if self.name else f"the {role}"


class GroupKey(NamedTuple):
    """`codes` has a value for each row of X."""

    name: str
    codes: np.ndarray


class TimeKey(NamedTuple):
    """`times` has a value for each row of X."""

    name: str
    times: Times


def with_keys(sample: Sample, groups: GroupKey | None, time: TimeKey | None) -> Sample:
    """The sample with these groups and times, and sorted by the times."""
    layout = sample.layout
    if groups:
        layout = replace(layout, groups=group_numbers(groups.codes[sample.positions]), group_name=groups.name)
    if not time:
        return replace(sample, layout=layout)
    times = time.times.values[sample.positions]
    clock = Clock.of(times, "" if time.times.is_ranks else time.name, time.times.is_dated, time.times.day_first)
    layout = replace(layout, ticks=clock.ticks(times), time_name=time.name, clock=clock)
    sample = replace(sample, layout=layout, table=replace(sample.table, times=times))
    return sample.reordered(np.argsort(times, kind="stable"))


def given_key(given: Any, role: str, frame: pd.DataFrame, X: Any) -> Key:
    """What the user gave as the groups or the time: a column's name, an index level's name, or the values."""
    if isinstance(given, str) and given not in frame.columns and given in frame.index.names:
        return Key(given, pd.Series(frame.index.get_level_values(given)))
    if isinstance(given, list | tuple) and len(given) != len(frame) and set(map(str, given)) <= set(frame.columns):
        raise RegmodelError(f"{role} takes one column, not a list of them. Join them into one, and give that.")
    return Key(own_column(given, frame), named_or_given(given, role, frame, X))


def group_codes(column: pd.Series) -> np.ndarray:
    """A number for each row's group, in the order of the labels, and NaN for a missing value."""
    if column.dtype.kind in "iufbMm":
        codes = pd.factorize(column, sort=True)[0]
    else:
        # By name, so that the same groups get the same folds as text and as a category.
        codes = to_labels(column.astype(object), read_marks=True).codes
    return np.where(codes < 0, np.nan, codes)


def group_numbers(codes: np.ndarray) -> np.ndarray:
    """The codes renumbered from 0, with no number skipped. A row with no group is one of its own."""
    own_groups = -1.0 - np.arange(len(codes))
    return np.asarray(pd.factorize(np.where(np.isnan(codes), own_groups, codes), sort=True)[0])


def likely_keys(frame: pd.DataFrame, taken: Collection[str]) -> tuple[list[Key], list[Key]]:
    """The columns and levels of the index that are named as ids and repeat, and those that hold dates."""
    ids, dates = [], []
    for name, column in _suspects(frame, taken):
        if holds_dates(name, column):
            dates.append(Key(name, column))
        elif _PERIOD.fullmatch(name) and column.dtype.kind in "iuf":
            dates.append(Key(name, column, needs_a_panel=True))
        elif _could_be_id(name, column):
            ids.append(Key(name, column))
    return ids, dates


def _suspects(frame: pd.DataFrame, taken: Collection[str]) -> Iterator[tuple[str, pd.Series]]:
    """The columns that are not `taken` and could be ids or dates, and the levels of any index that the user set."""
    has_hint = cache(_HINT.search)  # the names of a wide table mostly differ in a last number
    for name, dtype in zip(frame.columns.tolist(), frame.dtypes.tolist(), strict=True):
        if name not in taken and (dtype.kind not in "iufbc" or has_hint(name.rstrip(digits))):
            yield name, frame[name]
    if isinstance(frame.index, pd.RangeIndex):
        return
    for level, name in enumerate(frame.index.names):
        if name not in frame.columns and name not in taken:
            yield "index" if name is None else str(name), pd.Series(frame.index.get_level_values(level))


def _could_be_id(name: str, column: pd.Series) -> bool:
    """A name is a hint, and the values decide: they must be whole, repeat, and not be few."""
    is_coded_place = column.dtype.kind in "iuf" and bool(re.fullmatch(PLACE, name, re.IGNORECASE))
    if not (is_named_as_id(name) or hints_at_id(name) or is_coded_place):
        return False
    counts = column.value_counts(sort=False)
    counts = counts[counts > 0]
    has_fractions = column.dtype.kind == "f" and bool((column.dropna() % 1).any())
    if has_fractions or not FEWEST_FOUND <= len(counts) < column.count():
        return False
    if is_named_as_id(name) or len(counts) >= _FEWEST_UNDER_A_HINT:
        return True
    return counts.nunique() == 1 and all(re.search(r"\d", str(value)) for value in counts.index)


def may_measure(key: Key) -> bool:
    """Whether a likely id could be an amount, as employee_num can. An amount seldom has equal counts of each value."""
    is_number = key.column.dtype.kind in "iuf"
    return is_number and not is_named_as_id(key.name) and key.column.value_counts(sort=False).nunique() > 1
