"""An effect that only rises, or only falls."""

from collections.abc import Mapping
from dataclasses import dataclass

import pyomo.core as pyo

from regmodel.design.table import Table
from regmodel.errors import RegmodelError, unknown_name
from regmodel.model.constraint import Constraint
from regmodel.model.variables import Variables

_SIGNS = {"increasing": 1, "decreasing": -1}


@dataclass(frozen=True)
class Monotone(Constraint):
    """The prediction never moves the other way as a column rises, in whatever form the column enters.

    Each term of the column has its rises, which are linear in its coefficients: a slope, the step from one bin or level
    to the next, or the steps between a curve's control points. The rows are sign * rise >= 0. A term for which no such
    rows exist, such as a product, has z = 0.

    Parameters
    ----------
    columns : mapping
        From a column of X to "increasing" or "decreasing". It holds numbers, an ordered category, or two levels.
    """

    columns: Mapping[str, str]

    def __post_init__(self) -> None:
        if not isinstance(self.columns, Mapping):
            raise RegmodelError(f"Monotone takes a mapping such as {{'age': 'increasing'}}, not {self.columns!r}.")
        for name, direction in self.columns.items():
            if not isinstance(direction, str) or direction not in _SIGNS:
                raise RegmodelError(f"Monotone on {name!r} takes 'increasing' or 'decreasing', not {direction!r}.")
        object.__setattr__(self, "columns", dict(self.columns))

    def directions(self) -> dict[str, int]:
        return {name: _SIGNS[direction] for name, direction in self.columns.items()}

    def build(self, block: pyo.Block, v: Variables) -> None:
        table = v.design.sample.table
        block.one_way = pyo.ConstraintList()
        for name, sign in self.directions().items():
            _require_an_order(name, table)
            for term in v.design.terms:
                if not any(leaf.family == name for leaf in term.leaves()):
                    continue
                rises = term.rises(table)
                if rises is None:
                    block.one_way.add(v.z(term.name) <= 0)
                    continue
                for weights in rises[rises.any(axis=1)].tolist():
                    pairs = zip(weights, term.columns, strict=True)
                    block.one_way.add(sum(sign * weight * v.coef(column) for weight, column in pairs if weight) >= 0)


def _require_an_order(name: str, table: Table) -> None:
    if name not in table.names:
        raise unknown_name("column", name, table.names)
    factor = table.labels.get(name)
    if factor is not None and not factor.is_ordered and len(factor.levels) > 2:
        raise RegmodelError(
            f"Monotone names {name!r}, whose levels have no order. Make it an ordered category, or give it as numbers."
        )
