"""Coefficients with their intervals, as plain values. A saved model needs these, and none of the code that fits."""

from dataclasses import dataclass

INTERCEPT = "(intercept)"


@dataclass(frozen=True)
class Estimate:
    """One coefficient, with a robust interval. What the rows cannot estimate is None, and `reason` says why.

    `freedom` is the degrees of freedom of the t distribution behind the interval and the p-value.
    """

    name: str
    coef: float | None = None
    std_error: float | None = None
    lower: float | None = None
    upper: float | None = None
    p_value: float | None = None
    reason: str | None = None
    freedom: float | None = None


@dataclass(frozen=True)
class Confirmation:
    """The refit on the unseen rows, with robust intervals. The intercept, if any, comes first.

    `curve_estimates` tell each curve as its effect at a few round values. Rows that are not `apart` share groups or
    stretches of time with the fitting rows.
    """

    n_rows: int
    estimates: tuple[Estimate, ...]
    curve_estimates: tuple[Estimate, ...] = ()
    apart: bool = True
