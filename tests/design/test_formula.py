"""Formulas."""

import json

import numpy as np
import pandas as pd
import pytest
import statsmodels.formula.api as smf
from sklearn.model_selection import cross_val_score

import regmodel
from regmodel import HolisticRegressor, RegmodelError, best_subset
from regmodel.constraints import Exclude, Include
from regmodel.design.given import Given
from regmodel.design.preparation import prepare
from regmodel.options import Options


@pytest.fixture
def frame():
    rng = np.random.default_rng(0)
    table = pd.DataFrame({"a": rng.uniform(1, 9, 200), "b": rng.normal(3, 1, 200), "c": rng.normal(size=200)})
    table = table.assign(f=rng.choice(list("ppqr"), 200), zip=rng.choice([10027, 10027, 2139, 94110], 200))
    signal = 0.2 * table.a + 0.3 * table.b * (table.f == "q") + 0.5 * (table.zip == 2139)
    return table.assign(y=np.exp(signal + 0.3 * rng.normal(size=200)))


def candidates(formula, table, **options):
    return prepare(Given(table, None), Options(formula=formula, **options)).term_names


def whole(formula, table, weights=None):
    """The model that holds every candidate."""
    names = candidates(formula, table)
    return best_subset(table, k=99, constraints=[Include(names)], formula=formula, sample_weight=weights)


@pytest.mark.parametrize(
    ("formula", "expected"),
    [
        ("y ~ .", "a b c f zip"),
        ("y ~ . - zip - c + log(a)", "a log(a) b f"),
        ("y ~ a*b - b + b:a + a:a", "a a:b"),
        ("y ~ (a + b):f + poly(c, 1)", "c a:f b:f"),
        ("y ~ (. - f - zip - c)*c", "a b c a:c b:c"),
        ("log(y) ~ . + C(zip) - zip + spline(a) - f", "a spline(a) b c zip"),
    ],
)
def test_the_right_side_lists_the_candidates(frame, formula, expected):
    assert candidates(formula, frame) == tuple(expected.split())


@pytest.mark.parametrize(
    ("ours", "theirs"),
    [
        ("a + f + C(zip)", None),
        ("a*b", None),
        ("a:b + c", None),
        ("a + a:b", None),
        ("f*b", None),
        ("f + f:b", None),
        ("b:f", None),
        ("f*C(zip)", None),
        ("a*b*f", None),
        ("a + b + a:b:c", None),
        ("f*a - 1", None),
        ("0 + a*b", None),
        ("b + (a - 1)", "b + a - 1"),  # as in R; statsmodels would keep the intercept
        ("b + (0 + f)", "0 + b + f"),
        ("a - 1 + (b + 1)", None),
        ("a - 1 - (b - 1)", "a"),
        ("(a - 1)*b", "a*b - 1"),
        ("log(a) + sqrt(zip):c", "np.log(a) + np.sqrt(zip):c"),
        ("poly(a, 3) + poly(b, degree=2)*f", "a + I(a**2) + I(a**3) + (b + I(b**2))*f"),
    ],
)
def test_the_whole_model_predicts_as_statsmodels(frame, ours, theirs):
    expected = smf.ols(f"y ~ {theirs or ours}", frame).fit()
    model = whole(f"y ~ {ours}", frame)
    np.testing.assert_allclose(model.predict(frame), expected.fittedvalues, atol=1e-7)
    assert model.size + model.fit_intercept == expected.df_model + expected.k_constant


@pytest.mark.parametrize("right", ["b + a:1", "(1 + a):b", "b:(a + 1 - c)"])
def test_the_intercept_cannot_be_multiplied(frame, right):
    with pytest.raises(RegmodelError, match="A 0 or a 1 cannot be multiplied"):
        candidates(f"y ~ {right}", frame)


def test_a_reference_level_gives_statsmodels_coefficients(frame):
    expected = smf.ols("y ~ C(f, Treatment('r')) + C(zip, Treatment(94110))", frame).fit().params
    for ref in ("'94110'", "94110"):
        model = whole(f'y ~ C(f, ref="r") + C(zip, ref={ref})', frame)
        assert model.columns == ("f[p]", "f[q]", "zip[2139]", "zip[10027]")
        np.testing.assert_allclose([model.intercept, *model.coef], expected)


