"""The checks of a fit's leading models, each on the refit that would be reported."""

from dataclasses import replace
from typing import NamedTuple

import numpy as np

from regmodel.design.relations import needed_parents
from regmodel.effort import COSTLY_TEST_WORK, FAILED_TEST_WORK
from regmodel.factory.checks import Checker
from regmodel.inference.bootstrap import usual_p_values
from regmodel.inference.conditioning import units_of
from regmodel.model.candidate import Candidate, Failure
from regmodel.model.loss import Refit
from regmodel.model.problem import Problem
from regmodel.selection.setup import Setup


class Inspection(NamedTuple):
    refit: Refit
    candidate: Candidate
    failure: Failure | None


class Inspector:
    """Checks each selection once, and counts the work of the tests of significance that fail."""

    def __init__(self, setup: Setup, budget: float = FAILED_TEST_WORK) -> None:
        self.checker = Checker(setup.problem, setup.checks, setup.dependence)
        self._problem = replace(setup.problem, k=len(setup.design.columns))
        self._reports_penalised_fits = not setup.options.refit
        self._done: dict[bytes, Inspection] = {}
        self._work_left = budget
        # The terms that were found to be weak in some model.
        self._is_weak = np.zeros(len(setup.design.terms), bool)

    @property
    def is_over_budget(self) -> bool:
        """Whether failed tests have cost so much that models like them should go unchecked."""
        return self._work_left < 0

    @property
    def failures(self) -> dict[bytes, Failure]:
        return {key: done.failure for key, done in self._done.items() if done.failure is not None}

    def best_failure(self) -> Inspection | None:
        """Of those that failed, the one that fits best."""
        failed = (done for done in self._done.values() if done.failure)
        return min(failed, key=lambda done: done.refit.solution.objective, default=None)

    def failures_better_than(self, refit: Refit) -> list[Failure]:
        """Those of the selections that are no larger than the refit's and fit better."""
        return [
            done.failure
            for done in self._done.values()
            if done.failure
            and done.refit.solution.size <= refit.solution.size
            and done.refit.solution.objective < refit.solution.objective
        ]

    def has_seen(self, selected: np.ndarray) -> bool:
        return selected.tobytes() in self._done

    def failure(self, selected: np.ndarray, cell: Problem | None = None) -> Failure | None:
        """Why a selection fails. If it would be reported with its cell's coefficients, those must pass too."""
        ban = None if self.has_seen(selected) else self.checker.ban_on(selected)
        failure = ban or self.inspect(selected).failure
        if failure or not (self._reports_penalised_fits and cell and cell.checker):
            return failure
        penalised = cell.evaluate(selected)
        return cell.failure(penalised) if penalised else None

    def inspect(self, selected: np.ndarray) -> Inspection:
        if not self.has_seen(selected):
            refit = self._problem.loss.refit(self._problem, selected.copy())
            candidate = Candidate(refit.problem, refit.solution, self.checker)
            failure = self.checker.failure(candidate)
            self._done[selected.tobytes()] = Inspection(refit, candidate, failure)
            if failure and failure.suspects:
                self._work_left -= refit.problem.design.n * refit.solution.size**2
                self._is_weak |= refit.problem.design.mask_of(failure.suspects)
        return self._done[selected.tobytes()]

    def suspect_columns(self, selected: np.ndarray, failure: Failure) -> int:
        """How many columns the terms that a failure blames have."""
        units = self.inspect(selected).candidate.units
        return sum(len(unit.columns) for unit in units if not set(unit.terms).isdisjoint(failure.suspects))

    def screen(self, selected: np.ndarray) -> tuple[str, ...]:
        """The terms that a cheap test shows to be weak, worst first. This inspector has no such test."""
        return ()

    def skips(self, selected: np.ndarray) -> bool:
        """Whether a selection is so likely to fail that it is not worth its check."""
        return False


class ScreeningInspector(Inspector):
    """For a choice that is repeated in every fold, and so must spend less on tests that fail.

    Before a costly bootstrap it tries the usual F test, which reads only the Gram matrix.
    """

    def __init__(self, setup: Setup) -> None:
        super().__init__(setup, 3 * COSTLY_TEST_WORK)
        self._alpha = setup.options.alpha

    def screen(self, selected: np.ndarray) -> tuple[str, ...]:
        design = self._problem.design
        columns = design.columns_of(selected)
        if self._alpha is None or design.n * len(columns) ** 2 < COSTLY_TEST_WORK or self.has_seen(selected):
            return ()
        units = units_of(design, selected, self._problem.constraints.groups)
        parents = needed_parents([design.terms[term] for term in selected.nonzero()[0]])
        p_values = usual_p_values(design, columns, units).tolist()
        worst_first = sorted(zip(p_values, (unit.terms for unit in units), strict=True), reverse=True)
        weak = tuple(
            terms[0]
            for p_value, terms in worst_first
            if p_value > self._alpha and parents.isdisjoint(terms) and not self.checker.is_forced(terms[0])
        )
        if weak:
            self._is_weak |= design.mask_of(weak)
            self._work_left = -np.inf  # the models around this one are as costly, and as likely to fail
        return weak

    def skips(self, selected: np.ndarray) -> bool:
        if self._alpha is None or not self.is_over_budget or self.has_seen(selected):
            return False
        return bool((selected & self._is_weak).any())
