"""regmodel fit"""

from pathlib import Path
from typing import Annotated, Any

import typer

import regmodel
from regmodel.cli import flags
from regmodel.cli.flag_checks import check_options, check_outputs, check_table_format
from regmodel.cli.flags import FileOptions, RowFlags, RuleFlags, TableFlags, option, with_flags
from regmodel.cli.option_flags import interactions_from, option_flags
from regmodel.cli.plugins import Plugins, with_plugins
from regmodel.cli.rules import ask_for_rules, make_rules
from regmodel.cli.sql import check_dialect, write_sql
from regmodel.cli.terminal import INTERRUPTED, guarding_stdout, note, print_json
from regmodel.options import DECLARED, require_repeats
from regmodel.report.formatting import printable

# The rules have flags of their own.
_OPTIONS = [name for name in DECLARED if name != "constraints"]


@with_flags(table=TableFlags, rules=RuleFlags, rows=RowFlags, options=option_flags(*_OPTIONS), file=FileOptions)
@with_plugins
def fit(
    *,
    table: TableFlags,
    rules: RuleFlags,
    plugins: Plugins = None,
    options: dict[str, Any],
    rows: RowFlags,
    test: Annotated[
        str | None, option("A column that marks the test rows: true or false, 1 or 0, test or train.", metavar="COL")
    ] = None,
    test_from: Annotated[str | None, option("The first time that belongs to the test rows.", metavar="TIME")] = None,
    product: flags.Product = None,
    explain: Annotated[list[str] | None, option("Say why a term is not in the model.", metavar="TERM")] = None,
    repeats: Annotated[
        int | None, option("Choose again on this many subsamples, to see how stable each term is.", metavar="N")
    ] = None,
    coefficients: flags.Table = None,
    report: Annotated[Path | None, option("Write a self-contained HTML report.", metavar="FILE.html")] = None,
    save: flags.Save = None,
    sql: flags.Sql = None,
    dialect: flags.Dialect = None,
    as_json: flags.Json = False,
    file: FileOptions,
) -> None:
    """Find the three best small, significant, collinearity-free models."""
    check_outputs([report, save, coefficients, sql], [table.data, rules.rules, *(plugins or ())])
    check_options(options)
    if repeats is not None:
        require_repeats(repeats)
    options["interactions"] = interactions_from(options["interactions"], product)
    requests = ask_for_rules(rules)
    check_table_format(coefficients)
    check_dialect(sql, dialect)

    from regmodel.cli.inputs import check_names, chosen_loss, load_inputs, row_arguments
    from regmodel.families.lookup import is_binary

    inputs = load_inputs(table, file, flags.names(rules.include), options["na_values"], options["formula"], rows, test)
    check_names(inputs, [*rules.terms(), *flags.names(product), *(explain or ())], options["transforms"])
    arguments = row_arguments(inputs, table, rows)
    y, options = chosen_loss(inputs.X, inputs.y, options, table.trials)
    constraints = make_rules(requests)

    has_classes = is_binary(options["loss"]) and not table.trials
    kind = regmodel.HolisticClassifier if has_classes else regmodel.HolisticRegressor
    estimator = kind(constraints, **options)
    with guarding_stdout():
        estimator.fit(inputs.X, y, **arguments, test=test, test_from=test_from)
    # Files come first, since a pipe into `head` can end the command; and a failure in them must not lose the summary.
    try:
        if save:
            estimator.save(save)
        if coefficients:
            estimator.models_[0].table(coefficients)
        if repeats and not estimator.result_.interrupted:
            estimator.stability(repeats)
        if report:
            estimator.report(report)
            note(f"Wrote the report to {report}.")
        if sql:
            write_sql(estimator.models_[0], sql, dialect)
    finally:
        if not as_json:
            print(estimator.summary())
    explanations = {}
    try:
        for term in explain or ():
            if term in inputs.left_out:
                explanations[term] = printable(f"{term!r} was never a candidate: {inputs.left_out[term]}.")
            else:
                explanations[term] = estimator.explain(term)
    finally:
        if as_json:
            result = estimator.result_.to_dict()
            for text in result["notes"]:
                note(text)
            if explain:
                result["explanations"] = explanations
            print_json(result)
        elif explanations:
            print("", *explanations.values(), sep="\n")
    if estimator.result_.interrupted:
        raise typer.Exit(INTERRUPTED)
