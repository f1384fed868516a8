"""Rules on the levels of factors, which a fit adds by itself."""

from collections.abc import Sequence
from dataclasses import dataclass

from regmodel.constraints.listed import Count, ListedRule
from regmodel.design.relations import levels_by_factor, same_dummies
from regmodel.design.scaling import Design


@dataclass(frozen=True)
class DetachedLevels(ListedRule):
    """A detached level enters only with its factor, and only where no other term supplies the same dummy.

    z[backup[no internet]] <= z[backup], and z[internet] + z[backup[no internet]] + z[support[no internet]] <= 1.
    A dummy that is only nearly the same as another is left to the pair rule.
    """

    def counts(self, design: Design, groups: Sequence[Sequence[str]]) -> list[Count]:
        position = design.sample.term_position
        with_factor = [
            Count([position[level]], [position[factor]], 0)
            for factor, levels in levels_by_factor(design.terms).items()
            for level in levels
        ]
        once = [Count([position[name] for name in names]) for names in same_dummies(design.terms)]
        return with_factor + once

    def explain_conflict(self, design: Design, terms: Sequence[str]) -> str:
        return "DetachedLevels() is the rule that a level needs its factor, and that no dummy enters twice."


@dataclass(frozen=True)
class RareLevels(ListedRule):
    """z[f] <= 0 for a whole factor with levels of under five rows, unless it predicts rows that are left out."""

    def counts(self, design: Design, groups: Sequence[Sequence[str]]) -> list[Count]:
        factors = design.sample.withdrawn.intersection(design.sample.table.labels)
        return [Count([design.sample.term_position[name]], limit=0) for name in sorted(factors)]

    def explain_conflict(self, design: Design, terms: Sequence[str]) -> str:
        return (
            "RareLevels() keeps out a whole factor that has levels of fewer than five rows, and does not predict rows "
            "that are left out better than a simpler model does. To have it all the same, include it (--include)."
        )
