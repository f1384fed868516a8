"""A proof that is split among workers equals enumeration, and stays honest when it is stopped."""

import json
import os
import signal
import time
from concurrent.futures import Future
from dataclasses import dataclass, replace
from itertools import product

import numpy as np
import pandas as pd
import pytest

from regmodel import HolisticRegressor, InfeasibleError, best_subset, parallel, subset
from regmodel.backends.base import Answer, SolveOptions
from regmodel.backends.bnb.backend import BranchAndBound
from regmodel.constraints import Constraint, Violation
from regmodel.crews import LOST, Crew
from regmodel.factory.rules import restricted
from regmodel.solving import split
from regmodel.solving.parts import Fixing
from regmodel.solving.solve import solve_cell
from regmodel.solving.start import required_solution
from tests import glm_oracles
from tests.oracles import GENERAL, ON_COEFFICIENTS, ON_TERMS, all_objectives, random_rule, random_table
from tests.sweeps import sweep
from tests.test_parallel import cluster  # noqa: F401


class ShuffledCrew(Crew):
    """Solves each part here, and replies in a random order. `fate(turn, reply)` may spoil a reply."""

    def __init__(self, count, fate):
        super().__init__(count)
        self._fate, self._rng, self.replies = fate, np.random.default_rng(count), []

    def _submit(self, task):
        future = Future()
        future.task = task
        return future

    def reply(self, seconds):
        if self.running:
            future = list(self.running)[self._rng.integers(len(self.running))]
            future.set_result(future.task())
        return super().reply(0)

    def _result(self, future):
        self.replies.append(future.result())
        return self._fate(len(self.replies), future.result())

    def interrupt(self):
        pass

    def close(self):
        pass


@pytest.fixture
def every_proof_is_hard(monkeypatch):
    """The trial and the probes find nothing, and `best_subset` has no local search, so the parts do all the work."""
    monkeypatch.setattr(split, "UNSPLIT_NODES", 0)
    monkeypatch.setattr(split, "UNSPLIT_SECONDS", 1e-9)
    monkeypatch.setattr(split, "PROBE_NODES", 0)
    monkeypatch.setattr(split, "PARTS_A_WORKER", 3)
    monkeypatch.setattr(subset, "searched_solution", lambda problem, base: base)


class Crews(list):
    fate = staticmethod(lambda turn, reply: reply)


@pytest.fixture
def crews(every_proof_is_hard, monkeypatch):
    made = Crews()
    monkeypatch.setattr(parallel, "ProcessCrew", lambda n, _: made.append(ShuffledCrew(n, made.fate)) or made[-1])
    return made


@dataclass(frozen=True)
class NotBoth(Constraint):
    pair: tuple

    def check(self, candidate):
        return Violation("it has both") if set(self.pair) <= set(candidate.terms) else None


def assert_equals_enumeration(seed, backend, crews):
    rng = np.random.default_rng(seed)
    X, y = random_table(seed, factors=seed % 2, dependent=seed % 3 == 0)
    kinds = ON_TERMS + ON_COEFFICIENTS * (seed % 4 == 1)
    rules = [random_rule(kind, rng, X) for kind in rng.choice(kinds, seed % 3)]
    l2, gamma, k = rng.choice([0, 0, 1e-9, 1e-5, 0.1]), 0.02 * (seed % 5 == 4), 3
    found = all_objectives(X, y, k, gamma, rules, l2)
    if seed % 5 in (0, 2) and found and len(pair := min(found, key=lambda terms: found[terms][1])[:2]) == 2:
        rules.append(NotBoth(pair))
        found = {terms: value for terms, value in found.items() if not set(pair) <= set(terms)}
    try:
        alone = best_subset(X, y, k, gamma, rules, backend, l2=l2)
    except InfeasibleError:
        assert not found
        return
    for n_jobs in (2, 5):
        model = best_subset(X, y, k, gamma, rules, backend, l2=l2, n_jobs=n_jobs)
        assert model.objective == pytest.approx(min(value for _, value in found.values()), rel=2e-6)
        assert (model.terms, model.status) == (alone.terms, alone.status)
    assert backend != "bnb" or alone.status == "optimal"
    return sum(len(crew.replies) for crew in crews)


