"""New rows, put in the words of the fit: its column names, its spelling of true and false, and its levels."""

import re
from collections.abc import Iterable, Sequence
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from regmodel.design.calendar import Calendar, Clock
from regmodel.design.dates import holds_dates, read_times
from regmodel.design.frames import as_frame, has_names, name_index
from regmodel.design.guesses import Guess, filled_in
from regmodel.design.keys import Key, given_key
from regmodel.design.missing import MISSING_LEVEL
from regmodel.design.table import Labels, Table, replay_columns, to_labels
from regmodel.design.terms import Factor, Measured, Term, design_matrix, sources
from regmodel.design.values import TRUTHS, known_spelling
from regmodel.errors import RegmodelError, listing

# How far outside a column's fitted range is far, in lengths of that range.
_FAR = 0.5
# The same for a column in a form that stays flat there.
_FAR_IF_HELD = 0.04


def with_fit_names(X: Any, inputs: Sequence[str], named: bool, target: str) -> pd.DataFrame:
    """X under the names `inputs`: as it is if both it and the fit have names, and otherwise by position."""
    frame = as_frame(X)
    if has_names(X) and (named or _uses_array_names(frame.columns.tolist(), inputs, target)):
        return frame
    if frame.shape[1] != len(inputs):
        raise RegmodelError(
            f"X has {frame.shape[1]} features, but the model is expecting {len(inputs)} features "
            "as input. Pass the columns of the fit in their order, or a DataFrame with their names."
        )
    return frame.set_axis(name_index(inputs), axis=1)


def _uses_array_names(names: list[str], inputs: Sequence[str], target: str) -> bool:
    """Whether a table means by x0, x1, ... what a fit on an array does. It may just number its own columns so."""
    known = set(inputs)
    if len(names) != len(inputs):
        numbered = {name for name in names if re.fullmatch(r"x\d+", name) and name != target}
        return numbered <= known
    from_one = names == [f"x{place + 1}" for place in range(len(names))]
    if not from_one and any(name in known and name != own for name, own in zip(names, inputs, strict=True)):
        raise RegmodelError(
            f"The model was fitted on an array, whose columns it calls {listing(inputs, 3)}, and X has some of those "
            "names in other places. Pass X.to_numpy() to match by position, or put the columns in that order."
        )
    return False


def with_fit_truths(frame: pd.DataFrame, terms: Iterable[Term]) -> pd.DataFrame:
    """Where the fit's levels were True and False, or 1 and 0, each of these spellings becomes the fit's own."""
    for factor in whole_factors(terms).values():
        levels = {*factor.levels, *factor.baseline}
        own = {TRUTHS.get(level.lower()): level for level in levels}
        if len(levels) == 2 and own.keys() == {True, False} and factor.source in frame.columns:
            column = to_labels(frame[factor.source])
            spelt = [own[TRUTHS[level.lower()]] if level.lower() in TRUTHS else level for level in column.levels]
            if spelt != list(column.levels):
                frame = frame.copy(deep=False)
                frame.isetitem(frame.columns.get_loc(factor.source), np.array([*spelt, None])[column.codes])
    return frame


def whole_factors(terms: Iterable[Term]) -> dict[str, Factor]:
    """By column, the factor that knows every level which the fit saw."""
    leaves = (leaf for term in terms for leaf in term.leaves())
    return {leaf.source: leaf for leaf in leaves if isinstance(leaf, Factor) and leaf.knows_every_level}


def unfilled_gaps(table: Table, terms: Iterable[Term]) -> dict[str, np.ndarray]:
    """For each column with missing values that the terms have no way to fill, the rows that have them."""
    strict = {leaf.source for term in terms for leaf in term.leaves() if not leaf.takes_missing}
    return {name: rows for name, rows in table.missing_rows().items() if name in strict}


def replay(
    terms: Sequence[Term],
    frame: pd.DataFrame,
    unseen: str,
    ranges: Iterable[tuple[str, float, float]],
    times: np.ndarray,
    guesses: Sequence[Guess],
) -> tuple[Table, np.ndarray, list[str]]:
    """New raw rows as a table, their design matrix, and what to say of them. A row that gets no prediction is NaN."""
    table = replace(replay_columns(frame, *sources(terms)), times=times)
    unfilled = unfilled_gaps(table, terms)
    if unfilled:
        name, rows = next(iter(unfilled.items()))
        raise RegmodelError(
            f"Column {name!r} has {rows.sum()} missing (NaN) or infinite value(s), the first in "
            f"{table.row_name(int(np.argmax(rows)))}. Fill them in, predict without those rows, or fit with "
            "missing='impute'."
        )
    table, new, names = _with_known_levels(table, terms, unseen)
    table = _with_guessed_values(table, frame, guesses)
    matrix = design_matrix(terms, table)
    notes = _far_notes(table, terms, ranges) + _undated_notes(terms, times)
    if new.any():
        if unseen == "blank":
            matrix[new] = np.nan
        fate = "got no prediction" if unseen == "blank" else "were predicted at the reference level"
        notes.append(
            f"{new.sum():,} of {len(new):,} rows have a level of {listing(names)} that the fit never saw, and {fate}."
        )
    return table, matrix, notes


