"""What the residuals show to be amiss: a missing curve, heavy tails, or a skewed target."""

import math
import re
from collections.abc import Collection

import numpy as np

from regmodel.design.bins import Bins
from regmodel.design.curves import Curve
from regmodel.design.scaling import Design
from regmodel.design.terms import Numeric
from regmodel.errors import listing
from regmodel.model.fit import Fit
from regmodel.selection.relaxing import NOTABLE_COST
from regmodel.selection.setup import Setup

# These symptoms are looked for on about this many rows, at even steps. That is enough to show any that matters.
_MOST_ROWS = 5000
_MOST_NAMED = 4
# Skewness is 0 for a normal distribution and 2 for an exponential one. It takes this many rows to estimate.
_SKEWED = 1.5
_FEWEST_ROWS_FOR_SKEW = 30
# Kurtosis is 3 for a normal distribution, and 9 for a t distribution with 5 degrees of freedom.
_HEAVY_KURTOSIS = 8


def curvature_notes(setup: Setup, design: Design, fit: Fit, used: Collection[str], settled: set[str]) -> list[str]:
    """Advice to offer curves, where the residuals bend in a column that is not `settled`. The model reads `used`."""
    curved = settled | {term.source for term in setup.sample.terms if isinstance(term, Curve | Bins)}
    # A code for a missing value bends a straight line too, and has a caution of its own.
    coded = {code.column for code in setup.sample.suspect_codes}
    if curved.issuperset(setup.sample.table.numeric_names):
        return []
    rows = some_rows(design)
    bent = bent_columns(setup, design, fit.residuals(design, rows), design.scaled_y(rows))
    bent = [name for name in bent if name not in curved and name not in coded]
    if not bent:
        return []
    note = f"The residuals curve in {listing(bent, _MOST_NAMED)}, so the model misses part of the pattern. "
    unused = [name for name in bent[:_MOST_NAMED] if name not in used]
    if unused:
        note += f"The model does not use {listing(unused)}, where a curve would explain what a straight line cannot. "
    return [f"{note}Offer curves with transforms=['quadratic', 'spline'] (--transforms quadratic,spline)."]


def bent_columns(setup: Setup, design: Design, residual: np.ndarray, y: np.ndarray) -> list[str]:
    """The columns whose square explains a notable part of y, well beyond chance. The best comes first.

    `residual` is what a fit leaves of y. Both are scaled and weighted, and are of `some_rows` of the design.
    """
    names, columns = _numeric(setup)
    if not names or setup.design.y_is_constant:
        return []
    rows = some_rows(design)
    x = setup.sample.gather(rows, columns)
    x -= x.mean(axis=1, keepdims=True)
    x /= setup.design.norm[columns, None]
    # Each square, less what a constant and the column itself explain of it, and weighted as the residuals are.
    squares = x * x
    spread = np.maximum(squares.sum(axis=1, keepdims=True), 1e-300)
    squares -= spread / len(rows) + x * np.einsum("ij,ij->i", squares, x)[:, None] / spread
    squares *= np.sqrt(design.sample.weights_of(rows) / design.total_weight * design.n)
    squared_scores = (squares @ residual) ** 2
    # Of the square of a column with two values, only round-off is left.
    round_off = 1e-9 * spread[:, 0] ** 2 / len(rows) + 1e-300
    lengths = np.maximum(np.einsum("ij,ij->i", squares, squares), round_off)
    r2_gains = squared_scores / lengths / max(y @ y, 1e-300)
    labels = setup.dependence.labels(design.sample, rows)

    def is_beyond_chance(place: int) -> bool:
        """A score test whose variance comes from the rows' own products, so that no one row or group can pass it."""
        products = squares[place] * residual
        totals = products if labels is None else np.bincount(labels, products)
        # The best of p columns of noise has a squared z of about 2 ln p.
        return bool(squared_scores[place] > (2 * np.log(len(names)) + 9) * np.sum(totals**2))

    places = [place for place in (r2_gains >= NOTABLE_COST).nonzero()[0] if is_beyond_chance(place)]
    return [names[place] for place in sorted(places, key=lambda place: -r2_gains[place])]


def skew_notes(design: Design, fit: Fit) -> list[str]:
    """Advice to fit the log of a skewed target, if the residuals are skewed too and the log would halve the skew."""
    sample = design.sample
    rows = some_rows(design)
    y = sample.y[rows]
    if sample.target_function or len(y) < _FEWEST_ROWS_FOR_SKEW or sample.y.min() <= 0 or _skewness(y) < _SKEWED:
        return []
    if abs(_skewness(np.log(y))) > _skewness(y) / 2 or _skewness(fit.residuals(design, rows)) < _SKEWED / 2:
        return []
    name = sample.target if re.fullmatch(r"[^\W\d][\w.]*", sample.target) else f"`{sample.target}`"
    return [
        f"The target is skewed, with a few large values. Its log may fit better: formula={f'log({name}) ~ .'!r}. If "
        "its mean is what matters, as for a cost, use loss='gamma' (--loss gamma), which models that directly."
    ]


def has_heavy_tails(design: Design, fit: Fit) -> bool:
    """Whether a few rows hold much of the residual sum of squares."""
    squares = fit.residuals(design) ** 2
    return bool(np.mean(squares**2) > _HEAVY_KURTOSIS * np.mean(squares) ** 2)


def some_rows(design: Design) -> np.ndarray:
    return design.rows[:: math.ceil(design.n / _MOST_ROWS)]


def _numeric(setup: Setup) -> tuple[list[str], np.ndarray]:
    """The plain numeric candidates, and their columns."""
    places = [place for place, term in enumerate(setup.sample.terms) if isinstance(term, Numeric)]
    return [setup.sample.term_names[place] for place in places], setup.sample.term_start[places]


def _skewness(values: np.ndarray) -> float:
    return float(np.mean(((values - values.mean()) / (values.std() or 1.0)) ** 3))
