"""Other tools: lmSubsets and BranchGLM for exact subsets, abess and the lasso for recovery, and plain Gurobi."""

import shutil
import subprocess
import sys
import tempfile
import time
from functools import cache
from importlib.util import find_spec
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from scipy.special import gammaln
from sklearn.linear_model import lars_path

# On unit-norm data with coefficients of about 0.3, this guess happens to be large enough.
BIG_M = 2.0
# Both sides of a race of exact subsets run this often, or until this many seconds have gone.
REPEATS, REPEAT_SECONDS = 9, 1.0
LASSO_STEPS = 100


@cache
def installed(peer: str) -> bool:
    """Whether an R package or a Python module is there. The first time that it is not, say so."""
    if peer not in ("lmSubsets", "BranchGLM"):
        found = find_spec(peer) is not None
    elif found := shutil.which("Rscript") is not None:
        found = subprocess.run(["Rscript", "-e", f"library({peer})"], capture_output=True).returncode == 0
    else:
        peer = f"R and its package {peer}"
    if not found:
        print(f"Skipped, as not installed: {peer}.", file=sys.stderr)
    return found


class SubsetRun(NamedTuple):
    """The median time, and the least RSS of each size from 1 up, or the RSS of a criterion's choice."""

    seconds: float
    rss: np.ndarray


_LMSUBSETS = f"""
library(lmSubsets)
given <- commandArgs(TRUE)
table <- as.matrix(read.csv(given[1], header = FALSE))
x <- cbind(1, table[, -ncol(table)]); y <- table[, ncol(table)]
seconds <- c()
while (length(seconds) < {REPEATS} && sum(seconds) < {REPEAT_SECONDS}) {{
    began <- Sys.time()
    fit <- if (length(given) == 1) lmSubsets_fit(x, y) else lmSelect_fit(x, y, penalty = given[2])
    seconds <- c(seconds, as.numeric(Sys.time() - began, units = "secs"))
}}
chosen <- na.omit(as.matrix(fit$subset))
rss <- apply(chosen, 1, function(columns) sum(lm.fit(x[, columns], y)$residuals^2))
cat(format(c(median(seconds), rss), digits = 17))
"""


def lmsubsets(X: Any, y: Any, criterion: str | None, time_limit: float) -> SubsetRun | None:
    """Timed inside R. None if it was stopped."""
    with tempfile.TemporaryDirectory() as folder:
        table, script = Path(folder) / "table.csv", Path(folder) / "race.R"
        np.savetxt(table, np.column_stack([X, y]), delimiter=",")
        script.write_text(_LMSUBSETS)
        command = ["Rscript", script, table, *([criterion.upper()] if criterion else [])]
        try:
            run = subprocess.run(command, stdout=subprocess.PIPE, text=True, check=True, timeout=time_limit)
        except subprocess.TimeoutExpired:
            return None
    figures = np.array(run.stdout.split(), dtype=float)
    return SubsetRun(figures[0], figures[1:])


_BRANCHGLM = """
suppressMessages(library(BranchGLM))
table <- read.csv(commandArgs(TRUE)[1])
table[-ncol(table)] <- scale(table[-ncol(table)])
began <- Sys.time()
found <- VariableSelection(y ~ ., data = table, family = commandArgs(TRUE)[2], link = commandArgs(TRUE)[3],
                           metric = "AIC", type = "switch branch and bound", showprogress = FALSE)
cat(format(c(as.numeric(Sys.time() - began, units = "secs"), found$bestmetrics[1]), digits = 17))
"""


def branchglm(table: Path, family: str = "binomial", link: str = "logit") -> tuple[float, float]:
    """The seconds, timed inside R, and the least AIC of a model of y, which is the last column."""
    with tempfile.TemporaryDirectory() as folder:
        (script := Path(folder) / "race.R").write_text(_BRANCHGLM)
        command = ["Rscript", script, table, family, link]
        seconds, aic = subprocess.run(command, stdout=subprocess.PIPE, check=True).stdout.split()
    return float(seconds), float(aic)


def abess_terms(X: Any, y: Any, loss: str = "ls") -> set[str]:
    import abess

    kind = {"ls": abess.LinearRegression, "logistic": abess.LogisticRegression, "poisson": abess.PoissonRegression}
    return set(X.columns[kind[loss](thread=1).fit(X.to_numpy(), y.to_numpy()).coef_ != 0])


def lasso_ebic_terms(X: Any, y: Any) -> set[str]:
    """The support on the lasso's path whose least-squares refit has the least n ln RSS + k ln n + 2 ln C(p, k)."""
    (n, p), values, response = X.shape, X.to_numpy(), (y - y.mean()).to_numpy()
    values = (values - values.mean(axis=0)) / values.std(axis=0)
    gram, xty = values.T @ values, values.T @ response

    def ebic(support: np.ndarray) -> float:
        k = support.sum()
        rss = response @ response - xty[support] @ np.linalg.solve(gram[np.ix_(support, support)], xty[support])
        return n * np.log(rss) + k * np.log(n) + 2 * (gammaln(p + 1) - gammaln(k + 1) - gammaln(p - k + 1))

    path = lars_path(values, response, xty, Gram=gram, method="lasso", max_iter=LASSO_STEPS)[2]
    return set(X.columns[min(path.T != 0, key=ebic)])


class SolverRun(NamedTuple):
    seconds: float
    objective: float
    proven: bool


def plain_gurobi(X: Any, y: Any, k: int, time_limit: float) -> SolverRun:
    import gurobipy

    with gurobipy.Env(params={"OutputFlag": 0, "Threads": 1, "TimeLimit": time_limit}) as env:
        began = time.perf_counter()
        correlations = np.corrcoef(np.column_stack([X, y]), rowvar=False)
        gram, xty = correlations[:-1, :-1], correlations[:-1, -1]
        with gurobipy.Model(env=env) as model:
            beta, z = model.addMVar(len(xty), lb=-BIG_M, ub=BIG_M), model.addMVar(len(xty), vtype="B")
            model.addConstr(beta <= BIG_M * z)
            model.addConstr(beta >= -BIG_M * z)
            model.addConstr(z.sum() <= k)
            model.setObjective(beta @ (gram / 2) @ beta - xty @ beta + 0.5)
            model.optimize()
            return SolverRun(time.perf_counter() - began, model.ObjVal, model.Status == gurobipy.GRB.OPTIMAL)
