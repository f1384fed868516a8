"""Excel workbooks, old and new, through calamine."""

import warnings
from typing import IO, Any

import numpy as np
from python_calamine import CalamineError, CalamineWorkbook

from regmodel.cli.reading.cells import spelling, tidy
from regmodel.cli.reading.layout import HEAD_ROWS, Row, find_layout
from regmodel.cli.reading.records import FileOptions, RawTable
from regmodel.errors import RegmodelError, listing, unknown_name

Sheet = list[list[Any]]


def read_excel(stream: IO[bytes], options: FileOptions) -> RawTable:
    sheets = _load_sheets(stream, options.sheet)
    name = _choose_sheet(sheets)
    rows = sheets[name]
    skipped = options.skip_rows or 0
    head = [
        Row(line, [tidy(cell) for cell in cells])
        for line, cells in enumerate(rows[skipped : skipped + HEAD_ROWS], skipped + 1)
    ]
    layout = find_layout(head, options)
    notes = [f"Read sheet {name!r}, the only one that holds a table. --sheet picks another."] if len(sheets) > 1 else []
    body = rows[layout.lines_before_data :]
    columns = [_column([cells[place] for cells in body]) for place in range(len(layout.names))]
    return RawTable(layout.names, columns, notes + layout.notes)


def _load_sheets(stream: IO[bytes], wanted: str | None) -> dict[str, Sheet]:
    """The wanted sheet, or all that are not empty."""
    try:
        book = CalamineWorkbook.from_filelike(stream)
        if wanted is not None and wanted not in book.sheet_names:
            raise unknown_name("sheet", wanted, book.sheet_names)
        names = book.sheet_names if wanted is None else [wanted]
        with warnings.catch_warnings():
            warnings.filterwarnings("ignore", "The default load_merged_cells")  # Merged ranges are not used.
            sheets = {name: book.get_sheet_by_name(name).to_python(skip_empty_area=False) for name in names}
    except CalamineError as error:
        raise RegmodelError(
            f"The file cannot be read as an Excel workbook ({error}). If it is an archive, unpack it; "
            "otherwise save it again, without a password."
        ) from None
    return {name: rows for name, rows in sheets.items() if rows}


def _choose_sheet(sheets: dict[str, Sheet]) -> str:
    if not sheets:
        raise RegmodelError("The sheet is empty. It needs a header and rows of data; --sheet picks another.")
    candidates = [name for name, rows in sheets.items() if _holds_numbers(rows)] or list(sheets)
    if len(candidates) > 1:
        raise RegmodelError(f"The workbook has several sheets with data: {listing(sheets)}. Pick one with --sheet.")
    return candidates[0]


def _holds_numbers(rows: Sheet) -> bool:
    return any(spelling(tidy(cell)) for cells in rows[:HEAD_ROWS] for cell in cells)


def _column(cells: list[Any]) -> np.ndarray:
    # Stored numbers stay numbers among text, since no decimal mark applies to them.
    values = [cell if type(cell) in (int, float) else tidy(cell) or np.nan for cell in cells]
    return np.array(values, dtype=object if any(isinstance(value, str) for value in values) else float)
