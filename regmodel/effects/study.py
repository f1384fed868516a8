"""A table with its treatment, and the fits that can be made of it."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

import pandas as pd

from regmodel import HolisticClassifier, HolisticRegressor, Model, full_model
from regmodel.constraints import Constraint, Exclude, Include
from regmodel.effects.offer import Offer
from regmodel.effects.treatment import Treatment
from regmodel.kit import Given, is_binary

# No rule and no check may drop a control, and every row takes part in finding them.
_GENEROUS = {"max_correlation": None, "alpha": None, "max_condition": None, "test_size": 0, "prove": "none"}
# These options of a fit mean nothing where nothing is chosen.
_OF_A_CHOICE = ("random_state", "time_limit")
# These arguments describe the target, and mean nothing for the treatment.
_OF_THE_TARGET = ("offset", "exposure", "trials")
_ROLES = ("groups", "time", "absorb", "frequency", *_OF_THE_TARGET)


@dataclass(frozen=True, eq=False)
class Study:
    """`given.X` is a DataFrame. `candidates` has those of its columns that could be controls, as a fit reads them.

    So has `target`. `included` and `excluded` are the names in the user's rules, and `options` are those of a fit.
    """

    given: Given
    treatment: Treatment
    target: pd.Series
    candidates: pd.DataFrame
    included: tuple[str, ...]
    excluded: tuple[str, ...]
    options: Mapping[str, Any]

    def on_rows(self, keep: pd.Series) -> "Study":
        mask = keep.to_numpy()
        if mask.all():
            return self
        treatment = self.treatment._replace(values=self.treatment.values[mask])
        given, target, candidates = self.given.taking(mask), self.target[mask], self.candidates[mask]
        return replace(self, given=given, treatment=treatment, target=target, candidates=candidates)

    def with_keys_of(self, models: Sequence[Model]) -> "Study":
        """With any groups and time that these fits have found by themselves. One with no name is found again."""
        known = {*self.given.X.columns, *self.given.X.index.names}
        found = {}
        for role in ("time",) if models[0].absorbed else ("groups", "time"):
            names = [getattr(model.rows, role) for model in models]
            if getattr(self.given, role) is None:
                found[role] = next((name for name in names if name and name in known), None)
        given = self.given._replace(**found)
        # A column that serves as the time, such as a year, stays a control. The groups are none.
        time, groups = found.get("time"), found.get("groups")
        included = (*self.included, time) if time and time in self.candidates else self.included
        candidates = self.candidates.drop(columns=[groups], errors="ignore")
        return replace(self, given=given, candidates=candidates, included=included)

    def with_controls(self, columns: pd.DataFrame) -> "Study":
        """With more columns, which every model of the controls holds. A name that is taken gains a prime."""
        if columns.empty:
            return self
        columns = columns.rename(columns=lambda name: f"{name}'" if name in self.given.X.columns else name)
        X, formula, _ = Offer(self.given.X, self.options.get("formula")).beside(columns)
        return replace(self, given=self.given._replace(X=X), options={**self.options, "formula": formula})

    @property
    def could_predict_the_treatment(self) -> bool:
        """Whether X has any other column, which might be a control, the groups or the time."""
        return bool(set(self.given.X.columns) - {self.treatment.name, *names_in_roles(self.given)})

    def finds(self, option: str) -> bool:
        """Whether the user leaves it to the fits to find the "transforms", or the "interactions"."""
        return self.options.get("formula") is None and self.options.get(option, "auto") in ("auto", True)

    def estimates_in(self, model: Model) -> list[Any]:
        """Those of the treatment's columns."""
        return [estimate for estimate in model.estimates if estimate.name in self.treatment.columns]

    def fit_of_the_target(self) -> list[Model]:
        """The best models of the target, from the candidates alone."""
        offer = self._offer
        has_classes = is_binary(self.options["loss"]) and self.given.trials is None
        kind = HolisticClassifier if has_classes else HolisticRegressor
        estimator = kind(self._rules(offer), **{**self.options, **_GENEROUS})
        return estimator.fit(**self.given._replace(X=offer.X)._asdict()).models_

    def fit_of_the_treatment(self, column: str) -> list[Model]:
        """The best linear models of one of the treatment's columns."""
        of_the_target = {role: getattr(self.given, role) for role in _OF_THE_TARGET}
        offer = self._offer.without(names_in_roles(Given(self.given.X, **of_the_target)))
        if offer.formula:
            offer = offer.for_another_target().without([str(self.target.name)])
        options = {**self.options, **_GENEROUS, "formula": offer.formula, "loss": "ls", "positive": None}
        options.pop("power", None)
        given = self.given._replace(X=offer.X, y=self.treatment.values[column], **dict.fromkeys(of_the_target))
        return HolisticRegressor(self._rules(offer), **options).fit(**given._asdict()).models_

    def adjusted(self, rules: Sequence[Constraint], **forms: Any) -> Model:
        """The model of the treatment and of every candidate that the rules allow. `forms` are options that add more."""
        return self._full_model(self._offer, rules, **forms)

    def unadjusted(self, adjusted: Model) -> Model:
        """The model of the treatment alone, on the rows of an adjusted one, and with its groups and time."""
        study = self.with_keys_of([adjusted])
        if self.options.get("missing") == "drop":
            used = {name for inputs in adjusted.term_inputs.values() for name in inputs}
            study = study.on_rows(self.candidates[list(used.intersection(self.candidates))].notna().all(axis=1))
        declined: dict[str, Any] = {role: False for role in ("groups", "time") if getattr(adjusted.rows, role) is None}
        study = replace(study, given=study.given._replace(**declined))
        offer = study._offer.emptied(names_in_roles(study.given))
        return study._full_model(offer, [], transforms=None, interactions=False, fit_intercept=adjusted.fit_intercept)

    @property
    def _offer(self) -> Offer:
        """Of the candidates, and so without the treatment."""
        return Offer(self.given.X, self.options.get("formula")).without([self.treatment.name])

    def _rules(self, offer: Offer) -> list[Constraint]:
        names = {Include: self.included, Exclude: (*self.excluded, *offer.excluded)}
        return [kind(names[kind]) for kind in names if names[kind]]

    def _full_model(self, offer: Offer, rules: Sequence[Constraint], **more: Any) -> Model:
        X, formula, excluded = offer.beside(self.treatment.values)
        options = {name: value for name, value in self.options.items() if name not in _OF_A_CHOICE}
        arguments = {name: getattr(self.given, name) for name in ("sample_weight", *_ROLES)}
        rules = [Include(self.treatment.columns), Exclude(excluded), *rules]
        return full_model(X, self.given.y, rules, **arguments, **{**options, **more, "formula": formula})


def names_in_roles(given: Given) -> list[str]:
    """The columns of X that describe the rows: the groups, the time, an exposure and so on."""
    names = []
    for value in (getattr(given, role) for role in _ROLES):
        if isinstance(value, str):
            names.append(value)
        elif isinstance(value, pd.Series):
            names += [value.name] if value.name in given.X.columns and value.equals(given.X[value.name]) else []
        elif value is given.absorb and isinstance(value, list):
            names += map(str, value)
    return [name for name in names if name in given.X.columns]
