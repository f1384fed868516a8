"""A model's scores on another table, against scikit-learn, scipy and statsmodels."""

from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import statsmodels.api as sm
from scipy import special, stats
from sklearn import metrics

import regmodel
from regmodel import RegmodelError, RegmodelWarning, full_model


def table(seed, rows=600, slope=1.0):
    rng = np.random.default_rng(seed)
    X = pd.DataFrame({"dose": rng.normal(size=rows).round(1), "site": rng.choice(["north", "south", "west"], rows)})
    eta = slope * X.dose + (X.site == "west") - 0.5
    targets = {
        "amount": np.exp(eta + rng.normal(size=rows)),
        "sick": np.where(rng.random(rows) < special.expit(eta), "yes", "no"),
        "visits": rng.poisson(np.exp(eta)),
    }
    return X.assign(**targets, w=rng.uniform(0.5, 2, rows), log_years=rng.normal(0, 0.3, rows))


OLD, NEW = table(0), table(1, slope=0.5)


def test_a_linear_model():
    model = full_model(OLD[["dose", "site"]], OLD.amount)
    scores, prediction = model.evaluate(NEW, sample_weight=NEW.w), model.predict(NEW)
    for name, metric in {"r2": metrics.r2_score, "rmse": metrics.root_mean_squared_error}.items():
        assert scores[name] == pytest.approx(metric(NEW.amount, prediction, sample_weight=NEW.w))
    assert scores["mae"] == pytest.approx(metrics.mean_absolute_error(NEW.amount, prediction, sample_weight=NEW.w))
    assert scores["rows"] == 600


@pytest.mark.parametrize(
    ("formula", "arguments"),
    [
        ("log(amount) ~ dose", {}),
        ("amount ~ dose - 1", {}),
        ("sick ~ dose + site", {"loss": "logistic", "positive": "no"}),
        ("visits ~ dose", {"loss": "poisson", "offset": "log_years"}),
    ],
)
def test_on_its_own_rows_a_model_has_its_own_measure_and_no_drift(formula, arguments):
    model = full_model(OLD, formula=formula, **arguments)
    scores = model.evaluate(OLD)
    assert scores["r2"] == pytest.approx(model.r2) and scores["drift(dose)"] == pytest.approx(0, abs=1e-12)
    if model.link:
        assert scores[["calibration_intercept", "calibration_slope"]].tolist() == pytest.approx([0, 1], abs=1e-6)


def test_classes():
    model = full_model(OLD[["dose", "site"]], OLD.sick, loss="logistic")
    scores, y, p, eta = model.evaluate(NEW), 1 * (NEW.sick == "yes"), model.predict(NEW), model.linear_predictor(NEW)
    deciles = pd.Series(y - p).groupby(pd.qcut(p, 10), observed=True).sum()
    expected = {
        "r2": metrics.d2_log_loss_score(y, p),
        "auc": metrics.roc_auc_score(y, p),
        "ks": stats.ks_2samp(p[y == 1], p[y == 0]).statistic,
        "brier": metrics.brier_score_loss(y, p),
        "calibration_slope": sm.GLM(y, sm.add_constant(eta), sm.families.Binomial()).fit().params.iloc[1],
        "calibration_intercept": sm.GLM(y, np.ones(600), sm.families.Binomial(), offset=eta).fit().params.iloc[0],
        "calibration_error": deciles.abs().sum() / 600,
    }
    assert scores[list(expected)].to_dict() == pytest.approx(expected, abs=1e-6)
    weighted = model.evaluate(NEW, sample_weight=NEW.w)
    assert weighted["auc"] == pytest.approx(metrics.roc_auc_score(y, p, sample_weight=NEW.w))
    assert model.evaluate(NEW[y == 1])[["r2", "auc", "ks", "calibration_slope"]].isna().all()


def test_counts():
    model = full_model(OLD[["dose", "site"]], OLD.visits, loss="poisson")
    expected = metrics.d2_tweedie_score(NEW.visits, model.predict(NEW), power=1)
    assert model.evaluate(NEW[["dose", "site"]], NEW.visits)["r2"] == pytest.approx(expected)


def test_absorbed_effects_count_in_one_r2_and_not_in_the_other():
    model = full_model(OLD[["dose", "site"]], OLD.amount, absorb="site")
    assert model.evaluate(OLD)["within_r2"] == pytest.approx(model.r2)
    assert model.evaluate(NEW)["r2"] == pytest.approx(metrics.r2_score(NEW.amount, model.predict(NEW)))
    assert np.isnan(model.evaluate(NEW.drop_duplicates("site"))["within_r2"])


def test_drift_is_the_population_stability_index():
    old, new = table(0, 20_000), table(1, 20_000)
    new = new.assign(dose=new.dose + 0.5, site=new.site.mask(new.w < 1, "north"))
    scores = full_model(old[["dose", "site"]], old.amount).evaluate(new)
    edges = [-np.inf, *np.quantile(old.dose, np.arange(1, 10) / 10), np.inf]
    for name, binned in {"dose": lambda rows: pd.cut(rows.dose, edges), "site": lambda rows: rows.site}.items():
        before, after = (binned(rows).value_counts(normalize=True) for rows in (old, new))
        assert scores[f"drift({name})"] == pytest.approx(((after - before) * np.log(after / before)).sum(), rel=0.01)


def test_missing_values_new_levels_and_a_rare_0_drift_too():
    old = OLD.assign(insured=1.0 * (OLD.w > 0.55))
    model = full_model(old[["dose", "site", "insured"]], old.amount, missing="impute")
    changed = old.assign(
        dose=old.dose.mask(old.w < 1), site=old.site.mask(old.w < 1, "east"), insured=1.0 * (old.w > 1)
    )
    with pytest.warns(RegmodelWarning):
        assert (model.evaluate(changed, unseen="reference").filter(like="drift") > 0.25).sum() == 3


def test_rows_with_no_target_are_counted_out():
    model = full_model(OLD[["dose"]], OLD.amount, na_values=[-9])
    with pytest.warns(RegmodelWarning, match="100 of 600 rows have no value of 'amount'"):
        scores = model.evaluate(NEW.assign(amount=NEW.amount.mask(NEW.index < 100, -9)))
    assert scores["rows"] == 500 and scores["r2"] == pytest.approx(model.evaluate(NEW[100:])["r2"])


@pytest.mark.parametrize(
    ("formula", "loss", "rows", "message"),
    [
        ("amount ~ dose", "ls", NEW.drop(columns="amount"), "no column 'amount'"),
        ("amount ~ dose", "ls", NEW.assign(amount=np.nan), "nothing to score"),
        ("log(amount) ~ dose", "ls", NEW.assign(amount=0), "not defined"),
        ("sick ~ dose", "logistic", NEW.assign(sick="maybe"), "Use those labels"),
        ("visits ~ dose", "poisson", NEW.assign(visits=-1), "takes counts"),
    ],
)
def test_a_bad_target_is_one_clear_error(formula, loss, rows, message):
    with pytest.raises(RegmodelError, match=message):
        full_model(OLD, formula=formula, loss=loss).evaluate(rows)


def test_an_older_model_is_scored_without_drift():
    model = regmodel.load(Path(__file__).with_name("format_1.json"))
    rows = NEW.assign(dose=NEW.dose.abs(), age=50.0)
    scores = model.evaluate(rows, model.predict(rows))
    assert scores["r2"] == 1 and scores.filter(like="drift").empty
