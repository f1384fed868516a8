"""The arrays of a search.

Inside the kernels a *loss* is twice the objective, RSS + 2 gamma |beta|_1, so that without the L1 term it is the RSS.
"""

from typing import NamedTuple

import numpy as np

from regmodel.backends.bnb.lanes import LANES, padded

# Bounds are computed on [X y]'[X y] - SHIFT * I. The shift outweighs the round-off of the Gram matrix and of its
# elimination, so a computed loss lies below the true one however ill conditioned the columns are.
SHIFT = 2e-14
# A column nearer than this to the span of others depends on them.
DEPENDENT = 1e-10
NO_TABLEAU = -1
_TABLEAU_BYTES = 2**28

FRAME = np.dtype(
    [
        ("n_chosen", np.int64),  # terms fixed in
        ("n_absorbed", np.int64),  # those of them that the Cholesky rows cover
        ("n_rows", np.int64),
        ("size", np.int64),  # columns fixed in
        ("kept", np.int64),  # columns not fixed out
        ("smallest", np.int64),  # the sizes at which this node may still hold a better selection
        ("largest", np.int64),
        ("level", np.int64),  # its tableau
        ("pending", np.int64),  # the term that its child has and it will do without, or -1
        ("loss", np.float64),  # of the chosen terms alone, from below
        ("floor", np.float64),  # no selection under this node has a smaller loss
    ]
)
LEVEL = np.dtype(
    [
        ("owner", np.int64),  # the depth that may overwrite it; deeper nodes copy it first
        ("count", np.int64),
        ("nullity", np.int64),
        ("fragile", np.int64),  # whether the null vectors are too inexact to pivot on
        ("loss", np.float64),  # of all kept columns, from below
    ]
)
PROGRESS = np.dtype([("depth", np.int64), ("nodes", np.int64), ("node_limit", np.int64), ("work", np.int64)])
GOAL = np.dtype(
    [
        ("gamma", np.float64),
        ("ceiling", np.float64),  # values from here up are not looked for, even if they beat the pool
        ("dual", np.float64),  # see `Pool.excess`
        ("dual_loss", np.float64),
        ("max_size", np.int64),
        ("each_size", np.int64),
    ]
)


class Data(NamedTuple):
    gram: np.ndarray
    xty: np.ndarray
    root: np.ndarray  # R' with R'R = [X y]'[X y], one row a column; empty if the Gram matrix is enough
    term_start: np.ndarray
    column_term: np.ndarray


class Pool(NamedTuple):
    """What is sought, and the best selections so far: one list in all, or one a size."""

    goal: np.ndarray
    factor: np.ndarray
    price: np.ndarray
    limit: np.ndarray  # by size, the loss that a selection must be below to enter
    doubt: np.ndarray  # by size, the least loss that a selection may have which could not be fitted exactly
    values: np.ndarray
    members: np.ndarray
    excess: np.ndarray  # (|X'r| - gamma)+ at the residual r of a pooled lasso fit, whose 2 y'r - r'r is `dual`


class Stack(NamedTuple):
    """The open nodes, by depth. A node's child has one more term in, so the depth is at most the size."""

    progress: np.ndarray
    frames: np.ndarray
    state: np.ndarray  # FREE, IN or OUT, by depth and term
    slope: np.ndarray  # X'r, r being the residual of the chosen columns
    spare: np.ndarray  # each column's squared distance from the chosen ones
    cholesky: np.ndarray  # one row a chosen column, shared along the path
    pivots: np.ndarray  # the column of each Cholesky row
    chosen: np.ndarray
    queue: np.ndarray
    free: np.ndarray
    packed: np.ndarray  # scratch rows


class Tableaus(NamedTuple):
    """Fits on all the columns that a node keeps, by level. Level 0 is the root's, and searches only read it."""

    levels: np.ndarray
    columns: np.ndarray
    inverse: np.ndarray  # the block of the inverse Gram matrix, or of a generalised inverse, on `columns`
    null: np.ndarray  # a basis of the dependencies among the kept columns
    vectors: np.ndarray  # the rows named below
    scratch: np.ndarray


BETA, DUAL, DIAGONAL, FRESH_DIAGONAL, WEIGHT = range(5)
N_VECTORS = 5
N_SCRATCH = 8


def _aligned(*shape: int) -> np.ndarray:
    """Zeros that start on a cache line. Pages that a search never reaches take no memory."""
    length = int(np.prod(shape))
    block = np.zeros(length + LANES)
    offset = -block.ctypes.data // 8 % LANES
    return block[offset : offset + length].reshape(shape)


def new_stack(n_terms: int, n_columns: int, max_size: int) -> Stack:
    depth, width = max_size + 3, padded(n_columns)
    return Stack(
        progress=np.zeros(1, PROGRESS),
        frames=np.zeros(depth, FRAME),
        state=np.zeros((depth, n_terms), np.int8),
        slope=_aligned(depth, width),
        spare=_aligned(depth, width),
        cholesky=_aligned(depth, width),
        pivots=np.zeros(depth, np.int64),
        chosen=np.zeros(n_terms + 2, np.int64),
        queue=np.zeros(n_terms + 1, np.int64),
        free=np.zeros(width + 1, np.uint32),
        packed=_aligned(depth + 3, width),
    )


def new_tableaus(capacity: int, max_size: int, has_root: bool) -> Tableaus:
    """Room for tableaus of `capacity` columns. Where levels run out, a node uses its ancestor's weaker bounds."""
    width = padded(capacity)
    count = max(1, min(max_size + 2, _TABLEAU_BYTES // (8 * width**2)))
    return Tableaus(
        levels=np.zeros(count, LEVEL),
        columns=np.zeros((count, width), np.uint32),
        inverse=_aligned(count, capacity, width),
        null=_aligned(count, capacity if has_root else 0, width),
        vectors=_aligned(count, N_VECTORS, width),
        scratch=_aligned(N_SCRATCH, width),
    )


def new_pool(n_terms: int, n_columns: int, n_lists: int, n_best: int, n_sizes: int) -> Pool:
    return Pool(
        goal=np.zeros(1, GOAL),
        factor=np.ones(n_sizes),
        price=np.zeros(n_sizes),
        limit=np.empty(n_sizes),
        doubt=np.empty(n_sizes),
        values=np.empty((n_lists, n_best)),
        members=np.zeros((n_lists, n_best, n_terms), np.bool_),
        excess=np.zeros(n_columns),
    )
