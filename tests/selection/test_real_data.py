"""`regmodel fit` on every real table."""

import json
import re

import pytest

from benchmarks.data import REAL_DATA
from tests.sweeps import sweep

JOBS = [
    *(
        (
            data.file,
            data.target,
            ["--drop", ",".join(data.drop), "--transforms", ",".join(data.options.get("transforms", []))],
        )
        for data in REAL_DATA
    ),
    *(
        (file, target, ["--missing", "drop"])
        for file, target in (("automobile", "price"), ("auto_mpg", "mpg"), ("hitters", "salary"))
    ),
]


@pytest.mark.parametrize("seed", sweep(range(10), quick=[0]))
@pytest.mark.parametrize(("file", "target", "flags"), JOBS, ids=[f"{job[0]}-{job[1]}" for job in JOBS])
def test_each_seed_gives_checked_and_proven_models(command, data_dir, file, target, flags, seed):
    code, out, _ = command("fit", data_dir / f"{file}.csv", "--target", target, *flags, "--seed", seed, "--json")
    models = json.loads(out)["models"]
    assert code == 0 and models[0]["status"] == "optimal"
    for model in models:
        assert model["max_correlation"] <= 0.8 + 1e-9 and model["condition_number"] <= 30
        in_products = " ".join(term for term in model["terms"] if ":" in term)
        for term, p_value in model["p_values"].items():
            is_parent = re.sub(r"^spline\(|(, 3)?\)$", "", term) in in_products
            assert is_parent if p_value is None else p_value <= 0.05
