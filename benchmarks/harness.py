"""What the benchmarks share: timing, Markdown tables, and targets that decide the exit code."""

import sys
import time
import warnings
from collections.abc import Callable, Sequence
from typing import Any, TypeVar

from sklearn.exceptions import ConvergenceWarning
from sklearn.linear_model import LassoCV

Result = TypeVar("Result")
warnings.simplefilter("ignore", ConvergenceWarning)


def timed(function: Callable[..., Result], *arguments: Any, **keywords: Any) -> tuple[float, Result]:
    began = time.perf_counter()
    result = function(*arguments, **keywords)
    return time.perf_counter() - began, result


def lasso_seconds(X: Any, y: Any) -> float:
    """scikit-learn's LassoCV with its defaults, on plain arrays, which is its fastest input."""
    return timed(LassoCV().fit, X.to_numpy(), y.to_numpy())[0]


def print_row(*cells: object) -> None:
    print("| " + " | ".join(map(str, cells)) + " |", flush=True)


def print_header(*titles: str) -> None:
    print()
    print_row(*titles)
    print("|" + "---|" * len(titles))


class Targets:
    def __init__(self) -> None:
        self._missed: list[str] = []

    def at_most(self, name: str, value: float, limit: float) -> None:
        if not value <= limit:
            self._missed.append(f"{name}: {value:.4g}, and the target is at most {limit:g}")

    def at_least(self, name: str, value: float, limit: float) -> None:
        if not value >= limit:
            self._missed.append(f"{name}: {value:.4g}, and the target is at least {limit:g}")

    def run(self, parts: Sequence[Callable[["Targets"], None]]) -> None:
        """Run the parts that the command line names, or all of them, and exit with 1 if a target was missed."""
        known = {part.__name__: part for part in parts}
        if unknown := set(sys.argv[1:]) - set(known):
            sys.exit(f"There is no part named {', '.join(unknown)}. Choose from {', '.join(known)}.")
        for name in sys.argv[1:] or known:
            known[name](self)
        sys.exit("\n".join(["Missed:", *self._missed]) if self._missed else 0)
