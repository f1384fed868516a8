"""Terms: what enters or leaves a model. Each learns from the rows being fitted, and replays that on others."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from itertools import compress
from typing import ClassVar, NamedTuple

import numpy as np
import pandas as pd

from regmodel.design.table import Table, replay_columns
from regmodel.errors import RegmodelError, listing


class Lesson(NamedTuple):
    """The rows of a table that a term learns from, and their weights."""

    table: Table
    rows: np.ndarray
    weights: np.ndarray | None
    has_intercept: bool

    def centres(self, values: np.ndarray) -> tuple[float, ...]:
        """The means of some columns. Without an intercept they are 0, since nothing could absorb the shift."""
        return tuple((np.average(values[self.rows], 0, self.weights) * self.has_intercept + 0.0).tolist())


@dataclass(frozen=True)
class Term:
    """`columns` names the term's columns in the design matrix; their number is its width."""

    name: str
    columns: tuple[str, ...]
    kind: ClassVar[str]

    @property
    def width(self) -> int:
        return len(self.columns)

    def values(self, table: Table) -> np.ndarray:
        """The term's columns on these rows: an array of rows by width."""
        raise NotImplementedError

    def learn(self, lesson: Lesson) -> "Term":
        """The term with any constants, such as centres, taken from these rows."""
        return self

    def keeping(self, keep: Sequence[bool]) -> "Term":
        """The term without some of its columns."""
        return self

    def leaves(self) -> tuple["Sourced", ...]:
        """The terms, each of one raw column, that this one is made of."""
        raise NotImplementedError

    def is_increasing(self, table: Table) -> bool:
        """Whether the term has one coefficient, whose sign means on these rows what that of its plain form does."""
        return False


@dataclass(frozen=True)
class Sourced(Term):
    """A term made from the one raw column `source`."""

    source: str

    def leaves(self) -> tuple["Sourced", ...]:
        return (self,)


@dataclass(frozen=True)
class Numeric(Sourced):
    kind: ClassVar[str] = "numeric"

    def values(self, table: Table) -> np.ndarray:
        return table.number(self.source)[:, None]

    def is_increasing(self, table: Table) -> bool:
        return True


FUNCTIONS = {"log": np.log, "sqrt": np.sqrt, "square": np.square}


@dataclass(frozen=True)
class Transform(Sourced):
    """function(source + shift)."""

    function: str
    shift: float = 0.0
    kind: ClassVar[str] = "transform"

    def values(self, table: Table) -> np.ndarray:
        raw = table.number(self.source)
        with np.errstate(all="ignore"):
            result = FUNCTIONS[self.function](raw + self.shift)
        if not np.isfinite(result).all():
            first = int(np.argmin(np.isfinite(result)))
            raise RegmodelError(
                f"{self.name} is not defined for {table.row_name(first)}, where column {self.source!r} is "
                f"{raw[first]:g}. Correct or remove the row, or fit without this transform."
            )
        return result[:, None]

    def is_increasing(self, table: Table) -> bool:
        return self.function != "square" or bool(table.number(self.source).min() + self.shift >= 0)


@dataclass(frozen=True)
class Factor(Sourced):
    """One dummy for each of `levels`. `baseline` is the reference, then the levels that predict as it does.

    The reference has a dummy too where the factor stands in for the intercept.
    """

    levels: tuple[str, ...]
    baseline: tuple[str, ...]
    kind: ClassVar[str] = "factor"

    def values(self, table: Table) -> np.ndarray:
        column = table.labels[self.source]
        dummy = {level: position for position, level in enumerate(self.levels)}
        dummy |= dict.fromkeys(self.baseline, dummy.get(self.baseline[0], -1))
        unseen = np.isin(column.codes, [code for code, level in enumerate(column.levels) if level not in dummy])
        if unseen.any():
            first = int(np.argmax(unseen))
            raise RegmodelError(
                f"Column {self.source!r} has the level {column.levels[column.codes[first]]!r} in "
                f"{table.row_name(first)}, which the fit never saw. Use one of {listing(sorted(dummy))}, "
                "or fit again with rows that have it."
            )
        positions = np.array([dummy.get(level, -1) for level in column.levels], dtype=int)[column.codes]
        return (positions[:, None] == np.arange(self.width)).astype(float)

    def keeping(self, keep: Sequence[bool]) -> "Factor":
        levels = tuple(compress(self.levels, keep))
        absent = tuple(level for level in self.levels if level not in (*levels, *self.baseline))
        return replace(
            self, columns=tuple(compress(self.columns, keep)), levels=levels, baseline=self.baseline + absent
        )


