"""Firth's (1993) penalised likelihood, which adds half the log of the determinant of the information.

Its maximum is finite under separation. That log is convex in the logs of the rows' information, with their leverages
as its slopes. So each step on the likelihood of data that these augment also raises the penalised one.

The penalised likelihood is not concave. Where a continuous column separates the rows, it can have one maximum with a
gentle slope, which many rows inform, and others with steep ones, which rest on the few rows next to the boundary.
"""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from functools import partial

import numpy as np
from scipy import linalg

from regmodel.design.scaling import Design
from regmodel.losses.glm.coordinates import Coordinates
from regmodel.losses.glm.deviance import Deviance, as_fit, as_point, grain, intercept_unit, pearson
from regmodel.losses.glm.fitting import fit_with_prior, program_of, remembered
from regmodel.losses.glm.newton import FREE, descend, evaluated
from regmodel.model.fit import NO_PENALTY, ConstrainedSolver, Fit
from regmodel.numerics.information import leverages, log_determinant
from regmodel.numerics.sparse_matrix import Matrix, weighted_gram

_MOST_STEPS = 500
# In the weight of one event: what a step must gain, for estimates, for a test, and to compare maxima.
_FINE = 1e-11
_COARSE = 3e-4
_ROUGH = 3e-3
# The search for other maxima walks at most this many strides along each line.
_MOST_STRIDES = 12
# On two of those lines, each stride multiplies or divides the coefficients by this.
_STRETCH = 1.5
# On the others it moves half a standard error, in one of this many directions that the rows inform least.
_LOOSE_DIRECTIONS = 2
# A last step that changes no entry of x by this much is taken on trust, since round-off would hide its gain.
_TINY_STEP = 1e-4
# In the weight of one event: a walk ends where the loss has risen by this much.
_HOPELESS = 15.0
# From an augmented likelihood and a point, to a point that is better on it.
Improve = Callable[[Deviance, np.ndarray], np.ndarray | None]


