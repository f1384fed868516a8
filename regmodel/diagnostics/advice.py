"""What an analyst should know about a fit: first the cautions, which bear on whether to trust it, and then the rest.

The advice adds words to the models. It changes none of their figures.
"""

from dataclasses import replace
from typing import NamedTuple

from regmodel.design.terms import sources
from regmodel.diagnostics.computed import identity_notes
from regmodel.diagnostics.confounding import adjusted_notes
from regmodel.diagnostics.contradiction import contradiction_notes
from regmodel.diagnostics.follow_up import follow_up_notes
from regmodel.diagnostics.missing_codes import hidden_by_codes, with_code_notes
from regmodel.diagnostics.outcomes import family_notes, few_events
from regmodel.diagnostics.reliability import limit_notes, reliability_cautions, verdict_of
from regmodel.diagnostics.rule_costs import kept_out_notes, rule_costs, unfound_notes
from regmodel.diagnostics.symptoms import curvature_notes, has_heavy_tails, skew_notes
from regmodel.diagnostics.wild_values import wild_value_notes
from regmodel.diagnostics.within_between import blend_notes
from regmodel.selection.finding.scope import scope_of
from regmodel.selection.finding.vetoes import NeverFind
from regmodel.selection.outcome import Outcome
from regmodel.selection.result import FitResult


class _FromResiduals(NamedTuple):
    """What the first model's residuals and predictions show. All but `notes` are cautions."""

    contradictions: list[str]
    #: That the rows depend on one another in a way that the fit has not allowed for.
    doubts: list[str]
    #: That the target is of another family.
    family: list[str]
    cautions: list[str]
    notes: list[str]


def advised(outcome: Outcome) -> FitResult:
    """The result of a fit, with all its notes in its first model. The gravest cautions come first."""
    setup = outcome.setup
    hidden = hidden_by_codes(setup.loss, outcome.shown.problem.design, outcome.shown.solution.fit)
    best, *others = (with_code_notes(model, setup.sample.suspect_codes, hidden) for model in outcome.models)
    residuals = _FromResiduals([], [], [], [], []) if outcome.is_exact else _read_residuals(outcome)
    verdict = verdict_of(outcome)
    grave_costs, mild_costs = rule_costs(outcome)
    cautions = [
        *follow_up_notes(setup.sample, setup.dependence),
        *identity_notes(outcome.identity, best.target),
        *residuals.contradictions,
        *adjusted_notes(outcome),
        *grave_costs,
        *residuals.doubts,
        *residuals.family,
        *best.cautions,
        *filter(None, [verdict, few_events(setup.problem.design, best.size)]),
        *mild_costs,
        *reliability_cautions(outcome),
        *residuals.cautions,
    ]
    notes = [note for note in (*best.notes, *residuals.notes) if note not in cautions]
    notes += kept_out_notes(outcome)
    notes += unfound_notes(outcome)
    notes += limit_notes(outcome)
    models = [replace(best, cautions=tuple(cautions), notes=(*cautions, *notes)), *others]
    if residuals.doubts:  # so that each model's table says that its intervals may be too narrow
        models = [replace(model, rows=replace(model.rows, are_doubted=True)) for model in models]
    return FitResult.of(outcome, models, verdict)


def _read_residuals(outcome: Outcome) -> _FromResiduals:
    setup, model = outcome.setup, outcome.models[0]
    reporting = (outcome.shown.problem.loss if setup.sample.family else setup.loss).reporting
    design, fit = outcome.shown.problem.design, outcome.shown.solution.fit
    linear_design, linear_fit = reporting.linearised(design, fit)

    doubts = []
    if outcome.arguments.get("time") != "False":
        doubts = setup.dependence.doubts(linear_design, linear_fit.columns, linear_fit.residuals(linear_design))
    used, _ = sources(model.recipe)
    cautions = wild_value_notes(setup.design, linear_design, linear_fit, used)
    cautions += curvature_notes(setup, linear_design, linear_fit, used, _settled_curves(outcome))
    cautions += blend_notes(linear_design, linear_fit, setup.dependence)
    notes = reporting.notes(design, fit)
    if not setup.sample.family:
        if notes and has_heavy_tails(design, fit):  # the loss's note on outliers then matters more
            cautions += notes
        notes = [*notes, *skew_notes(design, fit)]
    return _FromResiduals(_contradictions(outcome), doubts, family_notes(design, fit), cautions, notes)


def _settled_curves(outcome: Outcome) -> set[str]:
    """The columns in which the fit has looked for a curve, or the user has banned one."""
    setup = outcome.setup
    vetoes = (rule for rule in setup.options.constraints if isinstance(rule, NeverFind))
    banned = (rule.columns_without("spline", setup.sample.table.names) for rule in vetoes)
    return set(scope_of(setup, outcome.chooser.finds_terms).splines).union(*banned)


def _contradictions(outcome: Outcome) -> list[str]:
    setup = outcome.setup
    problem, solution, outliers = outcome.decision.winner.refit
    return contradiction_notes(
        outcome.models[0],
        problem.loss if setup.sample.family else setup.loss,
        setup.dependence,
        problem.design,
        solution.fit,
        setup.split.test,
        outliers,
    )
