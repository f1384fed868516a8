"""Groups of flags that several commands share, and how their text is read."""

import csv
import inspect
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from functools import wraps
from pathlib import Path
from typing import Annotated, Any, NamedTuple

import typer

from regmodel.errors import RegmodelError

Command = Callable[..., Any]


def option(text: str, *names: str, metavar: str | None = None) -> Any:
    return typer.Option(*names, help=text, metavar=metavar, show_default=True)


Json = Annotated[bool, option('Print {"models": [...]} instead of the summary.', "--json")]
Save = Annotated[Path | None, option("Save the best model for `regmodel predict`.", metavar="FILE.json")]
Table = Annotated[
    Path | None, option("Write the coefficients, with intervals, as .csv, .md or .tex.", "--table", metavar="FILE")
]
Sql = Annotated[Path | None, option("Write the prediction as one SQL expression.", "--sql", metavar="FILE.sql")]
Dialect = Annotated[
    str | None, option("The database that --sql is for, such as postgres.  [default: sqlite]", metavar="NAME")
]
Product = Annotated[list[str] | None, option("Offer the product of two terms. Repeat for more.", metavar="A,B")]
Absorb = Annotated[list[str] | None, option("Factors whose fixed effects are removed.", metavar="A,B")]
Trials = Annotated[
    str | None, option("A column of the trials out of which the target counts successes.", metavar="COL")
]
Frequency = Annotated[str | None, option("A column of how many identical rows each stands for.", metavar="COL")]

# Those of the commands that use a saved model.
ModelFile = Annotated[Path, typer.Argument(metavar="MODEL", help="A file that --save wrote.")]
NewData = Annotated[
    str, typer.Argument(metavar="DATA", help="Raw rows in any format that `fit` reads, or - for standard input.")
]
NewOffset = Annotated[
    str | None, option("The rows' offset: a column, or one number.  [default: as in the fit]", metavar="COL|X")
]
NewExposure = Annotated[
    str | None, option("The rows' exposure: a column, or one number.  [default: as in the fit]", metavar="COL|X")
]
NewTime = Annotated[
    str | None,
    option("The rows' times, for a trend, a season or a forecast.  [default: as in the fit]", metavar="COL"),
]
Unseen = Annotated[
    str | None,
    option(
        "What to do with a level that the fit never saw.  [default: as in the fit]", metavar="error|reference|blank"
    ),
]


class TableFlags(NamedTuple):
    data: Annotated[
        str | None,
        typer.Argument(
            metavar="DATA", help="A CSV, Excel, Parquet, Feather, Stata, SPSS or SAS file, or - for standard input."
        ),
    ] = None
    target: Annotated[str | None, option("The column to predict.", metavar="COL")] = None
    example: Annotated[str | None, option("Use built-in data instead of a file: diabetes.", metavar="NAME")] = None
    drop: Annotated[list[str] | None, option("Columns to leave out.", metavar="A,B")] = None
    categorical: Annotated[list[str] | None, option("Columns to read as categories.", metavar="A,B")] = None
    weights: Annotated[
        str | None, option("A column of row weights, of which only the ratios count.", metavar="COL")
    ] = None
    offset: Annotated[str | None, option("A column added to the log rate or the log odds.", metavar="COL")] = None
    exposure: Annotated[
        str | None, option("A column of time or amount at risk, whose log is an offset.", metavar="COL")
    ] = None
    trials: Trials = None
    frequency: Frequency = None

    def row_numbers(self) -> dict[str, str | None]:
        """The columns that a fit takes by name, as its arguments."""
        return {"offset": self.offset, "exposure": self.exposure, "trials": self.trials, "frequency": self.frequency}


class RowFlags(NamedTuple):
    groups: Annotated[
        str | None,
        option("A column that marks rows which belong together.  [default: an id, if needed]", metavar="COL|none"),
    ] = None
    time: Annotated[
        str | None,
        option(
            "A column of dates or numbers that orders the rows.  [default: dates, if needed]", metavar="COL|rows|none"
        ),
    ] = None
    absorb: Absorb = None


