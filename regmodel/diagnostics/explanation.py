"""Why a term is not in the chosen model."""

from dataclasses import replace

import numpy as np

from regmodel.constraints.expertise import Include
from regmodel.design.subsets import distinct_selections
from regmodel.diagnostics.rule_costs import paired_with
from regmodel.errors import listing, unknown_name
from regmodel.factory.feasibility import smallest_selection
from regmodel.factory.rules import with_rules
from regmodel.losses.least_squares import LeastSquares
from regmodel.model.constraint import describe
from regmodel.model.linear_constraints import LinearConstraints
from regmodel.model.problem import Problem
from regmodel.report.formatting import count, paragraph
from regmodel.results.model import Model
from regmodel.search.local import LocalSearch
from regmodel.selection.finding.scope import scope_of
from regmodel.selection.finding.vetoes import is_found_name
from regmodel.selection.inspection import Inspector
from regmodel.selection.job import Job
from regmodel.selection.searching import search_of
from regmodel.selection.setup import Setup
from regmodel.solving.conflicts import conflict_error


def explain(model: Model, job: Job, name: str) -> str:
    """`model` is the job's first. `name` is that of a term, or of one of its columns."""
    return "\n".join(paragraph(" ".join(_sentences(model, job, name))))


def _sentences(model: Model, job: Job, name: str) -> list[str]:
    setup = job.setup
    design, sample = setup.design, setup.sample
    name = sample.own_name(name)
    if name in sample.left_out:
        return [f"{name!r} was never a candidate: {sample.left_out[name]}."]
    if sample.table.reserve and sample.table.reserve.has_waiting(name):
        return [
            f"{name!r} is not in the model. It stayed outside the working set of {len(design.columns):,} columns: it "
            "was not among the best to add to the model, or to swap for one of its terms."
        ]
    if name in sample.column_position:
        name = design.terms[design.column_term[sample.column_position[name]]].name
    scope = scope_of(setup, job.chooser.finds_terms)
    if name not in sample.term_position and any(scope) and is_found_name(name, sample.table.names):
        if scope.allows(name, sample.table.names):
            return [f"{name!r} was not offered: the fit looked for such terms, and the residuals did not ask for it."]
        return [f"{name!r} was not looked for: see which columns stay as typed in docs/forms.md."]
    if name not in sample.term_position:
        raise unknown_name("term", name, [*sample.term_names, *sample.left_out])
    if name in model.terms:
        return [f"{name!r} is in the model."]
    family = design.term(name).plain_name
    stand_in = next((term.name for term in model.recipe if term.plain_name == family), None)
    if name in sample.withdrawn & sample.to_bin:
        bins = next((term.name for term in design.terms if term.name != name == term.plain_name), None)
        fate = _sentences(model, job, bins) if bins else ["No bins of it won beside the other terms."]
        return [f"{name!r} was to have bins in the place of its slope.", *fate]
    forcing = with_rules(setup.constraints, [Include([name])])
    base = smallest_selection(forcing, setup.size_cap)
    if stand_in is not None:
        opening = [f"{name!r} is in the model in another form, {stand_in!r}."]
    elif base is not None:
        opening = [f"{name!r} is not in the model.", *_obstacles(setup, name, job.selected)]
    else:
        opening = []
    if base is None:
        return [*opening, *_conflict(forcing, setup.size_cap, name)]
    return [
        *opening,
        *_inherited_rules(forcing, name),
        *(_comparison(model, job, rival) for rival in _rivals(setup, forcing, base, model.size, name)),
    ]


def _conflict(forcing: LinearConstraints, size_cap: int, name: str) -> list[str]:
    """Why no model can hold the term. The last of the rules is the one that forces it in."""
    conflict = conflict_error(forcing, size_cap)
    others = " and ".join(describe(rule) for rule in conflict.rules if rule is not forcing.rules[-1])
    opening = f"No model can hold {name!r}: it is kept out by {others}, over {listing(conflict.terms)}."
    reasons = (item for part in forcing.parts if part.rule in conflict.rules for item in part.carried)
    return [opening, *dict.fromkeys(str(item) for item in reasons if item.form == name)]


def _obstacles(setup: Setup, name: str, chosen: np.ndarray) -> list[str]:
    """The rules that forbid adding the term to the chosen model as it stands."""
    design = setup.design
    pairs = paired_with(setup, chosen)
    if name in pairs:
        rival, correlation = pairs[name]
        return [
            f"The pair rule keeps it out: it correlates at {correlation:.2f} with {rival!r}, which is in, and the "
            f"limit is {setup.options.max_correlation:g} (--max-correlation)."
        ]
    joined = chosen | design.mask_of([name])
    any_size = Problem(setup.constraints, len(design.columns), LeastSquares())
    broken = [
        part.rule
        for part in setup.constraints.parts
        if replace(any_size, constraints=setup.constraints.of([part])).evaluate(joined) is None
    ]
    return [f"Adding it would break {' and '.join(map(describe, broken))}."] if broken else []


def _inherited_rules(constraints: LinearConstraints, name: str) -> list[str]:
    return [
        f"As a form of {item.plain!r}, it is held to {describe(part.rule)}."
        for part in constraints.parts
        for item in part.carried
        if item.form == name
    ]


def _rivals(setup: Setup, forcing: LinearConstraints, base: np.ndarray, size: int, name: str) -> list[np.ndarray]:
    """The best selections that hold the term: one of the model's `size`, and one with room to add the term."""
    smallest = int(setup.design.widths @ base)
    largest = min(max(size + setup.design.term(name).width, smallest), setup.size_cap)
    search = LocalSearch(forcing, search_of(setup).quadratic)
    path = search.path(np.zeros(1), largest, base, focus=largest)
    sizes = (max(min(size, largest), smallest), largest)
    return list(distinct_selections(path.selected[0, path.place(limit)] for limit in sizes))


def _comparison(model: Model, job: Job, selected: np.ndarray) -> str:
    """How a rival compares with the model on the fitting rows and on any test rows, and why it lost."""
    setup = job.setup
    reporting, measure, test = setup.loss.reporting, model.wording.measure, setup.split.test
    inspection = Inspector(setup).inspect(selected)
    design, rival = inspection.refit.problem.design, inspection.refit.solution
    r2 = reporting.measures(*job.checked)["r2"]
    rival_r2 = reporting.measures(design, rival.fit)["r2"]
    sentence = (
        f"The best model of {count(rival.size, 'column')} found that holds it has "
        f"{listing(design.names_of(selected), 40)}: {measure} {rival_r2:z.4f} against {r2:z.4f} ({rival_r2 - r2:+.4f})"
    )
    if len(test):
        sentence += " on the fitting rows"
        rival_test_r2 = reporting.explained(setup.problem.design, test, rival.fit.forecast(design, test))
        if model.test_r2 is not None and rival_test_r2 is not None:
            sentence += f", test {measure} {rival_test_r2:.4f} against {model.test_r2:.4f}"
    if inspection.failure is not None:
        return f"{sentence}. It fails a check: {inspection.failure.reason}."
    if rival.size > model.size:
        return f"{sentence}. It passes the checks, but does not gain enough to be worth its extra size."
    return f"{sentence}. It passes the checks, but fits {'worse' if rival_r2 < r2 else 'too little better to win'}."
