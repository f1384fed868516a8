"""The shortcuts that a solve may take, which depend on how near the search's quadratic is to the loss.

For least squares the quadratic is the loss itself. For a generalised linear model it is Newton's model of the loss,
which holds near one fit. For any other loss it only suggests terms. `shortcuts_for` asks which, so nothing else need.
"""

from collections.abc import Iterator

import numpy as np

from regmodel.deadline import seconds_left, while_in_time
from regmodel.model.loss import Loss
from regmodel.model.problem import Problem, Solution, best_of
from regmodel.numerics.tolerances import EXACT_FIT
from regmodel.search.descent import ANY_GAIN
from regmodel.search.improving import improve
from regmodel.search.local import LocalSearch
from regmodel.solving import ridge
from regmodel.solving.ties import span_of, with_term

# How many moves get an exact fit, in one step of refining the search's answer.
_REFINING_MOVES = 6
# How many neighbours of a failed model are queued for the checks.
_NEIGHBOURS = 40


class Shortcuts:
    """For a loss of which nothing more is known, there are none."""

    def may_prefer_smaller(self, problem: Problem) -> bool:
        """Whether the exact fit may prefer a smaller size than the search does, so that each size must be fitted."""
        return problem.checker is not None  # the search's fit may pass a check that the loss's own fit fails

    def smallest_useful_limit(self, problem: Problem) -> int:
        """The smallest limit on size whose best model may be the problem's answer."""
        return 0

    def refined(self, problem: Problem, best: Solution) -> Solution:
        """The search's answer, improved where the quadratic may have misled the search."""
        return best

    def screened(self, problem: Problem, start: Solution) -> tuple[Problem, float]:
        """The problem without the terms that cannot be in a model as good as `start`, and a lower bound on it."""
        return problem, 0.0

    def padding(self, problem: Problem, solution: Solution) -> np.ndarray:
        """The terms that are certain to get the coefficient 0 if they are added to the solution."""
        return np.zeros_like(solution.z)

    def better_neighbours(
        self, problem: Problem, search: LocalSearch, solution: Solution, to_beat: float
    ) -> Iterator[np.ndarray]:
        """Selections one move from the solution, with an objective below `to_beat`, if that is quick to tell."""
        yield from ()

    def is_exact_fit(self, solution: Solution) -> bool:
        """Whether the residuals are round-off, so that a criterion cannot use their size."""
        return False


class _LeastSquares(Shortcuts):
    def may_prefer_smaller(self, problem: Problem) -> bool:
        return False

    def smallest_useful_limit(self, problem: Problem) -> int:
        if problem.charges_for_size:
            return 0
        return problem.k - max(problem.design.widths, default=0) + 1

    def refined(self, problem: Problem, best: Solution) -> Solution:
        """Try a few terms that the search's Gram matrix cannot tell from those selected. The exact fit may."""
        design = problem.design
        if not 0 < best.size < problem.k or design.is_wide or not seconds_left():
            return best
        _, is_spanned = span_of(design, best.columns)
        unresolved = np.setdiff1d(design.column_term[is_spanned], best.z.nonzero()[0])
        for term in unresolved[:_REFINING_MOVES]:
            best = best_of(best, [problem.settle(with_term(best.z, term))])
        return best

    def screened(self, problem: Problem, start: Solution) -> tuple[Problem, float]:
        return ridge.screened(problem, start)

    def padding(self, problem: Problem, solution: Solution) -> np.ndarray:
        """The lasso leaves a column at 0 if the slope of the loss along it is below the L1 weight."""
        if problem.constraints.side_parts:
            return super().padding(problem, solution)
        design = problem.design
        slope = design.xty - design.gram[:, solution.columns] @ solution.fit.beta
        return np.maximum.reduceat(np.abs(slope), design.term_start[:-1]) < problem.gamma * (1 - 1e-9)

    def better_neighbours(
        self, problem: Problem, search: LocalSearch, solution: Solution, to_beat: float
    ) -> Iterator[np.ndarray]:
        point = search.fit(solution.z, problem.k, problem.gamma)
        for gain, z in search.neighbours(point, problem.k, problem.gamma, ANY_GAIN, _NEIGHBOURS, _NEIGHBOURS):
            if problem.charge(solution.fit.objective - gain, int(problem.design.widths @ z)) < to_beat:
                yield z

    def is_exact_fit(self, solution: Solution) -> bool:
        return solution.fit.objective <= EXACT_FIT


class _Newton(Shortcuts):
    def may_prefer_smaller(self, problem: Problem) -> bool:
        return True  # the quadratic is not on the scale of the likelihood's price on size

    def refined(self, problem: Problem, best: Solution) -> Solution:
        """Take moves that Newton's model at the solution suggests, for as long as the exact fit bears one out."""

        def best_neighbour(solution: Solution) -> Iterator[Solution]:
            if not solution.objective or not seconds_left():
                return
            found = best_of(solution, map(problem.settle, while_in_time(_newton_moves(problem, solution))))
            if found is not solution:
                yield found

        return improve(best, best_neighbour)


def _newton_moves(problem: Problem, solution: Solution) -> Iterator[np.ndarray]:
    """The most promising selections one move away. With a price on size: the best drops, swaps and additions."""
    quadratic = problem.loss.quadratic(problem.design, problem.l2, lambda _: solution.columns)
    search = LocalSearch(problem.constraints, quadratic)
    point = search.fit(solution.z, problem.k, 0.0)
    limits = [problem.k]
    if problem.charges_for_size:
        sizes = solution.size - 1, solution.size, solution.size + search.widest
        limits = [size for size in sizes if 0 <= size <= problem.k]
    for k in limits:
        for _, z in search.neighbours(point, k, 0.0, ANY_GAIN, _REFINING_MOVES, _REFINING_MOVES):
            yield z


def shortcuts_for(loss: Loss) -> Shortcuts:
    if loss.family:
        return _Newton()
    return _LeastSquares() if loss.is_quadratic else Shortcuts()
