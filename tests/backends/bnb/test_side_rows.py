"""bnb under rules on coefficients and on variables of their own, at sizes that need its bounds and its branching."""

from itertools import product

import numpy as np
import pandas as pd
import pytest
from scipy.optimize import lsq_linear, minimize
from scipy.special import log_expit

from regmodel import best_subset, best_subsets
from regmodel.backends import SolveOptions, get_backend
from regmodel.constraints import Bounds, Linear, MaxVIF, SameSign, SignCoherence
from regmodel.datasets import make_synthetic
from regmodel.solving.solve import solve_cell
from regmodel.solving.start import required_solution, searched_solution
from regmodel.subset import pose
from tests.oracles import all_objectives, largest_vif, random_table, subsets
from tests.own_rules import FewLarge, SharedCosts, TotalSize, Whole
from tests.sweeps import sweep


def table(seed, columns=11, rows=60):
    """Correlated columns whose true coefficients have both signs."""
    rng = np.random.default_rng(seed)
    values = rng.standard_normal((rows, columns)) + rng.uniform(0, 1) * rng.standard_normal((rows, 1))
    y = values @ rng.standard_normal(columns) + 2 * rng.standard_normal(rows)
    return pd.DataFrame(values * rng.choice([0.5, 2], columns)).add_prefix("x"), y


def least_rss(X, y, terms, lower=-np.inf, upper=np.inf):
    A, b = (X[list(terms)] - X[list(terms)].mean()).to_numpy(), y - y.mean()
    return 2 * lsq_linear(A, b, (lower, upper), method="bvls", tol=1e-14).cost if terms else b @ b


def assert_proves(X, y, k, rules, rss):
    """From a poor start, from the search's, and with none."""
    problem, _ = pose(X, y, k, 0.0, rules)
    base = required_solution(problem)
    for start, warm in ((base, False), (base, True), (searched_solution(problem, base), True)):
        verdict = solve_cell(problem, start, get_backend("bnb"), SolveOptions(warm_start=warm))
        assert verdict.proves(problem)
        assert 2 * verdict.solution.objective * problem.design.y_norm**2 == pytest.approx(rss, rel=1e-6)


BOXES = [(0, np.inf), (-np.inf, 0), (-0.3, 0.4), (0.2, 0.9)]


@pytest.mark.parametrize(
    ("box", "seed"), sweep(product(BOXES, range(4)), quick=set(zip(BOXES, range(4), strict=True))), ids=str
)
def test_a_box_on_every_coefficient(box, seed):
    X, y = table(seed)
    assert_proves(
        X, y, 6, [Bounds(dict.fromkeys(X, box))], min(least_rss(X, y, terms, *box) for terms in subsets(X, 6))
    )


@pytest.mark.parametrize("seed", sweep(range(8), quick=range(2)))
def test_one_sign_for_all(seed):
    X, y = table(seed, 10)
    expected = min(least_rss(X, y, terms, *box) for terms in subsets(X, 5) for box in BOXES[:2])
    assert_proves(X, y, 5, [SameSign(list(X))], expected)


@pytest.mark.parametrize("seed", sweep(range(8), quick=range(2)))
def test_coherent_signs(seed):
    """At the optimum the terms that are not held at 0 have their free fit, so only such fits need to be tried."""
    X, y = table(seed, 12)
    A, correlation, fits = (X - X.mean()).to_numpy(), X.corr().to_numpy(), []
    for terms in map(list, subsets(range(12), 6)):
        beta, among = np.linalg.lstsq(A[:, terms], y, rcond=None)[0], correlation[np.ix_(terms, terms)]
        if (np.outer(beta, beta) * among >= 0)[np.abs(among) > 0.2].all():
            fits.append(np.sum((y - y.mean() - A[:, terms] @ beta) ** 2))
    assert_proves(X, y, 6, [SignCoherence(0.2)], min(fits))


@pytest.mark.parametrize("seed", sweep(range(8), quick=range(2)))
def test_weights_that_are_at_least_0_and_sum_to_1(seed):
    X, y = table(seed, 12)
    A, b, fits = (X - X.mean()).to_numpy(), y - y.mean(), []
    for terms in [list(terms) for terms in subsets(range(12), 6) if terms]:
        rest = np.linalg.lstsq(A[:, terms[1:]] - A[:, terms[:1]], b - A[:, terms[0]], rcond=None)[0]
        if (beta := np.append(1 - rest.sum(), rest)).min() >= 0:
            fits.append(np.sum((b - A[:, terms] @ beta) ** 2))
    assert_proves(X, y, 6, [Bounds(dict.fromkeys(X, (0, None))), Linear(dict.fromkeys(X, 1), 1, 1)], min(fits))


@pytest.mark.parametrize("seed", sweep(range(12), quick=range(2)))
def test_a_budget_with_shared_costs(seed):
    (X, y), rng = table(seed, 12), np.random.default_rng(seed)
    panels = np.array_split(rng.permutation(X.columns)[:11], 5) if seed % 2 else rng.choice(X.columns, (5, 3))
    rule = SharedCosts([list(panel) for panel in panels], rng.integers(1, 5, 5).tolist(), 9, seed % 3 / 2)
    assert_proves(X, y, 6, [rule], min(least_rss(X, y, terms) for terms in subsets(X, 6) if rule.allows(terms)))


