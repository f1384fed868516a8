"""The local search under checks: it searches without them, and then mends the cells that fail."""

from collections.abc import Callable, Iterable, Iterator
from dataclasses import replace
from functools import cache
from typing import Any

import numpy as np

from regmodel.deadline import seconds_left
from regmodel.design.scaling import Design
from regmodel.losses.least_squares import LeastSquares
from regmodel.model.candidate import Checks, Failure
from regmodel.model.constraint import Constraint
from regmodel.model.path import Cell, Path, Point
from regmodel.model.problem import Problem
from regmodel.model.quadratic import Quadratic
from regmodel.search.local import LocalSearch
from regmodel.search.schedule import is_better


def search_for(problem: Problem, keep_failures: bool = False, mend_from: int = 0) -> LocalSearch:
    """The search on the problem's constraints and checks, guided by its loss's quadratic."""
    constraints = problem.constraints

    def pilot(quadratic: Quadratic) -> np.ndarray:
        without_rules = LocalSearch(constraints.of([]), quadratic)
        empty = np.zeros(len(problem.design.terms), bool)
        return problem.design.columns_of(without_rules.forward_selection(empty, problem.k))

    plain = LocalSearch(constraints, problem.loss.quadratic(problem.design, problem.l2, pilot))
    return plain if problem.checker is None else CheckedSearch(plain, problem.checker, keep_failures, mend_from)


class CheckedSearch(LocalSearch):
    """The checks see the search's own quick fits, so what they say here guides and never proves.

    A cell for which nothing passes is emptied, unless `keep_failures`. Below the size `mend_from`, a cell that
    fails takes a nearby selection that passes, without a descent.
    """

    def __init__(self, plain: LocalSearch, checker: Checks, keep_failures: bool = False, mend_from: int = 0) -> None:
        super().__init__(plain.constraints, plain.quadratic)
        self._plain = plain
        self._by_refits = True
        self._keep_failures = keep_failures
        self._mend_from = mend_from
        self._problem = Problem(plain.constraints, len(plain.design.columns), loss=LeastSquares(plain.quadratic))
        self._checker = checker.anew()
        self._passes: dict[tuple[bytes, float], bool] = {}

    @property
    def last_failure(self) -> Failure | None:
        return self._checker.last_failure

    def adding(self, rules: Iterable[Constraint]) -> LocalSearch:
        return CheckedSearch(self._plain.adding(rules), self._checker)

    def path_on(self, base: np.ndarray, design: Design, k: int) -> Path:
        return self._plain.path_on(base, design, k)

    def fit_each(self, selections: Iterable[np.ndarray], k: int, gamma: float) -> Iterator[Point]:
        for point in self._plain.fit_each(selections, k, gamma):
            yield point if self._is_passed(point, gamma) else point._replace(objective=np.inf)

    def path(self, gammas: np.ndarray, top: int, base: np.ndarray, *others: Any, **named: Any) -> Path:
        path = self._plain.path(gammas, top, base, *others, **named)
        greedy = cache(lambda: self._greedy(base, top, top))
        for place, level in np.argwhere(np.inf > path.objective.T).tolist():  # from the smallest size up
            cell, gamma = Cell(level, place), float(gammas[level])
            if self._is_passed(path.point(cell), gamma):
                continue
            mended = self._mended(path, cell, gamma, greedy)
            if mended.objective < np.inf or not self._keep_failures:
                path.put(cell, mended, self.design.widths)
        return path

    def _mended(self, path: Path, cell: Cell, gamma: float, greedy: Callable[[], list[Point]]) -> Point:
        """The best point found that passes, for a cell whose own fails. Its objective is infinite if there is none.

        The cells of the next smaller size and of the L1 weight 0 have been mended already, and offer their selections.
        A cell at the L1 weight 0 is also searched: by descents if it is polished, and else by the `greedy` pass.
        """
        k = int(path.limits[cell.place])
        smaller = path.point(Cell(cell.level, max(cell.place - 1, 0)))
        starts = [smaller, path.point(Cell(0, cell.place))]
        may_descend = cell.level == 0 and path.polished[cell] and seconds_left() > 0
        has_smaller = cell.place > 0 and smaller.objective < np.inf
        if cell.level == 0 and not (may_descend and has_smaller):
            starts += [point for point in greedy() if self.design.widths @ point.selected <= k][-1:]
        best = min(self.fit_each([start.selected for start in starts], k, gamma), key=lambda point: point.objective)
        if not may_descend or k < self._mend_from:
            return best
        origins = [path.point(cell), best] if best.objective < np.inf else [path.point(cell)]
        for origin in origins:
            found = self.descend(origin, k, gamma)
            if is_better(found.objective, best.objective):
                best = found
        return best

    def _is_passed(self, point: Point, gamma: float) -> bool:
        if point.objective == np.inf:
            return False
        key = point.selected.tobytes(), gamma
        if key not in self._passes:
            problem = self._problem_to_check(gamma)
            self._passes[key] = problem.failure(point.solving(problem)) is None
        return self._passes[key]

    def _problem_to_check(self, gamma: float) -> Problem:
        """The problem whose fits the checks are shown."""
        own = self._checker.problem
        if own.loss.family:  # the quadratic's intercept and residuals are not the model's
            return replace(self._problem, loss=own.loss, l2=own.l2, checker=self._checker)
        return replace(self._problem, gamma=gamma, l2=self.quadratic.l2, checker=self._checker)
