"""The tree for a ridge term, against enumeration: on all the columns, and with most of them in reserve."""

from itertools import combinations

import numpy as np
import pandas as pd
import pytest

from regmodel import InfeasibleError, best_subset
from regmodel.backends.base import SolveOptions
from regmodel.backends.bnb import backend
from regmodel.backends.bnb.wide import tree
from regmodel.backends.bnb.wide.bounds import Columns
from regmodel.backends.bnb.wide.tree import WideTree
from regmodel.constraints import Cut, MaxVIF
from regmodel.selection.request import Request
from regmodel.solving import screening
from regmodel.solving.start import required_solution
from regmodel.subset import pose
from tests.oracles import all_objectives, random_rule, random_table
from tests.sweeps import sweep

L2 = [1.0, 0.1, 1e-3, 1e-9]
KINDS = ["Include", "Exclude", "Group", "AtMost", "AtLeast", "Requires", "MaxCorrelation", "Bounds", "SameSign"]


def case(seed):
    """Twelve terms on as few as 8 rows. Half have a copied column and a sum of two, and a third an L1 term."""
    rng = np.random.default_rng(seed)
    X, y = random_table(
        seed, terms=12, rows=[8, 11, 30][seed // 4 % 3], factors=int(seed % 5 == 0), dependent=seed % 8 < 4
    )
    rules = [random_rule(kind, rng, X) for kind in rng.choice(KINDS, rng.integers(3), replace=False)]
    return X, y, int(rng.integers(2, 5)), 0.05 * (seed % 3 == 0), rules, L2[seed % 4]


def optimum(X, y, k, gamma, rules, l2):
    return min((value for _, value in all_objectives(X, y, k, gamma, rules, l2).values()), default=None)


@pytest.fixture
def small_reserve(monkeypatch):
    """Any table keeps a reserve. The screen draws one column and no more, so the tree must find the rest."""
    wanted = screening.Screen.wanted
    monkeypatch.setattr(Request, "keeps_a_reserve", lambda _: True)
    monkeypatch.setattr(tree, "_LEARNED_AT_ONCE", 1)

    def only_the_worst(self, design, columns, roughly=False):
        return [] if design.sample.table.reserve.drawn else wanted(self, design, columns, roughly)[-1:]

    monkeypatch.setattr(screening.Screen, "wanted", only_the_worst)


@pytest.mark.parametrize("seed", sweep(range(120), quick=range(9)))
def test_from_a_poor_start_it_equals_enumeration_and_a_stopped_search_has_a_valid_bound(seed):
    X, y, k, gamma, rules, l2 = case(seed)
    best = optimum(X, y, k, gamma, rules, l2)
    problem, _ = pose(X, y, k, gamma, rules, l2=l2)
    if best is None:
        with pytest.raises(InfeasibleError):
            required_solution(problem)
        return
    start = required_solution(problem)
    answer = WideTree(problem, start, SolveOptions()).search()
    assert problem.evaluate(answer.z).objective == pytest.approx(best, rel=1e-6)
    assert answer.bound == pytest.approx(best, rel=1e-6)
    for nodes in (0, 200, 1000):
        assert WideTree(problem, start, SolveOptions(node_limit=nodes)).search().bound <= best * (1 + 1e-7)


@pytest.mark.parametrize("seed", sweep(range(120), quick=range(9)))
def test_with_columns_in_reserve_it_equals_enumeration(seed, small_reserve):
    X, y, k, gamma, rules, l2 = case(seed)
    best = optimum(X, y, k, gamma, rules, l2)
    if best is None:
        with pytest.raises(InfeasibleError):
            best_subset(X, y, k, gamma, rules, l2=l2)
        return
    model = best_subset(X, y, k, gamma, rules, l2=l2)
    assert (model.status, model.objective) == ("optimal", pytest.approx(best, rel=1e-6))
    assert best_subset(X, y, k, gamma, rules, l2=l2, time_limit=0).bound <= best * (1 + 1e-7)


@pytest.mark.parametrize("seed", sweep(range(20), quick=range(2)))
def test_checks_bans_weights_and_no_intercept_give_what_the_other_tree_does(seed, request):
    X, y = random_table(seed, terms=10, rows=15)
    arguments = {"l2": 0.05, "sample_weight": np.linspace(0.2, 3, 15), "fit_intercept": seed % 2 == 0}
    first = best_subset(X, y, 3, **arguments)
    rules = [MaxVIF(1.5), Cut(first.terms[:2]), Cut(first.terms)]
    expected = best_subset(X, y, 3, constraints=rules, **arguments)
    request.getfixturevalue("small_reserve")
    model = best_subset(X, y, 3, constraints=rules, **arguments)
    assert (model.status, model.terms) == ("optimal", expected.terms)


def test_a_ban_on_one_set_does_not_ban_it_with_a_column_of_the_reserve(small_reserve):
    X = pd.DataFrame(np.random.default_rng(0).standard_normal((20, 9))).add_prefix("x")
    model = best_subset(X, X.x0 + X.x1 + X.x8, 3, constraints=[Cut(["x0", "x1"])], l2=0.1)
    assert (model.status, model.terms) == ("optimal", ("x0", "x1", "x8"))


def test_columns_far_from_0_keep_their_digits_in_reserve(request):
    X, y = random_table(3, terms=12, rows=10)
    expected = best_subset(X, y, 3, l2=0.1)
    request.getfixturevalue("small_reserve")
    model = best_subset(X + 1e8, y, 3, l2=0.1)
    assert (model.status, model.terms) == ("optimal", expected.terms)


@pytest.mark.parametrize("l2", [0.1, 1e-12])
def test_any_coefficients_give_a_valid_bound(l2):
    X, y = random_table(1, terms=8, rows=6, dependent=True)
    problem, _ = pose(X, y, 5, 0.0, (), l2=l2)
    for terms in combinations(range(8), 5):
        solution = problem.evaluate(np.isin(np.arange(8), terms))
        betas = solution.fit.on(np.arange(8)).beta * np.array([[1], [1 + 1e-9], [0.9], [1e6]])
        bounds = Columns(problem).bounds(np.tile(solution.z.astype(np.int8), (4, 1)), np.zeros(4, int), betas).of_all
        assert (bounds <= solution.objective).all()
        assert l2 < 0.1 or bounds[0] == pytest.approx(solution.objective, rel=1e-9)


def test_a_search_that_runs_out_of_memory_or_is_interrupted_stays_right(monkeypatch):
    X, y, k, gamma, _, _ = case(2)
    problem, _ = pose(X, y, k, gamma, (), l2=0.01)
    start, best = required_solution(problem), optimum(X, y, k, gamma, (), 0.01)
    monkeypatch.setattr(tree, "_MOST_OPEN", 2)
    assert WideTree(problem, start, SolveOptions()).search().bound == pytest.approx(best, rel=1e-6)
    calls, relax = iter(range(9, -1, -1)), Columns.relax

    def interrupted(*arguments):
        if not next(calls):
            raise KeyboardInterrupt
        return relax(*arguments)

    monkeypatch.setattr(Columns, "relax", interrupted)
    answer = WideTree(problem, start, SolveOptions()).search()
    assert answer.interrupted and 0 < answer.bound < best


@pytest.mark.parametrize("columns", [150, 500])
def test_a_size_beyond_enumeration_is_proven_by_default(columns):
    rng = np.random.default_rng(0)
    X = rng.standard_normal((120, columns))
    model = best_subset(X, X[:, :80:10].sum(axis=1) + rng.standard_normal(120), 8, l2=0.1)
    assert (model.status, model.terms) == ("optimal", tuple(f"x{j}" for j in range(0, 80, 10)))


@pytest.mark.parametrize(("rows", "l2"), [(30, 0.3), (30, 1e-6), (150, 0.3), (150, 1e-3)])
def test_the_two_trees_together_find_what_the_other_does_alone(rows, l2, monkeypatch):
    rng = np.random.default_rng(0)
    X = rng.standard_normal((rows, 100))
    y = X[:, :5].sum(axis=1) + 2 * rng.standard_normal(rows)
    model = best_subset(X, y, 3, l2=l2)
    monkeypatch.setattr(backend, "WIDE_TREE_COLUMNS", 101)
    assert (model.status, model.terms) == ("optimal", best_subset(X, y, 3, l2=l2).terms)


def test_a_hopeless_proof_is_given_up_early_with_its_gap(monkeypatch):
    rng, searches, search = np.random.default_rng(0), [], WideTree.search
    monkeypatch.setattr(WideTree, "search", lambda self: searches.append(self) or search(self))
    monkeypatch.setattr("regmodel.selection.request.WIDE_PROOF_NODES", 100_000)
    model = best_subset(rng.standard_normal((30, 200)), rng.standard_normal(30), 8, l2=1e-4)
    assert model.status == "feasible" and model.gap > 0.5 and "out of reach" in model.notes[0]
    assert searches[-1].nodes < 10_000
