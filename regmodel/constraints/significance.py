"""Every term earns its place."""

from dataclasses import dataclass

from regmodel.constraints.base import Constraint
from regmodel.constraints.candidate import Candidate, Violation
from regmodel.inference.bootstrap import Test
from regmodel.inference.conditioning import Unit


@dataclass(frozen=True)
class Significant(Constraint):
    """Each term that the rules do not force in has a p-value of at most `alpha`."""

    alpha: float = 0.05
    bootstrap: str = "wild"
    random_state: int = 0

    def check(self, candidate: Candidate) -> Violation | None:
        # The weakest go first, so that a failure takes little resampling.
        ranked = sorted(self._tests(candidate), key=lambda pair: -pair[1].limit)
        for place, (unit, test) in enumerate(ranked):
            if test.p_value > self.alpha and not candidate.checker.is_forced(name := unit.terms[0]):
                rest = (other.terms[0] for other, test in ranked[place + 1 :] if test.limit > self.alpha)
                suspects = (name, *(other for other in rest if not candidate.checker.is_implied(other)))
                # Another column can cure insignificance, so only this very set is banned.
                reason = f"{name!r} is not significant (p = {test.p_value:.3g}, above {self.alpha:g})"
                return Violation(reason, suspects=suspects)
        return None

    def p_values(self, candidate: Candidate) -> dict[str, float | None]:
        """Of a candidate that passes. A forced term has None."""
        return {
            name: None if candidate.checker.is_implied(unit.terms[0]) or test.p_value > self.alpha else test.p_value
            for unit, test in self._tests(candidate)
            for name in unit.terms
        }

    def _tests(self, candidate: Candidate) -> list[tuple[Unit, Test]]:
        return list(zip(candidate.units, candidate.tests(self.bootstrap, self.alpha, self.random_state), strict=True))
