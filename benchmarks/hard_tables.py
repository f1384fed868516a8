"""Tables with wide factors or many real effects, beside LassoCV; and hard problems under a time limit."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
import pyomo.core as pyo
from sklearn.linear_model import LassoCV

from benchmarks.data import ames, dense, dummies, many_levels, with_factors
from benchmarks.harness import Targets, print_header, print_row, timed
from regmodel import HolisticClassifier, HolisticRegressor, best_subset
from regmodel.constraints import Constraint, SignCoherence, Variables
from regmodel.datasets import make_synthetic

SEEDS = range(5)
TIME_LIMIT = 1.0
LOSSES = ("ls", "logistic", "poisson")


def lasso_test_r2(fit: HolisticRegressor, X: pd.DataFrame, y: pd.Series) -> float:
    """The lasso on the fit's own rows, scored as the fit is."""
    columns, (seen, unseen) = dummies(X), (X.index.get_indexer(rows) for rows in (fit.fit_index_, fit.test_index_))
    errors = y.iloc[unseen] - LassoCV().fit(columns[seen], y.iloc[seen]).predict(columns[unseen])
    return float(1 - np.sum(errors**2) / np.sum((y.iloc[unseen] - y.iloc[seen].mean()) ** 2))


def beside_the_lasso(targets: Targets) -> None:
    print_header("Table", "Proof", "Seconds", "LassoCV", "Ratio", "Size", "Test R²", "The lasso's", "Proven")
    houses = ames()
    jobs = [
        ("Ames", lambda seed: houses, {"none": 3, "best": 10}),
        ("5,000 rows, a factor of 300 levels", lambda seed: many_levels(5000, 300, seed), {"none": 2, "best": 2}),
        ("5,000 by 300, every column real", lambda seed: dense(5000, 300, seed=seed), {"none": 8, "best": 10}),
    ]
    HolisticRegressor().fit(*many_levels(400, 8))
    for title, make, limits in jobs:
        for prove, limit in limits.items():
            runs = []
            for seed in SEEDS:
                X, y = make(seed)
                ours, fit = timed(HolisticRegressor(prove=prove, random_state=seed).fit, X, y)
                theirs, model = timed(LassoCV().fit, dummies(X), y.to_numpy())[0], fit.models_[0]
                scores = model.test_r2, lasso_test_r2(fit, X, y)
                runs.append((ours, theirs, ours / theirs, model.size, *scores, model.status == "optimal"))
            (ours, theirs, ratio, size), (r2, lasso_r2, proven) = np.median(runs, 0)[:4], np.mean(runs, 0)[4:]
            figures = f"{ours:.2f}", f"{theirs:.2f}", f"{ratio:.1f}", f"{size:.0f}", f"{r2:.3f}", f"{lasso_r2:.3f}"
            print_row(title, f'`"{prove}"`', *figures, f"{proven * len(SEEDS):.0f} of {len(SEEDS)}")
            targets.at_most(f"{title}, prove={prove}", ratio, limit)
            targets.at_most(f"{title}, prove={prove}, test R² behind the lasso's", lasso_r2 - r2, 0.02)


def thousands_of_levels(targets: Targets) -> None:
    print_header("Table", "Seconds", "LassoCV", "Ratio", "Size", "Status")
    X, y = many_levels(20_000, 2000)
    ours, fit = timed(HolisticRegressor().fit, X, y)
    theirs, model = timed(LassoCV().fit, dummies(X), y.to_numpy())[0], fit.models_[0]
    figures = f"{ours:.0f}", f"{theirs:.0f}", f"{ours / theirs:.1f}", f"{model.size:,}", model.status
    print_row("20,000 rows, a factor of 2,000 levels", *figures)
    targets.at_least("The factor of 2,000 levels is chosen", "merge(factor)" in model.terms, 1)


def fit_seconds(loss: str, X: pd.DataFrame, y: pd.Series, **options: Any) -> float:
    estimator = HolisticClassifier if loss == "logistic" else HolisticRegressor
    return timed(estimator(loss=loss, **options).fit, X, y)[0]


