"""Least squares and the lasso on some columns of a Gram matrix, by a Cholesky factor that follows their changes.

A column enters or leaves in size^2 steps, so a search refits a selection near the last one for little.
"""

from typing import NamedTuple

import numpy as np

from regmodel.compiling import allocating_entry, inlined, step

# A column whose squared distance from the others is below this is, to a Gram matrix, in their span.
PIVOT_TOLERANCE = 1e-11


class ActiveSet(NamedTuple):
    """The basis B is basis[:size[0]], and upper' upper = G_BB. `beta`, `sign` and `is_active` are by column."""

    size: np.ndarray
    basis: np.ndarray
    upper: np.ndarray
    work: np.ndarray
    beta: np.ndarray
    sign: np.ndarray
    is_active: np.ndarray


@inlined
def inner(a: np.ndarray, b: np.ndarray) -> float:
    """Over the length of `a`."""
    total = 0.0
    for i in range(len(a)):
        total += a[i] * b[i]
    return total


@inlined
def subtract_multiple(target: np.ndarray, multiple: float, source: np.ndarray) -> None:
    for j in range(len(target)):
        target[j] -= multiple * source[j]


@allocating_entry
def empty_active_set(columns: int, capacity: int) -> ActiveSet:
    return ActiveSet(
        np.zeros(1, np.int64),
        np.empty(capacity, np.int64),
        np.empty((capacity, capacity)),
        np.empty(capacity),
        np.zeros(columns),
        np.zeros(columns),
        np.zeros(columns, np.bool_),
    )


@step
def _solve_lower(upper: np.ndarray, x: np.ndarray) -> None:
    for i in range(len(x)):
        x[i] /= upper[i, i]
        subtract_multiple(x[i + 1 :], x[i], upper[i, i + 1 :])


@step
def solve_upper(upper: np.ndarray, x: np.ndarray) -> None:
    for i in range(len(x) - 1, -1, -1):
        x[i] = (x[i] - inner(x[i + 1 :], upper[i, i + 1 :])) / upper[i, i]


@step
def activate(active: ActiveSet, gram: np.ndarray, column: int) -> bool:
    """Add a column unless the basis spans it. Either way, `work` is left holding inv(upper') G[B, column]."""
    size = active.size[0]
    cross = active.work[:size]
    for i in range(size):
        cross[i] = gram[column, active.basis[i]]
    _solve_lower(active.upper, cross)
    pivot = gram[column, column] - inner(cross, cross)
    if pivot <= PIVOT_TOLERANCE:
        return False
    for i in range(size):
        active.upper[i, size] = cross[i]
    active.upper[size, size], active.basis[size], active.is_active[column] = np.sqrt(pivot), column, True
    active.size[0] += 1
    return True


@step
def deactivate(active: ActiveSet, place: int) -> None:
    """Delete a column of the factor, and make it triangular again by Givens rotations."""
    last, upper, basis = active.size[0] - 1, active.upper, active.basis
    active.beta[basis[place]], active.is_active[basis[place]] = 0.0, False
    for i in range(last + 1):
        tail = upper[i, max(place, i - 1) : last + 1]
        for j in range(len(tail) - 1):
            tail[j] = tail[j + 1]
    for i in range(place, last):
        above, below = upper[i, i:last], upper[i + 1, i:last]
        length = np.sqrt(above[0] ** 2 + below[0] ** 2)
        cosine, sine = above[0] / length, below[0] / length
        for j in range(len(above)):
            above[j], below[j] = cosine * above[j] + sine * below[j], cosine * below[j] - sine * above[j]
        basis[i] = basis[i + 1]
    active.size[0] = last


@step
def _slope(active: ActiveSet, gram: np.ndarray, xty: np.ndarray, column: int) -> float:
    slope, correlations = xty[column], gram[column]
    for other in active.basis[: active.size[0]]:
        slope -= correlations[other] * active.beta[other]
    return slope


@step
def _advance(active: ActiveSet, direction: np.ndarray, longest: float) -> tuple[float, int]:
    """Move beta along `direction` until a coefficient reaches 0. Returns the step, and that one's place or -1."""
    beta, basis, length, blocker = active.beta, active.basis, longest, -1
    for i in range(len(direction)):
        if direction[i] * active.sign[basis[i]] < 0 and abs(beta[basis[i]]) < length * abs(direction[i]):
            length, blocker = abs(beta[basis[i]] / direction[i]), i
    for i in range(len(direction) if length < np.inf else 0):
        beta[basis[i]] += length * direction[i]
    return length, blocker


