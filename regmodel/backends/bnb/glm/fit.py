"""A node's fit by Newton's method, and the bounds that each of its steps proves.

Let x be the coefficients, H the loss's hessian, and g minus its gradient, which the arrays call `pull`.
Let d solve (H + l2) d = g - l2 x - u - m. Here u (`shift`) is the dual of the L1 term: |u| <= gamma, with no limit on
a side where a rule forbids that sign. The multiplier m is 0 on the columns that are kept, and free on dropped ones.
Change each row's slope in eta by its curvature times X d. If each loss takes its new slope somewhere, those slopes are
feasible in the dual of the fit on the kept columns. Their value is loss(x) + l2 / 2 (|x|^2 - |d|^2) + x' (u + m), less
the rows' gaps that `losses/glm/newton.py` explains.
"""

import numpy as np

from regmodel.backends.bnb.glm.layout import BASIC, DEPENDENT, TIED, Data, Rows, Work
from regmodel.backends.bnb.glm.rows import (
    combine,
    divergence,
    has_flat_row,
    information,
    longest_share,
    measure,
    safe_share,
)
from regmodel.compiling import inlined, step
from regmodel.numerics.gram import inner, subtract_multiple

# Limits on Newton steps, on halvings of one step, and on sweeps over u. The bound is valid wherever they stop.
_MOST_STEPS = 40
_MOST_HALVINGS = 30
_MOST_SWEEPS = 200
# A column is taken to depend on earlier ones if its squared distance from them is below this share of its squared
# length.
_LEAST_PIVOT = 1e-10
# The same share, recomputed from the rows, must be below this. Merely near dependence would make the bound invalid.
_EXACT_PIVOT = 1e-20
# A basis column takes part in a dependence if its coefficient there is above this. Less may be round-off.
_NO_PART = 1e-10
# A fit that cannot close its node stops once its duality gap is this share of its distance below the limit.
_ENOUGH = 0.2
# A step must gain this share of what its slope predicts (Armijo's rule), or steps could oscillate about the minimum.
_LEAST_GAIN = 0.25


@inlined
def _first_slope(data: Data) -> int:
    """The place of the first penalised coefficient: 1 if there is an intercept, and otherwise 0."""
    return len(data.start) - data.term_start[len(data.term_start) - 1]


@step
def _penalty(data: Data, work: Work, count: int, x: np.ndarray) -> float:
    """The ridge and L1 terms at x. Columns that depend on one another get no L1 term, since u must be 0 on them."""
    total = 0.0
    for at in range(_first_slope(data), count):
        total += data.l2 / 2 * x[at] ** 2 + data.gamma * abs(x[at]) * (work.kind[at] == BASIC)
    return total


@step
def _sweep(swept: np.ndarray, count: int, at: int) -> None:
    """Add the column at `at` to the basis, by the sweep operator.

    The basis's block then holds minus its inverse, and each other column holds its regression on the basis.
    """
    pivot_row, inverse = swept[at, :count], 1 / swept[at, at]
    for other in range(count):
        if other != at:
            multiple = swept[other, at] * inverse
            subtract_multiple(swept[other, :count], multiple, pivot_row)
            swept[other, at] = multiple
    for other in range(count):
        pivot_row[other] *= inverse
    pivot_row[at] = -inverse


@step
def _invert(data: Data, work: Work, count: int, fixed: int) -> None:
    """Add the ridge term to the information matrix, sweep it on a basis, and set each column's `kind`.

    Once the first `fixed` columns are swept, it also writes each free column's `gain`: the fall in the quadratic
    approximation of the loss if that column alone joined them.
    """
    swept, kind, length, target = work.swept, work.kind, work.multiplier, work.trial
    for at in range(count):
        target[at] = work.pull[at] + inner(swept[at, :count], work.x)
        swept[at, at] += data.l2 * (at >= _first_slope(data))
        length[at] = swept[at, at]
    for at in range(count):
        # This loop runs at one value of `at` only, when just the fixed columns have been swept.
        for free in range(fixed, count if at == fixed else 0):
            slope = target[free]
            for other in range(fixed):
                slope -= swept[free, other] * target[other] * (kind[other] != DEPENDENT)
            work.gain[free] = (
                slope**2 / swept[free, free] / 2 if swept[free, free] > _LEAST_PIVOT * length[free] else 0.0
            )
        kind[at] = BASIC if swept[at, at] > _LEAST_PIVOT * length[at] else DEPENDENT
        if kind[at] == BASIC:
            _sweep(swept, count, at)
    # Clear the round-off from each dependent column's regression, and mark the basis columns that it uses.
    for at in range(count):
        for other in range(count if kind[at] == DEPENDENT else 0):
            if kind[other] == DEPENDENT or abs(swept[at, other]) < _NO_PART / 1000:
                swept[at, other] = 0.0
            elif abs(swept[at, other]) > _NO_PART:
                kind[other] = TIED
    work.spent[0] += 3 * count**3


