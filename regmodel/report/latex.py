"""A table as LaTeX that needs no package, and fits the page of the class `article`.

A tabular can neither shrink nor break. So long names take several lines, columns that find no room go into a further
tabular below, and a long table is cut into tabulars between which a page can end.
"""

import re
import textwrap
import warnings
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from regmodel.errors import RegmodelWarning, listing
from regmodel.report.latex_text import escaped, lacking, width

# In ems of \small. The text is 35.6 wide in a 12pt article, and wider in the others. Each column has some padding.
_PAGE_WIDTH = 35.0
_PADDING = 1.0
# In ems: names are wrapped to make room for figures, but to no less than this.
_NARROWEST_NAMES = 9.0
# A page of a 12pt article holds 40 lines. This leaves room for the header and a caption.
_MOST_LINES = 32
# In characters: a longer word of the note may be broken.
_LONGEST_WORD = 20


class Column(NamedTuple):
    title: str
    figures: Sequence[str]


def latex_table(names: Sequence[str], blocks: Sequence[Sequence[Column]], note: str) -> str:
    """The columns of a block stay side by side if they can."""
    room = _PAGE_WIDTH - _PADDING - min(max(map(width, ["Term", *names])), _NARROWEST_NAMES)
    tabulars = [tabular for panel in _panels(blocks, room) for tabular in _tabulars(names, panel)]
    lines = [
        *_engine_comment(" ".join([*names, *(column.title for block in blocks for column in block), note])),
        r"{\small\setlength{\tabcolsep}{0.5em}",
        "\n\n\\medskip\n".join(tabulars),
        r"\par}",
        "",
        rf"{{\smallskip\footnotesize\raggedright {' '.join(map(_breakable, note.split()))}\par}}",
    ]
    return "\n".join([*lines, ""])


def _panels(blocks: Sequence[Sequence[Column]], room: float) -> list[list[Column]]:
    """The sets of columns that stand side by side."""
    panels: list[list[Column]] = [[]]
    for block in blocks:
        parts = [block] if _width_of(block) <= room else [[column] for column in block]
        for part in parts:
            if panels[-1] and _width_of([*panels[-1], *part]) > room:
                panels.append([])
            panels[-1] += part
    return panels


def _width_of(columns: Sequence[Column]) -> float:
    return sum(max([width(title), *map(_figure_width, figures)]) + _PADDING for title, figures in columns)


def _tabulars(names: Sequence[str], columns: Sequence[Column]) -> Iterator[str]:
    room = _PAGE_WIDTH - _PADDING - _width_of(columns)
    pages: list[list[list[str]]] = [[]]
    for place, name in enumerate(names):
        first, *rest = map(escaped, _wrapped(name, room))
        rows = [[first, *(_figure(column.figures[place]) for column in columns)]]
        rows += [[rf"\quad {line}"] for line in rest]
        if pages[-1] and len(pages[-1]) + len(rows) > _MOST_LINES:
            pages.append([])
        pages[-1] += rows
    header = ["Term", *(escaped(column.title) for column in columns)]
    for page in pages:
        head, *body = (" & ".join(row) + r" \\" for row in (header, *page))
        opening = rf"\noindent\begin{{tabular}}{{l{'r' * len(columns)}}}"
        yield "\n".join([opening, r"\hline", head, r"\hline", *body, r"\hline", r"\end{tabular}"])


def _wrapped(name: str, room: float) -> list[str]:
    """Lines that fit the room, even with an indent of one em."""
    if width(name) <= room:
        return [name]
    for length in range(min(len(name), int(room * 3)), 1, -1):
        lines = textwrap.wrap(name, length) or [""]
        if max(map(width, lines)) <= room - 1:
            return lines
    return list(name)


def _figure(text: str) -> str:
    """In math mode, with 1e-05 as a power of 10. A word stays text."""
    if text in ("yes", "no"):
        return text
    power = re.sub(r"e\+?(-?)0*(\d+)", r" \\times 10^{\1\2}", text)
    spelt = power.replace("inf", r"\infty").replace(",", "{,}").replace(" to ", r",\ ")
    return f"${spelt}$" if text else ""


def _figure_width(text: str) -> float:
    """In ems, in math mode. The e of a power stands for the sign of multiplication and the 10."""
    widths = {"-": 0.78, "<": 1.06, ".": 0.28, ",": 0.28, "+": 0.0, "e": 1.9}
    return sum(widths.get(character, 0.5) for character in text)


def _breakable(word: str) -> str:
    """TeX does not hyphenate a name such as a_b_c, so a long one gets places at which a line may end."""
    return r"\allowbreak{}".join(map(escaped, textwrap.wrap(word, _LONGEST_WORD)))


def _engine_comment(text: str) -> list[str]:
    """A warning, and the same as a comment, if the text has characters that pdflatex cannot set."""
    characters = lacking(text)
    if not characters:
        return []
    message = (
        f"pdflatex lacks the characters {listing(characters)}. Compile the table with xelatex or lualatex and a font "
        "that has them, or rename the columns and levels."
    )
    warnings.warn(message, RegmodelWarning, stacklevel=7)
    return [f"% {message}"]
