"""The report's plots, one function each. They show the first model of a fitted estimator.

Each draws on `ax`, or on a new pyplot figure if there is none, and returns the axis.
"""

from collections.abc import Callable
from typing import Any, NamedTuple

from matplotlib.axes import Axes
from sklearn.utils.validation import check_is_fitted

from regmodel.diagnostics.amount_data import amount_data
from regmodel.diagnostics.choice_data import fold_data, path_data
from regmodel.diagnostics.class_data import class_data
from regmodel.diagnostics.coefficient_data import coefficient_data
from regmodel.diagnostics.effect_data import curve_data
from regmodel.diagnostics.residual_data import residual_data
from regmodel.errors import RegmodelError, listing
from regmodel.estimators.base import HolisticEstimator
from regmodel.report import charts, charts_amounts, charts_classes, charts_effects, charts_residuals
from regmodel.report.charts_style import fitting_height
from regmodel.selection.job import Job
from regmodel.selection.result import FitResult

__all__ = [
    "plot_calibration",
    "plot_coefficients",
    "plot_curve",
    "plot_deciles",
    "plot_fold_frequency",
    "plot_leverage",
    "plot_lift",
    "plot_qq",
    "plot_residuals",
    "plot_roc",
    "plot_term_entry",
    "plot_time",
    "plot_validation",
]


def plot_validation(fit: HolisticEstimator, ax: Axes | None = None) -> Axes:
    """The score that chose the size: the evidence, or else validation R² with a band of one standard error.

    Parameters
    ----------
    fit : HolisticRegressor or HolisticClassifier
        A fitted estimator.
    ax : matplotlib.axes.Axes, optional
        The axis to draw on and return. By default, that of a new pyplot figure.
    """
    return _plot(ax, path_data(_fitted(fit).result), charts.draw_validation)


def plot_term_entry(fit: HolisticEstimator, ax: Axes | None = None) -> Axes:
    """Which terms the model of each size holds.

    Parameters
    ----------
    fit : HolisticRegressor or HolisticClassifier
        A fitted estimator.
    ax : matplotlib.axes.Axes, optional
        The axis to draw on and return. By default, that of a new pyplot figure.
    """
    return _plot(ax, path_data(_fitted(fit).result), charts.draw_term_entry)


def plot_fold_frequency(fit: HolisticEstimator, ax: Axes | None = None) -> Axes:
    """How often each term was chosen: in the folds, or on the subsamples once `stability` has been called.

    Parameters
    ----------
    fit : HolisticRegressor or HolisticClassifier
        A fitted estimator.
    ax : matplotlib.axes.Axes, optional
        The axis to draw on and return. By default, that of a new pyplot figure.
    """
    return _plot(ax, fold_data(_fitted(fit).result), charts.draw_fold_frequency)


def plot_coefficients(fit: HolisticEstimator, ax: Axes | None = None) -> Axes:
    """Coefficients times sd(column) / sd(y), with 95% intervals: from the test rows, if there are any.

    Parameters
    ----------
    fit : HolisticRegressor or HolisticClassifier
        A fitted estimator.
    ax : matplotlib.axes.Axes, optional
        The axis to draw on and return. By default, that of a new pyplot figure.
    """
    return _plot(ax, coefficient_data(*_fitted(fit)), charts.draw_coefficients)


def plot_curve(fit: HolisticEstimator, term: str, ax: Axes | None = None) -> Axes:
    """The effect of a quadratic or a spline, around its average, with a 95% band.

    Parameters
    ----------
    fit : HolisticRegressor or HolisticClassifier
        A fitted estimator.
    term : str
        The curve's name, or that of its column.
    ax : matplotlib.axes.Axes, optional
        The axis to draw on and return. By default, that of a new pyplot figure.
    """
    result, job = _fitted(fit)
    curve = curve_data(result, job, term)
    if curve is None:
        raise RegmodelError(f"The model has no curve in {term!r}. Its terms are {listing(result.models[0].terms)}.")
    return _plot(ax, curve, charts_effects.draw_effect)


def plot_residuals(fit: HolisticEstimator, ax: Axes | None = None) -> Axes:
    """Residuals against fitted values.

    Parameters
    ----------
    fit : HolisticRegressor or HolisticClassifier
        A fitted estimator.
    ax : matplotlib.axes.Axes, optional
        The axis to draw on and return. By default, that of a new pyplot figure.
    """
    return _plot(ax, residual_data(*_fitted(fit)), charts_residuals.draw_residuals)


