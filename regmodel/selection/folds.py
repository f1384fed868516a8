"""The search in each fold, and each cell's error on the rows left out."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property, partial
from typing import NamedTuple

import numpy as np

from regmodel.deadline import seconds_left, within
from regmodel.design.scaling import Design, row_chunks
from regmodel.factory.feasibility import feasible_selection
from regmodel.factory.linear import LinearConstraints
from regmodel.factory.problem import Problem
from regmodel.losses.base import Loss
from regmodel.parallel import Workers
from regmodel.progress import announce
from regmodel.search.checked import search_for
from regmodel.search.local import LocalSearch
from regmodel.search.path import Cell, Path
from regmodel.solving.conflicts import conflict_error

PATIENCE = 10
_ERROR_FLOOR = 1e-12
# Past the sizes that are cheap to polish, the top grows by this factor, since each round repeats the greedy pass.
_GROWTH = 2
SAME_ERROR = 1e-9


class Predictors(NamedTuple):
    """A path with what it takes to predict from each cell: y = level + (x - mean) @ (beta * unit).

    `constant` is the prediction without any column.
    """

    path: Path
    beta: np.ndarray
    level: np.ndarray
    mean: np.ndarray
    unit: np.ndarray
    constant: float

    @classmethod
    def of(cls, search: LocalSearch, path: Path, problem: Problem) -> "Predictors":
        design, guide = search.design, search.quadratic.design
        if (empty := problem.loss.quick_fit(design, design.rows[:0], problem.l2)) is None:
            return cls(path, path.beta, np.full(path.size.shape, guide.y_mean), guide.mean, design.unit, guide.y_mean)
        beta, offset, fits = np.zeros_like(path.beta), np.zeros(path.size.shape), {}
        for cell in map(tuple, np.argwhere(path.objective < np.inf)):
            if (key := path.selected[cell].tobytes()) not in fits:
                fits[key] = problem.loss.quick_fit(design, design.columns_of(path.selected[cell]), problem.l2) or empty
            beta[cell][fits[key].columns], offset[cell] = fits[key].beta, fits[key].offset
        level = design.y_mean + offset * design.y_norm
        return cls(path, beta, level, design.mean, design.unit, empty.in_units(design)[1])


@dataclass(eq=False)
class Fold:
    """`fitting` is the design on all the fitting rows, and `problem` has the loss and the checks."""

    fitting: Design
    problem: Problem
    train: np.ndarray
    held_out: np.ndarray

    @cached_property
    def design(self) -> Design:
        return (
            self.fitting if len(self.train) == self.fitting.n else Design(self.fitting.sample, self.train, self.fitting)
        )


@dataclass(eq=False)
class FoldSearch:
    """`constraints` are built again on the fold's rows. `smallest` is the least size that they allow."""

    fold: Fold
    constraints: LinearConstraints
    smallest: int
    largest: int
    effort: float

    @cached_property
    def _prepared(self) -> tuple[LocalSearch, np.ndarray]:
        constraints = self.constraints.on(self.fold.design)
        base = feasible_selection(constraints, self.smallest)
        if base is None:
            # Terms that the rules force in can cross the pair limit in one fold. It then keeps the fitting rows' pairs.
            terms = len(self.fold.design.terms)
            in_z = [(part.variable < terms).all() for part in self.constraints.parts]
            constraints = constraints.of(
                old if keep else new
                for old, new, keep in zip(self.constraints.parts, constraints.parts, in_z, strict=True)
            )
            base = feasible_selection(constraints, self.largest)
        if base is None:
            raise conflict_error(constraints, self.largest)
        # A cell is scored even where nothing passes the checks in this fold.
        return search_for(replace(self.fold.problem, constraints=constraints), keep_failures=True), base

    def extend(
        self, gammas: np.ndarray, top: int, focus: int | None, earlier: Path | None, seconds: float
    ) -> Predictors:
        with within(seconds):
            search, base = self._prepared
            path = search.path(gammas, top, base, earlier, focus=focus, largest=self.largest, effort=self.effort)
        return Predictors.of(search, path, self.fold.problem)