def _with_guessed_values(table: Table, frame: pd.DataFrame, guesses: Sequence[Guess]) -> Table:
    """The table with those helpers of its incomplete columns that the rows have, and with what they fill in."""
    needed = [guess for guess in guesses if guess.source in table.missing_rows()]
    if not needed:
        return table
    helpers = [helper for guess in needed for helper in guess.helpers if helper[0] in frame.columns]
    numeric = dict.fromkeys([*table.numeric_names, *(name for name, level in helpers if not level)])
    wider = replay_columns(frame, numeric, {name for name, level in helpers if level})
    return filled_in(replace(wider, labels=wider.labels | table.labels, times=table.times), needed)


def new_times(clock: Clock | None, given: Any, frame: pd.DataFrame, X: Any) -> np.ndarray:
    """The times of new rows, read as those of the fit were. They are NaN where they are unknown, or of no use."""
    if clock is None:
        return np.full(len(frame), np.nan)
    if given is not None:
        key = given_key(given, "time", frame, X)
    elif clock.name and clock.name in (*frame.columns, *frame.index.names):
        key = given_key(clock.name, "time", frame, X)
    elif clock.name == "index" and holds_dates("", pd.Series(frame.index)):
        key = Key(clock.name, pd.Series(frame.index))
    else:
        return np.full(len(frame), np.nan)
    title = key.title("time")
    times = read_times(key.column, title, clock.is_dated, clock.day_first).certain(title)
    if np.isfinite(times.values).any() and (times.is_dated != clock.is_dated or (times.is_ranks and clock.name)):
        wanted = "dates, such as 2024-01-31" if clock.is_dated else "numbers"
        raise RegmodelError(f"The model was fitted on times that were {wanted}. Give {title} in that form.")
    return times.values


def _undated_notes(terms: Iterable[Term], times: np.ndarray) -> list[str]:
    calendar = [term.name for term in terms if isinstance(term, Calendar)]
    undated = np.count_nonzero(np.isnan(times))
    if not calendar or not undated:
        return []
    return [
        f"{undated:,} of {len(times):,} rows have no time, so they get the average effect of {listing(calendar)}. "
        "Give their times in the column that the fit had, or as time= (--time COL)."
    ]


def _with_known_levels(table: Table, terms: Iterable[Term], unseen: str) -> tuple[Table, np.ndarray, list[str]]:
    """The table with the reference in the place of each unseen level; the rows that had one; and their columns."""
    labels = dict(table.labels)
    has_unseen = np.zeros(len(table.index), bool)
    names = []
    for name, factor in whole_factors(terms).items():
        known = {*factor.levels, *factor.baseline}
        codes = labels[name].codes
        levels = tuple(known_spelling(level, known) for level in labels[name].levels)
        labels[name] = Labels(codes, levels)
        rows = np.isin(codes, [code for code, level in enumerate(levels) if level not in known])
        if not rows.any():
            continue
        if unseen == "error":
            raise RegmodelError(
                f"Column {name!r} has the level {levels[codes[rows][0]]!r} in {table.row_name(int(np.argmax(rows)))}, "
                f"which the fit never saw. Use one of {listing(sorted(known - {MISSING_LEVEL}))}, or set unseen "
                "(--unseen) to 'reference' or 'blank'."
            )
        labels[name] = Labels(codes, tuple(level if level in known else factor.baseline[0] for level in levels))
        has_unseen |= rows
        names.append(name)
    return replace(table, labels=labels), has_unseen, names


def _far_notes(table: Table, terms: Iterable[Term], ranges: Iterable[tuple[str, float, float]]) -> list[str]:
    """On the rows that lie far outside the range that some column had in the fit, with the first as an example."""
    is_far = np.zeros(len(table.index), bool)
    held = {term.source for term in terms if isinstance(term, Measured) and term.held}
    example = ""
    for name, least, most in ranges:
        values = table.number(name)
        margin = (_FAR_IF_HELD if name in held else _FAR) * (most - least)
        is_outside = np.isfinite(values) & ((values < least - margin) | (values > most + margin))
        is_far |= is_outside
        if is_outside.any() and not example:
            row = int(np.argmax(is_outside))
            example = f"{table.row_name(row)} has {name} = {values[row]:g}, where the fit saw {least:g} to {most:g}"
            if name in held:
                example += ", beyond which its effect stays flat"
    if not example:
        return []
    return [
        f"{is_far.sum():,} of {len(is_far):,} rows lie far outside the fitted range, so their predictions are "
        f"guesses: {example}."
    ]
