"""Which terms a table offers, and their names."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace
from functools import cached_property
from itertools import combinations
from typing import NamedTuple

import numpy as np

from regmodel.design.factors import FactorCoding, detachment_notes
from regmodel.design.formula import Factors, Form, Formula
from regmodel.design.missing import MISSING_LEVEL, Filling, fillings, indicator_name
from regmodel.design.numeric_forms import numeric_form, obstacle
from regmodel.design.products import Names, product
from regmodel.design.table import Table
from regmodel.design.terms import FUNCTIONS, Factor, MissingIndicator, Numeric, Term
from regmodel.errors import RegmodelError, listing, unknown_name

Transforms = str | Sequence[str] | Mapping[str, str | Sequence[str]] | None
#: These depend on the target, so a stage of the choice offers them, and they are not made here.
MERGE, BINS = "merge", "bins"
TRANSFORMS = (*FUNCTIONS, "quadratic", "spline", MERGE, BINS)


class Offer(NamedTuple):
    """Which candidates to make: those of the formula, or else every column; and the transforms of those columns.

    `imputes` says that missing values are filled in. For `event_share`, see `Sample.event_share`. `under_rules` holds
    the columns that the rules name. Those in `barred` can enter no model, and have no say in how the others are coded.
    The effects of the `monotone` columns must never turn round.
    """

    transforms: Mapping[str, Sequence[str]]
    formula: Formula | None = None
    imputes: bool = False
    event_share: float = 1.0
    under_rules: frozenset[str] = frozenset()
    barred: frozenset[str] = frozenset()
    monotone: frozenset[str] = frozenset()


def encode(table: Table, offer: Offer, weights: np.ndarray | None, has_intercept: bool) -> tuple[list[Term], list[str]]:
    """The terms in column order, each form after its column and the products last; and notes on them."""
    encoder = _Encoder(table, offer, weights, has_intercept)
    terms: list[Term] = []
    for name in table.names:
        if name not in table.left_out:
            terms += encoder.terms_of_column(name)
    if offer.formula:
        for factors in offer.formula.terms:
            if len(factors) > 1 and not any(form.source in table.left_out for form in factors):
                terms.append(encoder.formula_product(factors))
    skipped = [
        f"No {function} is taken of {listing(columns)}: {reason}."
        for (function, reason), columns in encoder.skipped.items()
    ]
    return terms, skipped + detachment_notes(terms)


class _Encoder:
    """Makes the terms of one table. `skipped` collects the columns that could not be transformed, by what and why."""

    def __init__(self, table: Table, offer: Offer, weights: np.ndarray | None, has_intercept: bool) -> None:
        self.skipped: dict[tuple[str, str], list[str]] = {}
        self._table = table
        self._offer = offer
        self._names = Names(table.names)
        self._made: dict[Form, Term] = {}
        # What the products so far span, besides themselves: with a dummy for each level of f, f:a spans a.
        self._spanned: set[frozenset[Form]] = set()
        self._listed = _forms_by_column(table, offer.formula)
        self._fillings = fillings(table, offer.event_share) if offer.imputes else {}
        plain = [name for name, forms in self._listed.items() if Form(name) in forms and name not in offer.barred]
        missing_levels = {
            name: Names(table.labels[name].levels).claim(MISSING_LEVEL)
            for name, filling in self._fillings.items()
            if filling is Filling.OWN_LEVEL
        }
        self._coding = FactorCoding(
            table,
            plain,
            offer.formula,
            weights,
            has_intercept,
            offer.imputes,
            missing_levels,
            self._names,
            offer.under_rules,
        )

    def terms_of_column(self, name: str) -> list[Term]:
        """The forms that are listed for a column, its transforms, and the indicator of its missing values."""
        forms = list(self._listed.get(name, ()))
        if Form(name) in forms:
            forms += self._transforms(name, forms)
        if self._gets_indicator(name):
            forms.append(Form(name, "missing"))
        terms: list[Term] = []
        for form in forms:
            term = self._term(form)
            terms += self._coding.split(term) if isinstance(term, Factor) else [term]
        return terms

    def formula_product(self, factors: Factors) -> Term:
        """A formula's product, which spans what R's does.

        A side's margin is the product without it. Centring a side adds a multiple of its margin, and dropping a
        factor's reference level takes one away. So each is done only where the formula has that margin.
        """
        whole = frozenset(factors)
        margins = [whole - {form} for form in factors]
        sides = []
        for form, margin in zip(factors, margins, strict=True):
            side = self._term(form)
            if isinstance(side, Factor):
                side = self._factor_in_product(side, margin)
                self._spanned.add(margin)
            sides.append(side)
        if len(factors) == 2:
            centred = (margins[0] in self._formula_terms, margins[1] in self._formula_terms)
        else:
            parts = (frozenset(some) for count in range(1, len(whole)) for some in combinations(whole, count))
            has_every_part = self._formula_terms.issuperset(parts)
            centred = (has_every_part, has_every_part)
        head = sides[0]
        for side in sides[1:-1]:
            head = product(head, side, Names(()), centred)
        return product(head, sides[-1], self._names, centred)

    def _factor_in_product(self, factor: Factor, margin: frozenset[Form]) -> Factor:
        """The factor without the dummies whose products with `margin` other terms of the formula span."""
        repeated = [
            level
            for level, repeat in self._coding.repeats.get(factor.source, {}).items()
            if repeat.variant == 0 and margin | {Form(repeat.keeper.column)} in self._formula_terms
        ]
        factor = factor.without_levels(repeated)
        if margin in self._formula_terms or margin in self._spanned:
            return factor.without_levels([factor.reference])
        return factor.with_reference_dummy()

    @cached_property
    def _formula_terms(self) -> set[frozenset[Form]]:
        """The formula's terms. A curve holds its column, and so stands for that too."""
        terms = self._offer.formula.terms if self._offer.formula else ()
        found = set(map(frozenset, terms))
        for first, *others in terms:
            if not others and first.function in ("poly", "spline"):
                found.add(frozenset([Form(first.source)]))
        return found

    def _transforms(self, name: str, listed: Sequence[Form]) -> list[Form]:
        """The forms that the option `transforms` adds to those `listed` for a column."""
        added = []
        for function in self._offer.transforms.get(name, ()):
            if function in (MERGE, BINS):
                continue
            form = Form(name, function)
            is_listed = form in listed or (function == "quadratic" and Form(name, "poly", "2") in listed)
            if reason := self._obstacle(form):
                self.skipped.setdefault((function, reason), []).append(name)
            elif not is_listed:
                added.append(form)
        return added

    def _gets_indicator(self, name: str) -> bool:
        """Whether missing(name) is added to the listed forms. A formula that mentions it has decided that itself."""
        formula = self._offer.formula
        if name not in self._fillings or (formula and name in formula.with_indicator):
            return False
        return self._fillings[name].offers_indicator

    def _term(self, form: Form) -> Term:
        """The term for one form of one column. It is made once, since that claims its names."""
        if form in self._made:
            return self._made[form]
        if form.function == "missing":
            term: Term = self._indicator(form.source)
        elif form.function:
            term = self._transformed(form)
        elif form.source in self._table.labels:
            term = self._coding.factor(form.source)
        else:
            term = Numeric(form.source, (form.source,), form.source, fill=self._fill(form.source))
        self._made[form] = term
        return term

    def _indicator(self, source: str) -> Term:
        if not self._offer.imputes:
            raise RegmodelError(
                f"The formula has {indicator_name(source)}, which needs the rows with missing values. Keep them with "
                "missing='impute' (--missing impute), or take it out of the formula."
            )
        name = self._names.claim(indicator_name(source))
        return MissingIndicator(name, (name,), source, of_factor=source in self._table.labels)

    def _transformed(self, form: Form) -> Term:
        if reason := self._obstacle(form):
            raise RegmodelError(
                f"No {form.function} can be taken of {form.source!r}: {reason}. Take it out of the formula."
            )
        known = self._known(form.source)
        term = numeric_form(form, known, self._names, self._fill(form.source))
        if form.source in self._offer.monotone and form.function in ("square", "quadratic", "poly"):
            # Far enough out a power would turn round, so it keeps its end values.
            return replace(term, held=(float(known.min()), float(known.max())))
        return term

    def _obstacle(self, form: Form) -> str:
        return "it is not numeric" if form.source in self._table.labels else obstacle(form, self._known(form.source))

    def _known(self, source: str) -> np.ndarray:
        values = self._table.number(source)
        return values[np.isfinite(values)]

    def _fill(self, source: str) -> float | None:
        return float(np.median(self._known(source))) if self._offer.imputes else None


