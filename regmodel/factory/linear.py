"""The compiled rows of a list of rules."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
from scipy import sparse

from regmodel.constraints.base import Constraint, defines, merged_groups
from regmodel.deadline import seconds_left
from regmodel.design.scaling import Design
from regmodel.errors import RegmodelError
from regmodel.factory.compiler import CompiledRule, OwnVariable, compile_rule
from regmodel.factory.side_constraints import SideConstraints
from regmodel.factory.side_rows import SideRows, no_side_rows, side_rows
from regmodel.factory.term_constraints import FREE, TermConstraints, propagate, term_constraints, violated

# About what Pyomo takes to build a row, and how far that may overrun a time limit.
_SECONDS_A_ROW, _SLACK_SECONDS = 3e-5, 0.02


@dataclass(frozen=True, eq=False)
class LinearConstraints:
    """lower <= matrix @ x <= upper, where x is the terms' z, the scaled coefficients, then the rules' own variables.

    Rows in z alone are `selection`; the others are the side rows.
    """

    design: Design
    parts: tuple[CompiledRule, ...]
    groups: tuple[tuple[str, ...], ...] = ()

    @property
    def rules(self) -> tuple[Constraint, ...]:
        return tuple(part.rule for part in self.parts)

    def adding(self, rules: Iterable[Constraint]) -> "LinearConstraints":
        """With the procedure's own rules, such as cuts. Their names mean those very terms, and no other forms."""
        return self.of([*self.parts, *(compile_rule(rule, self.design, self.groups, literal=True) for rule in rules)])

    def on(self, design: Design) -> "LinearConstraints":
        """The same rules on other rows of the sample. One that does not read the data is only scaled anew.

        So is one without coefficients that there is no time to build again.
        """

        def rebuilt(part: CompiledRule) -> CompiledRule:
            is_quick = len(part.lower) * _SECONDS_A_ROW <= seconds_left() + _SLACK_SECONDS
            if part.reads_data and (part.in_units or is_quick):
                return compile_rule(part.rule, design, self.groups, part.literal)
            return part.scaled_for(design)

        return LinearConstraints(design, tuple(map(rebuilt, self.parts)), self.groups)

    def measuring(self, design: Design) -> "LinearConstraints":
        """The same constraints for a design that has this one's scales."""
        return self if design is self.design else LinearConstraints(design, self.parts, self.groups)

    def rescaled(self, design: Design) -> "LinearConstraints":
        """The very same constraints on other rows. Only the side rows depend on the scales."""
        side = self.side_parts
        parts = (
            compile_rule(part.rule, design, self.groups)
            if part in side and part.reads_data
            else part.scaled_for(design)
            for part in self.parts
        )
        return LinearConstraints(design, tuple(parts), self.groups)

    def of(self, parts: Iterable[CompiledRule]) -> "LinearConstraints":
        return LinearConstraints(self.design, tuple(parts), self.groups)

    @property
    def first_own(self) -> int:
        return len(self.design.terms) + len(self.design.columns)

    @cached_property
    def own(self) -> tuple[OwnVariable, ...]:
        return tuple(variable for part in self.parts for variable in part.own)

    @cached_property
    def owner(self) -> np.ndarray:
        """For each row, the position of its rule."""
        return np.repeat(np.arange(len(self.parts)), [len(part.lower) for part in self.parts])

    @cached_property
    def lower(self) -> np.ndarray:
        return np.concatenate([np.empty(0), *(part.lower for part in self.parts)])

    @cached_property
    def upper(self) -> np.ndarray:
        return np.concatenate([np.empty(0), *(part.upper for part in self.parts)])

    @cached_property
    def _entries(self) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """The row, the variable and the weight of each entry of the matrix, in the order of the rows."""
        found, rows, own = [(np.empty(0, int), np.empty(0, int), np.empty(0))], 0, 0
        for part in self.parts:
            found.append((rows + part.row, part.variable + own * (part.variable >= self.first_own), part.weight))
            rows, own = rows + len(part.lower), own + len(part.own)
        row, variable, weight = map(np.concatenate, zip(*found, strict=True))
        return row, variable, weight

    @cached_property
    def matrix(self) -> sparse.csr_array:
        row, variable, weight = self._entries
        starts = np.searchsorted(row, np.arange(len(self.lower) + 1))
        return sparse.csr_array(
            (weight, variable, starts), shape=(len(self.lower), self.first_own + len(self.own)), copy=True
        )

    @cached_property
    def is_side(self) -> np.ndarray:
        row, variable, _ = self._entries
        return np.bincount(row[variable >= len(self.design.terms)], minlength=len(self.lower)) > 0

    @cached_property
    def side_parts(self) -> tuple[CompiledRule, ...]:
        """The rules that have rows on coefficients or on variables of their own."""
        return tuple(self.parts[position] for position in np.unique(self.owner[self.is_side]))

    @cached_property
    def selection(self) -> TermConstraints:
        in_z = ~self.is_side
        row, term, weight = (values[in_z[self._entries[0]]] for values in self._entries)
        renumbered = np.cumsum(in_z)[row] - 1
        return term_constraints(renumbered, term, weight, self.lower[in_z], self.upper[in_z], len(self.design.terms))

    @cached_property
    def side_rows(self) -> SideRows:
        if not self.side_parts:
            return no_side_rows(self.design.term_start)
        *bounds, is_integer = self.variable_bounds()
        sides, links = np.array([self.lower, self.upper])[:, self.is_side], self.sign_links()
        return side_rows(self.matrix[self.is_side], sides, np.array(bounds), is_integer, links, self.design.term_start)

    @cached_property
    def side(self) -> SideConstraints:
        return SideConstraints(self)

    @cached_property
    def needs(self) -> "LinearConstraints":
        """The rows that may need a term whose coefficient is 0."""
        parts = [part for part in self.parts if getattr(part.rule, "accepts_padding", True)]
        return self if len(parts) == len(self.parts) else self.of(parts)

    def allows(self, selected: np.ndarray) -> bool:
        """Whether a selection of terms obeys the rows in z alone."""
        return not violated(self.selection, selected).any()

    def implied(self) -> np.ndarray | None:
        """Each term's state (FREE, OUT or IN) as far as propagation can tell, or None if the rows cannot hold."""
        state = np.full(len(self.design.terms), FREE, np.int8)
        return state if propagate(self.selection, state) else None

    def variable_bounds(self) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """The lower bound, upper bound and integrality of each entry of x."""
        terms, columns = len(self.design.terms), len(self.design.columns)
        return (
            np.array([0.0] * terms + [-np.inf] * columns + [own.lower for own in self.own]),
            np.array([1.0] * terms + [np.inf] * columns + [own.upper for own in self.own]),
            np.array([True] * terms + [False] * columns + [own.integer for own in self.own], dtype=bool),
        )

    def sign_links(self) -> np.ndarray:
        """Rows of (switch, coefficient, sign), as positions in x: a switch at 0 forces sign * coefficient <= 0."""
        terms = len(self.design.terms)
        links = [
            (self.first_own + place, terms + own.column, own.sign) for place, own in enumerate(self.own) if own.sign
        ]
        return np.array(links, dtype=np.int64).reshape(-1, 3)


def compile_rules(design: Design, rules: Sequence[Constraint]) -> LinearConstraints:
    """The user's rules. One on a column covers the column's other forms."""
    groups = merged_groups(rules, design)
    return LinearConstraints(design, tuple(compile_rule(rule, design, groups) for rule in rules), groups)


def as_rules(given: Any) -> tuple[Constraint, ...]:
    """The `constraints` argument as a tuple of rules."""
    several = isinstance(given, Iterable) and not isinstance(given, str)
    rules = () if given is None else tuple(given) if several else (given,)
    for rule in rules:
        if isinstance(rule, type) or not (defines(rule, "build") or defines(rule, "check")):
            raise RegmodelError(
                f"constraints holds {rule!r}, which is not a rule. "
                "Pass instances of regmodel.constraints.Constraint, such as [Include(['age'])], that define "
                "build(), check() or both."
            )
    return rules
