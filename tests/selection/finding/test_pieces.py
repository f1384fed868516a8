"""The arithmetic behind finding terms, against refits, enumeration and simulation."""

from itertools import combinations

import numpy as np
import pandas as pd
import pytest
import statsmodels.api as sm
from scipy.interpolate import CubicSpline

from regmodel import HolisticRegressor
from regmodel.design.curves import Spline
from regmodel.design.given import Given
from regmodel.design.preparation import prepare
from regmodel.inference.independent import Independent
from regmodel.options import Options
from regmodel.selection.finding.levels import Levels, _cuts, price_of_any_order
from regmodel.selection.finding.rows import Rows, standardised
from regmodel.selection.finding.stepwise import Part, Stepwise, parts_of


@pytest.mark.parametrize("knots", [(-1.0, 0.2, 3.0), (0.0, 0.001, 0.01, 1.0, 900.0)])
def test_a_spline_is_scipys_and_straight_beyond_its_knots(knots):
    x = np.append(knots, np.linspace(knots[0] - 2, knots[-1] + 2, 200))
    natural = CubicSpline(knots, np.eye(len(knots))[:, 1:-1], bc_type="natural")
    inside = x.clip(knots[0], knots[-1])
    expected = natural(inside) + natural(inside, 1) * (x - inside)[:, None]
    found = Spline("s", ("",) * (len(knots) - 1), "x", knots).basis(x)
    np.testing.assert_allclose(found, np.column_stack([x, expected]), rtol=1e-7, atol=1e-7)


@pytest.fixture(params=[False, True], ids=["plain", "weighted"])
def stepwise(request):
    rng = np.random.default_rng(0)
    X = pd.DataFrame(rng.normal(size=(40, 4)) + rng.normal(size=(40, 1)), columns=list("abcd"))
    y = X.a + X.b + X.d / 2 + rng.normal(size=40)
    weights = rng.uniform(0.5, 2, 40) if request.param else None
    sample = prepare(Given(X, y, weights), Options())
    terms = dict(zip(X, sample.terms, strict=True))
    rows = Rows(sample, Independent(), np.empty(0))
    model = Stepwise(rows, parts_of(rows, {name: [terms[name]] for name in "abc"}), 4, 1.0)
    return model, terms, sm.add_constant(X), y, np.ones(40) if weights is None else weights


def test_a_trial_equals_a_refit_and_so_does_each_row_left_out(stepwise):
    model, terms, X, y, weights = stepwise
    trial = model.without("b", "c").trial(Part.of(model.rows, terms["d"]), 0.0)
    columns = ["const", "a", "d"]
    before, after = (sm.WLS(y, X[names], weights).fit() for names in (columns[:2], columns))
    assert trial.gain == pytest.approx(before.df_resid / 2 * np.log(before.ssr / after.ssr))
    left_out = [
        y[row] - X.loc[row, columns] @ sm.WLS(y.drop(row), X[columns].drop(row), np.delete(weights, row)).fit().params
        for row in X.index
    ]
    losses = model.rows.losses_left_out(trial.residuals, trial.leverages)
    np.testing.assert_allclose(losses, weights * np.square(left_out), rtol=1e-6)


def test_the_screen_is_a_score_test(stepwise):
    model, _, X, y, weights = stepwise
    block = standardised(np.array([X.d, X.d**2]))
    small = sm.WLS(y, X.drop(columns="d"), weights).fit()
    large = sm.WLS(y, X.assign(square=X.d**2), weights).fit()
    (gain,) = model.rough_gains(block[:, None].astype(np.float32))
    assert gain == pytest.approx((small.ssr - large.ssr) / small.scale / 2, rel=0.01)


@pytest.mark.parametrize("seed", range(5))
def test_the_cuts_equal_enumeration_and_meet_their_quotas(seed):
    rng = np.random.default_rng(seed)
    rows, means = rng.integers(1, 15, 9).astype(float), np.sort(rng.normal(size=9))
    levels = Levels(np.arange(9), means, rows, np.ones(9), rows[None] / 10, np.ones(9))

    def spread(group):
        heights = np.bincount(group, rows * means) / np.bincount(group, rows)
        return rows @ (means - heights[group]) ** 2 if np.bincount(group, rows).min() >= 10 else np.inf

    def least(count):
        return min(spread(np.searchsorted(cut, np.arange(9), "right")) for cut in combinations(range(1, 9), count - 1))

    found = [spread(group) for group in _cuts(levels, np.arange(10))]
    assert found == pytest.approx([least(count) for count in range(2, len(found) + 2)])
    assert least(len(found) + 2) == np.inf


def test_the_price_of_a_search_is_about_what_it_flatters():
    """Efron's degrees of freedom: the sum of the covariances of each level's mean with its fitted value."""
    rng = np.random.default_rng(0)
    truth, prices, covariances = 3 * rng.normal(size=40), [], []
    for _ in range(300):
        noise = rng.normal(size=40)
        order = np.argsort(truth + noise)
        levels = Levels(order, (truth + noise)[order], np.ones(40), np.full(40, 0.9), np.ones((1, 40)), noise)
        _, group = list(zip(range(2), _cuts(levels, np.arange(41)), strict=False))[-1]
        heights = np.bincount(group, levels.means) / np.bincount(group)
        prices.append(price_of_any_order(levels, group, heights))
        covariances.append((heights[group] - truth[order]) @ noise[order] - 3)
    assert np.mean(prices) == pytest.approx(np.mean(covariances), rel=0.2)


def test_forms_that_are_offered_by_hand_cost_a_straight_model_no_evidence():
    rng = np.random.default_rng(0)
    X = pd.DataFrame(rng.uniform(1, 2, (200, 12))).add_prefix("x")
    y = 3 * (X.x0 - X.x1) + rng.normal(size=200)
    evidence = []
    for transforms in (None, ["quadratic", "spline"]):
        path = HolisticRegressor(transforms=transforms, interactions=False).fit(X, y).path_
        evidence.append(path.evidence[[terms == ("x0", "x1") for terms in path.terms]].iloc[0])
    assert evidence[1] == pytest.approx(evidence[0])
