"""Contract tests for a rule and for a backend. Call them from your own tests; a broken promise is an AssertionError."""

import pickle
from collections.abc import Callable, Iterator, Sequence
from itertools import combinations
from typing import Any

import numpy as np
import pandas as pd
from sklearn.base import clone

from regmodel.backends import Backend, Capability, Problem, SolveOptions, get_backend, usable_backends
from regmodel.constraints import AtLeast, Bounds, Constraint, Cut, Group, Include, MaxCorrelation, Requires, SameSign
from regmodel.design.encoding import Transforms
from regmodel.errors import RegmodelError
from regmodel.estimator import HolisticRegressor
from regmodel.results.model import Model
from regmodel.solving.solve import solve_cell
from regmodel.subset import best_subset, pose

# Takes the selected terms, and the selected columns' coefficients in the data's units.
Predicate = Callable[[set[str], dict[str, float]], bool]


def example_table(seed: int = 0, noise: float = 1.0) -> tuple[pd.DataFrame, pd.Series]:
    """80 rows of the correlated columns a to g, with y = 3a - 2b + 1.5c - d + 0.7e + noise."""
    generator = np.random.default_rng(seed)
    values = generator.standard_normal((80, 7)) + 0.7 * generator.standard_normal((80, 1))
    y = values @ [3, -2, 1.5, -1, 0.7, 0, 0] + noise * generator.standard_normal(80)
    return pd.DataFrame(values, columns=list("abcdefg")), pd.Series(y, name="y")


def check_rule(
    rule: Constraint,
    obeys: Predicate,
    X: Any = None,
    y: Any = None,
    *,
    k: int = 3,
    transforms: Transforms = None,
    backends: Sequence[str | Backend] | None = None,
) -> None:
    """The rule means what `obeys(terms, coef)` says: on every backend, in every fold, and after cloning or pickling.

    X and y default to `example_table()`. Keep a table of your own to a dozen terms, since it is enumerated.
    With `transforms`, `obeys` also meets forms such as "log(a)", and says what the rule means for them.
    """
    X, y = example_table() if X is None else (X, y)
    problem, _ = pose(X, y, k, 0.0, [rule], transforms=transforms)
    design, unruled = problem.design, pose(X, y, k, 0.0, [], transforms=transforms)[0]
    for z in filter(unruled.constraints.allows, _selections(problem)):
        terms = set(design.names_of(z))
        ruled, free = problem.evaluate(z), unruled.evaluate(z)
        assert free is not None
        if ruled is not None:
            assert obeys(terms, _coefficients(problem, ruled)), f"The rows allow a fit of {terms} that obeys() rejects."
        if obeys(terms, _coefficients(problem, free)):
            assert ruled is not None, f"The rows forbid {terms}, which obeys() accepts."
            assert not free.beats(ruled), (
                f"The rows move the coefficients of {terms}, which obeys() accepts as they are."
            )
    needs = [Capability.SIDE_ROWS] if problem.constraints.side_parts else []
    for backend in usable_backends(*needs) if backends is None else backends:
        for gamma in (0.0, 0.02):
            model = _proves_the_optimum(backend, X, y, k, gamma, [rule], transforms)
            assert obeys(set(model.terms), model.coef.to_dict()), (
                f"{model.backend} returns {model}, which breaks the rule."
            )
    estimator = HolisticRegressor(
        [rule], transforms=transforms, max_correlation=None, alpha=None, max_condition=None, prove="none"
    )
    fits = [copy.fit(X, y) for copy in (clone(estimator), pickle.loads(pickle.dumps(estimator)), estimator)]
    assert all(fit.models_ == estimator.models_ for fit in fits), "A cloned or pickled rule gives other models."
    for model in estimator.models_:
        assert obeys(set(model.terms), model.coef.to_dict()), f"A fit returns {model}, which breaks the rule."
    design = estimator.result_.setup.design
    for path, _, unit, _ in estimator.result_.choice.validation.predictors:
        for z, beta in zip(path.selected[path.objective < np.inf], path.beta[path.objective < np.inf], strict=True):
            coef = {design.columns[j]: float(beta[j] * unit[j]) for j in design.columns_of(z)}
            assert obeys(set(design.names_of(z)), coef), f"A fold's model, {coef}, breaks the rule."


