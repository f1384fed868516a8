"""SCIP, through Pyomo's `scip_direct`."""

import pyomo.core as pyo
from pyomo.contrib.solver.solvers.scip.scip_direct import ScipDirect

from regmodel.backends.base import SolveOptions
from regmodel.backends.general import GeneralBackend, Run, run_contrib
from regmodel.errors import BackendError
from regmodel.factory.formulation import Formulation

# By default SCIP ignores a start that leaves more than 85% of the variables open, and Pyomo gives it only the integers.
_SETTINGS = {"numerics/feastol": 1e-7, "heuristics/completesol/maxunknownrate": 1.0}


class Scip(GeneralBackend):
    name = "scip"
    package = "pyscipopt"
    # SCIP cuts each square on its own, which is far tighter than cuts on one dense quadratic form.
    quadratic = "squares"

    def run(self, built: Formulation, options: SolveOptions) -> Run:
        for variable in built.model.component_data_objects(pyo.Var):
            if variable.is_integer() and variable.value is None:  # the warm start fails on an integer with no value
                variable.value = variable.lb if variable.has_lb() else variable.ub or 0
        try:
            return run_contrib(ScipDirect(), built, options, _SETTINGS)
        except Exception as error:
            if not str(error).startswith("SCIP"):  # pyscipopt has no exception class of its own
                raise
            raise BackendError(f"{error} Try --backend auto.") from error
