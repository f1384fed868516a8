"""Other dialects, what is refused, and the commands."""

from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import sqlglot
from sqlglot import exp

import regmodel
from regmodel import RegmodelError, RegmodelWarning, full_model
from regmodel.design.terms import FUNCTIONS, Numeric, Term, Transform
from regmodel.families.arithmetic import ON_ARRAYS
from regmodel.results.sql.databases import Sqlite
from regmodel.results.sql.means import IN_SQL
from regmodel.results.sql.terms import WRITERS

NAME = 'a"`]; --'
LEVELS = ["it's", "end\\", '"; --']


@pytest.fixture(scope="module")
def table():
    rng = np.random.default_rng(0)
    X = pd.DataFrame({NAME: rng.normal(size=120), "f": rng.choice(LEVELS, 120)})
    X["x"] = np.exp(X[NAME] / 2 + (X.f == LEVELS[0]) + rng.normal(size=120) / 4)
    return X.assign(y=X.x + X[NAME] + rng.normal(size=120))


@pytest.fixture(scope="module")
def model(table):
    return full_model(table, formula="y ~ . - x + spline(x)")


def descendants(kind):
    return [found for child in kind.__subclasses__() for found in (child, *descendants(child))]


def test_every_kind_of_term_and_every_operation_of_a_link_has_sql():
    terms = [term for term in descendants(Term) if term.__module__.startswith("regmodel")]
    assert {term.kind for term in terms if hasattr(term, "kind")} == set(WRITERS)
    assert set(ON_ARRAYS) == set(IN_SQL)


@pytest.mark.parametrize("function", FUNCTIONS)
def test_every_transform_has_sql(database, model, table, function):
    term = Transform("t", ("t",), "x", function, shift=0.5)
    database.check(replace(model, recipe=(term,), coefficients=(2.0,), ranges=()), table[:10])


@pytest.mark.parametrize("dialect", ["bigquery", "duckdb", "mysql", "oracle", "snowflake", "spark", "trino", "tsql"])
def test_names_and_levels_stay_text_in_other_dialects(model, dialect):
    [tree] = sqlglot.parse(f"SELECT {model.to_sql(dialect)}", dialect)
    assert {column.name for column in tree.find_all(exp.Column)} == {NAME, "f", "x"}
    texts = {node.name for node in tree.walk() if node.is_string or isinstance(node, exp.National)}
    assert texts == {"", *LEVELS}


@pytest.mark.parametrize("dialect", ["bigquery", "mysql", "oracle", "redshift", "snowflake", "spark", "tsql"])
def test_levels_that_are_numbers_can_be_written_in_other_dialects(table, dialect):
    model = full_model(table.assign(f=np.arange(120) % 3), formula="y ~ C(f)")
    assert {column.name for column in sqlglot.parse_one(model.to_sql(dialect), dialect).find_all(exp.Column)} == {"f"}


def test_without_subqueries_a_guess_needs_all_its_helpers(sqlite, table, monkeypatch):
    model = full_model(table, formula="y ~ .", missing="impute")
    new = table[:4].copy()
    new.loc[[1, 3], "x"] = new.loc[[2, 3], NAME] = np.nan
    monkeypatch.setattr(Sqlite, "has_steps", False)
    with pytest.warns(RegmodelWarning, match="gets NULL if it also lacks"):
        found = sqlite.values(model.to_sql("sqlite"), new)
    np.testing.assert_allclose(found, [*model.predict(new[:3]), np.nan], rtol=1e-9)


@pytest.mark.parametrize("path", sorted(Path(__file__).parents[1].glob("format_*.json")), ids=lambda path: path.stem)
def test_a_model_of_any_saved_format_has_sql(path):
    assert sqlglot.parse_one(regmodel.load(path).to_sql("postgres"), "postgres").find(exp.Column)


def test_what_cannot_be_written_says_why(model, table):
    @dataclass(frozen=True)
    class Novel(Numeric):
        kind = "novel"

    def with_term(term):
        return replace(model, recipe=(term,), coefficients=(1.0,))

    rising = table.y + np.arange(120)
    dated = full_model(table[["x"]].assign(day=pd.date_range("2020", periods=120)), rising, time="day")
    cases = [
        (model, "postgress", "Did you mean 'postgres'"),
        (replace(model, offset=""), "sqlite", "offset came as an array"),
        (replace(model, link="log", link_formula="exp(eta)", exposure=""), "sqlite", "exposure came as an array"),
        (with_term(Novel("x", ("x",), "x")), "sqlite", "'x' has no form in SQL"),
        (with_term(Numeric("x", ("x",), "x\0")), "sqlite", "NUL character"),
        (with_term(Numeric("x", ("x",), "")), "sqlite", "name is empty"),
        (full_model(table[["x"]], rising, time=np.arange(120)), "sqlite", "times came from no column"),
        (dated, "snowflake", "reads dates"),
        (full_model(table[["x"]].assign(X=table[NAME]), table.y), "sqlite", "differ only in case"),
    ]
    for refused, dialect, reason in cases:
        with pytest.raises(RegmodelError, match=reason):
            refused.to_sql(dialect)


@pytest.fixture
def folder(tmp_path, monkeypatch, table):
    monkeypatch.chdir(tmp_path)
    table.to_csv("table.csv", index=False)
    return tmp_path


@pytest.mark.parametrize("start", ["fit --prove none", "subset -k 4"])
def test_the_commands_write_the_best_model(command, folder, database, table, start):
    flags = f"table.csv --target y --include f --save m.json --sql m.sql --dialect {database.dialect}"
    code, _, err = command(*start.split(), *flags.split())
    assert code == 0 and f"Wrote the SQL for {database.dialect} to m.sql" in err
    sql = (folder / "m.sql").read_text()
    np.testing.assert_allclose(database.values(sql, table), regmodel.load("m.json").predict(table), rtol=1e-9)

    assert command("predict", "m.json", "--sql", "again.sql", "--dialect", database.dialect)[0] == 0
    assert (folder / "again.sql").read_text() == sql


def test_the_sql_of_a_saved_model_takes_another_rule_for_unseen_levels(command, folder, sqlite, model, table):
    model.save("m.json")
    new = table[:3].assign(f="unseen")
    assert command("predict", "m.json", "--sql", "m.sql", "--unseen", "reference")[0] == 0
    with pytest.warns(RegmodelWarning):
        expected = model.predict(new, unseen="reference")
    np.testing.assert_allclose(sqlite.values((folder / "m.sql").read_text(), new), expected, rtol=1e-9)


@pytest.mark.parametrize(
    ("line", "reason"),
    [
        ("fit absent.csv --target y --sql m.sql --dialect sqlight", "Did you mean 'sqlite'"),
        ("fit table.csv --target y --dialect postgres", "Add --sql FILE"),
        ("fit table.csv --target y --sql table.csv", "also an input"),
        ("subset table.csv --target y --all-sizes --sql m.sql", "--sql is for one"),
        ("predict m.json", "Give either DATA"),
        ("predict m.json table.csv --sql m.sql", "Give either DATA"),
        ("predict m.json --sql m.sql --intervals", "only the prediction"),
    ],
)
def test_bad_flags(command, folder, line, reason):
    code, _, err = command(*line.split())
    assert code == 2 and reason in err and not (folder / "m.sql").exists()
