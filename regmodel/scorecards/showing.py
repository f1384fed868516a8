"""A scorecard as text, as plain data, as a table in a file, and as one HTML page."""

import json
from os import PathLike
from typing import Any

import pandas as pd

from regmodel.kit import Page, bullets, paragraph, table, target_title, write_page, write_table
from regmodel.scorecards.card import Scorecard

Lines = list[list[str]]
_MEASURES = {
    "auc": "AUC",
    "gini": "Gini",
    "ks": "KS",
    "brier": "Brier score",
    "actual": "Event rate",
    "predicted": "Predicted rate",
}
_BODY = """
{% macro grid(lines, words=1, bars=()) %}
<div class="scroll"><table>
  <thead><tr>
  {% for title in lines[0] %}<th{% if loop.index <= words %} class="label"{% endif %}>{{ title }}</th>{% endfor %}
  {% if bars %}<th></th>{% endif %}
  </tr></thead>
  <tbody>
  {% for line in lines[1:] %}
  <tr{% if words > 1 and line[0] %} class="opening"{% endif %}>
    {% for cell in line[:words] %}<th class="label">{{ cell }}</th>{% endfor %}
    {% for cell in line[words:] %}<td>{{ cell }}</td>{% endfor %}
    {% if bars %}<td class="bar"><span style="width: {{ bars[loop.index0] }}%"></span></td>{% endif %}
  </tr>
  {% endfor %}
  </tbody>
</table></div>
{% endmacro %}
<header><h1>{{ title }}</h1><p class="aside">{{ origin }}</p></header>
{% if cautions %}
<section id="cautions" class="warning">
  <h2>Read this first</h2>
  <ul>{% for caution in cautions %}<li>{{ caution }}</li>{% endfor %}</ul>
</section>
{% endif %}
<section id="card">
  <h2>The card</h2>
  <p>{{ note }}</p>
  {{ grid(card, 2, card_bars) }}
  <p class="aside">
    A bar is the event rate on the fitting rows. The points allow for the other terms and the rates do not, so the two
    need not be in the same order.
  </p>
</section>
<div class="beside">
  <section id="measures"><h2>How well it does</h2>{{ grid(measures) }}<p class="aside">{{ testing }}</p></section>
  <section id="bands"><h2>{{ bands_title }}</h2>{{ grid(bands, 1, band_bars) }}</section>
</div>
<section id="record">
  <h2>Rules and notes</h2>
  <ul>{% for remark in remarks %}<li>{{ remark }}</li>{% endfor %}</ul>
</section>
"""


def summary(found: Scorecard) -> str:
    lines = [*paragraph(_title(found)), *paragraph(_origin(found)), *bullets("Read this first", found.model.cautions)]
    lines += ["", *table(_card_lines(found), left=(0, 1)), "", *paragraph(found.card.attrs["note"])]
    lines += ["", *table(_measure_lines(found)), "", *paragraph(_testing(found))]
    return "\n".join([*lines, *bullets("Rules and notes", _remarks(found))])


def as_plain_data(found: Scorecard) -> dict[str, Any]:
    def records(frame: pd.DataFrame, orient: str) -> Any:
        return json.loads(frame.to_json(orient=orient, double_precision=15))  # which makes NaN null

    return {
        "card": records(found.card, "records"),
        **found.card.attrs,
        "measures": records(found.measures, "columns"),
        "bands": records(found.bands, "records"),
        "models": [found.model.to_dict()],
    }


def write_card(found: Scorecard, path: str | PathLike[str]) -> None:
    page = Page.of(_card_lines(found), found.card.attrs["note"])
    write_table(path, found.card.set_index("term"), page)


def write_report(found: Scorecard, path: str | PathLike[str]) -> None:
    data = {
        "origin": _origin(found),
        "cautions": found.model.cautions,
        "note": found.card.attrs["note"],
        "card": _card_lines(found),
        "card_bars": _bars(found.card.event_rate),
        "measures": _measure_lines(found),
        "testing": _testing(found),
        "bands_title": f"The {'test' if found.is_tested else 'fitting'} rows by score",
        "bands": _band_lines(found),
        "band_bars": _bars(found.bands.actual),
        "remarks": _remarks(found),
    }
    write_page(path, _title(found), _BODY, data)


def _title(found: Scorecard) -> str:
    return f"A scorecard for {target_title(found.model.to_dict())}"


def _origin(found: Scorecard) -> str:
    fitting = f"Its bins and points come from {found.model.n_rows:,} fitting rows."
    return f"{fitting} Set aside to test it: {found.measures.test.rows:,.0f} more." if found.is_tested else fitting


def _testing(found: Scorecard) -> str:
    if found.is_tested:
        return "These are of the whole points. The fitting rows flatter the card, so judge it by the test rows."
    remark = "No rows were set aside, and the fitting rows flatter the card."
    if found.model.auc is None:
        return remark
    return f"{remark} Models chosen this way had an AUC of {found.model.auc:.3f} on rows that each never saw."


def _remarks(found: Scorecard) -> list[str]:
    model = found.model
    is_proven = model.status == "optimal"
    proof = f"the best of at most {model.k} columns, among the bins and groups that were found and under the rules."
    return [
        f"Before rounding, the model is {'proven' if is_proven else 'not proven'} to be {proof}",
        *([f"Rules: {', '.join(model.rules)}"] if model.rules else []),
        *(note for note in model.notes if note not in model.cautions),
    ]


def _card_lines(found: Scorecard) -> Lines:
    """A term is named on its first line only."""
    titles = ["Term", "Bin", "Points", "Rows", "Event rate"]
    lines = [[*titles, "Test rows", "Test rate"] if found.is_tested else titles]
    for line, is_repeat in zip(found.card.itertuples(), found.card.term.duplicated(), strict=True):
        cells = ["" if is_repeat else line.term, line.bin, str(line.points), f"{line.rows:,}", _rate(line.event_rate)]
        if found.is_tested:
            cells += [f"{line.test_rows:,}", _rate(line.test_event_rate)]
        lines.append(cells)
    return lines


def _measure_lines(found: Scorecard) -> Lines:
    lines = [["", *(f"{rows.capitalize()} rows" for rows in found.measures.columns)]]
    for name, title in _MEASURES.items():
        lines.append([title, *("-" if pd.isna(value) else f"{value:.3f}" for value in found.measures.loc[name])])
    return lines


def _band_lines(found: Scorecard) -> Lines:
    lines = [["Score", "Rows", "Predicted", "Actual"]]
    for band in found.bands.itertuples():
        lines.append([f"{band.lowest} to {band.highest}", f"{band.rows:,}", _rate(band.predicted), _rate(band.actual)])
    return lines


def _rate(value: float) -> str:
    return "-" if pd.isna(value) else f"{value:.1%}"


def _bars(rates: pd.Series) -> list[int]:
    """Each in percent of the longest."""
    return [round(share) for share in (100 * rates / rates.max()).fillna(0)]
