"""regmodel subset"""

from pathlib import Path
from typing import Annotated, Any

import typer

from regmodel.cli import flags
from regmodel.cli.flag_checks import check_options, check_outputs, check_table_format
from regmodel.cli.flags import FileOptions, RowFlags, RuleFlags, TableFlags, option, with_flags
from regmodel.cli.option_flags import option_flags
from regmodel.cli.plugins import Plugins, with_plugins
from regmodel.cli.rules import RuleRequest, ask_for_rules, make_rules
from regmodel.cli.sql import check_dialect, write_sql
from regmodel.cli.terminal import INTERRUPTED, guarding_stdout, note, print_json
from regmodel.errors import RegmodelError, unknown_name
from regmodel.options import PROBLEM_OPTIONS, SOLVER_OPTIONS
from regmodel.ranges import Number
from regmodel.report.formatting import CRITERION_TITLES


@with_flags(
    table=TableFlags,
    rules=RuleFlags,
    problem=option_flags(*PROBLEM_OPTIONS, max_correlation=None),
    solver=option_flags("backend", *SOLVER_OPTIONS, "n_jobs", "scheduler", time_limit=None),
    file=FileOptions,
)
@with_plugins
def subset(
    *,
    table: TableFlags,
    k: Annotated[int | None, option("The most columns in a model.", "-k", "--max-size", metavar="N")] = None,
    criterion: Annotated[str | None, option("Let a criterion choose the size.", metavar="cp|aic|bic|adjr2")] = None,
    all_sizes: Annotated[bool, option("List the best models of each size, up to -k.", "--all-sizes")] = False,
    n_best: Annotated[int, option("With --all-sizes, the models to list of each size.", metavar="N")] = 1,
    gamma: Annotated[float, option("The weight of the L1 term.", metavar="X")] = 0.0,
    absorb: flags.Absorb = None,
    rules: RuleFlags,
    plugins: Plugins = None,
    problem: dict[str, Any],
    solver: dict[str, Any],
    export: Annotated[
        Path | None,
        option(
            "Write the problem as .lp or .mps, and its key; it is solved only with --json, --save, --sql or --table.",
            metavar="FILE",
        ),
    ] = None,
    coefficients: flags.Table = None,
    save: flags.Save = None,
    sql: flags.Sql = None,
    dialect: flags.Dialect = None,
    as_json: flags.Json = False,
    file: FileOptions,
) -> None:
    """Find the best subset of one size, of each size, or by a criterion."""
    key = export.parent / f"{export.stem}.key.json" if export else None
    check_outputs([export, key, save, coefficients, sql], [table.data, rules.rules, *(plugins or ())])
    for_one_model = {
        "--criterion": criterion,
        "--export": export,
        "--save": save,
        "--table": coefficients,
        "--sql": sql,
    }
    for flag, given in for_one_model.items():
        if all_sizes and given:
            raise RegmodelError(f"--all-sizes lists many models, and {flag} is for one. Give only one of the two.")
    _check_goal(k, criterion, all_sizes, n_best, gamma)
    if export and export.suffix.lower() not in (".lp", ".mps"):
        raise RegmodelError(f"--export writes LP or MPS. Give a name that ends in .lp or .mps, not {export.name!r}.")
    check_options(problem | solver)
    splitting = {name: solver.pop(name) for name in ("n_jobs", "scheduler")}
    if all_sizes and any(splitting.values()):
        raise RegmodelError("--n-jobs and --scheduler split the proof of one model. Leave them out, or --all-sizes.")
    requests = ask_for_rules(rules)
    max_correlation = problem.pop("max_correlation")
    if max_correlation is not None:
        requests.append(RuleRequest("MaxCorrelation", {"limit": max_correlation}))
    check_table_format(coefficients)
    check_dialect(sql, dialect)

    from regmodel.cli.inputs import check_names, chosen_loss, load_inputs

    include = flags.names(rules.include)
    inputs = load_inputs(table, file, include, problem["na_values"], problem["formula"], RowFlags(absorb=absorb))
    check_names(inputs, rules.terms(), problem["transforms"])
    X = inputs.X
    y, problem = chosen_loss(X, inputs.y, problem, table.trials)
    problem.update(constraints=make_rules(requests), gamma=gamma, sample_weight=inputs.weights, **table.row_numbers())
    problem["absorb"] = flags.names(absorb) or None

    from regmodel.report.text import sizes_summary
    from regmodel.results.model import without_intervals
    from regmodel.subset import best_subset, best_subsets, build_model

    if export and key:
        from regmodel.factory.export import write_problem

        write_problem(build_model(X, y, k, criterion=criterion, **problem), export, key)
        note(f"Wrote the problem to {export}, and the key to its names and units to {key}.")
        if not (as_json or save or coefficients or sql):
            return
    with guarding_stdout():
        if all_sizes:
            models = best_subsets(X, y, k, n_best, **problem, **solver)
        else:
            models = [best_subset(X, y, k, criterion=criterion, **problem, **solver, **splitting)]
    if save:
        models[0].save(save)
    if coefficients:
        models[0].table(coefficients)
    if sql:
        write_sql(models[0], sql, dialect)
    if as_json:
        for text in dict.fromkeys(text for model in models for text in model.notes):
            note(text)
        print_json({"models": [model.to_dict() for model in models]})
    elif all_sizes:
        print(sizes_summary([without_intervals(model).to_dict() for model in models]))
    else:
        print(models[0].summary())
    if any(model.interrupted for model in models):
        note("Interrupted. These are the best models so far; those marked feasible are unproven.")
        raise typer.Exit(INTERRUPTED)


def _check_goal(k: int | None, criterion: str | None, all_sizes: bool, n_best: int, gamma: float) -> None:
    """Refuse flags that do not say what to look for."""
    if k is None and criterion is None and not all_sizes:
        raise RegmodelError("Say what to look for: a size with -k, a --criterion that chooses it, or --all-sizes.")
    if n_best != 1 and not all_sizes:
        raise RegmodelError("--n-best lists several models of each size. Add --all-sizes.")
    if criterion is not None and criterion not in CRITERION_TITLES:
        raise unknown_name("criterion", criterion, CRITERION_TITLES)
    if k is not None:
        Number(0, whole=True).require("-k", k)
    Number(1, whole=True).require("--n-best", n_best)
    Number(0).require("--gamma", gamma)
