"""Which columns the rules keep out of every model. Such a column costs no rows, and takes no level from a factor."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np

from regmodel.constraints.expertise import Include
from regmodel.design.given import Given
from regmodel.design.preparation import SetAside, prepare
from regmodel.design.sample import Sample
from regmodel.design.scaling import Design
from regmodel.errors import RegmodelError
from regmodel.factory.feasibility import feasible_selection
from regmodel.factory.rules import compile_rules, rebuilt_on, with_rules
from regmodel.model.constraint import Constraint
from regmodel.model.linear_constraints import LinearConstraints
from regmodel.model.loss import Loss
from regmodel.options import Options
from regmodel.selection.cross_terms import named_pairs, with_products
from regmodel.selection.implied import implied_rules


def prepare_under_rules(given: Given, options: Options, loss: Loss, aside: SetAside) -> Sample:
    """The user's table as a sample for this loss, in which a column that the rules keep out costs no rows."""
    barred = partial(_barred_terms, options.constraints, options.interactions) if options.constraints else None
    return prepare(given, options, barred, loss.family, aside)


def _barred_terms(
    rules: Sequence[Constraint], interactions: Any, sample: Sample, missing_rows: Mapping[str, np.ndarray]
) -> list[str]:
    """The terms of each column in `missing_rows` that can enter in no form, and those that a group bars with them.

    `sample` has stand-ins in the place of those missing values.
    """
    every = np.arange(len(sample.y))
    try:
        sample = sample.learned_on(every).varying_on(every)
        if pairs := named_pairs(sample, interactions):
            sample = with_products(sample, pairs, every)
        rules = [*rules, *(rule for option, rule in implied_rules(sample).items() if option != "transforms")]
        barred = _barred(compile_rules(Design(sample), rules), missing_rows)
        if barred:  # a rule that looks such a term up in the design cannot do without it
            gone = {name: "" for term in sample.terms if term.name in barred for name in (term.name, *term.columns)}
            rest = sample.with_terms([term for term in sample.terms if term.name not in gone])
            compile_rules(Design(replace(rest, left_out=sample.left_out | gone)), rules)
        return barred
    except RegmodelError:  # if the fault is in the rules and not in the stand-ins, the fit itself reports it
        return []


def _barred(constraints: LinearConstraints, missing_rows: Mapping[str, np.ndarray]) -> list[str]:
    sample = constraints.design.sample
    if feasible_selection(constraints, len(sample.columns)) is None:
        return []
    forms: dict[str, list[str]] = {}
    for term in sample.terms:
        for source in {leaf.family for leaf in term.leaves()} & missing_rows.keys():
            forms.setdefault(source, []).append(term.name)
    reads_data = any(part.reads_data for part in constraints.parts)
    barred: list[str] = []
    for source, names in forms.items():
        if _can_hold_any(constraints, names):
            continue
        if reads_data:  # such a rule must bar the column on its real values too, and not just on the stand-ins
            on_real_values = rebuilt_on(constraints, Design(sample, np.flatnonzero(~missing_rows[source])))
            if _can_hold_any(on_real_values, names):
                continue
        barred += names
    # A group overlooks a member that was left out, which would free the others.
    tied = [name for group in constraints.groups if set(group) & set(barred) for name in group if name not in barred]
    return [*barred, *(name for name in tied if not _can_hold_any(constraints, [name]))]


def _can_hold_any(constraints: LinearConstraints, names: Sequence[str]) -> bool:
    """Whether some model that obeys the rules holds one of these terms."""
    sample = constraints.design.sample
    is_constrained = np.isin([sample.term_position[name] for name in names], constraints.matrix.indices)
    if not is_constrained.all() and not constraints.side_parts:
        return True
    return any(
        feasible_selection(with_rules(constraints, [Include([name])]), len(sample.columns)) is not None
        for name in names
    )
