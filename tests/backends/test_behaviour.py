"""Errors, logs, limits, and the check outside the solver."""

import importlib.util
import pickle
import time
from dataclasses import replace

import numpy as np
import pytest

from regmodel import BackendError, HolisticRegressor, LicenceError, RegmodelError, best_subset
from regmodel.backends import Answer, Backend, base, get_backend
from regmodel.constraints import Bounds, Exclude
from regmodel.datasets import make_synthetic
from regmodel.progress import watching
from regmodel.testing import check_backend, example_table
from tests.oracles import BACKENDS, GENERAL, best_objective
from tests.sweeps import sweep

LIES = {
    "fractional z": lambda truth, z: replace(truth, z=0.6 * truth.z),
    "z of the wrong length": lambda truth, z: replace(truth, z=truth.z[1:]),
    "NaN in z": lambda truth, z: replace(truth, z=truth.z * np.nan),
    "too many terms": lambda truth, z: replace(truth, z=z("bcde")),
    "an excluded term": lambda truth, z: replace(truth, z=z("abc")),
    "too low an objective": lambda truth, z: replace(truth, objective=truth.objective / 2),
    "a worse selection with the optimum's objective": lambda truth, z: replace(truth, z=z("efg")),
    "a bound above a known solution": lambda truth, z: Answer(z("efg"), None, 2 * truth.bound),
}


@pytest.mark.parametrize("lie", LIES)
def test_a_false_answer_is_never_optimal(lie):
    class Liar(Backend):
        name = "liar"

        def solve(self, problem, start, options):
            truth = Answer(start.z.astype(float), start.objective, start.objective)
            return LIES[lie](truth, lambda names: problem.design.mask_of(list(names)))

    X, y = example_table()
    model = best_subset(X, y, 3, constraints=[Exclude(["a"])], backend=Liar())
    assert (model.status, model.bound) == ("feasible", None)
    assert model.objective == pytest.approx(best_objective(X, y, 3, 0, [Exclude(["a"])]))
    assert "not accepted" in model.summary()
    fit = HolisticRegressor([Exclude(["a"])], max_size=3, backend=Liar()).fit(X, y)
    assert fit.models_[0].status == "feasible"


def test_the_contract_catches_a_backend_that_hands_back_its_start():
    class Idle(Backend):
        name = "idle"

        def solve(self, problem, start, options):
            return Answer(start.z, start.objective, start.objective)

    with pytest.raises(AssertionError, match="enumeration finds"):
        check_backend(Idle())


class ProofClock:
    """Stands still until the proof begins, and then gains a microsecond at each reading."""

    def __init__(self):
        self.now, self.step = 0.0, 0.0

    def watch(self, stage, *_):
        if stage == "Proving":
            self.step = 1e-6

    def __call__(self):
        self.now += self.step
        return self.now


@pytest.mark.parametrize("backend", BACKENDS)
def test_a_time_limit_keeps_the_incumbent_with_its_bound(backend, monkeypatch):
    """The first limit ends before the solver starts. The second is a few slices of bnb, or another's own time-out."""
    X, y, _ = make_synthetic(rows=120, columns=90 if backend == "bnb" else 60, rho=0.9, noise_variance=400)
    for limit in (1e-6, 2e-5):
        monkeypatch.setattr(time, "monotonic", clock := ProofClock())
        with watching(clock.watch):
            model = best_subset(X, y, 15, backend=backend, time_limit=limit)
        assert (model.status, model.size) == ("feasible", 15)
        assert 0 < model.bound < model.objective
        assert model.gap == pytest.approx(1 - model.bound / model.objective)


@pytest.mark.parametrize("backend", GENERAL)
def test_a_solver_prints_only_when_asked(backend, capfd):
    X, y = example_table()
    best_subset(X, y, 2, backend=backend)
    assert capfd.readouterr() == ("", "")
    best_subset(X, y, 2, backend=backend, verbose=True)
    out, err = capfd.readouterr()
    assert not out and len(err.splitlines()) > 5


@pytest.mark.parametrize(("backend", "columns"), [("gurobi", 120), ("cplex", 400)])
def test_a_licence_limit_is_one_clear_error(backend, columns, capfd, size_limited_licences):
    X, y, _ = make_synthetic(rows=60, columns=columns)
    with pytest.raises(LicenceError, match=f"{backend} licence.*--backend auto"):
        best_subset(X, y, 3, backend=backend)
    assert capfd.readouterr() == ("", "")


def test_the_incumbent_fixes_enough_variables_to_fit_the_free_licence(size_limited_licences):
    X, y, true_terms = make_synthetic(rows=2000, columns=150)
    model = best_subset(X, y, 10, gamma=0.01, backend="gurobi")
    assert (model.terms, model.status) == (true_terms, "optimal")


def test_a_missing_solver_is_not_replaced(monkeypatch, command):
    monkeypatch.setattr(base, "find_spec", lambda name: None if name == "gurobipy" else importlib.util.find_spec(name))
    with pytest.raises(BackendError, match=r'gurobipy.*pip install "\.\[gurobi\]"'):
        HolisticRegressor(backend="gurobi", prove="none").fit(*example_table())
    _, out, _ = command("backends")
    usable = {
        line.split()[0]: line.split()[2] for line in out.splitlines() if line.startswith("  ") and len(line.split()) > 3
    }
    assert [usable[name] for name in BACKENDS] == ["yes", "yes", "yes", "no", "yes"]


def test_auto_picks_bnb_where_it_can_serve_and_a_named_backend_is_never_replaced():
    (X, y), rules = example_table(), [Bounds({"a": (None, 1)})]
    assert best_subset(X, y, 2).backend == "bnb"
    assert best_subset(X, y, 2, constraints=rules).backend == "bnb"
    assert best_subset(X[:11], y[:11], 1, loss="lms").backend == "highs"
    lesser = type(get_backend("bnb"))()
    lesser.capabilities = frozenset()
    with pytest.raises(BackendError, match=r"'bnb' cannot take Bounds.*highs"):
        best_subset(X, y, 2, constraints=rules, backend=lesser)
    with pytest.raises(BackendError, match="'bnb' cannot take loss='lms'"):
        best_subset(X, y, 2, loss="lms", backend="bnb")
    with pytest.raises(RegmodelError, match="Did you mean 'gurobi'"):
        best_subset(X, y, 2, backend="gurboi")


@pytest.mark.parametrize("backend", BACKENDS)
def test_a_fitted_estimator_pickles_whatever_proved_it(backend):
    X, y = example_table()
    fit = HolisticRegressor(backend=backend).fit(X, y)
    copy = pickle.loads(pickle.dumps(fit))
    assert (copy.models_[0].backend, copy.summary(), copy.explain("g")) == (backend, fit.summary(), fit.explain("g"))


@pytest.mark.parametrize(
    ("name", "drop"),
    sweep([("yacht", ()), ("wine_red", ()), ("energy_efficiency", ("cooling_load",))], quick=[("yacht", ())]),
)
def test_the_published_procedure_gives_the_same_models_on_every_backend(real, name, drop):
    X, y = real(name, drop=drop)
    fits = [HolisticRegressor(selection="holdout", prove="all", backend=b, time_limit=None).fit(X, y) for b in BACKENDS]
    for fit in fits:
        assert set(fit.path_.status) == {"optimal"}
        assert [(m.terms, m.gamma) for m in fit.models_] == [(m.terms, m.gamma) for m in fits[0].models_]
