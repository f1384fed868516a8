"""What a piece of text means, in a file or in a DataFrame: a missing value, a number, a code or a level."""

from collections.abc import Collection, Iterable
from typing import Any

import numpy as np

ALWAYS_MISSING = frozenset(
    {"", "?", "n/a", "nan", "null", "<na>", "\\n", "#n/a", "#na", "#div/0!", "#value!", "#ref!", "#num!", "#name?"}
)
# These can be real levels: NA is North America, and None is a kind of garage.
MISSING_AMONG_NUMBERS = ALWAYS_MISSING | {"na", "n.a.", "none", "missing", ".", "..", "-", "--", "\u2013", "\u2014"}
# The spellings of true and false, in lower case.
TRUTHS = {"true": True, "1": True, "1.0": True, "false": False, "0": False, "0.0": False}


def is_missing(text: str) -> bool:
    """Whether the text would be a missing value among numbers."""
    return text.lower() in MISSING_AMONG_NUMBERS


def missing_levels(levels: Collection[str]) -> set[str]:
    """Those levels of a categorical column that stand for a missing value.

    A mark such as NA does so only where all the other levels are numbers.
    """
    marks = set(filter(is_missing, levels))
    if 0 < len(marks) < len(levels) and all(parse_number(level) is not None for level in levels):
        return marks
    return {mark for mark in marks if mark.lower() in ALWAYS_MISSING}


def parse_number(value: Any) -> float | None:
    """The value as a number: NaN if it marks a missing value, and None if it is a word."""
    if isinstance(value, str) and is_missing(value.strip()):
        return np.nan
    if isinstance(value, str) and "_" in value:  # Python's float() reads 1_2 as 12
        return None
    try:
        return float(value)
    except (TypeError, ValueError):
        return None


def level_name(value: Any) -> str:
    """1, 1.0 and " 1" are one level, so that a code read from a file matches the one in a DataFrame."""
    if isinstance(value, float | np.floating) and float(value).is_integer():
        return str(int(value))
    return str(value).strip()


def known_spelling(level: str, known: Collection[str]) -> str:
    """A file may spell the level 4 as 4.0, or the other way round. Any other level stays as it is."""
    other = level[:-2] if level.endswith(".0") else f"{level}.0"
    return other if level not in known and other in known and parse_number(level) is not None else level


def holds_codes(texts: Iterable[str], is_typed: bool = False) -> bool:
    """Whether a column's values are digits that name things: typed as text on purpose, or with a leading zero."""
    present = [text for text in texts if not is_missing(text)]
    if not present or not all(map(str.isdecimal, present)):
        return False
    return is_typed or any(text.startswith("0") and text != "0" for text in present)


def mostly_numbers(is_number: np.ndarray, is_word: np.ndarray, counts: np.ndarray) -> bool:
    """Numbers fill half of the rows, or take many more values than words do, as when most cells say '<0.1'.

    The arrays have an entry for each distinct value of a column.
    """
    return bool(counts[is_number].sum() >= counts[is_word].sum() or is_number.sum() > 2 * is_word.sum() + 3)
