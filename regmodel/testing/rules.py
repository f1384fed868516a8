"""The contract of a rule."""

import inspect
import pickle
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
from sklearn.base import clone

from regmodel.backends import Backend, Capability, Problem, Solution, usable_backends
from regmodel.constraints import Candidate, Constraint, Cut
from regmodel.design.encoding import Transforms
from regmodel.design.given import Given
from regmodel.design.scaling import Design
from regmodel.estimators.regressor import HolisticRegressor
from regmodel.options import Options
from regmodel.selection.procedure import run_procedure
from regmodel.selection.validation import Validation
from regmodel.subset import pose
from regmodel.testing.enumeration import example_table, proves_the_optimum, selections

# From the terms, their columns' coefficients in the data's units, and the design, to whether they obey the rule.
Predicate = Callable[[set[str], dict[str, float], Design], bool]


def check_rule(
    rule: Constraint,
    obeys: Callable[..., bool],
    X: Any = None,
    y: Any = None,
    *,
    k: int = 3,
    transforms: Transforms = None,
    backends: Sequence[str | Backend] | None = None,
) -> None:
    """Assert that a rule means what `obeys` says: on every backend, in a fit, and after cloning or pickling.

    Parameters
    ----------
    rule : Constraint
        A rule with `build`, `check` or both.
    obeys : callable
        `obeys(terms, coef)` says in plain Python whether a model obeys the rule. `terms` is a set, and `coef` a dict
        by column. If the rule reads the data, add a parameter `design`: it gets that of the rows being fitted.
    X, y : optional
        A table of at most 16 terms, since it is enumerated. By default, `example_table()`.
    k : int, default=3
        The largest size to try.
    transforms : optional
        With these, `obeys` also meets forms such as "log(a)", and says what the rule means for them.
    backends : sequence, optional
        By default, all that are installed and can take the rule.
    """
    X, y = example_table() if X is None else (X, y)
    predicate = _with_a_design(obeys)
    problem, _ = pose(X, y, k, 0.0, [rule], transforms=transforms)
    unruled, _ = pose(X, y, k, 0.0, [], transforms=transforms)
    _on_every_selection(problem, unruled, predicate)
    needs = [Capability.SIDE_ROWS] if problem.constraints.side_parts else []
    for backend in usable_backends(*needs) if backends is None else backends:
        for gamma in (0.0, 0.02):
            model = proves_the_optimum(backend, X, y, k, gamma, [rule], transforms=transforms)
            assert predicate(set(model.terms), model.coef.to_dict(), problem.design), (
                f"{model.backend} returns {model}, which breaks the rule."
            )
    estimator = HolisticRegressor(
        [rule], transforms=transforms, max_correlation=None, alpha=None, max_condition=None, prove="none"
    )
    _in_a_fit(estimator, X, y, predicate)
    if problem.checker is None:
        _in_folds(estimator.set_params(selection="cv"), X, y, predicate)


def _with_a_design(obeys: Callable[..., bool]) -> Predicate:
    """`obeys` as a function of three arguments. It gets the design if it names that, or requires a third argument."""
    parameters = inspect.signature(obeys).parameters
    required = [name for name, item in parameters.items() if item.default is item.empty]
    if "design" in parameters:
        return lambda terms, coef, design: obeys(terms, coef, design=design)
    if len(required) == 3:
        return lambda terms, coef, design: obeys(terms, coef, **{required[2]: design})
    return lambda terms, coef, design: obeys(terms, coef)


def _on_every_selection(problem: Problem, unruled: Problem, obeys: Predicate) -> None:
    """The rule allows just what `obeys` accepts, and no cut from its check bans a model that passes."""
    design, checker = problem.design, problem.checker
    passed = []
    cuts: list[Cut] = []
    for z in filter(unruled.constraints.allows, selections(problem)):
        terms = set(design.names_of(z))
        ruled = problem.evaluate(z)
        free = unruled.evaluate(z)
        assert free is not None
        failure = checker.failure(Candidate(problem, ruled, checker)) if checker and ruled else None
        if failure is not None:
            cuts += failure.cuts
        if ruled is not None and failure is None:
            assert obeys(terms, _coef(design, ruled), design), f"The rule allows a fit of {terms} that obeys() rejects."
            passed.append(terms)
        if obeys(terms, _coef(design, free), design):
            assert ruled is not None, f"The rule forbids {terms}, which obeys() accepts."
            assert not free.beats(ruled), (
                f"The rule moves the coefficients of {terms}, which obeys() accepts as they are."
            )
            assert failure is None, f"The check fails {terms}, which obeys() accepts: {failure.reason}"
    for cut in dict.fromkeys(cuts):
        wronged = [terms for terms in passed if cut.bans(tuple(terms))]
        assert not wronged, f"The check's {cut} bans {wronged[0]}, which passes."


def _in_a_fit(estimator: HolisticRegressor, X: Any, y: Any, obeys: Predicate) -> None:
    """Every model of a full fit obeys the rule, and a cloned or pickled estimator finds the same ones."""
    fits = [copy.fit(X, y) for copy in (clone(estimator), pickle.loads(pickle.dumps(estimator)), estimator)]
    assert all(fit.models_ == estimator.models_ for fit in fits), "A cloned or pickled rule gives other models."
    setup = estimator._job.setup
    for model in estimator.models_:
        assert obeys(set(model.terms), model.coef.to_dict(), setup.design), (
            f"A fit returns {model}, which breaks the rule."
        )


def _in_folds(estimator: HolisticRegressor, X: Any, y: Any, obeys: Predicate) -> None:
    """Cross-validation keeps the model of every cell in every fold."""
    decision = run_procedure(Given(X, y), Options.checked(**estimator.get_params(deep=False))).decision
    setup = decision.setup
    validation = decision.choice.scores
    assert isinstance(validation, Validation)
    for fold, (train, _) in zip(validation.predictors, setup.split.folds, strict=True):
        design = Design(setup.sample, train)
        has_model = fold.path.objective < np.inf
        for z, beta in zip(fold.path.selected[has_model], fold.path.beta[has_model], strict=True):
            coef = {design.columns[at]: float(beta[at] * fold.unit[at]) for at in design.columns_of(z)}
            assert obeys(set(design.names_of(z)), coef, design), f"A fold's model, {coef}, breaks the rule."


def _coef(design: Design, solution: Solution) -> dict[str, float]:
    """By column, in the data's own units."""
    slopes, _ = solution.fit.in_units(design)
    return {design.columns[at]: slope for at, slope in zip(solution.columns, slopes.tolist(), strict=True)}
