"""Bins: where they cut, what each holds, and what becomes of missing values."""

import json
from itertools import combinations

import numpy as np
import pandas as pd
import pytest
import statsmodels.api as sm

from regmodel import HolisticClassifier, HolisticRegressor, RegmodelError, best_subset, full_model, load
from regmodel.constraints import AtLeast, Exclude, Include
from regmodel.design.bins import round_cuts, roundest
from regmodel.selection.finding.levels import Levels, _cuts, _places

QUICK = {"test_size": 0, "prove": "none"}


def steps(rows=600, seed=0):
    generator = np.random.default_rng(seed)
    X = pd.DataFrame({"age": generator.uniform(18, 83, rows), "noise": generator.normal(size=rows)})
    return X, 2.0 * (X.age >= 30) - 3.0 * (X.age >= 60) + generator.normal(0, 0.5, rows)


def bins_of(model, name):
    return next(term for term in model.to_dict()["bins"] if term["name"] == f"bins({name})")


@pytest.mark.parametrize(
    ("lower", "upper", "expected"),
    [
        (47.2, 51.9, 50),
        (50, 58, 55),
        (0, 1, 1),
        (-3, 7, 0),
        (-27, -12, -20),
        (0.291, 0.304, 0.3),
        (1e300, 3e300, 3e300),
    ],
)
def test_the_roundest_number_in_a_range(lower, upper, expected):
    assert roundest(lower, upper) == expected


def test_neighbouring_floats_are_still_cut_apart():
    assert roundest(0.1, float(np.nextafter(0.1, 1))) == np.nextafter(0.1, 1)


def test_a_common_value_can_be_cut_off_on_both_sides():
    values = np.concatenate([np.zeros(500), np.linspace(-9, -0.7, 250), np.linspace(0.7, 9, 250)])
    assert {0, 0.5} <= set(round_cuts(values, 10))


@pytest.mark.parametrize("seed", range(5))
def test_rising_cuts_equal_enumeration(seed):
    generator = np.random.default_rng(seed)
    means, precisions = np.linspace(0, 3, 9) + generator.normal(size=9), generator.uniform(1, 5, 9)
    levels = Levels(np.arange(9), means, precisions, np.ones(9), np.ones((1, 9)), np.ones(9))

    def spread(groups):
        heights = np.bincount(groups, precisions * means) / np.bincount(groups, precisions)
        return precisions @ (means - heights[groups]) ** 2 if (np.diff(heights) >= 0).all() else np.inf

    found = list(_cuts(levels, _places(levels, 1)))
    assert found
    for groups in found:
        every = (np.searchsorted(cuts, np.arange(9), side="right") for cuts in combinations(range(1, 9), groups[-1]))
        assert spread(groups) == pytest.approx(min(map(spread, every)))


@pytest.mark.parametrize(
    "options", [{"transforms": ["bins"]}, {"transforms": {"age": "bins"}}, {"formula": "~ bins(age) + noise"}], ids=str
)
def test_steps_are_found_at_their_round_values_and_fitted_as_dummies(options):
    X, y = steps()
    model = HolisticRegressor(**options, **QUICK).fit(X, y).models_[0]
    assert model.columns == ("bins(age)[<30]", "bins(age)[>=60]")
    expected = sm.OLS(y, sm.add_constant(1.0 * np.column_stack([X.age < 30, X.age >= 60]))).fit()
    assert model.predict(X) == pytest.approx(expected.fittedvalues.to_numpy())
    at_the_cuts = model.predict(pd.DataFrame({"age": [-1e9, 29.999, 30, 59.999, 60, 1e9]}))
    assert (at_the_cuts[::2] == at_the_cuts[1::2]).all()
    assert "bins(age)[30 to <60]" in model.summary()


def test_bins_are_only_offered_on_request():
    assert not HolisticRegressor(**QUICK).fit(*steps()).models_[0].to_dict()["bins"]


def test_bins_replace_a_true_slope_and_each_has_its_share():
    generator = np.random.default_rng(1)
    X = pd.DataFrame({"x": generator.lognormal(size=1000), "flag": 1.0 * (np.arange(1000) % 50 == 0)})
    y = X.x + 5 * X.flag + generator.normal(0, 0.3, 1000)
    model = HolisticRegressor(transforms=["bins"], **QUICK).fit(X, y).models_[0]
    assert model.terms == ("bins(x)", "bins(flag)")
    counts = np.bincount(np.searchsorted(bins_of(model, "x")["cuts"], X.x, side="right"))
    assert len(counts) > 3 and counts.min() >= 50


