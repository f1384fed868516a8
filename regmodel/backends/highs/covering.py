"""A proof by cuts in z alone, for dependent columns, whose coefficients have no proven bounds.

If all the terms of a set T together fit no better than the incumbent, a better model needs a term from outside T.
HiGHS looks for a selection that meets all such cuts; when there is none, the incumbent is optimal.
"""

import numpy as np

from regmodel.backends.base import Answer, SolveOptions
from regmodel.factory.milp import Milp
from regmodel.factory.problem import ABSOLUTE_GAP, Problem, Solution

_CUTS_A_ROUND = 8


class Covering:
    def __init__(self, problem: Problem, options: SolveOptions) -> None:
        self._problem, self._design, self._options = problem, problem.design, options
        self._milp = Milp(options.deadline, options.verbose)
        self._milp.add_compiled(problem.constraints, problem.k)
        self._positions = np.arange(len(self._design.terms))
        self._order = np.random.default_rng(0)

    def run(self, start: Solution) -> Answer:
        """With a price on size, each size has its own threshold. It falls with size, so earlier cuts stay valid."""
        problem, best = self._problem, start
        for size in [problem.k] if problem.price is None else range(problem.k + 1):
            self._milp.set_row_upper(0, size)
            while True:
                target = best.objective * (1 - problem.tolerance / 2) - ABSOLUTE_GAP / 2
                threshold = target - problem.charge(0.0, size)
                if self._relaxed(np.ones_like(start.z)) >= threshold:
                    return Answer(best.z, best.objective, target)
                result = self._milp.solve()
                if result.interrupted or not result.finished:
                    return Answer(best.z, best.objective, interrupted=result.interrupted)
                if not result.points:
                    break
                z = result.points[0][self._positions] > 0.5
                if self._relaxed(z) >= threshold:
                    self._cover(z, threshold)
                    continue
                found = problem.evaluate(z)
                if found is not None and found.objective < best.objective:
                    best = found
                self._milp.exclude(z)
        return Answer(best.z, best.objective, target)

    def _relaxed(self, z: np.ndarray, quickly: bool = False) -> float:
        """The objective of these terms under no rule: a lower bound for each subset of them."""
        return self._problem.loss.bound(self._design, self._design.columns_of(z), self._problem.penalty, quickly)

    def _cover(self, z: np.ndarray, threshold: float) -> None:
        outsides = {}
        for _ in range(_CUTS_A_ROUND):
            order = self._order.permutation((~z).nonzero()[0])
            grown = self._grow(z, order, threshold, quickly=True)
            if self._relaxed(grown) < threshold:  # the Gram matrix missed what a nearly dependent column adds
                grown = self._grow(z, order, threshold, quickly=False)
            outsides[grown.tobytes()] = ~grown
            if not self._options.seconds_left:
                break
        self._milp.add_rows(np.array(list(outsides.values()), float), 1, np.inf, self._positions)

    def _grow(self, z: np.ndarray, order: np.ndarray, threshold: float, quickly: bool) -> np.ndarray:
        grown = z.copy()
        for term in order:
            grown[term] = True
            grown[term] = self._relaxed(grown, quickly) >= threshold
            if not self._options.seconds_left:
                break
        return grown
