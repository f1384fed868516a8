"""Rows that are copies of one another, as a join or a careless paste leaves them."""

import numpy as np
import pandas as pd

from regmodel.design.sample import Sample

# Fewer copies than these hardly change a result, and are often chance.
_LEAST_SHARE = 0.05
_FEWEST = 10
# Pairs of equal rows are copies only if there are this many times as many as chance would give.
_BEYOND_CHANCE = 10
# About this many columns are tried as the one in which rows differ. Each costs a pass over the rows.
_MOST_TRIED = 20
# A column has few values if two rows tie in it with more than this chance.
_COMMON_TIE = 0.05
# The repeats are chance if more than this share of them differ from another row in such a column alone.
_CROWDED_SHARE = 0.25
# Rows of a wide table are compared in about this many of the columns that it has in reserve.
_MOST_OF_A_RESERVE = 1000
# An odd multiplier, 2^64 over the golden ratio, which gives each column's hashes an offset of their own.
_COLUMN_SALT = np.uint64(0x9E3779B97F4A7C15)


def copy_groups(sample: Sample) -> np.ndarray | None:
    """A number for each set of equal rows, or None if the copies are few or chance would explain them."""
    table, rows = sample.table, len(sample.y)
    columns = [sample.y, *table.numbers.T, *(labels.codes for labels in table.labels.values())]
    if table.reserve is not None:
        members = np.flatnonzero(table.reserve.is_member)
        columns += list(table.reserve.values(members[:: len(members) // _MOST_OF_A_RESERVE + 1]).T)
    columns += [values for values in (sample.offset, sample.trials) if values is not None]
    most_distinct = rows - max(_LEAST_SHARE * rows, _FEWEST)
    row_hashes = np.zeros(rows, np.uint64)
    for place, column in enumerate(columns):
        row_hashes += _hashed(column, place)
        # A few columns tell the rows of most tables apart, so look after 1, 2, 4, 8 and so on.
        is_power_of_two = (place + 1).bit_count() == 1
        if is_power_of_two and len(pd.unique(row_hashes)) > most_distinct:
            return None
    codes = np.asarray(pd.factorize(row_hashes)[0])
    if codes.max() + 1 > most_distinct or _are_chance(codes, row_hashes, columns):
        return None
    return codes


def _are_chance(codes: np.ndarray, row_hashes: np.ndarray, columns: list[np.ndarray]) -> bool:
    """Whether chance would explain the equal rows, which have equal `codes`.

    Where rows agree by chance, many more agree in all but one column. That column's own chance of a tie then says how
    many would agree in all. Repeats are chance too if many differ from another row only in a column of few values.
    """
    _, distinct_rows, counts = np.unique(codes, return_index=True, return_counts=True)
    equal_pairs = _pairs(codes)
    for place in range(0, len(columns), len(columns) // _MOST_TRIED + 1):
        tie = _chance_of_a_tie(columns[place][distinct_rows])
        other_columns = row_hashes - _hashed(columns[place], place)
        has_neighbour = pd.Series(other_columns[distinct_rows]).duplicated(keep=False).to_numpy()
        if tie > _COMMON_TIE and np.average(has_neighbour, weights=counts - 1) > _CROWDED_SHARE:
            return True
        # By chance, there are tie / (1 - tie) equal pairs for each pair that differs in this column alone.
        near_pairs = _pairs(other_columns) - equal_pairs
        if near_pairs * tie * _BEYOND_CHANCE > equal_pairs * (1 - tie):
            return True
    return False


def _chance_of_a_tie(values: np.ndarray) -> float:
    """The share of pairs of these values that are equal, and at least that on an even grid of their smallest step."""
    steps = np.diff(np.unique(values[np.isfinite(values)]))
    on_a_grid = steps.min() / (steps.sum() + steps.min()) if len(steps) else 0.0
    return float(max(_pairs(values) / max(len(values) * (len(values) - 1) / 2, 1), on_a_grid))


def _hashed(column: np.ndarray, place: int) -> np.ndarray:
    """A hash of each value that differs from column to column, so that a sum of them identifies a row."""
    hashes = pd.util.hash_array(column + 0.0)  # adding 0 turns -0.0 into 0.0
    return np.asarray(pd.util.hash_array(hashes + np.full(1, place, np.uint64) * _COLUMN_SALT))


def _pairs(values: np.ndarray) -> float:
    """How many pairs of these values are equal."""
    counts = np.bincount(pd.factorize(values, use_na_sentinel=False)[0]).astype(float)
    return float(counts @ (counts - 1) / 2)
