"""The default on small, messy, real tables, beside the lasso and the explainable boosting machine."""

import warnings
from collections.abc import Callable
from functools import partial
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from scipy.special import xlogy
from sklearn.linear_model import LassoCV, LogisticRegressionCV
from sklearn.model_selection import ShuffleSplit

from benchmarks.data import ames, dummies, everyday_tables, read, sacramento
from benchmarks.harness import Targets, print_header, print_row, timed
from benchmarks.peers import installed
from regmodel import HolisticClassifier, HolisticRegressor, RegmodelWarning

warnings.simplefilter("ignore", RegmodelWarning)
CLIP, FAR_BEHIND = 0.1, 0.05
SEEDS = range(3)
AS_TYPED = {"transforms": None, "interactions": False}
# No method is trusted to be surer than this of a class, or one row could cost it an infinite deviance.
LEAST_CHANCE = 1e-9


class Run(NamedTuple):
    """One fit's predictions of the unseen rows, its size, its time, and what it said of itself."""

    prediction: np.ndarray
    size: float
    seconds: float
    validation_r2: float = np.nan


class Score(NamedTuple):
    """For each seed: R² on the unseen rows of all its splits together, and the means of the runs' other figures."""

    r2: np.ndarray
    size: np.ndarray
    seconds: np.ndarray
    validation_r2: np.ndarray

    def __str__(self) -> str:
        return f"{self.size.mean():.1f} / {self.r2.mean():.3f}"


Method = Callable[[pd.DataFrame, pd.Series, np.ndarray, np.ndarray], Run]


def ours(X: pd.DataFrame, y: pd.Series, seen: np.ndarray, unseen: np.ndarray, **options: Any) -> Run:
    estimator = (HolisticClassifier if y.dtype == bool else HolisticRegressor)(unseen="reference", **options)
    seconds, fit = timed(estimator.fit, X.iloc[seen], y.iloc[seen])
    model = fit.models_[0]
    return Run(model.predict(X.iloc[unseen]), model.size, seconds, model.validation_r2)


def lasso(X: pd.DataFrame, y: pd.Series, seen: np.ndarray, unseen: np.ndarray) -> Run:
    columns = dummies(X)
    if y.dtype != bool:
        seconds, fit = timed(LassoCV().fit, columns[seen], y.to_numpy()[seen])
        return Run(fit.predict(columns[unseen]), np.count_nonzero(fit.coef_), seconds)
    settings = {"Cs": np.geomspace(0.003, 3, 10), "solver": "liblinear", "intercept_scaling": 10, "random_state": 0}
    estimator = LogisticRegressionCV(l1_ratios=(1,), scoring="neg_log_loss", use_legacy_attributes=False, **settings)
    seconds, fit = timed(estimator.fit, columns[seen], y.to_numpy()[seen])
    return Run(fit.predict_proba(columns[unseen])[:, 1], np.count_nonzero(fit.coef_), seconds)


def boosting(X: pd.DataFrame, y: pd.Series, seen: np.ndarray, unseen: np.ndarray) -> Run:
    from interpret.glassbox import ExplainableBoostingRegressor

    seconds, fit = timed(ExplainableBoostingRegressor(outer_bags=2, n_jobs=2).fit, X.iloc[seen], y.iloc[seen])
    return Run(fit.predict(X.iloc[unseen]), np.nan, seconds)


def loss(y: pd.Series, prediction: Any) -> float:
    """The sum of squares, or for classes the deviance."""
    if y.dtype != bool:
        return float(np.sum((y - prediction) ** 2))
    chance = np.clip(prediction, LEAST_CHANCE, 1 - LEAST_CHANCE)
    return float(-2 * np.sum(xlogy(y, chance) + xlogy(~y, 1 - chance)))