def test_rules_on_a_column_reach_its_bins():
    X, y = steps()

    def terms(*rules):
        return HolisticRegressor(rules, transforms=["bins"], **QUICK).fit(X, y).models_[0].terms

    assert terms(Exclude(["age"])) == ()
    assert terms(Include(["noise"])) == ("bins(age)", "noise")
    assert terms(AtLeast(["noise"])) == ("bins(age)", "bins(noise)")


def test_missing_values_have_their_own_bin_or_join_the_nearest():
    X, y = steps()
    many, few = X.index % 10 == 0, X.index.isin(X.index[X.age >= 60][:6])
    fit = HolisticRegressor(transforms=["bins"], missing="impute", **QUICK)
    blank = pd.DataFrame({"age": [np.nan, 45, 70]})

    model = fit.fit(X.assign(age=X.age.mask(many)), y.mask(many, y + 9)).models_[0]
    assert model.terms == ("bins(age)",)
    assert model.predict(blank)[0] == pytest.approx(y[many].mean() + 9)

    missing, _, old = fit.fit(X.assign(age=X.age.mask(few)), y).models_[0].predict(blank)
    assert missing == old
    missing, middle, _ = fit.fit(X, y).models_[0].predict(blank)
    assert missing == middle
    with pytest.raises(RegmodelError, match="missing"):
        fit.set_params(missing="error").fit(X, y).predict(blank)


def test_a_column_that_decides_the_target_still_gets_its_bins():
    X, _ = steps()
    separated = HolisticClassifier(transforms=["bins"], **QUICK).fit(X, X.age >= 50)
    assert separated.score(X, X.age >= 50) > 0.95
    assert HolisticRegressor(transforms=["bins"], **QUICK).fit(X, 2 * X.age).models_[0].r2 > 0.95


def test_a_named_product_keeps_its_slopes():
    X, y = steps()
    fit = HolisticRegressor(transforms=["bins"], interactions=[("age", "noise")], **QUICK)
    assert "age:noise" in fit.fit(X, y + X.age * X.noise).models_[0].terms


@pytest.mark.slow
def test_noise_seldom_gets_bins():
    found = 0
    for seed in range(20):
        generator = np.random.default_rng(seed)
        X, y = generator.normal(size=(300, 5)), generator.integers(2, size=300)
        found += HolisticClassifier(transforms=["bins"], **QUICK).fit(X, y).models_[0].size > 0
    assert found <= 2


def test_a_saved_model_keeps_its_bins_and_a_damaged_one_is_refused(tmp_path):
    X, y = steps()
    X.loc[::10, "age"] = np.nan
    fit = HolisticRegressor(transforms=["bins"], missing="impute", **QUICK).fit(X, y)
    path = tmp_path / "model.json"
    fit.save(path)
    assert (load(path).predict(X) == fit.predict(X)).all()
    saved = path.read_text()
    for damage in ({"cuts": [60, 30]}, {"cuts": []}, {"reference": 9}, {"if_missing": 9}, {"if_missing": None}):
        document = json.loads(saved)
        document["model"]["recipe"][0] |= damage
        path.write_text(json.dumps(document))
        with pytest.raises(RegmodelError, match="damaged"):
            load(path)


def test_bins_that_cannot_be_made_are_refused():
    X, y = steps(60)
    with pytest.raises(RegmodelError, match="or use HolisticRegressor"):
        best_subset(X, y, k=1, transforms=["bins"])
    with pytest.raises(RegmodelError, match="not numeric"):
        HolisticRegressor(formula="~ bins(site)").fit(X.assign(site=["a", "b"] * 30), y)
    with pytest.raises(RegmodelError, match="a product of it"):
        HolisticRegressor(formula="~ bins(age) * noise").fit(X, y)
    with pytest.raises(RegmodelError, match="choice of terms"):
        full_model(X, y, formula="~ bins(age)")
    with pytest.raises(RegmodelError, match="AtLeast"):
        HolisticRegressor([Include(["bins(age)"])], transforms=["bins"]).fit(X, y)
