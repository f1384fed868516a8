"""The local search under any rules. Rows in z alone run in numba; side rows have each promising move refitted."""

import copy
from functools import cached_property

import numpy as np

from regmodel.design.scaling import Design
from regmodel.factory.problem import Problem
from regmodel.factory.rows import Rows
from regmodel.losses.least_squares import LeastSquares
from regmodel.search.descent import ANY_GAIN, EXACT_FIT, Point, fit_point, make_visits
from regmodel.search.moves import Scratch, best_moves, is_move, moved, scratch_for
from regmodel.search.schedule import FROM_BASE, Path, Schedule, empty_path, is_better, is_due, schedule
from regmodel.search.space import search_space
from regmodel.search.tableau import Tableau, empty_tableau

_REFITS_A_STEP = 24


class LocalSearch:
    """Least squares with the L1 term, on the rows' design."""

    def __init__(self, rows: Rows) -> None:
        self.rows, self.design = rows, rows.design
        self.space, self._has_side_rows = search_space(rows), bool(rows.side_parts)
        self._refits: dict[tuple[bytes, float], Point] = {}

    def on(self, design: Design) -> "LocalSearch":
        """The same rows in z on another design's moments, without the side rows."""
        other = copy.copy(self)
        other.design, other.space = design, self.space._replace(gram=design.gram, xty=design.xty)
        other._has_side_rows = False
        return other

    @cached_property
    def strides(self) -> tuple[int, ...]:
        """The widths of the terms, each with all that it brings, and 1."""
        brought = np.concatenate([[0], np.cumsum(self.design.widths[self.space.bring_term])])
        return tuple(sorted({1, *np.diff(brought[self.space.bring_start])[self.space.compound].tolist()}))

    def fit(self, selected: np.ndarray, k: int, gamma: float) -> Point:
        if not self._has_side_rows:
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
        self, point: Point, k: int, gamma: float, least_gain: float, count: int, most_alike: int
    ) -> list[tuple[float, np.ndarray]]:
        """The best selections one move away that obey the rows in z, each with the estimated fall in objective."""
        moves, work = np.empty((count, 3)), self._work_arrays(k, point.selected)
        best_moves(self.space, *work, point.selected, point.beta, k, gamma, 2 * least_gain, moves, most_alike)
        return [(move[0] / 2, moved(self.space, point.selected, move)) for move in moves if is_move(move)]

    def _work_arrays(self, k: int, selected: np.ndarray) -> tuple[Tableau, Scratch]:
        capacity = max(k, int(self.design.widths @ selected)) + 1
        return empty_tableau(self.design.gram, capacity), scratch_for(self.space, capacity)

    def _descend_by_refits(self, selected: np.ndarray, k: int, gamma: float) -> Point:
        point = self.fit(selected, k, gamma)
        while point.objective > EXACT_FIT:
            best, allowed = point, point.objective < np.inf
            # The second list has one move for each term, so that a term the side rows forbid cannot crowd it.
            for most_alike in (_REFITS_A_STEP, 1):
                least_gain = 1e-9 * point.objective if allowed else ANY_GAIN
                for gain, trial in self.neighbours(point, k, gamma, least_gain, _REFITS_A_STEP, most_alike):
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
        path = empty_path(len(gammas), top + 1, len(self.design.terms), len(self.design.columns))
        first = 0 if earlier is None else earlier.objective.shape[1]
        for new, old in zip(path, earlier or (), strict=False):
            new[:, :first] = old
        self._visit(path, schedule(len(gammas), first, top + 1, self.strides), gammas, base)
        return path

    def descend(self, selected: np.ndarray, k: int, gamma: float) -> Point:
        """The local optimum from a selection, which may be one move short of obeying the rules."""
        path = empty_path(1, k + 1, len(self.design.terms), len(self.design.columns))
        plan = schedule(1, k, k + 1, ())
        self._visit(path, plan._replace(visits=plan.visits[:1]), np.array([gamma]), selected)
        return Point(float(path.objective[0, k]), path.selected[0, k], path.beta[0, k])

    def _visit(self, path: Path, plan: Schedule, gammas: np.ndarray, base: np.ndarray) -> None:
        if not self._has_side_rows:
            make_visits(self.space, *self._work_arrays(path.objective.shape[1], base), path, plan, gammas, base)
            return
        for turn, (kind, level, k, *source) in enumerate(plan.visits.tolist()):
            if is_due(plan, path.objective, turn):
                start = base if kind == FROM_BASE else path.selected[tuple(source)].copy()
                point = self._descend_by_refits(start, k, float(gammas[level]))
                if is_better(point.objective, path.objective[level, k]):
                    path.objective[level, k], path.selected[level, k], path.beta[level, k] = point
                    plan.improved[level, k] = turn