def likelihoods_with_factors(targets: Targets) -> None:
    print_header("Table", "LassoCV", "Least squares", "Ratio", "Logistic", "Ratio", "Poisson", "Ratio")
    tables: dict[str, dict[str, Any]] = {
        "6,000 rows, 300 levels": {"rows": 6000, "levels": (300,)},
        "The same, with no effect": {"rows": 6000, "levels": (300,), "spread": 0.0},
        "The same, with most levels rare": {"rows": 6000, "levels": (300,), "skew": 1.0},
        "6,000 rows, 300 and 150 levels": {"rows": 6000, "levels": (300, 150)},
        "12,000 rows, 500 levels": {"rows": 12_000, "levels": (500,)},
    }
    for loss in LOSSES:
        fit_seconds(loss, *with_factors(loss, 2000, (80,)))  # loads the kernels
    for title, shape in tables.items():
        runs = []
        for seed in SEEDS:
            X, y = with_factors("ls", seed=seed, **shape)
            lasso = timed(LassoCV().fit, dummies(X), y.to_numpy())[0]
            plain, logistic, poisson = (fit_seconds(loss, *with_factors(loss, seed=seed, **shape)) for loss in LOSSES)
            runs.append((lasso, plain, plain / lasso, logistic, logistic / plain, poisson, poisson / plain))
        medians = np.median(runs, axis=0)
        print_row(title, *(f"{figure:.2f}" for figure in medians))
        targets.at_most(f"{title}, logistic over least squares", medians[4], 8)
        targets.at_most(f"{title}, Poisson over least squares", medians[6], 8)


def wide_table(loss: str, rows: int, columns: int) -> tuple[pd.DataFrame, pd.Series]:
    X, y, _ = make_synthetic(rows=rows, columns=columns, random_state=0)
    eta = (y - y.mean()) / y.std()
    if loss == "logistic":
        return X, 1 * (eta > 0)
    return X, pd.Series(np.random.default_rng(1).poisson(np.exp(eta))) if loss == "poisson" else y


def time_limits_of_large_fits(targets: Targets) -> None:
    """A fit may pass its limit by a fifth of it and a second."""
    print_header("Table", "Limit", "Least squares", "Logistic", "Poisson")
    jobs = [
        ("6,000 rows, 300 levels", lambda loss: with_factors(loss, 6000, (300,)), 0.0, 3),
        ("6,000 rows, 300 and 150 levels", lambda loss: with_factors(loss, 6000, (300, 150)), 0.0, 3),
        ("500 by 5,000, `l2=0.1`", lambda loss: wide_table(loss, 500, 5000), 0.1, 3),
        ("1,000 by 10,000, `l2=0.1`", lambda loss: wide_table(loss, 1000, 10_000), 0.1, 10),
    ]
    for loss in LOSSES:
        fit_seconds(loss, *wide_table(loss, 100, 150), l2=0.1, time_limit=1)  # loads the kernels
    for title, make, l2, limit in jobs:
        seconds = [fit_seconds(loss, *make(loss), l2=l2, time_limit=limit) for loss in LOSSES]
        print_row(title, limit, *(f"{taken:.1f}" for taken in seconds))
        targets.at_most(f"{title}, seconds", max(seconds), 1.2 * limit + 1)


@dataclass(frozen=True)
class WholeCoefficients(Constraint):
    """Each coefficient is an integer from -10 to 10."""

    def build(self, block: pyo.Block, v: Variables) -> None:
        block.value = pyo.Var(v.terms, within=pyo.Integers, bounds=(-10, 10))
        block.whole = pyo.Constraint(v.terms, rule=lambda _, name: v.coef(name) == block.value[name])


def time_limits(targets: Targets) -> None:
    print_header("Problem", "`best_subset`", 'With `backend="highs"`', "A fit")
    jobs: list[tuple[str, Any, dict[str, Any], list[Constraint]]] = [
        ("AIC, 2,000 by 700, weak effects", dense(2000, 700, spread=0.05), {"criterion": "aic"}, []),
        ("`SignCoherence(0.2)`, 500 by 200, rho 0.8", dense(500, 200, 0.5, 0.8), {"k": 30}, [SignCoherence(0.2)]),
        ("Integer coefficients, 300 by 50, rho 0.7", dense(300, 50, 3, 0.7), {"k": 25}, [WholeCoefficients()]),
    ]
    for title, (X, y), size, rules in jobs:
        HolisticRegressor(rules, time_limit=TIME_LIMIT).fit(X.iloc[:100, :5], y[:100])  # loads the kernels
        seconds = [
            timed(best_subset, X, y, constraints=rules, backend=backend, time_limit=TIME_LIMIT, **size)[0]
            for backend in ("auto", "highs")
        ]
        seconds.append(timed(HolisticRegressor(rules, time_limit=TIME_LIMIT).fit, X, y)[0])
        print_row(title, *(f"{taken:.2f}" for taken in seconds))
        targets.at_most(f"{title}, seconds past the limit", max(seconds) - TIME_LIMIT, 1)


if __name__ == "__main__":
    Targets().run(
        [beside_the_lasso, thousands_of_levels, likelihoods_with_factors, time_limits, time_limits_of_large_fits]
    )
