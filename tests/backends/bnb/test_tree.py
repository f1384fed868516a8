import itertools
import signal

import numpy as np
import pandas as pd
import pytest
from sklearn.linear_model import Lasso

from regmodel.backends.bnb import layout, tree
from regmodel.datasets import make_synthetic


@pytest.fixture
def synthetic(make_problem):
    def make(**options):
        table = make_synthetic(**options)
        return make_problem(table.X.to_numpy(), table.y.to_numpy())

    return make


@pytest.fixture
def hard(synthetic):
    return synthetic(rows=150, columns=120, rho=0.9, n_true=40, noise_variance=100)


def least_rss(problem, size):
    subsets = np.array(list(itertools.combinations(range(problem.X.shape[1]), size)))
    gram, targets = problem.X.T @ problem.X, (problem.X.T @ problem.y)[subsets]
    betas = np.linalg.solve(gram[subsets[:, :, None], subsets[:, None, :]], targets[:, :, None])[:, :, 0]
    return np.sort(1 - (betas * targets).sum(axis=1))


def encoded(make_problem, data_dir, name):
    table = pd.read_csv(data_dir / f"{name}_encoded.csv")
    X = table.drop(columns="y")
    return make_problem(X.loc[:, X.std() > 0].to_numpy(), table.y.to_numpy()), ((table.y - table.y.mean()) ** 2).sum()


@pytest.mark.parametrize("seed", range(4))
def test_every_size_of_a_table_that_needs_the_perspective_bound(synthetic, seed):
    problem = synthetic(rows=40, columns=17, rho=0.3 * seed, n_true=4, noise_variance=16, random_state=seed)
    outcomes = problem.tree().best_of_each_size(problem.rows, 17, 0.0, 2, [])
    for size in range(1, 17):
        found = [2 * problem.objective(selected) for selected in outcomes[size].selections]
        assert found == pytest.approx(least_rss(problem, size)[:2], rel=1e-9)


def test_wide_table(synthetic):
    problem = synthetic(rows=15, columns=70, rho=0.5)
    outcome = problem.tree().best(problem.rows, 3, 0.0, None)
    assert 2 * problem.objective(outcome.selections[0]) == pytest.approx(least_rss(problem, 3)[0])


@pytest.mark.parametrize("rows", [30, 200])
def test_a_size_that_does_not_bind_gives_the_lasso(synthetic, rows):
    problem = synthetic(rows=rows, columns=60, rho=0.5)
    gamma = 0.3 * np.abs(problem.X.T @ problem.y).max()
    lasso = Lasso(alpha=gamma / rows, fit_intercept=False, tol=1e-12, max_iter=100_000).fit(problem.X, problem.y)
    outcome = problem.tree().best(problem.rows, 25, gamma, None)
    assert outcome.finished
    assert outcome.selections[0][lasso.coef_ != 0].all()


@pytest.mark.parametrize(
    ("name", "value", "size"),
    [
        ("housing", 2488.87282, 11),
        ("servo", 637.126896, 9),
        ("solar_flare_c", 7220.90989, 9),
        ("breast_cancer", 977.820674, 10),
        ("forest_fires", 3190.69452, 12),
        ("automobile", 288.345943, 31),
        ("crime", 12893.6859, None),
    ],
)
def test_least_aic(make_problem, data_dir, name, value, size):
    problem, total = encoded(make_problem, data_dir, name)
    rows, columns = problem.X.shape
    outcome = problem.tree().best(problem.rows, columns, 0.0, None, factor=np.exp(2 * np.arange(columns + 1) / rows))
    (selected,) = outcome.selections
    assert outcome.finished
    assert size in (None, selected.sum())
    assert rows * np.log(2 * problem.objective(selected) * total) + 2 * selected.sum() == pytest.approx(value, abs=1e-3)
    assert rows * np.log(2 * outcome.bound * total) == pytest.approx(value, abs=1e-3)


@pytest.mark.parametrize(("name", "value", "size"), [("housing", 10.114548, 11), ("breast_cancer", 2.192611, 10)])
def test_least_cp(make_problem, data_dir, name, value, size):
    problem, _ = encoded(make_problem, data_dir, name)
    rows, columns = problem.X.shape
    variance = 2 * problem.objective(np.ones(columns, bool)) / (rows - columns - 1)
    (selected,) = (
        problem.tree().best(problem.rows, columns, 0.0, None, price=variance * np.arange(columns + 1)).selections
    )
    assert selected.sum() == size
    assert 2 * problem.objective(selected) / variance + 2 * (size + 1) - rows == pytest.approx(value, abs=1e-6)


def test_filip_polynomial(make_problem, data_dir):
    table = pd.read_csv(data_dir / "nist_filip.csv")
    x = table.drop(columns="y").to_numpy()[:, :1]
    problem = make_problem(x ** np.arange(1, 11), table.y.to_numpy())
    feasible = list(problem.feasible(10))
    for size, outcome in enumerate(problem.tree().best_of_each_size(problem.rows, 10, 0.0, 1, [])):
        problem.check(outcome, [selected for selected in feasible if selected.sum() == size], problem.objective)


