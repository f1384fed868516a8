"""Solves one run in a process of its own, so that no solver's crash, threads or state reach another."""

import os
import pickle
import platform
import subprocess
import sys
import tempfile
import time
from dataclasses import replace
from importlib.metadata import version
from pathlib import Path

from regmodel.backends.base import SolveOptions
from regmodel.backends.choice import choose_backend
from regmodel.bench.runs import Instance, Row, Run
from regmodel.compiling.clock import seconds_lost
from regmodel.compiling.entries import compiled
from regmodel.datasets import make_synthetic
from regmodel.errors import LicenceError, RegmodelError, UnsupportedError
from regmodel.solving.solve import solve_cell, timed_options
from regmodel.solving.start import required_solution, searched_solution
from regmodel.subset import pose

# Time to import, and on a new machine to compile, before a run that overstays its limit is stopped.
_GRACE_SECONDS = 300
_ONE_THREAD = dict.fromkeys(("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS"), "1")


def run_apart(run: Run) -> Row:
    with tempfile.TemporaryDirectory() as folder:
        exchange = Path(folder) / "run"
        exchange.write_bytes(pickle.dumps(run))
        try:
            process = subprocess.run(
                [sys.executable, "-m", __name__, str(exchange)],
                stdin=subprocess.DEVNULL,
                capture_output=True,
                env=os.environ | _ONE_THREAD,
                timeout=2 * run.row.time_limit + _GRACE_SECONDS,
            )
        except subprocess.TimeoutExpired:
            return replace(run.row, status="error", message="It ran far past its time limit, and was stopped.")
        if process.returncode:
            last_words = process.stderr.decode(errors="replace").strip().rpartition("\n")[2]
            return replace(
                run.row, status="error", message=f"Its process ended with code {process.returncode}. {last_words}"
            )
        return pickle.loads(exchange.read_bytes())


def _measure(instance: Instance, row: Row) -> Row:
    """Building covers the design, the rules, the local search and the solver's model."""
    began = time.perf_counter()
    problem, _ = pose(instance.X, instance.y, row.k, row.gamma, instance.constraints, missing=instance.missing)
    backend = choose_backend(row.backend, problem)
    options = timed_options(row.time_limit, SolveOptions(warm_start=row.warm_start, link=row.link))  # type: ignore[arg-type]
    start = required_solution(problem)
    start = searched_solution(problem, start) if row.warm_start else start
    prepared = time.perf_counter() - began
    verdict = solve_cell(problem, start, backend, options)
    objective, bound = verdict.solution.objective, verdict.bound
    packages = ", ".join(f"{name} {version(name)}" for name in ("regmodel", "pyomo"))
    return replace(
        row,
        status="error" if verdict.fault else "optimal" if problem.is_closed(objective, bound) else "feasible",
        objective=objective,
        bound=bound,
        gap=verdict.gap,
        build_time=round(prepared + verdict.build_seconds, 6),
        solve_time=round(verdict.solve_seconds, 6),
        versions=f"{row.backend} {backend.version() or '?'}, {packages}, Python {platform.python_version()}",
        message=" ".join(verdict.notes),
    )


def _run_here(run: Run) -> Row:
    X, y, _ = make_synthetic(rows=30, columns=6, n_true=3)
    try:
        with compiled():
            _measure(Instance("warm-up", X, y), replace(run.row, k=2))  # imports and compiled kernels are not timed
            lost, row = seconds_lost(), _measure(run.instance, run.row)
            # The instance may have needed a kernel that the warm-up did not.
            return row if seconds_lost() == lost else _measure(run.instance, run.row)
    except RegmodelError as error:
        statuses: dict[type, str] = {LicenceError: "licence limit", UnsupportedError: "unsupported"}
        return replace(run.row, status=statuses.get(type(error), "error"), message=str(error))


if __name__ == "__main__":
    path = Path(sys.argv[1])
    path.write_bytes(pickle.dumps(_run_here(pickle.loads(path.read_bytes()))))
