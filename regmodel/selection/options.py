"""The options of a fit, checked."""

from dataclasses import dataclass
from typing import Any

from regmodel.constraints.base import Constraint, require_number
from regmodel.errors import RegmodelError
from regmodel.solving.budget import Budget, TimeLimit


def require_choice(title: str, value: Any, choices: tuple[Any, ...]) -> None:
    if not any(isinstance(value, type(choice)) and value == choice for choice in choices):
        raise RegmodelError(f"{title} must be one of {', '.join(map(repr, choices))}, not {value!r}.")


@dataclass(frozen=True)
class FitOptions:
    """The arguments of `HolisticRegressor`, with the rules as a tuple and the seed as a number."""

    constraints: tuple[Constraint, ...]
    max_correlation: float | None
    max_size: int | None
    transforms: Any
    interactions: Any
    loss: str
    n_gammas: int | None
    alpha: float | None
    max_condition: float | None
    max_rounds: int | None
    selection: str
    bootstrap: str
    test_size: float
    refit: bool
    missing: str
    na_values: Any
    backend: Any
    prove: str
    time_limit: TimeLimit
    n_jobs: int | None
    scheduler: str | None
    verbose: bool
    random_state: int

    @property
    def budget(self) -> Budget:
        return Budget.of(self.time_limit)

    def __post_init__(self) -> None:
        ranges = {
            "max_correlation": (0, 1, False),
            "max_size": (0, float("inf"), True),
            "n_gammas": (1, 100, True),
            "alpha": (0, 1, False),
            "max_condition": (1, float("inf"), False),
            "max_rounds": (0, float("inf"), True),
        }
        for name, (least, most, whole) in ranges.items():
            if getattr(self, name) is not None:
                require_number(name, getattr(self, name), least, most, whole)
        require_number("test_size, a share of the rows,", self.test_size, 0, 0.99)
        require_number("random_state", self.random_state, 0, whole=True)
        require_choice("selection", self.selection, ("cv", "holdout"))
        require_choice("bootstrap", self.bootstrap, ("wild", "residual"))
        require_choice("prove", self.prove, ("best", "all", "none"))
        require_choice("refit", self.refit, (True, False))
