import numpy as np
import pytest
import statsmodels.api as sm

from regmodel.datasets import make_synthetic


@pytest.mark.parametrize(
    ("setting", "shape", "rho", "error"),
    [
        ("T1", (1000, 100), 0, 0),
        ("T2", (200, 500), 0, 0),
        ("T3", (1000, 100), 0.9, 0),
        ("T4", (200, 500), 0.8, 0),
        ("T5", (1000, 100), 0, 2),
        ("T6", (200, 500), 0, 1),
    ],
)
def test_each_setting_has_its_published_shape(setting, shape, rho, error):
    X, _, true_terms = make_synthetic(setting)
    assert X.shape == shape and np.diff([int(name[1:]) for name in true_terms]).tolist() == [shape[1] // 10] * 9
    assert np.diagonal(X.corr(), 2).mean() == pytest.approx(rho**2, abs=0.02)
    assert (X.mean(axis=None), X.var().mean()) == pytest.approx((error / 2, 1 + error**2 / 12), abs=0.04)


def test_t10_has_unit_coefficients_and_the_given_noise():
    X, y, true_terms = make_synthetic("T10", noise_variance=2, rows=20_000)
    fitted = sm.OLS(y, np.column_stack([X[name.split(":")].prod(axis=1) for name in true_terms])).fit()
    assert [*fitted.params, fitted.scale] == pytest.approx([1] * 11 + [2], abs=0.06)
