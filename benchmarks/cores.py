"""One hard proof on one core and on two, as whole calls: the workers' start is included."""

from collections.abc import Callable
from functools import partial

import numpy as np

from benchmarks.harness import Targets, print_header, print_row, timed
from regmodel import Model, best_subset

LEAST_SECONDS, LEAST_SPEED_UP = 30, 1.6


def table(rows: int, columns: int, seed: int = 0) -> tuple[np.ndarray, np.ndarray, np.random.Generator]:
    """Neighbouring columns correlate at 0.5. Returns them, the sum of ten that are evenly spaced, and the generator."""
    rng = np.random.default_rng(seed)
    X = rng.standard_normal((rows, columns))
    for column in range(1, columns):
        X[:, column] = 0.5 * X[:, column - 1] + np.sqrt(0.75) * X[:, column]
    return X, X[:, :: columns // 10][:, :10].sum(axis=1), rng


def of_least_squares(columns: int, k: int) -> Callable[..., Model]:
    X, signal, rng = table(300, columns)
    return partial(best_subset, X, signal + 3 * rng.standard_normal(len(X)), k=k)


def of_logistic(columns: int) -> Callable[..., Model]:
    X, signal, rng = table(500, columns)
    return partial(best_subset, X, rng.logistic(signal / 2) > 0, criterion="aic", loss="logistic")


def compare(targets: Targets, title: str, solve: Callable[..., Model]) -> None:
    solve(time_limit=1)  # which compiles the kernels, or loads them
    one, alone = timed(solve)
    two, shared = timed(solve, n_jobs=2)
    print_header("Proof", "One core, seconds", "Two", "Speed-up")
    print_row(title, f"{one:.1f}", f"{two:.1f}", f"{one / two:.2f}")
    targets.at_least(
        f"{title}, proven with the same terms", shared.status == "optimal" and shared.terms == alone.terms, 1
    )
    if one < LEAST_SECONDS:
        print(f"\nThe target is for proofs of {LEAST_SECONDS} s or more, and this machine took less.")
    targets.at_least(f"{title}, speed-up", one / two, LEAST_SPEED_UP)


def least_squares(targets: Targets) -> None:
    compare(targets, "Least squares, 300 x 170, the best 21", of_least_squares(170, 21))


def logistic(targets: Targets) -> None:
    compare(targets, "Logistic, 500 x 64, the least AIC", of_logistic(64))


if __name__ == "__main__":
    Targets().run([least_squares, logistic])
