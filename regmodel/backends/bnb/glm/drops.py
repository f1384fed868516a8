"""What it costs to drop many columns at once.

A *unit* is a free column, or a pair of dependent ones. `fit.py` bounds the fit without a unit by a multiplier m_j on
it. Let a_j be the move that m_j makes in the linear predictor, and v that of the Newton step. Choose every unit's m_j
now, and use those of whichever set S is dropped. Each row's move then stays in a known range, and there its gap is at
most w / 2 times the move's square, for some weight w. With <a, b> = sum(w a b), the loss without S is at least

    base + (the sum of cost_j over S),
    base = loss(x) + x'u - <v, v> / 2,
    cost_j = x' m_j - <v, a_j> - (the sum of max(<a_j, a_l>, 0) over all units l) / 2.

These costs add up. Now charge any price for each column that stays. Every unit pays either its cost or that price, so
loss + price * size is at least the base, plus the price of the fixed columns, plus the lesser of the two for each unit.
"""

import numpy as np

from regmodel.backends.bnb.glm.factors import drop_twins, pair_levels
from regmodel.backends.bnb.glm.fit import move
from regmodel.backends.bnb.glm.layout import BASIC, DEPENDENT, Data, Drops, Rows, Work
from regmodel.backends.bnb.glm.rows import combine, excess
from regmodel.compiling import inlined, late_entry, step
from regmodel.numerics.gram import inner
from regmodel.numerics.term_constraints import IN, OUT

# These steer the choice of the multipliers and the price. They change the size of the tree, and never the answer.
# A guess of w over a row's curvature.
_CAUTION = 1.2
# A guess of a unit's cost among the others, as a share of its cost alone.
_SHARE_AMONG_OTHERS = 0.6
_SWEEPS = 4
# Near separation the rows allow only a small share of the multipliers. Below this share, the bound is not worth having.
_LEAST_SHARE = 0.5
# Each such failure doubles the number of nodes that go without the bound, up to this.
_LONGEST_PAUSE = 256

#: Of a node: the columns of its fit, those of them that are fixed, its size, its largest size of use, and its loss.
Fitted = tuple[int, int, int, int, float]


@inlined
def _of_unit(drops: Drops, unit: int, by_place: np.ndarray) -> float:
    first, second = drops.places[0, unit], drops.places[1, unit]
    return drops.weights[0, unit] * by_place[first] + drops.weights[1, unit] * by_place[second]


@step
def _list_units(work: Work, drops: Drops, count: int, fixed: int) -> int:
    """Write the units, each with the change in the Newton step that a multiplier of 1 makes. Returns their number."""
    units = 0
    for at in range(fixed, count):
        if work.kind[at] == BASIC:
            drops.places[0, units] = drops.places[1, units] = at
            drops.weights[0, units], drops.weights[1, units] = 1.0, 0.0
            units += 1
        elif work.kind[at] == DEPENDENT:
            units = pair_levels(work, drops, count, fixed, at, units)
    for unit in range(units):
        direction = drops.directions[unit]
        for at in range(count):
            direction[at] = 0.0
        for end in range(2):
            if work.kind[drops.places[end, unit]] != DEPENDENT:
                move(work, count, drops.places[end, unit], drops.weights[end, unit], direction)
        drops.effect[unit] = _of_unit(drops, unit, work.x) + _of_unit(drops, unit, work.step)
        drops.variance[unit] = max(-_of_unit(drops, unit, direction), 1e-100)
    return units


@step
def _price_of_a_place(drops: Drops, units: int, places: int) -> float:
    """A guess of the cost of the costliest unit that finds no place, or 0 if all do."""
    guess = drops.cost
    for unit in range(units):
        guess[unit] = _SHARE_AMONG_OTHERS * drops.effect[unit] ** 2 / drops.variance[unit] / 2
    price = 0.0
    for unit in range(units):
        as_costly = 0
        for other in range(units):
            as_costly += guess[other] >= guess[unit]
        if as_costly > places:
            price = max(price, guess[unit])
    return price


@step
def _choose_multipliers(drops: Drops, units: int, price: float) -> None:
    """Coordinate ascent on the quadratic approximation makes each cost large, but no larger than the price."""
    multiplier = drops.multiplier
    for unit in range(units):
        multiplier[unit] = 0.0
    for _ in range(_SWEEPS):
        for unit in range(units):
            sign = 1.0 if drops.effect[unit] > 0 else -1.0
            multiplier[unit] = overlap = 0.0
            for other in range(units):
                overlap += _CAUTION * max(-sign * multiplier[other] * _of_unit(drops, other, drops.directions[unit]), 0)
            # At |m| = t the cost is slope t - variance t^2 / 2, and the others' costs fall by overlap t / 2.
            slope = abs(drops.effect[unit]) - overlap / 2
            variance = _CAUTION * drops.variance[unit]
            size = max(slope - overlap / 2, 0.0) / variance
            if slope > 0 and slope**2 > 2 * variance * price:
                size = min(size, (slope - np.sqrt(slope**2 - 2 * variance * price)) / variance)
            multiplier[unit] = sign * size


