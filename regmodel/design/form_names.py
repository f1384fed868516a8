"""Reads the name that a fit gives to a form of one column."""

import re
from typing import NamedTuple

# As a model names them: log(x), log(x + 1), spline(x), spline(x, 3) and merge(x).
_NAME = re.compile(r"(log|spline|merge)\((.+?)(?: \+ [\d.e+-]+|, ?[35])?\)")


class Form(NamedTuple):
    function: str
    column: str


def form_named(name: str) -> Form | None:
    """The function and the column, if a fit could give this name to a form that it finds."""
    match = _NAME.fullmatch(name)
    return Form(match[1], match[2]) if match else None
