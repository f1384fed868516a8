"""The expected value of a missing entry in a table with absorbed factors.

A guess that overlooked the row's firm would differ from the firm's other values by the whole effect of the firm. The
fit within firms would take that for a real change, and the column's slope would shrink.
"""

from collections.abc import Collection
from dataclasses import replace

import numpy as np

from regmodel.design.absorbed import Absorbed
from regmodel.design.guesses import learn_guesses, values_of, variables_of
from regmodel.design.table import Table


def filled_within(table: Table, rows: np.ndarray, absorbed: Absorbed, helpers: Collection[str]) -> Table:
    """The table with each of its fills made anew, by a regression with the fixed effects.

    Its slopes are learned from `rows`. The effects are of predictors alone, so every row that has a value shows them.
    """
    variables = [own for name in table.names if name in helpers for own in variables_of(table, name)]
    names = tuple(str(place) for place in range(len(variables)))
    values = np.array([values_of(table, variable) for variable in variables]).reshape(-1, len(table.index))
    effects = np.array([_effects(line, np.isfinite(line), absorbed) for line in values]).reshape(values.shape)
    # What the effects leave shows which columns help. A helper that is missing too stands at its effects.
    left = Table(names, table.index, names, (values - effects).T)
    guesses = {guess.source: guess for guess in learn_guesses(left, rows, left.missing_rows(), names)}
    completed = np.where(np.isfinite(values), values, effects)
    fills = {}
    for source, fill in table.fills.items():
        places = [variables.index((source, level)) for level in fill.levels]
        helping = [[int(name) for name, _ in guesses[str(place)].helpers] for place in places]
        guessed = [
            _guessed(values[place], completed[own], rows, absorbed) for place, own in zip(places, helping, strict=True)
        ]
        fills[source] = fill._replace(values=np.column_stack(guessed))
    return replace(table, fills=fills)


def _guessed(target: np.ndarray, helpers: np.ndarray, rows: np.ndarray, absorbed: Absorbed) -> np.ndarray:
    """The helpers' effects are of the same rows as the target's. Otherwise small levels would shrink the slopes."""
    is_known = np.isfinite(target)
    effects = _effects(target, is_known, absorbed)
    left = np.array([line - _effects(line, is_known, absorbed) for line in helpers]).reshape(-1, len(target))
    left /= np.maximum(np.abs(left).max(axis=1, keepdims=True), 1e-300)
    learning = rows[is_known[rows]]
    slopes = np.linalg.lstsq(left.T[learning], (target - effects)[learning], rcond=1e-8)[0]
    return np.asarray(np.clip(effects + slopes @ left, np.nanmin(target), np.nanmax(target)))


def _effects(values: np.ndarray, is_known: np.ndarray, absorbed: Absorbed) -> np.ndarray:
    """For every row, the sum of its levels' effects among the rows that are known."""
    known = np.flatnonzero(is_known)
    if not len(known):
        return np.zeros(len(values))
    mean, by_factor = absorbed.taking(known).effects(values[known])
    pairs = zip(by_factor, absorbed.factors.values(), strict=True)
    return np.asarray(mean + sum(effects[labels.codes] for effects, labels in pairs))
