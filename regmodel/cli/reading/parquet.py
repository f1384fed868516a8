"""Parquet, through DuckDB."""

import shutil
import tempfile
from pathlib import Path
from typing import IO

import numpy as np

from regmodel.cli.reading.cells import tidy
from regmodel.cli.reading.records import RawTable
from regmodel.errors import RegmodelError

OFFLINE = ("autoinstall_known_extensions", "autoload_known_extensions")


def read_parquet(stream: IO[bytes]) -> RawTable:
    import duckdb  # Slow to import, and needed for this format only.

    with tempfile.TemporaryDirectory() as folder, duckdb.connect(config=dict.fromkeys(OFFLINE, False)) as database:
        # DuckDB takes a path for a glob or a URL, so it gets a copy under a plain name.
        copy = Path(folder, "table.parquet")
        with copy.open("wb") as target:
            shutil.copyfileobj(stream, target)
        try:
            table = database.read_parquet(str(copy), hive_partitioning=False)
            # Columns go by position, so that no name becomes part of a query.
            casts = [f"#{place}::{_plain_type(kind.id)} AS c{place}" for place, kind in enumerate(table.types, 1)]
            columns = table.project(", ".join(casts)).fetchnumpy().values()
        except duckdb.Error as error:
            cause = str(error).replace(str(copy), "...").splitlines()[0]
            raise RegmodelError(f"The file cannot be read as Parquet ({cause}). Export it again.") from None
        return RawTable(
            [tidy(name) for name in table.columns], [np.ma.filled(column, np.nan) for column in columns], []
        )


def _plain_type(kind: str) -> str:
    return "DOUBLE" if kind.endswith(("int", "integer", "float", "double", "decimal")) else "VARCHAR"
