"""Intervals under a rule that binds, against statsmodels on the model in which the bound holds exactly."""

from dataclasses import dataclass

import numpy as np
import pandas as pd
import pyomo.core as pyo
import pytest
import statsmodels.api as sm
from scipy import stats

import regmodel
from regmodel import HolisticClassifier, HolisticRegressor, best_subset
from regmodel.constraints import Bounds, Constraint, EqualCoefficients, Include, Linear, SameSign
from regmodel.diagnostics.effect_data import curve_data
from tests.glm_oracles import FAMILIES, firth, glm, matrix_of


@dataclass(frozen=True)
class Budget(Constraint):
    """|a| + |b| <= limit, through variables of its own."""

    limit: float

    def build(self, block, v):
        block.size, block.rows = pyo.Var(["a", "b"]), pyo.ConstraintList()
        for name in "ab":
            block.rows.add(block.size[name] >= v.coef(name))
            block.rows.add(block.size[name] >= -v.coef(name))
        block.rows.add(block.size["a"] + block.size["b"] <= self.limit)


def table(loss="ls"):
    rng = np.random.default_rng(0)
    X = pd.DataFrame(rng.normal(size=(300, 3)) @ [[1, 0.5, 3], [0, 1, 0], [0, 0, 10]] + [1, 0, 5], columns=list("abc"))
    eta = X @ [0.8, -0.5, 0.04] - 1
    if loss == "ls":
        return X, eta + rng.normal(size=300)
    return X, 1 * (rng.logistic(eta) > 0) if loss == "logistic" else rng.poisson(np.exp(eta))


# The rules, and the coefficients of a, b and c as a point plus any sum of some directions.
CASES = {
    "sign": ([Bounds({"b": (0, None)})], [0, 0, 0], [[1, 0, 0], [0, 0, 1]]),
    "ceiling": ([Bounds({"a": (None, 0.3), "c": (-9, 9)})], [0.3, 0, 0], [[0, 1, 0], [0, 0, 1]]),
    "same sign": ([SameSign(["a", "b", "c"])], [0, 0, 0], [[1, 0, 0], [0, 0, 1]]),
    "equal": ([EqualCoefficients(["a", "c"])], [0, 0, 0], [[1, 0, 1], [0, 1, 0]]),
    "sum": ([Linear({"a": 1, "b": 2}, lower=1)], [1, 0, 0], [[-2, 1, 0], [0, 0, 1]]),
    "budget": ([Budget(0.9)], [0.9, 0, 0], [[1, 1, 0], [0, 0, 1]]),
    "idle budget": ([Budget(9), Bounds({"c": (None, 0.01)})], [0, 0, 0.01], [[1, 0, 0], [0, 1, 0]]),
    "all held": ([Bounds({"a": (None, 0.1), "b": (0.1, 1), "c": (None, 0)})], [0.1, 0.1, 0], np.empty((0, 3))),
}


@pytest.mark.parametrize("loss", ["ls", *FAMILIES])
@pytest.mark.parametrize("case", CASES)
def test_the_free_coefficients_have_the_intervals_of_the_restricted_model(case, loss):
    (X, y), (rules, point, directions) = table(loss), CASES[case]
    model = best_subset(X, y, 3, loss=loss, constraints=[Include(list(X)), *rules])
    mixing = np.block([[1, np.zeros((1, len(directions)))], [np.zeros((3, 1)), np.transpose(directions)]])
    A, offset = sm.add_constant(X).to_numpy() @ mixing, X.to_numpy() @ point
    if loss == "ls":
        reference = sm.OLS(np.asarray(y) - offset, A).fit(cov_type="HC3")
    else:
        fit = glm(loss, A, np.asarray(y), offset=offset)
        weights = FAMILIES[loss].variance(fit.mu)
        reference = sm.WLS(A @ fit.params + (np.asarray(y) - fit.mu) / weights, A, weights).fit(cov_type="HC3")
    errors, shown = np.sqrt(np.diag(mixing @ reference.cov_params() @ mixing.T)), model.table()
    np.testing.assert_allclose(shown.estimate, mixing @ reference.params + [0, *point], atol=1e-6)
    np.testing.assert_allclose(shown.std_error, np.where(errors > 0, errors, np.nan), rtol=1e-5)
    np.testing.assert_allclose((shown.lower + shown.upper)[errors > 0] / 2, shown.estimate[errors > 0], atol=1e-6)
    assert "take the bound as given" in shown.attrs["note"]


def test_a_fit_says_which_coefficient_is_held_and_saves_the_intervals(tmp_path):
    X, y = table()
    groups = np.arange(len(y)) // 5
    # With their groups' means taken out, the errors are not whitened, and so both fits have the same rows.
    X, y = X - X.groupby(groups).transform("mean"), y - y.groupby(groups).transform("mean")
    held = HolisticRegressor([Include(list(X)), Bounds({"b": (0, None)})]).fit(X, y, groups=groups)
    without = HolisticRegressor([Include(["a", "c"])]).fit(X[["a", "c"]], y, groups=groups)
    pd.testing.assert_frame_equal(held.models_[0].table().drop("b"), without.models_[0].table())
    assert "No interval for b: held at this value by a rule" in held.summary()
    held.save(tmp_path / "model.json")
    assert regmodel.load(tmp_path / "model.json") == held.models_[0]


def test_a_curves_band_takes_the_bound_as_given():
    X, y = table()
    rules = [Include(["poly(a, 2)"]), Bounds({"poly(a, 2)[2]": (0, None)})]
    fit = HolisticRegressor(rules, formula="y ~ poly(a, 2)").fit(X.assign(y=y - X.a**2))
    curve, slope = curve_data(fit.result_, fit._job, "a"), fit.models_[0].table().iloc[1]
    _, effect, upper = np.array(curve["lines"][0]["heights"])
    np.testing.assert_allclose(upper - effect, np.abs(curve["x"] - X.a.mean()) * (slope.upper - slope.estimate))


def test_under_separation_the_profiles_keep_the_bound():
    X, y = table("logistic")
    X["rare"] = 1.0 * (np.arange(len(y)) < 20)
    y = np.array(y * (1 - X.rare))
    options = {"constraints": [Include(list(X)), Bounds({"b": (0, None)})]}
    shown, A = HolisticClassifier(**options).fit(X, y).models_[0].table(), matrix_of(X, list(X))
    least = firth("logistic", A, y, {2: 0})[1]
    for place, name in [(0, "(intercept)"), (1, "a"), (4, "rare")]:
        rises = [firth("logistic", A, y, {2: 0, place: shown[end][name]})[1] - least for end in ("lower", "upper")]
        assert rises == pytest.approx([stats.chi2.ppf(0.95, 1)] * 2, abs=0.01)
    assert shown.lower.isna().tolist() == [False, False, True, False, False]
    infinite = best_subset(X, y, 4, loss="logistic", **options).table()
    overlap = best_subset(X[20:][["a", "c"]], y[20:], 2, loss="logistic").table()
    pd.testing.assert_frame_equal(infinite.drop(["b", "rare"]), overlap, rtol=1e-4)
