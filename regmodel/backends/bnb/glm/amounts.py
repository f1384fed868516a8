"""The rows' losses under the Poisson, Tweedie and gamma families: the compiled twin of `families/tweedie.py`."""

import math

from regmodel.backends.bnb.glm.layout import SETTLED, Data, Rows
from regmodel.compiling import inlined, step
from regmodel.families.link import FURTHEST

# Below this size of its argument, exp(x) - 1 would lose more than two digits.
_CANCELS = 0.01


@inlined
def _grown(k: float, r: float) -> tuple[float, float]:
    """exp(k r), and (exp(k r) - 1) / k, which is r where k is 0."""
    x = min(max(k * r, -FURTHEST), FURTHEST)
    value = math.exp(x) if k else 1.0
    if abs(x) > _CANCELS:
        return value, (value - 1) / k
    return value, r * (1 + x * (1 / 2 + x * (1 / 6 + x * (1 / 24 + x * (1 / 120 + x / 720)))))


@step
def measure_amounts(data: Data, rows: Rows) -> float:
    """Fill `rows` at `rows.eta`, and return the loss.

    With p for the power, a row's pull is y mean^(1 - p) - mean^(2 - p). Those parts are both `scale` where mean = y.
    """
    rising, falling, total = 2 - data.power, 1 - data.power, 0.0
    for row in range(len(rows.eta)):
        is_positive, scale = data.y[row] > 0, data.scale[row]
        r = rows.eta[row] - data.best[row]
        of_mean, rise = _grown(rising, r)
        of_y, fall = _grown(falling, r)
        of_mean, of_y = scale * of_mean, scale * of_y * is_positive
        loss = scale * (rise - fall) if is_positive else of_mean / rising
        weight = data.weights[row] if is_positive or loss > SETTLED * data.grain else 0.0
        curvature = rising * of_mean - falling * of_y
        rows.pull[row] = weight * (of_y - of_mean)
        rows.curvature[row] = weight * curvature
        rows.falls[row] = rising
        rows.rises[row] = -falling * is_positive
        rows.falling_share[row] = rising * of_mean / (curvature + 1e-300)
        total += weight * loss
    return total
