"""Newton's method on a likelihood, with a certificate from the dual.

Each row's loss is convex. So for any slope s that it takes somewhere, the loss at every eta' is at least its loss at
eta, less a gap, plus s (eta' - eta). Let s be the slope that the quadratic model has after Newton's step. The step then
minimises the sum of those lines with the penalty, under the rules. That minimum bounds the problem from below, whether
or not the method has converged.
"""

from abc import ABC, abstractmethod
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np
from scipy import linalg

from regmodel.losses.glm.deviance import Deviance, Expansion
from regmodel.model.fit import Penalty
from regmodel.numerics.active_set import is_negligible
from regmodel.numerics.convex import Program, solve_accurately
from regmodel.numerics.gram import fit_columns
from regmodel.numerics.information import BlockFactor, PivotedFactor, has_enough_digits
from regmodel.numerics.sparse_matrix import Matrix, SparseMatrix, weighted_gram
from regmodel.numerics.tolerances import RANK_TOLERANCE

# Far more than any fit needs. They only keep round-off from making a loop endless.
_MOST_STEPS = 200
_MOST_HALVINGS = 50
_MOST_REPAIRS = 30
# Where rows are being separated a step falls short, and may be doubled this many times.
_MOST_DOUBLINGS = 3
# Of the objective: what a step must promise to gain.
_EXACT = 1e-12
_ROUND_OFF = 1e-16
# In eta: the search for a slope starts with a stride that round-off cannot hide, and ends past any fit.
_SHORTEST_STRIDE = 1e-6
_LONGEST_STRIDE = 2000.0
# A row is fitted very badly where its curvature over its pull is below this.
_FAR = 1e-7


class Step(NamedTuple):
    """`is_exact` says that it minimises the quadratic model, as a certificate needs."""

    change: np.ndarray
    is_exact: bool = True


class Remainder(ABC):
    """All of a problem but its likelihood."""

    @abstractmethod
    def value(self, x: np.ndarray) -> float: ...

    @abstractmethod
    def step(self, matrix: Matrix, here: Expansion, x: np.ndarray) -> Step | None:
        """To the minimum of this plus the likelihood's expansion. None if the rules allow no x."""


class Correlations(NamedTuple):
    """The correlation matrix of a likelihood's columns, and the weights of the rows under which it is their X'WX.

    With an intercept, that is once the columns are centred.
    """

    matrix: np.ndarray
    weights: np.ndarray


