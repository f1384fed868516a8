"""Recognise the columns that label rows rather than measure them: dates, ids and saved row numbers."""

import re
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import fields, is_dataclass
from enum import Enum

import numpy as np


class Role(Enum):
    """The value says why such a column is no predictor."""

    DATE = "it holds dates or times; to use them, add a column such as the days elapsed"
    ID = "it is an id; to use it, give it as groups (--groups) or the category dtype (--categorical)"
    NAME = "it has another value in nearly every row, like an id"
    ROW_NUMBER = "it is a row number"


_MONTH = r"(?:jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)[a-z]*\.?"
_DAY = r"\d\d?(?:st|nd|rd|th)?"
_TIME = r"\d\d?:\d\d(?::\d\d(?:[.,]\d+)?)?(?: ?[ap]m)?(?: ?(?:z|utc|[-+]\d\d(?::?\d\d)?))?"
_YEAR = r"(?:19|20)\d\d"
WEEKDAY = r"(?:mon|tue|wed|thu|fri|sat|sun)[a-z]*\.?,? "
DATE = re.compile(
    rf"(?:{WEEKDAY})?(?:\d{{4}}[-/.]\d\d?[-/.]\d\d?|\d\d?(?:[-/]|\. ?)\d\d?(?:[-/]|\. ?)(?:\d\d){{1,2}}"
    rf"|{_YEAR}[-/](?:0\d|1[0-2])|(?:0?[1-9]|1[0-2])[-/]{_YEAR}|{_YEAR}[-/ ]{_MONTH}(?:[-/ ]\d\d?)?"
    rf"|(?:{_DAY}\.?[-/ ]?)?{_MONTH}[-/ ]?(?:\d\d){{1,2}}|{_MONTH}[-/ ]{_DAY},?[-/ ]\d{{4}})(?:,?[ t:]{_TIME})?",
    re.IGNORECASE,
)
DATE_WORDS = {"date", "datetime", "timestamp", "datum", "fecha"}
# Spreadsheet serial numbers, YYYYMMDD, and seconds or finer since 1970.
DATE_RANGES = ((10_000, 80_000), (19_000_101, 21_001_231), (1e8, np.inf))
SAVED_INDEX = re.compile(r"|Unnamed: 0(\.\d+)*|\.\.\.1|__index_level_\d+__|level_0|rownames")
COUNTER = re.compile(
    r"(row|obs|observation|case|record|serial|sample|subject|patient|s|sl|sr)?(no|nr|num|number)?|index|idx|unnamed\d+"
)
#: Those that a table may have several rows of.
OWNER = (
    "subject|subj|patient|participant|person|respondent|customer|client|user|firm|company|household|hh|school|student"
    "|pupil|teacher|prof|professor|instructor|doctor|store|shop|site|cluster|family|employee|emp|worker|account|member"
    "|clinic|hospital|center|centre|animal|herd|litter|farm|village|player"
)
# Many words end in "id", so what comes before it must be known.
_ID = re.compile(rf"({OWNER}|pt|case|class|group|usubj)id|id(code|no|num)")
_ID_HINT = re.compile(rf"({OWNER})(no|nr|num|number|code|key)?|[cfpsu]id|id\d+")
#: As words these make a factor. As numbers they can only be codes.
PLACE = "state|country|county|province|district"
#: Groups or times that a fit needs before it uses them unasked. An id with fewer values is a factor.
FEWEST_FOUND = 7
# In a name such as balance_at_date, these make the date a mere qualifier.
_PREPOSITIONS = {"at", "on", "by", "per", "since", "until", "before", "after"}
WORD = re.compile(r"[A-Z]+(?![a-z])|[A-Z]?[a-z]+|[^\W_]+")
# Text is a date if this share of so many of its rows look like one. The others may be notes such as "unknown".
_SHARE_OF_DATES = 0.8
_SAMPLED_ROWS = 200


