"""Asks the rules' checks about a solution, and turns a violation into cuts."""

from collections.abc import Sequence
from functools import cached_property

import numpy as np

from regmodel.constraints.expertise import Exclude
from regmodel.design.relations import every_form
from regmodel.errors import RegmodelError
from regmodel.factory.building import blaming
from regmodel.factory.feasibility import feasible_selection
from regmodel.factory.rules import with_rules
from regmodel.inference.dependence import Dependence
from regmodel.losses.least_squares import LeastSquares
from regmodel.model.candidate import Candidate, Checks, Failure, Violation
from regmodel.model.constraint import Constraint
from regmodel.model.cut import Cut
from regmodel.model.problem import Problem
from regmodel.numerics.term_constraints import IN


class Checker(Checks):
    """Asks the checks of `rules` in order, and remembers the bans on supersets that they give.

    The constraints of `problem` say which terms are forced in.
    """

    def __init__(self, problem: Problem, rules: Sequence[Constraint], dependence: Dependence) -> None:
        self.problem = problem
        self.rules = tuple(rules)
        self.dependence = dependence
        self.last_failure = None
        self._is_forced: dict[str, bool] = {}
        # Sets of terms that no model may hold, as the bits of an integer, each with the failure that banned it.
        self._banned: dict[int, Failure] = {}

    def anew(self) -> "Checker":
        return Checker(self.problem, self.rules, self.dependence)

    def ban_on(self, selected: np.ndarray) -> Failure | None:
        if not self._banned:
            return None
        absent = ~_bits(selected)
        for terms, failure in self._banned.items():
            if not terms & absent:
                return failure
        return None

    def failure(self, candidate: Candidate) -> Failure | None:
        for rule in self.rules:
            with blaming(rule, "check"):
                violation = rule.check(candidate)
                if violation is None:
                    continue
                failure = _as_failure(rule, violation, candidate)
            for cut in failure.cuts:
                if cut.supersets:
                    banned = candidate.problem.design.mask_of(list(cut.terms))
                    self._banned.setdefault(_bits(banned), failure)
            self.last_failure = failure
            return failure
        return None

    @cached_property
    def _implied(self) -> np.ndarray | None:
        """Each term's state (FREE, OUT or IN) by propagation. None if the rules allow the model with no terms."""
        constraints = self.problem.constraints
        no_terms = np.zeros(len(constraints.design.terms))
        if Problem(constraints, 0, LeastSquares()).evaluate(no_terms) is not None:
            return None
        return constraints.implied()

    def is_implied(self, name: str) -> bool:
        return self._implied is not None and self._implied[self.problem.design.sample.term_position[name]] == IN

    def is_forced(self, name: str) -> bool:
        if self._implied is None:
            return False
        if self.is_implied(name):
            return True
        if name not in self._is_forced:
            forms = every_form(self.problem.design.terms, name)
            without = with_rules(self.problem.constraints, [Exclude(forms)])
            self._is_forced[name] = feasible_selection(without, self.problem.k) is None
        return self._is_forced[name]


def _bits(selected: np.ndarray) -> int:
    """A selection as the bits of one integer, so that a test for a subset is a single operation."""
    return int.from_bytes(np.packbits(selected).tobytes())


def _as_failure(rule: Constraint, violation: Violation, candidate: Candidate) -> Failure:
    """Check what a rule returned, put its names in the design's spelling, and make sure that it bans the candidate."""
    if not isinstance(violation, Violation):
        raise RegmodelError(
            f"check() returns {violation!r}. Return a Violation('why') if a model fails, and else None."
        )
    design = candidate.problem.design

    def own_names(names: Sequence[str]) -> tuple[str, ...]:
        return tuple(design.term(name).name for name in names)  # raises for an unknown name

    cuts = [Cut(own_names(cut.terms), cut.supersets, own_names(cut.ignoring)) for cut in violation.cuts]
    if not any(cut.bans(candidate.terms) for cut in cuts):
        cuts.append(Cut(candidate.terms))
    return Failure(rule, violation.reason, tuple(cuts), own_names(violation.suspects))
