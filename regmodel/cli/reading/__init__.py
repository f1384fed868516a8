"""Read a table from a file as people save it: delimited text, Excel, Parquet, Feather or Stata."""

from regmodel.cli.flags import FileOptions
from regmodel.cli.reading.records import LoadedTable
from regmodel.cli.reading.table import read_table

__all__ = ["FileOptions", "LoadedTable", "read_table"]
