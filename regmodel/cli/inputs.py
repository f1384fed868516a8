"""From a command's flags to X, y, weights and rules."""

import tomllib
from collections.abc import Iterable, Sequence
from dataclasses import MISSING, fields, is_dataclass
from pathlib import Path
from typing import Any, NamedTuple

import pandas as pd

from regmodel.cli.flags import FileOptions, RuleFlags, TableFlags, names
from regmodel.cli.reading import read_table
from regmodel.cli.terminal import note
from regmodel.constraints import Constraint, Exclude, Group, Include
from regmodel.datasets import load_example
from regmodel.design.codes import NaValues, codes_by_column
from regmodel.design.formula import parse_formula
from regmodel.design.outcomes import classes_of, coded_classes
from regmodel.design.roles import Role
from regmodel.design.values import level_name
from regmodel.errors import RegmodelError, unknown_name
from regmodel.registry import RULES


class Inputs(NamedTuple):
    """`left_out` gives the reason for each column of the file that is kept out of X."""

    X: pd.DataFrame
    y: pd.Series
    weights: pd.Series | None
    left_out: dict[str, str]


def load_inputs(
    table: TableFlags,
    file: FileOptions,
    include: list[str] | None = None,
    na_values: NaValues = None,
    formula: str | None = None,
    keys: Sequence[str | None] = (),
) -> Inputs:
    """`keys` are the columns given as the groups and the time."""
    data, target, example, drop, categorical, weights, offset = table
    dropped, factors = names(drop), names(categorical)
    parsed = None if formula is None else parse_formula(formula)
    if parsed and parsed.target:
        if target not in (None, parsed.target.source):
            raise RegmodelError(
                f"--target is {target!r}, and the formula's is {parsed.target.source!r}. Leave --target out."
            )
        target = parsed.target.source
    named = parsed.named if parsed else frozenset()
    if (data is None) == (example is None):
        raise RegmodelError("Give either a file, as in `DATA --target COL`, or `--example diabetes`.")
    for role, name in (("--target", target), ("--weights", weights), ("--offset", offset)):
        if name in dropped or name in factors:
            raise RegmodelError(
                f"{name!r} is given to {role}, so it must stay as numbers. Take it out of --drop and --categorical."
            )
    for name in set(filter(None, keys)) & {*dropped, target, weights}:
        raise RegmodelError(
            f"{name!r} is given to --groups or --time, so it cannot be dropped, the target or the weights."
        )
    left_out: dict[str, str] = {}
    if data is None:
        X, y = load_example(str(example))
        frame, target = pd.concat([X, y], axis=1), target or str(y.name)
        _require_columns(frame, dropped)
        frame = frame.drop(columns=dropped)
    else:
        loaded = read_table(
            data,
            file,
            as_text=[name for name in factors if name not in dropped],
            ignore=dropped,
            na_values=na_values,
        )
        for text in loaded.notes:
            note(text)
        frame = loaded.frame
        if loaded.row_number and loaded.row_number not in (
            target,
            weights,
            offset,
            *keys,
            *factors,
            *names(include),
            *named,
        ):
            left_out = {loaded.row_number: Role.ROW_NUMBER.value}
    if target is None:
        raise RegmodelError(f"Name the column to predict with --target. The last column is {frame.columns[-1]!r}.")
    for role, name in (("weights", weights), ("offset", offset)):
        if target == name:
            raise RegmodelError(f"{target!r} is both the target and the {role}. Name another column for --{role}.")
    factors = [name for name in factors if name not in dropped]
    _require_columns(frame, [target, *factors, *filter(None, [weights])])
    for name, reason in left_out.items():
        note(f"Left out {name!r}: {reason}.")
    X = frame.drop(columns=[target, *left_out, *filter(None, [weights])]).astype(dict.fromkeys(factors, "category"))
    if X.shape[1] == 0:
        raise RegmodelError(
            f"No column is left to predict {target!r} from. Drop fewer, or check the separator (--sep)."
        )
    return Inputs(
        X, frame[target], frame[weights] if weights else None, left_out | dict.fromkeys(dropped, "it is in --drop")
    )


def chosen_loss(X: pd.DataFrame, y: pd.Series, options: dict[str, Any]) -> tuple[pd.Series, dict[str, Any]]:
    """Two values are logistic unless --loss says otherwise. For another loss, two words become 0 and 1."""
    codes = codes_by_column(options["na_values"], [*X.columns, str(y.name)])
    classes, target = (
        classes_of(y, codes.get(str(y.name), ())),
        parse_formula(options["formula"]).target if options["formula"] else None,
    )
    is_binary = len(classes.labels) == 2 and not (target and target.function)
    loss = options["loss"] or ("logistic" if is_binary or options["positive"] is not None else "ls")
    if loss == "logistic" or not is_binary or (y.dtype.kind in "iufb" and options["positive"] is None):
        return y, options | {"loss": loss}
    values, (zero, one) = coded_classes(str(y.name), y, codes, options["positive"])
    note(f"In {y.name!r}, {level_name(one)!r} counts as 1, and {level_name(zero)!r} as 0.")
    return pd.Series(values, y.index, name=y.name), options | {"loss": loss, "positive": None}


def _require_columns(frame: pd.DataFrame, wanted: Iterable[str]) -> None:
    for name in wanted:
        if name not in frame.columns:
            raise unknown_name("column", name, frame.columns)


def gather_rules(given: RuleFlags) -> list[Constraint]:
    include, exclude, groups, path = given
    rules: list[Constraint] = [
        kind(names(terms)) for kind, terms in ((Include, include), (Exclude, exclude)) if names(terms)
    ]
    return [*rules, *(Group(names([group])) for group in groups or ()), *(read_rules(path) if path else ())]


def read_rules(path: Path) -> list[Constraint]:
    """One rule for each [[rule]] table: `type` names its class, and the other keys are its fields."""
    try:
        document = tomllib.loads(path.read_text(encoding="utf-8-sig"))
    except OSError as error:
        raise RegmodelError(f"Cannot read the rules in {str(path)!r}: {error.strerror}. Check the path.") from error
    except ValueError as error:
        raise RegmodelError(
            f"{str(path)!r} is not valid TOML in UTF-8: {error}. Correct it and save it as UTF-8."
        ) from error
    tables = document.get("rule", [])
    if set(document) - {"rule"} or not isinstance(tables, list) or not all(isinstance(table, dict) for table in tables):
        raise RegmodelError(
            f'{str(path)!r} must hold only [[rule]] tables, each starting with a line such as type = "AtMost".'
        )
    rules = []
    for place, table in enumerate(tables, start=1):
        try:
            rules.append(_rule(dict(table)))
        except (TypeError, ValueError) as error:
            raise RegmodelError(f"Rule {place} in {str(path)!r}: {error}") from error
    return rules


def _rule(table: dict[str, Any]) -> Constraint:
    if not isinstance(table.get("type"), str):
        raise RegmodelError(
            f'It has no type. Add a line such as type = "AtMost"; the types are {", ".join(RULES.names())}.'
        )
    kind = RULES.load(table.pop("type"))
    if is_dataclass(kind):
        known = {item.name: item for item in fields(kind) if item.init}
        for name in table.keys() - known.keys():
            raise unknown_name("field", name, known)
        for name, item in known.items():
            if name not in table and item.default is MISSING and item.default_factory is MISSING:
                raise RegmodelError(f"The field {name!r} is missing. Add a line `{name} = ...`.")
    return kind(**table)
