"""A fit with a forced term says where the candidates that it left out would move that term."""

import re

import numpy as np
import pandas as pd
import pytest
import statsmodels.api as sm

from benchmarks.effects import draw
from regmodel import HolisticClassifier, HolisticRegressor
from regmodel.constraints import Exclude, Include

FORCED = Include(["d"])


def adjusted(fit):
    """The estimate and its interval in the first caution, or None."""
    found = re.match(
        r"Adjusted for .* 'd' has the \w+ (\S+) \(95% interval (\S+) to (\S+)\)", "".join(fit.models_[0].cautions)
    )
    return found and list(map(float, found.groups()))


def test_the_adjusted_estimate_is_that_of_every_column():
    X, y, *_ = draw("C", "plain", 0)
    fit = HolisticRegressor([FORCED]).fit(X, y)
    expected = sm.OLS(y, sm.add_constant(X)).fit(cov_type="HC3")
    assert adjusted(fit) == pytest.approx([expected.params.d, *expected.conf_int().loc["d"]], abs=1e-3)
    assert fit.summary().index("Adjusted for") < fit.summary().index("Estimate")


def test_under_a_link_it_is_a_ratio():
    X, y, *_ = draw("A", "yes/no", 1)
    expected = sm.GLM(y, sm.add_constant(X), sm.families.Binomial()).fit().params.d
    assert adjusted(HolisticClassifier([FORCED]).fit(X, y))[0] == pytest.approx(np.exp(expected), rel=1e-3)


@pytest.mark.parametrize("design", ["B", "D"], ids=["wide, and kept out by the pair rule", "curved"])
def test_an_interval_that_misses_the_truth_comes_with_one_that_holds_it(design):
    honest = 0
    for seed in range(10):
        X, y, *_ = draw(design, "plain", seed)
        fit = HolisticRegressor([FORCED], prove="none").fit(X, y)
        _, lower, upper = adjusted(fit) or fit.models_[0].table().loc["d", ["estimate", "lower", "upper"]]
        honest += lower < 0 < upper
    assert honest >= 8


def test_a_column_that_the_user_keeps_out_is_no_control():
    rng = np.random.default_rng(0)
    X = pd.DataFrame(rng.normal(size=(300, 3)), columns=["d", "a", "b"])
    X["result"] = X.d + 0.3 * rng.normal(size=300)
    y = X.result + rng.normal(size=300)
    assert adjusted(HolisticRegressor([FORCED]).fit(X, y))
    assert not adjusted(HolisticRegressor([FORCED, Exclude(["result"])]).fit(X, y))


def test_a_randomised_treatment_gets_no_caution():
    for seed in range(10):
        X, y, *_ = draw("A", "plain", seed)
        assert not adjusted(HolisticRegressor([FORCED], prove="none").fit(X.assign(d=X.index % 2), y))
