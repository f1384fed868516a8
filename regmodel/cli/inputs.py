"""From a command's flags to X, y and the weights, with every name in the flags checked against the table."""

import re
from collections.abc import Collection, Iterable, Mapping, Sequence
from typing import Any, NamedTuple

import pandas as pd

from regmodel.cli.flags import FileOptions, RowFlags, TableFlags, names
from regmodel.cli.reading import read_table
from regmodel.cli.terminal import note
from regmodel.datasets import load_example
from regmodel.design.codes import NaValues, codes_by_column
from regmodel.design.formula import Formula, parse_formula
from regmodel.design.outcomes import classes_of, coded_classes
from regmodel.design.roles import Role
from regmodel.design.values import level_name
from regmodel.design.vectors import target_values
from regmodel.errors import RegmodelError, unknown_name
from regmodel.families.lookup import is_binary

# A term that is made from columns has a sign in its name: log(a), a^2, a:b, g[north]. A name like this has none.
_PLAIN_NAME = re.compile(r"[\w .]+")


class Inputs(NamedTuple):
    """`left_out` gives the reason for each column of the file that is kept out of X."""

    X: pd.DataFrame
    y: pd.Series
    weights: pd.Series | None
    left_out: dict[str, str]


def load_inputs(
    table: TableFlags,
    file: FileOptions,
    include: Sequence[str] = (),
    na_values: NaValues = None,
    formula: str | None = None,
    rows: RowFlags = RowFlags(),  # noqa: B008
    test: str | None = None,
) -> Inputs:
    """Read the table, and split it as the flags say. `include` names the columns that are wanted as predictors."""
    absorbed = names(rows.absorb)
    keys = [rows.groups, rows.time, test, *absorbed]
    parsed = None if formula is None else parse_formula(formula)
    target = _target_name(table.target, parsed)
    if (table.data is None) == (table.example is None):
        raise RegmodelError("Give either a file, as in `DATA --target COL`, or `--example diabetes`.")
    _refuse_two_roles(table, target, keys)
    dropped = names(table.drop)
    factors = [name for name in names(table.categorical) if name not in dropped]

    left_out: dict[str, str] = {}
    if table.data is None:
        X, y = load_example(str(table.example))
        target = target or str(y.name)
        frame = pd.concat([X, y], axis=1)
        require_columns(frame, dropped)
        frame = frame.drop(columns=dropped)
    else:
        loaded = read_table(table.data, file, as_text=[*factors, *absorbed], ignore=dropped, na_values=na_values)
        for text in loaded.notes:
            note(text)
        frame = loaded.frame
        asked_for = {target, table.weights, *table.row_numbers().values(), *keys, *factors, *include}
        if parsed:
            asked_for |= parsed.named
        if loaded.row_number and loaded.row_number not in asked_for:
            left_out[loaded.row_number] = Role.ROW_NUMBER.value

    if target is None:
        raise RegmodelError(f"Name the column to predict with --target. The last column is {frame.columns[-1]!r}.")
    X, y, weights = _split(frame, table, target, factors, left_out)
    require_columns(X, [*absorbed, *filter(None, [test])])
    if formula is not None:
        parse_formula(formula, X.columns.tolist())  # which refuses a misspelt column
    return Inputs(X, y, weights, left_out | dict.fromkeys(dropped, "it is in --drop"))


def _target_name(flag: str | None, formula: Formula | None) -> str | None:
    """The target, as --target or the left side of the formula gives it."""
    if formula is None or formula.target is None:
        return flag
    name = formula.target.source
    if flag not in (None, name):
        raise RegmodelError(f"--target is {flag!r}, and the formula's is {name!r}. Leave --target out.")
    return name


def _refuse_two_roles(table: TableFlags, target: str | None, keys: Sequence[str | None]) -> None:
    dropped = names(table.drop)
    for flag, name in {"target": target, "weights": table.weights, **table.row_numbers()}.items():
        if name in dropped or name in names(table.categorical):
            raise RegmodelError(
                f"{name!r} is given to --{flag}, so it must stay as numbers. Take it out of --drop and --categorical."
            )
    for name in keys:
        if name and name in (*dropped, target, table.weights):
            raise RegmodelError(
                f"{name!r} is given to --groups, --time, --absorb or --test, so it cannot be dropped, the target or "
                "the weights."
            )


