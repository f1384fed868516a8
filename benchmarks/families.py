"""Gamma, Tweedie and successes out of trials: a proof beside BranchGLM, recovery, noise, and time beside glum."""

import tempfile
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from scipy import special

from benchmarks.data import read
from benchmarks.harness import Targets, print_header, print_row, timed
from benchmarks.peers import branchglm, installed
from regmodel import HolisticRegressor, best_subset

HITTERS_AIC = 3640.957
ROWS, COLUMNS, RUNS, NOISE_RUNS, TIMED_RUNS = 2000, 100, 100, 300, 10
EFFECT = 0.2
LOSSES = {"gamma": "gamma", "tweedie": "tweedie", "trials": "logistic"}


def hitters(targets: Targets) -> None:
    X, y = read("hitters", "salary", ("player",))
    X, y = X[y.notna()], y.dropna()
    runs = [timed(best_subset, X, y, criterion="aic", loss="gamma") for _ in range(4)]
    seconds, model = np.median([seconds for seconds, _ in runs[1:]]), runs[0][1]
    print_header("", "AIC", "Seconds")
    print_row(f"regmodel: {model.size} columns, {model.status}", f"{model.criterion_value:.3f}", f"{seconds:.3f}")
    targets.at_least("Hitters, proven", model.status == "optimal", 1)
    targets.at_most("Hitters, from its AIC", abs(model.criterion_value - HITTERS_AIC), 1e-3)
    if installed("BranchGLM"):
        with tempfile.TemporaryDirectory() as folder:
            table = Path(folder) / "hitters.csv"
            pd.get_dummies(X, drop_first=True, dtype=float).assign(y=y).to_csv(table, index=False)
            peer, aic = branchglm(table, "gamma", "log")
        print_row("BranchGLM", f"{aic:.3f}", f"{peer:.3f}")
        targets.at_least("BranchGLM's time over ours", peer / seconds, 10)


def table(family: str, seed: int, effect: float) -> tuple[pd.DataFrame, np.ndarray, dict[str, Any]]:
    """Independent normal columns, of which every tenth has the effect.

    Gamma has the shape 2. Tweedie has the power 1.5 and the dispersion 1.5, so about a quarter is 0. The successes are
    out of 5 to 30 trials, and are beta-binomial with about 2.5 times the binomial variance.
    """
    rng = np.random.default_rng(seed)
    X = pd.DataFrame(rng.standard_normal((ROWS, COLUMNS))).add_prefix("x")
    eta = effect * X.iloc[:, ::10].sum(axis=1).to_numpy()
    if family == "gamma":
        return X, rng.gamma(2, np.exp(eta) / 2), {}
    if family == "tweedie":
        root = np.exp(eta / 2)
        return X, rng.gamma(rng.poisson(root / 0.75), 0.75 * root), {}
    trials, chance = rng.integers(5, 31, ROWS), special.expit(eta)
    return X, rng.binomial(trials, rng.beta(10 * chance, 10 * (1 - chance))), {"trials": trials}


def our_terms(family: str, X: Any, y: Any, arguments: dict[str, Any], prove: str = "best") -> set[str]:
    return set(HolisticRegressor(loss=LOSSES[family], prove=prove).fit(X, y, **arguments).models_[0].terms)


def recovery(targets: Targets) -> None:
    true = {f"x{place}" for place in range(0, COLUMNS, 10)}
    print_header("Family", "Exactly the true terms", "A term on noise")
    for family in LOSSES:
        exact = sum(our_terms(family, *table(family, seed, EFFECT)) == true for seed in range(RUNS))
        false = sum(bool(our_terms(family, *table(family, seed, 0.0))) for seed in range(NOISE_RUNS))
        print_row(family, f"{exact} of {RUNS}", f"{false} of {NOISE_RUNS}")
        targets.at_least(f"Exact recoveries, {family}", exact / RUNS, 0.9)
        targets.at_most(f"A term on noise, {family}", false / NOISE_RUNS, 0.05)


def glum_seconds(family: str, X: pd.DataFrame, y: np.ndarray, arguments: dict[str, Any]) -> float:
    from glum import GeneralizedLinearRegressorCV

    name = {"gamma": "gamma", "tweedie": "tweedie (1.5)", "trials": "binomial"}[family]
    trials = arguments.get("trials")
    lasso = GeneralizedLinearRegressorCV(family=name, l1_ratio=1)
    return timed(lasso.fit, X.to_numpy(), y if trials is None else y / trials, sample_weight=trials)[0]


def speed(targets: Targets) -> None:
    if not installed("glum"):
        return
    print_header("Family", 'regmodel, `prove="none"`', "regmodel, default", "glum", "Ratio")
    for family in LOSSES:
        runs = []
        for data in (table(family, seed, EFFECT) for seed in range(TIMED_RUNS + 1)):
            ours = [timed(our_terms, family, *data, prove)[0] for prove in ("none", "best")]
            runs.append([*ours, glum_seconds(family, *data)])
        unproven, proven, peer = np.median(runs[1:], axis=0)
        print_row(family, f"{unproven:.2f}", f"{proven:.2f}", f"{peer:.2f}", f"{unproven / peer:.2f}")
        targets.at_most(f"Time over glum's, {family}", unproven / peer, 1)


if __name__ == "__main__":
    Targets().run([hitters, recovery, speed])
