"""Codes for a missing value: the note on those that are not declared, and `na_values`."""

import ast
import io

import numpy as np
import pandas as pd
import pytest
import statsmodels.api as sm

import regmodel
from regmodel import HolisticRegressor, RegmodelError, best_subset, best_subsets, build_model
from regmodel.design.given import Given
from regmodel.design.preparation import prepare
from regmodel.diagnostics.report_data import report_data
from regmodel.options import Options

CODED = np.arange(300) % 25 == 0


def table():
    rng = np.random.default_rng(0)
    X = pd.DataFrame(rng.normal(size=(300, 3)), columns=list("abc"))
    return X, (2 * X.a + X.b + rng.normal(size=300)).rename("y")


def test_the_first_note_names_the_column_the_code_its_count_and_the_remedy():
    X, y = table()
    X.loc[CODED, "a"], X.loc[1, "b"], X["constant"] = -999, np.nan, 1
    fit = HolisticRegressor(missing="drop").fit(X, y)
    for note in (fit.result_.notes[0], best_subset(X, y, 2, missing="drop").notes[0]):
        assert note.startswith("'a' is -999 in 12 rows") and "na_values=[-999]" in note


@pytest.mark.parametrize(
    ("draw", "codes"),
    [
        (lambda rng: rng.integers(1, 6, 300), [98, 99]),
        (lambda rng: rng.integers(0, 2, 300), [-9]),
        (lambda rng: rng.integers(18, 90, 300), [-999, 999]),
        (lambda rng: rng.lognormal(10, 1, 300), [-99]),
        (lambda rng: rng.normal(size=300), [-999.9]),
        (lambda rng: rng.normal(size=300), [-1234]),
        (lambda rng: rng.integers(1980, 2020, 300), [0]),
    ],
)
@pytest.mark.parametrize("dtype", [np.float64, np.float32])
def test_the_notes_own_advice_removes_the_codes_from_a_column_and_from_the_target(draw, codes, dtype):
    values = draw(np.random.default_rng(0)).astype(dtype)
    values[CODED] = np.resize(codes, 12)
    for X, y, name in [(values[:, None], np.arange(300), "x0"), (np.arange(300)[:, None], values, "y")]:
        advised = ast.literal_eval(best_subset(X, y, 1).cautions[0].partition("na_values=")[2].partition(" and")[0])
        for na_values in (advised, {name: codes}):
            assert list(prepare(Given(X, y), Options(na_values=na_values, missing="drop")).table.index) == list(
                np.flatnonzero(~CODED)
            )


def test_ordinary_columns_get_no_note():
    rng = np.random.default_rng(0)
    X = {
        "zeros and a skew": rng.lognormal(8, 2, 500) * (rng.random(500) < 0.3),
        "zeros and a cluster": rng.normal(40, 3, 500) * (rng.random(500) < 0.7),
        "percent": rng.integers(0, 100, 500),
        "top-coded": np.minimum(rng.lognormal(5, 1, 500), 999),
        "price": rng.choice([9.99, 49.99, 99.99], 500),
        "dummy": 99 * (rng.random(500) < 0.1),
        "degrees": rng.integers(-9, 30, 500),
        "heavy tails": rng.standard_cauchy(500),
    }
    assert prepare(Given(pd.DataFrame(X), rng.normal(size=500)), Options()).suspect_codes == ()


def test_declared_codes_are_gaps_in_every_function():
    X, y = table()
    X.loc[CODED, "a"], y[1] = -999, -999
    before, keep = X.copy(), ~CODED & (X.index != 1)
    expected, options = (
        sm.OLS(y[keep], sm.add_constant(X[keep][["a", "b"]])).fit(),
        {"missing": "drop", "na_values": -999},
    )
    fit = HolisticRegressor(test_size=0, **options).fit(X, y)
    for model in (fit.models_[0], best_subset(X, y, 2, **options), best_subsets(X, y, 2, **options)[-1]):
        np.testing.assert_allclose([model.intercept, *model.coef], expected.params)
        assert "na_values" not in " ".join(model.notes)
    assert fit.score(X[~CODED], y[~CODED]) == pytest.approx(expected.rsquared)
    with pytest.raises(RegmodelError, match=r"'a' has 12 missing.*target 'y' has 1"):
        build_model(X, y, 2, na_values=[-999])
    pd.testing.assert_frame_equal(X, before)


def test_a_code_may_be_a_word_a_level_or_one_columns_own():
    X, y = table()
    X["age"] = pd.Series(np.arange(300) % 50, dtype=str).mask(X.index == 0, "refused")
    X["kind"] = pd.Series(np.resize(["p", "q"], 300)).mask(X.index == 1, " refused").astype("category")
    X["grade"] = pd.Series(np.arange(300) % 3 + 1.0).mask(X.index == 2, 9).astype("category")
    sample = prepare(
        Given(X, y), Options(na_values={"age": "refused", "kind": ["refused"], "grade": 9}, missing="drop")
    )
    assert list(sample.table.index) == list(range(3, 300))
    assert sample.columns == ("a", "b", "c", "age", "kind[p]", "grade[2]", "grade[3]")


def test_the_report_gives_the_codes_as_they_can_be_typed():
    fit = HolisticRegressor(na_values={"a": {-999}, "b": np.array([98, 99])}).fit(*table())
    assert report_data(fit.result_, fit._job)["options"]["na_values"] == {"a": [-999], "b": [98, 99]}


@pytest.mark.parametrize(("bad", "message"), [({"aa": 9}, "Did you mean 'a'"), ([[9]], "numbers and words")])
def test_bad_na_values(bad, message):
    with pytest.raises(RegmodelError, match=message):
        best_subset(*table(), na_values=bad)


@pytest.mark.parametrize("arguments", [["fit"], ["subset", "-k", 2]])
def test_a_saved_model_never_takes_a_declared_code_for_a_number(arguments, command, tmp_path):
    X, y = table()
    clean, coded, saved = tmp_path / "clean.csv", tmp_path / "coded.csv", tmp_path / "model.json"
    X.assign(y=y).to_csv(clean, index=False)
    X.loc[CODED, "a"] = -999
    X.assign(y=y).to_csv(coded, index=False)
    assert command(*arguments, clean, "--target", "y", "--na-values", "-999,-998", "--save", saved)[0] == 0
    for rows in (X, X.to_numpy(), X.astype(str)):
        with pytest.raises(RegmodelError, match=r"'a' has 12 missing.*row 0"):
            regmodel.load(saved).predict(rows)
    assert command("predict", saved, coded)[0] == 2
    assert "Dropped 12" in command(*arguments, coded, "--target", "y", "--na-values", "a=-999", "--missing", "drop")[1]


@pytest.mark.parametrize("arguments", [["fit"], ["subset", "-k", 2]])
def test_the_commands_take_a_word_for_a_code_and_leave_coded_rows_blank(arguments, command, tmp_path):
    X, y = table()
    data, saved = tmp_path / "data.csv", tmp_path / "model.json"
    X.assign(a=X.a.astype(object).mask(CODED, "refused"), b=X.b.mask(X.index == 1, -999), y=y).to_csv(data, index=False)
    codes = ["--na-values", "refused,-999", "--missing", "drop"]
    assert "Dropped 13" in command(*arguments, data, "--target", "y", *codes, "--save", saved)[1]
    printed = pd.read_csv(io.StringIO(command("predict", saved, data, "--missing", "blank")[1]))
    assert list(printed.prediction.isna()) == list(CODED | (X.index == 1))
