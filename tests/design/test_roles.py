"""Dates, ids and gaps are told apart in one way, whether the table comes from a file or from Python."""

import io
import json

import numpy as np
import pandas as pd
import pytest

from regmodel import HolisticRegressor, RegmodelError, best_subset, load
from regmodel.constraints import AtLeast, Bounds, Include
from regmodel.design.given import Given
from regmodel.design.preparation import prepare
from regmodel.design.roles import Role
from regmodel.options import Options

ROWS = 120
ROLES = {
    "Unnamed: 0": Role.ROW_NUMBER,
    "No.": Role.ROW_NUMBER,
    "CustomerID": Role.ID,
    "who": Role.NAME,
    "month": Role.DATE,
    "day": Role.DATE,
    "sale_date": Role.DATE,
}


def sales():
    rng, row = np.random.default_rng(0), np.arange(ROWS)
    X = pd.DataFrame(
        {
            "Unnamed: 0": rng.permutation(ROWS),
            "No.": row + 1,
            "CustomerID": rng.integers(10**6, size=ROWS),
            "store_id": np.where(row == 3, np.nan, row % 4),
            "who": [f"name {number}" for number in row],
            "month": [f"2024-0{number % 3 + 1}-01" for number in row],
            "day": pd.date_range("2024", periods=ROWS).strftime("%d.%m.%Y"),
            "sale_date": 45000.25 + rng.integers(300, size=ROWS),
            "year": 1900 + row,
            "acid": rng.integers(9, size=ROWS),
            "a": np.where(row == 5, "missing", np.where(row == 6, "#DIV/0!", rng.normal(size=ROWS).round(3))),
            "kind": np.where(row == 7, "?", rng.choice(["u", "v", "-"], ROWS)),
        }
    )
    return X, pd.Series(X["acid"] + 3 * (row % 4) + rng.normal(size=ROWS), name="y")


def test_the_table_says_what_each_column_is():
    sample = prepare(Given(*sales()), Options(missing="drop"))
    assert sample.table.roles == ROLES and list(sample.table.left_out) == list(ROLES)
    assert sample.term_names == ("store_id", "year", "acid", "a", "kind") and sample.terms[0].width == 3
    assert sample.table.labels["kind"].levels == ("-", "u", "v") and len(sample.y) == ROWS - 4


@pytest.mark.parametrize(
    ("flags", "rules", "factors"),
    [
        ([], [], []),
        (["--include", "sale_date"], [Include(["sale_date"])], []),
        (["--categorical", "store_id"], [], ["store_id"]),
    ],
    ids=["as it is", "include", "categorical"],
)
def test_a_file_and_a_frame_give_the_same_model_and_notes(command, tmp_path, flags, rules, factors):
    X, y = sales()
    X.assign(y=y, empty=np.nan).to_csv(path := tmp_path / "sales.csv", index=False)
    code, out, err = command("fit", path, "--target", "y", "--missing", "drop", "--json", *flags)
    assert code == 0, err
    frame = pd.read_csv(path).astype(dict.fromkeys(factors, "category"))
    fit = HolisticRegressor(rules, missing="drop").fit(frame.drop(columns="y"), frame["y"])
    printed, model = json.loads(out)["models"][0], fit.models_[0]
    assert (printed["terms"], printed["notes"]) == (list(model.terms), list(model.notes))
    assert printed["rss"] == pytest.approx(model.rss)
    assert "store_id" in model.terms and set(model.terms) & set(ROLES) == set(flags[1:]) - {"store_id"}
    assert all(f"{name!r}" in "".join(model.notes) for name in {*ROLES, "empty", "kind"} - set(flags))


@pytest.mark.parametrize(
    "options",
    [
        {"constraints": [Include(["id"])]},
        {"constraints": [AtLeast(["id", "a"], 2)]},
        {"constraints": [Bounds({"id": (0, None)})]},
        {"transforms": {"id": "square"}},
    ],
)
def test_an_id_that_is_asked_for_stays_and_its_saved_model_predicts(command, tmp_path, options):
    X = pd.DataFrame({"id": np.arange(30), "a": np.arange(30) % 7})
    y = 2.0 * X["id"] + X["a"]
    assert best_subset(X, y, 2).terms == ("a",)
    best_subset(X, y, 2, **options).save(tmp_path / "model.json")
    np.testing.assert_allclose(load(tmp_path / "model.json").predict(X), y, atol=1e-8)
    X.to_csv(tmp_path / "new.csv", index=False)
    out = command("predict", tmp_path / "model.json", tmp_path / "new.csv")[1]
    np.testing.assert_allclose(pd.read_csv(io.StringIO(out))["prediction"], y, atol=1e-8)


def test_an_index_with_no_name_is_left_out_unless_it_is_included(command, tmp_path):
    X, y = sales()
    X[["acid"]].assign(y=y).to_csv(path := tmp_path / "sales.csv")
    job = ["subset", path, "--target", "y", "-k", 2, "--json"]
    assert "Left out 'x0': it is a row number." in command(*job)[2]
    assert "Left out 'Unnamed: 0': it is a row number." in best_subset(pd.read_csv(path).iloc[:, :2], y, 2).notes
    assert "x0" in json.loads(command(*job, "--include", "x0")[1])["models"][0]["terms"]


def test_a_count_in_an_array_is_a_predictor():
    assert prepare(Given(np.arange(9)[:, None], np.arange(9)), Options()).columns == ("x0",)


def test_a_table_of_ids_alone_gives_the_mean_and_says_why():
    model = best_subset(pd.DataFrame({"id": range(9)}), np.arange(9.0), 1)
    assert model.terms == () and model.notes[0].startswith("Left out 'id'")


def test_codes_beside_a_mark_need_a_leading_zero():
    X = pd.DataFrame({"zip": ["01002", "94110", "-"] * 4, "age": ["31", "47", "-"] * 4})
    table = prepare(Given(X, np.arange(12)), Options(missing="drop")).table
    assert (table.labels["zip"].levels, table.numeric_names) == (("01002", "94110"), ("age",))


def test_many_numbers_beside_one_common_word_are_no_factor():
    with pytest.raises(RegmodelError, match="'a' should hold numbers, but row 0 has '<1'"):
        prepare(Given(pd.DataFrame({"a": ["<1"] * 20 + list("2345678")}), np.arange(27)), Options())


def test_a_declared_mark_leaves_the_others_as_levels():
    X = pd.DataFrame({"garage": ["NA", "None", "brick"] * 4})
    assert prepare(Given(X, np.arange(12)), Options(na_values=["NA"], missing="drop")).table.labels[
        "garage"
    ].levels == (
        "None",
        "brick",
    )


def test_a_level_of_the_fit_is_no_gap_in_new_rows():
    X = pd.DataFrame({"cars": pd.Categorical(["None", "1", "more"] * 4)})
    model = best_subset(X, np.tile([0.0, 1.0, 5.0], 4), 2)
    np.testing.assert_allclose(model.predict(X[:2]), [0, 1], atol=1e-9)
