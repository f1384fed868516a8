"""The backends side by side, and beside the plain big-M model sent straight to gurobipy."""

import numpy as np

from benchmarks.harness import Targets, print_header, print_row, timed
from benchmarks.peers import plain_gurobi
from regmodel import best_subset
from regmodel.datasets import make_synthetic

BACKENDS = ("gurobi", "cplex", "highs", "scip", "bnb")
# Rows, columns, rho, true terms and k.
INSTANCES = (
    (200, 30, 0.5, 5, 3),
    (200, 30, 0.5, 5, 8),
    (500, 100, 0, 10, 10),
    (500, 100, 0, 10, 12),
    (500, 100, 0.9, 10, 10),
)
SEEDS, TIME_LIMIT = range(3), 20


def backends(targets: Targets) -> None:
    X, y, _ = make_synthetic(rows=50, columns=10, n_true=3)
    for backend in BACKENDS:
        best_subset(X, y, 2, backend=backend)
    plain_gurobi(X, y, 2, TIME_LIMIT)
    print_header("Instance", "k", "Plain gurobipy", *BACKENDS)
    totals, unproven = np.zeros(1 + len(BACKENDS)), dict.fromkeys(BACKENDS, 0)
    for rows, columns, rho, n_true, k in INSTANCES:
        seconds, stopped = np.zeros_like(totals), np.zeros(len(totals), int)
        for seed in SEEDS:
            X, y, _ = make_synthetic(rows=rows, columns=columns, rho=rho, n_true=n_true, random_state=seed)
            plain = plain_gurobi(X, y, k, TIME_LIMIT)
            seconds[0] += plain.seconds / len(SEEDS)
            for place, backend in enumerate(BACKENDS, start=1):
                taken, model = timed(best_subset, X, y, k, backend=backend, time_limit=TIME_LIMIT)
                seconds[place] += taken / len(SEEDS)
                stopped[place] += model.status != "optimal"
                unproven[backend] += model.status != "optimal"
                if model.status == "optimal" and plain.proven and abs(model.objective / plain.objective - 1) > 2e-4:
                    raise SystemExit(f"{backend} proves {model.objective}, and the plain model {plain.objective}.")
        totals += seconds
        cells = (
            f"{taken:.3f}" + f" ({count} unproven)" * bool(count) for taken, count in zip(seconds, stopped, strict=True)
        )
        print_row(f"{rows} by {columns}, rho {rho:g}", k, *cells)
    print_row("Total", "", *(f"{total:.3f}" for total in totals))
    ratios = dict(zip(BACKENDS, totals[1:] / totals[0], strict=True))
    print_row("Over plain gurobipy", "", 1, *(f"{ratio:.2g}" for ratio in ratios.values()))
    for name, limit in {"gurobi": 1, "highs": 10}.items():
        targets.at_most(name, ratios[name], limit)
        targets.at_most(f"{name}, unproven", unproven[name], 0)


if __name__ == "__main__":
    Targets().run([backends])
