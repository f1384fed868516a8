"""Intervals: for coefficients, from rows that had no part in the choice; and for predictions."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy import special

from regmodel.design.sample import Sample
from regmodel.design.scaling import Design
from regmodel.losses.least_squares import solve_triangle

INTERCEPT = "(intercept)"
LEVEL = 0.95
# Where 1 - leverage is below this, a row is fitted exactly and has no residual of its own.
LEAST_SPARE = 1e-8


@dataclass(frozen=True)
class Estimate:
    """One coefficient refitted on the test rows. What they cannot estimate is None, and `reason` says why."""

    name: str
    coef: float | None = None
    std_error: float | None = None
    lower: float | None = None
    upper: float | None = None
    p_value: float | None = None
    reason: str | None = None


@dataclass(frozen=True)
class Confirmation:
    """Least squares on the unseen rows, with HC3 intervals. The intercept comes first."""

    n_rows: int
    estimates: tuple[Estimate, ...]


def confirm(sample: Sample, rows: np.ndarray, columns: np.ndarray) -> Confirmation:
    """As statsmodels' `fit(cov_type="HC3")`: the covariance is A diag(e^2 / (1 - h)^2) A', with A = pinv(X)."""
    names = [INTERCEPT, *(sample.columns[column] for column in columns)]
    if len(rows) <= len(names):
        reason = f"{len(rows)} rows are too few for {len(names)} coefficients"
        return Confirmation(len(rows), tuple(Estimate(name, reason=reason) for name in names))
    design = Design(sample.narrowed(rows, columns))
    every = np.arange(len(columns))
    block, whitener = design.scaled(every), design.whitener(every)
    basis, beta = block @ whitener, solve_triangle(design.triangle(every))
    root_weight = np.ones(len(rows)) if design.weights is None else np.sqrt(design.weights)
    residual = (design.y - block @ beta) * design.y_norm
    spare = 1 - root_weight**2 / design.total_weight - np.einsum("ij,ij->i", basis, basis)
    slopes = whitener @ basis.T / design.norm[:, None]
    influence = np.vstack([root_weight / design.total_weight - design.mean @ slopes, slopes])
    coefficients = np.array([design.y_mean - design.mean @ (beta * design.unit), *(beta * design.unit)])
    lone = spare < LEAST_SPARE
    errors = np.sqrt(influence[:, ~lone] ** 2 @ (residual[~lone] / spare[~lone]) ** 2)
    rests_on_one_row = (influence[:, lone] ** 2).sum(axis=1) > 1e-12 * (influence**2).sum(axis=1)
    # A coefficient is determined if the projection on the columns' row space leaves it as it is.
    unexplained = (
        np.eye(len(columns)) - design.gram @ whitener @ whitener.T if whitener.shape[1] < len(columns) else None
    )
    estimates = []
    for place, name in enumerate(names):
        if unexplained is not None:
            direction = every == place - 1 if place else design.mean / design.norm
            if np.linalg.norm(unexplained @ direction) > 1e-6 * np.linalg.norm(direction):
                constant = place and design.gram[place - 1, place - 1] == 0
                estimates.append(
                    Estimate(name, reason="constant on these rows" if constant else "collinear on these rows")
                )
                continue
        if rests_on_one_row[place]:
            estimates.append(Estimate(name, float(coefficients[place]), reason="it rests on a single row"))
        else:
            estimates.append(_estimate(name, float(coefficients[place]), float(errors[place])))
    return Confirmation(len(rows), tuple(estimates))


def _estimate(name: str, coef: float, error: float) -> Estimate:
    reach = float(special.ndtri((1 + LEVEL) / 2)) * error
    p_value = float(2 * special.ndtr(-abs(coef) / error)) if error else float(coef == 0)
    return Estimate(name, coef, error, coef - reach, coef + reach, p_value)


@dataclass(frozen=True)
class Spread:
    """A new row of weight 1 has the variance `variance` * (1 + 1 / total_weight + |(x - centre) @ whitener|^2)."""

    variance: float
    freedom: int
    total_weight: float
    centre: tuple[float, ...]
    whitener: tuple[tuple[float, ...], ...]

    @classmethod
    def of(cls, design: Design, columns: np.ndarray, rss: float) -> "Spread | None":
        whitener = design.whitener(columns) / design.norm[columns, None]
        freedom = design.n - whitener.shape[1] - 1
        if freedom < 1:
            return None
        centre, rows = tuple(design.mean[columns].tolist()), tuple(map(tuple, whitener.tolist()))
        return cls(rss / freedom, freedom, design.total_weight, centre, rows)

    def half_width(self, matrix: np.ndarray, level: float) -> Any:
        leverage = (
            (((matrix - self.centre) @ np.array(self.whitener)) ** 2).sum(axis=1)
            if self.centre
            else np.zeros(len(matrix))
        )
        return special.stdtrit(self.freedom, (1 + level) / 2) * np.sqrt(
            self.variance * (1 + 1 / self.total_weight + leverage)
        )
