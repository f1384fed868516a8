"""Whether the test rows contradict a model: in the effect of some term, in its level, or in its score as a whole.

A term's *effect* is what it adds to each row's prediction. That is one column, for a factor or a curve as for a
slope. When the test rows are refitted on the effects, each gets a *multiplier*: 1 if the effect holds there, 0 if it
is gone, and less if it is reversed. Below 1/2, the term does those rows more harm than good.
"""

import numpy as np
from scipy import special

from regmodel.design.sample import Sample
from regmodel.design.scaling import Design
from regmodel.design.values import level_name
from regmodel.errors import listing
from regmodel.inference.dependence import Dependence
from regmodel.inference.estimates import Estimate
from regmodel.model.fit import Fit
from regmodel.model.loss import Loss
from regmodel.results.model import Model

# For all the terms together, and again for the level and for the score.
_LEVEL = 0.01
# Below this, the test rows would be predicted better without the term.
_HARMFUL_MULTIPLIER = 0.5
# In standard deviations of the residuals. A shift of the level this large adds a quarter to the squared error.
_NOTABLE_SHIFT = 0.5
# A score has collapsed if it has lost this much, or half of what it was.
_COLLAPSE = 0.2
# Independent rows or groups. With fewer, a t test has next to no degrees of freedom.
_FEWEST_UNITS = 3


def contradiction_notes(
    model: Model, loss: Loss, dependence: Dependence, design: Design, fit: Fit, test: np.ndarray, outliers: np.ndarray
) -> list[str]:
    """`fit` is the model's on `design`, which lacks the `test` rows. `outliers` marks the rows that it flags."""
    if not model.terms or model.test_r2 is None:
        return []
    # Outliers are a minority. Where most of the test rows are flagged, it is the model that is out.
    if outliers[test].mean() < 0.5:
        test = test[~outliers[test]]
    expected = model.r2 if model.validation_r2 is None else model.validation_r2
    floor = expected - np.clip(expected / 2, 0, _COLLAPSE)
    has_collapsed = model.test_r2 < floor and _is_surely_below(floor, loss, dependence, design, fit, test)

    effects = _effects(design, fit, test)
    failed = []
    if has_collapsed or _rough_multipliers(effects, fit.in_units(design)[1]).min() < _HARMFUL_MULTIPLIER:
        failed = _failed_terms(effects, loss, dependence, design, fit)
    shift = None if failed else _shift(dependence, design, fit, test)
    if failed:
        finding = _of_terms(failed)
    elif shift is not None:
        finding = _of_level(shift, design.sample)
    elif has_collapsed:
        finding = "it predicts them far worse than the other rows, and no one term explains that"
    else:
        return []

    source = "on all rows" if model.validation_r2 is None else "in validation"
    scores = f"Test {model.wording.measure} is {model.test_r2:.3f}, against {expected:.3f} {source}."
    if dependence.timeline(design.sample) is None or test[0] < design.rows[-1]:
        advice = "Find out how the test rows differ before you rely on the model."
    else:
        advice = "The test rows are the latest, so find out what changed before you predict with the model."
    return [f"The test rows contradict the model: {finding}. {scores} {advice}"]


def _effects(design: Design, fit: Fit, rows: np.ndarray) -> Sample:
    """Some rows, with one column for each term of the fit: its effect."""
    slopes, _ = fit.in_units(design)
    owners, starts = np.unique(design.column_term[fit.columns], return_index=True)
    names = [design.terms[owner].name for owner in owners]
    effects = np.add.reduceat(design.sample.gather(rows, fit.columns).T * slopes, starts, axis=1)
    return design.sample.taking(rows).with_columns(effects, names)


def _rough_multipliers(effects: Sample, intercept: float) -> np.ndarray:
    """One Newton step from multipliers of 1. It costs next to nothing, and spares most fits the refit."""
    rows = np.arange(len(effects.y))
    effects = effects if effects.family else effects.whitened(rows)
    fitted = intercept + effects.matrix.sum(axis=1)
    pull, information = effects.y - fitted, np.ones(len(rows))
    if effects.family:
        _, pull, information = effects.family.moments(effects.y, fitted + effects.offset_of(rows))
    weights = effects.weights_of(rows)
    curvature = weights * information
    matrix = effects.matrix
    if effects.has_intercept and curvature.any():
        matrix = matrix - np.average(matrix, axis=0, weights=curvature)
    gradient = (weights * pull) @ matrix
    return np.asarray(1 + np.linalg.lstsq(matrix.T * curvature @ matrix, gradient, rcond=None)[0])


