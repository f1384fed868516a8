"""A raw column, read in SQL as `predict` reads it: as numbers or as levels, and with its codes for a missing value.

Every condition here is true or false, and never NULL, so that it can be negated.
"""

import sys
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from sqlglot import exp

from regmodel.design.codes import coded_numbers
from regmodel.design.values import MISSING_AMONG_NUMBERS, TRUTHS, known_spelling, level_name, parse_number
from regmodel.results.sql.databases import Database
from regmodel.results.sql.syntax import (
    Sql,
    Value,
    all_of,
    any_of,
    as_sql,
    binary,
    call,
    case,
    column,
    double,
    is_among,
    is_null,
    negated,
    when,
)

# In PostgreSQL one overflow or underflow ends the whole query. So a number that is this many times its column's size
# gets no prediction, and one that is as many times smaller counts as 0. A product of 14 such numbers is still in range.
_WIDEST_RATIO = 1e20
# From here on, doubles do not tell whole numbers apart.
_LARGEST_WHOLE = 2**53


@dataclass(frozen=True)
class Column:
    database: Database
    name: str
    codes: Sequence[str]

    @property
    def cell(self) -> Sql:
        return column(self.name)

    @property
    def text(self) -> Sql:
        return self.database.trimmed(self.cell)


@dataclass(frozen=True)
class Numbers(Column):
    """A numeric column, whose values were up to about `size` in the fit."""

    size: float

    @property
    def exact(self) -> Sql:
        """The cell in double precision, whatever its type."""
        words = [code for code in self.codes if not coded_numbers([code])]
        return double(when(negated(is_among(self.text, words)), self.cell) if words else self.cell)

    @property
    def value(self) -> Sql:
        """The same, safe to multiply."""
        if not self.database.fails_on_underflow:
            return self.exact
        return when(binary(exp.LT, call(exp.Abs, self.exact), self.size / _WIDEST_RATIO), 0.0, self.exact)

    @property
    def is_known(self) -> Sql:
        """Whether the cell holds a finite number that is no code."""
        return self.is_within(sys.float_info.max)

    @property
    def is_moderate(self) -> Sql:
        """Whether it is known, and too small to overflow."""
        return self.is_within(min(self.size * _WIDEST_RATIO, sys.float_info.max))

    def is_within(self, limit: float) -> Sql:
        """Whether it is known, and no further from 0 than this. PostgreSQL's NaN is above every number."""
        conditions = [negated(is_null(self.exact)), binary(exp.LTE, call(exp.Abs, self.exact), limit)]
        holds_number = self.database.holds_number(self.cell)
        if holds_number:
            conditions.append(holds_number)
        codes = _finite_codes(self.codes)
        if codes:
            conditions.append(negated(is_among(self.exact, codes)))
        return all_of(*conditions)

    @property
    def is_missing(self) -> Sql:
        """A word that is no mark such as NA is neither known nor missing."""
        holds_number = self.database.holds_number(self.cell)
        if not holds_number:
            return negated(self.is_known)
        is_mark = is_among(call(exp.Lower, self.text), sorted(MISSING_AMONG_NUMBERS))
        return any_of(is_null(self.exact), is_mark, all_of(holds_number, negated(self.is_known)))


@dataclass(frozen=True)
class Levels(Column):
    """A categorical column, of which the model names the `levels`.

    A database may write the level 4 as 4.00, and True as 1. So if all the levels are numbers or truths they are matched
    by their values, and otherwise by their text.
    """

    levels: Collection[str]

    @property
    def is_missing(self) -> Sql:
        # Oracle takes empty text for NULL, so it cannot be compared with.
        conditions = [is_null(exp.Nullif(this=self.text, expression=as_sql("")))]
        marks = [*self.codes, "NaN"] if self._numbers else self.codes
        if marks:
            conditions.append(is_among(self.text, marks))
        codes = _finite_codes(self.codes)
        if codes:
            conditions.append(_is_surely_among(self.database.level_number(self.cell), codes))
        return any_of(*conditions)

    def is_among(self, levels: Collection[str]) -> Sql:
        return _is_surely_among(self._key, list(self._by_key(dict.fromkeys(levels, 0.0))))

    def look_up(self, values: Mapping[str, float], otherwise: float) -> Sql:
        """The value of the cell's level."""
        branches = [(key, value) for key, value in self._by_key(values).items() if value != otherwise]
        return case(branches, otherwise, of=self._key)

    @property
    def _key(self) -> Sql:
        """What the levels are matched with."""
        if not self._numbers:
            return self.text
        number = self.database.level_number(self.cell)
        if set(self._numbers.values()) <= {0, 1}:
            return case([("true", 1), ("false", 0)], number, of=call(exp.Lower, self.text))
        return number

    def _by_key(self, values: Mapping[str, float]) -> dict[Value, float]:
        numbers = self._numbers
        if numbers:
            return {numbers[level]: value for level, value in values.items() if level in numbers}
        return {
            spelling: value
            for level, value in values.items()
            for spelling in (level, level.removesuffix(".0"), f"{level}.0")
            if known_spelling(spelling, self.levels) == level
        }

    @cached_property
    def _numbers(self) -> dict[str, float]:
        """Each level's number, if each has one of its own."""
        if all(level.lower() in TRUTHS for level in self.levels):
            numbers = {level: float(TRUTHS[level.lower()]) for level in self.levels}
        elif all(map(_is_plain_number, self.levels)):
            numbers = {level: float(level) for level in self.levels}
        else:
            return {}
        return numbers if len(set(numbers.values())) == len(numbers) else {}


def _is_plain_number(level: str) -> bool:
    """Whether it is the name that a number would have as a level, as 4 and 2.5 are, and 007 is not."""
    number = parse_number(level)
    return number is not None and abs(number) < _LARGEST_WHOLE and level in (level_name(number), str(number))


def _finite_codes(codes: Sequence[str]) -> list[float]:
    return sorted({number for number in coded_numbers(codes) if np.isfinite(number)})


def _is_surely_among(value: Sql, choices: Sequence[Value]) -> Sql:
    """False for NULL."""
    return binary(exp.EQ, when(is_among(value, choices), 1, 0), 1)
