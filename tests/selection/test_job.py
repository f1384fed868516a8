"""What a fitted estimator keeps: a result of plain data, and a job that can work on the rows again."""

import pickle
from dataclasses import fields, is_dataclass, replace

import numpy as np
import pandas as pd
import pytest

from regmodel import HolisticClassifier, HolisticRegressor
from regmodel.constraints import Bounds, MaxVIF
from regmodel.design.given import Given
from regmodel.diagnostics.advice import advised
from regmodel.diagnostics.report_data import report_data
from regmodel.model.reporting import Reporting
from regmodel.options import Options
from regmodel.selection import packing
from regmodel.selection.procedure import run_procedure


def table(rows=200):
    rng = np.random.default_rng(0)
    X = pd.DataFrame(rng.normal(5, 1, (rows, 4)), columns=list("abcd"))
    X["g"] = pd.Categorical(rng.choice(list("uvw"), rows))
    y = 2 * X.a - X.b + (X.g == "u") + (X.a - 5) * (X.b - 5) + (X.c - 5) ** 2 + rng.normal(size=rows)
    return X, y.rename("y")


def all_that_it_says(fit):
    return fit.summary(), fit.explain("d"), report_data(fit.result_, fit._job)


FITS = {
    "products and missing values": lambda X, y: HolisticRegressor(interactions=True, missing="impute").fit(
        X.assign(b=X.b.mask(X.index % 17 == 0)), y, sample_weight=1 + X.index % 3
    ),
    "a curve under rules": lambda X, y: HolisticRegressor(
        [Bounds({"a": (0, 1)}), MaxVIF(5)], formula="y ~ a + b + spline(c) + d", test_size=0.25
    ).fit(X.assign(y=y)),
    "a series, backwards": lambda X, y: HolisticRegressor(selection="holdout").fit(
        X, y + 9 * np.sin(X.index / 5), time=-X.index
    ),
    "classes": lambda X, y: HolisticClassifier(prove="none").fit(X, y > 6),
}


@pytest.mark.parametrize("case", FITS)
def test_an_unpickled_estimator_says_and_does_the_same(case):
    fit = FITS[case](*table())
    copy = pickle.loads(pickle.dumps(pickle.loads(pickle.dumps(fit))))
    assert all_that_it_says(copy) == all_that_it_says(fit)
    # Newton's method ends on a last digit that turns on where it started.
    pd.testing.assert_frame_equal(copy.path_, fit.path_, rtol=1e-12)
    assert copy.stability(2).equals(fit.stability(2))


@pytest.mark.parametrize("factors", [0, 10])
def test_a_pickle_is_little_more_than_the_table_even_after_use(factors):
    rng = np.random.default_rng(0)
    X = pd.DataFrame(rng.normal(size=(10_000, 20))).add_prefix("x")
    y = X.x0 + X.x1 + rng.normal(size=len(X))
    X = X.assign(**{f"f{place}": pd.Categorical(rng.choice(list("abcd"), len(X))) for place in range(factors)})
    fit = HolisticRegressor(prove="none").fit(X, y)
    fit.explain("x2")
    assert len(pickle.dumps(fit)) < 1.15 * len(pickle.dumps((X, y)))


def test_predicting_and_summarising_do_not_unpack_the_rows(monkeypatch):
    X, y = table()
    fit = HolisticRegressor(prove="none").fit(X, y)
    copy = pickle.loads(pickle.dumps(fit))
    monkeypatch.delattr(packing.PackedSetups, "unpacked")
    assert (copy.predict(X) == fit.predict(X)).all() and copy.summary() == fit.summary()


def test_the_result_is_plain_data():
    def kinds(value):
        if is_dataclass(value):
            value = [getattr(value, item.name) for item in fields(value)]
        if isinstance(value, dict):
            value = list(value.items())
        if isinstance(value, tuple | list | frozenset):
            return set().union(*map(kinds, value))
        return {"small array" if isinstance(value, np.ndarray) and value.size < 20 else type(value).__name__}

    result = HolisticRegressor(selection="cv", prove="none").fit(*table()).result_
    # A model's intervals are Deferred until they are read.
    assert kinds(result) <= {"str", "int", "float", "float64", "bool", "NoneType", "small array", "Deferred"}


@pytest.mark.parametrize("target", ["a + b", "a + 9 * sin(index / 5)"], ids=["exact", "dependent rows"])
def test_the_advice_changes_only_words(target):
    X, _ = table()
    outcome = run_procedure(Given(X.round(2), X.eval(target).round(2)), Options.checked(test_size=0.25, prove="none"))
    models = advised(outcome).models
    assert models[0].cautions
    for before, after in zip(outcome.models, models, strict=True):
        rows = replace(before.rows, are_doubted=after.rows.are_doubted)
        assert replace(before, cautions=after.cautions, notes=after.notes, rows=rows) == after


def test_only_the_intervals_that_are_shown_are_worked_out(monkeypatch):
    asked, estimates = [], Reporting.estimates

    def counted(self, sample, rows, columns, *others):
        asked.append(tuple(sample.columns[column] for column in columns))
        return estimates(self, sample, rows, columns, *others)

    monkeypatch.setattr(Reporting, "estimates", counted)
    fit = HolisticRegressor(test_size=0.25, prove="none").fit(*table())
    fit.summary()
    report_data(fit.result_, fit._job)
    assert [model.columns in asked for model in fit.models_] == [True, False, False]
