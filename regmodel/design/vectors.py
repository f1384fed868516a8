"""The target and the weights, as numbers."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import pandas as pd

from regmodel.design.codes import without_codes
from regmodel.design.frames import as_series
from regmodel.design.table import to_numbers
from regmodel.errors import RegmodelError, unknown_name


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
    return to_numbers(without_codes(column, codes.get(name, ())), f"The target {name!r}")


def weight_values(given: Any, rows: int, X: Any, y: Any = None) -> np.ndarray:
    column = as_series(given, "sample_weight", rows, X, y)
    return to_numbers(column, f"The weights {'sample_weight' if column.name is None else str(column.name)!r}")


def new_weights(given: Any, index: pd.Index, X: Any, y: Any = None) -> np.ndarray:
    """The weights of new rows, none of them missing or negative. One number stands for every row."""
    weights = weight_values(np.full(len(index), given) if np.isscalar(given) else given, len(index), X, y)
    refuse_weights(index, weights, ~np.isfinite(weights) | (weights < 0))
    return weights


def refuse_weights(index: pd.Index, weights: np.ndarray, bad: np.ndarray) -> None:
    if bad.any():
        first = int(np.argmax(bad))
        raise RegmodelError(f"The weight of row {index[first]} is {weights[first]:g}. Give weights of 0 or more.")
