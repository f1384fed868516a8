import numpy as np
import pytest

from regmodel.design.given import Given
from regmodel.design.preparation import prepare
from regmodel.errors import RegmodelError
from regmodel.options import Options


def table_of(*cells, name="a", sep=";"):
    """The cells as a column beside a target whose whole numbers say nothing about the decimal mark."""
    return f"{name}{sep}y\n" + "".join(f'"{cell}"{sep}{row % 3 - 1}\n' for row, cell in enumerate(cells))


@pytest.mark.parametrize(
    ("cells", "values"),
    [
        (["1,5", "2", "-0,25"], [1.5, 2, -0.25]),
        (["1,234.5", "1,000", "12"], [1234.5, 1000, 12]),
        (["1.234,5", "1.000", "12"], [1234.5, 1000, 12]),
        (["1.234.567", "1.000", "12"], [1234567, 1000, 12]),
        (["1\u00a0234,5", "1'000", "12"], [1234.5, 1000, 12]),
        (["12,34,567", "1,000", "12"], [1234567, 1000, 12]),
        (["$1,200.50", "-$3", "($4)", "0"], [1200.5, -3, -4, 0]),
        (["3,5 €", "4 €", "5 €"], [3.5, 4, 5]),
        (["7%", "12.3 %", "-1%"], [0.07, 0.123, -0.01]),
        (["7 kg", "8.5 kg", "9kg"], [7, 8.5, 9]),
        (["\u22121.5", "2.5-", "\uff13"], [-1.5, -2.5, 3]),
        (["1", "?", "n/a", "NA", "None", "-", "#DIV/0!", "", "inf"], [1, *[np.nan] * 7, np.inf]),
        (["1", "2", "1" + "0" * 30], [1, 2, 1e30]),
    ],
)
def test_spellings_of_numbers(read, cells, values):
    np.testing.assert_array_equal(read(table_of(*cells)).frame["a"], values)


@pytest.mark.parametrize(("cell", "thousands_if"), [("1.234", ","), ("1,234", ".")])
def test_an_ambiguous_mark_needs_the_flag(read, cell, thousands_if):
    text = table_of("7", cell, "9")
    with pytest.raises(RegmodelError, match=f"'a' has '{cell}' in data row 2.*--decimal"):
        read(text)
    assert read(text, decimal=thousands_if).frame.at[2, "a"] == 1234
    assert read(text, decimal=cell[1]).frame.at[2, "a"] == 1.234


@pytest.mark.parametrize(
    ("text", "value"),
    [
        ("a;y\n1.234;0,5\n2.345;1\n", 1234),
        ("a;y\n1.234;0.5\n2.345;1\n", 1.234),
        ("a,y\n1.234,5\n2.345,1\n", 1.234),
        ("a;y\n" + "1.234;1\n" * 1500 + "2.345;0.5\n", 1.234),
    ],
    ids=["comma elsewhere", "point elsewhere", "commas between fields", "point far below"],
)
def test_the_rest_of_the_file_settles_the_mark(read, text, value):
    assert read(text).frame.at[1, "a"] == value


@pytest.mark.parametrize("stray", ["oops", "about 3", "<0.1", "3,5", "5%", "4 kg", "2024-01-31", "TRUE"])
@pytest.mark.parametrize("row", [1, 3, 200])
def test_a_stray_cell_is_named(read, stray, row):
    cells = [f"{number}.5" for number in range(200)]
    cells[row - 1] = stray
    with pytest.raises(RegmodelError, match=f"'a' holds numbers, but data row {row} has '{stray}'"):
        read(table_of(*cells))
    assert read(table_of(*cells), as_text=["a"]).frame.at[row, "a"] == stray
    assert list(read(table_of(*cells), ignore=["a"]).frame) == ["y"]
    assert list(read(table_of(*cells), only=["y"]).frame) == ["y"]


@pytest.mark.parametrize(
    "cells", [["$1", "$2", "€3"], ["1 kg", "2 kg", "3 kg", "400 g"], ["<1"] * 20 + list("2345678"), ["1", "2", "3+"]]
)
def test_mostly_numbers_are_never_categories(read, cells):
    with pytest.raises(RegmodelError, match="--categorical 'a'"):
        read(table_of(*cells))


@pytest.mark.parametrize(
    ("cells", "levels"),
    [
        ([" red", "red ", "re\u0301d", "réd"], ["red", "red", "réd", "réd"]),
        (["None", "NA", "EU", "?", ""], ["None", "NA", "EU", "missing", "missing"]),
        (["two\nlines", "one"], ["two lines", "one"]),
        (["TRUE", "false", "true"], ["True", "False", "True"]),
        (["3rd", "4th", "5th", "6th"], ["3rd", "4th", "5th", "6th"]),
        (["AA", "Aa", "aa"] * 2, ["AA", "Aa", "aa"] * 2),
        (["good", "average", "Total", "Total"], ["good", "average", "Total", "Total"]),
    ],
)
def test_levels(read, cells, levels):
    assert list(read(table_of(*cells)).frame["a"].fillna("missing")) == levels


