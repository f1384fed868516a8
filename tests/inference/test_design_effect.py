"""The design effect of weights, beside the inflation that noise is seen to have."""

import numpy as np
import pytest

from regmodel.inference.design_effect import design_effect_of


@pytest.mark.parametrize("power", [0, 0.5, 1])
def test_it_is_the_mean_squared_t_statistic_of_noise(power):
    rng = np.random.default_rng(0)
    weights = rng.lognormal(sigma=0.7, size=4000)
    residuals = weights ** (power / 2) * rng.normal(size=4000)
    noise = rng.normal(size=(2000, 4000)) * np.sqrt(weights)
    squared_t = (noise @ residuals) ** 2 / (noise**2).sum(axis=1) / np.mean(residuals**2)
    assert design_effect_of(weights, residuals) == pytest.approx(squared_t.mean(), rel=0.1)


def test_equal_weights_and_an_exact_fit_have_none():
    assert design_effect_of(np.full(5, 0.2), np.arange(5.0)) == design_effect_of(np.arange(1.0, 6), np.zeros(5)) == 1
