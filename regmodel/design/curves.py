"""Curves: forms of a column that take several coefficients. The first is always that of the column itself."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from itertools import pairwise
from math import comb
from typing import ClassVar, Self

import numpy as np

from regmodel.design.table import Table
from regmodel.design.terms import Lesson, Measured

# By the number of knots, the quantiles at which they customarily lie (Harrell 2015).
KNOT_QUANTILES = {3: (0.1, 0.5, 0.9), 5: (0.05, 0.275, 0.5, 0.725, 0.95)}
USUAL_KNOTS = 5
# Control points lie nearer to a curve on a shorter stretch, so each piece is cut into so many.
_STRETCHES = 4


@dataclass(frozen=True)
class Curve(Measured):
    is_plain: ClassVar[bool] = False

    def basis(self, x: np.ndarray) -> np.ndarray:
        """The term's columns at these values of its source."""
        raise NotImplementedError

    def values(self, table: Table) -> np.ndarray:
        return self.basis(self.raw(table))

    def _control_steps(self, ends: Sequence[float], degree: int) -> np.ndarray:
        """The steps between the Bézier control points of a curve that is one polynomial from each end to the next.

        Its slope is a weighted mean of those steps, so it rises all the way if they all do.
        """
        t = np.linspace(0, 1, degree + 1)
        bernstein = np.column_stack([comb(degree, k) * t**k * (1 - t) ** (degree - k) for k in range(degree + 1)])
        starts = np.unique([np.linspace(*piece, _STRETCHES + 1) for piece in pairwise(ends)])
        steps: list[np.ndarray] = []
        for first, last in pairwise(starts):
            controls = np.linalg.solve(bernstein, self.basis(first + t * (last - first)))
            own = np.diff(controls, axis=0) * degree / (last - first)
            steps.append(own[1:] if steps else own)  # the first is the slope at which the stretch before ended
        return np.vstack(steps)


@dataclass(frozen=True)
class Polynomial(Curve):
    """x, (x - centre)^2, and so on up to the power of its width."""

    centre: float = 0.0
    kind: ClassVar[str] = "polynomial"

    @property
    def aliases(self) -> tuple[str, ...]:
        names = (f"poly({self.source},{self.width})", f"poly({self.source}, {self.width})")
        return (*names, f"quadratic({self.source})") if self.width == 2 else names

    def basis(self, x: np.ndarray) -> np.ndarray:
        return np.column_stack([x, *((x - self.centre) ** power for power in range(2, self.width + 1))])

    def rises(self, table: Table) -> np.ndarray | None:
        return None if self.held is None else self._control_steps(self.held, self.width)

    def learn(self, lesson: Lesson) -> Self:
        filled = super().learn(lesson)
        return replace(filled, centre=lesson.centres(filled.raw(lesson.table)[:, None])[0])


@dataclass(frozen=True)
class Spline(Curve):
    """A natural cubic spline: x, and for each inner knot the spline that is 1 there and 0 at the other knots.

    Each is straight beyond the outer knots. With `through_origin`, each is shifted to be 0 at 0.
    """

    knots: tuple[float, ...] = ()
    through_origin: bool = False
    kind: ClassVar[str] = "spline"

    @property
    def aliases(self) -> tuple[str, ...]:
        return (f"spline({self.source},{self.width + 1})", f"spline({self.source}, {self.width + 1})")

    def basis(self, x: np.ndarray) -> np.ndarray:
        knots = np.array(self.knots)
        bends = _cardinal_splines(knots, x)
        if self.through_origin:
            bends -= _cardinal_splines(knots, np.zeros(1))
        return np.vstack([x, bends]).T

    def rises(self, table: Table) -> np.ndarray:
        """Beyond the outer knots it keeps the slope that it has there."""
        return self._control_steps(self.knots, 3)

    def learn(self, lesson: Lesson) -> Self:
        knots = place_knots(self.known(lesson), self.width + 1) or self.knots
        return replace(super().learn(lesson), knots=knots, through_origin=not lesson.has_intercept)


def _cardinal_splines(knots: np.ndarray, x: np.ndarray) -> np.ndarray:
    """A line for each inner knot: at x, the natural spline that is 1 at that knot and 0 at the others."""
    # The splines are the same in any unit, and in that of their span no cube overflows.
    span = knots[-1] - knots[0]
    knots, x = knots / span, x / span
    steps = knots[1:] - knots[:-1]
    heights = np.eye(len(knots))[1:-1]
    chords = (heights[:, 1:] - heights[:, :-1]) / steps
    # The second derivatives are 0 at the outer knots. At the inner ones they make the slope continuous.
    continuity = np.diag(2 * (steps[:-1] + steps[1:])) + np.diag(steps[1:-1], 1) + np.diag(steps[1:-1], -1)
    second = np.zeros_like(heights)
    second[:, 1:-1] = np.linalg.solve(continuity, 6 * (chords[:, 1:] - chords[:, :-1]).T).T
    slopes = chords - steps * (2 * second[:, :-1] + second[:, 1:]) / 6
    last_slope = chords[:, -1] + steps[-1] * second[:, -2] / 6
    # Each piece is a polynomial in the distance from its first knot. The two outer pieces are straight.
    pieces = np.zeros((4, len(heights), len(knots) + 1))
    pieces[0, :, 1:] = heights
    pieces[1, :, 0], pieces[1, :, 1:-1], pieces[1, :, -1] = slopes[:, 0], slopes, last_slope
    pieces[2, :, 1:] = second / 2
    pieces[3, :, 1:-1] = (second[:, 1:] - second[:, :-1]) / (6 * steps)
    piece = knots.searchsorted(x, side="right")
    distance = x - knots[np.maximum(piece - 1, 0)]
    constant, linear, square, cube = pieces.take(piece, axis=2)
    return np.asarray(constant + distance * (linear + distance * (square + distance * cube)))


def place_knots(values: np.ndarray, count: int) -> tuple[float, ...]:
    """At quantiles of the values. Ties count for less, until no two knots meet. There are none if all values tie."""
    values = np.sort(values)
    while len(values):
        knots = np.interp(np.multiply(KNOT_QUANTILES[count], len(values) - 1), np.arange(len(values)), values)
        if (knots[1:] > knots[:-1]).all():
            return tuple(knots.tolist())
        distinct, copies = np.unique(values, return_counts=True)
        values = np.repeat(distinct, np.minimum(copies, copies.max() // 2))
    return ()
