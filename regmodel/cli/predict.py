"""regmodel predict"""

import sys
import warnings
from pathlib import Path
from typing import Annotated

import typer

from regmodel.cli import flags
from regmodel.cli.flags import FileOptions, option, with_flags
from regmodel.cli.terminal import note
from regmodel.errors import RegmodelError, RegmodelWarning, unknown_name
from regmodel.files import write_text
from regmodel.report.formatting import inert_cell, printable


@with_flags(file=FileOptions)
def predict(
    *,
    model_file: Annotated[Path, typer.Argument(metavar="MODEL", help="A file that --save wrote.")],
    data: Annotated[
        str, typer.Argument(metavar="DATA", help="Raw rows in any format that `fit` reads, or - for standard input.")
    ],
    intervals: Annotated[bool, option("Add 95% prediction intervals.", "--intervals", "--interval")] = False,
    level: Annotated[float | None, option("Add prediction intervals at this level.", metavar="X")] = None,
    weights: Annotated[str | None, option("The rows' own weights, for the intervals.", metavar="COL")] = None,
    offset: Annotated[
        str | None, option("The rows' offset: a column, or one number.  [default: as in the fit]", metavar="COL|X")
    ] = None,
    keep: Annotated[list[str] | None, option("Columns to copy to the output, such as an id.", metavar="A,B")] = None,
    missing: Annotated[
        str, option("A gap that the model cannot fill is an error, or empties its row.", metavar="error|blank")
    ] = "error",
    unseen: Annotated[
        str | None,
        option(
            "What to do with a level that the fit never saw.  [default: as in the fit]", metavar="error|reference|blank"
        ),
    ] = None,
    output: Annotated[
        Path | None, option("Write here instead of to standard output.", "--output", "-o", metavar="FILE.csv")
    ] = None,
    file: FileOptions,
) -> None:
    """Predict from a saved model: CSV, one line for each row of DATA, in order."""
    flags.check_outputs([output], [model_file, data])
    if missing not in ("error", "blank"):
        raise RegmodelError(f"--missing must be error or blank, not {missing!r}.")
    if weights and not intervals and level is None:
        raise RegmodelError("--weights changes only the intervals. Add --intervals, or leave it out.")
    import pandas as pd

    from regmodel.cli.reading import read_table
    from regmodel.design.table import replay_columns
    from regmodel.design.terms import sources
    from regmodel.design.values import parse_number
    from regmodel.results.model import load
    from regmodel.results.new_rows import unfilled_gaps

    model, kept = load(model_file), flags.names(keep)
    numeric, categorical = sources(model.recipe)
    constant = parse_number(offset) if offset else None
    column = (offset or model.offset) if constant is None else None
    numeric = list(dict.fromkeys([*numeric, *filter(None, [column])]))
    loaded = read_table(
        data,
        file,
        # A fit on an array finds its columns by position, so it needs to see them all.
        as_text=categorical if model.named else (),
        only=[*numeric, *categorical, *filter(None, [weights])] if model.named else None,
        copy=kept,
        na_values={name: codes for name, codes in model.na_values if model.named and name != model.target},
        keep_all_rows=True,
    )
    for text in loaded.notes:
        note(text)
    if weights and weights not in loaded.frame:
        raise unknown_name("column", weights, loaded.frame.columns)
    frame = rows = model.read_rows(loaded.frame.drop(columns=[weights] if weights and not model.named else []))
    for name, gaps in unfilled_gaps(replay_columns(frame, numeric, categorical), model.recipe).items():
        if missing == "error":
            raise RegmodelError(
                f"Column {name!r} has {gaps.sum()} missing or infinite value(s), the first in row "
                f"{frame.index[gaps][0]}. Fill them in, or leave those predictions empty with --missing blank."
            )
        rows = rows.drop(index=frame.index[gaps], errors="ignore")
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always", RegmodelWarning)
        if intervals or level is not None:
            own = loaded.frame.loc[rows.index, weights] if weights else None
            result = model.predict_interval(rows, 0.95 if level is None else level, own, unseen=unseen)
        else:
            result = pd.DataFrame(
                {"prediction": model.predict(rows, unseen=unseen, offset=column or constant)}, index=rows.index
            )
    if model.classes:
        note(f"Each prediction is the probability that {model.target!r} is {model.classes[1]!r}.")
    for warning in caught:
        note(str(warning.message))
    copied = loaded.copies[kept].map(_guarded).rename(columns=_guarded)
    text = pd.concat([copied, result.reindex(frame.index)], axis=1).to_csv(index=False, lineterminator="\n")
    if output:
        write_text(output, text)
    elif sys.stdout.isatty():
        sys.stdout.write("\n".join(map(printable, text.split("\n"))))
    else:  # the same bytes as --output, whatever the system's code page
        sys.stdout.buffer.write(text.encode())


def _guarded(cell: str) -> str:
    """The cell unchanged, but for an apostrophe before what a spreadsheet would run as a formula. -1,5 is none."""
    from regmodel.cli.reading.cells import spelling

    return cell if inert_cell(cell) == printable(cell) or spelling(cell) else "'" + cell
