"""Numbers, names and tables that the text and the HTML share."""

import math
import re
import textwrap
import unicodedata
from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

from rich.cells import cell_len

#: The characters in a line of a summary.
WIDTH = 100
# Past this, exp overflows.
_LARGEST_LOG = 709
CRITERION_TITLES = {"cp": "Cp", "aic": "AIC", "bic": "BIC", "adjr2": "Adjusted R²"}


class Words(NamedTuple):
    """The kind of model, what its terms add up to, the title of any ratio, and its test of significance."""

    kind: str
    scale: str
    ratio: str
    test: str


def printable(text: object) -> str:
    """A user's text with its control characters spelled out, so that a terminal shows them and obeys none."""
    return "".join(
        character.encode("unicode_escape").decode()
        if unicodedata.category(character) in ("Cc", "Cf", "Cs", "Zl", "Zp")
        else character
        for character in str(text)
    )


def number(value: float | None, digits: int = 6) -> str:
    return "-" if value is None else f"{value:.{digits}g}"


def rounded(value: float | None, digits: int = 4) -> str:
    """To some significant digits, but 20410 rather than 2.041e+04."""
    if value is None:
        return "-"
    return number(float(number(value, digits)), max(digits, 7))


def fixed(value: float | None, places: int = 3) -> str:
    """To some decimal places, unless the value is so large that they would be lost in it."""
    if value is None:
        return "-"
    return f"{value:z.{places}f}" if abs(value) < 1e6 else f"{value:.3g}"


def p_value(value: float | None) -> str:
    if value is None:
        return "-"
    return "<0.001" if value < 0.001 else f"{value:.3f}"


def condition(value: float | None) -> str:
    return "infinite" if value is None else fixed(value, 2)


def count(amount: int, noun: str) -> str:
    return f"{amount:,} {noun}{'' if amount == 1 else 's'}"


def table(rows: Sequence[Sequence[str]], left: Sequence[int] = (0,)) -> list[str]:
    """Aligned lines. The columns in `left` hold text, and the others figures."""
    cells = [[printable(cell) for cell in row] for row in rows]
    widths = [max(map(cell_len, column)) for column in zip(*cells, strict=True)]
    lines = []
    for row in cells:
        pads = [" " * (width - cell_len(cell)) for cell, width in zip(row, widths, strict=True)]
        padded = [
            cell + pad if place in left else pad + cell for place, (cell, pad) in enumerate(zip(row, pads, strict=True))
        ]
        lines.append(("  " + "  ".join(padded)).rstrip())
    return lines


def paragraph(text: str, first: str = "", rest: str = "") -> list[str]:
    """Wrapped lines that are safe to print. They start with `first`, and after that with `rest`."""
    return textwrap.wrap(
        printable(text),
        WIDTH,
        initial_indent=first,
        subsequent_indent=rest,
        break_on_hyphens=False,
        break_long_words=False,
    )


def bullets(title: str, items: Sequence[str]) -> list[str]:
    """The lines of a list under a title, or none if it is empty."""
    return ["", f"{title}:", *(line for item in items for line in paragraph(item, "  - ", "    "))] if items else []


def r2_title(model: Mapping[str, Any], rows: str = "") -> str:
    """Such as "Validation R²", or "Deviance explained"."""
    title = f"{rows} {model['wording']['measure']}".strip()
    return title[0].upper() + title[1:]


def test_title(model: Mapping[str, Any]) -> str:
    return r2_title(model, "Test") + (f" ({model['wording']['r2']})" if model["wording"]["r2"] else "")


def target_title(model: Mapping[str, Any]) -> str:
    """What `Model.to_dict()` is a model of, as in "log(price)" or "default = yes"."""
    if model["classes"]:
        return f"{model['target']} = {model['classes'][1]}"
    return f"{model['target_function']}({model['target']})" if model["target_function"] else str(model["target"])


def scale_title(model: Mapping[str, Any]) -> str:
    """What the terms add up to."""
    return family(model).scale + target_title(model)


def family(model: Mapping[str, Any]) -> Words:
    wording = model["wording"]
    if not model["link"]:
        return Words(wording["kind"], "", "", "bootstrap")
    scale = f"log {wording['quantity']}" if wording["quantity"] else model["link"]
    return Words(wording["kind"], f"{scale} of ", wording["ratio"].capitalize(), "likelihood ratio")


def ratio(value: float | None) -> float | None:
    """A coefficient as a ratio, such as one of odds."""
    if value is None:
        return None
    return math.exp(value) if value < _LARGEST_LOG else math.inf


def method(model: Mapping[str, Any]) -> str:
    """How the coefficients that are shown were fitted."""
    return "Firth's penalised likelihood" if model["is_firth"] else str(model["wording"]["title"])


def inert_cell(value: Any) -> Any:
    """A CSV cell that a spreadsheet shows as text: what it would run as a formula gains a leading apostrophe."""
    if not isinstance(value, str) or re.fullmatch(r"[+-]?[\d.]+", value):
        return value
    is_formula = value.lstrip().startswith(("=", "+", "-", "@"))
    return f"'{printable(value)}" if is_formula else printable(value)
