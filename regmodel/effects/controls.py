"""Which controls an effect is adjusted for: every candidate, or those of double selection; and in what forms."""

from collections.abc import Sequence
from math import inf
from typing import Any, NamedTuple

import pandas as pd

from regmodel import Model
from regmodel.constraints import Constraint, Exclude, Include
from regmodel.effects.assignment import Assignment
from regmodel.effects.study import Study
from regmodel.kit import can_adjust_for, form_named


class Controls(NamedTuple):
    """The rules and the options under which `full_model` holds just the controls."""

    rules: list[Constraint]
    forms: dict[str, Any]


def has_plentiful_rows(study: Study, of_target: Model) -> bool:
    """Among the rows that a model of the target could be fitted to."""
    rows, absorbed = of_target.n_rows, sum(map(len, of_target.fixed_effects.values()))
    columns = sum(column.nunique() - 1 if _is_factor(column) else 1 for _, column in study.candidates.items())
    return can_adjust_for(columns, rows - absorbed, _events_a_row(study, of_target) * rows)


def _is_factor(column: pd.Series) -> bool:
    return isinstance(column.dtype, pd.CategoricalDtype)


def _events_a_row(study: Study, of_target: Model) -> float:
    """The share of the rarer class, or of the values above 0. Successes count one by one."""
    target = study.target.dropna()
    if not of_target.link:
        return inf
    if of_target.classes:
        return float(1 - target.value_counts(normalize=True).max())
    return float((target.astype(float) if of_target.trials is not None else target.astype(float) > 0).mean())


def with_steps(study: Study, assignments: Sequence[Assignment]) -> Study:
    """With a dummy for each step in the treatment, unless the user has laid down the forms."""
    if not study.finds("transforms"):
        return study
    steps = {}
    for name, cut in (step for own in assignments for step in own.leftovers.steps):
        if name in study.candidates:  # it may have turned out to be the groups
            column = study.candidates[name]
            steps[f"{name} > {cut:g}"] = (1.0 * (column > cut)).where(column.notna())
    return study.with_controls(pd.DataFrame(steps))


def controls_from(
    study: Study, of_target: Sequence[Model], assignments: Sequence[Assignment], takes_all: bool
) -> Controls:
    """From the best models of the target and of the treatment. A runner-up's terms count too, which is generous.

    A column that one fit misses does little harm if it is weak in the other too, since the bias is the product of the
    two (Belloni, Chernozhukov and Hansen 2014).
    """
    inputs = _inputs(of_target, assignments)
    chosen = {column for columns in inputs.values() for column in columns}
    unchosen = [] if takes_all else [name for name in study.candidates.columns if name not in chosen]
    calendar = [term for term, columns in inputs.items() if not columns]
    # A time that is a control is its own trend.
    calendar = [term for term in calendar if term not in (f"trend({name})" for name in study.included)]

    # A ban on a term that only a fit would make has been obeyed once that term is not offered.
    bans = [name for name in study.excluded if name not in study.given.X.columns]
    obeyed = set()
    forms: dict[str, Any] = {}
    if study.finds("transforms"):
        forms["transforms"] = _curves(study, list(inputs), bans)
        obeyed |= set(filter(form_named, bans))
    if study.finds("interactions"):
        # The product that is the treatment itself is no control.
        barred = [*(set(own.inputs) for own in assignments if own.is_crossed), *(set(name.split(":")) for name in bans)]
        varying = {name for name in chosen if name in study.candidates and study.candidates[name].nunique() > 1}
        pairs = (pair for pair in inputs.values() if len(pair) == 2 and set(pair) <= varying)
        forms["interactions"] = [pair for pair in pairs if set(pair) not in barred]
        obeyed |= {name for name in bans if ":" in name}
    excluded = [name for name in study.excluded if name not in obeyed]
    return Controls([Include([*study.included, *calendar]), Exclude([*excluded, *unchosen])], forms)


def _inputs(of_target: Sequence[Model], assignments: Sequence[Assignment]) -> dict[str, tuple[str, ...]]:
    """For each term that any of the fits has found, the columns that it is made from."""
    models = [*of_target, *(model for own in assignments for model in own.models)]
    inputs = {term: columns for model in models for term, columns in model.term_inputs.items()}
    return inputs | {":".join(pair): pair for own in assignments for pair in own.leftovers.products}


def lacking_a_curved_confounder(
    study: Study, of_target: Sequence[Model], assignments: Sequence[Assignment]
) -> pd.DataFrame:
    """For each column that predicts the treatment, and that bends or is in a product: the rows that lack it.

    A guess stands in for the column itself. The curve of a guess is not the guess of the curve, and what that misses
    would confound the treatment in those rows.
    """
    confounders = {name for own in assignments for names in (own.inputs, *own.leftovers.products) for name in names}
    numeric = study.candidates.select_dtypes(float)
    curved = set()
    for term, inputs in _inputs(of_target, assignments).items():
        curved |= {
            name for name in inputs if len(inputs) > 1 or (name in numeric and term not in (name, f"missing({name})"))
        }
    is_missing = study.candidates[[name for name in study.candidates if name in confounders & curved]].isna()
    return is_missing.loc[:, is_missing.any()]


def _curves(study: Study, terms: Sequence[str], bans: Sequence[str]) -> dict[str, list[str]]:
    """For each column that bends in either fit: a spline of five knots, and its square or any log that was found.

    A fit takes the simplest form that will do, and what that misses of both the treatment and the target is a bias.
    The spline is straight beyond its outer knots, where the second form goes on bending.
    """
    found = [form for form in map(form_named, terms) if form and form.function != "merge"]
    banned = {form for form in map(form_named, bans) if form}
    curves = {}
    for column in (column for _, column in found if column in study.candidates.columns):
        functions = ["log"] if ("log", column) in found else ["square"]
        curves[column] = functions + ["spline"] * (("spline", column) not in banned)
    return curves
