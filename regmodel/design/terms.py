"""Terms: what enters or leaves a model. Each learns from the rows being fitted, and replays that on others."""

from collections.abc import Collection, Iterable, Sequence
from dataclasses import dataclass, field, replace
from itertools import compress
from typing import ClassVar, Self

import numpy as np

from regmodel.design.table import Table
from regmodel.errors import RegmodelError


@dataclass(frozen=True)
class Lesson:
    """The rows of a table that a term learns from, and their weights."""

    table: Table
    rows: np.ndarray
    weights: np.ndarray | None
    has_intercept: bool
    _parents: dict["Term", tuple["Term", tuple[float, ...]]] = field(default_factory=dict)

    def parent(self, term: "Term") -> tuple["Term", tuple[float, ...]]:
        """The term once it has learned, and its centres. Many products share each."""
        if term not in self._parents:
            learned = term.learn(self)
            self._parents[term] = learned, self.centres(learned.values(self.table))
        return self._parents[term]

    def centres(self, values: np.ndarray) -> tuple[float, ...]:
        """The means of some columns. Without an intercept they are 0, since nothing could absorb the shift."""
        if not self.has_intercept:
            return (0.0,) * values.shape[1]
        if self.weights is None:
            mean = values[self.rows].sum(axis=0) / len(self.rows)
        else:
            mean = self.weights @ values[self.rows] / self.weights.sum()
        return tuple((mean + 0.0).tolist())  # adding 0 turns -0.0 into 0.0


@dataclass(frozen=True)
class Term:
    """`columns` names the term's columns in the design matrix; their number is its width."""

    name: str
    columns: tuple[str, ...]
    kind: ClassVar[str]

    @property
    def width(self) -> int:
        return len(self.columns)

    @property
    def aliases(self) -> tuple[str, ...]:
        """Other names by which a rule may call it."""
        return ()

    @property
    def plain_name(self) -> str:
        """Its name, with the column in the place of each form that a fit has found."""
        return self.name

    def values(self, table: Table) -> np.ndarray:
        """The term's columns on these rows: an array of rows by width."""
        raise NotImplementedError

    def learn(self, lesson: Lesson) -> "Term":
        """The term with any constants, such as centres, taken from these rows."""
        return self

    def keeping(self, keep: Sequence[bool]) -> "Term":
        """The term without some of its columns."""
        return self

    def reaching(self, table: Table, rows: np.ndarray) -> "Term":
        """The term held at the ends of the whole table, where it was held at those of some `rows`."""
        return self

    def in_model(self) -> "Term":
        """The term as a model holds and saves it, without what only the search needs."""
        return self

    def leaves(self) -> tuple["Sourced", ...]:
        """The terms, each of one raw column, that this one is made of."""
        raise NotImplementedError

    def is_increasing(self, table: Table) -> bool:
        """Whether the term has one coefficient, whose sign means on these rows what that of its plain form does."""
        return False

    def rises(self, table: Table) -> np.ndarray | None:
        """Lines of weights on the coefficients. If none gives a sum below 0, the term never falls as its column rises.

        That holds for any value of the column, fitted or not. It is None for a term that has no such lines.
        """
        return None


@dataclass(frozen=True)
class Sourced(Term):
    """A term made from the one raw column `source`. A plain one is the column as it stands, and not a form of it."""

    source: str
    is_plain: ClassVar[bool] = True

    @property
    def family(self) -> str:
        """The terms of one family are forms of the same thing."""
        return self.source

    @property
    def takes_missing(self) -> bool:
        """Whether the term has a value for a row in which its column is missing."""
        raise NotImplementedError

    def leaves(self) -> tuple["Sourced", ...]:
        return (self,)


@dataclass(frozen=True)
class Measured(Sourced):
    """A term of a numeric column. If it has a `fill`, that stands in for a missing value that has no guess.

    If it is `held` between two values of the column, it keeps its end value beyond them.
    """

    fill: float | None = field(default=None, kw_only=True)
    held: tuple[float, float] | None = field(default=None, kw_only=True)

    @property
    def takes_missing(self) -> bool:
        return self.fill is not None

    @property
    def plain_name(self) -> str:
        return self.name if self.held is None else self.source

    def raw(self, table: Table) -> np.ndarray:
        """The column, filled in and held, but not yet transformed."""
        values = table.number(self.source)
        if self.fill is not None:
            guessed = table.fills.get(self.source)
            values = np.where(np.isfinite(values), values, self.fill if guessed is None else guessed.values[:, 0])
        return values if self.held is None else values.clip(*self.held)

    def known(self, lesson: Lesson) -> np.ndarray:
        """The column's values on the lesson's rows, without the missing ones."""
        values = lesson.table.number(self.source)[lesson.rows]
        return values[np.isfinite(values)]

    def learn(self, lesson: Lesson) -> Self:
        if self.fill is None:
            return self
        known = self.known(lesson)
        return replace(self, fill=float(np.median(known))) if len(known) else self

    def reaching(self, table: Table, rows: np.ndarray) -> Self:
        if self.held is None:
            return self
        values = table.number(self.source)
        values = np.where(np.isfinite(values) & self.is_defined_at(values), values, np.nan)
        least, most = self.held
        if least <= np.nanmin(values[rows]):
            least = float(np.nanmin(values))
        if most >= np.nanmax(values[rows]):
            most = float(np.nanmax(values))
        return replace(self, held=(least, most))

    def is_defined_at(self, values: np.ndarray) -> np.ndarray:
        return np.ones(len(values), bool)


