"""The time of a fit, as a multiple of LassoCV's on the same data in the same run."""

import tracemalloc
from collections.abc import Callable
from typing import Any

import numpy as np

from benchmarks.data import contaminated
from benchmarks.harness import Targets, lasso_seconds, print_header, print_row, timed
from regmodel import HolisticRegressor, Model, best_subset
from regmodel.datasets import Synthetic, make_synthetic

SEEDS = range(20)


def fitter(**options: Any) -> Callable[[Any, Any], Model]:
    return lambda X, y: HolisticRegressor(**options).fit(X, y).models_[0]


def race(
    job: Callable[[Any, Any], Model], tables: list[Synthetic], peer: Callable[[Any, Any], float] = lasso_seconds
) -> tuple[np.ndarray, np.ndarray, int]:
    """The job's seconds and the peer's on each table, after a warm-up, and how many models were proven."""
    job(*tables[0][:2])
    peer(*tables[0][:2])
    runs = [(*timed(job, X, y), peer(X, y)) for X, y, _ in tables]
    ours, models, theirs = zip(*runs, strict=True)
    return np.array(ours), np.array(theirs), sum(model.status == "optimal" for model in models)


def settings(targets: Targets) -> None:
    print_header("Job", "Setting", "Seconds", "LassoCV", "Ratio", "Proven")
    jobs = [
        ("Default fit", fitter(), ("T1", "T2", "T3", "T4"), 1),
        ('`prove="none"`', fitter(prove="none"), ("T1", "T2", "T3", "T4"), 5),
        ('`backend="highs"`', fitter(backend="highs"), ("T1", "T3"), 20),
        ("`best_subset`, k = 10, on HiGHS", lambda X, y: best_subset(X, y, 10, backend="highs"), ("T1", "T3"), 10),
    ]
    for title, job, names, limit in jobs:
        for name in names:
            ours, theirs, proven = race(job, [make_synthetic(name, random_state=seed) for seed in SEEDS])
            ratio = float(np.median(ours / theirs))
            if name in ("T1", "T3") and "none" not in title:
                targets.at_least(f"{title}, {name}, proven", proven, len(SEEDS))
            figures = f"{np.median(ours):.3f}", f"{np.median(theirs):.3f}", f"{ratio:.2f}", f"{proven} of {len(SEEDS)}"
            print_row(title, name, *figures)
            targets.at_most(f"{title}, {name}", ratio, limit)


def extensions(targets: Targets) -> None:
    print_header("Job", "Seconds", "Compared with", "Ratio")
    tables = [make_synthetic("T10", random_state=seed) for seed in SEEDS]
    crossed, plain, _ = race(fitter(interactions=True), tables, lambda X, y: timed(fitter(), X, y)[0])
    ratio = float(np.median(crossed / plain))
    print_row("T10 with cross terms", f"{np.median(crossed):.3f}", "a fit without", f"{ratio:.2f}")
    targets.at_most("T10", ratio, 3)
    for in_x, title in ((False, "y"), (True, "X and y")):
        ours, theirs, _ = race(fitter(loss="lms"), [contaminated(seed, in_x) for seed in SEEDS])
        worst = float(np.max(ours / theirs))
        title = f"`lms`, outliers in {title}, worst of 20"
        print_row(title, f"{ours.max():.3f}", "LassoCV", f"{worst:.1f}")
        targets.at_most(title, worst, 100)


def big_jobs(targets: Targets) -> None:
    print_header("Job", "Figure", "Compared with", "Ratio")
    fit, seconds = fitter(), {}
    fit(*make_synthetic()[:2])
    for rows, columns, limit in ((100_000, 50, None), (1_000_000, 50, 3), (1000, 5000, 1)):
        X, y, _ = make_synthetic(rows=rows, columns=columns)
        seconds[rows] = float(np.median([timed(fit, X, y)[0] for _ in range(3)]))
        if limit is not None:
            title, lasso = f"{rows:,} rows by {columns:,} columns", lasso_seconds(X, y)
            ratio = seconds[rows] / lasso
            print_row(title, f"{seconds[rows]:.2f} s", f"LassoCV, {lasso:.2f} s", f"{ratio:.2f}")
            targets.at_most(title, ratio, limit)
        if rows == 1_000_000:
            growth = seconds[rows] / seconds[rows // 10]
            print_row("Ten times the rows", "", f"100,000 rows, {seconds[rows // 10]:.2f} s", f"{growth:.1f}")
            targets.at_most("growth", growth, 12)
            tracemalloc.start()
            fit(X, y)
            table = X.memory_usage().sum() + y.nbytes
            peak = tracemalloc.get_traced_memory()[1] + table
            tracemalloc.stop()
            print_row(
                "Peak memory, the table included",
                f"{peak / 1e6:.0f} MB",
                f"the table, {table / 1e6:.0f} MB",
                f"{peak / table:.2f}",
            )
            targets.at_most("memory", peak / table, 4)


if __name__ == "__main__":
    Targets().run([settings, extensions, big_jobs])
