"""Depth-first search on an explicit stack, so that it can stop and go on at any node."""

import numpy as np

from regmodel.backends.bnb.bounds import COST, lasso_floor, loosest_limit, narrow_sizes, price_drops, trim_sizes
from regmodel.backends.bnb.compiling import inlined, step
from regmodel.backends.bnb.fixing import fix
from regmodel.backends.bnb.forward import (
    SMALLEST_PIVOT,
    absorb,
    list_free,
    offer_with,
    pair_work,
    shrunk,
    try_pairs,
    try_singles,
)
from regmodel.backends.bnb.lanes import LANES, load, store
from regmodel.backends.bnb.layout import NO_TABLEAU, Data, Pool, Stack, Tableaus
from regmodel.backends.bnb.tableau import synchronise
from regmodel.factory.selection_rows import FREE, IN, OUT, SelectionRows

# What a visit to a node comes to, when it is not a term to branch on.
_CLOSED, _CHANGED, _OUT_OF_NODES = -1, -2, -3
# Work is counted in multiplications, roughly. An enumeration of pairs counts as one node for each _NODE_WORK.
_NODE_WORK, _VISIT_WORK = 50_000, 3000
_GAIN_SHARE = 0.2


@inlined
def _try_smallest(data: Data, rows: SelectionRows, pool: Pool, stack: Stack, depth: int) -> None:
    """Settle the chosen terms alone, and with one more column."""
    frame = stack.frames[depth]
    size = frame["size"]
    if frame["smallest"] <= size and frame["loss"] < pool.limit[size]:
        offer_with(data, rows, pool, stack, depth, np.int64(-1), np.int64(-1))
    if frame["smallest"] <= size + 1 <= frame["largest"]:
        try_singles(data, rows, pool, stack, depth)
    frame["smallest"] = max(frame["smallest"], size + 2)


@inlined
def _force(data: Data, rows: SelectionRows, pool: Pool, stack: Stack, tableaus: Tableaus, depth: int) -> int:
    """Fix in every term that is too dear to drop at any size. Returns _CLOSED, _CHANGED, or 0 if there is none."""
    level = stack.frames[depth]["level"]
    allowance, outcome = loosest_limit(pool, stack, depth) - tableaus.levels[level]["loss"], 0
    for place in range(tableaus.levels[level]["count"]):
        if tableaus.scratch[COST, place] > allowance:
            term = np.int64(data.column_term[tableaus.columns[level, place]])
            value = stack.state[depth, term]
            if value == OUT or (value == FREE and not fix(data.term_start, rows, stack, depth, term, np.int64(IN))):
                return _CLOSED
            outcome = _CHANGED
    return outcome


@inlined
def _branching_term(data: Data, stack: Stack, tableaus: Tableaus, depth: int, gamma: float) -> int:
    """The free term that matters most: by what it costs to drop, and a share of what it gains by entering."""
    level, slope, spare = stack.frames[depth]["level"], stack.slope[depth], stack.spare[depth]
    if level == NO_TABLEAU:
        columns, count = stack.free, list_free(data.column_term, stack, depth)
    else:
        columns, count = tableaus.columns[level], tableaus.levels[level]["count"]
    best, highest = 0, -1.0
    for place in range(count):
        column = columns[place]
        cost = 0.0 if level == NO_TABLEAU else tableaus.scratch[COST, place]
        gain = shrunk(slope[column], gamma) ** 2 / spare[column] if spare[column] > SMALLEST_PIVOT else 1.0
        score = cost + _GAIN_SHARE * gain
        if cost >= 0 and score > highest:
            best, highest = place, score
    return np.int64(data.column_term[columns[best]])


@inlined
def _close_with_pairs(data: Data, rows: SelectionRows, pool: Pool, stack: Stack, depth: int) -> int:
    frame, progress = stack.frames[depth], stack.progress[0]
    work = pair_work(frame["kept"] - frame["size"], frame["n_rows"])
    if progress["nodes"] + work // _NODE_WORK > progress["node_limit"]:
        return _OUT_OF_NODES
    progress["nodes"] += work // _NODE_WORK
    progress["work"] += work
    try_pairs(data, rows, pool, stack, depth)
    return _CLOSED


@inlined
def _visit(data: Data, rows: SelectionRows, pool: Pool, stack: Stack, tableaus: Tableaus, depth: int) -> int:
    """Bound a node, and return the term to branch on unless something else came of it."""
    frame, gamma = stack.frames[depth], pool.goal[0]["gamma"]
    stack.progress[0]["work"] += _VISIT_WORK + 32 * len(data.xty)
    if gamma > 0:
        frame["floor"] = max(frame["floor"], lasso_floor(data, pool, stack.state[depth]))
    if not trim_sizes(pool, stack, depth) or not absorb(data, rows, pool, stack, depth):
        return _CLOSED
    _try_smallest(data, rows, pool, stack, depth)
    if not trim_sizes(pool, stack, depth):
        return _CLOSED
    synchronise(data, stack, tableaus, depth, gamma)
    if frame["level"] != NO_TABLEAU:
        price_drops(data, stack, tableaus, depth)
        if not narrow_sizes(pool, stack, tableaus, depth):
            return _CLOSED
        outcome = _force(data, rows, pool, stack, tableaus, depth)
        if outcome:
            return outcome
    if frame["largest"] == frame["size"] + 2:
        return _close_with_pairs(data, rows, pool, stack, depth)
    return _branching_term(data, stack, tableaus, depth, gamma)


@inlined
def _branch(data: Data, rows: SelectionRows, stack: Stack, depth: int, term: int) -> None:
    """Push a child that has the term. The node itself goes on without it once the child is closed."""
    stack.frames[depth + 1] = stack.frames[depth]
    source, target = stack.state[depth], stack.state[depth + 1]
    for other in range(len(source)):
        target[other] = source[other]
    for at in range(0, stack.slope.shape[1], LANES):
        store(stack.slope[depth + 1], at, load(stack.slope[depth], at))
        store(stack.spare[depth + 1], at, load(stack.spare[depth], at))
    if not fix(data.term_start, rows, stack, depth + 1, term, np.int64(IN)):
        stack.frames[depth + 1]["largest"] = -1
    stack.frames[depth]["pending"] = term
    stack.frames[depth + 1]["pending"] = -1


@inlined
def _resume(data: Data, rows: SelectionRows, stack: Stack, depth: int) -> bool:
    """Fix out the term whose child has been searched. False if the rows then cannot hold."""
    term = stack.frames[depth]["pending"]
    stack.frames[depth]["pending"] = -1
    return term < 0 or fix(data.term_start, rows, stack, depth, term, np.int64(OUT))


@step
def explore(data: Data, rows: SelectionRows, pool: Pool, stack: Stack, tableaus: Tableaus, work: int) -> bool:
    """Search until about `work` is done. True if there is more to do within the node limit."""
    progress = stack.progress[0]
    progress["work"] = 0
    while progress["depth"] >= 0 and progress["nodes"] < progress["node_limit"]:
        if progress["work"] >= work:
            return True
        depth = progress["depth"]
        outcome = _visit(data, rows, pool, stack, tableaus, depth) if _resume(data, rows, stack, depth) else _CLOSED
        if outcome == _OUT_OF_NODES:
            break
        if outcome == _CHANGED:
            continue
        progress["nodes"] += 1
        if outcome == _CLOSED:
            progress["depth"] -= 1
        else:
            _branch(data, rows, stack, depth, outcome)
            progress["depth"] += 1
    return False
