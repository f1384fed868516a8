"""New rows, read in the way that `read_columns` read those of a fit."""

from dataclasses import replace

import numpy as np
import pandas as pd

from regmodel.design.frames import name_index
from regmodel.design.table import Labels, replay_columns
from regmodel.design.values import is_missing, known_spelling

_TRUTHS = {"false": "False", "0": "False", "true": "True", "1": "True"}


def read_columns_like(frame: pd.DataFrame, example: pd.DataFrame) -> pd.DataFrame:
    """The columns that `example` has, as floats and categories, with NaN for each missing value.

    Parameters
    ----------
    frame : DataFrame
        The new rows.
    example : DataFrame
        What `read_columns` gave, or some columns of that. A level that it lacks comes after its own.
    """
    categorical = [name for name in example.columns if example[name].dtype == "category"]
    table = replay_columns(frame, [name for name in example.columns if name not in categorical], categorical)
    columns: dict[str, np.ndarray | pd.Categorical] = {}
    for name in example.columns:
        if name in categorical:
            columns[name] = _with_levels(table.labels[name], list(example[name].cat.categories))
        else:
            columns[name] = np.where(np.isfinite(table.number(name)), table.number(name), np.nan)
    return pd.DataFrame(columns, index=frame.index)


def _with_levels(labels: Labels, known: list[str]) -> pd.Categorical:
    if known == ["False", "True"]:
        labels = replace(labels, levels=tuple(_TRUTHS.get(level.lower(), level) for level in labels.levels))
    unseen = [level for level in labels.levels if known_spelling(level, known) not in known and not is_missing(level)]
    levels = [*known, *unseen]
    return pd.Categorical.from_codes(labels.places_among(levels, unseen=-1, missing=-1), name_index(levels))
