"""The rows that `regmodel predict` and `regmodel evaluate` read, and the CSV of predictions."""

import sys
from collections.abc import Mapping
from pathlib import Path
from typing import NamedTuple

import pandas as pd

from regmodel.cli.flags import FileOptions
from regmodel.cli.inputs import require_columns
from regmodel.cli.reading import read_table
from regmodel.cli.reading.cells import spelling
from regmodel.cli.terminal import note
from regmodel.design.table import replay_columns
from regmodel.design.terms import sources
from regmodel.design.values import parse_number
from regmodel.errors import RegmodelError
from regmodel.files import write_text
from regmodel.report.formatting import inert_cell, printable
from regmodel.results.model import Model
from regmodel.results.new_rows import unfilled_gaps


class NewRows(NamedTuple):
    """`frame` has the columns under the names of the fit. `copies` has those of --keep, as the file has them."""

    frame: pd.DataFrame
    weights: pd.Series | None
    copies: pd.DataFrame
    target: pd.Series | None


def offsets_of(offset: str | None, exposure: str | None) -> dict[str, str | float | None]:
    """Those two arguments of `predict`, from their flags. Each is one number or a column."""

    def value(flag: str | None) -> str | float | None:
        number = parse_number(flag) if flag else None
        return flag or None if number is None else number

    return {"offset": value(offset), "exposure": value(exposure)}


def columns_among(arguments: Mapping[str, str | float | None]) -> list[str]:
    return [value for value in arguments.values() if isinstance(value, str)]


def read_new_rows(
    model: Model,
    source: str,
    file: FileOptions,
    numbers: list[str],
    time: str | None,
    weights: str | None,
    kept: list[str],
    target: str | None = None,
) -> NewRows:
    """Read the columns that the model needs, and those that it can use. The other arguments name more to read."""
    # Each line gets a prediction. A score, like a fit, passes over totals and footnotes.
    keeps_every_line = target is None
    if model.named:
        numeric, categorical = _needed_columns(model, numbers)
        needed = [*numeric, *categorical, *filter(None, [time, weights, target])]
        absorbed = [factor.source for factor in model.absorbed]
        codes = dict(model.na_values)
        target_codes = codes.pop(model.target, ())
        helpers = [helper for guess in model.guesses for helper in guess.helpers]
        useful = {name for name, _ in helpers} | ({model.clock.name} if model.clock and model.clock.name else set())
        useful |= {name for name in (model.offset, model.exposure) if name}
        useful |= {model.frequency} if target and model.frequency else set()
        loaded = read_table(
            source,
            file,
            as_text=[*categorical, *absorbed, *(name for name, level in helpers if level)],
            only=[*needed, *absorbed, *useful],
            optional=useful - {*needed, *kept},
            copy=kept,
            na_values=codes | {target: target_codes} if target else codes,
            keep_all_rows=keeps_every_line,
        )
    else:
        # A fit on an array finds its columns by position, so it needs to see them all.
        loaded = read_table(source, file, copy=kept, keep_all_rows=keeps_every_line)
    for text in loaded.notes:
        note(text)

    frame = loaded.frame
    others = [name for name in (weights, target) if name]
    require_columns(frame, others)
    rows = model.read_rows(frame if model.named else frame.drop(columns=others))
    return NewRows(rows, frame.get(weights), loaded.copies[kept], frame.get(target))


def _needed_columns(model: Model, numbers: list[str]) -> tuple[list[str], list[str]]:
    """The numeric columns and the categorical ones."""
    numeric, categorical = sources(model.recipe)
    return list(dict.fromkeys([*numeric, *numbers])), list(categorical)


def complete_rows(model: Model, frame: pd.DataFrame, numbers: list[str], remedy: str | None) -> pd.DataFrame:
    """The rows that have no missing value which the model cannot fill. With a `remedy`, any other is an error."""
    table = replay_columns(frame, *_needed_columns(model, numbers))
    rows = frame
    for name, is_missing in unfilled_gaps(table, model.recipe).items():
        if remedy:
            raise RegmodelError(
                f"Column {name!r} has {is_missing.sum()} missing or infinite value(s), the first in row "
                f"{frame.index[is_missing][0]}. Fill them in, or {remedy}."
            )
        rows = rows.drop(index=frame.index[is_missing], errors="ignore")
    return rows


def write_predictions(copies: pd.DataFrame, predictions: pd.DataFrame, output: Path | None) -> None:
    """Write the copied columns and then the predictions, to `output` or else to standard output."""
    copies = copies.map(_guarded).rename(columns=_guarded)
    text = pd.concat([copies, predictions], axis=1).to_csv(index=False, lineterminator="\n")
    if output:
        write_text(output, text)
    elif sys.stdout.isatty():
        sys.stdout.write("\n".join(map(printable, text.split("\n"))))
    else:  # the same bytes as --output, whatever the system's code page
        sys.stdout.buffer.write(text.encode())


def _guarded(cell: str) -> str:
    """The cell, with an apostrophe in front if a spreadsheet would run it as a formula. It runs no number."""
    is_inert = inert_cell(cell) == printable(cell)
    return cell if is_inert or spelling(cell) else "'" + cell
