"""Every add, drop and swap, scored at once from the tableau.

A move drops one term with all that needs it, and adds one with all that it needs; -1 stands for neither. Its gain is
twice the fall in the objective. With the L1 term or side rows that is an estimate, since the other signs are held.
"""

from typing import NamedTuple

import numpy as np

from regmodel.compiling import allocating, allocating_entry, inlined, step
from regmodel.factory.selection_rows import FREE, ROW_TOLERANCE, SelectionRows
from regmodel.losses.gram import PIVOT_TOLERANCE, fit_columns, inner
from regmodel.search.space import Space
from regmodel.search.tableau import Tableau, follow, subtract_multiple

_CLOSED = 1e30


class Moves(NamedTuple):
    """The best moves so far, best first. An unused place has the least gain worth having, and `found` is False."""

    gain: np.ndarray
    drop: np.ndarray
    add: np.ndarray
    found: np.ndarray


@inlined
def _bar(gain: np.ndarray) -> float:
    # A move must win by more than round-off, so that a tie goes to the earlier column.
    return gain[-1] + 1e-10 * abs(gain[-1])


@step
def _offer(moves: Moves, gain: float, drop: int, add: int, most_alike: int) -> None:
    place, same = len(moves.gain) - 1, 0
    for other in range(len(moves.gain) if add >= 0 else 0):
        same += moves.found[other] and moves.add[other] == add
        if same == most_alike:
            place = other
            break
    if gain <= moves.gain[place]:
        return
    while place > 0 and gain > moves.gain[place - 1] + 1e-10 * abs(gain):
        moves.gain[place], moves.found[place] = moves.gain[place - 1], moves.found[place - 1]
        moves.drop[place], moves.add[place] = moves.drop[place - 1], moves.add[place - 1]
        place -= 1
    moves.gain[place], moves.drop[place], moves.add[place], moves.found[place] = gain, drop, add, True


@inlined
def _shift(rows: SelectionRows, activity: np.ndarray, term: int, direction: float) -> int:
    """Move a term in (1) or out (-1) of the rows' activity. Returns the change in the number of broken rows."""
    change = 0
    for entry in range(rows.term_start[term], rows.term_start[term + 1]):
        row = rows.term_row[entry]
        least, most = rows.lower[row] - ROW_TOLERANCE, rows.upper[row] + ROW_TOLERANCE
        change += least <= activity[row] <= most
        activity[row] += direction * rows.term_weight[entry]
        change -= least <= activity[row] <= most
    return change


@allocating_entry
def moved(space: Space, selected: np.ndarray, drop: int, add: int) -> np.ndarray:
    result = selected.copy()
    if drop >= 0:
        for entry in range(space.take_start[drop], space.take_start[drop + 1]):
            result[space.take_term[entry]] = False
    if add >= 0:
        for entry in range(space.bring_start[add], space.bring_start[add + 1]):
            result[space.bring_term[entry]] = True
    return result


@allocating
def _release(tableau: Tableau, beta: np.ndarray, places: np.ndarray, freed: np.ndarray, pull: np.ndarray) -> float:
    """Take basis columns out, as rank-one changes: leftover gains freed[i]^2 and the slope gains pull[i] * freed[i].

    Returns the rise in RSS.
    """
    size, cost = len(places), 0.0
    lower = np.empty((size, size))
    for i in range(size):
        row, source = freed[i], tableau.weights[places[i]]
        for j in range(len(row)):
            row[j] = source[j]
        pull[i] = beta[tableau.basis[places[i]]]
        for j in range(i + 1):
            entry = tableau.inverse[places[i], places[j]] - inner(lower[i, :j], lower[j, :j])
            if j < i:
                lower[i, j] = entry / lower[j, j]
                subtract_multiple(row, lower[i, j], freed[j])
                pull[i] -= lower[i, j] * pull[j]
            else:
                lower[i, i] = np.sqrt(max(entry, 1e-12))
        reciprocal = 1 / lower[i, i]
        for j in range(len(row)):
            row[j] *= reciprocal
        pull[i] *= reciprocal
        cost += pull[i] ** 2
    return cost


