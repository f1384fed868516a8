"""Gamma, Tweedie and a stranger's family, against statsmodels and scipy."""

import json
from itertools import product

import numpy as np
import pandas as pd
import pytest
from scipy import optimize, stats

import regmodel
from regmodel import HolisticClassifier, HolisticRegressor, RegmodelError, best_subset, estimate_effect, full_model
from regmodel.losses import LOG, Family, Link, get_loss
from regmodel.testing import check_loss
from tests.glm_oracles import (
    MORE_FAMILIES,
    POWER,
    Cloglog,
    all_deviances,
    firth,
    glm,
    matrix_of,
    options_of,
    random_case,
)
from tests.oracles import BACKENDS
from tests.sweeps import sweep


def gamma_misfit(y, mean, weights):
    """-2 ln L at the best shape, by scipy's density."""

    def misfit(log_shape):
        shape = np.exp(log_shape) * weights / np.mean(weights)
        return -2 * stats.gamma.logpdf(y, shape, scale=mean / shape).sum()

    return optimize.minimize_scalar(misfit, bounds=(-5, 8), method="bounded", options={"xatol": 1e-9}).fun


@pytest.mark.parametrize(
    ("criterion", "seed", "backend"),
    sweep(product(("aic", "bic"), range(6), BACKENDS), [("aic", 1, "bnb"), ("bic", 2, "bnb"), ("aic", 0, "highs")]),
)
def test_gammas_criteria_equal_enumeration(criterion, seed, backend):
    X, y, extras = random_case("gamma", seed, 7, 40, 2 * (seed % 2), dependent=seed > 3, extras=seed % 3 > 0)
    weights = extras.get("sample_weight", np.ones(len(y)))
    penalty = 2 if criterion == "aic" else np.log(len(y))
    every = all_deviances("gamma", X, y, 99, **extras)
    best_of_size = {size: terms for terms, (size, _) in sorted(every.items(), key=lambda item: -item[1][1])}
    least = min(
        gamma_misfit(y, glm("gamma", matrix_of(X, terms), y, **extras).fittedvalues, weights) + penalty * (size + 2)
        for size, terms in best_of_size.items()
    )
    model = best_subset(X, y, criterion=criterion, loss="gamma", backend=backend, **extras)
    assert (model.status, model.criterion_value) == ("optimal", pytest.approx(least, abs=1e-5))


def test_hitters_has_the_least_aic_of_the_trial(real):
    X, y = real("hitters")
    model = best_subset(X[y.notna()], y.dropna(), criterion="aic", loss="gamma")
    assert (model.status, model.size, model.criterion_value) == ("optimal", 11, pytest.approx(3640.957, abs=1e-3))


@pytest.mark.parametrize("loss", MORE_FAMILIES)
def test_estimates_errors_and_scores_equal_statsmodels(loss, tmp_path):
    X, y, extras = random_case(loss, 3, factors=2, rows=200, extras=True)
    model = full_model(X, y, **options_of(loss), **extras)
    A = pd.concat([matrix_of(X, ()), model.design_matrix(X)], axis=1)
    expected = glm(loss, A, y, **extras)
    np.testing.assert_allclose(model.table().estimate[A.columns], expected.params, rtol=1e-5)
    np.testing.assert_allclose(model.predict(X, offset=extras["offset"]), expected.fittedvalues, rtol=1e-5)
    assert model.deviance == pytest.approx(expected.deviance)
    if loss != "cloglog":
        assert model.dispersion == pytest.approx(expected.pearson_chi2 / expected.df_resid, rel=1e-5)
    # HC3 of the weighted least squares that Fisher's scoring ends with.
    weighted = A.to_numpy() * np.sqrt(expected.model.weights)[:, None]
    influence = np.linalg.pinv(weighted)
    left_out = expected.resid_pearson.to_numpy() / (1 - np.einsum("ij,ji->i", weighted, influence))
    np.testing.assert_allclose(model.table().std_error[A.columns], np.sqrt(influence**2 @ left_out**2), rtol=1e-4)
    scores = model.evaluate(X, y, extras["sample_weight"], offset=extras["offset"])
    assert (scores.deviance, scores.r2) == (pytest.approx(expected.deviance), pytest.approx(model.r2))
    assert scores.calibration_slope == pytest.approx(1, abs=1e-5)
    model.save(tmp_path / "model.json")
    assert regmodel.load(tmp_path / "model.json") == model


