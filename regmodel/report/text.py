"""Summaries for the terminal, laid out for readers of `lm` and statsmodels."""

from collections.abc import Mapping, Sequence
from typing import Any

from rich.cells import cell_len

from regmodel.report.coefficients import (
    Figures,
    Row,
    has_intervals,
    interval_remarks,
    ratio_remarks,
    readable_rows,
    significance_remarks,
)
from regmodel.report.formatting import (
    CRITERION_TITLES,
    bullets,
    condition,
    count,
    family,
    fixed,
    number,
    paragraph,
    printable,
    r2_title,
    table,
    target_title,
    test_title,
)
from regmodel.report.remarks import fit_remarks, gain_remark, proof, rows_remark, term_remarks

Plain = Mapping[str, Any]
# In a list of terms or of outliers, so many are named.
_MOST_NAMED = 3
_MOST_OUTLIERS = 40
# A term outside the model is listed if this share of the subsamples chose it.
_COMMON = 0.2


def model_summary(model: Plain, verbose: bool = False) -> str:
    title = f"{family(model).kind.capitalize()} model of {target_title(model)} on {count(model['n_rows'], 'row')}"
    return "\n".join([*paragraph(title), *_opening(model), *_model_lines(model), *_closing(model, verbose)])


def fit_summary(fit: Plain, verbose: bool = False) -> str:
    """`fit` has the keys of `FitResult.to_show()`."""
    best, *others = fit["models"]
    rows = count(fit["fitting_rows"], "fitting row" if fit["test_rows"] else "row")
    title = f"{family(best).kind.capitalize()} model of {target_title(best)}, "
    title += f"chosen from {count(fit['candidate_terms'], 'term')} on {rows}"
    lines = [
        *paragraph(title + fit["selection_in_title"]),
        *_opening(best),
        *_model_lines(best),
    ]
    if others or fit["repeats"] or fit["as_typed"]:
        lines.append("")
    if fit["as_typed"]:
        lines += _hanging(gain_remark(fit["as_typed"], best))
    for place, model in enumerate(others, start=2):
        lines += _hanging(_runner_up(place, model, best))
    if fit["repeats"]:
        lines += _hanging(_stability(fit))
    return "\n".join(lines + _closing(best, verbose))


def _hanging(text: str) -> list[str]:
    """A paragraph whose later lines are indented."""
    return paragraph(text, "", "  ")


def _stability(fit: Plain) -> str:
    chosen = fit["models"][0]["terms"]
    shares = [f"{name} {share:.0%}" for name, share in fit["stability"].items() if name in chosen or share >= _COMMON]
    return f"Chosen in {count(fit['repeats'], 'subsample')}: {', '.join(shares) or 'no term often'}"


def _runner_up(place: int, model: Plain, best: Plain) -> str:
    gained = [name for name in model["terms"] if name not in best["terms"]]
    lost = [name for name in best["terms"] if name not in model["terms"]]
    changes = []
    if gained:
        changes.append(f"with {_few(gained)}")
    if lost:
        changes.append(f"without {_few(lost)}")
    measure = model["wording"]["measure"]
    scores = {
        measure: model["r2"],
        f"validation {measure}": model["validation_r2"],
        f"test {measure}": model["test_r2"],
    }
    figures = [
        f"size {model['size']}",
        *(f"{title} {fixed(value)}" for title, value in scores.items() if value is not None),
    ]
    return f"Runner-up, model {place}: {', '.join(changes)} ({', '.join(figures)})"


def _few(names: Sequence[str]) -> str:
    named = ", ".join(names[:_MOST_NAMED])
    return f"{named} and {len(names) - _MOST_NAMED} more" if len(names) > _MOST_NAMED else named


def sizes_summary(models: Sequence[Plain]) -> str:
    if not models:
        return "No model of one or more columns obeys the rules."
    by_objective = models[0]["wording"]["objective"] or models[0]["l2"]
    titles = ["Objective" if by_objective else _rss_title(models[0]), r2_title(models[0])]
    rows = [
        [
            str(model["size"]),
            str(model["rank"]),
            number(model["objective" if by_objective else "rss"], 8),
            fixed(model["r2"], 4),
            model["status"],
            ", ".join(model["terms"]),
        ]
        for model in models
    ]
    lines = table([["Size", "Rank", *titles, "Status", "Terms"], *rows], left=(4, 5))
    title = (
        f"The best models of {printable(target_title(models[0]))} of each size, on {count(models[0]['n_rows'], 'row')}"
    )
    notes = [*fit_remarks(models[0]), *dict.fromkeys(note for model in models for note in model["notes"])]
    return "\n".join([title, "", *lines, *bullets("Rules", models[0]["rules"]), *bullets("Notes", notes)])


def _rss_title(model: Plain) -> str:
    return "Deviance" if model["link"] else "RSS"


def _opening(model: Plain) -> list[str]:
    return [*bullets("Read this first", model["cautions"]), ""]


def _closing(model: Plain, verbose: bool) -> list[str]:
    rules = _hanging(f"Rules: {', '.join(model['rules'])}") if model["rules"] else []
    cuts = bullets("Cuts, the sets of terms that failed a check", model["cuts"] if verbose else [])
    return [*rules, *cuts, *bullets("Notes", [note for note in model["notes"] if note not in model["cautions"]])]