@inlined
def move(work: Work, count: int, at: int, amount: float, direction: np.ndarray) -> None:
    """Adding `amount` to u or m at the place `at` changes d by -amount times that column of the inverse."""
    for other in range(count):
        direction[other] += amount * work.swept[at, other] * (work.kind[other] != DEPENDENT)


@step
def _direction(data: Data, work: Work, count: int) -> None:
    """Write the Newton step d to `work.step`.

    With an L1 term or rules on signs, coordinate ascent on u makes x + d the minimum of the quadratic approximation
    under them.
    """
    first, shift, direction = _first_slope(data), work.shift, work.step
    for at in range(count):
        shift[at] *= work.kind[at] == BASIC
        work.trial[at] = (work.pull[at] - data.l2 * work.x[at] * (at >= first) - shift[at]) * (
            work.kind[at] != DEPENDENT
        )
    for at in range(count):
        direction[at] = 0.0 if work.kind[at] == DEPENDENT else -inner(work.swept[at, :count], work.trial)
    has_duals = data.gamma > 0
    for column in work.columns[:count]:
        has_duals |= data.signs[0, column] == 0 or data.signs[1, column] == 0
    for _ in range(_MOST_SWEEPS if has_duals else 0):
        gained = 0.0
        for at in range(first, count):
            if work.kind[at] == BASIC:
                # The u that would bring this coefficient of x + d to 0, which is then clipped to its range.
                wanted = shift[at] - (work.x[at] + direction[at]) / work.swept[at, at]
                least = -data.gamma if data.signs[0, work.columns[at]] < 0 else -np.inf
                most = data.gamma if data.signs[1, work.columns[at]] > 0 else np.inf
                change = min(max(wanted, least), most) - shift[at]
                shift[at] = shift[at] + change
                gained = gained - change**2 * work.swept[at, at]
                move(work, count if change else 0, at, change, direction)
        work.spent[0] += 2 * count**2
        if gained < 1e-20:
            break


@step
def _dual(data: Data, work: Work, rows: Rows, count: int, loss: float, share: float) -> float:
    """The lower bound in the module's formula, at d = step + share * trial and m = share * multiplier."""
    for at in range(_first_slope(data), count):
        x, change = work.x[at], work.step[at] + share * work.trial[at]
        loss += data.l2 / 2 * (x**2 - change**2) + x * (work.shift[at] + share * work.multiplier[at])
    work.spent[0] += 30 * len(rows.eta)
    return loss - divergence(rows, share)


@step
def _dependence_is_exact(data: Data, work: Work, rows: Rows, count: int) -> bool:
    """Whether each DEPENDENT column is, to round-off, a combination of the basis on the rows that count in the bound.

    It may differ from that combination on rows that are left out as perfectly fitted: it is then what separates them.
    `work.revived` gets an estimate of the loss that those rows would have without the column.
    """
    rest, is_exact = rows.other, True
    for at in range(count):
        work.revived[at] = 0.0
        if work.kind[at] == DEPENDENT:
            source = data.matrix[work.columns[at]]
            for row in range(len(rest)):
                rest[row] = source[row]
            for other in range(count):
                if work.swept[at, other]:
                    subtract_multiple(rest, work.swept[at, other], data.matrix[work.columns[other]])
            distance = length = 0.0
            for row in range(len(rest)):
                weight = rows.curvature[row] + abs(rows.pull[row])
                distance += weight * rest[row] ** 2
                length += weight * source[row] ** 2
                work.revived[at] += data.weights[row] * data.grain * (weight == 0 and abs(rest[row]) > 1e-6)
            is_exact &= distance <= _EXACT_PIVOT * length and (data.l2 == 0 or at < _first_slope(data))
    return is_exact


