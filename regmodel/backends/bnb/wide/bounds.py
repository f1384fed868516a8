"""The bound that a ridge term gives, however many columns there are.

For any beta, with slopes c = X'(y - X beta) and scores s = (|c| - gamma)+^2 / (2 l2), every model has an objective of
at least (1 - beta' G beta) / 2 less the sum of its columns' scores. That is the dual of its ridge fit, at beta's
residual. So a node's bound takes off the scores of its fixed columns, and of the best free ones that it has room for.
The best beta minimises the perspective relaxation (Pilanci, Wainwright and El Ghaoui 2015).

A column needs only its slope. So the Gram matrix is made for the few *known* columns that may get a coefficient, and
one pass over the table scores the rest of a reserve, for many nodes at once.
"""

from typing import NamedTuple

import numpy as np

from regmodel.backends.bnb.wide.descent import descend
from regmodel.design.outside import Outside
from regmodel.model.problem import Problem
from regmodel.numerics.term_constraints import FREE, IN, OUT

_EPSILON = float(np.finfo(float).eps)
# To read a value from memory takes as long as so many multiplications.
_SLOWNESS = 4


class Relaxed(NamedTuple):
    """The outcome of a descent, by known column. Its two values take no account of the others, nor of round-off."""

    beta: np.ndarray
    slopes: np.ndarray
    dual: float
    primal: float


class Bounds(NamedTuple):
    """By node: the bound over all the columns, and that over the known ones. By node and known column: the scores.

    `prices` are the least score that a node's bound takes off for a free column. `urgency` says for each unknown column
    how near its score came to some node's price, as a share of it.
    """

    of_all: np.ndarray
    of_known: np.ndarray
    scores: np.ndarray
    prices: np.ndarray
    urgency: np.ndarray


class Columns:
    """The known columns: first the design's, and then those `learned` from the reserve, each of them a term."""

    def __init__(self, problem: Problem, outside: Outside | None = None) -> None:
        design = problem.design
        self._design, self._gamma, self._l2 = design, float(problem.gamma), float(problem.l2)
        self._outside = outside
        self.gram, self.xty = np.ascontiguousarray(design.gram), design.xty
        self.column_term, self.widths = design.column_term, design.widths
        self.learned: list[int] = []
        #: In multiplications: about what the descents and the passes have taken, and what a pass waits for memory.
        self.work = 0
        self.work_of_a_pass = _SLOWNESS * (design.n * design.sample.waiting + len(self.xty) ** 2)
        self.is_unknown = np.zeros(0, bool)
        if outside is not None:
            assert design.sample.table.reserve is not None
            self.is_unknown = design.sample.table.reserve.is_waiting
            self._values = design.scaled(np.arange(len(self.xty))).T

    def learn(self, places: np.ndarray) -> None:
        """Add some columns of the reserve."""
        assert self._outside is not None
        values = self._outside.scaled(places).T
        across = values @ self._values.T
        known, gram = len(self.xty), np.empty((len(self.xty) + len(places),) * 2)
        gram[:known, :known], gram[known:, known:] = self.gram, values @ values.T
        gram[known:, :known], gram[:known, known:] = across, across.T
        self.gram = gram
        self.xty = np.append(self.xty, values @ self._design.y)
        self._values = np.vstack([self._values, values])
        self.column_term = np.append(self.column_term, len(self.widths) + np.arange(len(places)))
        self.widths = np.append(self.widths, np.ones(len(places), int))
        self.learned += places.tolist()
        self.is_unknown[places] = False

    def relax(self, state: np.ndarray, room: int, beta: np.ndarray, cutoff: float, patience: float) -> Relaxed:
        """Descend from beta, which is overwritten. `state` is by column, and `room` is for the free ones."""
        beta[state == OUT] = 0
        work, columns = np.empty((2, len(beta))), np.empty(len(beta), np.int64)
        terms = self._gamma, self._l2, int(room)
        dual, primal, read = descend(self.gram, self.xty, state, beta, work, columns, terms, float(cutoff), patience)
        self.work += _SLOWNESS * int(read)
        return Relaxed(beta, work[0], dual, primal)

    def bounds(self, states: np.ndarray, rooms: np.ndarray, betas: np.ndarray) -> Bounds:
        """Of several nodes, each of which has a line in the arguments. Any betas will do."""
        used = np.flatnonzero(betas.any(axis=0))
        beta = betas[:, used]
        fitted = beta @ self.gram[used]
        # A sum of m products is off by at most m epsilon times their sizes. A small l2 would magnify that in a score.
        length = 1 + np.abs(beta).sum(axis=1, keepdims=True)
        round_off = (self._design.n + len(used) + 16) * _EPSILON * length
        scores = self._scores(self.xty - fitted, round_off)
        base = (1 - (beta * fitted[:, used]).sum(axis=1)) / 2 - (round_off * length)[:, 0]
        base -= (scores * (states == IN)).sum(axis=1)
        leading = _largest(scores * (states == FREE), int(rooms.max()))
        is_taken = np.arange(leading.shape[1]) < rooms[:, None]
        of_known = base - (leading * is_taken).sum(axis=1)
        if not (rooms.any() and self.is_unknown.any()):
            return Bounds(of_known, of_known, scores, _least_taken(leading, is_taken), np.zeros(len(self.is_unknown)))
        assert self._outside is not None
        slopes = self._outside.along(self._design.y - beta @ self._values[used])
        self.work += self.work_of_a_pass + len(betas) * self._design.n * len(self.is_unknown) // 4
        unknown = self._scores(slopes, round_off * (2 * self._outside.magnitude))
        unknown *= self.is_unknown
        prices = _least_taken(leading, is_taken)
        urgency = (unknown / np.maximum(prices, _EPSILON**2)[:, None]).max(axis=0)
        # No column below every node's price can be among the best.
        leading = _largest(np.hstack([leading, unknown[:, (unknown > prices[:, None]).any(axis=0)]]), leading.shape[1])
        return Bounds(base - (leading * is_taken).sum(axis=1), of_known, scores, prices, urgency)

    def _scores(self, slopes: np.ndarray, round_off: np.ndarray) -> np.ndarray:
        """The slopes are overwritten."""
        np.abs(slopes, out=slopes)
        slopes += round_off - self._gamma
        np.maximum(slopes, 0, out=slopes)
        slopes *= slopes
        slopes /= 2 * self._l2
        return slopes


def _largest(scores: np.ndarray, count: int) -> np.ndarray:
    """The `count` largest of each line, in falling order, and filled up with zeros."""
    padded = np.hstack([scores, np.zeros((len(scores), count + 1))])
    return -np.sort(np.partition(-padded, count, axis=1)[:, :count], axis=1)


def _least_taken(leading: np.ndarray, is_taken: np.ndarray) -> np.ndarray:
    """Infinite for a node that has no room."""
    return np.asarray(leading.min(axis=1, where=is_taken, initial=np.inf))
