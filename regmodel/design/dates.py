"""Times as people write them, turned into numbers that sort."""

import re
from typing import NamedTuple

import numpy as np
import pandas as pd

from regmodel.design.roles import DATE, DATE_WORDS, WEEKDAY, WORD, Role, role_of_numbers
from regmodel.design.table import DATE_TYPES, distinct
from regmodel.design.values import is_missing, level_name, parse_number
from regmodel.errors import RegmodelError

_PERIOD = re.compile(r"(\d{4})[-/ ]?([qwm]) ?(\d\d?)|(q)([1-4])[-/ ]?(\d{4})", re.IGNORECASE)
_SHORT = re.compile(r"(\d\d?)([-/.])(\d\d?)[-/.](\d{4}|\d\d)(?!\d),?(.*)")
_DECORATION = re.compile(rf"^{WEEKDAY}|(?<=\d\.) (?=\d)", re.IGNORECASE)
_MONTH_AND_YEAR = re.compile(r"([a-z]{3,9})\.?[- ]?(\d\d)", re.IGNORECASE)
_DAYS_A_PERIOD = {"q": 91.3, "m": 30.44, "w": 7}
# A year of two digits is in this century if it is below this, as POSIX has it.
_PIVOT = 69


class Times(NamedTuple):
    """NaN is a gap. With `is_dated` the values are seconds since 1970.

    Where the parts of a date could be read in ways that give other orders, `otherwise` has those readings, and
    `example` is a cell that shows it.
    """

    values: np.ndarray
    is_dated: bool = False
    otherwise: tuple[np.ndarray, ...] = ()
    example: str = ""

    def certain(self, title: str) -> "Times":
        if self.otherwise:
            raise RegmodelError(
                f"The dates of {title}, such as {self.example!r}, can be read with the day first, or with the month "
                "or the year first, and the order of the rows depends on which. Write them as 2024-01-31, or as a "
                "date dtype."
            )
        return self


