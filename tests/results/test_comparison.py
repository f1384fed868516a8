"""Models and effects side by side."""

import re
import subprocess

import numpy as np
import pandas as pd
import pytest

from regmodel import HolisticRegressor, RegmodelError, best_subset, compare, estimate_effect, full_model
from regmodel.testing import example_table

X, y = example_table()
X["region"] = np.resize(list("pqrstu"), len(X))


def test_each_column_has_its_own_figures_and_an_effect_hides_its_controls():
    small, fit, effect = best_subset(X, y, 1), HolisticRegressor().fit(X, y), estimate_effect(X, y, of="b")
    table = compare([small, fit, effect])
    assert table.columns.tolist() == ["(1)", "(2)", "(3)"]
    for title, model in {"(1)": small, "(2)": fit.models_[0]}.items():
        own = model.table()
        assert table[title][own.index].tolist() == own.estimate.tolist()
        assert table[title][own.index + " (std_error)"].tolist() == own.std_error.tolist()
        assert table[title][["rows", "r2"]].tolist() == [len(X), model.r2]
    assert table["(3)"].dropna().index.tolist() == ["b", "b (std_error)", "rows", "r2"]
    assert table["(3)"]["b"] == effect.estimate


def test_the_user_picks_the_rows_their_labels_and_the_figures():
    model, effect = full_model(X, y), estimate_effect(X, y, of="region")
    table = compare({"All": model, "One": effect}, rows={"region": "Area", "size": "Columns"}, figures=["p_value"])
    levels = [column.replace("region", "Area") for column in model.term_columns["region"]]
    assert table.index.tolist() == [*(name for level in levels for name in (level, f"{level} (p_value)")), "Columns"]
    assert table["One"][levels].tolist() == effect.estimate.tolist()
    assert compare([model], rows=["r2", "a"], figures=[]).index.tolist() == ["r2", "a"]


def test_ratios_come_with_intervals():
    model = full_model(X, y > y.median(), loss="logistic")
    own = model.table().loc["a"]
    assert compare([model], rows="a")["(1)"]["a"] == own.estimate
    found = compare([model], rows="a", ratios=True)["(1)"][["a", "a (lower)", "a (upper)"]]
    assert found.tolist() == pytest.approx(own[["odds_ratio", "ratio_lower", "ratio_upper"]].tolist())


def awkward_columns():
    names = {"a": "=SUM(A1)", "b": "50% & $x_1$ | <b>"}
    model = full_model(X.rename(columns=names), y, absorb="region")
    return {"@one \\input{x}": model, "note": full_model(X, y), **{f"Model {place}": model for place in range(5)}}


def test_csv_has_every_digit_and_names_stay_text(tmp_path):
    table = compare(awkward_columns(), tmp_path / "table.csv")
    read = pd.read_csv(tmp_path / "table.csv", index_col=0)
    np.testing.assert_allclose(read.iloc[:, :-1], table, rtol=1e-12)
    assert read.index[0] == "'=SUM(A1)" and read.columns[0].startswith("'@") and "region" in " ".join(read.index)
    compare(awkward_columns(), tmp_path / "table.md")
    assert r"| 50% \& \$x\_1\$ \| \<b\> |" in (tmp_path / "table.md").read_text(encoding="utf-8")


def test_latex_compiles_and_fits_the_page(tmp_path, pdflatex):
    compare(awkward_columns(), tmp_path / "table.tex", figures=["std_error", "interval", "p_value"])
    (tmp_path / "paper.tex").write_text(r"\documentclass[12pt]{article}\begin{document}\input{table}\end{document}")
    run = subprocess.run([pdflatex, "-halt-on-error", "paper"], cwd=tmp_path, capture_output=True, text=True)
    assert run.returncode == 0 and "Overfull" not in run.stdout, run.stdout


@pytest.mark.parametrize(
    ("models", "arguments", "message"),
    [
        (list, {}, "this is empty"),
        (lambda: [HolisticRegressor()], {}, r"\(1\) is a HolisticRegressor. Fit it"),
        (lambda: [full_model(X, y)], {"rows": ["regoin"]}, "Did you mean 'region'"),
        (lambda: [full_model(X, y)], {"figures": ["stderror"]}, "Did you mean 'std_error'"),
        (lambda: [full_model(X, y)], {"path": "table.docx"}, ".csv, .md or .tex"),
    ],
)
def test_a_bad_request_is_one_clear_error(models, arguments, message):
    with pytest.raises(RegmodelError, match=message):
        compare(models(), **arguments)


def test_no_row_comes_twice_and_the_note_names_the_reference():
    effects = [estimate_effect(X.assign(a=values), y, of="a") for values in (X.a > 0, 1 * (X.a > 0))]
    table = compare(effects)
    assert table.index.is_unique and "compared with a = False" in table.attrs["note"]
    with pytest.raises(RegmodelError, match="as one list"):
        compare(*effects)


def test_a_ratio_near_1_keeps_its_digits(tmp_path):
    effect = estimate_effect(X.assign(a=X.a * 1e5), y + 3 * np.sin(np.arange(len(y))) > y.median(), of="a")
    compare([effect], tmp_path / "table.md")
    lower, upper = re.search(r"\[(\S+) to (\S+)\\\]", (tmp_path / "table.md").read_text(encoding="utf-8")).groups()
    assert float(upper) - float(lower) == pytest.approx(effect.upper - effect.lower, rel=0.1)
