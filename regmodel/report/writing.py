"""Any table of figures as CSV, Markdown or LaTeX."""

import re
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import NamedTuple

import pandas as pd

from regmodel.errors import RegmodelError
from regmodel.files import StrPath, write_text
from regmodel.report.formatting import inert_cell, printable
from regmodel.report.latex import Column, latex_table


class Page(NamedTuple):
    """A table as it is printed: the rows' names, the rounded columns in blocks that belong side by side, and a note."""

    names: Sequence[str]
    blocks: Sequence[Sequence[Column]]
    note: str

    @classmethod
    def of(cls, lines: Sequence[Sequence[str]], note: str) -> "Page":
        """From lines of text: first the titles, and then each row's name and figures."""
        (_, *names), *columns = zip(*lines, strict=True)
        return cls(names, [[Column(title, figures) for title, *figures in columns]], note)


def write_table(path: StrPath, table: pd.DataFrame, page: Page) -> None:
    """Write a table of figures, with the note in its `attrs`. Names stay text in each format.

    Parameters
    ----------
    path : str or path-like
        It ends in .csv, which gets every digit, or in .md or .tex.
    table : DataFrame
        The figures, by term.
    page : Page
        How Markdown and LaTeX show them.
    """
    write = writer_for(path)
    blocks = [[column._replace(title=printable(column.title)) for column in block] for block in page.blocks]
    write_text(path, write(table, Page(list(map(printable, page.names)), blocks, printable(page.note))))


def writer_for(path: StrPath) -> Callable[[pd.DataFrame, Page], str]:
    writers = {".csv": _csv, ".md": _markdown, ".tex": _latex}
    suffix = Path(path).suffix.lower()
    if suffix not in writers:
        raise RegmodelError(f"A table is written as .csv, .md or .tex. Give one of those, not {Path(path).name!r}.")
    return writers[suffix]


def _csv(table: pd.DataFrame, page: Page) -> str:
    """The note is a cell of the first row, since CSV has no comments."""
    notes = [inert_cell(table.attrs["note"]) if row == 0 else "" for row in range(len(table))]
    table = table.rename(index=inert_cell, columns=inert_cell)
    table.insert(table.shape[1], "note", notes, allow_duplicates=True)
    return str(table.to_csv(index_label="term", lineterminator="\n"))


def _markdown(table: pd.DataFrame, page: Page) -> str:
    def escape(text: str) -> str:
        """Also what would turn an address into a link."""
        return re.sub(r"[\\`*_\[\]<>|$&~^@]|:(?=//)|(?<=www)\.", r"\\\g<0>", text)

    titles, figures = zip(*(column for block in page.blocks for column in block), strict=True)
    rows = [["Term", *titles], [":--", *["--:"] * len(titles)], *zip(page.names, *figures, strict=True)]
    lines = [f"| {' | '.join(map(escape, row))} |" for row in rows]
    return "\n".join([*lines, "", escape(page.note), ""])


def _latex(table: pd.DataFrame, page: Page) -> str:
    return latex_table(*page)
