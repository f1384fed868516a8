"""What the arguments of a fit say of its rows: their groups, times and absorbed factors, and which are to test."""

from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from regmodel.design.absorbing import absorbed_factors
from regmodel.design.dates import Times, read_times
from regmodel.design.given import Given
from regmodel.design.keys import GroupKey, Key, TimeKey, given_key, group_codes
from regmodel.design.own_test_rows import marked_rows, only_dates, rows_from
from regmodel.design.set_aside import SetAside
from regmodel.design.table import Labels
from regmodel.errors import RegmodelError
from regmodel.model.loss import Loss
from regmodel.options import Options


class GivenKeys(NamedTuple):
    """Each has a value for every row of X. `aside` has their columns, which are no predictors."""

    groups: GroupKey | None
    time: TimeKey | None
    absorbed: dict[str, Labels]
    is_test: np.ndarray | None
    aside: SetAside


def given_keys(given: Given, frame: pd.DataFrame, offered: set[str], loss: Loss, options: Options) -> GivenKeys:
    """`frame` is X, and `offered` holds the columns that the user wants as predictors."""
    _require_one_choice_of_test_rows(given, options)
    absorbed = absorbed_factors(given.absorb, frame, given.X)
    if absorbed and not loss.is_quadratic:
        raise RegmodelError(
            f"absorb is for least squares, and not for loss={loss.name!r}. Set loss='ls' (--loss ls); or give the "
            "factor as the groups (--groups), or Include it as a category (--categorical, --include)."
        )
    groups = _groups(next(iter(absorbed), None) if given.groups is None else given.groups, frame, given.X)
    time_column = _time_column(given, frame)
    time = time_column and TimeKey(time_column.name, _times(time_column, given.time))

    reasons = reasons_of(groups, time, frame, offered)
    reasons |= {name: "it is absorbed" for name in absorbed if name in frame.columns}
    is_test = None
    if given.test is not None:
        mask = given_key(given.test, "test", frame, given.X)
        is_test = marked_rows(mask)
        reasons |= {mask.name: "it marks the test rows"} if mask.name in frame.columns else {}
    elif given.test_from is not None and time_column and time:
        is_test = rows_from(given.test_from, time_column, time.times)

    required = {
        "the column of groups": groups.codes if groups and groups.name not in absorbed else None,
        "the time": time.times.values if time else None,
    }
    required |= {f"the absorbed {name!r}": np.where(own.codes < 0, np.nan, 0) for name, own in absorbed.items()}
    return GivenKeys(groups, time, absorbed, is_test, SetAside(reasons, required))


def reasons_of(groups: GroupKey | None, time: TimeKey | None, frame: pd.DataFrame, offered: set[str]) -> dict[str, str]:
    """Why these columns are no predictors. The time may be one too, if it is `offered`."""
    reasons = {}
    if groups and groups.name in frame.columns:
        reasons[groups.name] = "it marks the groups"
    if time and time.name in frame.columns and time.name not in offered:
        reasons[time.name] = "it is the time"
    return reasons


def _require_one_choice_of_test_rows(given: Given, options: Options) -> None:
    is_given = {
        "test": given.test is not None,
        "test_from": given.test_from is not None,
        "test_size": options.test_size != "auto",
    }
    names = [name for name in is_given if is_given[name]]
    if len(names) > 1:
        raise RegmodelError(f"Both {names[0]} and {names[1]} choose the test rows. Give only one of them.")


def _groups(groups: Any, frame: pd.DataFrame, X: Any) -> GroupKey | None:
    if groups is None or groups is False:
        return None
    key = given_key(groups, "groups", frame, X)
    return GroupKey(key.name, group_codes(key.column))


def _time_column(given: Given, frame: pd.DataFrame) -> Key | None:
    time = given.time
    if given.test_from is not None and time is False:
        raise RegmodelError("test_from is a time, so the rows need one. Name it with time= (--time COL).")
    if given.test_from is not None and time is None:
        return only_dates(frame)
    if time is None or time is False:
        return None
    if time is True:
        return Key("", pd.Series(np.arange(1.0, len(frame) + 1)))
    return given_key(time, "time", frame, given.X)


def _times(key: Key, time: Any) -> Times:
    if time is True:
        return Times(key.column.to_numpy())
    return read_times(key.column, key.title("time")).certain(key.title("time"))
