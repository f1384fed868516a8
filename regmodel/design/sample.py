"""The checked rows of one job: terms, their unscaled columns, the target and the weights."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from itertools import compress
from typing import Any

import numpy as np

from regmodel.design.absorbed import Absorbed
from regmodel.design.codes import SuspectCode
from regmodel.design.frames import MAX_CELLS
from regmodel.design.guesses import Guessing, filled_in, learn_guesses
from regmodel.design.guesses_within import filled_within
from regmodel.design.layout import Layout
from regmodel.design.relations import parents
from regmodel.design.table import Table
from regmodel.design.terms import Lesson, Numeric, Term, design_matrix
from regmodel.design.whitening import GuessedRows, Whitening, working_sample
from regmodel.errors import RegmodelError, listing, unknown_name
from regmodel.families.family import Family

# Each of the six Gram matrices of a fit takes 8 p^2 bytes: 800 MB at this limit.
MAX_COLUMNS = 10_000
# With most of them in reserve.
MAX_WIDE_COLUMNS = 100_000
# Values this close, relative to their size, differ by round-off alone.
SAME_VALUE = 1e-14
# Its square leaves room above 1e-308, below which a float loses digits.
LEAST_SPREAD = 1e-140
# This many rows show most columns to vary, which spares a pass over a large table.
_FIRST_ROWS = 64
# As in log(x), x^2 and x:z.
_FORM_NAME = re.compile(r"\w+\((.+)\)|(.+)\^\d|(.+):(.+)")


@dataclass(frozen=True, eq=False)
class Sample:
    """`left_out` gives, for each term or column that no model can hold, the reason.

    `named` is False if the columns came without names. `na_values` gives each column's codes for a missing value.
    y is the `target_function` of the target, if there is one. `cautions` are the notes that a reader needs first.
    `companions` are the forms that the rules want beside another form of the same column.
    With a `family`, the terms and the `offset` add up to its link of y's mean. The offset holds the log of any
    exposure. `classes` are the labels of a y of 0 and of 1.
    `positions` are the rows' places in X. The `layout` has their groups and times. With a `whitening`, least squares
    is fitted to the `whitened` rows. Under a link those have the working response, at the sums of terms in
    `working_point`. Without one, they allow for any `guessed_rows`. `calendar` names the trend and the
    season, where the fit has forced them in. With `guessing`, missing values get their expected values.
    """

    table: Table
    terms: tuple[Term, ...]
    matrix: np.ndarray
    y: np.ndarray
    weights: np.ndarray | None
    target: str
    left_out: dict[str, str]
    notes: tuple[str, ...]
    named: bool
    na_values: dict[str, tuple[str, ...]]
    has_intercept: bool = True
    target_function: str = ""
    cautions: tuple[str, ...] = ()
    suspect_codes: tuple[SuspectCode, ...] = ()
    companions: frozenset[str] = frozenset()
    family: Family | None = None
    classes: tuple[Any, ...] = ()
    offset: np.ndarray | None = None
    #: If there are any, y is the share of them that are successes, and each row's weight is times its trials.
    trials: np.ndarray | None = None
    #: Whether each row is a tally of many trials, or of the events in an exposure, and so shows its own variance.
    is_tallied: bool = False
    #: For the offset, the exposure, the trials and the frequency, if they were given: the column of X, or "".
    row_columns: dict[str, str] = field(default_factory=dict)
    positions: np.ndarray = field(default_factory=lambda: np.empty(0, int))
    layout: Layout = field(default_factory=Layout)
    whitening: Whitening | None = None
    working_point: np.ndarray | None = None
    guessed_rows: GuessedRows | None = None
    calendar: frozenset[str] = frozenset()
    guessing: Guessing | None = None
    #: The columns of X that the rules name, on all of X's rows, whether or not they are candidates.
    for_rules: dict[str, np.ndarray] = field(default_factory=dict)
    #: The factors whose levels are to be merged on request, and the numeric columns that are to have bins.
    to_merge: frozenset[str] = frozenset()
    #: The terms that the fit has found by itself, each with the evidence that the search for its shape costs.
    found: dict[str, float] = field(default_factory=dict)
    #: The factors that it has found to be of use only if they are merged, and the slopes that give way to bins.
    withdrawn: frozenset[str] = frozenset()
    #: The factors whose fixed effects are removed.
    absorbed: Absorbed | None = None
    #: Which rows are the test rows, if the user chose them.
    is_test: np.ndarray | None = None

    @property
    def to_bin(self) -> frozenset[str]:
        return self.to_merge.intersection(self.table.numeric_names)

    @property
    def waiting(self) -> int:
        """How many candidates of a wide table are outside the working set, and so not among the terms."""
        return self.table.reserve.waiting if self.table.reserve else 0

    @property
    def candidate_columns(self) -> int:
        """How many columns are on offer, with those that wait."""
        return len(self.columns) + self.waiting

    @property
    def strata(self) -> np.ndarray | None:
        """Each row's class as 0 or 1, in an order that does not turn on which of them is the positive one."""
        if not self.classes:
            return None
        return self.y if str(self.classes[0]) < str(self.classes[1]) else 1 - self.y

    def events(self, rows: np.ndarray) -> np.ndarray:
        """What the rows hold of each outcome that can be scarce, in one line for each.

        Those are the successes and the failures, or else the values above 0. In a linear model every row counts.
        """
        y = self.y[rows]
        if self.family is None:
            return np.ones((1, len(y)))
        if self.family.is_binary:
            return np.asarray(np.array([y, 1 - y]) * self.trials_of(rows))
        return 1.0 * (y > 0)[None]

    def count_events(self, rows: np.ndarray) -> int:
        """Those of the scarcest outcome."""
        return round(self.events(rows).sum(axis=1).min())

    @property
    def event_share(self) -> float:
        """The events for each row that has a target, up to 1."""
        known = np.isfinite(self.y).nonzero()[0]
        return min(self.count_events(known) / len(known), 1.0) if len(known) else 1.0

    def trials_of(self, rows: np.ndarray) -> np.ndarray:
        return np.ones(len(rows)) if self.trials is None else self.trials[rows]

    def count(self, rows: np.ndarray) -> float:
        """How many observations these rows hold, if each trial is one."""
        return len(rows) if self.trials is None else float(self.trials[rows].sum())

    def weights_of(self, rows: np.ndarray) -> np.ndarray:
        return np.ones(len(rows)) if self.weights is None else self.weights[rows]

    @cached_property
    def root_weights(self) -> np.ndarray:
        return np.sqrt(self.weights_of(np.arange(len(self.y))))

    def freedom(self, rows: np.ndarray) -> int:
        """The residual degrees of freedom of these rows, before any column is fitted."""
        return len(rows) - (self.absorbed.taking(rows).demeaner.rank if self.absorbed else self.has_intercept)

    def absorbed_part(self, rows: np.ndarray, errors: np.ndarray) -> np.ndarray | float:
        """What any absorbed effects, as these rows alone show them, explain of each line of their errors."""
        return self.absorbed.taking(rows).fitted(errors) if self.absorbed and len(rows) else 0.0

    def offset_of(self, rows: np.ndarray) -> np.ndarray:
        return np.zeros(len(rows)) if self.offset is None else self.offset[rows]

    def mean_at(self, rows: np.ndarray, fitted: np.ndarray) -> np.ndarray:
        """The mean of y on rows whose terms add up to `fitted`."""
        return fitted if self.family is None else np.asarray(self.family.link.mean(fitted + self.offset_of(rows)))

    def taking(self, rows: np.ndarray) -> "Sample":
        """The sample on some rows alone. The table and the matrix are left whole, for the caller to replace."""
        by_row = ("y", "weights", "offset", "trials", "positions", "working_point", "is_test")
        held = {name: getattr(self, name) for name in by_row}
        taken = {name: values[rows] for name, values in held.items() if values is not None}
        guessed = self.guessed_rows and GuessedRows(*(values[rows] for values in self.guessed_rows))
        absorbed = self.absorbed and self.absorbed.taking(rows)
        return replace(self, layout=self.layout.taking(rows), guessed_rows=guessed, absorbed=absorbed, **taken)

    def reordered(self, order: np.ndarray) -> "Sample":
        """The sample with its rows in this order."""
        if (np.diff(order) > 0).all():
            return self
        return self.on_rows(order)

    def on_rows(self, rows: np.ndarray) -> "Sample":
        """A copy of these rows."""
        return replace(self.taking(rows), table=self.table.take(rows), matrix=self.gather(rows).T)

    @property
    def working(self) -> "Sample":
        """The weighted least squares that is whitened. Under a link it approximates the likelihood."""
        return self if self.working_point is None and self.guessed_rows is None else self._working

    @cached_property
    def _working(self) -> "Sample":
        return working_sample(self)

    def whitened(self, rows: np.ndarray) -> "Sample":
        """The sample with these rows as least squares fits them."""
        if self.whitening is None:
            return self
        if len(rows) == len(self.y) or self.whitening.stand_alone(self, rows):
            return self._all_whitened
        return replace(self.whitening(self.working, rows), whitening=None)

    @cached_property
    def _all_whitened(self) -> "Sample":
        assert self.whitening is not None
        return replace(self.whitening(self.working, np.arange(len(self.y))), whitening=None)

    def working_at(self, eta: np.ndarray, rows: np.ndarray) -> "Sample":
        """With a `working_point` that was fitted to `rows`. Other rows stay in their range, lest they overflow."""
        return replace(self, working_point=np.clip(eta, eta[rows].min(), eta[rows].max()))

    def is_constant_on(self, rows: np.ndarray) -> np.ndarray:
        """For each column, whether it has one value on these rows. A few of them settle it for most."""
        few = self.gather(rows[:: len(rows) // _FIRST_ROWS + 1])
        is_constant = np.ptp(few, axis=1) == 0
        is_constant[is_constant] = np.ptp(self.gather(rows, np.flatnonzero(is_constant)), axis=1) == 0
        return is_constant

    def as_linear(self, y: np.ndarray, weights: np.ndarray) -> "Sample":
        """The weighted least squares of a working response, in place of a family's likelihood."""
        return replace(
            self, y=y, weights=weights, family=None, offset=None, trials=None, classes=(), working_point=None
        )

    @property
    def unwhitened(self) -> "Sample":
        return replace(self, whitening=None, working_point=None, guessed_rows=None)

    @cached_property
    def calendar_columns(self) -> np.ndarray:
        """The columns that every model has, whatever its size and its rules."""
        return self.columns_of(np.array([name in self.calendar for name in self.term_names], bool))

    @property
    def target_title(self) -> str:
        return f"{self.target_function}({self.target})" if self.target_function else self.target

    @cached_property
    def term_names(self) -> tuple[str, ...]:
        return tuple(term.name for term in self.terms)

    @cached_property
    def columns(self) -> tuple[str, ...]:
        return tuple(column for term in self.terms for column in term.columns)

    @cached_property
    def term_start(self) -> np.ndarray:
        """The first column of each term, and at the end the number of columns."""
        return np.cumsum([0, *(term.width for term in self.terms)], dtype=np.int64)

    @cached_property
    def term_position(self) -> dict[str, int]:
        return {name: position for position, name in enumerate(self.term_names)}

    @cached_property
    def column_position(self) -> dict[str, int]:
        return {name: position for position, name in enumerate(self.columns)}

    @cached_property
    def parents(self) -> dict[str, list[tuple[str, ...]]]:
        return parents(self.terms)

    @cached_property
    def _aliases(self) -> dict[str, str]:
        return {alias: term.name for term in self.terms for alias in term.aliases}

    def own_name(self, name: str) -> str:
        """The name that a term has, given any by which it may be called, such as log(x) for log(x + 1)."""
        is_known = name in self.term_position or name in self.column_position or name in self.left_out
        return name if is_known else self._aliases.get(name, name)

    def unknown(self, kind: str, name: str, known: Sequence[str]) -> RegmodelError:
        """The error for a name that is not `known`. A name such as log(x) or x:z is not misspelt, but not offered."""
        form = _FORM_NAME.fullmatch(name)
        sources = [source for source in form.groups() if source] if form else []
        if not sources or not set(sources).issubset(self.table.names):
            return unknown_name(kind, name, known)
        return RegmodelError(
            f"There is no {kind} named {name!r}. To name a form or a product, offer it with transforms (--transforms), "
            "interactions (--product) or a formula."
        )

    def columns_of(self, selected: np.ndarray) -> np.ndarray:
        """The positions of the columns of the selected terms."""
        return np.repeat(selected, np.diff(self.term_start)).nonzero()[0]

    def gather(self, rows: np.ndarray, columns: np.ndarray | None = None) -> np.ndarray:
        """A copy of part of the matrix, columns by rows. It is taken in whichever way copies least."""
        by_column = self.matrix.T
        if columns is None:
            return by_column.take(rows, axis=1)
        if len(rows) < len(self.y) / 8:
            return by_column[np.ix_(columns, rows)]
        if len(columns) * len(self.y) > len(by_column) * len(rows):  # the first copy is the smaller one
            return by_column.take(rows, axis=1)[columns]
        return by_column[columns].take(rows, axis=1)

    def with_terms(self, terms: Sequence[Term]) -> "Sample":
        _refuse_too_large(len(self.y), terms)
        return replace(self, terms=tuple(terms), matrix=design_matrix(terms, self.table))

    def replacing(self, terms: Sequence[Term]) -> "Sample":
        """As `with_terms`, but it copies the columns of those terms that it has already, which is far quicker."""
        if tuple(terms) == self.terms:
            return self
        _refuse_too_large(len(self.y), terms)
        blocks = []
        for term in terms:
            place = self.term_position.get(term.name)
            if place is not None and self.terms[place] == term:
                blocks.append(self.matrix.T[self.term_start[place] : self.term_start[place + 1]])
            else:
                blocks.append(term.values(self.table).T)
        matrix = np.empty((sum(map(len, blocks)), len(self.y)))
        return replace(self, terms=tuple(terms), matrix=np.concatenate(blocks, out=matrix).T)

    def keeping(self, selected: np.ndarray) -> "Sample":
        """With only the selected terms."""
        columns = np.repeat(selected, np.diff(self.term_start))
        return replace(self, terms=tuple(compress(self.terms, selected)), matrix=self.matrix.T[columns].T)

    def learned_on(self, rows: np.ndarray, more: Sequence[Term] = ()) -> "Sample":
        """The sample with `more` terms, once every term has learned from `rows`."""
        if more:
            _refuse_too_large(len(self.y), [*self.terms, *more])
        lesson = Lesson(self.table, rows, None if self.weights is None else self.weights[rows], self.has_intercept)
        terms = tuple(term.learn(lesson) for term in (*self.terms, *more))
        if terms[: len(self.terms)] != self.terms:
            return self.with_terms(terms)
        if not more:
            return self
        added = design_matrix(terms[len(self.terms) :], self.table)
        return replace(self, terms=terms, matrix=np.vstack([self.matrix.T, added.T]).T)

    def guessed_on(self, rows: np.ndarray) -> "Sample":
        """The sample once its guesses of missing values, and then its terms, have learned from `rows`."""
        incomplete = [name for name in self.table.missing_rows() if self.guessing and name in self.guessing.helpers]
        if self.guessing is None or not incomplete:
            return self.learned_on(rows)
        guesses = learn_guesses(self.table, rows, incomplete, self.guessing.helpers)
        table = filled_in(self.table, guesses)
        if self.absorbed is not None:
            table = filled_within(table, rows, self.absorbed, self.guessing.helpers)
        filled = replace(self, table=table, guessing=self.guessing._replace(guesses=guesses))
        return filled.with_terms(self.terms).learned_on(rows)

    def of_columns(self, columns: np.ndarray) -> "Sample":
        """A copy of some columns, each of them a term. It cannot replay raw rows."""
        return self.with_columns(self.matrix.T[columns].T, [self.columns[column] for column in columns])

    def narrowed(self, rows: np.ndarray, columns: np.ndarray) -> "Sample":
        """A copy of some rows of some columns, as they are fitted."""
        names = [self.columns[column] for column in columns]
        return self.taking(rows).with_columns(self.gather(rows, columns).T, names).whitened(np.arange(len(rows)))

    def with_columns(self, matrix: np.ndarray, names: Sequence[str]) -> "Sample":
        """With these columns in place of its own, each of them a term."""
        terms = tuple(Numeric(name, (name,), "") for name in names)
        return replace(self, terms=terms, matrix=matrix, calendar=frozenset())

    def _varying(self, rows: np.ndarray) -> np.ndarray:
        """Which columns vary on `rows`, or without an intercept are not all 0. Too small to square is an error."""
        least = LEAST_SPREAD / np.sqrt(1 if self.weights is None else self.weights[rows].max())

        def varies(name: str, values: np.ndarray) -> bool:
            if not self.has_intercept:
                values = np.append(values, 0.0)
            found = varies_along_rows(values[None])[0]
            if found and np.ptp(values) < least:
                weights = "" if self.weights is None else ", or multiply the weights by a large number"
                raise RegmodelError(
                    f"The values of {name!r} are too small to square. Express it in a smaller unit{weights}."
                )
            return found

        varies(self.target, self.y[rows])  # for its error alone: a constant target is allowed
        few = self.gather(rows[:_FIRST_ROWS])
        varying = varies_along_rows(few) & (np.ptp(few, axis=1) >= least)
        for column in np.flatnonzero(~varying):
            varying[column] = varies(self.columns[column], self.matrix[rows, column])
        return varying

    def varying_on(self, rows: np.ndarray) -> "Sample":
        """The sample without the columns that are constant on `rows`."""
        varies = self._varying(rows)
        if varies.all() and all(term.width for term in self.terms):
            return self
        reason = "it is constant" if self.has_intercept else "it is all 0"
        if len(rows) < len(self.y):
            reason += " on the fitting rows"
        kept, constant, absent = self.without_columns(~varies, reason)
        notes = [f"Left out {listing(constant, 20)}: {reason}."] if constant else []
        if absent:
            notes.append(f"No fitting row has {listing(absent)}; such rows predict as the reference level.")
        return replace(kept, notes=(*self.notes, *notes))

    def without_columns(self, is_gone: np.ndarray, reason: str) -> tuple["Sample", list[str], list[str]]:
        """The sample without some columns; the terms that have lost them all; and those that the others have lost."""
        kept, emptied, lost = [], [], []
        for term, start in zip(self.terms, self.term_start, strict=False):
            keep = ~is_gone[start : start + term.width]
            if keep.any():
                kept.append(term.keeping(keep.tolist()))
                lost += sorted(set(term.columns) - set(kept[-1].columns), key=self.column_position.__getitem__)
            else:
                emptied.append(term)
        gone = [name for term in emptied for name in (term.name, *term.columns)] + lost
        sample = replace(self.with_terms(kept), left_out=self.left_out | dict.fromkeys(gone, reason))
        return sample, [term.name for term in emptied], lost


def varies_along_rows(by_column: np.ndarray) -> np.ndarray:
    """Which columns vary by more than round-off. `by_column` is columns by rows."""
    most, least = by_column.max(axis=1), by_column.min(axis=1)
    return most - least > SAME_VALUE * np.maximum(np.abs(most), np.abs(least))


def _refuse_too_large(rows: int, terms: Sequence[Term]) -> None:
    widest = max(terms, key=lambda term: term.width, default=None)
    cause = f" ({widest.name!r} alone makes {widest.width:,})" if widest and widest.width > 1 else ""
    refuse_beyond_limits(rows, sum(term.width for term in terms), f" with its dummies, transforms and products{cause}")


def refuse_beyond_limits(rows: int, columns: int, expansion: str, limit: int = MAX_COLUMNS) -> None:
    """Raise an error if a table is too large for memory. `expansion` says how it came to have so many columns."""
    if columns > limit:
        message = (
            f"The table has {columns:,} columns{expansion}, and the limit is {limit:,}. "
            "Drop columns, merge rare levels, or ask for fewer transforms."
        )
        if limit < MAX_WIDE_COLUMNS:
            message += (
                f" A fit and best_subset take {MAX_WIDE_COLUMNS:,} columns of plain numbers: with no "
                "transform or rule of their own, and with no formula, criterion or named solver."
            )
        raise RegmodelError(message)
    if rows * columns > MAX_CELLS:
        raise RegmodelError(
            f"The table has {rows:,} rows by {columns:,} columns{expansion}, and the limit is {MAX_CELLS:,} cells. "
            "Drop columns, or fit a sample of the rows."
        )
