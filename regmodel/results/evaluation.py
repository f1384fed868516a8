"""A model's scores on any table that has its target."""

import warnings
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np
import pandas as pd

from regmodel.design.absorbed import Absorbed
from regmodel.design.counted_rows import require_whole, shares_of_successes
from regmodel.design.exposures import new_offsets
from regmodel.design.frames import name_index
from regmodel.design.given import Given
from regmodel.design.outcomes import classes_of, require_possible
from regmodel.design.table import Table, replay_columns
from regmodel.design.target import transformed
from regmodel.design.terms import sources
from regmodel.design.values import known_spelling
from regmodel.design.vectors import new_weights, read_target, row_values, target_values
from regmodel.errors import RegmodelError, RegmodelWarning, listing
from regmodel.families.family import Family
from regmodel.families.level import recalibration
from regmodel.families.lookup import family_class
from regmodel.families.tweedie import Tweedie
from regmodel.inference.scoring import Roc, brier_score, calibration_error
from regmodel.results.fixed_effects import levels_in

if TYPE_CHECKING:
    from regmodel.results.model import Model


class _Scored(NamedTuple):
    """By row: the target, what the model's terms and offset add up to, the offset alone, and the weight."""

    y: np.ndarray
    fitted: np.ndarray
    offset: np.ndarray
    weights: np.ndarray

    def mean(self, values: np.ndarray) -> float:
        return float(np.average(values, weights=self.weights))


def evaluation(model: "Model", family: Family | None, given: Given, fitted: np.ndarray) -> pd.Series:
    """`fitted` is the model's linear predictor of X's rows. Its `family` is None once it has been saved."""
    X, y = given.X, given.y
    frame = model.read_rows(X)
    if y is None and model.target not in frame.columns:
        raise RegmodelError(f"The rows have no column {model.target!r}, which is the model's target. Give it as y.")
    _, column = read_target(y, frame, X, model.target if y is None else None)
    actual, (trials, frequency) = counted_outcomes(model, column, given, frame)
    weights = new_weights(1.0 if given.sample_weight is None else given.sample_weight, frame.index, X, y)
    offsets = new_offsets(model, given.offset, given.exposure, frame, X)
    counts = trials * frequency * (offsets > -np.inf)
    keep = _usable(model, actual, fitted, weights * counts)
    # As in a fit, only the ratios of the weights count.
    weights = (weights * counts)[keep] / np.average(weights[keep], weights=counts[keep])
    rows = _Scored(actual[keep], fitted[keep], offsets[keep], weights)
    table = replay_columns(frame, *sources(model.recipe))

    scores: dict[str, float] = {"rows": frequency[keep].sum()}
    if model.link:
        scores |= _of_a_family(model, family or _family_by_name(model), rows, frame.index[keep])
    else:
        scores |= _of_numbers(model, rows, table.take(keep), frame[keep])
    scores |= {f"drift({profile.source})": profile.drift(table, frequency) for profile in model.profiles}
    return pd.Series(scores.values(), name_index(list(scores)), float, name=model.target)


def counted_outcomes(
    model: "Model", column: pd.Series, given: Given, frame: pd.DataFrame
) -> tuple[np.ndarray, np.ndarray]:
    """The target on the scale of the predictions; and in two lines, the rows' trials and their frequencies."""
    actual, trials = _per_trial(model, actual_values(model, column), given.trials, frame, given.X)
    return actual, np.array([trials, _frequency(model, given.frequency, frame, given.X)])


def _per_trial(
    model: "Model", actual: np.ndarray, given: Any, frame: pd.DataFrame, X: Any
) -> tuple[np.ndarray, np.ndarray]:
    """The target as a share of each row's trials, and those. In a model that has none, each row is one."""
    if model.trials is None and given is not None:
        raise RegmodelError("This model was fitted without trials. Leave them out.")
    if model.trials is None:
        return actual, np.ones(len(actual))
    if given is None and model.trials not in frame.columns:
        raise RegmodelError(f"{model.target!r} counts successes, so a score needs their trials= (--trials).")
    is_known = np.isfinite(actual)
    trials = np.where(is_known, row_values(model.trials if given is None else given, "trials", frame, X), 0)
    shares = shares_of_successes(model.target, np.where(is_known, actual, 0), trials, frame.index)
    return np.where(is_known, shares, np.nan), trials


def _frequency(model: "Model", given: Any, frame: pd.DataFrame, X: Any) -> np.ndarray:
    if given is None:
        given = model.frequency if model.frequency in frame.columns else 1
    frequency = row_values(given, "frequency", frame, X)
    require_whole("frequency", frequency, frame.index)
    return frequency


def _family_by_name(model: "Model") -> Family:
    if model.power is not None:
        return Tweedie(model.power)
    found = family_class(model.loss)
    if found is None or found.link.name != model.link:
        raise RegmodelError(
            f"The scores rest on the deviance of the family {model.loss!r}, which no plugin provides here. Install its "
            "package, or give its file with --plugin. Predicting needs neither."
        )
    return found()


