"""The checks of a fit's leading models, each on the refit that would be reported."""

from dataclasses import replace
from typing import NamedTuple

import numpy as np

from regmodel.constraints.candidate import Candidate
from regmodel.factory.checks import Checker, Failure
from regmodel.factory.problem import Problem
from regmodel.losses.base import Refit
from regmodel.selection.setup import Setup

# Rows times squared columns, over all failures that name suspects: about a tenth of a second.
_MOST_WASTED_WORK = 6e8


class Inspection(NamedTuple):
    refit: Refit
    candidate: Candidate
    failure: Failure | None


class Inspector:
    """Checks each selection once."""

    def __init__(self, setup: Setup) -> None:
        self._problem = replace(setup.problem, k=len(setup.design.columns))
        self._checker = Checker(setup.problem, setup.checks, setup.dependence)
        self._shows_cells = not setup.options.refit
        self._done: dict[bytes, Inspection] = {}
        self._wasted_work = 0

    @property
    def must_economise(self) -> bool:
        """Whether failed tests have cost enough that candidates like them should be passed over."""
        return self._wasted_work > _MOST_WASTED_WORK

    @property
    def failures(self) -> dict[bytes, Failure]:
        return {key: done.failure for key, done in self._done.items() if done.failure is not None}

    def has_seen(self, selected: np.ndarray) -> bool:
        return selected.tobytes() in self._done

    def failure(self, selected: np.ndarray, cell: Problem | None = None) -> Failure | None:
        """Why a selection fails. If it would be reported with its cell's coefficients, those must pass too."""
        ban = None if self.has_seen(selected) else self._checker.ban_on(selected)
        if (failure := ban or self.inspect(selected).failure) or not (self._shows_cells and cell and cell.checker):
            return failure
        return cell.failure(shown) if (shown := cell.evaluate(selected)) else None

    def inspect(self, selected: np.ndarray) -> Inspection:
        if not self.has_seen(selected):
            refit = self._problem.loss.refit(self._problem, selected.copy())
            failure = self._checker.failure(candidate := Candidate(refit.problem, refit.solution, self._checker))
            self._done[selected.tobytes()] = Inspection(refit, candidate, failure)
            if failure and failure.suspects:
                self._wasted_work += refit.problem.design.n * refit.solution.size**2
        return self._done[selected.tobytes()]

    def surplus(self, selected: np.ndarray, failure: Failure) -> int:
        """The columns that would go with a failure's suspects."""
        units = self.inspect(selected).candidate.units if failure.suspects else ()
        return sum(len(unit.columns) for unit in units if not set(unit.terms).isdisjoint(failure.suspects))
