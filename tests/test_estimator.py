"""HolisticRegressor as a scikit-learn estimator."""

import numpy as np
import pandas as pd
import pytest
from sklearn.base import clone
from sklearn.feature_selection import SelectFromModel
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.utils.estimator_checks import estimator_checks_generator

from regmodel import HolisticClassifier, HolisticRegressor, RegmodelError
from regmodel.constraints import Include
from regmodel.datasets import load_example
from regmodel.testing import example_table

ESTIMATORS = {"ls": HolisticRegressor(), "poisson": HolisticRegressor(loss="poisson"), "logistic": HolisticClassifier()}
CHECKS = [
    pytest.param(*pair, id=f"{name}-{pair[1].func.__name__}")
    for name, estimator in ESTIMATORS.items()
    for pair in estimator_checks_generator(estimator)
]


@pytest.mark.parametrize(("estimator", "check"), CHECKS)
def test_scikit_learn_check(estimator, check, monkeypatch):
    monkeypatch.setenv("SCIPY_ARRAY_API", "1")
    check(clone(estimator))


def test_pipeline_and_grid_search():
    X, y = example_table()
    pipeline = make_pipeline(StandardScaler().set_output(transform="pandas"), HolisticRegressor([Include(["g"])]))
    search = GridSearchCV(pipeline, {"holisticregressor__max_size": [2, None]}, cv=3, error_score="raise").fit(X, y)
    assert search.best_params_ == {"holisticregressor__max_size": None}
    assert {"a", "b", "c", "g"} <= set(search.best_estimator_[-1].models_[0].terms)


def test_an_array_gives_the_dataframes_model():
    X, y = example_table()
    named, plain = HolisticRegressor().fit(X, y), HolisticRegressor().fit(X.to_numpy(), y.tolist())
    assert plain.models_[0].terms == tuple(f"x{'abcdefg'.index(name)}" for name in named.models_[0].terms)
    np.testing.assert_allclose(plain.predict(X.to_numpy()), named.predict(X))
    np.testing.assert_allclose(named.predict(X.to_numpy()), named.predict(X))


def test_the_input_is_left_as_it_was():
    X, y = example_table()
    X["text"] = X.g.astype(str)
    before = X.copy()
    HolisticRegressor(transforms=["square"], interactions=True).fit(X, y)
    pd.testing.assert_frame_equal(X, before)


@pytest.mark.parametrize("method", ["fit", "score"])
def test_a_target_or_weights_in_another_row_order_are_refused(method):
    X, y = example_table()
    call, weights = getattr(HolisticRegressor().fit(X, y), method), y.abs()
    for arguments, names in [
        ((X, y.sort_values()), "y and X"),
        ((X, y.sort_values().to_frame()), "y and X"),
        ((X, y, weights.sort_values()), "sample_weight and X"),
        ((X.to_numpy(), y, weights.sort_values()), "sample_weight and y"),
    ]:
        with pytest.raises(RegmodelError, match=f"{names} have the same row labels in another order"):
            call(*arguments)


def test_the_score_is_the_weighted_r2_of_the_rows_that_have_a_target():
    X, y = example_table()
    fit, weights = HolisticRegressor().fit(X, y), y.abs()
    errors, spread = (y - fit.predict(X))[1:], y[1:] - np.average(y[1:], weights=weights[1:])
    expected = 1 - weights[1:] @ errors**2 / (weights[1:] @ spread**2)
    assert fit.score(X[1:], y[1:], weights[1:]) == pytest.approx(expected)
    masked = np.ma.masked_array(y, y.index == 0)
    with pytest.raises(RegmodelError, match=r"1 missing.*row 0"):
        fit.score(X, masked, weights)
    assert fit.set_params(missing="drop").score(X, masked, weights) == pytest.approx(expected)


@pytest.mark.parametrize(
    "options",
    [
        {"max_correlation": 80},
        {"alpha": "0.05"},
        {"test_size": 1},
        {"selection": "kfold"},
        {"bootstrap": None},
        {"prove": True},
        {"missing": "mean"},
        {"n_gammas": 0},
        {"n_jobs": 0},
        {"random_state": -1},
        {"interactions": [("a",)]},
        {"transforms": {"z": ["log"]}},
    ],
)
def test_a_bad_option_is_one_clear_error(options):
    with pytest.raises(RegmodelError):
        HolisticRegressor(**options).fit(*example_table())


