"""A target that is computed from some columns."""

import shlex

import numpy as np
import pandas as pd
import pytest

from regmodel import HolisticClassifier, HolisticRegressor, best_subset, best_subsets


def table(rows=600):
    return pd.DataFrame(np.random.default_rng(0).normal(50, 10, (rows, 5)), columns=list("abcde"))


def best(X, y, **options):
    return HolisticRegressor(prove="none", **options).fit(X, pd.Series(y, name="y")).models_[0]


STORED = {
    "in full": lambda values: values,
    "in single precision": lambda values: values.astype(np.float32),
    "to 2 decimals": lambda values: values.round(2),
    "to 4 digits": lambda values: values.map(lambda value: float(f"{value:.4g}")),
}


@pytest.mark.parametrize("stored", STORED)
@pytest.mark.parametrize(
    ("formula", "names", "flag"),
    [("a + b", "'a', 'b'", "a,b"), ("1 - c", "'c'", "c"), ("e/3 - d", "'d', 'e'", "d,e")],
)
def test_it_is_the_only_caution_and_nothing_describes_the_round_off(stored, formula, names, flag):
    X = table()
    model = best(STORED[stored](X), STORED[stored](X.eval(formula)), test_size=0.25)
    (note,) = model.notes
    assert model.cautions == (note,)
    assert note.startswith(f"The target 'y' is computed from {names}:") and note.endswith(f"(--drop {flag}).")
    table_of_model = model.table()
    assert table_of_model.estimate.notna().all()
    assert table_of_model[["lower", "upper", "p_value", "test_lower", "test_upper"]].isna().all().all()


@pytest.mark.parametrize(("stored", "noise"), [("in full", 0.001), ("to 2 decimals", 0.02), ("to 4 digits", 0.2)])
def test_noise_beyond_the_last_digit_is_real(stored, noise):
    X = table()
    y = X.a + X.b + np.random.default_rng(1).normal(0, noise, len(X))
    model = best(STORED[stored](X), STORED[stored](y))
    assert model.r2 > 0.999 and "computed" not in "".join(model.notes)
    assert model.table().lower.notna().all()


@pytest.mark.parametrize("length", [0.1, 0.001])
def test_the_difference_of_two_columns_that_the_pair_rule_keeps_apart(length):
    X = table()
    X["b"] = X.a + length * X.b
    model = best(X, X.b - X.a)
    assert not {"a", "b"} <= set(model.terms)
    assert model.cautions[0].startswith("The target 'y' is computed from 'a', 'b':")


def test_a_robust_loss_flags_no_round_off():
    X = table(100).round(3)
    model = best(X, (X.a / 3 + X.b).round(3), loss="lms")
    assert "computed from 'a', 'b'" in model.cautions[0] and model.outliers == ()


def test_a_class_that_is_a_column_under_another_name():
    X = table().assign(a=lambda X: (X.a > 50).astype(int))
    model = HolisticClassifier(prove="none").fit(X, (1 - X.a).rename("y")).models_[0]
    assert model.cautions[0].startswith("The target 'y' is computed from 'a':")


def test_subsets_say_so_at_every_size_and_keep_the_intervals_that_are_real():
    X = table()
    y = X.a + X.b
    for model in (best_subset(X, y, 1), best_subset(X, y, 2), *best_subsets(X, y, 3)):
        (note,) = model.notes
        assert "computed from 'a', 'b':" in note and model.cautions == (note,)
        assert model.table().lower.notna().all() == (model.size == 1)


def test_a_wide_table_that_fits_any_target_is_no_formula():
    rng = np.random.default_rng(0)
    models = best_subsets(rng.normal(size=(8, 10)), rng.normal(size=8))
    assert models[-1].r2 == pytest.approx(1) and not any(model.cautions for model in models)


