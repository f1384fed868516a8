"""Losses from outside: the example plugin's, and two that a stranger might write."""

import runpy
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pyomo.core as pyo
import pytest
from scipy.optimize import minimize
from sklearn.linear_model import QuantileRegressor
from sklearn.model_selection import cross_val_predict

import regmodel
from regmodel import BackendError, HolisticRegressor, RegmodelError, best_subset, best_subsets
from regmodel.constraints import Bounds, MaxVIF, Significant
from regmodel.datasets import make_synthetic
from regmodel.losses import RowLoss
from regmodel.testing import check_loss, example_table
from tests.oracles import GENERAL, all_objectives, columns_of, largest_vif, random_rule, random_table
from tests.sweeps import sweep

PLUGIN = runpy.run_path(Path(__file__).parents[2] / "examples" / "plugin" / "regmodel_example_plugin.py")
LeastAbsolute = PLUGIN["LeastAbsolute"]


@dataclass(frozen=True)
class Huber(RowLoss):
    width: float = 0.2
    name = "huber"

    def score(self, y, prediction):
        size = np.abs(y - prediction)
        return np.where(size <= self.width, size**2 / 2, self.width * (size - self.width / 2))

    def build_row(self, block, residual):
        block.near, block.far = pyo.Var(), pyo.Var([1, -1], bounds=(0, None))
        block.parts = pyo.Constraint(expr=residual == block.near + block.far[1] - block.far[-1])
        return block.near**2 / 2 + self.width * (block.far[1] + block.far[-1])


class UpperQuartile(RowLoss):
    name = "quartile"

    def score(self, y, prediction):
        return np.maximum(0.75 * (y - prediction), 0.25 * (prediction - y))

    def build_row(self, block, residual):
        block.over, block.under = pyo.Var(bounds=(0, None)), pyo.Var(bounds=(0, None))
        block.parts = pyo.Constraint(expr=residual == block.over - block.under)
        return 0.75 * block.over + 0.25 * block.under


def mean_absolute(X, y, terms, gamma=0.0, weights=None):
    """By scikit-learn, on standardised columns."""
    w = np.ones(len(y)) if weights is None else weights

    def standardised(values):
        centred = values - np.average(values, axis=0, weights=w)
        return centred / np.sqrt(np.average(centred**2, axis=0, weights=w))

    A, b = standardised(columns_of(X, terms).to_numpy()) if terms else np.zeros((len(y), 1)), standardised(y)
    line = QuantileRegressor(alpha=gamma / 2).fit(A, b, w / w.mean())
    return np.average(np.abs(b - line.predict(A)), weights=w) + gamma * np.abs(line.coef_).sum()


@pytest.mark.parametrize("seed", sweep(range(12), quick=[1, 2]))
def test_least_absolute_deviations_equal_enumeration_on_every_general_backend(seed):
    X, y = random_table(seed, terms=6, factors=seed % 3, dependent=seed % 4 == 1)
    rng, gamma = np.random.default_rng(seed), 0.05 * (seed % 6 in (0, 1))  # weights may change a reference level
    y, weights = y + rng.standard_t(1.5, 40), rng.uniform(0.5, 3, 40) if seed % 2 == 0 else None
    rules = [random_rule(("AtMost", "Group", "Requires")[seed % 3], rng, X)]
    least = min(mean_absolute(X, y, terms, gamma, weights) for terms in all_objectives(X, y, 3, 0, rules))
    for backend in GENERAL:
        model = best_subset(X, y, 3, gamma, rules, backend, loss=LeastAbsolute(), sample_weight=weights)
        assert (model.status, model.objective) == ("optimal", pytest.approx(least, rel=1e-6)), backend


def test_it_takes_checks_and_lists_each_size():
    X, y = random_table(3, terms=5)
    passing = [terms for terms in all_objectives(X, y, 3) if largest_vif(X, y, terms) <= 1.6]
    models = best_subsets(X, y, 3, constraints=[MaxVIF(1.6)], loss=LeastAbsolute())
    sizes = sorted({len(terms) for terms in passing} - {0})
    expected = [min(mean_absolute(X, y, terms) for terms in passing if len(terms) == size) for size in sizes]
    assert [model.objective for model in models] == pytest.approx(expected) and len(passing) < 26


