"""Rules as a test of a set of items and their signs, for a search that has no coefficients in the data's units.

An item is made from one column, as the question `age >= 60` is from `age`. A rule sees a column as held if any of its
items is, and as having each sign that one of them gives it. Those are the *facts* about a set: that a term is held,
that it raises the target, and that it lowers it. Each rule becomes linear inequalities in the facts.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import product
from typing import NamedTuple

import numpy as np
from scipy import sparse

from regmodel.design.subsets import minimal_subset
from regmodel.errors import InfeasibleError
from regmodel.model.compiled_rule import OwnVariable
from regmodel.model.constraint import Constraint, describe
from regmodel.numerics.highs import Milp

_ROUND_OFF = 1e-9
_NONE = np.empty(0, int)


class RuleRows(NamedTuple):
    """One rule: lower <= on_facts @ facts + on_own @ own <= upper."""

    rule: Constraint
    on_facts: sparse.csr_array
    on_own: np.ndarray
    own: tuple[OwnVariable, ...]
    lower: np.ndarray
    upper: np.ndarray


@dataclass(frozen=True, eq=False)
class ItemRules:
    """Rules on terms and signs, as a quick test of many sets of items. `read_item_rules` makes them.

    Attributes
    ----------
    parts : tuple
        Each rule's inequalities.
    makes_true : ndarray of bool
        By an item's sign (0 if that is not known), by item and by fact: whether holding the item makes the fact true.
    """

    parts: tuple[RuleRows, ...]
    makes_true: np.ndarray

    @classmethod
    def none(cls, items: int) -> "ItemRules":
        """No rules, on so many items."""
        return cls((), np.zeros((3, items, 0), bool))

    def shortfall(self, sets: np.ndarray, signs: np.ndarray, addable: np.ndarray = _NONE) -> np.ndarray:
        """For each set, about how many items it is from obeying the rules. It is 0 if the set may obey them.

        With every sign known and nothing addable, 0 means that it does obey them.

        Parameters
        ----------
        sets : ndarray of int
            A row for each set, with the places of its items.
        signs : ndarray of int
            The sign of each of those, or 0 where it could be either.
        addable : ndarray of int, optional
            Items that could still join any of the sets.
        """
        total = np.zeros(len(sets))
        if not self.parts:
            return total
        is_true = self.makes_true[signs, sets].any(axis=1)
        may_be_true = (self._may_make_true[sets] & (signs == 0)[:, :, None]).any(axis=1)
        may_be_true |= self._may_make_true[addable].any(axis=0)
        facts = np.vstack([is_true.T, (may_be_true & ~is_true).T]).astype(float)
        for excess, limits in self._tests:
            least = (excess @ facts).T
            total += np.min([np.maximum(least - limit, 0).sum(axis=1) for limit in limits], axis=0)
        return np.where(total > _ROUND_OFF, total, 0.0)

    @cached_property
    def _may_make_true(self) -> np.ndarray:
        return np.asarray(self.makes_true.any(axis=0))

    @cached_property
    def _tests(self) -> list[tuple[sparse.csr_array, np.ndarray]]:
        """Each rule as excess @ facts <= limit, with a line of limits for each setting of its own variables.

        The facts come twice: those that are true, and those that may be, which count only where they help.
        """
        tests = []
        for part in self.parts:
            limit = np.append(part.upper, -part.lower)
            is_finite = np.isfinite(limit)
            on_facts = sparse.csr_array(sparse.vstack([part.on_facts, -part.on_facts]))[is_finite]
            on_own = np.vstack([part.on_own, -part.on_own])[is_finite]
            settings = np.array(list(product(*(np.arange(own.lower, own.upper + 1) for own in part.own))))
            excess = sparse.csr_array(sparse.hstack([on_facts, on_facts.minimum(0)]))
            tests.append((excess, limit[is_finite] - settings @ on_own.T))
        return tests

    def smallest_set(self, max_size: int, signs: Sequence[int]) -> np.ndarray | None:
        """The places of the fewest items that obey the rules, or None if no set does.

        Parameters
        ----------
        max_size : int
            The most items.
        signs : sequence of int
            The signs that an item may have: 1, -1 or both.
        """
        _, items, facts = self.makes_true.shape
        solver = Milp()
        solver.add_variables(np.zeros(1), 0, 0)  # so that there is a problem even if there are no items
        chosen = solver.add_variables(np.ones(len(signs) * items), 0, 1, integer=True)
        is_true = solver.add_variables(np.zeros(facts), 0, 1, integer=True)
        solver.add_rows(np.ones((1, len(chosen))), 0, max_size, chosen)
        solver.add_rows(sparse.hstack([sparse.identity(items)] * len(signs)), 0, 1, chosen)
        # A fact is true just if some chosen item makes it so: fact <= how many do <= max_size * fact.
        causes = sparse.csr_array(np.vstack([self.makes_true[sign] for sign in signs]).T, dtype=float)
        both = np.append(chosen, is_true)
        solver.add_rows(sparse.hstack([causes, -sparse.identity(facts)]), 0, np.inf, both)
        solver.add_rows(sparse.hstack([causes, -max_size * sparse.identity(facts)]), -np.inf, 0, both)
        for part in self.parts:
            lower, upper = [own.lower for own in part.own], [own.upper for own in part.own]
            own = solver.add_variables(np.zeros(len(part.own)), lower, upper, integer=True)
            weights = sparse.hstack([part.on_facts, sparse.csr_array(part.on_own)])
            solver.add_rows(weights, part.lower, part.upper, np.append(is_true, own))
        points = solver.solve().points
        return np.flatnonzero(points[0][chosen] > 0.5) % max(items, 1) if points else None

    def conflict(self, max_size: int, signs: Sequence[int]) -> InfeasibleError:
        """The error, which names a minimal set of the rules, for arguments with which `smallest_set` finds none."""

        def allows_nothing(parts: list[RuleRows]) -> bool:
            return ItemRules(tuple(parts), self.makes_true).smallest_set(max_size, signs) is None

        rules = [part.rule for part in minimal_subset(self.parts, allows_nothing)]
        return InfeasibleError(
            f"No set of at most {max_size} of the items obeys {' and '.join(map(describe, rules))}. Relax or remove "
            "a rule, or allow more items. A column that is constant may have no items.",
            rules,
        )
