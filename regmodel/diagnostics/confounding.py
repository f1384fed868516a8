"""Whether the candidates that a model leaves out would move the estimate of a term that the user forced in.

A choice for prediction drops a confounder whose part in the target a forced term can stand in for. That term's
coefficient then holds the confounder's effect too.
"""

from itertools import compress

import numpy as np

from regmodel.constraints.correlation import MaxCorrelation
from regmodel.constraints.expertise import Exclude
from regmodel.design.curves import Curve
from regmodel.design.formula import Form
from regmodel.design.numeric_forms import numeric_form
from regmodel.design.products import Names
from regmodel.design.sample import Sample
from regmodel.design.scaling import Design
from regmodel.design.terms import DetachedLevel, Measured, Term
from regmodel.diagnostics.symptoms import bent_columns, some_rows
from regmodel.errors import listing
from regmodel.factory.rules import with_rules
from regmodel.inference.adjusting import can_adjust_for
from regmodel.inference.estimates import Estimate
from regmodel.model.linear_constraints import LinearConstraints
from regmodel.model.quadratic import Quadratic
from regmodel.numerics.term_constraints import OUT
from regmodel.report.formatting import count, ratio, rounded
from regmodel.results.model import Model
from regmodel.search.greedy import forward_selection
from regmodel.search.space import search_space
from regmodel.selection.finding.scope import scope_of
from regmodel.selection.outcome import Outcome
from regmodel.selection.setup import Setup

_MOST_NAMED = 4


def adjusted_notes(outcome: Outcome) -> list[str]:
    """The adjusted estimate of each forced column that moves by more than its standard error."""
    model = outcome.models[0]
    forced = _forced_terms(outcome)
    if not forced or outcome.is_exact or model.binding:
        return []
    controls = [*_controls(outcome, forced), *_squares(outcome, forced)]
    if not controls:
        return []
    problem, solution, _ = outcome.shown
    loss = problem.loss if problem.design.sample.family else outcome.setup.loss

    def estimates(sample: Sample, columns: np.ndarray) -> dict[str, Estimate]:
        """Under separation they are Wald's, since the profiles of so many columns would take long."""
        found = loss.reporting.estimates(sample, problem.design.rows, columns, outcome.setup.dependence, False)
        return {estimate.name: estimate for estimate in found}

    own = estimates(problem.design.sample, solution.columns) if model.is_firth else {e.name: e for e in model.estimates}
    shown = [own[name] for term in forced for name in term.columns if name in own and own[name].std_error]
    if not shown:
        return []

    sample = problem.design.sample.replacing([*compress(problem.design.terms, solution.z), *controls])
    design, columns = Design(sample, problem.design.rows), np.arange(len(sample.columns))
    # Coefficients alone are quick, and spare most fits the robust errors of so many columns.
    fit = problem.loss.fit(design, columns) if sample.family else Quadratic(design).minimise(columns, 0.0)
    assert fit is not None, "only a rule can leave a fit without coefficients"
    slopes = dict(zip(sample.columns, fit.in_units(design)[0].tolist(), strict=True))
    if not any(_has_moved(estimate, slopes[estimate.name]) for estimate in shown):
        return []
    adjusted = estimates(sample, columns)
    moved = [estimate for estimate in shown if _has_moved(estimate, adjusted[estimate.name].coef)]
    return [_note(model, moved, adjusted, controls)] if moved else []


def _has_moved(estimate: Estimate, adjusted: float | None) -> bool:
    assert estimate.coef is not None and estimate.std_error is not None
    return adjusted is None or abs(adjusted - estimate.coef) > estimate.std_error


def _forced_terms(outcome: Outcome) -> list[Term]:
    """Those of the first model that the user's rules force in. A curve has no one estimate."""
    if not outcome.setup.options.constraints:
        return []
    checker = outcome.decision.winner.candidate.checker
    terms = (term for term in outcome.models[0].recipe if term.leaves() and not isinstance(term, Curve))
    return [term for term in terms if checker.is_forced(term.name)]


def _controls(outcome: Outcome, forced: list[Term]) -> list[Term]:
    """Every candidate that was left out, if the rows are plentiful; and otherwise those that predict a forced term."""
    setup, model, rows = outcome.start, outcome.models[0], outcome.shown.problem.design.rows
    is_candidate = _left_out(setup, model, forced)
    columns = model.size + setup.design.widths @ is_candidate
    events = setup.sample.count_events(rows) if setup.sample.family else np.inf
    if not can_adjust_for(int(columns), setup.sample.freedom(rows), events):
        is_candidate &= _predictors_of(setup.design, forced, is_candidate, model)
    return list(compress(setup.sample.terms, is_candidate))


