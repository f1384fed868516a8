"""The picture of one term's effect."""

from collections.abc import Mapping
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.ticker import MaxNLocator

from regmodel.report.charts_style import BLUE, GREY, ORANGE, SMALL_SIZE, as_text, frame, label, name_rows

Plain = Mapping[str, Any]
_COLOURS = (BLUE, ORANGE, "#2e7d4f", "#7a4fa3")


def draw_effect(ax: Axes, effect: Plain) -> None:
    opening, target = effect["title"]
    title = f"{opening} {label(target)}"
    if "lines" in effect:
        _draw_lines(ax, effect)
        frame(ax, label(effect["source"]), title)
    else:
        _draw_dots(ax, effect)
        frame(ax, title)
        # Long names of levels leave the axes narrow, so the title may reach under them.
        ax.tick_params(axis="y", labelsize=SMALL_SIZE)
        ax.xaxis.label.set(x=1, horizontalalignment="right")
    ax.xaxis.set_major_locator(MaxNLocator(4 if "lines" in effect else 3))


def _draw_lines(ax: Axes, effect: Plain) -> None:
    x, rug = np.array(effect["x"], dtype=float), np.array(effect["rug"], dtype=float)
    drawn = []
    for line, colour in zip(effect["lines"], _COLOURS, strict=False):
        lower, middle, upper = np.array(line["heights"], dtype=float)
        ax.fill_between(x, lower, upper, color=colour, alpha=0.18, linewidth=0)
        drawn += ax.plot(x, middle, color=colour, linewidth=1.5)
    ax.plot(rug, np.zeros(len(rug)), "|", color=GREY, alpha=0.4, transform=ax.get_xaxis_transform())
    if len(drawn) > 1:
        names = [label(line["name"]) for line in effect["lines"]]
        legend = ax.legend(drawn, ["line"] * len(drawn), frameon=False, handlelength=1.0, fontsize=SMALL_SIZE)
        for text, name in zip(legend.get_texts(), names, strict=True):
            text.set(text=name, color=ax.xaxis.label.get_color(), **as_text(names, SMALL_SIZE))


def _draw_dots(ax: Axes, effect: Plain) -> None:
    lower, middle, upper = np.array(effect["heights"], dtype=float)
    rows = np.arange(len(middle))
    ax.axvline(effect["average"], color=GREY, linewidth=0.8)
    ax.hlines(rows, lower, upper, color=BLUE, linewidth=1.5)
    ax.plot(middle, rows, "o", color=BLUE, markersize=4)
    name_rows(ax, effect["levels"], effect["hidden"])
