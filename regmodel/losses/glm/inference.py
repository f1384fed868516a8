"""Tests by the likelihood ratio, and intervals. Under separation both come from Firth's penalised likelihood."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np
from scipy import linalg, special

from regmodel.design.sample import Sample
from regmodel.design.scaling import Design
from regmodel.inference.bootstrap import Test
from regmodel.inference.conditioning import Unit
from regmodel.inference.dependence import Dependence
from regmodel.inference.intervals import INTERCEPT, LEVEL, Estimate, RobustFit, robust_estimates
from regmodel.losses.fit import Fit
from regmodel.losses.glm.firth import Firth, firth_fit
from regmodel.losses.glm.fitting import free_fit, steadied_fit
from regmodel.losses.glm.likelihood import Likelihood, as_point, level_start, pearson, working_design
from regmodel.losses.glm.newton import FREE, estimated, evaluated
from regmodel.losses.glm.separation import Separation, separation

_MOST_TRIALS = 40
# Of one row's deviance, and of a likelihood ratio: a refit only estimates what a step of less would gain.
_TEST_TOLERANCE = 0.01


def inflation(design: Design, fit: Fit) -> float:
    """By how much the deviance that a column of noise removes exceeds chi-squared: var(score) / information.

    That allows for overdispersion, and makes only the ratios of the weights count.
    """
    likelihood, weights = Likelihood.of(design, fit.columns), design.shares * design.total_weight
    if likelihood.link.is_binary:
        return float(weights @ weights / design.total_weight)
    here, freedom = likelihood.at(as_point(design, fit)), max(design.freedom - int(np.count_nonzero(fit.beta)), 1)
    return max(float(here.pull @ here.pull / here.curvature.sum()) * design.n / freedom, 1e-12) * pearson(design)


def dispersion(design: Design, fit: Fit) -> float | None:
    """Pearson's statistic over its degrees of freedom, for counts."""
    likelihood, freedom = Likelihood.of(design, fit.columns), design.freedom - np.count_nonzero(fit.beta)
    if likelihood.link.is_binary or freedom < 1:
        return None
    here = likelihood.at(as_point(design, fit))
    return float(np.sum(here.pull**2 / here.curvature) * pearson(design) / freedom)


def ratio_tests(design: Design, columns: np.ndarray, units: Sequence[Unit], dependence: Dependence) -> list[Test]:
    """Whether each unit lowers the deviance, given the other columns. Rules on coefficients have no say."""
    fit, places = free_fit(design, columns), [np.searchsorted(columns, unit.columns) for unit in units]
    held = [np.isin(np.arange(len(columns) + design.has_intercept), own) for own in places]
    if separation(design, fit) is None:
        rises = _rises(design, fit, held)
    else:
        fit, firth = firth_fit(design, columns), Firth.of(design, columns)
        rises = [firth.maximum(as_point(design, fit) * ~own, own | firth.is_idle)[1] - fit.objective for own in held]
    counts = [np.count_nonzero(fit.beta[own]) for own in places]
    usual = inflation(design, fit) * design.n / dependence.count(design.sample, design.rows)
    scales, freedoms = _scales(design, fit, places, dependence)
    return [
        Test(_p_value(2 * rise * pearson(design) / scale, int(count), freedom), None, scale / usual)
        for rise, count, scale, freedom in zip(rises, counts, scales, freedoms, strict=True)
    ]


def _rises(design: Design, fit: Fit, held: Sequence[np.ndarray]) -> list[float]:
    """Of the loss, when each set of coefficients is held at 0. Each refit starts where Wald's test would put it."""
    likelihood, x, rises = Likelihood.of(design, fit.columns), as_point(design, fit), []
    covariance = linalg.pinvh(likelihood.matrix * likelihood.at(x).curvature @ likelihood.matrix.T)
    for own in held:
        multiplier, fewer = (
            np.linalg.lstsq(covariance[own][:, own], x[own], rcond=None)[0],
            likelihood.holding(own, 0 * x),
        )
        start = evaluated(fewer, FREE, (x - covariance[:, own] @ multiplier)[~own])
        if not start.value < steadied_fit(design, fit.columns[:0]).objective:
            start = evaluated(fewer, FREE, level_start(design, len(fit.columns))[~own])
        tolerance = _TEST_TOLERANCE * (
            1 / design.n + min(x[own] @ multiplier, start.value - fit.objective, 50 / design.n)
        )
        rises.append(estimated(fewer, FREE, start, tolerance)[1] - fit.objective)
    return rises


def _p_value(statistic: float, count: int, freedom: float) -> float:
    if count < 1 or statistic <= 0:
        return 1.0
    return float(
        special.chdtrc(count, statistic) if freedom == np.inf else special.fdtrc(count, freedom, statistic / count)
    )


def _scales(
    design: Design, fit: Fit, places: Sequence[np.ndarray], dependence: Dependence
) -> tuple[np.ndarray, np.ndarray]:
    """What the likelihood ratio of each set of coefficients is divided by, and that figure's degrees of freedom.

    Unless the likelihood can be taken at its word, it is at least Rao and Scott's (1984) mean design effect.
    """
    usual = inflation(design, fit)
    if not places or (design.sample.classes and design.weights is None and design.sample.groups is None):
        return np.full(len(places), usual), np.full(len(places), np.inf)
    working = working_design(
        Design(design.sample.narrowed(design.rows, fit.columns)), fit._replace(columns=np.arange(len(fit.columns)))
    )
    robust = RobustFit(working.sample, working.rows, np.arange(len(fit.columns)), dependence)
    effects, freedoms = robust.design_effects([own + 1 for own in places])
    return np.maximum(effects, usual), freedoms


