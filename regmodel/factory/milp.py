"""A mixed-integer linear problem in HiGHS, to which rows can be added between solves."""

import signal
import sys
import threading
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import Any, NamedTuple

import highspy
import numpy as np
import pyomo.core as pyo
from pyomo.repn import generate_standard_repn
from scipy import sparse

from regmodel.compiling.clock import clock
from regmodel.deadline import checkpoint
from regmodel.errors import BackendError
from regmodel.factory.linear import LinearConstraints

# With a good start in hand, HiGHS's heuristics, restarts and strong branching cost ten times what they save.
_SETTINGS = {
    "mip_heuristic_effort": 0.0,
    "mip_heuristic_run_rins": False,
    "mip_heuristic_run_rens": False,
    "mip_heuristic_run_root_reduced_cost": False,
    "mip_heuristic_run_feasibility_jump": False,
    "mip_pscost_minreliable": 0,
    "mip_allow_restart": False,
    "mip_allow_cut_separation_at_nodes": False,
    # Presolve cuts off the optimum of some nearly collinear or nearly exact problems, and then "proves" the rest.
    "presolve": "off",
    "mip_improving_solution_save": True,
    "mip_feasibility_tolerance": 1e-7,
    "mip_rel_gap": 1e-8,
    "mip_abs_gap": 0.0,
    "log_to_console": False,
}
_Status = highspy.HighsModelStatus


class MilpResult(NamedTuple):
    """`points` are the solutions found, best first. `bound` is infinite if there is none."""

    points: list[np.ndarray]
    bound: float
    finished: bool
    interrupted: bool


