"""The fit of the chosen columns, by one Cholesky row each.

Its loss is a lower bound. With the L1 term, any u with |u| <= gamma gives such a bound: least squares with X'y - u for
X'y. A column that enters takes for its u its own slope, clipped.
"""

import numpy as np

from regmodel.backends.bnb.fits import fit_work, rank_of
from regmodel.backends.bnb.fixing import never_needed
from regmodel.backends.bnb.lanes import LANES, load, store
from regmodel.backends.bnb.layout import CHANGED, CLOSED, SHIFT, UNCHANGED, Data, Pool, Stack
from regmodel.compiling import allocating, inlined, merged
from regmodel.factory.term_constraints import FREE, TermConstraints
from regmodel.losses.gram import fit_columns

SMALLEST_PIVOT = 1e-12
# A loss so low that every completion passes the screens.
UNKNOWN_LOSS = -1e30


@inlined
def shrunk(slope: float, gamma: float) -> float:
    return slope - min(max(slope, -gamma), gamma)


@inlined
def _eliminate(gram: np.ndarray, stack: Stack, depth: int, column: int, gamma: float) -> None:
    """Add the column's Cholesky row, and project it out of every slope and distance."""
    frame, cholesky, slope, schur = stack.frames[depth], stack.cholesky, stack.slope[depth], stack.schur[depth]
    count = frame["n_rows"]
    row, source = cholesky[count], gram[column]
    for j in range(len(source)):
        row[j] = source[j]
    row[column] -= SHIFT
    scale = 1 / np.sqrt(schur[column])
    gain = stack.steps[depth, count] = shrunk(slope[column], gamma) * scale
    for at in range(0, len(row), LANES):
        entries = load(row, at)
        for earlier in range(count):
            entries = entries - cholesky[earlier, column] * load(cholesky[earlier], at)
        entries = entries * scale
        store(row, at, entries)
        store(slope, at, load(slope, at) - gain * entries)
        store(schur, at, load(schur, at) - entries * entries)
    stack.pivots[count] = column
    frame["n_rows"] += 1
    frame["loss"] -= gain * gain
    stack.progress[0]["work"] += (count + 8) * len(row)


@merged
def absorb(data: Data, rules: TermConstraints, pool: Pool, stack: Stack, depth: int, most_work: int) -> int:
    """Bring the newly chosen terms into the fit. CLOSED if one is redundant, and nothing below can need it.

    CHANGED if it has paused, as a term of very many columns makes it do; otherwise UNCHANGED.
    """
    frame, goal, stop = stack.frames[depth], pool.goal[0], stack.progress[0]["work"] + most_work
    while frame["n_absorbed"] < frame["n_chosen"]:
        term, redundant = stack.chosen[frame["n_absorbed"]], frame["n_begun"] == 0
        for column in range(data.term_start[term] + frame["n_begun"], data.term_start[term + 1]):
            if stack.progress[0]["work"] > stop:
                return CHANGED
            frame["n_begun"] += 1
            count = frame["n_rows"]
            if stack.schur[depth, column] > SMALLEST_PIVOT:
                _eliminate(data.gram, stack, depth, column, goal["gamma"])
                redundant = False
                continue
            stack.pivots[count] = column
            stack.progress[0]["work"] += fit_work(count)
            dependent = rank_of(data, stack.pivots[: count + 1]) <= count
            redundant &= dependent
            # Under the L1 term a dependent column can be a cheaper way to write the others.
            if not dependent or 0 < goal["gamma"] < abs(stack.slope[depth, column]):
                frame["loss"] = UNKNOWN_LOSS
        if redundant and (goal["gamma"] == goal["checking"] == 0 or goal["each_size"]) and never_needed(rules, term):
            return CLOSED
        frame["n_absorbed"], frame["n_begun"] = frame["n_absorbed"] + 1, 0
    return UNCHANGED


@inlined
def list_free(column_term: np.ndarray, stack: Stack, depth: int) -> int:
    """Write the free columns to `stack.free`, and return their number."""
    state, count = stack.state[depth], np.uint64(0)
    for column in range(len(column_term)):
        stack.free[count] = column
        count += np.uint64(state[column_term[column]] == FREE)
    return int(np.int64(count))


@inlined
def _duality_gap(stack: Stack, depth: int, gamma: float) -> float:
    """sum(gamma |beta| - u beta) over the chosen columns, whose slopes are their u."""
    count, beta, gap = stack.frames[depth]["n_rows"], stack.packed[0], 0.0
    for row in range(count - 1, -1, -1):
        entry = stack.steps[depth, row]
        for later in range(row + 1, count):
            entry -= stack.cholesky[row, stack.pivots[later]] * beta[later]
        beta[row] = entry / stack.cholesky[row, stack.pivots[row]]
        gap += gamma * abs(beta[row]) - stack.slope[depth, stack.pivots[row]] * beta[row]
    return gap


@merged
def _lasso_dual(data: Data, columns: np.ndarray, gamma: float, dual: np.ndarray) -> None:
    beta = fit_columns(data.gram, data.xty, columns, gamma)[1]
    for i in range(len(columns)):
        slope = data.xty[columns[i]]
        for j in range(len(columns)):
            slope -= data.gram[columns[i], columns[j]] * beta[j]
        dual[i] = min(max(slope, -gamma), gamma)


@allocating
def tighten(data: Data, stack: Stack, depth: int, gamma: float) -> bool:
    """Give the chosen columns the u of their own lasso fit, if later ones have spoilt it. True if so."""
    frame, slope, dual = stack.frames[depth], stack.slope[depth], stack.packed[0]
    count = frame["n_rows"]
    if count < frame["size"] or _duality_gap(stack, depth, gamma) <= 1e-10 * abs(frame["loss"]):
        return False
    _lasso_dual(data, stack.pivots[:count], gamma, dual)
    for column in range(len(data.xty)):
        slope[column] = data.xty[column]
    frame["loss"] = 1 - SHIFT
    for row in range(count):
        column = stack.pivots[row]
        gain = stack.steps[depth, row] = (slope[column] - dual[row]) / stack.cholesky[row, column]
        frame["loss"] -= gain * gain
        for at in range(0, len(slope), LANES):
            store(slope, at, load(slope, at) - gain * load(stack.cholesky[row], at))
    stack.progress[0]["work"] += fit_work(count) + count * len(slope)
    return True
