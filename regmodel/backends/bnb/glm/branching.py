"""From a node to its children.

One fit serves a whole chain: the first child lacks the strongest free term, the second has that one and lacks the next,
and so on, for as long as the bound leaves room for another term.
"""

import numpy as np

from regmodel.backends.bnb.glm.drops import least_objective, price_drops
from regmodel.backends.bnb.glm.fit import bound_without, fit_node
from regmodel.backends.bnb.glm.layout import BASIC, Data, Drops, Nodes, Rows, Work
from regmodel.compiling import entry, inlined, step
from regmodel.numerics.side_bounds import propagate_to_terms
from regmodel.numerics.term_constraints import FREE, IN, OUT, TermConstraints, propagate

MOST_CHILDREN = 40
_SHARE_OF_GAIN = 0.2


@inlined
def _width(data: Data, term: int) -> int:
    return data.term_start[term + 1] - data.term_start[term]


@step
def _extent(data: Data, limit: np.ndarray, state: np.ndarray, bound: float) -> tuple[int, int, int, float]:
    """The columns fixed in, those not fixed out, the largest size that the bound leaves open, and the loosest limit."""
    size = kept = 0
    for term in range(len(state)):
        size, kept = size + _width(data, term) * (state[term] == IN), kept + _width(data, term) * (state[term] != OUT)
    largest, loosest = -1, -np.inf
    for other in range(size, min(kept + 1, len(limit))):
        if bound < limit[other]:
            largest, loosest = other, max(loosest, limit[other])
    return size, kept, largest, loosest


@step
def _settle(data: Data, rules: TermConstraints, limit: np.ndarray, state: np.ndarray, bound: float) -> bool:
    """Fix what the rules and the sizes leave no choice for. False if the node holds nothing of use."""
    changed = True
    while changed:
        if not propagate(rules, state) or (data.limits_terms and not propagate_to_terms(data.side, state)):
            return False
        size, _, largest, _ = _extent(data, limit, state, bound)
        if largest < 0:
            return False
        changed = False
        for term in range(len(state)):
            if state[term] == FREE and size + _width(data, term) > largest:
                state[term], changed = OUT, True
    return True


@step
def _load(data: Data, work: Work, state: np.ndarray, x: np.ndarray, with_free: bool) -> tuple[int, int]:
    """Returns the number of the fit's columns, and of those that are fixed."""
    slopes = data.term_start[len(state)]
    count = fixed = len(x) - slopes
    for at in range(count):
        work.columns[at] = slopes
    for wanted in (IN, FREE):
        for term in range(len(state) if wanted == IN or with_free else 0):
            for column in range(data.term_start[term], data.term_start[term + 1] if state[term] == wanted else 0):
                work.columns[count], work.place_of[column], count = column, count, count + 1
        fixed = count if wanted == IN else fixed
    for at in range(count):
        work.x[at] = x[work.columns[at]]
    return count, fixed


@step
def _rank(data: Data, work: Work, state: np.ndarray) -> None:
    """Mostly by what it costs to drop a term."""
    for term in range(len(state)):
        total = 0.0
        for column in range(data.term_start[term], data.term_start[term + 1] if state[term] == FREE else 0):
            at = work.place_of[column]
            total += _SHARE_OF_GAIN * work.gain[at] + work.revived[at]
            total -= (work.x[at] + work.step[at]) ** 2 / work.swept[at, at] / 2 if work.kind[at] == BASIC else 0.0
        work.score[term] = total if total == total else 0.0


@step
def _strongest(work: Work, state: np.ndarray) -> int:
    best = -1
    for term in range(len(state)):
        if state[term] == FREE and (best < 0 or work.score[term] > work.score[best]):
            best = term
    return best


