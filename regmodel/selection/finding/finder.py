"""The stepwise search for forms and products, from the winner of a first choice."""

from collections.abc import Collection, Mapping
from functools import cached_property

import numpy as np

from regmodel.deadline import seconds_left
from regmodel.design.bins import Bins
from regmodel.design.missing import indicator_name
from regmodel.design.products import Names
from regmodel.design.roles import directions_of
from regmodel.design.sample import Sample
from regmodel.design.scaling import Design
from regmodel.design.terms import Factor, Measured, Numeric, Sourced, Term
from regmodel.effort import FINDING_ROWS, FINDING_ROWS_A_LEVEL, FINDING_WORK
from regmodel.losses.glm.fitting import fit_with_prior, free_fit
from regmodel.losses.glm.separation import separation
from regmodel.numerics.term_constraints import IN, OUT
from regmodel.selection.decision import Decision
from regmodel.selection.finding.bends import best_form, forms_of, hopeful_columns
from regmodel.selection.finding.binning import best_binning
from regmodel.selection.finding.merging import WIDEST_WHOLE, best_merging, has_rare_levels
from regmodel.selection.finding.products import hopeful_products, sides_of, with_product
from regmodel.selection.finding.rows import Rows, Singles
from regmodel.selection.finding.scope import Scope
from regmodel.selection.finding.stepwise import Part, Stepwise, parts_of

# The columns are gone through so often, since a form that one of them takes changes what the others need.
_SWEEPS = 2


