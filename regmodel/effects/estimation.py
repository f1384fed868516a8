"""The steps of an estimate: fit the target, fit the treatment, and adjust for what either fit calls for."""

from collections.abc import Sequence
from functools import partial
from typing import Any

from regmodel import Model
from regmodel.constraints import Constraint
from regmodel.effects.assignment import Assignment, assignment_of
from regmodel.effects.controls import controls_from, has_plentiful_rows, lacking_a_curved_confounder, with_steps
from regmodel.effects.effect import Effect
from regmodel.effects.grouping import clustered_by_a_factor, group_means
from regmodel.effects.reading import read_study
from regmodel.effects.study import Study
from regmodel.kit import Given, listing, takes_options


@takes_options(
    "formula", "power", "positive", "transforms", "interactions", "missing", "na_values", "time_limit", "random_state"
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
    exposure: Any = None,
    trials: Any = None,
    frequency: Any = None,
    loss: Any = None,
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
        The level that the others are compared with. By default one named as no treatment is, such as placebo; or
        the first of two levels or of ordered ones; or else the most frequent.
    sample_weight, groups, time, offset, absorb, exposure, trials, frequency
        As for `HolisticRegressor.fit`.
    loss : str or Family, optional
        By default "logistic" for two classes or with trials, and otherwise "ls". That and any other family, such as
        "poisson" or "gamma", gives the effect as a ratio.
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
    given = Given(X, y, sample_weight, groups, time, offset, absorb, None, None, exposure, trials, frequency)
    study, cautions = read_study(given, of, reference, constraints, {**options, "loss": loss})
    of_target = study.fit_of_the_target()
    keyed_by_the_target = study.with_keys_of(of_target)
    to_predict = study.treatment.columns if study.could_predict_the_treatment else ()
    assignments = [assignment_of(keyed_by_the_target, column) for column in to_predict]
    cautions += [caution for own in assignments for caution in own.cautions]

    with_keys = study.with_keys_of([*of_target, *(own.models[0] for own in assignments)])
    cautions += _found_keys(study, with_keys)
    study, dropped = _with_adjustable_rows(with_keys, of_target, assignments)
    study = with_steps(study, assignments)
    means = group_means(study, [name for own in assignments for name in own.inputs])
    study = study if means is None else study.with_controls(means)

    def adjusted(study: Study, takes_all: bool) -> Model:
        rules, forms = controls_from(study, of_target, assignments, takes_all)
        return study.adjusted(rules, **forms)

    takes_all = has_plentiful_rows(study, of_target[0])
    model = adjusted(study, takes_all)
    if takes_all and model.rows.n_groups and _reasons(model, study):
        # Few groups can be used up by columns that vary only between them, however many rows they have.
        with_fewer = adjusted(study, takes_all=False)
        if not _reasons(with_fewer, study):
            model, takes_all = with_fewer, False
    _require_an_estimate(model, study)
    study, model, of_clusters = clustered_by_a_factor(study, model, partial(adjusted, takes_all=takes_all))
    lacking = [f"{column!r} has no interval: {reason}." for column, reason in _reasons(model, study).items()]
    return Effect(
        treatment=study.treatment.name,
        columns=study.treatment.columns,
        reference=study.treatment.reference,
        model=model,
        unadjusted=study.unadjusted(model),
        has_every_candidate=takes_all,
        is_within_groups=means is not None,
        cautions=(*lacking, *cautions, *dropped, *of_clusters, *model.cautions),
    )


def _with_adjustable_rows(
    study: Study, of_target: Sequence[Model], assignments: Sequence[Assignment]
) -> tuple[Study, list[str]]:
    """Without the rows for which no guess could adjust, and with a caution if there are any."""
    is_lacking = lacking_a_curved_confounder(study, of_target, assignments)
    if is_lacking.empty or study.options.get("missing") != "impute":
        return study, []
    is_dropped = is_lacking.any(axis=1)
    caution = (
        f"Dropped {is_dropped.sum():,} rows that lack {listing(is_lacking)}. Such a column bears on the treatment and "
        "enters in a curve or a product, for which a guess could not adjust."
    )
    return study.on_rows(~is_dropped), [caution]


def _reasons(model: Model, study: Study) -> dict[str, str]:
    """Why any of the treatment's columns has no interval."""
    return {estimate.name: estimate.reason for estimate in study.estimates_in(model) if estimate.reason}


def _require_an_estimate(model: Model, study: Study) -> None:
    if any("collinear" in reason for reason in _reasons(model, study).values()):
        raise study.treatment.determined_by(_tied_with(model, study), "a sum of their multiples gives it in every row")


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
