"""Gurobi, through Pyomo's `gurobi_persistent`."""

from pyomo.contrib.solver.solvers.gurobi.gurobi_persistent import GurobiPersistent

from regmodel.backends.base import SolveOptions
from regmodel.backends.general import GeneralBackend, Run, run_contrib
from regmodel.errors import BackendError, LicenceError
from regmodel.factory.formulation import Formulation

_SETTINGS = {"Threads": 1, "IntFeasTol": 1e-9, "FeasibilityTol": 1e-8}
_TOO_LARGE = 10010


class Gurobi(GeneralBackend):
    name = "gurobi"
    package = "gurobipy"
    remark = "The licence that comes with gurobipy allows 200 variables with a quadratic objective, else 2,000."

    def require(self) -> None:
        super().require()
        import gurobipy

        try:
            GurobiPersistent.env()
        except gurobipy.GurobiError as error:
            raise LicenceError(f"Gurobi has no usable licence: {error}. Renew it, or choose --backend auto.") from error

    def run(self, built: Formulation, options: SolveOptions) -> Run:
        import gurobipy

        try:
            # With the local search's start, Gurobi's own heuristics double the time and find nothing.
            heuristics = {"Heuristics": 0} if options.warm_start else {}
            return run_contrib(GurobiPersistent(), built, options, _SETTINGS | heuristics)
        except gurobipy.GurobiError as error:
            if error.errno == _TOO_LARGE:
                raise self.licence_error(built) from error
            raise BackendError(f"Gurobi failed: {error}. Try --backend auto.") from error