def _forms_by_column(table: Table, formula: Formula | None) -> dict[str, list[Form]]:
    """The forms that the formula lists outside products. Without a formula, each column as it stands."""
    if formula is None:
        return {name: [Form(name)] for name in table.names}
    listed: dict[str, list[Form]] = {}
    for first, *others in formula.terms:
        if not others:
            listed.setdefault(first.source, []).append(first)
    return listed


def transforms_by_column(table: Table, transforms: Transforms) -> dict[str, tuple[str, ...]]:
    """The forms that the `transforms` argument lists, checked. A list for all columns gives each those of its kind."""
    if transforms is None or is_automatic(transforms):
        return {}
    if not isinstance(transforms, Mapping):
        listed = _functions(transforms)
        of_numbers = dict.fromkeys(table.numeric_names, tuple(function for function in listed if function != MERGE))
        return of_numbers | dict.fromkeys(table.labels if MERGE in listed else (), (MERGE,))
    by_column = {name: _functions(functions) for name, functions in transforms.items()}
    for name, functions in by_column.items():
        if name not in table.names:
            raise unknown_name("column", name, table.names)
        if MERGE in functions and name not in table.labels:
            raise RegmodelError(
                f"Column {name!r} is not a factor, so it has no levels to merge. Take {MERGE!r} out of its transforms, "
                "or give it the category dtype (--categorical)."
            )
        if set(functions) != {MERGE} and name not in table.numeric_names:
            raise RegmodelError(f"Column {name!r} is not numeric, so it has no transforms. Take it out of transforms.")
    return by_column


def is_automatic(option: object) -> bool:
    """Whether `transforms` or `interactions` leaves it to the fit to find them."""
    return isinstance(option, str) and option == "auto"


def is_card(transforms: Transforms) -> bool:
    """Whether bins are asked for every column, so that the model is to be read off a card, a line for each bin."""
    if transforms is None or isinstance(transforms, Mapping) or is_automatic(transforms):
        return False
    return BINS in _functions(transforms)


def _functions(given: str | Sequence[str]) -> tuple[str, ...]:
    """One function's name or several, checked, and each once."""
    functions = tuple(given) if isinstance(given, Iterable) and not isinstance(given, str) else (given,)
    for function in functions:
        if not isinstance(function, str) or function not in TRANSFORMS:
            raise unknown_name("transform", function, TRANSFORMS)
    return tuple(dict.fromkeys(functions))
