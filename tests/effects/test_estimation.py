"""One effect, against statsmodels and against known truths."""

import json

import numpy as np
import pandas as pd
import polars as pl
import pytest
import statsmodels.api as sm
import statsmodels.formula.api as smf
from scipy import special

from benchmarks.effects import DESIGNS, draw
from regmodel import RegmodelError, estimate_effect, full_model
from regmodel.constraints import AtMost, Exclude, Include

AS_TYPED = {"transforms": None, "interactions": False}


def study(seed=0, rows=500):
    """The effect of d is 1, and its twin correlates with it beyond the pair rule."""
    rng = np.random.default_rng(seed)
    table = pd.DataFrame(rng.normal(size=(rows, 3)), columns=["twin", "age", "noise"])
    table["site"] = rng.choice(["north", "south", "west"], rows)
    table["d"] = table.twin + 0.3 * table.age + 0.5 * rng.normal(size=rows)
    table["y"] = table.d + 0.3 * table.twin + 0.1 * table.age + (table.site == "west") + rng.normal(size=rows)
    return table


def effect_of(table, of="d", **arguments):
    return estimate_effect(table.drop(columns="y"), table.y, of, **arguments)


@pytest.mark.parametrize("is_weighted", [False, True])
def test_with_plentiful_rows_it_is_the_fit_of_every_column(is_weighted):
    table = study()
    weights = np.exp(table.noise / 2) if is_weighted else None
    effect = effect_of(table, sample_weight=weights, **AS_TYPED)
    found = effect.table().loc["d"]
    for prefix, formula in {"": "y ~ d + twin + age + noise + site", "unadjusted_": "y ~ d"}.items():
        expected = smf.wls(formula, table, weights=1.0 if weights is None else weights).fit(cov_type="HC3")
        assert found[[f"{prefix}estimate", f"{prefix}std_error"]].tolist() == pytest.approx(
            [expected.params.d, expected.bse.d]
        )
    assert effect.controls == ("twin", "age", "noise", "site") and effect.has_every_candidate
    assert [effect.estimate, effect.lower, effect.upper, effect.p_value] == found[
        ["estimate", "lower", "upper", "p_value"]
    ].tolist()
    assert "It adjusts only for what is in the table" in effect.summary() and "no controls" in effect.summary()


@pytest.mark.parametrize(("loss", "family"), [("logistic", sm.families.Binomial), ("poisson", sm.families.Poisson)])
def test_under_a_link_it_is_a_ratio(loss, family):
    table, rng = study(), np.random.default_rng(1)
    table["y"] = (
        rng.poisson(np.exp(table.y / 4)) if loss == "poisson" else 1 * (rng.random(500) < special.expit(table.y))
    )
    effect = effect_of(table, loss=loss, offset="noise", **AS_TYPED)
    expected = smf.glm("y ~ d + twin + age + site", table, family=family(), offset=table.noise).fit()
    assert effect.estimate == pytest.approx(np.exp(expected.params.d)) and effect.scale.endswith("ratio")
    assert effect.lower < effect.estimate < effect.upper and "noise" not in effect.controls


@pytest.mark.parametrize(
    ("levels", "arguments", "reference"),
    [
        ([True, True, False], {}, "False"),
        (["yes", "yes", "no"], {}, "no"),
        (["drug", "drug", "placebo"], {}, "placebo"),
        (["b", "b", "a", "c"], {}, "b"),
        (["b", "b", "a", "c"], {"reference": "c"}, "c"),
        (["b", "b", "a", "c"], {"formula": "y ~ . + C(d, ref='a')"}, "a"),
    ],
)
def test_levels_are_compared_with_the_reference(levels, arguments, reference):
    table = study().assign(d=np.resize(levels, 500))
    effect = effect_of(table, **AS_TYPED, **arguments)
    expected = smf.ols(
        f"y ~ C(d, Treatment('{reference}')) + twin + age + noise + site", table.astype({"d": str})
    ).fit()
    assert effect.reference == reference
    np.testing.assert_allclose(effect.estimate, expected.params.filter(like="C(d"))
    assert isinstance(effect.estimate, float if len(set(levels)) == 2 else pd.Series)


