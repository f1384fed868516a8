"""What the residuals show to be amiss: a wild cell, a missing curve, or a skewed target."""

import re
from itertools import islice

import numpy as np

from regmodel.design.curves import Curve
from regmodel.design.scaling import Design
from regmodel.design.terms import Numeric
from regmodel.errors import listing
from regmodel.losses.fit import Fit
from regmodel.selection.relaxing import NOTABLE_COST
from regmodel.selection.setup import Setup

_MOST_ROWS, _MOST_WILD_COLUMNS, _FEWEST_VALUES = 5000, 10, 10
# A wild cell holds this share of its column's variance, and moves its own fitted value by this many standard errors.
_WILD_SHARE, _WILD_PULL = 0.15, 2.0
_SKEWED, _HEAVY_KURTOSIS = 1.5, 8


def wild_cell_notes(setup: Setup, design: Design, fit: Fit) -> list[str]:
    """Cells further from the rest of their column than its whole range, which decide that column's slope."""
    whole, (names, columns), rows = setup.design, _numeric(setup), design.rows
    table = whole.sample.table
    ends = table.extremes[:, [table.position(name) for name in names]]
    reach = whole.norm[columns] * np.sqrt(_WILD_SHARE * whole.n / whole.total_weight)
    suspects = (~(np.abs(ends - whole.mean[columns]).max(axis=0) < reach)).nonzero()[0]  # a gap makes an end NaN
    cells = ((names[place], whole.sample.matrix[rows, columns[place]]) for place in suspects)
    lone = ((name, values, row) for name, values in cells if (row := _lone_extreme(values)) is not None)
    by_row: dict[int, list[tuple[str, np.ndarray]]] = {}
    for name, values, row in islice(lone, _MOST_WILD_COLUMNS):
        if _pull(design, fit, whole.sample.whitened.matrix[rows, whole.sample.column_position[name]], row) > _WILD_PULL:
            by_row.setdefault(row, []).append((name, values))
    notes = []
    for row, ((name, values), *more) in islice(by_row.items(), 3):
        others, also = np.delete(values, row), f" It is as far out in {listing(dict(more), 4)}." * bool(more)
        notes.append(
            f"Check {table.row_name(rows[row])}: its {name!r} is {values[row]:g}, and all others lie from "
            f"{others.min():g} to {others.max():g}. That one cell has a large say in the column's slope.{also}"
        )
    return notes


def curvature_notes(setup: Setup, design: Design, fit: Fit) -> list[str]:
    """Columns whose centred square explains a notable part of what is left, well beyond luck."""
    curved = {term.source for term in setup.sample.terms if isinstance(term, Curve)}
    names, columns = _numeric(setup)
    rows = design.rows[:: -(-design.n // _MOST_ROWS)]
    if not names or setup.design.y_is_constant:
        return []
    x = setup.sample.gather(rows, columns)
    x -= x.mean(axis=1, keepdims=True)
    x /= setup.design.norm[columns, None]
    squares = x * x
    spread = np.maximum(squares.sum(axis=1, keepdims=True), 1e-300)
    squares -= spread / len(rows) + x * np.einsum("ij,ij->i", squares, x)[:, None] / spread
    squares *= np.sqrt(design.sample.weights_of(rows) / design.total_weight * design.n)
    residual, y = fit.residuals(design, rows), design.scaled_y(rows)
    along, length = (squares @ residual) ** 2, np.einsum("ij,ij->i", squares, squares)
    gains = along / np.maximum(length, 1e-9 * spread[:, 0] ** 2 / len(rows) + 1e-300) / max(y @ y, 1e-300)
    # Scaled by the rows' own products, so that no single row or group can pass the test.
    labels = np.arange(len(rows)) if design.sample.groups is None else design.sample.groups[rows]
    suspects = [
        place
        for place in (gains >= NOTABLE_COST).nonzero()[0]
        if along[place] > (2 * np.log(len(names)) + 9) * np.sum(np.bincount(labels, squares[place] * residual) ** 2)
        and names[place] not in curved
    ]
    if not (bent := [names[place] for place in sorted(suspects, key=lambda place: -gains[place])]):
        return []
    return [
        f"The residuals curve in {listing(bent, 4)}, so the model misses part of the pattern. Offer curves with "
        "transforms=['quadratic', 'spline'] (--transforms quadratic,spline)."
    ]


def skew_notes(design: Design, fit: Fit) -> list[str]:
    sample, rows = design.sample, design.rows[:: -(-design.n // _MOST_ROWS)]
    y = sample.y[rows]
    if sample.target_function or len(y) < 30 or sample.y.min() <= 0 or _skewness(y) < _SKEWED:
        return []
    if abs(_skewness(np.log(y))) > _skewness(y) / 2 or _skewness(fit.residuals(design, rows)) < _SKEWED / 2:
        return []
    name = sample.target if re.fullmatch(r"[^\W\d][\w.]*", sample.target) else f"`{sample.target}`"
    return [f"The target is skewed, with a few large values. Its log may fit better: formula={f'log({name}) ~ .'!r}."]


def has_heavy_tails(design: Design, fit: Fit) -> bool:
    """Whether a few rows hold much of the residual sum of squares."""
    squares = fit.residuals(design) ** 2
    return bool(np.mean(squares**2) > _HEAVY_KURTOSIS * np.mean(squares) ** 2)


def _numeric(setup: Setup) -> tuple[list[str], np.ndarray]:
    """The plain numeric candidates, and their columns."""
    places = [place for place, term in enumerate(setup.sample.terms) if isinstance(term, Numeric)]
    return [setup.sample.term_names[place] for place in places], setup.sample.term_start[places]


def _lone_extreme(values: np.ndarray) -> int | None:
    if len(values) <= _FEWEST_VALUES:
        return None
    least, second, last_but_one, most = np.partition(values, [0, 1, -2, -1])[[0, 1, -2, -1]]
    is_high, is_low = most - last_but_one > last_but_one - least, second - least > most - second
    if not (is_high or is_low) or len(np.unique(values)) <= _FEWEST_VALUES:
        return None
    return int(values.argmax() if is_high else values.argmin())


def _pull(design: Design, fit: Fit, values: np.ndarray, row: int) -> float:
    """DFFITS of the row, in least squares on the model's columns and this one."""
    columns, root = fit.columns, np.sqrt(design.shares)
    basis = np.column_stack([root * design.has_intercept, design.scaled(columns) @ design.whitener(columns)])
    extra = root * values - basis @ (root * values @ basis)
    if np.linalg.norm(extra) > 1e-8 * np.linalg.norm(root * values):
        basis = np.column_stack([basis, extra / np.linalg.norm(extra)])
    residual, leverage = design.y - basis @ (design.y @ basis), min(basis[row] @ basis[row], 1 - 1e-12)
    deviation = max(float(np.linalg.norm(residual)) / np.sqrt(max(design.n - basis.shape[1], 1)), 1e-6)
    return float(abs(residual[row]) * np.sqrt(leverage) / (deviation * (1 - leverage)))


def _skewness(values: np.ndarray) -> float:
    return float(np.mean(((values - values.mean()) / (values.std() or 1.0)) ** 3))
