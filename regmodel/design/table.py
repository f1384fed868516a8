"""A user's table, sorted into numeric and categorical columns."""

from collections.abc import Collection, Iterable, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from regmodel.design.reserve import Reserve
from regmodel.design.roles import FEWEST_FOUND, Role, numeric_roles, role_of_text
from regmodel.design.values import (
    holds_codes,
    is_missing,
    known_spelling,
    level_name,
    missing_levels,
    mostly_numbers,
    parse_number,
)
from regmodel.errors import RegmodelError, listing

DATE_TYPES = ("date", "datetime", "datetime64", "time", "timedelta", "period")
# So many levels make a factor even in a tiny table, where they outnumber half of the rows.
_FEW_LEVELS = 4


@dataclass(frozen=True)
class Labels:
    """A categorical column: row i holds levels[codes[i]], or nothing where the code is -1."""

    codes: np.ndarray
    levels: tuple[str, ...]
    #: Whether the levels are a scale, as those of an ordered category are.
    is_ordered: bool = False

    def with_missing_as(self, level: str) -> "Labels":
        """The missing values make one more level, which comes last."""
        return Labels(np.where(self.codes < 0, len(self.levels), self.codes), (*self.levels, level))

    def places_among(self, levels: Sequence[str], unseen: int, missing: int) -> np.ndarray:
        """For each row, the place of its level among those of a fit; or else one of the two given numbers."""
        known = {level: place for place, level in enumerate(levels)}
        places = [known.get(known_spelling(level, known), unseen) for level in self.levels]
        return np.asarray(np.array([*places, missing])[self.codes])


class Fill(NamedTuple):
    """What stands in for a column's missing values: by row, a number, or the chance of each of some `levels`."""

    levels: tuple[str, ...]
    values: np.ndarray


@dataclass(frozen=True)
class Table:
    """`names` lists every column in order. Each is in `numeric_names`, `labels`, `left_out` or the `reserve`.

    `roles` says which are dates, ids or row numbers. These are left out, unless the user asked for them.
    `asked` holds the names of the columns and terms that the rules, the formula or the transforms mention.
    `times` has each row's time, or NaN, if the rows are in time. `fills` are by column.
    """

    names: tuple[str, ...]
    index: pd.Index
    numeric_names: tuple[str, ...]
    numbers: np.ndarray
    labels: dict[str, Labels] = field(default_factory=dict)
    left_out: dict[str, str] = field(default_factory=dict)
    roles: dict[str, Role] = field(default_factory=dict)
    notes: tuple[str, ...] = ()
    asked: frozenset[str] = frozenset()
    times: np.ndarray = field(default_factory=lambda: np.empty(0))
    fills: dict[str, Fill] = field(default_factory=dict)
    reserve: Reserve | None = None

    @cached_property
    def _positions(self) -> dict[str, int]:
        return {name: position for position, name in enumerate(self.numeric_names)}

    def position(self, name: str) -> int:
        return self._positions[name]

    def number(self, name: str) -> np.ndarray:
        return self.numbers[:, self._positions[name]]

    def row_name(self, position: int) -> str:
        return f"row {self.index[position]}"

    @cached_property
    def extremes(self) -> np.ndarray:
        """The least and the greatest value of each numeric column, or NaN if it has one."""
        return np.array([self.numbers.min(axis=0, initial=np.inf), self.numbers.max(axis=0, initial=-np.inf)])

    def missing_rows(self) -> dict[str, np.ndarray]:
        """For each column with missing or infinite values, the rows that have them."""
        whole = np.isfinite(self.extremes).all(axis=0) | (len(self.index) == 0)
        found = {self.numeric_names[j]: ~np.isfinite(self.numbers[:, j]) for j in np.flatnonzero(~whole)}
        return found | {name: column.codes < 0 for name, column in self.labels.items() if (column.codes < 0).any()}

    def leaving_out(self, reasons: dict[str, str]) -> "Table":
        if not reasons:
            return self
        numeric = tuple(name for name in self.numeric_names if name not in reasons)
        is_whole = len(numeric) == len(self.numeric_names)
        numbers = self.numbers if is_whole else self.numbers[:, [self._positions[name] for name in numeric]]
        labels = {name: column for name, column in self.labels.items() if name not in reasons}
        return replace(self, numeric_names=numeric, numbers=numbers, labels=labels, left_out=self.left_out | reasons)

    def without_reserve(self) -> "Table":
        """As if X had no columns in reserve, but for any whose names a transform, a level or a product might want."""
        if self.reserve is None:
            return self
        known = {*self.numeric_names, *self.labels, *self.left_out}
        names = tuple(name for name in self.names if name in known or not name.isidentifier())
        reasons = {name: "" for name in names if name not in known}
        return replace(self, names=names, left_out=self.left_out | reasons, reserve=None)

    def take(self, keep: np.ndarray) -> "Table":
        labels = {name: replace(column, codes=column.codes[keep]) for name, column in self.labels.items()}
        times = self.times[keep] if len(self.times) else self.times
        fills = {name: fill._replace(values=fill.values[keep]) for name, fill in self.fills.items()}
        reserve = self.reserve and self.reserve.taking(keep)
        index, numbers = self.index[keep], self.numbers[keep]
        return replace(self, index=index, numbers=numbers, labels=labels, times=times, fills=fills, reserve=reserve)


