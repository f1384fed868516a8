"""Logistic and Poisson models: proofs beside BranchGLM, recovery beside abess, and time beside the L1 fits."""

import warnings
from typing import Any

import numpy as np
import pandas as pd
from sklearn.linear_model import LogisticRegressionCV

from benchmarks.data import DATA, read
from benchmarks.harness import Targets, print_header, print_row, timed
from benchmarks.peers import abess_terms, branchglm, installed
from regmodel import HolisticClassifier, HolisticRegressor, Model, best_subset

# The least AIC with the intercept forced, and the seconds of Kimura (2019) on 16 threads.
CLOSED = {
    "pima": (739.45343, 2),
    "mammo": (613.39062, 6),
    "seismic_bumps": (1097.10880, 20),
    "parkinsons": (113.49699, 11),
    "stat_heart": (195.78036, 9),
    "breast_prognostic": (147.03698, 26),
    "biodeg": (653.28660, 222),
    "spectf": (168.33430, 432),
}
COUNTS = {
    "nmes1988": ("visits", 34863.87847),
    "doctor_visits": ("visits", 6734.52862),
    "bio_chemists": ("art", 3312.34883),
}
GERMAN_SECONDS = 600
ROWS, COLUMNS, RUNS, TIMED_RUNS = 2000, 100, 100, 10
EFFECTS = {"logistic": 0.5, "poisson": 0.2}


def least_aic(name: str, target: str = "y", **options: Any) -> tuple[float, Model]:
    X, y = read(f"glm/{name}", target)
    return timed(best_subset, X, y, criterion="aic", loss="logistic" if target == "y" else "poisson", **options)


def proofs(targets: Targets) -> None:
    least_aic("mammo")
    print_header("Table", "AIC", "Size", "Status", "Seconds", "Published seconds")
    jobs = [(name, "y", *figures) for name, figures in CLOSED.items()] + [
        (name, *pair, "") for name, pair in COUNTS.items()
    ]
    total = 0.0
    for name, target, aic, published in jobs:
        seconds, model = least_aic(name, target)
        total += seconds * (name in CLOSED)
        print_row(name, f"{model.criterion_value:.5f}", model.size, model.status, f"{seconds:.2f}", published)
        targets.at_least(f"{name}, proven", model.status == "optimal", 1)
        targets.at_most(f"{name}, from its AIC", abs(model.criterion_value - aic), 1e-4)
    if installed("BranchGLM"):
        peer, aic = branchglm(DATA / "glm" / "breast_prognostic.csv")
        print(f"\nThe eight take {total:.1f} s. BranchGLM takes {peer:.1f} s on breast_prognostic, for {aic:.5f}.")
        targets.at_most("The eight, over BranchGLM on one", total / peer, 1)


def german(targets: Targets) -> None:
    least_aic("stat_german", time_limit=1)  # which compiles the kernels, or loads them
    print_header("Table", "Cores", "AIC", "Size", "Gap", "Status", "Seconds")
    for cores in (1, 2):
        seconds, model = least_aic("stat_german", time_limit=GERMAN_SECONDS, n_jobs=cores)
        aic, gap = f"{model.criterion_value:.5f}", f"{model.gap:.2f}"
        print_row("stat_german", cores, aic, model.size, gap, model.status, f"{seconds:.0f}")
        targets.at_least(f"stat_german, proven with n_jobs={cores}", model.status == "optimal", 1)
    print("\nIts terms:", *model.terms)


def table(loss: str, seed: int) -> tuple[pd.DataFrame, pd.Series, set[str]]:
    """Independent normal columns, of which every tenth has an effect."""
    rng = np.random.default_rng(seed)
    X = pd.DataFrame(rng.standard_normal((ROWS, COLUMNS))).add_prefix("x")
    eta = EFFECTS[loss] * X.iloc[:, ::10].sum(axis=1)
    y = 1 * (rng.logistic(eta) > 0) if loss == "logistic" else rng.poisson(np.exp(eta))
    return X, pd.Series(y), set(X.columns[::10])


def our_terms(X: Any, y: Any, loss: str, prove: str = "best") -> set[str]:
    estimator = HolisticClassifier if loss == "logistic" else HolisticRegressor
    return set(estimator(loss=loss, prove=prove).fit(X, y).models_[0].terms)


def recovery(targets: Targets) -> None:
    print_header("Family", "regmodel, exactly the true terms", "abess")
    for loss in EFFECTS:
        exact = np.zeros(2, int)
        for X, y, true in (table(loss, seed) for seed in range(RUNS)):
            exact += our_terms(X, y, loss) == true, installed("abess") and abess_terms(X, y, loss) == true
        print_row(loss, f"{exact[0]} of {RUNS}", f"{exact[1]} of {RUNS}" if installed("abess") else "not installed")
        targets.at_least(f"Exact recoveries, {loss}", exact[0] / RUNS, 0.9)


def overdispersion(targets: Targets) -> None:
    """A mean of 4 and a variance of 20."""
    found = 0
    for seed in range(RUNS):
        counts = np.random.default_rng([seed, 1]).negative_binomial(1, 0.2, ROWS)
        found += bool(our_terms(table("poisson", seed)[0], counts, "poisson"))
    print(f"\nWith five times the Poisson variance and no true term, {found} of {RUNS} models have a term.")
    targets.at_most("A term on overdispersed noise", found / RUNS, 0.1)


def l1_peers(loss: str) -> dict[str, Any]:
    peers = {}
    if loss == "logistic":
        peers = {
            f"scikit-learn, {solver}": LogisticRegressionCV(l1_ratios=[1], solver=solver)
            for solver in ("liblinear", "saga")
        }
    if installed("glum"):
        from glum import GeneralizedLinearRegressorCV

        peers["glum"] = GeneralizedLinearRegressorCV(family="binomial" if loss == "logistic" else loss, l1_ratio=1)
    return peers


def speed(targets: Targets) -> None:
    warnings.simplefilter("ignore", FutureWarning)
    print_header("Family", 'regmodel, `prove="none"`', "regmodel, default", "Fastest L1 fit", "Its seconds", "Ratio")
    for loss in EFFECTS:
        peers, runs = l1_peers(loss), []
        for X, y, _ in (table(loss, seed) for seed in range(TIMED_RUNS + 1)):
            ours = [timed(our_terms, X, y, loss, prove)[0] for prove in ("none", "best")]
            runs.append(ours + [timed(peer.fit, X.to_numpy(), y.to_numpy())[0] for peer in peers.values()])
        unproven, proven, *others = np.median(runs[1:], axis=0)
        if others:
            print_row(
                loss,
                f"{unproven:.2f}",
                f"{proven:.2f}",
                list(peers)[np.argmin(others)],
                f"{min(others):.2f}",
                f"{unproven / min(others):.2f}",
            )
            targets.at_most(f"Time over the L1 fit's, {loss}", unproven / min(others), 1)


if __name__ == "__main__":
    Targets().run([proofs, recovery, overdispersion, speed, german])
