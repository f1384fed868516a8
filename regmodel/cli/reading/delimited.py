"""Delimited and fixed-width text. The first lines settle the separator and the layout; pandas reads the rest."""

import csv
import io
import re
import warnings
from collections import Counter
from collections.abc import Collection, Iterable, Iterator
from itertools import islice
from typing import IO, Any

import charset_normalizer
import numpy as np
import pandas as pd

from regmodel.cli.reading.cells import decimal_marks, spelling, tidy
from regmodel.cli.reading.layout import HEAD_ROWS, Layout, Row, find_layout
from regmodel.cli.reading.records import FileOptions, RawTable
from regmodel.errors import RegmodelError

WHITESPACE = " "
# In order of preference: a file with semicolons may well have a comma in every number.
SEPARATORS = ("\t", ";", "|", ",", WHITESPACE)
SEPARATOR_WORDS = {"tab": "\t", "\\t": "\t", "whitespace": WHITESPACE}
# In order of preference. A table has too few words to rank by language, which takes some UTF-8 for Japanese.
ENCODINGS = ["utf_8", "utf_32", "utf_16", "cp1252"]
CONTROL_CHARACTER = re.compile(r"[\x00-\x08\x0e-\x19]")
ENCODING_SAMPLE_BYTES = 1 << 22
HEAD_CHARACTERS = 100_000
# Given to pandas, so that columns with the usual gaps stay on its fast path.
COMMON_MISSING = ["", "NA", "NaN", "nan", "?", "N/A", "n/a", "#N/A", "NULL", "."]
# From 3.1 pandas rounds correctly by default, and deprecates the option.
EXACT_FLOATS = {"float_precision": "round_trip"} if pd.__version__.startswith(("2.", "3.0.")) else {}


def read_delimited(stream: IO[bytes], options: FileOptions, as_text: Collection[str]) -> RawTable:
    encoding = options.encoding or _detect_encoding(stream)
    try:
        text = io.TextIOWrapper(stream, encoding)
    except LookupError:
        raise RegmodelError(f"--encoding {encoding!r} is unknown. Give one such as utf-8 or cp1252.") from None
    try:
        with text:
            table = _read_text(text, options, as_text)
    except UnicodeError:
        raise RegmodelError(f"The file is not {encoding} text. Name its --encoding, such as cp1252.") from None
    except csv.Error as error:
        raise RegmodelError(f"The file cannot be split into fields ({error}). Look for an unclosed quote.") from None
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
            "The file is not Excel, Parquet or text in a known encoding. Unpack or export it, or name its --encoding."
        )
    return min((match.encoding for match in matches), key=ENCODINGS.index)


def _read_text(text: IO[str], options: FileOptions, as_text: Collection[str]) -> RawTable:
    skipped = options.skip_rows or 0
    lines = _head_lines(_rewind(text, skipped))
    sep = _named_separator(options.sep) if options.sep is not None else _detect_separator(lines)
    head = list(_split(lines, sep, skipped))
    if sep == WHITESPACE and '"' not in "".join(lines) and (aligned := _fixed_width_as_tabs(text, head, skipped)):
        text, sep = aligned, "\t"
        lines = _head_lines(_rewind(text, skipped))
        head = list(_split(lines, sep, skipped))
    layout = find_layout(head, options)
    body = [row for row in head if row.line > layout.lines_before_data and row.filled]
    names = layout.names
    # R's write.table quotes its row names, and leaves them out of the header.
    is_one_name_short = {len(row.cells) for row in body} == {len(names) + 1} and any(row.cells[-1] for row in body)
    if options.header and is_one_name_short and lines[body[0].line - skipped - 1].startswith('"'):
        layout.notes.append("The header is one name short, so the first column was taken for row names.")
        names = ["", *names]
    _check_widths(body, len(names), sep)

    seen = decimal_marks(
        spelling(cell) for row in body for place, cell in enumerate(row.cells) if place in layout.numeric_columns
    )
    mark = options.decimal or ("," if seen == {","} else ".")
    # Unless commas separate the fields, 1.234 may be a thousand and more: such columns are judged as text.
    mark_is_sure = bool(options.decimal) or len(seen) == 1 or (sep == "," and not seen)
    width = max(len(names), *(len(row.cells) for row in body), 0)
    names = names + [""] * (width - len(names))
    words = {place for place, name in enumerate(names) if (name or f"x{place}") in as_text}
    words |= layout.text_columns & set(range(width))
    columns = _parse(text, layout, sep, width, words, decimal="." if mark == sep else mark)
    doubtful = [
        place
        for place, column in columns.items()
        if place not in words and not _is_settled(column, mark_is_sure and mark != sep)
    ]
    if doubtful:
        columns |= _parse(text, layout, sep, width, set(doubtful), usecols=doubtful)

    last_named = max((place for place, name in enumerate(names) if name), default=len(layout.names) - 1)
    if pd.isna(columns[last_named]).any():
        _check_short_lines(text, layout, sep, last_named + 1)
    if seen == {","} and not options.decimal:
        layout.notes.append("Read the comma as the decimal mark.")
    return RawTable(names, list(columns.values()), layout.notes, seen)


