"""regmodel bench."""

from dataclasses import replace

import numpy as np
import pandas as pd
import pytest

from regmodel import best_subset
from regmodel.bench import runner, worker
from regmodel.bench.comparison import disagreements, profile
from regmodel.bench.runs import Row
from regmodel.datasets import make_synthetic

NEVER_REACHED = ["--time-limit", 86_400]
SMALL = ["--rows", 60, "--columns", 12, "--n-true", 3, "--rho", 0.5, *NEVER_REACHED]


def test_an_interrupted_benchmark_resumes(command, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    arguments, really, ran = ["bench", *SMALL, "--sizes", 2, "--backends", "highs,bnb"], runner.run_apart, []

    def stopping_once(run):
        ran.append(run.row.backend)
        if ran == ["highs", "bnb"]:
            raise KeyboardInterrupt
        return really(run)

    monkeypatch.setattr(runner, "run_apart", stopping_once)
    assert command(*arguments)[0] == 130 and list(pd.read_csv("bench.csv").backend) == ["highs"]
    code, out, _ = command(*arguments)
    rows = pd.read_csv("bench.csv")
    assert (code, ran, list(rows.status)) == (0, ["highs", "bnb", "bnb"], ["optimal"] * 2)
    np.testing.assert_allclose(
        rows.objective, best_subset(*make_synthetic(rows=60, columns=12, n_true=3, rho=0.5)[:2], 2).objective
    )
    assert (rows[["build_time", "solve_time", "bound"]] > 0).all(axis=None) and rows.versions.str.contains(
        "pyomo"
    ).all()
    assert out.count("1 of 1") == 2 and (tmp_path / "bench.png").read_bytes().startswith(b"\x89PNG")


def test_licence_limits_and_formulations_are_recorded(command, tmp_path, monkeypatch, size_limited_licences):
    output = ["--output", tmp_path / "runs.csv", "--sizes", 2, "--n-jobs", 2]
    with monkeypatch.context() as patch:
        patch.setattr(runner, "run_apart", worker._run_here)  # another process would have the installed licence
        assert command("bench", "--instances", "T2", "--backends", "gurobi", *NEVER_REACHED, *output)[0] == 0
    assert command("bench", *SMALL, "--backends", "gurobi,highs", "--link", "sos1", "--no-warm-start", *output)[0] == 0
    rows = pd.read_csv(tmp_path / "runs.csv")
    assert list(rows.status) == ["licence limit", "optimal", "unsupported"]
    assert (list(rows.link), list(rows.warm_start)) == (["auto", "sos1", "sos1"], [True, False, False])


def test_the_profile_and_the_disagreements():
    row = Row("t", "f", 2, 0.0, "a", 10.0, True, "auto", "optimal", 1.0, 1.0, 0.0, 0.5, 0.5)
    rows = [
        row,
        replace(row, backend="b", solve_time=2.5),
        replace(row, k=3),
        replace(row, k=3, backend="b", status="feasible"),
    ]
    assert {name: list(ratios) for name, ratios in profile(rows).items()} == {
        "a": [1, 1],
        "b": [pytest.approx(3), np.inf],
    }
    assert not disagreements(rows)
    assert len(disagreements([*rows, replace(row, backend="c", status="feasible", objective=0.99, bound=0.5)])) == 2
