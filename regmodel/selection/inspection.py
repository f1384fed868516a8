"""The checks of a fit's leading models, each on the refit that would be reported."""

from dataclasses import replace
from typing import NamedTuple

import numpy as np

from regmodel.constraints.candidate import Candidate
from regmodel.design.families import needed_parents
from regmodel.factory.checks import Checker, Failure
from regmodel.factory.problem import Problem
from regmodel.inference.bootstrap import usual_p_values
from regmodel.inference.conditioning import units_of
from regmodel.losses.base import Refit
from regmodel.selection.setup import Setup

# Rows times squared columns, over all failures that name suspects: about a tenth of a second.
_MOST_WASTED_WORK = 6e8
# A choice by evidence checks in every fold. From this much work a test is screened, and three may fail.
_COSTLY_TEST = 1e7


class Inspection(NamedTuple):
    refit: Refit
    candidate: Candidate
    failure: Failure | None


class Inspector:
    """Checks each selection once."""

    def __init__(self, setup: Setup) -> None:
        self._problem = replace(setup.problem, k=len(setup.design.columns))
        self.checker = Checker(setup.problem, setup.checks, setup.dependence)
        self._shows_cells = not setup.options.refit
        self._done: dict[bytes, Inspection] = {}
        self._wasted_work, self._allowance = 0.0, _COSTLY_TEST * 3 if setup.uses_evidence else _MOST_WASTED_WORK
        self._alpha = setup.options.alpha if setup.uses_evidence else None
        #: The terms that failed tests, or the screen, have pointed to.
        self.suspected = np.zeros(len(setup.design.terms), bool)

    @property
    def must_economise(self) -> bool:
        """Whether failed tests have cost enough that candidates like them should be passed over."""
        return self._wasted_work > self._allowance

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
        if (failure := ban or self.inspect(selected).failure) or not (self._shows_cells and cell and cell.checker):
            return failure
        return cell.failure(shown) if (shown := cell.evaluate(selected)) else None

    def inspect(self, selected: np.ndarray) -> Inspection:
        if not self.has_seen(selected):
            refit = self._problem.loss.refit(self._problem, selected.copy())
            failure = self.checker.failure(candidate := Candidate(refit.problem, refit.solution, self.checker))
            self._done[selected.tobytes()] = Inspection(refit, candidate, failure)
            if failure and failure.suspects:
                self._wasted_work += refit.problem.design.n * refit.solution.size**2
                self.suspected |= refit.problem.design.mask_of(failure.suspects)
        return self._done[selected.tobytes()]

    def passes_over(self, selected: np.ndarray) -> bool:
        """Whether a selection is not worth a costly test, since it holds a term that is known to be weak."""
        is_sparing = self._alpha is not None and self.must_economise
        return is_sparing and not self.has_seen(selected) and bool((selected & self.suspected).any())

    def screen(self, selected: np.ndarray) -> tuple[str, ...]:
        """Where a test would be costly, the terms that fail the usual F test, worst first. That needs no rows."""
        design, columns = self._problem.design, self._problem.design.columns_of(selected)
        if self._alpha is None or design.n * len(columns) ** 2 < _COSTLY_TEST or self.has_seen(selected):
            return ()
        units = units_of(design, selected, self._problem.constraints.groups)
        needed = needed_parents([design.terms[term] for term in selected.nonzero()[0]])
        p_values = usual_p_values(design, columns, units).tolist()
        ranked = sorted(zip(p_values, (unit.terms for unit in units), strict=True), reverse=True)
        weak = tuple(
            terms[0]
            for p, terms in ranked
            if p > self._alpha and needed.isdisjoint(terms) and not self.checker.is_forced(terms[0])
        )
        self.suspected |= design.mask_of(weak)
        self._wasted_work += self._allowance * 2 * bool(weak)
        return weak

    def surplus(self, selected: np.ndarray, failure: Failure) -> int:
        """The columns that would go with a failure's suspects."""
        units = self.inspect(selected).candidate.units if failure.suspects else ()
        return sum(len(unit.columns) for unit in units if not set(unit.terms).isdisjoint(failure.suspects))
