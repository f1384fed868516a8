"""Firth's (1993) penalised likelihood, which adds half the log of the determinant of the information.

Its maximum is finite under separation. That log is convex in the logs of the rows' variances, with the rows' leverages
as its slopes. So each step on the likelihood of data that these augment also raises the penalised one.
"""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial

import numpy as np
from scipy import linalg

from regmodel.design.scaling import Design
from regmodel.losses.fit import NO_PENALTY, ConstrainedSolver, Fit
from regmodel.losses.glm.fitting import program_of, remembered, steadied_fit
from regmodel.losses.glm.likelihood import Likelihood, as_fit, as_point, basis_of, grain, pearson
from regmodel.losses.glm.newton import FREE, descend, evaluated

_MOST_STEPS = 500
# In the weight of one event: what a step must gain, for estimates and for a test.
_FINE, _COARSE = 1e-11, 3e-4
# From an augmented likelihood and a point, to a point that is better on it.
Improve = Callable[[Likelihood, np.ndarray], np.ndarray | None]


@dataclass(frozen=True, eq=False)
class Firth:
    """`basis` spans the x of `likelihood`, and `event` is the weight that one event has in it."""

    likelihood: Likelihood
    basis: np.ndarray
    event: float

    @classmethod
    def of(cls, design: Design, columns: np.ndarray) -> "Firth":
        kept, basis = basis_of(design, columns)
        whole = np.zeros((len(columns) + design.has_intercept, basis.shape[1]))
        whole[np.append(np.isin(columns, kept), np.ones(int(design.has_intercept), bool))] = basis
        return cls(
            Likelihood.of(design, columns), whole, design.total_weight / design.n * grain(design) / pearson(design)
        )

    @property
    def is_idle(self) -> np.ndarray:
        """The entries of x whose columns depend on earlier ones."""
        return np.asarray(~self.basis.any(axis=1))

    def maximum(self, x: np.ndarray, is_held: np.ndarray, tolerance: float = _COARSE) -> tuple[np.ndarray, float]:
        """The best x that keeps some entries, and its penalised loss. The penalty stays that of all the columns."""
        found = self.iterated(x, partial(_newton_step, is_held), tolerance)
        assert found is not None
        return found

    def iterated(self, x: np.ndarray, improve: Improve, tolerance: float) -> tuple[np.ndarray, float] | None:
        likelihood, value, leverage = self.likelihood, np.inf, self._measure(x)[1]
        for _ in range(_MOST_STEPS):
            y, weights = likelihood.link.augmented(likelihood.y, likelihood.weights, self.event * leverage)
            if (found := improve(replace(likelihood, y=y, weights=weights), x)) is None:
                return None
            x, before, (value, leverage) = found, value, self._measure(found)
            if not before - value > tolerance * self.event:
                break
        return x, value

    def _measure(self, x: np.ndarray) -> tuple[float, np.ndarray]:
        here = self.likelihood.at(x)
        weighted = self.basis.T @ self.likelihood.matrix * np.sqrt(here.curvature)
        upper, failed = linalg.lapack.dpotrf(weighted @ weighted.T) if len(weighted) else (weighted, True)
        if failed:
            orthonormal, upper = np.linalg.qr(weighted.T)
        else:
            orthonormal = weighted.T @ linalg.lapack.dtrtri(upper)[0]
        penalty = -np.log(np.maximum(np.abs(upper.diagonal()), 1e-300)).sum()
        return float(here.losses.sum() + self.event * penalty), np.einsum("ij,ij->i", orthonormal, orthonormal)


def _newton_step(is_held: np.ndarray, augmented: Likelihood, x: np.ndarray) -> np.ndarray:
    rest, x = augmented.holding(is_held, x), x.copy()
    found = descend(rest, FREE, evaluated(rest, FREE, x[~is_held]), most_steps=1)
    x[~is_held] = (
        found.x + found.step.change if found.step and np.abs(found.step.change).max(initial=0) < 1e-4 else found.x
    )
    return x


def firth_fit(design: Design, columns: np.ndarray) -> Fit:
    """Its objective holds the penalty."""

    def make() -> Fit:
        firth = Firth.of(design, columns)
        return as_fit(
            design, columns, *firth.maximum(as_point(design, steadied_fit(design, columns)), firth.is_idle, _FINE)
        )

    return remembered(design, columns, "firth", make)


def constrained_firth_fit(design: Design, columns: np.ndarray, solver: ConstrainedSolver) -> Fit | None:
    def improve(augmented: Likelihood, x: np.ndarray, relaxed: np.ndarray | None = None) -> np.ndarray | None:
        found = solver(relaxed, partial(program_of, augmented, x, NO_PENALTY, len(columns)))
        return found if found is None or found is relaxed else found[: len(x)]

    firth, free = Firth.of(design, columns), firth_fit(design, columns)
    if improve(firth.likelihood, start := as_point(design, free), start) is start:
        return free
    found = firth.iterated(start, improve, _FINE)
    return None if found is None else as_fit(design, columns, *found)
