"""The branch and bound beside leaps, Gurobi and CPLEX for exact answers, and abess and LassoCV for time and quality."""

from functools import cache
from pathlib import Path
from typing import Any

import numpy as np
from matplotlib.figure import Figure
from sklearn.linear_model import LassoCV

from benchmarks.data import read
from benchmarks.harness import Targets, lasso_seconds, print_header, print_row, timed
from benchmarks.peers import leaps, plain_cplex, plain_gurobi
from regmodel import HolisticRegressor, best_subset, best_subsets
from regmodel.datasets import make_synthetic

PLOT = Path(__file__).resolve().parents[1] / "docs" / "images" / "time_against_columns.png"
TIME_LIMIT = 60
TITLES = ("Job", "regmodel", "Peer", "Peer's figure", "Ratio", "Target")


def easy(columns: int) -> tuple[Any, Any]:
    return make_synthetic(rows=200, columns=columns, rho=0.5, n_true=5)[:2]


def every_size(X: Any, y: Any, repeats: int) -> tuple[float, np.ndarray]:
    best_subsets(*easy(10))
    runs = [timed(best_subsets, X, y) for _ in range(repeats)]
    assert all(model.status == "optimal" for model in runs[0][1])
    return float(np.median([seconds for seconds, _ in runs])), np.array([model.rss for model in runs[0][1]])


@cache
def leaps_on_p40() -> tuple[float, np.ndarray]:
    run = leaps(*easy(40), 600)
    assert run is not None
    return run


def all_sizes(targets: Targets) -> None:
    print_header(*TITLES)
    (theirs, their_rss), (ours, rss) = leaps_on_p40(), every_size(*easy(40), 9)
    np.testing.assert_allclose(rss, their_rss, rtol=1e-8)
    verdict = targets.at_least("p40", theirs / ours, 300)
    print_row("Every size, 200 by 40", f"{ours:.4f} s", "leaps", f"{theirs:.2f} s", f"{theirs / ours:.0f}", verdict)
    ours, _ = every_size(*make_synthetic(rows=300, columns=60, rho=0.5, noise_variance=4)[:2], 3)
    verdict = targets.at_least("p60", theirs / ours, 5)
    print_row(
        "Every size, 300 by 60",
        f"{ours:.3f} s",
        "leaps on 200 by 40",
        f"{theirs:.2f} s",
        f"{theirs / ours:.1f}",
        verdict,
    )
    for name in ("forest_fires_encoded", "automobile_encoded"):
        ours, model = timed(best_subset, *read(name), criterion="aic", time_limit=600)
        targets.at_least(f"{name}, proven", model.status == "optimal", 1)
        title = f"AIC, {name}: {model.status} at {published_scale(model):.5f}, size {model.size}"
        print_row(
            title,
            f"{ours:.2f} s",
            "leaps on 200 by 40",
            f"{theirs:.2f} s",
            f"{theirs / ours:.2f}",
            targets.at_least(name, theirs / ours, 0.2),
        )


def published_scale(model: Any) -> float:
    """n ln RSS + 2 size, as Kimura and Waki give it."""
    return model.n_rows * np.log(model.rss) + 2 * model.size


def one_size(targets: Targets) -> None:
    print_header(*TITLES)
    best_subset(*easy(10), 3)
    jobs = [(*make_synthetic(setting)[:2], k) for setting in ("T1", "T3") for k in (5, 10, 12)]
    runs = [timed(best_subset, *job) for job in jobs]
    ours = sum(seconds for seconds, _ in runs)
    targets.at_least("proven", sum(model.status == "optimal" for _, model in runs), len(jobs))
    for name, peer in (("Gurobi", plain_gurobi), ("CPLEX", plain_cplex)):
        results = [peer(*job, TIME_LIMIT) for job in jobs]
        for result, (_, model) in zip(results, runs, strict=True):
            assert result.objective >= model.objective * (1 - 2e-4)
            assert not result.proven or result.objective <= model.objective * (1 + 2e-4)
        theirs, stopped = sum(result.seconds for result in results), sum(not result.proven for result in results)
        verdict = targets.at_least(name, theirs / ours, 20) if name == "Gurobi" else ""
        figure = f"{theirs:.1f} s, {stopped} stopped at {TIME_LIMIT} s"
        print_row(
            "k = 5, 10 and 12 on T1 and T3",
            f"{ours:.3f} s",
            f"{name}, plain big-M",
            figure,
            f"{theirs / ours:.0f}",
            verdict,
        )


def heuristics(targets: Targets) -> None:
    from abess import LinearRegression

    def nonzero(estimator: Any, X: Any, y: Any) -> set[str]:
        return set(X.columns[estimator.fit(X.to_numpy(), y.to_numpy()).coef_ != 0])

    methods = {
        "regmodel": lambda X, y: set(HolisticRegressor().fit(X, y).models_[0].terms),
        "abess": lambda X, y: nonzero(LinearRegression(thread=1), X, y),
        "LassoCV": lambda X, y: nonzero(LassoCV(), X, y),
    }
    print_header(*TITLES)
    tables = [make_synthetic(setting, random_state=seed) for setting in ("T1", "T2", "T3", "T4") for seed in range(20)]
    seconds, figures = {}, {}
    for name, method in methods.items():
        method(*tables[0][:2])
        runs = [timed(method, X, y) for X, y, _ in tables]
        exact = sum(terms == set(table.true_terms) for (_, terms), table in zip(runs, tables, strict=True))
        seconds[name] = np.mean([taken for taken, _ in runs])
        figures[name] = f"{seconds[name]:.3f} s, {exact} of {len(tables)} exact"
    for name in ("abess", "LassoCV"):
        print_row(
            "A default fit, mean of T1 to T4",
            figures["regmodel"],
            name,
            figures[name],
            f"{seconds[name] / seconds['regmodel']:.2f}",
            "",
        )


def plot(targets: Targets) -> None:
    curves: dict[str, dict[int, float]] = {"regmodel": {}, "leaps": {}, "LassoCV (not exact)": {}}
    for columns in range(15, 75, 5):
        X, y = easy(columns)
        curves["regmodel"][columns] = every_size(X, y, 3 if columns < 60 else 1)[0]
        curves["LassoCV (not exact)"][columns] = min(lasso_seconds(X, y) for _ in range(3))
        if columns <= 40 and (run := leaps_on_p40() if columns == 40 else leaps(X, y, TIME_LIMIT)):
            curves["leaps"][columns] = run[0]
    figure = Figure(figsize=(6.5, 4), layout="constrained")
    axis = figure.subplots()
    for name, curve in curves.items():
        axis.plot(list(curve), list(curve.values()), marker="o", label=name)
    axis.set(yscale="log", xlabel="Columns", ylabel="Seconds", title="The best subset of every size, 200 rows")
    axis.grid(alpha=0.3)
    axis.legend()
    figure.savefig(PLOT, dpi=110)


def crime(targets: Targets) -> None:
    best_subset(*easy(10), 3)
    seconds, model = timed(best_subset, *read("crime_encoded"), criterion="aic", time_limit=600)
    value = published_scale(model)
    print(
        f"\nAIC on crime_encoded, after {seconds:.2f} s: {model.status} at {value:.5f}, size {model.size}; "
        f"bound {value - model.gap:.5f}, gap {model.gap:.5f}"
    )


if __name__ == "__main__":
    Targets().run([all_sizes, one_size, heuristics, plot, crime])
