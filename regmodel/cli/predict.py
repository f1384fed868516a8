"""regmodel predict"""

from dataclasses import replace
from pathlib import Path
from typing import Annotated

import typer

from regmodel.cli import flags
from regmodel.cli.flag_checks import check_outputs
from regmodel.cli.flags import FileOptions, option, with_flags
from regmodel.cli.sql import check_dialect, write_sql
from regmodel.cli.terminal import note
from regmodel.errors import RegmodelError
from regmodel.options import Options


@with_flags(file=FileOptions)
def predict(
    *,
    model_file: flags.ModelFile,
    data: Annotated[
        str | None,
        typer.Argument(metavar="[DATA]", help="Raw rows in any format that `fit` reads, or - for standard input."),
    ] = None,
    intervals: Annotated[bool, option("Add 95% prediction intervals.", "--intervals", "--interval")] = False,
    level: Annotated[float | None, option("Add prediction intervals at this level.", metavar="X")] = None,
    weights: Annotated[str | None, option("The rows' own weights, for the intervals.", metavar="COL")] = None,
    offset: flags.NewOffset = None,
    exposure: flags.NewExposure = None,
    time: flags.NewTime = None,
    keep: Annotated[list[str] | None, option("Columns to copy to the output, such as an id.", metavar="A,B")] = None,
    missing: Annotated[
        str,
        option("A missing value that cannot be filled is an error, or empties its row.", metavar="error|blank"),
    ] = "error",
    unseen: flags.Unseen = None,
    output: Annotated[
        Path | None, option("Write here instead of to standard output.", "--output", "-o", metavar="FILE.csv")
    ] = None,
    sql: flags.Sql = None,
    dialect: flags.Dialect = None,
    file: FileOptions,
) -> None:
    """Predict from a saved model: CSV, one line for each row of DATA, in order. Or write it as SQL."""
    check_outputs([output, sql], [model_file, data])
    if (data is None) == (sql is None):
        raise RegmodelError("Give either DATA, the rows to predict, or --sql FILE to write the model as SQL.")
    if sql and (intervals or level is not None or offset or exposure or time or keep or output):
        raise RegmodelError(
            "--sql writes only the prediction, from the columns of the fit. Leave out --intervals, --level, --offset, "
            "--exposure, --time, --keep and --output."
        )
    check_dialect(sql, dialect)
    if missing not in ("error", "blank"):
        raise RegmodelError(f"--missing must be error or blank, not {missing!r}.")
    if weights and not intervals and level is None:
        raise RegmodelError("--weights changes only the intervals. Add --intervals, or leave it out.")

    import pandas as pd

    from regmodel.cli.predictions import columns_among, complete_rows, offsets_of, read_new_rows, write_predictions
    from regmodel.results.model import load

    model = load(model_file)
    if sql:
        write_sql(replace(model, unseen=Options.checked(unseen=unseen or model.unseen).unseen), sql, dialect)
        return
    assert data is not None
    kept = flags.names(keep)
    offsets = offsets_of(offset, exposure)
    new = read_new_rows(model, data, file, columns_among(offsets), time, weights, kept)
    remedy = "leave those predictions empty with --missing blank" if missing == "error" else None
    rows = complete_rows(model, new.frame, columns_among(offsets), remedy)

    if intervals or level is not None:
        row_weights = None if new.weights is None else new.weights.loc[rows.index]
        result = model.predict_interval(rows, 0.95 if level is None else level, row_weights, unseen=unseen, time=time)
    else:
        prediction = model.predict(rows, unseen=unseen, time=time, **offsets)
        result = pd.DataFrame({"prediction": prediction}, index=rows.index)
    if model.classes:
        note(f"Each prediction is the probability that {model.target!r} is {model.classes[1]!r}.")
    if model.trials is not None:
        note("Each prediction is the probability that one trial succeeds.")
    write_predictions(new.copies, result.reindex(new.frame.index), output)
