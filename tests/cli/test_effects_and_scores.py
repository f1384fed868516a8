"""regmodel effect and regmodel evaluate, and the flags for fixed effects and test rows, against Python."""

import json
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import regmodel
from regmodel import HolisticRegressor, estimate_effect
from regmodel.constraints import Exclude


@pytest.fixture
def table(tmp_path, monkeypatch):
    rng = np.random.default_rng(0)
    firm, month = np.divmod(np.arange(360), 12)
    frame = pd.DataFrame(rng.normal(size=(360, 3)).round(4), columns=["price", "adverts", "rain"])
    frame = frame.assign(firm=[f"{code:03}" for code in firm], month=[f"2023-{code + 1:02}-01" for code in month])
    frame["plan"] = rng.choice(["none", "basic", "plus"], 360)
    frame["sales"] = (firm / 10 - frame.price + (frame.plan == "plus") + rng.normal(size=360)).round(4)
    frame["sold"] = np.where(frame.sales > 2, "yes", "no")
    frame["part"] = np.where(firm % 3, "train", "test")
    monkeypatch.chdir(tmp_path)
    frame.to_csv("table.csv", index=False)
    frame.to_csv("semicolons.csv", index=False, sep=";", decimal=",", encoding="utf-8-sig")
    return frame


@pytest.mark.parametrize("path", ["table.csv", "semicolons.csv"])
def test_effect(table, command, path):
    flags = "--target sales --of plan --reference basic --absorb firm,month --drop part --exclude sold"
    code, out, err = command("effect", path, *flags.split(), "--json", "--table", "effect.tex")
    assert code == 0, err
    X = table.drop(columns=["sales", "part"])
    expected = estimate_effect(X, table.sales, "plan", [Exclude(["sold"])], reference="basic", absorb=["firm", "month"])
    assert json.loads(out)["effects"]["plan[plus]"] == pytest.approx(expected.table().loc["plan[plus]"].to_dict())


def test_the_effect_on_two_values_is_an_odds_ratio(table, command):
    code, out, _ = command("effect", "table.csv", "--target", "sold", "--of", "price", "--drop", "sales")
    assert code == 0 and "Odds ratio" in out and "sold = yes" in out


@pytest.mark.parametrize(
    ("flags", "rows"), [("--test part", 120), ("--time month --test-from 2023-10-01 --drop part", 90)]
)
def test_a_saved_model_with_fixed_effects_predicts_and_is_scored(table, command, flags, rows):
    fitting = f"fit table.csv --target sales --drop sold --absorb firm,month --save model.json --json {flags}"
    code, out, err = command(*fitting.split())
    assert code == 0 and json.loads(out)["test_rows"] == rows, err
    model = regmodel.load("model.json")
    assert command("predict", "model.json", "semicolons.csv", "-o", "out.csv")[0] == 0
    np.testing.assert_allclose(pd.read_csv("out.csv").prediction, model.predict(table))
    scores = json.loads(command("evaluate", "model.json", "semicolons.csv", "--json")[1])
    assert scores == pytest.approx(model.evaluate(table).to_dict()) and scores["within_r2"] == pytest.approx(model.r2)


def test_subset_absorbs(table, command):
    out = command(
        *["subset", "table.csv", "--target", "sales", "--drop", "sold", "-k", "1", "--absorb", "firm,month", "--json"]
    )[1]
    assert json.loads(out)["models"][0]["absorbed"] == {"firm": 30, "month": 12}


def test_evaluate_reads_classes_drops_rows_and_judges_drift(table, command):
    assert (
        command(*["fit", "table.csv", "--target", "sold", "--drop", "sales,firm,month", "--save", "model.json"])[0] == 0
    )
    later = table.assign(price=(table.price + 1).mask(table.index < 5)).rename(columns={"sold": "truth"})
    later.to_csv("later.csv", index=False)
    code, _, err = command("evaluate", "model.json", "later.csv", "--target", "truth")
    assert code == 2 and "--missing drop" in err
    code, out, err = command("evaluate", "model.json", "later.csv", "--target", "truth", "--missing", "drop")
    assert code == 0 and "Dropped 5 of 360" in err and "355 rows" in out
    lines = {line.split()[0]: line for line in out.splitlines() if line}
    assert {"AUC", "KS", "Brier", "Calibration"} <= lines.keys() and lines["price"].endswith("large")
    table.head(12).to_csv("few.csv", index=False)
    assert "within chance" in command("evaluate", "model.json", "few.csv")[1]


def test_a_model_of_an_array_is_scored_by_position(table, command):
    fit = HolisticRegressor().fit(table[["price", "rain"]].to_numpy(), table.sales)
    fit.save("model.json")
    table[["price", "sales", "rain"]].to_csv("new.csv", index=False)
    scores = json.loads(command("evaluate", "model.json", "new.csv", "--json")[1])
    assert scores["r2"] == pytest.approx(fit.models_[0].r2)


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("effect table.csv --target sales --of prise", "Did you mean 'price'"),
        ("effect table.csv --target sales --of sales", "given to --of"),
        ("fit table.csv --target sales --absorb frim", "Did you mean 'firm'"),
        ("fit table.csv --target sales --absorb firm --drop firm", "cannot be dropped"),
        ("fit table.csv --target sales --test plan", "marked in every row"),
    ],
)
def test_a_bad_flag_is_one_clear_error(table, command, line, message):
    code, _, err = command(*line.split())
    assert code == 2 and message in err


def test_a_score_passes_over_a_row_of_totals_and_reads_truths_as_a_spreadsheet_saves_them(table, command):
    rows = table[["plan", "price"]].assign(sold=table.sold == "yes")
    model = regmodel.full_model(rows, formula="sold ~ .", loss="logistic")
    model.save("model.json")
    text = rows.to_csv(index=False).replace("True", "TRUE").replace("False", "FALSE")
    Path("new.csv").write_text(f"{text}Total,{rows.price.sum():.4f},\n")
    code, out, err = command("evaluate", "model.json", "new.csv", "--json")
    assert code == 0, err
    assert json.loads(out) == pytest.approx(model.evaluate(rows).to_dict(), abs=1e-9)
