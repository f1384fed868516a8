"""What goes into reading a file, and what comes out."""

from dataclasses import dataclass

import numpy as np
import pandas as pd

NO_ROWS = "The file has a header but no rows of data. If its one row is data, give --no-header."


@dataclass(frozen=True)
class LoadedTable:
    """Numbers and text in a frame whose index counts the data rows from 1.

    `notes` say what was skipped or assumed. `row_number` names the first column if it has no name of its own and only
    numbers the rows. `copies` holds the columns that were asked for as the file has them, as text.
    """

    frame: pd.DataFrame
    notes: tuple[str, ...]
    row_number: str | None
    copies: pd.DataFrame


@dataclass(frozen=True)
class RawTable:
    """Columns as a library read them: numeric arrays, or object arrays of text and numbers. A name may be empty.

    `decimal_marks` are those that the file was seen to use in its numeric arrays. `is_typed` says that the format
    stores each column's type, and `factors` are the positions of the columns that it stores as levels.
    """

    names: list[str]
    columns: list[np.ndarray]
    notes: list[str]
    decimal_marks: frozenset[str] = frozenset()
    is_typed: bool = False
    factors: frozenset[int] = frozenset()
