"""Rules with variables of their own, as a stranger would write them."""

from dataclasses import dataclass

import pyomo.environ as pyo

from regmodel.constraints import Constraint


@dataclass(frozen=True)
class SharedCosts(Constraint):
    """Each term costs `each`, and a panel is paid for once if any of its terms is selected."""

    panels: list
    costs: list
    limit: float
    each: float = 1

    def build(self, block, v):
        block.ordered = pyo.Var(range(len(self.panels)), within=pyo.Binary)
        block.rows = pyo.ConstraintList()
        for panel, terms in enumerate(self.panels):
            for term in terms:
                block.rows.add(v.z(term) <= block.ordered[panel])
        shared = sum(cost * block.ordered[panel] for panel, cost in enumerate(self.costs))
        block.rows.add(shared + self.each * sum(v.z(term) for term in v.terms) <= self.limit)

    def allows(self, terms):
        shared = sum(cost for panel, cost in zip(self.panels, self.costs, strict=True) if set(panel) & set(terms))
        return shared + self.each * len(terms) <= self.limit


@dataclass(frozen=True)
class Whole(Constraint):
    """Each coefficient is a whole number."""

    most: int = 10

    def build(self, block, v):
        block.value = pyo.Var(v.terms, within=pyo.Integers, bounds=(-self.most, self.most))
        block.whole = pyo.Constraint(v.terms, rule=lambda _, name: v.coef(name) == block.value[name])


@dataclass(frozen=True)
class TotalSize(Constraint):
    """sum |coef| <= limit, by a continuous variable for each."""

    limit: float

    def build(self, block, v):
        columns = v.columns(v.terms)
        block.size, block.rows = pyo.Var(columns), pyo.ConstraintList()
        for column in columns:
            block.rows.add(v.coef(column) <= block.size[column])
            block.rows.add(-v.coef(column) <= block.size[column])
        block.rows.add(sum(block.size.values()) <= self.limit)


@dataclass(frozen=True)
class FewLarge(Constraint):
    """At most `count` coefficients exceed `small` in size, by a binary and a big M for each."""

    small: float
    count: int

    def build(self, block, v):
        columns = v.columns(v.terms)
        block.large, block.rows = pyo.Var(columns, within=pyo.Binary), pyo.ConstraintList()
        for column in columns:
            for sign in (1, -1):
                block.rows.add(sign * v.coef(column) <= self.small + 1000 * block.large[column])
        block.rows.add(sum(block.large.values()) <= self.count)
