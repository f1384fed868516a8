"""A model's coefficients as a table to publish: a DataFrame, CSV, Markdown or LaTeX."""

from collections.abc import Mapping, Sequence
from typing import Any

import pandas as pd

from regmodel.design.frames import name_index
from regmodel.files import StrPath
from regmodel.report.coefficients import coefficient_rows, coefficients, has_intervals, interval_remarks, ratio_remarks
from regmodel.report.formatting import (
    count,
    family,
    method,
    ratio,
    target_title,
)
from regmodel.report.latex import Column
from regmodel.report.remarks import fit_remarks, rows_remark, term_remarks
from regmodel.report.writing import Page, write_table

Plain = Mapping[str, Any]
# For each column of the table, the field of an estimate that it holds.
_FIGURES = {"estimate": "coef", "std_error": "std_error", "lower": "lower", "upper": "upper", "p_value": "p_value"}
# The note says why for so many of the coefficients that have no interval.
_MOST_REASONS = 5


def coefficient_table(model: Plain) -> pd.DataFrame:
    """With every digit, so each ratio is for one more of its column."""
    values = coefficients(model)
    columns = _figures(model["estimates"], len(values))
    columns["estimate"] = list(values.values())
    columns |= _ratios(model, columns)
    unseen = _unseen(model)
    if unseen:
        figures = _figures(unseen, len(values))
        columns |= {f"test_{key}": column for key, column in (figures | _ratios(model, figures)).items()}
    table = pd.DataFrame(columns, index=name_index(list(values)), dtype=float)
    table = table.rename_axis(columns="(terms taken as given)")
    table.attrs["note"] = _note(model, in_steps=False)
    return table


def _unseen(model: Plain) -> Sequence[Plain]:
    return model["confirmation"]["estimates"] if model["confirmation"] else []


def _note(model: Plain, in_steps: bool) -> str:
    """How to read the table. `in_steps` says that it may give a ratio for another step than 1."""
    opening = f"A {family(model).kind} model of {target_title(model)} on {count(model['n_rows'], 'row')}"
    if model["is_firth"]:
        opening += f", by {method(model)}"
    if has_intervals(model):
        opening += f", with {'profile' if model['is_firth'] else 'robust'} 95% intervals"
    notes = [f"{opening}."]
    if _unseen(model):
        notes.append(f"The test columns come from {count(model['confirmation']['n_rows'], 'unseen row')} alone.")
    notes.append(f"The rows are {rows_remark(model)}.")
    notes += [*interval_remarks(model), *term_remarks(model), *ratio_remarks(model, in_steps), *fit_remarks(model)]
    for where, estimates in {"": model["estimates"], " on the test rows": _unseen(model)}.items():
        lacking = [item for item in estimates if item["reason"]][:_MOST_REASONS]
        notes += [f"{item['name']} has no interval{where}: {item['reason']}." for item in lacking]
    return " ".join(notes)


def _figures(estimates: Sequence[Plain], rows: int) -> dict[str, list[float | None]]:
    """By the table's column. They are all None if there are no estimates."""
    if not estimates:
        return {column: [None] * rows for column in _FIGURES}
    return {column: [item[field] for item in estimates] for column, field in _FIGURES.items()}


def _ratios(model: Plain, figures: Mapping[str, list[float | None]]) -> dict[str, list[float | None]]:
    """The columns of ratios, such as odds ratios, for a model that has any."""
    if not model["wording"]["ratio"]:
        return {}
    names = {family(model).ratio.lower().replace(" ", "_"): "estimate", "ratio_lower": "lower", "ratio_upper": "upper"}
    return {name: list(map(ratio, figures[key])) for name, key in names.items()}


def write_coefficients(model: Plain, path: StrPath) -> None:
    write_table(path, coefficient_table(model), _for_a_page(model))


def _for_a_page(model: Plain) -> Page:
    ratio_title = family(model).ratio
    rows = coefficient_rows(model)
    fitted = [row.fitted for row in rows]
    unseen = [row.test for row in rows if row.test]
    estimate = [
        Column("Estimate", [figures.estimate.value for figures in fitted]),
        Column("Std. error", [figures.std_error for figures in fitted]),
    ]
    interval = [
        Column("2.5%", [figures.shown.lower for figures in fitted]),
        Column("97.5%", [figures.shown.upper for figures in fitted]),
    ]
    p = Column("p", [figures.p_value for figures in fitted])
    per = [Column("Per", [row.step for row in rows])] if any(row.step for row in rows) else []
    if ratio_title:
        ratios = Column(ratio_title, [figures.shown.value for figures in fitted])
        blocks = [[*estimate, p], [*per, ratios, *interval]]
    else:
        blocks = [[*estimate, *interval, p]]
    if unseen:
        tested = Column(f"Test {(ratio_title or 'estimate').lower()}", [figures.shown.value for figures in unseen])
        lower = Column("Test 2.5%", [figures.shown.lower for figures in unseen])
        upper = Column("Test 97.5%", [figures.shown.upper for figures in unseen])
        blocks.append([*per, tested, lower, upper])
    return Page([row.name for row in rows], blocks, _note(model, in_steps=True))
