"""However a database stores a value, the SQL reads it as `predict` does, or gives NULL."""

import sqlite3
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest

from regmodel import full_model


def fitted(values, formula="y ~ x", **options):
    X = pd.DataFrame({"x": list(values) * 12})
    return full_model(X.assign(y=1 + np.random.default_rng(0).random(len(X))), formula=formula, **options)


def rows(values):
    return pd.DataFrame({"x": pd.Series(values, dtype=object)})


@pytest.mark.parametrize("kind", ["smallint", "integer", "numeric(9, 2)", "real", "text"])
def test_whole_numbers_are_not_divided_or_multiplied_as_integers(database, kind):
    values = [1, 7, 50, 333, 2000, 30_000]
    for formula in ("y ~ spline(x, 3)", "y ~ poly(x, 3)"):
        database.check(fitted(values, formula), rows(values), {"x": kind})


def test_single_precision_is_widened_before_any_arithmetic(database):
    model = fitted([0.1, 1.7, 3.3, 9.9], "y ~ poly(x, 2)", missing="impute", na_values=-999.9)
    database.check(model, pd.DataFrame({"x": np.float32([0.1, 1234.567, -999.9])}))


@pytest.mark.parametrize("missing", ["error", "impute"])
def test_a_stored_nan_is_missing(database, missing):
    model = fitted([1.0, 2.0, 4.0], missing=missing)
    database.check(model, rows([1.0, np.nan]), {"x": "double precision"}, stored=rows([1.0, "NaN"]))


@pytest.mark.parametrize("formula", ["y ~ poly(x, 5)", "y ~ log(x)", "y ~ sqrt(x)", "log(y) ~ x"])
def test_an_extreme_number_does_not_end_the_query(database, formula):
    model = fitted(np.arange(1.0, 9), formula)
    database.check(model, pd.DataFrame({"x": [5e-324, 1e-200, 1e3]}))
    assert np.isnan(database.values(model.to_sql(database.dialect), pd.DataFrame({"x": [1e300, -1e300]}))).all()


def test_a_target_that_would_overflow_is_null(database):
    model = replace(fitted([1.0, 2.0, 4.0], "log(y) ~ x"), coefficients=(1.0,))
    found = database.values(model.to_sql(database.dialect), pd.DataFrame({"x": [1e4, -1e4]}))
    assert np.isnan(found[0]) and 0 <= found[1] < 1e-290


@pytest.mark.parametrize("unit", [1e-40, 1e40])
def test_a_column_in_any_unit(database, unit):
    values = np.arange(1.0, 9) * unit
    database.check(fitted(values, "y ~ spline(x)"), pd.DataFrame({"x": values * 1.3}))


def test_a_word_that_is_a_code_among_numbers(database):
    model = fitted([1.0, 2.0, 4.0, "won't say"], missing="impute", na_values=["won't say", 99])
    assert np.isfinite(database.check(model, rows(["2.5", "won't say", "99.0", None]))).all()


@pytest.mark.parametrize("missing", ["error", "impute"])
@pytest.mark.parametrize("kind", ["text", "real", "blob"])
def test_sqlite_does_not_read_a_word_as_0(sqlite, missing, kind):
    model = fitted([1.0, 2.0, 4.0], missing=missing)
    sqlite.check(model, rows(["2.5", " 3 ", "", "NA", "many", "12 kg", "1,5"]), {"x": kind})


def test_sqlite_does_not_read_an_absent_column_as_text(sqlite):
    with pytest.raises(sqlite3.OperationalError, match="no such column: x"):
        sqlite.values(replace(fitted("abc"), unseen="reference").to_sql("sqlite"), pd.DataFrame({"other": [1]}))


@pytest.mark.parametrize("unseen", ["error", "reference"])
@pytest.mark.parametrize(
    ("levels", "new", "kinds"),
    [
        ([1, 2, 10], [1, 2, 10, 100, None], ["integer", "numeric(9, 2)", "double precision", "text"]),
        ([0.1, 2.5, -3, 1e-5], [0.1, 2.5, -3, 1e-5, 7], ["real", "numeric(9, 6)", "double precision"]),
        ([1 / 3, 0.1 + 0.2, 1e15], [1 / 3, 0.1 + 0.2, 0.3, 1e15], ["double precision"]),
        ([1, 2, 10], ["2.0", " 10", "02", "two", ""], ["text"]),
        (["01", "1", "001"], ["01", "1", "001", "1.0", "0001"], ["text"]),
        (["4", "5.0", "other"], ["4", "4.0", "5", "other", "other.0", "Other"], ["text"]),
        ([2**60, 2**60 + 1, 5], [2**60, 2**60 + 1, 2**60 + 2], ["bigint"]),
        ([True, False], [True, False, None], ["boolean", "text"]),
        ([True, False], [1, 0, 2], ["integer", "real"]),
        ([0, 1], [True, False], ["boolean"]),
    ],
)
def test_levels_that_are_numbers_or_truths(database, levels, new, kinds, unseen):
    model = replace(
        fitted(pd.Series(levels, dtype=object).astype(str if 2**60 in levels else object), "y ~ C(x)"), unseen=unseen
    )
    for kind in kinds:
        database.check(model, rows(new), {"x": kind})


def test_truths_with_a_level_for_missing_values(database):
    model = fitted([True, False, None], missing="impute")
    assert model.size == 2
    assert len(set(database.check(model, rows([True, False, None]), {"x": "boolean"}))) == 3


def test_a_date_in_another_form_is_null(sqlite):
    X = pd.DataFrame({"x": np.random.default_rng(0).normal(size=60), "day": pd.date_range("2020-01-01", periods=60)})
    model = full_model(X, X.x**3 + np.arange(60), time="day")
    new = pd.DataFrame({"x": 0.0, "day": ["2020-02-01", "2/1/2020", "2020.25", "2020-13-45"]})
    assert np.isnan(sqlite.values(model.to_sql("sqlite"), new)).tolist() == [False, True, True, True]
