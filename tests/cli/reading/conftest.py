import pytest

from regmodel.cli.reading import FileOptions, read_table


@pytest.fixture
def read(tmp_path):
    """Save text or bytes as a file, and read it. Keywords go to FileOptions or to read_table."""

    def read(content, **keywords):
        path = tmp_path / "table.csv"
        path.write_bytes(content.encode() if isinstance(content, str) else content)
        flags = {name: keywords.pop(name) for name in list(keywords) if hasattr(FileOptions, name)}
        return read_table(str(path), FileOptions(**flags), **keywords)

    return read