def sort_columns(frame: pd.DataFrame, raw: pd.DataFrame, asked: Collection[str] = ()) -> Table:
    """Decide what each column is. Text, category and bool columns are categorical; ids and dates are left out.

    `raw` is the frame with its codes for a missing value still in it. A column in `asked` stays whatever its role,
    if it can be read as numbers or as levels that repeat.
    """
    numeric: list[str] = []
    parsed: dict[str, np.ndarray] = {}  # the numeric columns that came as text or objects
    labels: dict[str, Labels] = {}
    roles: dict[str, Role] = {}
    unusable: dict[str, Role] = {}  # left out even if asked for
    names = tuple(frame.columns.tolist())
    for name, dtype in zip(names, frame.dtypes.tolist(), strict=True):
        if dtype.kind in "iuf":
            numeric.append(name)
        elif dtype.kind in "Mm" or pd.api.types.infer_dtype(frame[name]) in DATE_TYPES:
            unusable[name] = Role.DATE
        elif dtype.kind == "c" or _holds_numbers(frame[name], raw[name]):
            numeric.append(name)
            parsed[name] = to_numbers(frame[name], f"Column {name!r}")
        else:
            column = to_labels(frame[name], read_marks=True)
            labels[name] = column
            present = column.codes[column.codes >= 0]
            role = None if dtype.name == "category" else role_of_text(name, column.levels, present)
            if role:
                roles[name] = role
            if len(column.levels) > max(_FEW_LEVELS, len(present) / 2):
                unusable[name] = Role.DATE if role is Role.DATE else Role.NAME
    matrix = _as_floats(frame) if len(numeric) == len(names) and not parsed else _gather(frame, numeric, parsed)
    roles |= numeric_roles(numeric, matrix) | unusable
    # An id with only a few values, such as site_id, is a factor.
    few = [name for name, role in roles.items() if role is Role.ID and name not in asked and _has_few_ids(frame[name])]
    if few:
        as_factors = frame.astype(dict.fromkeys(few, "category"))
        return sort_columns(as_factors, raw, asked)
    left_out = {name: roles[name].value for name in names if name in unusable or (name in roles and name not in asked)}
    table = Table(names, frame.index, tuple(numeric), matrix, labels, roles=roles).leaving_out(left_out)
    return replace(table, notes=_level_notes(table.labels, frame), asked=frozenset(asked))


def _has_few_ids(column: pd.Series) -> bool:
    return column.dtype.name != "category" and column.nunique() < min(FEWEST_FOUND, column.count() / 2)


