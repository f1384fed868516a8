"""The row that the SQL reads: its columns, and the conditions under which it gets a prediction."""

from collections import defaultdict
from collections.abc import Mapping

import numpy as np

from regmodel.design.missing import MISSING_LEVEL
from regmodel.design.terms import Factor
from regmodel.results.model import Model
from regmodel.results.new_rows import whole_factors
from regmodel.results.sql.columns import Levels, Numbers
from regmodel.results.sql.databases import Database
from regmodel.results.sql.syntax import Sql, all_of, any_of, when


class Row:
    """Each part of the formula `require`s here what it needs of a row, and may then take that for granted.

    So within the formula no value is NULL, and no function is outside its domain.
    """

    def __init__(self, model: Model, database: Database) -> None:
        self.model = model
        self.database = database
        self.guesses = {guess.source: guess for guess in model.guesses}
        #: The columns whose guesses this database can make only in a row that has all their helpers.
        self.partly_guessed: list[str] = []
        self._codes = dict(model.na_values)
        self._factors = whole_factors(model.recipe)
        self._levels = _named_levels(model)
        self._sizes = _sizes(model)
        self._conditions: dict[str, Sql] = {}

    def numbers(self, name: str) -> Numbers:
        return Numbers(self.database, name, self._codes.get(name, ()), self._sizes.get(name) or 1.0)

    def levels(self, name: str) -> Levels:
        return Levels(self.database, name, self._codes.get(name, ()), self._levels[name])

    def by_level(self, name: str, values: Mapping[str, float]) -> Sql:
        """The value of a factor's level, which is 0 if it is not listed. An unseen level follows the model's rule."""
        column = self.levels(name)
        factor = self._factors.get(name)
        if factor is None:  # the model does not know which levels the fit saw
            return column.look_up(values, 0.0)
        seen = {level: values.get(level, 0.0) for level in (*factor.levels, *factor.baseline)}
        if self.model.unseen != "reference":
            self.require(any_of(column.is_among(seen), column.is_missing))
        return column.look_up(seen, seen[factor.reference])

    def require(self, condition: Sql) -> None:
        self._conditions.setdefault(condition.sql(), condition)

    def guarded(self, formula: Sql) -> Sql:
        """The formula where a row meets every requirement, and otherwise NULL."""
        return when(all_of(*self._conditions.values()), formula) if self._conditions else formula


def _named_levels(model: Model) -> dict[str, set[str]]:
    """By column, the levels that the model names, without the one that stands for a missing value."""
    levels: dict[str, set[str]] = defaultdict(set)
    for leaf in (leaf for term in model.recipe for leaf in term.leaves()):
        if isinstance(leaf, Factor):
            levels[leaf.source] |= {*leaf.levels, *leaf.baseline}
    for guess in model.guesses:
        for name, level in (*guess.targets, *guess.helpers):
            levels[name].add(level)
    for factor in model.absorbed:
        levels[factor.source] |= set(factor.levels)
    return defaultdict(set, {name: own - {"", MISSING_LEVEL} for name, own in levels.items()})


def _sizes(model: Model) -> dict[str, float]:
    """By numeric column, about how large its values were in the fit."""
    sizes: dict[str, float] = {}
    for guess in model.guesses:
        typical = np.abs(guess.mean) + np.sqrt(np.diagonal(guess.covariance))
        sizes |= {name: float(size) for (name, _), size in zip((*guess.targets, *guess.helpers), typical, strict=True)}
    return sizes | {name: max(abs(least), abs(most)) for name, least, most in model.ranges}
