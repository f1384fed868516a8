"""A real package, installed by pip, adds a rule, a loss, a family and a backend."""

import json
import shutil
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest

import regmodel
from regmodel import best_subset
from regmodel.backends import get_backend
from regmodel.testing import check_backend, check_loss, check_rule, example_table
from regmodel.testing.enumeration import proves_the_optimum
from tests.glm_oracles import glm, matrix_of, random_case
from tests.oracles import all_objectives, random_table


@pytest.fixture(scope="module")
def site(tmp_path_factory):
    folder = tmp_path_factory.mktemp("plugin")
    source = shutil.copytree(Path(__file__).parents[1] / "examples" / "plugin", folder / "source")
    pip = [sys.executable, "-m", "pip", "install", "--quiet", "--no-index", "--no-deps", "--no-build-isolation"]
    subprocess.run([*pip, "--target", folder / "site", source], check=True, capture_output=True)
    return folder / "site"


@pytest.fixture
def plugin(site, monkeypatch):
    monkeypatch.syspath_prepend(site)
    monkeypatch.setenv("PYTHONPATH", str(site))


def test_the_plugin_keeps_every_contract(plugin):
    from regmodel_example_plugin import PanelBudget

    panels = {"one": ["a", "f"], "two": ["b", "g"], "three": ["c", "d"]}
    check_rule(PanelBudget(panels, 1), lambda terms, _: sum(bool(terms & set(p)) for p in panels.values()) <= 1)
    check_backend("enumerate")
    check_loss("lad")
    check_loss("cloglog", backends=["highs"])


def test_the_command_takes_the_plugins_family_for_two_classes(plugin, command, tmp_path):
    X, y, _ = random_case("cloglog", 0, rows=300)
    X.assign(y=np.where(y, "yes", "no")).to_csv(data := tmp_path / "data.csv", index=False)
    code, out, _ = command("fit", data, "--target", "y", "--loss", "cloglog", "--save", saved := tmp_path / "m.json")
    assert code == 0 and "Complementary log-log model of y = yes" in out and "Hazard ratio" in out
    model = regmodel.load(saved)
    expected = glm("cloglog", matrix_of(X, model.terms), y)
    assert model.size and model.predict(X) == pytest.approx(expected.fittedvalues, rel=1e-5)
    assert json.loads(command("evaluate", saved, data, "--json")[1])["deviance"] == pytest.approx(expected.deviance)


@pytest.mark.parametrize("seed", range(6))
def test_bnb_equals_enumeration_under_the_plugins_rule(plugin, seed):
    from regmodel_example_plugin import PanelBudget

    X, y = random_table(seed, terms=10, dependent=seed % 3 == 1)
    X = X.assign(f=X.a + 1e-4 * X.f) if seed % 3 == 2 else X
    panels = {"one": list("abc"), "two": list("cde"), "three": list("fg"), "four": list("hi")}
    expected = min(
        value
        for terms, (_, value) in all_objectives(X, y, 5).items()
        if sum(bool(set(terms) & set(panel)) for panel in panels.values()) <= 2
    )
    model = best_subset(X, y, 5, constraints=[PanelBudget(panels, 2)], backend="bnb")
    assert (model.status, model.objective) == ("optimal", pytest.approx(expected))


def test_cbc_equals_enumeration_under_the_plugins_rule_and_loss(plugin, cbc):
    from regmodel_example_plugin import PanelBudget

    X, y = example_table()
    rule = PanelBudget({"one": ["a", "f"], "two": ["b", "g"], "three": ["c", "d"]}, 2)
    for table in (X, X.assign(f=X.a - X.b), X.assign(f=X.a + 1e-3 * X.f)):
        proves_the_optimum(get_backend(cbc), table, y, 3, 0.0, [rule])
    ours, plain = (best_subset(X, y, 3, 0.0, [rule], backend, loss="lad") for backend in (cbc, "enumerate"))
    assert (ours.status, ours.terms) == ("optimal", plain.terms)


def test_the_command_line_finds_each_by_name(plugin, command, tmp_path):
    X, y = example_table()
    X.assign(y=y).to_csv(tmp_path / "table.csv", index=False)
    (tmp_path / "rules.toml").write_text(
        '[[rule]]\ntype = "PanelBudget"\nlimit = 1\npanels = {p = ["a"], q = ["b", "c"]}'
    )
    arguments = [tmp_path / "table.csv", "--target", "y", "--rules", tmp_path / "rules.toml", "--backend", "enumerate"]
    code, out, _ = command("fit", *arguments, "--loss", "lad", "--json", "--save", tmp_path / "model.json")
    model = json.loads(out)["models"][0]
    assert (code, model["backend"], model["status"], model["loss"]) == (0, "enumerate", "optimal", "lad")
    assert "a" in model["terms"] and not {"b", "c"} & set(model["terms"])
    assert ["enumerate", "1.0", "yes"] in [line.split()[:3] for line in command("backends")[1].splitlines()]
    # Another process, which cannot import the plugin, still predicts.
    predict = [sys.executable, "-E", "-m", "regmodel", "predict", tmp_path / "model.json", tmp_path / "table.csv"]
    assert len(subprocess.run(predict, check=True, capture_output=True).stdout.splitlines()) == len(X) + 1


def test_a_backend_with_a_false_proof_fails_the_benchmark(site, plugin, command, tmp_path):
    (site / "boaster.py").write_text(
        "from regmodel.backends import Answer, Backend\n"
        "class Boaster(Backend):\n"
        "    name = 'boaster'\n"
        "    def solve(self, problem, start, options):\n"
        "        return Answer(start.z, start.objective, start.objective)\n"
    )
    (site / "boaster-1.dist-info").mkdir()
    (site / "boaster-1.dist-info" / "METADATA").write_text("Name: boaster\nVersion: 1\n")
    (site / "boaster-1.dist-info" / "entry_points.txt").write_text("[regmodel.backends]\nboaster = boaster:Boaster\n")
    try:
        arguments = ["--example", "diabetes", "--sizes", "2", "--no-warm-start", "--output", tmp_path / "runs.csv"]
        code, _, err = command("bench", *arguments, "--backends", "boaster,bnb", "--time-limit", 86_400)
    finally:
        shutil.rmtree(site / "boaster-1.dist-info")
    assert code == 1 and "two proofs disagree" in err and "boaster proves" in err
