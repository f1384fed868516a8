"""The interface of a loss."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any, ClassVar, Literal, NamedTuple

import numpy as np
import pyomo.core as pyo

from regmodel.design.scaling import Design
from regmodel.losses.convex import Program


class Fit(NamedTuple):
    """Scaled coefficients of some columns. `offset` is the scaled intercept, which least squares leaves at 0."""

    objective: float
    beta: np.ndarray
    offset: float = 0.0

    def on(self, places: np.ndarray) -> "Fit":
        """The same fit with only some of its coefficients."""
        return self._replace(beta=self.beta[places])


# Takes a program's solution, if that is known, and a way to write the program down.
# Returns its solution under the rules, or None.
ConstrainedSolver = Callable[[np.ndarray | None, Callable[[], Program]], np.ndarray | None]


@dataclass(frozen=True)
class CoefficientBounds:
    """Every solution with an objective up to `ceiling` has lower <= beta <= upper. A side may be infinite.

    Where the loss is a full-rank quadratic, `centre` is near its minimum and none has an objective below `floor`.
    `residual_bounds` bounds each row's absolute residual, for a loss that needs it.
    """

    columns: np.ndarray
    ceiling: float
    centre: np.ndarray
    lower: np.ndarray
    upper: np.ndarray
    floor: float | None = None
    residual_bounds: np.ndarray | None = None


@dataclass(frozen=True)
class Form:
    """How a solver wants the model written.

    `quadratic`: as one quadratic form ("gram"), as a sum of squared variables ("squares"), or left for the solver to
    add ("omitted"). `link`: by proven "bounds", by "sos1", or by bounds where there are any ("auto").
    """

    quadratic: Literal["gram", "squares", "omitted"] = "gram"
    link: Literal["auto", "bounds", "sos1"] = "auto"


class Loss(ABC):
    name: ClassVar[str]
    #: Multiplying y by s multiplies the loss by s ** degree.
    degree: ClassVar[int]

    @abstractmethod
    def fit(
        self,
        design: Design,
        columns: np.ndarray,
        gamma: float,
        obey: ConstrainedSolver | None = None,
        hint: Fit | None = None,
    ) -> Fit | None:
        """Minimise the loss plus gamma |beta|_1 on `columns`, from the data. None if the rules allow no beta."""

    @abstractmethod
    def gamma_max(self, design: Design) -> float:
        """The weight of the L1 term at which every coefficient is 0."""

    @abstractmethod
    def largest_size(self, rows: int) -> int:
        """The most columns that leave this many rows something to judge a model by."""

    @abstractmethod
    def floor(self, design: Design) -> float | None:
        """A lower bound on every objective, if there is one above 0."""

    @abstractmethod
    def enclose(
        self, design: Design, columns: np.ndarray, k: int, gamma: float, ceiling: float, beta: np.ndarray
    ) -> CoefficientBounds:
        """Proven bounds on the coefficients of `columns`, when all others are 0. `beta` is a good solution."""

    @abstractmethod
    def build(
        self,
        block: pyo.Block,
        design: Design,
        box: CoefficientBounds,
        steps: Sequence[Any],
        scale: float,
        form: Form,
        start: Fit,
    ) -> Any:
        """The Pyomo expression of scale ** degree times the loss, at beta = box.centre + steps / scale."""

    def require(self, design: Design) -> None:  # noqa: B027
        """Raise a RegmodelError if the loss means nothing on these rows."""

    def read_offset(self, block: pyo.Block, scale: float) -> float:
        """The scaled intercept in a solved block."""
        return 0.0
