"""`time_limit`, on a clock that only the work moves."""

import time

import numpy as np
import pytest

from regmodel import HolisticRegressor, RegmodelError, best_subset, best_subsets
from regmodel.backends import Answer, Backend, Capability, SolveOptions, get_backend
from regmodel.backends.bnb import tree
from regmodel.backends.check import check_answer
from regmodel.constraints import SignCoherence
from regmodel.datasets import make_synthetic
from regmodel.deadline import within
from regmodel.model import side_constraints
from regmodel.search import local
from regmodel.solving import budget, scouting
from regmodel.solving.budget import AUTO_PROOF_SECONDS
from regmodel.solving.solve import solve_cell
from regmodel.subset import pose
from regmodel.testing import example_table
from tests.oracles import BACKENDS, best_objective, best_rss, obeys, random_table
from tests.own_rules import Whole


@pytest.fixture
def elapsed(monkeypatch):
    """A slice of the search or of bnb takes 50 ms, and a node of a refit under rules 2 ms. Returns the time so far."""
    spent = [0.0]

    def charge(owner, name, seconds):
        function = getattr(owner, name)

        def charged(*arguments):
            spent[0] += seconds
            return function(*arguments)

        monkeypatch.setattr(owner, name, charged)

    charge(local, "make_visits", 0.05)
    charge(tree, "run", 0.05)
    charge(side_constraints, "move_inside", 0.002)
    monkeypatch.setattr(time, "monotonic", lambda: spent[0])

    def so_far():
        return spent[0]

    so_far.charge = charge
    return so_far


class Idle(Backend):
    """Notes the time that it is given."""

    name = "idle"
    capabilities = frozenset({Capability.SIDE_ROWS})

    def __init__(self):
        self.given = []

    def solve(self, problem, start, options):
        self.given.append(options.seconds_left)
        return Answer()


def dense(rows, columns, spread, rho=0.0):
    X, noise, _ = make_synthetic(rows=rows, columns=columns, rho=rho, n_true=0)
    return X, noise + X @ np.random.default_rng(1).normal(0, spread, columns)


def test_a_criterion_on_many_weak_columns_is_on_time_and_no_worse_than_forward_selection(elapsed):
    X, y = dense(600, 250, 0.1)
    model = best_subset(X, y, criterion="aic", time_limit=1)
    assert 0.8 <= elapsed() <= 1.2 and model.status == "feasible"
    A, residual, rss = (X - X.mean()).to_numpy(), (y - y.mean()).to_numpy(), []
    for _ in range(200):
        column = A[:, np.argmax((residual @ A) ** 2 / ((A**2).sum(axis=0) + 1e-6))]
        unit = column / np.linalg.norm(column)
        A, residual = A - np.outer(unit, unit @ A), residual - unit * (unit @ residual)
        rss.append(residual @ residual)
    greedy = min(600 * np.log(value) + 2 * size for size, value in enumerate(rss, start=1))
    assert 600 * np.log(model.rss) + 2 * model.size <= greedy + 1e-6


@pytest.mark.parametrize(
    ("rule", "whole_fit"),
    [
        pytest.param(SignCoherence(0.2), False, id="signs in a subset"),
        pytest.param(SignCoherence(0.2), True, id="signs in a fit"),
        pytest.param(Whole(), False, id="integers in a subset"),
        pytest.param(Whole(), True, id="integers in a fit", marks=pytest.mark.slow),
    ],
)
def test_hard_rules_are_on_time_and_a_named_solver_gets_most_of_it(elapsed, rule, whole_fit):
    (X, y), backend = dense(300, 40, 3, rho=0.7), Idle()
    options = {"constraints": [rule], "backend": backend, "time_limit": 10}
    model = HolisticRegressor(**options).fit(X, y).models_[0] if whole_fit else best_subset(X, y, 25, **options)
    assert round(elapsed(), 9) <= 10 and backend.given[0] > 5
    assert model.r2 > 0.5 and model.status == "feasible"
    assert np.allclose(model.coef, model.coef.round()) if isinstance(rule, Whole) else obeys(model, X, [rule])


def test_a_refit_that_the_limit_cuts_short_obeys_its_rule_and_says_so(elapsed):
    X, y = dense(300, 30, 3, rho=0.7)
    model = best_subset(X, y, 25, constraints=[Whole()], backend=Idle(), time_limit=2)
    assert np.allclose(model.coef, model.coef.round()) and any("cut short" in note for note in model.notes)


