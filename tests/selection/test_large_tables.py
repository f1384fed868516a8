"""Wide factors and many real effects, where the search and the checks have to choose where to spend their effort."""

import gc

import numpy as np
import pandas as pd
import pytest
import statsmodels.api as sm

from benchmarks import data
from regmodel import HolisticRegressor, best_subset
from regmodel.constraints import AtMost, Bounds, Group, Include
from regmodel.datasets import make_synthetic
from regmodel.design.scaling import Design
from regmodel.solving.scouting import GIVEN_UP
from tests.oracles import best_rss

WHOLE_OR_MERGED = [(None, "g"), ("auto", "merge(g)")]


def with_factor(rows, levels, effect, columns=6):
    X, y, true_terms = make_synthetic(rows=rows, columns=columns, n_true=3)
    rng = np.random.default_rng(1)
    codes = rng.permutation(np.arange(rows) % levels)
    return X.assign(g=[f"level {code}" for code in codes]), y + effect * rng.normal(size=levels)[codes], true_terms


def least_squares(X, y, fit):
    """On the model's own columns, since a level that only the test rows have gets none."""
    return sm.OLS(y, sm.add_constant(fit.models_[0].design_matrix(X))).fit()


@pytest.mark.parametrize("effect", [0, 1])
def test_a_wide_factor_enters_only_if_it_is_real(effect):
    X, y, true_terms = with_factor(2400, 120, effect)
    fit = HolisticRegressor(transforms=None).fit(X, y)
    assert (fit.models_[0].terms, fit.models_[0].status) == (true_terms + ("g",) * effect, "optimal")
    assert fit.models_[0].rss == pytest.approx(least_squares(X, y, fit).ssr)
    assert set(fit.path_.k) <= {*range(7), *range(119, 126)}


@pytest.mark.parametrize(("transforms", "factor"), WHOLE_OR_MERGED)
def test_a_wide_factor_is_found_among_many_columns_of_noise(transforms, factor):
    X, y, true_terms = with_factor(3200, 100, 0.4, columns=300)
    assert HolisticRegressor(transforms=transforms, prove="none").fit(X, y).models_[0].terms == (*true_terms, factor)


def test_a_factor_beyond_max_size_leaves_the_room_to_others():
    X, y, true_terms = with_factor(2400, 120, 3)
    assert HolisticRegressor(max_size=50, transforms=None).fit(X, y).models_[0].terms == true_terms
    assert HolisticRegressor(max_size=8).fit(X, y).models_[0].terms == (*true_terms, "merge(g)")


@pytest.mark.parametrize(("transforms", "factor"), WHOLE_OR_MERGED)
def test_rules_hold_beside_a_wide_factor(transforms, factor):
    def fit(rule, effect=1):
        X, y, _ = with_factor(1600, 80, effect)
        return HolisticRegressor([rule], transforms=transforms, prove="none").fit(X, y).models_[0]

    assert fit(Include(["g"]), effect=0).terms == ("x1", "x3", "x5", "g")
    assert fit(AtMost(["g", "x1"], 1), effect=3).terms == ("x3", "x5", factor)
    bounded = fit(Bounds({"x1": (0, 0.5)}))
    assert bounded.terms == ("x1", "x3", "x5", factor) and bounded.coef["x1"] == pytest.approx(0.5)


def test_a_proof_that_pauses_inside_a_wide_factor_equals_enumeration():
    X, y, _ = with_factor(1500, 650, 1, columns=3)
    model = best_subset(X, y, 651, backend="bnb")
    assert model.status == "optimal" and model.rss == pytest.approx(best_rss(X, y, 651))


def test_every_one_of_many_real_columns_is_found_and_proven():
    X, y, true_terms = make_synthetic(rows=1500, columns=160, n_true=130)
    fit = HolisticRegressor().fit(X, y)
    assert set(true_terms) <= set(fit.models_[0].terms) and fit.models_[0].size <= 132
    assert fit.models_[0].status == "optimal" and fit.models_[0].rss == pytest.approx(least_squares(X, y, fit).ssr)


def test_a_dense_model_loses_only_one_term_to_a_collinear_trio():
    X, y, _ = make_synthetic(rows=2000, columns=120, n_true=120)
    X["sum"] = X.x0 + X.x1 + X.x2 + 0.02 * np.random.default_rng(1).normal(size=2000)
    model = HolisticRegressor(prove="none").fit(X, y + 40 * (X["sum"] - X.x0 - X.x1 - X.x2)).models_[0]
    assert model.size >= 117 and model.condition_number <= 30


def test_a_wide_group_enters_whole():
    X, y, _ = make_synthetic(rows=1500, columns=90, n_true=0)
    group = list(X.columns[:70])
    model = HolisticRegressor([Group(group)]).fit(X, y + 0.3 * X[group].sum(axis=1) + X.x80).models_[0]
    assert model.terms == (*group, "x80")


@pytest.fixture(scope="module")
def ames():
    return data.ames()


@pytest.mark.parametrize("seed", [0, 5])
def test_ames_gets_a_large_model_that_passes_the_checks_and_does_not_wait_for_a_proof(ames, seed):
    """With the second seed every large model of the search has an insignificant term."""
    fit = HolisticRegressor(transforms=None, interactions=False, random_state=seed).fit(*ames)
    model = fit.models_[0]
    assert model.test_r2 > 0.86 and max(model.p_values.values()) <= 0.05 and model.condition_number <= 30
    assert model.rss == pytest.approx(least_squares(*ames, fit).ssr)
    assert model.status == "feasible" and GIVEN_UP in model.notes and 0 < model.bound < model.objective


@pytest.mark.parametrize("max_correlation", [0.8, None])
@pytest.mark.parametrize(("transforms", "factor"), WHOLE_OR_MERGED)
def test_a_wide_factor_is_not_shut_out_by_the_coarse_one_that_it_is_nested_in(max_correlation, transforms, factor):
    X, y, true_terms = with_factor(2400, 120, 1)
    codes = X.g.str[6:].astype(int)
    X["region"] = [f"region {min(code, 1 + code // 40)}" for code in codes]  # region 0 is a single level of g
    fit = HolisticRegressor(max_correlation=max_correlation, transforms=transforms, prove="none")
    assert fit.fit(X, y + codes // 40).models_[0].terms == (*true_terms, factor)


def test_a_folds_design_is_freed_without_the_garbage_collector():
    """Each holds a whitened copy of the table."""
    rng = np.random.default_rng(0)
    X = pd.DataFrame(rng.normal(size=(600, 4))).add_prefix("x").assign(firm=np.arange(600) // 6)

    def designs():
        # isinstance would raise on any dead weak proxy that another test has left.
        return sum(issubclass(type(item), Design) for item in gc.get_objects())

    gc.collect()
    gc.disable()
    try:
        before = designs()
        HolisticRegressor(prove="none").fit(X, X.x0 + rng.normal(size=600), absorb="firm")
        assert designs() - before < 5
    finally:
        gc.enable()
