"""Rules that every fold of a fit builds again, and that are so plain that they can list their inequalities."""

from collections.abc import Sequence
from typing import ClassVar, NamedTuple

import pyomo.core as pyo

from regmodel.design.scaling import Design
from regmodel.model.constraint import Constraint
from regmodel.model.variables import Variables


class Count(NamedTuple):
    """sum(z[t] for t in plus) - sum(z[t] for t in minus) <= limit, with terms by their positions.

    Several terms in `minus` are forms of one column, the plain one first.
    """

    plus: Sequence[int]
    minus: Sequence[int] = ()
    limit: int = 1


class ListedRule(Constraint):
    """The compiler reads `counts` as it stands, since Pyomo would take a fifth of a fit's time to write it out."""

    covers_forms: ClassVar[bool] = False
    judges_any_term: ClassVar[bool] = True

    def counts(self, design: Design, groups: Sequence[Sequence[str]]) -> list[Count]:
        """The rule's inequalities on these rows."""
        raise NotImplementedError

    def build(self, block: pyo.Block, v: Variables) -> None:
        block.counts = pyo.ConstraintList()
        names = v.design.sample.term_names
        for plus, minus, limit in self.counts(v.design, v.groups):
            block.counts.add(sum(v.z(names[t]) for t in plus) - sum(v.z(names[t]) for t in minus) <= limit)
