"""Small, significant, collinearity-free linear models that obey your rules, with a proof where one can be had."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from regmodel.errors import BackendError, InfeasibleError, LicenceError, RegmodelError, RegmodelWarning

if TYPE_CHECKING:
    from regmodel.effects.effect import Effect
    from regmodel.effects.estimation import estimate_effect
    from regmodel.estimators.classifier import HolisticClassifier
    from regmodel.estimators.regressor import HolisticRegressor
    from regmodel.full import full_model
    from regmodel.results.comparison import compare
    from regmodel.results.model import Model, load
    from regmodel.scorecards.risk.estimator import RiskScore
    from regmodel.subset import best_subset, best_subsets, build_model

__version__ = "0.3.0.dev0"
__all__ = [
    "BackendError",
    "Effect",
    "HolisticClassifier",
    "HolisticRegressor",
    "InfeasibleError",
    "LicenceError",
    "Model",
    "RegmodelError",
    "RegmodelWarning",
    "RiskScore",
    "best_subset",
    "best_subsets",
    "build_model",
    "compare",
    "estimate_effect",
    "full_model",
    "load",
]

# Imported on first use, so that `regmodel --help` does not wait for Pyomo, scikit-learn and numba.
_HOMES = {
    "HolisticClassifier": "estimators.classifier",
    "HolisticRegressor": "estimators.regressor",
    "Model": "results.model",
    "load": "results.model",
    "best_subset": "subset",
    "best_subsets": "subset",
    "build_model": "subset",
    "full_model": "full",
    "compare": "results.comparison",
    "RiskScore": "scorecards.risk.estimator",
    "Effect": "effects.effect",
    "estimate_effect": "effects.estimation",
}
_PUBLIC_MODULES = ("backends", "constraints", "datasets", "kit", "losses", "plots", "testing")


def __getattr__(name: str) -> Any:
    if name in _HOMES:
        return getattr(import_module(f"regmodel.{_HOMES[name]}"), name)
    if name in _PUBLIC_MODULES:
        return import_module(f"regmodel.{name}")
    raise AttributeError(f"module 'regmodel' has no attribute {name!r}")


def __dir__() -> list[str]:
    return [*__all__, *_PUBLIC_MODULES]
