"""How terms are related: the forms of one column, and the parents of a product."""

from collections.abc import Sequence
from itertools import combinations

from regmodel.design.curves import Curve
from regmodel.design.terms import Product, Sourced, Term


def forms_by_column(terms: Sequence[Term]) -> dict[str, list[str]]:
    """For each raw column that has several forms, their names. Products are left out."""
    forms: dict[str, list[str]] = {}
    for term in terms:
        if isinstance(term, Sourced):
            forms.setdefault(term.family, []).append(term.name)
    return {column: names for column, names in forms.items() if len(names) > 1}


def other_forms(terms: Sequence[Term]) -> dict[str, list[Term]]:
    """For each plain term that has any, the other terms of the same raw columns: log(a) for a, and log(a):b for a:b."""
    plain: dict[tuple[str, ...], str] = {}
    forms: dict[tuple[str, ...], list[Term]] = {}
    for term in terms:
        leaves = term.leaves()
        columns = tuple(sorted(leaf.family for leaf in leaves))
        if all(leaf.is_plain for leaf in leaves):
            plain[columns] = term.name
        else:
            forms.setdefault(columns, []).append(term)
    return {plain[columns]: found for columns, found in forms.items() if columns in plain}


def every_form(terms: Sequence[Term], name: str) -> list[str]:
    """The names of a term and of all others of the same raw columns."""
    families = ([plain, *(form.name for form in forms)] for plain, forms in other_forms(terms).items())
    return next((family for family in families if name in family), [name])


def parents(terms: Sequence[Term]) -> dict[str, list[tuple[str, ...]]]:
    """For each product, those of the terms that are made of some of its parts.

    Each comes with the terms that may take its place: a curve holds its column, and so can be that parent.
    """
    if not any(isinstance(term, Product) for term in terms):
        return {}
    named = {frozenset(leaf.name for leaf in term.leaves()): [term.name] for term in terms}
    for curve in (term for term in terms if isinstance(term, Curve)):
        named.setdefault(frozenset([curve.source]), []).append(curve.name)
    found = {}
    for term in (term for term in terms if isinstance(term, Product)):
        parts = [leaf.name for leaf in term.leaves()]
        subsets = (frozenset(subset) for count in range(1, len(parts)) for subset in combinations(parts, count))
        found[term.name] = [tuple(named[subset]) for subset in subsets if subset in named]
    return found


def needed_parents(terms: Sequence[Term]) -> set[str]:
    """Those of a model's terms that one of its products needs."""
    return {name for needs in parents(terms).values() for names in needs for name in names}
