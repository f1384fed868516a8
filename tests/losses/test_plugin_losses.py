"""A plugin's loss is solved as what it is, or refused. It is never taken for the built-in loss that it resembles."""

from dataclasses import replace
from functools import cache
from itertools import combinations, product

import numpy as np
import pandas as pd
import pyomo.environ as pyo
import pytest
import statsmodels.api as sm

import regmodel
from regmodel import HolisticRegressor, RegmodelError, best_subset, best_subsets
from regmodel.backends import Backend, Capability, SolveOptions, get_backend
from regmodel.errors import UnsupportedError
from regmodel.families.logistic import Logistic
from regmodel.families.poisson import Poisson
from regmodel.losses import LOG, Family, Link, Reporting, RowLoss, get_loss
from regmodel.losses.least_squares import LeastSquares
from regmodel.losses.median.loss import LeastMedian
from regmodel.solving.start import required_solution
from regmodel.subset import pose
from regmodel.testing import example_table
from tests.sweeps import sweep


class GammaDeviance(Family):
    """It has the link of a Poisson model, and another distribution."""

    name = "own gamma"
    link = LOG

    def variance(self, mean):
        return mean**2

    def deviance(self, y, mean):
        return 2 * (y / mean - 1 - np.log(y / mean))


@cache
def skewed_table():
    generator = np.random.default_rng(0)
    X = pd.DataFrame(generator.standard_normal((40, 8)), columns=list("abcdefgh"))
    y = generator.gamma(2, np.exp(X.to_numpy() @ np.linspace(0.7, 0.4, 8)) / 2)
    # Poisson's deviance is ruled by the largest values, and gamma's is not.
    return X.assign(largest=1.0 * (y == y.max())), y


@cache
def best_by_statsmodels(size):
    X, y = skewed_table()
    family = sm.families.Gamma(sm.families.links.Log())
    subsets = map(list, combinations(X, size))
    fits = (sm.GLM(y, sm.add_constant(X[terms]), family).fit(tol=1e-12) for terms in subsets)
    return min(fits, key=lambda fit: fit.deviance)


@pytest.mark.parametrize("backend", sweep(["auto", "scip", "gurobi", "cplex"], quick={"auto", "gurobi"}))
def test_a_deviance_with_poissons_link_is_proven_as_itself(backend, tmp_path):
    X, y = skewed_table()
    expected = best_by_statsmodels(3)
    model = best_subset(X, y, 3, loss=GammaDeviance(), backend=backend)
    assert (model.status, list(model.terms)) == ("optimal", list(expected.params.index[1:]))
    assert model.terms != best_subset(X, y, 3, loss="poisson").terms
    assert model.deviance == pytest.approx(expected.deviance)
    assert model.r2 == pytest.approx(1 - expected.deviance / expected.null_deviance)
    assert [estimate.coef for estimate in model.estimates] == pytest.approx(list(expected.params), rel=1e-5)
    assert "Deviance" in model.summary()
    model.save(tmp_path / "model.json")
    assert np.allclose(regmodel.load(tmp_path / "model.json").predict(X), expected.fittedvalues, rtol=1e-4)


def test_so_is_each_size():
    models = best_subsets(*skewed_table(), 2, loss=GammaDeviance())
    assert [model.deviance for model in models] == pytest.approx([best_by_statsmodels(k).deviance for k in (1, 2)])


def test_bnb_refuses_it_even_when_called_directly():
    X, y = skewed_table()
    with pytest.raises(UnsupportedError, match=r"cannot take loss='own gamma'.*LOSSES.*highs"):
        best_subset(X, y, 3, loss=GammaDeviance(), backend="bnb")
    problem, _ = pose(X, y, 3, 0.0, [], loss=GammaDeviance())
    with pytest.raises(UnsupportedError, match="cannot take loss='own gamma'"):
        get_backend("bnb").solve(problem, required_solution(problem), SolveOptions())


def test_a_full_fit_of_it_is_that_of_the_built_in_gamma():
    own, built_in = (
        HolisticRegressor(loss=loss).fit(*skewed_table()).models_[0] for loss in (GammaDeviance(), "gamma")
    )
    assert own.terms == built_in.terms and own.terms and own.status == "optimal"
    pd.testing.assert_frame_equal(own.table(), built_in.table(), rtol=1e-5)


