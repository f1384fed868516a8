"""A user's table, sorted into numeric and categorical columns."""

from collections.abc import Collection, Iterable
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

from regmodel.errors import RegmodelError, listing

MISSING_MARKS = frozenset({"", "?", "-", ".", "na", "n/a", "#n/a", "nan", "null", "none"})


@dataclass(frozen=True)
class Labels:
    """A categorical column: row i holds levels[codes[i]], or nothing where the code is -1."""

    codes: np.ndarray
    levels: tuple[str, ...]


@dataclass(frozen=True)
class Table:
    """`names` lists every column in order. Each is in `numeric_names`, `labels` or `left_out`."""

    names: tuple[str, ...]
    index: pd.Index
    numeric_names: tuple[str, ...]
    numbers: np.ndarray
    labels: dict[str, Labels] = field(default_factory=dict)
    left_out: dict[str, str] = field(default_factory=dict)
    notes: tuple[str, ...] = ()

    @cached_property
    def _positions(self) -> dict[str, int]:
        return {name: position for position, name in enumerate(self.numeric_names)}

    def number(self, name: str) -> np.ndarray:
        return self.numbers[:, self._positions[name]]

    def row_name(self, position: int) -> str:
        return f"row {self.index[position]}"

    @cached_property
    def extremes(self) -> np.ndarray:
        """The least and the greatest value of each numeric column, or NaN if it has one."""
        return np.array([self.numbers.min(axis=0, initial=np.inf), self.numbers.max(axis=0, initial=-np.inf)])

    def gaps(self) -> dict[str, np.ndarray]:
        """For each column with missing or infinite values, the rows that have them."""
        whole = np.isfinite(self.extremes).all(axis=0) | (len(self.index) == 0)
        found = {self.numeric_names[j]: ~np.isfinite(self.numbers[:, j]) for j in np.flatnonzero(~whole)}
        return found | {name: column.codes < 0 for name, column in self.labels.items() if (column.codes < 0).any()}

    def leaving_out(self, reasons: dict[str, str]) -> "Table":
        if not reasons:
            return self
        numeric = tuple(name for name in self.numeric_names if name not in reasons)
        numbers = self.numbers[:, [self._positions[name] for name in numeric]]
        labels = {name: column for name, column in self.labels.items() if name not in reasons}
        return replace(self, numeric_names=numeric, numbers=numbers, labels=labels, left_out=self.left_out | reasons)

    def take(self, keep: np.ndarray) -> "Table":
        labels = {name: Labels(column.codes[keep], column.levels) for name, column in self.labels.items()}
        return replace(self, index=self.index[keep], numbers=self.numbers[keep], labels=labels)


def sort_columns(frame: pd.DataFrame, raw: pd.DataFrame) -> Table:
    """Decide what each column is. Text, category and bool columns are categorical; ids and dates are left out.

    `raw` is the frame with its codes for a missing value still in it. Such a word shows why digits came as text.
    """
    numeric, parsed, labels, left_out, notes = [], {}, {}, {}, []
    names = tuple(frame.columns.tolist())
    for name, dtype in zip(names, frame.dtypes.tolist(), strict=True):
        if dtype.kind in "iuf":
            numeric.append(name)
        elif dtype.kind in "Mm" or _holds_dates(frame[name]):
            left_out[name] = "it holds dates or times; convert them to numbers to use them"
        elif _holds_numbers(frame[name]) and not _holds_digits(raw[name]):
            numeric.append(name)
            parsed[name] = to_numbers(frame[name], f"Column {name!r}")
        else:
            column = to_labels(frame[name])
            if len(column.levels) > max(4, np.count_nonzero(column.codes >= 0) / 2):
                left_out[name] = "it has another value in nearly every row, like an id"
                continue
            labels[name] = column
            if dtype.name != "category" and column.levels and all(level.isdigit() for level in column.levels):
                notes.append(f"Column {name!r} holds digits as text, and is read as categories.")
    if parsed or len(numeric) < len(names):
        frame = frame.take([frame.columns.get_loc(name) for name in numeric], axis=1)
        for name, values in parsed.items():
            frame.isetitem(numeric.index(name), values)
    return Table(names, frame.index, tuple(numeric), _as_floats(frame), labels, left_out, tuple(notes))


