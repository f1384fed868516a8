"""Split lines of text into fields, by a separator or by alignment."""

import csv
import io
import re
from collections import Counter
from collections.abc import Iterable, Iterator
from itertools import islice
from typing import IO

import pandas as pd

from regmodel.cli.reading.cells import spelling, tidy
from regmodel.cli.reading.layout import HEAD_ROWS, Row
from regmodel.errors import RegmodelError

WHITESPACE = " "
# In order of preference: a file with semicolons may well have a comma in every number.
SEPARATORS = ("\t", ";", "|", ",", WHITESPACE)
SEPARATOR_WORDS = {"tab": "\t", "\\t": "\t", "whitespace": WHITESPACE}
HEAD_CHARACTERS = 100_000
LONGEST_LINE = 50_000_000


def rewind(text: IO[str], lines_to_skip: int) -> IO[str]:
    text.seek(0)
    if text.read(1) != "\ufeff":
        text.seek(0)
    for _ in islice(iter(text.readline, ""), lines_to_skip):
        pass
    return text


def head_lines(text: IO[str]) -> list[str]:
    lines = text.readlines(HEAD_CHARACTERS)[:HEAD_ROWS]
    lines += islice(text, max(0, 6 - len(lines)))
    if max(map(len, lines), default=0) > LONGEST_LINE:
        raise RegmodelError(
            f"A line has more than {LONGEST_LINE:,} characters. Save the table with a line for each row."
        )
    # A quoted cell may run over the last line.
    if sum(line.count('"') for line in lines) % 2 and len(lines) == HEAD_ROWS:
        return lines[: max(place for place, line in enumerate(lines) if line.count('"') % 2)] or lines
    return lines


def split(lines: Iterable[str], sep: str, skipped: int) -> Iterator[Row]:
    if sep == WHITESPACE:
        lines = (line.replace("\t", " ").strip() for line in lines)
    reader = csv.reader(lines, delimiter=sep, skipinitialspace=True)
    return (Row(skipped + reader.line_num, [tidy(cell) for cell in cells]) for cells in reader)


def named_separator(name: str) -> str:
    sep = SEPARATOR_WORDS.get(name.lower(), name)
    if len(sep) != 1 or not sep.isascii() or sep in '"\r\n\0':
        raise RegmodelError(f"--sep must be one character such as ';', or the word tab or whitespace, not {name!r}.")
    return sep


def detect_separator(lines: list[str]) -> str:
    """The separator that gives the most rows of one width, and leaves numbers standing alone."""

    def score(sep: str) -> tuple[bool, int]:
        rows = [row.cells for row in split(lines, sep, 0) if row.filled]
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


def fixed_width_as_tabs(text: IO[str], head: list[Row], skipped: int) -> IO[str] | None:
    """Aligned columns as tab-separated text, where spaces in a cell or an empty cell make the rows ragged."""
    widths = Counter(len(row.cells) for row in head if row.filled)
    if len(widths) < 2:
        return None
    cells = pd.read_fwf(
        rewind(text, skipped), header=None, dtype=str, na_filter=False, skip_blank_lines=False, infer_nrows=10_000
    )
    if cells.shape[1] not in widths or cells.shape[1] < widths.most_common(1)[0][0] - 1:
        return None
    if any(re.search(r"^[-\d.,]+\s+[-\d.,]+(\s|$)", cell) for cell in cells.head(HEAD_ROWS).fillna("").to_numpy().flat):
        return None
    return io.StringIO("\n" * skipped + cells.to_csv(sep="\t", header=False, index=False, lineterminator="\n"))
