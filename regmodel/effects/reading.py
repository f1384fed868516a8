"""From the arguments of `estimate_effect` to a checked `Study`."""

from collections.abc import Iterable, Mapping, Sequence
from typing import Any

import pandas as pd

from regmodel import RegmodelError
from regmodel.constraints import Constraint, Exclude, Include
from regmodel.effects.study import Study, names_in_roles
from regmodel.effects.treatment import Treatment
from regmodel.kit import Given, as_frame, parse_formula, read_columns, read_target, unknown_name, without_codes


def read_study(
    given: Given, of: Any, reference: Any, rules: Any, options: Mapping[str, Any]
) -> tuple[Study, list[str]]:
    """The study of the rows that have a treatment, and a caution if some have none."""
    X = as_frame(given.X)
    of = str(of) if isinstance(of, int) else of  # as X's own labels have become text
    if not isinstance(of, str):
        raise RegmodelError("Name the treatment: of= takes the name of one column, such as of='treated'.")
    if of not in X.columns:
        raise unknown_name("column", of, X.columns)
    formula = None if options.get("formula") is None else parse_formula(options["formula"], X.columns.tolist())
    named_target = formula.target.source if formula and formula.target else None
    name, y = read_target(given.y, X, given.X, named_target)
    # Codes become missing values here, once, since the treatment's dummies must not be taken for codes.
    X, y = without_codes(X, y.rename(name), options.get("na_values"))
    is_list = isinstance(given.absorb, Iterable) and not isinstance(given.absorb, str)
    given = given._replace(X=X, y=y, absorb=list(given.absorb) if is_list else given.absorb)
    if of in names_in_roles(given) or of == named_target:
        raise RegmodelError(
            f"{of!r} is the treatment, so it cannot also be the target, or describe the rows as the groups, the time "
            "or an exposure does. Name another column."
        )
    included, excluded = _names_in_rules(rules, of)
    _require_as_it_stands(of, formula, options)

    column, candidates = _read(
        X.drop(columns=[*excluded, *names_in_roles(given)], errors="ignore"), of, formula, included
    )
    if reference is None and formula:
        reference = formula.categorical.get(of) or None
    target = next(iter(read_columns(y.to_frame(), asked=[name]).items()), (name, y))[1]
    treatment = Treatment.of(_in_usable_rows(column, target, candidates, options.get("missing")), reference)
    if given.trials is not None and options.get("loss") is None:
        options = {**options, "loss": "logistic"}
    study = Study(given, treatment, target, candidates, included, excluded, _options(options, target, candidates))
    return _with_treated_rows(study)


def _read(X: pd.DataFrame, treatment: str, formula: Any, included: Sequence[str]) -> tuple[pd.Series, pd.DataFrame]:
    """The treatment and the candidates, as a fit reads them. Those of a formula are the columns that it lists alone."""
    if formula:
        listed = {form.source for form, *others in formula.terms if not others and not form.function} | {treatment}
        X = X[[name for name in X.columns if name in listed]]
        X = X.astype({name: "category" for name in formula.categorical if name in X.columns})
    read = read_columns(X, asked=[treatment, *included])
    if treatment not in read.columns:
        raise RegmodelError(
            f"The treatment {treatment!r} holds dates or names. Give a column of numbers, or of a few levels."
        )
    return read[treatment], read.drop(columns=treatment)


def _names_in_rules(rules: Any, treatment: str) -> tuple[tuple[str, ...], tuple[str, ...]]:
    """Those that are forced in, and those that are kept out."""
    listed: Sequence[Constraint] = [rules] if isinstance(rules, Constraint) else rules or ()
    included: list[str] = []
    excluded: list[str] = []
    for rule in listed:
        if not isinstance(rule, Include | Exclude):
            raise RegmodelError(
                f"Of the rules, only Include and Exclude apply to an effect, and not {type(rule).__name__}, which "
                "could drop a control or hold the estimate back. Leave it out."
            )
        (included if isinstance(rule, Include) else excluded).extend(rule.terms)
    if treatment in excluded:
        raise RegmodelError(f"{treatment!r} is the treatment, so it cannot be excluded. Take it out of Exclude.")
    return tuple(name for name in included if name != treatment), tuple(excluded)


def _require_as_it_stands(treatment: str, formula: Any, options: Mapping[str, Any]) -> None:
    transforms, pairs = options.get("transforms"), options.get("interactions")
    terms = formula.terms if formula else ()
    has_a_form = any(form.source == treatment and (form.function or len(term) > 1) for term in terms for form in term)
    has_a_form |= isinstance(transforms, Mapping) and treatment in transforms
    has_a_form |= isinstance(pairs, list | tuple) and any(treatment in pair for pair in pairs)
    if has_a_form:
        raise RegmodelError(
            f"The effect is that of {treatment!r} as it stands, so no form or product of it can be offered. Take those "
            "out. For the effect of its log, or of a product, add that to the table as a column, in its place."
        )


def _in_usable_rows(treatment: pd.Series, target: pd.Series, candidates: pd.DataFrame, missing: Any) -> pd.Series:
    """The treatment without any level whose rows will all be dropped for their missing values."""
    if missing not in ("drop", "impute") or treatment.dtype != "category":
        return treatment
    is_usable = target.notna().to_numpy() & (missing == "impute" or candidates.notna().all(axis=1).to_numpy())
    return treatment.where(treatment.isin(treatment[is_usable])) if is_usable.any() else treatment


def _options(options: Mapping[str, Any], target: pd.Series, candidates: pd.DataFrame) -> dict[str, Any]:
    """With the loss settled, and with any forms for all columns offered to the candidates alone."""
    settled = {name: value for name, value in options.items() if name != "na_values"}
    if settled.get("loss") is None:
        has_classes = isinstance(target.dtype, pd.CategoricalDtype) or options.get("positive") is not None
        settled["loss"] = "logistic" if has_classes else "ls"
    forms = options.get("transforms", "auto")
    if forms is not None and forms != "auto" and not isinstance(forms, Mapping):
        forms = [forms] if isinstance(forms, str) else forms
        # A control keeps all its levels, so no factor is merged.
        settled["transforms"] = dict.fromkeys(
            candidates.select_dtypes(float), tuple(form for form in forms if form != "merge")
        )
    return settled


def _with_treated_rows(study: Study) -> tuple[Study, list[str]]:
    """A treatment is never filled in, since a guess from the controls would show nothing of its own effect."""
    is_known = study.treatment.values.notna().all(axis=1)
    if is_known.all():
        return study, []
    lacking = f"{(~is_known).sum():,} of the {len(is_known):,} rows have no value of {study.treatment.name!r}"
    if study.options.get("missing", "error") == "error":
        raise RegmodelError(
            f"{lacking}, and the first is row {is_known.idxmin()}. Drop them with missing='drop' (--missing drop). "
            "missing='impute' drops them too, and fills in the controls."
        )
    return study.on_rows(is_known), [f"{lacking}, and were dropped."]
