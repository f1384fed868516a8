"""Tests by the likelihood ratio, and their scale. Under separation they come from Firth's penalised likelihood."""

from collections.abc import Sequence

import numpy as np
from scipy import linalg, special

from regmodel.design.scaling import Design
from regmodel.inference.bootstrap import Test
from regmodel.inference.conditioning import Unit
from regmodel.inference.dependence import Dependence
from regmodel.inference.independent import Independent
from regmodel.inference.intervals import RobustFit
from regmodel.losses.glm.design_effects import sparse_design_effects
from regmodel.losses.glm.deviance import Deviance, as_point, level_start, pearson, working_design
from regmodel.losses.glm.dispersion import common_freedom, inflation
from regmodel.losses.glm.firth import Firth, firth_fit
from regmodel.losses.glm.fitting import fit_with_prior, free_fit
from regmodel.losses.glm.newton import FREE, estimated, evaluated
from regmodel.losses.glm.separation import separation
from regmodel.model.fit import Fit
from regmodel.numerics.information import has_enough_digits, inverse_from
from regmodel.numerics.sparse_matrix import weighted_gram

# Of one row's deviance, and of a likelihood ratio: a refit only estimates what a step of less would gain.
_TEST_TOLERANCE = 0.01
# In rows' deviances: the tolerance grows with the likelihood ratio only this far.
_DECISIVE_RISE = 50


def ratio_tests(design: Design, columns: np.ndarray, units: Sequence[Unit], dependence: Dependence) -> list[Test]:
    """Whether each unit lowers the deviance, given the other columns. Rules on coefficients have no say."""
    fit = free_fit(design, columns)
    places = [np.searchsorted(columns, unit.columns) for unit in units]
    held = [np.isin(np.arange(len(columns) + design.has_intercept), own) for own in places]
    if separation(design, fit) is None:
        rises = _rises(design, fit, held)
    else:
        fit = firth_fit(design, columns)
        firth = Firth.of(design, columns)
        x = as_point(design, fit)
        rises = [firth.maximum(x * ~own, own | firth.is_idle)[1] - fit.objective for own in held]
    counts = [np.count_nonzero(fit.beta[own]) for own in places]
    usual = inflation(design, fit)
    scales, freedoms = ratio_scales(design, fit, places, dependence)
    return [
        Test(
            ratio_p_value(2 * rise * pearson(design) / scale, int(count), freedom), None, scale / usual, freedom=freedom
        )
        for rise, count, scale, freedom in zip(rises, counts, scales, freedoms, strict=True)
    ]


def _rises(design: Design, fit: Fit, held: Sequence[np.ndarray]) -> list[float]:
    """How much the loss rises when each set of coefficients is held at 0. Refits start where Wald's test puts them."""
    likelihood = Deviance.compact(design, fit.columns)
    x = as_point(design, fit)
    covariance = _pseudo_inverse(weighted_gram(likelihood.matrix, likelihood.at(x).curvature))
    without_terms = fit_with_prior(design, fit.columns[:0]).objective
    rises = []
    for own in held:
        multiplier = _pseudo_inverse(covariance[own][:, own]) @ x[own]
        fewer = likelihood.holding(own, np.zeros(len(x)))
        start = evaluated(fewer, FREE, (x - covariance[:, own] @ multiplier)[~own])
        if not start.value < without_terms:
            start = evaluated(fewer, FREE, level_start(design, len(fit.columns))[~own])
        expected_rise = min(x[own] @ multiplier, start.value - fit.objective, _DECISIVE_RISE / design.n)
        tolerance = _TEST_TOLERANCE * (1 / design.n + expected_rise)
        rises.append(estimated(fewer, FREE, start, tolerance)[1] - fit.objective)
    return rises


def _pseudo_inverse(symmetric: np.ndarray) -> np.ndarray:
    """By a Cholesky factor where that has the digits, which takes a tenth of the time of the eigenvalues."""
    if len(symmetric):
        upper, failed = linalg.lapack.dpotrf(symmetric)
        if not failed and has_enough_digits(upper, symmetric.diagonal()):
            return inverse_from(upper)
    return np.asarray(linalg.pinvh(symmetric))


def ratio_p_value(statistic: float, count: int, freedom: float) -> float:
    """Of a likelihood ratio on `count` coefficients, whose scale was estimated with `freedom` degrees of freedom."""
    if count < 1 or statistic <= 0:
        return 1.0
    if freedom == np.inf:
        return float(special.chdtrc(count, statistic))
    return float(special.fdtrc(count, freedom, statistic / count))


def ratio_scales(
    design: Design, fit: Fit, places: Sequence[np.ndarray], dependence: Dependence
) -> tuple[np.ndarray, np.ndarray]:
    """What the likelihood ratio of each set of coefficients is divided by, and that figure's degrees of freedom.

    Unless the likelihood can be taken at its word, it is at least Rao and Scott's (1984) mean design effect.
    """
    usual = inflation(design, fit)
    freedom = common_freedom(design, fit, dependence)
    if not places or freedom is not None:
        return np.full(len(places), usual), np.full(len(places), freedom, float)
    found = sparse_design_effects(design, fit, places) if isinstance(dependence, Independent) else None
    effects, freedoms = found or _design_effects(design, fit, places, dependence)
    return np.maximum(effects, usual), freedoms


def _design_effects(
    design: Design, fit: Fit, places: Sequence[np.ndarray], dependence: Dependence
) -> tuple[np.ndarray, np.ndarray]:
    every = np.arange(len(fit.columns))
    working = working_design(Design(design.sample.narrowed(design.rows, fit.columns)), fit._replace(columns=every))
    return RobustFit(working.sample, working.rows, every, dependence).design_effects([own + 1 for own in places])