@dataclass(frozen=True)
class Penalised(Remainder):
    """A penalty on the first `size` entries b of x. With `correlations` C, it is a ridge term alone, l2 / 2 b' C b."""

    penalty: Penalty
    size: int
    correlations: Correlations | None = None

    def value(self, x: np.ndarray) -> float:
        slopes = x[: self.size]
        if self.correlations is not None:
            return float(slopes @ self._ridge @ slopes) / 2
        return self.penalty.at(slopes) if any(self.penalty) else 0.0

    @cached_property
    def _ridge(self) -> np.ndarray:
        """The hessian of the ridge term."""
        return self.penalty.l2 * (np.eye(self.size) if self.correlations is None else self.correlations.matrix)

    def step(self, matrix: Matrix, here: Expansion, x: np.ndarray) -> Step:
        if not len(x):
            return Step(x)
        size = self.size
        pull = matrix @ here.pull
        if self.penalty.l2:
            pull[:size] -= self._ridge @ x[:size]
        change = self._step_by_blocks(matrix, here, pull)
        if change is not None:
            return Step(change)
        hessian = weighted_gram(matrix, here.curvature)
        if self.penalty.l2:
            hessian[:size, :size] += self._ridge
        if self.penalty.gamma and size:
            return self._lasso_step(hessian, pull, x)
        upper, change, failed = linalg.lapack.dposv(hessian, pull)
        if not failed and has_enough_digits(upper, hessian.diagonal()):
            return Step(change)
        if isinstance(matrix, SparseMatrix) and not self.penalty.l2:
            change = _step_in_two_parts(matrix, here, hessian, pull)
        else:
            ridge_root = np.zeros((size, len(x)))
            if self.penalty.l2 and size:
                ridge_root[:, :size] = linalg.cholesky(self._ridge)
            triangle = _triangle(matrix, here, ridge_root, x)
            change = linalg.lstsq(triangle[:, :-1], triangle[:, -1], RANK_TOLERANCE / 100, check_finite=False)[0]
        return Step(change, bool(np.abs(hessian @ change - pull).max() <= RANK_TOLERANCE))

    def _step_by_blocks(self, matrix: Matrix, here: Expansion, pull: np.ndarray) -> np.ndarray | None:
        """Newton's step with a wide factor absorbed, or None if the matrix or the penalty does not allow that."""
        if self.correlations is None:
            factor = None if any(self.penalty) else BlockFactor.of(matrix, here.curvature)
            return None if factor is None else factor.solve(pull)
        # The ridge term only adds to the rows' weights, but for the centring.
        added = self.penalty.l2 * self.correlations.weights
        factor = BlockFactor.of(matrix, here.curvature + added)
        if factor is None:
            return None
        change = factor.solve(pull)
        if len(pull) == self.size:
            return change
        # Centring takes sums sums' / sum(added) off the hessian, which Sherman and Morrison's formula allows for.
        sums = matrix @ added
        along = factor.solve(sums)
        return np.asarray(change + along * (sums @ change) / (added.sum() - sums @ along))

    def _lasso_step(self, hessian: np.ndarray, pull: np.ndarray, x: np.ndarray) -> Step:
        """Any intercept is eliminated first. The Gram matrix's kernel takes a diagonal near 1."""
        size = self.size
        gamma = self.penalty.gamma
        target = hessian @ x + pull
        own = np.maximum(hessian.diagonal()[size:], 1e-300)
        along = hessian[:size, size:] / own
        gram = hessian[:size, :size] - along @ hessian[size:, :size]
        xty = target[:size] - along @ target[size:]
        scale = max(gram.diagonal().max(), 1e-300)
        beta = fit_columns(gram / scale, xty / scale, np.arange(size), gamma / scale)[1]
        is_exact = np.abs(xty - gram @ beta).max() <= gamma * (1 + 1e-8) + 1e-14
        return Step(np.append(beta, target[size:] / own - beta @ along) - x, bool(is_exact))


FREE = Penalised(Penalty(), 0)


@dataclass(frozen=True)
class Constrained(Remainder):
    """A program whose hessian is a ridge term's."""

    program: Program

    def value(self, x: np.ndarray) -> float:
        return self.program._replace(smooth=None).value(x)

    def step(self, matrix: Matrix, here: Expansion, x: np.ndarray) -> Step | None:
        program = self.program
        size = len(matrix)
        triangle = _triangle(matrix, here, np.diag(np.sqrt(program.hessian.diagonal()[:size])), x[:size])
        root = np.pad(triangle[:, :-1], ((0, 0), (0, len(x) - size)))
        # In the step, and not in x, so that a direction which changes nothing is left alone.
        done = np.append(x[: len(program.lower) - len(program.matrix)], program.matrix @ x)
        sides = program.lower - done, program.upper - done
        linear = program.linear - triangle[:, -1] @ root
        change, is_exact = solve_accurately(Program(root.T @ root, linear, program.matrix, *sides, triangle))
        return None if change is None else Step(change, is_exact)


def _triangle(matrix: Matrix, here: Expansion, ridge_root: np.ndarray, x: np.ndarray) -> np.ndarray:
    """R such that the expansion and 1/2 |ridge_root (x + step)|^2 are 1/2 |R (step, -1)|^2, and a constant."""
    root = np.sqrt(here.curvature)
    rows = np.vstack([np.asarray(matrix) * root, here.pull / np.where(root > 0, root, 1)])
    return np.asarray(np.linalg.qr(np.hstack([rows, np.vstack([ridge_root.T, -ridge_root @ x])]).T, mode="r"))