def test_any_name_can_be_quoted(frame):
    table = frame.rename(columns={"y": "sale price", "a": "yield", "b": "area (m²) + x", "c": "Sepal.Length"})
    formula = 'log(`sale price`) ~ log(yield) + `area (m²) + x` + poly(Q("Sepal.Length"), 2) + spline(Sepal.Length)'
    assert candidates(formula, table) == (
        "log(yield)",
        "area (m²) + x",
        "poly(Sepal.Length, 2)",
        "spline(Sepal.Length)",
    )


@pytest.mark.parametrize(("function", "inverse"), [("log", np.exp), ("sqrt", np.square)])
def test_a_transformed_target_is_predicted_in_its_own_units(frame, function, inverse, tmp_path):
    weights = 1.0 + np.arange(200) % 3
    expected = smf.wls(f"np.{function}(y) ~ a + f", frame, weights=weights).fit()
    whole(f"{function}(y) ~ a + f", frame, weights).save(tmp_path / "model.json")
    model = regmodel.load(tmp_path / "model.json")
    smeared = np.average(inverse(np.add.outer(expected.fittedvalues.to_numpy(), expected.resid.to_numpy())), 1, weights)
    ends = expected.get_prediction(weights=2.0).conf_int(obs=True)
    found = model.predict_interval(frame.drop(columns="y"), sample_weight=2)
    np.testing.assert_allclose(
        found, np.column_stack([smeared, inverse(np.maximum(ends, 0) if function == "sqrt" else ends)])
    )
    assert (model.rss, model.r2) == pytest.approx((expected.ssr, expected.rsquared)) and model.target == "y"
    np.testing.assert_array_equal(model.predict(frame), found.prediction)


def test_a_fit_chooses_among_the_candidates_and_minds_no_other_column(frame):
    table = frame.assign(notes=[[1]] * 200, c=np.nan, id=np.arange(200) % 7)
    fit = HolisticRegressor([Exclude(["c"])], formula="log(y) ~ a + log(a) + b*f + C(zip) + id").fit(table)
    assert fit.models_[0].terms == ("a", "b", "f", "zip", "b:f") and "Linear model of log(y)" in fit.summary()
    assert fit.score(table) == fit.score(table, table.y) > 0.7 and "not on the right side" in fit.explain("c")


def test_the_target_may_come_as_y_so_that_scikit_learn_can_score_it(frame):
    estimator, X = HolisticRegressor(formula="log(y) ~ . + C(zip) + b:f"), frame.drop(columns="y")
    assert estimator.fit(X, frame.y).models_[0].coefficients == estimator.fit(frame).models_[0].coefficients
    assert cross_val_score(estimator, frame, frame.y, cv=2).min() > 0.6
    with pytest.raises(RegmodelError, match="y has other values"):
        estimator.fit(frame, frame.a)


@pytest.mark.parametrize(
    ("formula", "message"),
    [
        ("y ~ I(a**2)", r"'I\(a\*\*2\)' cannot be used"),
        ("y ~ exp(a)", r"'exp\(a\)' cannot be used"),
        ("y ~ log(a + 1)", r"'log\(a \+ 1\)' cannot be used"),
        ("y ~ a + offset(b)", r"no offset\(b\). Give it to the fit as offset"),
        ("y ~ poly(a, 9)", "degree is at most 5"),
        ("y ~ (a + b)^2", r"operator \^ cannot"),
        ("y ~ a/b", "operator / cannot"),
        ("y ~ a + (1 | f)", r"operator \| cannot|cannot be read"),
        ("y ~ a + 2", "2 cannot be used"),
        ("y ~ a b", "cannot be read: Missing operator"),
        ("y ~ aa", "no column named 'aa'. Did you mean 'a'"),
        ("y ~ . - zipp", "Did you mean 'zip'"),
        ("yy ~ a", "Did you mean 'y'"),
        ("y + a ~ b", "left side of a formula is one column"),
        ("y ~ log(y)", "on both sides"),
        ("y ~ log(c)", "No log can be taken of 'c': it is undefined"),
        ("y ~ spline(f)", "No spline can be taken of 'f': it is not numeric"),
        ("y ~ C(f, ref='z')", "no level of 'f' named 'z'"),
        ("y ~ a*log(a)", "two forms of one column"),
        ("y ~ " + "a:" * 1500 + "a", "nested too deeply"),
        ("y ~ a*b*c*f*zip", "more than 4 columns"),
        ("log(c) ~ a", r"log\(c\) is not defined for \d+ row"),
        ("a + b", "text with a ~"),
        (3, "text with a ~"),
    ],
    ids=lambda value: str(value)[:30],
)
def test_anything_else_is_refused_by_name(frame, formula, message):
    with pytest.raises(RegmodelError, match=message):
        HolisticRegressor(formula=formula).fit(frame)


