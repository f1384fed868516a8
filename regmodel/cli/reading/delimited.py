"""Delimited and fixed-width text. The first lines settle the separator and the layout; pandas reads the rest."""

import csv
import io
import re
import warnings
from collections.abc import Collection
from dataclasses import replace
from typing import IO, Any

import charset_normalizer
import numpy as np
import pandas as pd

from regmodel.cli.reading.cells import decimal_marks, spelling
from regmodel.cli.reading.fields import (
    WHITESPACE,
    detect_separator,
    fixed_width_as_tabs,
    head_lines,
    named_separator,
    rewind,
    split,
)
from regmodel.cli.reading.layout import Layout, Row, find_layout
from regmodel.cli.reading.levels import holds_codes
from regmodel.cli.reading.records import NO_ROWS, FileOptions, RawTable
from regmodel.errors import RegmodelError

# In order of preference. A table has too few words to rank by language, which takes some UTF-8 for Japanese.
ENCODINGS = ["utf_8", "utf_32", "utf_16", "cp1252"]
CONTROL_CHARACTER = re.compile(r"[\x00-\x08\x0e-\x19]")
LEADING_ZERO = re.compile(r"0(?<![\d.]0)\d")
ENCODING_SAMPLE_BYTES = 1 << 22
# Given to pandas, so that columns with the usual gaps stay on its fast path.
COMMON_MISSING = ["", "NA", "NaN", "nan", "?", "N/A", "n/a", "#N/A", "NULL", "."]
# From 3.1 pandas rounds correctly by default, and deprecates the option.
EXACT_FLOATS = {"float_precision": "round_trip"} if pd.__version__.startswith(("2.", "3.0.")) else {}


def read_delimited(
    stream: IO[bytes], options: FileOptions, as_text: Collection[str], ignore: Collection[str]
) -> RawTable:
    encoding = options.encoding or _detect_encoding(stream)
    try:
        text = io.TextIOWrapper(stream, encoding)
    except LookupError:
        raise RegmodelError(f"--encoding {encoding!r} is unknown. Give one such as utf-8 or cp1252.") from None
    try:
        table = _read_text(text, options, as_text, ignore)
    except UnicodeError:
        raise RegmodelError(f"The file is not {encoding} text. Name its --encoding, such as cp1252.") from None
    except csv.Error as error:
        raise RegmodelError(f"The file cannot be split into fields ({error}). Look for an unclosed quote.") from None
    finally:
        text.detach()  # the stream stays open for its owner
    if not options.encoding and not encoding.startswith("utf"):
        table.notes.append(f"Read the file as {encoding}. If its letters look wrong, give --encoding.")
    return table


def _detect_encoding(stream: IO[bytes]) -> str:
    sample = stream.read(ENCODING_SAMPLE_BYTES)
    if len(sample) == ENCODING_SAMPLE_BYTES:
        sample = sample.rsplit(b"\n", 1)[0]
    matches = charset_normalizer.from_bytes(sample, cp_isolation=ENCODINGS, threshold=np.inf)
    if not matches or len(CONTROL_CHARACTER.findall(start := str(matches[0])[:1000])) > len(start) / 20:
        raise RegmodelError(
            "The file is not Excel, Parquet, Feather, Stata or text in a known encoding. Save the table as CSV, or "
            "name its --encoding."
        )
    return min((match.encoding for match in matches), key=ENCODINGS.index)


def _read_head(text: IO[str], options: FileOptions) -> tuple[IO[str], str, Layout, list[Row]]:
    """The text to parse, its separator, its layout with a name for every field, and its first rows of data."""
    skipped = options.skip_rows or 0
    lines = head_lines(rewind(text, skipped))
    sep = named_separator(options.sep) if options.sep is not None else detect_separator(lines)
    head = list(split(lines, sep, skipped))
    if sep == WHITESPACE and '"' not in "".join(lines) and (aligned := fixed_width_as_tabs(text, head, skipped)):
        text, sep = aligned, "\t"
        lines = head_lines(rewind(text, skipped))
        head = list(split(lines, sep, skipped))
    layout = find_layout(head, options)
    body = [row for row in head if row.line > layout.lines_before_data and row.filled]
    if not body:
        raise RegmodelError(NO_ROWS)
    names = layout.names
    # R's write.table quotes its row names, and leaves them out of the header.
    is_one_name_short = {len(row.cells) for row in body} == {len(names) + 1} and any(row.cells[-1] for row in body)
    if options.header and is_one_name_short and lines[body[0].line - skipped - 1].startswith('"'):
        layout.notes.append("The header is one name short, so the first column was taken for row names.")
        names = ["", *names]
    _check_widths(body, len(names), sep)
    unnamed = max(len(row.cells) for row in body) - len(names)
    return text, sep, replace(layout, names=names + [""] * unnamed), body


