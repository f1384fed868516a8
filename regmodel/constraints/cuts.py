"""Bans on sets of terms."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import ClassVar, TypeVar

import pyomo.core as pyo
from pyomo.core.expr import LinearExpression

from regmodel.constraints.base import Constraint, freeze_names
from regmodel.constraints.variables import Variables

Item = TypeVar("Item")


@dataclass(frozen=True)
class Cut(Constraint):
    """Ban the model with exactly these terms: sum(z[t] for t in terms) - sum(z[t] for the rest) <= len(terms) - 1.

    With `supersets`, the second sum goes, which bans every model that holds them.
    Terms in `ignoring` are left out of the second sum, so adding them does not lift the ban.
    """

    terms: Sequence[str]
    supersets: bool = False
    ignoring: Sequence[str] = ()
    accepts_padding: ClassVar[bool] = False

    def __post_init__(self) -> None:
        freeze_names(self, "terms")
        freeze_names(self, "ignoring")

    @property
    def covers_forms(self) -> bool:  # type: ignore[override]
        return self.supersets

    def build(self, block: pyo.Block, v: Variables) -> None:
        spared = {*self.terms, *self.ignoring}
        rest = [] if self.supersets else [v.z(name) for name in v.terms if name not in spared]
        held = LinearExpression([v.z(name) for name in self.terms])
        block.ban = pyo.Constraint(expr=(None, held - LinearExpression(rest), len(self.terms) - 1))


def minimal_subset(items: Sequence[Item], holds: Callable[[list[Item]], bool]) -> list[Item]:
    """A subset for which the monotone `holds` is true, and false without any one item. Runs are tried in halves."""
    kept, length = list(items), len(items)
    while length > 1:
        length, start = (length + 1) // 2, 0
        while start < len(kept):
            rest = kept[:start] + kept[start + length :]
            if holds(rest):
                kept = rest
            else:
                start += length
    return kept
