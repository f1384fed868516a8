"""Actual against expected by decile, and the lift curve, of a model of counts or amounts, as plain data."""

from typing import Any

import numpy as np

from regmodel.results.saved import plain
from regmodel.selection.job import Job
from regmodel.selection.result import FitResult

_DECILES = 10
# The lift curve is drawn through so many points.
_MOST_POINTS = 500


def amount_data(result: FitResult, job: Job) -> dict[str, Any] | None:
    """On unseen rows, or else on the fitted ones. None for a linear model, or one of two classes.

    Rows are ranked by their terms alone, so that a long exposure does not pass for a high risk. Each row's volume is
    its weight times its exposure, and the rates are totals over volume.
    """
    sample, model = job.setup.sample, result.models[0]
    if sample.family is None or sample.classes:
        return None
    if job.unseen is not None and len(job.unseen.rows):
        rows, fitted = job.unseen
    else:
        design, fit = job.shown
        rows, fitted = design.rows, fit.predict(design, design.rows)
    weights = sample.weights_of(rows)
    has_exposure = sample.offset is not None and not sample.family.is_binary
    volume = weights * np.exp(sample.offset_of(rows)) if has_exposure else weights
    # Rows with one prediction stay together, since nothing ranks them.
    _, rank = np.unique(fitted, return_inverse=True)
    by_row = volume, weights * sample.y[rows], weights * sample.mean_at(rows, fitted)
    volumes, actual, expected = (np.bincount(rank, values) for values in by_row)
    return plain(
        {
            "target": model.target,
            "per": "trial" if sample.family.is_binary else "unit of exposure" if has_exposure else "row",
            "rows": len(rows),
            "are_unseen": job.unseen is not None and len(job.unseen.rows) > 0,
            **_by_decile(volumes, actual, expected),
            **_lift(volumes, actual),
        }
    )


def _by_decile(volumes: np.ndarray, actual: np.ndarray, expected: np.ndarray) -> dict[str, Any]:
    """The arguments are totals by rising prediction. Each goes to the decile of the volume that holds its middle."""
    middles = (np.cumsum(volumes) - volumes / 2) / volumes.sum()
    deciles, place = np.unique(np.minimum(middles * _DECILES, _DECILES - 1).astype(int), return_inverse=True)
    volume = np.bincount(place, volumes)
    return {
        "deciles": deciles + 1,
        "actual": np.bincount(place, actual) / volume,
        "expected": np.bincount(place, expected) / volume,
    }


def _lift(volumes: np.ndarray, actual: np.ndarray) -> dict[str, Any]:
    """From the highest prediction down: the shares of the volume and of the actual total, and Gini's index of those."""
    of_volume = np.cumsum(np.append(0, volumes[::-1])) / volumes.sum()
    of_total = np.cumsum(np.append(0, actual[::-1])) / (actual.sum() or np.nan)
    gini = np.diff(of_volume) @ (of_total[1:] + of_total[:-1]) - 1
    shown = np.unique(np.linspace(0, len(of_volume) - 1, _MOST_POINTS).astype(int))
    return {"of_volume": of_volume[shown], "of_total": of_total[shown], "gini": gini}
