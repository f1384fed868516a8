"""The bound that prices many drops together, and the twins among dependent columns, against enumeration."""

from itertools import product

import numpy as np
import pandas as pd
import pytest

from regmodel import best_subsets
from regmodel.backends import SolveOptions, get_backend
from regmodel.backends.bnb.glm import tree
from regmodel.compiling.entries import compiled, interpreted
from regmodel.constraints import Bounds, MaxVIF
from regmodel.solving.start import required_solution
from regmodel.subset import pose
from tests.glm_oracles import all_deviances, drawn, options_of
from tests.oracles import ON_TERMS, random_rule, subsets
from tests.sweeps import sweep


@pytest.fixture(autouse=True)
def every_search_is_hard(monkeypatch):
    monkeypatch.setattr(tree, "TRIAL_NODES", 0)


def dummies(loss, seed, levels=(4, 2), numbers=2, rows=250):
    """Dummies that keep every level, and some numbers. The seed may add a copy, a factor as one term, or separation."""
    rng = np.random.default_rng(seed)
    codes = [rng.permutation(np.arange(rows) % count) for count in levels]
    values = np.column_stack([*(np.eye(code.max() + 1)[code] for code in codes), rng.standard_normal((rows, numbers))])
    X = pd.DataFrame(values, columns=[chr(ord("a") + place) for place in range(values.shape[1])])
    eta = values @ rng.normal(0, 0.3 if loss == "logistic" else 0.15, values.shape[1])
    y = drawn(loss, eta, rng)
    if seed % 4 == 1:
        X["z"] = X.iloc[:, seed % values.shape[1]]
    elif seed % 4 == 2:
        X["z"] = rng.choice(list("pqr"), rows)
    elif seed % 4 == 3 and loss != "gamma":  # the same as a column, but on rows that the two of them separate
        X["z"] = X["a"] + np.isin(np.arange(rows), (y == 0).nonzero()[0][:4])
    return X, y


def solved(problem, **options):
    answer = get_backend("bnb").solve(problem, required_solution(problem), SolveOptions(**options))
    return problem.evaluate(answer.z).objective, answer


@pytest.mark.parametrize(
    ("loss", "seed"),
    sweep(product(["logistic", "poisson", "gamma", "tweedie"], range(12)), [("logistic", 3), ("poisson", 5)]),
)
def test_each_size_and_the_aic_equal_enumeration_and_no_early_bound_is_too_high(loss, seed):
    X, y = dummies(loss, seed)
    rules = [random_rule(ON_TERMS[seed % 8], np.random.default_rng(seed), X)] if seed % 3 == 2 else []
    whole, _ = pose(X, y, 99, 0.0, rules, **options_of(loss))
    if loss == "logistic":
        unit = whole.loss.unit(whole.design)
        every = [(size, value / unit) for size, value in all_deviances(loss, X, y, 99, rules).values()]
    else:  # statsmodels fails on some of these selections, whose columns are dependent or separate the rows
        fits = (whole.evaluate(X.columns.isin(terms)) for terms in subsets(list(X), 99 if loss == "poisson" else 6))
        every = [(found.size, found.objective) for found in fits if found]
    goals = [(k, None) for k in range(3, 7)] + [(None, "aic")] * (loss in ("logistic", "poisson"))
    for k, criterion in goals:
        problem, _ = pose(X, y, k, 0.0, rules, criterion, **options_of(loss))
        least = min(problem.charge(value, size) for size, value in every if size <= problem.k)
        objective, answer = solved(problem)
        assert objective == pytest.approx(least, rel=1e-6) and problem.is_closed(objective, answer.bound)
        for node_limit in (1, 3, 10, 30, 100):
            assert solved(problem, node_limit=node_limit)[1].bound <= least * (1 + 1e-8)


@pytest.mark.parametrize("seed", sweep(range(24), range(3)))
def test_a_penalty_a_sign_or_a_check_tells_twins_apart(seed):
    X, y = dummies("logistic", seed // 4 * 4 + 1, levels=(3, 2))
    gamma, rules, l2 = [
        (0.004, [], 0),
        (0, [Bounds({"d": (0, None), "e": (0, None), "f": (None, 0)})], 0),
        (0, [MaxVIF(1.2)], 0),
        (0, [], 1e-9),
    ][seed % 4]
    problem, _ = pose(X, y, 4, gamma, rules, loss="logistic", l2=l2)
    every = (problem.settle(X.columns.isin(terms)) for terms in subsets(list(X), 4))
    least = min(found.objective for found in every if found)
    objective, answer = solved(problem)
    assert objective == pytest.approx(least, rel=1e-6) and answer.bound <= least * (1 + 1e-8)


def test_a_list_of_models_keeps_the_twins():
    X, y = dummies("logistic", 0, levels=(3, 2), numbers=1)
    every = all_deviances("logistic", X, y, 2).values()
    listed = [model.deviance for model in best_subsets(X, y, 2, 4, loss="logistic") if model.size == 2]
    assert listed == pytest.approx(sorted(value for size, value in every if size == 2)[:4])


@pytest.mark.parametrize(("loss", "seed"), sweep(product(["logistic", "poisson"], range(24)), [("poisson", 0)]))
def test_a_cutoff_just_above_the_optimum_never_hides_it(loss, seed, monkeypatch):
    """With no slack, a bound that is at all too high would prune the optimum. The tree without that bound finds it."""
    X, y = dummies(loss, seed, (5, 3, 2, 4), 6, 150 * (1 + seed % 3))
    problem, _ = pose(X, y, 7 if seed % 5 < 2 else None, 0.0, (), None if seed % 5 < 2 else "aic", loss=loss)
    with monkeypatch.context() as patch:
        patch.setattr(tree, "TRIAL_NODES", np.inf)
        least, _ = solved(problem)
    assert solved(problem, cutoff=least * (1 + 2e-6))[0] == pytest.approx(least, rel=1e-6)


def test_it_shrinks_the_tree_on_many_dummies(monkeypatch):
    problem, _ = pose(*dummies("logistic", 0, (4, 4, 3, 5, 2, 3, 4, 3), 4, 400), None, 0.0, (), "aic", loss="logistic")
    objective, answer = solved(problem)
    monkeypatch.setattr(tree, "TRIAL_NODES", np.inf)
    plain_objective, plain = solved(problem)
    assert objective == pytest.approx(plain_objective) and answer.nodes < plain.nodes


@pytest.mark.slow
def test_plain_python_and_machine_code_agree():
    problem, _ = pose(*dummies("logistic", 0, (3, 2), 1, 60), 3, 0.0, (), loss="logistic")
    with interpreted():
        plain, _ = solved(problem)
    with compiled():
        assert solved(problem)[0] == pytest.approx(plain, rel=1e-9)
