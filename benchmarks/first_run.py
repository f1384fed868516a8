"""A whole process with nothing compiled, as a multiple of the same process after `regmodel compile`."""

import json
import os
import subprocess
import sys
import tempfile
from pathlib import Path

import numpy as np

from benchmarks.data import DATA
from benchmarks.harness import Targets, print_header, print_row, timed

TABLES = {"diabetes": "y", "wine_red": "quality"}
REPEATS = 3
SCRIPT = """
import json, sys
import pandas as pd
from regmodel import HolisticRegressor, best_subset
X = pd.read_csv(sys.argv[1])
y = X.pop(sys.argv[2])
print(json.dumps({{"models": [model.to_dict() for model in {}]}}))
"""


def python(cache: Path, *arguments: object) -> str:
    environment = os.environ | {"NUMBA_CACHE_DIR": str(cache)}
    command = [sys.executable, *map(str, arguments)]
    return subprocess.run(command, env=environment, stdout=subprocess.PIPE, text=True, check=True).stdout


def jobs(file: Path, target: str, report: Path) -> dict[str, list[object]]:
    flags = [file, "--target", target, "--json"]
    return {
        "`regmodel fit`": ["-m", "regmodel", "fit", *flags],
        "`regmodel fit --report`": ["-m", "regmodel", "fit", *flags, "--report", report],
        "`regmodel subset`": ["-m", "regmodel", "subset", *flags, "-k", 5],
        "`HolisticRegressor`": ["-c", SCRIPT.format("HolisticRegressor().fit(X, y).models_"), file, target],
        "`best_subset`": ["-c", SCRIPT.format("[best_subset(X, y)]"), file, target],
    }


def models(output: str) -> list[tuple[list[str], str]]:
    return [(model["terms"], model["status"]) for model in json.loads(output)["models"]]


def small_tables(targets: Targets) -> None:
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        seconds, _ = timed(python, folder / "warm", "-m", "regmodel", "compile")
        print(f"`regmodel compile` took {seconds:.0f} s.")
        print_header("Table", "Job", "Cold seconds", "Warm seconds", "Ratio", "Same models")
        for table, target in TABLES.items():
            for title, arguments in jobs(DATA / f"{table}.csv", target, folder / "report.html").items():
                cold = [timed(python, Path(tempfile.mkdtemp(dir=folder)), *arguments) for _ in range(REPEATS)]
                warm = [timed(python, folder / "warm", *arguments) for _ in range(REPEATS)]
                slow, fast = (np.median([seconds for seconds, _ in runs]) for runs in (cold, warm))
                differing = sum(models(output) != models(warm[0][1]) for _, output in cold)
                targets.at_most(f"{table}, {title}: cold over warm", slow / fast, 4)
                targets.at_most(f"{table}, {title}: cold runs with other models", differing, 0)
                print_row(
                    table, title, f"{slow:.1f}", f"{fast:.1f}", f"{slow / fast:.2f}", "no" if differing else "yes"
                )


if __name__ == "__main__":
    Targets().run([small_tables])
