"""The order of the nodes, and the selections that they yield."""

from collections.abc import Sequence

import numpy as np

from regmodel.backends.base import Answer, SolveOptions
from regmodel.backends.bnb.checks import Check
from regmodel.backends.bnb.glm.branching import MOST_CHILDREN, expand
from regmodel.backends.bnb.glm.layout import Drops, Nodes, new_data, new_drops, new_nodes, new_rows, new_work
from regmodel.effort import NODE_WORK, TRIAL_NODES
from regmodel.model.problem import Problem, Solution
from regmodel.numerics.term_constraints import FREE, IN, with_bans
from regmodel.numerics.tolerances import ABSOLUTE_GAP

# The multiplications between two looks at the clock.
_SLICE_WORK = 300_000_000
# Once the open nodes take this many bytes, the search goes depth first, which opens few more.
_MOST_BYTES = 2**29
# The most columns in a node's fit, whose time grows with their square.
_MOST_FITTED = 400
# More rows than this would slow each node by more than they save.
_MOST_BANS = 20_000
# One batch in this many takes the deepest nodes, which find selections. The others take those with the least bounds.
_DIVE_EVERY = 8


class LikelihoodTree:
    """Lists the `n_best` best selections: of each size with `each_size`, and otherwise of all."""

    def __init__(
        self, problem: Problem, options: SolveOptions, check: Check | None, n_best: int = 1, each_size: bool = False
    ) -> None:
        self._problem, self._options, self._check = problem, options, check
        self._n_best, self._each_size, self._rules = n_best, each_size, problem.constraints.selection
        design, sizes = problem.design, problem.k + 1
        self._data = data = new_data(design, problem.penalty, problem.constraints.side_rows)
        fitted = len(design.columns) if problem.l2 or problem.gamma else design.n * 3 // 4
        self._rows = new_rows(data)
        self._work = new_work(data, min(max(min(fitted, _MOST_FITTED), problem.k), len(design.columns)) + 1)
        # Where a node has no fit to rank its terms by, the search's quadratic does.
        self._work.score[:] = np.add.reduceat(problem.quadratic.vector**2, design.term_start[:-1])
        self._nodes = nodes = new_nodes(data, 4 * MOST_CHILDREN)
        nodes.bound[0], nodes.state[0], nodes.x[0], nodes.kept[0] = 0.0, FREE, data.start, len(design.columns)
        self._price = np.zeros(sizes) if problem.price is None else problem.price[:sizes]
        self._drops = self._new_drops(0)
        self._lists: list[list[Solution]] = [[] for _ in range(sizes if each_size else 1)]
        # By size, the least that a selection may have which was fitted but is not certain to be beaten.
        self._unresolved = np.full(sizes, np.inf)
        self._is_attainable = np.isin(np.arange(sizes), design.attainable_sizes(problem.k))
        self.finished = False

    @property
    def nodes(self) -> int:
        return int(self._work.spent[0] // NODE_WORK)

    @property
    def _is_worth_pricing_drops(self) -> bool:
        """An easy search does without, and so never waits for that code to compile. Only hard proofs have a cutoff."""
        is_hard = self.nodes >= TRIAL_NODES or self._options.cutoff < np.inf
        return is_hard and not self._data.l2  # the bound has no ridge term

    def _new_drops(self, capacity: int) -> Drops:
        problem = self._problem
        # A penalty, a check, a rule or a list of models may tell apart two selections with one span.
        span_decides = not (problem.gamma or problem.l2 or self._check or problem.constraints.side_parts)
        is_one_model = self._n_best == 1 and not self._each_size
        is_in_no_row = np.diff(self._rules.term_start) == 0
        is_plain = is_in_no_row & (problem.design.widths == 1) & span_decides & is_one_model
        return new_drops(self._data, problem.design, capacity, self._price, is_plain)

    def search(self, starts: Sequence[np.ndarray]) -> list[Answer]:
        """Each listed selection with a bound on those of its list that are not before it. None listed gives a bound."""
        interrupted = False
        try:
            for selected in starts:
                self._offer(selected)
            self._explore()
        except KeyboardInterrupt:
            interrupted = True
        bounds, answers = self._bounds(), []
        for bound, listed in zip(bounds.tolist() if self._each_size else [bounds.min()], self._lists, strict=True):
            for place, found in enumerate(listed):
                least = min(bound, *(self._problem.least(other) for other in listed[place:]))
                answers.append(Answer(found.z, bound=least, interrupted=interrupted))
        return answers if answers or self._each_size else [Answer(bound=float(bounds.min()), interrupted=interrupted)]

    def _explore(self) -> None:
        options, work, turn = self._options, self._work, 0
        most = np.inf if options.node_limit is None else options.node_limit * NODE_WORK
        if len(work.x) ** 2 * self._problem.design.n > most:  # not even the first fit
            return
        while options.seconds_left and work.spent[0] < most:
            turn += 1
            chosen = self._next(turn)
            if not len(chosen):
                self.finished = True
                return
            empty = self._empty_slots(len(chosen))
            until = int(min(work.spent[0] + _SLICE_WORK, most))
            if not len(self._drops.cost) and self._is_worth_pricing_drops:
                self._drops = self._new_drops(len(work.x))
            expand(
                self._data,
                self._rules,
                self._limits(),
                self._nodes,
                work,
                self._rows,
                self._drops,
                chosen,
                empty,
                until,
            )
            work.spent[0] += 5 * NODE_WORK
            self._settle_due(chosen)

    def _next(self, turn: int) -> np.ndarray:
        """The slots of the next batch of nodes to expand, in order."""
        nodes = self._nodes
        slots = (nodes.bound < np.inf).nonzero()[0]
        is_short = any(len(listed) < self._n_best for listed in self._lists) and self._options.cutoff == np.inf
        is_crowded = len(slots) * (nodes.state[0].nbytes + nodes.x[0].nbytes) > _MOST_BYTES
        if self._each_size or is_short or is_crowded or turn % _DIVE_EVERY == 0:
            order = nodes.kept[slots] - nodes.size[slots]
        else:
            order = np.maximum(nodes.bound[slots] + self._price[nodes.size[slots]], nodes.least[slots])
        count = len(slots) // 16 + 4
        if count >= len(slots):
            return slots
        first = np.argpartition(order, count)[:count]
        return slots[first[np.argsort(order[first])]]

    def _empty_slots(self, parents: int) -> np.ndarray:
        """Enough free slots for the children of a batch. The arrays of nodes grow if need be."""
        empty = (self._nodes.bound == np.inf).nonzero()[0]
        if len(empty) >= 2 * MOST_CHILDREN + parents:
            return empty
        more = new_nodes(self._data, len(self._nodes.bound) // 2 + 2 * MOST_CHILDREN)
        self._nodes = Nodes(*map(np.concatenate, zip(self._nodes, more, strict=True)))
        return self._empty_slots(parents)

    def _settle_due(self, chosen: np.ndarray) -> None:
        nodes, due = self._nodes, chosen[self._nodes.is_due[chosen]]
        for slot in due[np.argsort(nodes.bound[due])].tolist():
            selected = nodes.state[slot] == IN
            if nodes.bound[slot] < self._limits()[self._problem.design.widths @ selected]:
                if not self._options.seconds_left:
                    return
                self._offer(selected)
                self._work.spent[0] += NODE_WORK * (60 if self._check is None else 200)
            nodes.bound[slot], nodes.is_due[slot] = np.inf, False

    def _offer(self, selected: np.ndarray) -> None:
        """Fit a selection exactly, and list it if it is among the best and passes the checks."""
        problem = self._problem
        found = problem.evaluate(selected)
        if found is None:
            return
        listed = self._lists[found.size if self._each_size else 0]
        if any((other.z == selected).all() for other in listed) or (self._each_size and problem.dependent_terms(found)):
            return
        is_better = found.objective < self._options.cutoff and (len(listed) < self._n_best or found.beats(listed[-1]))
        bans = self._check(selected) if is_better and self._check else None
        if bans is not None:
            if bans and len(self._rules.lower) < _MOST_BANS:
                self._rules = with_bans(self._rules, bans)
            return
        place = sum(not found.beats(other) for other in listed) if is_better else len(listed)
        listed.insert(place, found)
        for beaten in listed[self._n_best if is_better else place :]:
            self._unresolved[beaten.size] = min(self._unresolved[beaten.size], self._problem.least(beaten))
            listed.remove(beaten)

    def _limits(self) -> np.ndarray:
        """By size, the loss that a selection must be below. Half of the gap that a proof may leave is given away."""
        worst = [listed[-1].objective if len(listed) == self._n_best else np.inf for listed in self._lists]
        sought = np.minimum(np.multiply(worst, 1 - self._options.gap), self._options.cutoff)
        target = sought * (1 - self._problem.tolerance / 2) - ABSOLUTE_GAP / 2
        return np.where(self._is_attainable, target - self._price, -np.inf)

    def _bounds(self) -> np.ndarray:
        """By size, the least objective of a selection that is not listed."""
        nodes, losses = self._nodes, np.where(self._is_attainable, self._limits(), np.inf)
        slots = (nodes.bound < np.inf).nonzero()[0]
        size, kept = nodes.size[slots], nodes.kept[slots]
        for columns in range(len(losses) if len(slots) else 0):
            bound = np.maximum(nodes.bound[slots], nodes.least[slots] - self._price[columns])
            losses[columns] = bound[(size <= columns) & (columns <= kept)].min(initial=losses[columns])
        return np.maximum(np.minimum(losses + self._price, self._unresolved), 0.0)
