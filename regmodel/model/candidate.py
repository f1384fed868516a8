"""What a check is asked about, and what it answers."""

from abc import ABC, abstractmethod
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import TYPE_CHECKING

import numpy as np

from regmodel.design.scaling import Design
from regmodel.errors import RegmodelError
from regmodel.inference.bootstrap import Bootstrap, Test
from regmodel.inference.conditioning import Unit, units_of
from regmodel.inference.dependence import Dependence
from regmodel.model.constraint import Constraint, freeze_names
from regmodel.model.cut import Cut

if TYPE_CHECKING:
    from regmodel.model.problem import Problem, Solution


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


@dataclass(frozen=True)
class Failure:
    """A `Violation` with the rule that gave it. At least one of its `cuts` bans the selection that failed."""

    rule: Constraint
    reason: str
    cuts: tuple[Cut, ...]
    suspects: tuple[str, ...] = ()

    @property
    def bans_supersets(self) -> bool:
        """Whether some cut also bans larger models."""
        return any(cut.supersets for cut in self.cuts)


class Checks(ABC):
    """The checks of a problem's rules. This is the interface of `factory.checks.Checker`, which is in a later layer."""

    #: The rules whose `check` is asked, in order.
    rules: tuple[Constraint, ...]
    #: How the rows depend on one another, which the tests of significance allow for.
    dependence: Dependence
    #: The problem whose rules say which terms are forced in.
    problem: "Problem"
    #: The most recent failure, which can explain why no model passed.
    last_failure: Failure | None

    @abstractmethod
    def anew(self) -> "Checks":
        """The same checks, with no memory of earlier failures."""

    @abstractmethod
    def ban_on(self, selected: np.ndarray) -> Failure | None:
        """An earlier failure whose ban on supersets covers this selection, which then needs no fit."""

    @abstractmethod
    def failure(self, candidate: "Candidate") -> Failure | None:
        """Ask the checks in order. Return the failure of the first that the candidate fails, or None."""

    @abstractmethod
    def is_implied(self, name: str) -> bool:
        """Whether every model holds the term, as far as the rules show without a solve. This is quick."""

    @abstractmethod
    def is_forced(self, name: str) -> bool:
        """Whether every model holds the term's column, in some form. This is exact, and can take a solve."""


@dataclass(frozen=True, eq=False)
class Candidate:
    """The fitted model that `Constraint.check` is asked about.

    Most checks need only its `terms`, `coef`, `intercept`, `residuals` and `design`.

    Attributes
    ----------
    problem : Problem
        The problem that is being solved.
    solution : Solution
        The model's selection of terms and its scaled coefficients.
    checker : Checks
        All the problem's checks. It also knows which terms the rules force in.
    """

    problem: "Problem"
    solution: "Solution"
    checker: Checks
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
        design = self.problem.design
        names = [design.columns[column] for column in self.solution.columns]
        slopes, _ = self.solution.fit.in_units(design)
        return dict(zip(names, slopes.tolist(), strict=True))

    @cached_property
    def intercept(self) -> float:
        """The intercept, in the data's own units."""
        _, intercept = self.solution.fit.in_units(self.problem.design)
        return intercept

    @cached_property
    def residuals(self) -> np.ndarray:
        """y less its fitted mean, on the rows being fitted. They are in y's units, and not weighted."""
        design = self.problem.design
        prediction = self.solution.fit.forecast(design, design.rows)
        return design.sample.y[design.rows] - design.sample.mean_at(design.rows, prediction)

    @cached_property
    def units(self) -> list[Unit]:
        """What the tests of significance test: each group of the model as a whole, and each of its other terms."""
        return units_of(self.problem.design, self.solution.z, self.problem.constraints.groups)

    def tests(self, kind: str, alpha: float, seed: int) -> list[Test]:
        """Test the significance of each of `units`, on a fit without a penalty. The results are remembered.

        Parameters
        ----------
        kind : {"wild", "residual"}
            The kind of bootstrap.
        alpha : float
            The level of the tests.
        seed : int
            The seed of the bootstrap.
        """
        bootstrap = Bootstrap(self.checker.dependence, kind, alpha, seed)
        if bootstrap not in self._tests:
            problem = self.problem
            solution = self.solution
            if any(problem.penalty) or not problem.loss.is_convex:
                unpenalised = replace(problem, gamma=0.0, l2=0.0)
                problem, solution, _ = problem.loss.refit(unpenalised, solution.z)
            self._tests[bootstrap] = problem.loss.tests(problem.design, solution.fit, self.units, bootstrap)
        return self._tests[bootstrap]
