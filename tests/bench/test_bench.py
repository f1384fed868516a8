"""regmodel bench."""

import json
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest

from regmodel import best_subset
from regmodel.backends.highs import Highs
from regmodel.bench import processes, runner, worker
from regmodel.bench.comparison import comparison, disagreements, profile, shifted_mean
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
        patch.setattr(runner, "run_apart", worker.run_here)  # another process would have the installed licence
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


def test_means_are_shifted_and_a_run_with_no_proof_costs_the_limit():
    assert shifted_mean([0, 3]) == pytest.approx(1)
    row = Row("t", "f", 2, 0.0, "a", 9.0, True, "auto", "optimal", 1.0, 1.0, 0.0, 1.0, 0.0)
    lines = [" ".join(line.split()) for line in comparison([row, replace(row, k=3, status="feasible")]).splitlines()]
    assert {"Mean build 1.000", "Mean solve 2.000"} <= set(lines) and "1.000 + 0.000" in lines[3]


@pytest.fixture
def bench(command, tmp_path, monkeypatch):
    """In this process. Returns the exit code, the rows and standard error."""
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(runner, "run_apart", worker.run_here)

    def run(*arguments):
        code, _, err = command("bench", *arguments)
        return code, pd.read_csv("bench.csv") if code != 2 else None, err

    return run


def test_tables_by_losses_by_goals_by_variants_by_repeats(bench):
    tables = {}
    for seed, name in enumerate("ab"):
        X, y, _ = make_synthetic(rows=60, columns=6, n_true=2, noise_variance=4, random_state=seed)
        tables[f"{name}.csv"] = X, 1 * (y > 0)
        X.assign(**{name: 1 * (y > 0)}).to_csv(f"{name}.csv", index=False)
    flags = "--target a --target b -k 2 --criteria bic --losses ls,logistic --repeats 2 --backends bnb,gurobi:Seed=1"
    code, rows, _ = bench(*tables, *flags.split(), *NEVER_REACHED)
    assert (code, len(rows), set(rows.status), set(rows.options)) == (0, 32, {"optimal"}, {"{}", '{"Seed": 1}'})
    assert (rows.cpu_time > 0).all() and rows.nodes.notna().all()
    for row in rows.itertuples():
        goal = {"criterion": "bic"} if row.criterion == "bic" else {"k": 2}
        model = best_subset(*tables[row.instance], loss=row.loss, **goal)
        assert tuple(json.loads(row.terms)) == model.terms
        assert "k" in goal or row.criterion_value == pytest.approx(model.criterion_value)
    assert "once for each" in bench("a.csv", "b.csv", *["--target", "a"] * 3)[2]
    assert "Sed=1" in bench("a.csv", "--target", "a", "--backends", "gurobi:Sed=1")[2]


def test_a_solver_can_be_handed_the_model_with_nothing_fixed(bench):
    import pyscipopt

    for flag in ("--fixing", "--no-fixing"):
        code, rows, _ = bench(*SMALL, "-k", 3, "--backends", "highs,scip,gurobi,cplex", flag)
    assert (code, set(rows.status)) == (0, {"optimal"}) and np.ptp(rows.objective) < 1e-9
    assert (rows.free_binaries[:4] < 12).all() and (rows.free_binaries[4:] == 12).all()
    assert rows.versions[1].startswith(f"scip {int(pyscipopt.Model().version())}.")


def test_rows_of_other_versions_are_run_again_and_contradict_nothing(bench, monkeypatch):
    for k in (2, 3):
        rows = bench(*SMALL, "-k", k, "--backends", "highs,bnb")[1]
    rows.loc[rows.backend == "highs", ["objective", "bound"]] *= 2
    rows.to_csv("bench.csv", index=False)
    assert "two proofs disagree" in bench(*SMALL, "-k", 2, "--backends", "highs,bnb")[2]
    monkeypatch.setattr(Highs, "solver_version", lambda _: "99.0")
    code, rows, _ = bench(*SMALL, "-k", 2, "--backends", "highs,bnb")
    assert (code, list(rows.versions.str.startswith("highs 99.0"))) == (0, [True, False, False, False])
    rows.iloc[:, :16].to_csv("bench.csv", index=False)
    assert len(bench(*SMALL, "-k", 4, "--backends", "bnb")[1]) == 5


def test_one_process_serves_a_backend_until_it_dies(bench, monkeypatch):
    pids = []

    def killing_the_second(run):
        row = processes.run_apart(run)
        pids.extend(process._child.pid for process in processes._idle["bnb"])
        if run.row.k == 2:
            processes._idle["bnb"][0]._child.kill()
        return row

    monkeypatch.setattr(runner, "run_apart", killing_the_second)
    code, rows, _ = bench(*SMALL, "-k", "1,2,3,4", "--backends", "bnb")
    assert (code, list(rows.status)) == (1, ["optimal", "optimal", "error", "optimal"])
    assert pids[0] == pids[1] != pids[2] and "process ended" in rows.message[2] and not processes._idle
