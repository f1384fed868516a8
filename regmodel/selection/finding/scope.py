"""Which columns a fit may bend, merge or multiply by itself. It must get round no rule by doing so."""

from collections.abc import Collection, Iterator
from typing import NamedTuple

import numpy as np

from regmodel.design.encoding import is_automatic
from regmodel.design.roles import names_in
from regmodel.design.scaling import Design
from regmodel.model.compiled_rule import CompiledRule
from regmodel.model.constraint import Constraint, defines
from regmodel.selection.finding.vetoes import NeverFind
from regmodel.selection.setup import Setup


class Scope(NamedTuple):
    """The raw columns that may take a log, a spline, merged levels, and a place in a product with any but some."""

    logs: frozenset[str] = frozenset()
    splines: frozenset[str] = frozenset()
    merges: frozenset[str] = frozenset()
    products: frozenset[str] = frozenset()
    banned_pairs: frozenset[frozenset[str]] = frozenset()


def scope_of(setup: Setup, finds_terms: bool) -> Scope:
    """`finds_terms` is that of the chooser."""
    options, sample = setup.options, setup.sample
    scope = Scope(merges=sample.to_merge)
    if not may_find_terms(setup, finds_terms) or unnamed_checks(setup):
        return scope
    # A code for a missing value bends a straight line too, and a curve would hide it.
    coded = {code.column for code in sample.suspect_codes}
    any_increasing_form = frozenset(sample.table.names) - coded - set(_held_as_typed(setup))
    any_form = any_increasing_form - set(_under_rules_on_coefficients(setup))
    if is_automatic(options.transforms):
        scope = Scope(any_increasing_form, any_form, any_form)
    if is_automatic(options.interactions):
        scope = scope._replace(products=any_form)
    for rule in options.constraints:
        if isinstance(rule, NeverFind):
            scope = _without(scope, rule, sample.table.names)
    return scope


def may_find_terms(setup: Setup, finds_terms: bool) -> bool:
    """Nothing is added to a formula, or to a fit through the origin: either is a model that the user has laid down."""
    return finds_terms and setup.options.formula is None and setup.sample.has_intercept


def _without(scope: Scope, veto: NeverFind, columns: Collection[str]) -> Scope:
    return scope._replace(
        logs=scope.logs - veto.columns_without("log", columns),
        splines=scope.splines - veto.columns_without("spline", columns),
        merges=scope.merges - veto.columns_without("merge", columns),
        banned_pairs=scope.banned_pairs | veto.pairs(columns),
    )


def unnamed_checks(setup: Setup) -> list[Constraint]:
    """The checks that name no column in their fields, and so could be about any."""
    return [rule for rule in _checks_by_name(setup) if not any(_named_by(rule, setup.design))]


def _checks_by_name(setup: Setup) -> list[Constraint]:
    return [rule for rule in setup.options.constraints if defines(rule, "check") and not _judges_any_term(rule)]


def _judges_any_term(rule: Constraint) -> bool:
    return getattr(rule, "judges_any_term", False)


def _held_as_typed(setup: Setup) -> Iterator[str]:
    """The columns of the rules that mean their very terms, as Include and any check do."""
    for rule in _checks_by_name(setup):
        yield from _named_by(rule, setup.design)
    for part in setup.constraints.parts:
        if not getattr(part.rule, "covers_forms", True) and not _judges_any_term(part.rule):
            yield from _sources(setup.design, part.variable[part.variable < len(setup.design.terms)])
            yield from _with_coefficients_in(part, setup.design)


def _under_rules_on_coefficients(setup: Setup) -> Iterator[str]:
    for part in setup.constraints.side_parts:
        yield from _with_coefficients_in(part, setup.design)


def _with_coefficients_in(part: CompiledRule, design: Design) -> Iterator[str]:
    """The columns whose coefficients, or their signs, are in a rule's rows."""
    places = part.variable - len(design.terms)
    of_signs = np.array([own.column for own in part.own if own.sign], int)
    columns = np.append(places[(places >= 0) & (places < len(design.columns))], of_signs)
    return _sources(design, design.column_term[columns])


def _named_by(rule: Constraint, design: Design) -> Iterator[str]:
    sample = design.sample
    names = set(map(sample.own_name, names_in(rule)))
    terms = [sample.term_position[name] for name in names & sample.term_position.keys()]
    terms += [design.column_term[sample.column_position[name]] for name in names & sample.column_position.keys()]
    return _sources(design, np.array(terms, int))


def _sources(design: Design, terms: np.ndarray) -> Iterator[str]:
    return (leaf.source for term in np.unique(terms).tolist() for leaf in design.terms[term].leaves())
