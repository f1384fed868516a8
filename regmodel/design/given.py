"""A table, and all that a call says of its rows."""

from typing import Any, NamedTuple

import numpy as np

from regmodel.design.frames import as_frame, as_series

#: The arguments that give a number for each row, or the name of a column of them.
ROW_NUMBERS = ("offset", "exposure", "trials", "frequency")


class Given(NamedTuple):
    """The arguments of a fit that are data, as the user gave them. `HolisticRegressor.fit` says what each means."""

    X: Any
    y: Any = None
    sample_weight: Any = None
    groups: Any = None
    time: Any = None
    offset: Any = None
    absorb: Any = None
    test: Any = None
    test_from: Any = None
    exposure: Any = None
    trials: Any = None
    frequency: Any = None

    def taking(self, keep: np.ndarray) -> "Given":
        """The same on the rows that a mask keeps, with X as a DataFrame. A name stays as it is."""
        frame = as_frame(self.X)
        by_row = {name: getattr(self, name) for name in ("y", "sample_weight", "groups", "time", "test", *ROW_NUMBERS)}
        if self.time is True:  # the rows that are kept must not close ranks
            by_row["time"] = np.arange(1.0, len(frame) + 1)
        taken = {
            name: as_series(values, name, len(frame), self.X)[keep]
            for name, values in by_row.items()
            if values is not None and not np.isscalar(values)
        }
        return self._replace(X=frame[keep], **taken)

    def as_typed(self) -> dict[str, str]:
        """Each argument after the weights that was given, as code would write it. An array is written as its name."""
        written = {}
        for name, value in list(self._asdict().items())[3:]:
            if isinstance(value, str | int | float) or (name == "absorb" and value is not None):
                written[name] = repr(value)
            elif value is not None:
                written[name] = repr(str(value)) if name == "test_from" else name
        return written
