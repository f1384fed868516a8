"""Databases that run a model's SQL on the rows of a DataFrame."""

import os
import sqlite3
import warnings
from contextlib import closing

import numpy as np
import pandas as pd
import pytest

from regmodel import RegmodelError, RegmodelWarning

TYPES = {"int64": "bigint", "float64": "double precision", "float32": "real", "bool": "boolean", "boolean": "boolean"}


class Database:
    dialect: str

    def values(self, sql, frame, types=None):
        """The expression's value in each row, with NaN for NULL. `types` overrides the SQL type of some columns."""
        types = {name: TYPES.get(dtype.name, "text") for name, dtype in frame.dtypes.items()} | (types or {})
        columns = ['"{}" {}'.format(name.replace('"', '""'), kind) for name, kind in types.items()]
        self.run("DROP TABLE IF EXISTS new_rows")
        self.run(f"CREATE TEMPORARY TABLE new_rows (place integer, {', '.join(columns)})")
        cells = frame.astype(object).where(frame.notna(), None).to_numpy().tolist()
        self.insert([[place, *row] for place, row in enumerate(cells)])
        return np.array([value for (value,) in self.run(f"SELECT {sql} FROM new_rows ORDER BY place")], float)

    def check(self, model, frame, types=None, stored=None):
        """The SQL must equal `predict`, and be NULL just where that refuses. `stored` spells the rows another way."""
        found = self.values(model.to_sql(self.dialect), frame if stored is None else stored, types)
        with warnings.catch_warnings():
            warnings.simplefilter("ignore", RegmodelWarning)
            expected = predictions(model, frame)
        assert np.isfinite(expected).any()
        np.testing.assert_allclose(found, expected, rtol=1e-9, atol=1e-12)
        return found


def predictions(model, frame):
    """NaN for each row that `predict` refuses."""
    try:
        return model.predict(frame)
    except RegmodelError:
        if len(frame) == 1:
            return np.array([np.nan])
    half = len(frame) // 2
    return np.concatenate([predictions(model, frame.iloc[:half]), predictions(model, frame.iloc[half:])])


class Sqlite(Database):
    dialect = "sqlite"

    def __init__(self):
        self.connection = sqlite3.connect(":memory:")

    def run(self, sql):
        return self.connection.execute(sql).fetchall()

    def insert(self, rows):
        rows = [[str(cell) if isinstance(cell, pd.Timestamp) else cell for cell in row] for row in rows]
        self.connection.executemany(f"INSERT INTO new_rows VALUES ({', '.join('?' * len(rows[0]))})", rows)


class Postgres(Database):
    dialect = "postgres"

    def __init__(self):
        import pg8000.native

        if "REGMODEL_TEST_POSTGRES_PORT" not in os.environ:
            pytest.skip("no PostgreSQL server was started for the tests; run `.ci/with-postgres make test`")
        port, password = (os.environ[f"REGMODEL_TEST_POSTGRES_{name}"] for name in ("PORT", "PASSWORD"))
        self.connection = pg8000.native.Connection("regmodel", "127.0.0.1", "postgres", int(port), password)

    def run(self, sql):
        return self.connection.run(sql)

    def insert(self, rows):
        def field(cell):
            return "" if cell is None else '"{}"'.format(str(cell).replace('"', '""'))

        lines = [",".join(map(field, row)) + "\n" for row in rows]
        self.connection.run("COPY new_rows FROM STDIN WITH (FORMAT csv)", stream=["".join(lines)])


@pytest.fixture(params=[Sqlite, Postgres], ids=lambda kind: kind.dialect)
def database(request):
    opened = request.param()
    with closing(opened.connection):
        yield opened


@pytest.fixture
def sqlite():
    opened = Sqlite()
    with closing(opened.connection):
        yield opened
