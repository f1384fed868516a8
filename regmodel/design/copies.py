"""Rows that are copies of one another, as a join or a careless paste leaves them."""

import numpy as np
import pandas as pd

from regmodel.design.sample import Sample

# Fewer copies than these hardly change a result, and are often chance.
_LEAST_SHARE, _FEWEST = 0.05, 10
_BEYOND_CHANCE, _MOST_TRIED, _COMMON, _MOSTLY = 10, 20, 0.05, 0.25
_ODD = np.uint64(0x9E3779B97F4A7C15)


def copy_groups(sample: Sample) -> np.ndarray | None:
    """A number for each set of equal rows, or None if chance would explain them.

    Where rows agree by chance, many more agree in all but one column. That column's own chance of a tie then says how
    many would agree in all. Repeats are chance too if many differ from another row only in a column of few values.
    """
    table, rows = sample.table, len(sample.y)
    columns = [sample.y, *table.numbers.T, *(labels.codes for labels in table.labels.values())]
    total, most_distinct = np.zeros(rows, np.uint64), rows - max(_LEAST_SHARE * rows, _FEWEST)
    for place, column in enumerate(columns):
        total += _hashed(column, place)
        if not place & (place + 1) and len(pd.unique(total)) > most_distinct:
            return None
    codes = pd.factorize(total)[0]
    if codes.max() + 1 > most_distinct:
        return None
    (_, first, counts), pairs = np.unique(codes, return_index=True, return_counts=True), _pairs(codes)
    for place in range(0, len(columns), len(columns) // _MOST_TRIED + 1):
        tie, others = _chance_of_a_tie(columns[place][first]), total - _hashed(columns[place], place)
        has_neighbour = pd.Series(others[first]).duplicated(keep=False).to_numpy()
        is_crowded = tie > _COMMON and np.average(has_neighbour, weights=counts - 1) > _MOSTLY
        if is_crowded or (_pairs(others) - pairs) * tie * _BEYOND_CHANCE > pairs * (1 - tie):
            return None
    return np.asarray(codes)


def _chance_of_a_tie(values: np.ndarray) -> float:
    """As among these values, and at least as on an even grid of their smallest step."""
    steps = np.diff(np.unique(values[np.isfinite(values)]))
    on_a_grid = steps.min() / (steps.sum() + steps.min()) if len(steps) else 0.0
    return float(max(_pairs(values) / max(len(values) * (len(values) - 1) / 2, 1), on_a_grid))


def _hashed(column: np.ndarray, place: int) -> np.ndarray:
    return np.asarray(pd.util.hash_array(pd.util.hash_array(column + 0.0) + np.full(1, place, np.uint64) * _ODD))


def _pairs(values: np.ndarray) -> float:
    counts = np.bincount(pd.factorize(values, use_na_sentinel=False)[0]).astype(float)
    return float(counts @ (counts - 1) / 2)
