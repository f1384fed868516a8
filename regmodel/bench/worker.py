"""Measures runs, one after another. As a program it reads them from its input, and writes their rows to its output."""

import json
import os
import pickle
import sys
import time
from dataclasses import replace
from functools import cache

from regmodel.backends.base import SolveOptions
from regmodel.backends.choice import choose_backend, get_backend
from regmodel.bench.runs import Instance, Row, Run
from regmodel.bench.variants import Variant
from regmodel.compiling.clock import seconds_lost
from regmodel.compiling.entries import compiled
from regmodel.datasets import make_synthetic
from regmodel.errors import LicenceError, RegmodelError, UnsupportedError
from regmodel.losses import get_loss
from regmodel.plugin_files import using_plugins
from regmodel.solving.criteria import solve_criterion
from regmodel.solving.solve import solve_cell, timed_options
from regmodel.solving.start import required_solution, searched_solution

# The warm-up only has to reach the solver, and need not end in a proof.
_WARM_UP_SECONDS = 1.0


def _cpu_seconds() -> float:
    """The CPU time of this process and of its children, since some solvers are programs of their own."""
    spent = os.times()
    return time.process_time() + spent.children_user + spent.children_system


def _measure(run: Run) -> Row:
    """Building covers the design, the rules, the local search and the solver's model."""
    row = run.row
    variant = Variant.named(row.backend)
    asked = get_backend(*variant) if variant.settings else variant.backend
    began = time.perf_counter()
    cpu = _cpu_seconds()
    problem, criterion = run.posed()
    backend = choose_backend(asked, problem)
    options = SolveOptions(warm_start=row.warm_start, link=row.link, fixing=row.fixing)  # type: ignore[arg-type]
    options = timed_options(row.time_limit, options)
    start = required_solution(problem)
    if row.warm_start:
        start = searched_solution(problem, start)
    prepared = time.perf_counter() - began
    solve = solve_criterion if criterion else solve_cell
    verdict = solve(problem, start, backend, options)
    status = "optimal" if verdict.proves(problem) else "feasible"
    return replace(
        row,
        status="error" if verdict.fault else status,
        objective=verdict.solution.objective,
        bound=verdict.bound,
        gap=verdict.gap,
        build_time=round(prepared + verdict.build_seconds, 6),
        solve_time=round(verdict.solve_seconds, 6),
        message=" ".join(verdict.notes),
        criterion_value=criterion.value(verdict.solution.objective) if criterion else None,
        free_binaries=verdict.free_binaries,
        nodes=verdict.nodes,
        cpu_time=round(_cpu_seconds() - cpu, 6),
        terms=json.dumps(problem.design.names_of(verdict.solution.z), ensure_ascii=False),
    )


@cache
def _warm_up(backend: str, loss: str) -> None:
    """Solve a small problem once, so that the time to import and to load kernels is no part of a measured run."""
    X, y, _ = make_synthetic(rows=30, columns=6, n_true=3, noise_variance=9)
    row = Row("", "", 2, 0.0, backend, _WARM_UP_SECONDS, True, "auto", loss=loss)
    target = (y > y.median()).astype(float)  # which suits every loss
    family = get_loss(loss).family
    if family and not family.is_binary:  # its deviance may have no value at 0
        target += 1
    _measure(Run(Instance("warm-up", X, target), row))


def run_here(run: Run) -> Row:
    """Measure a run in this process. An error becomes the row's status and message."""
    try:
        with compiled():
            _warm_up(run.row.backend, run.row.loss)
            lost = seconds_lost()
            row = _measure(run)
            # The instance may have needed a kernel that the warm-up did not.
            return row if seconds_lost() == lost else _measure(run)
    except RegmodelError as error:
        statuses: dict[type, str] = {LicenceError: "licence limit", UnsupportedError: "unsupported"}
        return replace(run.row, status=statuses.get(type(error), "error"), message=str(error))


def _serve() -> None:
    rows = os.fdopen(os.dup(1), "wb")
    os.dup2(2, 1)  # whatever a solver prints goes to the log
    while sys.stdin.buffer.peek(1):  # type: ignore[union-attr]
        plugins, run = pickle.load(sys.stdin.buffer)
        with using_plugins(plugins):
            pickle.dump(run_here(run), rows)
        rows.flush()


if __name__ == "__main__":
    _serve()
