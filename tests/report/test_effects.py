"""The pictures of the terms, and the summary's account of a curve."""

import numpy as np
import pandas as pd
import pytest
import statsmodels.api as sm
from scipy.special import expit

from regmodel import HolisticClassifier, HolisticRegressor
from regmodel.diagnostics.effect_data import effect_data

HOSTILE = ["<script>x</script>", r"$\oops{$", "_hidden", "=1+1", "a, b", "体重", "f", "g", "h", "i"]


def table(rows=900):
    rng = np.random.default_rng(0)
    X = pd.DataFrame({"age": rng.uniform(18, 80, rows), "dose": rng.normal(size=rows)})
    X["brand"] = rng.choice(HOSTILE, rows)
    is_high = X.brand.isin(HOSTILE[:4])
    return X, -(((X.age - 45) / 12) ** 2) + X.dose / 2 + is_high * (1 + X.dose / 2), rng


@pytest.fixture(scope="module")
def fitted():
    X, mean, rng = table()
    y = pd.Series(mean + rng.normal(size=len(X)), name="y")
    return X, y, HolisticRegressor().fit(X, y)


def test_the_summary_gives_a_curve_at_round_values_with_statsmodels_intervals(fitted):
    X, y, fit = fitted
    model = fit.models_[0]
    (curve,) = (term for term in model.terms if term.startswith("spline(age"))
    assert f"{curve}[1]" in model.table().index and f"{curve}[1]" not in fit.summary()
    for rows, estimates in ((X.index, model.curve_estimates), (fit.test_index_, model.confirmation.curve_estimates)):
        expected = sm.OLS(y[rows], sm.add_constant(model.design_matrix(X.loc[rows]))).fit(cov_type="HC3")
        assert len(estimates) >= 2
        for estimate in estimates:
            later, first = map(float, estimate.name.removeprefix("age: ").split(" vs "))
            ends = model.design_matrix(X.iloc[[0, 0]].assign(age=[later, first])).to_numpy()
            step = expected.t_test(np.append(0, ends[0] - ends[1]))
            assert later == round(later) and estimate.name in fit.summary()
            assert (estimate.coef, estimate.std_error) == pytest.approx((step.effect.item(), step.sd.item()))


def test_each_picture_is_what_predict_does_and_the_most_important_comes_first(fitted):
    X, _, fit = fitted
    effects = effect_data(fit.result_, fit._job)
    assert {effect["name"] for effect in effects} == set(fit.models_[0].terms) and "age" in effects[0]["name"]
    curve, product = effects[0], next(effect for effect in effects if ":" in effect["name"])
    ages = np.array(curve["x"])
    predicted = fit.predict(X.iloc[[0] * len(ages)].assign(age=ages))
    np.testing.assert_allclose(np.diff(curve["lines"][0]["heights"][1]), np.diff(predicted), atol=1e-9)
    doses = np.array(product["x"])
    by_group = [
        fit.predict(X.iloc[[0] * len(doses)].assign(dose=doses, brand=group[0]))
        for group in fit.models_[0].merged_levels.values()
    ]
    drawn = np.array([line["heights"][1] for line in product["lines"]])
    np.testing.assert_allclose(drawn - drawn[0, 0], by_group - by_group[0][0], atol=1e-9)


def test_a_classifiers_pictures_are_of_chances():
    X, mean, rng = table()
    fit = HolisticClassifier().fit(X[["age"]], np.where(rng.logistic(mean + 2) > 0, "yes", "no"))
    (effect,) = effect_data(fit.result_, fit._job)
    lower, middle, upper = np.array(effect["lines"][0]["heights"])
    np.testing.assert_allclose(middle, expit(fit.decision_function(pd.DataFrame({"age": effect["x"]}))))
    assert effect["title"] == ["Chance of", "yes"] and (lower >= 0).all() and (upper <= 1).all()


def test_the_page_opens_with_them_and_lists_each_group_as_text(fitted, parse):
    fit = fitted[2]
    page = parse(fit._page())
    assert page.source.index('id="effects"') < page.source.index('id="equation"')
    assert page.source.count("The term's effect") == len(fit.models_[0].terms)
    assert "From the columns as typed" in page.text("effects") and "script" not in {tag for tag, _ in page.tags}
    assert all(level in page.text("equation") for level in HOSTILE)
