"""What a default fit finds by itself, and what it must leave alone."""

from dataclasses import dataclass

import numpy as np
import pandas as pd
import pyomo.environ as pyo
import pytest
import statsmodels.api as sm
from scipy import stats
from sklearn.feature_selection import SelectFromModel

from regmodel import HolisticClassifier, HolisticRegressor, RegmodelError, RegmodelWarning, best_subset, full_model
from regmodel.constraints import AtLeast, AtMost, Bounds, Constraint, Exclude, Include, MaxVIF, SameSign, Violation
from regmodel.design.terms import sources
from regmodel.selection.finding.stepwise import Stepwise
from tests.sweeps import sweep

BRANDS = [f"s{place:02}" for place in range(18)]


def table(rows=800, seed=0):
    """A log, a bowl in a column with no slope, three groups of levels, a product, and noise of each kind."""
    rng = np.random.default_rng(seed)
    X = pd.DataFrame(rng.normal(size=(rows, 4)), columns=["bowl", "a", "b", "noise"])
    X = X.assign(dose=rng.lognormal(size=rows), brand=rng.choice(BRANDS, rows), shelf=rng.choice(list("pqrstu"), rows))
    mean = np.log(X.dose) + X.bowl.abs() + X.a + X.b + X.a * X.b / 2 + X.brand.str[1:].astype(int) % 3
    return X, mean, rng


def fitted(*rules, seed=0, **options):
    X, mean, rng = table(seed=seed)
    return HolisticRegressor(rules, **options).fit(X, mean + rng.normal(size=len(X)))


def terms(*rules, **options):
    return {term.replace(", 3)", ")") for term in fitted(*rules, prove="none", **options).models_[0].terms}


TRUE = {"spline(bowl)", "a", "b", "log(dose)", "merge(brand)", "a:b"}


@pytest.fixture(scope="module")
def fit():
    return fitted()


def test_each_kind_of_term_is_found_proven_and_fitted_as_statsmodels_does(fit):
    X, mean, rng = table()
    y, model = mean + rng.normal(size=len(X)), fit.models_[0]
    assert {term.replace(", 3)", ")") for term in model.terms} == TRUE and model.status == "optimal"
    assert sorted(map(sorted, model.merged_levels.values())) == [BRANDS[start::3] for start in range(3)]
    expected = sm.OLS(y, sm.add_constant(model.design_matrix(X))).fit()
    np.testing.assert_allclose(model.table().estimate, expected.params)


def test_the_gain_is_over_the_same_rows_as_typed(fit):
    as_typed, plain = fit.result_.as_typed, fitted(transforms=None, interactions=False).models_[0]
    assert (as_typed.size, as_typed.test_r2) == (plain.size, pytest.approx(plain.test_r2))
    assert as_typed.validation_r2 == pytest.approx(plain.validation_r2, abs=0.01)
    assert f"test R² {plain.test_r2:.3f} to {fit.models_[0].test_r2:.3f}" in " ".join(fit.summary().split())


@pytest.mark.parametrize("kind", ["logistic", "poisson", "weighted", "grouped", "timed", "imputed"])
def test_so_they_are_under_any_likelihood_and_any_errors(kind):
    X, mean, rng = table(rows=3000)
    y, options, given = mean + rng.normal(size=3000), {"prove": "none"}, {}
    if kind == "logistic":
        y = rng.logistic(mean - mean.mean()) > 0
    elif kind == "poisson":
        options["loss"], given["offset"] = kind, rng.normal(0, 0.5, 3000)
        y = rng.poisson(np.exp(mean / 2 + given["offset"]))
    elif kind == "weighted":
        given["sample_weight"] = rng.uniform(0.2, 3, 3000)
    elif kind == "grouped":
        given["groups"] = np.arange(3000) // 10
        y += 2 * rng.normal(size=300)[given["groups"]]
    elif kind == "timed":
        given["time"] = True
        y += np.convolve(rng.normal(size=3000), 0.8 ** np.arange(30))[:3000]
    else:
        options["missing"] = "impute"
        X = X.assign(dose=X.dose.mask(rng.random(3000) < 0.02), brand=X.brand.mask(rng.random(3000) < 0.05))
    model = (HolisticClassifier if kind == "logistic" else HolisticRegressor)(**options).fit(X, y, **given).models_[0]
    assert {term.replace(", 3)", ")") for term in model.terms} - {"missing(dose)"} == TRUE