def holds_dates(name: str, column: pd.Series) -> bool:
    if column.dtype.kind in "iuf":
        return role_of_numbers(name, column.to_numpy(float, na_value=np.nan)) is Role.DATE
    if column.dtype.kind == "M" or isinstance(column.dtype, pd.PeriodDtype):
        return True
    cells = [level_name(cell) for cell in column.iloc[:: len(column) // 50 + 1].dropna().tolist()]
    if not (cells := [cell for cell in cells if not is_missing(cell)]):
        return False
    if all(map(str.isdecimal, cells)):
        return role_of_numbers(name, np.array(cells, float)) is Role.DATE
    is_named = (WORD.findall(name) or [""])[-1].lower() in DATE_WORDS
    looks = (
        DATE.fullmatch(cell) or _PERIOD.fullmatch(cell) or (is_named and re.search(r"\d\d", cell)) for cell in cells
    )
    return sum(map(bool, looks)) >= 0.8 * len(cells)


def read_times(column: pd.Series, title: str) -> Times:
    if column.dtype.kind in "iuf":
        return _of_numbers(column.to_numpy(float, na_value=np.nan), title)
    if column.dtype.kind == "m":
        return Times(column.dt.total_seconds().to_numpy(float))
    if getattr(column.dtype, "ordered", False) and not holds_dates("", column):
        return Times(np.where(column.cat.codes < 0, np.nan, column.cat.codes))
    if isinstance(column.dtype, pd.PeriodDtype):
        column = column.dt.to_timestamp()
    if column.dtype.kind == "M":
        return Times(_seconds(pd.to_datetime(column, utc=True)), True)
    codes, cells = distinct(column)
    texts = [level_name(cell) for cell in cells]
    numbers = [parse_number(text) for text in texts]
    if None not in numbers and pd.api.types.infer_dtype(cells) not in DATE_TYPES:
        return _of_numbers(np.array([*numbers, np.nan], float)[codes], title)
    return _of_texts(texts, codes, title)


def _of_numbers(values: np.ndarray, title: str) -> Times:
    """As they are, unless each ends in a year, as 9.2006 and 27052019 do. Those do not sort."""
    codes, known = pd.factorize(np.where(np.isfinite(values), values, np.nan))
    for scale, most in ((10_000, 12), (1, 3112)):
        digits = np.round(known * scale)
        leading, year = np.divmod(digits, 10_000)
        is_date = (np.abs(known * scale - digits) < 1e-6) & (year >= 1900) & (year < 2100) & (leading <= most)
        if len(known) and (is_date & (leading >= (1 if scale > 1 else 101))).all():
            parts = zip(leading.astype(int).tolist(), year.astype(int).tolist(), strict=True)
            texts = [f"{at}-{lead:02}" if scale > 1 else f"{lead // 100}/{lead % 100}/{at}" for lead, at in parts]
            return _of_texts(texts, codes, title)
    return Times(values)


def _of_texts(written: list[str], codes: np.ndarray, title: str) -> Times:
    texts = [_DECORATION.sub("", text) for text in written]
    first, *others = (_parsed(texts, day_first, title) for day_first in _readings(texts, title))
    others += _with_the_year_first(texts, first)
    order = np.argsort(first, kind="stable")
    if not (rivals := [other for other in others if (np.argsort(other, kind="stable") != order).any()]):
        # If several readings agree on the order, only that is known.
        return Times(np.append(pd.Series(first).rank(method="dense") if others else first, np.nan)[codes], not others)
    example = written[int(np.argmax(np.abs(first - rivals[0]) > 0))]
    return Times(np.append(first, np.nan)[codes], True, tuple(np.append(it, np.nan)[codes] for it in rivals), example)


def _with_the_year_first(texts: list[str], usual: np.ndarray) -> list[np.ndarray]:
    """19/05/27 may be in 2019. That counts as a reading if it spaces the dates more evenly, or alike and closer."""
    short = [_SHORT.fullmatch(text) for text in texts]
    if not any(short) or any(found and (len(found[1]), len(found[4])) != (2, 2) for found in short):
        return []
    cells = [found and f"{_year(found[1])}-{int(found[3]):02}-{found[4]}{found[5]}" for found in short]
    other = _seconds(pd.to_datetime(pd.Series(cells, dtype=object), format="mixed", utc=True, errors="coerce"))
    if (np.isnan(other) != np.isnan(usual)).any():
        return []
    ours, theirs = (np.diff(np.unique(values[~np.isnan(values)])) for values in (usual, other))
    if not len(ours) or not len(theirs):
        return []
    unevenness = ours.max() / ours.mean() / (theirs.max() / theirs.mean())
    return [other] * bool(unevenness > 2 or (unevenness > 1 / 2 and ours.sum() > theirs.sum()))


def _readings(texts: list[str], title: str) -> list[bool]:
    """Whether the day comes first: one answer, or both."""
    short = [found for found in map(_SHORT.fullmatch, texts) if found]
    day_first, month_first = (next((found[0] for found in short if int(found[at]) > 12), None) for at in (1, 3))
    if day_first and month_first:
        raise RegmodelError(
            f"The dates of {title} have the day first in {day_first!r}, and the month first in {month_first!r}. "
            "Write them all as 2024-01-31."
        )
    if day_first or month_first or all(found[2] == "." or found[1] == found[3] for found in short):
        return [not month_first]
    return [True, False]


def _parsed(texts: list[str], day_first: bool, title: str) -> np.ndarray:
    cells = pd.Series([None if is_missing(text) else _unambiguous(text, day_first) for text in texts], dtype=object)
    seconds = _seconds(pd.to_datetime(cells, format="ISO8601", utc=True, errors="coerce"))
    # Only what looks like a date goes to the general reader, which would make a date of "March" too.
    is_left = np.isnan(seconds) & cells.notna().to_numpy()
    is_left[is_left] = [bool(DATE.fullmatch(texts[at])) for at in is_left.nonzero()[0]]
    seconds[is_left] = _seconds(pd.to_datetime(cells[is_left], format="mixed", utc=True, errors="coerce"))
    if (unread := np.isnan(seconds) & cells.notna().to_numpy()).any():
        raise RegmodelError(
            f"{texts[int(np.argmax(unread))]!r} in {title} is no date and no number. Correct it, as in 2024-01-31."
        )
    return seconds


def _unambiguous(text: str, day_first: bool) -> str:
    if found := _SHORT.fullmatch(text):
        day, month = (found[1], found[3])[:: 1 if day_first else -1]
        return f"{_year(found[4])}-{int(month):02}-{int(day):02}{found[5]}"
    if found := _MONTH_AND_YEAR.fullmatch(text):
        return f"1 {found[1]} {_year(found[2])}"
    if found := _PERIOD.fullmatch(text):
        year, kind, number = found.group(1, 2, 3) if found[1] else found.group(6, 4, 5)
        return str(np.datetime64(year, "D") + min(int((int(number) - 1) * _DAYS_A_PERIOD[kind.lower()]), 364))
    return re.sub(r"(?<=\d{4}):", " ", text)  # SAS joins the time on with a colon


def _year(digits: str) -> int:
    return int(digits) + (0 if len(digits) > 2 else 2000 if int(digits) < _PIVOT else 1900)


def _seconds(stamps: pd.Series) -> np.ndarray:
    return np.array((stamps.dt.tz_localize(None).to_numpy() - np.datetime64(0, "s")) / np.timedelta64(1, "s"), float)
