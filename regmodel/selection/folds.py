"""The search in each fold, and each cell's error on the rows left out."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property, partial
from typing import NamedTuple

import numpy as np

from regmodel.backends.highs.feasibility import feasible_selection
from regmodel.design.sample import Sample
from regmodel.design.scaling import Design, row_chunks
from regmodel.factory.rows import Rows
from regmodel.parallel import Workers
from regmodel.progress import announce
from regmodel.search.conflicts import conflict_error
from regmodel.search.local import LocalSearch
from regmodel.search.schedule import Path

PATIENCE = 10
_ERROR_FLOOR = 1e-12


class Predictors(NamedTuple):
    """A path with what it takes to predict from it: y = y_mean + (x - mean) @ (beta * unit)."""

    path: Path
    mean: np.ndarray
    unit: np.ndarray
    y_mean: float

    @classmethod
    def of(cls, design: Design, path: Path) -> "Predictors":
        return cls(path, design.mean, design.unit, design.y_mean)


@dataclass(eq=False)
class Fold:
    """`fitting` is the design on all the fitting rows."""

    fitting: Design
    train: np.ndarray
    held_out: np.ndarray

    @cached_property
    def design(self) -> Design:
        return (
            self.fitting if len(self.train) == self.fitting.n else Design(self.fitting.sample, self.train, self.fitting)
        )


@dataclass(eq=False)
class FoldSearch:
    """The rules of `rows`, built again on the fold's own. `smallest` is the least size that `rows` allow."""

    fold: Fold
    rows: Rows
    smallest: int
    largest: int

    @cached_property
    def _prepared(self) -> tuple[LocalSearch, np.ndarray]:
        rows = self.rows.on(self.fold.design)
        base = feasible_selection(rows, self.smallest)
        if base is None:
            # Terms that the rules force in can cross the pair limit in one fold. It then keeps the fitting rows' pairs.
            terms = len(self.fold.design.terms)
            in_z = [(part.variable < terms).all() for part in self.rows.parts]
            rows = rows.of(
                old if keep else new for old, new, keep in zip(self.rows.parts, rows.parts, in_z, strict=True)
            )
            base = feasible_selection(rows, self.largest)
        if base is None:
            raise conflict_error(rows, self.largest)
        return LocalSearch(rows), base

    def extend(self, gammas: np.ndarray, top: int, earlier: Path | None) -> Predictors:
        search, base = self._prepared
        return Predictors.of(search.design, search.path(gammas, top, base, earlier))


@dataclass(frozen=True, eq=False)
class Validation:
    """Squared errors on the rows left out. Arrays are indexed by gamma's position and by k."""

    sample: Sample
    held_out: Sequence[np.ndarray]
    predictors: Sequence[Predictors]

    @cached_property
    def _count(self) -> int:
        return sum(map(len, self.held_out))

    def _losses(self) -> Iterator[np.ndarray]:
        """For one run of rows at a time, each cell's loss on each row; the last row of all is the mean's."""
        for rows, (path, mean, unit, y_mean) in zip(self.held_out, self.predictors, strict=True):
            beta = path.beta.reshape(path.objective.size, -1)
            used = np.flatnonzero(beta.any(axis=0))
            slopes = np.vstack([beta[:, used] * unit[used], np.zeros(len(used))])
            for chunk in row_chunks(rows, len(slopes)):
                losses = slopes @ (self.sample.gather(chunk, used) - mean[used, None])
                losses -= self.sample.y[chunk] - y_mean
                losses *= losses
                if self.sample.weights is not None:
                    losses *= self.sample.weights[chunk]
                yield losses

    @cached_property
    def _means(self) -> np.ndarray:
        return sum(losses.sum(axis=1) for losses in self._losses()) / self._count  # type: ignore[return-value]

    @property
    def baseline(self) -> float:
        """The error of predicting the mean."""
        return float(self._means[-1]) or 1.0

    @cached_property
    def error(self) -> np.ndarray:
        """The mean loss as a share of the baseline, which is 1 - R². It is infinite where a fold has no model."""
        solved = np.all([predictors.path.objective < np.inf for predictors in self.predictors], axis=0)
        shares = self._means[:-1].reshape(solved.shape) / self.baseline if self._means[-1] else np.ones(solved.shape)
        return np.where(solved, np.maximum(shares, _ERROR_FLOOR), np.inf)

    @cached_property
    def _standard_errors(self) -> dict[tuple[int, int], np.ndarray]:
        return {}

    def standard_error(self, cell: tuple[int, int]) -> np.ndarray:
        """For each cell, the standard error of the mean of its row-by-row differences from `cell`."""
        if cell not in self._standard_errors:
            row, squares = np.ravel_multi_index(cell, self.error.shape), 0.0
            for losses in self._losses():
                losses -= losses[row].copy()
                losses /= self.baseline
                squares = squares + np.einsum("ij,ij->i", losses, losses)
            variance = np.maximum(
                squares - self._count * ((self._means - self._means[row]) / self.baseline) ** 2, 0
            ) / max(self._count - 1, 1)
            self._standard_errors[cell] = np.sqrt(variance / self._count)[:-1].reshape(self.error.shape)
        return self._standard_errors[cell]


def validate(
    folds: Sequence[Fold], rows: Rows, gammas: np.ndarray, sizes: range, widest: int, workers: Workers
) -> Validation:
    """Search the folds up the `sizes`, until PATIENCE sizes and the widest move have brought no gain."""
    searches = [FoldSearch(fold, rows, sizes[0], sizes[-1]) for fold in folds]
    paths: list[Path | None] = [None] * len(folds)
    top, wanted = -1, sizes[0] + PATIENCE + widest
    while min(wanted, sizes[-1]) > top:
        top, predictors = min(wanted, sizes[-1]), []
        tasks = [partial(search.extend, gammas, top, path) for search, path in zip(searches, paths, strict=True)]
        announce(f"Searching sizes up to {top}", 0, len(tasks))
        for found in workers.run(tasks):
            predictors.append(found)
            announce(f"Searching sizes up to {top}", len(predictors), len(tasks))
        paths = [found.path for found in predictors]
        validation = Validation(folds[0].fitting.sample, [fold.held_out for fold in folds], predictors)
        by_size = validation.error.min(axis=0)
        wanted = int(np.argmax(by_size <= by_size.min() * (1 + 1e-9))) + PATIENCE + widest
    return validation