def _model_lines(model: Plain) -> list[str]:
    shows_a_step = any(row.step for row in readable_rows(model))
    remarks = [*term_remarks(model, in_steps=True), *ratio_remarks(model, shows_a_step)]
    remarks += [*interval_remarks(model), *significance_remarks(model)]
    lines = [
        *_coefficients(model),
        "",
        *(line for remark in remarks for line in _hanging(remark)),
        "",
        *_measures(model),
    ]
    if model["outliers"]:
        labels = ", ".join(map(str, model["outliers"][:_MOST_OUTLIERS]))
        if len(model["outliers"]) > _MOST_OUTLIERS:
            labels += ", ..."
        lines += _hanging(f"Outliers ({count(len(model['outliers']), 'row')}): {labels}")
    lines += _hanging(f"Rows: {rows_remark(model)}.")
    if model["is_chosen"]:
        lines += _hanging(f"Status: {proof(model)}")
    if model["fitting_rows"]:
        estimates = "Estimates, intervals" if has_intervals(model) else "Estimates"
        measures = " and deviance" if model["link"] else ", RSS and R²"
        lines += paragraph(
            f"{estimates}{measures} use all {model['n_rows']:,} rows; "
            f"the checks and the status, the {model['fitting_rows']:,} fitting rows."
        )
    return lines


def _coefficients(model: Plain) -> list[str]:
    """The table, with any confirmation beside it, and the reasons for what it lacks."""
    rows = readable_rows(model)
    lines = _table_of(_fitted_columns(model, rows), left=(0,))
    unseen = [row.test for row in rows if row.test]
    if unseen:
        columns = {family(model).ratio or "Estimate": [figures.shown.value or "-" for figures in unseen]}
        right = _table_of(columns | _interval_columns(unseen), left=())
        width = max(map(cell_len, lines)) + 2
        beside = (line + " " * (width - cell_len(line)) + f"|{more}" for line, more in zip(lines, right, strict=True))
        lines = [f"{' ' * width}|  Confirmation on {model['confirmation']['n_rows']} unseen rows", *beside]
    for title, every in {"No interval": [row.fitted for row in rows], "No confirmation": unseen}.items():
        for reason in dict.fromkeys(figures.reason for figures in every if figures.reason):
            lacking = [row.name for row, figures in zip(rows, every, strict=True) if figures.reason == reason]
            lines += paragraph(f"{title} for {_few(lacking)}: {reason}.", "  ", "    ")
    return lines


def _fitted_columns(model: Plain, rows: Sequence[Row]) -> dict[str, list[str]]:
    """By title. Beside ratios or a confirmation there is no room for standard errors."""
    columns = {"": [row.name for row in rows], "Estimate": [row.coef for row in rows]}
    fitted = [row.fitted for row in rows]
    if any(row.step for row in rows):
        columns["Per"] = [row.step for row in rows]
    if family(model).ratio:
        columns[family(model).ratio] = [figures.shown.value for figures in fitted]
    if model["estimates"]:
        if not (family(model).ratio or model["confirmation"]):
            columns["Std. Error"] = [figures.std_error or "-" for figures in fitted]
        columns |= _interval_columns(fitted)
        columns["p"] = [figures.p_value or "-" for figures in fitted]
    return columns


def _interval_columns(every: Sequence[Figures]) -> dict[str, list[str]]:
    return {
        "2.5 %": [figures.shown.lower or "-" for figures in every],
        "97.5 %": [figures.shown.upper or "-" for figures in every],
    }


def _table_of(columns: Mapping[str, Sequence[str]], left: Sequence[int]) -> list[str]:
    return table([list(columns), *zip(*columns.values(), strict=True)], left)


def _measures(model: Plain) -> list[str]:
    """The lines on how well the model fits, how well it predicts, and how collinear its columns are."""
    fit = [
        f"Size: {model['size']}",
        f"{_rss_title(model)}: {number(model['rss'], 8)}",
        f"{r2_title(model)}: {fixed(model['r2'])}",
    ]
    if model["dispersion"] is not None:
        fit.append(f"Dispersion: {number(model['dispersion'], 3)}")
    if model["wording"]["objective"]:
        fit.append(f"{model['wording']['objective']} (objective): {number(model['objective'])}")
    if model["criterion"]:
        fit.append(f"{CRITERION_TITLES[model['criterion']]}: {fixed(model['criterion_value'], 6)}")
    unseen = {r2_title(model, "Validation"): model["validation_r2"], test_title(model): model["test_r2"]}
    scores = [f"{title}: {fixed(value)}" for title, value in unseen.items() if value is not None]
    # The titles of a deviance are too long to share a line.
    lines = [fit, scores] if model["link"] else [fit + scores]
    if model["auc"] is not None:
        where = "On the test rows" if model["confirmation"] else "In validation"
        lines.append([f"{where}, AUC: {fixed(model['auc'])}", f"Brier score: {fixed(model['brier'], 4)}"])
    collinearity = [
        f"Largest correlation: {fixed(model['max_correlation'])}",
        f"Condition number: {condition(model['condition_number'])}",
    ]
    remarks = [line for remark in fit_remarks(model) for line in paragraph(remark)]
    return [*(",  ".join(line) for line in lines if line), *remarks, ",  ".join(collinearity)]
