"""The whole job: find the bins, choose the model, scale it to points, and test the card on rows that it never saw."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
from sklearn.metrics import brier_score_loss, roc_auc_score, roc_curve

from regmodel import HolisticClassifier, Model
from regmodel.constraints import Constraint
from regmodel.kit import events_in
from regmodel.scorecards.points import Scale, points_table

# The test rows are shown in at most so many bands of the score, with about so many rows or more in each.
_MOST_BANDS = 10
_ROWS_A_BAND = 20


@dataclass(frozen=True)
class Scorecard:
    """`card` has the points. Each line also has its `rows` and `event_rate`, and its `test_rows` and `test_event_rate`.

    `measures` are those of the whole points, on the fitting rows and on any test rows. `bands` has the test rows by
    score, or else the fitting rows.
    """

    model: Model
    scale: Scale
    card: pd.DataFrame
    measures: pd.DataFrame
    bands: pd.DataFrame

    @property
    def is_tested(self) -> bool:
        return "test" in self.measures.columns


def build_scorecard(
    X: pd.DataFrame,
    y: pd.Series,
    constraints: Sequence[Constraint] = (),
    scale: Scale = Scale(),  # noqa: B008
    *,
    sample_weight: pd.Series | None = None,
    groups: str | bool | None = None,
    test: Any = None,
    **options: Any,
) -> Scorecard:
    """The `options` are those of a fit. The test rows have no part in the points, so they measure this very card."""
    if not X.index.is_unique:
        X, y = X.reset_index(drop=True), y.reset_index(drop=True)
    weights = pd.Series(1.0 if sample_weight is None else np.asarray(sample_weight, float), X.index)
    options = {"missing": "impute"} | options
    fit = HolisticClassifier(constraints, transforms=["bins", "merge"], refit=False, **options)
    fit.fit(X, y, None if sample_weight is None else weights, groups=groups, time=False, test=test)
    model = fit.models_[0]
    card = points_table(model, scale)
    measures = {}
    for title, prefix, index in (("fitting", "", fit.fit_index_), ("test", "test_", fit.test_index_)):
        if len(index):
            bins = model.bins(X.loc[index], unseen="reference")
            rows = pd.DataFrame({"event": events_in(model, y.loc[index]), "weight": weights.loc[index]})
            rows["score"] = scores(card, bins)
            rows["probability"] = scale.probability(rows.score.to_numpy())
            card[[f"{prefix}rows", f"{prefix}event_rate"]] = _by_line(card, bins, rows)
            measures[title] = _measures(rows)
    return Scorecard(model, scale, card, pd.DataFrame(measures), _bands(rows))


def scores(card: pd.DataFrame, bins: pd.DataFrame) -> np.ndarray:
    """Each row's total, from its bin in each term."""
    total = np.full(len(bins), card.points.iloc[0])
    for term, lines in card.iloc[1:].groupby("term"):
        total += lines.set_index("bin").points[bins[term].cat.categories].to_numpy()[bins[term].cat.codes]
    return total


def _mean(rows: pd.DataFrame, column: str) -> float:
    return float(np.average(rows[column], weights=rows.weight)) if len(rows) else np.nan


def _by_line(card: pd.DataFrame, bins: pd.DataFrame, rows: pd.DataFrame) -> pd.DataFrame:
    """For each line of the card, the number of its rows and their event rate."""
    own = [rows, *(rows[bins[line.term] == line.bin] for line in card.iloc[1:].itertuples())]
    return pd.DataFrame([(len(some), _mean(some, "event")) for some in own])


def _measures(rows: pd.DataFrame) -> dict[str, float]:
    """Rows of one class have no AUC. KS is the widest gap between the two classes' distributions of the score."""
    auc = ks = np.nan
    if rows.event.nunique() == 2:
        auc = roc_auc_score(rows.event, -rows.score, sample_weight=rows.weight)
        false_alarms, hits, _ = roc_curve(rows.event, -rows.score, sample_weight=rows.weight)
        ks = np.abs(hits - false_alarms).max()
    return {
        "rows": len(rows),
        "auc": auc,
        "gini": 2 * auc - 1,
        "ks": ks,
        "brier": brier_score_loss(rows.event, rows.probability, sample_weight=rows.weight, pos_label=1),
        "actual": _mean(rows, "event"),
        "predicted": _mean(rows, "probability"),
    }


def _bands(rows: pd.DataFrame) -> pd.DataFrame:
    """Bands of about equal size, from the lowest scores up. Equal scores share a band."""
    count = int(np.clip(len(rows) // _ROWS_A_BAND, 1, _MOST_BANDS))
    band = (count * (rows.score.rank(method="min") - 1) / len(rows)).astype(int)
    lines = [
        (some.score.min(), some.score.max(), len(some), _mean(some, "probability"), _mean(some, "event"))
        for _, some in rows.groupby(band)
    ]
    return pd.DataFrame(lines, columns=["lowest", "highest", "rows", "predicted", "actual"])
