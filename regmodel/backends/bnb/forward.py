"""The fit of the chosen columns, and every way to add one or two more.

Losses here are lower bounds, and what passes them goes to the pool for an exact fit. With the L1 term, any u with
|u| <= gamma gives such a bound: least squares with X'y - u for X'y. A column takes for its u its own slope, clipped.
"""

import numpy as np

from regmodel.backends.bnb.compiling import inlined, step
from regmodel.backends.bnb.fits import rank_of
from regmodel.backends.bnb.fixing import never_needed
from regmodel.backends.bnb.lanes import LANES, larger, largest, load, smaller, spread, store
from regmodel.backends.bnb.layout import Data, Pool, Stack
from regmodel.backends.bnb.pool import offer
from regmodel.factory.selection_rows import FREE, SelectionRows

SMALLEST_PIVOT = 1e-12
# A loss so low that every completion passes, and a distance so great that a column never does.
_UNKNOWN_LOSS, _FAR = -1e30, 1e30


@inlined
def shrunk(slope: float, gamma: float) -> float:
    return slope - min(max(slope, -gamma), gamma)


@inlined
def _eliminate(gram: np.ndarray, stack: Stack, depth: int, column: int, gamma: float) -> None:
    """Add the column's Cholesky row, and project it out of every slope and distance."""
    frame, cholesky, slope, spare = stack.frames[depth], stack.cholesky, stack.slope[depth], stack.spare[depth]
    count = frame["n_rows"]
    row, source = cholesky[count], gram[column]
    for j in range(len(source)):
        row[j] = source[j]
    scale = 1 / np.sqrt(spare[column])
    gain = shrunk(slope[column], gamma) * scale
    for at in range(0, len(row), LANES):
        entries = load(row, at)
        for earlier in range(count):
            entries = entries - cholesky[earlier, column] * load(cholesky[earlier], at)
        entries = entries * scale
        store(row, at, entries)
        store(slope, at, load(slope, at) - gain * entries)
        store(spare, at, load(spare, at) - entries * entries)
    stack.pivots[count] = column
    frame["n_rows"] += 1
    frame["loss"] -= gain * gain
    stack.progress[0]["work"] += (count + 8) * len(row)


@inlined
def absorb(data: Data, rows: SelectionRows, pool: Pool, stack: Stack, depth: int) -> bool:
    """Bring the newly chosen terms into the fit. False if one is redundant, and nothing below can need it."""
    frame, goal = stack.frames[depth], pool.goal[0]
    while frame["n_absorbed"] < frame["n_chosen"]:
        term, redundant = stack.chosen[frame["n_absorbed"]], True
        frame["n_absorbed"] += 1
        for column in range(data.term_start[term], data.term_start[term + 1]):
            count = frame["n_rows"]
            if stack.spare[depth, column] > SMALLEST_PIVOT:
                _eliminate(data.gram, stack, depth, column, goal["gamma"])
                redundant = False
                continue
            stack.pivots[count] = column
            stack.progress[0]["work"] += 8000 + 4 * count**3
            dependent = rank_of(data, stack.pivots[: count + 1]) <= count
            redundant &= dependent
            # Under the L1 term a dependent column can be a cheaper way to write the others.
            if not dependent or 0 < goal["gamma"] < abs(stack.slope[depth, column]):
                frame["loss"] = _UNKNOWN_LOSS
        if redundant and (goal["gamma"] == 0 or goal["each_size"]) and never_needed(rows, term):
            return False
    return True


@inlined
def list_free(column_term: np.ndarray, stack: Stack, depth: int) -> int:
    """Write the free columns to `stack.free`, and return their number."""
    state, count = stack.state[depth], np.uint64(0)
    for column in range(len(column_term)):
        stack.free[count] = column
        count += np.uint64(state[column_term[column]] == FREE)
    return int(np.int64(count))


@step
def offer_with(data: Data, rows: SelectionRows, pool: Pool, stack: Stack, depth: int, first: int, second: int) -> None:
    """Offer the chosen terms with up to two more columns (-1 for none), if those make up whole terms."""
    start = count = stack.frames[depth]["n_chosen"]
    unmatched = 0
    for column in (first, second):
        if column >= 0:
            term = data.column_term[column]
            unmatched -= 1
            if count == start or term != stack.chosen[start]:
                stack.chosen[count] = term
                count += 1
                unmatched += data.term_start[term + 1] - data.term_start[term]
    if unmatched == 0:
        stack.progress[0]["work"] += offer(data, rows, pool, stack.chosen[:count])


