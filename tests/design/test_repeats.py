"""Factors that have a dummy in common, and several factors without an intercept."""

from itertools import combinations, permutations

import numpy as np
import pandas as pd
import pytest
import statsmodels.formula.api as smf

import regmodel
from regmodel import HolisticClassifier, HolisticRegressor, RegmodelError, best_subset
from regmodel.constraints import AtMost, Bounds, Exclude, Group, Include
from regmodel.design.given import Given
from regmodel.design.preparation import prepare
from regmodel.design.repeats import REPEATS_BEYOND, repeated_levels
from regmodel.design.table import Labels
from regmodel.options import Options

pytestmark = pytest.mark.filterwarnings("ignore:The design matrix is rank-deficient")


def customers(offline=0.25, rows=300):
    """`backup` and `support` are "no internet" where `internet` is "none"."""
    rng = np.random.default_rng(0)
    internet = rng.choice(["fibre", "dsl", "none"], rows, p=[0.6 * (1 - offline), 0.4 * (1 - offline), offline])
    X = pd.DataFrame({"internet": internet, "tenure": rng.normal(size=rows)})
    for name in ("backup", "support"):
        X[name] = np.where(internet == "none", "no internet", rng.choice(["yes", "no"], rows, p=[0.4, 0.6]))
    return X, pd.Series(rng.normal(size=rows))


def every_effect(X):
    return X.internet.map({"fibre": 0, "dsl": 2, "none": -3}) + 2 * (X.backup == "yes") - 2 * (X.support == "yes")


def least_squares(formula, X, y):
    """statsmodels takes a pseudo-inverse, so repeated dummies do not change its fitted values."""
    return smf.ols(f"y ~ {formula}", X.assign(y=y)).fit()


def candidates(X, y, **options):
    return prepare(Given(X, y), Options(**options)).columns


@pytest.mark.parametrize("offline", [0.2, 0.7])
@pytest.mark.parametrize("step", [1, -1])
def test_factors_with_a_dummy_in_common_enter_together(offline, step, tmp_path):
    X, noise = customers(offline)
    y = every_effect(X) + noise
    fit = HolisticRegressor().fit(X.iloc[:, ::step], y)
    fit.save(tmp_path / "model.json")
    model = regmodel.load(tmp_path / "model.json")
    assert set(model.terms) == {"internet", "backup", "support"} and model.size == 4 and model.status == "optimal"
    np.testing.assert_allclose(model.predict(X), least_squares("internet + backup + support", X, y).fittedvalues)
    assert any("where 'internet' is 'none'" in note for note in model.notes)
    assert dict(zip(fit.coef_names_, fit.coef_, strict=True))["backup[no internet]"] == 0
    assert "pair rule" not in " ".join(model.notes)


@pytest.mark.parametrize("offline", [0.3, 0.7])
@pytest.mark.parametrize(("count", "instead"), [(1, None), (4, None), (15, None), (1, "dsl"), (12, "dsl")])
def test_so_they_do_where_a_few_rows_differ(offline, count, instead, tmp_path):
    X, noise = customers(offline, rows=600)
    X.loc[X.index[X.internet == "none"][:count], "internet"] = instead
    y = every_effect(X.fillna("none")) + noise
    HolisticRegressor(missing="impute", transforms=None).fit(X, y).save(tmp_path / "model.json")
    model = regmodel.load(tmp_path / "model.json")
    assert set(model.terms) == {"internet", "backup", "support"}
    # A missing value is guessed from the other two factors, and then hardly changes the fit.
    internet = X.internet.fillna("blank" if count >= 10 else "none")
    by_hand = pd.DataFrame({"internet": internet, "backup": X.backup == "yes", "support": X.support == "yes"})
    expected = least_squares("internet + backup + support", by_hand, y).fittedvalues
    errors = np.abs(model.predict(X) - expected)
    assert errors[X.internet.notna()].max() < (1e-9 if instead else 0.01) and errors.max() < 0.3
    assert any("nearly repeat" in note and "with 'none' in 'internet'" in note for note in model.notes)


