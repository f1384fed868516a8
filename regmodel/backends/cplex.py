"""CPLEX, through Pyomo's `cplex_direct`."""

import sys
from contextlib import redirect_stdout
from typing import Any

from pyomo.common.tee import capture_output
from pyomo.solvers.plugins.solvers.cplex_direct import CPLEXDirect

from regmodel.backends.base import SolveOptions
from regmodel.backends.general import PYOMO_LOCK, GeneralBackend, Run
from regmodel.errors import BackendError
from regmodel.factory.formulation import Formulation

_SETTINGS = {"threads": 1, "mip_tolerances_integrality": 0.0, "mip_tolerances_absmipgap": 0.0}
_TOO_LARGE = 1016
# CPLEX's own status codes: Pyomo reports an interrupt, or a time limit with no incumbent, as an error.
_CONVERGED, _TIME_LIMIT, _INTERRUPTED = (1, 101, 102), (107, 108), (13, 113, 114)


class Cplex(GeneralBackend):
    name = "cplex"
    package = "cplex"
    remark = "The licence that comes with the cplex package allows 1,000 variables and 1,000 rows."

    def run(self, built: Formulation, options: SolveOptions) -> Run:
        from cplex.exceptions import CplexError

        solver = CPLEXDirect()
        solver.options.update(_SETTINGS | {"mip_tolerances_mipgap": built.problem.tolerance / 10})
        continuous = built.is_continuous
        try:
            with PYOMO_LOCK, redirect_stdout(sys.stderr) if options.verbose else capture_output():
                if options.deadline is not None:
                    solver.options["timelimit"] = options.seconds_left
                results = solver.solve(
                    built.model,
                    tee=options.verbose,
                    load_solutions=False,
                    save_results=False,
                    warmstart=options.warm_start and not continuous,
                )
        except CplexError as error:
            if _TOO_LARGE in error.args:
                raise self.licence_error(built) from error
            raise BackendError(f"CPLEX failed: {error}. Try --backend auto.") from error
        native: Any = solver._solver_model.solution
        status, objective, bound = native.get_status(), None, None
        if native.is_primal_feasible():
            objective = native.get_objective_value()
            solver.load_vars()
        if not continuous and status in (*_CONVERGED, *_TIME_LIMIT, *_INTERRUPTED):
            bound = native.MIP.get_best_objective()
        return Run(objective, bound, status in _CONVERGED, status in _INTERRUPTED, results.solver.wallclock_time)
