"""regmodel's own kernels give one answer as plain Python and as machine code, and `regmodel compile` reaches all."""

import importlib
import json
import os
import pkgutil
import subprocess
import sys

import numba
import numpy as np
import pandas as pd
import pytest

import regmodel
from regmodel import HolisticRegressor, best_subset, best_subsets
from regmodel.cli.compile import use_every_kernel
from regmodel.compiling.entries import Entry, compiled, interpreted
from regmodel.constraints import AtMost, Bounds, Group, Linear, Requires, SameSign
from regmodel.datasets import load_example, make_synthetic
from regmodel.losses.median import starts as median_starts
from tests.own_rules import SharedCosts


def table(rows=60, columns=6, rho=0.7):
    X, y, _ = make_synthetic(rows=rows, columns=columns, rho=rho, n_true=3, noise_variance=4)
    return X.set_axis([f"x{place}" for place in range(columns)], axis=1), y


def fit(X, y, **options):
    fitted = HolisticRegressor(time_limit=None, **options).fit(X, y)
    return fitted.models_, fitted.path_


X, y = table()
FACTOR = X.assign(kind=np.resize(list("abcd"), len(X)))
JOBS = {
    "diabetes": lambda: fit(*load_example()),
    "a factor": lambda: fit(FACTOR, y + 3 * (FACTOR.kind == "a")),
    "transforms": lambda: fit(X.iloc[:, :3] + 5, y, transforms=["log", "square"]),
    "interactions": lambda: fit(X, y + 2 * X.x0 * X.x2, interactions=[("x0", "x2")], n_gammas=2),
    "rules on terms": lambda: fit(
        X, y, constraints=[Group(["x0", "x3"]), AtMost(["x1", "x2"]), Requires("x4", "x5")], prove="all"
    ),
    "rules on coefficients": lambda: (
        [best_subset(X, y, 3, constraints=[SameSign(["x0", "x1"]), Bounds({"x2": (0, 0.5)})])],
        None,
    ),
    "a row that binds": lambda: fit(X, y, constraints=[Linear(dict.fromkeys(X, 1), upper=1)], n_gammas=2),
    "shared costs": lambda: (
        [best_subset(X, y, 4, constraints=[SharedCosts([X.columns[:3], X.columns[3:]], [1, 2], 4)])],
        None,
    ),
    "lms": lambda: ([best_subset(X.iloc[:11, :3], y[:11], 1, loss="lms")], None),
    "logistic": lambda: ([best_subset(X.iloc[:, :4], y > y.median(), 2, loss="logistic", l2=0.01)], None),
    "a criterion": lambda: ([best_subset(FACTOR, y, criterion="aic")], None),
    "dependent columns": lambda: (best_subsets(X.assign(sum=X.x0 + X.x1), y, 4, gamma=0.01), None),
    "more columns than rows": lambda: (best_subsets(*table(9, 14), 5), None),
    "a ridge term on a wide table": lambda: ([best_subset(*table(20, 100), 2, l2=1.0)], None),
    "the perspective bound": lambda: (best_subsets(*table(40, 17, 0.3), 9, 2), None),
}


@pytest.fixture(autouse=True)
def few_median_starts(monkeypatch):
    monkeypatch.setattr(median_starts, "MEDIAN_SEARCH_WORK", 1e5)


@pytest.mark.slow
@pytest.mark.parametrize("job", JOBS)
def test_plain_python_and_machine_code_agree(job):
    with interpreted():
        plain, plain_path = JOBS[job]()
    with compiled():
        machine, machine_path = JOBS[job]()
    assert [(model.terms, model.status) for model in plain] == [(model.terms, model.status) for model in machine]
    assert [model.objective for model in plain] == pytest.approx([model.objective for model in machine], rel=1e-9)
    if plain_path is not None:
        pd.testing.assert_frame_equal(plain_path, machine_path, rtol=1e-7, atol=1e-9)


def every_entry():
    names = [module.name for module in pkgutil.walk_packages(regmodel.__path__, "regmodel.")]
    modules = [importlib.import_module(name) for name in names if not name.endswith("__main__")]
    return {value for module in modules for value in vars(module).values() if isinstance(value, Entry)}


def test_the_compile_command_reaches_every_entry_with_every_signature(monkeypatch):
    calls, call = set(), Entry.__call__

    def record(entry, *arguments):
        calls.add((entry, tuple(map(numba.typeof, arguments))))
        return call(entry, *arguments)

    monkeypatch.setattr(Entry, "__call__", record)
    with interpreted():
        use_every_kernel()
        reached = calls.copy()
        for job in JOBS.values():
            job()
    assert not [entry.__name__ for entry in every_entry() - {entry for entry, _ in reached} if not entry.is_late]
    assert not [(entry.__name__, signature) for entry, signature in calls - reached]


def test_the_compile_command_refuses_a_cache_that_it_cannot_write(command, tmp_path, monkeypatch):
    (tmp_path / "file").touch()
    monkeypatch.setenv("NUMBA_CACHE_DIR", str(tmp_path / "file"))
    code, _, err = command("compile")
    assert code == 2 and "Cannot write" in err


def test_a_first_run_on_a_small_table_compiles_nothing_and_proves_its_model(tmp_path):
    arguments = ["fit", "--example", "diabetes", "--json", "--report", tmp_path / "report.html"]
    environment = os.environ | {"NUMBA_CACHE_DIR": str(tmp_path / "cache")}
    run = subprocess.run([sys.executable, "-m", "regmodel", *arguments], env=environment, capture_output=True)
    assert json.loads(run.stdout)["models"][0]["status"] == "optimal"
    assert not list(tmp_path.glob("cache/regmodel/*.nbc")) and b"Compiling" not in run.stderr