def with_rows_that_differ():
    """In 8 rows `internet` is "dsl" by mistake, and `backup` has the truth."""
    X, noise = customers()
    y = every_effect(X) + noise
    X.loc[X.index[X.internet == "none"][:8], "internet"] = "dsl"
    return X, y


@pytest.mark.parametrize(
    "options",
    [
        {"max_correlation": None},
        {"constraints": [Include(["internet", "backup"])]},
        {"constraints": [Group(["internet", "backup"])]},
    ],
    ids=str,
)
def test_a_near_repeat_enters_beside_its_keeper_where_the_pair_rule_allows_it(options):
    X, y = with_rows_that_differ()
    predicted = HolisticRegressor(transforms=None, **options).fit(X, y).predict(X)
    np.testing.assert_allclose(predicted, least_squares("internet + backup + support", X, y).fittedvalues)


def test_a_near_repeat_costs_a_subset_nothing_and_its_copies_enter_once():
    X, y = with_rows_that_differ()
    model = best_subset(X, y, 10)
    assert model.size == 6
    assert model.rss == pytest.approx(least_squares("internet + backup + support + tenure", X, y).ssr)


@pytest.mark.parametrize("rows", [40, 5000])
def test_the_repeats_are_the_pairs_that_the_pair_rule_would_bar(rows):
    assert Options().max_correlation == REPEATS_BEYOND
    rng = np.random.default_rng(0)
    outcomes = set()
    for _ in range(100):
        in_first = rng.permutation(rows) < rng.uniform(0.1, 0.7) * rows
        in_second = in_first ^ (rng.random(rows) < rng.uniform(0, 0.12))
        columns = {
            name: Labels(np.where(marked, 0, rng.integers(1, 5, rows)), tuple("abcde"))
            for name, marked in [("first", in_first), ("second", in_second)]
        }
        correlation = np.corrcoef(in_first, in_second)[0, 1]
        repeat = repeated_levels(columns, ()).get("second", {}).get("a")
        assert (repeat is not None) == (correlation > REPEATS_BEYOND)
        assert repeat is None or repeat.correlation == pytest.approx(correlation)
        outcomes.add(repeat is None)
    assert outcomes == {True, False}


def test_factors_with_a_dummy_in_common_enter_together_in_a_logistic_model():
    X, noise = customers(rows=600)
    y = (every_effect(X) / 2 + 1.5 * noise > 0) * 1
    model = HolisticClassifier().fit(X, y).models_[0]
    online = X.assign(y=y, backup=X.backup == "yes", support=X.support == "yes")
    expected = smf.logit("y ~ internet + backup + support", online).fit(disp=False)
    np.testing.assert_allclose(model.predict(X), expected.predict(), atol=1e-6)


@pytest.mark.parametrize(
    "rules", [[], [Exclude(["internet"])], [Include(["support"]), AtMost(["internet", "support"])]], ids=str
)
def test_a_model_without_the_keeper_gets_the_dummy_back(rules, tmp_path):
    X, noise = customers()
    y = X.support.map({"no": 0, "yes": 2, "no internet": -3}) + noise
    HolisticRegressor(rules).fit(X, y).save(tmp_path / "model.json")
    model = regmodel.load(tmp_path / "model.json")
    assert model.columns == ("support[no internet]", "support[yes]")
    np.testing.assert_allclose(model.coef, least_squares("support", X, y).params.iloc[1:])
    np.testing.assert_allclose(model.predict(X[["support"]]), y.groupby(X.support).transform("mean"))
    with pytest.raises(RegmodelError, match="Use one of 'no', 'no internet', 'yes'"):
        model.predict(X.assign(support="perhaps"))


@pytest.mark.parametrize("k", [2, 3, 4])
def test_no_set_of_whole_factors_fits_better_than_the_best_subset(k):
    X, noise = customers()
    y = every_effect(X) + X.tenure + noise
    fits = [least_squares(" + ".join(names), X, y) for count in (1, 2, 3) for names in combinations(X, count)]
    assert best_subset(X, y, k).rss <= min(fit.ssr for fit in fits if fit.df_model <= k) * (1 + 1e-9)


