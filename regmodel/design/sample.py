"""The checked rows of one job: terms, their unscaled columns, the target and the weights."""

from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np

from regmodel.design.codes import codes_by_column, frame_without_codes, undeclared_code_notes
from regmodel.design.encoding import encode, transforms_by_column
from regmodel.design.frames import MAX_CELLS, as_frame, has_names
from regmodel.design.gaps import complete_rows, filled
from regmodel.design.roles import names_in
from regmodel.design.table import Table, sort_columns
from regmodel.design.terms import Lesson, Numeric, Term, design_matrix
from regmodel.design.vectors import read_target, refuse_weights, target_values, weight_values
from regmodel.errors import RegmodelError, listing
from regmodel.options import Options

# Each of the six Gram matrices of a fit takes 8 p^2 bytes: 800 MB at this limit.
MAX_COLUMNS = 10_000
# Values this close, relative to their size, differ by round-off alone.
SAME_VALUE = 1e-14
# Its square leaves room above 1e-308, below which a float loses digits.
_LEAST_SPREAD = 1e-140


@dataclass(frozen=True, eq=False)
class Sample:
    """`left_out` gives, for each term or column that no model can hold, the reason.

    `named` is False if the columns came without names. `na_values` gives each column's codes for a missing value.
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

    @cached_property
    def term_names(self) -> tuple[str, ...]:
        return tuple(term.name for term in self.terms)

    @cached_property
    def columns(self) -> tuple[str, ...]:
        return tuple(column for term in self.terms for column in term.columns)

    @cached_property
    def term_start(self) -> np.ndarray:
        return np.cumsum([0, *(term.width for term in self.terms)], dtype=np.int64)

    @cached_property
    def term_position(self) -> dict[str, int]:
        return {name: position for position, name in enumerate(self.term_names)}

    @cached_property
    def column_position(self) -> dict[str, int]:
        return {name: position for position, name in enumerate(self.columns)}

    def gather(self, rows: np.ndarray, columns: np.ndarray | None = None) -> np.ndarray:
        """A copy of part of the matrix, columns by rows."""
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

    def learned_on(self, rows: np.ndarray, more: Sequence[Term] = ()) -> "Sample":
        """The sample with `more` terms, once every term has learned from `rows`."""
        _refuse_too_large(len(self.y), [*self.terms, *more])
        lesson = Lesson(self.table, rows, None if self.weights is None else self.weights[rows], self.has_intercept)
        terms = tuple(term.learn(lesson) for term in (*self.terms, *more))
        return self if terms == self.terms else self.with_terms(terms)

    def narrowed(self, rows: np.ndarray, columns: np.ndarray) -> "Sample":
        """A copy of some rows and columns, each column a term of its own. It cannot replay raw rows."""
        terms = tuple(Numeric(self.columns[column], (self.columns[column],), "") for column in columns)
        weights = None if self.weights is None else self.weights[rows]
        return replace(self, terms=terms, matrix=self.gather(rows, columns).T, y=self.y[rows], weights=weights)

    def _varying(self, rows: np.ndarray) -> np.ndarray:
        """Which columns vary on `rows`, or without an intercept are not all 0. Too small to square is an error."""
        least = _LEAST_SPREAD / np.sqrt(1 if self.weights is None else self.weights[rows].max())

        def varies(name: str, values: np.ndarray) -> bool:
            values = values if self.has_intercept else np.append(values, 0.0)
            found = _varies(values[None])[0]
            if found and np.ptp(values) < least:
                weights = "" if self.weights is None else ", or multiply the weights by a large number"
                raise RegmodelError(
                    f"The values of {name!r} are too small to square. Express it in a smaller unit{weights}."
                )
            return found

        varies(self.target, self.y[rows])
        # A few rows show most columns to vary, which spares a pass over a large table.
        few = self.gather(rows[:64])
        varying = _varies(few) & (np.ptp(few, axis=1) >= least)
        for column in np.flatnonzero(~varying):
            varying[column] = varies(self.columns[column], self.matrix[rows, column])
        return varying

    def varying_on(self, rows: np.ndarray) -> "Sample":
        """The sample without the columns that are constant on `rows`."""
        varies = self._varying(rows)
        if varies.all() and all(term.width for term in self.terms):
            return self
        reason = f"it is {'constant' if self.has_intercept else 'all 0'}" + (
            " on the fitting rows" if len(rows) < len(self.y) else ""
        )
        kept, constant, absent = [], [], []
        for term, start in zip(self.terms, self.term_start, strict=False):
            keep = varies[start : start + term.width]
            if keep.any():
                kept.append(term.keeping(keep.tolist()))
                absent += [column for column, stays in zip(term.columns, keep, strict=True) if not stays]
            else:
                constant.append(term)
        notes = [f"Left out {listing([term.name for term in constant], 20)}: {reason}."] if constant else []
        if absent:
            notes.append(f"No fitting row has {listing(absent)}; such rows predict as the commonest level.")
        gone = [name for term in constant for name in (term.name, *term.columns)] + absent
        return replace(
            self.with_terms(kept),
            left_out=self.left_out | dict.fromkeys(gone, reason),
            notes=(*self.notes, *notes),
        )


# From a sample with stand-ins for its gaps, and each column's gaps, to the terms that the rules keep out.
Barred = Callable[[Sample, Mapping[str, np.ndarray]], Collection[str]]


def prepare(
    X: Any, y: Any, sample_weight: Any = None, options: Options | None = None, barred: Barred | None = None
) -> Sample:
    """Check the user's input and turn it into terms and columns. A column that no model can hold costs no rows."""
    frame, options = as_frame(X), options or Options()
    if 0 in frame.shape:
        empty = "sample" if len(frame) == 0 else "feature"
        raise RegmodelError(f"X is empty: it has 0 {empty}(s) (shape={frame.shape}) while a minimum of 1 is required.")
    _refuse_beyond_limits(len(frame), frame.shape[1], "")
    target, column = read_target(y, len(frame), X)
    codes = codes_by_column(options.na_values, [*frame.columns.tolist(), target])
    # A column that a rule or a transform names is a predictor, even if it looks like an id or a date.
    asked = names_in([options.constraints, list(options.transforms) if isinstance(options.transforms, Mapping) else ()])
    table, response = (
        sort_columns(frame_without_codes(frame, codes), frame, asked),
        target_values(target, column, codes),
    )
    weights = None if sample_weight is None else weight_values(sample_weight, len(frame), X, y)
    sample = Sample(
        table,
        (),
        np.empty((len(frame), 0)),
        response,
        weights,
        target,
        {},
        (),
        has_names(X),
        codes,
        options.fit_intercept,
    )
    wanted = transforms_by_column(table, options.transforms)
    if gaps := table.gaps():
        sample = _without_idle_gaps(sample, gaps, wanted, barred)
    gaps = {f"column {name!r}": rows for name, rows in gaps.items() if name not in sample.table.left_out}
    gaps[f"the target {target!r}"] = ~np.isfinite(response)
    if weights is not None:
        gaps["the column of weights"] = ~np.isfinite(weights)
    keep, dropped = complete_rows(table, gaps, options.missing)
    if weights is not None:
        keep = _weighted_rows(table, weights, keep)
    sample = _encoded(_taking(sample, keep), wanted)
    return replace(sample, notes=(*undeclared_code_notes(sample.table, target, sample.y), *dropped, *sample.notes))


