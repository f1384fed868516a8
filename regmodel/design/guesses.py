"""The expected value of a missing entry, given the row's other predictors. The target has no say.

The median would leave the column's effect in the error of those rows, where any column that correlates with it would
pick it up. What the expected value leaves is uncorrelated with the other columns.
"""

from collections.abc import Collection, Iterable, Sequence
from dataclasses import dataclass, replace
from functools import cache
from itertools import compress
from typing import NamedTuple

import numpy as np

from regmodel.design.bins import Bins
from regmodel.design.table import Fill, Table
from regmodel.design.terms import MissingIndicator, Term, design_matrix
from regmodel.design.values import known_spelling

_MOST_HELPERS = 12
# A factor with more levels is not guessed, and helps to guess no other column.
_MOST_LEVELS = 30
# Helpers are given up until this share of the rows that have the column have them all, and this many rows for each.
_LEAST_COMPLETE_SHARE = 0.25
_ROWS_A_HELPER = 5
# A guess that no fitted row needs is learned from about this many rows.
_ROWS_FOR_A_MODEL = 5000
#: Added to the diagonal of the helpers' correlations, so that collinear helpers still have a regression.
RIDGE = 1e-9

#: A numeric column with "", or a factor with one of its levels.
Variable = tuple[str, str]


class Expected(NamedTuple):
    """For each row where a column is missing: the mean of its `targets`, and a root of their covariance."""

    rows: np.ndarray
    mean: np.ndarray
    root: np.ndarray


@dataclass(frozen=True)
class Guess:
    """The `mean` and the `covariance` of the `targets`, which are a column or its dummies, and then of its `helpers`.

    An expected value is kept from `least` to `most`. A helper that a row lacks is left out of that row's regression.
    """

    targets: tuple[Variable, ...]
    helpers: tuple[Variable, ...]
    mean: tuple[float, ...]
    covariance: tuple[tuple[float, ...], ...]
    least: float
    most: float

    @property
    def source(self) -> str:
        return self.targets[0][0]

    def expected(self, table: Table) -> Expected:
        width = len(self.targets)
        rows = np.flatnonzero(np.isnan(values_of(table, self.targets[0])))
        mean, covariance = np.array(self.mean), np.array(self.covariance)
        helpers = np.array([values_of(table, helper)[rows] for helper in self.helpers]).reshape(-1, len(rows)).T
        patterns, pattern_of = np.unique(np.isfinite(helpers), axis=0, return_inverse=True)
        pattern_of = pattern_of.ravel()
        # One regression for each pattern of helpers, in which a missing one is made unrelated to all else.
        scale = np.sqrt(covariance.diagonal()[width:])
        among = covariance[width:, width:] / np.outer(scale, scale) * (patterns[:, :, None] & patterns[:, None, :])
        among += np.eye(len(scale)) * (RIDGE + ~patterns[:, None, :])
        with_targets = covariance[width:, :width] / scale[:, None] * patterns[:, :, None]
        slopes = np.linalg.solve(among, with_targets)
        variances, directions = np.linalg.eigh(covariance[:width, :width] - slopes.transpose(0, 2, 1) @ with_targets)
        root = directions * np.sqrt(np.maximum(variances, 0))[:, None, :]
        shifts = np.einsum("ih,iht->it", np.nan_to_num((helpers - mean[width:]) / scale), slopes[pattern_of])
        return Expected(rows, np.clip(mean[:width] + shifts, self.least, self.most), root[pattern_of])

    def fill(self, values: np.ndarray) -> Fill:
        return Fill(tuple(level for _, level in self.targets), values)


