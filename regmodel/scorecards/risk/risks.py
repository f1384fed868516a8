"""From totals to risks, and how well those hold on rows that had no part in choosing the score."""

from typing import NamedTuple

import numpy as np
import pandas as pd
from scipy import special
from sklearn.metrics import roc_auc_score
from sklearn.model_selection import StratifiedGroupKFold, StratifiedKFold

from regmodel import RegmodelError
from regmodel.kit import seconds_left, within
from regmodel.scorecards.risk.best import Task
from regmodel.scorecards.risk.newton import Tables, fit
from regmodel.scorecards.risk.rows import centre_and_scale

FOLDS = 5


class Line(NamedTuple):
    """The log odds are intercept + slope * total. `is_softened` says that the totals separate the classes."""

    intercept: float
    slope: float
    is_softened: bool

    @classmethod
    def of(cls, totals: np.ndarray, outcome: np.ndarray, weights: np.ndarray) -> "Line":
        """The likeliest line whose slope is not negative, but with no risk of 0 or 1."""
        is_separated = bool(np.ptp(totals) > 0 and totals[outcome == 0].max() <= totals[outcome == 1].min())
        if is_separated:
            # The slope would be infinite. As in Platt (1999), m rows of a class show it at a rate of (m + 1) / (m + 2).
            events, others = weights @ outcome, weights @ (1 - outcome)
            outcome = np.where(outcome == 1, (events + 1) / (events + 2), 1 / (others + 2))
        middle, spread = centre_and_scale(totals)
        columns = np.array([np.ones(len(totals)), (totals - middle) / spread])
        table = Tables(columns[None], (weights * outcome)[None], weights[None])
        at_the_middle, slope = fit(table, np.array([0, 1])).coefficients[0]
        return cls(float(at_the_middle - slope * middle / spread), float(slope / spread), is_separated)

    def log_odds(self, totals: np.ndarray) -> np.ndarray:
        return self.intercept + self.slope * totals


def measures(log_odds: np.ndarray, outcome: np.ndarray, weights: np.ndarray) -> pd.Series:
    """The share of the deviance that is explained, the area under the ROC curve, and the Brier score."""
    rate = np.average(outcome, weights=weights)
    loss = np.average(np.logaddexp(0, log_odds) - outcome * log_odds, weights=weights)
    found = {
        "r2": 1 - loss / (special.entr(rate) + special.entr(1 - rate)),
        "auc": roc_auc_score(outcome, log_odds, sample_weight=weights),
        "brier": np.average((outcome - special.expit(log_odds)) ** 2, weights=weights),
    }
    return pd.Series(found, dtype=float)


def cross_validated(task: Task, weights: np.ndarray, groups: np.ndarray | None) -> pd.Series:
    """The measures when each fold is predicted by a score that was chosen, and fitted, on the other folds."""
    log_odds = np.empty(len(weights))
    for done, (fitting, unseen) in enumerate(_folds(task.outcome, groups)):
        in_fold = weights.copy()
        in_fold[unseen] = 0
        with within(seconds_left() / (FOLDS - done)):
            score = task.quick(in_fold)
        totals = score.points @ task.values[score.items]
        line = Line.of(totals[fitting], task.outcome[fitting], weights[fitting])
        log_odds[unseen] = line.log_odds(totals[unseen])
    return measures(log_odds, task.outcome, weights)


def can_be_validated(outcome: np.ndarray, groups: np.ndarray | None) -> bool:
    """Whether each class is in as many rows, or groups, as there are folds."""
    units = np.arange(len(outcome)) if groups is None else groups
    return all(len(np.unique(units[outcome == label])) >= FOLDS for label in (0, 1))


def _folds(outcome: np.ndarray, groups: np.ndarray | None) -> list[tuple[np.ndarray, np.ndarray]]:
    if not can_be_validated(outcome, groups):
        unit = "rows" if groups is None else "groups"
        raise RegmodelError(f"Validation takes at least {FOLDS} {unit} of each class. Give more {unit}.")
    splitter = StratifiedKFold if groups is None else StratifiedGroupKFold
    return list(splitter(FOLDS, shuffle=True, random_state=0).split(outcome, outcome, groups))
