"""The flags that several commands share, and how their text is read."""

import csv
from collections.abc import Iterable
from pathlib import Path
from typing import Annotated, Any

import typer

from regmodel.errors import RegmodelError
from regmodel.files import check_writable


def option(text: str, *names: str, metavar: str | None = None) -> Any:
    return typer.Option(*names, help=text, metavar=metavar, show_default=True)


Data = Annotated[
    str | None,
    typer.Argument(metavar="DATA", help="A CSV, Excel, Parquet, Feather or Stata file, or - for standard input."),
]
Target = Annotated[str | None, option("The column to predict.", metavar="COL")]
Example = Annotated[str | None, option("Use built-in data instead of a file: diabetes.", metavar="NAME")]
Drop = Annotated[list[str] | None, option("Columns to leave out.", metavar="A,B")]
Categorical = Annotated[list[str] | None, option("Columns to read as categories.", metavar="A,B")]
Weights = Annotated[str | None, option("A column of row weights.", metavar="COL")]
Missing = Annotated[str, option("What to do with rows that have gaps.", metavar="error|drop")]
NaValues = Annotated[
    list[str] | None, option("Codes for a missing value: -999 for all columns, or age=99 for one.", metavar="LIST")
]
Transforms = Annotated[
    list[str] | None, option("Offer log, sqrt, square for all columns, or age=log for one.", metavar="LIST")
]
Include = Annotated[list[str] | None, option("Terms that every model must hold.", metavar="A,B")]
Exclude = Annotated[list[str] | None, option("Terms that no model may hold.", metavar="A,B")]
Group = Annotated[list[str] | None, option("Terms that enter together. Repeat for another group.", metavar="A,B")]
Rules = Annotated[Path | None, option("A TOML file with a [[rule]] table for each rule.", metavar="FILE")]
Loss = Annotated[str, option("Least squares, or least median of squares.", metavar="ls|lms")]
Backend = Annotated[str, option("The solver; see `regmodel backends`.", metavar="NAME")]
Verbose = Annotated[bool, option("Show the solver's log on standard error.", "--verbose")]
Json = Annotated[bool, option('Print {"models": [...]} instead of the summary.', "--json")]
Save = Annotated[Path | None, option("Save the best model for `regmodel predict`.", metavar="FILE.json")]
Jobs = Annotated[int | None, option("Processes to use; -1 for one a core.", metavar="N")]
Scheduler = Annotated[str | None, option("Run the tasks on this Dask scheduler.", metavar="ADDRESS")]
Sep = Annotated[str | None, option("The file's separator: a character, tab or whitespace.", metavar="CHAR")]
Decimal = Annotated[str | None, option("The file's decimal mark: . or ,", metavar="CHAR")]
NoHeader = Annotated[bool, option("The file has no header; its columns are x0, x1, ...", "--no-header")]
SkipRows = Annotated[int | None, option("Lines to skip above the header.", metavar="N")]
Sheet = Annotated[str | None, option("The sheet of an Excel file.", metavar="NAME")]
Encoding = Annotated[str | None, option("The text file's encoding, such as cp1252.", metavar="NAME")]


def names(values: Iterable[str] | None) -> list[str]:
    """The names in flags such as `--drop a,b --drop c`. A name with a comma goes in double quotes."""
    return [name.strip() for row in csv.reader(values or (), skipinitialspace=True) for name in row if name.strip()]


def number_or_none(flag: str, text: str | None, kind: type = float) -> Any:
    if text is None or text.strip().lower() in ("none", "off"):
        return None
    try:
        return kind(text)
    except ValueError:
        raise RegmodelError(f"{flag} takes a {'whole ' * (kind is int)}number or none, not {text!r}.") from None


def time_limit_of(text: str) -> Any:
    return "auto" if text.strip().lower() == "auto" else number_or_none("--time-limit", text)


def transforms_of(values: Iterable[str] | None) -> list[str] | dict[str, list[str]] | None:
    usage = "--transforms mixes two forms. Give log,sqrt for all columns, or age=log,age=sqrt for some."
    return _for_all_or_by_column(values, usage) or None


def na_values_of(values: Iterable[str] | None) -> list[str] | dict[str, list[str]]:
    usage = "--na-values mixes two forms. Give -999,-998 for all columns, or age=99,age=98 for some."
    return _for_all_or_by_column(values, usage)


def _for_all_or_by_column(values: Iterable[str] | None, usage: str) -> list[str] | dict[str, list[str]]:
    items = [item.rpartition("=") for item in names(values)]
    if not any(column for column, _, _ in items):
        return [value for _, _, value in items]
    if not all(column for column, _, _ in items):
        raise RegmodelError(usage)
    return {name: [value for column, _, value in items if column == name] for name, _, _ in items}


def check_outputs(outputs: Iterable[Path | None], inputs: Iterable[str | Path | None]) -> None:
    """Refuse, before any work, a path that cannot be written or that would overwrite another file of this run."""
    taken = {Path(path).expanduser().resolve() for path in inputs if path is not None and path != "-"}
    for path in filter(None, outputs):
        target = check_writable(path)
        if target in taken:
            raise RegmodelError(f"{str(path)!r} is also an input or another output of this command. Give another path.")
        taken.add(target)
