"""Missing values: which rows they cost, how they are filled in, and what to say of them."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import replace
from enum import Enum

import numpy as np

from regmodel.design.table import Labels, Table
from regmodel.errors import RegmodelError

MISSING_LEVEL = "(missing)"
# The most columns that a message names.
_MOST_NAMED = 8
# A correlation a little below the pair rule's usual limit, since that of a fold varies.
_ALIKE = 0.7
# A level comes in with its factor whether or not it matters, and on fewer rows its coefficient is mostly noise.
_FEWEST_LEVEL_ROWS = 10
# A level with no event has an infinite coefficient. Where three events are expected, the chance of that is 5%.
_FEWEST_LEVEL_EVENTS = 3
# An indicator must earn its place, so it needs only enough rows to be told from an outlier. In a simulation with t(4)
# errors, noise indicators of one row entered six times as often as noise columns, those of two rows twice as often,
# and those of three rows or more about as often.
_FEWEST_INDICATOR_ROWS = 3


def filled(table: Table, missing_rows: Mapping[str, np.ndarray]) -> Table:
    """A stand-in for the table, with each column's own values repeated in its missing rows. It must not be fitted."""
    numbers = table.numbers.copy()
    labels = dict(table.labels)
    for name, rows in missing_rows.items():
        if name in labels:
            values = labels[name].codes.copy()
            labels[name] = Labels(values, labels[name].levels)
        else:
            values = numbers[:, table.position(name)]
        values[rows] = np.resize(values[~rows], rows.sum())
    return replace(table, numbers=numbers, labels=labels)


def complete_rows(
    table: Table, by_column: Mapping[str, np.ndarray], others: Mapping[str, np.ndarray | None], missing: str
) -> tuple[np.ndarray, list[str]]:
    """The rows with no missing value, and a note on the rest. Under missing="error", those are an error.

    `by_column` marks each column's missing rows. `others` holds further values that a row needs, such as the target,
    by their titles.
    """
    missing_rows = {f"column {name!r}": rows for name, rows in by_column.items()}
    missing_rows |= {title: ~np.isfinite(values) for title, values in others.items() if values is not None}
    keep = ~np.any(list(missing_rows.values()), axis=0)
    counts = {title: int(rows.sum()) for title, rows in missing_rows.items() if rows.any()}
    if not counts:
        return keep, []
    worst, *lesser = sorted(counts, key=lambda title: -counts[title])[:_MOST_NAMED]
    rest = "".join(f"; {title} has {counts[title]}" for title in lesser)
    if len(counts) > _MOST_NAMED:
        rest += f"; {len(counts) - _MOST_NAMED} more columns have some"
    if missing != "error" and keep.any():
        dropped = f"Dropped {np.sum(~keep)} of {len(keep)} rows with missing or infinite values"
        return keep, [f"{dropped}: {worst} has {counts[worst]}{rest}."]
    where = (
        f"{worst[0].upper()}{worst[1:]} has {counts[worst]} missing (NaN) or infinite value(s), the first in "
        f"{table.row_name(int(np.argmax(missing_rows[worst])))}{rest}"
    )
    raise _missing_values_error(where, in_columns=bool(by_column), has_complete_row=bool(keep.any()))


def _missing_values_error(where: str, in_columns: bool, has_complete_row: bool) -> RegmodelError:
    impute = "fill in the columns' missing values with missing='impute' (--missing impute)"
    if has_complete_row:
        other_remedy = impute if in_columns else "fill them in"
        return RegmodelError(f"{where}. Drop those rows with missing='drop' (--missing drop), or {other_remedy}.")
    if in_columns:
        return RegmodelError(
            f"No row is complete. {where}. Drop the columns with the most missing values, or {impute}."
        )
    return RegmodelError(f"No row is complete. {where}. Give rows that have a target.")


