"""Separation: the infimum, the infinite coefficients, and Firth's estimates and tests."""

import numpy as np
import pandas as pd
import pytest
from scipy import stats

from regmodel import HolisticClassifier, HolisticRegressor, best_subset, full_model
from regmodel.constraints import Bounds, Include
from tests.glm_oracles import FAMILIES, firth, glm, matrix_of


def table(loss, rows=150):
    """No row with `rare` has an event."""
    rng = np.random.default_rng(1)
    X = pd.DataFrame(
        {"a": rng.normal(2, 1, rows), "rare": 1.0 * (np.arange(rows) < 15), "noise": rng.normal(size=rows)}
    )
    y = rng.logistic(X.a - 2) > 0 if loss == "logistic" else rng.poisson(np.exp(0.5 * X.a - 1))
    return X, np.array(y * (1 - X.rare))


def fitted(loss, X, y, rules=(), **options):
    return (HolisticClassifier if loss == "logistic" else HolisticRegressor)(rules, loss=loss, **options).fit(X, y)


@pytest.mark.parametrize("loss", FAMILIES)
def test_a_subset_has_the_infimum_and_names_what_is_infinite(loss):
    X, y = table(loss)
    model, overlap = best_subset(X, y, 2, loss=loss), glm(loss, matrix_of(X[15:], "a"), y[15:])
    assert (model.status, model.infinite, model.is_firth) == ("optimal", ("rare",), False)
    assert model.deviance == pytest.approx(overlap.deviance) and model.coef["a"] == pytest.approx(overlap.params["a"])
    assert model.table().estimate["rare"] == -np.inf and model.table().lower.isna().tolist() == [False, False, True]
    assert "Separation: 'rare' can predict the outcome of 15 row(s)" in model.cautions[0]
    assert model.predict(X)[:15].max() < 1e-8
    assert not best_subset(X, y, 2, loss=loss, l2=0.01).infinite
    assert not best_subset(X, y, 2, loss=loss, constraints=[Bounds({"rare": (-3, None)})]).infinite


def test_separation_by_a_combination_and_by_the_reference_level():
    X, y = table("logistic")
    mixed = pd.DataFrame({"a": X.a, "u": X.noise + X.rare, "v": X.noise})
    assert best_subset(mixed, y, 3, loss="logistic").infinite == ("u", "v")
    flipped = best_subset(X.assign(rare=1 - X.rare), y, 2, loss="logistic")
    assert flipped.table().lower.isna().tolist() == [True, False, True]


def test_complete_separation_takes_no_idle_terms():
    X, _ = table("logistic")
    for size in ({"k": 3}, {"criterion": "aic"}):
        model = best_subset(X, X.a > 2, loss="logistic", **size)
        assert (model.terms, model.infinite, model.deviance, model.status) == (("a",), ("a",), 0, "optimal")
    model = fitted("logistic", X, X.a > 2).models_[0]
    assert model.terms == ("a",) and model.is_firth and model.p_values["a"] < 1e-20 and model.auc > 0.99


def test_an_extreme_row_is_no_separation():
    X, y = table("logistic")
    X.loc[20, "a"], y[20] = 60, 1
    assert not best_subset(X[["a"]], y, 1, loss="logistic").cautions


@pytest.mark.parametrize("loss", FAMILIES)
def test_a_fit_returns_firths_estimates(loss):
    X, y = table(loss)
    fit = fitted(loss, X, y)
    model, A = fit.models_[0], matrix_of(X, ["a", "rare"])
    np.testing.assert_allclose(model.table().estimate, firth(loss, A, y)[0], atol=2e-5)
    assert (model.terms, model.is_firth, model.infinite, model.status) == (("a", "rare"), True, (), "optimal")
    assert (
        model.objective == pytest.approx(best_subset(X, y, 2, loss=loss).deviance) and model.objective < model.deviance
    )
    assert "Firth's finite estimates" in " ".join(fit.summary().split())


def test_its_tests_and_intervals_are_by_the_penalised_likelihood_ratio():
    X, y = table("logistic")
    model, A = fitted("logistic", X, y).models_[0], matrix_of(X, ["a", "rare"])
    least, shown = firth("logistic", A, y)[1], model.table()
    for place, name in enumerate(A):
        rises = [
            firth("logistic", A, y, {place: value})[1] - least for value in (0, shown.lower[name], shown.upper[name])
        ]
        assert rises[1:] == pytest.approx([stats.chi2.ppf(0.95, 1)] * 2, abs=0.01)
        assert [shown.p_value[name], model.p_values.get(name, shown.p_value[name])] == pytest.approx(
            [stats.chi2.sf(rises[0], 1)] * 2, rel=1e-3
        )


@pytest.mark.parametrize("loss", FAMILIES)
def test_firths_estimates_obey_the_rules(loss):
    X, y = table(loss)
    model = fitted(loss, X, y, [Include(["a"]), Bounds({"a": (None, 0.2)})]).models_[0]
    expected = firth(loss, matrix_of(X, ["a", "rare"]), y, bounds={1: (None, 0.2)})[0]
    np.testing.assert_allclose([model.intercept, *model.coef], expected, atol=1e-4)
    assert model.is_firth and len(model.binding) == 1


def test_a_column_whose_rows_another_one_separates_is_not_made_significant_by_the_penalty():
    """The two marked rows have no event, and yet Firth's odds ratio for the mark is in the hundreds."""
    rng = np.random.default_rng(0)
    X = pd.DataFrame({"a": rng.normal(size=1000), "sent": np.arange(1000) < 400, "mark": np.arange(1000) < 2}) * 1.0
    table = full_model(X, (rng.logistic(X.a) > 0) & (X.sent == 0), loss="logistic").table()
    assert table.estimate["mark"] > 4 and np.isnan(table.p_value["mark"])
    assert table.upper["sent"] < 0 < table.lower["a"]
