"""The card that is carried to the bedside: the items with their points, and the risk for each total."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import pandas as pd
from scipy import special

from regmodel.kit import roundest, table
from regmodel.scorecards.risk.items import Item
from regmodel.scorecards.risk.risks import Line

# With more totals than this, as a measured column gives, the card lists about a dozen round ones.
_MOST_TOTALS = 60


@dataclass(frozen=True, eq=False)
class Card:
    """A score as two tables. It prints as text.

    Attributes
    ----------
    items : DataFrame
        By item: its `points`, and the `column` that it is about.
    risks : DataFrame
        By total: the `risk` that the score gives, the `rows` that had that total, and the rate that was `observed` in
        them. Rows count by their weights.
    """

    items: pd.DataFrame
    risks: pd.DataFrame

    def __repr__(self) -> str:
        items = [[str(name), f"{points:+d}"] for name, points in self.items["points"].items()]
        risks = [
            [f"{total:z.10g}", _risk(risk), f"{rows:,.0f}", _percent(observed)]
            for total, risk, rows, observed in self.risks.itertuples()
        ]
        of_items = table([["Item", "Points"], *items]) if items else ["  The score has no items."]
        lines = [*of_items, "", *table([["Total", "Risk", "Rows", "Observed"], *risks], left=())]
        if self.risks["risk"].iloc[-1] < self.risks["risk"].iloc[0]:
            lines += ["", "More points mean less risk. With a range such as points=(-5, 5), they always mean more."]
        return "\n".join(lines)


def card_of(
    items: Sequence[Item], points: np.ndarray, values: np.ndarray, line: Line, outcome: np.ndarray, weights: np.ndarray
) -> Card:
    """`values` is by item and row."""
    totals = points @ values
    listed = _possible_totals(items, points, values)
    if listed is None:
        spread = float(np.ptp(totals))
        step = roundest(spread / 16, spread / 8) if spread else 1.0
        listed = step * np.arange(np.round(totals.min() / step), np.round(totals.max() / step) + 1)
    nearest = np.searchsorted((listed[1:] + listed[:-1]) / 2, totals)
    rows = np.bincount(nearest, weights, len(listed))
    events = np.bincount(nearest, weights * outcome, len(listed))
    observed = np.divide(events, rows, out=np.full(len(rows), np.nan), where=rows > 0)
    is_whole = (listed == listed.round()).all() and np.abs(listed).max() < 1e15
    index = pd.Index(listed.astype(int) if is_whole else listed, name="total")
    risks = pd.DataFrame({"risk": special.expit(line.log_odds(listed)), "rows": rows, "observed": observed}, index)
    names = pd.Index([item.name for item in items], dtype=object, name="item")
    return Card(pd.DataFrame({"points": points, "column": [item.column for item in items]}, names), risks)


def _possible_totals(items: Sequence[Item], points: np.ndarray, values: np.ndarray) -> np.ndarray | None:
    """Every sum of what each column can add, though no row may have had it; or None if they are too many."""
    totals = np.zeros(1)
    for column in dict.fromkeys(item.column for item in items):
        own = np.array([item.column == column for item in items])
        totals = np.unique(totals[:, None] + np.unique(points[own] @ values[own]))
        if len(totals) > _MOST_TOTALS:
            return None
    return totals


def _risk(risk: float) -> str:
    """No risk is certain, so none prints as 0% or as 100%."""
    return "<0.1%" if risk < 0.001 else ">99.9%" if risk > 0.999 else _percent(risk)


def _percent(share: float) -> str:
    return "-" if np.isnan(share) else f"{share:.1%}"