class Finder:
    """Improves the winner of a decision step by step: first by forms, and then by products."""

    def __init__(self, scope: Scope, decision: Decision) -> None:
        self._scope, self._setup = scope, decision.setup
        self._refit = decision.winner.refit
        sample = self._setup.sample
        states = decision.choice.grid.search.space.state.tolist()
        self._plain = {term.name: term for term, state in zip(sample.terms, states, strict=True) if state != OUT}
        self._forced = {term.name for term, state in zip(sample.terms, states, strict=True) if state == IN}
        self._directions = directions_of(self._setup.options.constraints)
        self._to_bin = [term for term in self._plain.values() if type(term) is Numeric and term.name in scope.merges]
        self._bendable = scope.logs | scope.splines
        self._numeric = [term for term in self._plain.values() if type(term) is Numeric and term.name in self._bendable]
        self._factors = [
            term for term in self._plain.values() if type(term) is Factor and _can_be_merged(term, sample, scope)
        ]
        # The winner's terms by the column that they are of. A product stands for itself.
        self._chosen: dict[str, list[Term]] = {}
        for term in (sample.terms[place] for place in self._refit.solution.z.nonzero()[0].tolist()):
            self._chosen.setdefault(term.family if isinstance(term, Sourced) else term.name, []).append(term)
        self._forms: dict[str, list[Measured]] = {}
        self._tried_factors: set[str] = set()
        self._tried_bins: set[str] = set()
        self._work_left = FINDING_WORK

    def run(self) -> bool:
        """False if there is nothing to look for, or no time."""
        if not self._start():
            return False
        for _ in range(_SWEEPS):
            if not self._sweep_forms():
                break
        sides = sides_of(self._model, self._plain, self._scope.products)
        for _ in range(_SWEEPS):
            if not self._goes_on or not self._sweep_products(sides):
                break
        return True

    def withdrawn(self, found: Collection[Term]) -> frozenset[str]:
        """The terms that give way to the `found` ones. A forced column that has no bins keeps its slope."""
        bins = [term for term in found if isinstance(term, Bins)]
        slopes = self._tried_bins - self._forced.difference(term.source for term in bins)
        indicators = {indicator_name(term.source) for term in bins if term.takes_missing}
        indicators = indicators.intersection(self._plain) - self._setup.sample.table.asked
        return self._doubted_factors(found) | slopes | indicators

    def _doubted_factors(self, found: Collection[Term]) -> frozenset[str]:
        """The factors that may enter only merged: they have rare levels, and have not won on rows that are left out.

        One that has had no trial is spared, and so is one whose merged form has won and is not among the `found`.
        """
        in_model = {key for key, part in self._model.parts.items() if part.terms[-1] not in found}
        doubted = self._tried_factors - in_model - self._setup.sample.table.asked
        factors = (factor for factor in self._factors if factor.name in doubted)
        return frozenset(factor.name for factor in factors if has_rare_levels(factor, self._model.rows))

    def found(self) -> dict[Term, float]:
        """The new terms, each with the price of the search for it."""
        known = self._setup.sample.term_position
        parts = self._model.parts.values()
        new = {term: part.search_price for part in parts for term in (*part.fallbacks, *part.terms)}
        new = {term: price for term, price in new.items() if term.name not in known}
        separating = _separating(self._model) if new else set()
        return {
            term: price
            for term, price in new.items()
            if separating.isdisjoint(part.name for part in (term, *term.leaves()))
        }

    def _start(self) -> bool:
        """Fit the winner. False if that would take too long, or leaves nothing to explain."""
        setup, rows = self._setup, self._setup.design.rows
        enough = max(FINDING_ROWS, FINDING_ROWS_A_LEVEL * max((factor.width for factor in self._factors), default=0))
        if len(rows) > enough:
            rows = setup.dependence.some_rows(setup.sample, rows, enough, setup.options.random_state)
        too_wide = {factor.name for factor in self._factors if factor.width > WIDEST_WHOLE}
        chosen = {key: terms for key, terms in self._chosen.items() if key not in too_wide}
        size = sum(term.width for terms in chosen.values() for term in terms)
        is_too_large = 2 * len(rows) * size**2 > self._work_left
        if (is_too_large and not self._to_bin) or not seconds_left():
            return False
        fitted = Rows.of(self._refit, rows, setup.dependence, setup.sample)
        singles = [term for term in self._plain.values() if isinstance(term, Sourced) and term.width == 1]
        singles = [term for term in singles if term.name == term.source]
        self._singles = Singles(setup.sample, rows, singles)
        parts = parts_of(fitted, chosen)
        self._model = Stepwise(fitted, parts, len(self._plain), setup.options.max_correlation or 1.0)
        return self._goes_on or bool(self._to_bin)

    def _sweep_forms(self) -> bool:
        """Give each factor and each hopeful column its best form in turn. False if that changes nothing."""
        before = self._model
        self._sweep_bins()
        most_groups = max(self._setup.size_cap // 2 + 1, 2)
        for factor in sorted(self._factors, key=lambda factor: factor.name not in self._chosen):
            whole = [term for term in self._chosen.get(factor.name, [factor]) if isinstance(term, Factor)]
            if self._goes_on:
                self._tried_factors.add(factor.name)
                direction = self._directions.get(factor.name, 0)
                self._change(best_merging(self._model, whole, direction, most_groups, self._names))
        if not self._goes_on:
            return False
        # A column that has taken a form leaves no bend for the screen to see.
        bent = [column for column in self._numeric if column.name in self._forms and column.name in self._model.parts]
        for column in dict.fromkeys([*bent, *hopeful_columns(self._model, self._singles, self._numeric)]):
            if self._goes_on:
                self._change(best_form(self._model, column, self._forms_of(column)))
        return self._model is not before and self._goes_on

    def _sweep_bins(self) -> None:
        """The strongest slope comes first. Bins were asked for, so they do not draw on the budget of work."""
        most_bins = max((self._setup.options.max_size or self._model.rows.n) // 2 + 1, 2)
        if self._to_bin:
            self._model = _refitted(self._model)
        fit, design = self._refit.solution.fit, self._refit.problem.design
        strength = {design.columns[column]: abs(beta) for column, beta in zip(fit.columns, fit.beta, strict=True)}
        for column in sorted(self._to_bin, key=lambda column: -strength.get(column.name, 0)):
            if seconds_left():
                self._tried_bins.add(column.name)
                direction = self._directions.get(column.name, 0)
                before, is_wanted = self._model, column.name in self._chosen
                if not is_wanted and self._repeats_a_binned_column(column):
                    continue
                self._put(best_binning(before, column, is_wanted, direction, most_bins, self._names))
                if self._model is not before:
                    self._model = _refitted(self._model)

    def _repeats_a_binned_column(self, column: Numeric) -> bool:
        """The pair rule sees only dummies, which differ if two columns that are alike are cut in different places."""
        limit, design = self._setup.options.max_correlation, self._setup.design
        binned = (other.name for other in self._to_bin if other != column and other.name in self._model.parts)
        return limit is not None and any(abs(design.correlation(column.name, name)) > limit for name in binned)

    def _sweep_products(self, sides: list[Sourced]) -> bool:
        before = self._model
        for left, right in hopeful_products(self._model, sides, self._singles):
            pair = frozenset([left.source, right.source])
            if self._goes_on and pair <= self._scope.products and pair not in self._scope.banned_pairs:
                self._change(with_product(self._model, left, right, self._names))
        return self._model is not before and self._goes_on

    def _forms_of(self, column: Numeric) -> list[Measured]:
        if column.name not in self._forms:
            table, rows = self._setup.sample.table, self._setup.design.rows
            self._forms[column.name] = list(forms_of(column, table, rows, self._scope, self._names))
        return self._forms[column.name]

    def _change(self, changes: Mapping[str, Part | None]) -> None:
        """A column that may take no form never gives way to another, since the rules may want it."""
        before = self._model
        if changes.keys() & before.parts.keys() <= self._bendable | self._scope.merges:
            self._put(changes)
        if self._model is not before:
            self._work_left -= self._model.work

    def _put(self, changes: Mapping[str, Part | None]) -> None:
        parts = self._model.parts
        before = [parts[key].terms if key in parts else None for key in changes]
        after = [part and part.terms for part in changes.values()]
        if after != before:
            self._model = self._model.changed(changes)

    @property
    def _goes_on(self) -> bool:
        return self._work_left > 0 and seconds_left() > 0 and not self._model.is_exact

    @cached_property
    def _names(self) -> Names:
        sample = self._setup.sample
        return Names([*sample.table.names, *sample.term_names, *sample.columns])


def _can_be_merged(factor: Factor, sample: Sample, scope: Scope) -> bool:
    return factor.name in scope.merges and len(sample.table.labels[factor.source].levels) > 2


def _design_of(model: Stepwise) -> Design:
    terms = [term for part in model.parts.values() for term in part.terms]
    return Design(model.rows.sample.unwhitened.with_terms(terms))


def _refitted(model: Stepwise) -> Stepwise:
    """The model at its own fit. Bins can be so unlike a slope that one step of Newton's method goes far astray."""
    if model.rows.family is None:
        return model
    design = _design_of(model)
    eta = fit_with_prior(design, np.arange(len(design.columns))).predict(design, design.rows)
    return model.on(Rows(model.rows.sample, model.rows.dependence, eta))


def _separating(model: Stepwise) -> set[str]:
    """The terms whose coefficients would be infinite, such as a product that singles out rows with no event.

    Bins are spared, since their column has no slope to fall back on.
    """
    if model.rows.sample.family is None:
        return set()
    design = _design_of(model)
    found = separation(design, free_fit(design, np.arange(len(design.columns))))
    terms = () if found is None else (design.terms[term] for term in design.column_term[found.columns])
    return {term.name for term in terms if not isinstance(term, Bins)}