def score(X: pd.DataFrame, y: pd.Series, method: Method) -> Score:
    """Each fit gets three quarters of the rows."""
    by_seed = []
    for seed in SEEDS:
        runs = []
        for seen, unseen in ShuffleSplit(16 if len(y) < 150 else 4, test_size=0.25, random_state=seed).split(X):
            prediction, *figures = method(X, y, seen, unseen)
            runs.append((loss(y.iloc[unseen], prediction), loss(y.iloc[unseen], y.iloc[seen].mean()), *figures))
        error, baseline, *means = np.mean(runs, axis=0)
        by_seed.append((1 - error / baseline, *means))
    return Score(*np.transpose(by_seed))


def gaps(scores: list[Score], peers: list[Score]) -> np.ndarray:
    """For each table, the mean over the seeds."""
    return np.array([np.clip(own.r2 - peer.r2, -CLIP, CLIP).mean() for own, peer in zip(scores, peers, strict=True)])


def median_ratio(scores: list[Score], peers: list[Score], figure: str) -> float:
    pairs = zip(scores, peers, strict=True)
    return float(np.median([getattr(own, figure).mean() / getattr(peer, figure).mean() for own, peer in pairs]))


def beside_the_lasso(targets: Targets) -> None:
    print_header("Table", "Rows", "LassoCV: size / R²", "Default", "As typed")
    found = []
    for name, X, y in [*everyday_tables(), *everyday_tables("more_tables")]:
        found.append([score(X, y, method) for method in (lasso, ours, partial(ours, **AS_TYPED))])
        print_row(name, f"{len(y):,}", *found[-1])
    print_header("Fit", "Mean gap", "More than .05 behind", "Size ratio", "Time ratio", "Validation R² less unseen R²")
    peers, *rivals = map(list, zip(*found, strict=True))
    for title, scores in zip(("Default", "As typed"), rivals, strict=True):
        gap, behind = gaps(scores, peers).mean(), np.sum(gaps(scores, peers) < -FAR_BEHIND)
        size, time = median_ratio(scores, peers, "size"), median_ratio(scores, peers, "seconds")
        optimism = np.mean([own.validation_r2 - own.r2 for own in scores])
        print_row(title, f"{gap:+.3f}", f"{behind} of {len(scores)}", f"{size:.2f}", f"{time:.2f}", f"{optimism:+.3f}")
        if title == "Default":
            targets.at_least("mean gap", gap, 0.008)
            targets.at_most("tables behind", behind, 4)
            targets.at_most("size", size, 0.6)
            targets.at_most("time", time, 3)
            targets.at_most("optimism", optimism, 0.02)


def beside_boosting(targets: Targets) -> None:
    if not installed("interpret"):
        return
    tables = list(everyday_tables("more_tables"))
    peers, default, boosted = ([score(X, y, method) for _, X, y in tables] for method in (lasso, ours, boosting))
    print_header("Fit", "Mean gap to LassoCV", "Median seconds")
    for title, scores in (("Default", default), ("Explainable boosting machine", boosted)):
        print_row(title, f"{gaps(scores, peers).mean():+.3f}", f"{np.median([own.seconds for own in scores]):.2f}")
    targets.at_least("lead over boosting", gaps(default, peers).mean() - gaps(boosted, peers).mean(), 0)


def classes(targets: Targets) -> None:
    print_header("Table", "Rows", "Lasso: size / deviance explained", "Default", "As typed")
    found = []
    for name, X, y in everyday_tables("class_tables"):
        found.append([score(X, y == max(y), method) for method in (lasso, ours, partial(ours, **AS_TYPED))])
        print_row(name, f"{len(y):,}", *found[-1])
    peers, *rivals = map(list, zip(*found, strict=True))
    print_row("Mean gap", "", "", *(f"{gaps(scores, peers).mean():+.3f}" for scores in rivals))
    targets.at_least("mean gap", gaps(rivals[0], peers).mean(), 0.003)


def many_levels(targets: Targets) -> None:
    print_header("Table", "LassoCV: size / R²", "Default", "As typed", "Default's time over LassoCV's")
    for name, (X, y), most_columns in (("Ames", ames(), 45), ("Sacramento, with `zip`", sacramento(), 10)):
        peer, default, as_typed = (score(X, y, method) for method in (lasso, ours, partial(ours, **AS_TYPED)))
        time = median_ratio([default], [peer], "seconds")
        print_row(name, peer, default, as_typed, f"{time:.1f}")
        targets.at_most(f"{name}: size", default.size.mean(), most_columns)
        targets.at_least(f"{name}: R²", default.r2.mean(), peer.r2.mean())
        if name == "Ames":
            targets.at_most("Ames: time", time, 3)