def _taking(sample: Sample, keep: np.ndarray) -> Sample:
    """Some rows of a sample that has no terms yet."""
    if keep.all():
        return sample
    weights = None if sample.weights is None else sample.weights[keep]
    return replace(sample, table=sample.table.take(keep), y=sample.y[keep], weights=weights)


def _encoded(sample: Sample, wanted: Mapping[str, Sequence[str]]) -> Sample:
    table = sample.table
    terms, skipped = encode(table, wanted, sample.weights, sample.has_intercept)
    by_reason: dict[str, list[str]] = {}
    for name, reason in table.left_out.items():
        by_reason.setdefault(reason, []).append(name)
    left_out = [f"Left out {listing(names, 20)}: {reason}." for reason, names in by_reason.items()]
    return replace(
        sample.with_terms([term for term in terms if term.name not in sample.left_out]),
        left_out=sample.left_out | table.left_out,
        notes=(*left_out, *table.notes, *skipped),
    )


def _without_idle_gaps(
    sample: Sample, every_gap: Mapping[str, np.ndarray], wanted: Mapping[str, Sequence[str]], barred: Barred | None
) -> Sample:
    """The sample without those columns with gaps that no model can hold: the constant ones, and the barred ones."""
    usable = np.isfinite(sample.y)
    if sample.weights is not None:
        usable &= np.isfinite(sample.weights) & (sample.weights > 0)
    if not usable.any():
        return sample
    table, gaps, constant = sample.table, {}, {}
    for name, rows in every_gap.items():
        values = (table.labels[name].codes if name in table.labels else table.number(name))[usable & ~rows]
        if len(values) and _varies(values[None])[0]:
            gaps[name] = rows[usable]
        else:
            constant[name] = "it is constant apart from its gaps" if len(values) else "it is empty"
    sample = replace(sample, table=table.leaving_out(constant))
    if barred is None or not gaps:
        return sample
    trial = _taking(sample, usable)
    trial = _encoded(replace(trial, table=filled(trial.table, gaps)), wanted)
    names, reason = set(barred(trial, gaps)), "the rules keep it out of every model"
    gone = [name for term in trial.terms if term.name in names for name in (term.name, *term.columns)]
    in_use = {term.leaves()[0].source for term in trial.terms if term.name not in names}
    idle = {name: f"{reason}, so its gaps cost no rows" for name in gaps if name not in in_use}
    return replace(sample, table=sample.table.leaving_out(idle), left_out=dict.fromkeys(gone, reason))


def _varies(by_column: np.ndarray) -> np.ndarray:
    most, least = by_column.max(axis=1), by_column.min(axis=1)
    return most - least > SAME_VALUE * np.maximum(np.abs(most), np.abs(least))


def _weighted_rows(table: Table, weights: np.ndarray, keep: np.ndarray) -> np.ndarray:
    refuse_weights(table.index, weights, keep & (weights < 0))
    if not weights[keep].any():
        raise RegmodelError("Every sample weight is zero. Give some rows a weight above zero.")
    return keep & (weights > 0)


def _refuse_too_large(rows: int, terms: Sequence[Term]) -> None:
    widest = max(terms, key=lambda term: term.width, default=None)
    cause = f" ({widest.name!r} alone makes {widest.width:,})" if widest and widest.width > 1 else ""
    _refuse_beyond_limits(rows, sum(term.width for term in terms), f" with its dummies, transforms and products{cause}")


def _refuse_beyond_limits(rows: int, columns: int, expansion: str) -> None:
    if columns > MAX_COLUMNS:
        raise RegmodelError(
            f"The table has {columns:,} columns{expansion}, and the limit is {MAX_COLUMNS:,}. "
            "Drop columns, merge rare levels, or ask for fewer transforms."
        )
    if rows * columns > MAX_CELLS:
        raise RegmodelError(
            f"The table has {rows:,} rows by {columns:,} columns{expansion}, and the limit is {MAX_CELLS:,} cells. "
            "Drop columns, or fit a sample of the rows."
        )
