"""The first model's residuals and leverages, as plain data for the charts."""

from typing import Any

import numpy as np
from scipy import special

from regmodel.design.scaling import Design, row_chunks
from regmodel.inference.independent import LEAST_RESIDUAL_SHARE
from regmodel.numerics.tolerances import EXACT_RSS
from regmodel.report.formatting import scale_title
from regmodel.results.model import Model, without_intervals
from regmodel.results.saved import plain
from regmodel.selection.job import Job
from regmodel.selection.result import FitResult

# A chart of a large table has so many rows at even steps, and so many of the most extreme by each measure.
_EVEN_POINTS = 1200
_EXTREME_POINTS = 100


def residual_data(result: FitResult, job: Job) -> dict[str, Any]:
    """The fitted rows' residuals e, times the root of any weight, their leverage h, and e / (s sqrt(1 - h)).

    An outlier has no part in the fit, so its residual has the variance of a prediction: 1 + h stands for 1 - h.
    """
    setup, model = job.setup, result.models[0]
    design, _ = setup.loss.reporting.linearised(*job.shown)
    sample = design.sample
    rows = np.arange(len(sample.y)) if model.fitting_rows else setup.split.fitting
    is_outlier = ~np.isin(rows, design.rows, kind="table")
    fitted = _fitted(model, design, rows)
    fitted += sample.absorbed_part(rows, sample.y[rows] - fitted)
    residual = (sample.y[rows] - fitted) * np.sqrt(sample.weights_of(rows))
    leverage, rank = _leverage(design, rows)
    freedom = design.freedom + design.has_intercept - rank
    rss = float(np.sum(residual[~is_outlier] ** 2))
    is_exact = result.is_exact or design.y_is_constant or rss <= EXACT_RSS * design.y_norm**2 or freedom <= 0

    variance_share = np.where(is_outlier, 1 + leverage, 1 - leverage)
    has_variance = variance_share > LEAST_RESIDUAL_SHARE
    standardised = np.full(len(rows), np.nan)
    cook = np.zeros(len(rows))
    if not is_exact:
        share = variance_share[has_variance]
        standardised[has_variance] = residual[has_variance] / np.sqrt(share * rss / freedom)
        cook[has_variance] = standardised[has_variance] ** 2 * leverage[has_variance] / (max(rank, 1) * share)

    timeline = setup.dependence.timeline(sample)
    series = {
        "fitted": fitted,
        "residual": np.where(is_exact & ~is_outlier, 0.0, residual),
        "standardised": standardised,
        "quantile": _normal_quantiles(standardised),
        "leverage": leverage,
        "cook": cook,
        "outlier": is_outlier,
        "time": np.full(len(rows), np.nan) if timeline is None else timeline.values[rows],
    }
    shown = _thinned(len(rows), [standardised, -standardised, fitted, -fitted, leverage, cook, abs(residual)])
    return plain(
        {
            **{name: values[shown].tolist() for name, values in series.items()},
            "labels": [str(label) for label in sample.table.index[rows[shown]]],
            "rows": len(rows),
            "rank": max(rank, 1),
            "target": scale_title(without_intervals(model).to_dict()),
            "is_pearson": bool(model.link),
            "weighted": sample.weights is not None,
            "exact": is_exact,
            "time_name": model.rows.time,
            "is_dated": timeline is not None and timeline.is_dated,
            "undefined": np.sum(~has_variance),
            "outliers": is_outlier.sum(),
        }
    )


def _fitted(model: Model, design: Design, rows: np.ndarray) -> np.ndarray:
    """`design` has just the model's columns."""
    coefficients = np.array(model.coefficients)
    sums = [coefficients @ design.sample.gather(chunk) for chunk in row_chunks(rows, model.size)]
    return np.asarray(model.intercept + np.concatenate(sums))


def _leverage(design: Design, rows: np.ndarray) -> tuple[np.ndarray, int]:
    """That of each row in a fit of all the design's columns, and the rank of that fit."""
    columns = np.arange(len(design.columns))
    whitener = design.whitener(columns)
    chunks = row_chunks(rows, len(columns))
    leverage = np.concatenate([((design.scaled(columns, chunk) @ whitener) ** 2).sum(axis=1) for chunk in chunks])
    if not design.has_intercept:
        return leverage, whitener.shape[1]
    return leverage + design.sample.weights_of(rows) / design.total_weight, whitener.shape[1] + 1


def _normal_quantiles(values: np.ndarray) -> np.ndarray:
    """Where each value would lie, by its rank, if they were standard normal. NaN stays NaN."""
    known = np.count_nonzero(~np.isnan(values))
    quantiles = np.full(len(values), np.nan)
    quantiles[np.argsort(values, kind="stable")[:known]] = special.ndtri((np.arange(known) + 0.5) / known)
    return quantiles


def _thinned(count: int, measures: list[np.ndarray]) -> np.ndarray:
    """Rows at even steps through the first measure's order, and those on which any measure is largest."""
    if count <= _EVEN_POINTS + _EXTREME_POINTS * len(measures):
        return np.arange(count)
    even = np.argsort(measures[0], kind="stable")[np.linspace(0, count - 1, _EVEN_POINTS).astype(int)]
    largest = [np.argpartition(-values, _EXTREME_POINTS)[:_EXTREME_POINTS] for values in measures]
    return np.unique(np.concatenate([even, *largest]))