@pytest.mark.parametrize("rule", [TotalSize(1.5), FewLarge(0.3, 1), Whole(2)], ids=["continuous", "binary", "integer"])
@pytest.mark.parametrize("seed", sweep(range(4), quick=[0]))
def test_own_variables_beside_coefficients_equal_a_general_solver(rule, seed):
    X, y = table(seed, 8)
    peer = best_subset(X, y, 3, constraints=[rule], backend="highs")
    assert peer.status == "optimal" and peer.rss > best_subset(X, y, 3).rss * 1.0001
    assert_proves(X, y, 3, [rule], peer.rss)


@pytest.mark.parametrize("seed", range(3))
def test_the_best_of_each_size_a_criterion_and_a_check_under_a_box(seed):
    X, y = table(seed, 8)
    rules, rss = (
        [Bounds(dict.fromkeys(X, (-0.2, 0.6)))],
        {terms: least_rss(X, y, terms, -0.2, 0.6) for terms in subsets(X, 8)},
    )
    listed = best_subsets(X, y, 4, 2, rules, "bnb")
    expected = [
        value for size in range(1, 5) for value in sorted(rss[terms] for terms in rss if len(terms) == size)[:2]
    ]
    assert [model.rss for model in listed] == pytest.approx(expected) and {model.status for model in listed} == {
        "optimal"
    }
    by_aic = min(rss, key=lambda terms: len(y) * np.log(rss[terms]) + 2 * len(terms))
    model = best_subset(X, y, constraints=rules, backend="bnb", criterion="aic")
    assert (model.status, model.terms) == ("optimal", by_aic)
    passing = min(value for terms, value in rss.items() if len(terms) <= 4 and largest_vif(X, y, terms) <= 1.15)
    model = best_subset(X, y, 4, constraints=[*rules, MaxVIF(1.15)], backend="bnb")
    assert (model.status, model.rss) == ("optimal", pytest.approx(passing))


@pytest.mark.parametrize("seed", range(3))
def test_a_ridge_term_and_no_intercept_under_rules(seed):
    X, y = random_table(seed)
    rules = [Bounds({"a": (0, None), "c": (None, 0.1)}), Linear({"b": 1, "d": 1, "e": -1}, upper=-0.5)]
    expected = min(value for _, value in all_objectives(X, y, 3, 0.01, rules, l2=0.1, intercept=False).values())
    model = best_subset(X, y, 3, 0.01, rules, "bnb", l2=0.1, fit_intercept=False)
    assert (model.status, model.objective) == ("optimal", pytest.approx(expected))


@pytest.mark.parametrize("seed", range(3))
def test_a_logistic_model_under_signs_and_a_budget(seed):
    X, y = table(seed, 7, rows=150)
    rule, side = SharedCosts([X.columns[:3], X.columns[3:6]], [2, 2], 5), np.where(y > 0, 1, -1)

    def deviance(terms):
        A = np.column_stack([np.ones(len(X)), X[list(terms)]]) * side[:, None]
        ends = [(None, None), *[(0, None)] * len(terms)]
        return minimize(lambda beta: -2 * log_expit(A @ beta).sum(), np.zeros(len(ends)), bounds=ends, tol=1e-13).fun

    model = best_subset(X, y > 0, 3, 0, [Bounds(dict.fromkeys(X, (0, None))), rule], "bnb", loss="logistic")
    expected = min(deviance(terms) for terms in subsets(X, 3) if rule.allows(terms))
    assert (model.status, model.objective) == ("optimal", pytest.approx(expected, rel=1e-6))


def against_the_data(columns):
    X, y, true = make_synthetic(rows=300, columns=columns, rho=0.5)
    return X, y - 2 * X[list(true[::2])].sum(axis=1)


@pytest.mark.parametrize(
    "make",
    [
        lambda names: Bounds(dict.fromkeys(names, (0, None))),
        lambda names: Bounds(dict.fromkeys(names, (-0.4, 0.4))),
        lambda names: SameSign(names),
        lambda names: Linear(dict.fromkeys(names, 1), lower=8),
    ],
    ids=["a sign", "a box", "one sign", "a row"],
)
def test_a_rule_that_binds_hard_takes_few_nodes(make):
    """There are ten billion selections, and most of those near the best free fit would beat the optimum."""
    X, y = against_the_data(50)
    problem, _ = pose(X, y, 10, 0.0, [make(list(X))])
    start = searched_solution(problem, required_solution(problem))
    assert solve_cell(problem, start, get_backend("bnb"), SolveOptions(node_limit=5000)).proves(problem)
    assert start.objective > 1.3 * best_subset(X, y, 10).objective


def test_every_size_is_listed_though_signs_hold_most_terms_at_0():
    X, y = against_the_data(14)
    X = X.assign(opposite=-X.x1)
    best = min(least_rss(X, y, list(X), *box) for box in BOXES[:2])
    models = best_subsets(X, y, None, 2, [SameSign(list(X))], "bnb")
    assert [model.size for model in models] == sorted([*range(1, 15)] * 2)
    assert {model.status for model in models} == {"optimal"} and models[-2].rss == pytest.approx(best)


def test_auto_hands_over_to_highs_where_rules_hide_the_bound_from_bnb():
    X, y, _ = make_synthetic(rows=200, columns=24, rho=0.5)
    slack, tight = (best_subset(X, y, 8, constraints=[TotalSize(limit)]) for limit in (100, 4))
    assert [(model.backend, model.status) for model in (slack, tight)] == [("bnb", "optimal"), ("highs", "optimal")]
