"""Saved models."""

import dataclasses
import json
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from scipy import stats
from scipy.interpolate import CubicSpline

import regmodel
from regmodel import HolisticRegressor, RegmodelError, best_subset
from regmodel.constraints import Include
from regmodel.files import replacing

FORMAT_1 = Path(__file__).with_name("format_1.json")
FORMAT_2 = Path(__file__).with_name("format_2.json")
NEW_ROWS = pd.DataFrame({"dose": [0.0, 2.5], "age": [30.0, 61.0], "site": ["north", "west"]})


def fitted():
    rng = np.random.default_rng(0)
    X = pd.DataFrame({"dose": rng.integers(0, 9, 200) * 1.0, "age": rng.normal(50, 10, 200)})
    X["site"] = rng.choice(["north", "north", "south", "west"], 200)
    y = 3 * np.sqrt(X.dose) + 0.2 * X.age + (X.site == "west") * (2 + 0.3 * (X.age - 50)) + 0.5 * rng.normal(size=200)
    return X, HolisticRegressor(transforms={"dose": "sqrt"}, interactions=[("site", "age")]).fit(
        X, y.rename("response")
    )


def test_a_loaded_model_is_the_same_model(tmp_path):
    X, fit = fitted()
    fit.save(tmp_path / "model.json")
    model, loaded = fit.models_[0], regmodel.load(tmp_path / "model.json")
    assert loaded == model and loaded.summary() == model.summary()
    np.testing.assert_array_equal(loaded.predict(X), fit.predict(X))
    pd.testing.assert_frame_equal(loaded.predict_interval(X), model.predict_interval(X), check_exact=True)


def test_an_infinite_condition_number_and_an_empty_model_survive(tmp_path):
    X, y = pd.DataFrame({"a": [1, 2, 4, 7, 9.0], "b": [2, 4, 8, 14, 18.0]}), [1, 3, 2, 5, 4]
    for model in (best_subset(X, y, 2, constraints=[Include(["a", "b"])]), best_subset(X, y, 0)):
        model.save(tmp_path / "model.json")
        assert regmodel.load(tmp_path / "model.json") == model
        assert model.condition_number == (np.inf if model.size else 1)


@pytest.mark.parametrize("path", [FORMAT_1, FORMAT_2], ids=lambda path: path.stem)
def test_a_file_of_each_format_opens_whole(path):
    model, stored = regmodel.load(path), json.loads(path.read_text())["model"]
    assert model.terms == ("sqrt(dose)", "age", "site", "site:age")
    assert all(
        getattr(model, key) == stored[key] for key in ("status", "rss", "test_r2", "gap", "condition_number", "target")
    )
    assert model.confirmation.n_rows == 50 and "Confirmation on 50 unseen rows" in model.summary()
    assert model.table().estimate.tolist() == [model.intercept, *model.coef] and model.table().lower.isna().all()
    coef, centre = model.coef, model.centres
    dummies = {name: NEW_ROWS.site == name[5:-1] for name in ("site[south]", "site[west]")}
    by_hand = model.intercept + coef["sqrt(dose)"] * np.sqrt(NEW_ROWS.dose) + coef["age"] * NEW_ROWS.age
    for name, dummy in dummies.items():
        by_hand += coef[name] * dummy + coef[f"{name}:age"] * (dummy - centre[name]) * (NEW_ROWS.age - centre["age"])
    np.testing.assert_allclose(model.predict(NEW_ROWS), by_hand)
    np.testing.assert_allclose(by_hand, [6, 3 * 2.5**0.5 + 12.2 + 5.3], atol=0.5)
    assert (np.diff(model.predict_interval(NEW_ROWS)[["lower", "prediction", "upper"]]) > 0.9).all()


def test_format_2_keeps_the_codes_and_the_degrees_of_freedom():
    model = regmodel.load(FORMAT_2)
    with pytest.raises(RegmodelError, match="'age' has 1 missing"):
        model.predict(NEW_ROWS.assign(age=[30, -999]))
    for item in model.confirmation.estimates:
        assert item.upper == pytest.approx(item.coef + stats.t.ppf(0.975, item.freedom) * item.std_error)


def test_format_1_has_no_codes_and_normal_quantiles_and_can_be_saved_again(tmp_path):
    model = regmodel.load(FORMAT_1)
    assert model.named and model.na_values == () and model.confirmation.estimates[0].freedom is None
    model.save(tmp_path / "model.json")
    assert regmodel.load(tmp_path / "model.json") == model


def test_format_1_takes_x0_x1_for_an_arrays_columns(tmp_path):
    text = FORMAT_1.read_text()
    for place, name in enumerate(NEW_ROWS):
        text = text.replace(f'"{name}"', f'"x{place}"')
    (tmp_path / "model.json").write_text(text)
    prediction = regmodel.load(tmp_path / "model.json").predict(NEW_ROWS.set_axis(["x1", "x2", "x3"], axis=1))
    np.testing.assert_array_equal(prediction, regmodel.load(FORMAT_1).predict(NEW_ROWS))


