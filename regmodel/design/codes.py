"""Codes for a missing value, such as -999: those that the user declares, and those that the numbers give away."""

from collections.abc import Iterable, Mapping, Sequence
from numbers import Real
from typing import NamedTuple

import numpy as np
import pandas as pd

from regmodel.design.table import Table, distinct, to_numbers
from regmodel.design.values import level_name, parse_number
from regmodel.errors import RegmodelError, unknown_name

Code = str | float
NaValues = Code | Iterable[Code] | Mapping[str, Code | Iterable[Code]] | None

# Runs of nines and their neighbours, and the ends of the integer types.
_NINES = [10**digits - last for digits in range(2, 10) for last in (1, 2, 3, 4)]
_REPEATS = [int(digit * digits) for digit in "78" for digits in range(2, 8)]
_SIGNED = [*_NINES, *_REPEATS, 99.9, 99.99, 999.9, 999.99, 9999.9, 9999.99, 99999.9, 32767, 2**31 - 1, 1e20, 1e30]
_EXACT = np.array([*_SIGNED, *np.negative(_SIGNED), -7, -8, -9, -9.9, -9.99, -32768, 65535, -(2**31)])
# Sorted, and with what the fractions among them become in float32.
_USUAL = np.union1d(_EXACT, _EXACT[_EXACT % 1 > 0].astype(np.float32))
# How far a customary code must lie from a column's other values, in lengths of their range.
_USUAL_DISTANCE = 2
# The same for any other number, which is less likely to be a code.
_OTHER_DISTANCE = 20
# Fewer other values say too little of a column's range.
_FEWEST_OTHERS = 10
# A customary code beyond this size, such as 999, is suspect even in a single row.
_LARGE_CODE = 900
# The rows that are looked at first, as shares of the table. Steps of the golden ratio match no period in it.
_SCREENED = np.arange(32) * 0.618034 % 1


def codes_by_column(na_values: NaValues, names: Sequence[str]) -> dict[str, tuple[str, ...]]:
    """The `na_values` argument, checked, with each code as text."""
    if not isinstance(na_values, Mapping):
        codes = _as_text(na_values)
        return dict.fromkeys(names, codes) if codes else {}
    for name in na_values:
        if str(name) not in names:
            raise unknown_name("column", name, names)
    return {str(name): _as_text(codes) for name, codes in na_values.items()}


def _as_text(given: object) -> tuple[str, ...]:
    """One code or several, as sorted text."""
    if given is None:
        return ()
    codes = given if isinstance(given, Iterable) and not isinstance(given, str) else [given]
    texts = set()
    for code in codes:
        if isinstance(code, bool) or not isinstance(code, str | Real):
            raise RegmodelError(f"na_values takes numbers and words, such as [-999, 'refused'], not {code!r}.")
        texts.add(level_name(code))
    return tuple(sorted(texts))


def frame_without_codes(frame: pd.DataFrame, codes: Mapping[str, Sequence[str]]) -> pd.DataFrame:
    """The frame with each column's codes made missing. The frame that was given is not changed."""
    if not codes:
        return frame
    blanked = frame.copy(deep=False)
    for name in codes:
        if name not in frame.columns:
            continue
        given = frame[name]
        column = without_codes(given, codes[name])
        if column is not given:
            blanked.isetitem(frame.columns.get_loc(name), column)
    return blanked


def without_codes(column: pd.Series, codes: Sequence[str]) -> pd.Series:
    """The column with each code made missing. A number matches however it is written."""
    if not codes or column.dtype.kind in "bcMm":
        return column
    if column.dtype.kind in "iuf":
        coded = np.isin(to_numbers(column, ""), coded_numbers(codes, str(column.dtype).lower() == "float32"))
    else:
        numbers = _numbers_among(codes)
        places, values = distinct(column)
        names = map(level_name, values)
        coded = np.array([*(name in codes or parse_number(name) in numbers for name in names), False])[places]
    return column.mask(coded) if coded.any() else column


def coded_numbers(codes: Sequence[str], is_float32: bool = False) -> list[float]:
    """The values of a numeric column that are codes. -999.9 that has been through float32 is no longer -999.9."""
    numbers = _numbers_among(codes)
    with np.errstate(over="ignore"):
        return numbers + [float(np.float32(number)) for number in numbers if is_float32 or not number.is_integer()]


