"""CPLEX, through Pyomo's `cplex_direct`."""

import sys
import time
from math import inf
from typing import Any, TextIO

import pyomo.core as pyo
from pyomo.solvers.plugins.solvers.cplex_direct import CPLEXDirect

from regmodel.backends.base import Answer, SolveOptions
from regmodel.backends.general import GeneralBackend
from regmodel.errors import BackendError
from regmodel.factory.formulation import is_continuous

_TOO_LARGE = 1016
_COMPLETE, _WITHIN_GAP, _TIME_LIMIT, _INTERRUPTED = (1, 101), 102, (107, 108), (13, 113, 114)


class Cplex(GeneralBackend):
    name = "cplex"
    package = "cplex"
    remark = "The licence that comes with the cplex package allows 1,000 variables and 1,000 rows."

    def run(self, model: pyo.ConcreteModel, gap: float, options: SolveOptions) -> Answer:
        from cplex.exceptions import CplexError

        solver: Any = _Translator(sys.stderr if options.verbose else None)
        try:
            solver._set_instance(model, {})
            with solver._solver_model as native:
                return _solve(solver, native, model, gap, options)
        except CplexError as error:
            if _TOO_LARGE in error.args:
                raise self.licence_error(model) from error
            raise BackendError(f"CPLEX failed: {error}. Try --backend auto.") from error


class _Translator(CPLEXDirect):
    """Only writes the model. Pyomo's solve() keeps one stack of temporary files for all threads."""

    def __init__(self, log: TextIO | None) -> None:
        super().__init__()
        self._log = log

    def _add_block(self, block: Any) -> None:
        native: Any = self._solver_model
        for channel in ("results", "log", "warning", "error"):
            getattr(native, f"set_{channel}_stream")(self._log)
        super()._add_block(block)


def _solve(solver: _Translator, native: Any, model: pyo.ConcreteModel, gap: float, options: SolveOptions) -> Answer:
    tolerances = native.parameters.mip.tolerances
    tolerances.integrality.set(0.0)
    tolerances.absmipgap.set(0.0)
    tolerances.mipgap.set(gap)
    native.parameters.threads.set(1)
    if options.deadline < inf:
        native.parameters.timelimit.set(options.seconds_left)
    # Pyomo gives every variable a type, which makes CPLEX take any model for a mixed-integer one.
    continuous, kinds = is_continuous(model), native.problem_type
    if continuous:
        native.set_problem_type(kinds.QP if native.objective.get_num_quadratic_nonzeros() else kinds.LP)
    elif options.warm_start:
        solver._warm_start()
    began = time.perf_counter()
    native.solve()
    seconds, status, objective, bound = time.perf_counter() - began, native.solution.get_status(), None, None
    if native.solution.is_primal_feasible():
        objective = native.solution.get_objective_value()
        solver.load_vars()
    # A search that is complete can leave its best bound behind, if the objective is an integer.
    if not continuous and status in (_WITHIN_GAP, *_TIME_LIMIT, *_INTERRUPTED):
        bound = native.solution.MIP.get_best_objective()
    elif status in _COMPLETE:
        bound = objective
    return Answer(None, objective, bound, interrupted=status in _INTERRUPTED, solve_seconds=seconds)