def estimates(
    sample: Sample, rows: np.ndarray, columns: np.ndarray, dependence: Dependence, is_penalised: bool
) -> tuple[Estimate, ...]:
    """With robust intervals. Under separation they are Firth's if `is_penalised`, and else of the other rows."""
    names = [INTERCEPT] * sample.has_intercept + [sample.columns[column] for column in columns]
    if len(rows) <= len(names):
        return robust_estimates(sample, rows, columns, dependence)  # which says that they are too few
    design, every = Design(sample.narrowed(rows, columns)), np.arange(len(columns))
    if np.ptp(design.sample.y) == 0:
        return tuple(Estimate(name, reason="these rows all have the same outcome") for name in names)
    fit = free_fit(design, every)
    if (found := separation(design, fit)) is None:
        return robust_estimates(working_design(design, fit).sample, design.rows, every, dependence)
    return (
        _profiled(design, names, dependence) if is_penalised else _of_the_overlap(design, fit, found, names, dependence)
    )


def _of_the_overlap(
    design: Design, fit: Fit, found: Separation, names: list[str], dependence: Dependence
) -> tuple[Estimate, ...]:
    finite = robust_estimates(working_design(design, fit).sample, design.rows[~found.rows], fit.columns, dependence)
    is_infinite = [found.moves_intercept] * design.has_intercept + np.isin(fit.columns, found.columns).tolist()
    return tuple(
        Estimate(name, reason="it is infinite") if infinite else estimate
        for name, infinite, estimate in zip(names, is_infinite, finite, strict=True)
    )


def _profiled(design: Design, names: list[str], dependence: Dependence) -> tuple[Estimate, ...]:
    """Each interval holds the values that the penalised likelihood ratio does not reject (Heinze and Schemper 2002)."""
    every = np.arange(len(design.columns))
    fit, firth = firth_fit(design, every), Firth.of(design, every)
    usual = robust_estimates(working_design(design, fit).sample, design.rows, every, dependence)
    (slopes, intercept), x = fit.in_units(design), as_point(design, fit)
    places = [-1] * design.has_intercept + every.tolist()
    scales, freedoms = _scales(design, fit, [np.array([place]) for place in places], dependence)
    found = []
    for name, place, plain, scale, freedom in zip(
        names, places, usual, scales.tolist(), freedoms.tolist(), strict=True
    ):
        if plain.coef is None:
            found.append(plain)
            continue
        coef, unit = (slopes[place], design.unit[place]) if place >= 0 else (intercept, firth.likelihood.matrix[-1, 0])
        own, start = (firth, x) if place >= 0 else (_uncentred(design, firth), np.append(x[:-1], intercept / unit))
        profile = _Profile(own, start, place, 2 * pearson(design) / scale)
        reach = float(special.stdtrit(min(freedom, 1e9), (1 + LEVEL) / 2))
        lower, upper = (profile.end(sign * reach) * unit for sign in (-1, 1))
        p_value = _p_value(profile.distance(0.0) ** 2, 1, freedom)
        found.append(Estimate(name, float(coef), profile.error * float(unit), lower, upper, p_value))
    return tuple(found)


def _uncentred(design: Design, firth: Firth) -> Firth:
    """With the intercept at 0 of every column, and not at their means."""
    shift = np.eye(len(firth.basis))
    shift[-1, :-1] = design.mean * design.unit / firth.likelihood.matrix[-1, 0]
    likelihood = replace(firth.likelihood, matrix=shift.T @ firth.likelihood.matrix)
    return replace(firth, likelihood=likelihood, basis=np.linalg.solve(shift, firth.basis))


class _Profile:
    """The penalised loss along one entry of x, with the others at their best. `scale` makes its rise chi-squared."""

    def __init__(self, firth: Firth, x: np.ndarray, place: int, scale: float) -> None:
        self._firth, self._place, self._scale = firth, place, scale
        self._is_held = firth.is_idle
        self._x, self._least = firth.maximum(x, self._is_held)
        self._is_held[place] = True
        weighted = firth.basis.T @ firth.likelihood.matrix * np.sqrt(firth.likelihood.at(self._x).curvature)
        covariance = firth.basis @ np.linalg.solve(weighted @ weighted.T, firth.basis[place])
        self._along, self.error = covariance / covariance[place], float(np.sqrt(2 * covariance[place] / scale))

    def distance(self, value: float) -> float:
        """The root of the likelihood ratio."""
        x = self._x + self._along * (value - self._x[self._place])
        return float(np.sqrt(max(self._firth.maximum(x, self._is_held)[1] - self._least, 0) * self._scale))

    def end(self, reach: float) -> float:
        """Where the signed root is `reach`. The root is nearly straight, so secants find it in a few trials."""
        centre, (near, low), far = float(self._x[self._place]), (0.0, 0.0), reach * self.error
        for _ in range(_MOST_TRIALS):
            high = self.distance(centre + far)
            if abs(high - abs(reach)) < 1e-3 or high == low:
                break
            guess = far + (far - near) * (abs(reach) - high) / (high - low)
            near, low, far = far, high, far * float(np.clip(guess / far, 0.3, 3))
        return centre + far
