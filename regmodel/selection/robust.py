"""The procedure's steps for least median of squares: nothing that outliers can wreck decides the model."""

from dataclasses import replace

import numpy as np

from regmodel.deadline import seconds_left
from regmodel.design.sample import Sample
from regmodel.design.scaling import Design
from regmodel.factory.compiler import compile_rule
from regmodel.factory.linear import LinearConstraints, compile_rules
from regmodel.factory.problem import Problem, Solution
from regmodel.inference.outliers import FLAG_BEYOND, far_in_x, robust_scale, trimmed_scale
from regmodel.losses.base import Fit
from regmodel.losses.least_median import LeastMedian, inlier_count
from regmodel.results.assembly import residuals
from regmodel.search.path import Point
from regmodel.search.trimming import Trimmed, TrimmedSearch
from regmodel.selection.method import Method
from regmodel.selection.ranking import sparse_score
from regmodel.selection.split import Split

_MOST_SCREENING_SIZE, _MOST_TRUSTING_SIZE, _MOST_REWEIGHTINGS = 20, 100, 20
# On this few rows the screen is unreliable, and each candidate can afford a search of its own.
_MOST_SEARCHED_ROWS = 100
# Wider than the flag, so that trusting rows by one fit does little to favour that fit's terms.
_TRUST_WITHIN = 3.5


class RobustMethod(Method):
    """A trimmed search finds the rows to trust. They set the scales and the pairs, guide the search, and validate."""

    loss = LeastMedian()

    def __init__(self, sample: Sample, split: Split, seed: int) -> None:
        self._fitting = split.fitting
        self.loss.require(Design(sample, split.fitting))
        # A few rows far out in X can make any columns correlate, and bend a fit until it passes through them.
        self._central = ~far_in_x(sample.table.numbers, split.fitting)
        distance = _screen(Design(sample, split.fitting[self._central[split.fitting]]), seed)
        self._trusted = self._central & (distance <= _TRUST_WITHIN)
        # On a few rows the screen can overfit, and trust none of a fold. Each keeps at least its nearer half.
        for part in split.folds[0] if split.holdout else (held_out for _, held_out in split.folds):
            self._trusted[part[np.lexsort((distance[part], ~self._trusted[part]))[: inlier_count(len(part))]]] = True

    def trusted(self, rows: np.ndarray) -> np.ndarray:
        return rows[self._trusted[rows]]

    def cell_rows(self, rows: LinearConstraints) -> LinearConstraints:
        return replace(rows, design=rows.design.measuring(self._fitting))

    def start(self, problem: Problem, point: Point) -> Solution:
        columns = problem.design.columns_of(point.selected)
        solution = problem.evaluate(point.selected, Fit(np.nan, point.beta[columns]))
        assert solution is not None, "the search's point obeys the rules"
        return solution

    def finish(self, problem: Problem, start: Solution, refit: Solution) -> Solution:
        searched = problem.evaluate(start.z) if seconds_left() else None
        return searched if searched is not None and searched.beats(start) else start

    def refit(self, rows: LinearConstraints, selected: np.ndarray) -> tuple[Problem, Solution]:
        """From the least-median fit: flag the far rows, fit the rest by least squares, and repeat until it settles."""
        every, (_, guide) = len(rows.design.columns), super().refit(rows, selected)
        measured = Problem(self.cell_rows(rows), every, loss=self.loss)
        start = measured.evaluate(selected, guide.fit) or guide
        if len(self._fitting) <= _MOST_SEARCHED_ROWS:
            start = self.finish(measured, start, guide)
        distance = np.abs(residuals(measured.design, start.columns, start.fit))
        kept = distance <= FLAG_BEYOND * robust_scale(distance, start.size)
        central = self._central[self._fitting]
        for _ in range(_MOST_REWEIGHTINGS):
            pulling = kept & central if np.sum(kept & central) > start.size + 2 else kept
            problem, refit = super().refit(self._on(rows, self._fitting[pulling]), selected)
            near = ~_beyond(problem.design, refit, self._fitting)
            if (near == kept).all() or near.sum() < inlier_count(len(near)):
                break
            kept = near
        return super().refit(self._on(rows, self._fitting[kept]), selected)

    @staticmethod
    def _on(rows: LinearConstraints, kept: np.ndarray) -> LinearConstraints:
        """The same rules on other rows. Only the side rows depend on the scales."""
        design = Design(rows.design.sample, kept)
        side = rows.side_parts
        parts = (compile_rule(part.rule, design, rows.groups) if part in side else part for part in rows.parts)
        return LinearConstraints(design, tuple(parts), rows.groups)

    def outliers(self, design: Design, refit: Solution) -> np.ndarray:
        """The outliers among all rows. The flagged fitting rows are exactly those that the refit left out."""
        flagged = _beyond(design, refit, np.arange(len(design.sample.y)))
        flagged[self._fitting] = ~np.isin(self._fitting, design.rows)
        return flagged

    def test_r2(self, design: Design, reported: Solution, test: np.ndarray) -> float | None:
        """1 - (median |residual| / median |y - the fitting rows' median|)^2."""
        y = design.sample.y
        baseline = np.median(np.abs(y[test] - np.median(y[self._fitting]))) if len(test) else 0
        if not baseline:
            return None
        error = np.median(np.abs(residuals(design, reported.columns, reported.fit, test))) * design.y_norm
        return float(1 - (error / baseline) ** 2)

    def warnings(self, design: Design, reported: Solution) -> list[str]:
        return []


def _beyond(design: Design, refit: Solution, rows: np.ndarray) -> np.ndarray:
    """Which rows lie beyond 2.5 standard deviations. For one that was not fitted, that of its prediction counts too."""
    scale = trimmed_scale(np.abs(residuals(design, refit.columns, refit.fit)), refit.size)
    basis = design.scaled(refit.columns, rows) @ design.whitener(refit.columns)
    leeway = np.where(np.isin(rows, design.rows), 1, np.sqrt(1 + 1 / design.n + (basis**2).sum(axis=1)))
    return np.abs(residuals(design, refit.columns, refit.fit, rows)) > FLAG_BEYOND * scale * leeway


def _screen(design: Design, seed: int) -> np.ndarray:
    """Each row's distance, in robust standard deviations, from a sparse fit that half of the rows cannot move."""
    sample, every = design.sample, len(design.columns)
    search = TrimmedSearch(compile_rules(design, []), np.zeros(len(design.terms), bool), seed)
    h = inlier_count(len(search.rows))
    fit = search.best(min(every, max(h // 8, min(h - 2, 2), 0), _MOST_SCREENING_SIZE))[0]

    def scale(fit: Trimmed) -> float:
        return robust_scale(
            np.abs(fit.residuals), int(np.count_nonzero(fit.beta)), 1e-9 * np.ptp(sample.y[design.rows])
        )

    for _ in range(4):
        # The half that was chosen flatters every term, so the size is chosen again on all the rows that are near.
        near = (np.abs(fit.residuals) <= FLAG_BEYOND * scale(fit)).nonzero()[0]
        on_near, path = search.path_on(near, min(every, max(h // 3, 2), _MOST_TRUSTING_SIZE))
        scores = [
            sparse_score(on_near, objective, size)
            for size, objective in zip(path.limits, path.objective[0], strict=True)
        ]
        fit = search.measure(on_near, path, int(path.limits[np.argmin(scores)]))
    return np.abs(sample.y - fit.intercept - sample.matrix @ fit.beta) / scale(fit)
