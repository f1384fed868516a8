"""The h-th smallest absolute residual, h = floor(n / 2) + 1, plus gamma |beta|_1."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, ClassVar

import numpy as np
import pyomo.core as pyo

from regmodel.deadline import while_in_time
from regmodel.design.scaling import Design
from regmodel.errors import RegmodelError, UnsupportedError
from regmodel.losses.base import CoefficientBounds, ConstrainedSolver, Fit, Form, Loss
from regmodel.losses.convex import Program, solve_program, with_l1
from regmodel.losses.least_squares import weighted_sum
from regmodel.losses.median_bounds import median_bounds
from regmodel.losses.median_starts import good_starts

_MOST_STEPS = 30
# Past the deadline, steps go on only while they have taken in fewer cells of the matrix than this.
_CELLS_WHEN_LATE = 5000
_MOST_PROGRAM_ROWS = 400


def inlier_count(rows: int) -> int:
    return rows // 2 + 1


@dataclass(frozen=True)
class LeastMedian(Loss):
    """The loss is not convex: `fit` is a seeded search, and only a backend's bound proves it. `effort` scales it."""

    effort: float = 1.0
    name: ClassVar[str] = "lms"
    degree: ClassVar[int] = 1

    def require(self, design: Design) -> None:
        if design.weights is not None:
            raise RegmodelError(
                "loss='lms' counts rows, and takes no weights. Leave the weights out, or use loss='ls'."
            )
        values, counts = np.unique(design.sample.y[design.rows], return_counts=True)
        if counts.max() >= inlier_count(design.n):
            raise RegmodelError(
                f"Least median of squares is degenerate here: {counts.max()} of the {design.n} rows share the value "
                f"{values[counts.argmax()]:g} of {design.sample.target!r}, so a constant fits more than half of them "
                "exactly. Use loss='ls' (--loss ls)."
            )

    def fit(
        self,
        design: Design,
        columns: np.ndarray,
        gamma: float,
        obey: ConstrainedSolver | None = None,
        hint: Fit | None = None,
    ) -> Fit | None:
        """With a `hint`, the local optimum below it; without, the best of many."""
        # Rows of unit size keep the linear programs' tolerances meaningful. The coefficients are unchanged.
        root_n = np.sqrt(design.n)
        matrix, y = np.column_stack([root_n * design.scaled(columns), np.ones(design.n)]), root_n * design.y
        matrix = np.ascontiguousarray(matrix)
        if hint is None or not len(columns):
            starts = good_starts(matrix, y, inlier_count(design.n), root_n * gamma, self.effort)
        else:
            starts = [np.append(hint.beta, root_n * hint.offset)]
        found = [_concentrate(matrix, y, root_n * gamma, obey, start) for start in starts]
        value, theta = min(found, key=lambda pair: pair[0])
        return Fit(value / root_n, theta[:-1], float(theta[-1] / root_n)) if value < np.inf else None

    def gamma_max(self, design: Design) -> float:
        """No residual moves by more than max |x| times |beta|_1."""
        return float(np.abs(design.scaled(np.arange(len(design.columns)))).max(initial=0))

    def largest_size(self, rows: int) -> int:
        return inlier_count(rows) - 2

    def floor(self, design: Design) -> float | None:
        return None

    def enclose(
        self, design: Design, columns: np.ndarray, k: int, gamma: float, ceiling: float, beta: np.ndarray
    ) -> CoefficientBounds:
        matrix = design.scaled(columns)
        lower, upper, largest = median_bounds(matrix, design.y, inlier_count(design.n), k, ceiling)
        if gamma > 0:
            # A row's residual differs from an inlier's by at most range(y) + range(x) |beta|_1.
            norm = ceiling / gamma
            lower, upper = np.maximum(lower, -norm), np.minimum(upper, norm)
            largest = np.minimum(largest, ceiling + np.ptp(design.y) + norm * np.ptp(matrix, axis=0).max(initial=0))
        return CoefficientBounds(columns, ceiling, np.zeros(len(columns)), lower, upper, residual_bounds=largest)

    def build(
        self,
        block: pyo.Block,
        design: Design,
        box: CoefficientBounds,
        steps: Sequence[Any],
        scale: float,
        form: Form,
        start: Fit,
    ) -> Any:
        """|residual_i| <= median for at least h inliers. An outlier's is freed by a proven M, or else by SOS1."""
        matrix, rows, h = design.scaled(box.columns), range(design.n), inlier_count(design.n)
        bounded = form.link != "sos1" and box.residual_bounds is not None and np.isfinite(box.residual_bounds).all()
        if form.link == "bounds" and not bounded:
            raise UnsupportedError(
                "No bound on the residuals can be proven here. Use --link sos1 on scip, gurobi or cplex."
            )
        block.offset, block.median = pyo.Var(), pyo.Var(bounds=(0, scale * box.ceiling))
        block.inlier = pyo.Var(rows, within=pyo.Binary, initialize=0)
        for row in np.argsort(np.abs(design.y - matrix @ start.beta - start.offset))[:h].tolist():
            block.inlier[row].value = 1
        block.enough, block.within = pyo.Constraint(expr=sum(block.inlier.values()) == h), pyo.ConstraintList()
        if not bounded:
            block.excess = pyo.Var(rows)
            block.either = pyo.SOSConstraint(rows, rule=lambda b, row: [b.inlier[row], b.excess[row]], sos=1)
        for row, target in enumerate((scale * (design.y - matrix @ box.centre)).tolist()):
            residual = target - weighted_sum(matrix[row], steps) - block.offset - (0 if bounded else block.excess[row])
            room = block.median
            if bounded and box.residual_bounds is not None:
                room = room + float(scale * box.residual_bounds[row]) * (1 - block.inlier[row])
            block.within.add(residual <= room)
            block.within.add(-residual <= room)
        return 1.0 * block.median

    def read_offset(self, block: pyo.Block, scale: float) -> float:
        return float(block.offset.value / scale)


