"""Other exact solvers: the plain big-M model sent straight to Gurobi and CPLEX, and R's leaps."""

import subprocess
import tempfile
import time
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

# On unit-norm data with coefficients of about 0.3, this guess happens to be large enough.
BIG_M = 2.0


class PeerRun(NamedTuple):
    """A run that is stopped counts as its time limit."""

    seconds: float
    objective: float
    proven: bool


def _moments(X: Any, y: Any) -> tuple[np.ndarray, np.ndarray]:
    table = np.column_stack([X, y])
    correlations = np.corrcoef(table, rowvar=False)
    correlations = (correlations + correlations.T) / 2  # CPLEX refuses an asymmetry in the last bit
    return correlations[:-1, :-1], correlations[:-1, -1]


def plain_gurobi(X: Any, y: Any, k: int, time_limit: float) -> PeerRun:
    import gurobipy

    with gurobipy.Env(params={"OutputFlag": 0, "Threads": 1, "TimeLimit": time_limit}) as env:
        began = time.perf_counter()
        gram, xty = _moments(X, y)
        with gurobipy.Model(env=env) as model:
            beta, z = model.addMVar(len(xty), lb=-BIG_M, ub=BIG_M), model.addMVar(len(xty), vtype="B")
            model.addConstr(beta <= BIG_M * z)
            model.addConstr(beta >= -BIG_M * z)
            model.addConstr(z.sum() <= k)
            model.setObjective(beta @ (gram / 2) @ beta - xty @ beta + 0.5)
            model.optimize()
            return PeerRun(
                min(time.perf_counter() - began, time_limit), model.ObjVal, model.Status == gurobipy.GRB.OPTIMAL
            )


def plain_cplex(X: Any, y: Any, k: int, time_limit: float) -> PeerRun:
    import cplex

    began = time.perf_counter()
    (gram, xty), p = _moments(X, y), X.shape[1]
    with cplex.Cplex() as model:
        for silence in (model.set_log_stream, model.set_results_stream, model.set_warning_stream):
            silence(None)
        model.parameters.threads.set(1)
        model.parameters.timelimit.set(time_limit)
        model.variables.add(
            obj=[*-xty, *[0.0] * p], lb=[-BIG_M] * p + [0] * p, ub=[BIG_M] * p + [1] * p, types="C" * p + "B" * p
        )
        rows = [[[j, p + j], [sign, -BIG_M]] for j in range(p) for sign in (1.0, -1.0)] + [
            [list(range(p, 2 * p)), [1.0] * p]
        ]
        model.linear_constraints.add(rows, "L" * len(rows), [0.0] * (2 * p) + [float(k)])
        model.objective.set_quadratic([[list(range(p)), row] for row in gram.tolist()] + [[[], []]] * p)
        model.objective.set_offset(0.5)
        model.solve()
        proven = model.solution.get_status() in (101, 102)
        return PeerRun(min(time.perf_counter() - began, time_limit), model.solution.get_objective_value(), proven)


_LEAPS = """
table <- as.matrix(read.csv(commandArgs(TRUE)[1], header = FALSE)); p <- ncol(table) - 1; library(leaps)
began <- Sys.time(); fit <- regsubsets(table[, 1:p], table[, p + 1], nvmax = p, really.big = TRUE)
cat(format(c(as.numeric(Sys.time() - began, units = "secs"), fit$ress[-1, 1]), digits = 17))
"""


def leaps(X: Any, y: Any, time_limit: float) -> tuple[float, np.ndarray] | None:
    """Seconds inside R, and the least RSS of each size; None if it was stopped."""
    with tempfile.TemporaryDirectory() as folder:
        table, script = Path(folder) / "table.csv", Path(folder) / "leaps.R"
        np.savetxt(table, np.column_stack([X, y]), delimiter=",")
        script.write_text(_LEAPS)
        try:
            run = subprocess.run(
                ["Rscript", script, table], capture_output=True, text=True, check=True, timeout=time_limit
            )
        except subprocess.TimeoutExpired:
            return None
    figures = np.array(run.stdout.split(), dtype=float)
    return figures[0], figures[1:]
