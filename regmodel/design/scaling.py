"""The design on one set of rows: columns centred and scaled to unit norm, and their moments."""

import copy
from collections.abc import Iterator
from functools import cached_property

import numpy as np
from scipy import linalg

from regmodel.design.sample import SAME_VALUE, Sample
from regmodel.design.terms import Term
from regmodel.errors import RegmodelError, unknown_name

# A unit-norm column this close to the span of others is a combination of them.
RANK_TOLERANCE = 1e-10
# Below this eigenvalue a Gram matrix has too few digits left to support a bound.
GRAM_RESOLUTION = 1e-9


def row_chunks(rows: np.ndarray, width: int) -> Iterator[np.ndarray]:
    """Runs of rows that are small enough to copy."""
    length = max(4096, 2**19 // max(width, 1))
    return (rows[start : start + length] for start in range(0, len(rows), length))


class Design:
    """The terms, and X and y centred and scaled to unit norm on `rows`, with any weights taken in.

    `gram` is X'X, which is the columns' correlation matrix, and `xty` is X'y. A column that is constant on
    these rows is all zeros. A scaled coefficient times `unit` is one in the data's own units.
    """

    def __init__(self, sample: Sample, rows: np.ndarray | None = None) -> None:
        self.sample = sample
        self.rows = np.arange(len(sample.y)) if rows is None else rows
        self.n = len(self.rows)
        self.terms = sample.terms
        self.columns = sample.columns
        self.left_out = sample.left_out
        self.term_start = sample.term_start
        self.widths = np.diff(self.term_start)
        self.column_term = np.repeat(np.arange(len(self.terms)), self.widths)
        self.weights = None if sample.weights is None else sample.weights[self.rows]
        self.total_weight = float(self.n if self.weights is None else self.weights.sum())
        with np.errstate(over="ignore", invalid="ignore"):
            self._measure()
        self.unit = self.y_norm / self.norm

    def _measure(self) -> None:
        self.y_mean = float(np.average(self.sample.y[self.rows], weights=self.weights))
        spread = float(linalg.norm(self._weighted(self.sample.y[self.rows] - self.y_mean, self.rows)))
        self.y_is_constant = spread <= 10 * SAME_VALUE * abs(self.y_mean) * np.sqrt(self.total_weight)
        self.y_norm = 1.0 if self.y_is_constant else spread
        # Sums are taken about the first chunk's mean, so that no digits cancel.
        totals: list[np.ndarray] = []
        for chunk in row_chunks(self.rows, len(self.columns)):
            block = self.sample.gather(chunk)
            if not totals:
                origin = (
                    block.mean(axis=1) if self.weights is None else np.average(block, 1, self.sample.weights[chunk])
                )  # type: ignore[index]
            block -= origin[:, None]
            block = self._weighted(block, chunk)
            sums = [block @ block.T, block @ self.scaled_y(chunk), block @ self._weighted(np.ones(len(chunk)), chunk)]
            totals = [old + new for old, new in zip(totals, sums, strict=True)] if totals else sums
        self.gram, self.xty, offset = totals[0], totals[1], totals[2] / self.total_weight
        if len(chunk) < self.n:
            self.gram -= self.total_weight * np.outer(offset, offset)
        self.mean = origin + offset
        norm = np.sqrt(np.maximum(np.diag(self.gram), 0))
        if not np.isfinite(norm).all() or not np.isfinite(spread**2):
            name = self.columns[int(np.argmin(np.isfinite(norm)))] if np.isfinite(spread**2) else self.sample.target
            raise RegmodelError(f"The values of {name!r} are too large to square. Express it in a larger unit.")
        varies = norm > SAME_VALUE / 10 * np.abs(self.mean) * np.sqrt(self.total_weight)
        self.norm = np.where(varies, norm, 1.0)
        self._inverse_norm = varies / self.norm
        self.gram *= self._inverse_norm
        self.gram *= self._inverse_norm[:, None]
        self.xty *= self._inverse_norm

    def measuring(self, rows: np.ndarray) -> "Design":
        """Other rows on this design's scales. The moments stay those of this design's own rows."""
        other = copy.copy(self)
        other.rows, other.n, other.y = rows, len(rows), self.scaled_y(rows)
        return other

    def _weighted(self, values: np.ndarray, rows: np.ndarray) -> np.ndarray:
        return values if self.sample.weights is None else values * np.sqrt(self.sample.weights[rows])

    def scaled_y(self, rows: np.ndarray) -> np.ndarray:
        if self.y_is_constant:
            return np.zeros(len(rows))
        return self._weighted((self.sample.y[rows] - self.y_mean) / self.y_norm, rows)

    @cached_property
    def y(self) -> np.ndarray:
        return self.scaled_y(self.rows)

    def scaled(self, columns: np.ndarray, rows: np.ndarray | None = None) -> np.ndarray:
        """The scaled values of some columns, rows by columns."""
        rows = self.rows if rows is None else rows
        block = self.sample.gather(rows, columns)
        block -= self.mean[columns, None]
        block *= self._inverse_norm[columns, None]
        return self._weighted(block, rows).T

    def triangle(self, columns: np.ndarray) -> np.ndarray:
        """R of the QR factorisation of [X y] on some columns. It keeps the digits that a Gram matrix loses."""
        triangle = np.empty((0, len(columns) + 1))
        for chunk in row_chunks(self.rows, len(columns)):
            stack = np.empty((len(triangle) + len(chunk), len(columns) + 1), order="F")
            stack[: len(triangle)] = triangle
            stack[len(triangle) :, :-1] = self.scaled(columns, chunk)
            stack[len(triangle) :, -1] = self.scaled_y(chunk)
            triangle = np.triu(linalg.lapack.dgeqrf(stack, overwrite_a=True)[0][: len(columns) + 1])
        return triangle

    @cached_property
    def root(self) -> np.ndarray:
        return self.triangle(np.arange(len(self.columns)))

    @cached_property
    def singular_values(self) -> np.ndarray:
        return linalg.svdvals(self.root[:, :-1])

    @property
    def rank(self) -> int:
        return int(np.sum(self.singular_values > RANK_TOLERANCE))

    @property
    def gram_is_faithful(self) -> bool:
        """Whether every dependence among the columns is either exact or large enough for the Gram matrix to see."""
        return self.rank == np.sum(self.singular_values**2 > GRAM_RESOLUTION)

    def whitener(self, columns: np.ndarray) -> np.ndarray:
        """T such that X[:, columns] @ T has orthonormal columns and the same span."""
        values, vectors = np.linalg.eigh(self.gram[columns[:, None], columns])
        if not len(columns) or values[0] > 1e-6:
            return vectors / np.sqrt(values)
        _, singular, right = linalg.svd(self.triangle(columns)[:, :-1], full_matrices=False)
        return right[singular > RANK_TOLERANCE].T / singular[singular > RANK_TOLERANCE]

    def term(self, name: str) -> Term:
        if name not in self.sample.term_position:
            raise unknown_name("term", name, self.sample.term_names)
        return self.terms[self.sample.term_position[name]]

    def correlation(self, first: str, second: str) -> float:
        """The strongest correlation, with its sign, between a column of one term and a column of another."""
        spans = (
            [self.sample.column_position[column] for column in self.term(name).columns] for name in (first, second)
        )
        block = self.gram[np.ix_(*spans)]
        return float(block.flat[np.argmax(np.abs(block))])

    def columns_of(self, selected: np.ndarray) -> np.ndarray:
        """The positions of the columns of the selected terms."""
        return selected[self.column_term].nonzero()[0]

    def names_of(self, selected: np.ndarray) -> tuple[str, ...]:
        return tuple(self.sample.term_names[term] for term in selected.nonzero()[0].tolist())

    def mask_of(self, names: "tuple[str, ...] | list[str]") -> np.ndarray:
        selected = np.zeros(len(self.terms), bool)
        selected[[self.sample.term_position[name] for name in names]] = True
        return selected
