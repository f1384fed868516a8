"""Small, dense convex programs, solved by DAQP's active-set method, or by HiGHS's simplex if they are linear."""

from typing import NamedTuple

import daqp
import highspy
import numpy as np

from regmodel.errors import BackendError

TOLERANCE = 1e-10
_INFEASIBLE, _INFINITY = (-1, -6), 1e30
_LINEAR_SETTINGS = {
    "output_flag": False,
    "presolve": "off",
    "primal_feasibility_tolerance": TOLERANCE,
    "dual_feasibility_tolerance": TOLERANCE,
}


class Program(NamedTuple):
    """Minimise 1/2 x' hessian x + linear' x with lower <= matrix x <= upper. x starts with beta."""

    hessian: np.ndarray
    linear: np.ndarray
    matrix: np.ndarray
    lower: np.ndarray
    upper: np.ndarray


def with_l1(program: Program, size: int, gamma: float) -> Program:
    """The program plus gamma |beta|_1, by one more variable t >= |beta| for each of the `size` coefficients."""
    if gamma == 0:
        return program
    pick, identity = np.eye(size, len(program.linear)), np.eye(size)
    return Program(
        np.pad(program.hessian, (0, size)),
        np.concatenate([program.linear, np.full(size, gamma)]),
        np.block([[program.matrix, np.zeros((len(program.lower), size))], [pick, identity], [-pick, identity]]),
        np.concatenate([program.lower, np.zeros(2 * size)]),
        np.concatenate([program.upper, np.full(2 * size, np.inf)]),
    )


def solve_program(program: Program) -> np.ndarray | None:
    """The solution, or None if there is none. Sides beyond the matrix's rows come first, and bound x itself."""
    if not len(program.linear):
        return np.empty(0) if (program.lower <= TOLERANCE).all() and (program.upper >= -TOLERANCE).all() else None
    lower, upper = (np.clip(side, -_INFINITY, _INFINITY) for side in (program.lower, program.upper))
    if not program.hessian.any():
        return _solve_linear(program)
    solution, _, flag, _ = daqp.solve(
        *(program.hessian, program.linear, program.matrix, upper, lower, np.zeros(len(lower), np.intc)),
        primal_tol=TOLERANCE / 100,
        eta_prox=1e-12,
    )
    if flag in _INFEASIBLE:
        return None
    if flag < 0:
        raise BackendError(
            f"The refit under the rules on coefficients failed (DAQP's flag {flag}). Simplify the rules."
        )
    return np.where(np.abs(solution) < TOLERANCE / 100, 0.0, solution)


def _solve_linear(program: Program) -> np.ndarray | None:
    size, (rows, _) = len(program.linear), program.matrix.shape
    lower, upper = (
        np.full((2, size), [[-np.inf], [np.inf]])
        if len(program.lower) == rows
        else (program.lower[:size], program.upper[:size])
    )
    highs, none = highspy.Highs(), np.empty(0, np.int32)
    for name, value in _LINEAR_SETTINGS.items():
        highs.setOptionValue(name, value)
    highs.addCols(size, program.linear, lower, upper, 0, none, none, np.empty(0))
    starts, indices = size * np.arange(rows, dtype=np.int32), np.tile(np.arange(size, dtype=np.int32), rows)
    sides = (side[len(side) - rows :] for side in (program.lower, program.upper))
    highs.addRows(rows, *sides, rows * size, starts, indices, program.matrix.ravel())
    highs.run()
    if highs.getModelStatus() == highspy.HighsModelStatus.kInfeasible:
        return None
    if highs.getModelStatus() != highspy.HighsModelStatus.kOptimal:
        raise BackendError("A refit by linear programming failed. Bring the data's and the rules' numbers nearer to 1.")
    solution = np.array(highs.getSolution().col_value)
    return np.where(np.abs(solution) < TOLERANCE / 100, 0.0, solution)