class Filling(Enum):
    """What takes the place of a column's missing values, in the words of the note."""

    NUMBER = "with their expected values"
    NUMBER_ALONE = "with their expected values, and no term marks them, since it would rest on too few rows"
    OWN_LEVEL = "with the chance of each level, and a level of their own"
    CHANCES_ALONE = "with the chance of each level, and no term marks them, since it would rest on too few rows"
    TOO_FEW_FOR_LEVEL = "with the chance of each level, since a level of their own would rest on too few rows"
    SHARED = "with the chance of each level, since several factors have them in the same rows"
    ASKED = "with the chance of each level, since a rule or the formula names their missing() term"

    @property
    def offers_indicator(self) -> bool:
        """Whether the term missing(column) is a candidate."""
        return self in (Filling.NUMBER, Filling.TOO_FEW_FOR_LEVEL, Filling.SHARED, Filling.ASKED)


def indicator_name(column: str) -> str:
    """The name of the term that is 1 where a column has a missing value."""
    return f"missing({column})"


def fillings(table: Table, event_share: float) -> dict[str, Filling]:
    """For each column with missing values, how missing="impute" fills them. See `Sample.event_share`."""
    missing_rows = table.missing_rows()
    shared = _factors_missing_together(table, missing_rows)
    found = {}
    for name, rows in missing_rows.items():
        is_asked = indicator_name(name) in table.asked and indicator_name(name) not in table.names
        # A dummy needs enough rows at 0 as well as at 1.
        count = min(np.count_nonzero(rows), np.count_nonzero(~rows))
        allows_indicator = count >= _FEWEST_INDICATOR_ROWS
        allows_level = count >= _FEWEST_LEVEL_ROWS and count * event_share >= _FEWEST_LEVEL_EVENTS
        if name not in table.labels:
            found[name] = Filling.NUMBER if allows_indicator or is_asked else Filling.NUMBER_ALONE
        elif is_asked:
            found[name] = Filling.ASKED
        elif allows_level:
            found[name] = Filling.SHARED if name in shared else Filling.OWN_LEVEL
        else:
            found[name] = Filling.TOO_FEW_FOR_LEVEL if allows_indicator else Filling.CHANCES_ALONE
    return found


def _factors_missing_together(table: Table, missing_rows: Mapping[str, np.ndarray]) -> set[str]:
    """The factors that are missing in nearly the same rows as another. No model could hold two such levels."""
    names = [name for name, rows in missing_rows.items() if name in table.labels and not rows.all()]
    if len(names) < 2:
        return set()
    alike = np.corrcoef([missing_rows[name] for name in names]) > _ALIKE
    return {name for name, row in zip(names, alike, strict=True) if row.sum() > 1}


def imputation_notes(table: Table, event_share: float, binned: Collection[str]) -> list[str]:
    """One note for each way of filling, which names its columns. Those that are `binned` need no filling."""
    counts = {name: int(rows.sum()) for name, rows in table.missing_rows().items() if name not in binned}
    by_column = fillings(table, event_share)
    notes = []
    for filling in Filling:
        names = [name for name in counts if by_column[name] is filling]
        if names:
            notes.append(f"Filled missing values {filling.value}: {_largest_counts(names, counts)}.")
    if table.reserve is not None and table.reserve.incomplete:
        notes.append(
            f"Filled missing values with their expected values in {table.reserve.incomplete:,} columns. Among so many, "
            "no term marks them, unless a rule names it."
        )
    return notes


def card_notes(table: Table) -> list[str]:
    """In the place of the `imputation_notes`, where every column has bins or levels."""
    counts = {name: int(rows.sum()) for name, rows in table.missing_rows().items()}
    if not counts:
        return []
    fate = "Missing values have a bin or a level of their own, or share one if they are few"
    return [f"{fate}: {_largest_counts(list(counts), counts)}."]


def _largest_counts(names: Sequence[str], counts: Mapping[str, int]) -> str:
    largest = sorted(names, key=lambda name: -counts[name])[:_MOST_NAMED]
    text = ", ".join(f"{counts[name]:,} in {name!r}" for name in largest)
    if len(names) > _MOST_NAMED:
        text += f", and those of {len(names) - _MOST_NAMED} more columns"
    return text
