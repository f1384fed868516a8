"""What the summary, the report and the written tables need to know of a model's terms."""

from collections.abc import Sequence
from typing import Any, TypeGuard

import numpy as np

from regmodel.design.bins import Bins
from regmodel.design.calendar import Calendar
from regmodel.design.curves import Curve
from regmodel.design.guesses import Guess
from regmodel.design.merged import Merged
from regmodel.design.terms import Factor, Measured, Numeric, Term
from regmodel.results.curve_steps import Ranges, steps_of


def description(
    recipe: Sequence[Term], coefficients: Sequence[float], ranges: Ranges, guesses: Sequence[Guess]
) -> dict[str, Any]:
    coef = dict(zip((column for term in recipe for column in term.columns), coefficients, strict=True))
    leaves = list(dict.fromkeys(leaf for term in recipe for leaf in term.leaves()))
    guessed_from = {guess.source: list(dict.fromkeys(name for name, _ in guess.helpers)) for guess in guesses}
    filled = (leaf for leaf in leaves if isinstance(leaf, Measured) and leaf.takes_missing)
    widths = {name: most - least for name, least, most in ranges}
    return {
        "coef": coef,
        "reference_levels": _reference_levels(recipe, [leaf for leaf in leaves if _is_whole_factor(leaf)]),
        "levels_at_reference": _levels_at_reference([term for term in recipe if _is_whole_factor(term)]),
        "merged": [
            {"name": term.name, "reference": term.baseline, "groups": dict(zip(term.columns, term.groups, strict=True))}
            for term in recipe
            if isinstance(term, Merged)
        ],
        "bins": [_bins(leaf) for leaf in leaves if isinstance(leaf, Bins)],
        "guessed_from": guessed_from,
        "fills": {leaf.source: leaf.fill for leaf in filled if leaf.source not in guessed_from},
        "calendar": [term for term in recipe if isinstance(term, Calendar)],
        "curves": [leaf for leaf in leaves if isinstance(leaf, Curve)],
        "curve_steps": {
            curve.name: dict(zip(steps.names, steps.weights @ [coef[name] for name in curve.columns], strict=True))
            for curve, steps in steps_of(recipe, ranges).items()
        },
        "held": {term.name: term.held for term in recipe if isinstance(term, Measured) and term.held},
        "held_in_products": {
            leaf.source: leaf.held
            for term in recipe
            for leaf in term.leaves()
            if leaf is not term and isinstance(leaf, Measured) and leaf.held
        },
        "column_spans": {column: _span(term, widths) for term in recipe for column in term.columns},
    }


def _bins(term: Bins) -> dict[str, Any]:
    """`if_missing` is the bin that missing values share with others, if they do."""
    if_missing = None if term.if_missing is None or term.has_a_bin_for_missing else term.labels[term.if_missing]
    return {"name": term.name, "cuts": term.cuts, "reference": term.labels[term.reference], "if_missing": if_missing}


def _is_whole_factor(term: Term) -> TypeGuard[Factor]:
    return isinstance(term, Factor) and not isinstance(term, Merged)


def _reference_levels(recipe: Sequence[Term], factors: list[Factor]) -> dict[str, str]:
    """By column. A factor that stands in for the intercept has a dummy for every level, and so no reference."""
    with_every_level = {leaf.source for leaf in factors if leaf in recipe and leaf.reference in leaf.levels}
    return {
        leaf.source: leaf.reference
        for leaf in factors
        if leaf.reference not in leaf.levels and leaf.source not in with_every_level
    }


def _levels_at_reference(factors: list[Factor]) -> dict[str, list[str]]:
    """By column, the other levels that have no dummy in the model, and so count as the reference level."""
    with_dummy = {(factor.source, level) for factor in factors for level in factor.levels}
    return {
        factor.source: [level for level in factor.baseline[1:] if (factor.source, level) not in with_dummy]
        for factor in factors
        if factor.knows_every_level
    }


def _span(term: Term, widths: dict[str, float]) -> float:
    """About how far apart the values of a term's columns lie. It is infinite for a transform or a curve."""
    span = np.inf if term.kind == "trend" else 1.0
    for leaf in term.leaves():
        if isinstance(leaf, Measured):
            span *= widths.get(leaf.source, 1.0) if isinstance(leaf, Numeric) else np.inf
    return span
