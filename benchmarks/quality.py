"""Does the default find the true terms, keep out noise, and predict well?"""

import numpy as np

from benchmarks.data import NOISE_VARIANCES, REAL_DATA, TRANSFORMS, contaminated, read
from benchmarks.harness import Targets, print_header, print_row
from regmodel import HolisticRegressor, Model
from regmodel.datasets import Synthetic, make_synthetic

SEEDS, RUNS = range(20), 500


def chosen(X: object, y: object, seed: int, **options: object) -> Model:
    return HolisticRegressor(random_state=seed, **options).fit(X, y).models_[0]


def recovers(table: Synthetic, seed: int, **options: object) -> bool:
    return set(chosen(table.X, table.y, seed, **options).terms) == set(table.true_terms)


def draws(setting: str) -> list[tuple[Synthetic, int]]:
    seeds = [(variance, 100 * place + seed) for place, variance in enumerate(NOISE_VARIANCES) for seed in SEEDS]
    return [(make_synthetic(setting, noise_variance=variance, random_state=seed), seed) for variance, seed in seeds]


def recovery(targets: Targets) -> None:
    print_header("Measure", "Result")
    exact = sum(recovers(*draw) for setting in ("T1", "T2", "T3", "T4", "T5", "T6") for draw in draws(setting))
    print_row("Exactly the true terms, T1 to T6", f"{exact} of 360")
    targets.at_least("recoveries", exact, 349)
    X, y, true_terms = make_synthetic(rows=2000, columns=200, n_true=60)
    terms = set(chosen(X, y, 0).terms)
    found, others = len(terms & set(true_terms)), len(terms - set(true_terms))
    print_row("True terms found, of 60 among 200 columns", found)
    targets.at_least("60 effects", found, 60)
    print_row("Other terms in that model", others)
    targets.at_most("others", others, 3)


def false_terms(targets: Targets) -> None:
    print_header("Measure", "Result")
    fooled, fooled_by_spread, wrong = 0, 0, 0
    for seed in range(RUNS):
        X, noise, _ = make_synthetic(rows=200, columns=(20, 100)[seed % 2], n_true=0, random_state=seed)
        fooled += chosen(X, noise, seed).size > 0
        X, noise, _ = make_synthetic(rows=200, columns=20, n_true=0, random_state=RUNS + seed)
        fooled_by_spread += chosen(np.exp(X), noise * np.exp(X.x0), seed).size > 0
        X, noise, _ = make_synthetic(rows=300, columns=100, n_true=0, random_state=2 * RUNS + seed)
        weak = X.columns[19::20]
        wrong += len(set(chosen(X, noise + 0.25 * X[weak].sum(axis=1), seed).terms) ^ set(weak))
    print_row("Any term on pure noise (200 rows, 20 or 100 columns)", f"{fooled} of {RUNS}")
    print_row("The same, with an sd proportional to one of 20 lognormal columns", f"{fooled_by_spread} of {RUNS}")
    print_row("False plus missed terms, with five coefficients of 0.25 (300 rows, 100 columns)", f"{wrong / RUNS:.2f}")
    targets.at_most("noise", fooled / RUNS, 0.04)
    targets.at_most("unequal variance", fooled_by_spread / RUNS, 0.1)
    targets.at_most("weak terms", wrong / RUNS, 1.6)


def cross_terms(targets: Targets) -> None:
    print_header("Measure", "Result")
    for shift, title in ((0, "T10"), (10, "T10 with 10 added to every column")):
        exact = sum(
            recovers(table._replace(X=table.X + shift), seed, interactions=True) for table, seed in draws("T10")
        )
        print_row(f"Exactly the 11 true terms, {title}", f"{exact} of 60")
        targets.at_least(title, exact, 48)
    X, y = read("concrete", "strength")
    r2 = np.median([chosen(X, y, seed, interactions=True, **TRANSFORMS).test_r2 for seed in SEEDS])
    print_row("Median test R², concrete with transforms and cross terms", f"{r2:.3f}")
    targets.at_least("concrete", r2, 0.83)


def outliers(targets: Targets) -> None:
    print_header("Measure", "Result")
    for in_x, title in ((False, "y"), (True, "X and y")):
        exact = sum(recovers(contaminated(seed, in_x), seed, loss="lms") for seed in SEEDS)
        print_row(f"Exactly the true terms by `lms`, a quarter outliers in {title}", f"{exact} of 20")
        targets.at_least(title, exact, 16)


def floors(targets: Targets) -> None:
    print_header("Data", "Median test R²")
    for data in REAL_DATA:
        if data.floor is not None:
            X, y = data.load()
            r2 = np.median([chosen(X, y, seed, test_size=0.25, **data.options).test_r2 for seed in SEEDS])
            print_row(data.title, f"{r2:.3f}")
            targets.at_least(data.title, r2, data.floor)


if __name__ == "__main__":
    Targets().run([recovery, false_terms, cross_terms, outliers, floors])
