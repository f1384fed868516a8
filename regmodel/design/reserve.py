"""The columns of a wide table that wait, as they were given, until a model may need them.

The terms of a sample with a reserve are its *working set*: the columns that need more than their own numbers, such as
factors and those that a rule names, and the columns that have been drawn from the reserve.
"""

from dataclasses import dataclass, field, replace

import numpy as np


@dataclass(frozen=True, eq=False)
class Reserve:
    """`numbers` holds all the numeric columns of X, and is never copied. The table's rows are its `rows`.

    `is_member` marks the columns that can be drawn, and `drawn` lists the places of those that have been. With
    `imputes`, a drawn column takes missing values, and `incomplete` counts the members that have some. Where folds
    choose the model, `by_fold` has the places that each has drawn for itself, under the bytes of its training rows.
    """

    names: tuple[str, ...]
    numbers: np.ndarray
    rows: np.ndarray
    is_member: np.ndarray
    imputes: bool
    incomplete: int = 0
    drawn: tuple[int, ...] = ()
    by_fold: dict[bytes, tuple[int, ...]] = field(default_factory=dict)

    @property
    def is_waiting(self) -> np.ndarray:
        """Which columns are outside the working set."""
        is_waiting = self.is_member.copy()
        is_waiting[list(self.drawn)] = False
        return is_waiting

    @property
    def waiting(self) -> int:
        return int(self.is_member.sum()) - len(self.drawn)

    def names_of(self, places: tuple[int, ...] | list[int]) -> list[str]:
        return [self.names[place] for place in places]

    def has_waiting(self, name: str) -> bool:
        return name in self.names and bool(self.is_waiting[self.names.index(name)])

    def drawn_by_others(self, train: np.ndarray) -> list[str]:
        """The drawn columns that a fold must not use, since the rows that it is scored on helped to find them."""
        own = self.by_fold.get(train.tobytes(), self.drawn)
        return self.names_of(sorted(set(self.drawn).difference(own)))

    def values(self, places: np.ndarray) -> np.ndarray:
        """A copy of some columns, on the table's rows."""
        return np.asfortranarray(self.numbers[:, places][self.rows])

    def filled_values(self, places: np.ndarray, rows: np.ndarray) -> np.ndarray:
        """The same, with a column's mean on `rows` in the place of its missing values."""
        values = self.values(places)
        if not self.incomplete:
            return values
        is_missing = np.isnan(values)
        np.copyto(values, 0.0, where=is_missing)
        is_counted = np.bincount(rows, minlength=len(values)).astype(float)
        means = is_counted @ values / np.maximum(is_counted @ ~is_missing, 1)
        np.copyto(values, means, where=is_missing)
        return values

    def taking(self, keep: np.ndarray) -> "Reserve":
        return replace(self, rows=self.rows[keep])