@step
def _line_search(data: Data, work: Work, rows: Rows, count: int, value: float) -> float:
    """Halve the Newton step until it lowers the objective `value` enough, move x there, and return the new loss.

    If no step does, it returns NaN and leaves x and the rows as they were.
    """
    for at in range(count):
        work.trial[at] = work.x[at] + work.step[at]
    promise = (
        inner(rows.pull, rows.newton) + _penalty(data, work, count, work.x) - _penalty(data, work, count, work.trial)
    )
    share = safe_share(data, rows)
    for halvings in range(_MOST_HALVINGS):
        for at in range(count):
            work.trial[at] = work.x[at] + work.step[at] * share / 2**halvings
        loss = measure(data, work, rows, count, work.trial)
        if loss + _penalty(data, work, count, work.trial) < value - _LEAST_GAIN * promise * share / 2**halvings:
            for at in range(count):
                work.x[at] = work.trial[at]
            return loss
    measure(data, work, rows, count, work.x)
    return np.nan


@step
def fit_node(data: Data, work: Work, rows: Rows, count: int, fixed: int, limit: float) -> tuple[float, float]:
    """Take Newton steps until the lower bound reaches `limit`, or is so near the objective that it cannot.

    Returns the bound and the loss at x. Both are -inf if no valid bound was found.
    """
    for at in range(count):
        work.kind[at] = BASIC
        work.shift[at] = 0.0
        work.x[at] = min(max(work.x[at], data.signs[0, work.columns[at]]), data.signs[1, work.columns[at]])
    loss, bound = measure(data, work, rows, count, work.x), -np.inf
    # If the inherited x is a poor start, begin from the model with no terms.
    if not loss <= data.start_loss or has_flat_row(rows):
        for at in range(count):
            work.x[at] = data.start[work.columns[at]]
        loss = measure(data, work, rows, count, work.x)
    for turn in range(_MOST_STEPS):
        information(data, work, rows, count)
        _invert(data, work, count, fixed)
        _direction(data, work, count)
        combine(data, work, count, work.step, rows.newton)
        bound, value = _dual(data, work, rows, count, loss, 0.0), loss + _penalty(data, work, count, work.x)
        enough = max(min(_ENOUGH * (limit - value), 0.5 / len(rows.eta)), 1e-11 * value + 1e-15)
        if bound >= limit or value - bound <= enough or turn == _MOST_STEPS - 1:
            break
        lower = _line_search(data, work, rows, count, value)
        if lower != lower:  # NaN: no step gains
            break
        loss = lower
    is_sound = _dependence_is_exact(data, work, rows, count) and bound > -np.inf
    return (bound, loss) if is_sound else (-np.inf, -np.inf)


@step
def bound_without(data: Data, work: Work, rows: Rows, count: int, dropped: int, loss: float) -> float:
    """A lower bound on the fit without the columns at `work.places[:dropped]`, from the current Newton step.

    The multipliers m are chosen to bring those coefficients of x + d to 0: exactly for one column, and by ten sweeps
    for several. Any m gives a valid bound. A start for the smaller fit is left in `work.trial`.
    """
    multiplier, direction, moved = work.multiplier, work.trial, False
    for at in range(count):
        multiplier[at] = direction[at] = 0.0
    for _ in range(1 if dropped == 1 else 10):
        for at in work.places[:dropped]:
            if work.kind[at] == BASIC:
                change = -(work.x[at] + work.step[at] + direction[at]) / work.swept[at, at]
                multiplier[at] = multiplier[at] + change
                moved = True
                move(work, count, at, change, direction)
    bound = -np.inf
    if moved and loss > -np.inf:
        combine(data, work, count, direction, rows.other)
        bound = _dual(data, work, rows, count, loss, longest_share(rows))
    for at in range(count):
        direction[at] += work.x[at] + work.step[at]
    for at in work.places[:dropped]:
        _trade(work, count, dropped, at)
    return bound


@step
def _trade(work: Work, count: int, dropped: int, at: int) -> None:
    """Bring a coefficient of `work.trial` to 0 by moving along a linear dependence, which keeps the fitted values.

    A TIED column hands its part to a DEPENDENT one that is not dropped. Nothing changes if there is none.
    """
    x, spare = work.trial, at if work.kind[at] == DEPENDENT else -1
    for other in range(count if work.kind[at] == TIED else 0):
        if work.kind[other] == DEPENDENT and abs(work.swept[other, at]) > 1e-3:
            stays = True
            for gone in work.places[:dropped]:
                stays &= gone != other
            spare = other if stays else spare
    if spare >= 0:
        amount = -x[at] if spare == at else x[at] / work.swept[spare, at]
        subtract_multiple(x[:count], amount, work.swept[spare])
        x[spare] += amount
