"""The rows that a score is fitted to, and the table that each set of items makes of them."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cache

import numpy as np

from regmodel.scorecards.risk.newton import TOLERANCE, Tables

# The numbers in one stack of tables, which keeps its work within the processor's cache.
_STACK = 2**16
# With more patterns of answers than this, counting them takes longer than it saves.
_MOST_PATTERNS = 1024


@dataclass(frozen=True, eq=False)
class Rows:
    """`values` is by item and row. In each row, `events` of the `trials` had the outcome.

    Unless all items are yes/no, they are centred and divided by their `scale`.
    """

    values: np.ndarray
    events: np.ndarray
    trials: np.ndarray
    scale: np.ndarray
    is_yes_no: bool

    @classmethod
    def of(cls, values: np.ndarray, events: np.ndarray, trials: np.ndarray) -> "Rows":
        """Rows that agree in every item become one."""
        is_yes_no = bool(((values == 0) | (values == 1)).all())
        first, place = _distinct_rows(np.packbits(values > 0, axis=0) if is_yes_no else values)
        values = np.ascontiguousarray(values[:, first], dtype=float)
        scale = np.ones(len(values))
        if not is_yes_no:
            centre, scale = np.transpose([centre_and_scale(item) for item in values])
            values = (values - centre[:, None]) / scale[:, None]
        return cls(values, np.bincount(place, events), np.bincount(place, trials), scale, is_yes_no)

    def only(self, items: np.ndarray) -> "Rows":
        """The same rows, merged as far as these items allow. The other items keep their places, and are of no use."""
        first, place = _distinct_rows(self.values[items])
        values = np.ascontiguousarray(self.values[:, first])
        events = np.bincount(place, self.events)
        return Rows(values, events, np.bincount(place, self.trials), self.scale, self.is_yes_no)

    @property
    def tolerance(self) -> float:
        """Losses that differ by less than this are equal."""
        return TOLERANCE * float(self.trials.sum())

    def table(self, items: np.ndarray) -> Tables:
        """The table of one set of items."""
        if not self.has_few_patterns(len(items)):
            return self._by_row(items[None])
        pattern = self._pattern(items)
        events, trials = (np.bincount(pattern, counts, 2 ** len(items)) for counts in (self.events, self.trials))
        return Tables(_patterns(len(items))[None], events[None], trials[None])

    def tables(self, held: np.ndarray, added: np.ndarray) -> Iterator[Tables]:
        """In stacks, the table of the `held` items with each row of `added`, which has one item or two."""
        size = len(held) + added.shape[1]
        if not self.has_few_patterns(size):
            for part in stacks(len(added), (size + 1) * len(self.trials)):
                yield self._by_row(joined(held, added[part]))
            return
        events, trials = self._counts(held, added)
        columns = _patterns(size)
        for part in stacks(len(added), columns.size):
            yield Tables(np.broadcast_to(columns, (len(events[part]), *columns.shape)), events[part], trials[part])

    def has_few_patterns(self, size: int) -> bool:
        """Whether a table with a row for each pattern of answers is the smaller one."""
        return self.is_yes_no and 2**size <= min(len(self.trials), _MOST_PATTERNS)

    def _by_row(self, sets: np.ndarray) -> Tables:
        shape = (len(sets), len(self.trials))
        columns = np.ones((len(sets), sets.shape[1] + 1, len(self.trials)))
        columns[:, 1:] = self.values[sets]
        return Tables(columns, np.broadcast_to(self.events, shape), np.broadcast_to(self.trials, shape))

    def _pattern(self, items: np.ndarray) -> np.ndarray:
        """Each row's answers as the bits of a number, with the first item's the lowest."""
        return np.asarray(2.0 ** np.arange(len(items)) @ self.values[items]).astype(np.intp)

    def _counts(self, held: np.ndarray, added: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The events and the trials, by set and pattern. Products of matrices count them for all the sets at once."""
        items, place = np.unique(added, return_inverse=True)
        place = place.reshape(added.shape)
        values = self.values[items]
        pattern = self._pattern(held)
        weights = np.array([self.events, self.trials])
        counts = np.zeros((2, len(added), 2 ** added.shape[1], 2 ** len(held)))
        for code in range(2 ** len(held)):
            rows = np.flatnonzero(pattern == code)
            counts[..., code] = _by_answers(values.take(rows, axis=1), weights.take(rows, axis=1), place)
        events, trials = np.maximum(counts, 0).reshape(2, len(added), 2 ** (len(held) + added.shape[1]))
        return np.minimum(events, trials), trials  # round-off in the differences must leave possible counts


def centre_and_scale(values: np.ndarray) -> tuple[float, float]:
    """The median, and the median distance from it of the other values. No outlier sways them."""
    centre = float(np.median(values))
    distances = np.abs(values[values != centre] - centre)
    return centre, float(np.median(distances)) if len(distances) else 1.0


def _by_answers(values: np.ndarray, weights: np.ndarray, added: np.ndarray) -> np.ndarray:
    """Each line of weights summed over the rows, for each row of `added` and each pattern of its answers."""
    total = weights.sum(axis=1, keepdims=True)
    yes = weights @ values.T
    first = yes[:, added[:, 0]]
    if added.shape[1] == 1:
        return np.stack([total - first, first], axis=-1)
    second = yes[:, added[:, 1]]
    both = ((values * weights[:, None]) @ values.T)[:, added[:, 0], added[:, 1]]
    return np.stack([total - first - second + both, first - both, second - both, both], axis=-1)


@cache
def _patterns(size: int) -> np.ndarray:
    """The intercept's column and those of `size` items, with a row for each pattern of answers."""
    answers = (np.arange(2**size) >> np.arange(size)[:, None]) & 1
    return np.vstack([np.ones(2**size), answers])


def _distinct_rows(values: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The first row of each kind, and each row's kind."""
    if not len(values):
        return np.zeros(1, int), np.zeros(values.shape[1], int)
    by_row = np.ascontiguousarray(values.T)
    as_bytes = by_row.view(f"V{by_row[0].nbytes}").ravel()
    _, first, place = np.unique(as_bytes, return_index=True, return_inverse=True)
    return first, place


def joined(held: np.ndarray, added: np.ndarray) -> np.ndarray:
    """Each row of `added`, with `held` in front of it."""
    return np.hstack([np.broadcast_to(held, (len(added), len(held))), added])


def stacks(count: int, numbers_in_each: int) -> Iterator[slice]:
    """Runs of tables that are small enough to fit together."""
    length = max(_STACK // numbers_in_each, 1)
    return (slice(start, start + length) for start in range(0, count, length))
