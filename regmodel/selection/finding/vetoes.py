"""A ban on a term that only the fit would make, such as Exclude(["spline(age)"]) under transforms="auto"."""

import re
from collections.abc import Collection, Sequence
from dataclasses import dataclass, replace
from typing import Any

from regmodel.constraints.expertise import Exclude, Include
from regmodel.design.encoding import is_automatic
from regmodel.design.form_names import Form, form_named
from regmodel.design.frames import as_frame
from regmodel.design.roles import names_in
from regmodel.errors import RegmodelError
from regmodel.model.constraint import Constraint
from regmodel.options import Options


@dataclass(frozen=True)
class NeverFind(Constraint):
    """It has no rows, since its terms are never made. A spline stands for both, and a product for any of its forms."""

    terms: Sequence[str]

    def columns_without(self, function: str, columns: Collection[str]) -> set[str]:
        forms = (form_in(name, columns) for name in self.terms)
        return {form.column for form in forms if form and form.function == function}

    def pairs(self, columns: Collection[str]) -> set[frozenset[str]]:
        return set(filter(None, (pair_in(name, columns) for name in self.terms)))


def with_vetoes(options: Options, X: Any) -> Options:
    """The options, with each such ban moved from its Exclude to a NeverFind. No such term can be forced in."""
    _refuse_named_bins(options.constraints, X)
    if options.formula is not None or not any(type(rule) in (Exclude, Include) for rule in options.constraints):
        return options
    columns = set(as_frame(X).columns)
    finds_forms, finds_products = is_automatic(options.transforms), is_automatic(options.interactions)

    def is_not_made_yet(name: str) -> bool:
        if name in columns:
            return False
        return bool((finds_forms and form_in(name, columns)) or (finds_products and pair_in(name, columns)))

    rules: list[Constraint] = []
    for rule in options.constraints:
        if type(rule) is Include and (wanted := next(filter(is_not_made_yet, rule.terms), None)):
            raise RegmodelError(
                f"Include names {wanted!r}, which is a candidate only if the fit finds it. To force in a log, a spline "
                "or a product, offer it with transforms (--transforms), interactions (--product) or a formula. A "
                "factor can be forced in whole, or in any form by AtLeast."
            )
        vetoes = tuple(filter(is_not_made_yet, rule.terms)) if type(rule) is Exclude else ()
        if isinstance(rule, Exclude) and vetoes:
            others = [name for name in rule.terms if name not in vetoes]
            rules += [Exclude(others), NeverFind(vetoes)] if others else [NeverFind(vetoes)]
        else:
            rules.append(rule)
    return replace(options, constraints=tuple(rules))


def _refuse_named_bins(rules: Sequence[Constraint], X: Any) -> None:
    for name in sorted(names_in(rules)):
        bins = re.fullmatch(r"bins\((.+)\)", name)
        if bins and name not in as_frame(X).columns:
            raise RegmodelError(
                f"A rule names {name!r}, which only the fit makes. Name {bins[1]!r}: a rule on a column covers "
                f"its bins, and AtLeast([{bins[1]!r}]) forces them in."
            )


def is_found_name(name: str, columns: Collection[str]) -> bool:
    """Whether a fit could give this name to a form or a product of the columns."""
    return bool(form_in(name, columns) or pair_in(name, columns))


def form_in(name: str, columns: Collection[str]) -> Form | None:
    form = form_named(name)
    return form if form and form.column in columns else None


def pair_in(name: str, columns: Collection[str]) -> frozenset[str] | None:
    """The two columns of a product."""
    sides = name.split(":")
    sources = frozenset(form.column if (form := form_in(side, columns)) else side for side in sides)
    return sources if len(sides) == len(sources) == 2 and sources.issubset(columns) else None