@pytest.mark.parametrize("design", DESIGNS)
@pytest.mark.parametrize(
    "variant",
    ["plain", *(pytest.param(name, marks=pytest.mark.slow) for name in ("groups", "yes/no", "missing", "absorb"))],
)
def test_the_estimate_is_near_that_of_a_fit_that_is_told_the_confounders(design, variant):
    """In standard errors. Forcing d into an ordinary fit misses by 2 to 5 of them."""
    distances = []
    for seed in range(1000, 1008):
        X, y, told, _, arguments = draw(design, variant, seed)
        found = estimate_effect(X, y, "d", **arguments).model.table().loc["d"]
        expected = full_model(told.assign(d=X.d), y, **arguments).table().loc["d"]
        distances.append((found.estimate - expected.estimate) / expected.std_error)
    assert abs(np.mean(distances)) < 0.5


def test_with_few_rows_the_controls_predict_either_and_the_rules_hold():
    rng = np.random.default_rng(0)
    X = pd.DataFrame(rng.normal(size=(100, 80))).add_prefix("x")
    X["d"] = X.x0 + X.x1 + 0.3 * rng.normal(size=100)
    y = 2 * X.x2 + 2 * X.x3 + rng.normal(size=100)
    effect = estimate_effect(X, y, "d", [Include(["x9", "d"]), Exclude(["x3"])])
    assert {"x0", "x1", "x2", "x9"} <= set(effect.controls) and "x3" not in effect.controls
    assert len(effect.controls) < 12 and "too few to adjust for every candidate" in effect.summary()


def test_a_product_of_confounders_is_adjusted_for_unless_it_is_banned():
    table = study(rows=1000)
    table = table.assign(d=table.d + table.twin * table.age, y=table.y + 2 * table.twin * table.age)
    assert effect_of(table).estimate == pytest.approx(1, abs=0.15)
    assert effect_of(table, constraints=[Exclude(["twin:age", "spline(noise)"])]).estimate > 1.4


