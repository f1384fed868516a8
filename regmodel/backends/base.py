"""The interface of a backend."""

import re
from abc import ABC, abstractmethod
from collections.abc import Mapping, Sequence
from copy import copy
from dataclasses import dataclass
from enum import Enum
from importlib import metadata
from importlib.util import find_spec
from math import inf
from typing import Any, ClassVar, Literal, Self

import numpy as np

from regmodel.compiling.clock import clock
from regmodel.errors import BackendError
from regmodel.losses.plugins import is_built_in
from regmodel.model.fit import Fit
from regmodel.model.loss import Loss
from regmodel.model.problem import Problem, Solution
from regmodel.parallel import Workers


class Capability(Enum):
    """What a backend can do beyond least squares with the L1 and ridge terms under rows in z."""

    SIDE_ROWS = "rules on coefficients and own variables"
    LMS = "least median of squares"
    LOSSES = "losses from plugins"
    LIKELIHOODS = "generalised linear models"
    CHECKS = "checks within its search"
    SOS1 = "SOS1 links"
    CRITERIA = "a criterion in one run"
    ALL_SIZES = "all sizes in one run"
    NODE_LIMIT = "quick proofs of every cell"


def capabilities_for(loss: Loss) -> set[Capability]:
    """What a backend must declare to be given this loss. A plugin's is never taken for a built-in one."""
    needs = set()
    if not is_built_in(loss):
        needs.add(Capability.LOSSES)
    if not loss.is_convex:  # a refit then proves nothing, so the backend must find the coefficients too
        needs.add(Capability.LMS)
    elif loss.family:
        needs.add(Capability.LIKELIHOODS)
    return needs


@dataclass(frozen=True)
class SolveOptions:
    """How a backend is asked to solve.

    Attributes
    ----------
    deadline : float
        When to stop, as a value of regmodel's own `clock()`. Read `seconds_left` instead.
    verbose : bool
        Whether to show the solver's log.
    warm_start : bool
        Whether the solver is told of the start.
    gap : float
        The solver may stop once its bound is within this share of its objective.
    link : {"auto", "bounds", "sos1"}
        How z is linked to the coefficients, as in `Form`.
    fixing : bool
        Whether binaries that the bounds decide are fixed before the solver starts, as in `Form`.
    node_limit : int or None
        With NODE_LIMIT: the most nodes to visit.
    cutoff : float
        With NODE_LIMIT: look only for objectives below this, so that a search which ends proves it as a bound.
        The problem may then be one part of a proof, and the start may lie in another part.
    most_selections : float or None
        If set, a proof that is out of reach, or would enumerate more selections than this, is not attempted.
    workers : Workers or None
        Those among which a hard proof is split. A backend is handed one part at a time, and need not read this.
    """

    deadline: float = inf
    verbose: bool = False
    warm_start: bool = True
    link: Literal["auto", "bounds", "sos1"] = "auto"
    node_limit: int | None = None
    cutoff: float = inf
    most_selections: float | None = None
    gap: float = 0.0
    fixing: bool = True
    workers: Workers | None = None

    @property
    def seconds_left(self) -> float:
        """The time until the deadline: 0 once it has passed, and inf if there is none."""
        return max(self.deadline - clock(), 0.0)


@dataclass(frozen=True)
class Answer:
    """What a backend claims. What it does not know is None.

    `z` is refitted, and checked against the rules, `objective` and `bound`. That nothing is below the bound is taken on
    trust.

    Parameters
    ----------
    z : array-like, optional
        The best selection found, as one 0 or 1 a term.
    objective : float, optional
        That selection's objective.
    bound : float, optional
        A proven lower bound on the objective of every selection that the problem allows.
    fit : Fit, optional
        The coefficients, which are needed only for a loss that is not convex.
    interrupted : bool, default=False
        Whether Ctrl-C stopped the solver.
    solve_seconds : float, optional
        The solver's own time, without building its model.
    note : str, default=""
        A sentence for the model's notes.
    nodes, free_binaries : int, optional
        For `regmodel bench`: the nodes searched, and the terms that were left for the solver to decide.
    """

    z: Any = None
    objective: float | None = None
    bound: float | None = None
    fit: Fit | None = None
    interrupted: bool = False
    solve_seconds: float | None = None
    note: str = ""
    nodes: int | None = None
    free_binaries: int | None = None


