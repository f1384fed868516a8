"""Terms that depend on one another."""

from collections.abc import Sequence
from dataclasses import dataclass

import pyomo.core as pyo

from regmodel.constraints.base import Constraint, freeze_names
from regmodel.constraints.variables import Variables


@dataclass(frozen=True)
class Group(Constraint):
    """All of the terms or none: z[s] = z[t]."""

    terms: Sequence[str]

    def __post_init__(self) -> None:
        freeze_names(self, "terms")

    def build(self, block: pyo.Block, v: Variables) -> None:
        members = [v.z(name) for name in v.usable(self.terms)]
        block.together = pyo.ConstraintList()
        for member in members[1:]:
            block.together.add(member == members[0])

    def tied_terms(self) -> Sequence[str]:
        return self.terms


@dataclass(frozen=True)
class Requires(Constraint):
    """`term` enters only with all of its `parents`: z[term] <= z[parent]."""

    term: str
    parents: Sequence[str]

    def __post_init__(self) -> None:
        freeze_names(self, "parents")

    def build(self, block: pyo.Block, v: Variables) -> None:
        block.needs = pyo.ConstraintList()
        for parent in self.parents:
            block.needs.add(v.z(self.term) - v.z(parent) <= 0)