def _split(
    frame: pd.DataFrame, table: TableFlags, target: str, factors: list[str], left_out: Mapping[str, str]
) -> tuple[pd.DataFrame, pd.Series, pd.Series | None]:
    """X, y and the weights. Columns such as the offset and the groups stay in X, where the fit finds them by name."""
    for role, name in {"weights": table.weights, **table.row_numbers()}.items():
        if target == name:
            raise RegmodelError(f"{target!r} is both the target and the {role}. Name another column for --{role}.")
    taken = [target, table.weights] if table.weights else [target]
    require_columns(frame, [*taken, *factors])
    for name, reason in left_out.items():
        note(f"Left out {name!r}: {reason}.")
    # The weights may serve twice, as the exposure too.
    gone = [name for name in taken if name not in table.row_numbers().values()]
    X = frame.drop(columns=[*gone, *left_out]).astype(dict.fromkeys(factors, "category"))
    if X.shape[1] == 0:
        raise RegmodelError(
            f"No column is left to predict {target!r} from. Drop fewer, or check the separator (--sep)."
        )
    require_columns(X, filter(None, table.row_numbers().values()))
    weights = frame[table.weights] if table.weights else None
    return X, frame[target], weights


def row_arguments(inputs: Inputs, table: TableFlags, rows: RowFlags) -> dict[str, Any]:
    """Those arguments of a fit that describe its rows."""
    return {
        "sample_weight": inputs.weights,
        "groups": _column_or_word(rows.groups, inputs.X.columns, {"none": False}),
        "time": _column_or_word(rows.time, inputs.X.columns, {"none": False, "rows": True}),
        **table.row_numbers(),
        "absorb": names(rows.absorb) or None,
    }


def _column_or_word(text: str | None, columns: Collection[str], words: dict[str, bool]) -> str | bool | None:
    """The value of --groups or --time, as a fit takes it. A column of that very name comes before a word."""
    if text is None or text in columns:
        return text
    if text.lower() not in words:
        raise unknown_name("column", text, columns)
    return words[text.lower()]


def require_columns(frame: pd.DataFrame, wanted: Iterable[str]) -> None:
    for name in wanted:
        if name not in frame.columns:
            raise unknown_name("column", name, frame.columns)


def check_names(inputs: Inputs, terms: Iterable[str], transforms: Any = None) -> None:
    """Refuse a misspelt column among these terms, or in --transforms.

    A name such as log(age) is left to the fit, which alone knows the terms that it makes.
    """
    for name in terms:
        is_column = name in inputs.X.columns or name in inputs.left_out
        if _PLAIN_NAME.fullmatch(name) and not is_column:
            raise unknown_name("term", name, inputs.X.columns)
    if isinstance(transforms, Mapping):
        require_columns(inputs.X, transforms)


def chosen_loss(
    X: pd.DataFrame, y: pd.Series, options: dict[str, Any], trials: str | None = None
) -> tuple[pd.Series, dict[str, Any]]:
    """The target and the options, with the loss settled. A target that does not suit the loss is refused.

    A target of two values, or one with trials, is logistic unless --loss says otherwise. For a loss that takes no
    classes, two words become 0 and 1.
    """
    name = str(y.name)
    positive = options["positive"]
    codes = codes_by_column(options["na_values"], [*X.columns, name])
    has_two_values = len(classes_of(y, codes.get(name, ())).labels) == 2
    has_classes = has_two_values and not trials and not _transforms_the_target(options["formula"])
    loss = options["loss"]
    if loss is None:
        loss = "logistic" if has_classes or trials or positive is not None else "ls"
    options = options | {"loss": loss}

    # The fit reads the target with these same functions. They are called here for their errors.
    if is_binary(loss) and not trials:
        coded_classes(name, y, codes, positive)
        return y, options
    holds_numbers = y.dtype.kind in "iufb"
    if not has_classes or (holds_numbers and positive is None):
        target_values(name, y, codes)
        return y, options

    values, (zero, one) = coded_classes(name, y, codes, positive)
    note(f"In {name!r}, {level_name(one)!r} counts as 1, and {level_name(zero)!r} as 0.")
    return pd.Series(values, y.index, name=y.name), options | {"positive": None}


def _transforms_the_target(formula: str | None) -> bool:
    target = parse_formula(formula).target if formula else None
    return bool(target and target.function)