@dataclass(frozen=True)
class Numeric(Measured):
    kind: ClassVar[str] = "numeric"

    def values(self, table: Table) -> np.ndarray:
        return self.raw(table)[:, None]

    def is_increasing(self, table: Table) -> bool:
        return True

    def rises(self, table: Table) -> np.ndarray:
        return np.ones((1, 1))


@dataclass(frozen=True)
class MissingIndicator(Sourced):
    """1 where a column has a missing value, and otherwise 0. `of_factor` says that the column is categorical."""

    of_factor: bool
    kind: ClassVar[str] = "gap"  # its name in saved models

    @property
    def family(self) -> str:
        return self.name

    @property
    def takes_missing(self) -> bool:
        return True

    def values(self, table: Table) -> np.ndarray:
        known = table.labels[self.source].codes >= 0 if self.of_factor else np.isfinite(table.number(self.source))
        return 1.0 - known[:, None]


FUNCTIONS = {"log": np.log, "sqrt": np.sqrt, "square": np.square}


@dataclass(frozen=True)
class Transform(Measured):
    """function(source + shift)."""

    function: str
    shift: float = 0.0
    kind: ClassVar[str] = "transform"
    is_plain: ClassVar[bool] = False

    @property
    def aliases(self) -> tuple[str, ...]:
        return (f"{self.function}({self.source})",)

    def values(self, table: Table) -> np.ndarray:
        raw = self.raw(table)
        with np.errstate(all="ignore"):
            result = FUNCTIONS[self.function](raw + self.shift)
        if not np.isfinite(result).all():
            first = int(np.argmin(np.isfinite(result)))
            raise RegmodelError(
                f"{self.name} is not defined for {table.row_name(first)}, where column {self.source!r} is "
                f"{raw[first]:g}. Correct or remove the row, or fit without this transform."
            )
        return result[:, None]

    def is_defined_at(self, values: np.ndarray) -> np.ndarray:
        with np.errstate(all="ignore"):
            return np.asarray(np.isfinite(FUNCTIONS[self.function](values + self.shift)))

    def is_increasing(self, table: Table) -> bool:
        return self.function != "square" or bool(self.raw(table).min() + self.shift >= 0)

    def rises(self, table: Table) -> np.ndarray | None:
        if self.function != "square":
            return np.ones((1, 1))
        least, most = np.add(self.held or (-np.inf, np.inf), self.shift)
        return None if least < 0 < most else np.full((1, 1), np.sign(least + most))


@dataclass(frozen=True)
class Factor(Sourced):
    """One dummy for each of `levels`. `baseline` is the reference, then the levels that predict as it does.

    The reference has a dummy too where the factor stands in for the intercept. `gap` is the level that a missing value
    counts as, or None if a missing value is an error. Saved models fix that field's name. Where the table has guessed
    the missing values, the dummies of the real levels are their chances.
    """

    levels: tuple[str, ...]
    baseline: tuple[str, ...]
    gap: str | None = None
    kind: ClassVar[str] = "factor"

    @property
    def reference(self) -> str:
        return self.baseline[0]

    @property
    def aliases(self) -> tuple[str, ...]:
        return (f"C({self.source})",)

    @property
    def takes_missing(self) -> bool:
        return self.gap is not None

    @property
    def knows_every_level(self) -> bool:
        """False for a detached level, which has another name than its column."""
        return self.name == self.source

    def dummy_of_each_level(self) -> dict[str, int]:
        """The position of each level's dummy, where -1 is none."""
        dummy = {level: position for position, level in enumerate(self.levels)}
        return dummy | dict.fromkeys(self.baseline, dummy.get(self.reference, -1))

    def values(self, table: Table) -> np.ndarray:
        column = table.labels[self.source]
        dummy = self.dummy_of_each_level()
        # A missing value has the code -1, and so reads the last entry.
        by_code = np.array([dummy.get(level, -1) for level in (*column.levels, self.gap or "")])
        dummies = (np.arange(self.width)[:, None] == by_code[column.codes]).astype(float).T
        guessed = table.fills.get(self.source)
        if guessed is not None:
            is_missing = column.codes < 0
            if self.gap in guessed.levels:  # the missing values have no level of their own
                dummies[is_missing] = 0
            by_level = np.array([dummy.get(level, -1) for level in guessed.levels])[:, None] == np.arange(self.width)
            dummies[is_missing] += guessed.values[is_missing] @ by_level
        return dummies

    def rises(self, table: Table) -> np.ndarray | None:
        """From each level to the next, in the column's own order."""
        if not self.knows_every_level:
            return None
        dummy = self.dummy_of_each_level()
        places = np.array([dummy.get(level, -1) for level in table.labels[self.source].levels])
        return np.diff(1.0 * (places[:, None] == np.arange(self.width)), axis=0)

    def keeping(self, keep: Sequence[bool]) -> "Factor":
        columns = tuple(compress(self.columns, keep))
        levels = tuple(compress(self.levels, keep))
        placed = {*levels, *self.baseline}
        dropped = tuple(level for level in self.levels if level not in placed)
        return replace(self, columns=columns, levels=levels, baseline=self.baseline + dropped)

    def without_levels(self, levels: Collection[str | None]) -> "Factor":
        """The factor without the dummies of these levels, which then predict as the reference does."""
        return self.keeping([level not in levels for level in self.levels])

    def with_dummies_of(self, others: Sequence["Factor"]) -> "Factor":
        """The factor with the dummies of some other terms of its column, after its own."""
        columns = [column for other in others for column in other.columns]
        levels = [level for other in others for level in other.levels]
        baseline = tuple(level for level in self.baseline if level not in levels)
        return replace(self, columns=(*self.columns, *columns), levels=(*self.levels, *levels), baseline=baseline)

    def with_reference_dummy(self) -> "Factor":
        if self.reference in self.levels:
            return self
        column = f"{self.name}[{self.reference}]"
        return replace(self, columns=(column, *self.columns), levels=(self.reference, *self.levels))


