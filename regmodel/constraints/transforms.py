"""One form of each column."""

from collections.abc import Sequence
from dataclasses import dataclass

from regmodel.constraints.listed import Count, ListedRule
from regmodel.design.relations import forms_by_column
from regmodel.design.scaling import Design


@dataclass(frozen=True)
class OneTransform(ListedRule):
    """At most one of x and its transforms: z[x] + z[log(x)] + z[sqrt(x)] + z[x^2] <= 1.

    A form that your rules let in only beside another, as Group(["x", "x^2"]) does, is not counted.
    """

    def counts(self, design: Design, groups: Sequence[Sequence[str]]) -> list[Count]:
        position = design.sample.term_position
        companions = design.sample.companions
        families = forms_by_column(design.terms).values()
        return [Count([position[name] for name in names if name not in companions]) for names in families]


@dataclass(frozen=True)
class NoSlopes(ListedRule):
    """z[x] <= 0 for a column for which bins were asked, since they take the place of its slope.

    A bin for its missing values takes that of their indicator too.
    """

    def counts(self, design: Design, groups: Sequence[Sequence[str]]) -> list[Count]:
        columns = design.sample.withdrawn.difference(design.sample.table.labels)
        return [Count([design.sample.term_position[name]], limit=0) for name in sorted(columns)]

    def explain_conflict(self, design: Design, terms: Sequence[str]) -> str:
        return "NoSlopes() is the rule that a column for which transforms lists 'bins' does not enter as it was typed."