@inlined
def _any_single_beats(
    slope: np.ndarray, leftover: np.ndarray, freed: np.ndarray, pull: float, spread: float, gamma: float, bar: float
) -> bool:
    """Whether a column gains more than `bar` once slope gains pull * freed, and leftover spread * freed^2."""
    hits = 0
    for j in range(len(slope)):
        excess = max(abs(slope[j] + pull * freed[j]) - gamma, 0.0)
        hits += excess * excess > bar * (leftover[j] + spread * freed[j] * freed[j])
    return hits > 0


@allocating
def _compound_gain(
    space: Space, tableau: Tableau, columns: np.ndarray, slope: np.ndarray, freed: np.ndarray, gamma: float
) -> float:
    size = len(columns)
    block, target = np.empty((size, size)), np.empty(size)
    for a in range(size):
        target[a] = slope[columns[a]]
        for b in range(a + 1):
            entry = space.gram[columns[a], columns[b]]
            for i in range(tableau.count[0]):
                entry -= space.gram[columns[a], tableau.basis[i]] * tableau.weights[i, columns[b]]
            for i in range(len(freed)):
                entry += freed[i, columns[a]] * freed[i, columns[b]]
            block[a, b] = block[b, a] = entry
    return 1 - 2 * fit_columns(block, target, np.arange(size), gamma)[0]


@allocating
def _open_columns(space: Space, tableau: Tableau, selected: np.ndarray, leftover: np.ndarray) -> tuple[np.ndarray, int]:
    """Write the leftover of each column that can now enter alone, and close the rest.

    Returns the columns that each compound term would add, and the least of those widths above 1.
    """
    term_start, single, spare = space.term_start, space.single, tableau.leftover
    for j in range(len(leftover)):
        leftover[j] = max(spare[j], PIVOT_TOLERANCE) if single[j] else _CLOSED
    widths, narrowest = np.zeros(len(space.compound), np.int64), len(leftover) + 1
    for place, add in enumerate(space.compound):
        for entry in range(space.bring_start[add], space.bring_start[add + 1]):
            term = space.bring_term[entry]
            widths[place] += 0 if selected[term] else term_start[term + 1] - term_start[term]
        if widths[place] == 1 and not selected[add]:
            leftover[term_start[add]] = max(spare[term_start[add]], PIVOT_TOLERANCE)
        elif widths[place] > 1:
            narrowest = min(narrowest, widths[place])
    return widths, narrowest


@allocating
def _entering_columns(
    space: Space, selected: np.ndarray, add: int, width: int, activity: np.ndarray
) -> tuple[np.ndarray, int]:
    """The columns that a compound term adds, and the change that it would make to the number of broken rows."""
    brought = space.bring_term[space.bring_start[add] : space.bring_start[add + 1]]
    columns, filled, change = np.empty(width, np.int64), 0, 0
    for term in brought:
        if not selected[term]:
            change += _shift(space.rows, activity, term, 1.0)
            for column in range(space.term_start[term], space.term_start[term + 1]):
                columns[filled] = column
                filled += 1
    for term in brought:
        if not selected[term]:
            _shift(space.rows, activity, term, -1.0)
    return columns, change


