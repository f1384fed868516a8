"""The steps of the procedure that depend on the loss. These are least squares'; `robust` has the median's."""

import numpy as np

from regmodel.design.scaling import Design
from regmodel.factory.linear import LinearConstraints
from regmodel.factory.problem import Problem, Solution
from regmodel.losses.base import Fit, Loss
from regmodel.losses.least_squares import LeastSquares
from regmodel.results.assembly import gross_outlier_notes, residuals
from regmodel.search.path import Point


class Method:
    loss: Loss = LeastSquares()

    def trusted(self, rows: np.ndarray) -> np.ndarray:
        """Those of `rows` that may set scales, correlations and centres, guide the search, and validate."""
        return rows

    def cell_rows(self, rows: LinearConstraints) -> LinearConstraints:
        """The rows of the problem that a backend solves, given those of the search."""
        return rows

    def start(self, problem: Problem, point: Point) -> Solution:
        """The search's point as a solution of its cell."""
        columns = problem.design.columns_of(point.selected)
        return Solution(point.selected, columns, Fit(point.objective, point.beta[columns]), point.objective)

    def finish(self, problem: Problem, start: Solution, refit: Solution) -> Solution:
        """The cell's solution to the accuracy that a reported objective needs."""
        return (problem.evaluate(start.z) or start) if problem.gamma else refit

    def refit(self, rows: LinearConstraints, selected: np.ndarray) -> tuple[Problem, Solution]:
        """The unpenalised fit that is checked and reported, with the problem that it solves."""
        problem = Problem(rows, len(rows.design.columns))
        refit = problem.evaluate(selected)
        assert refit is not None, "a candidate obeys the rules"
        return problem, refit

    def outliers(self, design: Design, refit: Solution) -> np.ndarray:
        """Which rows of the sample are flagged."""
        return np.zeros(len(design.sample.y), bool)

    def test_r2(self, design: Design, reported: Solution, test: np.ndarray) -> float | None:
        """1 - the squared error on `test`, over that of the fitting rows' mean."""
        baseline = design.scaled_y(test)
        if not baseline.any():
            return None
        errors = residuals(design, reported.columns, reported.fit, test)
        return float(1 - errors @ errors / (baseline @ baseline))

    def warnings(self, design: Design, reported: Solution) -> list[str]:
        return gross_outlier_notes(design, reported)