@dataclass(frozen=True)
class Product(Term):
    """Column c is (left[i] - left_centres[i]) * (right[j] - right_centres[j]), with (i, j) = pairs[c]."""

    left: Term
    right: Term
    left_centres: tuple[float, ...]
    right_centres: tuple[float, ...]
    pairs: tuple[tuple[int, int], ...]
    kind: ClassVar[str] = "product"

    def values(self, table: Table) -> np.ndarray:
        first, second = np.array(self.pairs).T
        left = self.left.values(table) - self.left_centres
        right = self.right.values(table) - self.right_centres
        return left[:, first] * right[:, second]

    def learn(self, lesson: Lesson) -> "Product":
        left, right = self.left.learn(lesson), self.right.learn(lesson)
        centres = (lesson.centres(term.values(lesson.table)) for term in (left, right))
        return replace(self, left=left, right=right, left_centres=next(centres), right_centres=next(centres))

    def keeping(self, keep: Sequence[bool]) -> "Product":
        return replace(self, columns=tuple(compress(self.columns, keep)), pairs=tuple(compress(self.pairs, keep)))

    def leaves(self) -> tuple[Sourced, ...]:
        return self.left.leaves() + self.right.leaves()

    def is_increasing(self, table: Table) -> bool:
        return self.left.is_increasing(table) and self.right.is_increasing(table)


def other_forms(terms: Sequence[Term]) -> dict[str, list[Term]]:
    """For each plain term that has any, the other terms of the same raw columns: log(a) for a, and log(a):b for a:b."""
    plain: dict[tuple[str, ...], str] = {}
    forms: dict[tuple[str, ...], list[Term]] = {}
    for term in terms:
        leaves = term.leaves()
        columns = tuple(sorted(leaf.source for leaf in leaves))
        if all(isinstance(leaf, Numeric | Factor) for leaf in leaves):
            plain[columns] = term.name
        else:
            forms.setdefault(columns, []).append(term)
    return {plain[columns]: found for columns, found in forms.items() if columns in plain}


def every_form(terms: Sequence[Term], name: str) -> list[str]:
    """The names of a term and of all others of the same raw columns."""
    families = ([plain, *(form.name for form in forms)] for plain, forms in other_forms(terms).items())
    return next((family for family in families if name in family), [name])


def design_matrix(terms: Sequence[Term], table: Table) -> np.ndarray:
    """The terms' columns side by side, in column-major order."""
    matrix = np.empty((len(table.index), sum(term.width for term in terms)), order="F")
    start = 0
    for term in terms:
        matrix[:, start : start + term.width] = term.values(table)
        start += term.width
    return matrix


def sources(terms: Iterable[Term]) -> tuple[list[str], list[str]]:
    """The numeric and the categorical raw columns that the terms read."""
    is_factor = {leaf.source: isinstance(leaf, Factor) for term in terms for leaf in term.leaves()}
    return [name for name in is_factor if not is_factor[name]], [name for name in is_factor if is_factor[name]]


def replay(terms: Sequence[Term], frame: pd.DataFrame) -> np.ndarray:
    """The design matrix of new raw rows."""
    table = replay_columns(frame, *sources(terms))
    for name, rows in table.gaps().items():
        raise RegmodelError(
            f"Column {name!r} has {rows.sum()} missing (NaN) or infinite value(s), the first in "
            f"{table.row_name(int(np.argmax(rows)))}. Fill them in, or predict without those rows."
        )
    return design_matrix(terms, table)