def test_a_rule_on_a_factor_covers_its_detached_level():
    X, noise = customers()
    y = X.support.map({"no": 0, "yes": 2, "no internet": -3}) + noise
    assert best_subset(X, y, 2, constraints=[Exclude(["internet", "backup", "support"])]).terms == ("tenure",)
    rules = [Exclude(["internet", "backup"]), Bounds({"support": (-1, None)})]
    assert best_subset(X, y, 2, constraints=rules).coef["support[no internet]"] == pytest.approx(-1)


@pytest.mark.parametrize("kind", [bool, int])
def test_a_column_of_two_values_keeps_the_dummy(kind):
    X, noise = customers()
    y = 3 * (X.internet == "none") + 2 * (X.backup == "yes") + noise
    X = X[["backup"]].assign(online=(X.internet != "none").astype(kind))
    model = HolisticRegressor([Include(["online"])]).fit(X, y).models_[0]
    assert model.terms == ("backup", "online")
    np.testing.assert_allclose(model.predict(X), y.groupby(X.backup).transform("mean"))


@pytest.mark.parametrize("rules", [[], [Exclude(["internet"])]], ids=str)
def test_a_question_that_was_skipped_repeats_the_answer_that_skipped_it(rules):
    X, noise = customers()
    y = X.backup.map({"no": 0, "yes": 2, "no internet": -3}) + 2 * (X.internet == "dsl") + noise
    blank = X[["internet"]].assign(backup=X.backup.mask(X.internet == "none"))
    predicted = HolisticRegressor(rules, missing="impute").fit(blank, y).predict(blank)
    np.testing.assert_allclose(predicted, least_squares("backup" if rules else "internet + backup", X, y).fittedvalues)


@pytest.mark.parametrize(
    "formula", ["internet + backup*tenure", "(internet + backup)*tenure", "internet*backup", "0 + backup + internet"]
)
def test_a_formula_spans_what_it_does_in_statsmodels_with_no_dummy_twice(formula):
    X, noise = customers()
    y = every_effect(X) * (1 + X.tenure) + noise
    model, expected = best_subset(X, y, 20, formula=f"~ {formula}"), least_squares(formula, X, y)
    np.testing.assert_allclose(model.predict(X), expected.fittedvalues)
    assert model.size + model.fit_intercept == expected.df_model + 1


def test_a_named_reference_stays_the_reference():
    columns = candidates(*customers(), formula="~ internet + C(backup, ref='no internet')")
    assert {"backup[no]", "backup[yes]"} <= set(columns) and "backup[no internet]" not in columns


def test_copies_and_nested_factors_stay_whole():
    X = pd.DataFrame({"state": np.resize(list("abcde"), 50)})
    X = X.assign(code=X.state.str.upper(), region=X.state.map(dict(zip("abcde", "nnssw", strict=True))))
    assert prepare(Given(X, np.arange(50.0)), Options()).term_names == ("state", "code", "region")


@pytest.mark.parametrize("matter", [["kind"], ["site"], ["kind", "site"]], ids=str)
def test_without_an_intercept_the_order_of_the_columns_does_not_matter(matter, tmp_path):
    rng = np.random.default_rng(0)
    X = pd.DataFrame({"kind": rng.choice(list("pq"), 200), "site": rng.choice(list("uv"), 200)})
    y = 5 + sum(2 * X[name].isin(["p", "u"]) for name in matter) + rng.normal(size=200)
    first, second = (HolisticRegressor(fit_intercept=False).fit(X[list(names)], y) for names in permutations(X))
    assert first.models_[0].coef.to_dict() == pytest.approx(second.models_[0].coef.to_dict())
    first.save(tmp_path / "model.json")
    model = regmodel.load(tmp_path / "model.json")
    np.testing.assert_allclose(model.predict(X), least_squares(" + ".join(["0", *matter]), X, y).fittedvalues)
    assert model.size == len(matter) + 1


def test_without_an_intercept_the_first_factor_of_a_formula_has_every_level():
    X, noise = customers()
    X, y = X.assign(site=np.resize(list("uv"), len(X))), every_effect(X) + noise
    model = best_subset(X, y, 4, formula="~ 0 + site + internet")
    expected = least_squares("0 + site + C(internet, Treatment('fibre'))", X, y).params
    np.testing.assert_allclose(model.coef[["site[u]", "site[v]", "internet[dsl]", "internet[none]"]], expected)


