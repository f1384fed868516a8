"""One self-contained page on a fit, from the plain data of `report_data`."""

import base64
import io
import re
from collections.abc import Callable, Mapping
from functools import cache
from typing import Any

from jinja2 import Environment, PackageLoader, StrictUndefined
from markupsafe import Markup, escape
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from regmodel.report import (
    charts,
    charts_amounts,
    charts_classes,
    charts_effects,
    charts_residuals,
    coefficients,
    formatting,
    remarks,
)
from regmodel.report.charts_style import fitting_height
from regmodel.report.checklist import checklist
from regmodel.report.formatting import printable

Plain = Mapping[str, Any]
# By module, the functions that the templates use as filters.
_FILTERS = {
    formatting: "number fixed condition count family method test_title target_title r2_title scale_title",
    remarks: "proof gain_remark fit_remarks term_remarks rows_remark",
    coefficients: "coefficient_rows has_intervals interval_remarks ratio_remarks significance_remarks",
}
_INK = "#22272e"
# In inches.
_HALF_PAGE = 4.7
_THIRD_PAGE = 3.2
_EFFECT_HEIGHT = 2.1
# For each chart: what draws it, the part of the data that it shows, and its width in inches.
_Chart = tuple[Callable[[Axes, Any], None], str, float]
_CHARTS: dict[str, _Chart] = {
    "validation": (charts.draw_validation, "path", _HALF_PAGE),
    "term_entry": (charts.draw_term_entry, "path", _HALF_PAGE),
    "fold_frequency": (charts.draw_fold_frequency, "folds", _HALF_PAGE),
    "coefficients": (charts.draw_coefficients, "coefficients", _HALF_PAGE),
    "residuals": (charts_residuals.draw_residuals, "residuals", _THIRD_PAGE),
    "qq": (charts_residuals.draw_qq, "residuals", _THIRD_PAGE),
    "leverage": (charts_residuals.draw_leverage, "residuals", _THIRD_PAGE),
    "roc": (charts_classes.draw_roc, "classes", _HALF_PAGE),
    "calibration": (charts_classes.draw_calibration, "classes", _HALF_PAGE),
    "deciles": (charts_amounts.draw_deciles, "amounts", _HALF_PAGE),
    "lift": (charts_amounts.draw_lift, "amounts", _HALF_PAGE),
}


def render_page(data: Plain) -> str:
    images = {name: _image(draw, data[part], width) for name, (draw, part, width) in _charts_of(data).items()}
    if data["residuals"]["time_name"] is not None:
        images["time"] = _image(charts_residuals.draw_against_time, data["residuals"], 2 * _HALF_PAGE)
    for place, effect in enumerate(data["effects"]):
        height = max(_EFFECT_HEIGHT, 0.7 + 0.16 * len(effect.get("levels", ())))
        images[f"effect {place}"] = _image(charts_effects.draw_effect, effect, _THIRD_PAGE, height)
    template = _environment().get_template("page.html")
    return template.render(data, best=data["models"][0], checklist=list(checklist(data)), images=images)


def _charts_of(data: Plain) -> dict[str, _Chart]:
    """Two classes show no residuals. Counts and amounts have no Q-Q plot, which leaves the other two more room."""
    has_classes = bool(data["models"][0]["classes"])
    unused = {"residuals" if has_classes else "classes", None if data["amounts"] else "amounts"}
    charts = {name: (draw, part, width) for name, (draw, part, width) in _CHARTS.items() if part not in unused}
    if data["amounts"]:
        return {name: (draw, part, _HALF_PAGE) for name, (draw, part, _) in charts.items() if name != "qq"}
    return charts


def render_body(title: str, body: str, data: Plain) -> str:
    """Another template, within the same page."""
    template = _environment().from_string('{% extends "frame.html" %}{% block body %}' + body + "{% endblock %}")
    return template.render(data, title=title)


def for_notebook(page: str) -> str:
    """The page in a sandboxed frame: a document of its own, which no style enters or leaves."""
    return (
        '<div style="height:720px;resize:vertical;overflow:hidden;padding-bottom:12px">'
        '<iframe title="regmodel report" sandbox style="width:100%;height:100%;border:0;background:#fff" '
        f'srcdoc="{escape(page)}"></iframe></div>'
    )


@cache
def _environment() -> Environment:
    environment = Environment(
        loader=PackageLoader("regmodel.report"),
        autoescape=True,
        undefined=StrictUndefined,
        finalize=lambda value: value if isinstance(value, Markup) else printable(value),
        trim_blocks=True,
        lstrip_blocks=True,
    )
    for module, names in _FILTERS.items():
        environment.filters |= {name: getattr(module, name) for name in names.split()}
    environment.filters["literal"] = repr
    return environment


def _image(draw: Callable[[Axes, Any], None], data: Any, width: float, height: float | None = None) -> Markup:
    """A chart as the address of an image. A browser runs nothing in an SVG that it shows as an image."""
    figure = Figure(layout="constrained")
    # The page is white, whatever style the user has set for their own figures.
    ax = figure.add_subplot(facecolor="white")
    ax.tick_params(colors=_INK)
    ax.spines[:].set_color(_INK)
    for axis in (ax.xaxis, ax.yaxis):
        axis.label.set_color(_INK)
    draw(ax, data)
    figure.set_size_inches(width, height or fitting_height(ax))
    buffer = io.StringIO()
    figure.savefig(
        buffer, format="svg", facecolor="white", metadata=dict.fromkeys(("Creator", "Date", "Format", "Type"))
    )
    return Markup("data:image/svg+xml;base64,") + base64.b64encode(_tidy(buffer.getvalue()).encode()).decode()


def _tidy(svg: str) -> str:
    """Without its preamble and comments, and with its random ids numbered, so that a fit always gives the same page."""
    numbers: dict[str, int] = {}
    svg = re.sub(r"<!--.*?-->|^ +", "", svg[svg.index("<svg") :], flags=re.DOTALL | re.MULTILINE)
    # A hundredth of a point is finer than any screen, and the further digits would be a fifth of the page.
    svg = re.sub(r' [dxy]="[^"]*"', lambda found: re.sub(r"(?<=\.\d\d)\d+", "", found[0]), svg)
    return re.sub(
        r'(?:(?<=id=")|(?<=#))(?:[mp][0-9a-f]{10}|C\w+_[0-9a-f]{10})\b',
        lambda found: f"n{numbers.setdefault(found[0], len(numbers))}",
        svg,
    )