def _step_in_two_parts(matrix: SparseMatrix, here: Expansion, hessian: np.ndarray, pull: np.ndarray) -> np.ndarray:
    """Newton's step where the hessian is nearly singular, without a QR factor of every column.

    The hessian gives the step in its strong columns. The weak directions are orthogonal to those, so the step in them
    is a small least-squares problem of its own, which is solved from the rows.
    """
    change = np.zeros(len(pull))
    seen = (hessian.diagonal() > 0).nonzero()[0]
    if not len(seen):
        return change
    length = np.sqrt(hessian.diagonal()[seen])
    strong, upper, weak = PivotedFactor.of(hessian[np.ix_(seen, seen)] / np.outer(length, length))
    change[seen[strong]] = linalg.cho_solve((upper, False), (pull[seen] / length)[strong]) / length[strong]
    if not len(weak):
        return change
    directions = np.zeros((len(weak), len(pull)))
    directions[:, seen] = weak / length
    left = here._replace(pull=here.pull - here.curvature * (change @ matrix))
    triangle = _triangle(directions @ matrix, left, np.empty((0, len(weak))), np.zeros(len(weak)))
    along = linalg.pinv(triangle[:, :-1], atol=RANK_TOLERANCE, rtol=0) @ triangle[:, -1]
    return np.asarray(change + along @ directions)


class Minimum(NamedTuple):
    """`step` is Newton's from x, if that is known, and `promise` is the fall that the slope along it would give."""

    x: np.ndarray
    value: float
    here: Expansion
    step: Step | None = None
    promise: float = 0.0


def evaluated(likelihood: Deviance, rest: Remainder, x: np.ndarray) -> Minimum:
    here = likelihood.at(x)
    return Minimum(x, float(here.losses.sum()) + rest.value(x), here)


def descend(
    likelihood: Deviance, rest: Remainder, best: Minimum, tolerance: float = _EXACT, most_steps: int = _MOST_STEPS
) -> Minimum:
    """Newton's steps from a point that the rules allow, until one promises less than `tolerance` of the objective."""
    for _ in range(most_steps):
        step = rest.step(likelihood.matrix, best.here, best.x)
        if step is None:
            break
        along = step.change[: len(likelihood.matrix)] @ likelihood.matrix
        promise = best.here.pull @ along + rest.value(best.x) - rest.value(best.x + step.change)
        if promise <= tolerance * best.value + _ROUND_OFF:
            return best._replace(step=step, promise=promise)
        better = _line_search(likelihood, rest, best, step.change, promise)
        if better is None:
            return best._replace(step=step)
        best = better
    return best


def estimated(likelihood: Deviance, rest: Remainder, start: Minimum, tolerance: float) -> tuple[np.ndarray, float]:
    """The minimum and its objective, with a last step that is taken on trust."""
    found = descend(likelihood, rest, start, tolerance)
    x = found.x + found.step.change if found.step and found.promise else found.x
    return x, found.value - found.promise / 2


def _line_search(
    likelihood: Deviance, rest: Remainder, start: Minimum, change: np.ndarray, promise: float
) -> Minimum | None:
    """A step must gain a quarter of its promise, or it could leap to and fro over the minimum."""
    for halvings in range(_MOST_HALVINGS):
        found = evaluated(likelihood, rest, start.x + change / 2**halvings)
        if found.value < start.value - promise / 2**halvings / 4:
            break
    else:
        return None
    # A quadratic gains half of what its slope promises. Where rows are being separated, a step gains 1 - 1/e of it.
    if isinstance(rest, Penalised) and start.value - found.value > 0.6 * promise:
        for doublings in range(1, _MOST_DOUBLINGS + 1):
            further = evaluated(likelihood, rest, start.x + change * 2**doublings)
            if not further.value < found.value:
                break
            found = further
    return found


