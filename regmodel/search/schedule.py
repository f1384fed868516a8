"""The order in which the local search visits the cells, and which cell each visit starts from.

The first gamma goes up the sizes, and then down and up again while that changes anything. Each later gamma starts
from the one before.
"""

from functools import lru_cache
from typing import NamedTuple

import numpy as np

from regmodel.compiling import entry

FROM_BASE, UP, STRIDE, DOWN, FROM_SMALLER_GAMMA, CATCH_UP = range(6)
_ROUNDS = 3


class Path(NamedTuple):
    """The best point of each cell, indexed by gamma's position and by k."""

    objective: np.ndarray
    selected: np.ndarray
    beta: np.ndarray


class Schedule(NamedTuple):
    """Each visit is (kind, gamma's position, k, the source's position, the source's k).

    `improved` is the visit at which a cell last improved, and `visited` the one at which it last had each kind.
    """

    visits: np.ndarray
    improved: np.ndarray
    visited: np.ndarray


def empty_path(levels: int, sizes: int, terms: int, columns: int) -> Path:
    return Path(
        np.full((levels, sizes), np.inf), np.zeros((levels, sizes, terms), bool), np.zeros((levels, sizes, columns))
    )


def schedule(levels: int, first: int, sizes: int, strides: tuple[int, ...]) -> Schedule:
    """Fill the sizes from `first` up, and mend smaller ones where that helps. `strides` are the widths of one move."""
    visited = np.full((levels, sizes, CATCH_UP + 1), -1)
    visited[:, first:] = -2
    return Schedule(_visits(levels, first, sizes, strides), np.full((levels, sizes), -1), visited)


@lru_cache(maxsize=64)
def _visits(levels: int, first: int, sizes: int, strides: tuple[int, ...]) -> np.ndarray:
    visits = []
    for k in range(first, sizes):
        visits.append((FROM_BASE, 0, k, 0, k))
        visits += [(UP if stride == 1 else STRIDE, 0, k, 0, k - stride) for stride in strides if stride <= k]
    down = [(DOWN, 0, k, 0, k + 1) for k in reversed(range(sizes - 1))]
    visits += _ROUNDS * (down + [(UP, 0, k, 0, k - 1) for k in range(1, sizes)])
    for k in range(sizes):
        for level in range(1, levels):
            visits.append((FROM_SMALLER_GAMMA, level, k, level - 1, k))
            visits += [(CATCH_UP, level, k, level, k - 1)] * (k > 0)
    return np.array(visits, dtype=np.int64).reshape(-1, 5)


@entry
def is_better(objective: float, other: float) -> bool:
    return objective < other * (1 - 1e-9) - 1e-15


@entry
def is_due(plan: Schedule, objective: np.ndarray, turn: int) -> bool:
    """Whether a visit has a source that it has not yet started from. If so, it is marked as made."""
    kind, level, k, source_level, source_k = plan.visits[turn]
    if kind == FROM_BASE:
        return k == 0 or objective[level, k - 1] == np.inf
    if kind == CATCH_UP:
        return is_better(objective[source_level, source_k], objective[level, k])
    due = kind == STRIDE or plan.improved[source_level, source_k] > plan.visited[level, k, kind]
    plan.visited[level, k, kind] = turn
    return due and objective[source_level, source_k] < np.inf