@pytest.mark.parametrize("seed", sweep(range(200), range(12)))
def test_the_split_proof_equals_enumeration(seed, crews):
    assert_equals_enumeration(seed, "bnb", crews)


@pytest.mark.parametrize(("backend", "seed"), sweep(product(GENERAL, range(12)), [("highs", 7), ("scip", 7)]))
def test_any_backend_solves_parts(backend, seed, crews):
    replies = assert_equals_enumeration(seed, backend, crews)
    assert seed != 7 or replies > 5


@pytest.mark.parametrize("seed", sweep(range(40), range(4)))
def test_a_split_criterion_equals_the_whole_one(seed, crews):
    X, y = random_table(seed, terms=9, rows=120, factors=seed % 2, dependent=seed % 3 == 0)
    loss, criterion = [("logistic", "aic"), ("ls", "bic"), ("poisson", "bic"), ("ls", "cp")][seed % 4]
    rng = np.random.default_rng(seed)
    eta = (y - y.mean()) / y.std()
    y = {"ls": y, "logistic": 1 * (rng.logistic(eta) > 0), "poisson": rng.poisson(np.exp(eta / 2))}[loss]
    alone, shared = (best_subset(X, y, criterion=criterion, loss=loss, n_jobs=jobs) for jobs in (None, 3))
    assert (shared.terms, shared.status) == (alone.terms, "optimal")
    assert crews[0].replies


@pytest.mark.parametrize("seed", sweep(range(30), range(3)))
def test_a_split_logistic_proof_equals_enumeration(seed, crews):
    X, y = random_table(seed, terms=6, rows=80, dependent=seed % 2 == 0)
    rng = np.random.default_rng(seed)
    y = 1 * (rng.logistic((y - y.mean()) / y.std()) > 0)
    rules = [random_rule(rng.choice(["AtMost", "Requires", "Include"]), rng, X)]
    model = best_subset(X, y, 3, constraints=rules, loss="logistic", n_jobs=2)
    every = glm_oracles.all_deviances("logistic", X, y, 3, rules)
    assert model.deviance == pytest.approx(min(value for _, value in every.values()))
    assert model.status == "optimal" and crews[0].replies


@pytest.mark.parametrize("seed", sweep(range(40), range(6)))
def test_of_two_equal_models_with_other_spans_any_number_of_workers_picks_the_same(seed, crews):
    """The second half of the rows is the first with its columns reversed, so each model has a mirror image."""
    rng = np.random.default_rng(seed)
    half, y = rng.standard_normal((2, 15, 8))
    X, y = np.vstack([half, half[:, ::-1]]), np.tile(y[:, 0], 2)
    assert len({best_subset(X, y, 3, n_jobs=jobs).terms for jobs in (None, 2, 3, 7)}) == 1


@pytest.mark.parametrize("seed", sweep(range(6), [0]))
def test_the_parts_of_a_wide_ridge_proof_give_the_whole_answer(seed, crews):
    rng = np.random.default_rng(seed)
    X = rng.standard_normal((30, 110))
    y = X[:, :3].sum(axis=1) + 2 * rng.standard_normal(30)
    alone, shared = (best_subset(X, y, 3, l2=0.05, n_jobs=jobs) for jobs in (None, 2))
    assert (shared.terms, shared.status) == (alone.terms, "optimal")
    assert crews[0].replies


@pytest.mark.slow
def test_the_parts_of_a_least_median_proof_give_the_whole_answer(crews):
    X, y = random_table(3, terms=4, rows=10)
    alone, shared = (best_subset(X, y, 2, loss="lms", backend="scip", n_jobs=jobs) for jobs in (None, 2))
    assert shared.objective == pytest.approx(alone.objective, rel=1e-5) and shared.status == alone.status
    assert crews[0].replies