@inlined
def try_singles(data: Data, rows: SelectionRows, pool: Pool, stack: Stack, depth: int) -> None:
    """Offer each free column that would bring the loss under the limit, the most promising first."""
    frame, gamma = stack.frames[depth], pool.goal[0]["gamma"]
    slope, spare, gains = stack.slope[depth], stack.spare[depth], stack.packed[0]
    size, count = frame["size"] + 1, list_free(data.column_term, stack, depth)
    needed, passed = frame["loss"] - pool.limit[size], 0
    for i in range(count):
        column = stack.free[i]
        square = shrunk(slope[column], gamma) ** 2
        if needed <= 0 or square > needed * spare[column]:
            stack.free[passed], gains[passed] = column, square / spare[column] if spare[column] > 0 else _FAR
            passed += 1
    while passed:
        best = 0
        for i in range(1, passed):
            if gains[i] > gains[best]:
                best = i
        if max(frame["loss"] - gains[best], frame["floor"]) >= pool.limit[size]:
            return
        offer_with(data, rows, pool, stack, depth, np.int64(stack.free[best]), np.int64(-1))
        passed -= 1
        stack.free[best], gains[best] = stack.free[passed], gains[passed]


@inlined
def _pack(stack: Stack, depth: int, count: int) -> None:
    """Gather the free columns' slopes, distances and Cholesky rows into rows 0, 1 and 3 onward of the scratch."""
    packed, free = stack.packed, stack.free
    last = (count - 1) // LANES * LANES
    for row in range(3 + stack.frames[depth]["n_rows"]):
        store(packed[row], last, _FAR if row == 1 else 0.0)
    for i in range(count):
        packed[0, i], packed[1, i] = stack.slope[depth, free[i]], stack.spare[depth, free[i]]
    for row in range(stack.frames[depth]["n_rows"]):
        source, target = stack.cholesky[row], packed[3 + row]
        for i in range(count):
            target[i] = source[free[i]]


@inlined
def pair_work(count: int, n_rows: int) -> int:
    return count * count * (n_rows + 10) // 2


@step
def try_pairs(data: Data, rows: SelectionRows, pool: Pool, stack: Stack, depth: int) -> None:
    """Offer each pair of free columns that would bring the loss under the limit."""
    frame, gamma, packed, free = stack.frames[depth], pool.goal[0]["gamma"], stack.packed, stack.free
    size, n_rows, count = frame["size"] + 2, frame["n_rows"], list_free(data.column_term, stack, depth)
    _pack(stack, depth, count)
    slope, spare, margins = packed[0], packed[1], packed[2]
    for i in range(count - 1, 0, -1):
        if frame["floor"] >= pool.limit[size]:
            return
        usable = spare[i] > SMALLEST_PIVOT
        reciprocal = 1 / spare[i] if usable else 0.0
        beta = shrunk(slope[i], gamma) * reciprocal
        loss = frame["loss"] - beta * shrunk(slope[i], gamma) if usable else _UNKNOWN_LOSS
        needed = max(loss - pool.limit[size], 0.0)
        slope[i], spare[i] = 0.0, _FAR
        source, widest = data.gram[free[i]], spread(-1.0)
        for j in range(i):
            margins[j] = source[free[j]]
        for j in range(i, (i + LANES - 1) // LANES * LANES):
            margins[j] = 0.0
        for at in range(0, i, LANES):
            cross = load(margins, at)
            for row in range(3, 3 + n_rows):
                cross = cross - packed[row, i] * load(packed[row], at)
            after = load(slope, at) - beta * cross
            after = after - smaller(larger(after, -gamma), gamma)
            margin = after * after - needed * (load(spare, at) - reciprocal * cross * cross)
            store(margins, at, margin)
            widest = larger(widest, margin)
        if largest(widest) >= 0:
            for j in range(i):
                if margins[j] >= 0 and frame["floor"] < pool.limit[size]:
                    offer_with(data, rows, pool, stack, depth, np.int64(free[i]), np.int64(free[j]))
