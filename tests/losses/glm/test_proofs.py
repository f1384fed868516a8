"""Every backend equals enumeration, for each family."""

from functools import cache
from itertools import product

import numpy as np
import pandas as pd
import pytest

from regmodel import RegmodelError, best_subset, best_subsets, build_model
from regmodel.backends import SolveOptions, get_backend
from regmodel.constraints import MaxVIF
from regmodel.solving.start import required_solution
from regmodel.subset import pose
from tests.glm_oracles import (
    ALL_FAMILIES,
    FAMILIES,
    all_deviances,
    deviance,
    glm,
    least_objective,
    matrix_of,
    options_of,
    random_case,
)
from tests.oracles import (
    BACKENDS,
    GENERAL,
    ON_COEFFICIENTS,
    ON_TERMS,
    largest_vif,
    meaning_of,
    obeys,
    random_rule,
    subsets,
)
from tests.sweeps import sweep


def backends_for(loss):
    return GENERAL if loss == "cloglog" else BACKENDS


def with_backends(backends, *others):
    """Each family with each of the other values, and last with each of these backends that takes it."""
    return [case for case in product(ALL_FAMILIES, *others, backends) if case[-1] in backends_for(case[0])]


@cache
def enumerated(loss, seed):
    """The seed's bits choose the features. Every eighth has 12 terms."""
    rng, has = np.random.default_rng(seed), [bool(seed >> bit & 1) for bit in range(4)]
    has[2] &= loss != "gamma"  # which has no zeros to separate
    X, y, extras = random_case(loss, seed, 12 if seed % 8 == 6 else 7, 90, 2 * has[0], *has[1:])
    rules = [random_rule(ON_TERMS[(seed + turn * 3) % 8], rng, X) for turn in range(seed % 3)]
    return X, y, extras, rules, all_deviances(loss, X, y, 99, rules, **extras)


@pytest.mark.parametrize(
    ("loss", "seed"),
    sweep(
        product(ALL_FAMILIES, range(16)),
        [("logistic", 15), ("poisson", 13), ("gamma", 11), ("tweedie", 13), ("cloglog", 11)],
    ),
)
def test_a_size_and_a_criterion_equal_enumeration(loss, seed):
    X, y, extras, rules, every = enumerated(loss, seed)
    k = max(3, min(size for size, _ in every.values()))
    for backend in backends_for(loss):
        problem, _ = pose(X, y, k, 0.0, rules, **options_of(loss), **extras)
        # From a poor start, so that the backend has to find the answer as well as prove it.
        answer = get_backend(backend).solve(problem, required_solution(problem), SolveOptions())
        least, unit = (
            min(value for size, value in every.values() if size <= k),
            problem.loss.unit(problem.design),
        )
        assert every[problem.design.names_of(answer.z)][1] == pytest.approx(least, rel=1e-6)
        assert least * (1 - 1e-6) <= answer.bound * unit <= least * (1 + 1e-9)
        if loss in ("gamma", "tweedie"):  # whose AIC is not the deviance and a price
            continue
        model = best_subset(X, y, criterion="aic", constraints=rules, **options_of(loss), backend=backend, **extras)
        assert model.status == "optimal" and obeys(model, X, rules)
        assert model.deviance + 2 * model.size == pytest.approx(min(value + 2 * size for size, value in every.values()))


@pytest.mark.parametrize(
    ("loss", "seed", "backend"),
    sweep(
        with_backends(("bnb", "highs"), (1, 4, 5, 8, 13)),
        [("logistic", 4, "bnb"), ("poisson", 13, "bnb"), ("tweedie", 5, "bnb")],
    ),
)
def test_the_best_of_each_size_equal_enumeration(loss, seed, backend):
    X, y, extras, rules, every = enumerated(loss, seed)
    models = best_subsets(X, y, 5, 3, rules, backend, **options_of(loss), **extras)
    assert models and all(model.status == "optimal" for model in models)
    for size in range(1, 6):
        expected = sorted(value for own, value in every.values() if own == size)[:3]
        assert [model.deviance for model in models if model.size == size] == pytest.approx(expected)


@pytest.mark.parametrize(
    ("loss", "backend"), sweep(with_backends(BACKENDS), [("logistic", "bnb"), ("poisson", "scip")])
)
def test_a_check_equals_enumeration(loss, backend):
    X, y, _, _, every = enumerated(loss, 0)
    usual = min((terms for terms in every if len(terms) <= 4), key=lambda terms: every[terms][1])
    limit = 1 + (largest_vif(X, y, usual) - 1) * 0.8
    model = best_subset(X, y, 4, constraints=[MaxVIF(limit)], **options_of(loss), backend=backend)
    passing = [value for terms, (size, value) in every.items() if size <= 4 and largest_vif(X, y, terms) <= limit]
    assert (model.status, model.deviance) == ("optimal", pytest.approx(min(passing))) and model.terms != usual


PENALTIES = [(0.02, 0.0), (0.0, 0.2), (0.1, 0.05)]