class Milp:
    """`deadline` is a value of `clock()`."""

    def __init__(self, deadline: float = np.inf, verbose: bool = False, **settings: Any) -> None:
        self._deadline = deadline
        self._highs = highspy.Highs()
        self._has_integers = False
        self.configure(output_flag=verbose, **_SETTINGS | settings)
        if verbose:
            self._highs.cbLogging.subscribe(lambda event: print(event.message, end="", file=sys.stderr))
        self._stop = stop = threading.Event()
        # HiGHS's own limit starts anew once it has completed the start, which can double the time.
        self._highs.cbMipInterrupt.subscribe(lambda event: event.interrupt(stop.is_set() or clock() >= deadline))

    def configure(self, **settings: Any) -> None:
        for name, value in settings.items():
            _checked(self._highs.setOptionValue(name, value), f"the option {name}")

    @property
    def width(self) -> int:
        return self._highs.getNumCol()

    def add_variables(self, cost: Any, lower: Any, upper: Any, integer: Any = False) -> np.ndarray:
        """Add one variable for each entry of `cost`, and return their positions."""
        cost, lower, upper, integer = (
            np.array(part, float) for part in np.broadcast_arrays(cost, lower, upper, integer)
        )
        positions = np.arange(self.width, self.width + len(cost), dtype=np.int32)
        none = np.empty(0, np.int32)
        _checked(self._highs.addCols(len(cost), cost, lower, upper, 0, none, none, np.empty(0)), "the variables")
        self._highs.changeColsIntegrality(len(cost), positions, integer.astype(np.uint8))
        self._has_integers |= bool(integer.any())
        return positions

    def add_rows(self, matrix: Any, lower: Any, upper: Any, positions: np.ndarray | None = None) -> None:
        """Add lower <= matrix @ x[positions] <= upper."""
        rows = sparse.csr_array(matrix)
        count, indices = rows.shape[0], rows.indices if positions is None else positions[rows.indices]
        lower, upper = (np.array(np.broadcast_to(side, count), float) for side in (lower, upper))
        _checked(self._highs.addRows(count, lower, upper, rows.nnz, rows.indptr[:-1], indices, rows.data), "the rows")

    def exclude(self, chosen: np.ndarray) -> None:
        """Ban one pattern of the leading binaries."""
        self.add_rows(np.where(chosen, 1.0, -1.0)[None], -np.inf, chosen.sum() - 1)

    def set_bounds(self, lower: np.ndarray, upper: np.ndarray) -> None:
        self._highs.changeColsBounds(len(lower), np.arange(len(lower), dtype=np.int32), lower, upper)

    def set_row_upper(self, row: int, upper: float) -> None:
        self._highs.changeRowBounds(row, -np.inf, upper)

    def add_compiled(self, constraints: LinearConstraints, k: int, size_cost: float = 0.0) -> None:
        """Start with the rules' variables and rows, with no link between z and beta. Row 0 limits the size."""
        lower, upper, integer = constraints.variable_bounds()
        widths = np.zeros(len(lower))
        widths[: len(constraints.design.terms)] = constraints.design.widths
        self.add_variables(size_cost * widths, lower, upper, integer)
        self.add_rows(widths[None], -np.inf, k)
        self.add_rows(constraints.matrix, constraints.lower, constraints.upper)

    def add_pyomo(self, model: pyo.ConcreteModel, leading: Sequence[Any]) -> list[Any]:
        """Start with a linear Pyomo model. Returns its variables in HiGHS's order, which begins with `leading`."""
        variables = list({id(item): item for item in (*leading, *model.component_data_objects(pyo.Var))}.values())
        position = {id(variable): place for place, variable in enumerate(variables)}
        # Never quadratic=False: Pyomo keeps that setting in a global, which other threads read.
        objective = generate_standard_repn(model.objective.expr)
        cost = np.zeros(len(variables))
        cost[[position[id(variable)] for variable in objective.linear_vars]] = objective.linear_coefs
        lower, upper = _sides([variable.bounds for variable in variables])
        self.add_variables(cost, lower, upper, [variable.is_integer() for variable in variables])
        self._highs.changeObjectiveOffset(objective.constant)
        rows = list(model.component_data_objects(pyo.Constraint))
        bodies = []
        for row in rows:
            checkpoint()
            bodies.append(generate_standard_repn(row.body))
        weights = np.array([weight for body in bodies for weight in body.linear_coefs], float)
        indices = np.array([position[id(variable)] for body in bodies for variable in body.linear_vars], int)
        starts = np.cumsum([0, *(len(body.linear_vars) for body in bodies)])
        sides = _sides([(row.lb, row.ub) for row in rows]) - [body.constant for body in bodies]
        self.add_rows(sparse.csr_array((weights, indices, starts), (len(rows), len(variables))), *sides)
        return variables

    def suggest(self, positions: np.ndarray, values: np.ndarray) -> None:
        """A warm start: values of the integers, which HiGHS completes. It takes no cutoff in any other form."""
        if len(positions):
            self._highs.setSolution(len(positions), positions.astype(np.int32), values.astype(float))

    def solve(self) -> MilpResult:
        highs = self._highs
        if (seconds := self._deadline - clock()) <= 0:
            return MilpResult([], -np.inf, False, False)
        self.configure(time_limit=seconds)
        with _deferring_ctrl_c(self._stop):
            highs.run()
        status, info, interrupted = highs.getModelStatus(), highs.getInfo(), self._stop.is_set()
        if status == _Status.kInfeasible:
            return MilpResult([], np.inf, True, interrupted)
        if status not in (_Status.kOptimal, _Status.kTimeLimit, _Status.kInterrupt):
            raise BackendError(f"HiGHS failed: {highs.modelStatusToString(status)}. Try another --backend.")
        finished, points = status == _Status.kOptimal, []
        if info.primal_solution_status == highspy.kSolutionStatusFeasible:
            earlier: list[Any] = highs.getSavedMipSolutions()[-2::-1] if self._has_integers else []
            points = [np.array(solution.col_value) for solution in [highs.getSolution(), *earlier]]
        bound = info.mip_dual_bound if self._has_integers else info.objective_function_value if finished else -np.inf
        return MilpResult(points, bound, finished, interrupted)


def _sides(pairs: list[tuple[float | None, float | None]]) -> np.ndarray:
    sides = np.array(pairs, dtype=float).reshape(-1, 2)
    return np.where(np.isnan(sides), [-np.inf, np.inf], sides).T


def _checked(status: Any, subject: str) -> None:
    if status == highspy.HighsStatus.kError:
        raise BackendError(f"HiGHS refused {subject}. Bring the rules' numbers nearer to 1, or try another --backend.")


@contextmanager
def _deferring_ctrl_c(pressed: threading.Event) -> Iterator[None]:
    """Turn Ctrl-C into a flag that HiGHS polls, so that it stops with its incumbent and bound."""
    usual = signal.getsignal(signal.SIGINT)
    ours = usual is signal.default_int_handler and threading.current_thread() is threading.main_thread()
    if ours:
        signal.signal(signal.SIGINT, lambda *_: pressed.set())
    try:
        yield
    finally:
        if ours:
            signal.signal(signal.SIGINT, usual)
