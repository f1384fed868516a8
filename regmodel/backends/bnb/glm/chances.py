"""The rows' losses under the logistic family: the compiled twin of `families/logistic.py`."""

from regmodel.backends.bnb.glm.layout import SETTLED, Data, Rows
from regmodel.compiling import inlined, step


@inlined
def _decay(size: float) -> float:
    """exp(-size) to 13 digits, as a Taylor series of exp(-size / 1024) that is squared ten times.

    Unlike a call to the C library's exp, this can be vectorised over rows.
    """
    t = -min(size, 40.0) / 1024
    value = 1 + t * (1 + t * (1 / 2 + t * (1 / 6 + t * (1 / 24 + t * (1 / 120 + t * (1 / 720 + t / 5040))))))
    for _ in range(10):
        value *= value
    return value


@inlined
def _log_one_plus(value: float) -> float:
    """ln(1 + value) for a value from 0 to 1, by the series of 2 artanh(value / (2 + value))."""
    ratio = value / (2 + value)
    square, total = ratio * ratio, 0.0
    for power in range(13):
        total = total * square + 1 / (25 - 2 * power)
    return 2 * ratio * total


@step
def measure_chances(data: Data, rows: Rows) -> float:
    """Fill `rows` at `rows.eta`, and return the loss. `rises` is the mean, and `falls` is 1 - mean."""
    eta, y, weights, losses, falls = rows.eta, data.y, data.weights, rows.other, rows.falls
    entropy, side = data.scale, data.side_of_y
    for row in range(len(eta)):
        odds = _decay(abs(eta[row]))
        losses[row] = _log_one_plus(odds) + max(eta[row], 0.0) - y[row] * eta[row] - entropy[row]
        falls[row] = (odds if eta[row] > 0 else 1.0) / (1 + odds)
    pull, curvature, rises, total = rows.pull, rows.curvature, rows.rises, 0.0
    for row in range(len(eta)):
        rises[row] = 1 - falls[row]
    for row in range(len(eta)):
        weight = weights[row] if (losses[row] > SETTLED) | (side[row] == 0) else 0.0
        pull[row] = weight * (y[row] - rises[row])
        curvature[row] = weight * rises[row] * falls[row]
        total += weight * losses[row]
    return total