def plot_qq(fit: HolisticEstimator, ax: Axes | None = None) -> Axes:
    """Standardised residuals against the normal distribution's quantiles.

    Parameters
    ----------
    fit : HolisticRegressor or HolisticClassifier
        A fitted estimator.
    ax : matplotlib.axes.Axes, optional
        The axis to draw on and return. By default, that of a new pyplot figure.
    """
    return _plot(ax, residual_data(*_fitted(fit)), charts_residuals.draw_qq)


def plot_leverage(fit: HolisticEstimator, ax: Axes | None = None) -> Axes:
    """Standardised residuals against leverage, with the contour of a Cook's distance of 0.5.

    Parameters
    ----------
    fit : HolisticRegressor or HolisticClassifier
        A fitted estimator.
    ax : matplotlib.axes.Axes, optional
        The axis to draw on and return. By default, that of a new pyplot figure.
    """
    return _plot(ax, residual_data(*_fitted(fit)), charts_residuals.draw_leverage)


def plot_time(fit: HolisticEstimator, ax: Axes | None = None) -> Axes:
    """Residuals against time, for a fit that has one.

    Parameters
    ----------
    fit : HolisticRegressor or HolisticClassifier
        A fitted estimator.
    ax : matplotlib.axes.Axes, optional
        The axis to draw on and return. By default, that of a new pyplot figure.
    """
    return _plot(ax, residual_data(*_fitted(fit)), charts_residuals.draw_against_time)


def plot_roc(fit: HolisticEstimator, ax: Axes | None = None) -> Axes:
    """The ROC curve, on the test rows or else the folds'.

    Parameters
    ----------
    fit : HolisticClassifier
        A fitted estimator.
    ax : matplotlib.axes.Axes, optional
        The axis to draw on and return. By default, that of a new pyplot figure.
    """
    return _plot(ax, _classes(fit), charts_classes.draw_roc)


def plot_calibration(fit: HolisticEstimator, ax: Axes | None = None) -> Axes:
    """Observed shares against predicted probabilities, on the test rows or else the folds'.

    Parameters
    ----------
    fit : HolisticClassifier
        A fitted estimator.
    ax : matplotlib.axes.Axes, optional
        The axis to draw on and return. By default, that of a new pyplot figure.
    """
    return _plot(ax, _classes(fit), charts_classes.draw_calibration)


def plot_deciles(fit: HolisticEstimator, ax: Axes | None = None) -> Axes:
    """The actual and the expected rate in each decile of the prediction, on the test rows or else the folds'.

    Parameters
    ----------
    fit : HolisticRegressor
        A fitted estimator of counts, amounts or successes.
    ax : matplotlib.axes.Axes, optional
        The axis to draw on and return. By default, that of a new pyplot figure.
    """
    return _plot(ax, _amounts(fit), charts_amounts.draw_deciles)


def plot_lift(fit: HolisticEstimator, ax: Axes | None = None) -> Axes:
    """The share of the total that the highest predictions gather, on the test rows or else the folds'.

    Parameters
    ----------
    fit : HolisticRegressor
        A fitted estimator of counts, amounts or successes.
    ax : matplotlib.axes.Axes, optional
        The axis to draw on and return. By default, that of a new pyplot figure.
    """
    return _plot(ax, _amounts(fit), charts_amounts.draw_lift)


class _Fitted(NamedTuple):
    result: FitResult
    job: Job


def _fitted(fit: HolisticEstimator) -> _Fitted:
    if not isinstance(fit, HolisticEstimator):
        raise RegmodelError(
            f"A plot takes a fitted HolisticRegressor or HolisticClassifier, not a {type(fit).__name__}. "
            "Pass the estimator itself; of a Pipeline, pass its last step."
        )
    check_is_fitted(fit)
    return _Fitted(fit.result_, fit._job)


def _classes(fit: HolisticEstimator) -> dict[str, Any] | None:
    result, job = _fitted(fit)
    if not result.models[0].classes:
        raise RegmodelError("This plot is of two classes. Pass a fitted HolisticClassifier.")
    return class_data(result, job)


def _amounts(fit: HolisticEstimator) -> dict[str, Any]:
    data = amount_data(*_fitted(fit))
    if data is None:
        raise RegmodelError(
            "This plot is of counts, amounts or successes. Fit with a loss such as 'poisson' or 'gamma'."
        )
    return data


def _plot(ax: Axes | None, data: Any, draw: Callable[[Axes, Any], None]) -> Axes:
    if ax is not None:
        draw(ax, data)
        return ax
    # Importing pyplot is left to those who need a figure from it.
    from matplotlib import pyplot

    figure, ax = pyplot.subplots(layout="constrained")
    draw(ax, data)
    figure.set_figheight(max(figure.get_figheight(), fitting_height(ax)))
    return ax
