"""Steps and products in the treatment, which its fit cannot find: a cut-off in age, or a product with no main effect.

The target has no say here, so a false find costs only a degree of freedom.
"""

from typing import NamedTuple

import numpy as np
import pandas as pd
from scipy import linalg

# The screen takes about so many rows, and on a table of more columns than this, only those of the treatment's fit.
_MOST_ROWS = 20_000
_MOST_COLUMNS = 500
_MOST_FINDS = 5
# A step leaves this many rows on either side.
_FEWEST_ROWS = 10


class Leftovers(NamedTuple):
    """Each step is a column and the value above which it rises. Each product is of two columns."""

    steps: list[tuple[str, float]]
    products: list[tuple[str, str]]


def leftovers(residuals: pd.Series, terms: pd.DataFrame, numbers: pd.DataFrame, stepped: list[str]) -> Leftovers:
    """What explains the `residuals` of a fit of the treatment on `terms`, one find at a time.

    `numbers` has the numeric candidates on the same rows. A step is looked for in those that are `stepped`.
    """
    rows = np.random.default_rng(0).permutation(len(residuals))[:_MOST_ROWS]
    left = residuals.to_numpy()[rows]
    numbers = (numbers if numbers.shape[1] <= _MOST_COLUMNS else numbers.filter(stepped)).iloc[rows]
    numbers = numbers.loc[:, numbers.max() > numbers.min()]
    numbers = numbers.where(numbers.notna(), numbers.median(), axis=1)
    sides = _standardised(numbers)
    fitted = _standardised(terms.iloc[rows]).fillna(0).assign(**{"": 1.0}).to_numpy()
    found = Leftovers([], [])
    for _ in range(_MOST_FINDS):
        basis = linalg.orth(fitted)
        left = left - basis @ (left @ basis)
        steps = {name: _best_step(numbers[name].to_numpy(), left, basis) for name in numbers.filter(stepped)}
        name = max(steps, key=lambda name: steps[name][0], default="")
        of_step, cut = steps.get(name, (0.0, 0.0))
        of_product, pair = _best_product(sides, left)
        if max(of_step, of_product) <= 0:
            break
        if of_step > of_product:
            found.steps.append((name, cut))
            fitted = np.column_stack([fitted, numbers[name] > cut])
        else:
            found.products.append(pair)
            fitted = np.column_stack([fitted, sides[pair[0]] * sides[pair[1]]])
    return found


def _standardised(columns: pd.DataFrame) -> pd.DataFrame:
    columns = columns - columns.mean()
    return columns / columns.abs().max()


def _beyond_chance(squared_t: float, tries: int) -> float:
    """The best of many tries on noise has a squared t of about 2 ln(tries)."""
    return squared_t - 2 * np.log(tries) - 4


def _best_step(values: np.ndarray, residuals: np.ndarray, basis: np.ndarray) -> tuple[float, float]:
    """How far the best cut is beyond chance, and the cut. Running sums give the gain of every cut at once."""
    order = np.argsort(values)
    below = np.arange(1, len(values) + 1)
    lengths = below - np.sum(np.cumsum(basis[order], axis=0) ** 2, axis=1)  # of what the basis leaves of each dummy
    is_cut = np.append(np.diff(values[order]) > 0, False) & (lengths > 1e-6)
    is_cut &= np.minimum(below, len(values) - below) >= _FEWEST_ROWS
    if not is_cut.any() or not residuals.any():
        return 0.0, 0.0
    # The rows on the shorter side of a cut decide its gain, and may vary more than the others.
    squares = np.cumsum(residuals[order] ** 2)
    above = len(values) - below
    on_the_shorter_side = np.where(below < above, squares, squares[-1] - squares) / np.maximum(
        np.minimum(below, above), 1
    )
    variances = np.maximum(on_the_shorter_side, squares[-1] / len(values))
    squared_t = np.cumsum(residuals[order])[is_cut] ** 2 / (lengths * variances)[is_cut]
    return _beyond_chance(squared_t.max(), len(squared_t)), float(values[order][is_cut][squared_t.argmax()])


def _best_product(sides: pd.DataFrame, residuals: np.ndarray) -> tuple[float, tuple[str, str]]:
    """How far the best product is beyond chance, by a robust score test, and its two columns."""
    count = sides.shape[1]
    if count < 2:
        return 0.0, ("", "")
    values = sides.to_numpy()
    weighted = values * residuals[:, None]
    squared_t = np.triu((weighted.T @ values) ** 2 / ((weighted**2).T @ values**2 + 1e-300), 1)
    first, second = np.unravel_index(squared_t.argmax(), squared_t.shape)
    return _beyond_chance(squared_t.max(), count * (count - 1) // 2), (sides.columns[first], sides.columns[second])
