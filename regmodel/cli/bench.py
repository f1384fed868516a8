"""regmodel bench"""

from pathlib import Path
from typing import Annotated, Any

import typer

from regmodel.cli import flags
from regmodel.cli.flag_checks import check_outputs
from regmodel.cli.flags import FileOptions, RuleFlags, TableFlags, names, number_or_none, option, with_flags
from regmodel.cli.option_flags import option_flags
from regmodel.cli.plugins import Plugins, with_plugins
from regmodel.cli.rules import ask_for_rules, make_rules
from regmodel.cli.terminal import INTERRUPTED, note
from regmodel.errors import RegmodelError
from regmodel.options import Options
from regmodel.ranges import Number
from regmodel.registry import LOSSES


@with_flags(
    ["data", "target", "weights", "offset", "exposure", "trials", "frequency"],
    table=TableFlags,
    rules=RuleFlags,
    options=option_flags("missing", "n_jobs", "scheduler"),
    file=FileOptions,
)
@with_plugins
def bench(
    *,
    data: Annotated[list[str] | None, typer.Argument(metavar="[DATA]...", help="Tables, as `fit` reads them.")] = None,
    target: Annotated[
        list[str] | None, option("The column to predict: one for all the tables, or repeated for each.", metavar="COL")
    ] = None,
    table: TableFlags,
    instances: Annotated[list[str] | None, option("Synthetic settings to run.", metavar="T1,T3")] = None,
    rows: Annotated[int | None, option("Override the settings' rows.", metavar="N")] = None,
    columns: Annotated[int | None, option("Override the settings' columns.", metavar="N")] = None,
    rho: Annotated[float | None, option("Override the correlation of neighbouring columns.", metavar="X")] = None,
    n_true: Annotated[int, option("True terms in a synthetic instance.", metavar="N")] = 10,
    noise_variance: Annotated[float, option("The noise in a synthetic instance.", metavar="X")] = 1.0,
    seeds: Annotated[int, option("Instances to draw from each setting.", metavar="N")] = 1,
    sizes: Annotated[
        list[str] | None,
        option("The values of k.  [default: 5,10, or none with --criteria]", "--sizes", "-k", metavar="LIST"),
    ] = None,
    criteria: Annotated[list[str] | None, option("Criteria that choose the size.", metavar="aic,bic")] = None,
    losses: Annotated[list[str] | None, option("The losses.  [default: ls]", metavar="A,B")] = None,
    backends: Annotated[
        list[str] | None,
        option("Backends, or variants such as gurobi:Seed=1.  [default: all that are usable]", metavar="A,B"),
    ] = None,
    repeats: Annotated[int, option("How often to do each run.", metavar="N")] = 1,
    time_limit: Annotated[float, option("Seconds for each run.", metavar="X")] = 10.0,
    gamma: Annotated[float, option("The weight of the L1 term.", metavar="X")] = 0.0,
    warm_start: Annotated[bool, option("Start from the local search's answer.")] = True,
    fixing: Annotated[bool, option("Fix the binaries that the bounds decide, before the solver starts.")] = True,
    link: Annotated[str, option("How z switches beta off.", metavar="auto|bounds|sos1")] = "auto",
    output: Annotated[
        Path, option("The results; a run that is there is not repeated.", "--output", "-o", metavar="FILE.csv")
    ] = Path("bench.csv"),
    profile: Annotated[
        Path | None, option("The performance profile.  [default: the output, as .png]", metavar="FILE.png")
    ] = None,
    rules: RuleFlags,
    plugins: Plugins = None,
    options: dict[str, Any],
    file: FileOptions,
) -> None:
    """Time instances by sizes by backends, each backend in its own process."""
    profile = profile or output.parent / f"{output.stem}.png"
    check_outputs([output, profile], [*(data or ()), rules.rules, *(plugins or ())])
    if profile.suffix.lower() not in (".png", ".svg", ".pdf"):
        raise RegmodelError(f"--profile draws a .png, .svg or .pdf file, not {profile.name!r}.")
    Options.checked(**options)
    goals = _goals(sizes, criteria)
    loss_names = flags.names(losses) or ["ls"]
    for name in loss_names:
        LOSSES.require(name)
    requests = ask_for_rules(rules)

    from regmodel.datasets import make_synthetic

    tables = _read_tables(data or [], target or [], table, file, rules)
    settings = flags.names(instances)
    if not settings and not tables:
        settings = ["T1"]
    for setting in settings:
        for seed in range(seeds):
            X, y, _ = make_synthetic(
                setting,
                noise_variance=noise_variance,
                random_state=seed,
                rows=rows,
                columns=columns,
                rho=rho,
                n_true=n_true,
            )
            tables.append((f"{setting} {X.shape[0]}x{X.shape[1]} seed {seed}", X, y))

    from regmodel.bench.comparison import comparison, disagreements, draw_profile
    from regmodel.bench.runner import plan_runs, run_all
    from regmodel.bench.runs import Instance, Row

    constraints = tuple(make_rules(requests))
    problems = [Instance(name, X, y, constraints, options["missing"]) for name, X, y in tables]
    common = Row("", "", None, gamma, "", time_limit, warm_start, link, fixing=fixing)
    runs = plan_runs(problems, goals, loss_names, flags.names(backends), repeats, common)
    try:
        asked, everything = run_all(runs, output, options["n_jobs"], options["scheduler"])
    except KeyboardInterrupt:
        note(f"Interrupted. The finished runs are in {output}; the same command resumes.")
        raise typer.Exit(INTERRUPTED) from None
    print(comparison(asked))
    draw_profile(asked, profile)
    note(f"The runs are in {output}, and the performance profile is in {profile}.")
    conflicts = disagreements(everything)
    for conflict in conflicts:
        note(f"Error: two proofs disagree. {conflict}")
    if conflicts or any(row.status == "error" for row in asked):
        raise typer.Exit(1)


def _goals(sizes: list[str] | None, criteria: list[str] | None) -> list[int | str]:
    """The values of k, and then the criteria."""
    if not sizes and not criteria:
        return [5, 10]
    numbers = [number_or_none("--sizes", size, int) for size in flags.names(sizes)]
    for size in numbers:
        Number(0, whole=True).require("Each of --sizes", size)
    return [*numbers, *flags.names(criteria)]


def _read_tables(
    paths: list[str], targets: list[str], table: TableFlags, file: FileOptions, rules: RuleFlags
) -> list[tuple[str, Any, Any]]:
    """The name, X and y of each file, and of the example if one is asked for."""
    from regmodel.cli.inputs import load_inputs

    if len(targets) not in (0, 1, len(paths)):
        raise RegmodelError(f"There are {len(paths)} table(s). Give --target once for all, or once for each.")
    file_names = [Path(path).name for path in paths]
    tables = []
    for place, path in enumerate(paths):
        target = targets[place % len(targets)] if targets else None
        inputs = load_inputs(table._replace(data=path, target=target, example=None), file, names(rules.include))
        name = file_names[place]
        if file_names.count(name) > 1:  # only their folders tell them apart
            name = path
        tables.append((name, inputs.X, inputs.y))
    if table.example is not None:
        inputs = load_inputs(table, file, names(rules.include))
        tables.append((table.example, inputs.X, inputs.y))
    return tables
