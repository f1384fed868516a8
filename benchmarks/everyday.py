"""The default on small, messy, real tables, beside LassoCV."""

import warnings
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from sklearn.linear_model import LassoCV
from sklearn.model_selection import ShuffleSplit

from benchmarks.data import ames, dummies, everyday_tables, read
from benchmarks.harness import Targets, print_header, print_row
from regmodel import HolisticRegressor, RegmodelWarning

warnings.simplefilter("ignore", RegmodelWarning)
CLIP, FAR_BEHIND = 0.1, 0.05


class Score(NamedTuple):
    """R² on the unseen rows of all splits together, the mean size, and the mean of what the fits said of themselves."""

    r2: float
    size: float
    validation_r2: float


def score(X: pd.DataFrame, y: pd.Series, options: dict[str, Any] | None, seed: int = 0) -> Score:
    """Each fit gets three quarters of the rows. With `options` of None, it is the lasso's."""
    runs, columns = [], dummies(X)
    for seen, unseen in ShuffleSplit(16 if len(y) < 150 else 4, test_size=0.25, random_state=seed).split(X):
        if options is None:
            lasso = LassoCV().fit(columns[seen], y.iloc[seen])
            prediction, size, claim = lasso.predict(columns[unseen]), np.count_nonzero(lasso.coef_), np.nan
        else:
            model = HolisticRegressor(unseen="reference", **options).fit(X.iloc[seen], y.iloc[seen]).models_[0]
            prediction, size, claim = model.predict(X.iloc[unseen]), model.size, model.validation_r2
        errors = (np.sum((y.iloc[unseen] - guess) ** 2) for guess in (prediction, y.iloc[seen].mean()))
        runs.append((*errors, size, claim))
    error, baseline, size, claim = np.mean(runs, axis=0)
    return Score(1 - error / baseline, size, claim)


def beside_the_lasso(targets: Targets) -> None:
    print_header("Table", "Rows", "LassoCV: size / R²", "Default", "Its validation R²", "`max_correlation=None`")
    found = []
    for name, X, y in everyday_tables():
        found.append(scores := [score(X, y, options) for options in (None, {}, {"max_correlation": None})])
        lasso, default, free = (f"{item.size:.1f} / {item.r2:.3f}" for item in scores)
        print_row(name, f"{len(y):,}", lasso, default, f"{scores[1].validation_r2:.3f}", free)
    print_header("Options", "Mean gap", "More than .05 behind", "Size over the lasso's", "Validation R² less unseen R²")
    lasso, *ours = np.transpose(found, (1, 2, 0))
    for title, (r2, size, claim), least in zip(
        ("Default", "`max_correlation=None`"), ours, (-0.028, -0.017), strict=True
    ):
        gaps, ratio, optimism = np.clip(r2 - lasso[0], -CLIP, CLIP), np.mean(size / lasso[1]), np.mean(claim - r2)
        behind = np.sum(gaps < -FAR_BEHIND)
        print_row(title, f"{gaps.mean():.3f}", f"{behind} of {len(gaps)}", f"{ratio:.2f}", f"{optimism:+.3f}")
        targets.at_least(f"{title}, mean gap", gaps.mean(), least)
        if title == "Default":
            targets.at_most("tables behind", behind, 6)
            targets.at_most("size", ratio, 0.55)
            targets.at_most("optimism", optimism, 0.02)


def curves_and_gaps(targets: Targets) -> None:
    def test_r2(X: pd.DataFrame, y: pd.Series, seed: int, **options: Any) -> Any:
        return HolisticRegressor(random_state=seed, **options).fit(X, y).models_[0].test_r2

    print_header("Job", "Test R²")
    X, y = read("concrete", "strength")
    curved = np.median([test_r2(X, y, seed, transforms=["log", "quadratic", "spline"]) for seed in range(20)])
    print_row("Concrete with log, quadratic and spline, median of 20 splits", f"{curved:.3f}")
    targets.at_least("concrete", curved, 0.85)
    X, y = ames()
    holed = [X.mask(np.random.default_rng(seed).random(X.shape) < 0.05) for seed in range(5)]
    whole = np.mean([test_r2(X, y, seed) for seed in range(5)])
    imputed = np.mean([test_r2(table, y, seed, missing="impute") for seed, table in enumerate(holed)])
    print_row("Ames, mean of 5 splits", f"{whole:.3f}")
    print_row('The same with 5% of its cells emptied, and `missing="impute"`', f"{imputed:.3f}")
    targets.at_most("what the gaps cost", whole - imputed, 0.04)


if __name__ == "__main__":
    Targets().run([beside_the_lasso, curves_and_gaps])
