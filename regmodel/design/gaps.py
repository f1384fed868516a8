"""Missing values: which rows they cost, and what to say of them."""

from collections.abc import Mapping
from dataclasses import replace

import numpy as np

from regmodel.design.table import Labels, Table
from regmodel.errors import RegmodelError

_MOST_NAMED = 8


def filled(table: Table, gaps: Mapping[str, np.ndarray]) -> Table:
    """A stand-in for the table, with each column's own values repeated in its gaps. Nothing may be fitted to it."""
    numbers, labels = table.numbers.copy(), dict(table.labels)
    for name, rows in gaps.items():
        if name in labels:
            labels[name] = Labels(labels[name].codes.copy(), labels[name].levels)
        values = labels[name].codes if name in labels else numbers[:, table.numeric_names.index(name)]
        values[rows] = np.resize(values[~rows], rows.sum())
    return replace(table, numbers=numbers, labels=labels)


def complete_rows(table: Table, gaps: Mapping[str, np.ndarray], missing: str) -> tuple[np.ndarray, list[str]]:
    """The rows with no gap, and a note on the others. The keys of `gaps` are titles, such as "column 'age'"."""
    counts = {title: int(rows.sum()) for title, rows in gaps.items() if rows.any()}
    keep = ~np.any(list(gaps.values()), axis=0)
    if not counts:
        return keep, []
    worst, *others = sorted(counts, key=lambda title: -counts[title])[:_MOST_NAMED]
    rest = "".join(f"; {title} has {counts[title]}" for title in others)
    rest += f"; {len(counts) - _MOST_NAMED} more columns have some" * (len(counts) > _MOST_NAMED)
    if missing == "drop" and keep.any():
        dropped = f"Dropped {np.sum(~keep)} of {len(keep)} rows with missing or infinite values"
        return keep, [f"{dropped}: {worst} has {counts[worst]}{rest}."]
    where = (
        f"{worst[0].upper()}{worst[1:]} has {counts[worst]} missing (NaN) or infinite value(s), the first in "
        f"{table.row_name(int(np.argmax(gaps[worst])))}{rest}"
    )
    if not keep.any():
        raise RegmodelError(f"No row is complete. {where}. Drop the columns with the most gaps, or fill them in.")
    raise RegmodelError(f"{where}. Fill them in, or drop those rows with missing='drop' (--missing drop).")
