"""Rules, losses and backends by name: ours, and those that other packages add through entry points."""

from importlib import import_module
from importlib.metadata import entry_points
from typing import Any

from regmodel.errors import RegmodelError, unknown_name


class Registry:
    """Names for classes. A class is imported when it is first asked for, and a plugin cannot take a name of ours."""

    def __init__(self, kind: str, group: str, built_in: dict[str, str]) -> None:
        self._kind, self._group, self._built_in = kind, group, built_in

    def names(self) -> list[str]:
        return list(dict.fromkeys([*self._built_in, *sorted(entry_points(group=self._group).names)]))

    def load(self, name: str) -> Any:
        if name in self._built_in:
            module, attribute = self._built_in[name].split(":")
            return getattr(import_module(module), attribute)
        for entry in entry_points(group=self._group, name=name):
            try:
                return entry.load()
            except Exception as error:
                raise RegmodelError(
                    f"The {self._kind} {name!r} cannot be imported from {entry.value}: {error}. "
                    "Repair or uninstall the package that provides it."
                ) from error
        raise unknown_name(self._kind, name, self.names())


_RULE_NAMES = (
    *("AtLeast", "AtMost", "Bounds", "Cut", "EqualCoefficients", "Exclude", "Group", "Include", "Linear"),
    *("MaxCondition", "MaxCorrelation", "MaxVIF", "OneTransform", "Requires", "SameSign", "SignCoherence"),
    *("Significant", "Sparsity"),
)
RULES = Registry("rule", "regmodel.constraints", {name: f"regmodel.constraints:{name}" for name in _RULE_NAMES})
BACKENDS = Registry(
    "backend",
    "regmodel.backends",
    {
        "bnb": "regmodel.backends.bnb.backend:BranchAndBound",
        "highs": "regmodel.backends.highs:Highs",
        "scip": "regmodel.backends.scip:Scip",
        "gurobi": "regmodel.backends.gurobi:Gurobi",
        "cplex": "regmodel.backends.cplex:Cplex",
    },
)
LOSSES = Registry(
    "loss",
    "regmodel.losses",
    {
        "ls": "regmodel.losses.least_squares:LeastSquares",
        "lms": "regmodel.losses.median.loss:LeastMedian",
        "logistic": "regmodel.losses.glm.loss:Logistic",
        "poisson": "regmodel.losses.glm.loss:Poisson",
    },
)
