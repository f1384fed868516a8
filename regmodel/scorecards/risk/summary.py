"""A fitted score as text."""

from typing import TYPE_CHECKING

import pandas as pd

from regmodel.kit import bullets, listing, paragraph, table
from regmodel.scorecards.risk.risks import FOLDS
from regmodel.scorecards.risk.study import Study

if TYPE_CHECKING:
    from regmodel.scorecards.risk.estimator import RiskScore

# Of the deviance that is explained on the fitted rows. If unseen rows show less, a note says so.
_LEAST_SHARE_KEPT = 0.5


def summary_of(score: "RiskScore", study: Study, fitted: pd.Series, unseen: pd.Series | None, is_softened: bool) -> str:
    """`fitted` and `unseen` are the measures on those rows."""
    measures = {"Fitted rows": fitted} | ({} if unseen is None else {f"Unseen rows ({FOLDS} folds)": unseen})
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
        *bullets("Notes", _notes(score, study, fitted, unseen, is_softened)),
    ]
    return "\n".join(lines)


def _proof(score: "RiskScore", study: Study) -> str:
    if len(score.items_) < score.n_items_offered_:
        among = f"a short list of {len(score.items_):,} of the {score.n_items_offered_:,} questions"
    else:
        among = f"the {len(score.items_):,} on offer"
    size = f"{study.max_size} item{'' if study.max_size == 1 else 's'}"
    rules = " and under the rules" if study.rules.parts else ""
    rivals = f"score of at most {size} from {among}, with {score.points[0]} to {score.points[1]} points each{rules},"
    if score.status_ == "optimal":
        return f"Proven: no {rivals} has a loss below {score.loss_:,.3f}."
    return (
        f"Not proven in the time: the loss is {score.loss_:,.3f}, and no {rivals} is below {score.bound_:,.3f}. That "
        f"is a gap of {score.gap_:.1%}. A larger time_limit lets the search go on."
    )


def _notes(
    score: "RiskScore", study: Study, fitted: pd.Series, unseen: pd.Series | None, is_softened: bool
) -> list[str]:
    notes = []
    if is_softened:
        notes.append(
            "The totals separate the classes, so the best fit has risks of 0 and 1. The risks shown are drawn in from "
            "those. Check that no item gives the outcome away."
        )
    if unseen is None:
        notes.append(f"The score is not validated, since that takes {FOLDS} rows or groups of each class.")
    elif len(score.points_) and unseen["r2"] < _LEAST_SHARE_KEPT * fitted["r2"]:
        notes.append(
            "Much of the fit is lost on unseen rows, so chance had a large part in the choice of items. Offer fewer "
            "columns, give their directions with Monotone, or lower max_size."
        )
    used = study.columns[list(dict.fromkeys(score.card().items["column"]))]
    if incomplete := list(used.columns[used.isna().any()]):
        notes.append(f"Some rows lack {listing(incomplete)}. A missing value answers no to every comparison.")
    if left_out := [name for name in study.names if name not in study.columns]:
        notes.append(f"Left out as ids, dates or groups: {listing(left_out)}.")
    return notes
