"""What a model keeps of its absorbed factors, and what they add to the prediction of a new row."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
import pandas as pd

from regmodel.design.absorbed import Absorbed
from regmodel.design.table import Labels, to_labels
from regmodel.errors import RegmodelError, listing


@dataclass(frozen=True)
class FixedEffects:
    """Of one absorbed column: each level's effect, and the total weight of its rows. The effects average 0."""

    source: str
    levels: tuple[str, ...]
    effects: tuple[float, ...]
    weights: tuple[float, ...]


def fixed_effects(absorbed: Absorbed, residuals: np.ndarray) -> tuple[FixedEffects, ...]:
    """`residuals` are what the intercept and the terms leave of the target, on the rows of `absorbed`."""
    _, effects = absorbed.effects(residuals)
    found = []
    for place, (name, labels) in enumerate(absorbed.factors.items()):
        present = absorbed.present[place]
        levels = tuple(np.array(labels.levels, object)[present])
        weights = absorbed.demeaner.totals[place]
        found.append(FixedEffects(name, levels, tuple(effects[place][present].tolist()), tuple(weights.tolist())))
    return tuple(found)


class NewEffects(NamedTuple):
    """By row: the sum of its effects, and that sum's variance in the target's units. Also what to say of them."""

    values: np.ndarray
    variance: np.ndarray
    notes: list[str]


def new_effects(absorbed: Sequence[FixedEffects], frame: pd.DataFrame, unseen: str, noise: float) -> NewEffects:
    """`noise` is the variance of a row of weight 1. An unseen level has the average effect, with their variance."""
    values, variance, notes = np.zeros(len(frame)), np.zeros(len(frame)), []
    for factor in absorbed:
        labels = levels_in(frame, factor.source)
        places = labels.places_among(factor.levels, unseen=-1, missing=-1)
        values += np.append(factor.effects, np.nan if unseen == "blank" else 0.0)[places]
        variance += np.append(noise / np.array(factor.weights), np.var(factor.effects))[places]
        is_new = places < 0
        if not is_new.any():
            continue
        if unseen == "error":
            raise _unseen_error(factor.source, labels, frame.index, int(np.argmax(is_new)))
        fate = "got no prediction" if unseen == "blank" else "were predicted with the average effect"
        notes.append(
            f"{is_new.sum():,} of {len(frame):,} rows have no level of {factor.source!r} that the fit saw, and {fate}."
        )
    return NewEffects(values, variance, notes)


def levels_in(frame: pd.DataFrame, name: str) -> Labels:
    """Those of an absorbed column, or of a level of the index."""
    if name in frame.columns:
        return to_labels(frame[name])
    if name in frame.index.names:
        return to_labels(pd.Series(frame.index.get_level_values(name)))
    raise RegmodelError(
        f"The model needs the absorbed column {name!r}, and the rows have only {listing(frame.columns)}. Add it, under "
        "the name it had in the fit."
    )


def _unseen_error(name: str, labels: Labels, index: pd.Index, row: int) -> RegmodelError:
    code = labels.codes[row]
    found = "a missing value" if code < 0 else f"the level {labels.levels[code]!r}"
    return RegmodelError(
        f"The absorbed column {name!r} has {found} in row {index[row]}, for which the fit has no effect. Set unseen "
        "(--unseen) to 'reference' for the average effect, or to 'blank'."
    )
