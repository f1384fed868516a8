"""What must hold of any table and any rules. tests/conftest.py seeds the examples."""

import numpy as np
import pandas as pd
import pytest
from hypothesis import assume, given, settings
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays

import regmodel
from regmodel import HolisticRegressor, InfeasibleError, best_subset
from tests.oracles import (
    BACKENDS,
    GENERAL,
    ON_COEFFICIENTS,
    ON_TERMS,
    best_objective,
    best_rss,
    obeys,
    random_rule,
    random_table,
)

SEEDS = st.integers(0, 2**32 - 1)
SIZES = st.integers(1, 4)
GAMMAS = st.sampled_from([0, 0.001, 0.05])
UNITS = st.builds(lambda sign, power: sign * 10.0**power, st.sampled_from([1, -1]), st.integers(-8, 8))
SHIFTS = st.integers(-1000, 1000)


def tables(factors=2, dependent=False):
    """Six terms, a to f. Without dependent columns the optimum is unique."""
    return st.builds(
        random_table,
        SEEDS,
        terms=st.just(6),
        rows=st.integers(30, 60),
        factors=st.integers(0, factors),
        dependent=st.booleans() if dependent else st.just(False),
    )


@st.composite
def ruled_tables(draw, kinds, most, **options):
    X, y = draw(tables(**options))
    rng = np.random.default_rng(draw(SEEDS))
    return X, y, [random_rule(kind, rng, X) for kind in draw(st.lists(st.sampled_from(kinds), max_size=most))]


def assert_equals_enumeration(X, y, rules, k, gamma, backend):
    expected = best_objective(X, y, k, gamma, rules)
    if expected is None:
        with pytest.raises(InfeasibleError):
            best_subset(X, y, k, gamma, rules, backend)
        return
    model = best_subset(X, y, k, gamma, rules, backend)
    assert (model.status, model.objective) == ("optimal", pytest.approx(expected, rel=1e-6))
    assert model.size <= k and obeys(model, X, rules)


@given(ruled_tables(ON_TERMS, 4, dependent=True), SIZES, GAMMAS, st.sampled_from(BACKENDS))
def test_under_rules_on_terms_a_backend_equals_enumeration(job, k, gamma, backend):
    assert_equals_enumeration(*job, k, gamma, backend)


@given(ruled_tables(ON_COEFFICIENTS, 2, factors=0, dependent=True), st.integers(1, 2), GAMMAS, st.sampled_from(GENERAL))
def test_under_rules_on_coefficients_a_backend_equals_enumeration(job, k, gamma, backend):
    assert_equals_enumeration(*job, k, gamma, backend)


@settings(max_examples=100)
@given(
    arrays(int, st.tuples(st.integers(4, 9), st.integers(2, 7)), elements=st.integers(-2, 2), fill=st.nothing()), SIZES
)
def test_a_tiny_table_full_of_ties_and_copies_equals_enumeration(values, k):
    X, y = pd.DataFrame(values[:, 1:]).add_prefix("x"), values[:, 0]
    assume(np.ptp(y))
    model = best_subset(X, y, k)
    assert (model.status, model.rss) == ("optimal", pytest.approx(best_rss(X.loc[:, X.nunique() > 1], y, k), abs=1e-9))
    assert np.sum((y - model.predict(X)) ** 2) == pytest.approx(model.rss, abs=1e-9)


@given(tables(factors=0), SIZES, GAMMAS, arrays(float, 7, elements=UNITS), arrays(float, 7, elements=SHIFTS))
def test_units_and_shifts_only_rescale_the_coefficients(table, k, gamma, units, shifts):
    X, y = table
    plain = best_subset(X, y, k, gamma)
    moved = best_subset((X + shifts[1:]) * units[1:], (y + shifts[0]) * units[0], k, gamma)
    assert (moved.terms, moved.objective) == (plain.terms, pytest.approx(plain.objective))
    unit_of = pd.Series(units[1:], X.columns)
    np.testing.assert_allclose(moved.coef * unit_of[moved.coef.index] / units[0], plain.coef, rtol=1e-6)


@given(tables(), SIZES, GAMMAS, st.permutations("abcdef"), SEEDS)
def test_the_order_of_rows_and_columns_changes_nothing(table, k, gamma, columns, seed):
    X, y = table
    rows = np.random.default_rng(seed).permutation(len(y))
    plain, shuffled = best_subset(X, y, k, gamma), best_subset(X.loc[rows, columns], y[rows], k, gamma)
    assert shuffled.coef.to_dict() == pytest.approx(plain.coef.to_dict())
    np.testing.assert_allclose(shuffled.predict(X), plain.predict(X), atol=1e-8)


@given(ruled_tables(ON_TERMS, 3))
def test_a_fit_obeys_its_rules_or_is_refused_because_nothing_can(job):
    X, y, rules = job
    # Without checks or test rows, the rules alone say whether there is a model.
    estimator = HolisticRegressor(rules, max_correlation=None, max_condition=None, alpha=None, test_size=0)
    if best_objective(X, y, 12, 0, rules) is None:
        with pytest.raises(InfeasibleError):
            estimator.fit(X, y)
        return
    assert {obeys(model, X, rules) for model in estimator.fit(X, y).models_} == {True}


@given(tables(), st.lists(st.text(min_size=1, max_size=6), min_size=6, max_size=6, unique=True), st.booleans())
def test_a_saved_model_is_the_same_model_whatever_the_names(tmp_path_factory, table, names, squares):
    X, y = table[0].set_axis(names, axis=1), table[1]
    model, path = best_subset(X, y, 4, transforms=["square"] * squares), tmp_path_factory.mktemp("saved") / "m.json"
    model.save(path)
    loaded = regmodel.load(path)
    assert loaded == model
    pd.testing.assert_frame_equal(loaded.predict_interval(X), model.predict_interval(X), check_exact=True)