def test_a_fixing_allows_its_part_and_one_more_selection():
    problem, _ = subset.pose(*random_table(0, terms=5), 5, 0, ())
    allows = restricted(problem, [Fixing(["a", "b"], ["c", "d"], or_else=["b", "c"])]).constraints.allows
    allowed = {z for z in product([0, 1], repeat=5) if allows(np.array(z, bool))}
    assert allowed == {(1, 1, 0, 0, 0), (1, 1, 0, 0, 1), (0, 1, 1, 0, 0)}


def test_an_easy_proof_starts_no_worker(monkeypatch):
    monkeypatch.setattr(parallel, "ProcessCrew", None)
    assert best_subset(*random_table(1), 3, n_jobs=2).status == "optimal"


def test_a_fit_splits_the_proof_of_its_winner(crews, monkeypatch):
    monkeypatch.setattr("regmodel.selection.proofs.QUICK_PROOF_NODES", 0)
    X, y = random_table(2, terms=10, rows=100)
    alone, shared = (HolisticRegressor(n_jobs=jobs, time_limit=None).fit(X, y).models_[0] for jobs in (None, 2))
    assert (shared.terms, shared.status) == (alone.terms, "optimal")
    assert crews[0].replies


def noise(columns=12):
    rng = np.random.default_rng(0)
    return pd.DataFrame(rng.standard_normal((40, columns))).add_prefix("x"), rng.standard_normal(40)


def assert_keeps_what_was_found(model, crew):
    optimum = best_subset(*noise(), 4).objective
    assert model.status == "feasible"
    assert (model.bound or 0) <= optimum
    assert model.objective <= min(verdict.solution.objective for (_, verdict), _ in crew.replies[:1]) * (1 + 1e-9) < 0.5


def test_ctrl_c_keeps_the_best_model_and_proves_nothing(crews):
    def fate(turn, reply):
        if turn == 2:
            raise KeyboardInterrupt
        return reply

    crews.fate = fate
    model = best_subset(*noise(), 4, n_jobs=2)
    assert model.interrupted
    assert_keeps_what_was_found(model, crews[0])


def test_a_part_that_is_lost_once_is_solved_again(crews):
    crews.fate = lambda turn, reply: LOST if turn in (1, 4) else reply
    model = best_subset(*noise(), 4, n_jobs=2)
    assert (model.terms, model.status) == (best_subset(*noise(), 4).terms, "optimal")


def test_a_part_that_is_always_lost_stays_open(crews):
    crews.fate = lambda turn, reply: LOST if turn > 1 else reply
    model = best_subset(*noise(), 4, n_jobs=2)
    assert split.WORKER_LOST in model.notes
    assert_keeps_what_was_found(model, crews[0])


def test_a_time_limit_gives_the_least_bound_of_the_open_parts(crews, monkeypatch):
    now = [0.0]
    monkeypatch.setattr(time, "monotonic", lambda: now[0])
    problem, _ = subset.pose(*noise(), 4, 0, ())
    start = required_solution(problem)
    bounds = []

    class Slow(BranchAndBound):
        """It takes all the time that it is given, and finds only a bound."""

        def solve(self, problem, start, options):
            if options.node_limit is not None:
                return Answer(nodes=options.node_limit)
            bounds.append(0.1 + 0.01 * ((len(bounds) + 3) % 6))
            now[0] += 1e6 * (len(bounds) == 6)
            return Answer(bound=bounds[-1])

    options = SolveOptions(deadline=1e5, workers=parallel.Workers(2))
    monkeypatch.setattr(type(problem.loss), "floor", lambda *_: 0.0)
    verdict = solve_cell(problem, start, Slow(), options)
    assert len(bounds) == 6 and verdict.bound == 0.1


