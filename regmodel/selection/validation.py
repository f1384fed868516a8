"""Each cell's error on the rows that the folds left out, and the standard errors of their differences."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import ClassVar, NamedTuple

import numpy as np

from regmodel.design.sample import Sample
from regmodel.design.scaling import Design, row_chunks
from regmodel.inference.dependence import Dependence
from regmodel.losses.criteria import sparse_score
from regmodel.model.fit import Fit
from regmodel.model.loss import Loss
from regmodel.model.path import Cell, Path
from regmodel.model.problem import Problem
from regmodel.model.quadratic import Quadratic
from regmodel.search.local import LocalSearch
from regmodel.selection.assessment import Terms
from regmodel.selection.grid import Grid
from regmodel.selection.scores import SAME_ERROR, Scores
from regmodel.selection.unseen import Unseen

# Errors below this are those of exact fits, and tie.
_ERROR_FLOOR = 1e-12


class Predictors(NamedTuple):
    """One fold's path, with what it takes to predict from each cell: y = level + (x - mean) @ (beta * unit).

    The model with no terms but any trend and season has `baseline_level` and `baseline_beta` in their places.
    """

    path: Path
    beta: np.ndarray
    level: np.ndarray
    mean: np.ndarray
    unit: np.ndarray
    baseline_level: float
    baseline_beta: np.ndarray
    sample: Sample

    @classmethod
    def of(cls, search: LocalSearch, path: Path, problem: Problem) -> "Predictors":
        design, loss = search.design, problem.loss
        calendar, every = design.sample.calendar_columns, np.arange(len(design.columns))
        empty = loss.quick_fit(design, calendar, problem.l2)
        if empty is None:  # the search's own coefficients predict as the loss would
            searched = search.quadratic.design
            level = np.full(path.size.shape, searched.y_mean)
            baseline = Fit(calendar, Quadratic(design).lasso(calendar, 0.0)).on(every).beta
            return cls(path, path.beta, level, searched.mean, design.unit, searched.y_mean, baseline, design.sample)
        beta, offset = np.zeros_like(path.beta), np.zeros(path.size.shape)
        fits = {}
        for cell in map(tuple, np.argwhere(path.objective < np.inf)):
            key = path.selected[cell].tobytes()
            if key not in fits:
                fits[key] = loss.quick_fit(design, design.columns_of(path.selected[cell]), problem.l2) or empty
            beta[cell][fits[key].columns] = fits[key].beta
            offset[cell] = fits[key].offset
        level = design.level_at(offset)
        baseline_level = design.level_at(empty.offset)
        return cls(path, beta, level, design.mean, design.unit, baseline_level, empty.on(every).beta, design.sample)

    def predict(self, cell: Cell, rows: np.ndarray) -> np.ndarray:
        used = self.beta[cell].nonzero()[0]
        centred = self.sample.gather(rows, used) - self.mean[used, None]
        return np.asarray(self.level[cell] + (self.beta[cell] * self.unit)[used] @ centred)


@dataclass(frozen=True, eq=False)
class Validation(Scores):
    """The loss on the rows left out. `focus` is the size near which the folds' paths were polished."""

    design: Design
    loss: Loss
    dependence: Dependence
    held_out: Sequence[np.ndarray]
    predictors: Sequence[Predictors]
    focus: int | None = None
    column: ClassVar[str] = "validation_r2"

    @property
    def limits(self) -> np.ndarray:
        return self.predictors[0].path.limits

    @cached_property
    def error(self) -> np.ndarray:
        """Each cell's mean loss as a share of the baseline's, which is 1 - R². Infinite where a fold has no model."""
        *of_cells, of_the_baseline = self._mean_losses
        shares = np.array(of_cells) / of_the_baseline if of_the_baseline else np.ones(len(of_cells))
        return self._by_cell(np.maximum(shares, _ERROR_FLOOR), np.inf)

    def error_of(self, grid: Grid) -> np.ndarray:
        """Folds know nothing of cuts, so a cell is charged the fit that they have cost it."""
        return np.where(grid.path.objective < np.inf, self.error + grid.cut_cost, np.inf)

    def as_reported(self, error: np.ndarray) -> np.ndarray:
        return 1 - error

    def worth_showing(self, reported: np.ndarray, chosen: int) -> tuple[float, float]:
        return min(reported[chosen], 0) - 0.5, max(reported.max(), 0) + 0.25

    def margin(self, grid: Grid, best: Cell, error: np.ndarray) -> np.ndarray:
        return self.standard_error(best)

    def of_fits(self, selections: np.ndarray, objectives: np.ndarray) -> np.ndarray:
        """The folds have not seen these selections, so an information criterion ranks them."""
        pairs = zip(objectives, selections @ self.design.widths, strict=True)
        return np.array([sparse_score(self.design, objective, size) for objective, size in pairs]).round(6)

    def standard_error(self, cell: Cell) -> np.ndarray:
        """For each cell, the standard error of the mean of its row-by-row differences from `cell`; NaN if unscored."""
        if cell not in self._standard_errors:
            self._standard_errors[cell] = self._by_cell(self._standard_errors_from(cell), np.nan)
        return self._standard_errors[cell]

    def smallest_within(self, standard_errors: float) -> int:
        """The least size limit whose error is within this many standard errors of the best."""
        level, place = np.unravel_index(self.error.argmin(), self.error.shape)
        margin = standard_errors * self.standard_error(Cell(int(level), int(place))) if standard_errors else 0.0
        is_close = self.error - margin <= self.error.min() * (1 + SAME_ERROR)
        return int(self.limits[is_close.any(axis=0).argmax()])

    def terms_by_fold(self, cell: Cell) -> tuple[Terms, ...]:
        return tuple(self.design.names_of(fold.path.selected[cell]) for fold in self.predictors)

    def unseen(self, cell: Cell) -> Unseen:
        """Each fold's predictions by its own model of a cell."""
        fitted = [fold.predict(cell, rows) for rows, fold in zip(self.held_out, self.predictors, strict=True)]
        return Unseen(np.concatenate(self.held_out), np.concatenate(fitted))

    @cached_property
    def _count(self) -> int:
        """How many independent rows, or groups, are scored."""
        labels = (self.dependence.labels(self.design.sample, rows) for rows in self.held_out)
        return sum(len(rows) if own is None else own.max() + 1 for rows, own in zip(self.held_out, labels, strict=True))

    @cached_property
    def _is_scored(self) -> np.ndarray:
        """The cells that have a model in every fold."""
        return np.all([fold.path.objective < np.inf for fold in self.predictors], axis=0)

    def _by_cell(self, of_scored_cells: np.ndarray, otherwise: float) -> np.ndarray:
        table = np.full(self._is_scored.shape, otherwise)
        table[self._is_scored] = of_scored_cells
        return table

    def _losses(self) -> Iterator[np.ndarray]:
        """Blocks with a line for each scored cell and a last one for the baseline, and a column for each row or group.

        All cells by all rows could be too large to hold, so each block covers only a run of rows.
        """
        for rows, fold in zip(self.held_out, self.predictors, strict=True):
            used = self.design.columns_of(np.asarray(fold.path.selected.any(axis=(0, 1))))
            slopes = np.vstack([fold.beta[:, :, used][self._is_scored], fold.baseline_beta[used]]) * fold.unit[used]
            levels = np.append(fold.level[self._is_scored], fold.baseline_level)
            labels = self.dependence.labels(fold.sample, rows)
            order = np.arange(len(rows)) if labels is None else np.argsort(labels, kind="stable")
            for chunk in row_chunks(order, max(slopes.shape)):
                prediction = slopes @ (fold.sample.gather(rows[chunk], used) - fold.mean[used, None])
                prediction += levels[:, None]
                if fold.sample.absorbed:
                    prediction += fold.sample.absorbed_part(rows[chunk], fold.sample.y[rows[chunk]] - prediction)
                losses = self.loss.row_losses(self.design, rows[chunk], prediction)
                if labels is not None:
                    group_starts = np.flatnonzero(np.diff(labels[chunk], prepend=-1))
                    losses = np.add.reduceat(losses, group_starts, axis=1)
                yield losses

    @cached_property
    def _mean_losses(self) -> np.ndarray:
        return np.asarray(sum(losses.sum(axis=1) for losses in self._losses())) / self._count

    @cached_property
    def _standard_errors(self) -> dict[Cell, np.ndarray]:
        return {}

    def _standard_errors_from(self, cell: Cell) -> np.ndarray:
        line = int(self._by_cell(np.arange(self._is_scored.sum()), np.nan)[cell])
        baseline = float(self._mean_losses[-1]) or 1.0
        squares = np.zeros(len(self._mean_losses))
        for losses in self._losses():
            differences = (losses - losses[line]) / baseline
            squares += np.einsum("ij,ij->i", differences, differences)
        means = (self._mean_losses - self._mean_losses[line]) / baseline
        variance = np.maximum(squares - self._count * means**2, 0) / max(self._count - 1, 1)
        return np.asarray(np.sqrt(variance / self._count)[:-1])