def replay_columns(frame: pd.DataFrame, numeric: Iterable[str], categorical: Collection[str]) -> Table:
    """New rows, with each column that a model needs read as it was in the fit."""
    numeric = tuple(numeric)
    absent = [name for name in (*numeric, *categorical) if name not in frame.columns]
    if absent:
        raise RegmodelError(
            f"The model needs the column(s) {listing(absent)}, and the rows have only {listing(frame.columns)}. "
            "Add them, under the names they had in the fit."
        )
    numbers = np.empty((len(frame), len(numeric)), order="F")
    for position, name in enumerate(numeric):
        numbers[:, position] = to_numbers(frame[name], f"Column {name!r}")
    labels = {name: to_labels(frame[name]) for name in categorical}
    return Table((*numeric, *categorical), frame.index, numeric, numbers, labels)


def to_numbers(column: pd.Series, title: str) -> np.ndarray:
    """A column as floats. Marks such as `?` and `n/a` become NaN; any other word is an error that names its cell."""
    if column.dtype.kind == "c":
        raise RegmodelError(f"Complex data not supported: {title} is complex. Pass its real and imaginary parts.")
    if column.dtype.kind in "iufb":
        return _as_floats(column)
    codes, values = distinct(column)
    numbers = [parse_number(value) for value in values]
    words = np.isin(codes, [code for code, number in enumerate(numbers) if number is None])
    if words.any():
        first = int(np.argmax(words))
        raise RegmodelError(
            f"{title} should hold numbers, but row {column.index[first]} has {str(column.iloc[first])!r} "
            f"({words.sum()} such cell(s)). Correct or empty the cell. If this is a categorical predictor, "
            "give it the category dtype (--categorical)."
        )
    return np.array([*numbers, np.nan], dtype=float)[codes]


def to_labels(column: pd.Series) -> Labels:
    codes, values = distinct(column)
    names = [level_name(value) for value in values]
    levels = sorted(set(names) - {""})
    rank = {level: position for position, level in enumerate(levels)}
    return Labels(np.array([*(rank.get(name, -1) for name in names), -1])[codes], tuple(levels))


def _as_floats(values: pd.DataFrame | pd.Series) -> np.ndarray:
    try:
        return values.to_numpy(dtype=float)
    except (TypeError, ValueError):  # nullable columns hold pd.NA, which has no float
        return values.to_numpy(dtype=float, na_value=np.nan)


class _CellTypeError(RegmodelError, TypeError):
    """scikit-learn expects a TypeError for a cell such as a list."""


def distinct(column: pd.Series) -> tuple[np.ndarray, list[Any]]:
    try:
        codes, values = pd.factorize(column)
    except TypeError as error:
        raise _CellTypeError(
            f"Column {column.name!r} has a cell that holds several values ({error}). "
            "Each cell of the argument must be a string or a number."
        ) from error
    return codes, list(values)


def level_name(value: Any) -> str:
    """1, 1.0 and " 1" are one level, so that a code read from a file matches the one in a DataFrame."""
    if isinstance(value, float | np.floating) and float(value).is_integer():
        return str(int(value))
    return str(value).strip()


def parse_number(value: Any) -> float | None:
    if isinstance(value, str) and value.strip().lower() in MISSING_MARKS:
        return np.nan
    if isinstance(value, str) and "_" in value:  # Python's float() reads 1_2 as 12
        return None
    try:
        return float(value)
    except (TypeError, ValueError):
        return None


def _holds_dates(column: pd.Series) -> bool:
    return pd.api.types.infer_dtype(column) in ("date", "datetime", "datetime64", "time", "timedelta", "period")


def _holds_digits(column: pd.Series) -> bool:
    """Text that is nothing but digits is a code, and stays categorical."""
    return all(isinstance(value, str) and value.strip().isdigit() for value in distinct(column)[1])


def _holds_numbers(column: pd.Series) -> bool:
    """Whether most cells are numbers."""
    if column.dtype.name == "category" or pd.api.types.infer_dtype(column) == "boolean":
        return False
    if column.dtype.kind == "c":
        return True
    codes, values = distinct(column)
    counts = np.bincount(codes[codes >= 0], minlength=len(values))
    parsed = [parse_number(value) for value in values]
    words = sum(count for count, number in zip(counts, parsed, strict=True) if number is None)
    numbers = sum(
        count for count, number in zip(counts, parsed, strict=True) if number is not None and number == number
    )
    return bool(numbers > words)