def test_a_part_whose_share_of_the_time_runs_out_gets_another_turn(crews, monkeypatch):
    now = [0.0]
    monkeypatch.setattr(time, "monotonic", lambda: now[0])

    monkeypatch.setattr(split, "_GROWTH", 0)  # equal shares

    def fate(turn, reply):
        (_, verdict), lost = reply
        now[0] += 9e4 * (turn == 1)
        return ((Answer(), replace(verdict, bound=None)), lost) if turn == 1 else reply

    crews.fate = fate
    assert best_subset(*noise(), 4, n_jobs=2, time_limit=1.5e5).status == "optimal"


def signalling(marker, to_caller):
    """A check by which the first worker to ask it kills itself, or sends Ctrl-C to this process and works on."""
    caller = os.getpid()

    class Signals(Constraint):  # made here, so that its code is sent to the workers
        def check(self, candidate):
            if os.getpid() == caller:
                return None
            try:
                marker.touch(exist_ok=False)
            except FileExistsError:
                return None
            if not to_caller:
                os.kill(os.getpid(), signal.SIGKILL)
            os.kill(caller, signal.SIGINT)
            try:
                for _ in range(6000):
                    time.sleep(0.01)
            except KeyboardInterrupt:
                marker.write_text("stopped")
                raise
            return None

    return [Signals()]


@pytest.mark.slow
def test_a_process_that_is_killed_is_replaced(every_proof_is_hard, tmp_path):
    model = best_subset(*noise(), 4, constraints=signalling(tmp_path / "sent", to_caller=False), n_jobs=2)
    assert (tmp_path / "sent").exists()
    assert (model.terms, model.status) == (best_subset(*noise(), 4).terms, "optimal")


@pytest.fixture
def ctrl_c_is_heard():
    """A job that a shell starts in the background ignores Ctrl-C."""
    before = signal.signal(signal.SIGINT, signal.default_int_handler)
    yield
    signal.signal(signal.SIGINT, before)


@pytest.mark.slow
def test_ctrl_c_is_passed_on_to_the_processes(every_proof_is_hard, ctrl_c_is_heard, tmp_path, monkeypatch):
    monkeypatch.setattr(split, "_LAST_CALL_SECONDS", 600)
    model = best_subset(*noise(), 4, constraints=signalling(tmp_path / "sent", to_caller=True), n_jobs=2)
    assert (tmp_path / "sent").read_text() == "stopped"
    assert model.interrupted and model.status == "feasible"
    assert (model.bound or 0) <= best_subset(*noise(), 4).objective


@pytest.mark.slow
def test_a_cluster_finishes_a_proof_without_one_worker_and_gives_it_up_without_any(
    every_proof_is_hard,
    cluster,  # noqa: F811
    tmp_path,
    monkeypatch,
):
    address, processes = cluster
    model = best_subset(*noise(), 4, constraints=signalling(tmp_path / "first", to_caller=False), scheduler=address)
    assert sorted(process.poll() or 0 for process in processes) == [-signal.SIGKILL, 0]
    assert (model.terms, model.status) == (best_subset(*noise(), 4).terms, "optimal")
    monkeypatch.setattr("regmodel.crews._DESERTED_SECONDS", 0)
    model = best_subset(*noise(), 4, constraints=signalling(tmp_path / "second", to_caller=False), scheduler=address)
    assert model.status == "feasible" and split.WORKER_LOST in model.notes


def test_the_command_splits_one_proof_and_no_list_of_models(crews, command):
    code, out, _ = command("subset", "--example", "diabetes", "-k", 3, "--n-jobs", 2, "--json")
    assert code == 0 and json.loads(out)["models"][0]["terms"] == ["bmi", "bp", "s5"]
    assert crews[0].replies
    code, _, error = command("subset", "--example", "diabetes", "--all-sizes", "--n-jobs", 2)
    assert code != 0 and "one model" in error
