"""The numba kernels against plain twins."""

import numpy as np
import pytest
from sklearn.linear_model import Lasso

from regmodel.constraints import Group, Include, Linear, Requires
from regmodel.losses.gram import fit_columns
from regmodel.search.descent import ANY_GAIN
from regmodel.search.local import LocalSearch
from regmodel.search.start import required_solution
from regmodel.subset import pose
from tests.oracles import ON_TERMS, all_objectives, random_rule, random_table


@pytest.mark.parametrize("gamma", [1e-4, 0.02, 0.3])
@pytest.mark.parametrize("seed", range(8))
def test_the_small_lasso_equals_scikit_learns(seed, gamma):
    design = pose(*random_table(seed, terms=9, dependent=seed % 2), 9, 0, ())[0].design
    columns = np.arange(9)
    A = design.scaled(columns)
    expected = Lasso(gamma / design.n, fit_intercept=False, tol=1e-12, max_iter=10**6).fit(A, design.y).coef_
    objective, beta = fit_columns(design.gram, design.xty, columns, gamma)
    for coefficients in (beta, expected):
        assert objective == pytest.approx(
            np.sum((design.y - A @ coefficients) ** 2) / 2 + gamma * np.abs(coefficients).sum()
        )


@pytest.mark.parametrize("seed", range(6))
def test_each_moves_gain_is_that_of_a_refit(seed):
    X, y = random_table(seed, terms=9, factors=2)
    rules = [Group(["a", "c"]), Requires("d", ["e"])]
    problem, _ = pose(X, y, 8, 0, rules)
    objectives, search = all_objectives(X, y, 8, 0, rules), LocalSearch(problem.rows)
    point = search.fit(problem.design.mask_of(["b", "d", "e", "i"]), 8, 0.0)
    moves = list(search.neighbours(point, 8, 0.0, ANY_GAIN, 200, 200))
    reached = {problem.design.names_of(z) for _, z in moves}
    assert {tuple("abcdei"), tuple("bdeh"), tuple("bi"), tuple("defi")} <= reached
    for gain, z in moves:
        assert point.objective - gain == pytest.approx(objectives[problem.design.names_of(z)][1])


@pytest.mark.parametrize("seed", range(15))
def test_every_cell_obeys_the_rules_and_no_single_move_improves_it(seed):
    rng = np.random.default_rng(seed)
    X, y = random_table(seed, terms=9, factors=seed % 3, dependent=seed % 4 == 0)
    rules = [random_rule(kind, rng, X) for kind in (ON_TERMS[seed % 8], "MaxCorrelation")]
    problem, objectives = pose(X, y, 6, 0, rules)[0], all_objectives(X, y, 6, 0, rules)
    search, base = LocalSearch(problem.rows), required_solution(problem)
    path = search.path(np.zeros(1), 6, base.z, search.path(np.zeros(1), 3, base.z))
    for k in range(base.size, 7):
        point = path.point((0, path.place(k)))
        terms = problem.design.names_of(point.selected)
        assert objectives[terms][0] <= k and point.objective == pytest.approx(objectives[terms][1])
        near = [
            value
            for other, (size, value) in objectives.items()
            if size <= k and len({*other} - {*terms}) <= 1 >= len({*terms} - {*other})
        ]
        assert point.objective <= min(near) * (1 + 1e-7)


def test_a_start_comes_from_the_solver_where_the_forced_terms_are_not_enough():
    X, y = random_table(0)
    problem, _ = pose(X, y, 3, 0, [Include(["a"]), Linear({"f": 1, "g": 1}, lower=2)])
    start = required_solution(problem)
    assert start.size == 2 and problem.design.names_of(start.z) in (("a", "f"), ("a", "g"))
