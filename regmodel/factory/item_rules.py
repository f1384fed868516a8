"""Rules as a test of a set of items and their signs, for a search that has no coefficients in the data's units.

An item is made from one column, as the question `age >= 60` is from `age`. A rule sees a column as held if any of its
items is, and as having each sign that one of them gives it. Those are the *facts* about a set: that a term is held,
that it raises the target, and that it lowers it. Each rule becomes linear inequalities in the facts.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import product
from math import prod
from typing import NamedTuple

import numpy as np
import pandas as pd
from scipy import sparse

from regmodel.constraints import MaxCorrelation, SignCoherence, Sparsity
from regmodel.design.roles import names_in
from regmodel.design.sample import Sample
from regmodel.design.scaling import Design
from regmodel.design.subsets import minimal_subset
from regmodel.design.table import Table
from regmodel.design.terms import Numeric
from regmodel.errors import InfeasibleError, RegmodelError
from regmodel.factory.compiler import compile_rule
from regmodel.model.compiled_rule import CompiledRule, OwnVariable
from regmodel.model.constraint import Constraint, defines, describe, merged_groups
from regmodel.numerics.highs import Milp

# A term's three facts are in this order. A sign of -1, 0 or 1 is thus also the place of its fact, modulo 3.
_HELD, _RAISES, _LOWERS = range(3)
# These count or compare the terms of a model, so they judge the items themselves.
_ON_ITEMS = (MaxCorrelation, SignCoherence, Sparsity)
# A rule's own variables are tried at each of their settings.
_MOST_SETTINGS = 256
_ROUND_OFF = 1e-9
_NONE = np.empty(0, int)


class _Rows(NamedTuple):
    """One rule: lower <= on_facts @ facts + on_own @ own <= upper."""

    rule: Constraint
    on_facts: sparse.csr_array
    on_own: np.ndarray
    own: tuple[OwnVariable, ...]
    lower: np.ndarray
    upper: np.ndarray


@dataclass(frozen=True, eq=False)
class ItemRules:
    """Rules on terms and signs, as a quick test of many sets of items. `ItemRules.of` makes them.

    Attributes
    ----------
    parts : tuple
        Each rule's inequalities.
    makes_true : ndarray of bool
        By an item's sign (0 if that is not known), by item and by fact: whether holding the item makes the fact true.
    """

    parts: tuple[_Rows, ...]
    makes_true: np.ndarray

    @classmethod
    def of(
        cls,
        rules: Sequence[Constraint],
        columns: pd.DataFrame,
        items: pd.DataFrame,
        sources: Sequence[str],
        directions: Sequence[int],
        weights: np.ndarray,
    ) -> "ItemRules":
        """Read the rules, and refuse any that needs more than the terms and their signs.

        Parameters
        ----------
        rules : sequence of Constraint
            Each names either columns or items.
        columns, items : DataFrame
            Numbers on the same rows, with none missing.
        sources : sequence of str
            The column that each item is made from.
        directions : sequence of int
            1 for an item that rises with its column, -1 for one that falls, and 0 for one that does neither.
        weights : ndarray
            The rows' weights.
        """
        if not rules:
            return cls.none(items.shape[1])
        of_columns = _design(columns, weights)
        of_items = _design(items, weights)
        column_groups = merged_groups(rules, of_columns)
        by_column = (tuple(items.columns[np.isin(sources, group)]) for group in column_groups)
        item_groups = (*by_column, *merged_groups(rules, of_items))
        # The items are the first terms, and the columns come after them.
        first_column = items.shape[1]
        terms = first_column + columns.shape[1]
        parts = []
        for rule in rules:
            _refuse_a_check(rule)
            if isinstance(rule, _ON_ITEMS) or _names_items(rule, columns, items):
                parts.append(_as_rows(compile_rule(rule, of_items, item_groups), of_items, 0, terms))
            else:
                parts.append(_as_rows(compile_rule(rule, of_columns, column_groups), of_columns, first_column, terms))
        facts = np.unique(np.concatenate([part.on_facts.indices for part in parts]))
        source_terms = first_column + columns.columns.get_indexer(list(sources))
        return cls(
            tuple(part._replace(on_facts=part.on_facts[:, facts]) for part in parts),
            _makes_true(facts, source_terms, np.array(directions, int)),
        )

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

        def allows_nothing(parts: list[_Rows]) -> bool:
            return ItemRules(tuple(parts), self.makes_true).smallest_set(max_size, signs) is None

        rules = [part.rule for part in minimal_subset(self.parts, allows_nothing)]
        return InfeasibleError(
            f"No set of at most {max_size} of the items obeys {' and '.join(map(describe, rules))}. Relax or remove "
            "a rule, or allow more items. A column that is constant may have no items.",
            rules,
        )


def _design(frame: pd.DataFrame, weights: np.ndarray) -> Design:
    """A design whose terms are these very columns. It has no target."""
    names = tuple(frame.columns)
    numbers = frame.to_numpy(float)
    table = Table(names, frame.index, names, numbers)
    terms = tuple(Numeric(name) for name in names)
    return Design(Sample(table, terms, numbers, np.zeros(len(frame)), weights, "y", {}, (), True, {}))


def _names_items(rule: Constraint, columns: pd.DataFrame, items: pd.DataFrame) -> bool:
    return bool(names_in(rule) & (set(items.columns) - set(columns.columns)))


def _refuse_a_check(rule: Constraint) -> None:
    if defines(rule, "check"):
        raise _refusal(rule, "is a check of fitted coefficients")


def _refusal(rule: Constraint, reason: str) -> RegmodelError:
    return RegmodelError(
        f"{describe(rule)} {reason}, and here a rule may only say which terms enter, and with which signs. Leave it "
        "out, or give a sign, as in Bounds({'age': (0, None)})."
    )


def _as_rows(compiled: CompiledRule, design: Design, first_term: int, all_terms: int) -> _Rows:
    """A rule on the terms of `design`, which start at `first_term`, as inequalities in the facts of all terms."""
    terms = len(design.terms)
    shape = (len(compiled.lower), 2 * terms + len(compiled.own))
    matrix = sparse.csr_array((compiled.weight, (compiled.row, compiled.variable)), shape=shape)
    lower, upper = compiled.lower.copy(), compiled.upper.copy()
    on_facts = sparse.lil_array((len(lower), 3 * all_terms))
    is_free = np.array([not own.sign for own in compiled.own], bool)

    for row, variable, weight in zip(compiled.row, compiled.variable, compiled.weight, strict=True):
        if variable < terms:
            on_facts[row, 3 * (first_term + variable) + _HELD] = weight
        elif variable < 2 * terms:
            # A comparison of one coefficient with 0 says that the facts of the other sign are false.
            sides = compiled.lower[row], compiled.upper[row]
            if np.count_nonzero(compiled.row == row) > 1 or any(side and np.isfinite(side) for side in sides):
                raise _refusal(compiled.rule, "limits the size of a coefficient")
            barred = (_LOWERS, _RAISES) if weight > 0 else (_RAISES, _LOWERS)
            for side, fact in zip(sides, barred, strict=True):
                on_facts[row, 3 * (first_term + variable - terms) + fact] = side == 0
            lower[row], upper[row] = -np.inf, 0.0
        elif (switch := compiled.own[variable - 2 * terms]).sign:
            on_facts[row, 3 * (first_term + switch.column) + switch.sign % 3] = weight

    own = tuple(variable for variable in compiled.own if not variable.sign)
    if not all(item.integer for item in own) or prod(item.upper - item.lower + 1 for item in own) > _MOST_SETTINGS:
        raise _refusal(compiled.rule, f"has variables of its own with more than {_MOST_SETTINGS} settings")
    on_own = matrix[:, 2 * terms + np.flatnonzero(is_free)].toarray()
    return _Rows(compiled.rule, sparse.csr_array(on_facts), on_own, own, lower, upper)


def _makes_true(facts: np.ndarray, source_terms: np.ndarray, directions: np.ndarray) -> np.ndarray:
    term, kind = np.divmod(facts, 3)
    is_of_item = term == np.arange(len(source_terms))[:, None]
    is_of_column = term == source_terms[:, None]

    def with_sign(sign: int) -> np.ndarray:
        of_item = is_of_item & ((kind == _HELD) | (kind == sign % 3))
        of_column = is_of_column & ((kind == _HELD) | (kind == (sign * directions[:, None]) % 3))
        return np.asarray(of_item | of_column)

    return np.array([with_sign(0), with_sign(1), with_sign(-1)])
