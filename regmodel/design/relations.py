"""How terms are related: the forms of one column, the parents of a product, and the levels of a factor."""

from collections.abc import Sequence
from itertools import combinations

from regmodel.design.curves import Curve
from regmodel.design.terms import DetachedLevel, Product, Sourced, Term


def forms_by_column(terms: Sequence[Term]) -> dict[str, list[str]]:
    """For each raw column that has several forms, their names. Products are left out."""
    forms: dict[str, list[str]] = {}
    for term in terms:
        if isinstance(term, Sourced) and not isinstance(term, DetachedLevel):
            forms.setdefault(term.family, []).append(term.name)
    return {column: names for column, names in forms.items() if len(names) > 1}


def count_in_one_form(terms: Sequence[Term]) -> int:
    """How many terms there are, if all the forms of a column count as one."""
    return len(terms) - sum(len(names) - 1 for names in forms_by_column(terms).values())


def other_forms(terms: Sequence[Term]) -> dict[str, list[Term]]:
    """For each plain term that has any, the other terms of the same raw columns: log(a) for a, and log(a):b for a:b."""
    plain: dict[tuple[str, ...], str] = {}
    forms: dict[tuple[str, ...], list[Term]] = {}
    for term in terms:
        leaves = term.leaves()
        if any(isinstance(leaf, DetachedLevel) for leaf in leaves):
            continue
        columns = tuple(sorted(leaf.family for leaf in leaves))
        if all(leaf.is_plain for leaf in leaves):
            plain[columns] = term.name
        else:
            forms.setdefault(columns, []).append(term)
    return {plain[columns]: found for columns, found in forms.items() if columns in plain}


def every_form(terms: Sequence[Term], name: str) -> list[str]:
    """The names of a term and of all others of the same raw columns."""
    for plain, forms in other_forms(terms).items():
        family = [plain, *(form.name for form in forms)]
        if name in family:
            return family
    return [name]


def parents(terms: Sequence[Term]) -> dict[str, list[tuple[str, ...]]]:
    """For each product, those of the terms that are made of some of its parts.

    Each comes with the terms that may take its place: a curve holds its column, and so can be that parent.
    """
    products = [term for term in terms if isinstance(term, Product)]
    if not products:
        return {}
    # For each set of parts, the terms that can stand for it.
    named = {frozenset(leaf.name for leaf in term.leaves()): [term.name] for term in terms}
    for term in terms:
        if isinstance(term, Curve):
            named.setdefault(frozenset([term.source]), []).append(term.name)
    found = {}
    for term in products:
        parts = [leaf.name for leaf in term.leaves()]
        subsets = (frozenset(subset) for count in range(1, len(parts)) for subset in combinations(parts, count))
        found[term.name] = [tuple(named[subset]) for subset in subsets if subset in named]
    return found


def needed_parents(terms: Sequence[Term]) -> set[str]:
    """Those of a model's terms that one of its products needs."""
    return {name for needs in parents(terms).values() for names in needs for name in names}


def levels_by_factor(terms: Sequence[Term]) -> dict[str, list[str]]:
    """For each of the terms that has detached levels among them, their names."""
    levels: dict[str, list[str]] = {}
    for term in terms:
        if isinstance(term, DetachedLevel):
            levels.setdefault(term.source, []).append(term.name)
    return {term.name: levels[term.name] for term in terms if term.name in levels} if levels else {}


def levels_by_keeper(terms: Sequence[Term]) -> dict[tuple[str, str | None], list[DetachedLevel]]:
    """The detached levels, by the keeper and its level that they repeat."""
    repeats: dict[tuple[str, str | None], list[DetachedLevel]] = {}
    for term in terms:
        if isinstance(term, DetachedLevel):
            repeats.setdefault((term.keeper, term.keeper_level), []).append(term)
    return repeats


def same_dummies(terms: Sequence[Term]) -> list[list[str]]:
    """Sets of terms that supply exactly the same dummy. Each detached level is in one, which may be of it alone."""
    repeats = levels_by_keeper(terms)
    if not repeats:
        return []
    names = {term.name for term in terms}
    found: list[list[str]] = []
    for (keeper, _), levels in repeats.items():
        by_variant: dict[int, list[str]] = {}
        for level in levels:
            by_variant.setdefault(level.variant, []).append(level.name)
        if 0 in by_variant and keeper in names:
            by_variant[0].insert(0, keeper)
        found += by_variant.values()
    return found
