"""A classifier's ROC curve and calibration, as plain data for the charts."""

from typing import Any

import numpy as np
from scipy import special

from regmodel.results.saved import plain
from regmodel.selection.job import Job
from regmodel.selection.result import FitResult
from regmodel.selection.unseen import roc_curve

# The ROC curve is drawn through so many points.
_MOST_POINTS = 500
# Calibration puts the rows in deciles, or in fewer bins where a decile would hold too few to show a share.
_MOST_BINS = 10
_ROWS_A_BIN = 20
# Past so many rows, even the high probabilities of a rare event have enough for bins of their own.
_MANY_ROWS = 500


def class_data(result: FitResult, job: Job) -> dict[str, Any] | None:
    """None unless the first model was scored on unseen rows of both classes."""
    sample, unseen, model = job.setup.sample, job.unseen, result.models[0]
    if unseen is None or not model.classes:
        return None
    curve = roc_curve(sample, unseen)
    if curve is None:
        return None
    false_positives, true_positives = curve
    shown = np.unique(np.linspace(0, len(false_positives) - 1, _MOST_POINTS).astype(int))
    probability = sample.mean_at(unseen.rows, unseen.fitted)
    return plain(
        {
            "names": model.classes,
            "auc": model.auc,
            "rows": len(unseen.rows),
            "bins": _calibration(probability, sample.y[unseen.rows], sample.weights_of(unseen.rows)),
            "false_positives": false_positives[shown],
            "true_positives": true_positives[shown],
        }
    )


def _calibration(probability: np.ndarray, y: np.ndarray, weights: np.ndarray) -> list[list[float]]:
    count = int(np.clip(len(y) // _ROWS_A_BIN, 2, _MOST_BINS))
    edges = np.unique(np.quantile(probability, np.arange(1, count) / count))
    if len(y) > _MANY_ROWS:
        # Where events are rare, bins of equal counts all lie near 0. So the edges of equal widths are added.
        edges = np.union1d(edges, np.arange(1, 5) / 5)
    bin_of_row = np.searchsorted(edges, probability)
    members = [bin_of_row == place for place in np.unique(bin_of_row)]
    return [_bin(probability[rows], y[rows], weights[rows]) for rows in members]


def _bin(probability: np.ndarray, y: np.ndarray, weights: np.ndarray) -> list[float]:
    """The mean probability, the share of events, and Jeffreys' interval for that share."""
    share = np.average(y, weights=weights)
    effective_rows = weights.sum() ** 2 / (weights @ weights)
    lower, upper = special.betaincinv(effective_rows * share + 0.5, effective_rows * (1 - share) + 0.5, [0.025, 0.975])
    return [np.average(probability, weights=weights), share, min(lower, share), max(upper, share)]
