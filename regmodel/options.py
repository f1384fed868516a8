"""Every option, declared once. The estimator, the functions, the flags and their help are all made from this."""

import inspect
from collections.abc import Callable, Iterable, Mapping, Sequence
from contextlib import suppress
from dataclasses import KW_ONLY, dataclass, field, fields
from functools import wraps
from math import inf
from typing import TYPE_CHECKING, Any, Literal, ParamSpec, TypeVar

from regmodel.errors import RegmodelError
from regmodel.ranges import BOOTSTRAPS, OFF, SEED, SWITCH, Choice, Number, require_n_jobs

if TYPE_CHECKING:
    from regmodel.backends.base import Backend
    from regmodel.design.codes import NaValues
    from regmodel.design.encoding import Transforms
    from regmodel.families.family import Family
    from regmodel.model.constraint import Constraint
    from regmodel.model.loss import Loss

Arguments = ParamSpec("Arguments")
Result = TypeVar("Result")
TimeLimit = float | Literal["auto"] | None


def option(default: Any, meaning: str, values: Number | Choice | str, *flags: str) -> Any:
    """A field of `Options`.

    `meaning` is its help. `values` is the range or the choices that `Options.checked` holds it to; or else a word for
    the help, such as "NAME", and then it is checked where it is used. `flags` replace the flag made from its name.
    """
    return field(default=default, metadata={"meaning": meaning, "values": values, "flags": flags})


@dataclass(eq=False, repr=False)
class Options:
    constraints: Sequence["Constraint"] = option((), "Rules from regmodel.constraints, or your own.", "RULES")
    _: KW_ONLY
    formula: str | None = option(
        None, "The target and the candidates, as in 'log(price) ~ . - id + spline(age)'.", "TEXT"
    )
    max_correlation: float | None = option(0.8, "No two terms correlate beyond this.", Number(0, 1, words=OFF))
    max_size: int | None = option(None, "The most columns in a model.", Number(0, inf, True, OFF))
    transforms: "Transforms" = option(
        "auto",
        "Forms to offer: log, sqrt, square, quadratic, spline, merge, bins. For all columns, or by column. With auto a "
        "fit finds logs, splines and merged levels, and with none the columns stay as typed.",
        "LIST",
    )
    interactions: bool | Literal["auto"] | Sequence[tuple[str, str]] = option(
        "auto",
        "Offer every product of the chosen terms, or none. By default a fit finds those that matter. In Python, also a "
        "list of pairs.",
        "PAIRS",
        "--interactions/--no-interactions",
    )
    loss: "str | Loss | Family" = option(
        "ls",
        "What is minimised: ls (least squares), lms (their median), logistic, poisson, gamma, tweedie, or a plugin.",
        "NAME",
    )
    power: float = option(1.5, "Under loss='tweedie', the variance is this power of the mean.", Number(1, 2))
    positive: Any = option(None, "The class that counts as 1 in a logistic model. By default, the later one.", "LEVEL")
    l2: float = option(0.0, "The weight of the ridge term, on the unit-norm scale.", Number(0, 1e100))
    fit_intercept: bool = option(
        True, "Fit an intercept.", SWITCH, "--fit-intercept/--no-intercept", " /--no-fit-intercept"
    )
    n_gammas: int | Literal["auto"] | None = option(
        "auto",
        "Weights of the L1 term to try, counting 0; auto is 1 for a choice by evidence, and else 5.",
        Number(1, 100, True, ("auto", None)),
    )
    alpha: float | None = option(0.05, "Every term is significant at this level.", Number(0, 1, words=OFF))
    max_condition: float | None = option(30, "The largest condition number.", Number(1, words=OFF))
    max_rounds: int | None = option(3, "How often to search again after failed checks.", Number(0, inf, True, OFF))
    selection: str = option(
        "auto",
        "Choose by evidence, by cross-validation, or by the published hold-out.",
        Choice(("auto", "cv", "holdout")),
    )
    bootstrap: str = option("wild", "How residuals are resampled.", BOOTSTRAPS)
    test_size: float | Literal["auto"] = option(
        "auto", "The share of rows kept unseen; auto is a quarter from 400 rows up.", Number(0, 0.99, words=("auto",))
    )
    refit: bool = option(True, "Report coefficients without the L1 term.", SWITCH)
    missing: str = option(
        "error", "For missing values: stop, drop their rows, or fill them in.", Choice(("error", "drop", "impute"))
    )
    na_values: "NaValues" = option(
        (), "Codes for a missing value, such as -999. For all columns, or by column.", "LIST"
    )
    unseen: str = option(
        "error", "What predict does with a level that the fit never saw.", Choice(("error", "reference", "blank"))
    )
    backend: "str | Backend" = option("auto", "The solver: one that `regmodel backends` lists, or pyomo:NAME.", "NAME")
    solver_options: Mapping[str, Any] | None = option(
        None, "The named backend's own options, by its own names.", "KEY=VALUE", "--solver-option", "--solver-options"
    )
    gap: float | None = option(
        None, "Stop a proof once the bound is within this share of the objective.", Number(0, 0.99, words=OFF)
    )
    prove: str = option("best", "Which sizes to prove.", Choice(("best", "all", "none")))
    time_limit: TimeLimit = option("auto", "Seconds for the whole call.", Number(0, words=("auto", None)))
    n_jobs: int | None = option(None, "Processes to use; -1 for one a core.", Number(whole=True, words=OFF))
    scheduler: str | None = option(None, "Run the tasks on this Dask scheduler.", "ADDRESS")
    verbose: bool = option(
        False, "Show the solver's log on standard error, and the cuts in the summary.", SWITCH, "--verbose"
    )
    random_state: Any = option(0, "The seed of the split and the bootstrap.", SEED, "--random-state", "--seed")

    @staticmethod
    def checked(**given: Any) -> "Options":
        """Options with these values. A number or a choice that is out of range is a RegmodelError."""
        # A grid of options made with numpy holds its scalars, such as np.True_.
        given = {name: value.item() if getattr(value, "shape", None) == () else value for name, value in given.items()}
        for name, value in given.items():
            values = DECLARED[name].metadata["values"]
            if not isinstance(values, str):
                values.require(name, value)
        require_n_jobs(given.get("n_jobs"))
        _require_solver_options(given.get("solver_options"), given.get("backend"))
        return Options(**given)


