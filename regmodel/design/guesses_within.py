"""The expected value of a missing entry in a table with absorbed factors.

A guess that overlooked the row's firm would differ from the firm's other values by the whole effect of the firm. The
fit within firms would take that for a real change, and the column's slope would shrink.
"""

from collections.abc import Collection
from dataclasses import replace

import numpy as np

from regmodel.design.absorbed import Absorbed
from regmodel.design.guesses import filled_in, learn_guesses, values_of, variables_of
from regmodel.design.table import Table


def filled_within(table: Table, rows: np.ndarray, absorbed: Absorbed, helpers: Collection[str]) -> Table:
    """The table with each of its fills made anew: the row's effects, plus a guess of what those leave.

    That guess is learned from `rows`. The effects are of predictors alone, so every row that has a value shows them.
    """
    variables = [own for name in table.names if name in helpers for own in variables_of(table, name)]
    names = {variable: str(place) for place, variable in enumerate(variables)}
    values = np.array([values_of(table, variable) for variable in variables]).reshape(-1, len(table.index))
    effects = np.array([_effects(line, absorbed) for line in values]).reshape(values.shape)
    left = Table(tuple(names.values()), table.index, tuple(names.values()), (values - effects).T)
    left = filled_in(left, learn_guesses(left, rows, left.missing_rows(), left.names))
    fills = {}
    for source, fill in table.fills.items():
        own = [names[source, level] for level in fill.levels]
        guessed = np.column_stack([effects[int(name)] + left.fills[name].values[:, 0] for name in own])
        known = values[[int(name) for name in own]]
        fills[source] = fill._replace(values=guessed.clip(np.nanmin(known), np.nanmax(known)))
    return replace(table, fills=fills)


def _effects(values: np.ndarray, absorbed: Absorbed) -> np.ndarray:
    """For every row, the sum of its levels' effects among the rows that have a value."""
    known = np.flatnonzero(np.isfinite(values))
    if not len(known):
        return np.zeros(len(values))
    mean, by_factor = absorbed.taking(known).effects(values[known])
    pairs = zip(by_factor, absorbed.factors.values(), strict=True)
    return np.asarray(mean + sum(effects[labels.codes] for effects, labels in pairs))
