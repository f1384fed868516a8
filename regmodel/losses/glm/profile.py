"""The profile of Firth's penalised likelihood, whose ends make an interval (Heinze and Schemper 2002)."""

from dataclasses import replace

import numpy as np
from scipy import linalg

from regmodel.losses.glm.firth import Firth
from regmodel.numerics.information import solve_information
from regmodel.numerics.sparse_matrix import combined

# For one end of an interval: the fits along one maximum, and the changes to another. A few of each is usual.
_MOST_TRIALS = 40
_MOST_RESTARTS = 10
# How near the root of the likelihood ratio must come to its critical value.
_ACCURACY = 1e-3


class Profile:
    """The least penalised loss at each value of contrast @ x, while held @ x stays as it is at the estimate.

    The rows of `held` are independent. `scale` makes a rise in the loss chi-squared. `error` is Wald's standard error.
    Unless the loss `is_convex`, the profile looks beyond the nearest maximum.
    """

    def __init__(
        self, firth: Firth, estimate: np.ndarray, contrast: np.ndarray, held: np.ndarray, scale: float, is_convex: bool
    ) -> None:
        # In the new coordinates the contrast is entry 0, the free entries follow, and the held ones come last.
        self._estimate, to_old = _changed_coordinates(estimate, np.vstack([contrast, held]))
        likelihood = replace(firth.likelihood, matrix=combined(to_old.T, firth.likelihood.matrix))
        self._firth = replace(firth, likelihood=likelihood)
        self._scale = scale
        self._best = self._firth.maximum if is_convex else self._firth.highest_maximum
        self._least = self._firth.loss(self._estimate)
        moving = len(estimate) - len(held)
        self._is_held = np.ones(len(estimate), bool)
        self._is_held[1:moving] = False

        # The contrast's covariance with each entry that is not held.
        matrix = likelihood.matrix[np.arange(len(estimate)) < moving] if len(held) else likelihood.matrix
        covariance = solve_information(matrix, likelihood.expected(self._estimate).curvature, np.eye(1, moving)[0])
        self.error = float(np.sqrt(2 * covariance[0] / scale))
        # How the best x moves with the contrast, near the estimate.
        self._tangent = np.pad(covariance / covariance[0], (0, len(held)))

    def ratio_at_zero(self) -> float:
        """The likelihood ratio statistic for a contrast of 0."""
        start = self._moved(self._estimate, -self._estimate[0])
        return self._root(self._best(start, self._is_held)[1]) ** 2

    def end(self, critical: float) -> float:
        """Where the root of the likelihood ratio, with the sign of the side, is `critical`.

        It follows one maximum outwards. If another is higher at that end, the interval goes on along that one.
        """
        side = np.sign(critical)
        reach = abs(critical)
        x = self._estimate
        root = 0.0
        for _ in range(_MOST_RESTARTS):
            end = self._follow(x, root, side, reach)
            x, loss = self._best(end, self._is_held)
            root = self._root(loss)
            if root > reach - 2 * _ACCURACY:
                break
        return float(end[0])

    def _follow(self, inside: np.ndarray, inside_root: float, side: float, reach: float) -> np.ndarray:
        """From a point within the interval to its end. The root is nearly straight, so secants need few trials."""
        step = (reach - inside_root) * self.error
        limit = np.inf  # the shortest step that is known to pass the end
        for _ in range(_MOST_TRIALS):
            x, loss = self._firth.maximum(self._moved(inside, side * step), self._is_held)
            root = self._root(loss)
            if abs(root - reach) < _ACCURACY:
                break
            secant = step * (reach - inside_root) / max(root - inside_root, _ACCURACY / 10)
            if root > reach:
                limit = step
                step = max(secant, step / 4)
            else:
                inside, inside_root = x, root
                limit -= step
                step = min(secant - step, 2 * step)
                if step >= limit:
                    step = limit / 2
        return x

    def _moved(self, x: np.ndarray, change: float) -> np.ndarray:
        return np.asarray(x + change * self._tangent)

    def _root(self, loss: float) -> float:
        """The root of the likelihood ratio statistic."""
        return float(np.sqrt(max(loss - self._least, 0) * self._scale))


def _changed_coordinates(x: np.ndarray, sums: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """New coordinates of x, and the matrix that takes them back to x.

    They are the first of some weighted `sums`, then the entries of x that the sums leave free, and then the other sums.
    Those entries stand as they are, which keeps a sparse matrix sparse.
    """
    by_pivot = linalg.qr(sums, mode="r", pivoting=True)[1]
    solved_for = by_pivot[: len(sums)]
    free = np.sort(by_pivot[len(sums) :])
    free_places = 1 + np.arange(len(free))
    sum_places = np.delete(np.arange(len(x)), free_places)
    new = np.empty(len(x))
    new[free_places] = x[free]
    new[sum_places] = sums @ x
    inverse = np.linalg.inv(sums[:, solved_for])
    to_old = np.zeros((len(x), len(x)))
    to_old[free, free_places] = 1
    to_old[np.ix_(solved_for, sum_places)] = inverse
    to_old[np.ix_(solved_for, free_places)] = -inverse @ sums[:, free]
    return new, to_old
