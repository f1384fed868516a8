"""How much the rows vary, beside what their family says. The evidence, the tests and the intervals allow for it."""

import numpy as np
from scipy import special

from regmodel.design.scaling import Design
from regmodel.inference.dependence import Dependence, Sandwich
from regmodel.inference.independent import Independent
from regmodel.losses.glm.deviance import Deviance, Expansion, as_point, family_of, pearson
from regmodel.model.fit import Fit

# Tallies count as overdispersed where Pearson's test rejects their family's variance at this level.
_LEVEL = 0.05
# A row's deviance is near chi-squared once it expects this many of each outcome.
_WELL_FILLED = 5
_FEW_DEGREES = 30


def is_known(design: Design) -> bool:
    """Whether the rows are single trials, whose mean fixes their variance."""
    return family_of(design).is_binary and not design.sample.is_tallied


def cannot_show(design: Design) -> bool:
    """Whether one term has a coefficient for each row, as an arm of a trial has. Its effect is then all that varies."""
    return bool(design.widths.max(initial=0) >= design.freedom)


def inflation(design: Design, fit: Fit) -> float:
    """By how much the deviance that a column of noise removes exceeds chi-squared: var(score) / information.

    That allows for overdispersion, and for unequal weights. Tallies never count as varying less than their family says.
    """
    if is_known(design):
        return of_the_weights(design)
    here = _at(design, fit)
    freedom = max(_freedom(design, fit), 1)
    observed = max(float(here.pull @ here.pull / here.curvature.sum()) * design.n / freedom, 1e-12) * pearson(design)
    return max(observed, of_the_weights(design)) if design.sample.is_tallied else observed


def of_the_weights(design: Design) -> float:
    """The inflation of rows that vary as their family says. It is 1 unless their trials have unequal weights."""
    weights = design.shares * design.total_weight
    return float(weights @ (weights / design.sample.trials_of(design.rows)) / design.total_weight)


def dispersion(design: Design, fit: Fit) -> float | None:
    """Pearson's statistic over its degrees of freedom, where the rows can show it."""
    if is_known(design) or _freedom(design, fit) < 1:
        return None
    return float(_pearson_parts(design, _at(design, fit)).sum() / _freedom(design, fit))


def is_overdispersed(design: Design, fit: Fit) -> bool:
    """Whether Pearson's test finds the rows to vary more than their family says."""
    freedom, spread = _freedom(design, fit), dispersion(design, fit)
    return spread is not None and bool(special.chdtrc(freedom, spread * freedom) < _LEVEL)


def common_freedom(design: Design, fit: Fit, dependence: Dependence) -> float | None:
    """The degrees of freedom of one dispersion for all the rows, or None if each row's own residual must speak.

    One serves independent trials or tallies of equal weight. It counts as known unless they are overdispersed.
    If they are, it serves only a few rows, for which a sandwich would be mostly its own error.
    """
    has_a_least_variance = is_known(design) or design.sample.is_tallied
    if not has_a_least_variance or not isinstance(dependence, Independent) or of_the_weights(design) > 1 + 1e-9:
        return None
    if not is_overdispersed(design, fit):
        return np.inf
    return _freedom(design, fit) if _freedom(design, fit) < _FEW_DEGREES else None


def excess_of_deviance(design: Design, fit: Fit) -> float:
    """What the deviance of tallies exceeds a sum of squares by, because some rows expect few events."""
    here = _at(design, fit)
    family = family_of(design)
    mean = family.link.mean(here.eta)
    scarcer = np.minimum(mean, 1 - mean) if family.is_binary else mean
    is_sparse = design.sample.trials_of(design.rows) * scarcer < _WELL_FILLED
    return float(is_sparse @ (2 * here.losses * pearson(design) - _pearson_parts(design, here)))


class _CommonVariance(Independent):
    """Independent rows whose variance is `dispersion` over their weight, so that the usual errors hold."""

    def __init__(self, dispersion: float, freedom: float) -> None:
        self._dispersion = dispersion
        self._freedom = min(freedom, 1e9)  # a saved model holds no infinity here

    def has_enough(self, rows: int, coefficients: int) -> bool:
        return rows >= coefficients

    def sandwich(self, design: Design, mixing: np.ndarray, basis: np.ndarray, residual: np.ndarray) -> Sandwich:
        errors = np.linalg.norm(mixing, axis=1) * np.sqrt(self._dispersion) / design.y_norm
        return Sandwich(errors, np.full(len(errors), self._freedom), np.zeros(len(errors), bool))


def for_intervals(design: Design, fit: Fit, dependence: Dependence) -> Dependence:
    """What the intervals assume. Single trials keep the sandwich, which also guards against a wrong mean."""
    freedom = None if is_known(design) else common_freedom(design, fit, dependence)
    return dependence if freedom is None else _CommonVariance(max(dispersion(design, fit) or 1.0, 1.0), freedom)


def _at(design: Design, fit: Fit) -> Expansion:
    return Deviance.compact(design, fit.columns).expected(as_point(design, fit))


def _pearson_parts(design: Design, here: Expansion) -> np.ndarray:
    return np.asarray(here.pull**2 / here.curvature * pearson(design))


def _freedom(design: Design, fit: Fit) -> int:
    return design.freedom - int(np.count_nonzero(fit.beta))
