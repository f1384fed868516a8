"""regmodel fit"""

from collections.abc import Collection
from pathlib import Path
from typing import Annotated, Any

import typer

import regmodel
from regmodel.cli import flags
from regmodel.cli.flag_checks import check_options, check_outputs, check_table_format
from regmodel.cli.flags import FileOptions, RuleFlags, TableFlags, option, with_flags
from regmodel.cli.option_flags import option_flags
from regmodel.cli.plugins import Plugins, with_plugins
from regmodel.cli.rules import ask_for_rules, make_rules
from regmodel.cli.terminal import INTERRUPTED, guarding_stdout, note, print_json
from regmodel.errors import RegmodelError, unknown_name
from regmodel.options import DECLARED, require_repeats
from regmodel.report.formatting import printable

# The rules have flags of their own.
_OPTIONS = [name for name in DECLARED if name != "constraints"]


@with_flags(table=TableFlags, rules=RuleFlags, options=option_flags(*_OPTIONS), file=FileOptions)
@with_plugins
def fit(
    *,
    table: TableFlags,
    rules: RuleFlags,
    plugins: Plugins = None,
    options: dict[str, Any],
    groups: Annotated[
        str | None,
        option("A column that marks rows which belong together.  [default: an id, if needed]", metavar="COL|none"),
    ] = None,
    time: Annotated[
        str | None,
        option(
            "A column of dates or numbers that orders the rows.  [default: dates, if needed]", metavar="COL|rows|none"
        ),
    ] = None,
    product: Annotated[
        list[str] | None, option("Offer the product of two terms. Repeat for more.", metavar="A,B")
    ] = None,
    explain: Annotated[list[str] | None, option("Say why a term is not in the model.", metavar="TERM")] = None,
    repeats: Annotated[
        int | None, option("Choose again on this many subsamples, to see how stable each term is.", metavar="N")
    ] = None,
    coefficients: flags.Table = None,
    report: Annotated[Path | None, option("Write a self-contained HTML report.", metavar="FILE.html")] = None,
    save: flags.Save = None,
    as_json: flags.Json = False,
    file: FileOptions,
) -> None:
    """Find the three best small, significant, collinearity-free models."""
    check_outputs([report, save, coefficients], [table.data, rules.rules, *(plugins or ())])
    check_options(options)
    if repeats is not None:
        require_repeats(repeats)
    if product:
        if options["interactions"] != "auto":
            raise RegmodelError("--product names the products, so leave out --interactions and --no-interactions.")
        options["interactions"] = [tuple(flags.names([pair])) for pair in product]
    requests = ask_for_rules(rules)
    check_table_format(coefficients)

    from regmodel.cli.inputs import check_names, chosen_loss, load_inputs

    inputs = load_inputs(table, file, rules.include, options["na_values"], options["formula"], [groups, time])
    check_names(inputs, [*rules.terms(), *flags.names(product), *(explain or ())], options["transforms"])
    group_column = _column_or_word(groups, inputs.X.columns, {"none": False})
    time_column = _column_or_word(time, inputs.X.columns, {"none": False, "rows": True})
    y, options = chosen_loss(inputs.X, inputs.y, options)
    constraints = make_rules(requests)

    kind = regmodel.HolisticClassifier if options["loss"] == "logistic" else regmodel.HolisticRegressor
    estimator = kind(constraints, **options)
    with guarding_stdout():
        estimator.fit(inputs.X, y, inputs.weights, group_column, time_column, table.offset)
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


def _column_or_word(text: str | None, columns: Collection[str], words: dict[str, bool]) -> str | bool | None:
    """The value of --groups or --time, as a fit takes it. A column of that very name comes before a word."""
    if text is None or text in columns:
        return text
    if text.lower() not in words:
        raise unknown_name("column", text, columns)
    return words[text.lower()]
