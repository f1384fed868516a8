"""Charts of how well a model of counts or amounts ranks the rows, and of how near it comes to their totals."""

from collections.abc import Mapping
from typing import Any

from matplotlib.axes import Axes

from regmodel.report.charts_style import BLUE, GREY, ORANGE, frame, label, legend, nothing_to_draw

Plain = Mapping[str, Any]
_VOLUMES = {"row": "rows", "trial": "trials", "unit of exposure": "exposure"}


def draw_deciles(ax: Axes, amounts: Plain) -> None:
    ax.bar(amounts["deciles"], amounts["actual"], color=BLUE, alpha=0.6, label="Actual")
    ax.plot(amounts["deciles"], amounts["expected"], "o-", color=ORANGE, markersize=4, label="Expected")
    ax.set(xticks=range(1, 11), xlim=(0.4, 10.6))
    frame(ax, "Decile of the prediction", f"{label(amounts['target'])} per {amounts['per']}")
    legend(ax)


def draw_lift(ax: Axes, amounts: Plain) -> None:
    if amounts["gini"] is None:
        return nothing_to_draw(ax, "The target is 0 in all these rows.")
    ax.axline((0, 0), slope=1, color=GREY, linewidth=0.8, linestyle="--", label="Guessing")
    ax.plot(amounts["of_volume"], amounts["of_total"], color=BLUE, label=f"Gini {amounts['gini']:z.3f}")
    ax.set(xlim=(-0.01, 1), ylim=(0, 1.01))
    frame(ax, f"Share of the {_VOLUMES[amounts['per']]}, highest first", f"Share of all {label(amounts['target'])}")
    legend(ax)