@step
def _adopt(
    data: Data,
    limit: np.ndarray,
    nodes: Nodes,
    work: Work,
    rows: Rows,
    parent: int,
    child: int,
    count: int,
    loss: float,
) -> bool:
    """Give a child, whose state is written, its bound and its start. False if that bound closes it."""
    state, dropped = nodes.state[child], 0
    for term in range(len(state)):
        for column in range(data.term_start[term], data.term_start[term + 1] if state[term] == OUT else 0):
            if work.place_of[column] < count and work.columns[work.place_of[column]] == column:
                work.places[dropped], dropped = work.place_of[column], dropped + 1
    bound = max(nodes.bound[parent], bound_without(data, work, rows, count, dropped, loss))
    nodes.size[child], nodes.kept[child], largest, _ = _extent(data, limit, state, bound)
    if largest < 0:
        return False
    for column in range(nodes.x.shape[1]):
        nodes.x[child, column] = 0.0
    for at in range(count):
        nodes.x[child, work.columns[at]] = work.trial[at]
    nodes.bound[child] = bound
    return True


@step
def _visit(
    data: Data,
    rules: TermConstraints,
    limit: np.ndarray,
    nodes: Nodes,
    work: Work,
    rows: Rows,
    drops: Drops,
    node: int,
    empty: np.ndarray,
) -> int:
    """Write the node's children to the `empty` slots, and return their number."""
    state, chain = nodes.state[node], work.chain
    if not _settle(data, rules, limit, state, nodes.bound[node]):
        return 0
    size, kept, largest, loosest = _extent(data, limit, state, nodes.bound[node])
    # A fit of very many columns is slow, or exact. With one place left, it is quicker to try each term in it.
    is_bounded = kept == size or (kept < len(work.x) and not (largest == size + 1 and kept > 3 * size + 8))
    count, fixed = _load(data, work, state, nodes.x[node], is_bounded)
    bound, loss = fit_node(data, work, rows, count, fixed, loosest if is_bounded else np.inf)
    if is_bounded:
        nodes.bound[node] = max(nodes.bound[node], bound)
        nodes.is_due[node] = kept == size and nodes.bound[node] < loosest
        if kept == size or nodes.bound[node] >= loosest:
            return 0
        _rank(data, work, state)
    fit = count, fixed, size, largest, loss
    is_priced = len(drops.cost) > 0 and is_bounded and loss > -np.inf and price_drops(data, work, rows, drops, fit)
    made = 0
    for term in range(len(state)):
        chain[term] = state[term]
    while _settle(data, rules, limit, chain, nodes.bound[node]):
        if is_priced and least_objective(data, work, drops, limit, chain, fit, np.int64(-1)) == np.inf:
            break
        term, child = _strongest(work, chain) if made < MOST_CHILDREN - 1 else -1, nodes.state[empty[made]]
        for other in range(len(state)):
            child[other] = chain[other]
        if term >= 0:
            child[term], chain[term] = (OUT, IN) if is_bounded else (IN, OUT)
        least = least_objective(data, work, drops, limit, child, fit, term) if is_priced else 0.0
        if least < np.inf and _settle(data, rules, limit, child, nodes.bound[node]):
            nodes.least[empty[made]] = max(nodes.least[node], least)
            made += _adopt(data, limit, nodes, work, rows, node, empty[made], count, loss if is_bounded else -np.inf)
        work.spent[0] += 500 + 20 * len(state) + 10 * len(rules.row_term)
        if term < 0:
            break
    return made


@entry
def expand(
    data: Data,
    rules: TermConstraints,
    limit: np.ndarray,
    nodes: Nodes,
    work: Work,
    rows: Rows,
    drops: Drops,
    chosen: np.ndarray,
    empty: np.ndarray,
    until: int,
) -> None:
    """Replace the `chosen` nodes by their children, until this much work is spent or the `empty` slots run low.

    A selection of some size is of use if its loss is below the `limit` of that size.
    """
    used = 0
    for node in chosen:
        if work.spent[0] >= until or used + MOST_CHILDREN > len(empty):
            return
        used += _visit(data, rules, limit, nodes, work, rows, drops, node, empty[used:])
        work.spent[0] += 5000
        if not nodes.is_due[node]:
            nodes.bound[node] = np.inf
