"""Cuts a problem into parts, by fixing a few terms in or out. Every selection that the rules allow is in one part.

The cuts follow a tree's own habit, which is to decide the strongest terms first. A search ends where the terms that
are in have taken all the places, or where those that are out cost more than the start leaves to spare. So the share of
both that a part has left is a guess of how hard it is. A poor guess only costs time.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import ClassVar

import numpy as np
import pyomo.core as pyo

from regmodel.design.scaling import Design
from regmodel.model.constraint import Constraint
from regmodel.model.problem import Problem, Solution
from regmodel.model.variables import Variables
from regmodel.numerics.term_constraints import FREE, IN, OUT, propagate

# The guess looks at the start's terms, and at the likeliest others up to this many columns.
_MOST_COLUMNS = 150
# Added to the diagonal of a Gram matrix, whose columns may be dependent.
_JITTER = 1e-8
# A term's strength is what it costs to drop, plus this share of what it gains by entering.
_SHARE_OF_GAIN = 0.2


@dataclass(frozen=True)
class Fixing(Constraint):
    """The terms `inside` are in and those `outside` are out, unless the model has exactly the terms `or_else`."""

    inside: Sequence[str]
    outside: Sequence[str]
    or_else: Sequence[str] | None = None
    accepts_padding: ClassVar[bool] = False

    def build(self, block: pyo.Block, v: Variables) -> None:
        block.rows = pyo.ConstraintList()
        wanted = dict.fromkeys(self.inside, True) | dict.fromkeys(self.outside, False)
        broken = [] if self.or_else is None else [name for name in wanted if wanted[name] != (name in self.or_else)]
        for name in wanted:
            if name not in broken:
                block.rows.add(v.z(name) == int(wanted[name]))
        if not broken:
            return
        # A model that differs from `or_else` at all must differ in each term where that breaks the fixing.
        differs = {name: 1 - v.z(name) if name in (self.or_else or ()) else v.z(name) for name in v.terms}
        first = differs.pop(broken[0])
        for name, other in differs.items():
            block.rows.add(other == first if name in broken else other <= first)


@dataclass(frozen=True, eq=False)
class Part:
    """The selections that agree with `state`, which is FREE, IN or OUT for each term.

    `room` is the guess of how hard it is, from 0 to 1, and `strongest` the term to cut it on, if there is one.
    """

    state: np.ndarray
    room: float
    strongest: int | None

    def fixing(self, design: Design, or_else: Solution | None = None) -> Fixing:
        inside, outside = design.names_of(self.state == IN), design.names_of(self.state == OUT)
        return Fixing(inside, outside, None if or_else is None else design.names_of(or_else.z))


class Cutter:
    """Makes parts, and judges them by the quadratic that stands in for the loss near the start."""

    def __init__(self, problem: Problem, start: Solution) -> None:
        self._problem = problem
        design = problem.design
        quadratic = problem.loss.quadratic(design, problem.l2, lambda _: start.columns)
        strength = np.maximum.reduceat(np.abs(quadratic.vector), design.term_start[:-1])
        order = np.lexsort((-strength, ~start.z))
        most = max(start.size + 1, min(_MOST_COLUMNS, design.n * 3 // 4))
        is_seen = np.zeros_like(start.z)
        is_seen[order[np.cumsum(design.widths[order]) <= most]] = True
        columns = design.columns_of(is_seen)
        self._term = design.column_term[columns]
        self._matrix = quadratic.block(columns) + _JITTER * np.eye(len(columns))
        self._vector = quadratic.vector[columns]

        self._least = self._loss(np.ones(len(columns), bool))
        loss = self._loss(start.z[self._term])
        # Under a criterion, a model with no terms could afford a greater loss, and each column takes a step of that.
        scale = loss / (start.fit.objective or 1.0)
        empty, single = (problem.loss_at(start.objective, size) * scale for size in (0, 1))
        self._spare = max(empty - self._least, _JITTER)
        self._share_of_a_place = max((empty - single) / self._spare, 1 / problem.k)

    def whole(self) -> list[Part]:
        """The one part that fixes nothing."""
        return self._parts([np.full(len(self._problem.design.terms), FREE, np.int8)])

    def halves(self, part: Part) -> list[Part]:
        """The part with its strongest term in, and with it out."""
        inside, outside = part.state.copy(), part.state.copy()
        inside[part.strongest], outside[part.strongest] = IN, OUT
        return self._parts([inside, outside])

    def _parts(self, states: list[np.ndarray]) -> list[Part]:
        """The states as parts, with whatever the rules then fix. One that they rule out is left out."""
        problem = self._problem
        allowed = (state for state in states if propagate(problem.constraints.selection, state))
        return [self._part(state) for state in allowed if problem.design.widths @ (state == IN) <= problem.k]

    def _part(self, state: np.ndarray) -> Part:
        size = self._problem.design.widths @ (state == IN)
        kept, inside, free = state[self._term] != OUT, state[self._term] == IN, state[self._term] == FREE
        room = 1 - (self._loss(kept) - self._least) / self._spare - size * self._share_of_a_place
        if size == self._problem.k or not free.any():
            return Part(state, 0.0, None)
        strength = _SHARE_OF_GAIN * self._gains(inside)
        strength[kept] += self._costs(kept)
        by_term = np.bincount(self._term[free], strength[free], len(state))
        candidates = np.unique(self._term[free])
        return Part(state, max(float(room), 0.0), int(candidates[by_term[candidates].argmax()]))

    def _loss(self, kept: np.ndarray) -> float:
        vector = self._vector[kept]
        return float(1 - vector @ np.linalg.solve(self._matrix[np.ix_(kept, kept)], vector)) / 2

    def _costs(self, kept: np.ndarray) -> np.ndarray:
        """For each kept column, how far the loss rises if it alone is dropped."""
        inverse = np.linalg.inv(self._matrix[np.ix_(kept, kept)])
        return np.asarray((inverse @ self._vector[kept]) ** 2 / inverse.diagonal() / 2)

    def _gains(self, inside: np.ndarray) -> np.ndarray:
        """For each column, how far the loss falls if it alone joins those inside."""
        cross = self._matrix[inside]
        weights = np.linalg.solve(cross[:, inside], cross)
        slope = self._vector - self._vector[inside] @ weights
        unexplained = self._matrix.diagonal() - (weights * cross).sum(axis=0)
        return np.asarray(slope**2 / np.maximum(unexplained, _JITTER) / 2)