@dataclass(frozen=True)
class DetachedLevel(Factor):
    """One dummy of a factor, as a term of its own, since a model that holds the term `keeper` has no need of it.

    `keeper_level` is the level that it repeats there. It is None for a reference level in a fit without an intercept,
    where the keeper stands in for the intercept. For `correlation` and `variant`, see `repeats.Repeat`.
    """

    keeper: str = field(kw_only=True)
    keeper_level: str | None = field(kw_only=True)
    correlation: float = field(default=1.0, kw_only=True)
    variant: int = field(default=0, kw_only=True)

    @property
    def is_exact(self) -> bool:
        """Whether the keeper supplies this very dummy, and not just one that is nearly the same."""
        return self.variant == 0

    @property
    def aliases(self) -> tuple[str, ...]:
        return ()

    def in_model(self) -> Factor:
        return Factor(self.name, self.columns, self.source, self.levels, self.baseline, self.gap)


@dataclass(frozen=True)
class Product(Term):
    """Column c is (left[i] - left_centres[i]) * (right[j] - right_centres[j]), with (i, j) = pairs[c].

    A side that is not `centred` has centres of 0.
    """

    left: Term
    right: Term
    left_centres: tuple[float, ...]
    right_centres: tuple[float, ...]
    pairs: tuple[tuple[int, int], ...]
    centred: tuple[bool, bool] = (True, True)
    kind: ClassVar[str] = "product"

    @property
    def aliases(self) -> tuple[str, ...]:
        pairs = [(a, b) for a in (self.left.name, *self.left.aliases) for b in (self.right.name, *self.right.aliases)]
        return tuple(name for a, b in pairs for name in (f"{a}:{b}", f"{b}:{a}"))

    @property
    def plain_name(self) -> str:
        if all(leaf.plain_name == leaf.name for leaf in self.leaves()):
            return self.name
        return f"{self.left.plain_name}:{self.right.plain_name}"

    def values(self, table: Table) -> np.ndarray:
        if not self.pairs:  # a side is a factor of one level
            return np.empty((len(table.index), 0))
        left = self.left.values(table) - self.left_centres
        right = self.right.values(table) - self.right_centres
        if left.shape[1] == right.shape[1] == 1:
            return np.asarray(left * right)
        first, second = np.array(self.pairs).T
        return left[:, first] * right[:, second]

    def learn(self, lesson: Lesson) -> "Product":
        left, left_centres = lesson.parent(self.left)
        right, right_centres = lesson.parent(self.right)
        if not self.centred[0]:
            left_centres = (0.0,) * len(left_centres)
        if not self.centred[1]:
            right_centres = (0.0,) * len(right_centres)
        return replace(self, left=left, right=right, left_centres=left_centres, right_centres=right_centres)

    def keeping(self, keep: Sequence[bool]) -> "Product":
        return replace(self, columns=tuple(compress(self.columns, keep)), pairs=tuple(compress(self.pairs, keep)))

    def reaching(self, table: Table, rows: np.ndarray) -> "Product":
        return replace(self, left=self.left.reaching(table, rows), right=self.right.reaching(table, rows))

    def in_model(self) -> "Product":
        return replace(self, left=self.left.in_model(), right=self.right.in_model())

    def leaves(self) -> tuple[Sourced, ...]:
        return self.left.leaves() + self.right.leaves()

    def is_increasing(self, table: Table) -> bool:
        return self.left.is_increasing(table) and self.right.is_increasing(table)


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
    leaves = (leaf for term in terms for leaf in term.leaves())
    is_factor = {
        leaf.source: leaf.of_factor if isinstance(leaf, MissingIndicator) else isinstance(leaf, Factor)
        for leaf in leaves
    }
    return [name for name in is_factor if not is_factor[name]], [name for name in is_factor if is_factor[name]]
