"""Recognise the columns that label rows rather than measure them: dates, ids and saved row numbers."""

import re

import numpy as np
import pandas as pd

_MONTH = r"(?:jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)[a-z]*\.?"
_DAY = r"\d\d?(?:st|nd|rd|th)?"
_TIME = r"\d\d?:\d\d(?::\d\d(?:[.,]\d+)?)?(?: ?[ap]m)?(?: ?(?:z|utc|[-+]\d\d(?::?\d\d)?))?"
DATE = re.compile(
    r"(?:[a-z]{3,9}, )?(?:\d{4}[-/.]\d\d?[-/.]\d\d?|\d\d?[-/.]\d\d?[-/.](?:\d\d){1,2}|(?:19|20)\d\d-(?:0\d|1[0-2])"
    rf"|(?:{_DAY}\.?[- ]?)?{_MONTH}[- ]?(?:\d\d){{1,2}}|{_MONTH} {_DAY},? \d{{4}})(?:,?[ t]{_TIME})?",
    re.IGNORECASE,
)
DATE_WORDS = {"date", "datetime", "timestamp", "datum", "fecha"}
# Spreadsheet serial numbers, YYYYMMDD, and seconds or finer since 1970.
DATE_RANGES = ((10_000, 80_000), (19_000_101, 21_001_231), (1e8, np.inf))
SAVED_INDEX = re.compile(r"|Unnamed: \d+(\.\d+)?|\.\.\.1|__index_level_\d+__|level_0|rownames")
COUNTER = re.compile(
    r"(row|obs|observation|case|record|serial|sample|subject|patient|s|sl|sr)?(no|nr|num|number)?|index|idx"
)


def why_not_a_predictor(header: str, column: np.ndarray, is_first: bool, has_header: bool) -> str | None:
    """The reason to leave a column out, if any. `header` is its name in the file, which may be empty.

    Counting up by one is not enough, since a year or a dose does that too: the name must agree.
    """
    words = [word.lower() for word in re.findall(r"[A-Z]+(?![a-z])|[A-Z]?[a-z]+|[^\W_]+", header)]
    is_id = bool(words) and words[-1] in ("id", "uuid")
    is_date = bool(words) and (words[0] in DATE_WORDS or words[-1] in DATE_WORDS) and "to" not in words
    is_index = bool(SAVED_INDEX.fullmatch(header)) and (is_first or bool(header))
    is_counter = bool(header) and bool(COUNTER.fullmatch("".join(words)))
    present = column[~pd.isna(column)]
    if len(present) == 0:
        return "it is empty"
    if column.dtype == object:
        sample = present[:: len(present) // 200 + 1]
        return "it holds dates" if sum(bool(DATE.fullmatch(text)) for text in sample) >= 0.8 * len(sample) else None
    if is_date and any(low <= present.min() and present.max() <= high for low, high in DATE_RANGES):
        return "it holds dates"
    if not (is_id or is_index or is_counter) or (present != np.round(present)).any():
        return None
    if is_id:
        return "it is an id"
    counts_up = len(present) > 2 and bool((present[1:] == present[:-1] + 1).all())
    is_unique = len(pd.unique(present)) == len(present)
    if (is_counter and counts_up) or (is_index and (is_unique if has_header else counts_up and present[0] in (0, 1))):
        return "it is a row number"
    return None