@pytest.mark.parametrize(
    ("loss", "seed"), sweep(product(ALL_FAMILIES, range(6)), [("logistic", 2), ("poisson", 3), ("gamma", 4)])
)
def test_penalties_equal_enumeration(loss, seed):
    (X, y, _), (gamma, l2) = (
        random_case(loss, seed, 6, dependent=seed > 2, separated=seed % 2 and loss != "gamma"),
        PENALTIES[seed % 3],
    )
    least = min(least_objective(loss, X, y, terms, (), gamma, l2) for terms in subsets(list(X), 3))
    for backend in ("auto", GENERAL[seed % 4]):
        model = best_subset(X, y, 3, gamma, **options_of(loss), l2=l2, backend=backend)
        assert (model.status, model.objective) == ("optimal", pytest.approx(least, rel=2e-6))


@pytest.mark.parametrize(
    ("loss", "kind", "seed"),
    sweep(
        product(ALL_FAMILIES, ON_COEFFICIENTS, range(2)),
        [("logistic", "Bounds", 0), ("poisson", "SameSign", 1), ("tweedie", "Bounds", 1)],
    ),
)
def test_rules_on_coefficients_equal_enumeration(loss, kind, seed):
    X, y, _ = random_case(loss, seed + 20, 6)
    rules = [random_rule(kind, np.random.default_rng(seed), X)]
    allowed = [
        terms for terms in subsets(list(X), 3) if all(test(set(terms)) for test in meaning_of(rules, X).on_terms)
    ]
    least = min(least_objective(loss, X, y, terms, rules) for terms in allowed)
    for backend in ("auto", *GENERAL):
        model = best_subset(X, y, 3, constraints=rules, **options_of(loss), backend=backend)
        assert (model.status, model.deviance) == ("optimal", pytest.approx(least, rel=2e-6)) and obeys(model, X, rules)


@pytest.mark.parametrize(("loss", "seed"), list(product(FAMILIES, range(8))))
def test_a_stopped_search_has_a_true_bound_on_small_separable_tables(loss, seed):
    X, y, _ = random_case(loss, seed, 7, rows=14, dependent=seed % 2)
    y = y * (X.a > X.a.median()).to_numpy() if loss == "poisson" else y
    problem, _ = pose(X, y, 3, 0.0, (), loss=loss)
    # statsmodels' steps can diverge under separation, which a descent cannot.
    least = min(least_objective(loss, X, y, terms) for terms in subsets(list(X), 3)) / problem.loss.unit(problem.design)
    for nodes in (1, 6, 12, 80, None):
        answer = get_backend("bnb").solve(problem, required_solution(problem), SolveOptions(node_limit=nodes))
        assert answer.bound <= least + 1e-9
    assert answer.bound >= least - 1e-5


@pytest.mark.parametrize(("loss", "intercept"), list(product(FAMILIES, [True, False])))
def test_coefficients_and_criteria_equal_statsmodels(loss, intercept):
    X, y, extras = random_case(loss, 3, factors=2, extras=True)
    for criterion in ("aic", "bic"):
        model = best_subset(X, y, criterion=criterion, loss=loss, fit_intercept=intercept, **extras)
        A = matrix_of(X, model.terms, intercept)
        expected = glm(loss, A, y, **extras)
        np.testing.assert_allclose(model.table().estimate[A.columns], expected.params, rtol=1e-7)
        assert model.criterion_value == pytest.approx(expected.aic if criterion == "aic" else expected.bic_llf)
        assert model.deviance == model.rss == pytest.approx(expected.deviance) == model.objective
        np.testing.assert_allclose(model.predict(X, offset=extras["offset"]), expected.fittedvalues, rtol=1e-7)


def test_a_nearly_dependent_column_is_not_taken_for_a_dependent_one():
    rng = np.random.default_rng(0)
    a, hidden, noise = rng.normal(size=(3, 200))
    X, y = pd.DataFrame({"a": a, "noise": noise, "b": a + 1e-7 * hidden}), hidden + rng.logistic(size=200) > 0
    problem, _ = pose(X, y, 2, 0.0, (), loss="logistic")
    answer = get_backend("bnb").solve(problem, required_solution(problem), SolveOptions())
    assert problem.design.names_of(answer.z) == ("a", "b")


@pytest.mark.parametrize("loss", [*FAMILIES, "gamma", "tweedie"])
def test_the_pyomo_model_holds_the_deviance(loss):
    X, y, extras = random_case(loss, 1, extras=True)
    model, eta = build_model(X, y, 2, **options_of(loss), **extras), np.linspace(-1, 1, len(y))
    model.loss.eta.set_values(dict(enumerate(eta)))
    assert model.objective() == pytest.approx(deviance(loss, y, eta, extras["sample_weight"]))
    with pytest.raises(RegmodelError, match="'aic' and 'bic'"):
        best_subset(X, y, criterion="cp", loss=loss)


@pytest.mark.parametrize(
    ("name", "value"),
    [
        ("pima", 739.45343),
        ("mammo", 613.39062),
        ("parkinsons", 113.49699),
        ("seismic_bumps", 1097.10880),
        ("bio_chemists", 3312.34883),
    ],
)
def test_published_optima(real, name, value):
    X, y = real(f"glm/{name}")
    model = best_subset(X, y, criterion="aic", loss="logistic" if y.name == "y" else "poisson")
    assert (model.status, model.criterion_value) == ("optimal", pytest.approx(value, abs=1e-5))
