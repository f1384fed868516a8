"""Models and effects side by side, as a paper sets them."""

from collections.abc import Iterable, Mapping, Sequence
from os import PathLike
from typing import Any, NamedTuple

import pandas as pd

from regmodel.design.frames import name_index
from regmodel.errors import RegmodelError, unknown_name
from regmodel.files import StrPath
from regmodel.inference.estimates import INTERCEPT
from regmodel.report.coefficients import figures_of
from regmodel.report.formatting import count, family, fixed, ratio, target_title
from regmodel.report.latex import Column
from regmodel.report.remarks import rows_remark
from regmodel.report.writing import Page, write_table, writer_for
from regmodel.results.model import Model

# What can stand under an estimate: the columns of a model's table that it takes, and the note's words for it.
_FIGURES = {
    "std_error": (("std_error",), "its robust standard error, in parentheses"),
    "interval": (("lower", "upper"), "its 95% interval, in brackets"),
    "p_value": (("p_value",), "its p-value"),
}
# The attribute of a model behind each measure, and its name on a page.
_MEASURES = {
    "rows": ("n_rows", "Rows"),
    "size": ("size", "Size"),
    "r2": ("r2", "R²"),
    "validation_r2": ("validation_r2", "Validation R²"),
    "test_r2": ("test_r2", "Test R²"),
    "auc": ("auc", "AUC"),
    "brier": ("brier", "Brier score"),
}
_USUAL_MEASURES = ("rows", "r2", "test_r2")


class _Entry(NamedTuple):
    """One column of the table: a model, and the columns of each of its terms that are shown.

    An effect hides its controls. `references` has, by factor, the level that the others are compared with.
    """

    title: str
    model: Model
    terms: Mapping[str, Sequence[str]]
    references: Mapping[str, str]
    is_effect: bool
    as_ratios: bool = False

    def estimates(self) -> dict[str, dict[str, float]]:
        """By column, the figures that the model has of it."""
        table = self.model.table().loc[[column for columns in self.terms.values() for column in columns]]
        return {name: row.dropna().to_dict() for name, row in table.iterrows()}


class _Line(NamedTuple):
    """One line of the page, with a cell for each entry; and the rows of the DataFrame that hold its figures."""

    name: str
    cells: list[str]
    figures: dict[str, list[Any]]


def compare(
    models: Iterable[Any] | Mapping[str, Any],
    path: StrPath | None = None,
    rows: Sequence[str] | Mapping[str, str] | None = None,
    *,
    figures: Sequence[str] | None = None,
    ratios: bool | None = None,
) -> pd.DataFrame:
    """Set models and effects side by side, one in each column.

    Parameters
    ----------
    models : list or dict
        Models, fitted estimators and effects. The keys of a dict are their titles, which are otherwise (1), (2), ...
    path : str or path-like, optional
        Also write the table there, as .csv, .md or .tex.
    rows : list or dict of str, optional
        The terms, columns and measures to show, in this order. The values of a dict are their labels. The measures are
        "rows", "size", "r2", "validation_r2", "test_r2", "auc", "brier" and "absorbed". By default every coefficient
        is shown, and if no measure is named, the usual ones follow.
    figures : list of {"std_error", "interval", "p_value"}, optional
        What stands under each estimate. By default its standard error, or for a ratio its interval.
    ratios : bool, optional
        Show the coefficients of models with a link as ratios. By default, only if an effect is among them.

    Returns
    -------
    DataFrame
        Of numbers, with NaN for what a model lacks. The row "age" is followed by "age (std_error)" and the like.
        `attrs["note"]` says what each column is.

    Examples
    --------
    >>> from regmodel import best_subset, compare
    >>> from regmodel.datasets import load_example
    >>> X, y = load_example()
    >>> compare([best_subset(X, y, 1), best_subset(X, y, 2)], rows=["bmi", "rows"]).index.tolist()
    ['bmi', 'bmi (std_error)', 'rows']
    """
    if not isinstance(path, str | PathLike | None):
        raise RegmodelError("compare takes the models as one list, as in compare([model, other]), and then a path.")
    if path is not None:
        writer_for(path)
    entries = _entries(models)
    if ratios is None:
        ratios = any(entry.is_effect for entry in entries)
    ratios = ratios and any(entry.model.wording.ratio for entry in entries)
    if ratios:
        entries = [entry._replace(as_ratios=bool(entry.model.wording.ratio)) for entry in entries]
    if figures is None:
        figures = ["interval" if ratios else "std_error"]
    figures = [figures] if isinstance(figures, str) else figures
    for figure in figures:
        if figure not in _FIGURES:
            raise unknown_name("figure", figure, _FIGURES)

    lines = _lines(entries, rows, figures)
    numbers = [row for line in lines for row in line.figures.items()]
    titles = name_index([entry.title for entry in entries])
    table = pd.DataFrame([values for _, values in numbers], name_index([name for name, _ in numbers]), titles, float)
    table.attrs["note"] = _note(entries, figures, ratios)
    if path is not None:
        columns = [Column(title, [line.cells[place] for line in lines]) for place, title in enumerate(titles)]
        write_table(path, table, Page([line.name for line in lines], [columns], table.attrs["note"]))
    return table


