"""Charts of how well a classifier's probabilities hold on rows that it never saw."""

from collections.abc import Mapping
from typing import Any

import numpy as np
from matplotlib.axes import Axes

from regmodel.report.charts_style import BLUE, GREY, frame, label, legend, nothing_to_draw

Plain = Mapping[str, Any]
_NO_ROWS = "No unseen rows of two classes were predicted."


def draw_roc(ax: Axes, classes: Plain | None) -> None:
    if classes is None:
        return nothing_to_draw(ax, _NO_ROWS)
    ax.axline((0, 0), slope=1, color=GREY, linewidth=0.8, linestyle="--", label="Guessing")
    ax.plot(classes["false_positives"], classes["true_positives"], color=BLUE, label=f"AUC {classes['auc']:.3f}")
    ax.set(xlim=(-0.01, 1), ylim=(0, 1.01))
    frame(ax, *(f"Share of {label(name)} that is flagged" for name in classes["names"]))
    legend(ax)


def draw_calibration(ax: Axes, classes: Plain | None) -> None:
    if classes is None:
        return nothing_to_draw(ax, _NO_ROWS)
    predicted, observed, lower, upper = np.array(classes["bins"]).T
    ax.axline((0, 0), slope=1, color=GREY, linewidth=0.8, linestyle="--", label="Perfect")
    ax.vlines(predicted, lower, upper, color=BLUE, linewidth=1, alpha=0.5)
    ax.plot(predicted, observed, "o", color=BLUE, markersize=4, label="With 95% interval")
    top = 1.05 * max(predicted.max(), upper.max())
    ax.set(xlim=(-top / 50, top), ylim=(-top / 50, top))
    frame(ax, "Predicted probability", f"Observed share of {label(classes['names'][1])}")
    legend(ax)
