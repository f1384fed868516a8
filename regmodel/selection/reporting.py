"""From a finalist to its Model."""

from dataclasses import replace

from regmodel.backends.check import Verdict
from regmodel.constraints.base import describe
from regmodel.constraints.significance import p_values
from regmodel.design.scaling import Design
from regmodel.inference.intervals import confirm
from regmodel.losses.fit import Fit
from regmodel.results.assembly import assemble, binding_rules, hurried_notes, row_labels
from regmodel.results.model import Model
from regmodel.selection.inspection import Inspection
from regmodel.selection.ranking import Choice, Finalist
from regmodel.selection.setup import Setup


def model_of(setup: Setup, choice: Choice, finalist: Finalist, inspection: Inspection, interrupted: bool) -> Model:
    grid, refit, test = choice.grid, inspection.refit, setup.split.test
    problem, verdict = grid.problem(finalist.cell), grid.verdicts.get(finalist.cell)
    if verdict is None or finalist.is_swap:
        verdict = Verdict(
            grid.search.fit(finalist.selected, problem.k, 0.0).solving(problem), verdict.bound if verdict else None
        )
    is_refit = refit.problem.loss is problem.loss and not problem.gamma
    solution = refit.solution if is_refit else problem.polish(verdict.solution)
    bound = None if verdict.bound is None else min(verdict.bound, solution.objective)
    notes = (*verdict.notes, *hurried_notes(refit.problem.constraints))
    verdict = replace(verdict, solution=solution, bound=bound, interrupted=interrupted, notes=notes)
    shown_by, shown = refit[:2] if setup.options.refit else (problem, solution)
    unflagged = test[~refit.outliers[test]]
    return assemble(
        problem,
        verdict,
        shown_by.design,
        shown,
        rules=tuple(map(describe, setup.constraints.rules)),
        binding=binding_rules(shown_by, shown),
        cuts=tuple(f"{describe(cut)}: {failure.reason}" for failure in grid.failures for cut in failure.cuts),
        validation_r2=None if finalist.is_swap else 1 - float(choice.error[finalist.cell]),
        significance=p_values(inspection.candidate),
        confirmation=confirm(setup.sample, unflagged, shown.columns, setup.dependence) if len(test) else None,
        test_r2=r2_on_test_rows(setup, shown_by.design, shown.fit),
        outliers=row_labels(setup.sample, refit.outliers),
    )


def r2_on_test_rows(setup: Setup, design: Design, fit: Fit) -> float | None:
    test = setup.split.test
    return setup.loss.explained(setup.problem.design, test, fit.predict(design, test)) if len(test) else None
