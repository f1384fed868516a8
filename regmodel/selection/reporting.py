"""From the finalists to their Models, with coefficients from every row."""

from collections.abc import Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from regmodel.backends.check import Verdict
from regmodel.constraints.significance import p_values
from regmodel.design.scaling import Design
from regmodel.factory.checks import Checker
from regmodel.factory.rules import rescaled_to
from regmodel.inference.covariance import ErrorModel
from regmodel.inference.estimates import Confirmation
from regmodel.model.candidate import Candidate, Failure
from regmodel.model.constraint import defines, describe
from regmodel.model.linear_constraints import LinearConstraints
from regmodel.model.loss import Refit
from regmodel.model.problem import Problem
from regmodel.results.assembly import (
    assemble,
    collinearity,
    deferred_estimates,
    estimator,
    row_labels,
    timed_out_notes,
    vif_notes,
)
from regmodel.results.curve_steps import Ranges
from regmodel.results.model import Model
from regmodel.selection.assessment import Assessment
from regmodel.selection.chooser import Chooser
from regmodel.selection.decision import Decision
from regmodel.selection.error_model import for_the_last_refit
from regmodel.selection.forced import exemption_notes
from regmodel.selection.ranking import Finalist
from regmodel.selection.setup import Setup
from regmodel.selection.unseen import Unseen, class_scores


class Reported(NamedTuple):
    """A finalist's model, the fit whose coefficients it has, and its predictions of any test rows."""

    model: Model
    shown: Refit
    unseen: Unseen | None


def reported(chooser: Chooser, decision: Decision) -> list[Reported]:
    """One for each finalist, best first."""
    setup, finalists = decision.setup, decision.finalists
    rows = np.arange(len(setup.sample.y)) if chooser.refits_on_every_row else setup.split.fitting
    wholes: list[Problem | None] = [None] * len(finalists)
    if setup.options.refit and ErrorModel.whitens(setup.sample):  # each model's errors are its own, and not the pilot's
        wholes = [_last_refit(setup, rows, finalist.selected) for finalist in finalists]
    elif setup.options.refit and len(rows) > len(setup.split.fitting):
        wholes = [_last_refit(setup, rows, np.any([each.selected for each in finalists], axis=0))] * len(finalists)
    return [_report(chooser, decision, finalist, whole) for finalist, whole in zip(finalists, wholes, strict=True)]


def validated(
    chooser: Chooser, decision: Decision, models: Sequence[Model], assessment: Assessment | None
) -> list[Model]:
    """The models with what validation has found, unless that would flatter them."""
    if assessment is None or assessment.is_optimistic:
        return list(models)
    best = replace(models[0], validation_r2=assessment.r2)
    if not len(decision.setup.split.test):
        best = replace(best, **class_scores(decision.setup.sample, assessment.unseen))
    others = (
        replace(model, validation_r2=chooser.runner_up_r2(decision.choice, finalist))
        for model, finalist in zip(models[1:], decision.finalists[1:], strict=True)
    )
    return [best, *others]


def _report(chooser: Chooser, decision: Decision, finalist: Finalist, whole: Problem | None) -> Reported:
    """`whole` is the problem of a last refit, if that has more rows or another model of the errors.

    A finalist has up to three fits. The checks saw `refit`. The test rows score `tested`, which is the same unless
    the user asked for the penalised coefficients. The model has the coefficients of `shown`.
    """
    setup = decision.setup
    inspection = decision.inspector.inspect(finalist.selected)
    refit = inspection.refit
    problem = decision.choice.grid.problem(finalist.cell)
    verdict = _verdict(decision, finalist, refit)
    tested = refit if setup.reports_the_refit(problem.gamma) else Refit(problem, verdict.solution, refit.outliers)
    shown, refit_notes = (tested, []) if whole is None else _refitted(whole, refit)
    notes = (
        *verdict.notes,
        *exemption_notes(inspection.candidate, setup.options),
        *vif_notes(tested.problem, tested.solution),
        *refit_notes,
    )
    unseen = test_r2 = None
    if len(setup.split.test):
        unseen = Unseen(setup.split.test, tested.solution.fit.forecast(tested.problem.design, setup.split.test))
        test_r2 = setup.loss.reporting.explained(setup.problem.design, unseen.rows, unseen.fitted)
    model = assemble(
        problem,
        replace(verdict, notes=notes),
        shown.problem,
        shown.solution,
        setup.dependence,
        **collinearity(tested.problem, tested.solution),
        **class_scores(setup.sample, unseen),
        rules=tuple(describe(rule) for rule in setup.constraints.rules if setup.option_for(rule) != "time"),
        cuts=_described_cuts(chooser.failures_to_list(decision, refit)),
        significance=p_values(inspection.candidate),
        test_r2=test_r2,
        outliers=row_labels(setup.sample, shown.outliers),
        fitting_rows=len(setup.split.fitting) if shown.problem.design.n > tested.problem.design.n else None,
        unseen=setup.options.unseen,
    )
    if len(setup.split.test):
        model = replace(model, confirmation=_confirmation(setup, tested, model.ranges))
    return Reported(model, shown, unseen)


