"""The checks of a candidate, on its unpenalised refit, and the cut that follows a failure."""

from dataclasses import dataclass

import numpy as np

from regmodel.constraints.cuts import Cut
from regmodel.constraints.expertise import Exclude
from regmodel.design.terms import every_form
from regmodel.errors import listing
from regmodel.factory.feasibility import feasible_selection
from regmodel.factory.linear import LinearConstraints
from regmodel.factory.problem import Problem, Solution
from regmodel.factory.term_constraints import IN
from regmodel.inference.bootstrap import Bootstrap
from regmodel.inference.conditioning import Conditioning, Unit, units_of
from regmodel.selection.method import Method
from regmodel.selection.options import FitOptions
from regmodel.solving.conflicts import minimal_subset

CONDITIONING, SIGNIFICANCE = "max_condition", "alpha"
# Rows times squared columns, over all failed tests: about a tenth of a second.
_MOST_WASTED_WORK = 6e8


@dataclass(frozen=True)
class Failure:
    """`option` is the limit that was missed, and `reason` has the measured value.

    `weak` names a term of each unit that looks insignificant, weakest first, and `surplus` counts their columns.
    """

    option: str
    reason: str
    cut: Cut
    weak: tuple[str, ...] = ()
    surplus: int = 0


@dataclass(frozen=True, eq=False)
class Check:
    """`refit` solves `problem`, whose design holds the rows that were checked. A forced term's p-value is None."""

    problem: Problem
    refit: Solution
    p_values: dict[str, float | None]
    failure: Failure | None


class Checker:
    def __init__(self, constraints: LinearConstraints, largest: int, method: Method, options: FitOptions) -> None:
        self._rows, self._largest, self._method, self._options = constraints, largest, method, options
        self._bootstrap = Bootstrap(options.bootstrap, options.alpha or 0.05, options.random_state)
        self._implied = constraints.implied()
        self._anything_forced = Problem(constraints, 0).evaluate(np.zeros(len(constraints.design.terms))) is None
        self._forced: dict[str, bool] = {}
        self._checks: dict[bytes, Check] = {}
        self._ill_conditioned_sets: list[tuple[np.ndarray, Failure]] = []
        self._wasted_work = 0

    @property
    def must_economise(self) -> bool:
        """Whether failed tests of significance have cost enough that candidates like them should be passed over."""
        return self._wasted_work > _MOST_WASTED_WORK

    @property
    def failures(self) -> list[Failure]:
        return [check.failure for check in self._checks.values() if check.failure is not None]

    def known(self, selected: np.ndarray) -> Check | None:
        return self._checks.get(selected.tobytes())

    def failure(self, selected: np.ndarray) -> Failure | None:
        """Why a selection fails, if it does. One that holds a set known to be ill conditioned needs no fit."""
        if selected.tobytes() not in self._checks:
            for terms, failure in self._ill_conditioned_sets:
                if selected[terms].all():
                    return failure
        return self.check(selected).failure

    def check(self, selected: np.ndarray) -> Check:
        key = selected.tobytes()
        if key not in self._checks:
            self._checks[key] = self._run(selected.copy())
        return self._checks[key]

    def _run(self, selected: np.ndarray) -> Check:
        problem, refit = self._method.refit(self._rows, selected)
        units = units_of(problem.design, selected, self._rows.groups)
        if (failure := self._ill_conditioned(problem, units)) is not None:
            self._ill_conditioned_sets.append((problem.design.mask_of(list(failure.cut.terms)), failure))
            return Check(problem, refit, {}, failure)
        if self._options.alpha is None:
            return Check(problem, refit, {}, None)
        return self._tested(problem, refit, units, self._options.alpha)

    def _tested(self, problem: Problem, refit: Solution, units: list[Unit], alpha: float) -> Check:
        """Test the weakest units first, and stop at a failure."""
        p_values: dict[str, float | None] = {name: None for unit in units for name in unit.terms}
        tests = zip(units, self._bootstrap.tests(problem.design, refit, units), strict=True)
        ranked = sorted(tests, key=lambda pair: -pair[1].limit)
        for place, (unit, test) in enumerate(ranked):
            if self._is_forced(unit.terms[0], p_value := test.p_value()):
                continue
            p_values |= dict.fromkeys(unit.terms, p_value)
            if p_value > alpha:
                self._wasted_work += problem.design.n * refit.size**2
                reason = f"{unit.terms[0]!r} is not significant (p = {p_value:.3g}, above {alpha:g})"
                rest = (other for other, test in ranked[place + 1 :] if test.limit > alpha)
                weak = [unit, *(other for other in rest if not self._is_implied(other.terms[0]))]
                names, surplus = tuple(other.terms[0] for other in weak), sum(len(other.columns) for other in weak)
                # Another column can cure insignificance, so only this very set is banned.
                failure = Failure(SIGNIFICANCE, reason, Cut(problem.design.names_of(refit.z)), names, surplus)
                return Check(problem, refit, {}, failure)
        return Check(problem, refit, p_values, None)

    def _ill_conditioned(self, problem: Problem, units: list[Unit]) -> Failure | None:
        limit, every = self._options.max_condition, range(len(units))
        if limit is None or (conditioning := Conditioning(problem.design, units)).number(every, limit) <= limit:
            return None
        bad = minimal_subset(every, lambda kept: conditioning.number(kept, limit) > limit)
        names = [name for place in bad for name in units[place].terms]
        reason = f"{listing(names, 12)} have a condition number of {conditioning.number(bad):.3g} (above {limit:g})"
        return Failure(CONDITIONING, reason, Cut(names, supersets=True))

    def _is_implied(self, name: str) -> bool:
        return self._implied is not None and self._implied[self._rows.design.sample.term_position[name]] == IN

    def _is_forced(self, name: str, p_value: float) -> bool:
        """Whether every model holds the term. Past propagation that takes a solve, so only a failing term gets one."""
        if not self._anything_forced:
            return False
        if self._is_implied(name):
            return True
        if name not in self._forced and p_value > (self._options.alpha or 0.0):
            # A rule may force a column and leave its form open.
            without = self._rows.adding([Exclude(every_form(self._rows.design.terms, name))])
            self._forced[name] = feasible_selection(without, self._largest) is None
        return p_value > (self._options.alpha or 0.0) and self._forced[name]
