"""The test rows that the user chooses: by a mask, or from some time on."""

from typing import Any

import numpy as np
import pandas as pd

from regmodel.design.dates import Times, read_times
from regmodel.design.keys import Key, likely_keys
from regmodel.design.table import distinct
from regmodel.design.values import level_name
from regmodel.errors import RegmodelError, listing

_MEANS_TEST = dict.fromkeys(["true", "1", "yes", "test"], True) | dict.fromkeys(["false", "0", "no", "train"], False)


def marked_rows(key: Key) -> np.ndarray:
    """For each row of X, whether a mask marks it as a test row."""
    codes, values = distinct(key.column)
    meanings = [_MEANS_TEST.get(level_name(value).lower().removesuffix(".0")) for value in values]
    is_clear = np.array([*(meaning is not None for meaning in meanings), False])[codes]
    if not is_clear.all():
        first = int(np.argmin(is_clear))
        raise RegmodelError(
            f"The test rows must be marked in every row, and {key.title('mask')} has {str(key.column.iloc[first])!r} "
            f"in row {key.column.index[first]}. Give True and False, 1 and 0, yes and no, or test and train."
        )
    return np.array(meanings, bool)[codes]


def only_dates(frame: pd.DataFrame) -> Key:
    """The one column or index of dates, which `test_from` refers to if no time was given."""
    keys = [key for key in likely_keys(frame, ())[1] if not key.needs_a_panel]
    if len(keys) == 1:
        return keys[0]
    found = f"X has dates in {listing(key.name for key in keys)}" if keys else "X has no column of dates"
    raise RegmodelError(f"test_from is a time, and {found}. Name the column of times with time= (--time COL).")


def rows_from(first: Any, key: Key, times: Times) -> np.ndarray:
    """For each row of X, whether its time is `first` or later. `times` are those of the key's column."""
    codes, values = distinct(key.column)
    names = [level_name(value) for value in values]
    if level_name(first) in names:  # which is the only way to place an ordered level
        return np.asarray(times.values >= times.values[np.argmax(codes == names.index(level_name(first)))])
    if times.is_ranks or np.ndim(first):
        raise RegmodelError(f"test_from must be one of the times of {key.title('time')}, such as {names[-1]!r}.")
    start = read_times(pd.Series([first], name=key.name), "test_from", times.is_dated, times.day_first)
    if start.is_dated != times.is_dated or not np.isfinite(start.values[0]):
        wanted = "a date, such as 2024-01-31" if times.is_dated else "a number"
        raise RegmodelError(f"test_from must be {wanted}, as the times of {key.title('time')} are, and not {first!r}.")
    return np.asarray(times.values >= start.values[0])
