"""The interface of a backend."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass
from enum import Enum
from importlib import metadata
from importlib.util import find_spec
from math import inf
from typing import Any, ClassVar, Literal

import numpy as np

from regmodel.compiling.clock import clock
from regmodel.errors import BackendError
from regmodel.factory.problem import Problem, Solution
from regmodel.losses.fit import Fit


class Capability(Enum):
    """What a backend can do beyond least squares with the L1 and ridge terms under rows in z."""

    SIDE_ROWS = "rules on coefficients and own variables"
    LMS = "least median of squares"
    LOSSES = "losses from plugins"
    CHECKS = "checks within its search"
    SOS1 = "SOS1 links"
    CRITERIA = "a criterion in one run"
    ALL_SIZES = "all sizes in one run"
    NODE_LIMIT = "quick proofs of every cell"


@dataclass(frozen=True)
class SolveOptions:
    """`deadline` is a value of `clock()`. Without `warm_start`, the solver is not told of the start."""

    deadline: float = inf
    verbose: bool = False
    warm_start: bool = True
    link: Literal["auto", "bounds", "sos1"] = "auto"
    node_limit: int | None = None
    #: With NODE_LIMIT: look only for objectives below this, so that a search which ends proves it as a bound.
    cutoff: float = inf
    #: If set, a proof that is out of reach, or would enumerate more selections than this, is not attempted.
    most_selections: float | None = None

    @property
    def seconds_left(self) -> float:
        return max(self.deadline - clock(), 0.0)


@dataclass(frozen=True)
class Answer:
    """What a backend claims; all of it is checked. What it does not know is None.

    `z` has one 0 or 1 a term, and `objective` is that selection's. `bound` is below the objective of every
    selection that the problem allows. `fit` is needed only for a loss that is not convex. `solve_seconds` is the
    solver's own time, without building its model.
    """

    z: Any = None
    objective: float | None = None
    bound: float | None = None
    fit: Fit | None = None
    interrupted: bool = False
    solve_seconds: float | None = None
    note: str = ""


class Backend(ABC):
    name: ClassVar[str]
    capabilities: ClassVar[frozenset[Capability]] = frozenset()
    #: The package that holds the solver, if it needs one.
    package: ClassVar[str | None] = None
    #: A sentence for `regmodel backends`.
    remark: ClassVar[str] = ""

    @abstractmethod
    def solve(self, problem: Problem, start: Solution, options: SolveOptions) -> Answer:
        """Look for a better solution than `start`, which obeys the rules, and for a bound. Stop at the deadline."""

    def solve_each_size(
        self, problem: Problem, n_best: int, starts: Sequence[np.ndarray], options: SolveOptions
    ) -> list[Answer]:
        """With ALL_SIZES: the `n_best` best selections of each size up to k. A bound leaves out those listed."""
        raise NotImplementedError

    def version(self) -> str | None:
        if self.package is None:
            return None
        try:
            return metadata.version(self.package)
        except metadata.PackageNotFoundError:
            return None

    def require(self) -> None:
        """Raise a BackendError, with the remedy, unless the solver can run here."""
        if self.package is not None and find_spec(self.package) is None:
            raise BackendError(f"The backend {self.name!r} needs the package {self.package}. {self.install_hint()}")

    def install_hint(self) -> str:
        return f"Install it with: pip install {self.package}"
