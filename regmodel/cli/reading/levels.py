"""Text columns: one spelling for each level, and no level lost as a missing value."""

import unicodedata

import numpy as np
import pandas as pd

from regmodel.cli.reading.cells import ALWAYS_MISSING, is_missing, spelling, tidy
from regmodel.errors import RegmodelError, listing

TRUTH_VALUES = {"true": "True", "false": "False"}


def holds_codes(column: np.ndarray, is_typed: bool) -> bool:
    """Whether the cells are digits that name things: stored as text in a typed format, or with a leading zero."""
    if column.dtype != object:
        return False
    texts = [text for text in map(tidy, pd.unique(column)) if not is_missing(text)]
    return all(map(str.isdigit, texts)) and any(is_typed or (text[0] == "0" and text != "0") for text in texts)


def read_levels(name: str, column: np.ndarray, notes: list[str]) -> np.ndarray:
    """The column as tidy text, with `None` where a value is missing."""
    codes, cells = pd.factorize(column, use_na_sentinel=False)
    texts = [tidy(cell) for cell in cells]
    markers = set(filter(is_missing, texts))
    missing = {text for text in markers if text.lower() in ALWAYS_MISSING}
    others = [text for text in texts if text not in markers]
    if others and all((number := spelling(text)) and not number.unit for text in others):
        missing = markers
    if missing - {""}:
        notes.append(f"Read {listing(sorted(missing - {''}))} in column {name!r} as missing.")
    if markers - missing:
        notes.append(
            f"Kept {listing(sorted(markers - missing))} in column {name!r} as a level. "
            "If it stands for a missing value, empty those cells."
        )
    if all(text.lower() in TRUTH_VALUES for text in others):
        texts = [TRUTH_VALUES.get(text.lower(), text) for text in texts]
    return np.array([None if text in missing else text for text in texts], dtype=object)[codes]


def check_spellings(name: str, column: np.ndarray) -> None:
    """Refuse levels such as 'North' and 'north.', which would split one group's rows between two coefficients."""
    counts = pd.Series(column).value_counts()
    if 2 * len(counts) > len(column):
        return
    commonest: dict[str, str] = {}
    for level in counts.index:
        key = " ".join(unicodedata.normalize("NFKC", level).casefold().rstrip(".").split())
        # In codes as short as 'Aa' and 'aa', case carries the meaning.
        if commonest.setdefault(key, level) != level and len(key) > 2:
            row = np.flatnonzero(column == level)[0] + 1
            raise RegmodelError(
                f"Column {name!r} has {level!r} in data row {row}, but {commonest[key]!r} elsewhere. Spell them alike, "
                f"or give --categorical {name!r} to keep them as different levels."
            )
