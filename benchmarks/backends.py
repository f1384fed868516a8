"""The backends side by side, and beside the plain big-M model sent straight to gurobipy."""

from typing import Any

import numpy as np

from benchmarks.harness import Targets, print_header, print_row, timed
from benchmarks.peers import SolverRun, installed, plain_gurobi
from regmodel import best_subset
from regmodel.datasets import make_synthetic

# Each backend, and the module that it needs.
BACKENDS = {"gurobi": "gurobipy", "cplex": "cplex", "highs": "highspy", "scip": "pyscipopt", "bnb": "numba"}
PLAIN = "Plain gurobipy"
# Rows, columns, rho, true terms and k.
INSTANCES = (
    (200, 30, 0.5, 5, 3),
    (200, 30, 0.5, 5, 8),
    (500, 100, 0, 10, 10),
    (500, 100, 0, 10, 12),
    (500, 100, 0.9, 10, 10),
)
SEEDS, TIME_LIMIT = range(3), 20
MOST_RATIOS = {"gurobi": 1, "highs": 10}


def race(names: list[str], X: Any, y: Any, k: int) -> list[SolverRun]:
    runs = []
    for name in names:
        if name == PLAIN:
            runs.append(plain_gurobi(X, y, k, TIME_LIMIT))
        else:
            seconds, model = timed(best_subset, X, y, k, backend=name, time_limit=TIME_LIMIT)
            runs.append(SolverRun(seconds, model.objective, model.status == "optimal"))
    proven = {name: run.objective for name, run in zip(names, runs, strict=True) if run.proven}
    if proven and max(proven.values()) / min(proven.values()) > 1 + 2e-4:
        raise SystemExit(f"The proofs disagree: {proven}.")
    return runs


def backends(targets: Targets) -> None:
    names = [name for name, module in ({PLAIN: "gurobipy"} | BACKENDS).items() if installed(module)]
    race(names, *make_synthetic(rows=50, columns=10, n_true=3)[:2], 2)
    print_header("Instance", "k", *names)
    totals, unproven = np.zeros(len(names)), np.zeros(len(names), int)
    for rows, columns, rho, n_true, k in INSTANCES:
        tables = [
            make_synthetic(rows=rows, columns=columns, rho=rho, n_true=n_true, random_state=seed) for seed in SEEDS
        ]
        races = [race(names, X, y, k) for X, y, _ in tables]
        seconds = np.mean([[run.seconds for run in runs] for runs in races], axis=0)
        stopped = np.sum([[not run.proven for run in runs] for runs in races], axis=0)
        totals, unproven = totals + seconds, unproven + stopped
        cells = (
            f"{taken:.3f}" + f" ({count} unproven)" * bool(count) for taken, count in zip(seconds, stopped, strict=True)
        )
        print_row(f"{rows} by {columns}, rho {rho:g}", k, *cells)
    print_row("Total", "", *(f"{total:.3f}" for total in totals))
    ratios = totals / totals[0]
    if PLAIN in names:
        # With a stopped run, a ratio would measure the time limit.
        cells = ("" if count or unproven[0] else f"{ratio:.2g}" for ratio, count in zip(ratios, unproven, strict=True))
        print_row("Over plain gurobipy", "", *cells)
    for name, ratio, count in zip(names, ratios, unproven, strict=True):
        if name in MOST_RATIOS:
            targets.at_most(f"{name}, unproven", count, 0)
            if PLAIN in names:
                targets.at_most(name, ratio, MOST_RATIOS[name])


if __name__ == "__main__":
    Targets().run([backends])