@pytest.mark.parametrize("noisier", sweep([0.0, 0.5], quick=[0.0]))
def test_a_straight_line_is_seldom_bent(noisier):
    bent = 0
    for seed in range(500 if noisier else 100):
        rng = np.random.default_rng(seed)
        X = pd.DataFrame(rng.normal(5, 1, (300, 6))).add_prefix("x").assign(brand=rng.choice(BRANDS, 300))
        y = X.x0 + X.x1 - X.x2 / 2 + rng.normal(size=300) * np.exp(noisier * (X.x0 - 5))
        bent += not set(HolisticRegressor(prove="none").fit(X, y).models_[0].terms) <= set(X)
    assert stats.binomtest(bent, seed + 1, 0.05, alternative="greater").pvalue > 0.05


def test_a_few_far_rows_buy_no_form():
    rng = np.random.default_rng(0)
    x = np.append(rng.normal(size=198), [6.0, 7.0])
    y = x + rng.normal(size=200) + np.append(np.zeros(198), [2.0, 14.0])
    assert HolisticRegressor().fit(pd.DataFrame({"x": x}), y).models_[0].terms == ("x",)
    by_hand = HolisticRegressor(transforms=["spline"], alpha=None).fit(pd.DataFrame({"x": x}), y)
    assert by_hand.models_[0].terms == ("spline(x)",)


def test_a_form_takes_the_place_of_a_column_that_it_correlates_with():
    rng = np.random.default_rng(0)
    size = rng.lognormal(0, 0.7, 390)
    X = pd.DataFrame({"size": size, "proxy": np.log(size) + 0.3 * rng.normal(size=390)})
    y = np.log(size) + 0.3 * rng.normal(size=390) + 0.1 * X.proxy
    assert HolisticRegressor(transforms=None).fit(X, y).models_[0].terms == ("proxy",)
    assert HolisticRegressor().fit(X, y).models_[0].terms == ("log(size)",)


@pytest.mark.filterwarnings("ignore::regmodel.RegmodelWarning")
def test_forms_are_held_beyond_the_fitted_range(fit):
    X = table()[0]
    for name, near, far in (("dose", X.dose.min(), -5.0), ("bowl", X.bowl.max(), 1e9)):
        np.testing.assert_array_equal(fit.predict(X.assign(**{name: far})), fit.predict(X.assign(**{name: near})))
    slope = fit.predict(X.assign(a=2e6)) - fit.predict(X.assign(a=1e6))
    np.testing.assert_allclose(slope, 1e6 * fit.models_[0].coef["a"])


def test_a_form_reaches_the_test_rows_and_says_where_it_stays_flat():
    rng = np.random.default_rng(0)
    X, noise = pd.DataFrame({"x": rng.uniform(1, 10, 400)}), rng.normal(0, 0.1, 400)
    X.loc[HolisticRegressor().fit(X, noise).test_index_[:2], "x"] = [0.2, 30.0]
    fit = HolisticRegressor().fit(X, np.log(X.x) + noise)
    assert fit.models_[0].terms == ("log(x)",) and "0.2 to 30" in " ".join(fit.summary().split())
    np.testing.assert_allclose(fit.predict(X), np.log(X.x), atol=0.05)
    with pytest.warns(RegmodelWarning, match="stays flat"):
        fit.predict(pd.DataFrame({"x": [33.0]}))


def test_a_column_that_drifts_in_a_series_stays_as_typed():
    rng = np.random.default_rng(0)
    X = pd.DataFrame({"growing": np.cumsum(rng.normal(0.05, 0.15, 600)), "steady": rng.normal(size=600)})
    y = X.growing**2 / 20 + X.steady.abs() + rng.normal(0, 0.3, 600)
    found = " ".join(HolisticRegressor().fit(X, y, time=True).models_[0].terms)
    assert "spline(steady" in found and "(growing" not in found
    assert "spline(growing" in " ".join(HolisticRegressor().fit(X, y).models_[0].terms)


