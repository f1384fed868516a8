"""A best-first search in which every node solves its perspective relaxation.

It goes in rounds. A round branches on estimates from the known columns. Then one pass turns the estimates of the nodes
that are left into bounds over all the columns. Only a bound closes a node. Columns that lowered one become known.

The relaxation sees only the size. The rows in z fix terms at each node, and the other rules and the checks are met at
the leaves, which are fitted exactly.
"""

from dataclasses import dataclass, field
from heapq import heappop, heappush
from itertools import count

import numpy as np

from regmodel.backends.base import Answer, SolveOptions
from regmodel.backends.bnb.wide.bounds import Columns
from regmodel.design.outside import Outside
from regmodel.effort import NODE_WORK, NODES_A_CHECK, NODES_A_WIDE_NODE
from regmodel.model.cut import Cut
from regmodel.model.problem import Problem, Solution
from regmodel.numerics.term_constraints import FREE, IN, OUT, propagate, violated

# A descent ends once it could gain only this share of what its node lacks to be closed.
_PATIENCE = 0.02
# A round has at most this many nodes, and a pass scores at most this many nodes times columns, which is 8 MB.
_ROUND = 128
_MOST_SCORES = 2**20
# At least so many columns become known after a pass that has found any to be missing, up to a Gram matrix of 200 MB.
_LEARNED_AT_ONCE = 50
_MOST_KNOWN = 5000
# With more open nodes than this, the search goes depth first, which takes no more memory.
_MOST_OPEN = 50_000
# Under a node limit, the search ends if after this share of it some estimate is still below this share of the cutoff.
_TRIAL_SHARE = 0.05
_HOPELESS = 0.5


@dataclass(eq=False, slots=True)
class _Node:
    """Terms that are fixed in and out, and the coefficients of the last descent. `bound` is always valid.

    A node that `is_stale` is relaxed again before it is branched on. `term` is the one to branch on, if there is any.
    """

    taken: tuple[int, ...]
    dropped: tuple[int, ...]
    bound: float
    columns: np.ndarray = field(default_factory=lambda: np.empty(0, int))
    beta: np.ndarray = field(default_factory=lambda: np.empty(0))
    term: int | None = None
    is_stale: bool = False
    is_queued: bool = False
    is_done: bool = False


