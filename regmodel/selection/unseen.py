"""A model's predictions of rows that had no part in its fit, and a classifier's scores on them."""

from typing import Any, NamedTuple

import numpy as np

from regmodel.design.sample import Sample
from regmodel.inference.scoring import Roc, brier_score


class Unseen(NamedTuple):
    """`fitted` is what the terms add up to on each of `rows`."""

    rows: np.ndarray
    fitted: np.ndarray


def roc_curve(sample: Sample, unseen: Unseen) -> Roc | None:
    """None unless the rows hold both of two classes."""
    rows = unseen.rows
    if not (sample.family and sample.family.is_binary):
        return None
    return Roc.of(sample.y[rows], unseen.fitted + sample.offset_of(rows), sample.weights_of(rows))


def class_scores(sample: Sample, unseen: Unseen | None) -> dict[str, Any]:
    """A Model's `auc` and `brier`."""
    curve = None if unseen is None else roc_curve(sample, unseen)
    if unseen is None or curve is None:
        return {}
    probability = sample.mean_at(unseen.rows, unseen.fitted)
    return {"auc": curve.auc, "brier": brier_score(sample.y[unseen.rows], probability, sample.weights_of(unseen.rows))}
