"""Processes and a Dask cluster give the results of one process."""

import json
import os
import signal
import socket
import subprocess
import sys
from dataclasses import dataclass
from pathlib import Path

import pytest
from distributed import Client, LocalCluster

from regmodel import HolisticRegressor, RegmodelError, parallel
from regmodel.constraints import Constraint, SameSign
from regmodel.datasets import load_example


@pytest.mark.parametrize("options", [{"prove": "all"}, {"constraints": [SameSign(["bmi", "sex"])], "n_gammas": 2}])
def test_processes_give_the_same_result(options):
    alone, shared = (HolisticRegressor(n_jobs=jobs, **options).fit(*load_example()) for jobs in (None, 2))
    assert shared.models_ == alone.models_
    assert shared.path_.equals(alone.path_)


@pytest.fixture
def cluster(monkeypatch):
    """A scheduler on loopback, and two worker processes that nothing restarts."""
    monkeypatch.setattr(parallel, "_CONNECT_SECONDS", 600)
    with LocalCluster(n_workers=0, host="127.0.0.1", dashboard_address="127.0.0.1:0", protocol="tcp://") as scheduler:
        command = [
            sys.executable,
            "-m",
            "distributed.cli.dask_worker",
            scheduler.scheduler_address,
            "--host",
            "127.0.0.1",
        ]
        command += ["--nthreads", "1", "--no-nanny", "--no-dashboard"]
        processes = [subprocess.Popen(command, stderr=subprocess.DEVNULL) for _ in range(2)]
        try:
            with Client(scheduler, set_as_default=False) as client:
                client.wait_for_workers(2, timeout=600)
            yield scheduler.scheduler_address, processes
        finally:
            for process in processes:
                process.kill()
                process.wait()


def test_a_cluster_survives_a_worker_that_is_killed_mid_task(cluster, command, tmp_path):
    address, processes = cluster

    @dataclass(frozen=True)
    class KillsOneWorker(Constraint):
        pids: tuple
        marker: str

        def build(self, block, v):
            if v.design.n and os.getpid() in self.pids:  # a rule that reads the design is built in each fold
                try:
                    Path(self.marker).touch(exist_ok=False)
                except FileExistsError:
                    return
                os.kill(os.getpid(), signal.SIGKILL)

    rules = [KillsOneWorker(tuple(process.pid for process in processes), str(tmp_path / "killed"))]
    spread = HolisticRegressor(rules, scheduler=address, prove="all", time_limit=None).fit(*load_example())
    assert sorted(process.poll() or 0 for process in processes) == [-signal.SIGKILL, 0]
    assert spread.models_ == HolisticRegressor(rules, prove="all").fit(*load_example()).models_
    code, out, _ = command("fit", "--example", "diabetes", "--scheduler", address, "--json")
    assert code == 0 and tuple(json.loads(out)["models"][0]["terms"]) == spread.models_[0].terms
    bench = ["--example", "diabetes", "--sizes", 2, "--backends", "bnb", "--output", tmp_path / "runs.csv"]
    assert "1 of 1" in command("bench", *bench, "--time-limit", 86_400, "--scheduler", address)[1]


def test_a_scheduler_that_does_not_answer_is_one_clear_error(monkeypatch):
    monkeypatch.setattr(parallel, "_CONNECT_SECONDS", 0.5)
    with socket.socket() as closed:
        closed.bind(("127.0.0.1", 0))
        with pytest.raises(RegmodelError, match="No Dask scheduler answers"):
            HolisticRegressor(scheduler=f"tcp://127.0.0.1:{closed.getsockname()[1]}").fit(*load_example())
