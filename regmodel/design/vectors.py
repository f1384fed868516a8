"""The target, the weights and the other arguments that have a value for each row, as numbers."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import pandas as pd

from regmodel.design.codes import without_codes
from regmodel.design.frames import as_series
from regmodel.design.outcomes import classes_of
from regmodel.design.table import to_numbers
from regmodel.design.values import parse_number
from regmodel.errors import RegmodelError, listing, unknown_name


def read_target(y: Any, frame: pd.DataFrame, X: Any, named: str | None = None) -> tuple[str, pd.Series]:
    """The target's name and values. One that a formula has `named` is a column of X's `frame`, or else y."""
    if y is None:
        if named is None:
            raise RegmodelError("A fit requires y to be passed, but the target y is None.")
        if named not in frame.columns:
            raise unknown_name("column", named, frame.columns)
        return named, frame[named]
    column = as_series(y, "y", len(frame), X)
    if named in frame.columns and not column.astype(object).set_axis(frame.index).equals(frame[named].astype(object)):
        raise RegmodelError(f"The formula's target is the column {named!r}, and y has other values. Leave y out.")
    return named or ("y" if column.name is None else str(column.name)), column


def target_values(name: str, column: pd.Series, codes: Mapping[str, Sequence[str]]) -> np.ndarray:
    """A numeric target as floats, with NaN for a missing value."""
    column = without_codes(column, codes.get(name, ()))
    if column.dtype.kind not in "iufbc":
        _refuse_classes(name, classes_of(column).names)
    return to_numbers(column, f"The target {name!r}")


def _refuse_classes(target: str, names: Sequence[str]) -> None:
    """A target of nothing but words was meant for a classifier, so its error says that."""
    if len(names) < 2 or any(map(_is_number, names)):
        return
    if len(names) == 2:
        remedy = "set loss='logistic' (--loss logistic), which in a fit means HolisticClassifier"
    else:
        remedy = "merge them into two for a logistic model"
    raise RegmodelError(
        f"The target {target!r} should hold numbers, and it has {len(names):,} classes: {listing(names)}. "
        f"Give numbers, or {remedy}."
    )


def _is_number(name: str) -> bool:
    number = parse_number(name)
    return name in ("True", "False") or (number is not None and bool(np.isfinite(number)))


def named_or_given(given: Any, role: str, frame: pd.DataFrame, X: Any) -> pd.Series:
    """One value a row: the column of X's `frame` that `given` names, or else `given` itself."""
    if not isinstance(given, str):
        return as_series(given, role, len(frame), X)
    if given not in frame.columns:
        raise unknown_name("column", given, frame.columns)
    return frame[given]


def own_column(given: Any, frame: pd.DataFrame) -> str:
    """The name of the column of X that `given` names, or is. Otherwise nothing."""
    if isinstance(given, pd.Series) and given.name in frame.columns and given.equals(frame[given.name]):
        return str(given.name)
    return given if isinstance(given, str) else ""


def row_values(given: Any, role: str, frame: pd.DataFrame, X: Any) -> np.ndarray:
    """The numbers of an argument such as the offset. One number stands for every row."""
    if np.isscalar(given) and not isinstance(given, str):
        given = np.full(len(frame), given)
    return to_numbers(named_or_given(given, role, frame, X), f"The {role}").copy()


def weight_values(given: Any, rows: int, X: Any, y: Any = None) -> np.ndarray:
    if isinstance(given, str):
        raise RegmodelError(
            f"sample_weight takes numbers, and not a name. Pass X[{given!r}], and drop that column from X."
        )
    column = as_series(given, "sample_weight", rows, X, y)
    name = "sample_weight" if column.name is None else str(column.name)
    return to_numbers(column, f"The weights {name!r}")


def new_weights(given: Any, index: pd.Index, X: Any, y: Any = None) -> np.ndarray:
    """The weights of new rows, none of them missing or negative. One number stands for every row."""
    weights = weight_values(np.full(len(index), given) if np.isscalar(given) else given, len(index), X, y)
    refuse_weights(index, weights, ~np.isfinite(weights) | (weights < 0))
    return weights


def refuse_weights(index: pd.Index, weights: np.ndarray, bad: np.ndarray) -> None:
    if bad.any():
        first = int(np.argmax(bad))
        raise RegmodelError(f"The weight of row {index[first]} is {weights[first]:g}. Give weights of 0 or more.")