def _entries(models: Any) -> list[_Entry]:
    usage = "compare takes a list or a dict of models, fitted estimators and effects"
    if not isinstance(models, Mapping):
        items = models if isinstance(models, Iterable) else [models]
        models = {f"({place})": item for place, item in enumerate(items, start=1)}
    if not models:
        raise RegmodelError(f"{usage}, and this is empty. Give at least one.")
    entries = []
    for title, item in models.items():
        item = getattr(item, "models_", [item])[0]
        model = getattr(item, "model", item)
        if not isinstance(model, Model):
            raise RegmodelError(f"{usage}, and {title} is a {type(item).__name__}. Fit it, or open it with load().")
        if model is item:
            intercept = {INTERCEPT: [INTERCEPT]} if model.fit_intercept and not model.absorbed else {}
            references = model.to_dict()["reference_levels"]
            entries.append(_Entry(str(title), model, intercept | model.term_columns, references, is_effect=False))
        else:
            references = {} if item.treatment in item.columns else {item.treatment: item.reference}
            entries.append(_Entry(str(title), model, {item.treatment: item.columns}, references, is_effect=True))
    return entries


def _lines(entries: list[_Entry], rows: Any, figures: Sequence[str]) -> list[_Line]:
    estimates = [entry.estimates() for entry in entries]
    columns_of = {name: [name] for own in estimates for name in own}
    if rows is None:
        rows = list(columns_of)
    else:
        for term, columns in (item for entry in entries for item in entry.terms.items()):
            columns_of[term] = list(dict.fromkeys([*columns_of.get(term, ()), *columns]))
    rows = [rows] if isinstance(rows, str) else rows
    lines = []
    for name in rows:
        label = str(rows[name]) if isinstance(rows, Mapping) else ""
        if name in columns_of:
            for column in columns_of[name]:
                across = [own.get(column, {}) for own in estimates]
                lines += _coefficient_lines(entries, across, (label or name) + column.removeprefix(name), figures)
        elif name in (*_MEASURES, "absorbed"):
            lines += _measure_lines(entries, name, label)
        else:
            raise unknown_name("term or measure", name, [*columns_of, *_MEASURES, "absorbed"])
    if all(name in columns_of for name in rows):
        usual = (line for name in ("absorbed", *_USUAL_MEASURES) for line in _measure_lines(entries, name, ""))
        lines += [line for line in usual if any(line.cells)]
    return lines


def _coefficient_lines(
    entries: list[_Entry], across: list[dict[str, float]], label: str, figures: Sequence[str]
) -> list[_Line]:
    """`across` has each entry's figures of one coefficient, and is empty where it has none."""
    numbers, cells = [], []
    for entry, own in zip(entries, across, strict=True):
        text = figures_of(own | {"coef": own.get("estimate")}, 1.0 if entry.as_ratios else None)
        value, lower, upper = text.shown
        error, interval = text.std_error and f"({text.std_error})", lower and f"[{lower} to {upper}]"
        cells.append({"estimate": value, "std_error": error, "interval": interval, "p_value": text.p_value})
        as_ratios = {name: ratio(own.get(name)) for name in ("estimate", "lower", "upper") if entry.as_ratios}
        numbers.append(own | as_ratios)
    lines = [_Line(label, [own["estimate"] for own in cells], {label: [own.get("estimate") for own in numbers]})]
    for figure in figures:
        values = {f"{label} ({name})": [own.get(name) for own in numbers] for name in _FIGURES[figure][0]}
        lines.append(_Line("", [own[figure] for own in cells], values))
    return lines


def _measure_lines(entries: list[_Entry], name: str, label: str) -> list[_Line]:
    if name == "absorbed":
        factors = dict.fromkeys(factor.source for entry in entries for factor in entry.model.absorbed)
        return [_absorbed_line(entries, factor, f"{label or 'Absorbed'}: {factor}") for factor in factors]
    attribute, title = _MEASURES[name]
    values = [getattr(entry.model, attribute) for entry in entries]
    cells = ["" if value is None else f"{value:,}" if isinstance(value, int) else fixed(value) for value in values]
    return [_Line(label or title, cells, {label or name: values})]


def _absorbed_line(entries: list[_Entry], factor: str, label: str) -> _Line:
    absorbs = [any(own.source == factor for own in entry.model.absorbed) for entry in entries]
    return _Line(label, ["yes" if does else "no" for does in absorbs], {label: list(map(float, absorbs))})


def _note(entries: list[_Entry], figures: Sequence[str], ratios: bool) -> str:
    sentences = [f"Under each estimate: {'; '.join(_FIGURES[name][1] for name in figures)}."] if figures else []
    if ratios and "std_error" in figures:
        sentences.append("The standard error of a ratio is that of its log.")
    sentences += [_described(entry, ratios) for entry in entries]
    if any(not entry.is_effect and entry.model.is_chosen for entry in entries):
        sentences.append("Where the terms were chosen, the intervals take that choice as given.")
    return " ".join(sentences)


def _described(entry: _Entry, ratios: bool) -> str:
    model = entry.model.to_dict()
    words = family(model)
    text = f"{entry.title}: a {words.kind} model of {target_title(model)}"
    if entry.is_effect:
        controls = entry.model.size - sum(map(len, entry.terms.values()))
        text += f", with {count(controls, 'column')} of controls"
    if words.ratio:
        text += f", as {'' if ratios else 'logs of '}{words.ratio.lower()}s"
    if entry.references:
        levels = ", ".join(f"{name} = {level}" for name, level in entry.references.items())
        text += f"; levels are compared with {levels}"
    text += f"; the rows are {rows_remark(model)}"
    measure = model["wording"]["measure"]
    return f"{text}." if measure == "R²" else f"{text}; R² is the {measure}."
