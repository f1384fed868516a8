"""The deviance of a generalised linear model, as a loss."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any, ClassVar

import numpy as np
import pyomo.core as pyo

from regmodel.deadline import abandoned_when_late, checkpoint
from regmodel.design.scaling import Design
from regmodel.families.family import Family
from regmodel.families.link import Link
from regmodel.families.soundness import require_convex
from regmodel.inference.bootstrap import Bootstrap, Test
from regmodel.inference.conditioning import Unit
from regmodel.losses.expressions import weighted_sum
from regmodel.losses.glm import inference
from regmodel.losses.glm.deviance import Deviance, as_point, pearson, working_design
from regmodel.losses.glm.firth import constrained_firth_fit, firth_fit
from regmodel.losses.glm.fitting import constrained_fit, fit_with_prior, free_fit
from regmodel.losses.glm.likelihood import GlmLikelihood
from regmodel.losses.glm.reporting import GlmReporting
from regmodel.losses.glm.separation import separation
from regmodel.losses.glm.working import WorkingLeastSquares
from regmodel.losses.plugins import is_built_in
from regmodel.model.fit import NO_PENALTY, ConstrainedSolver, Fit, Penalty
from regmodel.model.likelihood import Likelihood
from regmodel.model.loss import Loss, Pilot, Refit
from regmodel.model.loss_variables import CoefficientBounds, LossVariables
from regmodel.model.problem import Problem
from regmodel.model.quadratic import Quadratic
from regmodel.model.reporting import Reporting

# Newton's model is moved this many times at most, each time to the columns that the last one chose.
_PILOTS = 2


@dataclass(frozen=True)
class GeneralisedLinear(Loss):
    """The deviance, over twice Pearson's statistic for the mean alone. Under separation, its infimum.

    With `is_firth`, it is Firth's penalised one, which serves estimates and never a proof.
    """

    _family: Family
    is_firth: bool = False
    title: ClassVar[str] = "maximum likelihood"

    @property
    def name(self) -> str:  # type: ignore[override]
        return self._family.name

    @property
    def family(self) -> Family:
        return self._family

    @property
    def link(self) -> Link:
        return self._family.link

    @property
    def likelihood(self) -> Likelihood:
        return GlmLikelihood(self.family)

    @property
    def reporting(self) -> Reporting:
        return GlmReporting(self, self.is_firth)

    def on_whitened_rows(self) -> Loss:
        return WorkingLeastSquares(exact=self)

    def fit(
        self,
        design: Design,
        columns: np.ndarray,
        penalty: Penalty = NO_PENALTY,
        solver: ConstrainedSolver | None = None,
        hint: Fit | None = None,
    ) -> Fit | None:
        if self.is_firth:
            return firth_fit(design, columns) if solver is None else constrained_firth_fit(design, columns, solver)
        if solver is None:
            return free_fit(design, columns, penalty, hint)
        return constrained_fit(design, columns, penalty, solver)

    def quick_fit(self, design: Design, columns: np.ndarray, l2: float, hint: Fit | None = None) -> Fit:
        return free_fit(design, columns, Penalty(l2=l2), hint) if l2 else fit_with_prior(design, columns, hint)

    def bound(self, design: Design, columns: np.ndarray, penalty: Penalty = NO_PENALTY, quickly: bool = False) -> float:
        return free_fit(design, columns, penalty).bound or 0.0

    def refit(self, problem: Problem, selected: np.ndarray) -> Refit:
        """By maximum likelihood, or by Firth's method where that would give infinite coefficients."""
        found = super().refit(problem, selected)
        if self.is_firth or problem.l2 or separation(problem.design, found.solution.fit) is None:
            return found
        firth = replace(self, is_firth=True)
        return firth.refit(replace(problem, loss=firth), selected)

    def score(self, y: np.ndarray, prediction: np.ndarray) -> np.ndarray:
        """Half the deviance. y is in its own units, and the prediction is eta."""
        return self.family.moments(y, prediction).loss

    def row_losses(self, design: Design, rows: np.ndarray, prediction: np.ndarray) -> np.ndarray:
        sample = design.sample
        return np.asarray(self.score(sample.y[rows], prediction + sample.offset_of(rows)) * sample.weights_of(rows))

    def require(self, design: Design) -> None:
        if not is_built_in(self):
            require_convex(self.family, design.sample.y[design.rows])

    def unit(self, design: Design) -> float:
        """This turns the scaled objective into the deviance."""
        return 2 * pearson(design)

    def gamma_max(self, design: Design) -> float:
        return float(np.abs(self.slopes(design, free_fit(design, design.rows[:0]))).max(initial=0))

    def slopes(self, design: Design, fit: Fit) -> np.ndarray:
        """Of the loss at a fit, in every column."""
        pull = Deviance.compact(design, fit.columns).at(as_point(design, fit)).pull
        return -design.fit_norm * design.along(pull / np.sqrt(design.sample.weights_of(design.rows)))

    def quadratic(self, design: Design, l2: float = 0.0, pilot: Pilot | None = None) -> Quadratic:
        """Newton's model of the loss, at the fit of the columns that are plainly useful."""
        quadratic = self._expansion(design, design.rows[:0], l2)
        if pilot is None:
            return quadratic
        with abandoned_when_late():  # each expansion has a Gram matrix of its own, which on a wide table takes seconds
            for _ in range(_PILOTS):
                columns = pilot(quadratic)
                if np.array_equal(columns, quadratic.anchor):
                    break
                quadratic = self._expansion(design, columns, l2)
        return quadratic

    def _expansion(self, design: Design, columns: np.ndarray, l2: float) -> Quadratic:
        """Newton's model of the loss, at the fit of some columns."""
        if not len(columns) and design.has_intercept and design.sample.offset is None:
            return Quadratic(design, l2)  # every row has the same variance, so it is least squares on y itself
        working = working_design(design, self.quick_fit(design, columns, l2))
        return Quadratic(working, l2 * pearson(design) / working.y_norm**2, design.unit / working.unit, columns)

    def build(self, block: pyo.Block, v: LossVariables) -> Any:
        """With exp and log, for a nonlinear solver. regmodel's own backends prove it in other ways."""
        likelihood = Deviance.of(v.design, v.box.columns)
        matrix = np.asarray(likelihood.matrix)[: len(v.steps)]
        block.offset = pyo.Var(bounds=(None, None) if v.design.has_intercept else (0, 0), initialize=0)
        block.level = pyo.Expression(expr=block.offset)
        block.eta = pyo.Var(range(v.design.n), initialize=0)
        block.defined = pyo.ConstraintList()
        for row, centre in enumerate((likelihood.offset + v.box.centre @ matrix).tolist()):
            checkpoint()
            block.defined.add(weighted_sum(matrix[:, row] / v.scale, v.steps) + block.offset + centre == block.eta[row])
        at_zero = self.score(likelihood.y, np.zeros(v.design.n))
        rows = zip(
            likelihood.weights.tolist(), likelihood.y.tolist(), at_zero.tolist(), block.eta.values(), strict=True
        )
        written = self.family.written
        return sum(weight * (written(y, eta, pyo) - written(y, 0.0, math) + level) for weight, y, level, eta in rows)

    def enclose(self, problem: Problem, columns: np.ndarray, ceiling: float, start: Fit) -> CoefficientBounds:
        largest = np.full(len(columns), problem.penalty.largest_beta(ceiling))
        return CoefficientBounds(columns, ceiling, np.zeros(len(columns)), -largest, largest)

    def tests(self, design: Design, fit: Fit, units: Sequence[Unit], bootstrap: Bootstrap) -> list[Test]:
        return inference.ratio_tests(design, fit.columns, units, bootstrap.dependence)
