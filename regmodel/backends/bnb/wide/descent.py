"""Coordinate descent on the perspective relaxation of one node.

The relaxation lets each free column take a share z of a place, and charges it l2 b^2 / (2 z). The shares add up to the
room that is left. With a price of level^2 / (2 l2) on a place, the best z is min(1, l2 |b| / level). So a small
coefficient pays level |b|, as in the lasso, and a large one pays its ridge term and the price. The level is set anew
after each sweep, so that the shares fill the room.

Nothing here needs to be exact: `bounds.py` makes a valid bound of any coefficients.
"""

import numpy as np

from regmodel.compiling import entry, step
from regmodel.numerics.term_constraints import FREE, IN, OUT

# Each round looks at every column, and then sweeps over those that may be other than 0.
_MOST_ROUNDS = 40
_SWEEPS = 5
_BISECTIONS = 24
# The least duality gap that is worth another round, as a share of the cutoff.
_CONVERGED = 1e-9


@step
def _level(pulls: np.ndarray, count: int, l2: float, room: int) -> float:
    """The highest level at which columns of norm 1 with these pulls, each moved alone, would fill the room."""
    low, high = 0.0, 0.0
    for i in range(count):
        high = max(high, pulls[i])
    if high == 0:
        return 0.0
    for _ in range(_BISECTIONS):
        level = (low + high) / 2
        rate, filled = l2 / level, 0.0
        for i in range(count):
            filled += min(max(rate * pulls[i] - l2, 0.0), 1.0)
        if filled > room - 1e-9:
            low = level
        else:
            high = level
    return low


@step
def _level_of(
    columns: np.ndarray, count: int, state: np.ndarray, beta: np.ndarray, work: np.ndarray, terms: tuple
) -> float:
    """`_level` for the free ones of the first `count` columns. A pull is the slope at b = 0, less the L1 weight."""
    gamma, l2, room = terms
    slopes, pulls, free = work[0], work[1], 0
    for i in range(count):
        j = columns[i]
        if state[j] == FREE:
            pulls[free] = max(abs(slopes[j] + beta[j]) - gamma, 0.0)
            free += 1
    return _level(pulls, free, l2, room)


@step
def _values(
    xty: np.ndarray, state: np.ndarray, beta: np.ndarray, slopes: np.ndarray, level: float, terms: tuple
) -> tuple[float, float]:
    """The dual and the primal value of the relaxation, at the price that the level sets."""
    gamma, l2, room = terms
    price = level**2 / (2 * l2)
    dual = primal = 0.5 - room * price
    for j in range(len(beta)):
        if state[j] == OUT:
            continue
        size, score = abs(beta[j]), max(abs(slopes[j]) - gamma, 0.0) ** 2 / (2 * l2)
        dual -= beta[j] * (xty[j] - slopes[j]) / 2
        primal += gamma * size - beta[j] * (xty[j] + slopes[j]) / 2
        if state[j] == IN:
            dual -= score
            primal += l2 * size**2 / 2
        else:
            dual -= max(score - price, 0.0)
            primal += level * size if l2 * size < level else l2 * size**2 / 2 + price
    return dual, primal


@step
def _sweep(
    gram: np.ndarray,
    columns: np.ndarray,
    count: int,
    state: np.ndarray,
    beta: np.ndarray,
    slopes: np.ndarray,
    level: float,
    terms: tuple,
) -> None:
    """Move each of the first `count` columns to its best coefficient. Only their own slopes are kept up to date."""
    gamma, l2, _ = terms
    for i in range(count):
        j = columns[i]
        slope = slopes[j] + beta[j]
        pull = max(abs(slope) - gamma, 0.0)
        size = pull / (1 + l2)
        if state[j] == FREE:
            size = min(size, max(pull - level, 0.0))
        change = (size if slope > 0 else -size) - beta[j]
        if change != 0:
            beta[j] += change
            for other in range(count):
                slopes[columns[other]] -= change * gram[j, columns[other]]


@entry
def descend(
    gram: np.ndarray,
    xty: np.ndarray,
    state: np.ndarray,
    beta: np.ndarray,
    work: np.ndarray,
    columns: np.ndarray,
    terms: tuple,
    cutoff: float,
    patience: float,
) -> tuple[float, float, int]:
    """Improve beta in place, and return the dual value, the primal value and how many products it read.

    It ends once the dual reaches the cutoff, or could gain only the share `patience` of what it lacks. `terms` are
    gamma, l2 and the room, and `state` is by column. The first line of `work` is left with the slopes. The second, and
    `columns`, are scratch.
    """
    gamma, width, slopes = terms[0], len(beta), work[0]
    dual = primal = 0.0
    read = 0
    for turn in range(_MOST_ROUNDS + 1):
        for j in range(width):
            slopes[j] = xty[j]
            columns[j] = j
        for j in range(width):
            coefficient = beta[j]
            if coefficient != 0:
                read += width
                for other in range(width):
                    slopes[other] -= coefficient * gram[j, other]
        level = _level_of(columns, width, state, beta, work, terms)
        dual, primal = _values(xty, state, beta, slopes, level, terms)
        has_converged = primal - dual <= max(patience * (cutoff - dual), _CONVERGED * cutoff)
        if dual >= cutoff or has_converged or turn == _MOST_ROUNDS:
            break
        count = 0
        for j in range(width):
            if state[j] == IN or (state[j] == FREE and (beta[j] != 0 or abs(slopes[j]) - gamma > level)):
                columns[count] = j
                count += 1
        read += _SWEEPS * count**2
        for sweep in range(_SWEEPS):
            if sweep:
                level = _level_of(columns, count, state, beta, work, terms)
            _sweep(gram, columns, count, state, beta, slopes, level, terms)
    return dual, primal, read
