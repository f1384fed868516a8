"""A classifier's ROC curve and calibration, as plain data."""

from typing import Any

import numpy as np
from scipy import special

from regmodel.results.saved import plain
from regmodel.selection.result import FitResult
from regmodel.selection.unseen import roc_curve

_MOST_POINTS, _MOST_BINS, _ROWS_A_BIN = 500, 10, 20


def class_data(result: FitResult) -> dict[str, Any] | None:
    sample, unseen, model = result.setup.sample, result.unseen, result.models[0]
    if unseen is None or model.auc is None or (curve := roc_curve(sample, unseen)) is None:
        return None
    shown = np.unique(np.linspace(0, len(curve[0]) - 1, _MOST_POINTS).astype(int))
    y, weights, probability = sample.y[unseen.rows], sample.weights_of(unseen.rows), sample.mean_at(*unseen)
    count = int(np.clip(len(y) // _ROWS_A_BIN, 2, _MOST_BINS))
    # Where events are rare, bins of equal counts would all lie near 0. So the edges of equal widths are added.
    edges = np.union1d(
        np.quantile(probability, np.arange(1, count) / count), np.arange(1, 5) / 5 if len(y) > 500 else []
    )
    place = np.searchsorted(edges, probability)
    bins = [_bin(probability[own], y[own], weights[own]) for own in (place == each for each in np.unique(place))]
    return plain(
        {"names": model.classes, "auc": model.auc, "rows": len(y), "bins": bins}
        | {"false_positives": curve[0][shown], "true_positives": curve[1][shown]}
    )


def _bin(probability: np.ndarray, y: np.ndarray, weights: np.ndarray) -> list[float]:
    """The mean probability, the share of events, and Jeffreys' interval for that share."""
    share, rows = np.average(y, weights=weights), weights.sum() ** 2 / (weights @ weights)
    lower, upper = special.betaincinv(rows * share + 0.5, rows * (1 - share) + 0.5, [0.025, 0.975])
    return [np.average(probability, weights=weights), share, min(lower, share), max(upper, share)]
