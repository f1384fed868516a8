"""Every backend against enumeration."""

from itertools import cycle, product

import numpy as np
import pandas as pd
import pytest

from regmodel import InfeasibleError, best_subset
from regmodel.backends import SolveOptions, get_backend
from regmodel.datasets import make_synthetic
from regmodel.solving.solve import solve_cell
from regmodel.solving.start import required_solution
from regmodel.subset import pose
from regmodel.testing import check_backend
from tests.oracles import (
    BACKENDS,
    ON_COEFFICIENTS,
    ON_TERMS,
    best_objective,
    best_rss,
    obeys,
    random_rule,
    random_table,
)
from tests.sweeps import sweep


def assert_all_agree(X, y, k, gamma, rules, backends):
    expected = best_objective(X, y, k, gamma, rules)
    for backend in backends:
        if expected is None:
            with pytest.raises(InfeasibleError):
                best_subset(X, y, k, gamma, rules, backend)
            continue
        model = best_subset(X, y, k, gamma, rules, backend)
        assert (model.backend, model.status) == (backend, "optimal")
        assert model.objective == pytest.approx(expected, rel=1e-6, abs=1e-11)
        assert model.size <= k and obeys(model, X, rules)
        # Without the local search's answer, the backend has to find the optimum itself.
        problem, _ = pose(X, y, k, gamma, rules)
        cold = solve_cell(problem, required_solution(problem), get_backend(backend), SolveOptions(warm_start=False))
        assert cold.solution.objective == pytest.approx(expected, rel=1e-6, abs=1e-11)
        assert problem.is_closed(cold.solution.objective, cold.bound)


KINDS, SETTINGS = ON_TERMS + ON_COEFFICIENTS, list(product([0, 0.04], [False, True]))


@pytest.mark.parametrize(
    ("kind", "setting"), sweep(product(KINDS, SETTINGS), quick=set(zip(KINDS, cycle(SETTINGS)))), ids=str
)
def test_each_shipped_rule(kind, setting):
    gamma, dependent = setting
    seed = sum(kind.encode()) + dependent
    X, y = random_table(seed, dependent=dependent)
    rules = [random_rule(kind, np.random.default_rng(seed), X)]
    assert_all_agree(X, y, 3, gamma, rules, BACKENDS)


COLUMNS = ("full rank", "dependent", "ill-conditioned")


@pytest.mark.parametrize(
    ("kind", "columns"), sweep(product(KINDS, COLUMNS), quick=set(zip(KINDS[::3], cycle(COLUMNS))))
)
def test_each_shipped_rule_on_cbc(cbc, kind, columns):
    assert_right_on_such_columns(cbc, kind, columns, 0.0)


@pytest.mark.parametrize("gamma", [0.0, 0.01])
@pytest.mark.parametrize(
    ("kind", "columns"), sweep(product(KINDS, COLUMNS), quick=set(zip(KINDS, cycle(COLUMNS[::-1]))))
)
def test_each_shipped_rule_on_bnb(kind, columns, gamma):
    assert_right_on_such_columns("bnb", kind, columns, gamma)


def assert_right_on_such_columns(backend, kind, columns, gamma):
    rng = np.random.default_rng(seed := sum(kind.encode()))
    X, y = random_table(seed, dependent=columns == "dependent")
    if columns == "ill-conditioned":
        X[X.columns[1]] = X.iloc[:, 0] + 1e-3 * X.iloc[:, 1]
    assert_all_agree(X, y, 3, gamma, [random_rule(kind, rng, X)], [backend])


@pytest.mark.parametrize("seed", sweep(range(40), quick=range(15)))
def test_random_mixes_of_rules_factors_and_gamma(seed):
    rng = np.random.default_rng(seed)
    X, y = random_table(seed, rng.integers(8, 13), rng.choice([11, 60, 60]), rng.integers(0, 3), rng.random() < 0.3)
    rules = [random_rule(kind, rng, X) for kind in rng.choice(ON_TERMS, rng.integers(1, 5))]
    gamma = rng.choice([0, 0, 0.003, 0.1])
    assert_all_agree(X, y, rng.integers(1, 4 if gamma else 7), gamma, rules, ("bnb", "highs"))


@pytest.mark.parametrize("seed", sweep(range(12), quick=range(4)))
def test_random_mixes_with_rules_on_coefficients(seed):
    rng = np.random.default_rng(seed)
    X, y = random_table(seed, dependent=seed % 3 == 0)
    rules = [random_rule(kind, rng, X) for kind in (*rng.choice(ON_COEFFICIENTS, 2), rng.choice(ON_TERMS))]
    assert_all_agree(X, y, 3, rng.choice([0, 0.02]), rules, ("bnb", "highs", "gurobi"))


