"""The figures, intervals and cautions of a generalised linear model."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from regmodel.design.sample import Sample
from regmodel.design.scaling import Design
from regmodel.errors import listing
from regmodel.families.tweedie import PowerFamily
from regmodel.inference.dependence import Dependence
from regmodel.inference.estimates import Estimate
from regmodel.inference.restriction import Restriction
from regmodel.losses.glm import intervals
from regmodel.losses.glm.deviance import family_of, working_design
from regmodel.losses.glm.dispersion import dispersion, is_overdispersed
from regmodel.losses.glm.fitting import free_fit
from regmodel.losses.glm.separation import separation
from regmodel.model.fit import NO_PENALTY, Fit, Penalty
from regmodel.model.reporting import Reporting
from regmodel.wording import Wording

# Counts whose dispersion is above this get a note.
_OVERDISPERSED = 1.5
# A row whose rate has this many times the say that its exposure warrants gets a caution.
_UNDUE_SAY = 5


@dataclass(frozen=True)
class GlmReporting(Reporting):
    """`is_firth` says that the fits are by Firth's penalised likelihood."""

    is_firth: bool

    @property
    def wording(self) -> Wording:
        family = self.loss.family
        assert family is not None
        quantity = family.link.quantity
        return Wording(
            self.loss.title,
            measure="deviance explained",
            kind=family.title or family.name,
            quantity=quantity,
            ratio=quantity and (family.ratio or f"{quantity} ratio"),
        )

    def linearised(self, design: Design, fit: Fit) -> tuple[Design, Fit]:
        working = working_design(design, fit)
        return working, fit.moved(design, working)

    def estimates(
        self, sample: Sample, rows: np.ndarray, columns: np.ndarray, dependence: Dependence, is_refit: bool = True
    ) -> tuple[Estimate, ...]:
        return intervals.estimates(sample, rows, columns, dependence, is_refit)

    def restricted_estimates(
        self, sample: Sample, rows: np.ndarray, columns: np.ndarray, dependence: Dependence, restriction: Restriction
    ) -> tuple[Estimate, ...]:
        return intervals.restricted_estimates(sample, rows, columns, dependence, restriction, self.is_firth)

    def measures(self, design: Design, fit: Fit, penalty: Penalty = NO_PENALTY) -> dict[str, Any]:
        found = None if self.is_firth or any(penalty) else separation(design, fit)
        moved = [] if found is None else [design.columns[column] for column in found.columns]
        return self.deviance_measures(design, fit) | {"infinite": tuple(moved), "is_firth": self.is_firth}

    def deviance_measures(self, design: Design, fit: Fit) -> dict[str, Any]:
        """Those of the measures that any coefficients have, whatever gave them."""
        deviance = self._deviance(design, fit) if fit.objective != 0 else 0.0
        null = self._deviance(design, free_fit(design, fit.columns[:0]))
        return {
            "rss": deviance,
            "r2": 1 - deviance / null if null > 1e-12 * self.loss.unit(design) else 0.0,
            "dispersion": dispersion(design, fit),
        }

    def _deviance(self, design: Design, fit: Fit) -> float:
        return 2 * float(self.loss.row_losses(design, design.rows, fit.predict(design, design.rows)).sum())

    def cautions(self, design: Design, fit: Fit, penalty: Penalty = NO_PENALTY) -> list[str]:
        return [*([] if any(penalty) else self._of_separation(design, fit)), *_of_short_exposures(design)]

    def _of_separation(self, design: Design, fit: Fit) -> list[str]:
        found = separation(design, free_fit(design, fit.columns) if self.is_firth else fit)
        if found is None or not len(found.columns):
            return []
        names = listing([design.columns[column] for column in found.columns], 12)
        rows = f"all {design.n:,}" if found.rows.all() else f"{found.rows.sum():,}"
        cause = f"Separation: {names} can predict the outcome of {rows} row(s) exactly, so"
        if self.is_firth:
            return [
                f"{cause} maximum likelihood would give infinite coefficients. These are Firth's finite estimates, and "
                "the tests and intervals are by his penalised likelihood ratio. The status refers to the limit that "
                "the deviance approaches."
            ]
        return [
            f"{cause} those coefficients are infinite. The deviance is the limit that it approaches, and the "
            "coefficients are large ones that all but reach it. For finite ones, set l2 (--l2) or use regmodel fit."
        ]

    def notes(self, design: Design, fit: Fit) -> list[str]:
        family = family_of(design)
        spread = dispersion(design, fit)
        # Under weights that count only as ratios, the size of the dispersion says nothing.
        is_nominally_one = family.is_binary or (family.has_unit_dispersion and design.weights is None)
        if not is_nominally_one or spread is None or spread <= _OVERDISPERSED:
            return []
        if design.sample.is_tallied and not is_overdispersed(design, fit):  # so few rows vary that much by chance
            return []
        subject, usual = ("successes", "binomial") if family.is_binary else ("counts", family.title or family.name)
        return [
            f"The {subject} are overdispersed: they vary {spread:.3g} times as much as {usual} {subject} would. The "
            "evidence, tests and intervals allow for that. AIC and BIC do not, and would let noise in."
        ]


def _of_short_exposures(design: Design) -> list[str]:
    """Under a power p, a row's rate has a say of exposure^(2 - p). A sum of claims warrants one of its exposure."""
    sample, family = design.sample, family_of(design)
    if "exposure" not in sample.row_columns or not isinstance(family, PowerFamily):
        return []
    exposure = np.exp(sample.offset_of(design.rows))
    undue = (exposure.mean() / exposure.min()) ** (family.power - 1)
    if undue < _UNDUE_SAY:
        return []
    shortest = sample.table.row_name(int(design.rows[exposure.argmin()]))
    return [
        f"The exposure of {shortest} is {exposure.min():.3g}, against an average of {exposure.mean():.3g}. As an "
        "offset, a short exposure keeps much of its weight, so one claim there can move every estimate. If the target "
        "is a sum of claims, divide it by the exposure, and give that as sample_weight (--weights) instead."
    ]