def check_backend(backend: str | Backend) -> None:
    """The backend proves small problems with the usual traps, from a poor start too, and takes a time limit of 0."""
    solver = get_backend(backend)
    X, y = example_table()
    factor = X.assign(g=np.resize(["p", "q", "r", "p"], len(X)))
    dependent = X.assign(f=X["a"] - X["b"], g=X["c"])
    twins = X.assign(b=X["a"] + 0.04 * X["b"])
    on_terms: list[list[Constraint]] = [
        [],
        [Group(["a", "f"]), AtLeast(["e", "g"])],
        [Requires("a", ["e"]), MaxCorrelation(0.4)],
    ]
    on_terms += [[Include(["g"]), Cut(["a", "g"], supersets=True)]]
    on_coefficients: list[list[Constraint]] = [[Bounds({"a": (None, 1), "b": (0, None)})], [SameSign(["a", "b", "d"])]]
    for rules in on_terms + on_coefficients * (Capability.SIDE_ROWS in solver.capabilities):
        for table, gamma in ((X, 0.0), (factor, 0.02), (dependent, 0.0), (dependent, 0.02)):
            _proves_the_optimum(solver, table, y, 3, gamma, rules)
    _proves_the_optimum(solver, *example_table(noise=1e-3), 6, 0.0, [])
    _proves_the_optimum(solver, twins, 500 * (twins["a"] - twins["b"]) + y, 3, 0.0, [])
    _improves_a_poor_start(solver, X, y)
    hurried = best_subset(X, y, 3, backend=solver, time_limit=0)
    assert not hurried.notes, f"At a time limit of 0: {hurried.notes}"


def _selections(problem: Problem) -> Iterator[np.ndarray]:
    terms = range(len(problem.design.terms))
    if len(terms) > 16:
        raise RegmodelError(
            f"The contract test enumerates the table, and {len(terms)} terms are too many. Pass at most 16."
        )
    chosen = (np.isin(terms, subset) for count in range(problem.k + 1) for subset in combinations(terms, count))
    return (z for z in chosen if problem.design.widths @ z <= problem.k)


def _coefficients(problem: Problem, solution: Any) -> dict[str, float]:
    values = solution.fit.beta * problem.design.unit[solution.columns]
    return {
        problem.design.columns[column]: float(value) for column, value in zip(solution.columns, values, strict=True)
    }


def _least_objective(problem: Problem) -> float:
    return min(solution.objective for solution in map(problem.settle, _selections(problem)) if solution is not None)


def _proves_the_optimum(
    backend: str | Backend,
    X: Any,
    y: Any,
    k: int,
    gamma: float,
    rules: Sequence[Constraint],
    transforms: Transforms = None,
) -> Model:
    problem, _ = pose(X, y, k, gamma, rules, transforms=transforms)
    least = _least_objective(problem)
    model = best_subset(X, y, k, gamma, rules, backend, time_limit=60, transforms=transforms)
    case = f"{model.backend}, at k={k} and gamma={gamma} under {list(rules)},"
    assert model.status == "optimal", f"{case} gives no proof. {' '.join(model.notes)}"
    assert problem.is_closed(model.objective, least), f"{case} proves {model.objective}, and enumeration finds {least}."
    return model


def _improves_a_poor_start(backend: Backend, X: Any, y: Any) -> None:
    """The local search's start is usually optimal, which would hide a backend that only hands it back."""
    problem, _ = pose(X, y, 3, 0.0, [])
    start = problem.evaluate(problem.design.mask_of(["f", "g"]))
    assert start is not None
    verdict, least = solve_cell(problem, start, backend, SolveOptions()), _least_objective(problem)
    found = verdict.solution.objective
    assert problem.is_closed(found, least), (
        f"From a poor start, {backend.name} ends at {found}, and enumeration finds {least}."
    )
    assert verdict.proves(problem), f"From a poor start, {backend.name} gives no proof. {verdict.notes}"