@pytest.mark.parametrize(("loss", "unit"), list(product(("gamma", "tweedie"), (1e-9, 1e13))))
def test_the_unit_of_an_amount_changes_only_the_intercept(loss, unit):
    X, y, _ = random_case(loss, 2, rows=200, separated=loss == "tweedie")
    usual, scaled = (HolisticRegressor(loss=loss).fit(X, y * times).models_[0] for times in (1, unit))
    assert usual.size and (usual.terms, usual.status) == (scaled.terms, scaled.status)
    np.testing.assert_allclose(scaled.coef, usual.coef, rtol=1e-5)
    assert scaled.intercept == pytest.approx(usual.intercept + np.log(unit), abs=1e-5)


def test_tweedie_ends_in_poisson_and_gamma():
    X, y, _ = random_case("gamma", 0)
    for power, name in ((1, "poisson"), (1 + 1e-9, "poisson"), (2, "gamma"), (2 - 1e-9, "gamma")):
        end, named = best_subset(X, y, 3, loss="tweedie", power=power), best_subset(X, y, 3, loss=name)
        assert (end.status, end.terms, end.deviance) == ("optimal", named.terms, pytest.approx(named.deviance))


@pytest.mark.parametrize("loss", ["tweedie", "cloglog"])
def test_separation_gets_firths_estimates(loss):
    X, y, _ = random_case(loss, 1, terms=3, separated=True)
    assert best_subset(X, y, 3, **options_of(loss)).infinite == ("c",)
    model = full_model(X, y, **options_of(loss))
    A = matrix_of(X, model.terms)
    dispersion = 1 if loss == "cloglog" else np.quantile(y[y > 0], 0.1) ** (2 - POWER)
    assert model.is_firth and model.table().upper["c"] < np.inf
    np.testing.assert_allclose(model.table().estimate, firth(loss, A, y, dispersion=dispersion)[0], atol=1e-3)


class NegativeBinomial(Family):
    name = "negative binomial"
    link = LOG
    has_unit_dispersion = True

    def variance(self, mean):
        return mean + mean**2

    def deviance(self, y, mean):
        return 2 * (stats.nbinom.logpmf(y, 1, 1 / (1 + y)) - stats.nbinom.logpmf(y, 1, 1 / (1 + mean)))

    def saturated(self, y, weights):
        return weights @ stats.nbinom.logpmf(y, 1, 1 / (1 + y))


class Probit(Cloglog):
    name = title = "probit"
    link = Link("probit", "normal_cdf(eta)")


@pytest.mark.parametrize("loss", sweep([NegativeBinomial(), Probit, "gamma", "tweedie", "logistic"], ["tweedie"]))
def test_the_contract_holds(loss):
    check_loss(loss, backends=["auto"])


def test_a_strangers_likelihood_gives_statsmodels_aic():
    import statsmodels.api as sm

    X, y, _ = random_case("poisson", 0, terms=5)
    model = best_subset(X, y, criterion="aic", loss=NegativeBinomial)
    expected = sm.GLM(y, matrix_of(X, model.terms), sm.families.NegativeBinomial(alpha=1.0)).fit()
    assert (model.status, model.criterion_value) == ("optimal", pytest.approx(expected.aic))