def total_nodes(first: int | None, second: int | None) -> int | None:
    """The nodes of two solves together. None only if neither told its count."""
    return first if second is None else second + (first or 0)


class Backend(ABC):
    """A solver. A subclass sets `name`, and implements `solve`.

    `regmodel.testing.check_backend` tests a backend, and docs/add-a-backend.md is the guide.

    Attributes
    ----------
    name : str
        What models and messages call it.
    capabilities : frozenset of Capability
        What it can do beyond the basics. A problem that needs more is refused before it gets here.
    package : str or None
        The package that holds the solver, if it needs one.
    remark : str
        A sentence for `regmodel backends`.
    settings : mapping
        The user's `solver_options`, which `check_settings` has accepted.
    harmless_settings : str
        A regular expression for the names of those that only steer or stop the search. A proof that was made under
        any other is made again without it.
    """

    name: str
    settings: Mapping[str, Any] = {}
    harmless_settings = ""
    capabilities: ClassVar[frozenset[Capability]] = frozenset()
    #: The package that holds the solver, if it needs one.
    package: ClassVar[str | None] = None
    #: A sentence for `regmodel backends`.
    remark: ClassVar[str] = ""

    @abstractmethod
    def solve(self, problem: Problem, start: Solution, options: SolveOptions) -> Answer:
        """Look for a better solution than `start`, and for a bound. Stop at the deadline.

        Parameters
        ----------
        problem : Problem
            What to minimise. `problem.evaluate(z)` solves one selection, and `formulate` gives a Pyomo model.
        start : Solution
            One that obeys the rules.
        options : SolveOptions
            The time that is left, and how to solve.

        Returns
        -------
        Answer
            The best selection found, with a bound only if that is proven.
        """

    def solve_each_size(
        self, problem: Problem, n_best: int, starts: Sequence[np.ndarray], options: SolveOptions
    ) -> list[Answer]:
        """With ALL_SIZES: the `n_best` best selections of each size up to k. A bound leaves out those listed."""
        raise NotImplementedError

    def can_prove(self, loss: Loss) -> bool:
        """Whether this backend's bounds hold for the loss. By default its `capabilities` decide."""
        return capabilities_for(loss) <= self.capabilities

    def check_settings(self) -> None:
        """Raise a BackendError unless the solver takes each of `settings`. By default it takes none."""
        raise BackendError(
            f"The backend {self.name!r} has no options, so it cannot take {', '.join(map(repr, self.settings))}. "
            "Leave out solver_options (--solver-option), or choose another backend."
        )

    def configured(self, settings: Mapping[str, Any]) -> Self:
        """A copy that has these `settings`."""
        twin = copy(self)
        twin.settings = dict(settings)
        return twin

    def doubtful_settings(self) -> list[str]:
        """The names of those `settings` that might make the solver's bound wrong."""
        return [name for name in self.settings if not re.fullmatch(self.harmless_settings, name, re.IGNORECASE)]

    def refusal(self, name: str, reason: object) -> BackendError:
        """The error for one of `settings`."""
        return BackendError(
            f"The backend {self.name!r} does not take the option {name}={self.settings[name]!r}: "
            f"{str(reason).strip().rstrip('.')}. See the solver's own list of options."
        )

    def version(self) -> str | None:
        """The installed version of `package`, or None."""
        if self.package is None:
            return None
        try:
            return metadata.version(self.package)
        except metadata.PackageNotFoundError:
            return None

    def solver_version(self) -> str | None:
        """The solver's own version, where that is not its package's."""
        return self.version()

    def require(self) -> None:
        """Raise a BackendError, with the remedy, unless the solver can run here."""
        if self.package is not None and find_spec(self.package) is None:
            raise BackendError(f"The backend {self.name!r} needs the package {self.package}. {self.install_hint()}")

    def install_hint(self) -> str:
        """A sentence on how to install the solver."""
        return f"Install it with: pip install {self.package}"
