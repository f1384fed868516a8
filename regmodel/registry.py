"""Rules, losses and backends by name: ours, those of plugin files, and those of other packages' entry points."""

from importlib import import_module
from importlib.metadata import entry_points
from typing import Any

from regmodel.errors import RegmodelError, listing, unknown_name
from regmodel.plugin_files import PluginFile, plugins_in_use


class Registry:
    """Names for classes. A class is imported when it is first asked for, and a plugin cannot take a name of ours.

    `group` is that of the entry points. `bases` and the values of `built_in` are written "module:class". `naming` is
    the attribute that names a class.
    """

    def __init__(self, kind: str, group: str, bases: list[str], naming: str, built_in: dict[str, str]) -> None:
        self._kind = kind
        self._group = group
        self._bases = bases
        self._naming = naming
        self._built_in = built_in

    def names(self) -> list[str]:
        installed = sorted(entry_points(group=self._group).names)
        return list(dict.fromkeys([*self._built_in, *self._in_files(), *installed]))

    def require(self, name: str) -> None:
        """Refuse an unknown name. This imports nothing, so a command can do it at once."""
        if name not in self._built_in and name not in self.names():
            unknown = unknown_name(self._kind, name, self.names())
            raise RegmodelError(f"{unknown} For one in a file of your own, add --plugin FILE.py.")

    def load(self, name: str) -> Any:
        """The class of that name. A plugin file comes before an installed package, since the user has asked for it."""
        self.require(name)
        if name in self._built_in:
            return _imported(self._built_in[name])
        in_files = self._in_files()
        if name in in_files:
            return in_files[name]
        entry = entry_points(group=self._group)[name]
        try:
            return entry.load()
        except Exception as error:
            raise RegmodelError(
                f"The {self._kind} {name!r} cannot be imported from {entry.value}: {error}. "
                "Repair or uninstall the package that provides it."
            ) from error

    def offered_by(self, plugin: PluginFile) -> list[tuple[str, type]]:
        """The file's classes of this kind, each with its name. One with no name is only a base for others."""
        bases = tuple(map(_imported, self._bases))
        offers = []
        for item in plugin.classes:
            name = getattr(item, self._naming, None)
            if not issubclass(item, bases) or not isinstance(name, str):
                continue
            subject = f"The {self._kind} {item.__name__} in {plugin.path!r}"
            if name in self._built_in:
                raise RegmodelError(f"{subject} has the name {name!r}, which is built in. Give it another.")
            unwritten = getattr(item, "__abstractmethods__", ())
            if unwritten:
                raise RegmodelError(f"{subject} is incomplete. Write {listing(sorted(unwritten))}.")
            offers.append((name, item))
        return offers

    def _in_files(self) -> dict[str, type]:
        """The classes of this kind in the plugin files that are in use, by name."""
        found: dict[str, type] = {}
        for plugin in plugins_in_use():
            for name, item in self.offered_by(plugin):
                if found.setdefault(name, item) is not item:
                    raise RegmodelError(
                        f"The {self._kind} {item.__name__} in {plugin.path!r} has the name {name!r}, as an earlier "
                        "one does. Give it another."
                    )
        return found


def _imported(path: str) -> Any:
    module, attribute = path.split(":")
    return getattr(import_module(module), attribute)


_RULE_NAMES = (
    "AtLeast",
    "AtMost",
    "Bounds",
    "Cut",
    "EqualCoefficients",
    "Exclude",
    "Group",
    "Include",
    "Linear",
    "MaxCondition",
    "MaxCorrelation",
    "MaxVIF",
    "Monotone",
    "OneTransform",
    "Requires",
    "SameSign",
    "SignCoherence",
    "Significant",
    "Sparsity",
)
RULES = Registry(
    "rule",
    "regmodel.constraints",
    ["regmodel.constraints:Constraint"],
    "__name__",
    {name: f"regmodel.constraints:{name}" for name in _RULE_NAMES},
)
BACKENDS = Registry(
    "backend",
    "regmodel.backends",
    ["regmodel.backends.base:Backend"],
    "name",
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
    ["regmodel.model.loss:Loss", "regmodel.families.family:Family"],
    "name",
    {
        "ls": "regmodel.losses.least_squares:LeastSquares",
        "lms": "regmodel.losses.median.loss:LeastMedian",
        "logistic": "regmodel.families.logistic:Logistic",
        "poisson": "regmodel.families.poisson:Poisson",
        "gamma": "regmodel.families.gamma:Gamma",
        "tweedie": "regmodel.families.tweedie:Tweedie",
    },
)