def test_format_1_with_weights_gives_intervals_for_their_average(tmp_path):
    """Weights of 400 multiply the variance and the total weight by 400, and divide the whitener by 20."""
    spread = json.loads(FORMAT_1.read_text())["model"]["spread"]
    spread |= {key: 400 * spread[key] for key in ("variance", "total_weight")}
    (tmp_path / "model.json").write_text(
        damaged(spread=spread | {"whitener": (np.array(spread["whitener"]) / 20).tolist()})
    )
    weighted, plain = (regmodel.load(path).predict_interval(NEW_ROWS) for path in (tmp_path / "model.json", FORMAT_1))
    pd.testing.assert_frame_equal(weighted, plain)


def damaged(**changes):
    document = json.loads(FORMAT_1.read_text())
    return json.dumps(document | {"model": document["model"] | changes})


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (lambda: FORMAT_1.read_text()[:300], "cut short"),
        (lambda: "[1, 2]", "not a saved model"),
        (lambda: FORMAT_1.read_text().replace('"format": 1', '"format": 99'), "format 99.*Upgrade"),
        (lambda: FORMAT_1.read_text().replace('"function": "sqrt"', '"function": "eval"'), "damaged"),
        (lambda: damaged(coefficients=[1.0]), "damaged"),
        (lambda: damaged(intercept="3"), "damaged"),
        (lambda: damaged(recipe=[{"kind": "pickle"}]), "damaged"),
        (lambda: damaged(criterion="hqic"), "criterion 'hqic' is unknown"),
        (lambda: damaged(status="proven"), "status 'proven' is unknown"),
        (lambda: damaged(n_rows=0), "no rows"),
        (lambda: damaged(rss=10**400), "damaged"),
        (lambda: damaged(confirmation=[1]), "damaged"),
    ],
)
def test_a_bad_file_is_one_clear_error(tmp_path, text, message):
    (tmp_path / "model.json").write_text(text())
    with pytest.raises(RegmodelError, match=message):
        regmodel.load(tmp_path / "model.json")


def test_a_model_is_immutable_and_its_dictionary_has_its_attributes():
    model = regmodel.load(FORMAT_1)
    with pytest.raises(dataclasses.FrozenInstanceError):
        model.intercept = 0
    coef = model.coef
    coef[:] = 0
    assert model.coef.all()
    plain = model.to_dict()
    assert (plain["terms"], plain["coef"]) == (list(model.terms), model.coef.to_dict())
    names = "intercept size gamma rss objective status bound gap backend max_correlation condition_number test_r2"
    assert all(plain[name] == getattr(model, name) for name in names.split())


def test_a_failed_write_leaves_the_old_file_and_nothing_else(tmp_path):
    (tmp_path / "model.json").write_text("old")
    with pytest.raises(RegmodelError, match="No space"), replacing(tmp_path / "model.json") as scratch:
        scratch.write_text("half")
        raise OSError(28, "No space left on device")
    assert [path.read_text() for path in tmp_path.iterdir()] == ["old"]


def test_format_3_keeps_curves_filled_gaps_and_the_targets_scale():
    path = FORMAT_1.with_name("format_3.json")
    model, stored = regmodel.load(path), json.loads(path.read_text())["model"]
    assert model.terms == ("poly(dose, 2)", "spline(age)", "missing(age)", "site") and model.unseen == "reference"
    assert model.table().lower.tolist() == [item["lower"] for item in stored["estimates"]]
    rows = pd.DataFrame({"dose": [1.0, 7.0, 4.0], "age": [30.0, 61.0, np.nan], "site": ["north", "west", None]})
    (dose, age, _, _), (_, _, _, *bends, gap, _, west, no_site) = model.recipe, model.coefficients
    x = rows.age.fillna(age.fill)
    by_hand = np.column_stack([rows.dose, (rows.dose - dose.centre) ** 2, x]) @ model.coefficients[:3] + [
        0,
        west,
        gap + no_site,
    ]
    by_hand += model.intercept + CubicSpline(age.knots, [0, *bends, 0], bc_type="natural")(x)
    np.testing.assert_allclose(model.predict(rows), np.exp(by_hand + stored["target_scale"]["shift"]))
    np.testing.assert_allclose(
        by_hand[:2], 0.1 * (rows.dose[:2] - 4) ** 2 + np.sin(rows.age[:2] / 8) + [0, 1], atol=0.2
    )


def test_an_older_least_median_model_gains_its_words(tmp_path):
    (tmp_path / "model.json").write_text(damaged(loss="lms"))
    assert "Median residual (objective)" in regmodel.load(tmp_path / "model.json").summary()


