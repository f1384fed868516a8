"""The report's plots, one function each. They show the first model of a fitted estimator.

Each draws on `ax`, or on a new pyplot figure if there is none, and returns the axis.
"""

from collections.abc import Callable
from typing import Any

from matplotlib.axes import Axes
from sklearn.utils.validation import check_is_fitted

from regmodel.diagnostics import report_data
from regmodel.diagnostics.class_data import class_data
from regmodel.errors import RegmodelError, listing
from regmodel.estimators.base import HolisticEstimator
from regmodel.report import charts, charts_classes, charts_residuals
from regmodel.report.charts_style import fitting_height
from regmodel.selection.result import FitResult

__all__ = [
    "plot_calibration",
    "plot_coefficients",
    "plot_curve",
    "plot_fold_frequency",
    "plot_leverage",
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
    return _plot(fit, ax, report_data.path_data, charts.draw_validation)


def plot_term_entry(fit: HolisticEstimator, ax: Axes | None = None) -> Axes:
    """Which terms the model of each size holds.

    Parameters
    ----------
    fit : HolisticRegressor or HolisticClassifier
        A fitted estimator.
    ax : matplotlib.axes.Axes, optional
        The axis to draw on and return. By default, that of a new pyplot figure.
    """
    return _plot(fit, ax, report_data.path_data, charts.draw_term_entry)


def plot_fold_frequency(fit: HolisticEstimator, ax: Axes | None = None) -> Axes:
    """How often each term was chosen: in the folds, or on the subsamples once `stability` has been called.

    Parameters
    ----------
    fit : HolisticRegressor or HolisticClassifier
        A fitted estimator.
    ax : matplotlib.axes.Axes, optional
        The axis to draw on and return. By default, that of a new pyplot figure.
    """
    return _plot(fit, ax, report_data.fold_data, charts.draw_fold_frequency)


def plot_coefficients(fit: HolisticEstimator, ax: Axes | None = None) -> Axes:
    """Coefficients times sd(column) / sd(y), with 95% intervals: from the test rows, if there are any.

    Parameters
    ----------
    fit : HolisticRegressor or HolisticClassifier
        A fitted estimator.
    ax : matplotlib.axes.Axes, optional
        The axis to draw on and return. By default, that of a new pyplot figure.
    """
    return _plot(fit, ax, report_data.coefficient_data, charts.draw_coefficients)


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

    def measure(result: FitResult) -> Any:
        for curve in report_data.curve_data(result, term):
            return curve
        raise RegmodelError(f"The model has no curve in {term!r}. Its terms are {listing(result.models[0].terms)}.")

    return _plot(fit, ax, measure, charts.draw_curve)


def plot_residuals(fit: HolisticEstimator, ax: Axes | None = None) -> Axes:
    """Residuals against fitted values.

    Parameters
    ----------
    fit : HolisticRegressor or HolisticClassifier
        A fitted estimator.
    ax : matplotlib.axes.Axes, optional
        The axis to draw on and return. By default, that of a new pyplot figure.
    """
    return _plot(fit, ax, report_data.residual_data, charts_residuals.draw_residuals)


def plot_qq(fit: HolisticEstimator, ax: Axes | None = None) -> Axes:
    """Standardised residuals against the normal distribution's quantiles.

    Parameters
    ----------
    fit : HolisticRegressor or HolisticClassifier
        A fitted estimator.
    ax : matplotlib.axes.Axes, optional
        The axis to draw on and return. By default, that of a new pyplot figure.
    """
    return _plot(fit, ax, report_data.residual_data, charts_residuals.draw_qq)


def plot_leverage(fit: HolisticEstimator, ax: Axes | None = None) -> Axes:
    """Standardised residuals against leverage, with the contour of a Cook's distance of 0.5.

    Parameters
    ----------
    fit : HolisticRegressor or HolisticClassifier
        A fitted estimator.
    ax : matplotlib.axes.Axes, optional
        The axis to draw on and return. By default, that of a new pyplot figure.
    """
    return _plot(fit, ax, report_data.residual_data, charts_residuals.draw_leverage)


def plot_time(fit: HolisticEstimator, ax: Axes | None = None) -> Axes:
    """Residuals against time, for a fit that has one.

    Parameters
    ----------
    fit : HolisticRegressor or HolisticClassifier
        A fitted estimator.
    ax : matplotlib.axes.Axes, optional
        The axis to draw on and return. By default, that of a new pyplot figure.
    """
    return _plot(fit, ax, report_data.residual_data, charts_residuals.draw_against_time)


def plot_roc(fit: HolisticEstimator, ax: Axes | None = None) -> Axes:
    """The ROC curve, on the test rows or else the folds'.

    Parameters
    ----------
    fit : HolisticClassifier
        A fitted estimator.
    ax : matplotlib.axes.Axes, optional
        The axis to draw on and return. By default, that of a new pyplot figure.
    """
    return _plot(fit, ax, _classes, charts_classes.draw_roc)


def plot_calibration(fit: HolisticEstimator, ax: Axes | None = None) -> Axes:
    """Observed shares against predicted probabilities, on the test rows or else the folds'.

    Parameters
    ----------
    fit : HolisticClassifier
        A fitted estimator.
    ax : matplotlib.axes.Axes, optional
        The axis to draw on and return. By default, that of a new pyplot figure.
    """
    return _plot(fit, ax, _classes, charts_classes.draw_calibration)


def _classes(result: FitResult) -> Any:
    if not result.models[0].classes:
        raise RegmodelError("This plot is of two classes. Pass a fitted HolisticClassifier.")
    return class_data(result)


def _plot(
    fit: HolisticEstimator, ax: Axes | None, measure: Callable[[FitResult], Any], draw: Callable[[Axes, Any], None]
) -> Axes:
    if not isinstance(fit, HolisticEstimator):
        raise RegmodelError(
            f"A plot takes a fitted HolisticRegressor or HolisticClassifier, not a {type(fit).__name__}. "
            "Pass the estimator itself; of a Pipeline, pass its last step."
        )
    check_is_fitted(fit)
    data = measure(fit.result_)
    if ax is not None:
        draw(ax, data)
        return ax
    # Importing pyplot is left to those who need a figure from it.
    from matplotlib import pyplot

    figure, ax = pyplot.subplots(layout="constrained")
    draw(ax, data)
    figure.set_figheight(max(figure.get_figheight(), fitting_height(ax)))
    return ax