def certified(likelihood: Deviance, rest: Remainder, found: Minimum) -> tuple[np.ndarray, float, float]:
    """x after its last step, its objective, and a lower bound on the objective of any x."""
    bound = _lower_bound(likelihood, rest, found)
    if found.step:
        # The last step gains less than round-off, and doubles the digits of x.
        last = evaluated(likelihood, rest, found.x + found.step.change)
        if last.value <= found.value * (1 + _EXACT):
            found = last
    return found.x, found.value, min(bound, found.value)


def _lower_bound(likelihood: Deviance, rest: Remainder, found: Minimum) -> float:
    """The bound that this module's opening describes, or 0 if no exact step can be had.

    A row whose loss never takes its slope is left out, which can only lower the bound. Those are separated rows.
    One that is fitted very badly has too much loss to leave out, so its slope first gets a `nudge` from the edge.
    """
    here = found.here
    step = found.step
    nudge = np.zeros(len(here.eta))
    for _ in range(_MOST_REPAIRS):
        step = step or rest.step(likelihood.matrix, here, found.x)
        if step is None or not step.is_exact:
            break
        along = step.change[: len(likelihood.matrix)] @ likelihood.matrix
        gaps = _gaps(likelihood, found.here, here.curvature * along + nudge)
        is_in_range = np.isfinite(gaps)
        if is_in_range.all():
            lines = here.losses.sum() - gaps.sum() + (here.curvature * along - here.pull) @ along
            return max(float(lines) + rest.value(found.x + step.change), 0.0)
        is_far = here.curvature < _FAR * np.abs(here.pull)
        if (is_far & ~is_in_range).any() and not nudge.any():
            nudge = here.curvature * np.sign(here.pull) * is_far
            here = here._replace(pull=here.pull - nudge)
        else:
            here = here.keeping(is_in_range)
            nudge = nudge * is_in_range
        step = None
    return 0.0


def _gaps(likelihood: Deviance, here: Expansion, change: np.ndarray) -> np.ndarray:
    """For each row, at least the gap of the line whose slope is the loss's plus `change`. Infinite if there is none.

    If the loss's slope has changed by that much after a stride t, the line touches the loss within t. The gap is then
    at most change * t, since the loss lies above its tangent at eta.
    """
    gaps = np.where(change == 0, 0.0, np.inf)
    rows = change.nonzero()[0]
    strides = np.sign(change[rows]) * np.maximum(2 * np.abs(change[rows]) / here.curvature[rows], _SHORTEST_STRIDE)
    while len(rows):
        pull = likelihood.weights[rows] * likelihood.family.moments(likelihood.y[rows], here.eta[rows] + strides).pull
        has_changed = (here.pull[rows] - pull) / change[rows] >= 1
        gaps[rows[has_changed]] = (change[rows] * strides)[has_changed]
        goes_on = ~has_changed & (np.abs(strides) < _LONGEST_STRIDE)
        rows, strides = rows[goes_on], 4 * strides[goes_on]
    return gaps


@dataclass(frozen=True)
class SmoothPart:
    """A likelihood as part of a `Program`, whose first variables are its x."""

    likelihood: Deviance
    start: np.ndarray

    def value(self, x: np.ndarray) -> float:
        return float(self.likelihood.at(x).losses.sum())

    def solve(self, program: Program) -> tuple[np.ndarray | None, bool]:
        """The minimum, or None if the rules allow no x; and whether that answer is certified."""
        likelihood = self.likelihood
        rest = Constrained(program)
        x = np.pad(self.start, (0, len(program.linear) - len(self.start)))
        # The start may break the rules, so the first step is taken whole.
        step = rest.step(likelihood.matrix, likelihood.at(x), x)
        if step is None:
            return None, True
        found = descend(likelihood, rest, evaluated(likelihood, rest, x + step.change))
        x, value, bound = certified(likelihood, rest, found)
        return np.where(np.abs(x) < 1e-12, 0.0, x), is_negligible(value - bound, value)
