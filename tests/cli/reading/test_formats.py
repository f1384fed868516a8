import datetime
import io

import duckdb
import numpy as np
import openpyxl
import pandas as pd
import pytest

from regmodel.cli.reading import FileOptions, read_table
from regmodel.errors import RegmodelError

ROWS = [["code", "y"], [1, 0.5], [2, 1.234], [1, 4]]


def workbook(**sheets):
    book = openpyxl.Workbook()
    for name, rows in sheets.items():
        sheet = book.create_sheet(name)
        for row in rows:
            sheet.append(row)
    book.save(saved := io.BytesIO())
    return saved.getvalue()


def test_a_sheet_as_people_lay_it_out(read):
    day = datetime.date(2024, 1, 31)
    rows = [
        ["Report"],
        [],
        [None, "day", "sold", "code", "y"],
        [None, day, True, 1, 1.234],
        [None, day, False, 2, "2,5"],
    ]
    table = read(workbook(Data=[*rows, [None, day, True, 1, "n/a"]]), as_text=["code"])
    assert table.frame[["sold", "code"]].to_dict("list") == {"sold": ["True", "False", "True"], "code": ["1", "2", "1"]}
    np.testing.assert_array_equal(table.frame["y"], [1.234, 2.5, np.nan])
    assert table.not_predictors == {"day": "it holds dates"}


def test_several_sheets(read):
    book = workbook(Old=ROWS[:2], New=ROWS)
    with pytest.raises(RegmodelError, match=r"'Old', 'New'.*--sheet"):
        read(book)
    with pytest.raises(RegmodelError, match="Did you mean 'New'"):
        read(book, sheet="new")
    assert list(read(book, sheet="New").frame["y"]) == [0.5, 1.234, 4]


def test_a_sheet_of_notes_is_passed_over(read):
    table = read(workbook(About=[["Collected by Ann"]], Data=ROWS))
    assert len(table.frame) == 3
    assert "sheet 'Data'" in table.notes[0]


def test_parquet_with_odd_names(tmp_path):
    duckdb.sql(
        """select * from (values (1, 1.25::decimal(5, 2), 'red', true, date '2024-01-31', null::int),
        (null, 2.5, null, false, date '2024-02-01', null)) t("a""); --", "b.*", kind, sold, day, gap)"""
    ).write_parquet(str(tmp_path / "t1.parquet"))
    path = (tmp_path / "t1.parquet").rename(tmp_path / "t[1].parquet")
    (tmp_path / "t1.parquet").write_text("the file that a glob would find")
    table = read_table(str(path), FileOptions())
    np.testing.assert_array_equal(table.frame[['a"); --', "b.*"]], [[1, 1.25], [np.nan, 2.5]])
    assert table.frame[["kind", "sold"]].fillna("").to_dict("list") == {"kind": ["red", ""], "sold": ["True", "False"]}
    assert table.not_predictors == {"day": "it holds dates", "gap": "it is empty"}


def test_clean_files_raise_no_alarm(data_dir):
    for path in data_dir.glob("*.csv"):
        table = read_table(str(path), FileOptions())
        assert (table.notes, table.not_predictors) == ((), {}), path
        pd.testing.assert_frame_equal(table.frame.reset_index(drop=True), pd.read_csv(path), obj=path.name)


@pytest.mark.parametrize(
    ("published", "clean", "has_header"),
    [
        ("winequality-red.csv", "wine_red.csv", True),
        ("winequality-white.csv", "wine_white.csv", True),
        ("Concrete_Data.xls", "concrete.csv", True),
        ("ENB2012_data.xlsx", "energy_efficiency.csv", True),
        ("yacht_hydrodynamics.data", "yacht.csv", False),
        ("auto-mpg.data", "auto_mpg.csv", False),
        ("imports-85.data", "automobile.csv", False),
        ("airline_costs.dat", "airline_costs.csv", False),
    ],
)
def test_published_files_match_their_clean_twins(data_dir, published, clean, has_header):
    path = str(data_dir / "as-published" / published)
    if not has_header:
        with pytest.raises(RegmodelError, match="--no-header"):
            read_table(path, FileOptions())
    table = read_table(path, FileOptions(header=has_header))
    twin = pd.read_csv(data_dir / clean)
    assert (table.frame.shape, table.not_predictors) == (twin.shape, {})
    # The twins reorder columns, and give names to coded levels.
    for name, column in twin.items():
        assert any(same_column(column, found) for _, found in table.frame.items()), name


def same_column(clean, found):
    if clean.dtype.kind in "if":
        return found.dtype.kind in "if" and np.allclose(clean, found, rtol=1e-8, atol=0, equal_nan=True)
    return np.array_equal(pd.factorize(clean)[0], pd.factorize(found)[0])