def test_a_backend_for_the_built_in_losses_is_given_no_plugin():
    class Specialist(Backend):
        name = "specialist"
        capabilities = frozenset({Capability.LIKELIHOODS, Capability.LMS})
        solve = None

    class Bumpy(Absolute):
        is_convex = False

    assert all(Specialist().can_prove(get_loss(name)) for name in ("ls", "lms", "logistic", "poisson", "gamma"))
    assert not any(Specialist().can_prove(get_loss(loss)) for loss in (GammaDeviance, Bumpy))


@pytest.mark.parametrize(
    ("base", "method"),
    [
        *product([LeastSquares, LeastMedian], ["fit", "score", "build", "bound", "quadratic"]),
        *product([Logistic, Poisson], ["variance", "deviance", "moments", "link"]),
    ],
)
def test_a_built_in_loss_with_other_mathematics_is_refused(base, method):
    mixin = type("Mixin", (), {method: lambda *_: None})
    with pytest.raises(RegmodelError, match=f"Changed replaces '{method}' of the built-in {base.__name__}"):
        best_subset(*example_table(), loss=type("Changed", (mixin, base), {})())


def test_a_built_in_loss_under_other_words_keeps_its_proof():
    class ByPolicy(Reporting):
        def notes(self, design, fit):
            return ["Claims are counted by policy."]

    class Claims(Poisson):
        name = title = "claims"

    class Costs(LeastSquares):
        name = "costs"
        reporting = property(ByPolicy)

    for own, name, words in ((Claims(), "poisson", "Claims model"), (Costs(), "ls", "Claims are counted by policy.")):
        renamed, plain = (best_subset(*skewed_table(), 3, loss=loss) for loss in (own, name))
        assert (renamed.backend, renamed.status, renamed.objective) == ("bnb", "optimal", plain.objective)
        assert words in renamed.summary()


class Absolute(RowLoss):
    name = "absolute"

    def score(self, y, prediction):
        return np.abs(y - prediction)

    def build_row(self, block, residual):
        block.size = pyo.Var()
        block.sides = pyo.ConstraintList(rule=[block.size >= residual, block.size >= -residual])
        return block.size


@pytest.mark.parametrize(
    ("base", "claim", "message"),
    [
        (Absolute, {"is_quadratic": True}, "solved as least squares"),
        (Absolute, {"link": LOG}, "cannot have a link.*Family"),
        (GammaDeviance, {"link": "log"}, "needs a name, and a link"),
        (GammaDeviance, {"link": Link("identity", "eta")}, "must rise with eta, and be finite and not below 0"),
        (GammaDeviance, {"link": Link("odd", "__import__('os')")}, "Cannot read the link's formula"),
        (GammaDeviance, {"variance": lambda _, mean: mean}, "deviance and the variance .* disagree"),
        (GammaDeviance, {"deviance": lambda _, y, mean: 2 * (y / mean + np.log(mean))}, "must be 0 where"),
        (
            GammaDeviance,  # the inverse Gaussian
            {"variance": lambda _, mean: mean**3, "deviance": lambda _, y, mean: (y - mean) ** 2 / (y * mean**2)},
            "not convex",
        ),
    ],
)
def test_a_claim_that_would_change_the_problem_is_refused(base, claim, message):
    with pytest.raises(RegmodelError, match=message):
        best_subset(*skewed_table(), loss=type("Claiming", (base,), claim)())


def test_a_floor_under_a_loss_does_not_make_it_least_squares():
    class Floored(Absolute):
        def enclose(self, problem, columns, ceiling, start):
            return replace(super().enclose(problem, columns, ceiling, start), floor=0.0)

    X, y = skewed_table()
    X = X.iloc[:, :5]
    fits = (sm.QuantReg(y, sm.add_constant(X[list(terms)])).fit() for terms in combinations(X, 2))
    expected = min(fits, key=lambda fit: fit.resid.abs().sum())
    model = best_subset(X, y, 2, loss=Floored(), backend="highs")
    assert (model.status, list(model.terms)) == ("optimal", list(expected.params.index[1:]))
