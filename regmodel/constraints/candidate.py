"""What a check is asked about, and what it answers."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import TYPE_CHECKING

import numpy as np

from regmodel.constraints.base import freeze_names
from regmodel.constraints.cuts import Cut
from regmodel.design.scaling import Design
from regmodel.errors import RegmodelError
from regmodel.inference.bootstrap import Bootstrap, Test
from regmodel.inference.conditioning import Unit, units_of

if TYPE_CHECKING:
    from regmodel.factory.checks import Checker
    from regmodel.factory.problem import Problem, Solution


@dataclass(frozen=True)
class Violation:
    """Why a model fails a check. It bans that one set of terms, and whatever its `cuts` ban.

    Parameters
    ----------
    reason : str
        What is wrong, with the measured value.
    cuts : sequence of Cut, default=()
        Wider bans, which make the search far quicker. They must ban only models that would fail.
    suspects : sequence of str, default=()
        The terms whose removal is likeliest to cure it, worst first.
    """

    reason: str
    cuts: Sequence[Cut] = ()
    suspects: Sequence[str] = ()

    def __post_init__(self) -> None:
        cuts = tuple(self.cuts) if isinstance(self.cuts, Iterable) else (self.cuts,)
        if not all(isinstance(cut, Cut) for cut in cuts):
            raise RegmodelError(
                f"A Violation's cuts must be Cut objects, such as [Cut(['a', 'b'], True)], not {cuts!r}."
            )
        object.__setattr__(self, "cuts", cuts)
        object.__setattr__(self, "reason", str(self.reason))
        freeze_names(self, "suspects")


@dataclass(frozen=True, eq=False)
class Candidate:
    """The fitted model that `Constraint.check` is asked about: see `terms`, `coef`, `intercept` and `residuals`."""

    problem: "Problem"
    solution: "Solution"
    checker: "Checker"
    _tests: dict[Bootstrap, list[Test]] = field(default_factory=dict)

    @property
    def design(self) -> Design:
        """The rows being fitted, as in `Variables.design`."""
        return self.problem.design.centred

    @cached_property
    def terms(self) -> tuple[str, ...]:
        """The names of the model's terms. "log(x)" is not "x" here."""
        return self.problem.design.names_of(self.solution.z)

    @cached_property
    def coef(self) -> dict[str, float]:
        """The coefficients by column, in the data's own units."""
        design, fit = self.problem.design, self.solution.fit
        return dict(zip((design.columns[at] for at in fit.columns), fit.in_units(design)[0].tolist(), strict=True))

    @cached_property
    def intercept(self) -> float:
        """The intercept, in the data's own units."""
        return self.solution.fit.in_units(self.problem.design)[1]

    @cached_property
    def residuals(self) -> np.ndarray:
        """y less its fitted mean, on the rows being fitted. They are in y's units, and not weighted."""
        design = self.problem.design
        return design.sample.y[design.rows] - design.sample.mean_at(
            design.rows, self.solution.fit.predict(design, design.rows)
        )

    @cached_property
    def units(self) -> list[Unit]:
        """What is tested as one: each of the model's groups, and each of its other terms."""
        return units_of(self.problem.design, self.solution.z, self.problem.constraints.groups)

    def tests(self, kind: str, alpha: float, seed: int) -> list[Test]:
        """A test of each of `units`, on the unpenalised refit, by the "wild" or the "residual" `kind` of bootstrap."""
        bootstrap = Bootstrap(self.checker.dependence, kind, alpha, seed)
        if bootstrap not in self._tests:
            problem, solution = self.problem, self.solution
            if any(problem.penalty) or not problem.loss.is_convex:
                problem, solution, _ = problem.loss.refit(replace(problem, gamma=0.0, l2=0.0), solution.z)
            self._tests[bootstrap] = problem.loss.tests(problem.design, solution.fit, self.units, bootstrap)
        return self._tests[bootstrap]