def test_a_level_that_could_be_a_gap_gets_a_note(read):
    frame = read(table_of("NA", "EU", "EU")).frame
    assert "Kept 'NA' as a level of 'a'" in prepare(Given(frame[["a"]], frame["y"]), Options()).notes[0]


def test_codes_stay_as_written(read):
    assert list(read(table_of("01", "2", "NA"), as_text=["a"]).frame["a"].dropna().items()) == [(1, "01"), (2, "2")]


@pytest.mark.parametrize("gap", ["", "NA", "-"])
def test_a_leading_zero_makes_codes(read, gap):
    cells = ["94110", gap, *["10027"] * 200, "01002"]
    assert list(read(table_of(*cells)).frame["a"].fillna(gap)) == cells


@pytest.mark.parametrize("cells", [["0", "10", "100"], ["01.5", "02.5", "10"], ["-05", "010", "120"]])
def test_other_zeros_leave_numbers(read, cells):
    assert list(read(table_of(*cells)).frame["a"]) == list(map(float, cells))


def test_two_spellings_of_a_level(read):
    text = table_of(*["North", "South"] * 4, "north")
    with pytest.raises(RegmodelError, match="'north' in data row 9, but 'North'"):
        read(text)
    assert read(text, as_text=["a"]).frame["a"].nunique() == 3


@pytest.mark.parametrize(
    ("name", "cells", "reason"),
    [
        ("when", ["2024-01-31", "2024-02-01T10:00:00Z"] * 2, "it holds dates"),
        ("when", ["31.01.2024", "1/2/24", "31 Jan 2024", "March 3, 2024"], "it holds dates"),
        ("sale_date", [45322, 45323, 45400], "it holds dates"),
        ("Date", [20240131, 20240201, 20240205], "it holds dates"),
        ("CustomerID", [907, 15, 433], "it is an id"),
        ("store_id", ["007", "015", "021"], "it is an id"),
        ("", [0, 1, 2], "it is a row number"),
        ("Unnamed: 0", [40, 3, 17], "it is a row number"),
        ("No.", [1, 2, 3], "it is a row number"),
        ("a", ["", "", ""], "it is empty"),
        ("year", [1950, 1951, 1952], None),
        ("x", [0, 1, 2], None),
        ("acid", [1, 2, 3], None),
        ("number", [4, 9, 2], None),
        ("sales_to_date", [45322, 45323, 45400], None),
    ],
)
def test_columns_that_are_not_predictors(read, left_out, name, cells, reason):
    assert left_out(read(table_of(*cells, name=name))) == ({name or "x0": reason} if reason else {})


def test_row_names_from_r(read):
    table = read('"a" "y"\n"1" 0.5 3\n"2" 0.7 1\n"3" 0.1 2\n')
    assert table.frame.to_dict("list") == {"x0": [1, 2, 3], "a": [0.5, 0.7, 0.1], "y": [3, 1, 2]}
    assert table.row_number == "x0"


def test_without_a_header_only_a_count_is_a_row_number(read):
    assert read("1,5\n2,3\n3,9\n", no_header=True).row_number == "x0"
    assert read("1,5\n40,3\n23,9\n", no_header=True).row_number is None


def test_a_dropped_column_has_no_say_in_the_mark(read):
    assert list(read('a,picks\n1.234,"1,2"\n2.345,"2,3"\n', ignore=["picks"]).frame["a"]) == [1.234, 2.345]


def test_two_columns_with_one_name(read):
    text = "a,y,a \n1,2,3\n4,5,6\n"
    with pytest.raises(RegmodelError, match="Columns 1 and 3 are both named 'a'"):
        read(text)
    assert list(read(text, ignore=["a"]).frame) == list(read(text, only=["y"]).frame) == ["y"]


@pytest.mark.parametrize("keyword", ["as_text", "ignore", "only"])
def test_a_misspelt_column(read, keyword):
    with pytest.raises(RegmodelError, match="Did you mean 'weight'"):
        read("weight,y\n1,2\n", **{keyword: ["wieght"]})


def test_a_total_in_a_column_of_numbers(read):
    assert read("year,y\n2001,5\n2002,7\n2003,4\nTotal,16\n").frame.to_dict("list") == {
        "year": [2001, 2002, 2003],
        "y": [5, 7, 4],
    }


def test_a_total_that_does_not_add_up(read):
    text = "firm,y\nShell,5\nBP,7\nEni,4\nTotal,6\n"
    with pytest.raises(RegmodelError, match=r"'Total'.*--categorical"):
        read(text)
    assert len(read(text, as_text=["firm"]).frame) == 4


def test_keep_all_rows(read):
    frame = read("g,a,y\nu,1,5\n,,\nv,2,7\nw,3,4\nTotal,6,16\n,,\n", keep_all_rows=True).frame
    np.testing.assert_array_equal(frame["y"], [5, np.nan, 7, 4, 16])