class Guessing(NamedTuple):
    """The guesses of a fit's incomplete columns, and the columns that may help to guess any other."""

    guesses: tuple[Guess, ...]
    helpers: frozenset[str]

    def for_model(self, terms: Sequence[Term], table: Table, rows: np.ndarray) -> tuple[Guess, ...]:
        """A guess for each column of some terms, since a new row may lack one that was complete in the fit."""
        leaves = (leaf for term in terms for leaf in term.leaves() if not isinstance(leaf, MissingIndicator | Bins))
        used = dict.fromkeys(leaf.source for leaf in leaves)
        known = [guess for guess in self.guesses if guess.source in used]
        others = [name for name in used if name not in {guess.source for guess in known}]
        return (*known, *learn_guesses(table, rows[:: len(rows) // _ROWS_FOR_A_MODEL + 1], others, self.helpers))


def values_of(table: Table, variable: Variable) -> np.ndarray:
    """NaN where it is missing, and everywhere if the table lacks the column."""
    name, level = variable
    if name in table.labels:
        column = table.labels[name]
        is_level = [known_spelling(own, [level]) == level for own in column.levels]
        return np.array([*is_level, np.nan], float)[column.codes]
    if name not in table.numeric_names:
        return np.full(len(table.index), np.nan)
    return np.where(np.isfinite(table.number(name)), table.number(name), np.nan)


def filled_in(table: Table, guesses: Iterable[Guess]) -> Table:
    """The table with the expected values of the missing entries of the guessed columns."""
    fills = {}
    incomplete = table.missing_rows()
    for guess in guesses:
        if guess.source in incomplete:
            expected = guess.expected(table)
            values = np.zeros((len(table.index), len(guess.targets)))
            values[expected.rows] = expected.mean
            fills[guess.source] = guess.fill(values)
    return replace(table, fills=fills)


def guessing_variance(terms: Sequence[Term], slopes: np.ndarray, table: Table, guesses: Iterable[Guess]) -> np.ndarray:
    """For each row of a table that is `filled_in`, the variance that its guesses leave in the sum of these terms.

    It is the square of half of what the sum moves, between one standard deviation below and above each guess.
    """
    variance = np.zeros(len(table.index))
    for guess in guesses:
        own_terms, own_slopes = _reading(guess.source, terms, slopes)
        if not own_terms or guess.source not in table.fills:
            continue
        rows, mean, root = guess.expected(table)
        some = table.take(rows)
        for step in root.transpose(2, 0, 1):
            # A number stays within its range, where its log is defined. Dummies have no such limit.
            ends = [mean + step, mean - step]
            ends = ends if guess.source in table.labels else [np.clip(end, guess.least, guess.most) for end in ends]
            above, below = (replace(some, fills=some.fills | {guess.source: guess.fill(end)}) for end in ends)
            change = (design_matrix(own_terms, above) - design_matrix(own_terms, below)) @ own_slopes
            moved = np.linalg.norm(ends[0] - ends[1], axis=1)
            variance[rows] += (change * np.linalg.norm(step, axis=1) / np.maximum(moved, 1e-300)) ** 2
    return variance


def guessing_errors(terms: Sequence[Term], slopes: np.ndarray, table: Table, guess: Guess) -> np.ndarray:
    """For each row, by how much the sum of these terms would be off if its value were guessed. NaN if it is missing."""
    own_terms, own_slopes = _reading(guess.source, terms, slopes)
    is_missing = np.isnan(values_of(table, guess.targets[0]))
    if guess.source in table.labels:
        column = replace(table.labels[guess.source], codes=np.full(len(is_missing), -1))
        blanked = replace(table, labels=table.labels | {guess.source: column})
    else:
        is_own = np.array(table.numeric_names) == guess.source
        blanked = replace(table, numbers=np.where(is_own, np.nan, table.numbers))
    blanked = replace(blanked, fills=table.fills | filled_in(blanked, [guess]).fills)
    errors = (design_matrix(own_terms, table) - design_matrix(own_terms, blanked)) @ own_slopes
    return np.where(is_missing, np.nan, errors - errors[~is_missing].mean())


def _reading(source: str, terms: Sequence[Term], slopes: np.ndarray) -> tuple[list[Term], np.ndarray]:
    """Those of the terms that read a column's values, and their slopes."""
    reads = [any(leaf.family == source for leaf in term.leaves()) for term in terms]
    return list(compress(terms, reads)), slopes[np.repeat(np.array(reads, bool), [term.width for term in terms])]


def learn_guesses(table: Table, rows: np.ndarray, names: Iterable[str], helpers: Collection[str]) -> tuple[Guess, ...]:
    """The guess of each of the named columns that can have one, from `rows`. The columns in `helpers` may help."""
    names = list(names)
    if not names:
        return ()
    table = table.take(rows)
    variables = [
        variable for name in table.names if name in helpers or name in names for variable in variables_of(table, name)
    ]
    values = np.array([values_of(table, variable) for variable in variables]).reshape(-1, len(rows))
    may_help = np.array([name in helpers for name, _ in variables], bool)
    selection = _HelperSelection(values, may_help, table.reserve.waiting if table.reserve else 0)
    guesses = []
    for name in names:
        own = [place for place, (source, _) in enumerate(variables) if source == name]
        if own and np.isfinite(values[own[0]]).any():
            places = own + selection.helpers_of(own)
            guesses.append(_guess([variables[place] for place in places], values[places], len(own)))
    return tuple(guesses)


def variables_of(table: Table, name: str) -> list[Variable]:
    """A numeric column, or the levels of a factor that has few."""
    if name not in table.labels:
        return [(name, "")] if name in table.numeric_names else []
    levels = table.labels[name].levels
    return [(name, level) for level in levels] if len(levels) <= _MOST_LEVELS else []


def _guess(variables: list[Variable], values: np.ndarray, width: int) -> Guess:
    """The first `width` variables are the targets. The helpers follow, best first."""
    is_known = np.isfinite(values)
    count = len(values)
    while count > width:
        is_complete = is_known[:count].all(axis=0)
        fewest = max(_LEAST_COMPLETE_SHARE * is_known[0].sum(), _ROWS_A_HELPER * (count - width + 1))
        if is_complete.sum() >= fewest and np.ptp(values[width:count, is_complete], axis=1).all():
            break
        count -= 1
    complete = values[:count, is_known[:count].all(axis=0)]
    covariance = np.cov(complete, ddof=0).reshape(count, count)
    known = values[:width, is_known[0]]
    return Guess(
        targets=tuple(variables[:width]),
        helpers=tuple(variables[width:count]),
        mean=tuple(complete.mean(axis=1).tolist()),
        covariance=tuple(map(tuple, covariance.tolist())),
        least=float(known.min()),
        most=float(known.max()),
    )


class _HelperSelection:
    """Forward selection among standardised variables, in which a missing value stands at the mean.

    A working set was drawn for its likeness to the target. So chance is reckoned with the `waiting` columns too, or
    the noise that it holds would carry the target into the guesses.
    """

    def __init__(self, values: np.ndarray, may_help: np.ndarray, waiting: int) -> None:
        self._count = len(values) + waiting
        self._is_known = np.isfinite(values)
        known = np.where(self._is_known, values, 0)
        means = known.sum(axis=1) / np.maximum(self._is_known.sum(axis=1), 1)
        centred = (known - means[:, None]) * self._is_known
        centred /= np.maximum(np.abs(centred).max(axis=1, keepdims=True), 1e-300)  # so that no square overflows
        centred /= np.maximum(np.linalg.norm(centred, axis=1, keepdims=True), 1e-300)
        self._may_help = may_help
        self._correlations = cache(lambda place: centred @ centred[place])

    def helpers_of(self, targets: list[int]) -> list[int]:
        """Each gains more than the best of as many variables of noise would, and is known where it is needed."""
        is_missing = ~self._is_known[targets[0]]
        is_open = self._may_help.copy()
        is_open[targets] = False
        if is_missing.any():
            is_open &= self._is_known[:, is_missing].mean(axis=1) >= 0.5
        slopes = np.array([self._correlations(place) for place in targets])
        leftover = np.ones(len(is_open))
        by_chance = (2 * np.log(self._count + 1) + 2 * (len(targets) - 1)) / np.count_nonzero(~is_missing)
        chosen: list[int] = []
        factor: list[np.ndarray] = []
        while len(chosen) < _MOST_HELPERS:
            gains = np.sum(slopes**2, axis=0) / np.maximum(leftover, 1e-6) * (is_open & (leftover > 1e-6))
            best = int(gains.argmax())
            if gains[best] <= by_chance * max(leftover[targets].mean(), 1e-6):
                break
            explained = sum(earlier * earlier[best] for earlier in factor)
            row = (self._correlations(best) - explained) / leftover[best] ** 0.5
            slopes -= np.outer(row[targets], row)
            leftover -= row**2
            factor.append(row)
            chosen.append(best)
        return chosen