def _multipliers(effects: Sample, loss: Loss, dependence: Dependence) -> tuple[Estimate, ...]:
    """The refit of the rows on their effects, without its intercept."""
    estimates = loss.reporting.estimates(effects, np.arange(len(effects.y)), np.arange(len(effects.terms)), dependence)
    return estimates[1:] if effects.has_intercept else estimates


def _failed_terms(effects: Sample, loss: Loss, dependence: Dependence, design: Design, fit: Fit) -> list[Estimate]:
    """The multipliers that are surely below 1/2, with Bonferroni's allowance for the number of terms."""
    level = _LEVEL / len(effects.terms)
    tested = _multipliers(effects, loss, dependence)
    if all(_upper_bound(multiplier, level) >= _HARMFUL_MULTIPLIER for multiplier in tested):
        return []
    # A robust loss is confirmed by least squares, which may give less than 1 even on the fitting rows.
    fitted = _multipliers(_effects(design, fit, design.rows), loss, dependence)
    return [
        multiplier
        for multiplier, usual in zip(tested, fitted, strict=True)
        if _upper_bound(multiplier, level) < _HARMFUL_MULTIPLIER * min(usual.coef or 1.0, 1.0)
    ]


def _upper_bound(estimate: Estimate, level: float) -> float:
    """The one-sided confidence bound that the coefficient exceeds with the chance `level`."""
    if estimate.coef is None or estimate.std_error is None:
        return np.inf
    quantile = special.stdtrit(estimate.freedom, level) if estimate.freedom else special.ndtri(level)
    return float(estimate.coef - quantile * estimate.std_error)


def _shift(dependence: Dependence, design: Design, fit: Fit, test: np.ndarray) -> float | None:
    """The mean error on the test rows, if it is surely notable."""
    sample = design.sample

    def errors(rows: np.ndarray) -> np.ndarray:
        return sample.y[rows] - sample.mean_at(rows, fit.forecast(design, rows))

    weights = sample.weights_of(test)
    test_errors = errors(test)
    shift = float(np.average(test_errors, weights=weights))
    variance = np.average(errors(design.rows) ** 2, weights=sample.weights_of(design.rows))
    excess = weights * (np.sign(shift) * test_errors - _NOTABLE_SHIFT * np.sqrt(variance))
    return shift if _is_surely_positive(excess, sample, test, dependence, power=1) else None


def _is_surely_below(
    floor: float, loss: Loss, dependence: Dependence, design: Design, fit: Fit, test: np.ndarray
) -> bool:
    """Whether the test score is below `floor` beyond chance, and the errors have grown.

    A score also falls where the test rows just vary less in the terms, and that is no fault of the model.
    """
    sample = design.sample
    losses = loss.row_losses(design, test, fit.forecast(design, test))
    baseline = loss.row_losses(design, test, loss.reporting.baseline(design, test))
    if not _is_surely_positive(losses - (1 - floor) * baseline, sample, test, dependence, power=2):
        return False
    fitting_losses = loss.row_losses(design, design.rows, fit.forecast(design, design.rows))
    return _is_surely_positive(losses - fitting_losses.mean(), sample, test, dependence, power=2)


def _is_surely_positive(
    values: np.ndarray, sample: Sample, rows: np.ndarray, dependence: Dependence, power: int
) -> bool:
    """A t test of the mean of one value a row, in which a group counts once and neighbours in time count for less.

    The values grow with the errors to this `power`.
    """
    labels = dependence.labels(sample, rows)
    totals = values if labels is None else np.bincount(labels, values)
    units = len(totals) * dependence.serial_share(sample, power, totals)
    if units < _FEWEST_UNITS:
        return False
    error = totals.std(ddof=1) / np.sqrt(units)
    return bool(totals.mean() > special.stdtrit(units - 1, 1 - _LEVEL) * error)


def _of_terms(failed: list[Estimate]) -> str:
    reversed_terms = [multiplier.name for multiplier in failed if (multiplier.upper or 0.0) < 0]
    faded_terms = [multiplier.name for multiplier in failed if multiplier.name not in reversed_terms]
    findings = []
    for names, state in ((reversed_terms, "reversed"), (faded_terms, "much weaker, or gone")):
        if len(names) == 1:
            findings.append(f"the effect of {listing(names)} is {state}")
        elif names:
            findings.append(f"the effects of {listing(names)} are {state}")
    return f"on them {', and '.join(findings)}"


def _of_level(shift: float, sample: Sample) -> str:
    target = repr(sample.target_title)
    if sample.classes:
        target = f"the share with {sample.target} = {level_name(sample.classes[1])}"
    return f"on them {target} lies {abs(shift):.3g} {'above' if shift > 0 else 'below'} the prediction, on average"
