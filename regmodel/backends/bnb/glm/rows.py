"""The parts of a node's fit that loop over the rows of the data."""

import numpy as np

from regmodel.backends.bnb.glm.amounts import measure_amounts
from regmodel.backends.bnb.glm.chances import measure_chances
from regmodel.backends.bnb.glm.layout import Data, Rows, Work
from regmodel.compiling import inlined, step
from regmodel.numerics.gram import inner, subtract_multiple

# How far one step may take a row's linear predictor to the wrong side. Its curvature shrinks by up to exp of this.
_LONGEST_FALL = 6.0


@step
def combine(data: Data, work: Work, count: int, x: np.ndarray, out: np.ndarray) -> None:
    """out = x @ the node's columns."""
    matrix, columns = data.matrix, work.columns
    for row in range(len(out)):
        out[row] = 0.0
    # Taking four columns in one pass saves reads and writes of `out`.
    for at in range(0, count - 3, 4):
        a, b, c, d = matrix[columns[at]], matrix[columns[at + 1]], matrix[columns[at + 2]], matrix[columns[at + 3]]
        u, v, w, z = x[at], x[at + 1], x[at + 2], x[at + 3]
        for row in range(len(out)):
            out[row] += u * a[row] + v * b[row] + w * c[row] + z * d[row]
    for at in range(count - count % 4, count):
        subtract_multiple(out, -x[at], matrix[columns[at]])
    work.spent[0] += 2 * count * len(out)


@step
def measure(data: Data, work: Work, rows: Rows, count: int, x: np.ndarray) -> float:
    """Compute each row's linear predictor and derivatives at x. Returns the loss of the rows that are not left out."""
    combine(data, work, count, x, rows.eta)
    subtract_multiple(rows.eta, -1.0, data.offset)
    work.spent[0] += 60 * len(rows.eta)
    return measure_chances(data, rows) if data.is_binary else measure_amounts(data, rows)


@step
def information(data: Data, work: Work, rows: Rows, count: int) -> None:
    """Write the information matrix X' diag(curvature) X to `work.swept`, and the score X' pull to `work.pull`.

    The matrix is summed in blocks of three by three, whose nine sums stay in registers. A block that reaches past the
    last column repeats that column.
    """
    matrix, columns, out, last = data.matrix, work.columns, work.swept, count - 1
    a, b, c, curvature = rows.weighted[0], rows.weighted[1], rows.weighted[2], rows.curvature
    for i in range(0, count, 3):
        for at in range(3):
            source, target = matrix[columns[min(i + at, last)]], rows.weighted[at]
            for row in range(len(target)):
                target[row] = source[row] * curvature[row]
            work.pull[min(i + at, last)] = inner(source, rows.pull)
        for j in range(0, i + 1, 3):
            d, e, f = matrix[columns[j]], matrix[columns[min(j + 1, last)]], matrix[columns[min(j + 2, last)]]
            ad = ae = af = bd = be = bf = cd = ce = cf = 0.0
            for row in range(len(a)):
                ad, ae, af = ad + a[row] * d[row], ae + a[row] * e[row], af + a[row] * f[row]
                bd, be, bf = bd + b[row] * d[row], be + b[row] * e[row], bf + b[row] * f[row]
                cd, ce, cf = cd + c[row] * d[row], ce + c[row] * e[row], cf + c[row] * f[row]
            sums = ad, ae, af, bd, be, bf, cd, ce, cf
            for at in range(9):
                first, second = min(i + at // 3, last), min(j + at % 3, last)
                out[first, second] = out[second, first] = sums[at]
    work.spent[0] += (count + 6) * count * len(a) // 2


@inlined
def excess(share: float) -> float:
    """An upper bound on 2 ((1 + a) ln(1 + a) - a) / a^2, for a = `share` >= -1.

    That is the ratio of the KL divergence to its quadratic approximation, when a mean changes by the share a.
    """
    below, above = max(-share, 0.0), min(max(share, 0.0), 1.0)
    return 1 + below * (1 / 3 + below * (1 / 6 + below / 2)) - above * (1 / 3 - above / 6)


@step
def divergence(rows: Rows, share: float) -> float:
    """An upper bound on the sum of the rows' gaps, if each slope changes by curvature * (newton + share * other).

    A slope has two parts, as `Rows` says, and each adds its KL divergence. It is infinite if one would pass 0.
    """
    total, outside = 0.0, 0
    for row in range(len(rows.eta)):
        move = rows.newton[row] + share * rows.other[row]
        low, high = rows.falls[row] * move, -rows.rises[row] * move
        outside += (min(low, high) < -1) & (rows.curvature[row] > 0)
        part = rows.falling_share[row]
        total += rows.curvature[row] * move * move * (part * excess(low) + (1 - part) * excess(high))
    return np.inf if outside else total / 2


@step
def longest_share(rows: Rows) -> float:
    """The largest share of `rows.other`, at most 1, for which `divergence` is finite."""
    share = 1.0
    for row in range(len(rows.eta)):
        move, rate = rows.other[row], rows.falls[row] if rows.other[row] < 0 else rows.rises[row]
        room = 1 + rate * (rows.newton[row] if move < 0 else -rows.newton[row])
        if share * rate * abs(move) > room and rows.curvature[row] > 0:
            share = room / (rate * abs(move)) * (1 - 1e-9)
    return max(share, 0.0)


@step
def safe_share(data: Data, rows: Rows) -> float:
    """The largest share of the Newton step, at most 1, that leaves no badly fitted row without curvature."""
    share = 1.0
    for row in range(len(rows.eta)):
        # A row that a finite eta fits best is fitted badly on either side of that.
        side = data.side_of_y[row] if data.side_of_y[row] else -1.0 if rows.newton[row] > 0 else 1.0
        room = _LONGEST_FALL + max(side * (rows.eta[row] - data.best[row]), 0.0)
        if -side * share * rows.newton[row] > room:
            share = room / abs(rows.newton[row])
    return share


@step
def has_flat_row(rows: Rows) -> bool:
    """Whether a badly fitted row has a gradient but almost no curvature, which defeats Newton's method."""
    count = 0
    for row in range(len(rows.eta)):
        count += rows.curvature[row] < 1e-7 * abs(rows.pull[row])
    return count > 0