def test_a_strangers_link_serves_a_whole_fit_and_is_saved_without_its_code(tmp_path):
    rng = np.random.default_rng(0)
    X = pd.DataFrame(rng.normal(size=(1200, 4)), columns=list("abcd")).assign(site=np.arange(1200) // 10)
    y = X.a * 0.7 - X.b**2 * 0.5 + rng.normal(0, 0.7, 120)[X.site] + rng.normal(size=1200) > 0
    fit = HolisticClassifier(loss=Probit()).fit(X, y, groups="site")
    model = fit.models_[0]
    assert set(sum(model.term_inputs.values(), ())) == {"a", "b"} and "b" not in model.terms
    assert model.rows.group_share > 0.05 and model.status == "optimal"
    np.testing.assert_allclose(fit.predict_proba(X)[:, 1], stats.norm.cdf(model.linear_predictor(X)), atol=1e-9)
    assert "Probit model" in fit.summary() and "ratio" not in model.table().columns.str.cat()
    fit.report(tmp_path / "report.html")
    assert "probit of y" in (tmp_path / "report.html").read_text()

    model.save(path := tmp_path / "model.json")
    np.testing.assert_array_equal(regmodel.load(path).predict(X), model.predict(X))
    with pytest.raises(RegmodelError, match=r"family 'probit', which no plugin provides.*--plugin"):
        regmodel.load(path).evaluate(X, y)
    document = json.loads(path.read_text())
    document["model"]["link_formula"] = "print(eta)"
    path.write_text(json.dumps(document))
    with pytest.raises(RegmodelError, match="damaged"):
        regmodel.load(path)


def test_gamma_prices_a_segment_at_its_mean_where_the_log_does_not():
    rng = np.random.default_rng(0)
    X = pd.DataFrame({"segment": np.resize(["fleet", "private"], 4000), "noise": rng.normal(size=4000)})
    shape = np.where(X.segment == "fleet", 0.7, 5)
    cost = pd.Series(rng.gamma(shape, np.where(X.segment == "fleet", 900, 500) / shape), name="cost")
    fit = HolisticRegressor(loss="gamma").fit(X, cost)
    assert fit.predict(X[:2]) == pytest.approx(cost.groupby(X.segment).mean().to_numpy())
    assert "Mean ratio" in fit.summary()
    effect = estimate_effect(X, cost, "segment", loss="gamma", reference="private")
    assert effect.scale == "mean ratio" and effect.lower < 1.8 < effect.upper
    assert any(
        "log(cost)" in note and "loss='gamma'" in note for note in HolisticRegressor().fit(X, cost).result_.notes
    )


X, AMOUNTS, _ = random_case("tweedie", 0)


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: best_subset(X, AMOUNTS, loss="gamma"), rf"row {np.argmin(AMOUNTS)} has 0\..*loss='tweedie'"),
        (lambda: best_subset(X, AMOUNTS, loss="tweedie", power=2), "power below 2"),
        (lambda: best_subset(X, AMOUNTS - 1, loss="tweedie"), "amounts of 0 or more"),
        (lambda: best_subset(X, AMOUNTS, loss="tweedie", criterion="aic"), "no AIC or BIC: its likelihood"),
        (lambda: best_subset(X, AMOUNTS, loss="tweedie", power=2.5), "power"),
        (lambda: best_subset(X, AMOUNTS, power=1.2), "Set loss='tweedie'"),
        (lambda: best_subset(X, AMOUNTS + 1, loss="gamma").evaluate(X, AMOUNTS), "amounts above 0"),
        (lambda: regmodel.build_model(X, AMOUNTS > 0, loss=Cloglog), "no Pyomo model"),
    ],
)
def test_bad_input_names_its_remedy(call, message):
    with pytest.raises(RegmodelError, match=message):
        call()


@pytest.mark.parametrize("name", ["logistic", "poisson", "gamma", "tweedie"])
def test_a_built_in_family_equals_what_follows_from_its_three_parts(name):
    family = get_loss(name).family
    y, eta = np.array([0.1, 0.5, 0.9, 1.0, float(name == "gamma")]), np.linspace(-3, 2, 5)
    moments = Family.moments(family, y, eta)
    np.testing.assert_allclose(family.moments(y, eta), moments, rtol=1e-9)
    np.testing.assert_allclose(family.expansion(y, eta), Family.expansion(family, y, eta), rtol=1e-6)


@pytest.mark.parametrize("power", [1.2, 1.5, 1.8])
def test_a_level_with_no_claim_is_priced_below_one_with_a_claim(power):
    rng = np.random.default_rng(0)
    X = pd.DataFrame({"age": rng.normal(size=2000), "rare": np.arange(2000) < 8})
    cost = rng.gamma(2 * rng.poisson(0.05 * np.exp(X.age / 2)), 2000) * ~X.rare
    claim = np.quantile(cost[cost > 0], 0.2) * (X.index == 0)
    none, one = (full_model(X, y, loss="tweedie", power=power).predict(X[:8]).mean() for y in (cost, cost + claim))
    assert 0 < none < min(one, cost.mean())


def test_a_very_short_exposure_under_tweedie_gets_a_caution():
    years = np.where(X.index == 7, 1 / 365, 1)
    (caution,) = best_subset(X, AMOUNTS, 1, loss="tweedie", exposure=years).cautions
    assert "row 7 is 0.00274" in caution and "sample_weight" in caution
    assert not best_subset(X, AMOUNTS, 1, loss="poisson", exposure=years).cautions