@pytest.mark.parametrize("backend", GENERAL)
def test_a_quadratic_block_with_a_ridge_term_and_a_bound_equals_a_general_minimiser(backend):
    X, y = random_table(2, terms=3)
    A, b = ((values - values.mean(axis=0)) / values.std(axis=0) for values in (X.to_numpy(), y))

    def objective(theta):
        return Huber().score(b, A @ theta[1:] + theta[0]).mean() + 0.05 * theta[1:] @ theta[1:]

    least = minimize(objective, np.zeros(4), bounds=[(None, None), *[(None, 0)] * 3], tol=1e-14).fun
    rules = [Bounds(dict.fromkeys(X, (None, 0)))]
    model = best_subset(X, y, 3, 0, rules, backend, loss=Huber(), l2=0.1)
    assert (model.status, model.objective) == ("optimal", pytest.approx(least, rel=1e-6))


@pytest.mark.parametrize("loss", sweep([UpperQuartile(), Huber(), "ls"], quick=["ls"]))
def test_other_losses_keep_the_contract(loss):
    check_loss(loss)


def test_a_fit_resists_outliers_reports_in_its_own_words_and_is_saved_whole(tmp_path):
    X, y, true_terms = make_synthetic(rows=400, columns=20, n_true=4)
    y = y + 200 * (np.arange(400) % 10 == 0) * np.random.default_rng(0).standard_normal(400)
    fit = HolisticRegressor(loss=LeastAbsolute(), test_size=0).fit(X, y)
    model = fit.models_[0]
    assert model.terms == true_terms != HolisticRegressor(test_size=0).fit(X, y).models_[0].terms
    np.testing.assert_allclose(model.coef, QuantileRegressor(alpha=0).fit(X[list(true_terms)], y).coef_, rtol=1e-6)
    fit.report(tmp_path / "page.html")
    fit.save(tmp_path / "model.json")
    assert "by least absolute deviations" in (tmp_path / "page.html").read_text(encoding="utf-8")
    assert regmodel.load(tmp_path / "model.json") == model and "Mean loss (objective)" in model.summary()
    assert model.table().lower.isna().all() and "only for plain least squares" in model.table().attrs["note"]


@pytest.mark.slow
def test_its_test_of_significance_keeps_its_level_under_heavy_tails():
    rng, passed = np.random.default_rng(0), 0
    for _ in range(60):
        X, y = rng.standard_normal((60, 1)), rng.standard_cauchy(60)
        passed += best_subset(X, y, 1, constraints=[Significant(0.1)], loss=LeastAbsolute()).size
    assert 1 <= passed <= 12


def test_a_wrong_loss_or_backend_is_one_error():
    class Doubled(LeastAbsolute):
        def score(self, y, prediction):
            return 2 * np.abs(y - prediction)

    class Curved(LeastAbsolute):
        def build_row(self, block, residual):
            return pyo.sqrt(residual**2)

    class Signed(LeastAbsolute):
        def score(self, y, prediction):
            return y - prediction

    cases = [
        (Doubled(), "Make the two agree"),
        (Curved(), "not a convex program"),
        (Signed(), "positive on both sides"),
    ]
    for loss, message in [*cases, ("lsq", "no loss named 'lsq'. Did you mean 'ls'"), (len, "regmodel.losses.Loss")]:
        with pytest.raises(RegmodelError, match=message):
            best_subset(*example_table(), 2, loss=loss)
    with pytest.raises(BackendError, match=r"'bnb' cannot take loss='lad'.*highs"):
        best_subset(*example_table(), 2, loss=LeastAbsolute(), backend="bnb")
    with pytest.raises(RegmodelError, match="No criterion is defined for loss='lad'"):
        best_subset(*example_table(), criterion="aic", loss=LeastAbsolute())


@pytest.mark.parametrize("tied", [False, True])
def test_validation_scores_fits_by_the_loss_itself(tied):
    X, noise, _ = make_synthetic(rows=400, columns=5, n_true=0)
    y = np.round(0.5 * X.x0 + 0.3 * X.x1 + 0.1 * noise) if tied else 2 * X.x0 + X.x1 + noise
    loss, line = (
        (LeastAbsolute(), QuantileRegressor(alpha=0))
        if tied
        else (UpperQuartile(), QuantileRegressor(quantile=0.75, alpha=0))
    )
    model = HolisticRegressor(loss=loss, prove="none", test_size=0).fit(X, y).models_[0]
    ours, constant = (loss.score(y, cross_val_predict(line, A, y)).mean() for A in (X[["x0", "x1"]], 0 * X))
    assert model.terms == ("x0", "x1") and model.validation_r2 == pytest.approx(1 - ours / constant, abs=0.03)