def straight_lines(targets: Targets) -> None:
    """Two to five true terms among 5 to 20 columns, three factors of noise, and 100 to 3,000 rows."""
    print_header("Design", "Fits with a form, a merged factor or a product")
    for design in ("normal columns", "positive columns", "heavy tails", "unequal variance", "classes", "counts"):
        bent = sum(_is_bent(design, np.random.default_rng(seed)) for seed in range(500))
        print_row(design.capitalize(), f"{bent} of 500")
        targets.at_most(design, bent / 500, 0.05)


def _is_bent(design: str, generator: np.random.Generator) -> bool:
    rows, columns = generator.choice([100, 300, 1000, 3000]), generator.choice([5, 10, 20])
    z = generator.normal(size=(rows, columns))
    if design == "positive columns":
        z = generator.uniform(-1.7, 1.7, (rows, columns))
    X = pd.DataFrame(z + 2.5 * (design == "positive columns")).add_prefix("x")
    for levels in (3, 8, 30):
        X[f"factor{levels}"] = [f"level {code}" for code in generator.integers(levels, size=rows)]
    slopes = generator.uniform(0.3, 1, generator.integers(2, 6))
    mean = z[:, : len(slopes)] @ slopes
    noise = generator.standard_t(3, rows) if design == "heavy tails" else generator.normal(size=rows)
    if design == "classes":
        fit = HolisticClassifier(prove="none").fit(X, generator.logistic(mean) > 0)
    elif design == "counts":
        fit = HolisticRegressor(loss="poisson", prove="none").fit(X, generator.poisson(np.exp(mean / 2)))
    else:
        spread = np.exp(z[:, 0] / 2) if design == "unequal variance" else 1
        fit = HolisticRegressor(prove="none").fit(X, mean + spread * noise)
    return not set(fit.models_[0].terms) <= set(X)


def merged_levels(targets: Targets) -> None:
    """How often the intervals of a merged factor hold the truth. They do not allow for the merging."""
    print_header("The effects of 20 levels", "Rows", "Coverage", "On the test rows")
    for title, effects in (("Evenly graded", np.linspace(-1, 1, 20)), ("Of two kinds", np.repeat([-0.5, 0.5], 10))):
        for rows in (300, 1000):
            tables = [_merged_with_truth(effects, rows, np.random.default_rng(seed)) for seed in range(200)]
            table = pd.concat(tables)
            fitted = table.truth.between(table.lower, table.upper).mean()
            tested = f"{table.truth.between(table.test_lower, table.test_upper).mean():.2f}" if rows >= 400 else ""
            print_row(title, f"{rows:,}", f"{fitted:.2f}", tested)


def _merged_with_truth(effects: np.ndarray, rows: int, generator: np.random.Generator) -> pd.DataFrame:
    """The coefficients of a merged factor. The truth of each is its group's mean effect, less the reference group's."""
    codes = generator.integers(len(effects), size=rows)
    X = pd.DataFrame({"kind": [f"level {code}" for code in codes], "x": generator.normal(size=rows)})
    y = effects[codes] + X.x + generator.normal(size=rows)
    model = HolisticRegressor(prove="none").fit(X, y).models_[0]
    means = {name: effects[codes[X.kind.isin(levels)]].mean() for name, levels in model.merged_levels.items()}
    truth = pd.Series(means, dtype=float) - means.get("merge(kind)", np.nan)
    return model.table().join(truth.rename("truth"), how="inner")


def curves_and_missing_values(targets: Targets) -> None:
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
    targets.at_most("what the missing values cost", whole - imputed, 0.04)


if __name__ == "__main__":
    of_real_tables = [beside_the_lasso, beside_boosting, classes, many_levels, curves_and_missing_values]
    Targets().run([*of_real_tables, straight_lines, merged_levels])
