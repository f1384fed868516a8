"""The local search under any rules. Rows in z alone run in numba; side rows have each promising move refitted."""

from functools import cached_property

import numpy as np

from regmodel.factory.problem import Problem
from regmodel.factory.rows import Rows
from regmodel.losses.least_squares import LeastSquares
from regmodel.search.descent import ANY_GAIN, EXACT_FIT, Path, Point, descend_from, extend_path, fit_point, is_better
from regmodel.search.moves import best_moves, moved
from regmodel.search.space import search_space
from regmodel.search.tableau import empty_tableau

_REFITS_A_STEP = 24


class LocalSearch:
    """Least squares with the L1 term, on the rows' design."""

    def __init__(self, rows: Rows) -> None:
        self.rows, self.design = rows, rows.design
        self.space = search_space(rows)
        self._refits: dict[tuple[bytes, float], Point] = {}

    @cached_property
    def strides(self) -> np.ndarray:
        """The widths of the terms, each with all that it brings, and 1."""
        brought = np.concatenate([[0], np.cumsum(self.design.widths[self.space.bring_term])])
        return np.unique(np.append(np.diff(brought[self.space.bring_start])[self.space.compound], 1))

    def fit(self, selected: np.ndarray, k: int, gamma: float) -> Point:
        if not self.rows.side_rules:
            return fit_point(self.space, selected, k, gamma)
        key = selected.tobytes(), gamma
        if key not in self._refits:
            self._refits[key] = self._refit(selected, gamma)
        point = self._refits[key]
        return point if self.design.widths[point.selected].sum() <= k else point._replace(objective=np.inf)

    def _refit(self, selected: np.ndarray, gamma: float) -> Point:
        every = len(self.design.columns)
        solution = Problem(self.rows, every, gamma, LeastSquares(from_gram=True)).settle(selected)
        if solution is None:
            return fit_point(self.space, selected, every, gamma)._replace(objective=np.inf)
        beta = np.zeros(every)
        beta[solution.columns] = solution.fit.beta
        return Point(solution.objective, solution.z, beta)

    def neighbours(
        self, point: Point, k: int, gamma: float, least_gain: float, count: int, one_each: bool = False
    ) -> list[tuple[float, np.ndarray]]:
        """The best selections one move away that obey the rows in z, each with the estimated fall in objective."""
        tableau = empty_tableau(self.design.gram, np.count_nonzero(point.beta) + 1)
        moves = best_moves(self.space, tableau, point.selected, point.beta, k, gamma, 2 * least_gain, count, one_each)
        places = moves.found.nonzero()[0]
        return [(moves.gain[i] / 2, moved(self.space, point.selected, moves.drop[i], moves.add[i])) for i in places]

    def descend(self, selected: np.ndarray, k: int, gamma: float) -> Point:
        """The local optimum from a selection, which may be one move short of obeying the rules."""
        if not self.rows.side_rules:
            return descend_from(self.space, selected, k, gamma)
        point = self.fit(selected, k, gamma)
        while point.objective > EXACT_FIT:
            best, allowed = point, point.objective < np.inf
            # The second list has one move for each term, so that a term the side rows forbid cannot crowd it.
            for one_each in (False, True):
                least_gain = 1e-9 * point.objective if allowed else ANY_GAIN
                for gain, trial in self.neighbours(point, k, gamma, least_gain, _REFITS_A_STEP, one_each):
                    if best is not point and (not allowed or point.objective - gain >= best.objective):
                        break
                    refit = self.fit(trial, k, gamma)
                    best = refit if is_better(refit.objective, best.objective) else best
            if best is point:
                break
            point = best
        return point

    def path(self, gammas: np.ndarray, top: int, base: np.ndarray, earlier: Path | None = None) -> Path:
        """The best point found in each cell up to size `top`, from the feasible selection `base`."""
        cells = (len(gammas), top + 1)
        terms, columns = len(self.design.terms), len(self.design.columns)
        path = Path(np.full(cells, np.inf), np.zeros((*cells, terms), bool), np.zeros((*cells, columns)))
        first = 0 if earlier is None else earlier.objective.shape[1]
        for new, old in zip(path, earlier or (), strict=False):
            new[:, :first] = old
        if self.rows.side_rules:
            self._extend_by_refits(path, gammas, first, base)
        else:
            extend_path(self.space, path, gammas, first, base, self.strides)
        return path

    def _extend_by_refits(self, path: Path, gammas: np.ndarray, first: int, base: np.ndarray) -> None:
        def attempt(level: int, k: int, source: tuple[int, int] | None) -> None:
            if source is None or (source[1] >= 0 and path.objective[source] < np.inf):
                point = self.descend(base if source is None else path.selected[source], k, float(gammas[level]))
                if is_better(point.objective, path.objective[level, k]):
                    path.objective[level, k], path.selected[level, k], path.beta[level, k] = point

        sizes = range(first, path.objective.shape[1])
        for k in sizes:
            if k == 0 or path.objective[0, k - 1] == np.inf:
                attempt(0, k, None)
            for stride in self.strides:
                attempt(0, k, (0, k - stride))
        for k in reversed(sizes[:-1]):
            attempt(0, k, (0, k + 1))
        for k in sizes:
            for level in range(len(gammas)):
                if level:
                    attempt(level, k, (level - 1, k))
                if k and is_better(path.objective[level, k - 1], path.objective[level, k]):
                    attempt(level, k, (level, k - 1))