def _confirmation(setup: Setup, tested: Refit, ranges: Ranges) -> Confirmation:
    """The same columns, fitted on the test rows that are no outliers."""
    rows = setup.split.test[~tested.outliers[setup.split.test]]
    estimate = estimator(setup.loss.reporting, rows, setup.dependence)
    estimates, curve_estimates = deferred_estimates(estimate, setup.sample, tested.solution, ranges)
    return Confirmation(len(rows), estimates, curve_estimates, setup.dependence.are_apart(setup.sample, setup.split))


def _described_cuts(failures: Sequence[Failure]) -> tuple[str, ...]:
    return tuple(f"{describe(cut)}: {failure.reason}" for failure in dict.fromkeys(failures) for cut in failure.cuts)


def _verdict(decision: Decision, finalist: Finalist, refit: Refit) -> Verdict:
    """That of the finalist's cell, with the finalist's own most accurate fit."""
    grid = decision.choice.grid
    problem = grid.problem(finalist.cell)
    verdict = grid.verdicts.get(finalist.cell)
    if verdict is None or finalist.is_swap:
        point = grid.search.fit(finalist.selected, problem.k, 0.0)
        verdict = Verdict(point.solving(problem), verdict.bound if verdict else None)
    refit_solves_the_cell = refit.problem.loss is problem.loss and not problem.gamma
    solution = refit.solution if refit_solves_the_cell else problem.polish(verdict.solution)
    bound = None if verdict.bound is None else min(verdict.bound, solution.objective)
    notes = (*verdict.notes, *timed_out_notes(refit.problem.constraints))
    return replace(verdict, solution=solution, bound=bound, interrupted=decision.interrupted, notes=notes)


def _last_refit(setup: Setup, rows: np.ndarray, used: np.ndarray) -> Problem:
    """The problem of the last refit, under the user's rules and checks.

    Only the `used` terms are kept, which saves a large Gram matrix, unless a rule or a check may read the others.
    """
    sample, loss = setup.sample, setup.loss
    if sample.found and len(rows) > len(setup.split.fitting):
        sample = sample.replacing([term.reaching(sample.table, setup.split.fitting) for term in sample.terms])
    sample, loss = for_the_last_refit(sample, rows, used, setup.dependence, loss, setup.options)
    trusted = loss.trimming.trusted(rows)
    checks = [rule for rule in setup.options.constraints if defines(rule, "check")]
    if checks or setup.constraints.side_parts:
        design = Design(sample, trusted)
        constraints = rescaled_to(setup.constraints, design)
    else:
        design = Design(sample.keeping(used), trusted)
        constraints = LinearConstraints(design, ())
    if len(trusted) < len(rows):
        constraints = constraints.measuring(design.measuring(rows))
    problem = Problem(constraints, len(design.columns), loss=loss, l2=setup.options.l2)
    return replace(problem, checker=Checker(problem, checks, setup.dependence))


def _refitted(whole: Problem, refit: Refit) -> tuple[Refit, list[str]]:
    """The same terms on every row. If a rule or a check forbids that, the refit as it is, and a note."""
    assert whole.checker is not None
    selected = whole.design.mask_of(refit.problem.design.names_of(refit.solution.z))
    # Rules that read the data are built again on these rows, and may no longer allow the terms.
    if whole.constraints.side_parts and whole.evaluate_in_time(selected) is None:
        reason = "the rules allow these terms no coefficients"
    else:
        found = whole.loss.refit(whole, selected)
        failure = whole.checker.failure(Candidate(found.problem, found.solution, whole.checker))
        if failure is None:
            return found, []
        reason = f"{describe(failure.rule)} fails: {failure.reason}"
    if whole.design.n <= refit.problem.design.n:
        return refit, []
    return refit, [f"The coefficients come from the fitting rows alone, since with the test rows {reason}."]