def test_without_an_intercept_a_level_that_no_fitting_row_has_predicts_as_a_detached_reference():
    X, noise = customers()
    X, estimator = X[["internet"]].assign(site=np.resize(list("uuv"), len(X))), HolisticRegressor(test_size=0.25)
    y = 10 + 3 * (X.site == "v") + noise
    X.loc[estimator.fit(X, y).test_index_[0], "site"] = "z"
    X["internet"] += np.resize(["", "+"], len(X))  # so that it has the most levels
    fit = estimator.set_params(fit_intercept=False).fit(X, y)
    assert fit.models_[0].columns == ("site[u]", "site[v]")
    assert fit.models_[0].to_dict()["reference_levels"] == {}
    assert fit.predict(X.assign(site="z")) == pytest.approx(fit.predict(X.assign(site="u")))


def plans(rows=400):
    """`paid` is 0 where `plan` is "free", which is the most frequent level."""
    rng = np.random.default_rng(0)
    plan = rng.choice(["free", "basic", "pro"], rows, p=[0.5, 0.3, 0.2])
    X = pd.DataFrame({"plan": plan, "paid": (plan != "free") * 1, "x": rng.normal(size=rows)})
    return X, pd.Series(rng.normal(size=rows))


def test_a_factor_that_stands_in_for_the_intercept_gives_up_no_level():
    X, noise = plans()
    y = X.plan.map({"free": 10, "basic": 11, "pro": 14}) + noise
    model = HolisticRegressor(fit_intercept=False, test_size=0).fit(X, y).models_[0]
    assert model.coef.to_dict() == pytest.approx(least_squares("0 + plan", X, y).params.to_dict())


@pytest.mark.parametrize("interactions", [True, [("plan", "x")]], ids=str)
def test_a_product_of_a_factor_has_a_slope_for_its_detached_level(interactions, tmp_path):
    X, noise = plans()
    y = X.plan.map({"free": -2, "basic": 0, "pro": 2}) + X.x * X.plan.map({"free": 4, "basic": 2, "pro": 0}) + noise
    HolisticRegressor(interactions=interactions).fit(X, y).save(tmp_path / "model.json")
    predicted = regmodel.load(tmp_path / "model.json").predict(X)
    np.testing.assert_allclose(predicted, least_squares("plan * x", X, y).fittedvalues)


@pytest.mark.parametrize("mistyped", [0, 3])
def test_a_forced_factor_has_every_level(mistyped):
    X, noise = plans()
    X.loc[X.index[X.plan == "free"][:mistyped], "paid"] = 1
    y = X.x + noise
    model = HolisticRegressor([Include(["plan"])]).fit(X, y).models_[0]
    np.testing.assert_allclose(model.predict(X), least_squares("plan + x", X, y).fittedvalues)


def test_the_summary_names_a_level_that_counts_as_the_reference():
    X, noise = plans()
    fit = HolisticRegressor().fit(X, 3 * (X.plan == "pro") + noise)
    assert fit.models_[0].columns == ("plan[pro]",)
    assert "plan = basic (with free)." in " ".join(fit.summary().split())
    with_its_own = best_subset(X[["plan"]], noise, 2)
    assert "plan = free." in " ".join(with_its_own.summary().split())


@pytest.mark.parametrize("rule", [Exclude(["paid"]), AtMost(["paid"], 0)], ids=str)
def test_a_column_that_the_rules_keep_out_takes_no_level(rule):
    X, noise = plans()
    y = 3 * (X.plan == "pro") + noise
    model = HolisticRegressor([rule], transforms=None).fit(X, y).models_[0]
    assert model.columns == ("plan[basic]", "plan[pro]")
    np.testing.assert_allclose(model.coef, least_squares("C(plan, Treatment('free'))", X, y).params.iloc[1:])


def test_a_forced_factor_keeps_no_other_out():
    X, noise = customers()
    y = every_effect(X) + noise
    model = HolisticRegressor([Include(["support"])]).fit(X, y).models_[0]
    assert "support[no internet]" in model.columns
    np.testing.assert_allclose(model.predict(X), least_squares("internet + backup + support", X, y).fittedvalues)