def actual_values(model: "Model", column: pd.Series) -> np.ndarray:
    """A target as numbers, with NaN where it is missing. A class is its place among the model's."""
    codes = dict(model.na_values)
    if not model.classes:
        return target_values(model.target, column, codes)
    found = classes_of(column, codes.get(model.target, ()))
    names = [known_spelling(name, model.classes) for name in found.names]
    unknown = [name for name in names if name not in model.classes]
    if unknown:
        raise RegmodelError(f"y has {listing(unknown)}, and the fit had {listing(model.classes)}. Use those labels.")
    return np.array([*map(model.classes.index, names), np.nan])[found.codes]  # the code of a missing value is -1


def _usable(model: "Model", actual: np.ndarray, fitted: np.ndarray, weights: np.ndarray) -> np.ndarray:
    is_known = np.isfinite(actual)
    keep = is_known & ~np.isnan(fitted) & (weights > 0)
    if not keep.any():
        raise RegmodelError(
            f"None of the {len(keep):,} rows has a value of {model.target!r}, a prediction and a weight above 0, so "
            "there is nothing to score. Give rows whose target is known, and whose levels the fit has seen."
        )
    if not is_known.all():
        note = f"{np.sum(~is_known):,} of {len(keep):,} rows have no value of {model.target!r}, and were not scored."
        note += " They count towards the drift." if model.profiles else ""
        warnings.warn(note, RegmodelWarning, stacklevel=4)
    return np.asarray(keep)


def _of_numbers(model: "Model", rows: _Scored, table: Table, frame: pd.DataFrame) -> dict[str, float]:
    """R² is on the scale that was fitted, and the errors are in the target's own units."""
    y, prediction = rows.y, rows.fitted
    if model.target_scale:
        y = transformed(rows.y, model.target_scale.function, model.target, table)
        prediction = model.target_scale.mean(rows.fitted)
    residuals = y - rows.fitted
    # The mean is taken about one of the values, so that a constant target has no variance at all.
    deviations = y - y[0] - rows.mean(y - y[0]) if model.fit_intercept else y
    scores = {"r2": _explained(rows.mean(residuals**2), rows.mean(deviations**2))}
    if model.absorbed:
        scores["within_r2"] = _within_r2(model, frame, y, residuals, rows)
    if model.wording.r2:
        of_the_median = np.median(np.abs(y - np.median(y) * model.fit_intercept))
        scores["robust_r2"] = _explained(np.median(np.abs(residuals)) ** 2, of_the_median**2)
    errors = rows.y - prediction
    scores |= {"rmse": np.sqrt(rows.mean(errors**2)), "mae": rows.mean(np.abs(errors))}
    return scores | {"actual": rows.mean(rows.y), "predicted": rows.mean(prediction)}


def _within_r2(model: "Model", frame: pd.DataFrame, y: np.ndarray, residuals: np.ndarray, rows: _Scored) -> float:
    """Of what is left once these rows' own effects are removed."""
    factors = {factor.source: levels_in(frame, factor.source).with_missing_as("") for factor in model.absorbed}
    absorbed = Absorbed(factors, rows.weights)
    if not absorbed.within(y).any():
        return np.nan
    left_of_residuals, left_of_y = map(absorbed.demeaner.residuals, (residuals, y - rows.mean(y)))
    return _explained(rows.mean(left_of_residuals**2), rows.mean(left_of_y**2))


def _of_a_family(model: "Model", family: Family, rows: _Scored, index: pd.Index) -> dict[str, float]:
    require_possible(family, model.target, rows.y, index)
    y, weights = rows.y, rows.weights
    mean = family.link.mean(rows.fitted)
    deviance = _deviance(family, rows, rows.fitted)
    level = recalibration(family, y, weights, rows.offset)[0] if model.fit_intercept else 0.0
    scores = {"r2": _explained(deviance, _deviance(family, rows, rows.offset + level)), "deviance": deviance}
    if family.is_binary:
        curve = Roc.of(y, rows.fitted, weights)
        scores |= {"auc": curve.auc if curve else np.nan, "ks": curve.ks if curve else np.nan}
        scores["brier"] = brier_score(y, mean, weights)
    return scores | {
        "actual": rows.mean(y),
        "predicted": rows.mean(mean),
        "calibration_intercept": recalibration(family, y, weights, rows.fitted)[0],
        "calibration_slope": 1 + recalibration(family, y, weights, rows.fitted, rows.fitted - rows.offset)[1],
        "calibration_error": calibration_error(y, mean, weights),
    }


def _deviance(family: Family, rows: _Scored, eta: np.ndarray) -> float:
    return float(2 * rows.weights @ family.moments(rows.y, eta).loss)


def _explained(loss: float, of_baseline: float) -> float:
    return float(1 - loss / of_baseline) if of_baseline > 0 else np.nan
