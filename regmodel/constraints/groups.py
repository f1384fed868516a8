"""Terms that depend on one another."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import ClassVar

import pyomo.core as pyo

from regmodel.constraints.base import Constraint, freeze_names
from regmodel.constraints.variables import Variables
from regmodel.design.scaling import Design


@dataclass(frozen=True)
class Group(Constraint):
    """All of the terms or none: z[s] = z[t].

    Parameters
    ----------
    terms : sequence of str
        The members. They are exempt from `MaxCorrelation` among themselves, and are tested jointly.
    """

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
    """`term` enters only with all of its `parents`: z[term] <= z[parent].

    Parameters
    ----------
    term : str
        The term that needs the others.
    parents : sequence of str
        The terms that it needs. They may enter without it.
    """

    term: str
    parents: Sequence[str]

    def __post_init__(self) -> None:
        freeze_names(self, "parents")

    def build(self, block: pyo.Block, v: Variables) -> None:
        _add_needs(block, v, [self])


@dataclass(frozen=True)
class Hierarchy(Constraint):
    """Each product `Requires` both of its parents. As one rule, it is listed and compiled once."""

    products: Sequence[Requires] = field(repr=False)
    covers_forms: ClassVar[bool] = False

    def build(self, block: pyo.Block, v: Variables) -> None:
        _add_needs(block, v, self.products)

    def explain_conflict(self, design: Design, terms: Sequence[str]) -> str:
        return "Hierarchy() is the rule that a product needs both of its parents."


def _add_needs(block: pyo.Block, v: Variables, rules: Sequence[Requires]) -> None:
    block.needs = pyo.ConstraintList()
    for rule in rules:
        for parent in rule.parents:
            block.needs.add(v.z(rule.term) - v.z(parent) <= 0)
