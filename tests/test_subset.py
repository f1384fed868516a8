"""best_subset by criterion and with weights, best_subsets, and build_model."""

import numpy as np
import pandas as pd
import pyomo.environ as pyo
import pytest
import statsmodels.api as sm
from pyomo.contrib.solver.common.factory import SolverFactory

from regmodel import RegmodelError, best_subset, best_subsets, build_model
from regmodel.constraints import AtLeast, Bounds, Group, MaxCorrelation
from regmodel.datasets import make_synthetic
from tests.oracles import BACKENDS, ON_TERMS, all_objectives, best_objective, expand, random_rule, random_table
from tests.sweeps import sweep


def by_statsmodels(X, y, terms, criterion, weights=1.0):
    def fit(names):
        columns = [values for name in names for values in expand(X)[name].values()]
        return sm.WLS(y, np.column_stack([np.ones(len(y)), *columns]), weights).fit()

    model = fit(terms)
    if criterion == "cp":
        return model.ssr / fit(X.columns).scale + 2 * len(model.params) - len(y)
    return getattr(model, {"adjr2": "rsquared_adj"}.get(criterion, criterion))


@pytest.mark.filterwarnings("ignore:The design matrix is rank-deficient")
@pytest.mark.parametrize("criterion", ["cp", "aic", "bic", "adjr2"])
@pytest.mark.parametrize("seed", sweep(range(3), quick=[2]))
def test_each_criterion_on_every_backend_equals_enumeration(criterion, seed):
    X, y = random_table(seed, factors=1, dependent=seed == 1)
    rules = [[], [], [Group(["a", "c"]), AtLeast(["d", "e"])]][seed]
    independent = [
        terms
        for terms in all_objectives(X, y, 12, 0, rules)
        if seed != 1 or not ({*"acd"} <= {*terms} or {*"ef"} <= {*terms})
    ]
    values = [by_statsmodels(X, y, terms, criterion) for terms in independent]
    for backend in BACKENDS:
        model = best_subset(X, y, criterion=criterion, constraints=rules, backend=backend)
        assert model.status == "optimal" and model.gap <= 1e-3, backend
        assert model.criterion_value == pytest.approx(max(values) if criterion == "adjr2" else min(values), abs=1e-6)
        assert model.criterion_value == pytest.approx(by_statsmodels(X, y, model.terms, criterion))


@pytest.mark.parametrize("backend", ["bnb", "highs"])
def test_a_criterion_closes_its_absolute_gap_on_a_long_table(backend):
    X, y, _ = make_synthetic(rows=60_000, columns=12, n_true=3)
    model = best_subset(X, y, criterion="aic", backend=backend)
    assert model.status == "optimal" and model.gap <= 1e-3


@pytest.mark.parametrize("backend", ["bnb", "highs", "gurobi"])
@pytest.mark.parametrize("criterion", ["cp", "aic", "adjr2"])
def test_among_exact_fits_the_smallest_wins(criterion, backend):
    X, _ = random_table(0, dependent=True)
    model = best_subset(X, X.d + X.g, criterion=criterion, backend=backend)
    assert (model.terms, model.status) == (("d", "g"), "optimal") and np.isfinite(model.criterion_value)


def test_a_criterion_needs_residual_degrees_of_freedom():
    with pytest.raises(RegmodelError, match="no residual degrees of freedom"):
        best_subset(*random_table(0, rows=8), criterion="cp")


PROVEN = {"housing": 2488.87282, "servo": 637.126896, "solar_flare_c": 7220.90989, "breast_cancer": 977.820674}


@pytest.mark.parametrize(
    ("name", "value", "backend"),
    [
        *((*case, "bnb") for case in PROVEN.items()),
        *(
            pytest.param(name, value, "highs", marks=() if name in ("housing", "servo") else pytest.mark.slow)
            for name, value in PROVEN.items()
        ),
        ("forest_fires", 3190.69452, "bnb"),
        ("automobile", 288.345943, "bnb"),
    ],
)
def test_published_aic_optima(real, name, value, backend):
    X, y = real(f"{name}_encoded")
    model = best_subset(X, y, criterion="aic", backend=backend)
    assert model.status == "optimal"
    assert len(y) * np.log(model.rss) + 2 * model.size == pytest.approx(value, abs=1e-4)


@pytest.mark.parametrize(
    ("name", "value", "size", "backend"),
    [
        ("housing", 10.114548, 11, "bnb"),
        ("housing", 10.114548, 11, "highs"),
        ("breast_cancer", 2.192611, 10, "bnb"),
        pytest.param("breast_cancer", 2.192611, 10, "highs", marks=pytest.mark.slow),
    ],
)
def test_published_cp(real, name, value, size, backend):
    model = best_subset(*real(f"{name}_encoded"), criterion="cp", backend=backend)
    assert (model.status, model.size, model.criterion_value) == ("optimal", size, pytest.approx(value, abs=1e-6))


