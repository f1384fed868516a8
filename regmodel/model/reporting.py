"""How the fits of a loss are measured and described. None of it has any part in a choice or a proof."""

from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import numpy as np

from regmodel.design.sample import Sample
from regmodel.design.scaling import Design
from regmodel.inference.dependence import Dependence
from regmodel.inference.estimates import Estimate
from regmodel.inference.intervals import robust_estimates
from regmodel.inference.restriction import Restriction
from regmodel.model.fit import NO_PENALTY, Fit, Penalty
from regmodel.wording import Wording

if TYPE_CHECKING:
    from regmodel.model.loss import Loss


@dataclass(frozen=True)
class Reporting:
    """What suits any loss: the figures of least squares.

    Parameters
    ----------
    loss : Loss
        The loss whose fits it reports.
    """

    loss: "Loss"

    @property
    def is_classical(self) -> bool:
        """Whether the loss is least squares or a deviance. Then `estimates` describes the loss's own fit."""
        return self.loss.is_quadratic or self.loss.family is not None

    @property
    def wording(self) -> Wording:
        """How summaries and reports speak of the loss."""
        return Wording(self.loss.title or self.loss.name)

    def estimates(
        self, sample: Sample, rows: np.ndarray, columns: np.ndarray, dependence: Dependence, is_refit: bool = True
    ) -> tuple[Estimate, ...]:
        """The coefficients of some columns on some rows, with intervals. By default, those of least squares.

        With `is_refit` they are those that `refit` would give, and otherwise those of `fit`.
        """
        return robust_estimates(sample, rows, columns, dependence)

    def restricted_estimates(
        self, sample: Sample, rows: np.ndarray, columns: np.ndarray, dependence: Dependence, restriction: Restriction
    ) -> tuple[Estimate, ...]:
        """`estimates` for a fit that some rules hold back, within the directions that those leave free."""
        return robust_estimates(sample, rows, columns, dependence, restriction)

    def explained(self, design: Design, rows: np.ndarray, prediction: np.ndarray) -> float | None:
        """1 - the loss on `rows`, over that of the `baseline`. For least squares that is R²."""
        return self._gain(design, rows, prediction, self.baseline(design, rows))

    def baseline(self, design: Design, rows: np.ndarray) -> np.ndarray:
        """What the same model predicts of some rows with no terms but its trend and season."""
        sample = design.sample
        if not sample.whitening and not sample.calendar:
            return np.full(len(rows), self.loss.constant(design))
        fit = self.loss.quick_fit(design, sample.calendar_columns, 0.0) or self.loss.fit(
            design, sample.calendar_columns
        )
        assert fit is not None, "only a rule can leave a fit without coefficients"
        return fit.forecast(design, rows)

    def _gain(self, design: Design, rows: np.ndarray, prediction: np.ndarray, baseline: Any) -> float | None:
        loss = self.loss.row_losses(design, rows, prediction).sum()
        of_baseline = self.loss.row_losses(design, rows, np.broadcast_to(baseline, len(rows))).sum()
        return float(1 - loss / of_baseline) if of_baseline and not design.y_is_constant else None

    def measures(self, design: Design, fit: Fit, penalty: Penalty = NO_PENALTY) -> dict[str, Any]:
        """The fields of a Model that say how well it fits: at least `rss` and `r2`.

        They are of the raw rows, less any absorbed effects.
        """
        if design.sample.whitening and not design.sample.absorbed:
            rows = design.rows
            prediction = fit.predict(design, rows)
            rss = design.sample.weights_of(rows) @ (design.sample.y[rows] - prediction) ** 2
            return {"rss": float(rss), "r2": self._gain(design, rows, prediction, self.loss.constant(design)) or 0.0}
        scaled = float(np.sum(fit.residuals(design) ** 2)) if fit.rss is None else fit.rss
        r2 = 0.0 if design.y_is_constant else 1 - scaled / float(design.y @ design.y)
        return {"rss": scaled * design.y_norm**2, "r2": r2}

    def linearised(self, design: Design, fit: Fit) -> tuple[Design, Fit]:
        """The fit as one of weighted least squares, whose residuals and leverages can be read in the usual way."""
        return design, fit

    def cautions(self, design: Design, fit: Fit, penalty: Penalty = NO_PENALTY) -> list[str]:
        """What an analyst must know of a fit by this loss before reading it."""
        return []

    def notes(self, design: Design, fit: Fit) -> list[str]:
        """What an analyst should know of a fit by this loss."""
        return []
