"""Exact subsets beside lmSubsets, and recovery of the true terms beside abess and the lasso."""

from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np
from matplotlib.figure import Figure

from benchmarks.data import equicorrelated, read
from benchmarks.harness import Targets, lasso_seconds, print_header, print_row, timed
from benchmarks.peers import REPEAT_SECONDS, REPEATS, SubsetRun, abess_terms, installed, lasso_ebic_terms, lmsubsets
from regmodel import HolisticRegressor, Model, best_subset, best_subsets
from regmodel.datasets import make_synthetic

PLOT = Path(__file__).resolve().parents[1] / "docs" / "images" / "time_against_columns.png"
TIME_LIMIT, PLOT_TIME_LIMIT = 35, 8
PLOT_COLUMNS = range(15, 75, 5)
SETTINGS, SEEDS = ("T1", "T2", "T3", "T4"), range(20)


def synthetic(rows: int, columns: int, rho: float, n_true: int, noise_variance: float = 1.0) -> tuple[Any, Any]:
    return make_synthetic(rows=rows, columns=columns, rho=rho, n_true=n_true, noise_variance=noise_variance)[:2]


def jobs() -> Iterator[tuple[str, Any, Any, str | None]]:
    """A title, X, y and a criterion, or None for every size."""
    yield "Every size, 200 by 40, rho 0.5", *synthetic(200, 40, 0.5, 5), None
    yield "Every size, 300 by 50, rho 0.5", *synthetic(300, 50, 0.5, 10, 4), None
    yield "Every size, 100 by 45, all correlations 0.8", *equicorrelated(100, 45, 0.8), None
    yield "Every size, 100 by 50, rho 0.9, weak signal", *synthetic(100, 50, 0.9, 5, 25), None
    yield "BIC, 1,000 by 200, 100 true terms", *synthetic(1000, 200, 0, 100), "bic"
    for name in ("diabetes_x2", "crime_encoded"):
        yield f"AIC, {name}", *read(name), "aic"


def solve(X: Any, y: Any, criterion: str | None) -> list[Model]:
    if criterion:
        return [best_subset(X, y, criterion=criterion, time_limit=TIME_LIMIT)]
    return best_subsets(X, y, time_limit=TIME_LIMIT)


def ours(X: Any, y: Any, criterion: str | None) -> SubsetRun:
    solve(*synthetic(50, 10, 0.5, 3), criterion)
    seconds: list[float] = []
    while len(seconds) < REPEATS and sum(seconds) < REPEAT_SECONDS:
        taken, models = timed(solve, X, y, criterion)
        seconds.append(taken)
    if any(model.status != "optimal" for model in models):
        raise SystemExit(f"regmodel left a table of {X.shape[0]} by {X.shape[1]} unproven after {TIME_LIMIT} s.")
    return SubsetRun(float(np.median(seconds)), np.array([model.rss for model in models]))


def theirs(X: Any, y: Any, criterion: str | None, time_limit: float, rss: np.ndarray) -> float | None:
    """The seconds of lmSubsets, which must find the same `rss`. None if it was stopped."""
    run = lmsubsets(X, y, criterion, time_limit)
    if run is None:
        return None
    np.testing.assert_allclose(rss, run.rss, rtol=1e-6, err_msg="regmodel and lmSubsets disagree on the RSS.")
    return run.seconds


def subsets(targets: Targets) -> None:
    has_peer = installed("lmSubsets")
    print_header("Job", "regmodel, seconds", "lmSubsets, seconds", "Ratio")
    for title, X, y, criterion in jobs():
        seconds, rss = ours(X, y, criterion)
        if not has_peer:
            figures = "not installed", ""
        elif (peer := theirs(X, y, criterion, TIME_LIMIT, rss)) is None:
            figures = f"stopped at {TIME_LIMIT}", ""
        else:
            figures = f"{peer:.3g}", f"{peer / seconds:.3g}"
            # Below a tenth of a second, reading the table and building the models are much of our time.
            targets.at_least(title, peer / seconds, 1 if peer > 0.1 else 0.5)
        print_row(title, f"{seconds:.3g}", *figures)


def open_instances(targets: Targets) -> None:
    """The AIC problems that Kimura and Waki left unproven, on their scale."""
    solve(*synthetic(50, 10, 0.5, 3), "aic")
    print_header("Instance", "Seconds", "Status", "n ln RSS + 2 size", "Size")
    for name in ("forest_fires_encoded", "automobile_encoded", "crime_encoded"):
        seconds, (model,) = timed(solve, *read(name), "aic")
        value = model.n_rows * np.log(model.rss) + 2 * model.size
        print_row(name, f"{seconds:.2f}", model.status, f"{value:.5f}", model.size)
        targets.at_least(f"{name}, proven", model.status == "optimal", 1)


def recovery(targets: Targets) -> None:
    def regmodel_terms(**options: Any) -> Any:
        return lambda X, y: set(HolisticRegressor(**options).fit(X, y).models_[0].terms)

    methods = [
        ("regmodel, default", "three quarters in T1 and T3", regmodel_terms()),
        ("regmodel, `test_size=0`", "all", regmodel_terms(test_size=0)),
        *([("abess", "all", abess_terms)] if installed("abess") else []),
        ("Lasso path, refit and EBIC", "all", lasso_ebic_terms),
    ]
    tables = [make_synthetic(setting, random_state=seed) for setting in SETTINGS for seed in SEEDS]
    print_header("Method", "Rows fitted", *SETTINGS, "Exactly the true terms", "Mean seconds")
    for name, rows, method in methods:
        method(*tables[0][:2])
        seconds, found = zip(*(timed(method, X, y) for X, y, _ in tables), strict=True)
        exact = np.array([terms == set(table.true_terms) for terms, table in zip(found, tables, strict=True)])
        by_setting = exact.reshape(len(SETTINGS), -1).sum(axis=1)
        print_row(name, rows, *by_setting, f"{exact.sum()} of {len(tables)}", f"{np.mean(seconds):.3f}")


def plot(targets: Targets) -> None:
    curves: dict[str, dict[int, float]] = {"regmodel": {}, "lmSubsets": {}, "LassoCV (not exact)": {}}
    racing = installed("lmSubsets")
    for columns in PLOT_COLUMNS:
        X, y = synthetic(200, columns, 0.5, 5)
        curves["regmodel"][columns], rss = ours(X, y, None)
        curves["LassoCV (not exact)"][columns] = float(np.median([lasso_seconds(X, y) for _ in range(3)]))
        if racing and (seconds := theirs(X, y, None, PLOT_TIME_LIMIT, rss)) is not None:
            curves["lmSubsets"][columns] = seconds
        else:
            racing = False
    figure = Figure(figsize=(6.5, 4), layout="constrained")
    axis = figure.subplots()
    for name, curve in curves.items():
        if curve:
            axis.plot(list(curve), list(curve.values()), marker="o", label=name)
    axis.set(yscale="log", xlabel="Columns", ylabel="Seconds", title="The best subset of every size, 200 rows")
    axis.grid(alpha=0.3)
    axis.legend()
    figure.savefig(PLOT, dpi=110)


if __name__ == "__main__":
    Targets().run([subsets, open_instances, recovery, plot])