def _read_text(text: IO[str], options: FileOptions, as_text: Collection[str], ignore: Collection[str]) -> RawTable:
    text, sep, layout, body = _read_head(text, options)
    names, width = layout.names, len(layout.names)
    words = {place for place, name in enumerate(names) if (name or f"x{place}") in as_text} | layout.text_columns
    trusted = {place for place in layout.numeric_columns - words if (names[place] or f"x{place}") not in ignore}
    seen = decimal_marks(spelling(cell) for row in body for place, cell in enumerate(row.cells) if place in trusted)
    mark = options.decimal or ("," if seen == {","} else ".")
    # Unless commas separate the fields, 1.234 may be a thousand and more: such columns are judged as text.
    mark_is_sure = bool(options.decimal) or len(seen) == 1 or (sep == "," and not seen)
    columns = _parse(text, layout, sep, width, words, decimal="." if mark == sep else mark)
    doubtful = [
        place
        for place, column in columns.items()
        if place not in words and not _is_settled(column, mark_is_sure and mark != sep)
    ]
    # pandas drops the leading zeros that tell a code from a number.
    whole = [place for place, column in columns.items() if _is_whole(column)]
    if whole and not any(map(LEADING_ZERO.search, rewind(text, layout.lines_before_data))):
        whole = []
    if again := {*doubtful, *whole}:
        for place, cells in _parse(text, layout, sep, width, again, usecols=sorted(again)).items():
            if place in doubtful or holds_codes(cells, is_typed=False):
                columns[place] = cells

    last_named = max((place for place, name in enumerate(names) if name), default=len(body[0].cells) - 1)
    if pd.isna(columns[last_named]).any():
        _check_short_lines(text, layout, sep, last_named + 1)
    if any("\n" in "".join(column[pd.notna(column)]) for column in columns.values() if column.dtype == object):
        _check_quotes(text, layout, sep)
    if seen == {","} and not options.decimal:
        layout.notes.append("Read the comma as the decimal mark.")
    return RawTable(names, list(columns.values()), layout.notes, seen)


def _check_widths(body: list[Row], width: int, sep: str) -> None:
    for row in body:
        if any(row.cells[width:]):
            raise _ragged(row.line, len(row.cells), width, sep)


def _check_short_lines(text: IO[str], layout: Layout, sep: str, width: int) -> None:
    """pandas pads a short line, which would shift its values into the wrong columns. A lone cell is a footnote."""
    start = layout.lines_before_data
    if sep != WHITESPACE and not any(0 < line.count(sep) < width - 1 for line in rewind(text, start)):
        return
    for row in split(rewind(text, start), sep, start):
        if len(row.cells) < width and len(row.filled) > 1:
            raise _ragged(row.line, len(row.cells), width, sep)


def _check_quotes(text: IO[str], layout: Layout, sep: str) -> None:
    """A quote left open swallows the rows up to the next quote, which pandas takes for one cell of many lines."""
    reader = csv.reader(rewind(text, layout.lines_before_data), delimiter=sep, skipinitialspace=True, strict=True)
    lines_read = 0
    try:
        for _ in reader:
            lines_read = reader.line_num
    except csv.Error:
        raise _open_quote(layout.lines_before_data + lines_read + 1) from None


def _open_quote(line: int) -> RegmodelError:
    return RegmodelError(f"A quote opens on line {line} and does not close at the end of a cell. Close or remove it.")


def _ragged(line: int, found: int, expected: int, sep: str) -> RegmodelError:
    separator = "whitespace" if sep == WHITESPACE else repr(sep)
    return RegmodelError(
        f"Line {line} has {found} fields separated by {separator}, but the table has {expected} columns. Mend the "
        "line (a cell that holds the separator needs quotes), or give --sep or --skip-rows if the table was misjudged."
    )


def _parse(text: IO[str], layout: Layout, sep: str, width: int, words: set[int], **more: Any) -> dict[int, np.ndarray]:
    try:
        with warnings.catch_warnings():
            warnings.simplefilter("ignore", pd.errors.DtypeWarning)
            warnings.simplefilter("error", pd.errors.ParserWarning)
            frame = pd.read_csv(
                rewind(text, layout.lines_before_data),
                sep=r"\s+" if sep == WHITESPACE else sep,
                header=None,
                names=range(width),
                index_col=False,
                skipinitialspace=True,
                dtype=dict.fromkeys(words, object) or None,
                keep_default_na=False,
                na_values={place: [""] if place in words else COMMON_MISSING for place in range(width)},
                **EXACT_FLOATS,
                **more,
            )
    except (pd.errors.ParserError, pd.errors.ParserWarning) as error:
        if found := re.search(r"in line (\d+), saw (\d+)", str(error)):
            raise _ragged(layout.lines_before_data + int(found[1]), int(found[2]), width, sep) from None
        if found := re.search(r"inside string starting at row (\d+)", str(error)):
            raise _open_quote(layout.lines_before_data + int(found[1]) + 1) from None
        raise RegmodelError(f"The file cannot be split into fields ({str(error).strip()}). Check --sep.") from None
    return {place: column.to_numpy() for place, column in frame.items()}


def _is_whole(column: np.ndarray) -> bool:
    return column.dtype.kind in "if" and not (np.floor(column) < column).any()


def _is_settled(column: np.ndarray, mark_is_sure: bool) -> bool:
    return column.dtype.kind == "i" or (column.dtype.kind == "f" and mark_is_sure)
