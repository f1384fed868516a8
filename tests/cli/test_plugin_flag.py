"""--plugin makes a local file's rules, losses and backends known by name, here and in workers."""

import csv
import json
import os
from pathlib import Path

import pytest

from regmodel.registry import RULES
from regmodel.testing import example_table
from tests.oracles import all_objectives
from tests.test_parallel import cluster  # noqa: F401

EXAMPLE = Path(__file__).parents[2] / "examples" / "plugin" / "regmodel_example_plugin.py"
RULE = """
from __future__ import annotations

import os
from dataclasses import dataclass
from pathlib import Path

import pyomo.environ as pyo
from regmodel.constraints import Constraint

print("Noise that must not reach the results.")


@dataclass(frozen=True)
class NotBoth(Constraint):
    first: str
    second: str
    folder: str

    def build(self, block, v):
        if v.design.n:  # a rule that reads the design is built in each fold
            Path(self.folder, f"{os.getpid()}.pid").touch()
        block.one = pyo.Constraint(expr=v.z(self.first) + v.z(self.second) <= 1)
"""
TABLE = ["table.csv", "--target", "y"]
RULED = [*TABLE, "--plugin", "rules.py", "--rules", "rules.toml"]


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    X, y = example_table()
    X.iloc[:, :5].assign(y=y).to_csv("table.csv", index=False)
    Path("rules.py").write_text(RULE, encoding="utf-8-sig")
    Path("more.py").write_text(EXAMPLE.read_text().replace('"regmodel_example_plugin"', "None"))  # it is not installed
    Path("rules.toml").write_text(f"[[rule]]\ntype = 'NotBoth'\nfirst = 'a'\nsecond = 'b'\nfolder = '{tmp_path}'")


def best_without_both(k):
    X, y = example_table()
    objectives = all_objectives(X.iloc[:, :5], y, k)
    return min(value for terms, (_, value) in objectives.items() if not {"a", "b"} <= set(terms))


def test_a_subset_obeys_the_files_rule_and_the_name_is_then_forgotten(command):
    code, out, _ = command("subset", *RULED, "-k", 3, "--json")
    assert (code, json.loads(out)["models"][0]["objective"]) == (0, pytest.approx(best_without_both(3)))
    assert "NotBoth" not in RULES.names()


def test_a_model_with_a_files_loss_and_backend_predicts_without_it(command):
    choices = ["--plugin", "more.py", "--loss", "lad", "--backend", "enumerate"]
    code, out, _ = command("subset", *RULED, *choices, "-k", 2, "--json", "--save", "model.json")
    model = json.loads(out)["models"][0]
    assert (code, model["loss"], model["backend"], model["status"]) == (0, "lad", "enumerate", "optimal")
    code, out, _ = command("predict", "model.json", "table.csv")
    assert (code, len(out.splitlines())) == (0, 81)
    assert "enumerate" in command("backends", "--plugin", "more.py")[1]


def test_an_effect_takes_a_files_family(command):
    Path("family.py").write_text(
        "from regmodel.families.poisson import Poisson\n\nclass Counts(Poisson):\n    name = 'counts'\n"
    )
    X, y = example_table()
    X.iloc[:, :3].assign(y=(y - y.min()).round()).to_csv("counts.csv", index=False)
    arguments = ["effect", "counts.csv", "--target", "y", "--of", "a"]
    code, out, _ = command(*arguments, "--plugin", "family.py", "--loss", "counts")
    assert (code, "ratio" in out.lower()) == (0, True)
    assert command(*arguments, "--loss", "counts")[0] != 0


def assert_workers_give_the_same_fit(command, *where):
    arguments = ["fit", *RULED, "--plugin", "more.py", "--backend", "enumerate", "--prove", "all", "--json"]
    alone, shared = (json.loads(command(*arguments, *flags)[1])["models"] for flags in ([], where))
    assert shared == alone
    assert not {"a", "b"} <= set(shared[0]["terms"])
    assert {int(path.stem) for path in Path().glob("*.pid")} - {os.getpid()}


@pytest.mark.slow
def test_other_processes_know_the_files(command):
    assert_workers_give_the_same_fit(command, "--n-jobs", 2)


@pytest.mark.slow
def test_a_cluster_knows_the_files(command, cluster):  # noqa: F811
    assert_workers_give_the_same_fit(command, "--scheduler", cluster[0])
    Path("rules.py").write_text(RULE.replace("<= 1", "== 0"))
    code, _, _ = command("bench", *RULED, "--sizes", 3, "--backends", "bnb", "--scheduler", cluster[0])
    (row,) = csv.DictReader(Path("bench.csv").read_text().splitlines())
    assert (code, json.loads(row["terms"])) == (0, ["c", "d", "e"])


@pytest.mark.slow
def test_a_benchmark_knows_the_files_and_runs_again_after_an_edit(command):
    def objective():
        solving = ["--plugin", "more.py", "--backends", "enumerate", "--time-limit", 86_400]
        assert command("bench", *RULED, *solving, "--sizes", 3)[0] == 0
        (row,) = csv.DictReader(Path("bench.csv").read_text().splitlines())
        return float(row["objective"])

    assert objective() == pytest.approx(best_without_both(3))
    Path("rules.py").write_text(RULE.replace("<= 1", "<= 2"))
    assert objective() < best_without_both(3) * 0.9


@pytest.mark.parametrize(
    "text",
    [
        "[[rule]]\ntype = 'NotBoth'",
        "[[rule]]\ntype = 'rules.NotBoth'",
        "[[rule]]\ntype = 'rules:NotBoth'",
        "[[rule]]\ntype = 'NotBoth'\nplugin = 'rules.py'",
        "plugin = 'rules.py'\n[[rule]]\ntype = 'NotBoth'",
    ],
)
def test_a_rules_file_alone_runs_no_code(command, text, monkeypatch, tmp_path):
    monkeypatch.syspath_prepend(tmp_path)
    Path("rules.py").write_text(f"open('ran', 'w').close()\n{RULE.replace('from __future__', '#')}")
    Path("rules.toml").write_text(text)
    code, _, err = command("subset", *TABLE, "--rules", "rules.toml", "-k", 2)
    assert (code, Path("ran").exists()) == (2, False)
    assert "--plugin" in err or "only [[rule]] tables" in err


@pytest.mark.parametrize(
    ("source", "message"),
    [
        (None, "Cannot read the plugin 'other.py'"),
        ("def broken(:", "line 1"),
        ("\nimport no_such_package", "fails at line 2: ModuleNotFoundError"),
        ("raise SystemExit(0)", "fails at line 1"),
        ("from regmodel.constraints import Include", "defines no rule, loss or backend"),
        (RULE.replace("NotBoth", "Include"), "'Include', which is built in"),
        (RULE + "# another file", "'NotBoth', as an earlier one does"),
        ("from regmodel.backends import Backend\nclass Half(Backend):\n    name = 'half'", "Write 'solve'"),
    ],
    ids=range(8),
)
def test_a_bad_file_is_one_error(command, source, message):
    if source is not None:
        Path("other.py").write_text(source)
    code, out, err = command("subset", *RULED, "--plugin", "other.py", "-k", 2)
    assert (code, out) == (2, "")
    assert message in err


def test_no_output_overwrites_the_file(command):
    assert "also an input" in command("subset", *RULED, "-k", 2, "--save", "rules.py")[2]
