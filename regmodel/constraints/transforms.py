"""One form of each column."""

from dataclasses import dataclass
from typing import ClassVar

import pyomo.core as pyo

from regmodel.constraints.base import Constraint
from regmodel.constraints.variables import Variables
from regmodel.design.terms import Sourced


@dataclass(frozen=True)
class OneTransform(Constraint):
    """At most one of x and its transforms: z[x] + z[log(x)] + z[sqrt(x)] + z[x^2] <= 1."""

    covers_forms: ClassVar[bool] = False

    def build(self, block: pyo.Block, v: Variables) -> None:
        forms: dict[str, list[str]] = {}
        for term in v.design.terms:
            if isinstance(term, Sourced):
                forms.setdefault(term.source, []).append(term.name)
        block.one = pyo.ConstraintList()
        for names in forms.values():
            if len(names) > 1:
                block.one.add(sum(v.z(name) for name in names) <= 1)
