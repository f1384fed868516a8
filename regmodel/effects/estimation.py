"""The steps of an estimate: fit the target, fit the treatment, and adjust for what either fit calls for."""

from collections.abc import Sequence
from typing import Any

from regmodel import Model
from regmodel.constraints import Constraint
from regmodel.effects.controls import controls_from, has_plentiful_rows, lacking_a_curved_confounder
from regmodel.effects.effect import Effect
from regmodel.effects.overlap import overlap_cautions
from regmodel.effects.reading import read_study
from regmodel.effects.study import Study
from regmodel.kit import Given, listing, takes_options


@takes_options(
    "formula", "positive", "transforms", "interactions", "missing", "na_values", "time_limit", "random_state"
)
def estimate_effect(
    X: Any,
    y: Any = None,
    of: str | None = None,
    constraints: Sequence[Constraint] = (),
    *,
    reference: Any = None,
    sample_weight: Any = None,
    groups: Any = None,
    time: Any = None,
    offset: Any = None,
    absorb: Any = None,
    loss: str | None = None,
    **options: Any,
) -> Effect:
    """What one column does to the target, adjusted for the others, with an interval that allows for the adjustment.

    Where rows are plentiful it adjusts for every candidate, and otherwise for those that predict the target or the
    treatment. Either way it adds the curves and the products that those two fits find. docs/effects.md is the guide.

    Parameters
    ----------
    X : DataFrame or array-like
        The treatment and the candidate controls. An array's columns are "x0", "x1", ...
    y : array-like, optional
        The target, one value a row. With a `formula` that names a column of X, leave it out.
    of : str
        The treatment: a column of numbers, of yes and no, or of up to 20 levels.
    constraints : sequence of Include and Exclude, default=()
        Controls that it must have, and columns that must be none, such as those that the treatment changes.
    reference : optional
        The level that the others are compared with. By default one named control, placebo, untreated, none or no; or
        the first of two levels or of ordered ones; or else the most frequent.
    sample_weight, groups, time, offset, absorb
        As for `HolisticRegressor.fit`.
    loss : {"ls", "logistic", "poisson"}, optional
        By default "ls" for a target of numbers, and otherwise "logistic". The last two give the effect as a ratio.
    {options}

    Returns
    -------
    Effect
        It adjusts only for what is in the table.

    Raises
    ------
    RegmodelError
        If the other columns determine the treatment.

    Examples
    --------
    >>> from regmodel import estimate_effect
    >>> from regmodel.datasets import load_example
    >>> effect = estimate_effect(*load_example(), of="bmi")
    >>> effect.lower < effect.estimate < effect.upper
    True
    """
    given = Given(X, y, sample_weight, groups, time, offset, absorb)
    study, cautions = read_study(given, of, reference, constraints, {**options, "loss": loss})
    treatment = study.treatment
    models = study.fit_of_the_target()
    absorbed = sum(map(len, models[0].fixed_effects.values()))
    takes_all = has_plentiful_rows(study, models[0].n_rows, absorbed)
    best_of_treatment = []
    for column in treatment.columns:
        best, *runners_up = study.with_keys_of(models).fit_of_the_treatment(column)
        cautions += overlap_cautions(study, column, best)
        best_of_treatment.append(best)
        models += [best, *runners_up]
    cautions += _found_keys(study, study.with_keys_of(models))
    study = study.with_keys_of(models)
    is_lacking = lacking_a_curved_confounder(study, models, best_of_treatment)
    if is_lacking.shape[1] and options.get("missing") == "impute":
        study = study.on_rows(~is_lacking.any(axis=1))
        cautions.append(
            f"Dropped {is_lacking.any(axis=1).sum():,} rows that lack {listing(is_lacking)}. It bears on the treatment "
            "and enters in a curve or a product, for which a guess could not adjust."
        )

    model = _adjusted(study, models, takes_all)
    if takes_all and model.rows.n_groups and _reasons(model, study):
        # Few groups can be used up by columns that vary only between them, however many rows they have.
        takes_all = False
        model = _adjusted(study, models, takes_all)
    for column, reason in _reasons(model, study).items():
        if "collinear" in reason:
            raise treatment.determined_by(_tied_with(model, study), "a sum of their multiples gives it in every row")
        cautions.append(f"{column!r} has no interval: {reason}.")
    cautions += model.cautions
    return Effect(
        treatment.name,
        treatment.columns,
        treatment.reference,
        model,
        study.unadjusted(model),
        takes_all,
        tuple(cautions),
    )


def _adjusted(study: Study, models: Sequence[Model], takes_all: bool) -> Model:
    rules, forms = controls_from(study, models, takes_all)
    return study.adjusted(rules, **forms)


def _reasons(model: Model, study: Study) -> dict[str, str]:
    """Why any of the treatment's columns has no interval."""
    own = (estimate for estimate in model.estimates if estimate.name in study.treatment.columns)
    return {estimate.name: estimate.reason for estimate in own if estimate.reason}


def _tied_with(model: Model, study: Study) -> list[str]:
    """The columns of the controls that are collinear too."""
    lacking = {estimate.name for estimate in model.estimates if estimate.coef is None} - set(study.treatment.columns)
    terms = [term for term, columns in model.term_columns.items() if lacking.intersection(columns)]
    return list(dict.fromkeys(name for term in terms for name in model.term_inputs[term] or [term]))


def _found_keys(before: Study, after: Study) -> list[str]:
    """A caution for the groups, and for the time, if the fits have found them by themselves."""
    cautions = []
    for role, rows in (("groups", "with the same"), ("time", "that are near in")):
        name = getattr(after.given, role)
        if name is not None and getattr(before.given, role) is None:
            cautions.append(
                f"Rows {rows} {name!r} are alike in the target or in the treatment, so it is used as the {role}. To "
                f"take the rows as independent, set {role}=False (--{role} none)."
            )
    return cautions
