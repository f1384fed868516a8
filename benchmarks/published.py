"""van Beek's (2018) experiments again, over 20 seeds: the default, the published hold-out procedure, and the lasso."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from sklearn.linear_model import LassoCV
from sklearn.model_selection import GridSearchCV

from benchmarks.data import NOISE_VARIANCES, REAL_DATA
from benchmarks.harness import Targets, print_header, print_row, timed
from benchmarks.peers import installed
from regmodel import HolisticRegressor
from regmodel.datasets import SETTINGS, make_synthetic
from regmodel.design.scaling import Design

SEEDS = range(20)
# Test R² at each noise variance, hours, and the lasso's size.
PUBLISHED = {
    "T1": ((".947", ".922", ".847"), 4.5, "27 to 46"),
    "T2": ((".958", ".904", ".882"), 5.5, "52 to 75"),
    "T3": ((".976", ".952", ".891"), 1.9, "28 to 35"),
    "T4": ((".931", ".910", ".701"), 7.5, "32 to 45"),
    "T5": ((".740", ".598", ".634"), 3.5, "31 to 52"),
    "T6": ((".857", ".905", ".796"), 6.6, "49 to 82"),
    "T10": ((".941", ".888", ".802"), 9.5, "124 to 147"),
}
MEASURES = ("Size", "Test R²", "Largest correlation", "Condition number", "Seconds", "Proven")


class Run(NamedTuple):
    terms: frozenset[str]
    size: int
    test_r2: float
    max_correlation: float
    condition_number: float
    seconds: float
    proven: bool | None


def ours(X: pd.DataFrame, y: pd.Series, seed: int, **options: Any) -> tuple[Run, HolisticRegressor]:
    options = {"transforms": None, "interactions": False} | options  # the published runs found no terms by themselves
    seconds, fit = timed(HolisticRegressor(random_state=seed, test_size=0.25, **options).fit, X, y)
    model = fit.models_[0]
    figures = model.size, model.test_r2, model.max_correlation, model.condition_number
    return Run(frozenset(model.terms), *figures, seconds, model.status == "optimal"), fit


def lasso(fit: HolisticRegressor) -> Run | None:
    """On the default fit's split and candidate columns, standardised. With factors it is the group lasso."""
    setup = fit._job.setup
    design, test = Design(setup.sample.unwhitened, setup.split.fitting), setup.split.test
    every, root_n = np.arange(len(design.columns)), np.sqrt(design.n)
    X, y = root_n * design.scaled(every), root_n * design.y
    if (design.widths == 1).all():
        seconds, found = timed(LassoCV().fit, X, y)
    elif not installed("skglm"):
        return None
    else:
        from skglm import GroupLasso

        grid = {"alpha": np.abs(design.xty).max() * np.geomspace(1e-3, 1, 30)}
        grouped = GroupLasso(design.widths.tolist(), weights=np.sqrt(design.widths), tol=1e-6)
        seconds, search = timed(GridSearchCV(grouped, grid, scoring="neg_mean_squared_error").fit, X, y)
        found = search.best_estimator_
    kept = np.flatnonzero(found.coef_)
    errors = root_n * design.scaled_y(test) - found.predict(root_n * design.scaled(every, test))
    r2 = 1 - np.sum(errors**2) / np.sum((root_n * design.scaled_y(test)) ** 2)
    apart = design.column_term[kept, None] != design.column_term[kept]
    correlation = np.abs(design.gram[np.ix_(kept, kept)][apart]).max(initial=0)
    terms = frozenset(design.terms[term].name for term in design.column_term[kept])
    return Run(terms, len(kept), r2, correlation, np.linalg.cond(X[:, kept]) if len(kept) else 1.0, seconds, None)


def three_ways(X: pd.DataFrame, y: pd.Series, seed: int, **options: Any) -> tuple[Run, Run, Run | None]:
    default, fit = ours(X, y, seed, **options)
    return default, ours(X, y, seed, selection="holdout", bootstrap="residual", **options)[0], lasso(fit)


def medians(runs: Sequence[Run]) -> list[str]:
    size, r2, correlation, condition, seconds = np.median([run[1:6] for run in runs], axis=0)
    proven = "" if runs[0].proven is None else f"{np.mean([run.proven for run in runs]):.0%}"
    return [
        f"{size:g}",
        f"{r2:.3f}",
        f"{correlation:.2f}",
        f"{condition:.1f}" if condition < 1e6 else "singular",
        f"{seconds:.2f}",
        proven,
    ]


def synthetic(targets: Targets) -> None:
    print_header("Setting", "Noise", "Method", "True terms found", "Exact", *MEASURES, "Published")
    for setting, (published_r2, hours, lasso_size) in PUBLISHED.items():
        for place, variance in enumerate(NOISE_VARIANCES):
            seeds = [100 * place + seed for seed in SEEDS]
            tables = [make_synthetic(setting, noise_variance=variance, random_state=seed) for seed in seeds]
            runs = [
                three_ways(X, y, seed, interactions=SETTINGS[setting].product)
                for seed, (X, y, _) in zip(seeds, tables, strict=True)
            ]
            true_terms = set(tables[0].true_terms)
            notes = {"default": "", "hold-out": f"R² {published_r2[place]}, {hours} h", "lasso": f"size {lasso_size}"}
            for (method, note), results in zip(notes.items(), zip(*runs, strict=True), strict=True):
                found = np.mean([len(run.terms & true_terms) for run in results])
                exact = np.mean([run.terms == true_terms for run in results])
                lead = (setting, f"{variance:g}") if method == "default" else ("", "")
                print_row(*lead, method, f"{found:.1f}", f"{exact:.0%}", *medians(results), note)


def real(targets: Targets) -> None:
    print_header("Data", "Method", *MEASURES, "Published size / R²")
    for data in REAL_DATA:
        X, y = data.load()
        runs = [three_ways(X, y, seed, **data.options) for seed in SEEDS]
        notes = {
            "default": "",
            "hold-out": data.published,
            "group lasso" if "energy" in data.file else "lasso": data.published_lasso,
        }
        for (method, note), results in zip(notes.items(), zip(*runs, strict=True), strict=True):
            if None not in results:
                print_row(data.title if method == "default" else "", method, *medians(results), note)


if __name__ == "__main__":
    HolisticRegressor().fit(*make_synthetic()[:2])
    Targets().run([synthetic, real])
