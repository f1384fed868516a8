"""Panels and series: noise terms, coverage and reported R², with groups and times given, found, or absent."""

import tempfile
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from scipy import signal

from benchmarks.harness import Targets, print_header, print_row, timed
from regmodel import HolisticClassifier, HolisticRegressor, best_subset
from regmodel.cli.flags import FileOptions, TableFlags
from regmodel.cli.inputs import load_inputs

RUNS, COLUMNS, FRESH_ROWS = 300, 10, 20_000
ROW_NOISE, RHO = 0.45, 0.9
Table = tuple[pd.DataFrame, pd.Series]


def _table(values: np.ndarray) -> Table:
    """x0 has a coefficient of 1, and the last of the values is the error."""
    return pd.DataFrame(values[:, :-1]).add_prefix("x"), pd.Series(values[:, 0] + values[:, -1], name="y")


def panel(seed: int, rows: int = 400) -> Table:
    rng = np.random.default_rng(seed)
    effects = rng.standard_normal((rows // 10, COLUMNS + 1)).repeat(10, axis=0)
    X, y = _table(effects + ROW_NOISE * rng.standard_normal(effects.shape))
    return X.assign(firm_id=np.arange(rows) // 10), y


def series(seed: int, rows: int = 200) -> Table:
    shocks = np.random.default_rng(seed).standard_normal((rows + 100, COLUMNS + 1))
    X, y = _table(signal.lfilter([1], [1, -RHO], shocks, axis=0)[100:])
    return X.assign(date=pd.date_range("1950-01-01", periods=rows)), y


def logistic_panel(seed: int, rows: int = 400) -> Table:
    X, y = panel(seed, rows)
    return X, y > 0


def through_a_file(X: pd.DataFrame, y: pd.Series, seed: int) -> Table:
    """Shuffled, saved as CSV, and read as the command reads it."""
    with tempfile.TemporaryDirectory() as folder:
        X.assign(y=y).sample(frac=1, random_state=seed).to_csv(path := Path(folder) / "table.csv", index=False)
        return load_inputs(TableFlags(str(path), "y"), FileOptions())[:2]


def honesty(targets: Targets) -> None:
    jobs: list[tuple[str, Callable[..., Table], dict[str, Any] | None]] = [
        ("Panel, `groups`", panel, {"groups": "firm_id"}),
        ("Panel, a file and no flag", panel, None),
        ("Panel, taken as independent", panel, {"groups": False}),
        ("Series, `time`", series, {"time": "date"}),
        ("Series, a file and no flag", series, None),
        ("Series, taken as independent", series, {"time": False}),
        ("Logistic panel, `groups`", logistic_panel, {"groups": "firm_id"}),
    ]
    print_header(
        "Setting", "False terms", "With the true term", "Coverage", "Test R² less fresh", "Validation R² less fresh"
    )
    for title, make, given in jobs:
        is_logistic, (fresh, fresh_y) = make is logistic_panel, make(RUNS, FRESH_ROWS)
        # A logistic model estimates the slope over all firms, which a very large panel gives.
        slope = best_subset(*make(RUNS, 10**6), 1, loss="logistic").coef["x0"] if is_logistic else 1.0
        runs, covered = [], []
        for seed in range(RUNS):
            X, y = make(seed) if given else through_a_file(*make(seed), seed)
            estimator = HolisticClassifier if is_logistic else HolisticRegressor
            model = estimator(test_size=0.25).fit(X, y, **given or {}).models_[0]
            r2 = np.nan if is_logistic else 1 - np.mean((fresh_y - _predicted(model, fresh)) ** 2) / fresh_y.var()
            runs.append(
                [len(set(model.terms) - {"x0"}), "x0" in model.terms, model.test_r2 - r2, model.validation_r2 - r2]
            )
            estimates = [item for item in model.confirmation.estimates[1:] if item.lower is not None]
            covered += [item.lower <= slope * (item.name == "x0") <= item.upper for item in estimates]
        (false, true, *excess), coverage = np.mean(runs, axis=0), np.mean(covered)
        print_row(
            title,
            f"{false:.2f}",
            f"{true:.1%}",
            f"{coverage:.3f}",
            *("" if is_logistic else f"{each:+.3f}" for each in excess),
        )
        if given and False in given.values():
            continue
        targets.at_most(f"{title}: false terms", false, 0.5)
        targets.at_least(f"{title}: coverage", coverage, 0.9 if is_logistic else 0.92)
        if not is_logistic:
            targets.at_least(f"{title}: the true term", true, 0.95)
            targets.at_most(f"{title}: reported R² over fresh", max(excess), 0.05)


def _predicted(model: Any, X: pd.DataFrame) -> Any:
    return model.intercept + X[list(model.terms)].to_numpy() @ model.coef.to_numpy()


def false_alarms(targets: Targets) -> None:
    print_header("Independent rows with", "Taken as dependent", "Doubted for their order")
    for title, make, key in (("An id", panel, "firm_id"), ("A date", series, "date")):
        found = []
        for seed in range(RUNS):
            column = make(seed)[0][key]
            X, y = _table(np.random.default_rng([seed, 1]).standard_normal((len(column), COLUMNS + 1)))
            rows = HolisticRegressor(prove="none").fit(X.assign(**{key: column}), y).models_[0].rows
            found.append([rows.groups is not None or rows.time is not None, rows.are_doubted])
        print_row(title, *(f"{share:.1%}" for share in np.mean(found, axis=0)))
        targets.at_most(f"{title}: taken as dependent", np.any(found, axis=1).mean(), 0.02)


def speed(targets: Targets) -> None:
    """Beside the same rows taken as independent, and beside independent rows of that shape, whose model is smaller."""
    print_header("Setting", "Rows", "Seconds", "Without", "Ratio", "Independent rows", "Ratio")
    for make, role, key, sizes in (
        (panel, "groups", "firm_id", (400, 100_000)),
        (series, "time", "date", (200, 100_000)),
    ):
        for rows in sizes:
            runs = []
            for seed in range(20 if rows < 1000 else 6):
                (X, y), plain = (
                    make(seed, rows),
                    _table(np.random.default_rng(seed).standard_normal((rows, COLUMNS + 1))),
                )
                jobs = [((X, y), {role: key}), ((X.drop(columns=key), y), {}), (plain, {})]
                runs.append([timed(HolisticRegressor().fit, *table, **given)[0] for table, given in jobs])
            given, *others = np.median(runs[1:], axis=0)
            print_row(
                f"`{role}`",
                f"{rows:,}",
                f"{given:.3f}",
                *(text for other in others for text in (f"{other:.3f}", f"{given / other:.2f}")),
            )
            targets.at_most(f"Time with {role}, {rows:,} rows", given / others[0], 2)


if __name__ == "__main__":
    Targets().run([honesty, false_alarms, speed])
