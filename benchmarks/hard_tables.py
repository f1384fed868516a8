"""Tables with wide factors or many real effects, beside LassoCV; and hard problems under a time limit."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
import pyomo.core as pyo
from sklearn.linear_model import LassoCV

from benchmarks.data import ames, dense, dummies, many_levels
from benchmarks.harness import Targets, print_header, print_row, timed
from regmodel import HolisticRegressor, best_subset
from regmodel.constraints import Constraint, SignCoherence, Variables

SEEDS = range(5)
TIME_LIMIT = 1.0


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
        ("5,000 rows, a factor of 300 levels", lambda seed: many_levels(5000, 300, seed), {"none": 3, "best": 10}),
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
    targets.at_least("The factor of 2,000 levels is chosen", "factor" in model.terms, 1)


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
    Targets().run([beside_the_lasso, thousands_of_levels, time_limits])