def test_groups_that_show_only_in_the_treatment_are_used():
    table = study().assign(school_id=np.arange(500) // 20)
    effect = effect_of(table.assign(d=table.school_id % 2))
    assert effect.model.rows.n_groups == effect.unadjusted.rows.n_groups == 25
    assert "used as the groups" in effect.cautions[0]


def test_a_trend_that_shows_only_in_the_treatment_is_a_control():
    table = study().assign(day=np.arange(500))
    assert (
        "trend(day)"
        in effect_of(
            table.assign(d=table.d + table.day / 100, y=table.noise), time="day", constraints=[Exclude(["noise"])]
        ).controls
    )


def test_few_groups_are_not_used_up_by_their_own_columns():
    rng = np.random.default_rng(0)
    group = np.arange(600) // 30
    X = pd.DataFrame(rng.normal(size=(20, 25))[group]).add_prefix("x").assign(d=group % 2)
    effect = estimate_effect(X, X.d + rng.normal(size=600), "d", groups=group)
    assert not effect.has_every_candidate and effect.lower < 1 < effect.upper


def test_absorbed_effects_equal_dummies():
    table = study().assign(firm=np.arange(500) % 50)
    effect = effect_of(table, absorb="firm", **AS_TYPED)
    clustered = {"cov_type": "cluster", "cov_kwds": {"groups": table.firm}}
    expected = smf.ols("y ~ d + twin + age + noise + site + C(firm)", table).fit(**clustered)
    assert effect.table().loc["d", ["estimate", "std_error"]].tolist() == pytest.approx(
        [expected.params.d, expected.bse.d]
    )
    assert not effect.cautions


@pytest.mark.parametrize(("missing", "rows"), [("drop", 470), ("impute", 490)])
def test_both_estimates_have_the_same_rows_and_none_lacks_the_treatment(missing, rows):
    table = study().set_axis([7] * 500)
    place = np.arange(500)
    table = table.assign(d=np.where(place < 10, -9, table.d), age=np.where(place >= 480, np.nan, table.age))
    effect = effect_of(table, missing=missing, na_values=[-9], groups=place // 5, sample_weight=list(place + 1))
    assert effect.model.n_rows == effect.unadjusted.n_rows == rows
    assert effect.cautions[0] == "10 of the 500 rows have no value of 'd', and were dropped."


def test_a_formula_names_the_target_and_the_controls():
    table = study().assign(y=lambda table: np.exp(table.y))
    effect = estimate_effect(table, of="d", formula="log(y) ~ twin + poly(age, 2)")
    assert effect.estimate == pytest.approx(smf.ols("np.log(y) ~ d + twin + age + I(age**2)", table).fit().params.d)
    assert effect.unadjusted.terms == ("d",) and "on log(y)" in effect.summary()


def test_forms_by_hand_are_not_taken_of_the_treatment():
    assert set(effect_of(study(), transforms=["square"]).controls) >= {"age^2"}
    assert "d^2" not in effect_of(study(), transforms=["square"]).controls


def test_any_kind_of_table_and_any_name_gives_the_same_effect():
    table = study().drop(columns="site")
    X, expected = table.drop(columns="y"), effect_of(table).estimate
    odd = X.rename(columns={"d": "dose `mg` [1]", "age": "a:b ~ 'c'"})
    assert estimate_effect(X.to_numpy(), table.y.to_numpy(), "x3").estimate == pytest.approx(expected)
    assert estimate_effect(pl.DataFrame(X.to_dict("list")), table.y, "d").estimate == pytest.approx(expected)
    assert estimate_effect(odd, table.y, "dose `mg` [1]").estimate == pytest.approx(expected)


@pytest.mark.parametrize(
    ("treatment", "arguments"),
    [
        (lambda table: table.twin - 2 * table.age, {}),
        (lambda table: (table.twin - 2 * table.age).round(2), {}),
        (lambda table: table.twin * table.age, {"interactions": [("twin", "age")]}),
        (lambda table: table.site == "west", {}),
        (lambda table: table.age > 0.5, {}),
        (lambda table: table.site == "west", {"absorb": "site"}),
    ],
    ids=["sum", "rounded sum", "product", "level", "cut-off", "swallowed"],
)
def test_a_treatment_that_the_other_columns_determine_is_refused(treatment, arguments):
    with pytest.raises(RegmodelError, match="determine"):
        effect_of(study().assign(d=treatment), **arguments)


def test_poor_overlap_is_a_caution():
    table = study()
    assert (
        "all but decide"
        in effect_of(
            table.assign(d=table.age + 0.2 * table.y.sample(frac=1, random_state=0).to_numpy() / 2 > 0)
        ).cautions[0]
    )
    assert not effect_of(table.assign(d=table.d + table.noise.to_numpy()[::-1] > 0)).cautions


def test_the_table_and_the_plain_data_agree(tmp_path):
    effect = effect_of(study(), of="site")
    table = effect.table(tmp_path / "effect.csv")
    np.testing.assert_allclose(pd.read_csv(tmp_path / "effect.csv", index_col=0).drop(columns="note"), table)
    assert json.loads(json.dumps(effect.to_dict()))["effects"] == table.to_dict("index")
    effect.table(tmp_path / "effect.md")
    assert "adjusts only for what is in the table" in (tmp_path / "effect.md").read_text(encoding="utf-8")


@pytest.mark.parametrize(
    ("change", "arguments", "message"),
    [
        ({}, {"of": "sight"}, "Did you mean 'site'"),
        ({}, {"of": None}, "Name the treatment"),
        ({"d": 1.0}, {}, "never varies"),
        ({"d": lambda table: table.d.mask(table.index == 4)}, {}, "row 4.*missing='drop'"),
        ({"d": [f"L{place % 30}" for place in range(500)]}, {}, "30 levels"),
        ({"d": pd.date_range("2020-01-01", periods=500)}, {}, "dates or names"),
        ({}, {"reference": 0}, "no reference level"),
        ({}, {"of": "site", "reference": "nort"}, "Did you mean 'north'"),
        ({}, {"of": "site", "groups": "site"}, "cannot also be"),
        ({}, {"constraints": [Exclude(["d"])]}, "cannot be excluded"),
        ({}, {"constraints": [AtMost(["age", "twin"])]}, "only Include and Exclude"),
        ({}, {"constraints": [Exclude(["agee"])]}, "Did you mean 'age'"),
        ({}, {"formula": "y ~ d * age"}, "as it stands"),
        ({}, {"loss": "lms"}, "no intervals of its own"),
    ],
)
def test_bad_input_is_one_clear_error(change, arguments, message):
    with pytest.raises(RegmodelError, match=message):
        effect_of(study().assign(**change), **arguments)


@pytest.mark.parametrize(
    "shape", [lambda table: table.twin * table.noise, lambda table: 2.0 * (table.age > 0.7)], ids=["product", "step"]
)
def test_a_confounder_that_no_curve_follows_is_found_in_the_treatment(shape):
    table, rng = study(rows=3000), np.random.default_rng(1)
    d = shape(table) + 0.5 * rng.normal(size=3000)
    assert effect_of(table.assign(d=d, y=d + 2 * shape(table) + rng.normal(size=3000))).estimate == pytest.approx(
        1, abs=0.1
    )


@pytest.mark.parametrize("groups", [None, "clinic"], ids=["found", "given"])
def test_groups_that_confound_are_adjusted_for(groups):
    table = study(rows=600).assign(clinic=np.arange(600) // 4)
    trait = np.random.default_rng(1).normal(size=150)[table.clinic]
    table = table.assign(d=table.d + trait, y=table.y + 3 * trait)
    effect = effect_of(table, groups=groups, **AS_TYPED)
    within = smf.ols("y ~ d + twin + age + noise + site + C(clinic)", table).fit()
    assert effect.is_within_groups and abs(effect.estimate - within.params.d) < within.bse.d / 2


def test_a_factor_whose_rows_are_alike_clusters_the_errors():
    rng = np.random.default_rng(0)
    walks = rng.normal(size=(2, 20, 40)).cumsum(axis=1).reshape(2, -1)
    table = pd.DataFrame({"d": walks[0], "y": walks[1], "brand": [f"b{row % 40}" for row in range(800)]})
    effect = effect_of(table)
    clustered = smf.ols("y ~ d + brand", table).fit(cov_type="cluster", cov_kwds={"groups": np.arange(800) % 40})
    assert effect.table().std_error["d"] == pytest.approx(clustered.bse.d, rel=0.15) and "brand" in effect.controls
    assert effect_of(table, groups=False).table().std_error["d"] < clustered.bse.d / 2


def test_a_difference_in_differences_says_what_it_assumes():
    table = study().assign(treated=np.arange(500) % 2, after=np.where(np.arange(500) < 250, "before", "after"))
    d = table.treated * (table.after == "after")
    table = table.assign(d=d, y=table.noise + table.treated + 2 * d)[["d", "treated", "after", "y"]]
    effect = effect_of(table)
    assert effect.estimate == pytest.approx(smf.ols("y ~ d + treated + after", table).fit().params.d)
    assert "difference in differences" in effect.cautions[0]


@pytest.mark.parametrize("seed", range(3))
def test_a_year_that_turns_out_to_be_the_time_stays_a_control(seed):
    rng = np.random.default_rng(seed)
    firm, year = np.divmod(np.arange(600), 12)
    d = year / 3 + rng.normal(size=12)[year] + rng.normal(size=50)[firm] + rng.normal(size=600)
    table = pd.DataFrame({"d": d, "firm": firm, "year": year + 2000, "size": rng.normal(size=600)})
    effect = effect_of(table.assign(y=year * table["size"] / 5 + rng.normal(size=50)[firm] + rng.normal(size=600)))
    assert effect.model.rows.time == "year" and {"year", "size"} <= set(effect.controls)


def test_a_level_whose_rows_all_lack_the_target_is_passed_over():
    table = study()
    effect = effect_of(table.assign(y=table.y.mask(table.site == "north")), of="site", missing="drop")
    assert (effect.columns, effect.reference) == (("site[west]",), "south")


def test_a_product_is_adjusted_for_though_the_effects_swallow_one_of_its_columns():
    rng = np.random.default_rng(0)
    firm = np.arange(1000) // 10
    X = pd.DataFrame(
        {
            "size": rng.normal(size=100)[firm],
            "price": rng.normal(size=1000),
            "firm": [f"{own}" if own else "0A" for own in firm],
        }
    )
    X["d"] = X["size"] * X.price + rng.normal(size=1000)
    effect = estimate_effect(X, X["size"] * X.price + rng.normal(size=1000), "d", absorb=pd.Index(["firm"]))
    assert effect.lower < 0 < effect.upper and "size:price" in effect.controls


@pytest.mark.parametrize("arms", [[0, 1], ["control", "drug"]])
def test_a_treatment_alone_gives_the_unadjusted_effect(arms):
    X = pd.DataFrame({"arm": np.resize(arms, 60)})
    y = np.random.default_rng(0).normal(size=60) + np.arange(60) % 2
    effect = estimate_effect(X, y, of="arm")
    assert (effect.controls, effect.estimate) == ((), pytest.approx(y[1::2].mean() - y[::2].mean()))
    two_rows = estimate_effect(X[:2], [30, 60], of="arm", trials=[300, 300])
    assert two_rows.estimate == pytest.approx(60 / 240 / (30 / 270)) and two_rows.p_value < 0.01
