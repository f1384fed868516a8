"""Asks the rules' checks about a solution, and turns a violation into cuts."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from regmodel.constraints.base import Constraint
from regmodel.constraints.candidate import Candidate
from regmodel.constraints.cuts import Cut
from regmodel.constraints.expertise import Exclude
from regmodel.design.terms import every_form
from regmodel.factory.feasibility import feasible_selection
from regmodel.factory.problem import Problem
from regmodel.factory.term_constraints import IN
from regmodel.inference.dependence import Dependence


@dataclass(frozen=True)
class Failure:
    """A rule's violation. One of its `cuts` bans the selection that failed."""

    rule: Constraint
    reason: str
    cuts: tuple[Cut, ...]
    suspects: tuple[str, ...] = ()

    @property
    def bans_supersets(self) -> bool:
        return any(cut.supersets for cut in self.cuts)


class Checker:
    """Asks `rules` in order. `problem` says which terms are forced in."""

    def __init__(self, problem: Problem, rules: Sequence[Constraint], dependence: Dependence) -> None:
        self.rules, self.dependence, self._problem = tuple(rules), dependence, problem
        self._forced: dict[str, bool] = {}
        self._banned: list[tuple[np.ndarray, Failure]] = []

    def ban_on(self, selected: np.ndarray) -> Failure | None:
        """An earlier failure whose ban on supersets covers this selection, which then needs no fit."""
        return next((failure for terms, failure in self._banned if selected[terms].all()), None)

    def failure(self, candidate: Candidate) -> Failure | None:
        for rule in self.rules:
            if (violation := rule.check(candidate)) is not None:
                cuts = tuple(violation.cuts) or (Cut(candidate.terms),)
                failure = Failure(rule, violation.reason, cuts, tuple(violation.suspects))
                self._banned += [(candidate.design.mask_of(list(cut.terms)), failure) for cut in cuts if cut.supersets]
                return failure
        return None

    @cached_property
    def _implied(self) -> np.ndarray | None:
        """None if the rules force nothing in."""
        problem = self._problem
        is_free = Problem(problem.constraints, 0).evaluate(np.zeros(len(problem.design.terms))) is not None
        return None if is_free else problem.constraints.implied()

    def is_implied(self, name: str) -> bool:
        """Whether propagation shows that every model holds the term."""
        return self._implied is not None and self._implied[self._problem.design.sample.term_position[name]] == IN

    def is_forced(self, name: str) -> bool:
        """Whether every model holds the term's column, in some form. Past propagation that takes a solve."""
        if self._implied is None or self.is_implied(name):
            return self._implied is not None
        if name not in self._forced:
            without = self._problem.constraints.adding([Exclude(every_form(self._problem.design.terms, name))])
            self._forced[name] = feasible_selection(without, self._problem.k) is None
        return self._forced[name]
