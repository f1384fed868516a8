"""Exact subset selection by branch and bound, on arrays alone."""

import time
from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np

from regmodel.backends.bnb.entries import NEW_POOL, RESUME, no_term_is_needed, run
from regmodel.backends.bnb.layout import Pool, new_pool
from regmodel.backends.bnb.workspace import Workspace
from regmodel.factory.selection_rows import SelectionRows

# A few milliseconds of work between looks at the clock.
SLICE_WORK = 30_000_000
_NO_NODE_LIMIT = 2**62


@dataclass(frozen=True)
class Outcome:
    """The selections found (a bool a term, best first), and a lower bound on the value of every other one."""

    selections: list[np.ndarray]
    bound: float
    finished: bool
    interrupted: bool
    nodes: int


class _Search:
    """One pass through the tree, taken a slice at a time."""

    def __init__(
        self, workspace: Workspace, rows: SelectionRows, pool: Pool, starts: np.ndarray, node_limit: int, copy: int = 0
    ) -> None:
        goal = pool.goal[0]
        stack, tableaus = workspace.arrays(int(goal["max_size"]), float(goal["gamma"]), copy)
        self.progress = stack.progress[0]
        self.progress["node_limit"] = node_limit
        self.bounds = np.zeros(len(pool.values))
        self._arguments = workspace.data, rows, pool, stack, tableaus, starts, self.bounds

    def advance(self, opening: int, until: float) -> bool:
        """Search until the time `until`. True if there is more to do."""
        more = run(*self._arguments, opening, SLICE_WORK if time.monotonic() < until else 0)
        while more and time.monotonic() < until:
            more = run(*self._arguments, RESUME, SLICE_WORK)
        return more


class Tree:
    """Searches on one data set, one at a time.

    `gram` and `xty` are those of centred, unit-norm X and y. Term t owns the columns from term_start[t] up to
    term_start[t + 1], and a size counts columns. `root()` gives an R with R'R = [X y]'[X y]; it is called at most once,
    and only if the Gram matrix is not accurate enough. The objective is 1/2 RSS + gamma |beta|_1.
    """

    def __init__(
        self, gram: np.ndarray, xty: np.ndarray, term_start: np.ndarray, root: Callable[[], np.ndarray]
    ) -> None:
        self._workspace = Workspace(gram, xty, term_start, root)

    def best(
        self,
        rows: SelectionRows,
        max_size: int,
        gamma: float,
        start: np.ndarray | None,
        *,
        factor: np.ndarray | None = None,
        price: np.ndarray | None = None,
        deadline: float | None = None,
        node_limit: int | None = None,
    ) -> Outcome:
        """Minimise factor[size] * objective + price[size] over the selections that obey `rows`.

        `factor` is positive, and neither it nor `price` falls with the size. `start` is kept unless it is beaten.
        `deadline` is a value of `time.monotonic()`.
        """
        pool = self._pool(1, 1, max_size, gamma, each_size=False)
        if factor is not None:
            pool.factor[:] = factor[: len(pool.factor)]
        if price is not None:
            pool.price[:] = price[: len(pool.price)]
        return self._solve(rows, pool, [] if start is None else [start], deadline, node_limit)[0]

    def best_of_each_size(
        self,
        rows: SelectionRows,
        max_size: int,
        gamma: float,
        n_best: int,
        starts: Sequence[np.ndarray],
        *,
        deadline: float | None = None,
    ) -> list[Outcome]:
        """The `n_best` best selections of each size from 0 to `max_size`.

        A selection is left out if one of its terms lies in the span of the rest and the rows would allow dropping it.
        """
        workspace, largest = self._workspace, max_size
        if workspace.n_terms == workspace.n_columns and no_term_is_needed(rows):
            largest = min(max_size, workspace.rank)
        pool = self._pool(max_size + 1, n_best, largest, gamma, each_size=True)
        return self._solve(rows, pool, starts, deadline, None)

    def _pool(self, n_lists: int, n_best: int, max_size: int, gamma: float, *, each_size: bool) -> Pool:
        workspace = self._workspace
        max_size = min(max_size, workspace.n_columns)
        pool = new_pool(workspace.n_terms, workspace.n_columns, n_lists, n_best, max_size + 1)
        pool.goal[0] = gamma, np.inf, 0.0, np.inf, max_size, each_size
        return pool

    def _solve(
        self,
        rows: SelectionRows,
        pool: Pool,
        starts: Sequence[np.ndarray],
        deadline: float | None,
        node_limit: int | None,
    ) -> list[Outcome]:
        start_rows = np.array(starts, np.bool_).reshape(len(starts), self._workspace.n_terms)
        search = _Search(self._workspace, rows, pool, start_rows, _NO_NODE_LIMIT if node_limit is None else node_limit)
        interrupted = False
        try:
            search.advance(NEW_POOL, np.inf if deadline is None else deadline)
        except KeyboardInterrupt:
            interrupted = True
        finished, nodes = bool(search.progress["depth"] < 0), int(search.progress["nodes"])
        return [
            Outcome(list(members[values < np.inf]), max(float(bound), 0.0), finished, interrupted, nodes)
            for values, members, bound in zip(pool.values, pool.members, search.bounds, strict=True)
        ]