def test_a_start_that_ties_is_kept(make_problem):
    generator = np.random.default_rng(0)
    X = generator.standard_normal((30, 4))
    problem = make_problem(np.column_stack([X, X[:, 0]]), X[:, 0] + 0.1 * generator.standard_normal(30))
    for start in np.eye(5, dtype=bool)[[0, 4]]:
        assert np.array_equal(problem.tree().best(problem.rows, 1, 0.0, start).selections, [start])


def test_rules_shrink_the_search(make_problem, synthetic):
    free = synthetic(rows=20, columns=60, rho=0.5)
    ruled = make_problem(free.X, free.y, None, np.kron(np.eye(6), np.ones(10)), [0] * 6, [1, 1, 1, 1, 0, 0])
    assert 5 * ruled.tree().best(ruled.rows, 5, 0.0, None).nodes < free.tree().best(free.rows, 5, 0.0, None).nodes


def test_the_root_is_not_asked_for_when_the_gram_matrix_is_enough(synthetic):
    problem = synthetic(rows=100, columns=20)
    problem.root = pytest.fail
    assert problem.tree().best(problem.rows, 5, 0.0, None).finished


def test_no_columns(make_problem):
    problem = make_problem(np.empty((5, 0)), np.arange(5.0))
    outcome = problem.tree().best(problem.rows, 3, 0.0, None)
    assert outcome.finished
    assert [len(selected) for selected in outcome.selections] == [0]


@pytest.mark.parametrize("node_limit", [50, 3000])
def test_neither_slicing_nor_earlier_searches_change_the_outcome(hard, monkeypatch, node_limit):
    whole = hard.tree().best(hard.rows, 12, 0.001, None, node_limit=node_limit)
    monkeypatch.setattr(tree, "SLICE_WORK", 1)
    used = hard.tree()
    used.best(hard.rows, 7, 0.02, None, node_limit=500)
    sliced = used.best(hard.rows, 12, 0.001, None, node_limit=node_limit)
    assert (sliced.nodes, sliced.bound, sliced.finished) == (node_limit, whole.bound, False)
    assert np.array_equal(sliced.selections, whole.selections)


@pytest.mark.parametrize("levels", [1, 2, 3])
def test_too_little_memory_for_a_tableau_at_each_depth(synthetic, monkeypatch, levels):
    monkeypatch.setattr(layout, "INVERSE_BYTES", levels * 8 * 16**2)
    problem = synthetic(rows=40, columns=16, rho=0.7, noise_variance=16)
    outcome = problem.tree().best(problem.rows, 7, 0.0, None)
    assert 2 * problem.objective(outcome.selections[0]) == pytest.approx(least_rss(problem, 7)[0])


@pytest.mark.parametrize("seconds", [-1, 0.05])
def test_a_deadline_leaves_a_selection_and_a_bound(hard, seconds):
    start = np.arange(120) % 6 == 0
    outcome = hard.tree().best(hard.rows, 20, 0.0, start, seconds=seconds)
    assert not outcome.finished
    assert not outcome.interrupted
    assert hard.objective(np.ones(120, bool)) < outcome.bound < hard.objective(outcome.selections[0])
    assert hard.objective(outcome.selections[0]) <= hard.objective(start)


@pytest.mark.skipif(not hasattr(signal, "setitimer"), reason="needs an interval timer")
def test_ctrl_c_leaves_a_selection_and_a_bound(hard):
    searcher = hard.tree()
    searcher.best(hard.rows, 20, 0.0, None, node_limit=1)
    previous = signal.signal(signal.SIGVTALRM, signal.default_int_handler)
    try:
        signal.setitimer(signal.ITIMER_VIRTUAL, 0.1)
        outcome = searcher.best(hard.rows, 20, 0.0, None)
    finally:
        signal.setitimer(signal.ITIMER_VIRTUAL, 0)
        signal.signal(signal.SIGVTALRM, previous)
    assert outcome.interrupted
    assert not outcome.finished
    assert 0 < outcome.bound < hard.objective(outcome.selections[0])


def test_ctrl_c_before_the_first_slice_gives_back_the_start(hard, monkeypatch):
    def interrupt(*_):
        raise KeyboardInterrupt

    searcher, start = hard.tree(), np.arange(120) < 3
    assert searcher.best(hard.rows, 1, 0.0, None).finished
    monkeypatch.setattr(tree, "run", interrupt)
    outcome = searcher.best(hard.rows, 3, 0.0, start)
    assert (outcome.finished, outcome.interrupted, outcome.bound) == (False, True, 0.0)
    assert np.array_equal(outcome.selections, [start])


def test_sizes_that_conflicts_rule_out_are_not_enumerated(make_problem, synthetic):
    free = synthetic(rows=200, columns=45, rho=0.9)
    pairs = np.array([np.eye(45)[i] + np.eye(45)[j] for i in range(45) for j in range(i + 1, min(i + 3, 45))])
    problem = make_problem(free.X, free.y, None, pairs, [-np.inf] * len(pairs), [1] * len(pairs))
    outcomes = problem.tree().best_of_each_size(problem.rows, 45, 0.0, 1, [])
    assert [len(outcome.selections) for outcome in outcomes] == [1] * 16 + [0] * 30
    assert outcomes[0].nodes < 100_000
