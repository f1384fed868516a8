"""How the L1 term and the bounds on coefficients enter every bound of the tree.

For any u, the loss is at least that of least squares with X'y - u for X'y, less twice each column's price
max (u beta - gamma |beta|) over its box. Within +-gamma the price is 0, and so it is beyond that on a side where the
box ends at 0. Rows that bind at the start's fit enter alike, at that fit's multipliers, through `Data.target`.
"""

import numpy as np

from regmodel.backends.bnb.layout import HIGH, LEAST_DUAL, LOW, MOST_DUAL, Pool
from regmodel.compiling import inlined


@inlined
def has_duals(pool: Pool) -> bool:
    return bool(pool.goal[0]["gamma"] > 0 or pool.goal[0]["has_box"])


@inlined
def unpaid(box: np.ndarray, column: int, slope: float) -> float:
    """What is left of a slope after the best dual that costs nothing."""
    return slope - min(max(slope, box[LEAST_DUAL, column]), box[MOST_DUAL, column])


@inlined
def best_dual(box: np.ndarray, column: int, slope: float, curvature: float) -> float:
    """The u that gives the highest bound on a column of this slope and squared length."""
    dual = min(max(slope, box[LEAST_DUAL, column]), box[MOST_DUAL, column])
    if slope > dual:
        return max(dual, slope - curvature * box[HIGH, column])
    return min(dual, slope - curvature * box[LOW, column]) if slope < dual else dual


@inlined
def feasible_dual(box: np.ndarray, column: int, slope: float) -> float:
    """The nearest u whose price is finite."""
    dual = min(slope, box[MOST_DUAL, column]) if box[HIGH, column] == np.inf else slope
    return max(dual, box[LEAST_DUAL, column]) if box[LOW, column] == -np.inf else dual


@inlined
def price(box: np.ndarray, column: int, dual: float) -> float:
    """Twice the column's price, which is what comes off a loss."""
    beyond = unpaid(box, column, dual)
    return 0.0 if beyond == 0 else 2 * beyond * box[HIGH if beyond > 0 else LOW, column]
