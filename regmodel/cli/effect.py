"""regmodel effect"""

from pathlib import Path
from typing import Annotated, Any

import regmodel
from regmodel.cli import flags
from regmodel.cli.flag_checks import check_options, check_outputs, check_table_format
from regmodel.cli.flags import FileOptions, RowFlags, TableFlags, option, with_flags
from regmodel.cli.option_flags import interactions_from, option_flags
from regmodel.cli.plugins import Plugins, with_plugins
from regmodel.cli.terminal import note, print_json
from regmodel.errors import RegmodelError

_OPTIONS = (
    "formula",
    "loss",
    "power",
    "positive",
    "transforms",
    "interactions",
    "missing",
    "na_values",
    "time_limit",
    "random_state",
)


@with_flags(table=TableFlags, rows=RowFlags, options=option_flags(*_OPTIONS), file=FileOptions)
@with_plugins
def effect(
    *,
    table: TableFlags,
    of: Annotated[str, option("The treatment: the column whose effect is wanted.", "--of", metavar="COL")],
    reference: Annotated[
        str | None, option("The treatment's level that the others are compared with.", metavar="LEVEL")
    ] = None,
    include: Annotated[list[str] | None, option("Controls that it must have.", metavar="A,B")] = None,
    exclude: Annotated[
        list[str] | None, option("Columns that are no controls, such as results of the treatment.", metavar="A,B")
    ] = None,
    rows: RowFlags,
    options: dict[str, Any],
    product: flags.Product = None,
    plugins: Plugins = None,
    figures: Annotated[Path | None, option("Write the effect as .csv, .md or .tex.", "--table", metavar="FILE")] = None,
    as_json: Annotated[bool, option("Print JSON instead of the summary.", "--json")] = False,
    file: FileOptions,
) -> None:
    """Estimate what one treatment, price or law does to the target, adjusted for the other columns."""
    check_outputs([figures], [table.data, *(plugins or ())])
    check_options(options)
    options["interactions"] = interactions_from(options["interactions"], product)
    check_table_format(figures)
    if of in (*flags.names(table.drop), table.target, table.weights):
        raise RegmodelError(f"{of!r} is given to --of, so it cannot be dropped, the target or the weights.")

    from regmodel.cli.inputs import check_names, chosen_loss, load_inputs, require_columns, row_arguments

    inputs = load_inputs(table, file, [of, *flags.names(include)], options["na_values"], options["formula"], rows)
    require_columns(inputs.X, [of])
    check_names(inputs, [*flags.names(include), *flags.names(exclude), *flags.names(product)], options["transforms"])
    arguments = row_arguments(inputs, table, rows)
    y, options = chosen_loss(inputs.X, inputs.y, options, table.trials)

    from regmodel.constraints import Exclude, Include

    kept_out = [name for name in flags.names(exclude) if name not in inputs.left_out]
    rules = [Include(flags.names(include)), Exclude(kept_out)]
    found = regmodel.estimate_effect(inputs.X, y, of, rules, reference=reference, **arguments, **options)
    try:
        if figures:
            found.table(figures)
    finally:
        if as_json:
            for text in found.cautions:
                note(text)
            print_json(found.to_dict())
        else:
            print(found.summary())
