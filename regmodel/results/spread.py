"""What a model keeps of its rows for its prediction intervals."""

from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np
from scipy import special

from regmodel.inference.forecast import Forecast
from regmodel.inference.satterthwaite import satterthwaite

if TYPE_CHECKING:  # predicting from a saved model must not wait for Pyomo and numba
    from regmodel.design.scaling import Design
    from regmodel.inference.dependence import Dependence
    from regmodel.model.fit import Fit

# Far ahead in a random walk, the variance is an extrapolation and not an estimate, so its freedom has a floor.
_LEAST_FREEDOM = 10


@dataclass(frozen=True)
class Spread:
    """A new row of weight w has the variance `variance` * (1 / w + 1 / total_weight + |(x - centre) @ whitener|^2).

    Without an intercept, 1 / total_weight is left out. Among dependent rows, three more variances are added, in the
    same unit: `shared`, for the effects of a new group and a new time; that of the lasting part of the error; and
    `calendar`, for the trend and the season of a row whose time is unknown. For a row among the fitted times, the
    lasting part and the intercept together have at most `fitted`. `times` counts those times.
    """

    variance: float
    freedom: int
    total_weight: float
    centre: tuple[float, ...]
    whitener: tuple[tuple[float, ...], ...]
    mean_weight: float
    shared: float = 0.0
    calendar: float = 0.0
    fitted: float = 0.0
    times: int = 0

    @classmethod
    def of(cls, design: "Design", fit: "Fit", rss: float, dependence: "Dependence") -> "Spread | None":
        """`rss` is that of the raw rows."""
        from regmodel.inference.covariance import ErrorModel  # here, so that a prediction does not wait for it

        sample, rows, columns = design.sample, design.rows, fit.columns
        whitener = design.whitener(columns) / design.norm[columns, None]
        freedom = design.freedom - whitener.shape[1]
        if freedom < 1:
            return None
        variance = rss / freedom
        if sample.whitening:
            variance = float(np.sum(fit.residuals(design) ** 2)) * design.y_norm**2 / freedom
        mean_weight = float(np.mean(sample.weights_of(rows)))
        errors = ErrorModel.of(sample)
        groups, timeline = dependence.count(sample, rows), dependence.timeline(sample)
        times = 0 if timeline is None else len(np.unique(timeline.values[rows]))
        parts = [(1 / mean_weight, freedom), (errors.group, groups - 1), (errors.shock, times - 1)]
        is_calendar = np.isin(columns, sample.calendar_columns)
        calendar_effect = fit.in_units(design)[0][is_calendar] @ sample.gather(rows, columns[is_calendar])
        total_weight = design.total_weight
        if sample.absorbed:
            # A row's leverage turns on the means of its levels, which are not saved. So each gets the average one.
            total_weight /= 1 + whitener.shape[1]
            whitener = whitener[:, :0]
        return cls(
            variance=variance,
            freedom=max(round(float(satterthwaite(parts))), 1),
            total_weight=total_weight,
            centre=tuple(design.mean[columns].tolist()),
            whitener=tuple(map(tuple, whitener.tolist())),
            mean_weight=mean_weight,
            shared=errors.group + errors.shock,
            calendar=float(calendar_effect.var()) / (variance or 1.0),
            fitted=rss / (design.n * mean_weight) / (variance or 1.0) if errors.lasting else 0.0,
            times=times,
        )

    def half_width(self, rows: "NewRows", level: float, has_intercept: bool, forecast: Forecast | None) -> Any:
        """Half the width of the prediction interval of each row."""
        centred = rows.matrix - self.centre
        of_intercept = has_intercept / self.total_weight
        parts = [(1 / rows.weights + self.shared + self.calendar * np.isnan(rows.ticks), self.freedom)]
        if forecast is not None:
            carried = forecast.carried(rows.ticks)
            centred = centred - carried[:, None] * forecast.of_columns
            lasting = forecast.variance - carried**2 * (forecast.variance - forecast.left)
            lasting += of_intercept * (1 - carried * forecast.of_one) ** 2
            lasting = np.where(rows.ticks <= forecast.last, np.minimum(lasting, self.fitted), lasting)
            # The variance of an error that has built up over h steps rests on about one in h of the times.
            one_step = forecast.variance * (1 - forecast.autocorrelation**2)
            parts.append((lasting, np.clip(self.times * one_step / lasting, _LEAST_FREEDOM, None)))
            of_intercept = 0.0
        leverage = np.sum((centred @ np.array(self.whitener)) ** 2, axis=1) if self.centre else 0.0
        total = sum(size for size, _ in parts) + of_intercept + leverage
        freedom = self.freedom if forecast is None else satterthwaite(parts)
        return special.stdtrit(freedom, (1 + level) / 2) * np.sqrt(self.variance * total + rows.unknown)


class NewRows(NamedTuple):
    """The model's columns of some rows, their weights, and their times in steps, with NaN where that is unknown.

    `unknown` is the variance that each row's missing values and absorbed effects leave, in the target's units.
    """

    matrix: np.ndarray
    weights: np.ndarray | float
    ticks: np.ndarray
    unknown: np.ndarray