def test_the_flag_works_as_it_is_printed(command, tmp_path):
    X = table().rename(columns={"a": "net, in $", "b": 'the "tax"'})
    X.assign(gross=X.iloc[:, 0] + X.iloc[:, 1]).to_csv(tmp_path / "bills.csv", index=False)
    caution = best(X, X.iloc[:, 0] + X.iloc[:, 1]).cautions[0]
    flag = shlex.split(caution[caution.index("--drop") : -2])
    _, before, _ = command("fit", tmp_path / "bills.csv", "--target", "gross")
    code, after, _ = command("fit", tmp_path / "bills.csv", "--target", "gross", *flag)
    assert "is computed" in before
    assert code == 0 and "chosen from 3 terms" in after and "is computed" not in after


def by_formula(frame, formula):
    return HolisticRegressor(formula=formula, prove="none").fit(frame).models_[0]


def bodies():
    rng = np.random.default_rng(0)
    return pd.DataFrame({"w": rng.uniform(50, 110, 300), "h": rng.uniform(1.5, 2, 300)})


@pytest.mark.parametrize(("of_parts", "of_ratio"), [(15, 1), (15, 4), (2, 2)])
def test_a_rounded_ratio_in_logs(of_parts, of_ratio):
    frame = bodies().round(of_parts).assign(bmi=bodies().eval("w / h**2").round(of_ratio))
    model = by_formula(frame, "log(bmi) ~ log(w) + log(h)")
    assert "'bmi' is computed from 'w', 'h':" in model.cautions[0] and model.table().lower.isna().all()


def test_noise_beyond_the_last_digit_is_real_in_logs_too():
    frame = bodies()
    frame["bmi"] = (frame.eval("w / h**2") + np.random.default_rng(1).normal(0, 0.1, 300)).round(1)
    assert not by_formula(frame, "log(bmi) ~ log(w) + log(h)").cautions


@pytest.mark.parametrize("stored", STORED)
@pytest.mark.parametrize("function", ["log", "sqrt"])
def test_the_log_of_a_sum_keeps_its_intervals(stored, function):
    model = by_formula(STORED[stored](table().eval("y = a + b")), f"{function}(y) ~ .")
    assert "'y' is computed from 'a', 'b':" in model.cautions[0] and model.table().lower.notna().all()


@pytest.mark.parametrize("rows", [40, 600])
@pytest.mark.parametrize("column", ["y", "a"])
@pytest.mark.parametrize("slip", [1, 1000])
def test_a_row_that_breaks_the_formula_is_named(rows, column, slip):
    frame = table(rows).eval("y = a + b").round(2)
    frame.loc[0, column] += slip
    caution = best_subset(frame.drop(columns="y"), frame.y, 2).cautions[0]
    assert "computed from 'a', 'b':" in caution and "in every row except row 0." in caution


def test_many_rows_may_not_break_it():
    X = table()
    y = X.a + X.b + (X.index % 20 == 0)
    assert not best_subset(X, y, 2).cautions


def test_rare_events_are_no_exceptions():
    X = table(5000).assign(a=lambda X: (X.index < 3).astype(float))
    assert "computed" not in "".join(best_subset(X, X.a + (X.index % 200 == 7), 1).notes)


@pytest.mark.parametrize("formula", ["y ~ spline(x)", "y ~ poly(x, 2)"])
def test_a_curve_through_a_few_whole_numbers_is_no_formula(formula):
    x = np.arange(15.0)
    for seed in range(3):
        y = (100 + 2 * x + 0.1 * x**2 + np.random.default_rng(seed).normal(0, 0.2, 15)).round()
        assert "computed" not in "".join(by_formula(pd.DataFrame({"x": x, "y": y}), formula).notes)


def test_an_exact_fit_has_no_word_on_its_intervals_and_no_plot_of_its_round_off():
    X = table()
    fit = HolisticRegressor(prove="none").fit(X.round(2), (X.a + X.b).round(2))
    assert "intervals" not in fit.summary()
    page = fit._page()
    assert "Normal Q-Q" not in page and "<h3>Leverage" not in page and "as given" not in page


