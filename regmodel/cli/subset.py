"""regmodel subset"""

from pathlib import Path
from typing import Annotated, Any

import typer

from regmodel.cli import flags
from regmodel.cli.flags import number_or_none, option
from regmodel.cli.terminal import INTERRUPTED, guarding_stdout, note, print_json
from regmodel.errors import RegmodelError


def subset(
    data: flags.Data = None,
    target: flags.Target = None,
    example: flags.Example = None,
    k: Annotated[int | None, option("The most columns in a model.", "-k", "--max-size", metavar="N")] = None,
    criterion: Annotated[str | None, option("Let a criterion choose the size.", metavar="cp|aic|bic|adjr2")] = None,
    all_sizes: Annotated[bool, option("List the best models of each size, up to -k.", "--all-sizes")] = False,
    n_best: Annotated[int, option("With --all-sizes, the models to list of each size.", metavar="N")] = 1,
    gamma: Annotated[float, option("The weight of the L1 term.", metavar="X")] = 0.0,
    loss: flags.Loss = "ls",
    drop: flags.Drop = None,
    categorical: flags.Categorical = None,
    weights: flags.Weights = None,
    missing: flags.Missing = "error",
    na_values: flags.NaValues = None,
    transforms: flags.Transforms = None,
    include: flags.Include = None,
    exclude: flags.Exclude = None,
    group: flags.Group = None,
    rules: flags.Rules = None,
    max_correlation: Annotated[str, option("No two terms correlate beyond this.", metavar="X|none")] = "none",
    backend: flags.Backend = "auto",
    time_limit: Annotated[str, option("Seconds for the search and the proof.", metavar="X|auto|none")] = "none",
    export: Annotated[
        Path | None,
        option("Write the problem for another solver; it is solved only with --json or --save.", metavar="FILE.lp"),
    ] = None,
    save: flags.Save = None,
    as_json: flags.Json = False,
    verbose: flags.Verbose = False,
    sep: flags.Sep = None,
    decimal: flags.Decimal = None,
    no_header: flags.NoHeader = False,
    skip_rows: flags.SkipRows = None,
    sheet: flags.Sheet = None,
    encoding: flags.Encoding = None,
) -> None:
    """Find the best subset of one size, of each size, or by a criterion."""
    flags.check_outputs([export, save], [data, rules])
    for flag, given in {"--criterion": criterion, "--export": export, "--save": save}.items():
        if all_sizes and given:
            raise RegmodelError(f"--all-sizes lists many models, and {flag} is for one. Give only one of the two.")
    if k is None and criterion is None and not all_sizes:
        raise RegmodelError("Say what to look for: a size with -k, a --criterion that chooses it, or --all-sizes.")
    if n_best != 1 and not all_sizes:
        raise RegmodelError("--n-best lists several models of each size. Add --all-sizes.")
    if export and export.suffix.lower() != ".lp":
        raise RegmodelError(f"--export writes the LP format. Give a name that ends in .lp, not {export.name!r}.")
    from regmodel.cli.inputs import gather_rules, load_inputs
    from regmodel.cli.reading import FileOptions
    from regmodel.constraints import MaxCorrelation
    from regmodel.factory.export import write_lp
    from regmodel.report.text import sizes_summary
    from regmodel.subset import best_subset, best_subsets, build_model

    constraints, limit = (
        gather_rules(rules, include, exclude, group),
        number_or_none("--max-correlation", max_correlation),
    )
    codes = flags.na_values_of(na_values)
    solving = {"backend": backend, "time_limit": flags.time_limit_of(time_limit), "verbose": verbose}
    file_options = FileOptions(sep, decimal, not no_header, skip_rows, sheet, encoding)
    X, y, row_weights, _ = load_inputs(data, example, target, file_options, drop, categorical, weights, include, codes)
    posing: dict[str, Any] = {
        "constraints": constraints if limit is None else [*constraints, MaxCorrelation(limit)],
        "gamma": gamma,
        "loss": loss,
        "sample_weight": row_weights,
        "transforms": flags.transforms_of(transforms),
        "missing": missing,
        "na_values": codes,
    }
    if export:
        write_lp(build_model(X, y, k, criterion=criterion, **posing), export)
        note(f"Wrote the problem to {export}.")
        if not as_json and not save:
            return
    with guarding_stdout():
        if all_sizes:
            models = best_subsets(X, y, k, n_best, **posing, **solving)
        else:
            models = [best_subset(X, y, k, criterion=criterion, **posing, **solving)]
    if save:
        models[0].save(save)
    if as_json:
        for text in dict.fromkeys(text for model in models for text in model.notes):
            note(text)
        print_json({"models": [model.to_dict() for model in models]})
    else:
        print(sizes_summary([model.to_dict() for model in models]) if all_sizes else models[0].summary())
    if any(model.interrupted for model in models):
        note("Interrupted. These are the best models so far; those marked feasible are unproven.")
        raise typer.Exit(INTERRUPTED)
