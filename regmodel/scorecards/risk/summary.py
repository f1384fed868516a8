"""A fitted score as text."""

from typing import TYPE_CHECKING

import numpy as np
import pandas as pd

from regmodel.kit import bullets, listing, paragraph, table
from regmodel.scorecards.risk.risks import FOLDS
from regmodel.scorecards.risk.study import Study

if TYPE_CHECKING:
    from regmodel.scorecards.risk.estimator import RiskScore

# Fewer rows of the rarer class than this, for each item, leave the choice of items largely to chance.
_EVENTS_AN_ITEM = 10


def summary_of(score: "RiskScore", study: Study, measures: dict[str, pd.Series], is_softened: bool) -> str:
    """`measures` are by the rows that they were taken on."""
    title = (
        f"Risk score for {study.target} = {study.labels[1]}, which {study.outcome.sum():,.0f} of "
        f"{len(study.outcome):,} rows have"
    )
    rows = [[name, *(f"{found[key]:z.3f}" for key in ("auc", "r2", "brier"))] for name, found in measures.items()]
    slope = f"{'-' if score.slope_ < 0 else '+'} {abs(score.slope_):.4g}"
    lines = [
        *paragraph(title),
        "",
        repr(score.card()),
        "",
        f"The log odds are {score.intercept_:z.4g} {slope} x the total.",
        *paragraph(_proof(score, study)),
        "",
        *table([["", "AUC", "Deviance explained", "Brier score"], *rows]),
        *bullets("Notes", _notes(score, study, len(measures) > 1, is_softened)),
    ]
    return "\n".join(lines)


def _proof(score: "RiskScore", study: Study) -> str:
    if len(score.items_) < score.n_items_offered_:
        among = f"a short list of {len(score.items_):,} of the {score.n_items_offered_:,} questions"
    else:
        among = f"the {len(score.items_):,} items"
    rivals = (
        f"score of at most {study.max_size} items from {among}, with {score.points[0]} to {score.points[1]} points "
        f"each{' and under the rules' if study.rules.parts else ''},"
    )
    if score.status_ == "optimal":
        return f"Proven: no {rivals} has a loss below {score.loss_:,.3f}."
    return (
        f"Not proven in the time: the loss is {score.loss_:,.3f}, and no {rivals} is below {score.bound_:,.3f}. That "
        f"is a gap of {score.gap_:.1%}. A larger time_limit lets the search go on."
    )


def _notes(score: "RiskScore", study: Study, is_validated: bool, is_softened: bool) -> list[str]:
    notes = []
    if is_softened:
        notes.append(
            "The totals separate the classes, so the best fit has risks of 0 and 1. The risks shown are drawn in from "
            "those. Check that no item gives the outcome away."
        )
    if score.slope_ < 0:
        notes.append("More points mean less risk. With a range such as points=(-5, 5), they always mean more.")
    rarer = min(study.outcome.sum(), np.sum(1 - study.outcome))
    if rarer < _EVENTS_AN_ITEM * len(score.points_):
        notes.append(
            f"Only {rarer:,.0f} rows are in the rarer class, which is under {_EVENTS_AN_ITEM} for each item, so other "
            "rows would likely give other items. Try a lower max_size."
        )
    if not is_validated:
        notes.append(f"The score is not validated, since that takes {FOLDS} rows or groups of each class.")
    used = study.columns[list(dict.fromkeys(score.card().items["column"]))]
    if incomplete := list(used.columns[used.isna().any()]):
        notes.append(f"Some rows lack {listing(incomplete)}. A missing value answers no to every comparison.")
    if left_out := [name for name in study.names if name not in study.columns]:
        notes.append(f"Left out as ids, dates or groups: {listing(left_out)}.")
    return notes
