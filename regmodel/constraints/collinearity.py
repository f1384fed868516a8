"""Limits on the collinearity of a whole model, which no pair of its terms need show."""

from dataclasses import dataclass

from regmodel.constraints.base import Constraint
from regmodel.constraints.candidate import Candidate, Violation
from regmodel.constraints.cuts import Cut, minimal_subset
from regmodel.errors import listing
from regmodel.inference.conditioning import Conditioning


@dataclass(frozen=True)
class MaxCondition(Constraint):
    """The condition number of the scaled columns is at most `limit`."""

    limit: float = 30

    def check(self, candidate: Candidate) -> Violation | None:
        limit, every = self.limit, range(len(candidate.units))
        conditioning = Conditioning(candidate.design, candidate.units)
        if conditioning.number(every, limit) <= limit:
            return None
        bad = minimal_subset(every, lambda kept: conditioning.number(kept, limit) > limit)
        names = [name for place in bad for name in candidate.units[place].terms]
        reason = f"{listing(names, 12)} have a condition number of {conditioning.number(bad):.3g} (above {limit:g})"
        return Violation(reason, [Cut(names, supersets=True)])
