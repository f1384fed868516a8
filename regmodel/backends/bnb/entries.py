"""The compiled functions that Python calls."""

import numpy as np

from regmodel.backends.bnb.bounds import COST, price_drops, trim_sizes
from regmodel.backends.bnb.compiling import allocating, entry, step
from regmodel.backends.bnb.fixing import assign, never_needed
from regmodel.backends.bnb.layout import NO_TABLEAU, SHIFT, Data, Pool, Stack, Tableaus
from regmodel.backends.bnb.pool import offer, to_beat, update_limits
from regmodel.backends.bnb.refresh import refresh, seal
from regmodel.backends.bnb.search import explore
from regmodel.backends.bnb.tableau import raise_dual
from regmodel.factory.selection_rows import FREE, SelectionRows, propagate

# What `run` does before it searches.
RESUME, NEW_TREE, NEW_POOL = range(3)
# The share of a bound, and the amount, given up for the round-off of an exact fit.
_RELATIVE_ERROR, _ABSOLUTE_ERROR = 1e-7, 9e-14
_ROOT_SWEEP_WORK = 20_000_000


@entry
def seal_root(tableaus: Tableaus, count: int, rss: float) -> None:
    seal(tableaus, np.int64(0), count, rss)


@entry
def factorise_root(data: Data, state: np.ndarray, tableaus: Tableaus) -> None:
    refresh(data, state, tableaus, np.int64(0))


@entry
def penalise_root(tableaus: Tableaus, gamma: float) -> None:
    raise_dual(tableaus, np.int64(0), gamma, 5 + min(200, _ROOT_SWEEP_WORK // tableaus.levels[0]["count"] ** 2))


@entry
def no_term_is_needed(rows: SelectionRows) -> bool:
    term, count = np.int64(0), len(rows.term_start) - 1
    while term < count and never_needed(rows, term):
        term += 1
    return term == count


@step
def _fill_pool(data: Data, rows: SelectionRows, pool: Pool, starts: np.ndarray, terms: np.ndarray) -> None:
    goal = pool.goal[0]
    goal["dual"], goal["dual_loss"] = 0.0, np.inf
    for slot in range(len(pool.values)):
        for place in range(pool.values.shape[1]):
            pool.values[slot, place] = np.inf
    # Sizes that no set of terms adds up to are ruled out, since they would never get a limit to prune with.
    for size in range(goal["max_size"] + 1):
        pool.doubt[size] = np.inf
        pool.limit[size] = -np.inf if size and goal["each_size"] else np.inf
    if goal["each_size"]:
        for term in range(starts.shape[1]):
            width = data.term_start[term + 1] - data.term_start[term]
            for size in range(goal["max_size"], width - 1, -1):
                pool.limit[size] = max(pool.limit[size], pool.limit[size - width])
    for start in range(len(starts)):
        count = 0
        for term in range(starts.shape[1]):
            terms[count] = term
            count += starts[start, term]
        offer(data, rows, pool, terms[:count])


@allocating
def _propagate(rows: SelectionRows, state: np.ndarray) -> bool:
    return propagate(rows, state)


@step
def _plant(data: Data, rows: SelectionRows, pool: Pool, stack: Stack, tableaus: Tableaus) -> None:
    """Put the root on the stack."""
    frame, state, progress = stack.frames[0], stack.state[0], stack.progress[0]
    frame["n_chosen"] = frame["n_absorbed"] = frame["n_rows"] = frame["size"] = frame["smallest"] = 0
    frame["kept"], frame["largest"], frame["pending"] = len(data.xty), pool.goal[0]["max_size"], -1
    frame["level"] = 0 if tableaus.levels[0]["count"] else NO_TABLEAU
    frame["loss"], frame["floor"] = 1 - SHIFT, 0.0
    for column in range(len(data.xty)):
        stack.slope[0, column], stack.spare[0, column] = data.xty[column], data.gram[column, column] - SHIFT
    for term in range(len(state)):
        state[term] = FREE
    progress["nodes"], progress["depth"] = 0, 0 if _propagate(rows, state) else -1
    for term in range(len(state)):
        if state[term] != FREE:
            assign(data.term_start, stack, np.int64(0), term, np.int64(state[term]))


@step
def _sort_descending(row: np.ndarray, count: int, needed: int) -> None:
    """Bring the `needed` largest of the first `count` entries to the front, in order."""
    for place in range(min(needed, count)):
        best = place
        for other in range(place + 1, count):
            if row[other] > row[best]:
                best = other
        row[place], row[best] = row[best], row[place]


@step
def _report_bounds(data: Data, pool: Pool, stack: Stack, tableaus: Tableaus, bounds: np.ndarray) -> None:
    """For each list of the pool, the least value that an unlisted selection can have."""
    goal, cost = pool.goal[0], tableaus.scratch[COST]
    for slot in range(len(bounds)):
        bounds[slot] = min(to_beat(pool.values[slot, pool.values.shape[1] - 1]), goal["ceiling"])
    for size in range(goal["max_size"] + 1):
        slot = size if goal["each_size"] else 0
        bounds[slot] = min(bounds[slot], pool.factor[size] * pool.doubt[size] / 2 + pool.price[size])
    for depth in range(stack.progress[0]["depth"] + 1):
        frame, count, base = stack.frames[depth], 0, 0.0
        # Trimming and pricing change a frame, so they work on a copy: a report must not steer the search.
        stack.frames[len(stack.frames) - 1] = frame
        if trim_sizes(pool, stack, depth) and frame["level"] != NO_TABLEAU:
            price_drops(data, stack, tableaus, depth)
            count, base = tableaus.levels[frame["level"]]["count"], tableaus.levels[frame["level"]]["loss"]
            _sort_descending(cost, count, frame["largest"] - frame["size"] + 1)
        for size in range(frame["smallest"], frame["largest"] + 1):
            places, slot = size - frame["size"], size if goal["each_size"] else 0
            loss = max(frame["floor"], base + cost[places]) if places < count else frame["floor"]
            if pool.limit[size] > -np.inf:
                bounds[slot] = min(bounds[slot], pool.factor[size] * loss / 2 + pool.price[size])
        stack.frames[depth] = stack.frames[len(stack.frames) - 1]
    for slot in range(len(bounds)):
        if bounds[slot] < np.inf:
            bounds[slot] -= _RELATIVE_ERROR * abs(bounds[slot]) + _ABSOLUTE_ERROR


@entry
def run(
    data: Data,
    rows: SelectionRows,
    pool: Pool,
    stack: Stack,
    tableaus: Tableaus,
    starts: np.ndarray,
    bounds: np.ndarray,
    opening: int,
    work: int,
) -> bool:
    """Do one slice of a search, and write its `bounds`. True if there is more to do within the node limit."""
    if opening == NEW_POOL:
        _fill_pool(data, rows, pool, starts, stack.queue)
    if opening != RESUME:
        _plant(data, rows, pool, stack, tableaus)
    update_limits(pool)
    more = explore(data, rows, pool, stack, tableaus, work)
    _report_bounds(data, pool, stack, tableaus, bounds)
    return more
