"""Which controls an effect is adjusted for: every candidate, or those of double selection; and in what forms."""

import re
from collections.abc import Sequence
from math import inf
from typing import Any, NamedTuple

import pandas as pd

from regmodel import Model
from regmodel.constraints import Constraint, Exclude, Include
from regmodel.effects.study import Study
from regmodel.kit import can_adjust_for

# The name of a form that a fit can find, such as log(x + 1) or spline(x, 3).
_FORM = re.compile(r"(log|spline|merge)\((.+?)(?: \+ [\d.e+-]+|, ?[35])?\)")


class Controls(NamedTuple):
    """The rules and the options under which `full_model` holds just the controls."""

    rules: list[Constraint]
    forms: dict[str, Any]


def has_plentiful_rows(study: Study, rows: int, absorbed: int) -> bool:
    """`rows` counts those that can be fitted, and `absorbed` the effects that are removed from them."""
    columns = sum(column.nunique() - 1 if _is_factor(column) else 1 for _, column in study.candidates.items())
    events = {"logistic": _rarer_class, "poisson": _counts_above_zero}.get(study.options["loss"], lambda _: inf)
    return can_adjust_for(columns, rows - absorbed, events(study.target) * rows / study.target.count())


def _is_factor(column: pd.Series) -> bool:
    return isinstance(column.dtype, pd.CategoricalDtype)


def _rarer_class(target: pd.Series) -> float:
    return float(target.count() - target.value_counts().max())


def _counts_above_zero(target: pd.Series) -> float:
    return float((target.astype(float) > 0).sum())


def controls_from(study: Study, models: Sequence[Model], takes_all: bool) -> Controls:
    """`models` are those of the target and of the treatment. A runner-up's terms count too, which is generous.

    A column that one fit misses does little harm if it is weak in the other too, since the bias is the product of the
    two (Belloni, Chernozhukov and Hansen 2014).
    """
    inputs = {term: columns for model in models for term, columns in model.term_inputs.items()}
    chosen = {column for columns in inputs.values() for column in columns}
    unchosen = [] if takes_all else [name for name in study.candidates.columns if name not in chosen]
    calendar = [term for term, columns in inputs.items() if not columns]

    forms: dict[str, Any] = {}
    excluded = list(study.excluded)
    if study.options.get("formula") is None:
        bans = [name for name in excluded if name not in study.given.X.columns]
        if study.options.get("transforms", "auto") == "auto":
            forms["transforms"] = _curves(study, list(inputs), bans)
            excluded = [name for name in excluded if not (name in bans and _FORM.fullmatch(name))]
        if study.options.get("interactions", "auto") in ("auto", True):
            forms["interactions"] = list(dict.fromkeys(columns for columns in inputs.values() if len(columns) == 2))
            excluded = [name for name in excluded if not (name in bans and ":" in name)]
    return Controls([Include([*study.included, *calendar]), Exclude([*excluded, *unchosen])], forms)


def lacking_a_curved_confounder(study: Study, models: Sequence[Model], of_treatment: Sequence[Model]) -> pd.DataFrame:
    """For each column that predicts the treatment, and that bends or is in a product: the rows that lack it.

    A guess stands in for the column itself. The curve of a guess is not the guess of the curve, and what that misses
    would confound the treatment in those rows.
    """
    confounders = {name for model in of_treatment for inputs in model.term_inputs.values() for name in inputs}
    curved = {
        name
        for model in models
        for term, inputs in model.term_inputs.items()
        for name in inputs
        if len(inputs) > 1 or (name in study.candidates.select_dtypes(float) and term not in (name, f"missing({name})"))
    }
    is_missing = study.candidates[[name for name in study.candidates if name in confounders & curved]].isna()
    return is_missing.loc[:, is_missing.any()]


def _curves(study: Study, terms: Sequence[str], bans: Sequence[str]) -> dict[str, list[str]]:
    """For each column that bends in either fit: a spline of five knots, and its square or any log that was found.

    A fit takes the simplest form that will do, and what that misses of both the treatment and the target is a bias.
    The spline is straight beyond its outer knots, where the second form goes on bending.
    """
    found = [form.groups() for form in map(_FORM.fullmatch, terms) if form and form[1] != "merge"]
    banned = {form.groups() for form in map(_FORM.fullmatch, bans) if form}
    curves = {}
    for column in (column for _, column in found if column in study.candidates.columns):
        functions = ["log"] if ("log", column) in found else ["square"]
        curves[column] = functions + ["spline"] * (("spline", column) not in banned)
    return curves
