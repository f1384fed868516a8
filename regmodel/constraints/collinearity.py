"""Limits on the collinearity of a whole model, which no pair of its terms need show."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import ClassVar

import numpy as np

from regmodel.constraints.listed import Count, ListedRule
from regmodel.design.pairs import clique_cover, correlated_terms
from regmodel.design.scaling import Design
from regmodel.design.subsets import minimal_subset
from regmodel.errors import listing
from regmodel.inference.conditioning import Conditioning, Unit
from regmodel.model.candidate import Candidate, Violation
from regmodel.model.constraint import Constraint, freeze_names, own_names, require_number
from regmodel.model.cut import Cut

# A value that passes its limit by round-off alone is not beyond it.
_ROUND_OFF = 1e-9


@dataclass(frozen=True)
class MaxCondition(Constraint):
    """The condition number of the scaled columns is at most `limit`.

    Parameters
    ----------
    limit : float, default=30
        At least 1. The columns within a factor or a group are first made orthonormal.
    exempt : sequence of str, default=()
        Terms that count as one group. A fit's `max_condition` puts the forced terms here.
    """

    limit: float = 30
    exempt: Sequence[str] = field(default=(), repr=False)
    guides_search: ClassVar[bool] = False
    judges_any_term: ClassVar[bool] = True

    def __post_init__(self) -> None:
        require_number("The limit of MaxCondition", self.limit, least=1)
        freeze_names(self, "exempt")

    def check(self, candidate: Candidate) -> Violation | None:
        units = self._units(candidate)
        limit = self.limit * (1 + _ROUND_OFF)
        every = range(len(units))
        conditioning = Conditioning(candidate.design, units)
        if conditioning.number(every, limit) <= limit:
            return None
        bad = minimal_subset(every, lambda kept: conditioning.number(kept, limit) > limit)
        names = [name for place in bad for name in units[place].terms]
        reason = f"{listing(names, 12)} have a condition number of {conditioning.number(bad):.3g} (above {limit:g})"
        return Violation(reason, [Cut(names, supersets=True)])

    def _units(self, candidate: Candidate) -> list[Unit]:
        """The candidate's units, with the exempt ones joined."""
        exempt = set(own_names(self.exempt, candidate.design))
        joined = [unit for unit in candidate.units if not exempt.isdisjoint(unit.terms)]
        others = [unit for unit in candidate.units if exempt.isdisjoint(unit.terms)]
        if not joined:
            return others
        terms = tuple(name for unit in joined for name in unit.terms)
        return [Unit(terms, np.concatenate([unit.columns for unit in joined])), *others]


@dataclass(frozen=True)
class MaxVIF(ListedRule):
    """Each term's variance inflation factor, 1 / (1 - its R² on the other terms), is at most `limit`.

    Parameters
    ----------
    limit : float, default=10
        At least 1. A factor or a group has the generalised VIF, per column: GVIF^(1 / columns).
    """

    limit: float = 10

    def __post_init__(self) -> None:
        require_number("The limit of MaxVIF", self.limit, least=1)

    def counts(self, design: Design, groups: Sequence[Sequence[str]]) -> list[Count]:
        """Two single columns with r² above 1 - 1 / limit break the limit in any model, so no check need find that."""
        single = (design.widths == 1) & ~design.mask_of([name for group in groups for name in group])
        paired = correlated_terms(design, np.sqrt(1 - 1 / (self.limit * (1 + _ROUND_OFF))))
        return list(map(Count, clique_cover(paired & np.outer(single, single))))

    def check(self, candidate: Candidate) -> Violation | None:
        units = candidate.units
        if len(units) < 2:
            return None
        bad = Conditioning(candidate.design, units).inflated(self.limit * (1 + _ROUND_OFF))
        if not bad:
            return None
        # No VIF falls when a term is added, so every model that holds these fails too.
        names = [name for place in bad for name in units[place].terms]
        worst = max(bad, key=bad.__getitem__)
        measured = f"{units[worst].terms[0]!r} has a VIF of {bad[worst]:.3g} (above {self.limit:g})"
        return Violation(f"among {listing(names, 12)}, {measured}", [Cut(names, supersets=True)])
