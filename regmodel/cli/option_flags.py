"""A flag for each field of `Options`, and the way from its text to the option's value."""

import inspect
from collections.abc import Iterable
from typing import Annotated, Any

from regmodel.cli.flags import Command, names, number_or_none, option
from regmodel.errors import RegmodelError
from regmodel.options import DECLARED, settings_in
from regmodel.ranges import SWITCH, Choice, Number


def option_flags(*wanted: str, **defaults: Any) -> Command:
    """A group for `with_flags` that has a flag for each of these options, and gives their values by name.

    The options in `defaults` get a flag too, with that default in place of their own.
    """

    def group(**given: Any) -> dict[str, Any]:
        return {name: _value_of(name, text) for name, text in given.items()}

    flags = [_flag(name, defaults.get(name, DECLARED[name].default)) for name in (*wanted, *defaults)]
    group.__signature__ = inspect.Signature(flags)  # type: ignore[attr-defined]
    return group


def interactions_from(interactions: Any, products: list[str] | None) -> Any:
    """The option, once --product has had its say."""
    if not products:
        return interactions
    if interactions != "auto":
        raise RegmodelError("--product names the products, so leave out --interactions and --no-interactions.")
    return [tuple(names([pair])) for pair in products]


def _flag(name: str, default: Any) -> inspect.Parameter:
    """The parameter from which typer makes an option's flag. A number comes as text, since it may be a word too."""
    declared = DECLARED[name].metadata
    values = declared["values"]
    meaning = declared["meaning"]
    kind: Any = str
    metavar = values
    if values == SWITCH:
        kind = bool
        metavar = None
    elif values == "PAIRS":
        kind = bool | None
        default = metavar = None
    elif values == "LIST":
        kind = list[str] | None
        default = None
        metavar = "A,B|COL=A"
    elif values == "KEY=VALUE":
        kind = list[str] | None
        meaning += " Repeat for more."
    elif name == "loss":  # its default depends on the target: see `inputs.chosen_loss`
        kind = str | None
        default = None
        meaning += "  [default: logistic for two values or with trials, else ls]"
    elif isinstance(values, Number):
        default = str(default).lower()
        words = [str(word).lower() for word in values.words]
        metavar = "|".join(["N" if values.whole else "X", *words])
    elif isinstance(values, Choice):
        metavar = "|".join(values.choices)
    elif default is None:
        kind = str | None
    annotation = Annotated[kind, option(meaning, *declared["flags"], metavar=metavar)]
    return inspect.Parameter(name, inspect.Parameter.KEYWORD_ONLY, default=default, annotation=annotation)


def _value_of(name: str, text: Any) -> Any:
    """The option's value, from what typer read."""
    values = DECLARED[name].metadata["values"]
    flag = f"--{name.replace('_', '-')}"
    if isinstance(values, Number):
        word = text.strip().lower()
        if word in values.words:
            return word
        return number_or_none(flag, text, int if values.whole else float)
    if values == "KEY=VALUE":
        return settings_in(text or ()) or None
    if values == "PAIRS":
        return DECLARED[name].default if text is None else text
    if name == "transforms" and text in (["auto"], ["none"]):
        return None if text == ["none"] else "auto"
    if values == "LIST":
        return _for_all_or_by_column(flag, text) or DECLARED[name].default
    return text


def _for_all_or_by_column(flag: str, texts: Iterable[str] | None) -> list[str] | dict[str, list[str]]:
    """A list from `log,sqrt`, or a list for each column from `age=log,age=sqrt`."""
    for_all = []
    by_column: dict[str, list[str]] = {}
    for item in names(texts):
        column, _, value = item.rpartition("=")
        if column:
            by_column.setdefault(column, []).append(value)
        else:
            for_all.append(value)
    if for_all and by_column:
        raise RegmodelError(f"{flag} mixes two forms. Give A,B for all columns, or age=A,age=B for some.")
    return by_column or for_all