@pytest.mark.slow
def test_a_late_refit_takes_the_integers_that_were_best_before(elapsed):
    problem, _ = pose(*dense(300, 18, 3, rho=0.9), 18, 0, [Whole()])
    with within(0):
        late = problem.evaluate(np.ones(18))
    exact = problem.evaluate(np.ones(18))
    with within(0):
        assert problem.evaluate(np.ones(18)).objective == pytest.approx(exact.objective) != late.objective


@pytest.mark.slow
def test_a_refit_that_is_cut_short_confirms_no_bound(elapsed):
    problem, _ = pose(*dense(300, 18, 3, rho=0.9), 18, 0, [Whole()])
    with within(0):
        late = problem.evaluate(np.ones(18))
        verdict = check_answer(problem, late, Answer(late.z, bound=late.objective))
    assert problem.evaluate(np.ones(18)).beats(late) and not verdict.proves(problem)


def test_with_no_time_a_fit_still_makes_its_greedy_pass(elapsed):
    X, y, true_terms = make_synthetic(rows=1200, columns=120, n_true=80)
    model = HolisticRegressor(time_limit=0).fit(X, y).models_[0]
    assert set(true_terms) <= set(model.terms) and (model.status, model.backend) == ("feasible", "search")


def test_with_no_time_a_likelihood_still_fits_the_searchs_best_selection(elapsed):
    X, y, true_terms = make_synthetic(rows=500, columns=20, n_true=5)
    model = best_subset(X, 1 * (y > y.median()), 5, loss="logistic", time_limit=0)
    assert set(model.terms) == set(true_terms)


def test_sizes_that_the_time_does_not_reach_keep_the_searchs_models(elapsed):
    X, y = example_table()
    models = best_subsets(X, y, 4, backend=Idle(), time_limit=0)
    assert [model.rss for model in models] == pytest.approx([best_rss(X, y, k) for k in (1, 2, 3, 4)])


def test_auto_lets_the_search_finish_and_gives_the_proofs_ten_seconds(elapsed, monkeypatch):
    monkeypatch.setattr(budget, "AUTO_PROOF_SECONDS", AUTO_PROOF_SECONDS)  # as shipped; other tests have longer
    elapsed.charge(local, "make_visits", 3)
    backend, table = Idle(), dense(300, 10, 3, rho=0.7)
    timed, unlimited = (
        HolisticRegressor([SignCoherence(0.2)], backend=backend, n_gammas=2, time_limit=limit).fit(*table)
        for limit in ("auto", None)
    )
    assert timed.models_ == unlimited.models_ and elapsed() > 20
    assert backend.given == [pytest.approx(10, abs=1), np.inf]


@pytest.mark.parametrize("backend", BACKENDS)
@pytest.mark.parametrize("limit", [float("inf"), 1e300])
def test_a_limit_beyond_any_clock_is_none(backend, limit):
    X, y = example_table()
    model = best_subset(X, y, 3, backend=backend, time_limit=limit)
    assert model.status == "optimal" and model.rss == pytest.approx(best_rss(X, y, 3))


@pytest.mark.parametrize("limit", [-1, float("nan"), "soon", True])
def test_a_bad_limit_is_one_error(limit):
    with pytest.raises(RegmodelError, match="time_limit must be 'auto', None or a number"):
        HolisticRegressor(time_limit=limit).fit(*example_table())


@pytest.mark.parametrize("gamma", [0.0, 0.02])
@pytest.mark.parametrize("seed", range(3))
def test_a_cutoff_proves_itself_or_the_optimum_and_no_more(seed, gamma):
    X, y = random_table(seed, terms=9, factors=seed % 2)
    problem, least = pose(X, y, 3, gamma, ())[0], best_objective(X, y, 3, gamma)
    for share in (0.5, 0.95, 1.5):
        verdict = solve_cell(
            problem, problem.evaluate(np.zeros(9)), get_backend("bnb"), SolveOptions(cutoff=share * least)
        )
        assert verdict.bound == pytest.approx(min(share, 1) * least, rel=1e-6)


def test_trials_lead_on_to_a_proof_that_is_in_reach(monkeypatch):
    monkeypatch.setattr(scouting, "TRIAL_NODES", 1)
    X, y = random_table(3, terms=12)
    problem, _ = pose(X, y, 5, 0, ())
    verdict = scouting.solve_if_tractable(problem, problem.evaluate(np.zeros(12)), get_backend("bnb"), SolveOptions())
    assert not verdict.notes and verdict.bound == pytest.approx(best_objective(X, y, 5), rel=1e-6)