def test_nothing_in_a_formula_is_run(frame, tmp_path):
    call = f"open({str(tmp_path / 'made')!r}, 'w')"
    for formula in (f"y ~ {call}", f"y ~ {{{call}}}", f"y ~ log({call})", f"y ~ C(f, ref={call})", f"{call} ~ a"):
        with pytest.raises(RegmodelError):
            best_subset(frame, formula=formula)
    assert not list(tmp_path.iterdir())


def test_too_many_products_are_refused_before_they_are_made():
    with pytest.raises(RegmodelError, match="more than 10,000 products"):
        best_subset(pd.DataFrame(np.zeros((3, 3000))).add_prefix("x"), formula="x0 ~ .*.")


def test_the_flag_gives_the_same_model_and_predict_replays_it(frame, command, tmp_path):
    data, saved, formula = tmp_path / "data.csv", tmp_path / "model.json", "log(y) ~ a + b*f + C(zip, ref='2139')"
    frame.to_csv(data, index=False)
    code, out, _ = command("fit", data, "--formula", formula, "--save", saved, "--json")
    fit = HolisticRegressor(formula=formula).fit(frame)
    assert code == 0 and json.loads(out)["models"][0]["coef"] == pytest.approx(fit.models_[0].coef.to_dict())
    assert list(map(float, command("predict", saved, data)[1].split()[1:])) == pytest.approx(fit.predict(frame))
    assert "Leave --target out" in command("subset", data, "-k", 1, "--formula", formula, "--target", "a")[2]


@pytest.mark.filterwarnings("ignore:The design matrix is rank-deficient")
@pytest.mark.parametrize("formula", ["f:C(zip)", "f:a + C(zip):a", "f*C(zip) + c"])
def test_a_product_of_factors_has_full_rank_even_where_a_pair_of_levels_has_no_rows(frame, formula):
    table = frame[(frame.f != "r") | (frame.zip != 2139)]
    model, expected = whole(f"y ~ {formula}", table), smf.ols(f"y ~ {formula}", table).fit()
    np.testing.assert_allclose(model.predict(table), expected.fittedvalues, atol=1e-7)
    assert model.size == expected.df_model and model.condition_number < 30 and model.table().lower.notna().all()


def test_a_product_with_a_factor_of_one_level_is_left_out(frame):
    model = best_subset(frame.assign(f="same"), formula="y ~ f*a")
    assert model.terms == ("a",) and "Left out 'f', 'f:a'" in model.notes[0]


@pytest.mark.parametrize(
    "options",
    [
        {"formula": "y ~ poly(a, 2) + a*b"},
        {"formula": "y ~ poly(a, 2) + b + a:b"},
        {"formula": "y ~ a + b", "transforms": "quadratic", "interactions": [("a", "b")]},
    ],
)
def test_a_curve_can_be_the_parent_of_a_product(frame, options):
    table = frame.assign(y=2 * frame.a * frame.b + (frame.a - 5) ** 2 + 0.1 * frame.c)
    model = HolisticRegressor(**options).fit(table).models_[0]
    assert model.terms[1:] == ("b", "a:b") and model.size == 4 and model.r2 > 0.9999


def test_a_whole_number_is_one_level_however_a_file_spells_it(frame, command, tmp_path):
    data, saved = tmp_path / "data.csv", tmp_path / "model.json"
    frame.astype({"zip": float}).to_csv(data, index=False)
    for flags in ([], ["--categorical", "zip"]):
        assert command("subset", data, "--formula", "y ~ C(zip, ref=2139)", "--save", saved, "-k", 2, *flags)[0] == 0
        printed = list(map(float, command("predict", saved, data)[1].split()[1:]))
        np.testing.assert_allclose(
            [printed, regmodel.load(saved).predict(frame)], [frame.groupby("zip").y.transform("mean")] * 2
        )
