"""Formats that store each column's name and type: Parquet, Feather and Stata."""

import shutil
import struct
import tempfile
from collections.abc import Collection, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import IO, Any

import arro3.io
import numpy as np
import pandas as pd
from arro3.core import DataType, Schema

from regmodel.cli.reading.cells import tidy
from regmodel.cli.reading.records import RawTable
from regmodel.design.frames import MAX_CELLS
from regmodel.errors import RegmodelError

OFFLINE = ("autoinstall_known_extensions", "autoload_known_extensions")


def read_parquet(stream: IO[bytes], as_text: Collection[str]) -> RawTable:
    with tempfile.TemporaryDirectory() as folder, _database("Parquet") as database:
        # DuckDB takes a path for a glob or a URL, so it gets a copy under a plain name.
        copy = Path(folder, "table.parquet")
        with copy.open("wb") as target:
            shutil.copyfileobj(stream, target)
        table = database.read_parquet(str(copy), hive_partitioning=False)
        _check_size(*table.shape)
        stream.seek(0)
        return _fetch(table, arro3.io.read_parquet(stream).schema, as_text)


def read_feather(stream: IO[bytes], as_text: Collection[str]) -> RawTable:
    with _database("Feather") as database:
        batches = arro3.io.read_ipc(stream)
        schema = batches.schema
        _check_size(sum(batch.num_rows for batch in batches), len(schema))
        stream.seek(0)
        # Given anything but a bare stream, DuckDB 1.4 imports pyarrow.
        capsule = arro3.io.read_ipc(stream).read_all().__arrow_c_stream__()
        return _fetch(database.from_arrow(capsule), schema, as_text)


def read_stata(stream: IO[bytes]) -> RawTable:
    try:
        frame = pd.read_stata(stream)
    except (ValueError, LookupError, struct.error) as error:
        raise _unreadable("Stata", error) from None
    columns, factors = [], set()
    for place, (_, column) in enumerate(frame.items()):
        if column.dtype.kind == "M":
            column = column.astype(str).where(column.notna())
        # Labels on only some values, such as 99 for a refusal, are words among numbers.
        if column.dtype == "category" and column.cat.categories.inferred_type == "string":
            factors.add(place)
        columns.append(column.to_numpy())
    return RawTable(list(frame.columns), columns, [], is_typed=True, factors=frozenset(factors))


@contextmanager
def _database(format_name: str) -> Iterator[Any]:
    import duckdb  # Slow to import, and needed for these formats only.

    try:
        with duckdb.connect(config=dict.fromkeys(OFFLINE, False)) as database:
            yield database
    except RegmodelError:
        raise
    except Exception as error:  # arro3 raises no narrower type
        raise _unreadable(format_name, error) from None


def _unreadable(format_name: str, error: Exception) -> RegmodelError:
    cause = " ".join(str(error).split()).split(". ")[0]
    return RegmodelError(
        f"The file cannot be read as {format_name} ({cause}). Export it again, or save the table as CSV."
    )


def _check_size(rows: int, columns: int) -> None:
    if rows * columns > MAX_CELLS:
        raise RegmodelError(
            f"The file has {rows:,} rows by {columns:,} columns, and the limit is {MAX_CELLS:,} cells. "
            "Save fewer columns, or a sample of the rows."
        )


def _fetch(table: Any, schema: Schema, as_text: Collection[str]) -> RawTable:
    """Names come from `schema`, since DuckDB renames the second of T and t."""
    names = [tidy(name) for name in schema.names]
    factors = frozenset(place for place, kind in enumerate(schema.types) if DataType.is_dictionary(kind))
    # Columns go by position, so that no name becomes part of a query.
    casts = [
        f"#{place + 1}::{_plain_type(kind.id, place in factors or names[place] in as_text)} AS c{place}"
        for place, kind in enumerate(table.types)
    ]
    columns = [np.ma.filled(column, np.nan) for column in table.project(", ".join(casts)).fetchnumpy().values()]
    return RawTable(names, columns, [], is_typed=True, factors=factors)


def _plain_type(kind: str, is_label: bool) -> str:
    """A double would round a label such as a 64-bit id."""
    if kind in ("float", "double"):
        return kind
    return "double" if kind.endswith(("int", "integer", "decimal")) and not is_label else "varchar"
