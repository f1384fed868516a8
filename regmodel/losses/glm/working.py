"""A generalised linear model of rows whose errors covary: least squares on its whitened working response.

Near a fit with the linear predictor eta, the working response is eta + (y - mean) / slope, where the slope is that
of the mean in eta. A fit that reproduces its own eta solves the generalised estimating equations (GEE) of Liang and
Zeger (1986).
"""

from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np

from regmodel.design.sample import Sample
from regmodel.design.scaling import Design
from regmodel.factory.rules import rescaled_to
from regmodel.inference.dependence import Dependence
from regmodel.inference.estimates import Estimate
from regmodel.inference.intervals import robust_estimates
from regmodel.inference.restriction import Restriction
from regmodel.losses.glm.fitting import free_fit
from regmodel.losses.glm.reporting import GlmReporting
from regmodel.losses.glm.separation import separation
from regmodel.losses.least_squares import LeastSquares
from regmodel.model.fit import NO_PENALTY, Fit, Penalty
from regmodel.model.loss import Loss, Refit
from regmodel.model.problem import Problem
from regmodel.model.reporting import Reporting
from regmodel.wording import Wording

_MOST_STEPS = 50
# In the linear predictor: a fit has settled once no row moves by more than the first, and no step is beyond the second.
_SETTLED = 1e-5
_LONGEST_STEP = 2.0
# The steps diverge if they take a row this far from maximum likelihood.
_FURTHEST = 12.0


@dataclass(frozen=True)
class WorkingLeastSquares(LeastSquares):
    """The search and the proof take the working response as given. A refit then iterates it."""

    #: The loss of the same rows if they were independent.
    exact: Loss = field(kw_only=True)

    @property
    def name(self) -> str:  # type: ignore[override]
        return self.exact.name

    @property
    def reporting(self) -> Reporting:
        return WorkingReporting(self, GlmReporting(self.exact, is_firth=False))

    def refit(self, problem: Problem, selected: np.ndarray) -> Refit:
        """Where the equations have no solution, as under separation, it is the family's own fit of unwhitened rows."""
        sample, rows = problem.design.sample, problem.design.rows
        eta = solution_of(sample, rows, problem.design.columns_of(selected))
        if eta is None:
            return self.exact.refit(_on(problem, sample.unwhitened, self.exact), selected)
        # Only a rule on coefficients, or a ridge term, takes more than one step from there.
        for _ in range(_MOST_STEPS):
            moved = _on(problem, sample.working_at(eta, rows), replace(self))
            found = Loss.refit(self, moved, selected)
            step = found.solution.fit.predict(moved.design, np.arange(len(eta))) - eta
            if np.abs(step[rows]).max() <= 10 * _SETTLED:
                break
            eta = eta + _shortened(step, rows)
        return found

    def row_losses(self, design: Design, rows: np.ndarray, prediction: np.ndarray) -> np.ndarray:
        return self.exact.row_losses(design, rows, prediction)


def _on(problem: Problem, sample: Sample, loss: Loss) -> Problem:
    return replace(
        problem, constraints=rescaled_to(problem.constraints, Design(sample, problem.design.rows)), loss=loss
    )


def _shortened(step: np.ndarray, rows: np.ndarray) -> np.ndarray:
    return np.asarray(step / max(np.abs(step[rows]).max() / _LONGEST_STEP, 1))


def solution_of(sample: Sample, rows: np.ndarray, columns: np.ndarray) -> np.ndarray | None:
    """For every row, what the columns add up to where they solve the equations on `rows`. None if they cannot."""
    narrow = sample.of_columns(columns)
    every_row, every_column = np.arange(len(sample.y)), np.arange(len(columns))
    plain = Design(narrow.unwhitened, rows)
    start = free_fit(plain, every_column)
    if plain.y_is_constant or separation(plain, start) is not None:
        return None
    eta = first = start.predict(plain, every_row)
    for _ in range(_MOST_STEPS):
        design = Design(narrow.working_at(eta, rows), rows)
        whitener = design.whitener(every_column)
        step = Fit(every_column, whitener @ (design.xty @ whitener)).predict(design, every_row) - eta
        eta = eta + _shortened(step, rows)
        if np.abs(step[rows]).max() <= _SETTLED:
            return eta
        if np.abs(eta - first)[rows].max() > _FURTHEST:
            break
    return None


@dataclass(frozen=True)
class WorkingReporting(Reporting):
    """The measures are the family's, and the intervals are those of least squares at the solution."""

    of_family: GlmReporting

    @property
    def wording(self) -> Wording:
        return replace(self.of_family.wording, title="generalised estimating equations")

    def estimates(
        self, sample: Sample, rows: np.ndarray, columns: np.ndarray, dependence: Dependence, is_refit: bool = True
    ) -> tuple[Estimate, ...]:
        eta = solution_of(sample, rows, columns) if len(rows) > len(columns) + 1 else None
        if eta is None:
            return self.of_family.estimates(sample.unwhitened, rows, columns, dependence, is_refit)
        return robust_estimates(sample.working_at(eta, rows), rows, columns, dependence)

    def restricted_estimates(
        self, sample: Sample, rows: np.ndarray, columns: np.ndarray, dependence: Dependence, restriction: Restriction
    ) -> tuple[Estimate, ...]:
        return robust_estimates(sample, rows, columns, dependence, restriction)

    def baseline(self, design: Design, rows: np.ndarray) -> np.ndarray:
        sample, columns = design.sample, design.sample.calendar_columns
        eta = solution_of(sample, design.rows, columns)
        if eta is None:
            return self.of_family.baseline(Design(sample.unwhitened, design.rows), rows)
        return super().baseline(Design(sample.working_at(eta, design.rows), design.rows), rows)

    def measures(self, design: Design, fit: Fit, penalty: Penalty = NO_PENALTY) -> dict[str, Any]:
        return self.of_family.deviance_measures(*_unwhitened(design, fit))

    def linearised(self, design: Design, fit: Fit) -> tuple[Design, Fit]:
        eta = fit.predict(design, np.arange(len(design.sample.y)))
        working = Design(design.sample.working_at(eta, design.rows).working, design.rows)
        return working, fit.moved(design, working)

    def notes(self, design: Design, fit: Fit) -> list[str]:
        return self.of_family.notes(*_unwhitened(design, fit))


def _unwhitened(design: Design, fit: Fit) -> tuple[Design, Fit]:
    plain = Design(design.sample.unwhitened, design.rows)
    return plain, fit.moved(design, plain)