@pytest.mark.parametrize("seed", range(3))
def test_a_product_brings_in_a_parent_that_has_no_effect_of_its_own(seed):
    rng = np.random.default_rng(seed)
    X = pd.DataFrame(rng.normal(size=(300, 20))).add_prefix("x").assign(arm=rng.choice(["drug", "placebo"], 300))
    y = X.x0 + X.x1 * X.x0 + np.where(X.arm == "drug", 1, -1) * X.x0 + rng.normal(size=300)
    assert set(HolisticRegressor().fit(X, y).models_[0].terms) == {"x0", "x1", "arm", "x0:x1", "x0:arm"}


def test_a_product_reaches_into_the_tails_where_they_bear_it_out():
    rng = np.random.default_rng(0)
    X = pd.DataFrame(rng.lognormal(0, 0.6, (1000, 2)), columns=["price", "quantity"])
    fit = HolisticRegressor(test_size=0).fit(X, X.price * X.quantity + rng.normal(0, 0.1, 1000))
    np.testing.assert_allclose(fit.predict(X), X.price * X.quantity, atol=0.15)


def test_a_term_that_is_yet_to_be_found_cannot_be_forced_in():
    with pytest.raises(RegmodelError, match="only if the fit finds it"):
        fitted(Include(["a:b"]))


def test_an_unseen_level_follows_unseen(fit):
    rows, model = table()[0].head(3), fit.models_[0]
    with pytest.raises(RegmodelError, match="'new' in row 0, which the fit never saw"):
        model.predict(rows.assign(brand="new"))
    with pytest.warns(RegmodelWarning):
        assert np.isnan(model.predict(rows.assign(brand="new"), unseen="blank")).all()
        found = model.predict(rows.assign(brand="new"), unseen="reference")
    np.testing.assert_array_equal(found, model.predict(rows.assign(brand=model.merged_levels["merge(brand)"][0])))


def test_an_ordered_factor_keeps_its_order_and_a_rare_level_never_stands_alone():
    rng = np.random.default_rng(0)
    grades = list("ABCDEFGHIJKL")
    codes = np.append(rng.integers(11, size=1197), [11, 11, 11])
    y = 2.0 * np.isin(codes, [4, 5, 6]) + 1.8 * (codes == 11) + rng.normal(size=1200)
    for ordered, expected in ((True, ["ABCD", "EFG", "HIJKL"]), (False, ["ABCDHIJK", "EFGL"])):
        X = pd.DataFrame({"grade": pd.Categorical.from_codes(codes, grades, ordered=ordered)})
        model = HolisticRegressor(test_size=0).fit(X, y).models_[0]
        assert sorted("".join(sorted(group)) for group in model.merged_levels.values()) == expected


def test_a_level_of_one_row_cannot_buy_its_factor_a_place():
    rng = np.random.default_rng(0)
    X = pd.DataFrame({"x": rng.normal(size=300), "roof": ["tile", *rng.choice(["slate", "tin"], 299)]})
    y = X.x + rng.normal(size=300) + 12 * (X.roof == "tile")
    fit = HolisticRegressor(alpha=None).fit(X, y)
    assert fit.models_[0].terms == ("x",) and "levels of fewer than five rows" not in fit.explain("x")
    assert "RareLevels()" in fit.explain("roof")
    assert HolisticRegressor(alpha=None, transforms=None).fit(X, y).models_[0].terms == ("x", "roof")


def test_a_factor_that_there_was_no_work_left_to_merge_stays_whole(monkeypatch):
    rng = np.random.default_rng(0)
    X = pd.DataFrame({"brand": rng.choice(BRANDS, 1500), "postcode": rng.integers(150, size=1500).astype(str)})
    X["postcode"] = "p" + X.postcode
    y = (
        X.brand.str[1:].astype(int) % 2 * 3
        + rng.normal(size=150)[X.postcode.str[1:].astype(int)]
        + rng.normal(size=1500)
    )
    monkeypatch.setattr(Stepwise, "work", np.inf)
    assert HolisticRegressor(prove="none").fit(X, y).models_[0].terms == ("merge(brand)", "postcode")


