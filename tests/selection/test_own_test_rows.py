"""The test rows that the user chooses."""

import datetime

import numpy as np
import pandas as pd
import pytest
import statsmodels.api as sm

from regmodel import HolisticClassifier, HolisticRegressor, RegmodelError

ROWS = 120
IS_LATE = np.arange(ROWS) >= 90


def table():
    rng = np.random.default_rng(0)
    X = pd.DataFrame(rng.normal(size=(ROWS, 4)), columns=list("abcd"), index=np.arange(ROWS) + 1000)
    return X, 2 * X.a - X.b + rng.normal(size=ROWS)


@pytest.mark.parametrize("selection", ["auto", "cv", "holdout"])
def test_the_test_rows_have_no_say_in_the_choice(selection):
    X, y = table()
    is_test = X.d > 0.5
    fit = HolisticRegressor(selection=selection).fit(X, y, test=is_test)
    spoilt = HolisticRegressor(selection=selection).fit(X, y + 50 * X.c * is_test, test=is_test)
    assert fit.test_index_.equals(X.index[is_test])
    for model, other in zip(fit.models_, spoilt.models_, strict=True):
        assert (model.terms, model.validation_r2) == (other.terms, pytest.approx(other.validation_r2))


def test_the_scores_and_the_confirmation_are_of_those_rows():
    X, y = table()
    model = HolisticRegressor().fit(X, y, test=IS_LATE).models_[0]
    design = sm.add_constant(X[["a", "b"]])
    errors = y[IS_LATE] - sm.OLS(y[~IS_LATE], design[~IS_LATE]).fit().predict(design[IS_LATE])
    assert model.test_r2 == pytest.approx(1 - np.sum(errors**2) / np.sum((y[IS_LATE] - y[~IS_LATE].mean()) ** 2))
    np.testing.assert_allclose(model.table().test_estimate, sm.OLS(y[IS_LATE], design[IS_LATE]).fit().params)
    assert "can be trusted for this model's coefficients" in model.table().attrs["note"]


@pytest.mark.parametrize("words", [(False, True), (0, 1), (0.0, 1.0), ("train", "Test"), ("no", "yes")], ids=str)
def test_a_column_marks_them_and_is_no_predictor(words):
    X, y = table()
    X = X.assign(part=np.array(words)[1 * IS_LATE], a=X.a.mask(X.index == 1003))
    fit = HolisticClassifier(missing="drop").fit(X, y > 0, test="part")
    assert fit.test_index_.equals(X.index[IS_LATE]) and "part" in fit.result_.left_out


DATES = pd.date_range("2020-01-01", periods=ROWS)


@pytest.mark.parametrize(
    ("times", "first"),
    [
        (DATES, "2020-03-31"),
        (DATES, datetime.date(2020, 3, 31)),
        (DATES, np.datetime64("2020-03-30T12:00")),
        (DATES.strftime("%d/%m/%Y"), "2020-03-31"),
        (DATES.strftime("%Y%m%d").astype(int), "31 Mar 2020"),
        (np.arange(ROWS) // 3 + 1950, 1980),
        (np.arange(ROWS) // 3 + 1950, "1979.5"),
        (pd.Categorical.from_codes(np.arange(ROWS) // 15, list("hgfedcba"), ordered=True), "b"),
    ],
    ids=range(8),
)
def test_a_time_starts_them_in_rows_of_any_order(times, first):
    X, y = table()
    X = X.assign(when=times).sample(frac=1, random_state=0)
    fit = HolisticRegressor().fit(X, y[X.index], time="when", test_from=first)
    assert sorted(fit.test_index_) == list(range(1090, 1120)) and fit.models_[0].confirmation.apart


def test_the_one_column_of_dates_is_the_time():
    X, y = table()
    fit = HolisticRegressor().fit(X.assign(day=DATES), y, test_from="2020-03-31")
    assert len(fit.test_index_) == 30 and fit.models_[0].rows.time == "day"


@pytest.mark.parametrize("rows", [{"groups": np.arange(ROWS) // 6}, {"time": True}], ids=["groups", "time"])
def test_test_rows_among_their_like_are_not_trusted(rows):
    X, y = table()
    summary = HolisticRegressor().fit(X, y, test=np.arange(ROWS) % 4 == 1, **rows).summary()
    assert "may repeat the" in summary and "can be trusted" not in summary
    assert "can be trusted" in HolisticRegressor().fit(X, y, test=IS_LATE, **rows).summary()


@pytest.mark.parametrize(
    ("options", "rows", "message"),
    [
        ({}, {"test": np.zeros(ROWS)}, "None of the 120"),
        ({}, {"test": np.ones(ROWS)}, "leaves 0 row"),
        ({}, {"test": np.arange(ROWS) >= 20, "groups": np.arange(ROWS) // 6}, "leaves 4 group"),
        ({}, {"test": np.arange(ROWS)}, "'2' in row 1002"),
        ({}, {"test": [3, 4]}, "2 values"),
        ({}, {"test": np.where(IS_LATE, 1, np.nan)}, "'nan' in row 1000"),
        ({"test_size": 0.2}, {"test": IS_LATE}, "Both test and test_size"),
        ({}, {"test": IS_LATE, "test_from": 3}, "Both test and test_from"),
        ({}, {"test_from": 2020}, "no column of dates"),
        ({}, {"test_from": 2020, "time": False}, "the rows need one"),
        ({}, {"test_from": "2020-01-01", "time": True}, "must be a number"),
        ({}, {"test_from": "soon", "time": DATES}, "no date and no number"),
        ({}, {"test_from": "2030-01-01", "time": DATES}, "None of the 120"),
    ],
)
def test_a_bad_choice_is_one_clear_error(options, rows, message):
    with pytest.raises(RegmodelError, match=message):
        HolisticRegressor(**options).fit(*table(), **rows)


def test_an_index_of_dates_is_the_time():
    X, y = table()
    assert (
        HolisticRegressor().fit(X.set_axis(DATES), y.to_numpy(), test_from="2020-03-31").test_index_.equals(DATES[90:])
    )
