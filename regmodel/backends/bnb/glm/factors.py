"""Sets of dependent columns, such as dummies that keep every level of a factor. The node's fit finds them.

Each DEPENDENT column, with the basis columns that it is a combination of, is one such set. Any one member can be
dropped for nothing, since the others take its place. To drop two has a cost: it merges two levels.
"""

import numpy as np

from regmodel.backends.bnb.glm.layout import DEPENDENT, Data, Drops, Work
from regmodel.compiling import inlined, step
from regmodel.numerics.term_constraints import IN, OUT

# A column can take another's place if its coefficient in the dependence is above this. Less may be round-off.
_CLEAR_PART = 1e-3


@inlined
def _part(work: Work, dependent: int, at: int) -> float:
    """The entry at `at` of the null vector that belongs to the column at `dependent`."""
    return -1.0 if at == dependent else work.swept[dependent, at]


@step
def _is_in_one_set(work: Work, count: int, at: int) -> bool:
    sets = 0
    for dependent in range(count):
        if work.kind[dependent] == DEPENDENT and _part(work, dependent, at) != 0:
            sets += 1
    return sets == 1


@step
def pair_levels(work: Work, drops: Drops, count: int, fixed: int, dependent: int, units: int) -> int:
    """List the set's free columns in pairs, after so many `units`, and return the new number.

    The level with the highest effect goes with the lowest, and so on inwards. A pair's weights give the difference of
    the two effects. They cancel along the null vector, as a multiplier must.
    """
    entry = work.trial
    for at in range(fixed, count):
        is_member = abs(_part(work, dependent, at)) > _CLEAR_PART and _is_in_one_set(work, count, at)
        entry[at] = _part(work, dependent, at) if is_member else 0.0
    while True:
        low = high = -1
        lowest, highest = np.inf, -np.inf
        for at in range(fixed, count):
            if entry[at]:
                effect = (work.x[at] + work.step[at]) / entry[at]
                if effect < lowest:
                    low, lowest = at, effect
                if effect > highest:
                    high, highest = at, effect
        if low == high or min(low, high) < 0:
            return units
        drops.places[0, units], drops.places[1, units] = high, low
        drops.weights[0, units], drops.weights[1, units] = 1 / entry[high], -1 / entry[low]
        entry[high] = entry[low] = 0.0
        units += 1


@step
def drop_twins(data: Data, work: Work, drops: Drops, state: np.ndarray, count: int, fixed: int, term: int) -> None:
    """In a child without `term`, fix out each column that spans the same as that term does beside those fixed in.

    A selection with such a twin has the fit of one with the term in its place, which the later children hold.
    """
    column = data.term_start[term]
    own = work.place_of[column]
    for dependent in range(fixed, count if drops.is_plain[column] else 0):
        # A dependence that fails on the rows left out of the bound makes no twins.
        if work.kind[dependent] != DEPENDENT or work.revived[dependent]:
            continue
        others, twin = 0, own
        for at in range(fixed, count):
            if at != own and _part(work, dependent, at) and state[drops.column_term[work.columns[at]]] != IN:
                others, twin = others + 1, at
        is_clear = min(abs(_part(work, dependent, own)), abs(_part(work, dependent, twin))) > _CLEAR_PART
        if others == 1 and is_clear and drops.is_plain[work.columns[twin]]:
            state[drops.column_term[work.columns[twin]]] = OUT
