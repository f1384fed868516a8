"""Coefficients, intervals, condition numbers and p-values against statsmodels and numpy."""

import numpy as np
import pandas as pd
import pytest
import statsmodels.api as sm

from regmodel import HolisticRegressor, RegmodelError, best_subset
from regmodel.constraints import Include
from regmodel.inference.bootstrap import Bootstrap
from regmodel.inference.conditioning import units_of
from regmodel.inference.independent import Independent, _signed_sums
from regmodel.subset import pose


def table(rows=240, seed=0):
    rng = np.random.default_rng(seed)
    X = pd.DataFrame({"a": rng.normal(50, 9, rows), "b": rng.lognormal(size=rows), "c": rng.normal(size=rows)})
    X["kind"] = rng.choice(list("ppqr"), rows)
    X.index = [f"r{row}" for row in range(rows)]
    return X, 0.3 * X.a + 2 * np.log(X.b) + 2 * (X.kind == "q") + rng.normal(size=rows) * (1 + X.c.abs())


@pytest.mark.parametrize("weighted", [False, True])
def test_coefficients_intervals_and_test_r2_equal_statsmodels(weighted):
    X, y = table()
    w = pd.Series(np.random.default_rng(1).uniform(0.3, 3, len(y)) if weighted else 1.0, X.index)
    fit = HolisticRegressor(transforms={"b": "log"}, test_size=0.25).fit(X, y, w if weighted else None)
    assert fit.models_[0].terms == ("a", "log(b)", "kind") and len(fit.models_) == 3
    assert (len(fit.fit_index_), len(fit.test_index_)) == (180, 60) and not set(fit.fit_index_) & set(fit.test_index_)
    columns = X.assign(**{"log(b)": np.log(X.b), "kind[q]": (X.kind == "q") * 1.0, "kind[r]": (X.kind == "r") * 1.0})
    for model in fit.models_:
        A, seen, unseen = sm.add_constant(columns[model.coef.index]), fit.fit_index_, fit.test_index_
        fitted, tested = sm.WLS(y, A, w).fit(), sm.WLS(y[seen], A.loc[seen], w[seen]).fit()
        np.testing.assert_allclose([model.intercept, *model.coef], fitted.params, rtol=1e-9)
        assert (model.rss, model.r2) == pytest.approx((fitted.ssr, fitted.rsquared))
        errors, baseline = y[unseen] - tested.predict(A.loc[unseen]), y[unseen] - np.average(y[seen], weights=w[seen])
        assert model.test_r2 == pytest.approx(1 - (w[unseen] @ errors**2) / (w[unseen] @ baseline**2))
        held_out = sm.WLS(y[unseen], A.loc[unseen], w[unseen]).fit(cov_type="HC3")
        ours = [(item.coef, item.std_error) for item in model.confirmation.estimates]
        np.testing.assert_allclose(ours, np.column_stack([held_out.params, held_out.bse]), rtol=1e-7)
        printed = model.table()[["estimate", "std_error"]]
        np.testing.assert_allclose(printed, np.column_stack([fitted.params, fitted.HC3_se]), rtol=1e-7)
        for given, weights in [(None, w.mean()), (w, w.to_numpy()), (2, 2)]:
            expected = fitted.get_prediction(A, weights=weights * np.ones(len(A))).summary_frame(alpha=0.1)
            np.testing.assert_allclose(
                model.predict_interval(X, 0.9, given), expected[["mean", "obs_ci_lower", "obs_ci_upper"]], rtol=1e-8
            )


def test_a_prediction_interval_does_not_depend_on_the_unit_of_the_weights():
    X, y = table()
    weights = pd.Series(np.random.default_rng(1).uniform(500, 3000, len(y)), X.index)
    large, small = (best_subset(X, y, 3, sample_weight=weights / unit) for unit in (1, 1e6))
    pd.testing.assert_frame_equal(large.predict_interval(X), small.predict_interval(X))
    assert large.predict_interval(X, sample_weight=0).upper.eq(np.inf).all()
    for bad, message in [(-weights, "row r0 is -"), (weights * np.nan, "row r0 is nan"), (weights[::-1], "order")]:
        with pytest.raises(RegmodelError, match=message):
            large.predict_interval(X, sample_weight=bad)