def _numbers_among(codes: Sequence[str]) -> list[float]:
    return [number for number in map(parse_number, codes) if number is not None and not np.isnan(number)]


class SuspectCode(NamedTuple):
    """A `value` that looks like a code in `rows` rows of a column. Elsewhere the same number may be a real value."""

    column: str
    value: str
    rows: int
    is_real_elsewhere: bool


def undeclared_codes(table: Table, target: str, y: np.ndarray) -> tuple[SuspectCode, ...]:
    """The values in the numeric columns and the target that look like codes for a missing value."""
    numbers = table.numbers
    ends = table.extremes
    if not np.isfinite(ends).all():
        if np.isinf(numbers).any():
            numbers = np.where(np.isfinite(numbers), numbers, np.nan)
        ends = np.array([np.fmin.reduce(numbers), np.fmax.reduce(numbers)])
    found = _far_ends(table.numeric_names, numbers, ends)
    found += _far_ends([target], y[:, None], np.array([[y.min()], [y.max()]]))
    is_real = {}
    for code in {code for _, code, _ in found}:
        everywhere = np.count_nonzero(table.numbers == float(code)) + np.count_nonzero(y == float(code))
        is_real[code] = bool(everywhere > sum(count for _, own, count in found if own == code))
    return tuple(SuspectCode(name, code, count, is_real[code]) for name, code, count in found)


def _far_ends(names: Sequence[str], numbers: np.ndarray, ends: np.ndarray) -> list[tuple[str, str, int]]:
    """The column, value and count of each code. `ends` are the columns' least and greatest values."""
    # More rows can only shorten a distance and widen a range, so a few rows clear nearly every column.
    few = numbers[(_SCREENED * len(numbers)).astype(int)]
    usual_ends = _is_usual(ends)
    if usual_ends.any():
        few = np.where(_is_usual(few), np.nan, few)
    suspect = np.zeros(len(names), bool)
    for end, is_usual in zip(ends, usual_ends, strict=True):
        others = np.where(few == end, np.nan, few)
        least, most = np.fmin.reduce(others), np.fmax.reduce(others)
        distance = np.maximum(least - end, end - most)
        is_near = distance <= _USUAL_DISTANCE * (most - least)
        has_a_likely_sign = (end > 0) | (least < 0)
        is_very_far = (least < most) & (distance > _OTHER_DISTANCE * (most - least))
        suspect |= np.where(is_usual, ~(is_near & has_a_likely_sign), is_very_far)
    return [(names[at], *code) for at in np.flatnonzero(suspect).tolist() for code in _codes_in(numbers[:, at])]


def _codes_in(column: np.ndarray) -> list[tuple[str, int]]:
    """A code is a usual one that stands apart, or any value that is repeated very far from many others."""
    values, counts = np.unique(column[~np.isnan(column)], return_counts=True)
    usual = _is_usual(values)
    ordinary = values[~usual]
    coded = np.zeros(len(values), bool)
    if len(ordinary) > 1 and counts[~usual].sum() >= _FEWEST_OTHERS:
        least, most = ordinary[0], ordinary[-1]
        apart = np.maximum(least - values, values - most) > _USUAL_DISTANCE * (most - least)
        repeated = counts > 1
        is_far_out = apart & (repeated | (np.abs(values) > _LARGE_CODE))
        has_the_wrong_sign = repeated & (values < 0) & (least >= 0)
        coded = usual & (is_far_out | has_the_wrong_sign)
    if len(values) > _FEWEST_OTHERS:
        coded[0] |= counts[0] > 2 and values[1] - values[0] > _OTHER_DISTANCE * (values[-1] - values[1])
        coded[-1] |= counts[-1] > 2 and values[-1] - values[-2] > _OTHER_DISTANCE * (values[-2] - values[0])
    return [(level_name(value), int(count)) for value, count in zip(values[coded], counts[coded], strict=True)]


def _is_usual(values: np.ndarray) -> np.ndarray:
    """Which values are customary codes."""
    return _USUAL[np.searchsorted(_USUAL[:-1], values)] == values