@pytest.mark.parametrize("backend", sweep(BACKENDS, quick={*BACKENDS} - {"scip"}))
def test_contract(backend):
    check_backend(backend)


def traps():
    rng = np.random.default_rng(0)
    X = pd.DataFrame(rng.standard_normal((100, 9)), columns=list("abcdefghi"))
    noise = rng.standard_normal(100)
    twins = X.assign(b=0.999 * X.a + np.sqrt(1 - 0.999**2) * X.b)
    quiet = make_synthetic(rows=100, columns=15, rho=0.5, n_true=3, noise_variance=1.0)
    signal = quiet.X[list(quiet.true_terms)].sum(axis=1)
    return {
        "a coefficient of 5000": (X, 5000 * X.a + X.c + 0.3 * X.d + noise, 3),
        "twins whose difference drives y": (twins, twins.a - twins.b + 0.01 * X.e + 0.01 * noise, 3),
        "noise sd 0.001": (quiet.X, signal + 1e-3 * (quiet.y - signal), 5),
        "noise sd 0.0001": (quiet.X, signal + 1e-4 * (quiet.y - signal), 5),
        "low noise and a copy": (X.assign(i=X.a), X.a + X.b + 1e-3 * noise, 4),
    }


@pytest.mark.parametrize("trap", traps())
def test_traps_that_make_solvers_call_a_wrong_answer_optimal(trap):
    X, y, k = traps()[trap]
    expected = best_rss(X, y, k)
    for backend in BACKENDS:
        model = best_subset(X, y, k, backend=backend)
        assert (model.status, model.rss) == ("optimal", pytest.approx(expected, rel=1e-6)), backend


@pytest.mark.parametrize("backend", BACKENDS)
def test_nearly_dependent_columns_are_right_or_unproven(backend):
    rng = np.random.default_rng(1)
    X = pd.DataFrame(rng.standard_normal((60, 6)), columns=list("abcdef"))
    hidden = rng.standard_normal(60)
    X["f"], y = X.a + 1e-7 * hidden, hidden + 0.5 * X.b + 0.1 * rng.standard_normal(60)
    model = best_subset(X, y, 3, backend=backend)
    assert model.status == ("optimal" if backend in ("bnb", "highs") else "feasible")
    if model.status == "optimal":
        assert model.rss == pytest.approx(best_rss(X, y, 3), rel=1e-6)


@pytest.mark.parametrize("link", ["bounds", "sos1"])
@pytest.mark.parametrize("backend", ["scip", "gurobi", "cplex"])
def test_both_links_give_the_optimum(backend, link):
    X, y = random_table(3)
    problem, _ = pose(X, y, 3, 0.01, ())
    verdict = solve_cell(problem, required_solution(problem), get_backend(backend), SolveOptions(link=link))
    assert verdict.bound == pytest.approx(best_objective(X, y, 3, 0.01), rel=1e-6)


def ill_conditioned(seed):
    """Columns that differ by as little as 1e-4, huge opposed coefficients, little noise, and a tiny gamma."""
    rng = np.random.default_rng(seed)

    def pick(*choices):
        return choices[rng.integers(len(choices))]

    values = rng.normal(size=(pick(9, 40, 200), 8))
    apart = pick(1, 1e-1, 1e-2, 1e-3, 1e-4, 0)
    values[:, 1] = values[:, 0] + apart * values[:, 1]
    values[:, 3] = values[:, 2] - values[:, 4] + pick(1, 1e-2, apart) * values[:, 3]
    beta = rng.normal(size=8) * (rng.random(8) < 0.4)
    if apart and pick(False, True):
        beta[:2] = 1 / apart, -1 / apart
    y = values @ beta + pick(1, 1e-2, 1e-4) * rng.normal(size=len(values))
    k, gamma = pick(1, 2, 3, 4, 5), pick(0, 0, 0, 1e-7, 1e-4, 1e-2)
    return pd.DataFrame(values, columns=list("abcdefgh")), y, min(k, 3) if gamma else k, gamma


@pytest.mark.parametrize("backend", sweep(["bnb", "highs", "gurobi", "cplex"], quick=["bnb"]))
def test_from_a_poor_start_on_ill_conditioned_data_no_bound_is_false(backend):
    proven = 0
    for seed in range(65):
        X, y, k, gamma = ill_conditioned(seed)
        problem, expected = pose(X, y, k, gamma, ())[0], best_objective(X, y, k, gamma)
        verdict = solve_cell(problem, required_solution(problem), get_backend(backend), SolveOptions())
        assert (verdict.bound or 0) <= expected * (1 + 1e-6) + 1e-12, seed
        proven += problem.is_closed(verdict.solution.objective, verdict.bound)
    assert proven >= 55
