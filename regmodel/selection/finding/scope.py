"""Which columns a fit may bend, merge or multiply by itself. It must get round no rule by doing so."""

from collections.abc import Collection, Iterator
from typing import NamedTuple

import numpy as np

from regmodel.design.encoding import is_automatic, is_card
from regmodel.design.roles import directions_of
from regmodel.design.scaling import Design
from regmodel.design.terms import Product
from regmodel.model.compiled_rule import CompiledRule
from regmodel.model.constraint import Constraint, defines
from regmodel.selection.finding.vetoes import NeverFind, form_in, pair_in
from regmodel.selection.setup import Setup

# A column drifts if more than this share of the latest quarter of the rows lies beyond its earlier values.
_DRIFTING = 0.25


class Scope(NamedTuple):
    """The raw columns that may take a log, a spline, merged levels or bins, and a place in most products."""

    logs: frozenset[str] = frozenset()
    splines: frozenset[str] = frozenset()
    merges: frozenset[str] = frozenset()
    products: frozenset[str] = frozenset()
    banned_pairs: frozenset[frozenset[str]] = frozenset()

    def allows(self, name: str, columns: Collection[str]) -> bool:
        """Whether a form or a product of this name could be found."""
        if form := form_in(name, columns):
            function, column = form
            return column in {"log": self.logs, "spline": self.splines, "merge": self.merges}[function]
        pair = pair_in(name, columns)
        return pair is not None and pair <= self.products and pair not in self.banned_pairs


def scope_of(setup: Setup, finds_terms: bool) -> Scope:
    """`finds_terms` is that of the chooser."""
    options, sample = setup.options, setup.sample
    finds = may_find_terms(setup, finds_terms) and not doubted_checks(setup)
    if not finds and not sample.to_merge:
        return Scope()
    as_typed = set(_held_as_typed(setup))
    # A rule that gives a column a direction has rows for each of its forms. Any other knows only its own coefficients.
    on_coefficients = (part for part in setup.constraints.side_parts if not directions_of([part.rule]))
    ruled = {name for part in on_coefficients for name in _with_coefficients_in(part, setup.design)}
    # A product that the user has named needs the slopes of its columns.
    multiplied = {leaf.source for term in sample.terms if isinstance(term, Product) for leaf in term.leaves()}
    scope = Scope(merges=sample.to_merge - as_typed - ruled - (sample.to_bin & multiplied))
    if not finds:
        return scope
    # A code for a missing value bends a straight line too, and a curve would hide it.
    coded = {code.column for code in sample.suspect_codes}
    table = sample.table
    usable = frozenset([*table.numeric_names, *table.labels, *table.left_out]) - coded - set(_drifting(setup))
    free = usable - ruled
    if is_automatic(options.transforms):
        # A rule on a sign carries over to a log, and any other rule on the coefficient bars that.
        scope = Scope(usable - as_typed, free - as_typed, (free - as_typed).intersection(sample.table.labels))
    if is_automatic(options.interactions) and not is_card(options.transforms):
        scope = scope._replace(products=free - sample.to_bin - set(directions_of(options.constraints)))
    for rule in options.constraints:
        if isinstance(rule, NeverFind):
            scope = _without(scope, rule, sample.table.names)
    return scope


def may_find_terms(setup: Setup, finds_terms: bool) -> bool:
    """Nothing is added to a formula, or to a fit through the origin: either is a model that the user has laid down."""
    return finds_terms and setup.options.formula is None and setup.sample.has_intercept


def doubted_checks(setup: Setup) -> list[Constraint]:
    """A check is code, which may know the columns only by their own names. A form of any of them could get round it."""
    return [rule for rule in setup.options.constraints if defines(rule, "check") and not _judges_any_term(rule)]


def _judges_any_term(rule: Constraint) -> bool:
    return getattr(rule, "judges_any_term", False)


def _without(scope: Scope, veto: NeverFind, columns: Collection[str]) -> Scope:
    return scope._replace(
        logs=scope.logs - veto.columns_without("log", columns),
        splines=scope.splines - veto.columns_without("spline", columns),
        merges=scope.merges - veto.columns_without("merge", columns),
        banned_pairs=scope.banned_pairs | veto.pairs(columns),
    )


def _drifting(setup: Setup) -> list[str]:
    """In a series, the columns that keep leaving their range. A form would be flat just where forecasts are wanted."""
    table, rows = setup.sample.table, setup.design.rows
    if setup.dependence.clock(setup.sample) is None or len(rows) < 4:
        return []
    earlier, latest = np.split(table.numbers[rows], [len(rows) * 3 // 4])
    is_beyond = (latest < np.fmin.reduce(earlier)) | (latest > np.fmax.reduce(earlier))
    return [table.numeric_names[place] for place in np.flatnonzero(is_beyond.mean(axis=0) > _DRIFTING)]


def _held_as_typed(setup: Setup) -> Iterator[str]:
    """The columns of the rules that mean their very terms, as Include does."""
    for part in setup.constraints.parts:
        if not getattr(part.rule, "covers_forms", True) and not _judges_any_term(part.rule):
            yield from _sources(setup.design, part.variable[part.variable < len(setup.design.terms)])
            yield from _with_coefficients_in(part, setup.design)


def _with_coefficients_in(part: CompiledRule, design: Design) -> Iterator[str]:
    """The columns whose coefficients, or their signs, are in a rule's rows."""
    places = part.variable - len(design.terms)
    of_signs = np.array([own.column for own in part.own if own.sign], int)
    columns = np.append(places[(places >= 0) & (places < len(design.columns))], of_signs)
    return _sources(design, design.column_term[columns])


def _sources(design: Design, terms: np.ndarray) -> Iterator[str]:
    return (leaf.source for term in np.unique(terms).tolist() for leaf in design.terms[term].leaves())
