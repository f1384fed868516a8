"""The steps of the procedure that depend on the loss. These are least squares'; `robust` has the median's."""

from typing import Any

import numpy as np

from regmodel.design.sample import Sample
from regmodel.design.scaling import Design
from regmodel.factory.problem import Problem, Solution
from regmodel.factory.rows import Rows
from regmodel.inference.outliers import GROSS_BEYOND, count_gross
from regmodel.losses.base import Fit, Loss
from regmodel.losses.least_squares import LeastSquares
from regmodel.results.assembly import residuals
from regmodel.search.descent import Point


class Method:
    loss: Loss = LeastSquares()
    #: The most that one row's squared error counts in validation.
    cap: float = np.inf

    def trusted(self, rows: np.ndarray) -> np.ndarray:
        """Those of `rows` that may set scales, correlations and centres, and guide the search."""
        return rows

    def gamma_max(self, design: Design) -> float:
        return self.loss.gamma_max(design)

    def cell_rows(self, rows: Rows, fitting: np.ndarray) -> Rows:
        """The rows of the problem that a backend solves, given those of the search."""
        return rows

    def start(self, problem: Problem, point: Point) -> Solution:
        """The search's point as a solution of its cell."""
        columns = problem.design.columns_of(point.selected)
        return Solution(point.selected, columns, Fit(point.objective, point.beta[columns]), point.objective)

    def refit(self, rows: Rows, selected: np.ndarray) -> tuple[Problem, Solution]:
        """The unpenalised fit that is checked and reported, with the problem that it solves."""
        problem = Problem(rows, len(rows.design.columns))
        refit = problem.evaluate(selected)
        assert refit is not None, "a candidate obeys the rules"
        return problem, refit

    def assess(self, design: Design, reported: Solution, test: np.ndarray) -> tuple[dict[str, Any], np.ndarray]:
        """More fields for the Model, and the test rows that confirm it."""
        return {"test_r2": unseen_r2(design, reported, test)}, test

    def warnings(self, design: Design, reported: Solution) -> list[str]:
        gross = count_gross(residuals(design, reported.columns, reported.fit))
        if not gross:
            return []
        return [
            f"{gross} of {design.n} residuals are gross outliers, beyond {GROSS_BEYOND:g} robust standard deviations. "
            "They can decide a least-squares model; loss='lms' (--loss lms) resists them."
        ]


def unseen_errors(design: Design, reported: Solution, test: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The weighted errors on `test`, in y's units, of the model and of the fitting rows' mean."""
    sample: Sample = design.sample
    baseline = (sample.y[test] - design.y_mean) * (1.0 if sample.weights is None else np.sqrt(sample.weights[test]))
    explained = design.scaled_y(test) - residuals(design, reported.columns, reported.fit, test)
    return baseline - explained * design.y_norm, baseline


def unseen_r2(design: Design, reported: Solution, test: np.ndarray) -> float | None:
    if not len(test):
        return None
    errors, baseline = unseen_errors(design, reported, test)
    return float(1 - errors @ errors / (baseline @ baseline)) if not design.y_is_constant and baseline.any() else None
