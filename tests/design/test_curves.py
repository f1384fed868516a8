"""The quadratic and the spline."""

import numpy as np
import pandas as pd
import pytest
import statsmodels.api as sm
from matplotlib.figure import Figure

from regmodel import HolisticRegressor, RegmodelError, best_subset, plots
from regmodel.constraints import Bounds, Exclude, Include
from regmodel.datasets import make_synthetic
from regmodel.diagnostics.effect_data import curve_data

FORMS = ["log", "quadratic", "spline"]


@pytest.fixture
def table():
    rng = np.random.default_rng(0)
    X = pd.DataFrame(rng.uniform(1, 30, (300, 4)), columns=["bowl", "wave", "line", "noise"])
    return X, (X.bowl - 15) ** 2 / 40 + 3 * np.sin(X.wave / 4) + X.line / 5 + 0.5 * rng.normal(size=300)


def truncated_powers(x, knots):
    """The basis of a natural cubic spline in Hastie, Tibshirani and Friedman's equation 5.4."""
    d = [(np.maximum(x - knot, 0) ** 3 - np.maximum(x - knots[-1], 0) ** 3) / (knots[-1] - knot) for knot in knots[:-1]]
    return np.column_stack([x, *(each - d[-1] for each in d[:-1])])


@pytest.mark.filterwarnings("ignore::regmodel.RegmodelWarning")
@pytest.mark.parametrize("intercept", [True, False])
def test_each_spans_its_textbook_basis_inside_and_outside_the_data(table, intercept):
    (X, y), names = table, ["quadratic(bowl)", "spline(wave)"]
    model = best_subset(X, y, 6, constraints=[Include(names)], transforms=FORMS, fit_intercept=intercept)
    knots, new = np.quantile(X.wave, [0.05, 0.275, 0.5, 0.725, 0.95]), X * 3 - 30

    def basis(rows):
        return np.column_stack(
            [rows.bowl, rows.bowl**2, truncated_powers(rows.wave, knots), *[np.ones(300)] * intercept]
        )

    np.testing.assert_allclose(model.predict(new), sm.OLS(y, basis(X)).fit().predict(basis(new)), rtol=1e-6)


def test_the_forms_compete_and_each_is_tested_as_one(table):
    model = HolisticRegressor(transforms=FORMS).fit(*table).models_[0]
    assert model.terms == ("quadratic(bowl)", "spline(wave)", "line") == tuple(model.p_values) and model.size == 7
    assert model.table().p_value["quadratic(bowl)[2]"] < 1e-9 and not model.cautions


def test_a_rule_on_the_column_covers_its_curves(table):
    rules = [Exclude(["bowl"]), Bounds({"wave": (None, 0)})]
    assert set(HolisticRegressor(rules, transforms=FORMS).fit(*table).models_[0].terms) <= {"wave", "log(wave)", "line"}


def test_a_column_of_mostly_one_value_gets_a_spline_and_one_of_few_values_a_note(table):
    X, y = table
    X = X.assign(wave=X.wave * (X.line > 20), line=X.line // 10)
    model = best_subset(X, y, 4, constraints=[Include(["spline(wave)"])], transforms=["spline"])
    assert np.linalg.matrix_rank(model.design_matrix(X)) == 4 and "No spline is taken of 'line'" in model.notes[0]


def test_the_drawn_curve_and_its_band_are_statsmodels(table):
    X, y = table
    fit = HolisticRegressor(transforms=FORMS).fit(X, y)
    matrix, bowl = fit.models_[0].design_matrix(X), curve_data(fit.result_, fit._job, "bowl")
    _, effect, upper = np.array(bowl["lines"][0]["heights"])
    contrasts = fit.models_[0].design_matrix(X[:60].assign(bowl=bowl["x"])) - matrix.mean()
    contrasts.iloc[:, 2:] = 0
    expected = sm.OLS(y, sm.add_constant(matrix)).fit(cov_type="HC3").t_test(np.column_stack([np.zeros(60), contrasts]))
    np.testing.assert_allclose(effect, expected.effect)
    np.testing.assert_allclose((upper - effect) / expected.sd, 1.98, atol=0.03)
    assert plots.plot_curve(fit, "wave", Figure().add_subplot()).get_xlabel() == "wave"
    assert fit._page().count("The term's effect") == 3
    with pytest.raises(RegmodelError, match="no curve in 'line'"):
        plots.plot_curve(fit, "line")


def test_a_straight_line_is_seldom_taken_for_a_curve():
    tables = [make_synthetic(rows=200, columns=5, n_true=5, random_state=seed) for seed in range(20)]
    models = [HolisticRegressor(transforms=FORMS, prove="none").fit(X, y).models_[0] for X, y, _ in tables]
    assert sum("(" in name for model in models for name in model.terms) <= 4