@step
def _move_rows(data: Data, work: Work, drops: Drops, count: int, units: int) -> None:
    """Write each a_j, and for each row the sum of its negative moves and that of its positive ones."""
    down, up = drops.down, drops.up
    for row in range(len(up)):
        down[row] = up[row] = 0.0
    for unit in range(units):
        for at in range(count):
            work.trial[at] = drops.multiplier[unit] * drops.directions[unit, at]
        moves = drops.moves[unit]
        combine(data, work, count if drops.multiplier[unit] else 0, work.trial, moves)
        for row in range(len(up)):
            down[row] += min(moves[row], 0.0)
            up[row] += max(moves[row], 0.0)


@step
def _feasible_share(rows: Rows, drops: Drops) -> float:
    """The largest share of the multipliers, at most 1, at which each row's gap is finite whatever is dropped."""
    share = 1.0
    for row in range(len(rows.eta)):
        fall, room_below = -rows.falls[row] * drops.down[row], 1 + rows.falls[row] * rows.newton[row]
        rise, room_above = rows.rises[row] * drops.up[row], 1 - rows.rises[row] * rows.newton[row]
        if rows.curvature[row] > 0 and share * fall > room_below:
            share = room_below / fall * (1 - 1e-9)
        if rows.curvature[row] > 0 and share * rise > room_above:
            share = room_above / rise * (1 - 1e-9)
    return share


@step
def _write_costs(work: Work, rows: Rows, drops: Drops, units: int, share: float) -> float:
    """The costs of the module's formula, at this share of the multipliers. Returns <v, v>."""
    weight, weighted, newton, cost = rows.weighted[0], rows.weighted[1], rows.newton, drops.cost
    square = 0.0
    for row in range(len(weight)):
        # The ratio of a gap to its quadratic approximation is greatest at the end of the range.
        low = excess(rows.falls[row] * (newton[row] + share * drops.down[row]))
        high = excess(-rows.rises[row] * (newton[row] + share * drops.up[row]))
        weight[row] = rows.curvature[row] * (rows.falling_share[row] * low + (1 - rows.falling_share[row]) * high)
        square += weight[row] * newton[row] ** 2
    for unit in range(units):
        for row in range(len(weight)):
            weighted[row] = weight[row] * drops.moves[unit, row]
        cost[unit] = share * (_of_unit(drops, unit, work.x) * drops.multiplier[unit] - inner(weighted, newton))
        cost[unit] -= share**2 * inner(weighted, drops.moves[unit]) / 2
        for other in range(unit):
            overlap = share**2 * max(inner(weighted, drops.moves[other]), 0.0) / 2
            cost[unit] -= overlap
            cost[other] -= overlap
    work.spent[0] += (units + 10) * units * len(weight)
    return square


@late_entry
def price_drops(data: Data, work: Work, rows: Rows, drops: Drops, fit: Fitted) -> bool:
    """Find the costs at a node whose fit gave a bound. False if there are none to use."""
    count, fixed, size, largest, loss = fit
    status = drops.status[0]
    if status["waiting"]:
        status["waiting"] -= 1
        return False
    units = _list_units(work, drops, count, fixed)
    price = drops.price[largest] - drops.price[largest - 1]
    if price == 0:  # no criterion sets one
        price = _price_of_a_place(drops, units, largest - size)
    _choose_multipliers(drops, units, price)
    _move_rows(data, work, drops, count, units)
    work.spent[0] += 24 * units**2
    share = _feasible_share(rows, drops)
    if not share >= _LEAST_SHARE:
        status["pause"] = status["waiting"] = min(2 * status["pause"] + 1, _LONGEST_PAUSE)
        return False
    base = loss + inner(work.x[:count], work.shift) - _write_costs(work, rows, drops, units, share) / 2
    status["pause"] //= 2
    status["units"], status["base"], status["price"] = units, base, price
    return base > -np.inf


@late_entry
def least_objective(
    data: Data, work: Work, drops: Drops, limit: np.ndarray, state: np.ndarray, fit: Fitted, dropped: int
) -> float:
    """By the costs, a bound on the objective of those of a child's selections that are of use. Infinite if none is.

    First the twins of the term `dropped` leave the child too, unless that is -1.
    """
    if dropped >= 0:
        drop_twins(data, work, drops, state, fit[0], fit[1], dropped)
    status = drops.status[0]
    size = kept = 0
    for term in drops.column_term:
        size, kept = size + (state[term] == IN), kept + (state[term] != OUT)
    charged = status["base"] + status["price"] * size
    for unit in range(status["units"]):
        first = state[drops.column_term[work.columns[drops.places[0, unit]]]]
        second = state[drops.column_term[work.columns[drops.places[1, unit]]]]
        cost = drops.cost[unit]
        # A cost below 0 counts as 0: the fit with that unit kept is no worse.
        if cost > 0 and first != IN and second != IN:
            charged += cost if first == OUT and second == OUT else min(cost, status["price"])
    least = np.inf
    for other in range(size, min(kept + 1, len(limit))):
        loss = charged - status["price"] * other
        if loss < limit[other]:
            least = min(least, loss + drops.price[other])
    return least