def _squares(outcome: Outcome, forced: list[Term]) -> list[Term]:
    """Those of the columns in which a forced one bends, if the fit could have given them a curve."""
    setup, design = outcome.start, outcome.start.design
    sample = design.sample
    is_allowed = _left_out(setup, outcome.models[0], forced) | np.isin(sample.term_names, outcome.models[0].terms)
    allowed = scope_of(setup, outcome.chooser.finds_terms).splines.intersection(design.names_of(is_allowed))
    allowed -= {leaf.source for term in forced for leaf in term.leaves()}
    columns = [
        sample.column_position[name] for term in forced for name in term.columns if name in sample.column_position
    ]
    bent = []
    for values in design.scaled(np.array(columns, int), some_rows(design)).T if allowed else ():
        bent += [name for name in bent_columns(setup, design, values, values) if name in allowed]
    names = Names([*sample.table.names, *outcome.setup.sample.term_names, *outcome.setup.sample.columns])
    plain = (design.term(name) for name in dict.fromkeys(bent))
    return [
        numeric_form(Form(term.source, "square"), sample.table.number(term.source), names, term.fill)
        for term in plain
        if isinstance(term, Measured)
    ]


def _left_out(setup: Setup, model: Model, forced: list[Term]) -> np.ndarray:
    """The terms that the user's rules allow, whatever the pair rule says, and that are not of a forced column."""
    parts = (part for part in setup.constraints.parts if not isinstance(part.rule, MaxCorrelation))
    state = setup.constraints.of(parts).implied()
    assert state is not None, "the model obeys the rules"
    sources = {leaf.source for term in forced for leaf in term.leaves()}

    def is_other(term: Term) -> bool:
        repeats_a_forced_level = isinstance(term, DetachedLevel) and term.keeper in sources
        is_of_a_forced_column = any(leaf.source in sources for leaf in term.leaves())
        return not (term.name in model.terms or repeats_a_forced_level or is_of_a_forced_column)

    return (state != OUT) & np.array(list(map(is_other, setup.sample.terms)), bool)


def _predictors_of(design: Design, forced: list[Term], is_candidate: np.ndarray, model: Model) -> np.ndarray:
    """The second half of double selection: forward selection with each forced column as the target."""
    is_usable = is_candidate | np.isin(design.sample.term_names, model.terms)
    is_usable &= ~np.isin(design.sample.term_names, [term.name for term in forced])
    rules = with_rules(LinearConstraints(design, ()), [Exclude(design.names_of(~is_usable))])
    space = search_space(rules, Quadratic(design))
    chosen = np.zeros(len(design.terms), bool)
    for name in (name for term in forced for name in term.columns if name in design.sample.column_position):
        products = design.gram[design.sample.column_position[name]].copy()
        largest = min(design.freedom // 3, len(design.columns))
        chosen |= forward_selection(space._replace(xty=products), np.zeros_like(chosen), largest, design.freedom)
    return chosen


def _note(model: Model, moved: list[Estimate], adjusted: dict[str, Estimate], controls: list[Term]) -> str:
    def shown(value: float | None) -> str:
        return rounded(ratio(value) if model.wording.ratio else value)

    def finding(own: Estimate) -> str:
        new = adjusted[own.name]
        if new.lower is None:
            return f"{own.name!r} has no estimate that the rows can tell from theirs"
        figure = "the ratio" if model.wording.ratio else "the estimate"
        return (
            f"{own.name!r} has {figure} {shown(new.coef)} (95% interval {shown(new.lower)} to {shown(new.upper)}), "
            f"where this model has {shown(model.coef[own.name])}"
        )

    findings = "; ".join(map(finding, moved[:_MOST_NAMED]))
    if len(moved) > _MOST_NAMED:
        findings += f"; and {len(moved) - _MOST_NAMED} more move too"
    return (
        f"Adjusted for {count(len(controls), 'candidate')} that the model leaves out "
        f"({listing([term.name for term in controls], _MOST_NAMED)}), {findings}. The model was chosen to predict, so "
        "do not read its coefficients as effects. For an effect, use estimate_effect (regmodel effect)."
    )
