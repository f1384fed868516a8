"""The forecast of the error of rows that follow the fitted ones in time."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import TYPE_CHECKING

import numpy as np

from regmodel.families.link import Link

if TYPE_CHECKING:  # predicting from a saved model must not wait for numba
    from regmodel.design.scaling import Design

# Earlier rows than so many tell next to nothing more of the error at the last time.
_LATEST_ROWS = 5000
#: From the positions of some rows to what a fit's terms add up to on them.
Predict = Callable[[np.ndarray], np.ndarray]


@dataclass(frozen=True)
class Forecast:
    """What the fitted rows tell of the lasting part of the error at their `last` time, which is in steps.

    `error` is its expected value then. Its variance is `variance` before any row is seen, and `left` after them, in
    units of the noise. `of_one` and `of_columns` are what the same filter makes of a constant and of the centred
    columns: that much of an error in the coefficients the forecast takes back.
    """

    last: float
    autocorrelation: float
    error: float
    variance: float
    left: float
    of_one: float
    of_columns: tuple[float, ...]

    def carried(self, ticks: np.ndarray) -> np.ndarray:
        """The share of the error that is left at these times. It is 0 for a row that does not follow the last."""
        follows = ticks > self.last
        return np.where(follows, carried(self.autocorrelation, np.where(follows, ticks - self.last, 0)), 0.0)

    def at(self, ticks: np.ndarray, link: Link | None) -> np.ndarray:
        """What the forecast adds to the terms."""
        error = self.error * self.carried(ticks)
        return error if link is None else link.shift(error)


def carried(autocorrelation: float, steps: np.ndarray) -> np.ndarray:
    """The correlation of the lasting part of the error over these many steps."""
    size = np.exp(np.maximum(steps * np.log(abs(autocorrelation) + 1e-300), -100))
    return size if autocorrelation >= 0 else size * (-1.0) ** np.round(steps)


def forecast_errors(design: "Design", predict: Predict, rows: np.ndarray) -> np.ndarray | float:
    """What is expected of the errors of some rows of the design's sample, and so is added to their predictions.

    Absorbed effects are fitted to those very rows, so that a score of them measures only the fit within.
    """
    sample = design.sample
    if sample.absorbed is not None:
        return sample.absorbed_part(rows, sample.y[rows] - predict(rows))
    ticks = sample.layout.ticks
    if ticks is None or not len(rows) or ticks[rows].max() <= ticks[design.rows[-1]]:
        return 0.0
    forecast = forecast_of(design, rows[:0], predict)
    return 0.0 if forecast is None else forecast.at(ticks[rows], sample.family.link if sample.family else None)


def forecast_of(design: "Design", columns: np.ndarray, predict: Predict) -> Forecast | None:
    """Of a fit of these columns on the design's rows. None if no part of the error lasts.

    With k the covariance of each row's error with that at the last time, the forecast is k' inv(Cov) residuals.
    """
    from regmodel.inference.covariance import ErrorModel  # here, so that a prediction does not wait for it

    sample, rows = design.sample.working, design.rows[-_LATEST_ROWS:]
    errors, ticks = ErrorModel.of(sample), sample.layout.ticks
    if not errors.lasting or ticks is None:
        return None
    last = float(ticks[rows[-1]])
    centred = sample.gather(rows, columns) - design.mean[columns, None]
    covariance = errors.lasting * carried(errors.autocorrelation, last - ticks[rows])
    residuals = sample.y[rows] - predict(rows)
    values = errors.whiten(sample, rows, np.vstack([covariance, residuals, np.ones(len(rows)), centred]))
    known, error, of_one, *of_columns = (values @ values[0]).tolist()
    left = max(errors.lasting - known, 0.0)
    return Forecast(last, errors.autocorrelation, error, errors.lasting, left, of_one, tuple(of_columns))