@pytest.mark.parametrize(
    ("name", "degree", "digits"), [("longley", 1, 9), ("wampler1", 5, 8), ("wampler3", 5, 8), ("filip", 10, 6)]
)
def test_nist_certified_coefficients(real, data_dir, name, degree, digits):
    X, y = real(f"nist_{name}")
    X = X if degree == 1 else pd.DataFrame({f"x{power}": X.x.astype(float) ** power for power in range(1, degree + 1)})
    certified = pd.read_csv(data_dir / "nist_certified.csv")
    certified = certified[certified.dataset.str.lower().str.endswith(name) & certified.quantity.str.match(r"[Bb]\d")]
    model = best_subset(X, y, X.shape[1])
    np.testing.assert_allclose([model.intercept, *model.coef], certified.value, rtol=10.0**-digits)


@pytest.mark.parametrize("seed", sweep(range(4), quick=[0, 1]))
def test_best_subsets_equals_enumeration_on_every_backend(seed):
    X, y = random_table(seed, terms=6, factors=seed % 2)
    rng = np.random.default_rng(seed)
    rules = [random_rule(kind, rng, X) for kind in ON_TERMS[2 * seed + 1 : 2 * seed + 3]]
    found = sorted(all_objectives(X, y, 4, 0, rules).values())
    expected = [pair for size in range(1, 5) for pair in [pair for pair in found if pair[0] == size][:3]]
    for backend in BACKENDS:
        models = best_subsets(X, y, 4, n_best=3, constraints=rules, backend=backend)
        np.testing.assert_allclose([(model.size, model.objective) for model in models], expected, rtol=1e-7)
        assert {model.status for model in models} == {"optimal"} and len({m.terms for m in models}) == len(models)


@pytest.mark.parametrize("backend", ["bnb", "highs"])
def test_best_subsets_lists_no_redundant_term(backend):
    X, y = random_table(0, terms=6, dependent=True)
    models = best_subsets(X, y, n_best=2, backend=backend)
    assert [model.size for model in models] == [1, 1, 2, 2, 3, 3, 4, 4]
    assert all(model.condition_number < 1e3 for model in models)


@pytest.mark.parametrize("gamma", [0, 0.05])
def test_weights_equal_repeated_rows(gamma):
    X, y = random_table(5, factors=1)
    weights = np.random.default_rng(0).integers(0, 4, len(y))
    rules = [MaxCorrelation(0.7), Bounds({"a": (None, 0.1)})]
    weighted = best_subset(X, y, 4, gamma, rules, sample_weight=weights)
    repeated = best_subset(X.loc[X.index.repeat(weights)], y.repeat(weights), 4, gamma, rules)
    pd.testing.assert_series_equal(weighted.coef, repeated.coef, rtol=1e-8)
    assert (weighted.intercept, weighted.rss, weighted.objective) == pytest.approx(
        (repeated.intercept, repeated.rss, repeated.objective)
    )


def test_a_weighted_criterion_equals_statsmodels():
    (X, y), weights = random_table(2), np.random.default_rng(0).uniform(0.2, 3, 40)
    model = best_subset(X, y, criterion="bic", sample_weight=weights)
    assert model.criterion_value == pytest.approx(by_statsmodels(X, y, model.terms, "bic", weights))


@pytest.mark.parametrize("dependent", [False, True])
def test_the_pyomo_model_has_the_cells_optimum_and_takes_more_rows(dependent):
    (X, y), rules = random_table(4, factors=1, dependent=dependent), [Group(["a", "c"]), Bounds({"b": (0, None)})]
    model, solver = build_model(X, y, 3, 0.01, rules), SolverFactory("gurobi_persistent")
    assert {"Group_0", "Bounds_1", "Sparsity_2"} <= {block.name for block in model.component_objects(pyo.Block)}
    solver.solve(model, rel_gap=1e-8)
    assert pyo.value(model.objective) == pytest.approx(best_objective(X, y, 3, 0.01, rules), rel=1e-6)
    unused = [name for name in X if model.z[name].value < 0.5]
    model.more = pyo.Constraint(expr=sum(model.z[name] for name in unused) >= 2)
    solver.solve(model, rel_gap=1e-8)
    assert pyo.value(model.objective) == pytest.approx(
        best_objective(X, y, 3, 0.01, [*rules, AtLeast(unused, 2)]), rel=1e-6
    )


def test_a_wide_table_is_proven_where_enumeration_reaches_and_returns_where_it_does_not():
    X, y, _ = make_synthetic("T2")
    assert best_subset(X, y, 2).status == "optimal"
    model = best_subset(X, y, 10)
    assert (model.status, model.bound) == ("feasible", None) and "no proof is in reach" in model.notes[0]


@pytest.mark.parametrize(
    "arguments",
    [
        {"k": -1},
        {"k": 1.5},
        {"k": 2, "gamma": -1},
        {"k": 2, "gamma": np.nan},
        {"k": 2, "loss": "l1"},
        {"k": 2, "time_limit": -1},
        {"criterion": "r2"},
        {"criterion": "aic", "gamma": 0.1},
        {"k": 2, "sample_weight": -np.ones(40)},
        {"k": 2, "sample_weight": np.ones(3)},
        {"k": 2, "transforms": ["cube"]},
    ],
)
def test_bad_arguments_are_refused(arguments):
    with pytest.raises(RegmodelError):
        best_subset(*random_table(0), **arguments)
