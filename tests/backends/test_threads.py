"""Solves share a process with other threads, and leave nothing behind."""

import json
import logging
import subprocess
import sys
import threading
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from pathlib import Path

import pytest
from threadpoolctl import threadpool_info, threadpool_limits

from regmodel import RegmodelError, best_subset
from regmodel.backends import usable_backends
from regmodel.constraints import Constraint
from regmodel.parallel import one_blas_thread
from regmodel.testing import example_table
from tests.oracles import BACKENDS, best_rss

# In a process of its own, since the fault is a deadlock or a closed stream.
IN_THREADS = """
import gc, json, sys
from concurrent.futures import ThreadPoolExecutor
from regmodel import best_subset
from regmodel.testing import example_table

def solve(job):
    backend, seed = job
    model = best_subset(*example_table(seed), 2, backend=backend, verbose=seed == 3)
    return model.rss if model.status == "optimal" else None

sys.setswitchinterval(1e-5)
with ThreadPoolExecutor(3) as pool:
    found = list(pool.map(solve, [(backend, seed) for backend in sys.argv[1:] for seed in range(6)]))
print(json.dumps([found, gc.isenabled(), sys.stdout is sys.__stdout__, sys.stderr is sys.__stderr__]))
print("still open", file=sys.stderr)
"""


def test_solves_in_threads_are_right_and_leave_the_streams_alone():
    command = [sys.executable, "-c", IN_THREADS, *BACKENDS]
    done = subprocess.run(command, capture_output=True, text=True, timeout=600, cwd=Path(__file__).parents[2])
    assert done.stderr.endswith("still open\n"), done.stderr[-2000:]
    expected = [best_rss(*example_table(seed), 2) for seed in range(6)] * len(BACKENDS)
    assert json.loads(done.stdout) == [pytest.approx(expected), True, True, True]


def test_rules_built_in_two_threads_leave_pyomos_log_alone(caplog):
    first_in, second_in, first_out = (threading.Event() for _ in range(3))

    @dataclass(frozen=True)
    class Waits(Constraint):
        arrived: threading.Event
        leave: threading.Event

        def build(self, block, v):
            self.arrived.set()
            self.leave.wait()

    logger = logging.getLogger("pyomo.core")
    with ThreadPoolExecutor(2) as pool:
        first = pool.submit(best_subset, *example_table(), 0, constraints=[Waits(first_in, second_in)])
        first.add_done_callback(lambda _: first_out.set())
        first_in.wait()
        logger.error("during")
        pool.submit(best_subset, *example_table(), 0, constraints=[Waits(second_in, first_out)]).result()
        first.result()
    logger.error("after")
    assert caplog.messages == ["during", "after"]


@pytest.fixture
def environments(monkeypatch):
    """The Gurobi environments that get opened."""
    gurobipy, opened = pytest.importorskip("gurobipy"), []

    class Watched(gurobipy.Env):
        def __init__(self, *arguments, **options):
            super().__init__(*arguments, **options)
            opened.append(self)

    monkeypatch.setattr(gurobipy, "Env", Watched)
    yield opened
    for environment in opened:
        environment.close()


def refused_by_bnb():
    with pytest.raises(RegmodelError, match="gurobi"):
        best_subset(*example_table(), 2, loss="lms", backend="bnb")


@pytest.mark.parametrize(
    "job", [usable_backends, refused_by_bnb, lambda: best_subset(*example_table(), 2, backend="gurobi")]
)
def test_no_gurobi_environment_outlives_its_job(job, environments):
    import gurobipy

    job()
    assert environments
    for environment in environments:
        with pytest.raises(gurobipy.GurobiError):
            gurobipy.Model(env=environment)


def test_calls_that_overlap_restore_the_threads_of_blas():
    with threadpool_limits(2, "blas"):
        before, first, second = threadpool_info(), one_blas_thread(), one_blas_thread()
        first.__enter__(), second.__enter__()
        first.__exit__(None, None, None), second.__exit__(None, None, None)
        assert threadpool_info() == before
