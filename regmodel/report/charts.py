"""Charts of how the terms were chosen, and of their coefficients. Each draws plain data on a given axis."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.ticker import MaxNLocator

from regmodel.report.charts_style import (
    BLUE,
    GREY,
    MOST_OTHER_ROWS,
    MOST_ROWS,
    ORANGE,
    PALE,
    SMALL_SIZE,
    frame,
    legend,
    name_rows,
    nothing_to_draw,
)

Plain = Mapping[str, Any]
_SIZE_TITLE = "Size (columns in the model)"


def draw_validation(ax: Axes, path: Plain) -> None:
    size, score, band, failed = (
        np.array([point[key] for point in path["points"]], dtype=float)
        for key in ("size", "score", "standard_error", "failed")
    )
    chosen = size == path["chosen_size"]
    account = path["account"]
    if np.isfinite(band).any():
        ax.fill_between(
            size, score - band, score + band, color=BLUE, alpha=0.18, linewidth=0, label="± 1 standard error"
        )
    ax.plot(size, score, "o-", color=BLUE, markersize=3, linewidth=1.3)
    ax.axhline(path["good_enough"], color=GREY, linewidth=0.8, linestyle="--", label=account["line"])
    ax.plot(size[chosen], score[chosen], "o", color=ORANGE, markersize=8, label="Chosen")
    if failed.any():
        ax.plot(size[failed > 0], score[failed > 0], "x", color=GREY, markersize=7, label="Failed a check")
    floor, ceiling = path["worth_showing"]
    if ax.get_ylim()[0] < floor:
        ax.set_ylim(floor, min(ax.get_ylim()[1], ceiling))
    _size_axis(ax, path)
    frame(ax, _SIZE_TITLE, account["axis"] + (" (optimistic)" if path["optimistic"] else ""))
    legend(ax)


def draw_term_entry(ax: Axes, path: Plain) -> None:
    sizes_of: dict[str, list[int]] = {}
    for point in path["points"]:
        for name in point["terms"]:
            sizes_of.setdefault(name, []).append(point["size"])
    if not sizes_of:
        return nothing_to_draw(ax, "No term enters at any size.")
    chosen = [name for name, sizes in sizes_of.items() if path["chosen_size"] in sizes]
    others = [name for name, sizes in sizes_of.items() if path["chosen_size"] not in sizes]
    kept = set((chosen + others[:MOST_OTHER_ROWS])[:MOST_ROWS])
    names = [name for name in sizes_of if name in kept]
    for row, name in enumerate(names):
        sizes = np.array(sizes_of[name])
        runs = np.split(sizes, (np.diff(sizes) > 1).nonzero()[0] + 1)
        spans = [(run[0] - 0.45, len(run) - 0.1) for run in runs]
        ax.broken_barh(spans, (row - 0.3, 0.6), color=BLUE if name in chosen else PALE, linewidth=0)
    ax.axvline(path["chosen_size"], color=ORANGE, linewidth=1.5, label="Chosen size")
    _size_axis(ax, path)
    frame(ax, _SIZE_TITLE)
    name_rows(ax, names, len(sizes_of) - len(names))
    legend(ax)


def _size_axis(ax: Axes, path: Plain) -> None:
    ax.set_xlim(path["points"][0]["size"] - 0.6, path["points"][-1]["size"] + 0.6)
    ax.xaxis.set_major_locator(MaxNLocator("auto", integer=True, min_n_ticks=1, steps=[1, 2, 5, 10]))


def draw_fold_frequency(ax: Axes, folds: Plain) -> None:
    parts = "Subsamples" if folds["of_subsamples"] else "Folds"
    if not folds["of_subsamples"] and folds["count"] < 2:
        return nothing_to_draw(ax, "There are no folds to compare.")
    if not folds["terms"]:
        return nothing_to_draw(ax, f"None of the {parts.lower()} chose a term.")
    in_model = sum(term["chosen"] for term in folds["terms"])
    terms = folds["terms"][: min(in_model + MOST_OTHER_ROWS, MOST_ROWS)]
    for chosen, colour, title in ((True, BLUE, "In model 1"), (False, PALE, "Not in it")):
        rows = [row for row, term in enumerate(terms) if term["chosen"] == chosen]
        if rows:
            ax.barh(rows, [terms[row]["count"] for row in rows], 0.6, color=colour, label=title)
    ax.set_xlim(0, folds["count"])
    ax.xaxis.set_major_locator(MaxNLocator(6, integer=True, steps=[1, 2, 5, 10]))
    frame(ax, f"{parts} that chose the term, of {folds['count']}")
    name_rows(ax, [term["name"] for term in terms], len(folds["terms"]) - len(terms))
    legend(ax)


def draw_coefficients(ax: Axes, coefficients: Sequence[Plain]) -> None:
    if not coefficients:
        return nothing_to_draw(ax, "The model has only an intercept.")
    shown = sorted(coefficients, key=lambda row: -abs(row["fitted"]))[:MOST_ROWS]
    fitted, held_out, lower, upper = (
        np.array([row[key] for row in shown], dtype=float) for key in ("fitted", "coef", "lower", "upper")
    )
    rows = np.arange(len(shown))
    confirmed = shown[0]["unseen"] and not np.isnan(held_out).all()
    # In rows: with test rows, their estimate stands a little below the model's own.
    shift = 0.17 if confirmed else 0.0
    ax.axvline(0, color=GREY, linewidth=0.8)
    ax.plot(fitted, rows - shift, "D", color=ORANGE, markersize=4, label="Estimate", zorder=3)
    if not np.isnan(lower).all():
        ax.hlines(rows + shift, lower, upper, color=BLUE, linewidth=1.5, label="" if confirmed else "95% interval")
    if confirmed:
        ax.plot(held_out, rows + shift, "o", color=BLUE, markersize=4, label="Test rows, 95% interval")
    reasons = list(dict.fromkeys(row["reason"] for row in shown if row["reason"]))
    for place, row in enumerate(shown):
        if row["reason"]:
            mark = f"({reasons.index(row['reason']) + 1})"
            ax.text(1.01, place, mark, color=GREY, fontsize=SMALL_SIZE, transform=ax.get_yaxis_transform(), va="center")
    footnotes = [f"({mark}) No interval: {reason}" for mark, reason in enumerate(reasons, start=1)]
    ax.xaxis.set_major_locator(MaxNLocator(6))
    frame(ax, "\n".join(["Standardised coefficient", *footnotes]))
    name_rows(ax, [row["name"] for row in shown], len(coefficients) - len(shown))
    legend(ax)
