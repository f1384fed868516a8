"""What a check is asked about, and what it answers."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import TYPE_CHECKING

from regmodel.constraints.cuts import Cut
from regmodel.design.scaling import Design
from regmodel.inference.bootstrap import Bootstrap, Test
from regmodel.inference.conditioning import Unit, units_of

if TYPE_CHECKING:
    from regmodel.factory.checks import Checker
    from regmodel.factory.problem import Problem, Solution


@dataclass(frozen=True)
class Violation:
    """`reason` has the measured value. `suspects` are the terms whose removal is likeliest to cure it, worst first."""

    reason: str
    cuts: Sequence[Cut] = ()
    suspects: Sequence[str] = ()


@dataclass(frozen=True, eq=False)
class Candidate:
    problem: "Problem"
    solution: "Solution"
    checker: "Checker"
    _tests: dict[Bootstrap, list[Test]] = field(default_factory=dict)

    @property
    def design(self) -> Design:
        return self.problem.design

    @cached_property
    def terms(self) -> tuple[str, ...]:
        return self.design.names_of(self.solution.z)

    @cached_property
    def units(self) -> list[Unit]:
        return units_of(self.design, self.solution.z, self.problem.constraints.groups)

    def tests(self, kind: str, alpha: float, seed: int) -> list[Test]:
        """A test of each unit, on the unpenalised refit."""
        bootstrap = Bootstrap(self.checker.dependence, kind, alpha, seed)
        if bootstrap not in self._tests:
            problem, solution = self.problem, self.solution
            if problem.gamma or not problem.loss.is_convex:
                problem, solution, _ = problem.loss.refit(replace(problem, gamma=0.0), solution.z)
            self._tests[bootstrap] = problem.loss.tests(problem.design, solution.fit, self.units, bootstrap)
        return self._tests[bootstrap]