def test_too_many_columns_are_refused_before_they_are_made():
    rows = np.arange(30_000)
    X = pd.DataFrame({"code": pd.Categorical(rows % 12_000), "x": rows})
    with pytest.raises(RegmodelError, match=r"12,000 columns.*'code' alone makes 11,999.*10,000"):
        HolisticRegressor().fit(X, rows)
    with pytest.raises(RegmodelError, match="100,001 columns"):
        HolisticRegressor().fit(np.zeros((5, 100_001)), np.arange(5))


def test_numpy_scalars_serve_as_options():
    X, y = example_table()
    options = {"refit": False, "interactions": True, "max_size": 3, "selection": "cv", "random_state": 2, "alpha": 0.25}
    scalars = {name: np.array(value)[()] for name, value in options.items()}
    assert HolisticRegressor(**scalars).fit(X, y).models_ == HolisticRegressor(**options).fit(X, y).models_


@pytest.mark.parametrize(("x_unit", "y_unit"), [(1e-130, 1), (1, 1e-130), (1e-130, 1e130), (1e130, 1e-130)])
def test_extreme_units_give_the_same_model_and_intervals(x_unit, y_unit):
    X, y = example_table()
    plain, scaled = (
        HolisticRegressor(test_size=0.25).fit(X * a, y * b).models_[0] for a, b in [(1, 1), (x_unit, y_unit)]
    )
    assert scaled.terms == plain.terms
    ends = [[item.upper for item in model.confirmation.estimates[1:]] for model in (plain, scaled)]
    np.testing.assert_allclose(ends[1], np.array(ends[0]) * y_unit / x_unit)
    np.testing.assert_allclose(scaled.predict_interval(X * x_unit), plain.predict_interval(X) * y_unit)


def test_values_whose_squares_underflow_are_refused_by_name():
    X, y = example_table()
    for name, arguments, options in [
        ("a", (X * 1e-170, y), {}),
        ("c", (X.assign(c=X.c * 1e-320), y), {}),
        ("tiny", (X, y.rename("tiny") * 1e-170), {}),
        ("a", (X * 1e-30, y, np.full(len(y), 1e-270)), {}),
        ("a:b", (X * 1e-100, y), {"interactions": [("a", "b")]}),
    ]:
        with pytest.raises(RegmodelError, match=f"'{name}' are too small to square"):
            HolisticRegressor(**options).fit(*arguments)


def test_coef_and_intercept_predict_and_select_from_model_keeps_the_chosen_columns():
    X, y = example_table()
    X = X.assign(a=X.a * 1000, same=1.0)
    fit = HolisticRegressor().fit(X, y)
    np.testing.assert_allclose(X @ fit.coef_ + fit.intercept_, fit.predict(X))
    assert tuple(SelectFromModel(HolisticRegressor()).fit(X, y).get_feature_names_out()) == fit.models_[0].terms


def test_coef_names_say_what_coef_holds_beside_factors_and_transforms():
    X, y = example_table()
    X = X[["a", "b"]].assign(kind=np.resize(list("ppqr"), 80), b=np.exp(X.b))
    fit = HolisticRegressor(transforms={"b": "log"}).fit(X, y)
    assert list(fit.coef_names_) == ["a", "b", "kind[q]", "kind[r]", "log(b)"]
    selector = SelectFromModel(fit, prefit=True, importance_getter="feature_importances_")
    assert list(selector.get_support()) == [True, True, False]
    assert fit.feature_importances_[0] == pytest.approx(abs(fit.coef_[0]) * X.a.std() / y.std())
    assert list(fit.coef_) == list(fit.models_[0].coef.reindex(fit.coef_names_, fill_value=0))


def test_a_name_for_the_weights_is_refused_with_the_remedy():
    with pytest.raises(RegmodelError, match=r"not a name. Pass X\['age'\]"):
        HolisticRegressor().fit(*load_example(), sample_weight="age")
