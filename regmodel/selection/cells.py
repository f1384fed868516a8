"""The grid on the fitting rows: each cell's best selection so far, the cuts, and what is proven."""

from collections.abc import Iterator

import numpy as np

from regmodel.deadline import seconds_left
from regmodel.factory.feasibility import feasible_selection
from regmodel.factory.linear import LinearConstraints
from regmodel.factory.problem import Problem, Solution
from regmodel.losses.least_squares import LeastSquares
from regmodel.search.local import LocalSearch
from regmodel.search.path import Path, Point, distinct_selections
from regmodel.search.space import WIDEST_MOVE
from regmodel.selection.checks import Failure
from regmodel.selection.method import Method
from regmodel.solving.solve import Verdict

# A cell is (the position of its gamma, the position of its k).
Cell = tuple[int, int]


class Cells:
    """`cut_cost` is the share of y's variance that a cell has lost to cuts, which its folds know nothing of."""

    def __init__(self, search: LocalSearch, path: Path, gammas: np.ndarray, base: np.ndarray, method: Method) -> None:
        self.search, self.path, self._search_gammas, self.method = search, path, gammas, method
        self.design = search.design
        # The search is always by least squares. A cell has the same share of its own loss's Gamma_max.
        self.gammas = gammas * (method.loss.gamma_max(self.design) / (LeastSquares().gamma_max(self.design) or 1.0))
        self._base = base
        self._rows = method.cell_rows(search.constraints)
        self.failures: list[Failure] = []
        self.verdicts: dict[Cell, Verdict] = {}
        self.cut_cost = np.zeros(path.objective.shape)

    def __iter__(self) -> Iterator[Cell]:
        """The cells that have a model, by k and then by gamma."""
        return ((level, place) for place, level in np.argwhere(np.inf > self.path.objective.T).tolist())

    def problem(self, cell: Cell) -> Problem:
        return Problem(self._rows, int(self.path.limits[cell[1]]), float(self.gammas[cell[0]]), self.method.loss)

    def start(self, cell: Cell) -> Solution:
        if cell in self.verdicts:
            return self.verdicts[cell].solution
        return self.method.start(self.problem(cell), self.path.point(cell))

    def is_proven(self, cell: Cell) -> bool:
        verdict = self.verdicts.get(cell)
        return verdict is not None and self.problem(cell).is_closed(verdict.solution.objective, verdict.bound)

    def record(self, cell: Cell, verdict: Verdict) -> None:
        self.verdicts[cell] = verdict
        solution = verdict.solution
        if (solution.z != self.path.selected[cell]).any():
            beta = np.zeros(len(self.design.columns))
            beta[solution.columns] = solution.fit.beta
            objective = solution.objective if self.method.loss.degree == 2 else self.path.objective[cell]
            self.path.put(cell, Point(objective, solution.z, beta), self.design.widths)

    def settle_for(self, cell: Cell, selected: np.ndarray) -> None:
        """Put a selection that passes the checks in the place of a better one that does not."""
        point = self.search.fit(selected, int(self.path.limits[cell[1]]), float(self._search_gammas[cell[0]]))
        if point.objective < np.inf and (point.selected == selected).all():
            self._replace(cell, point)
            self.verdicts[cell] = Verdict(self.start(cell))

    def _replace(self, cell: Cell, point: Point) -> None:
        self.verdicts.pop(cell, None)
        self.cut_cost[cell] += max(2 * (point.objective - self.path.objective[cell]), 0)
        self.path.put(cell, point, self.design.widths)

    def cut(self, failures: list[Failure]) -> None:
        """Add the failures' cuts, and search again each cell whose selection they ban."""
        new = list({failure.cut: failure for failure in failures}.values())
        self.failures += new
        self.search = LocalSearch(self.search.constraints.adding(failure.cut for failure in new))
        self._rows = self.method.cell_rows(self.search.constraints)
        selections = {cell: self.path.selected[cell] for cell in self}
        allowed = {z.tobytes(): self.search.constraints.allows(z) for z in distinct_selections(selections.values())}
        banned = [cell for cell, z in selections.items() if not allowed[z.tobytes()]]
        # A ban on supersets can strike every large model. Those that were greedy points are greedy points again.
        greedy = {cell for cell in banned if not self.path.polished[cell] and any(item.cut.supersets for item in new)}
        fresh = self._greedy_path() if greedy else None
        for cell in banned:
            before = self.path.point(cell)
            if fresh is not None and cell in greedy:
                point = fresh.point(cell)
            elif seconds_left():
                point, self.path.polished[cell] = self._search_again(cell, before), True
            else:
                point, self.path.polished[cell] = before._replace(objective=np.inf), False
            self._replace(cell, point)

    def _greedy_path(self) -> Path | None:
        top = int(self.path.limits[-1])
        base = feasible_selection(self.search.constraints, top)
        return None if base is None else self.search.path(np.zeros(1), top, base, effort=0)

    def _search_again(self, cell: Cell, banned: Point) -> Point:
        level, place = cell
        k, gamma = int(self.path.limits[place]), float(self._search_gammas[level])
        smaller = self.path.point((level, place - 1))
        if not place or smaller.objective == np.inf:
            smaller = Point(np.inf, self._base, np.zeros_like(banned.beta))
        starts = [banned, smaller] if self.design.widths @ smaller.selected >= k - WIDEST_MOVE else [banned]
        best = min((self.search.descend(start, k, gamma) for start in starts), key=lambda point: point.objective)
        if (
            best.objective < np.inf
            or not seconds_left()
            or (start := feasible_selection(self.search.constraints, k)) is None
        ):
            return best
        return self.search.descend(Point(np.inf, start, np.zeros_like(banned.beta)), k, gamma)


def smallest_selection(constraints: LinearConstraints, largest: int) -> np.ndarray | None:
    """A selection of the least size that the rules allow, or None if they allow none of at most `largest` columns."""
    best = None
    while largest >= 0 and (found := feasible_selection(constraints, largest)) is not None:
        best, largest = found, int(constraints.design.widths[found].sum()) - 1
    return best