def caution_of(frame, **options):
    model = best_subset(frame.drop(columns="y"), frame.y, 2, **options)
    return "".join(caution for caution in model.cautions if "is computed" in caution)


def with_rare_levels(rows):
    """Rows 0 and 1 have a level each, and rows 2 to 4 share one."""
    return table(rows).round(1).assign(kind=["p", "q", "r", "r", "r", *np.resize(["s", "t"], rows - 5)])


@pytest.mark.parametrize(("rows", "slipped"), [(80, [0]), (80, [0, 1]), (300, [0, 9]), (300, [2, 3])])
def test_rare_levels_that_absorb_mistyped_rows_are_not_named(rows, slipped):
    frame = with_rare_levels(rows).eval("y = 100 - a")
    frame.loc[slipped, "y"] += 5
    caution = caution_of(frame)
    named = ", ".join(f"row {row}" for row in slipped)
    assert "computed from 'a':" in caution and f"in every row except {named}." in caution


def test_a_rare_level_that_absorbs_round_off_is_not_named():
    frame = with_rare_levels(80).eval("y = 100 - a")
    frame.loc[[2, 3], "a"] += 0.05
    assert "computed from 'a':" in caution_of(frame)


def test_a_rare_part_of_the_formula_is_named():
    frame = table().assign(b=lambda X: X.b * (X.index < 3)).eval("y = a - b")
    caution = caution_of(frame)
    assert "computed from 'a', 'b':" in caution and "except" not in caution


@pytest.mark.parametrize("column", ["y", "a"])
@pytest.mark.parametrize("rows", [200, 300, 1000])
def test_one_row_in_100_may_be_mistyped_and_no_more(column, rows):
    for seed in range(5):
        frame = table(rows).round(1).eval("y = a + b")
        *slipped, one_more = np.random.default_rng(seed).choice(rows, rows // 100 + 1, replace=False)
        frame.loc[slipped, column] *= 10
        caution = caution_of(frame)
        assert "computed from 'a', 'b':" in caution and f"except row {min(slipped)}," in caution
        frame.loc[one_more, column] *= 10
        assert not caution_of(frame)


@pytest.mark.parametrize("missing", [1, 6, 150])
def test_rows_with_a_filled_in_value_do_not_count(missing):
    frame = table(300).round(1).eval("y = a + b")
    frame.loc[: missing - 1, "a"] = np.nan
    frame.loc[280:, "c"] = np.nan
    frame.loc[290, "y"] += 30
    model = best(frame.drop(columns="y"), frame.y, missing="impute")
    assert "computed from 'a', 'b':" in model.cautions[0]
    assert "where the formula has no missing value except row 290." in model.cautions[0]


def test_filled_in_values_leave_real_residuals_unless_the_formula_covers_them():
    X = table(300)
    y = X.a + X.b
    X.loc[:29, "a"] = np.nan
    model = best(X, y, missing="impute")
    assert "has no missing value." in model.cautions[0] and model.table().lower.notna().all()
    model = best(X, X.a.fillna(0) + X.b, missing="impute")
    assert "but for round-off." in model.cautions[0] and model.table().lower.isna().all()


def test_missing_values_of_another_column_excuse_no_row():
    X = table(300)
    y = X.a + X.b + X.d * (X.index < 30) * np.resize([1, -1], 300)
    X.loc[:29, "c"] = np.nan
    assert "is computed" not in "".join(best(X, y, missing="impute").cautions)


@pytest.mark.parametrize(("noise", "is_computed"), [(0, True), (0.01, False)])
def test_a_column_that_is_the_log_of_the_target_is_named(noise, is_computed):
    X = table()
    y = np.exp(X.a / 20 + np.random.default_rng(1).normal(0, noise, len(X)))
    cautions = best(X.assign(a=(X.a / 20).round(4)), y.round(3)).cautions
    assert any(text.startswith("The target 'y' is computed from 'a':") for text in cautions) is is_computed
