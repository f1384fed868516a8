"""New rows, put in the words of the fit: its column names, and its spelling of true and false."""

import re
from collections.abc import Iterable, Sequence
from typing import Any

import numpy as np
import pandas as pd

from regmodel.design.frames import as_frame, has_names, name_index
from regmodel.design.table import to_labels
from regmodel.design.terms import Factor, Term
from regmodel.errors import RegmodelError, listing

_TRUTHS = {"true": True, "1": True, "1.0": True, "false": False, "0": False, "0.0": False}


def with_fit_names(X: Any, inputs: Sequence[str], named: bool, target: str) -> pd.DataFrame:
    """X under the names `inputs`: as it is if both it and the fit have names, and otherwise by position."""
    frame = as_frame(X)
    if has_names(X) and (named or _uses_array_names(frame.columns.tolist(), inputs, target)):
        return frame
    if frame.shape[1] != len(inputs):
        raise RegmodelError(
            f"X has {frame.shape[1]} features, but HolisticRegressor is expecting {len(inputs)} features "
            "as input. Pass the columns of the fit in their order, or a DataFrame with their names."
        )
    return frame.set_axis(name_index(inputs), axis=1)


def _uses_array_names(names: list[str], inputs: Sequence[str], target: str) -> bool:
    """Whether a table means by x0, x1, ... what a fit on an array does. It may just number its own columns so."""
    known = set(inputs)
    if len(names) != len(inputs):
        numbered = {name for name in names if re.fullmatch(r"x\d+", name) and name != target}
        return numbered <= known
    from_one = names == [f"x{place + 1}" for place in range(len(names))]
    if not from_one and any(name in known and name != own for name, own in zip(names, inputs, strict=True)):
        raise RegmodelError(
            f"The model was fitted on an array, whose columns it calls {listing(inputs, 3)}, and X has some of those "
            "names in other places. Pass X.to_numpy() to match by position, or put the columns in that order."
        )
    return False


def with_fit_truths(frame: pd.DataFrame, terms: Iterable[Term]) -> pd.DataFrame:
    """Where the fit's levels were True and False, or 1 and 0, each of these spellings becomes the fit's own."""
    for factor in {leaf for term in terms for leaf in term.leaves() if isinstance(leaf, Factor)}:
        levels = {*factor.levels, *factor.baseline}
        own = {_TRUTHS.get(level.lower()): level for level in levels}
        if len(levels) == 2 and own.keys() == {True, False} and factor.source in frame.columns:
            column = to_labels(frame[factor.source])
            spelt = [own[_TRUTHS[level.lower()]] if level.lower() in _TRUTHS else level for level in column.levels]
            if spelt != list(column.levels):
                frame = frame.copy(deep=False)
                frame.isetitem(frame.columns.get_loc(factor.source), np.array([*spelt, None])[column.codes])
    return frame
