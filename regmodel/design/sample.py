"""The checked rows of one job: terms, their unscaled columns, the target and the weights."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np

from regmodel.design.codes import NaValues, codes_by_column, frame_without_codes, undeclared_code_notes
from regmodel.design.encoding import Transforms, encode
from regmodel.design.frames import MAX_CELLS, as_frame, has_names
from regmodel.design.table import Table, sort_columns
from regmodel.design.terms import Numeric, Term, design_matrix
from regmodel.design.vectors import read_target, refuse_weights, target_values, weight_values
from regmodel.errors import RegmodelError, listing

# Each of the six Gram matrices of a fit takes 8 p^2 bytes: 800 MB at this limit.
MAX_COLUMNS = 10_000
# Values this close, relative to their size, differ by round-off alone.
SAME_VALUE = 1e-14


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
        return by_column[columns].take(rows, axis=1)

    def with_terms(self, terms: Sequence[Term]) -> "Sample":
        _refuse_too_large(len(self.y), terms)
        return replace(self, terms=tuple(terms), matrix=design_matrix(terms, self.table))

    def narrowed(self, rows: np.ndarray, columns: np.ndarray) -> "Sample":
        """A copy of some rows and columns, each column a term of its own. It cannot replay raw rows."""
        terms = tuple(Numeric(self.columns[column], (self.columns[column],), "") for column in columns)
        weights = None if self.weights is None else self.weights[rows]
        return replace(self, terms=terms, matrix=self.gather(rows, columns).T, y=self.y[rows], weights=weights)

    def varying_on(self, rows: np.ndarray) -> "Sample":
        """The sample without the columns that are constant on `rows`."""
        # A few rows show most columns to vary, which spares a pass over a large table.
        varies = _varies(self.gather(rows[:64]))
        for column in np.flatnonzero(~varies):
            varies[column] = _varies(self.matrix[rows, column][None])[0]
        if varies.all() and all(term.width for term in self.terms):
            return self
        reason = "it is constant" + (" on the fitting rows" if len(rows) < len(self.y) else "")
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
            notes.append(f"No fitting row has {listing(absent)}; such rows predict as the reference level.")
        gone = [name for term in constant for name in (term.name, *term.columns)] + absent
        return replace(
            self.with_terms(kept),
            left_out=self.left_out | dict.fromkeys(gone, reason),
            notes=(*self.notes, *notes),
        )


def prepare(
    X: Any,
    y: Any,
    *,
    sample_weight: Any = None,
    transforms: Transforms = None,
    missing: str = "error",
    na_values: NaValues = (),
) -> Sample:
    """Check the user's input and turn it into terms and columns."""
    if missing not in ("error", "drop"):
        raise RegmodelError(f"missing must be 'error' or 'drop', not {missing!r}.")
    frame = as_frame(X)
    if 0 in frame.shape:
        empty = "sample" if len(frame) == 0 else "feature"
        raise RegmodelError(f"X is empty: it has 0 {empty}(s) (shape={frame.shape}) while a minimum of 1 is required.")
    _refuse_beyond_limits(len(frame), frame.shape[1], "")
    target, raw_response = read_target(y, len(frame), X)
    codes = codes_by_column(na_values, [*frame.columns.tolist(), target])
    table = sort_columns(frame_without_codes(frame, codes), frame)
    response = target_values(target, raw_response, codes)
    gaps = {f"Column {name!r}": rows for name, rows in table.gaps().items()}
    gaps[f"The target {target!r}"] = ~np.isfinite(response)
    weights = None
    if sample_weight is not None:
        weights = weight_values(sample_weight, len(frame), X, y)
        gaps["sample_weight"] = ~np.isfinite(weights)
    keep, notes = _complete_rows(table, gaps, missing)
    if weights is not None:
        keep = _weighted_rows(table, weights, keep)
    if not keep.all():
        table, response, weights = table.take(keep), response[keep], None if weights is None else weights[keep]
    terms, skipped = encode(table, transforms, weights)
    _refuse_too_large(len(response), terms)
    notes += [f"Left out {name!r}: {reason}." for name, reason in table.left_out.items()]
    matrix = design_matrix(terms, table)
    notes = [*undeclared_code_notes(table, target, response), *notes, *table.notes, *skipped]
    return Sample(
        table, tuple(terms), matrix, response, weights, target, table.left_out, tuple(notes), has_names(X), codes
    )


def _varies(by_column: np.ndarray) -> np.ndarray:
    most, least = by_column.max(axis=1), by_column.min(axis=1)
    return most - least > SAME_VALUE * np.maximum(np.abs(most), np.abs(least))


def _complete_rows(table: Table, gaps: dict[str, np.ndarray], missing: str) -> tuple[np.ndarray, list[str]]:
    counts = {title: int(rows.sum()) for title, rows in gaps.items() if rows.any()}
    keep = ~np.any(list(gaps.values()), axis=0)
    if not counts:
        return keep, []
    worst = sorted(counts, key=lambda title: -counts[title])
    where = f"{worst[0]} has {counts[worst[0]]} missing (NaN) or infinite value(s), the first in "
    where += table.row_name(int(np.argmax(gaps[worst[0]])))
    where += "".join(f"; {title[0].lower()}{title[1:]} has {counts[title]}" for title in worst[1:8])
    if not keep.any():
        raise RegmodelError(f"No row is complete. {where}. Drop the columns with the most gaps, or fill them in.")
    if missing == "error":
        raise RegmodelError(f"{where}. Fill them in, or drop those rows with missing='drop' (--missing drop).")
    return keep, [f"Dropped {np.sum(~keep)} of {len(keep)} rows with missing or infinite values."]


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
