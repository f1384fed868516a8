"""The items that a score may use: yes/no questions about the columns, or the columns themselves."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np
import pandas as pd

from regmodel import RegmodelError
from regmodel.kit import listing
from regmodel.scorecards.risk.cuts import cut_points

#: The most items, and the most items times rows, which take 1.6 GB.
MOST_ITEMS = 5_000
MOST_VALUES = 200_000_000


@dataclass(frozen=True)
class Item:
    """The question `column test label`; or with no test, the column itself.

    `value` is what the column is compared with. For a level, that is its place among the column's levels.
    `direction` is 1 if the item rises with its column, -1 if it falls, and 0 if it does neither.
    """

    column: str
    test: str = ""
    value: float = 0.0
    label: str = ""
    direction: int = 1

    @property
    def name(self) -> str:
        return " ".join(filter(None, (self.column, self.test, self.label)))

    def answers(self, numbers: np.ndarray) -> np.ndarray:
        """The item's value in each row. A missing value answers no to every comparison."""
        match self.test:
            case ">=":
                return numbers >= self.value
            case "<":
                return numbers < self.value
            case "=":
                return np.asarray(numbers == self.value)
            case "!=":
                return (numbers < self.value) | (numbers > self.value)
            case "is missing":
                return np.asarray(np.isnan(numbers))
            case "is known":
                return np.asarray(~np.isnan(numbers))
        return numbers


def as_numbers(column: pd.Series) -> np.ndarray:
    """A column's numbers, or the places of its levels, with NaN for a missing value."""
    if column.dtype != "category":
        return column.to_numpy(float)
    return np.where(column.isna(), np.nan, column.cat.codes)


def values_of(items: Sequence[Item], columns: pd.DataFrame) -> np.ndarray:
    """By item and row."""
    numbers = {name: as_numbers(columns[name]) for name in {item.column for item in items}}
    values = np.empty((len(items), len(columns)))
    for place, item in enumerate(items):
        values[place] = item.answers(numbers[item.column])
        is_missing = np.isnan(values[place])
        if is_missing.any():
            raise RegmodelError(
                f"Column {item.column!r} has {is_missing.sum():,} missing (NaN) or infinite value(s), the first in row "
                f"{columns.index[np.argmax(is_missing)]}, and such a row has no total. Fill them in, or fit with "
                "items='auto', whose questions allow for them."
            )
    return values


def with_known_levels(columns: pd.DataFrame, seen: pd.DataFrame) -> tuple[pd.DataFrame, list[str]]:
    """New rows in which a level that the fit has not `seen` is a missing value, and what to say of such rows."""
    known = columns.copy()
    notes = []
    for name, column in seen.items():
        if column.dtype == "category":
            known[name] = columns[name].cat.set_categories(column.cat.categories)
        is_unseen = known[name].isna() & columns[name].notna()
        if is_unseen.any():
            notes.append(
                f"{is_unseen.sum():,} of {len(columns):,} rows have a level of {name!r} that the fit never saw, such "
                f"as {columns[name][is_unseen].iloc[0]!r}. It counts as a missing value."
            )
        if columns[name].isna().any() and column.notna().all():
            notes.append(
                f"{columns[name].isna().sum():,} of {len(columns):,} rows lack {name!r}, which no row of the fit did. "
                "They get no points for it, so their risks are guesses."
            )
    return known, notes


def questions(columns: pd.DataFrame, weights: np.ndarray, has_both_signs: bool) -> list[Item]:
    """Questions about every column. Each comes with its opposite, unless negative points say the same."""
    items = []
    for name, column in columns.items():
        is_missing = column.isna().to_numpy()
        asked = _comparisons(str(name), column[~is_missing], weights[~is_missing])
        if not has_both_signs or is_missing.any():
            asked += [_opposite(item, column) for item in asked]
        if is_missing.any() and not is_missing.all():
            asked.append(Item(str(name), "is missing", direction=0))
            if not has_both_signs:
                asked.append(Item(str(name), "is known", direction=0))
        items += asked
    return _checked(items, len(columns))


def columns_as_items(columns: pd.DataFrame) -> list[Item]:
    """A column of numbers is an item, and one of levels gives a question for each."""
    items = []
    for name, column in columns.items():
        if column.dtype == "category" and list(column.cat.categories) != ["False", "True"]:
            items += _about_levels(str(name), column)
        else:
            items.append(Item(str(name)))
    return _checked(items, len(columns))


def _comparisons(name: str, known: pd.Series, weights: np.ndarray) -> list[Item]:
    if known.dtype == "category":
        return _about_levels(name, known)
    if set(known.unique()) == {0, 1}:
        return [Item(name, "=", 1, "1")]
    return [Item(name, ">=", cut, _written(cut)) for cut in cut_points(known.to_numpy(), weights)]


def _about_levels(name: str, column: pd.Series) -> list[Item]:
    levels = list(enumerate(column.cat.categories))
    if len(levels) <= 2:
        return [Item(name, "=", place, level) for place, level in levels[1:]]
    if column.cat.ordered:
        return [Item(name, ">=", place, level) for place, level in levels[1:]]
    return [Item(name, "=", place, level) for place, level in levels]


def _opposite(item: Item, column: pd.Series) -> Item:
    if item.test == ">=":
        return replace(item, test="<", direction=-1)
    levels = column.cat.categories if column.dtype == "category" else ["0", "1"]
    if len(levels) == 2:
        return Item(item.column, "=", 0, levels[0], direction=-1)
    return replace(item, test="!=", direction=-1)


def _written(number: float) -> str:
    return repr(number).removesuffix(".0")


def _checked(items: list[Item], rows: int) -> list[Item]:
    if len(items) > MOST_ITEMS or len(items) * rows > MOST_VALUES:
        raise RegmodelError(
            f"The table makes {len(items):,} items on {rows:,} rows, and the limits are {MOST_ITEMS:,} items and "
            f"{MOST_VALUES:,} items times rows. Drop columns, merge levels, or use a sample of the rows."
        )
    names = pd.Series([item.name for item in items], dtype=object)
    if names.duplicated().any():
        raise RegmodelError(f"More than one item is named {listing(names[names.duplicated()])}. Rename a column.")
    return items
