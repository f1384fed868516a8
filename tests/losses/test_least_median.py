"""Least median of squares."""

from itertools import combinations

import numpy as np
import pandas as pd
import pytest
import statsmodels.api as sm

from benchmarks.data import contaminated
from regmodel import HolisticRegressor, RegmodelError, best_subset, best_subsets
from regmodel.backends import SolveOptions, get_backend
from regmodel.constraints import Bounds, Exclude, Group
from regmodel.solving.solve import solve_cell
from regmodel.solving.start import required_solution
from regmodel.subset import pose
from tests.oracles import GENERAL, least_median
from tests.sweeps import sweep

EXACT = {
    "stackloss": 0.379411764706,
    "stars_cyg": 0.26,
    "telef": 0.086,
    "wood": 0.00150042558151,
    "hbk": 0.400584752114,
}


def small(seed, rows=9):
    rng = np.random.default_rng(seed)
    X = pd.DataFrame(rng.standard_normal((rows, 3)), columns=list("abc"))
    y = X.a - 2 * X.b + 0.5 * X.c + 0.3 * rng.standard_normal(rows)
    y[:2] += 15
    return X, y


@pytest.mark.parametrize("name", EXACT)
def test_the_search_reaches_the_published_optimum(real, name):
    X, y = real(name)
    model = best_subset(X, y, X.shape[1], loss="lms", time_limit=0)
    assert model.objective == pytest.approx(EXACT[name], rel=1e-9)
    assert np.sort(np.abs(y - model.predict(X)))[len(y) // 2] == pytest.approx(model.objective)


@pytest.mark.parametrize("name", ["stackloss", "telef", "wood"])
def test_highs_proves_the_small_sets(real, name):
    X, y = real(name)
    model = best_subset(X, y, X.shape[1], loss="lms", backend="highs")
    assert (model.status, model.bound) == ("optimal", pytest.approx(EXACT[name], rel=1e-6))


def test_hbk_has_its_outliers_flagged_and_its_good_leverage_points_kept(real):
    X, y = real("hbk")
    X.index = y.index = range(1, 76)
    subset = best_subset(X, y, 3, loss="lms")
    assert (subset.status, subset.bound) == ("feasible", None)
    for model in (subset, HolisticRegressor(loss="lms").fit(X, y).models_[0]):
        assert set(model.outliers) & set(range(1, 15)) == set(range(1, 11))


@pytest.mark.parametrize(
    ("seed", "gamma", "bounded"), sweep([(0, 0, False), (1, 0.05, False), (2, 0, True)], quick=[(1, 0.05, False)])
)
def test_below_the_full_size_every_general_backend_equals_enumeration(seed, gamma, bounded):
    X, y = small(seed)
    A, spread = ((X - X.mean()) / np.linalg.norm(X - X.mean(), axis=0)), np.linalg.norm(y - y.mean())
    rules = [Bounds(dict.fromkeys(X, (0, None)))] * bounded
    sides = [(0, None)] * 2 + [(0, 0)] * 2 if bounded else None
    expected = min(least_median(A[list(pair)].to_numpy(), y.to_numpy(), gamma, sides) for pair in combinations(X, 2))
    for backend in GENERAL:
        model = best_subset(X, y, 2, gamma, rules, backend, loss="lms")
        assert (model.status, model.objective) == ("optimal", pytest.approx(expected, rel=1e-6)), backend
        problem, _ = pose(X, y, 2, gamma, rules, loss="lms")
        cold = solve_cell(problem, required_solution(problem), get_backend(backend), SolveOptions())
        assert (cold.solution.objective * spread, cold.bound * spread) == pytest.approx((expected, expected), rel=1e-6)


def test_without_proven_bounds_sos1_proves_and_highs_says_that_it_cannot():
    X, y = small(3, rows=10)
    X["c"] = np.arange(10) % 5 == 0
    X["c"] = X.c.astype(float)
    expected = least_median(X.to_numpy(), y.to_numpy())
    for backend in GENERAL:
        model = best_subset(X, y, 3, loss="lms", backend=backend)
        assert model.objective == pytest.approx(expected, rel=1e-6)
        assert (model.status == "optimal") != ("highs needs proven bounds" in model.summary())
        assert model.status == "optimal" or backend == "highs"


def test_the_size_stays_below_h_and_each_size_is_listed():
    X, y = small(0, rows=7)
    assert best_subset(X, y, 3, loss="lms").k == 2
    models = best_subsets(X, y, loss="lms")
    assert [model.size for model in models] == [1, 2]
    assert models[0].objective == pytest.approx(min(least_median(X[[name]].to_numpy(), y.to_numpy()) for name in X))


def test_a_target_that_is_mostly_one_value_is_refused():
    X, y = small(0, rows=40)
    y[:30] = 2.0
    for job in (lambda: best_subset(X, y, 1, loss="lms"), lambda: HolisticRegressor(loss="lms").fit(X, y)):
        with pytest.raises(RegmodelError, match=r"degenerate.*share the value 2"):
            job()


@pytest.mark.parametrize("in_x", [False, True])
def test_outliers_do_not_decide_the_model(in_x):
    X, y, true_terms = contaminated(0, in_x)
    fit = HolisticRegressor(loss="lms").fit(X, y)
    model, wrecked = fit.models_[0], set(y.index[y < -12])
    assert model.terms == true_terms and wrecked <= set(model.outliers) and len(model.outliers) < len(wrecked) + 15
    clean = X.index.difference(model.outliers)
    expected = sm.OLS(y[clean], sm.add_constant(X.loc[clean, list(true_terms)])).fit().params
    np.testing.assert_allclose([model.intercept, *model.coef], expected)
    assert model.test_r2 > 0.6 and model.max_correlation < 0.3
    assert model.confirmation.n_rows == len(fit.test_index_.difference(model.outliers))
    assert best_subset(X, y, 4, loss="lms").terms == true_terms


def test_the_full_procedure_obeys_the_rules():
    X, y, (first, second, third, _) = contaminated(1, True)
    rules = [Exclude([first]), Group([second, "x0"]), Bounds({third: (None, 0.5)})]
    fit = HolisticRegressor(rules, loss="lms", max_size=5).fit(X, y)
    assert first not in fit.models_[0].terms and {second, "x0"} <= set(fit.models_[0].terms)
    assert fit.models_[0].coef[third] == pytest.approx(0.5)
    assert (fit.path_.objective > 0).all()


def test_least_squares_points_to_this_loss_when_it_sees_gross_outliers():
    X, y = small(0, rows=100)
    assert "--loss lms" in HolisticRegressor().fit(X, y).summary() and "--loss lms" in best_subset(X, y, 3).summary()
    assert "lms" not in HolisticRegressor().fit(X[2:], y[2:]).summary()
