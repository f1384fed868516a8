"""The contract of a loss."""

import pickle
from collections.abc import Sequence

import numpy as np
import pandas as pd
from sklearn.base import clone

from regmodel.backends import Backend, Capability, Problem, usable_backends
from regmodel.constraints import Bounds, Constraint, Group
from regmodel.estimators.classifier import HolisticClassifier
from regmodel.estimators.regressor import HolisticRegressor
from regmodel.families.lookup import is_binary
from regmodel.losses import Family, Loss, get_loss
from regmodel.model.fit import Fit
from regmodel.subset import pose
from regmodel.testing.enumeration import example_table, proves_the_optimum, selections

# Random steps away from each fit, from tiny to large. None may lower the objective.
_PROBES = 50


def check_loss(loss: str | Loss | Family, *, backends: Sequence[str | Backend] | None = None) -> None:
    """Assert that a convex loss's parts agree, that backends prove it, and that it serves a whole fit.

    Parameters
    ----------
    loss : str, Loss or Family
        The loss, or its plugin's name.
    backends : sequence, optional
        By default, all that are installed and can take the loss.
    """
    found = get_loss(loss)
    assert found.is_convex, "Only a convex loss can be checked, since the check needs its exact fits."
    whole = example_table() if found.family is None else _table_of(found.family)
    X, y = whole[0].iloc[:40, :5], whole[1].iloc[:40].copy()
    if found.family is None:
        y.iloc[::13] += 15  # outliers, on which one loss differs most from another
    weights = 1.0 + np.arange(40) % 3
    for gamma in (0.0, 0.02):
        _fits_are_minima_within_their_bounds(pose(X, y, 3, gamma, [], None, weights, loss=loss)[0])
    rules: list[Constraint] = [Group(["a", "e"]), Bounds({"b": (-1, 1) if found.family is None else (-0.1, 0.1)})]
    if backends is None:
        backends = usable_backends(Capability.SIDE_ROWS, loss=found)
    for backend in backends:
        proves_the_optimum(backend, X, y, 2, 0.0, [], loss=loss)
        proves_the_optimum(backend, X, y, 3, 0.02, rules, loss=loss, sample_weight=weights)
        proves_the_optimum(backend, X.assign(e=X["a"] - X["b"]), y, 2, 0.0, [], loss=loss, fit_intercept=False)
    kind = HolisticClassifier if is_binary(loss) else HolisticRegressor
    estimator = kind(loss=loss, prove="none")
    fits = [copy.fit(*whole) for copy in (clone(estimator), pickle.loads(pickle.dumps(estimator)))]
    assert fits[0].models_ == fits[1].models_, "A cloned or pickled loss gives other models."
    assert {"a", "b"} <= set(fits[0].models_[0].terms), f"A fit misses the strongest terms: {fits[0].models_[0]}."


def _table_of(family: Family) -> tuple[pd.DataFrame, pd.Series]:
    """The example's columns five times over, and a target that the family allows, with the example's effects on eta."""
    tables = [example_table(seed, noise=0.0) for seed in range(5)]
    X, signal = (pd.concat(parts, ignore_index=True) for parts in zip(*tables, strict=True))
    mean = family.link.mean(signal.to_numpy() / 5)
    generator = np.random.default_rng(0)
    targets = 1.0 * generator.poisson(mean), generator.gamma(4, mean / 4), mean * (1 + generator.random(len(mean))) / 2
    if family.is_binary:
        return X, pd.Series(1.0 * (generator.random(len(mean)) < mean), name="y")
    allowed = [y for y in targets if family.allows(y).all()]
    assert allowed, "The family allows neither counts nor amounts, so the check has no target for it."
    return X, pd.Series(allowed[0], name="y")


def _fits_are_minima_within_their_bounds(problem: Problem) -> None:
    """For every selection, assert that the loss's fit minimises its `score`, and that its bounds hold for that fit."""
    design = problem.design
    loss = problem.loss
    generator = np.random.default_rng(0)
    every = np.arange(len(design.columns))
    step_lengths = np.geomspace(1e-4, 0.3, _PROBES)[:, None]

    def objective(fit: Fit) -> float:
        y, prediction = design.sample.y, fit.predict(design, design.rows)
        if loss.family is not None:
            deviances = loss.family.deviance(y, loss.family.link.mean(prediction))
            total = float(design.sample.weights_of(design.rows) @ deviances)
            return total / loss.unit(design) + problem.penalty.at(fit.beta)
        scores = loss.score(design.standardised(y), design.standardised(prediction))
        assert np.shape(scores) == y.shape, "score() must give one number for each row."
        return float(design.shares @ scores) + problem.penalty.at(fit.beta)

    for solution in filter(None, map(problem.evaluate, selections(problem))):
        fit = solution.fit
        terms = design.names_of(solution.z)
        assert np.isclose(fit.objective, objective(fit)), f"The fit of {terms} reports another loss than score() gives."
        for step in generator.standard_normal((_PROBES, solution.size + 1)) * step_lengths:
            near = fit._replace(beta=fit.beta + step[1:], offset=fit.offset + step[0] / np.sqrt(design.total_weight))
            assert objective(near) >= fit.objective * (1 - 1e-7), f"The fit of {terms} is not a minimum of score()."
        whole = fit.on(every)
        box = loss.enclose(problem, every, fit.objective * (1 + 1e-6), whole)
        assert (box.lower <= whole.beta).all() and (whole.beta <= box.upper).all(), f"The bounds cut off {terms}."
        assert loss.bound(design, every, problem.penalty) <= fit.objective * (1 + 1e-7), f"The bound is above {terms}."