def test_format_4_keeps_a_link_an_offset_and_groups():
    model = regmodel.load(FORMAT_1.with_name("format_4.json"))
    rows = pd.DataFrame({"dose": [1.0, 7.0], "site": ["north", "south"], "log_years": [0.0, 0.7]})
    odds = np.exp(model.intercept + model.coef["dose"] * rows.dose + [0, model.coef["site[south]"]] + rows.log_years)
    np.testing.assert_allclose(model.predict(rows), odds / (1 + odds))
    assert (model.classes, model.rows.groups, model.rows.n_groups) == (("no", "yes"), "clinic", 50)
    assert f"AUC: {model.auc:.3f}" in model.summary() and model.table().test_odds_ratio.notna().all()


def test_format_5_keeps_a_trend_a_season_a_forecast_and_a_guess():
    path = FORMAT_1.with_name("format_5.json")
    model, stored = regmodel.load(path), json.loads(path.read_text())["model"]
    assert model.terms == ("price", "missing(price)", "trend(date)", "season(date)")
    new = pd.DataFrame({"price": [1.0, np.nan], "cost": [0.0, 2.0], "date": ["2030-01-01", "2030-10-01"]})
    (guess,), forecast, coef = stored["guesses"], stored["forecast"], model.coef
    slope = guess["covariance"][0][1] / guess["covariance"][1][1]
    price = np.array([1.0, guess["mean"][0] + slope * (2.0 - guess["mean"][1])])
    quarters = np.array([1, 4])  # since the last of the 80 that were fitted
    expected = model.intercept + coef["price"] * price + coef["trend(date)"] * (39.5 + quarters) / 4
    expected += forecast["error"] * forecast["autocorrelation"] ** quarters
    expected[1] += coef["season(date)[Q4]"] + coef["missing(price)"]
    np.testing.assert_allclose(model.predict(new), expected)


def test_format_6_keeps_merged_levels_and_holds_its_forms():
    model = regmodel.load(FORMAT_1.with_name("format_6.json"))
    assert model.terms == ("log(dose)", "spline(age, 3)", "merge(brand)", "log(dose):age")
    assert set(model.merged_levels["merge(brand)[c, f]"]) == {"c", "f"} and len(model.curve_estimates) == 2
    rows = pd.DataFrame({"dose": [2.0, 2.0, -1.0, 1e-9], "age": 50.0, "brand": ["a", "f", "a", "a"]})
    base, other_group, negative, tiny = model.predict(rows)
    assert other_group - base == pytest.approx(model.coef["merge(brand)[c, f]"]) and negative == tiny


@pytest.mark.parametrize(("old", "new"), [('"dummies": [', '"dummies": [7, '), ('"held": [', '"held": [1, ')])
def test_damaged_forms_are_refused(old, new, tmp_path):
    (tmp_path / "model.json").write_text(FORMAT_1.with_name("format_6.json").read_text().replace(old, new))
    with pytest.raises(RegmodelError, match="damaged"):
        regmodel.load(tmp_path / "model.json")


def test_format_7_keeps_absorbed_effects_and_the_shares_of_its_columns():
    path = FORMAT_1.with_name("format_7.json")
    model, (firms, years) = regmodel.load(path), json.loads(path.read_text())["model"]["absorbed"]
    rows = pd.DataFrame({"price": [0.5, 9.0], "plan": ["basic", "plus"], "firm": ["f0", "f1"], "year": [2020, 2022]})
    expected = model.intercept + model.coef["price"] * rows.price + [0, model.coef["plan[plus]"]]
    expected += np.add(firms["effects"][:2], years["effects"][:3:2])
    with pytest.warns(regmodel.RegmodelWarning, match="far outside"):
        np.testing.assert_allclose(model.predict(rows), expected)
        assert model.evaluate(rows, expected)["drift(price)"] > 1
    assert not model.confirmation.apart


@pytest.mark.parametrize("field", ["effects", "weights", "counts"])
def test_damaged_effects_and_shares_are_refused(field, tmp_path):
    text = FORMAT_1.with_name("format_7.json").read_text()
    (tmp_path / "model.json").write_text(text.replace(f'"{field}": [', f'"{field}": [1, '))
    with pytest.raises(RegmodelError, match="damaged"):
        regmodel.load(tmp_path / "model.json")


def test_format_8_keeps_bins_a_power_an_exposure_and_a_frequency():
    model = regmodel.load(FORMAT_1.with_name("format_8.json"))
    rows = pd.DataFrame({"age": [25.0, 30.0], "years": [0.5, 2.0], "n": [1, 3]})
    expected = np.exp(model.intercept + model.coef.iloc[0] * np.array([1, 0])) * rows.years
    np.testing.assert_allclose(model.predict(rows), expected)
    scores = model.evaluate(rows, [0, expected[1]])
    assert (scores.rows, scores.deviance) == (4, pytest.approx(2 * expected[0] ** 0.7 / 0.7))
    assert "Tweedie model of cost" in model.summary() and "mean_ratio" in model.table()
