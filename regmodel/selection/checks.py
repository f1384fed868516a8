"""The checks of a candidate, on its unpenalised refit, and the cut that follows a failure."""

from dataclasses import dataclass

import numpy as np

from regmodel.backends.highs.feasibility import feasible_selection
from regmodel.constraints.cuts import Cut
from regmodel.constraints.expertise import Exclude
from regmodel.design.terms import every_form
from regmodel.errors import listing
from regmodel.factory.problem import Problem, Solution
from regmodel.factory.rows import Rows
from regmodel.factory.selection_rows import IN
from regmodel.inference.bootstrap import Bootstrap
from regmodel.inference.conditioning import Unit, condition_number, units_of
from regmodel.search.conflicts import minimal_subset
from regmodel.selection.method import Method
from regmodel.selection.options import FitOptions

CONDITIONING, SIGNIFICANCE = "max_condition", "alpha"


@dataclass(frozen=True)
class Failure:
    """`option` is the limit that was missed, and `reason` has the measured value."""

    option: str
    reason: str
    cut: Cut


@dataclass(frozen=True, eq=False)
class Check:
    """`refit` solves `problem`, whose design holds the rows that were checked. A forced term's p-value is None."""

    problem: Problem
    refit: Solution
    p_values: dict[str, float | None]
    failure: Failure | None


class Checker:
    def __init__(self, rows: Rows, largest: int, method: Method, options: FitOptions) -> None:
        self._rows, self._largest, self._method, self._options = rows, largest, method, options
        self._bootstrap = Bootstrap(options.bootstrap, options.alpha or 0.05, options.random_state)
        self._implied = rows.implied()
        self._anything_forced = Problem(rows, 0).evaluate(np.zeros(len(rows.design.terms))) is None
        self._forced: dict[str, bool] = {}
        self._checks: dict[bytes, Check] = {}

    @property
    def failures(self) -> list[Failure]:
        return [check.failure for check in self._checks.values() if check.failure is not None]

    def known(self, selected: np.ndarray) -> Check | None:
        return self._checks.get(selected.tobytes())

    def check(self, selected: np.ndarray) -> Check:
        key = selected.tobytes()
        if key not in self._checks:
            self._checks[key] = self._run(selected.copy())
        return self._checks[key]

    def _run(self, selected: np.ndarray) -> Check:
        problem, refit = self._method.refit(self._rows, selected)
        design, options = problem.design, self._options
        units = units_of(design, selected, self._rows.groups)
        p_values: dict[str, float | None] = {}
        failure = self._ill_conditioned(problem, units)
        if failure is None and options.alpha is not None:
            for unit, p_value in zip(units, self._bootstrap.p_values(design, refit, units), strict=True):
                p_values |= dict.fromkeys(unit.terms, None if self._is_forced(unit.terms[0], p_value) else p_value)
            worst = max(p_values, key=lambda name: p_values[name] or 0.0, default=None)
            if worst is not None and (p_values[worst] or 0.0) > options.alpha:
                reason = f"{worst!r} is not significant (p = {p_values[worst]:.3g}, above {options.alpha:g})"
                # Another column can cure insignificance, so only this very set is banned.
                failure = Failure(SIGNIFICANCE, reason, Cut(design.names_of(selected)))
        return Check(problem, refit, p_values, failure)

    def _ill_conditioned(self, problem: Problem, units: list[Unit]) -> Failure | None:
        design, limit = problem.design, self._options.max_condition
        if limit is None or condition_number(design, units) <= limit:
            return None
        bad = minimal_subset(units, lambda kept: condition_number(design, kept) > limit)
        names = [name for unit in bad for name in unit.terms]
        reason = (
            f"{listing(names, 12)} have a condition number of {condition_number(design, bad):.3g} (above {limit:g})"
        )
        return Failure(CONDITIONING, reason, Cut(names, supersets=True))

    def _is_forced(self, name: str, p_value: float) -> bool:
        """Whether every model holds the term. Past propagation that takes a solve, so only a failing term gets one."""
        if not self._anything_forced:
            return False
        if self._implied is not None and self._implied[self._rows.design.sample.term_position[name]] == IN:
            return True
        if name not in self._forced and p_value > (self._options.alpha or 0.0):
            # A rule may force a column and leave its form open.
            without = self._rows.adding([Exclude(every_form(self._rows.design.terms, name))])
            self._forced[name] = feasible_selection(without, self._largest) is None
        return p_value > (self._options.alpha or 0.0) and self._forced[name]
