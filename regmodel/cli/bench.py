"""regmodel bench"""

from pathlib import Path
from typing import Annotated, Any

import typer

from regmodel.cli import flags
from regmodel.cli.flags import FileOptions, RuleFlags, TableFlags, number_or_none, option, option_flags, with_flags
from regmodel.cli.terminal import INTERRUPTED, note
from regmodel.errors import RegmodelError


@with_flags(
    ["weights", "offset"],
    table=TableFlags,
    rules=RuleFlags,
    options=option_flags("missing", "n_jobs", "scheduler"),
    file=FileOptions,
)
def bench(
    *,
    table: TableFlags,
    instances: Annotated[
        list[str] | None, option("Synthetic settings to run instead of a file.", metavar="T1,T3")
    ] = None,
    rows: Annotated[int | None, option("Override the settings' rows.", metavar="N")] = None,
    columns: Annotated[int | None, option("Override the settings' columns.", metavar="N")] = None,
    rho: Annotated[float | None, option("Override the correlation of neighbouring columns.", metavar="X")] = None,
    n_true: Annotated[int, option("True terms in a synthetic instance.", metavar="N")] = 10,
    noise_variance: Annotated[float, option("The noise in a synthetic instance.", metavar="X")] = 1.0,
    seeds: Annotated[int, option("Instances to draw from each setting.", metavar="N")] = 1,
    sizes: Annotated[
        list[str] | None, option("The values of k.  [default: 5,10]", "--sizes", "-k", metavar="LIST")
    ] = None,
    backends: Annotated[
        list[str] | None, option("Backends to compare.  [default: all that are usable]", metavar="A,B")
    ] = None,
    time_limit: Annotated[float, option("Seconds for each run.", metavar="X")] = 10.0,
    gamma: Annotated[float, option("The weight of the L1 term.", metavar="X")] = 0.0,
    warm_start: Annotated[bool, option("Start from the local search's answer.")] = True,
    link: Annotated[str, option("How z switches beta off.", metavar="auto|bounds|sos1")] = "auto",
    output: Annotated[
        Path, option("The results; a run that is there is not repeated.", "--output", "-o", metavar="FILE.csv")
    ] = Path("bench.csv"),
    profile: Annotated[
        Path | None, option("The performance profile.  [default: the output, as .png]", metavar="FILE.png")
    ] = None,
    rules: RuleFlags,
    options: dict[str, Any],
    file: FileOptions,
) -> None:
    """Time instances by sizes by backends, each run in its own process."""
    profile = profile or output.parent / f"{output.stem}.png"
    flags.check_outputs([output, profile], [table.data, rules.rules])
    if profile.suffix.lower() not in (".png", ".svg", ".pdf"):
        raise RegmodelError(f"--profile draws a .png, .svg or .pdf file, not {profile.name!r}.")
    from regmodel.bench.comparison import comparison, disagreements, draw_profile
    from regmodel.bench.runner import plan_runs, run_all
    from regmodel.bench.runs import Instance
    from regmodel.cli.inputs import gather_rules, load_inputs
    from regmodel.datasets import make_synthetic

    constraints, tables = tuple(gather_rules(rules)), []
    if table.data is not None or table.example is not None:
        X, y, _, _ = load_inputs(table, file, rules.include)
        tables.append(Instance(table.example or Path(str(table.data)).name, X, y, constraints, options["missing"]))
    for setting in flags.names(instances) or ([] if tables else ["T1"]):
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
            tables.append(Instance(f"{setting} {X.shape[0]}x{X.shape[1]} seed {seed}", X, y, constraints))
    ks = [number_or_none("--sizes", size, int) for size in flags.names(sizes or ["5,10"])]
    runs = plan_runs(tables, ks, flags.names(backends), time_limit, gamma, warm_start, link)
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
