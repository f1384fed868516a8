"""Least squares and the lasso on a few columns of a Gram matrix: the kernel under every search."""

import numpy as np

from regmodel.compiling import allocating, allocating_entry, inlined, step

# A column whose squared distance from the others is below this is, to a Gram matrix, in their span.
PIVOT_TOLERANCE = 1e-11


@allocating
def factorise(block: np.ndarray, active: np.ndarray) -> np.ndarray:
    """The Cholesky factor of the active columns. One that depends on earlier ones is made inactive."""
    lower = np.zeros((len(active), len(active)))
    for i in range(len(active)):
        if not active[i]:
            continue
        pivot = block[i, i]
        for j in range(i):
            if active[j]:
                entry = block[i, j]
                for t in range(j):
                    entry -= lower[i, t] * lower[j, t]
                lower[i, j] = entry / lower[j, j]
                pivot -= lower[i, j] ** 2
        if pivot > PIVOT_TOLERANCE:
            lower[i, i] = np.sqrt(pivot)
        else:
            active[i] = False
    return lower


@allocating
def solve_factored(lower: np.ndarray, active: np.ndarray, right: np.ndarray) -> np.ndarray:
    """Solve L L' x = right on the active columns; the others get 0."""
    x = np.zeros(len(active))
    for i in range(len(active)):
        if active[i]:
            entry = right[i]
            for j in range(i):
                entry -= lower[i, j] * x[j]
            x[i] = entry / lower[i, i]
    for i in range(len(active) - 1, -1, -1):
        if active[i]:
            x[i] /= lower[i, i]
            for j in range(i):
                x[j] -= lower[i, j] * x[i]
    return x


@inlined
def inner(a: np.ndarray, b: np.ndarray) -> float:
    total = 0.0
    for i in range(len(a)):
        total += a[i] * b[i]
    return total


@step
def _advance(beta: np.ndarray, direction: np.ndarray, sign: np.ndarray, longest: float) -> tuple[float, int]:
    """Move beta along `direction` until a coefficient reaches 0. Returns the step, and that coefficient or -1."""
    step, blocker = longest, -1
    for i in range(len(beta)):
        if direction[i] * sign[i] < 0 and abs(beta[i]) < step * abs(direction[i]):
            step, blocker = abs(beta[i] / direction[i]), i
    for i in range(len(beta)):
        beta[i] = 0.0 if i == blocker else beta[i] + step * direction[i]
    return step, blocker


@allocating
def _shrink(
    block: np.ndarray, target: np.ndarray, gamma: float, lower: np.ndarray, active: np.ndarray, beta: np.ndarray
) -> None:
    """Turn the least-squares `beta` into the lasso's, in place, by an active-set method."""
    size = len(beta)
    sign, work = np.ones(size), np.empty(size)
    for i in range(size):
        if beta[i] < 0:
            sign[i] = -1.0
    for _ in range(50 * size):
        for i in range(size):
            work[i] = target[i] - gamma * sign[i]
        direction = solve_factored(lower, active, work)
        for i in range(size):
            direction[i] -= beta[i]
        _, leaving = _advance(beta, direction, sign, 1.0)
        if leaving < 0:
            entering, excess = -1, 1e-13
            for i in range(size):
                if not active[i]:
                    slope = target[i] - inner(block[i], beta)
                    sign[i] = 1.0 if slope > 0 else -1.0
                    if abs(slope) - gamma > excess:
                        entering, excess = i, abs(slope) - gamma
            if entering < 0:
                return
            along = solve_factored(lower, active, block[entering])
            if block[entering, entering] - inner(block[entering], along) <= PIVOT_TOLERANCE:
                # The column is a cheaper way to write some active ones: trade them at a constant fit.
                for i in range(size):
                    along[i] *= -sign[entering]
                along[entering] = sign[entering]
                _, leaving = _advance(beta, along, sign, excess / PIVOT_TOLERANCE)
            active[entering] = True
        if leaving >= 0:
            active[leaving] = False
        lower = factorise(block, active)


@allocating_entry
def fit_columns(gram: np.ndarray, xty: np.ndarray, columns: np.ndarray, gamma: float) -> tuple[float, np.ndarray]:
    """Minimise 1/2 |y - X beta|^2 + gamma |beta|_1 over `columns`, with |y| = 1. Returns the minimum and beta.

    Without the L1 term, a column that depends on earlier ones gets 0.
    """
    size = len(columns)
    block, target, active = np.empty((size, size)), np.empty(size), np.ones(size, np.bool_)
    for i in range(size):
        target[i] = xty[columns[i]]
        for j in range(size):
            block[i, j] = gram[columns[i], columns[j]]
    lower = factorise(block, active)
    beta = solve_factored(lower, active, target)
    if gamma > 0:
        _shrink(block, target, gamma, lower, active, beta)
    rss, norm = 1.0, 0.0
    for i in range(size):
        rss += beta[i] * (inner(block[i], beta) - 2 * target[i])
        norm += abs(beta[i])
    return 0.5 * max(rss, 0.0) + gamma * norm, beta
