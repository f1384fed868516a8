"""Fixing a term in or out at a node, and all that the rows then imply."""

import numpy as np

from regmodel.backends.bnb.layout import Stack
from regmodel.compiling import inlined, step
from regmodel.factory.selection_rows import FREE, IN, OUT, ROW_TOLERANCE, SelectionRows

_LONGEST_CONFLICT_ROW = 16


@inlined
def term_of(column_term: np.ndarray, column: int) -> int:
    """The column's term. The table is unsigned, which spares other look-ups a test for negative indices."""
    return int(np.int64(column_term[column]))


@inlined
def assign(term_start: np.ndarray, stack: Stack, depth: int, term: int, value: int) -> None:
    """Fix a free term without looking at the rows."""
    frame, width = stack.frames[depth], term_start[term + 1] - term_start[term]
    stack.state[depth, term] = value
    if value == IN:
        stack.chosen[frame["n_chosen"]] = term
        frame["n_chosen"] += 1
        frame["size"] += width
    else:
        frame["kept"] -= width


@inlined
def _room(rows: SelectionRows, row: int, state: np.ndarray) -> tuple[float, float]:
    """How far the row's least activity is below its upper side, and its greatest above its lower side."""
    least = most = 0.0
    for entry in range(rows.row_start[row], rows.row_start[row + 1]):
        weight, value = rows.row_weight[entry], state[rows.row_term[entry]]
        least += min(weight, 0.0) if value == FREE else weight * value
        most += max(weight, 0.0) if value == FREE else weight * value
    return rows.upper[row] + ROW_TOLERANCE - least, most - rows.lower[row] + ROW_TOLERANCE


@step
def _follow(term_start: np.ndarray, rows: SelectionRows, stack: Stack, depth: int, first: int) -> bool:
    """Propagate the rows of a term just fixed, and of those that they fix in turn."""
    state, queue = stack.state[depth], stack.queue
    queue[0], waiting = first, 1
    while waiting:
        waiting -= 1
        term = queue[waiting]
        for link in range(rows.term_start[term], rows.term_start[term + 1]):
            row = rows.term_row[link]
            raised = (rows.term_weight[link] > 0) == (state[term] == IN)
            if (rows.upper[row] if raised else -rows.lower[row]) == np.inf:
                continue
            above, below = _room(rows, row, state)
            if above < 0 or below < 0:
                return False
            for entry in range(rows.row_start[row], rows.row_start[row + 1]):
                weight, other = rows.row_weight[entry], rows.row_term[entry]
                if state[other] == FREE and abs(weight) > min(above, below):
                    if abs(weight) > max(above, below):
                        return False
                    assign(term_start, stack, depth, other, OUT if (weight > 0) == (abs(weight) > above) else IN)
                    queue[waiting] = other
                    waiting += 1
            stack.progress[0]["work"] += 16 * (rows.row_start[row + 1] - rows.row_start[row])
    return True


@inlined
def in_no_row(rows: SelectionRows, term: int) -> bool:
    return rows.term_start[term] == rows.term_start[term + 1]


@inlined
def fix(term_start: np.ndarray, rows: SelectionRows, stack: Stack, depth: int, term: int, value: int) -> bool:
    """Fix a free term. False if the rows then cannot hold."""
    assign(term_start, stack, depth, term, value)
    return in_no_row(rows, term) or _follow(term_start, rows, stack, depth, term)


@step
def never_needed(rows: SelectionRows, term: int) -> bool:
    """Whether every selection that obeys the rows still does without this term."""
    for link in range(rows.term_start[term], rows.term_start[term + 1]):
        row = rows.term_row[link]
        sign = 1.0 if rows.term_weight[link] > 0 else -1.0
        side = rows.lower[row] if sign > 0 else -rows.upper[row]
        if side > -np.inf:
            least = 0.0
            for entry in range(rows.row_start[row], rows.row_start[row + 1]):
                least += min(sign * rows.row_weight[entry], 0.0)
            if least < side - ROW_TOLERANCE:
                return False
    return True


@inlined
def _holds(rows: SelectionRows, row: int, selected: np.ndarray) -> bool:
    activity = 0.0
    for entry in range(rows.row_start[row], rows.row_start[row + 1]):
        if selected[rows.row_term[entry]]:
            activity += rows.row_weight[entry]
    return rows.lower[row] - ROW_TOLERANCE <= activity <= rows.upper[row] + ROW_TOLERANCE


@step
def holds_around(rows: SelectionRows, term: int, selected: np.ndarray) -> bool:
    """Whether a selection obeys the rows that hold `term`."""
    link = rows.term_start[term]
    while link < rows.term_start[term + 1] and _holds(rows, rows.term_row[link], selected):
        link += 1
    return link == rows.term_start[term + 1]


@step
def obeys(rows: SelectionRows, selected: np.ndarray) -> bool:
    row = 0
    while row < len(rows.lower) and _holds(rows, row, selected):
        row += 1
    return row == len(rows.lower)


@inlined
def _next_in_clique(
    rows: SelectionRows, state: np.ndarray, marks: np.ndarray, member: int, mark: int, first: bool
) -> int:
    """Give `mark` to the uncovered terms that conflict with `member` and all members before it. Returns one, or -1."""
    following = -1
    for link in range(rows.term_start[member], rows.term_start[member + 1]):
        row, own = rows.term_row[link], rows.term_weight[link]
        if own > 0 and rows.row_start[row + 1] - rows.row_start[row] <= _LONGEST_CONFLICT_ROW:
            room = _room(rows, row, state)[0] - own
            for entry in range(rows.row_start[row], rows.row_start[row + 1]):
                other = rows.row_term[entry]
                in_reach = marks[other] >= 0 if first else marks[other] == mark - 1
                if in_reach and state[other] == FREE and rows.row_weight[entry] > max(room, 0.0):
                    marks[other] = mark
                    following = other if following < 0 else following
    return following


@step
def most_columns(term_start: np.ndarray, rows: SelectionRows, state: np.ndarray, marks: np.ndarray) -> int:
    """How many free columns can still enter: the widest term of each clique in a greedy cover of the conflicts."""
    total = mark = 0
    for term in range(len(state)):
        marks[term] = 0
    for term in range(len(state)):
        member, widest = term if state[term] == FREE and marks[term] >= 0 else -1, 0
        while member >= 0:
            marks[member], mark = -1, mark + 1
            widest = max(widest, term_start[member + 1] - term_start[member])
            member = _next_in_clique(rows, state, marks, member, mark, member == term)
        total += widest
    return total
