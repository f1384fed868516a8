"""Maximum-likelihood fits of some columns, exact or quick."""

from collections.abc import Callable
from functools import partial
from weakref import WeakKeyDictionary

import numpy as np

from regmodel.design.scaling import Design
from regmodel.losses.glm.coordinates import Coordinates
from regmodel.losses.glm.deviance import Deviance, as_fit, as_point, level_start
from regmodel.losses.glm.newton import (
    Correlations,
    Minimum,
    Penalised,
    SmoothPart,
    certified,
    descend,
    estimated,
    evaluated,
)
from regmodel.model.fit import NO_PENALTY, ConstrainedSolver, Fit, Penalty
from regmodel.numerics.active_set import is_negligible
from regmodel.numerics.convex import Program

# An objective this small is what is left of complete separation, whose infimum is 0.
_NOTHING = 1e-13
# Beforehand, eta has about this standard deviation over the rows (Gelman and others 2008).
_PRIOR_SPREAD = 2.5
# Of one row's deviance: a quick fit only estimates what a step of less than this would gain.
_QUICK = 0.5
# Fits for each design.
_MOST_KEPT = 2000
_kept: WeakKeyDictionary[Design, dict[tuple[bytes, Penalty | str], Fit]] = WeakKeyDictionary()


def remembered(design: Design, columns: np.ndarray, kind: Penalty | str, make: Callable[[], Fit]) -> Fit:
    """The search, the checks and the proof all ask for the same few fits."""
    fits = _kept.setdefault(design, {})
    key = columns.tobytes(), kind
    fit = fits.get(key)
    if fit is None:
        if len(fits) >= _MOST_KEPT:
            fits.clear()
        fit = fits[key] = make()
    return fit


def free_fit(design: Design, columns: np.ndarray, penalty: Penalty = NO_PENALTY, hint: Fit | None = None) -> Fit:
    """With a certified `bound`. Without a penalty, a column that depends on earlier ones gets 0."""
    return remembered(design, columns, penalty, partial(_free_fit, design, columns, penalty, hint))


def _free_fit(design: Design, columns: np.ndarray, penalty: Penalty, hint: Fit | None) -> Fit:
    posed = Coordinates.keeping_slopes(design, columns) if any(penalty) else Coordinates.independent(design, columns)
    rest = Penalised(penalty, posed.size)
    found = descend(posed.likelihood, rest, _start(design, posed, rest, hint))
    v, value, bound = certified(posed.likelihood, rest, found)
    value = _without_remnant(value)
    return _on_all(columns, as_fit(design, posed.columns, posed.basis @ v, value, min(bound, value)))


def _without_remnant(objective: float) -> float:
    return 0.0 if objective <= _NOTHING else objective


def _on_all(columns: np.ndarray, fit: Fit) -> Fit:
    """A fit of the independent ones among some columns, with 0 for the others."""
    return fit._replace(columns=columns, beta=fit.on(columns).beta)


def _start(design: Design, posed: Coordinates, rest: Penalised, hint: Fit | None) -> Minimum:
    """The hint, unless that is worse than having no terms."""
    columns = posed.columns
    if hint is not None and 0 < posed.size == len(columns):
        start = evaluated(posed.likelihood, rest, posed.from_x(as_point(design, hint.on(columns))))
        if start.value <= fit_with_prior(design, columns[:0]).objective:
            return start
    return evaluated(posed.likelihood, rest, level_start(design, posed.size))


def constrained_fit(design: Design, columns: np.ndarray, penalty: Penalty, solver: ConstrainedSolver) -> Fit | None:
    """The fit under rules on coefficients, or None if they allow none. A certified free fit serves if it obeys them."""
    free = free_fit(design, columns, penalty)
    is_certified = free.bound is not None and is_negligible(free.objective - free.bound, free.objective)
    relaxed = as_point(design, free) if is_certified else None
    likelihood = Deviance.of(design, columns)
    x = solver(relaxed, partial(program_of, likelihood, level_start(design, len(columns)), penalty, len(columns)))
    if x is None:
        return None
    if x is relaxed:
        return free
    value = evaluated(likelihood, Penalised(penalty, len(columns)), x).value
    return as_fit(design, columns, x, _without_remnant(value))


def program_of(likelihood: Deviance, start: np.ndarray, penalty: Penalty, size: int) -> Program:
    """The likelihood, with a penalty on its first `size` entries, as a program to which rules can add their rows."""
    width = len(start)
    no_sides = np.empty(0)
    empty = Program(np.zeros((width, width)), np.zeros(width), np.empty((0, width)), no_sides, no_sides)
    return penalty.added_to(empty._replace(smooth=SmoothPart(likelihood, start)), size)


def fit_with_prior(design: Design, columns: np.ndarray, hint: Fit | None = None) -> Fit:
    """A quick fit under a weak normal prior on eta, whose cost is in the objective.

    It stays finite under separation, and a model gains little from separating rows by chance.
    """
    return remembered(design, columns, "prior", partial(_fit_with_prior, design, columns, hint))


def _fit_with_prior(design: Design, columns: np.ndarray, hint: Fit | None) -> Fit:
    posed = Coordinates.independent(design, columns)
    prior = Penalty(l2=design.fit_norm**2 / design.total_weight / _PRIOR_SPREAD**2 / design.sample.count(design.rows))
    correlations = None
    if not posed.is_orthonormal:
        weights = design.shares * design.total_weight / design.fit_norm**2
        correlations = Correlations(design.gram_of(posed.columns), weights)
    rest = Penalised(prior, posed.size, correlations)
    v, value = estimated(posed.likelihood, rest, _start(design, posed, rest, hint), _QUICK / design.n)
    return _on_all(columns, as_fit(design, posed.columns, posed.basis @ v, value))