def _rewind(text: IO[str], lines_to_skip: int) -> IO[str]:
    text.seek(0)
    if text.read(1) != "\ufeff":
        text.seek(0)
    for _ in islice(iter(text.readline, ""), lines_to_skip):
        pass
    return text


def _head_lines(text: IO[str]) -> list[str]:
    lines = text.readlines(HEAD_CHARACTERS)[:HEAD_ROWS]
    lines += islice(text, max(0, 6 - len(lines)))
    # A quoted cell may run over the last line.
    if sum(line.count('"') for line in lines) % 2 and len(lines) == HEAD_ROWS:
        return lines[: max(place for place, line in enumerate(lines) if line.count('"') % 2)] or lines
    return lines


def _split(lines: Iterable[str], sep: str, skipped: int) -> Iterator[Row]:
    if sep == WHITESPACE:
        lines = (line.replace("\t", " ").strip() for line in lines)
    reader = csv.reader(lines, delimiter=sep, skipinitialspace=True)
    return (Row(skipped + reader.line_num, [tidy(cell) for cell in cells]) for cells in reader)


def _named_separator(name: str) -> str:
    sep = SEPARATOR_WORDS.get(name.lower(), name)
    if len(sep) != 1 or not sep.isascii() or sep in '"\r\n\0':
        raise RegmodelError(f"--sep must be one character such as ';', or the word tab or whitespace, not {name!r}.")
    return sep


def _detect_separator(lines: list[str]) -> str:
    """The separator that gives the most rows of one width, and leaves numbers standing alone."""

    def score(sep: str) -> tuple[bool, int]:
        rows = [row.cells for row in _split(lines, sep, 0) if row.filled]
        width, count = Counter(map(len, reversed(rows))).most_common(1)[0] if rows else (0, 0)
        if width < 2:
            return False, 0
        return any(spelling(cell) for cells in rows if len(cells) == width for cell in cells), count

    present = [sep for sep in SEPARATORS if any(sep in line for line in lines)]
    scores = {sep: score(sep) for sep in present}
    # Spaces also occur inside cells, so they yield to a separator that is seldom there by chance.
    if any(count > len(lines) / 2 and numbers for sep, (numbers, count) in scores.items() if sep not in ", "):
        scores.pop(WHITESPACE, None)
    best = max(scores, key=scores.__getitem__, default=",")
    return best if scores and scores[best][1] else ","


def _fixed_width_as_tabs(text: IO[str], head: list[Row], skipped: int) -> IO[str] | None:
    """Aligned columns as tab-separated text, where spaces in a cell or an empty cell make the rows ragged."""
    widths = Counter(len(row.cells) for row in head if row.filled)
    if len(widths) < 2:
        return None
    cells = pd.read_fwf(
        _rewind(text, skipped), header=None, dtype=str, na_filter=False, skip_blank_lines=False, infer_nrows=10_000
    )
    if cells.shape[1] not in widths or cells.shape[1] < widths.most_common(1)[0][0] - 1:
        return None
    if any(re.search(r"^[-\d.,]+\s+[-\d.,]+(\s|$)", cell) for cell in cells.head(HEAD_ROWS).fillna("").to_numpy().flat):
        return None
    return io.StringIO("\n" * skipped + cells.to_csv(sep="\t", header=False, index=False, lineterminator="\n"))


def _check_widths(body: list[Row], width: int, sep: str) -> None:
    for row in body:
        if any(row.cells[width:]):
            raise _ragged(row.line, len(row.cells), width, sep)


def _check_short_lines(text: IO[str], layout: Layout, sep: str, width: int) -> None:
    """pandas pads a short line, which would shift its values into the wrong columns. A lone cell is a footnote."""
    start = layout.lines_before_data
    if sep != WHITESPACE and not any(0 < line.count(sep) < width - 1 for line in _rewind(text, start)):
        return
    for row in _split(_rewind(text, start), sep, start):
        if len(row.cells) < width and len(row.filled) > 1:
            raise _ragged(row.line, len(row.cells), width, sep)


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
            frame = pd.read_csv(
                _rewind(text, layout.lines_before_data),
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
    except pd.errors.ParserError as error:
        if found := re.search(r"in line (\d+), saw (\d+)", str(error)):
            raise _ragged(layout.lines_before_data + int(found[1]), int(found[2]), width, sep) from None
        if found := re.search(r"inside string starting at row (\d+)", str(error)):
            line = layout.lines_before_data + int(found[1]) + 1
            raise RegmodelError(f"A quote opens on line {line} and never closes. Close it or remove it.") from None
        raise RegmodelError(f"The file cannot be split into fields ({str(error).strip()}). Check --sep.") from None
    return {place: column.to_numpy() for place, column in frame.items()}


def _is_settled(column: np.ndarray, mark_is_sure: bool) -> bool:
    return column.dtype.kind == "i" or (column.dtype.kind == "f" and mark_is_sure)