def test_a_coefficient_that_the_test_rows_cannot_estimate_is_none_with_the_reason():
    X, y = table()
    unseen = HolisticRegressor(test_size=0.25).fit(X, y).test_index_
    X["never"], X["once"] = (
        (X.c > 1) & ~X.index.isin(unseen),
        ((X.c < -1) & ~X.index.isin(unseen)) | (X.index == unseen[0]),
    )
    model = HolisticRegressor([Include(["never", "once"])], test_size=0.25).fit(X, y).models_[0]
    estimates = {item.name: item for item in model.confirmation.estimates}
    assert (estimates["never[True]"].coef, estimates["never[True]"].reason) == (None, "constant on these rows")
    assert (estimates["once[True]"].lower, estimates["once[True]"].reason) == (None, "it rests on a single row")
    rest = model.design_matrix(X.loc[unseen[1:]]).drop(columns=["never[True]", "once[True]"])
    assert estimates["a"].std_error == pytest.approx(
        sm.OLS(y[unseen[1:]], sm.add_constant(rest)).fit(cov_type="HC3").bse["a"]
    )
    assert "No confirmation for never[True]: constant on these rows" in model.summary()


def test_the_condition_number_is_numpys_and_ignores_a_factors_coding():
    X, y = table()
    X["d"] = X.a + 5 * X.c + np.random.default_rng(9).normal(size=len(X))
    numeric = X.drop(columns="kind")
    model = best_subset(numeric, y, 4)
    assert model.condition_number == pytest.approx(np.linalg.cond((numeric - numeric.mean()) / numeric.std()))
    assert model.max_correlation == pytest.approx(np.abs(np.triu(numeric.corr(), 1)).max())
    dummies = pd.get_dummies(X.kind, dtype=float)[["p", "q"]]
    basis = np.linalg.qr(dummies - dummies.mean())[0]
    scaled = (numeric - numeric.mean()) / np.linalg.norm(numeric - numeric.mean(), axis=0)
    assert best_subset(X, y, 6).condition_number == pytest.approx(np.linalg.cond(np.column_stack([scaled, basis])))


def test_the_signed_sums_are_a_plain_product_with_signs():
    rng = np.random.default_rng(0)
    values, coins = rng.normal(size=21), rng.integers(256, size=(3, 50), dtype=np.uint8)
    signs = 2.0 * np.unpackbits(coins, axis=0, bitorder="little")[:21] - 1
    np.testing.assert_allclose(_signed_sums(values, coins), signs.T @ values)


def p_values(X, y, kind="wild", seed=0):
    problem, _ = pose(X, y, 99, 0, ())
    z = np.ones(len(problem.design.terms), bool)
    tests = Bootstrap(Independent(), kind, 0.05, seed).tests(
        problem.design, *problem.evaluate(z).fit[:2], units_of(problem.design, z, ())
    )
    return [test.p_value for test in tests]


@pytest.mark.parametrize(("rows", "within"), [(600, 0.03), (6000, 1e-8)])
@pytest.mark.parametrize(("kind", "covariance"), [("wild", "HC2"), ("residual", "nonrobust")])
def test_p_values_are_near_the_wald_tests_and_a_factor_is_tested_jointly(kind, covariance, rows, within):
    X, _ = table(rows)
    y = np.random.default_rng(3).normal(size=rows) * (1 + X.c**2)
    A = sm.add_constant(pd.get_dummies(X, drop_first=True, dtype=float))
    fitted = sm.OLS(y, A).fit(cov_type=covariance)
    tests = [fitted.wald_test(np.eye(6)[places], use_f=False, scalar=True).pvalue for places in ([1], [2], [3], [4, 5])]
    assert p_values(X, y, kind) == pytest.approx(tests, abs=within)


def test_the_wild_bootstrap_keeps_its_level_under_unequal_variance_and_the_residual_one_does_not():
    rng, passed = np.random.default_rng(0), {"wild": 0, "residual": 0}
    for seed in range(150):
        x = rng.normal(size=(150, 1))
        y = x[:, 0] ** 2 * rng.normal(size=150)
        for kind in passed:
            passed[kind] += p_values(x, y, kind, seed)[0] <= 0.05
    assert passed["wild"] <= 15 and passed["residual"] >= 35


def test_a_row_of_leverage_one_does_not_make_its_dummy_significant():
    rng = np.random.default_rng(0)
    X = pd.DataFrame({"a": rng.normal(size=80), "lone": np.arange(80) == 0})
    y = X.a + np.append(0.5, rng.normal(size=79))
    assert p_values(X, y)[1] > 0.3


@pytest.mark.parametrize("rows", [150, 3200])
def test_a_dummy_of_two_rows_keeps_about_its_level(rows):
    """Robust errors alone pass it in a third of the draws."""
    rng = np.random.default_rng(0)
    X = pd.DataFrame({"a": rng.normal(size=rows), "rare": np.arange(rows) < 2})
    found = np.array([p_values(X, X.a + rng.normal(size=rows))[1] for _ in range(100)])
    assert np.mean(found <= 0.05) <= 0.1 and found.min() > 1e-6