def test_no_found_term_separates_the_classes():
    rng = np.random.default_rng(0)
    X = pd.DataFrame({"a": rng.integers(2, size=900), "b": rng.integers(2, size=900), "brand": rng.choice(BRANDS, 900)})
    y = (rng.logistic(-X.a - X.b + 0.5) > 0) & ~((X.a == 1) & (X.b == 1)) & ~X.brand.isin(BRANDS[:1])
    model = HolisticClassifier([Exclude(["brand"])]).fit(X, y).models_[0]
    assert model.terms == ("a", "b") and not model.is_firth
    merged = HolisticClassifier().fit(X, y).models_[0]
    assert all(y[X.brand.isin(group)].sum() >= 3 for group in merged.merged_levels.values())


def test_the_test_rows_have_no_say_and_the_confirmation_of_noise_is_honest(fit):
    X, mean, rng = table()
    y = mean + rng.normal(size=len(X))
    y[fit.test_index_] = rng.normal(size=len(fit.test_index_))
    other = HolisticRegressor().fit(X, y).models_[0]
    assert other.recipe == fit.models_[0].recipe and other.validation_r2 == fit.models_[0].validation_r2
    assert "do not allow for that" in " ".join(fit.summary().split())


@pytest.mark.parametrize(
    ("options", "expected"),
    [
        ({"interactions": False}, TRUE - {"a:b"}),
        ({"transforms": None}, {"a", "b", "dose", "brand", "a:b"}),
        ({"transforms": {"dose": "log"}, "interactions": False}, {"a", "b", "log(dose)", "brand"}),
        ({"transforms": ["merge"], "interactions": False}, {"a", "b", "dose", "merge(brand)"}),
        ({"selection": "cv"}, {"a", "b", "dose", "brand"}),
        ({"selection": "cv", "transforms": {"brand": "merge"}}, {"a", "b", "dose", "merge(brand)"}),
    ],
)
def test_nothing_is_added_to_what_the_user_has_laid_down(options, expected):
    assert terms(**options) == expected


def test_nor_to_a_formula_a_subset_or_a_fit_through_the_origin():
    X, y, _ = table()
    for model in (
        HolisticRegressor(formula="y ~ .").fit(X.assign(y=y)).models_[0],
        HolisticRegressor(fit_intercept=False).fit(X, y).models_[0],
        best_subset(X, y, 4),
    ):
        assert not any("(" in term or ":" in term for term in model.terms)
    with pytest.raises(RegmodelError, match="or use HolisticRegressor"):
        best_subset(X, y, 4, transforms=["merge"])
    with pytest.raises(RegmodelError, match="or use HolisticRegressor"):
        full_model(X, y, transforms=["merge"])
    with pytest.raises(RegmodelError, match="'dose' is not a factor"):
        HolisticRegressor(transforms={"dose": "merge"}).fit(X, y)


@dataclass(frozen=True)
class AtMostHalf(Constraint):
    name: str

    def check(self, candidate):
        return Violation("too steep") if abs(candidate.coef.get(self.name, 0)) > 0.5 else None


class NoDose(Constraint):
    def check(self, candidate):
        return Violation("it holds the dose") if "dose" in candidate.terms else None


class Small(Constraint):
    judges_any_term = True

    def check(self, candidate):
        return Violation("too large") if len(candidate.terms) > 7 else None


@dataclass(frozen=True)
class Never(Constraint):
    name: str
    covers_forms = False

    def build(self, block, v):
        block.out = pyo.Constraint(expr=v.z(self.name) == 0)


class Priced(Constraint):
    def build(self, block, v):
        prices = dict.fromkeys(["bowl", "a", "b", "noise", "dose", "brand", "shelf"], 1)
        block.cap = pyo.Constraint(expr=sum(prices[name] * v.z(name) for name in v.terms) <= 5)