@step
def _admit(active: ActiveSet, gram: np.ndarray, column: int) -> None:
    """Add a column. One that the basis spans is a cheaper way to write some of it, and is traded at a constant fit."""
    while not activate(active, gram, column):
        along = active.work[: active.size[0]]
        solve_upper(active.upper, along)
        for i in range(len(along)):
            along[i] *= -active.sign[column]
        length, leaving = _advance(active, along, np.inf)
        if leaving < 0:  # it is only nearly spanned, which a Gram matrix cannot resolve
            active.beta[column] = active.sign[column] = 0.0
            return
        active.beta[column] += length * active.sign[column]
        deactivate(active, leaving)


@step
def _solve(active: ActiveSet, xty: np.ndarray, gamma: float) -> None:
    """Write to `work` the basis's coefficients if each keeps its sign."""
    solution = active.work[: active.size[0]]
    for i in range(len(solution)):
        solution[i] = xty[active.basis[i]] - gamma * active.sign[active.basis[i]]
    _solve_lower(active.upper, solution)
    solve_upper(active.upper, solution)


@step
def _shrink(active: ActiveSet, gram: np.ndarray, xty: np.ndarray, columns: np.ndarray, gamma: float) -> None:
    """Turn the last coefficients into the lasso's. A sign of 0 bars a column."""
    beta, sign = active.beta, active.sign
    for column in columns:
        sign[column] = -1.0 if beta[column] < 0 else 1.0
    for _ in range(50 * len(columns)):
        _solve(active, xty, gamma)
        direction = active.work[: active.size[0]]
        for i in range(len(direction)):
            direction[i] -= beta[active.basis[i]]
        _, leaving = _advance(active, direction, 1.0)
        if leaving >= 0:
            deactivate(active, leaving)
            continue
        entering, steepest = -1, gamma + 1e-13
        for column in columns:
            if sign[column] != 0 and not active.is_active[column]:
                slope = _slope(active, gram, xty, column)
                sign[column] = 1.0 if slope > 0 else -1.0
                if abs(slope) > steepest:
                    entering, steepest = column, abs(slope)
        if entering < 0:
            return
        _admit(active, gram, entering)


@step
def minimise(active: ActiveSet, gram: np.ndarray, xty: np.ndarray, columns: np.ndarray, gamma: float) -> float:
    """The least 1/2 |y - X beta|^2 + gamma |beta|_1 over `columns`, which hold the basis. |y| is 1.

    Without the L1 term, a column that depends on the basis gets 0.
    """
    if gamma > 0:
        _shrink(active, gram, xty, columns, gamma)
    else:
        for column in columns:
            if not active.is_active[column]:
                activate(active, gram, column)
        _solve(active, xty, gamma)
        for i in range(active.size[0]):
            active.beta[active.basis[i]] = active.work[i]
    rss, norm, beta = 1.0, 0.0, active.work[: active.size[0]]
    for i in range(len(beta)):
        beta[i] = active.beta[active.basis[i]]
    for i in range(len(beta)):
        rss += inner(beta[i:], active.upper[i, i:]) ** 2 - 2 * beta[i] * xty[active.basis[i]]
        norm += abs(beta[i])
    return 0.5 * max(rss, 0.0) + gamma * norm


@allocating_entry
def fit_columns(gram: np.ndarray, xty: np.ndarray, columns: np.ndarray, gamma: float) -> tuple[float, np.ndarray]:
    """`minimise` from nothing. Returns the minimum and beta; of dependent columns, the later ones get 0."""
    size = len(columns)
    block, target, every = np.empty((size, size)), np.empty(size), np.empty(size, np.int64)
    for i in range(size):
        target[i], every[i] = xty[columns[i]], i
        for j in range(size):
            block[i, j] = gram[columns[i], columns[j]]
    active = empty_active_set(size, size)
    objective = minimise(active, block, target, every, 0.0)
    return minimise(active, block, target, every, gamma) if gamma > 0 else objective, active.beta