@dataclass(frozen=True, eq=False)
class Firth:
    """`event` is the weight that one event has in `likelihood`, and `is_idle` marks its columns that depend on others.

    `spanning` has the span of the other columns, and is well conditioned. The penalty is that of orthonormal columns,
    whose information has a log determinant that is less by `log_volume`.
    """

    likelihood: Deviance
    event: float
    is_idle: np.ndarray
    spanning: Matrix
    log_volume: float

    @classmethod
    def of(cls, design: Design, columns: np.ndarray) -> "Firth":
        posed = Coordinates.independent(design, columns)
        event = design.total_weight / design.sample.count(design.rows) * grain(design) / pearson(design)
        is_idle = np.append(~np.isin(columns, posed.columns), np.zeros(int(design.has_intercept), bool))
        log_volume = 0.0
        if not posed.is_orthonormal:
            log_volume = log_determinant(posed.likelihood.matrix, design.shares / intercept_unit(design) ** 2)
        return cls(Deviance.compact(design, columns), event, is_idle, posed.likelihood.matrix, log_volume)

    def maximum(self, x: np.ndarray, is_held: np.ndarray, tolerance: float = _COARSE) -> tuple[np.ndarray, float]:
        """The nearest maximum that keeps some entries of x, and its loss. The penalty stays that of all the columns."""
        found = self.iterated(x, partial(_newton_step, is_held), tolerance)
        assert found is not None
        return found

    def highest_maximum(
        self, x: np.ndarray, is_held: np.ndarray, tolerance: float = _COARSE
    ) -> tuple[np.ndarray, float]:
        """The best of the maximum nearest to x and of those that are reached from the lines through that one."""
        best, least = self.maximum(x, is_held, tolerance)
        starts = [point for line in self._lines(best, is_held) for point in self._walk(best, line)[0][1:]]
        for start in starts:
            found, loss = self.maximum(start, is_held, _ROUGH)
            if loss < least:
                best, least = self.maximum(found, is_held, tolerance)
        return best, least

    def looks_convex(self, x: np.ndarray, is_held: np.ndarray) -> bool:
        """Whether the loss is convex along the lines through a maximum, to far beyond any interval's end.

        It mostly is where a dummy separates the rows. The nearest maximum is then taken for the only one.
        """
        for line in self._lines(x, is_held):
            points, losses = self._walk(x, line)
            strides = np.linalg.norm(np.diff(points, axis=0), axis=1)
            slopes = np.diff(losses) / np.maximum(strides, 1e-300)
            if (np.diff(slopes, prepend=0) < 0).any():
                return False
        return True

    def _lines(self, x: np.ndarray, is_held: np.ndarray) -> Iterator[np.ndarray]:
        """Rows of points that lead away from a maximum: to steeper and gentler slopes, and to other boundaries."""
        if is_held.all():
            return
        strides = np.arange(1, _MOST_STRIDES + 1)[:, None]
        gram = weighted_gram(self.likelihood.matrix[~is_held], self.likelihood.expected(x).curvature)
        information, directions = linalg.eigh(gram, subset_by_index=(0, min(_LOOSE_DIRECTIONS, len(gram)) - 1))
        steps = np.zeros((len(information), len(x)))
        steps[:, ~is_held] = (directions * np.sqrt(self.event / np.maximum(np.abs(information), 1e-100))).T
        for sign in (1, -1):
            yield np.where(is_held, x, x * _STRETCH ** (sign * strides))
            for step in steps:
                yield x + sign * strides * step / 2

    def _walk(self, x: np.ndarray, line: np.ndarray) -> tuple[np.ndarray, list[float]]:
        """x and the points of a line from it, up to the first whose loss is hopeless; and their losses."""
        losses = [self.loss(x)]
        for point in line:
            loss = self.loss(point)
            if not loss < losses[0] + _HOPELESS * self.event:
                break
            losses.append(loss)
        return np.vstack([x, line])[: len(losses)], losses

    def loss(self, x: np.ndarray) -> float:
        """With the penalty."""
        here = self.likelihood.expected(x)
        return float(here.losses.sum()) + self._penalty(log_determinant(self.spanning, here.curvature))

    def _penalty(self, log_information: float) -> float:
        return -self.event * (log_information - self.log_volume) / 2

    def iterated(self, x: np.ndarray, improve: Improve, tolerance: float) -> tuple[np.ndarray, float] | None:
        """Improve x on the likelihood that its leverages augment, until that gains little. None if `improve` fails."""
        likelihood = self.likelihood
        value = np.inf
        _, leverage = self._measure(x)
        for _ in range(_MOST_STEPS):
            extra = self.event * leverage
            y, weights = likelihood.family.augmented(likelihood.y, likelihood.weights, extra, likelihood.eta(x))
            found = improve(replace(likelihood, y=y, weights=weights), x)
            if found is None:
                return None
            x = found
            before = value
            value, leverage = self._measure(x)
            if not before - value > tolerance * self.event:
                break
        return x, value

    def _measure(self, x: np.ndarray) -> tuple[float, np.ndarray]:
        """The penalised loss, and the rows' leverages."""
        here = self.likelihood.expected(x)
        leverage, log_information = leverages(self.spanning, here.curvature)
        return float(here.losses.sum()) + self._penalty(log_information), leverage


def _newton_step(is_held: np.ndarray, augmented: Deviance, x: np.ndarray) -> np.ndarray:
    """x after one step in the entries that are not held."""
    likelihood = augmented.holding(is_held, x)
    found = descend(likelihood, FREE, evaluated(likelihood, FREE, x[~is_held]), most_steps=1)
    moved = x.copy()
    moved[~is_held] = found.x
    if found.step and np.abs(found.step.change).max(initial=0) < _TINY_STEP:
        moved[~is_held] += found.step.change
    return moved


def firth_fit(design: Design, columns: np.ndarray) -> Fit:
    """Its objective holds the penalty."""

    def make() -> Fit:
        firth = Firth.of(design, columns)
        start = as_point(design, fit_with_prior(design, columns))
        x, loss = firth.maximum(start, firth.is_idle, _FINE)
        if not firth.looks_convex(x, firth.is_idle):
            x, loss = firth.highest_maximum(x, firth.is_idle, _FINE)
        return as_fit(design, columns, x, loss)

    return remembered(design, columns, "firth", make)


def constrained_firth_fit(design: Design, columns: np.ndarray, solver: ConstrainedSolver) -> Fit | None:
    """Firth's fit under rules on coefficients, or None if they allow none."""

    def improve(augmented: Deviance, x: np.ndarray, relaxed: np.ndarray | None = None) -> np.ndarray | None:
        found = solver(relaxed, partial(program_of, augmented, x, NO_PENALTY, len(columns)))
        return found if found is None or found is relaxed else found[: len(x)]

    firth = Firth.of(design, columns)
    free = firth_fit(design, columns)
    start = as_point(design, free)
    if improve(firth.likelihood, start, relaxed=start) is start:  # it obeys the rules already
        return free
    found = firth.iterated(start, improve, _FINE)
    return None if found is None else as_fit(design, columns, *found)