def _concentrate(
    matrix: np.ndarray, y: np.ndarray, gamma: float, obey: ConstrainedSolver | None, theta: np.ndarray
) -> tuple[float, np.ndarray]:
    """Fit the h nearest rows in the maximum norm, and repeat. No step can raise the objective."""
    h, size = inlier_count(len(y)), matrix.shape[1] - 1
    best_value, best = np.inf, theta
    for _ in while_in_time(range(_MOST_STEPS), at_least=max(_CELLS_WHEN_LATE // matrix.size, 1)):
        distance = np.abs(y - matrix @ theta)
        nearest = np.argpartition(distance, h - 1)[:h]
        solution = _chebyshev(matrix[nearest], y[nearest], distance[nearest], gamma, obey)
        if solution is None:
            break
        theta = solution[: size + 1]
        value = float(np.partition(np.abs(y - matrix @ theta), h - 1)[h - 1] + gamma * np.abs(theta[:size]).sum())
        if value >= best_value * (1 - 1e-12):
            break
        best_value, best = value, theta
    return best_value, best


def _chebyshev(
    matrix: np.ndarray, y: np.ndarray, distance: np.ndarray, gamma: float, obey: ConstrainedSolver | None
) -> np.ndarray | None:
    """Minimise max |y - matrix theta| + gamma |beta|_1. The farthest rows go in first, and the rest as needed."""
    width = matrix.shape[1]
    working = distance >= np.sort(distance)[-min(_MOST_PROGRAM_ROWS, len(y))]
    while True:
        rows, ones = matrix[working], np.ones((working.sum(), 1))
        bands = np.block([[rows, ones], [-rows, ones]])
        sides = np.concatenate([y[working], -y[working]]), np.full(len(bands), np.inf)
        program = with_l1(
            Program(np.zeros((width + 1, width + 1)), np.eye(width + 1)[-1], bands, *sides), width - 1, gamma
        )
        solution = solve_program(program)
        if obey is not None and solution is not None:
            solution = obey(solution, lambda program=program: program)  # type: ignore[misc]
        if solution is None:
            return None
        excess = np.where(working, 0, np.abs(y - matrix @ solution[:width]) - solution[width])
        if excess.max() <= 1e-10:
            return solution
        working |= excess >= max(np.sort(excess)[-min(_MOST_PROGRAM_ROWS, len(y))], 1e-10)