def _gather(frame: pd.DataFrame, numeric: list[str], parsed: dict[str, np.ndarray]) -> np.ndarray:
    """The numeric columns as a matrix, with the `parsed` ones in place of their text."""
    frame = frame.take([frame.columns.get_loc(name) for name in numeric], axis=1)
    for name, values in parsed.items():
        frame.isetitem(numeric.index(name), values)
    return _as_floats(frame)


def _holds_numbers(column: pd.Series, raw: pd.Series) -> bool:
    """Whether a column of text or objects is numeric. Digits are codes, unless some word shows why they are text."""
    if column.dtype.name == "category" or pd.api.types.infer_dtype(column) == "boolean":
        return False
    codes, values = distinct(column)
    is_typed = all(isinstance(value, str) and value.strip().isdecimal() for value in distinct(raw)[1])
    if holds_codes(map(level_name, values), is_typed):
        return False
    numbers = [parse_number(value) for value in values]
    is_word = np.array([number is None for number in numbers], dtype=bool)
    is_number = ~np.isnan(np.array(numbers, dtype=float))
    return mostly_numbers(is_number, is_word, np.bincount(codes[codes >= 0], minlength=len(values)))


def _level_notes(labels: dict[str, Labels], frame: pd.DataFrame) -> tuple[str, ...]:
    """Notes on the levels that may have been meant otherwise: digits, and marks such as NA."""
    notes = [
        f"Column {name!r} holds digits as text, and is read as categories."
        for name, column in labels.items()
        if frame[name].dtype.name != "category" and column.levels and all(map(str.isdecimal, column.levels))
    ]
    kept = [(name, level) for name, column in labels.items() for level in column.levels if is_missing(level)]
    for mark in dict.fromkeys(level for _, level in kept):
        columns = listing(name for name, level in kept if level == mark)
        notes.append(
            f"Kept {mark!r} as a level of {columns}. If it is a missing value, put it in na_values (--na-values)."
        )
    return tuple(notes)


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


def to_labels(column: pd.Series, read_marks: bool = False) -> Labels:
    """The levels of a category keep its order, and those of any other column are sorted by name.

    With `read_marks`, values such as `?` are missing. Only a fit decides that: new rows are matched to its levels.
    """
    codes, values = distinct(column)
    names = [level_name(value) for value in values]
    if isinstance(column.dtype, pd.CategoricalDtype):
        places = column.cat.codes[column.notna().to_numpy()].unique()  # like `values`, in order of appearance
        in_order = [names[at] for at in np.argsort(places)]
    else:
        in_order = sorted(names)
    missing = missing_levels(set(names)) if read_marks else {""}
    levels = [name for name in dict.fromkeys(in_order) if name not in missing]
    rank = {level: position for position, level in enumerate(levels)}
    is_ordered = isinstance(column.dtype, pd.CategoricalDtype) and bool(column.dtype.ordered)
    return Labels(np.array([*(rank.get(name, -1) for name in names), -1])[codes], tuple(levels), is_ordered)


def _as_floats(values: pd.DataFrame | pd.Series) -> np.ndarray:
    try:
        return values.to_numpy(dtype=float)
    except (TypeError, ValueError):  # nullable columns hold pd.NA, which has no float
        return values.to_numpy(dtype=float, na_value=np.nan)


class _CellTypeError(RegmodelError, TypeError):
    """scikit-learn expects a TypeError for a cell such as a list."""


def distinct(column: pd.Series) -> tuple[np.ndarray, list[Any]]:
    """Each row's position among the column's distinct values, or -1 if it is missing; and those values."""
    try:
        codes, values = pd.factorize(column)
    except TypeError as error:
        raise _CellTypeError(
            f"Column {column.name!r} has a cell that holds several values ({error}). "
            "Each cell of the argument must be a string or a number."
        ) from error
    return codes, list(values)
