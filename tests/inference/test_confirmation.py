"""The confirmation's intervals, against the textbook's dense formulas and by simulation."""

import numpy as np
import pytest
import statsmodels.api as sm
from scipy import stats

from regmodel.design.given import Given
from regmodel.design.preparation import prepare
from regmodel.inference.independent import Independent
from regmodel.inference.intervals import robust_estimates
from regmodel.options import Options


def confirmed(X, y, weights=None):
    return robust_estimates(
        prepare(Given(X, y, weights), Options()), np.arange(len(y)), np.arange(X.shape[1]), Independent()
    )


def dense_freedom(X, weights):
    """Satterthwaite's (sum of eigenvalues)^2 / (sum of their squares) for the quadratic form that HC2 is."""
    A = sm.add_constant(X) * np.sqrt(weights)[:, None]
    inverse = np.linalg.pinv(A)
    M = np.eye(len(A)) - A @ inverse
    forms = (M * row / np.sqrt(np.diag(M)) for row in inverse)
    return np.array([np.trace(form) ** 2 / np.sum(form**2) for form in (G.T @ G for G in forms)])


@pytest.mark.parametrize("weighted", [False, True])
@pytest.mark.parametrize(
    ("rows", "columns", "within"), [(12, 3, 1e-8), (100, 8, 1e-8), (200, 60, 2e-3), (700, 5, 2e-3)]
)
def test_intervals_and_p_values_take_t_on_bell_and_mccaffreys_freedom(rows, columns, within, weighted):
    rng = np.random.default_rng(rows)
    X = np.column_stack([np.arange(rows) < 3, rng.lognormal(size=rows), rng.normal(9, 2, (rows, columns - 2))])
    y, weights = rng.normal(size=rows), rng.lognormal(size=rows) if weighted else np.ones(rows)
    fitted, freedom = sm.WLS(y, sm.add_constant(X), weights).fit(cov_type="HC3"), dense_freedom(X, weights)
    found = confirmed(X, y, weights if weighted else None)
    np.testing.assert_allclose([(item.coef, item.std_error) for item in found], np.c_[fitted.params, fitted.bse])
    reach = stats.t.ppf(0.975, freedom) * fitted.bse
    np.testing.assert_allclose([item.upper - item.coef for item in found], reach, rtol=within)
    np.testing.assert_allclose([item.coef - item.lower for item in found], reach, rtol=within)
    np.testing.assert_allclose([1 / item.freedom for item in found], 1 / freedom, atol=within)
    p_values = 2 * stats.t.sf(np.abs(fitted.tvalues), freedom)
    np.testing.assert_allclose([item.p_value for item in found], p_values, atol=within)


def test_a_mean_has_students_interval():
    y = np.random.default_rng(0).normal(size=9)
    (mean,) = robust_estimates(prepare(Given(y[:, None], y), Options()), np.arange(9), np.arange(0), Independent())
    assert (mean.upper - y.mean()) / mean.std_error == pytest.approx(stats.t.ppf(0.975, 8))


@pytest.mark.parametrize("rows", [50, 100_000])
def test_two_rows_that_agree_by_chance_are_weak_evidence(rows):
    y = np.append([1.0, 1.2], np.random.default_rng(0).normal(size=rows - 2))
    estimate = confirmed((np.arange(rows) < 2)[:, None] * 1.0, y)[1]
    assert estimate.coef / estimate.std_error > 4 and estimate.p_value > 0.05


def rare_dummy(rng):
    """A quarter of 200 rows, of which 8 are ones."""
    return np.column_stack([rng.permutation(200)[:50] < 8, rng.normal(size=(50, 2))]), rng.normal(size=50)


def unequal_variance(rng):
    X = rng.lognormal(size=(rng.integers(10, 31), 2))
    return X, X[:, 0] * rng.normal(size=len(X))


@pytest.mark.parametrize("draw", [rare_dummy, unequal_variance])
def test_few_intervals_miss_a_coefficient_of_zero(draw):
    rng = np.random.default_rng(0)
    estimates = [confirmed(*draw(rng))[1] for _ in range(800)]
    missed = [not item.lower <= 0 <= item.upper for item in estimates if item.reason is None]
    assert len(missed) > 400 and 0.005 < np.mean(missed) <= 0.07
