"""Where each row lies among the others: its group and its time."""

from dataclasses import dataclass, replace

import numpy as np

from regmodel.design.calendar import Clock


@dataclass(frozen=True, eq=False)
class Layout:
    """A sample carries this with its rows, for `inference/` to read. All other code asks the `Dependence`.

    `groups` numbers each row's group. Rows in time are sorted by it, and `ticks` has their times in steps of the
    `clock`. Each name is that of the column that gave the values: "" if none did, as for an array, and None if there
    are no such values. `is_doubted` says that the rows depend on one another in some way that the fit cannot allow for.
    """

    groups: np.ndarray | None = None
    group_name: str | None = None
    ticks: np.ndarray | None = None
    time_name: str | None = None
    clock: Clock | None = None
    is_doubted: bool = False

    def taking(self, rows: np.ndarray) -> "Layout":
        groups = None if self.groups is None else self.groups[rows]
        ticks = None if self.ticks is None else self.ticks[rows]
        return replace(self, groups=groups, ticks=ticks)

    def group_labels(self, rows: np.ndarray) -> np.ndarray:
        """The group of each of these rows, numbered from 0 with no number skipped."""
        assert self.groups is not None
        codes = self.groups.take(rows)
        return np.asarray((np.cumsum(np.bincount(codes) > 0) - 1).take(codes))

    def time_labels(self, rows: np.ndarray) -> np.ndarray:
        """The place of each of these sorted rows' times among their different times."""
        assert self.ticks is not None
        return np.cumsum(np.diff(self.ticks[rows], prepend=-np.inf) > 0) - 1
