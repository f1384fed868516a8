"""Asks the checks about the selections that a search has set aside, and turns their bans into rows."""

from collections import Counter
from collections.abc import Callable, Sequence

import numpy as np

from regmodel.backends.bnb.layout import Pool, Stack
from regmodel.compiling.clock import clock
from regmodel.factory.term_constraints import TermConstraints, with_bans

# From a selection to None if it passes, and otherwise to the sets of terms that no model may hold, if any are known.
Check = Callable[[np.ndarray], Sequence[np.ndarray] | None]
# A check takes as long as about this many nodes.
_NODES_A_CHECK = 30
# More rows than this would slow each node by more than they save.
_MOST_ROWS = 20_000


def settle_pending(
    check: Check, rules: TermConstraints, pool: Pool, stack: Stack, deadline: float
) -> tuple[list[np.ndarray], TermConstraints]:
    """The pending selections that pass and are worth listing, and the rules with the bans that the others gave.

    If the deadline comes first, all stay pending, and so go on limiting the bound.
    """
    goal, progress = pool.goal[0], stack.progress[0]
    passed, bans, listed = list[np.ndarray](), list[np.ndarray](), Counter[int]()
    for _, slot, count, *last in np.sort(pool.pending[: goal["n_pending"]], order="value").tolist():
        if listed[slot] == pool.values.shape[1]:
            continue
        if clock() >= deadline:
            return passed, rules
        selected = np.zeros(pool.members.shape[2], bool)
        selected[[*stack.chosen[: max(count - 2, 0)].tolist(), *last[max(2 - count, 0) :]]] = True
        progress["nodes"] = min(progress["nodes"] + _NODES_A_CHECK, progress["node_limit"])
        if (found := check(selected)) is None:
            passed.append(selected)
            listed[slot] += 1
        else:
            bans += found
    goal["n_pending"] = 0
    return passed, with_bans(rules, bans) if bans and len(rules.lower) < _MOST_ROWS else rules