def _require_solver_options(settings: Any, backend: Any) -> None:
    if settings is None:
        return
    if not isinstance(settings, Mapping) or not all(isinstance(key, str) for key in settings):
        raise RegmodelError(f"solver_options must map names to values, as in {{'Seed': 1}}, not {settings!r}.")
    if settings and backend == "auto":
        raise RegmodelError("Each solver has its own options. With solver_options, name the backend (--backend).")


DECLARED = {item.name: item for item in fields(Options)}
#: Those that define a problem, and so serve `best_subset` and `build_model` as they do a fit.
PROBLEM_OPTIONS = ("formula", "loss", "power", "positive", "l2", "fit_intercept", "transforms", "missing", "na_values")
#: Those that say how it is solved, beside the backend and the time.
SOLVER_OPTIONS = ("solver_options", "gap", "verbose")


def settings_in(pairs: Iterable[str]) -> dict[str, Any]:
    """A solver's options, from texts such as "Seed=1". A value that reads as a number, true or false is one."""
    settings = {}
    for pair in pairs:
        name, sign, text = pair.partition("=")
        if not sign or not name.strip():
            raise RegmodelError(f"A solver's option is written KEY=VALUE, as in Seed=1, not {pair!r}.")
        settings[name.strip()] = _typed(text.strip())
    return settings


def _typed(text: str) -> Any:
    for kind in (int, float):
        with suppress(ValueError):
            return kind(text)
    return {"true": True, "false": False}.get(text.lower(), text)


def require_repeats(repeats: Any) -> None:
    Number(1, 10_000, whole=True).require("repeats", repeats)


def takes_options(*names: str) -> Callable[[Callable[Arguments, Result]], Callable[Arguments, Result]]:
    """Make a function's `**options` stand for these, in its signature, in its docstring and in a call."""

    def decorate(function: Callable[Arguments, Result]) -> Callable[Arguments, Result]:
        signature = inspect.signature(function)
        own = [item for item in signature.parameters.values() if item.kind is not item.VAR_KEYWORD]
        declared = inspect.signature(Options).parameters
        signature = signature.replace(parameters=[*own, *(declared[name] for name in names)])

        @wraps(function)
        def call(*arguments: Arguments.args, **keywords: Arguments.kwargs) -> Result:
            signature.bind(*arguments, **keywords)  # which refuses any other option
            return function(*arguments, **keywords)

        call.__signature__ = signature  # type: ignore[attr-defined]
        call.__doc__ = with_meanings(function.__doc__, names)
        return call

    return decorate


def with_meanings(docstring: str | None, names: Iterable[str]) -> str:
    """A numpydoc docstring with the options in place of its line `{options}`."""
    entries = []
    for name in names:
        declared = DECLARED[name]
        entries.append(f"{name} : default={declared.default!r}\n    {declared.metadata['meaning']}\n")
    return inspect.cleandoc(docstring or "").replace("{options}", "".join(entries).rstrip())