@pytest.mark.parametrize(
    ("rule", "gone", "instead"),
    [
        (Include(["dose", "brand", "a"]), {"log(dose)", "merge(brand)"}, {"dose", "brand"}),
        (AtLeast(["dose"]), set(), set()),
        (Exclude(["bowl", "brand", "a"]), {"spline(bowl)", "merge(brand)", "a", "a:b"}, set()),
        (AtMost(["dose", "brand"], 0), {"log(dose)", "merge(brand)"}, set()),
        (Bounds({"dose": (0, None), "a": (0, None)}), {"a:b"}, set()),
        (Bounds({"dose": (None, 0), "bowl": (0, 0)}), {"log(dose)", "spline(bowl)"}, set()),
        (Bounds({"dose": (0, 1), "brand": (-5, 5)}), {"log(dose)", "merge(brand)"}, {"dose", "brand"}),
        (SameSign(["a", "dose"]), {"a:b"}, set()),
        (MaxVIF(5), set(), set()),
        (Exclude(["spline(bowl)", "merge(brand)", "b:a", "noise"]), {"spline(bowl)", "merge(brand)", "a:b"}, {"brand"}),
        (AtMostHalf("dose"), TRUE - {"a", "b"}, {"dose", "brand"}),
        (Never("dose"), {"log(dose)"}, set()),
        (NoDose(), TRUE - {"a", "b"}, {"brand"}),
        (Small(), set(), set()),
        (Priced(), TRUE - {"a", "b"}, {"dose", "brand"}),
    ],
    ids=lambda value: type(value).__name__,
)
def test_no_found_term_gets_round_a_rule(rule, gone, instead):
    assert terms(rule) == TRUE - gone | instead


def test_a_check_that_stops_the_search_for_forms_is_named():
    assert any("judges_any_term" in note and "NoDose" in note for note in fitted(NoDose()).models_[0].notes)


def test_a_narrower_form_stands_in_where_the_size_is_limited():
    rng = np.random.default_rng(0)
    X = pd.DataFrame({"x": rng.uniform(1, 8, 2000)})
    y = np.log(X.x) + 0.1 * np.sin(X.x) + 0.1 * rng.normal(size=2000)
    found = [HolisticRegressor(max_size=size).fit(X, y).models_[0].terms for size in (1, None)]
    assert found == [("log(x)",), ("spline(x)",)]


def test_coef_does_not_mislead_in_silence(fit):
    X, y, _ = table()
    with pytest.warns(RegmodelWarning, match="does not line up with the columns of X"):
        coef = pd.Series(fit.coef_, fit.coef_names_)
    pd.testing.assert_series_equal(
        coef[coef != 0].sort_index(), fit.models_[0].coef.sort_index(), check_names=False, check_index_type=False
    )
    numbers = X.select_dtypes("number")
    selector = SelectFromModel(HolisticRegressor(), importance_getter="feature_importances_").fit(numbers, y)
    assert set(selector.get_feature_names_out()) == {"bowl", "a", "b", "dose"}


def test_stability_and_explain_speak_of_a_column_in_any_form():
    fit = fitted(prove="none")
    shares = fit.stability(5)
    assert (shares.share[list(fit.models_[0].terms)] == 1).all() and "dose" not in shares.index
    assert fit.explain("dose").startswith("'dose' is in the model in another form, 'log(dose)'")
    assert (
        "did not ask for it" in " ".join(fit.explain("spline(noise)").split())
        and "noise" not in sources(fit.models_[0].recipe)[0]
    )


def test_the_flags(command, tmp_path, fit):
    X, mean, rng = table()
    X.assign(y=mean + rng.normal(size=len(X))).to_csv(file := tmp_path / "table.csv", index=False)
    assert command("fit", file, "--target", "y")[1].count("merge(brand)[") == 2
    plain = command("fit", file, "--target", "y", "--transforms", "none", "--no-interactions")[1]
    assert "brand[s01]" in plain and "a:b" not in plain and "log(dose)" not in plain
    merged = command("fit", file, "--target", "y", "--transforms", "brand=merge")[1]
    assert "merge(brand)[" in merged and "log(dose)" not in merged


@pytest.mark.parametrize(
    ("name", "remedy"), [("log(dose)", "offer it with"), ("dose^2", "offer it with"), ("log(does)", "Choose from")]
)
def test_a_rule_on_a_form_that_is_not_offered_says_how_to_offer_it(name, remedy):
    X, y, _ = table()
    for rule in (AtMost([name, "dose"]), Bounds({name: (0, 1)})):
        with pytest.raises(RegmodelError, match=remedy):
            HolisticRegressor([rule]).fit(X, y)
