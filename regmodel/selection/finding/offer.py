"""The stage that offers the forms and the products which the residuals of a first choice ask for."""

from collections.abc import Mapping
from dataclasses import replace

from regmodel.design.sample import Sample
from regmodel.design.terms import Product, Sourced, Term
from regmodel.errors import RegmodelError
from regmodel.progress import announce
from regmodel.selection.decision import Decision
from regmodel.selection.finding.finder import Finder
from regmodel.selection.finding.scope import Scope
from regmodel.selection.setup import Setup


def offer_found_terms(scope: Scope, decision: Decision) -> Setup | None:
    setup = decision.setup
    if setup.design.y_is_constant:
        return None
    announce("Looking for forms")
    finder = Finder(scope, decision)
    if not finder.run():
        return None
    found = finder.found()
    withdrawn = finder.withdrawn(found)
    if not found and withdrawn.isdisjoint(decision.winner.candidate.terms):
        return None
    try:
        return setup.with_terms_of(replace(_with_found(setup.sample, found), withdrawn=withdrawn))
    except RegmodelError:  # a user's rule cannot be built with these terms, or they are beyond the limits of a table
        return None


def _with_found(sample: Sample, found: Mapping[Term, float]) -> Sample:
    """Each form comes after its column, and the products last."""
    forms: dict[str, list[Term]] = {}
    for term in found:
        if isinstance(term, Sourced):
            forms.setdefault(term.source, []).append(term)
    terms = [each for term in sample.terms for each in (term, *forms.get(term.name, ()))]
    terms += [term for term in found if isinstance(term, Product)]
    return replace(sample.replacing(terms), found={term.name: price for term, price in found.items()})
