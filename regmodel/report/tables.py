"""A model's coefficients as a table to publish: a DataFrame, CSV, Markdown or LaTeX."""

import re
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from typing import Any

import pandas as pd

from regmodel.design.frames import name_index
from regmodel.errors import RegmodelError
from regmodel.files import StrPath
from regmodel.inference.intervals import INTERCEPT
from regmodel.report.formatting import (
    coefficient,
    count,
    family,
    fit_remarks,
    inert_cell,
    interval_remarks,
    p_value,
    printable,
    ratio,
    rounded,
    rows_remark,
    target_title,
    term_remarks,
)

Plain = Mapping[str, Any]
_FIGURES = {"estimate": "Estimate", "std_error": "Std. error", "lower": "2.5%", "upper": "97.5%", "p_value": "p"}
_TITLES = _FIGURES | {
    "odds_ratio": "Odds ratio",
    "rate_ratio": "Rate ratio",
    "ratio_lower": "2.5%",
    "ratio_upper": "97.5%",
}
_TEX_WORDS = {
    "\\": "textbackslash",
    "~": "textasciitilde",
    "^": "textasciicircum",
    "<": "textless",
    ">": "textgreater",
    "|": "textbar",
}


def coefficient_table(model: Plain) -> pd.DataFrame:
    names = [INTERCEPT] * model["fit_intercept"] + list(model["coef"])
    columns = _figures(model["estimates"], len(names))
    columns["estimate"] = [model["intercept"]] * model["fit_intercept"] + [
        coefficient(model, name) for name in model["coef"]
    ]
    columns |= _ratios(model, columns)
    kind, rows = "profile" if model["is_firth"] else "robust", count(model["n_rows"], "row")
    notes = [f"A {family(model).kind} model of {target_title(model)} on {rows}, with {kind} 95% intervals."]
    unseen = model["confirmation"]["estimates"] if model["confirmation"] else []
    if unseen:
        figures = _figures(unseen, len(names))
        columns |= {f"test_{key}": values for key, values in (figures | _ratios(model, figures)).items()}
        notes.append(f"The test columns come from {count(model['confirmation']['n_rows'], 'unseen row')} alone.")
    notes += [
        f"The rows are {rows_remark(model)}.",
        *interval_remarks(model),
        *term_remarks(model),
        *fit_remarks(model),
    ]
    for where, estimates in {"": model["estimates"], " on the test rows": unseen}.items():
        notes += [f"{item['name']} has no interval{where}: {item['reason']}." for item in estimates if item["reason"]][
            :5
        ]
    table = pd.DataFrame(columns, index=name_index(names), dtype=float).rename_axis(columns="(terms taken as given)")
    table.attrs["note"] = " ".join(notes)
    return table


def _figures(estimates: Sequence[Plain], rows: int) -> dict[str, list[float | None]]:
    return {
        key: [item["coef" if key == "estimate" else key] for item in estimates] or [None] * rows for key in _FIGURES
    }


def _ratios(model: Plain, figures: Mapping[str, list[float | None]]) -> dict[str, list[float | None]]:
    names = {family(model).ratio.lower().replace(" ", "_"): "estimate", "ratio_lower": "lower", "ratio_upper": "upper"}
    return {name: list(map(ratio, figures[key])) for name, key in names.items() if model["link"]}


def writer_for(path: StrPath) -> Callable[[pd.DataFrame], str]:
    writers = {".csv": _csv, ".md": _markdown, ".tex": _latex}
    if (suffix := Path(path).suffix.lower()) not in writers:
        raise RegmodelError(f"A table is written as .csv, .md or .tex. Give one of those, not {Path(path).name!r}.")
    return writers[suffix]


def _csv(table: pd.DataFrame) -> str:
    """Every digit. The note is a cell of the first row, since CSV has no comments."""
    notes = [printable(table.attrs["note"]), *[""] * len(table)][: len(table)]
    return str(table.rename(index=inert_cell).assign(note=notes).to_csv(index_label="term", lineterminator="\n"))


def _cells(table: pd.DataFrame, escape: Callable[[str], str], figure: Callable[[str], str]) -> list[list[str]]:
    """The header and the rows. Of the test rows' figures, the estimate and its interval are enough for a page."""
    left_out = ["test_std_error", "test_p_value"]
    left_out += ["lower", "upper", "test_estimate", "test_lower", "test_upper"] * ("ratio_lower" in table)
    keys = [key for key in table.columns if key not in left_out]
    rows = [["Term", *(escape(_TITLES.get(key) or f"Test {_TITLES[key[5:]].lower()}") for key in keys)]]
    for name, values in zip(table.index, table[keys].to_numpy().tolist(), strict=True):
        shown = (
            "" if pd.isna(value) else figure((p_value if key == "p_value" else rounded)(value))
            for key, value in zip(keys, values, strict=True)
        )
        rows.append([escape(printable(name)), *shown])
    return rows


def _markdown(table: pd.DataFrame) -> str:
    def escape(text: str) -> str:
        return re.sub(r"[\\`*_\[\]<>|$&~^@]|:(?=//)|(?<=www)\.", r"\\\g<0>", text)

    header, *rows = _cells(table, escape, escape)
    lines = [f"| {' | '.join(row)} |" for row in (header, [":--", *["--:"] * (len(header) - 1)], *rows)]
    return "\n".join([*lines, "", escape(printable(table.attrs["note"])), ""])


def _latex(table: pd.DataFrame) -> str:
    """It needs no package."""

    def escape(text: str) -> str:
        def spelt(found: re.Match[str]) -> str:
            return f"\\{_TEX_WORDS[found[0]]}{{}}" if found[0] in _TEX_WORDS else f"\\{found[0]}"

        # Empty braces part a ligature such as --, and keep a leading [ or * from the line break before it.
        return re.sub(r"^(?=[\[*])|(?<=[-`'!?])(?=[-`'])", "{}", re.sub(r"[\\~^<>|{}$&#_%]", spelt, text))

    header, *rows = (
        " & ".join(row) + r" \\"
        for row in _cells(
            table,
            escape,
            lambda text: "$" + re.sub(r"e\+?(-?)0*(\d+)", r" \\times 10^{\1\2}", text).replace("inf", r"\infty") + "$",
        )
    )
    opening = rf"\begin{{tabular}}{{l{'r' * header.count(' & ')}}}"
    body = [opening, r"\hline", header, r"\hline", *rows, r"\hline", r"\end{tabular}"]
    return "\n".join([*body, "", rf"{{\footnotesize {escape(printable(table.attrs['note']))}\par}}", ""])