@allocating_entry
def best_moves(
    space: Space,
    tableau: Tableau,
    selected: np.ndarray,
    beta: np.ndarray,
    k: int,
    gamma: float,
    least_gain: float,
    count: int,
    most_alike: int,
) -> Moves:
    """The `count` best moves that end within the rows and k. At most `most_alike` add the same term."""
    rows, term_start, column_term = space.rows, space.term_start, space.column_term
    follow(tableau, space.gram, beta)
    moves = Moves(
        np.full(count, least_gain), np.empty(count, np.int64), np.empty(count, np.int64), np.zeros(count, np.bool_)
    )
    gains = moves.gain
    slope, leftover = space.xty.copy(), np.empty(len(beta))
    for i in range(tableau.count[0]):
        subtract_multiple(slope, beta[tableau.basis[i]], space.gram[tableau.basis[i]])
    widths, narrowest = _open_columns(space, tableau, selected, leftover)
    activity, broken, size = np.zeros(len(rows.lower)), 0, 0
    for row in range(len(activity)):
        broken += not rows.lower[row] - ROW_TOLERANCE <= 0 <= rows.upper[row] + ROW_TOLERANCE
    members, n_members = np.empty(len(selected), np.int64), 0
    for term in range(len(selected)):
        members[n_members] = term
        n_members += selected[term]
    members = members[:n_members]
    for term in members:
        broken += _shift(rows, activity, term, 1.0)
        size += term_start[term + 1] - term_start[term]
        leftover[term_start[term]] = _CLOSED
    freed, pull, places = np.empty((size + 1, len(beta))), np.empty(size + 1), np.empty(size + 1, np.int64)
    new_slope, new_leftover = np.empty(len(beta)), np.empty(len(beta))
    # Later terms are dropped first, so that a tie keeps the earlier column.
    for option in range(len(members), -1, -1):
        drop = members[option] if option < len(members) else -1
        if drop >= 0 and space.state[drop] != FREE:
            continue
        first, last = (space.take_start[drop], space.take_start[drop + 1]) if drop >= 0 else (0, 0)
        room, released = k - size, 0
        for entry in range(first, last):
            term = space.take_term[entry]
            for column in range(term_start[term], term_start[term + 1] if selected[term] else 0):
                room += 1
                if tableau.place[column] >= 0:
                    places[released] = tableau.place[column]
                    released += 1
        if room < 0 or (room == 0 and drop < 0):
            continue
        if released == 1 and room < narrowest:
            # The common case, in one vectorised pass: no swap with this column is worth a closer look.
            spread, coefficient = 1 / tableau.inverse[places[0], places[0]], beta[tableau.basis[places[0]]]
            bar = _bar(gains) + coefficient**2 * spread
            weights = tableau.weights[places[0]]
            if bar > 0 and not _any_single_beats(slope, leftover, weights, coefficient * spread, spread, gamma, bar):
                continue
        cost = _release(tableau, beta, places[:released], freed, pull)
        for j in range(len(beta)):
            new_slope[j], new_leftover[j] = slope[j], leftover[j]
        for i in range(released):
            row, force = freed[i], pull[i]
            for j in range(len(beta)):
                new_slope[j] += force * row[j]
                new_leftover[j] += row[j] * row[j]
        still_broken = broken
        for entry in range(first, last):
            if selected[space.take_term[entry]]:
                still_broken += _shift(rows, activity, space.take_term[entry], -1.0)
        if drop >= 0 and still_broken == 0 and -cost > _bar(gains):
            _offer(moves, -cost, drop, np.int64(-1), most_alike)
        bar = _bar(gains) + cost
        for j in range(len(beta) if room > 0 else 0):
            excess = max(abs(new_slope[j]) - gamma, 0.0)
            if excess * excess > bar * new_leftover[j] and leftover[j] < _CLOSED:
                allowed = still_broken + _shift(rows, activity, column_term[j], 1.0) == 0
                _shift(rows, activity, column_term[j], -1.0)
                if allowed:
                    _offer(moves, excess * excess / new_leftover[j] - cost, drop, column_term[j], most_alike)
                    bar = _bar(gains) + cost
        for place in range(len(widths) if room >= narrowest else 0):
            if 1 < widths[place] <= room:
                columns, change = _entering_columns(space, selected, space.compound[place], widths[place], activity)
                if still_broken + change == 0:
                    gain = _compound_gain(space, tableau, columns, new_slope, freed[:released], gamma) - cost
                    if gain > _bar(gains):
                        _offer(moves, gain, drop, space.compound[place], most_alike)
        for entry in range(first, last):
            if selected[space.take_term[entry]]:
                _shift(rows, activity, space.take_term[entry], 1.0)
    return moves
