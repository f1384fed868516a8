"""The grid on the fitting rows: each cell's best selection so far, the cuts, and what is proven."""

from collections.abc import Iterator

import numpy as np

from regmodel.backends.highs.feasibility import feasible_selection
from regmodel.factory.problem import Problem, Solution
from regmodel.factory.rows import Rows
from regmodel.losses.least_squares import LeastSquares
from regmodel.search.descent import Point
from regmodel.search.local import LocalSearch
from regmodel.search.schedule import Path
from regmodel.search.solve import Verdict
from regmodel.selection.checks import Failure
from regmodel.selection.method import Method

# A cell is (the position of its gamma, k).
Cell = tuple[int, int]


class Cells:
    """`handicap` is the share of y's variance that a cell has lost to cuts, which its folds know nothing of."""

    def __init__(self, search: LocalSearch, path: Path, gammas: np.ndarray, base: np.ndarray, method: Method) -> None:
        self.search, self.path, self._search_gammas, self.method = search, path, gammas, method
        self.design = search.design
        # The search is always by least squares. A cell has the same share of its own loss's Gamma_max.
        self.gammas = gammas * (method.loss.gamma_max(self.design) / (LeastSquares().gamma_max(self.design) or 1.0))
        self._base = base
        self._rows = method.cell_rows(search.rows)
        self.failures: list[Failure] = []
        self.verdicts: dict[Cell, Verdict] = {}
        self.handicap = np.zeros(path.objective.shape)

    def __iter__(self) -> Iterator[Cell]:
        """The cells that have a model, by k and then by gamma."""
        return ((level, k) for k, level in np.argwhere(np.inf > self.path.objective.T).tolist())

    @property
    def sizes(self) -> np.ndarray:
        return self.path.selected @ self.design.widths

    def point(self, cell: Cell) -> Point:
        return Point(float(self.path.objective[cell]), self.path.selected[cell].copy(), self.path.beta[cell])

    def problem(self, cell: Cell) -> Problem:
        return Problem(self._rows, cell[1], float(self.gammas[cell[0]]), self.method.loss)

    def start(self, cell: Cell) -> Solution:
        if cell in self.verdicts:
            return self.verdicts[cell].solution
        return self.method.start(self.problem(cell), self.point(cell))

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
            self._set(cell, Point(objective, solution.z, beta))

    def cut(self, failures: list[Failure]) -> None:
        """Add the failures' cuts, and search again each cell whose selection they ban."""
        new = list({failure.cut: failure for failure in failures}.values())
        self.failures += new
        self.search = LocalSearch(self.search.rows.adding(failure.cut for failure in new))
        self._rows = self.method.cell_rows(self.search.rows)
        selections = self.path.selected.reshape(self.path.objective.size, -1)
        allowed = {key: self.search.rows.allows(z) for key, z in {z.tobytes(): z for z in selections}.items()}
        for cell in [cell for cell in self if not allowed[self.path.selected[cell].tobytes()]]:
            self.verdicts.pop(cell, None)
            before, point = self.path.objective[cell], self._search_again(cell)
            self.handicap[cell] += max(2 * (point.objective - before), 0)
            self._set(cell, point)

    def _search_again(self, cell: Cell) -> Point:
        level, k = cell
        gamma = float(self._search_gammas[level])
        smaller = self.path.selected[level, k - 1] if k and self.path.objective[level, k - 1] < np.inf else self._base
        points = [self.search.descend(start, k, gamma) for start in (self.path.selected[cell], smaller)]
        best = min(points, key=lambda point: point.objective)
        if best.objective == np.inf and (start := feasible_selection(self.search.rows, k)) is not None:
            return self.search.descend(start, k, gamma)
        return best

    def _set(self, cell: Cell, point: Point) -> None:
        self.path.objective[cell], self.path.selected[cell], self.path.beta[cell] = point


def smallest_selection(rows: Rows, largest: int) -> np.ndarray | None:
    """A selection of the least size that the rules allow, or None if they allow none of at most `largest` columns."""
    best = None
    while largest >= 0 and (found := feasible_selection(rows, largest)) is not None:
        best, largest = found, int(rows.design.widths[found].sum()) - 1
    return best