def numeric_roles(names: Sequence[str], numbers: np.ndarray) -> dict[str, Role]:
    """The role of each column of `numbers` that has one."""
    # A small fraction in the first row rules every role out, which spares a table of measurements all other tests.
    is_measured = (np.floor(numbers[0]) < numbers[0]) & (numbers[0] < DATE_RANGES[0][0])
    roles = ((names[j], role_of_numbers(names[j], numbers[:, j])) for j in np.flatnonzero(~is_measured).tolist())
    return {name: role for name, role in roles if role}


def role_of_numbers(name: str, values: np.ndarray) -> Role | None:
    """The role of a numeric column, on which its name and its values must agree.

    Counting up by one is not enough for a row number, since a year or a dose does that too.
    """
    words = _words(name)
    is_date = (words[0] in DATE_WORDS or words[-1] in DATE_WORDS) and "to" not in words
    is_date = is_date and (words[0] in DATE_WORDS or _PREPOSITIONS.isdisjoint(words[1:]))
    is_id = "".join(words).endswith("id") and (is_named_as_id(name) or hints_at_id(name))
    is_index = SAVED_INDEX.fullmatch(name)
    is_counter = COUNTER.fullmatch("".join(words))
    if not (is_date or is_id or is_index or is_counter):
        return None
    present = values[~np.isnan(values)]
    if len(present) == 0:
        return None
    if is_date and any(low <= present.min() and present.max() <= high for low, high in DATE_RANGES):
        return Role.DATE
    if (present != np.round(present)).any():
        return None
    if is_id:
        count = len(np.unique(present))
        return Role.ID if count == len(present) or (count > 2 and is_named_as_id(name)) else None
    if is_index:
        return Role.ROW_NUMBER if len(np.unique(present)) == len(present) else None
    return Role.ROW_NUMBER if is_counter and counts_up(present) else None


def is_named_as_id(name: str) -> bool:
    """A name such as ID1 is only a hint, since a gene or an item of a survey has it too."""
    words = _words(name)
    starts_with_id = words[0] == "id" and not "".join(words[1:]).isdecimal()
    return starts_with_id or words[-1] in ("id", "uuid") or bool(_ID.fullmatch("".join(words)))


def hints_at_id(name: str) -> bool:
    """Whether a name is one that ids have, and predictors too, such as "school", "employee_num" or "PID"."""
    return bool(_ID_HINT.fullmatch("".join(_words(name))))


def _words(name: str) -> list[str]:
    return [word.lower() for word in WORD.findall(name)] or [""]


def counts_up(values: np.ndarray) -> bool:
    return len(values) > 2 and bool((values[1:] == values[:-1] + 1).all())


def role_of_text(name: str, levels: Sequence[str], codes: np.ndarray) -> Role | None:
    """`codes` index `levels`, for the rows that have a value. Digits have the role that they would have as numbers."""
    if len(codes) == 0:
        return None
    if all(map(str.isdecimal, levels)):
        return role_of_numbers(name, np.array([float(level) for level in levels])[codes])
    sample = codes[:: len(codes) // _SAMPLED_ROWS + 1]
    dates = sum(bool(DATE.fullmatch(levels[code])) for code in sample)
    return Role.DATE if dates >= _SHARE_OF_DATES * len(sample) else None


def names_in(rules: object) -> set[str]:
    """Every name that the rules hold in their fields, at any depth."""
    if isinstance(rules, str):
        return {rules}
    if is_dataclass(rules):
        rules = [getattr(rules, field.name, None) for field in fields(rules)]
    if isinstance(rules, Mapping):
        rules = list(rules.items())
    return set().union(*map(names_in, rules)) if isinstance(rules, list | tuple | set | frozenset) else set()


def directions_of(rules: Iterable[object]) -> dict[str, int]:
    """See `Constraint.directions`. A rule need not subclass Constraint, so it may lack that method."""
    methods = (getattr(rule, "directions", None) for rule in rules)
    return {name: sign for method in methods if callable(method) for name, sign in method().items()}
