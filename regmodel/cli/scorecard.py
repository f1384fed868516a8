"""regmodel scorecard"""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from regmodel.cli import flags
from regmodel.cli.flag_checks import check_options, check_outputs, check_table_format
from regmodel.cli.flags import FileOptions, RowFlags, RuleFlags, TableFlags, option, with_flags
from regmodel.cli.option_flags import option_flags
from regmodel.cli.plugins import Plugins, with_plugins
from regmodel.cli.rules import RuleRequest, ask_for_rules, make_rules
from regmodel.cli.terminal import INTERRUPTED, guarding_stdout, note, print_json

if TYPE_CHECKING:
    from regmodel.cli.inputs import Inputs

_NOT_FOR_A_CARD = ("offset", "exposure", "trials", "frequency", "time", "absorb")
_OPTIONS = option_flags(
    *("max_size", "max_correlation", "alpha", "test_size", "na_values", "unseen", "time_limit", "random_state"),
    missing="impute",
)


@with_flags(_NOT_FOR_A_CARD, table=TableFlags, rules=RuleFlags, rows=RowFlags, options=_OPTIONS, file=FileOptions)
@with_plugins
def scorecard(
    *,
    table: TableFlags,
    positive: Annotated[
        str | None, option("The event, which costs points.  [default: the rarer class]", metavar="LEVEL")
    ] = None,
    rules: RuleFlags,
    plugins: Plugins = None,
    base: Annotated[float, option("The score that stands for --odds.", metavar="X")] = 600,
    odds: Annotated[float, option("The odds against the event at that score.", metavar="X")] = 50,
    double: Annotated[float, option("The points that double those odds.", metavar="X")] = 20,
    options: dict[str, Any],
    rows: RowFlags,
    test: Annotated[
        str | None, option("A column that marks the test rows: true or false, 1 or 0, test or train.", metavar="COL")
    ] = None,
    card: Annotated[Path | None, option("Write the card as .csv, .md or .tex.", "--table", metavar="FILE")] = None,
    report: Annotated[Path | None, option("Write a self-contained HTML report.", metavar="FILE.html")] = None,
    save: flags.Save = None,
    as_json: Annotated[bool, option("Print JSON instead of the summary.", "--json")] = False,
    file: FileOptions,
) -> None:
    """Make a table of points for a yes/no target: bin the columns, choose among them, and test the card."""
    check_outputs([report, save, card], [table.data, rules.rules, *(plugins or ())])
    check_options(options | {"loss": "logistic", "transforms": None})
    # Include would mean the column's very slope, and a card needs its bins.
    requests = [RuleRequest("AtLeast", {"terms": [name]}) for name in flags.names(rules.include)]
    requests += ask_for_rules(rules._replace(include=None))
    check_table_format(card)

    from regmodel.cli.inputs import check_names, load_inputs, row_arguments

    inputs = load_inputs(table, file, flags.names(rules.include), options["na_values"], None, rows, test)
    check_names(inputs, rules.terms())
    groups = row_arguments(inputs, table, rows)["groups"]
    options["positive"] = _event(inputs, positive, options["na_values"])

    from regmodel.scorecards import showing
    from regmodel.scorecards.card import build_scorecard
    from regmodel.scorecards.points import Scale

    scale, constraints = Scale(base, odds, double), make_rules(requests)
    with guarding_stdout():
        found = build_scorecard(
            inputs.X, inputs.y, constraints, scale, sample_weight=inputs.weights, groups=groups, test=test, **options
        )
    # Files come first, since a pipe into `head` can end the command; and a failure in them must not lose the summary.
    try:
        if save:
            found.model.save(save)
        if card:
            showing.write_card(found, card)
        if report:
            showing.write_report(found, report)
            note(f"Wrote the report to {report}.")
    finally:
        if as_json:
            for text in found.model.notes:
                note(text)
            print_json(showing.as_plain_data(found))
        else:
            print(showing.summary(found))
    if found.model.interrupted:
        raise typer.Exit(INTERRUPTED)


def _event(inputs: "Inputs", positive: str | None, na_values: Any) -> Any:
    """The class that is named, or else the rarer one. A target that has not two classes is refused."""
    from regmodel.design.codes import codes_by_column
    from regmodel.design.outcomes import coded_classes

    name = str(inputs.y.name)
    coded, (zero, one) = coded_classes(name, inputs.y, codes_by_column(na_values, [*inputs.X.columns, name]), positive)
    return zero if positive is None and (coded == 0).sum() < (coded == 1).sum() else one
