"""Columns of X that are no predictors: reading a table without them, and saying why they were left out."""

from collections.abc import Collection, Mapping
from dataclasses import replace
from typing import NamedTuple

import numpy as np
import pandas as pd

from regmodel.design.codes import frame_without_codes
from regmodel.design.formula import Formula
from regmodel.design.sample import MAX_COLUMNS, MAX_WIDE_COLUMNS, Sample, refuse_beyond_limits
from regmodel.design.table import Table, sort_columns
from regmodel.errors import RegmodelError, listing, unknown_name

#: The reason of a column while a pilot fit tells whether it is the groups or the time. `after_trial` replaces it.
ON_TRIAL = "it may be the groups or the time"
_UNLISTED = "it is not on the right side of the formula"


class SetAside(NamedTuple):
    """Columns that are no predictors, each with the reason; and other values that a row needs, by their titles.

    Unless `held` is None, the plain numeric columns that it does not name are put in reserve.
    """

    columns: Mapping[str, str] = {}
    required: Mapping[str, np.ndarray | None] = {}
    held: frozenset[str] | None = None

    def with_columns(self, reasons: Mapping[str, str]) -> "SetAside":
        return self._replace(columns={**self.columns, **reasons})


def table_without(
    reasons: Mapping[str, str],
    frame: pd.DataFrame,
    codes: Mapping[str, tuple[str, ...]],
    formula: Formula | None,
    asked: Collection[str],
    keeps_a_reserve: bool = False,
) -> Table:
    """The frame as a table, without the columns that have `reasons` and those that a formula does not list."""
    for name, reason in reasons.items():
        if name not in frame.columns:
            raise unknown_name("column", name, frame.columns)
        if formula and name in formula.named & formula.sources:
            raise RegmodelError(f"The formula offers {name!r} as a predictor, and {reason}. Take it out.")
    names = frame.columns.tolist()
    left_out = {name: _UNLISTED for name in names if formula and name not in formula.sources} | dict(reasons)
    refuse_beyond_limits(
        len(frame), len(names) - len(left_out), "", MAX_WIDE_COLUMNS if keeps_a_reserve else MAX_COLUMNS
    )
    listed = frame[[name for name in names if name not in left_out]] if left_out else frame
    blanked = frame_without_codes(listed, codes)
    if formula:
        blanked = blanked.astype({name: "category" for name in formula.categorical if name in frame.columns})
    table = sort_columns(blanked, listed, asked)
    return replace(table, names=tuple(names), left_out=table.left_out | left_out)


def left_out_notes(table: Table) -> list[str]:
    """One note for each reason. What a formula does not list needs none."""
    by_reason: dict[str, list[str]] = {}
    for name, reason in table.left_out.items():
        by_reason.setdefault(reason, []).append(name)
    return [f"Left out {listing(names, 20)}: {reason}." for reason, names in by_reason.items() if reason != _UNLISTED]


def after_trial(
    sample: Sample, used: Mapping[str, str], frame: pd.DataFrame, formula: Formula | None, asked: Collection[str]
) -> Sample | None:
    """The sample with the lasting reason of each column that was `ON_TRIAL`. `used` has those that the trial gave one.

    The others are read as any column is, which leaves most ids and dates out. If one is a predictor, such as a site's
    name, it adds terms and may cost rows. The sample then no longer serves, and the answer is None.
    """
    table = sample.table
    on_trial = [name for name, reason in table.left_out.items() if reason == ON_TRIAL]
    if not on_trial:
        return sample
    reasons = table.left_out | {name: used[name] for name in on_trial if name in used}
    roles = table.roles
    unused = [name for name in on_trial if name not in used]
    if unused:
        as_usual = table_without({}, frame[unused], sample.na_values, formula, asked)
        if len(as_usual.left_out) < len(unused):
            return None
        reasons |= as_usual.left_out
        roles = roles | as_usual.roles
    # As in any table, the ids and dates are named first, in the order of the columns.
    of_roles = {name: reasons[name] for name in table.names if name in roles and name in reasons}
    settled = replace(table, left_out=of_roles | reasons, roles=roles)
    former = left_out_notes(table)
    start = sample.notes.index(former[0])
    notes = (*sample.notes[:start], *left_out_notes(settled), *sample.notes[start + len(former) :])
    left_out = sample.left_out | {name: reasons[name] for name in on_trial}
    return replace(sample, table=settled, left_out=left_out, notes=notes)