@dataclass(frozen=True, eq=False)
class Validation:
    """The loss on the rows left out. Arrays are indexed as the paths are. `focus` is that of their polishing."""

    design: Design
    loss: Loss
    held_out: Sequence[np.ndarray]
    predictors: Sequence[Predictors]
    focus: int | None = None

    @property
    def limits(self) -> np.ndarray:
        return self.predictors[0].path.limits

    @cached_property
    def _count(self) -> int:
        return sum(map(len, self.held_out))

    @cached_property
    def _solved(self) -> np.ndarray:
        """The cells that have a model in every fold."""
        return np.all([predictors.path.objective < np.inf for predictors in self.predictors], axis=0)

    def _by_cell(self, values: np.ndarray) -> np.ndarray:
        table = np.full(self._solved.shape, np.inf)
        table[self._solved] = values
        return table

    def _losses(self) -> Iterator[np.ndarray]:
        """For one run of rows at a time, each solved cell's loss on each row; the last of all is the constant's."""
        design, sample = self.design, self.design.sample
        for rows, (path, beta, level, mean, unit, constant) in zip(self.held_out, self.predictors, strict=True):
            used = design.columns_of(np.asarray(path.selected.any(axis=(0, 1))))
            slopes = np.vstack([beta[:, :, used][self._solved] * unit[used], np.zeros(len(used))]) / design.y_sd
            for chunk in row_chunks(rows, max(slopes.shape)):
                prediction = slopes @ (sample.gather(chunk, used) - mean[used, None])
                prediction += design.standardised(np.append(level[self._solved], constant))[:, None]
                losses = self.loss.score(design.standardised(sample.y[chunk]), prediction)
                yield losses if sample.weights is None else losses * sample.weights[chunk]

    @cached_property
    def _means(self) -> np.ndarray:
        return sum(losses.sum(axis=1) for losses in self._losses()) / self._count  # type: ignore[return-value]

    @property
    def baseline(self) -> float:
        """The error of predicting a constant."""
        return float(self._means[-1]) or 1.0

    @cached_property
    def error(self) -> np.ndarray:
        """The mean loss as a share of the baseline, which is 1 - R². It is infinite where a fold has no model."""
        shares = self._means[:-1] / self.baseline if self._means[-1] else np.ones(len(self._means) - 1)
        return self._by_cell(np.maximum(shares, _ERROR_FLOOR))

    @cached_property
    def _standard_errors(self) -> dict[Cell, np.ndarray]:
        return {}

    def standard_error(self, cell: Cell) -> np.ndarray:
        """For each cell, the standard error of the mean of its row-by-row differences from `cell`; NaN if unsolved."""
        if cell not in self._standard_errors:
            row, squares = int(self._by_cell(np.arange(self._solved.sum()))[cell]), 0.0
            for losses in self._losses():
                losses -= losses[row].copy()
                losses /= self.baseline
                squares = squares + np.einsum("ij,ij->i", losses, losses)
            variance = np.maximum(
                squares - self._count * ((self._means - self._means[row]) / self.baseline) ** 2, 0
            ) / max(self._count - 1, 1)
            errors = self._by_cell(np.sqrt(variance / self._count)[:-1])
            self._standard_errors[cell] = np.where(self._solved, errors, np.nan)
        return self._standard_errors[cell]

    def smallest_within(self, standard_errors: float) -> int:
        """The least k whose error is within this many standard errors of the best."""
        level, place = np.unravel_index(self.error.argmin(), self.error.shape)
        margin = standard_errors and standard_errors * self.standard_error(Cell(int(level), int(place)))
        return int(self.limits[(self.error - margin <= self.error.min() * (1 + SAME_ERROR)).any(axis=0).argmax()])

    @property
    def is_polished(self) -> bool:
        """Whether no cell holds a mere greedy point."""
        return all((path.polished | (path.objective == np.inf)).all() for path, *_ in self.predictors)


def validate(
    folds: Sequence[Fold],
    guide: LocalSearch,
    base: np.ndarray,
    largest: int,
    gammas: np.ndarray,
    workers: Workers,
    effort: float = 1.0,
) -> Validation:
    """Search the folds under the rules of `guide`, up the sizes until PATIENCE and the widest move bring no gain.

    `base` is the smallest selection that those rules allow. If some sizes are left with greedy points only, those
    near the likely choice are then polished.
    """
    smallest, margin = int(guide.design.widths @ base), PATIENCE + guide.widest
    searches = [FoldSearch(fold, guide.constraints, smallest, largest, effort) for fold in folds]

    def search(top: int, focus: int | None, earlier: Validation | None) -> Validation:
        paths = [found.path for found in earlier.predictors] if earlier else [None] * len(folds)
        seconds = seconds_left() / len(folds) / (2 if focus is None else 1)
        tasks = [
            partial(fold.extend, gammas, top, focus, path, seconds) for fold, path in zip(searches, paths, strict=True)
        ]
        stage, predictors = f"Searching sizes {f'up to {top}' if focus is None else f'near {focus}'}", []
        announce(stage, 0, len(tasks))
        for found in workers.run(tasks):
            predictors.append(found)
            announce(stage, len(predictors), len(tasks))
        return Validation(folds[0].fitting, folds[0].problem.loss, [fold.held_out for fold in folds], predictors, focus)

    # Validation tends to reach a little past the evident size, and a second round costs more than some spare sizes.
    evident = int(guide.design.widths @ guide.evident(base, largest)) if smallest + margin < largest else smallest
    top = min(evident + evident // 12 + margin, largest)
    validation = search(top, None, None)
    while (wanted := min(validation.smallest_within(0) + margin, largest)) > top:
        top = wanted if validation.is_polished else min(_GROWTH * top, largest)
        validation = search(top, None, validation)
    return validation if validation.is_polished else search(wanted, validation.smallest_within(1), validation)
