"""Estimates and their intervals: Wald's robust ones, or under separation the profiles of Firth's likelihood."""

import numpy as np
from scipy import linalg, special

from regmodel.design.sample import Sample
from regmodel.design.scaling import Design
from regmodel.inference.dependence import Dependence
from regmodel.inference.estimates import INTERCEPT, Estimate
from regmodel.inference.intervals import LEVEL, robust_estimates
from regmodel.inference.restriction import Restriction
from regmodel.losses.glm.deviance import (
    as_point,
    intercept_contrast,
    intercept_unit,
    pearson,
    working_design,
)
from regmodel.losses.glm.dispersion import for_intervals
from regmodel.losses.glm.firth import Firth, firth_fit
from regmodel.losses.glm.fitting import free_fit
from regmodel.losses.glm.inference import ratio_p_value, ratio_scales
from regmodel.losses.glm.profile import Profile
from regmodel.losses.glm.separation import separation
from regmodel.model.fit import Fit


def estimates(
    sample: Sample, rows: np.ndarray, columns: np.ndarray, dependence: Dependence, is_penalised: bool
) -> tuple[Estimate, ...]:
    """With robust intervals. Under separation they are Firth's if `is_penalised`, and else of the other rows."""
    names = [sample.columns[column] for column in columns]
    if sample.has_intercept:
        names.insert(0, INTERCEPT)
    if len(rows) < len(names):
        return robust_estimates(sample, rows, columns, dependence)  # which says that they are too few
    design = Design(sample.narrowed(rows, columns))
    every = np.arange(len(columns))
    if np.ptp(design.sample.y) == 0 and (design.sample.trials is None or not design.sample.count_events(design.rows)):
        return tuple(Estimate(name, reason="these rows all have the same outcome") for name in names)
    fit = free_fit(design, every)
    if is_penalised and separation(design, fit) is not None:
        return _profile_estimates(design, firth_fit(design, every), dependence)
    return _wald_estimates(design, fit, dependence)


def restricted_estimates(
    sample: Sample,
    rows: np.ndarray,
    columns: np.ndarray,
    dependence: Dependence,
    restriction: Restriction,
    is_firth: bool,
) -> tuple[Estimate, ...]:
    """Those of the fit that `restriction` holds, with intervals in the directions that it leaves free."""
    design = Design(sample.narrowed(rows, columns))
    level = restriction.intercept + design.mean @ restriction.slopes
    fit = Fit(np.arange(len(columns)), restriction.slopes / design.unit, offset=design.offset_for(level))
    return (_profile_estimates if is_firth else _wald_estimates)(design, fit, dependence, restriction)


def _wald_estimates(
    design: Design, fit: Fit, dependence: Dependence, restriction: Restriction | None = None
) -> tuple[Estimate, ...]:
    """Of a fit of all the design's columns: those of the weighted least squares that Newton's method makes of it.

    So the sandwich's fits without a row or a group are each one Newton step from this fit. Separated rows have no part.
    """
    working = working_design(design, fit).sample
    dependence = for_intervals(design, fit, dependence)
    found = separation(design, fit)
    if found is None:
        return robust_estimates(working, design.rows, fit.columns, dependence, restriction)
    finite = robust_estimates(working, design.rows[~found.rows], fit.columns, dependence, restriction)
    is_infinite = np.isin(fit.columns, found.columns).tolist()
    if design.has_intercept:
        is_infinite.insert(0, found.moves_intercept)
    return tuple(
        Estimate(estimate.name, reason="it is infinite") if infinite else estimate
        for infinite, estimate in zip(is_infinite, finite, strict=True)
    )


def _profile_estimates(
    design: Design, fit: Fit, dependence: Dependence, restriction: Restriction | None = None
) -> tuple[Estimate, ...]:
    """Of Firth's fit of all the design's columns. An interval holds what the penalised ratio does not reject."""
    firth = Firth.of(design, fit.columns)
    x = as_point(design, fit)
    working = working_design(design, fit).sample
    usual = robust_estimates(working, design.rows, fit.columns, for_intervals(design, fit, dependence), restriction)
    places = fit.columns.tolist()
    if design.has_intercept:
        places.insert(0, -1)  # it is listed first, and is the last entry of x
    scales, freedoms = ratio_scales(design, fit, [np.array([place]) for place in places], dependence)
    held = _held_sums(design, firth, restriction)
    is_convex = _has_one_maximum(design, firth, fit.columns)
    slopes, intercept = fit.in_units(design)
    coefficients = [*slopes.tolist(), intercept]
    found = []
    for place, plain, scale, freedom in zip(places, usual, scales.tolist(), freedoms.tolist(), strict=True):
        if plain.coef is None or (restriction and place >= 0 and restriction.is_fixed[place]):
            found.append(plain)
            continue
        contrast, unit = _contrast(design, place)
        profile = Profile(firth, x, contrast, held, 2 * pearson(design) / scale, is_convex)
        critical = float(special.stdtrit(min(freedom, 1e9), (1 + LEVEL) / 2))
        lower = profile.end(-critical) * unit
        upper = profile.end(critical) * unit
        p_value = ratio_p_value(profile.ratio_at_zero(), 1, freedom)
        if place >= 0 and p_value < 1 - LEVEL and restriction is None and _adds_nothing(design, fit.columns, place):
            reason = "the other columns predict its rows exactly without it"
            found.append(Estimate(plain.name, coefficients[place], reason=reason))
        else:
            found.append(Estimate(plain.name, coefficients[place], profile.error * unit, lower, upper, p_value))
    return tuple(found)


def _adds_nothing(design: Design, columns: np.ndarray, column: int) -> bool:
    """Whether the same rows are separated without a column that only they inform.

    The rows then say nothing of its coefficient, and only Firth's penalty can make it look significant.
    """
    found = separation(design, free_fit(design, columns))
    if found is None or column not in found.columns:
        return False
    without = separation(design, free_fit(design, columns[columns != column]))
    return without is not None and np.array_equal(without.rows, found.rows)


def _has_one_maximum(design: Design, firth: Firth, columns: np.ndarray) -> bool:
    """Whether the profiles can do with the nearest maximum. Under complete separation they never can."""
    found = separation(design, free_fit(design, columns))
    if found is not None and found.rows.all():
        return False
    return firth.looks_convex(as_point(design, firth_fit(design, columns)), firth.is_idle)


def _held_sums(design: Design, firth: Firth, restriction: Restriction | None) -> np.ndarray:
    """The weighted sums of x that a profile keeps: those that the rules hold, and the entries of redundant columns."""
    held = np.eye(len(firth.is_idle))[firth.is_idle]
    if restriction is None:
        return held
    directions = restriction.scaled_directions(design)
    across = np.eye(len(directions)) - directions @ directions.T
    held = np.vstack([held, np.pad(across, ((0, 0), (0, int(design.has_intercept))))])
    return np.asarray(linalg.orth(held.T, rcond=1e-8).T)


def _contrast(design: Design, place: int) -> tuple[np.ndarray, float]:
    """A coefficient in the data's units is unit * contrast @ x. The intercept has the place -1."""
    if place < 0:
        return intercept_contrast(design, np.arange(len(design.columns))), intercept_unit(design)
    contrast = np.zeros(len(design.columns) + design.has_intercept)
    contrast[place] = 1
    return contrast, float(design.unit[place])
