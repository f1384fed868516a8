"""A model's scores on any table that has its target."""

import warnings
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np
import pandas as pd

from regmodel.design.absorbed import Absorbed
from regmodel.design.frames import name_index
from regmodel.design.links import LINKS, Link
from regmodel.design.outcomes import classes_of
from regmodel.design.table import Table, replay_columns
from regmodel.design.target import transformed
from regmodel.design.terms import sources
from regmodel.design.values import known_spelling
from regmodel.design.vectors import new_offset, new_weights, read_target, target_values
from regmodel.errors import RegmodelError, RegmodelWarning, listing
from regmodel.inference.scoring import Roc, brier_score, calibration_error, recalibration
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


def evaluation(model: "Model", X: Any, y: Any, sample_weight: Any, fitted: np.ndarray, offset: Any) -> pd.Series:
    """`fitted` is the model's linear predictor of X's rows."""
    frame = model.read_rows(X)
    if y is None and model.target not in frame.columns:
        raise RegmodelError(f"The rows have no column {model.target!r}, which is the model's target. Give it as y.")
    _, column = read_target(y, frame, X, model.target if y is None else None)
    actual = actual_values(model, column)
    weights = new_weights(1.0 if sample_weight is None else sample_weight, frame.index, X, y)
    offsets = np.zeros(len(frame)) if model.offset is None else new_offset(model.offset, offset, frame, X)
    keep = _usable(model, actual, fitted, weights)
    rows = _Scored(actual[keep], fitted[keep], offsets[keep], weights[keep])
    table = replay_columns(frame, *sources(model.recipe))

    scores: dict[str, float] = {"rows": len(rows.y)}
    if model.link:
        scores |= _of_a_link(model, rows, table.take(keep))
    else:
        scores |= _of_numbers(model, rows, table.take(keep), frame[keep])
    scores |= {f"drift({profile.source})": profile.drift(table) for profile in model.profiles}
    return pd.Series(scores.values(), name_index(list(scores)), float, name=model.target)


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


def _of_a_link(model: "Model", rows: _Scored, table: Table) -> dict[str, float]:
    link = LINKS[model.link]
    if (rows.y < 0).any():
        first = int(np.argmin(rows.y))
        raise RegmodelError(
            f"{model.target!r} is a count, and {table.row_name(first)} has {rows.y[first]:g}. Correct it."
        )
    mean = link.mean(rows.fitted)
    deviance = _deviance(link, rows, rows.fitted)
    level = recalibration(link, rows.y, rows.weights, rows.offset)[0] if model.fit_intercept else 0.0
    scores = {"r2": _explained(deviance, _deviance(link, rows, rows.offset + level)), "deviance": deviance}
    if model.classes:
        curve = Roc.of(rows.y, rows.fitted, rows.weights)
        scores |= {"auc": curve.auc if curve else np.nan, "ks": curve.ks if curve else np.nan}
        scores["brier"] = brier_score(rows.y, mean, rows.weights)
    return scores | {
        "actual": rows.mean(rows.y),
        "predicted": rows.mean(mean),
        "calibration_intercept": recalibration(link, rows.y, rows.weights, rows.fitted)[0],
        "calibration_slope": 1 + recalibration(link, rows.y, rows.weights, rows.fitted, rows.fitted - rows.offset)[1],
        "calibration_error": calibration_error(rows.y, mean, rows.weights),
    }


def _deviance(link: Link, rows: _Scored, eta: np.ndarray) -> float:
    return float(2 * rows.weights @ link.moments(rows.y, eta).loss)


def _explained(loss: float, of_baseline: float) -> float:
    return float(1 - loss / of_baseline) if of_baseline > 0 else np.nan
