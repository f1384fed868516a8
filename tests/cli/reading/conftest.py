import numpy as np
import pytest

from regmodel.cli.reading import FileOptions, read_table
from regmodel.design.given import Given
from regmodel.design.preparation import prepare
from regmodel.options import Options

REASONS = ("it holds dates", "it is an id", "it is a row number", "it is empty")


@pytest.fixture
def read(tmp_path):
    """Save text or bytes as a file, and read it. Keywords go to FileOptions or to read_table."""

    def read(content, **keywords):
        path = tmp_path / "table.csv"
        path.write_bytes(content.encode() if isinstance(content, str) else content)
        flags = {name: keywords.pop(name) for name in list(keywords) if hasattr(FileOptions, name)}
        return read_table(str(path), FileOptions(**flags), **keywords)

    return read


@pytest.fixture
def left_out():
    """The dates, ids, row numbers and empty columns of a loaded table, each with the start of a fit's reason."""

    def left_out(table):
        reasons = prepare(Given(table.frame, np.arange(len(table.frame))), Options(missing="drop")).table.left_out
        found = {name: start for name, reason in reasons.items() for start in REASONS if reason.startswith(start)}
        return found | ({table.row_number: "it is a row number"} if table.row_number else {})

    return left_out
