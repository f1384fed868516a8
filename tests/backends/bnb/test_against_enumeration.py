import numpy as np
import pytest

KINDS = ["plain", "dependent", "wide", "close", "polynomial", "exact"]
SEEDS = range(12)


def random_gamma(generator, problem):
    return float(generator.choice([0, 0, 0.001, 0.03, 0.3]) * np.abs(problem.X.T @ problem.y).max())


def random_start(generator, candidates):
    return candidates[generator.integers(len(candidates))] if candidates and generator.random() < 0.6 else None


@pytest.mark.parametrize("kind", KINDS)
@pytest.mark.parametrize("seed", SEEDS)
def test_best_within_a_size(random_problem, kind, seed):
    problem, generator = random_problem(seed, kind)
    tree, gamma = problem.tree(), random_gamma(generator, problem)
    for max_size in generator.permutation(11)[:3]:
        candidates = list(problem.feasible(max_size))
        start = random_start(generator, candidates)
        for node_limit in (0, 1, 4, 12, None):
            outcome = tree.best(problem.rows, max_size, gamma, start, node_limit=node_limit)
            assert outcome.finished if node_limit is None else outcome.nodes <= node_limit
            problem.check(outcome, candidates, lambda selected: problem.objective(selected, gamma))


@pytest.mark.parametrize("kind", KINDS)
@pytest.mark.parametrize("seed", SEEDS)
def test_best_by_a_criterion(random_problem, kind, seed):
    problem, generator = random_problem(1000 + seed, kind)
    tree, gamma, sizes = problem.tree(), random_gamma(generator, problem), np.arange(10)
    candidates = list(problem.feasible(9))
    for factor, price in [(np.exp(2 * sizes / len(problem.y)), 0 * sizes), (1 + 0 * sizes, 0.003 * sizes)]:

        def value(selected, factor=factor, price=price):
            return factor[problem.size(selected)] * problem.objective(selected, gamma) + price[problem.size(selected)]

        start = random_start(generator, candidates)
        for node_limit in (2, 7, None):
            outcome = tree.best(problem.rows, 9, gamma, start, factor=factor, price=price, node_limit=node_limit)
            assert outcome.finished or node_limit is not None
            problem.check(outcome, candidates, value)


@pytest.mark.parametrize("kind", KINDS)
@pytest.mark.parametrize("seed", SEEDS)
def test_best_of_each_size(random_problem, kind, seed):
    problem, generator = random_problem(2000 + seed, kind)
    gamma, n_best, max_size = random_gamma(generator, problem), generator.choice([1, 1, 3]), generator.integers(3, 11)
    feasible = list(problem.feasible(max_size))
    starts = [selected for selected in feasible if generator.random() < 0.02]
    candidates = [selected for selected in feasible if not problem.can_shed_a_term(selected)]
    outcomes = problem.tree().best_of_each_size(problem.rows, max_size, gamma, n_best, starts)
    assert len(outcomes) == max_size + 1
    for size, outcome in enumerate(outcomes):
        assert outcome.finished
        of_size = [selected for selected in candidates if problem.size(selected) == size]
        problem.check(outcome, of_size, lambda selected: problem.objective(selected, gamma), n_best)