class WideTree:
    """After `search`, `wanted` has the places in the reserve of the columns of any models that may beat the answer.

    The problem cannot fit those, and its rules have not seen them. The bound allows for them.
    """

    def __init__(
        self, problem: Problem, start: Solution, options: SolveOptions, outside: Outside | None = None
    ) -> None:
        assert outside is not None or not problem.design.sample.waiting, "a bound must cover the reserve"
        self._problem, self._options = problem, options
        self._columns = Columns(problem, outside)
        self._terms = len(problem.design.terms)
        # The row of a ban on one exact set would also ban that set with a column of the reserve.
        parts = [part for part in problem.constraints.parts if outside is None or not _bans_one_set(part.rule)]
        self._rules = problem.constraints.of(parts).selection
        self._best = start
        self._to_beat = start.objective
        self._least_closed = np.inf
        self._open: list[tuple[float, int, _Node]] = []
        self._unbounded: list[_Node] = []
        self._tried: set[bytes] = set()
        self._arrival = count()  # breaks ties in the heap
        self._effort = 0
        self.finished = False
        self.has_given_up = False
        self.wanted: set[int] = set()

    @property
    def nodes(self) -> int:
        """The effort so far, as a count of the other tree's nodes, so that a node limit means the same time in both."""
        return self._effort + self._columns.work // NODE_WORK

    def search(self) -> Answer:
        root = _Node((), (), 0.0, self._best.columns, self._best.fit.beta)
        bound, interrupted = 0.0, False
        try:
            self._relax(root)
            self._end_round()
            while self._open and self._may_go_on():
                bound = self._bound()
                # A round works as long as a pass takes. But estimates mislead until the root has its columns.
                work = self._columns.work + (0 if root.is_stale else self._columns.work_of_a_pass)
                self._step(heappop(self._open)[2])
                while self._open and self._columns.work < work and len(self._unbounded) < _ROUND and self._may_go_on():
                    self._step(heappop(self._open)[2])
                self._end_round()
            bound = self._bound()
        except KeyboardInterrupt:  # a node may be in no list just now, so the bound is that of the last round
            interrupted = True
        self.finished = not interrupted and all(node.is_done for _, _, node in self._open)
        bound = min(bound, self._best.objective)
        return Answer(self._best.z, bound=bound, interrupted=interrupted, nodes=self.nodes, free_binaries=self._terms)

    def _may_go_on(self) -> bool:
        limit = self._options.node_limit
        if limit is not None:
            least_estimate, _, _ = self._open[0]
            is_hopeless = self.nodes > _TRIAL_SHARE * limit and least_estimate < _HOPELESS * self._cutoff
            self.has_given_up = self.nodes >= limit or is_hopeless
        return bool(self._options.seconds_left) and not self.has_given_up

    def _bound(self) -> float:
        return min([self._least_closed, *(node.bound for _, _, node in self._open if not node.is_done)])

    @property
    def _cutoff(self) -> float:
        gap = max(self._options.gap, self._problem.tolerance / 10)
        return min(self._to_beat * (1 - gap), self._options.cutoff)

    def _close(self, node: _Node, bound: float) -> None:
        node.is_done = True
        self._least_closed = min(self._least_closed, bound)

    def _push(self, node: _Node, estimate: float) -> None:
        node.is_queued = True
        key = estimate if len(self._open) < _MOST_OPEN else -len(node.taken) - len(node.dropped)
        heappush(self._open, (key, next(self._arrival), node))

    def _step(self, node: _Node) -> None:
        node.is_queued = False
        if node.is_done:
            return
        if node.bound >= self._cutoff:
            self._close(node, node.bound)
        elif node.is_stale:
            node.is_stale = False
            self._relax(node)
        elif node.term is None:
            self._at_a_leaf(node)
        else:
            self._try_the_relaxed_model(node)
            node.is_done = True
            self._relax(_Node((*node.taken, node.term), node.dropped, node.bound, node.columns, node.beta))
            self._relax(_Node(node.taken, (*node.dropped, node.term), node.bound, node.columns, node.beta))

    def _state(self, node: _Node) -> tuple[np.ndarray, int] | None:
        """Each known term's state, and the room for more columns. None if the rules allow the node no model."""
        widths = self._columns.widths
        state = np.full(len(widths), FREE, np.int8)
        state[list(node.taken)] = IN
        state[list(node.dropped)] = OUT
        while True:
            if len(self._rules.lower) and not propagate(self._rules, state[: self._terms]):
                return None
            room = self._problem.k - int(widths @ (state == IN))
            is_too_wide = (state == FREE) & (widths > room)
            if room < 0 or not is_too_wide.any():
                return (state, room) if room >= 0 else None
            state[is_too_wide] = OUT

    def _beta(self, node: _Node) -> np.ndarray:
        beta = np.zeros(len(self._columns.xty))
        beta[node.columns] = node.beta
        return beta

    def _relax(self, node: _Node) -> None:
        """Estimate the node's bound, and choose its term. It stays open unless the estimate would close it."""
        self._effort += NODES_A_WIDE_NODE
        found, checker = self._state(node), self._problem.checker
        if found is None or (checker and checker.ban_on(found[0][: self._terms] == IN)):
            node.is_done = True
            return
        state, room = found
        column_state = state[self._columns.column_term]
        # A little past the cutoff, so that the allowance for round-off does not open the node again.
        aim = self._cutoff * (1 + self._problem.tolerance / 100)
        relaxed = self._columns.relax(column_state, room, self._beta(node), aim, _PATIENCE if room else 0.0)
        node.columns = relaxed.beta.nonzero()[0]
        node.beta = relaxed.beta[node.columns]
        node.term = self._term_to_branch_on(state, column_state, np.abs(relaxed.beta + relaxed.slopes))
        self._unbounded.append(node)
        if relaxed.dual < aim:
            self._push(node, max(relaxed.dual, node.bound))

    def _term_to_branch_on(self, state: np.ndarray, column_state: np.ndarray, pulls: np.ndarray) -> int | None:
        """The free term that pulls hardest. Those come first that a row needs, since the relaxation does not see it."""
        is_eligible = column_state == FREE
        if not is_eligible.any():
            return None
        rules = self._rules
        if len(rules.lower):
            is_unmet = violated(rules, state[: self._terms] == IN)
            is_needed = np.zeros(len(state), bool)
            is_needed[rules.row_term[np.repeat(is_unmet, np.diff(rules.row_start))]] = True
            if (is_needed & (state == FREE)).any():
                is_eligible &= is_needed[self._columns.column_term]
        return int(self._columns.column_term[np.where(is_eligible, pulls, -1).argmax()])

    def _at_a_leaf(self, node: _Node) -> None:
        """The node had no free term among those that were known when it was relaxed."""
        found = self._state(node)
        assert found is not None
        state, room = found
        if (state == FREE).any():
            self._relax(node)
        elif room and self._columns.is_unknown.any():
            self._columns.learn(np.flatnonzero(self._columns.is_unknown)[:_LEARNED_AT_ONCE])
            self._relax(node)
        else:
            self._close(node, max(node.bound, self._try(state == IN, node)))

    def _try_the_relaxed_model(self, node: _Node) -> None:
        """If its columns fit in the room. An L1 term may leave room over, and all ways to fill that would tie."""
        if len(node.columns) > self._problem.k:
            return
        selected = np.zeros(len(self._columns.widths), bool)
        selected[[*node.taken, *self._columns.column_term[node.columns]]] = True
        key = selected.nonzero()[0].tobytes()
        if self._columns.widths @ selected <= self._problem.k and key not in self._tried:
            self._tried.add(key)
            self._try(selected, node)

    def _try(self, selected: np.ndarray, node: _Node) -> float:
        """Keep a selection if it is the best so far, and return a bound on its objective.

        With a column of the reserve in it, the search goes on as if the rules allowed it. If they do not, the final
        bound is only the weaker.
        """
        self._effort += NODES_A_CHECK
        columns, of_the_reserve = self._columns, np.flatnonzero(selected[self._terms :]).tolist()
        if of_the_reserve:
            state = np.where(selected, IN, OUT).astype(np.int8)[columns.column_term]
            relaxed = columns.relax(state, 0, self._beta(node), self._to_beat, 0.0)
            bound = float(columns.bounds(state[None], np.zeros(1, int), relaxed.beta[None]).of_all[0])
            if bound < self._cutoff:
                self.wanted.update(columns.learned[at] for at in of_the_reserve)
                self._to_beat = min(self._to_beat, relaxed.primal)
            return bound
        solution = self._problem.settle(selected[: self._terms])
        if solution is None:
            return np.inf
        if solution.beats(self._best):
            self._best = solution
            self._to_beat = min(self._to_beat, solution.objective)
        return self._problem.least(solution)

    def _end_round(self) -> None:
        """Bound the nodes that this round has left, and learn the columns that their estimates missed."""
        columns = self._columns
        nodes = [node for node in dict.fromkeys(self._unbounded) if not node.is_done]
        self._unbounded = []
        may_learn = len(columns.xty) < _MOST_KNOWN
        urgency, any_missed = np.zeros(len(columns.is_unknown)), False
        at_once = _MOST_SCORES // (len(columns.xty) + len(urgency)) + 1
        for some in (nodes[start : start + at_once] for start in range(0, len(nodes), at_once)):
            states, rooms = zip(*filter(None, map(self._state, some)), strict=True)
            betas = np.array([self._beta(node) for node in some])
            bounds = columns.bounds(np.array(states)[:, columns.column_term], np.array(rooms), betas)
            urgency = np.maximum(urgency, bounds.urgency)
            for node, bound, of_known in zip(some, bounds.of_all.tolist(), bounds.of_known.tolist(), strict=True):
                node.bound = max(node.bound, bound)
                lacks = self._cutoff - node.bound
                node.is_stale = may_learn and of_known - bound > _PATIENCE * lacks > 0
                any_missed |= node.is_stale
                if lacks <= 0:
                    self._close(node, node.bound)
                elif node.is_stale or not node.is_queued:  # a stale node moves up, and its old entry does no harm
                    self._push(node, node.bound)
        if any_missed:
            wanted = min(max(np.count_nonzero(urgency > 1), _LEARNED_AT_ONCE), len(columns.xty) + _LEARNED_AT_ONCE)
            most_urgent = np.argsort(-urgency, kind="stable")[: min(wanted, _MOST_KNOWN - len(columns.xty))]
            columns.learn(most_urgent[columns.is_unknown[most_urgent]])


def _bans_one_set(rule: object) -> bool:
    return isinstance(rule, Cut) and not rule.supersets
