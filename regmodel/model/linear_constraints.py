"""All the compiled rules of a problem, as one system of linear inequalities."""

from collections.abc import Iterable
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy import sparse

from regmodel.design.scaling import Design
from regmodel.model.compiled_rule import CompiledRule, OwnVariable
from regmodel.model.constraint import Constraint
from regmodel.model.side_constraints import SideConstraints
from regmodel.numerics.linear_solver import LinearSolver
from regmodel.numerics.side_rows import SideRows, no_side_rows, side_rows
from regmodel.numerics.term_constraints import FREE, TermConstraints, propagate, term_constraints, violated


@dataclass(frozen=True, eq=False)
class LinearConstraints:
    """lower <= matrix @ x <= upper, where x is the terms' z, the scaled coefficients, then the rules' own variables.

    A row here is one inequality. The rows in z alone make up `selection`. The others, which involve coefficients or
    a rule's own variables, are the side rows.

    Attributes
    ----------
    design : Design
        The data, whose scales the coefficients are in.
    parts : tuple of CompiledRule
        One for each rule.
    groups : tuple of tuple of str
        The sets of terms that are tied together.
    """

    design: Design
    parts: tuple[CompiledRule, ...]
    groups: tuple[tuple[str, ...], ...] = ()

    @property
    def rules(self) -> tuple[Constraint, ...]:
        """The rules that were compiled."""
        return tuple(part.rule for part in self.parts)

    def measuring(self, design: Design) -> "LinearConstraints":
        """The same constraints for other observations on the same scales, such as `Design.measuring` gives."""
        return self if design is self.design else LinearConstraints(design, self.parts, self.groups)

    def of(self, parts: Iterable[CompiledRule]) -> "LinearConstraints":
        """Other compiled rules on the same design, with the same groups."""
        return LinearConstraints(self.design, tuple(parts), self.groups)

    @property
    def first_own(self) -> int:
        """The position in x of the first of the rules' own variables."""
        return len(self.design.terms) + len(self.design.columns)

    @cached_property
    def own(self) -> tuple[OwnVariable, ...]:
        """The rules' own variables, in their order in x."""
        return tuple(variable for part in self.parts for variable in part.own)

    @cached_property
    def owner(self) -> np.ndarray:
        """For each row, the position of its rule."""
        return np.repeat(np.arange(len(self.parts)), [len(part.lower) for part in self.parts])

    @cached_property
    def lower(self) -> np.ndarray:
        """The lower side of each row."""
        return np.concatenate([np.empty(0), *(part.lower for part in self.parts)])

    @cached_property
    def upper(self) -> np.ndarray:
        """The upper side of each row."""
        return np.concatenate([np.empty(0), *(part.upper for part in self.parts)])

    @cached_property
    def _entries(self) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """The row, the variable and the weight of each entry of the matrix, in the order of the rows."""
        rows = [np.empty(0, int)]
        variables = [np.empty(0, int)]
        weights = [np.empty(0)]
        # Each rule numbers its rows and its own variables as if it were the only rule.
        rows_before = 0
        own_before = 0
        for part in self.parts:
            rows.append(part.row + rows_before)
            variables.append(np.where(part.variable >= self.first_own, part.variable + own_before, part.variable))
            weights.append(part.weight)
            rows_before += len(part.lower)
            own_before += len(part.own)
        return np.concatenate(rows), np.concatenate(variables), np.concatenate(weights)

    @cached_property
    def matrix(self) -> sparse.csr_array:
        """The weights, with a row for each inequality and a column for each entry of x."""
        row, variable, weight = self._entries
        row_starts = np.searchsorted(row, np.arange(len(self.lower) + 1))
        shape = (len(self.lower), self.first_own + len(self.own))
        return sparse.csr_array((weight, variable, row_starts), shape=shape, copy=True)

    @cached_property
    def is_side(self) -> np.ndarray:
        """For each row, whether it involves a coefficient or a rule's own variable."""
        row, variable, _ = self._entries
        return np.bincount(row[variable >= len(self.design.terms)], minlength=len(self.lower)) > 0

    @cached_property
    def side_parts(self) -> tuple[CompiledRule, ...]:
        """The rules that have rows on coefficients or on variables of their own."""
        return tuple(self.parts[position] for position in np.unique(self.owner[self.is_side]))

    @cached_property
    def selection(self) -> TermConstraints:
        """The rows in z alone, in the form that the kernels read."""
        row, variable, weight = self._entries
        in_z = ~self.is_side
        kept = in_z[row]
        new_row = np.cumsum(in_z)[row[kept]] - 1
        return term_constraints(
            new_row, variable[kept], weight[kept], self.lower[in_z], self.upper[in_z], len(self.design.terms)
        )

    @cached_property
    def side_rows(self) -> SideRows:
        """The side rows, in the form that the kernels read."""
        if not self.side_parts:
            return no_side_rows(self.design.term_start)
        lower, upper, is_integer = self.variable_bounds()
        sides = np.array([self.lower, self.upper])[:, self.is_side]
        bounds = np.array([lower, upper])
        return side_rows(
            self.matrix[self.is_side], sides, bounds, is_integer, self.sign_links(), self.design.term_start
        )

    @cached_property
    def side(self) -> SideConstraints:
        """What solves a fit exactly under the side rows."""
        return SideConstraints(self)

    @property
    def needs(self) -> "LinearConstraints":
        """Only the rules that accept padding. They alone can justify keeping a term whose coefficients are 0."""
        return self if self._fewer_needs is None else self._fewer_needs

    @cached_property
    def _fewer_needs(self) -> "LinearConstraints | None":
        """None if they are all the rules. A reference to itself would keep each fold's rows in memory."""
        parts = [part for part in self.parts if getattr(part.rule, "accepts_padding", True)]
        return None if len(parts) == len(self.parts) else self.of(parts)

    def allows(self, selected: np.ndarray) -> bool:
        """Whether a selection of terms obeys the rows in z alone."""
        return not violated(self.selection, selected).any()

    def implied(self) -> np.ndarray | None:
        """Each term's state (FREE, OUT or IN) as far as propagation can tell, or None if the rows cannot hold."""
        state = np.full(len(self.design.terms), FREE, np.int8)
        return state if propagate(self.selection, state) else None

    def variable_bounds(self) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """The lower bound, upper bound and integrality of each entry of x."""
        terms = len(self.design.terms)
        columns = len(self.design.columns)
        return (
            np.array([0.0] * terms + [-np.inf] * columns + [own.lower for own in self.own]),
            np.array([1.0] * terms + [np.inf] * columns + [own.upper for own in self.own]),
            np.array([True] * terms + [False] * columns + [own.integer for own in self.own], dtype=bool),
        )

    def add_to(self, solver: LinearSolver, k: int, size_cost: float = 0.0) -> None:
        """Give an empty solver these variables and rows, and a first row that allows at most k columns.

        Each selected column costs `size_cost` in the objective. Nothing here holds a coefficient at 0 while its term
        is out: that is left to the caller.
        """
        lower, upper, integer = self.variable_bounds()
        widths = np.zeros(len(lower))
        widths[: len(self.design.terms)] = self.design.widths
        solver.add_variables(size_cost * widths, lower, upper, integer)
        solver.add_rows(widths[None], -np.inf, k)
        solver.add_rows(self.matrix, self.lower, self.upper)

    def sign_links(self) -> np.ndarray:
        """One row (switch, coefficient, sign) for each sign switch. The first two are positions in x.

        While the switch is 0, sign * coefficient <= 0.
        """
        terms = len(self.design.terms)
        links = [
            (self.first_own + place, terms + own.column, own.sign) for place, own in enumerate(self.own) if own.sign
        ]
        return np.array(links, dtype=np.int64).reshape(-1, 3)