class RuleFlags(NamedTuple):
    include: Annotated[list[str] | None, option("Terms that every model must hold.", metavar="A,B")] = None
    exclude: Annotated[list[str] | None, option("Terms that no model may hold.", metavar="A,B")] = None
    group: Annotated[list[str] | None, option("Terms that enter together. Repeat for more.", metavar="A,B")] = None
    increasing: Annotated[list[str] | None, option("Columns that may only raise the prediction.", metavar="A,B")] = None
    decreasing: Annotated[list[str] | None, option("Columns that may only lower the prediction.", metavar="A,B")] = None
    rules: Annotated[Path | None, option("A TOML file with a [[rule]] table for each rule.", metavar="FILE")] = None

    def terms(self) -> list[str]:
        """The names in the flags."""
        listed = (self.include, self.exclude, self.group, self.increasing, self.decreasing)
        return [name for values in listed for name in names(values)]


@dataclass(frozen=True)
class FileOptions:
    """How to read a file. `None` leaves the choice to the file's content."""

    sep: Annotated[str | None, option("The file's separator: a character, tab or whitespace.", metavar="CHAR")] = None
    decimal: Annotated[str | None, option("The file's decimal mark: . or ,", metavar="CHAR")] = None
    no_header: Annotated[bool, option("The file has no header; its columns are x0, x1, ...", "--no-header")] = False
    skip_rows: Annotated[int | None, option("Lines to skip above the header.", metavar="N")] = None
    sheet: Annotated[str | None, option("The sheet of an Excel file.", metavar="NAME")] = None
    encoding: Annotated[str | None, option("The text file's encoding, such as cp1252.", metavar="NAME")] = None

    def __post_init__(self) -> None:
        if self.decimal not in (None, ".", ","):
            raise RegmodelError(f"--decimal must be '.' or ',', not {self.decimal!r}.")
        if self.skip_rows is not None and self.skip_rows < 0:
            raise RegmodelError(f"--skip-rows must be 0 or more, not {self.skip_rows}.")


def with_flags(without: Iterable[str] = (), **groups: Command) -> Callable[[Command], Command]:
    """Let a command take a group of flags as one parameter.

    A group is a class or a function whose parameters are flags, such as `TableFlags`. typer sees those flags in place
    of the command's parameter that has the group's name, and the command gets what the group makes of their values.
    The flags named in `without` are left out, and keep their defaults.
    """
    members = {
        name: [flag for flag in inspect.signature(group).parameters.values() if flag.name not in without]
        for name, group in groups.items()
    }

    def decorate(command: Command) -> Command:
        @wraps(command)
        def call(**given: Any) -> None:
            made = {}
            for name, group in groups.items():
                values = {flag.name: given.pop(flag.name) for flag in members[name]}
                made[name] = group(**values)
            command(**given, **made)

        flags = []
        for parameter in inspect.signature(command).parameters.values():
            flags += members.get(parameter.name, [parameter])
        flags = [flag.replace(kind=flag.KEYWORD_ONLY) for flag in flags]
        call.__signature__ = inspect.Signature(flags)  # type: ignore[attr-defined]
        call.__annotations__ = {flag.name: flag.annotation for flag in flags}
        return call

    return decorate


def names(values: Iterable[str] | None) -> list[str]:
    """The names in flags such as `--drop a,b --drop c`. A name with a comma goes in double quotes."""
    return [name.strip() for row in csv.reader(values or (), skipinitialspace=True) for name in row if name.strip()]


def number_or_none(flag: str, text: str | None, kind: type = float) -> Any:
    """A flag's value as an int or a float. The words none and off stand for None."""
    if text is None or text.strip().lower() in ("none", "off"):
        return None
    try:
        return kind(text)
    except ValueError:
        wanted = "a whole number" if kind is int else "a number"
        raise RegmodelError(f"{flag} takes {wanted} or none, not {text!r}.") from None
