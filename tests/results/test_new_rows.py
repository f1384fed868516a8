"""How the columns of new rows are matched with the fit's."""

import io

import numpy as np
import pandas as pd
import pytest
import statsmodels.api as sm

import regmodel
from regmodel import HolisticRegressor, RegmodelError, RegmodelWarning, best_subset

VALUES = np.random.default_rng(0).normal(size=(50, 4))
Y = VALUES[:, 1] + 2 * VALUES[:, 2]


def frame(names):
    return pd.DataFrame(VALUES[:, : len(names.split())], columns=names.split())


@pytest.fixture
def on_array(tmp_path):
    best_subset(VALUES, Y, 2).save(tmp_path / "model.json")
    return regmodel.load(tmp_path / "model.json")


@pytest.mark.parametrize("names", ["x1 x2 x3 x4", "a b c d", "x0 x1 x2 x3", "x0 age x2 x7"])
def test_a_fit_on_an_array_matches_a_whole_table_by_position(on_array, names):
    np.testing.assert_allclose(on_array.predict(frame(names)), Y)


def test_a_fit_on_an_array_answers_to_its_own_names(on_array):
    own = frame("x0 x1 x2 x3")
    for rows in (own[["x2", "x1"]], own.assign(id=1)):
        np.testing.assert_allclose(on_array.predict(rows), Y)


@pytest.mark.parametrize("names", ["x1 x0 x2 x3", "x1 x2 x3 age", "x2 x3 x4 x5"])
def test_names_that_contradict_the_positions_are_refused(on_array, names):
    with pytest.raises(RegmodelError, match="fitted on an array"):
        on_array.predict(frame(names))


def test_another_width_is_refused(on_array):
    with pytest.raises(RegmodelError, match="5 features"):
        on_array.predict(frame("x1 x2 x3 x4").assign(x5=0))


def test_real_names_that_look_like_an_arrays_are_matched_by_name():
    X = frame("x0 x1 x2 x3")
    model = best_subset(X, Y, 2)
    np.testing.assert_allclose(model.predict(X.drop(columns="x0").assign(x4=0)), Y)
    np.testing.assert_allclose(model.predict(X.iloc[:, ::-1]), Y)


SPELLINGS = [(False, True), (0, 1), (0.0, 1.0), ("FALSE", "TRUE"), ("0", "1")]


@pytest.mark.parametrize("fitted", [(False, True), ("false", "true"), ("0", "1")])
def test_true_and_false_may_be_spelt_another_way(fitted):
    truth = (VALUES[:, 0] > 0) * 1
    model = best_subset(pd.DataFrame({"flag": np.array(fitted)[truth]}), 3.0 * truth, 1)
    for spelling in SPELLINGS:
        np.testing.assert_allclose(model.predict(pd.DataFrame({"flag": spelling})), [0, 3], atol=1e-12)
        np.testing.assert_allclose(model.predict(np.array(spelling)[:, None]), [0, 3], atol=1e-12)
    for values, message in [([1, 2], "level '2' in row 1"), ([1, None], r"1 missing.*row 1")]:
        with pytest.raises(RegmodelError, match=message):
            model.predict(pd.DataFrame({"flag": values}))


@pytest.mark.parametrize("names", ["x1 x2 x3 x4", "x0 x1 x2 x3", "a b c d"])
def test_the_command_matches_a_file_with_a_fit_on_an_array_by_position(on_array, names, command, tmp_path):
    frame(names).to_csv(tmp_path / "rows.csv", index=False)
    printed = command("predict", tmp_path / "model.json", tmp_path / "rows.csv")[1]
    np.testing.assert_allclose(np.array(printed.split()[1:], float), Y)


def test_the_command_takes_the_new_rows_weights(command, tmp_path):
    rng = np.random.default_rng(0)
    table = pd.DataFrame({"a": rng.normal(size=40), "w": rng.uniform(500, 3000, 40)})
    y = 2 * table.a + rng.normal(size=40) / np.sqrt(table.w)
    best_subset(table[["a"]], y, 1, sample_weight=table.w).save(tmp_path / "weighted.json")
    table.to_csv(tmp_path / "rows.csv", index=False)
    arguments = "predict", tmp_path / "weighted.json", tmp_path / "rows.csv", "--weights", "w"
    printed = pd.read_csv(io.StringIO(command(*arguments, "--intervals")[1]))
    A = sm.add_constant(table.a)
    expected = sm.WLS(y, A, table.w).fit().get_prediction(A, weights=table.w).conf_int(obs=True)
    np.testing.assert_allclose(printed[["lower", "upper"]], expected)
    assert "Add --intervals" in command(*arguments)[2]


@pytest.fixture
def sites():
    rng = np.random.default_rng(0)
    X = pd.DataFrame({"dose": rng.uniform(0, 10, 90), "site": rng.choice(["north", "north", "south"], 90)})
    new = pd.DataFrame({"dose": [1.0, 2.0, 3.0], "site": ["south", "east", "west"]})
    return X, (X.dose * (1 + (X.site == "south")) + rng.normal(size=90)).rename("y"), new


@pytest.mark.parametrize("options", [{}, {"fit_intercept": False}, {"interactions": [("dose", "site")]}])
def test_an_unseen_level_is_an_error_the_reference_or_a_blank(sites, options):
    X, y, new = sites
    fit = HolisticRegressor(**options).fit(X, y)
    expected = fit.predict(new.assign(site=["south", "north", "north"]))
    with pytest.raises(RegmodelError, match=r"level 'east' in row 1.*unseen \(--unseen\)"):
        fit.predict(new)
    with pytest.warns(RegmodelWarning, match="2 of 3 rows have a level of 'site'.*reference level"):
        np.testing.assert_array_equal(fit.set_params(unseen="reference").predict(new), expected)
    with pytest.warns(RegmodelWarning, match="2 of 3 rows.*got no prediction"):
        blank = fit.models_[0].predict_interval(new, unseen="blank")
    assert blank.prediction[0] == expected[0] and blank[1:].isna().all(axis=None)


def test_rows_far_outside_the_fitted_range_are_counted(sites, recwarn):
    X, y, _ = sites
    model = best_subset(X, y, 2)
    model.predict(X.assign(dose=X.dose * 1.3 - 1))
    assert not recwarn
    with pytest.warns(RegmodelWarning, match="2 of 3 rows lie far outside.*row 1 has dose = 16, where the fit saw 0.0"):
        model.predict(X[:3].assign(dose=[5, 16, -6]))


def test_the_command_takes_the_fits_choice_or_its_own_flag(sites, command, tmp_path):
    (X, y, new), saved, rows = sites, tmp_path / "model.json", tmp_path / "new.csv"
    HolisticRegressor(unseen="blank").fit(X, y).save(saved)
    new.assign(dose=[99, 2, 3]).to_csv(rows, index=False)
    code, out, err = command("predict", saved, rows, "--keep", "site")
    assert (code, out.split()[2:]) == (0, ["east,", "west,"]) and "2 of 3 rows have" in err and "1 of 3 rows lie" in err
    assert all(map(float, command("predict", saved, rows, "--unseen", "reference")[1].split()[1:]))
    assert [command("predict", saved, rows, "--unseen", word)[0] for word in ("error", "skip")] == [2, 2]
