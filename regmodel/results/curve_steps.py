"""A curve told as its effect at a few round values, against the lowest of them.

A curve of w columns is fixed by w such steps. So they are just other coefficients of the same fit, and get their
intervals as any coefficients do.
"""

from collections.abc import Callable, Iterable
from dataclasses import replace
from math import floor, log10
from typing import NamedTuple

import numpy as np

from regmodel.design.curves import Curve, Spline
from regmodel.design.sample import Sample
from regmodel.design.terms import Term
from regmodel.inference.estimates import Estimate

Ranges = Iterable[tuple[str, float, float]]
#: From a sample and some of its columns to their estimates.
Estimator = Callable[[Sample, np.ndarray], tuple[Estimate, ...]]


class Steps(NamedTuple):
    """`weights` turns the curve's coefficients into the steps that have these `names`."""

    names: list[str]
    weights: np.ndarray


def steps_of(terms: Iterable[Term], ranges: Ranges) -> dict[Term, Steps]:
    """For each curve: near a spline's knots, and evenly within the range for a polynomial."""
    ends = {name: (least, most) for name, least, most in ranges}
    found: dict[Term, Steps] = {}
    for term in terms:
        if isinstance(term, Spline):
            found[term] = _steps(term, np.array(term.knots))
        elif isinstance(term, Curve) and term.source in ends:
            found[term] = _steps(term, np.linspace(*ends[term.source], 2 * term.width + 3)[1::2])
    return found


def _steps(curve: Curve, near: np.ndarray) -> Steps:
    # Each value moves by at most a quarter of the way to its nearest neighbour, so they stay apart.
    gaps = np.diff(near)
    room = np.minimum(np.append(gaps, np.inf), np.append(np.inf, gaps)) / 2
    points = np.array([round(value, -floor(log10(most))) for value, most in zip(near, room, strict=True)]) + 0.0
    heights = curve.basis(points if curve.held is None else points.clip(*curve.held))
    names = [f"{curve.source}: {point:.12g} vs {points[0]:.12g}" for point in points[1:]]
    return Steps(names, heights[1:] - heights[0])


def step_estimates(sample: Sample, selected: np.ndarray, ranges: Ranges, estimate: Estimator) -> tuple[Estimate, ...]:
    """Those of the steps of the selected terms' curves."""
    if not any(isinstance(sample.terms[term], Curve) for term in selected.nonzero()[0]):
        return ()
    sample = sample.keeping(selected)
    matrix = sample.matrix.copy(order="F")
    names: dict[str, str] = {}
    for curve, steps in steps_of(sample.terms, ranges).items():
        own = [sample.column_position[column] for column in curve.columns]
        matrix[:, own] = np.linalg.solve(steps.weights.T, matrix[:, own].T).T
        names |= dict(zip(curve.columns, steps.names, strict=True))
    estimates = estimate(replace(sample, matrix=matrix), np.arange(len(sample.columns)))
    return tuple(replace(found, name=names[found.name]) for found in estimates if found.name in names)
