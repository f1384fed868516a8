"""regmodel evaluate"""

from typing import Annotated

from regmodel.cli import flags
from regmodel.cli.flags import FileOptions, option, with_flags
from regmodel.cli.plugins import Plugins, with_plugins
from regmodel.cli.terminal import note, print_json
from regmodel.errors import RegmodelError


@with_flags(file=FileOptions)
@with_plugins
def evaluate(
    *,
    model_file: flags.ModelFile,
    data: flags.NewData,
    target: Annotated[str | None, option("The column of true values.  [default: as in the fit]", metavar="COL")] = None,
    weights: Annotated[str | None, option("A column of row weights.", metavar="COL")] = None,
    offset: flags.NewOffset = None,
    exposure: flags.NewExposure = None,
    trials: flags.Trials = None,
    frequency: flags.Frequency = None,
    time: flags.NewTime = None,
    missing: Annotated[
        str, option("A missing value that cannot be filled is an error, or drops its row.", metavar="error|drop")
    ] = "error",
    unseen: flags.Unseen = None,
    plugins: Plugins = None,
    as_json: Annotated[bool, option("Print the scores as JSON.", "--json")] = False,
    file: FileOptions,
) -> None:
    """Score a saved model on a table that has its target, and say how far its columns have drifted."""
    if missing not in ("error", "drop"):
        raise RegmodelError(f"--missing must be error or drop, not {missing!r}.")

    from regmodel.cli.predictions import columns_among, complete_rows, offsets_of, read_new_rows
    from regmodel.report.scores import scores_summary
    from regmodel.results.model import load
    from regmodel.results.saved import plain

    model = load(model_file)
    arguments = offsets_of(offset, exposure) | {"trials": trials or model.trials or None, "frequency": frequency}
    new = read_new_rows(model, data, file, columns_among(arguments), time, weights, [], target or model.target)
    assert new.target is not None
    remedy = "drop those rows with --missing drop" if missing == "error" else None
    rows = complete_rows(model, new.frame, columns_among(arguments), remedy)
    if len(rows) < len(new.frame):
        note(f"Dropped {len(new.frame) - len(rows):,} of {len(new.frame):,} rows with missing or infinite values.")
    row_weights = None if new.weights is None else new.weights.loc[rows.index]
    y = new.target.loc[rows.index]
    scores = model.evaluate(rows, y, row_weights, unseen=unseen, time=time, **arguments)
    if as_json:
        print_json(plain(scores.to_dict()))
    else:
        by_chance = {profile.source: profile.drift_by_chance(int(scores["rows"])) for profile in model.profiles}
        print(scores_summary(model.to_dict(), scores.to_dict(), by_chance))
