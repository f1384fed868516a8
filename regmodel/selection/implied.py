"""The rules that a sample's terms bring with them: one form of each column, and each product with its parents."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from regmodel.constraints.expertise import Include
from regmodel.constraints.groups import Hierarchy
from regmodel.constraints.levels import DetachedLevels, RareLevels
from regmodel.constraints.transforms import NoSlopes, OneTransform
from regmodel.design.relations import forms_by_column, same_dummies
from regmodel.design.roles import names_in
from regmodel.design.sample import Sample
from regmodel.design.scaling import Design
from regmodel.factory.rules import with_rules
from regmodel.model.constraint import Constraint
from regmodel.model.linear_constraints import LinearConstraints
from regmodel.numerics.term_constraints import IN


def implied_rules(sample: Sample) -> dict[str, Constraint]:
    """The rules that the sample's terms need, each under the name of what gives rise to it."""
    rules: dict[str, Constraint] = {}
    if any(sample.parents.values()):
        rules["interactions"] = Hierarchy()
    if forms_by_column(sample.terms):
        rules["transforms"] = OneTransform()
    if same_dummies(sample.terms):
        rules["levels"] = DetachedLevels()
    if sample.withdrawn.intersection(sample.table.labels):
        rules["rare levels"] = RareLevels()
    if sample.withdrawn.difference(sample.table.labels):
        rules["bins"] = NoSlopes()
    if sample.calendar:
        rules["time"] = Include([name for name in sample.term_names if name in sample.calendar])
    return rules


def with_companions(sample: Sample, rows: np.ndarray, rules: Sequence[Constraint]) -> Sample:
    """The sample once it knows which forms the rules let in only beside another form of the same column."""
    named = set(map(sample.own_name, names_in(rules)))
    if not named:
        return sample
    families = [[name for name in names if name in named] for names in forms_by_column(sample.terms).values()]
    families = [names for names in families if len(names) > 1]
    if not families:
        return sample
    as_written = with_rules(LinearConstraints(Design(sample, rows), ()), rules)
    companions: set[str] = set()
    for names in families:
        # From the last, so that of two forms that need each other, the plain one stands for the column.
        for name in reversed(names):
            state = with_rules(as_written, [Include([name])]).implied()
            others = set(names) - companions - {name}
            if state is not None and any(state[sample.term_position[other]] == IN for other in others):
                companions.add(name)
    return replace(sample, companions=frozenset(companions))
