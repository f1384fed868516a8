"""Summaries for the terminal, laid out for readers of `lm` and statsmodels."""

from collections.abc import Mapping, Sequence
from typing import Any

from regmodel.report.formatting import (
    CRITERION_TITLES,
    condition,
    count,
    fit_remarks,
    fixed,
    number,
    p_value,
    paragraph,
    printable,
    proof,
    table,
    test_title,
)

Plain = Mapping[str, Any]


def model_summary(model: Plain) -> str:
    title = f"Linear model of {printable(model['target'])} on {count(model['n_rows'], 'row')}"
    return "\n".join(
        [
            title,
            "",
            *_model_lines(model),
            *_bullets("Rules", model["rules"]),
            *_bullets("Cuts", model["cuts"]),
            *_bullets("Notes", model["notes"]),
        ]
    )


def fit_summary(fit: Plain) -> str:
    """`fit` has the keys of `FitResult.to_dict()`."""
    models, best = fit["models"], fit["models"][0]
    test = f" and {count(fit['test_rows'], 'test row')}" if fit["test_rows"] else ""
    lines = paragraph(
        f"Linear models of {best['target']}, chosen from {count(fit['candidate_terms'], 'term')} by "
        f"{fit['selection']}, on {count(fit['fitting_rows'], 'fitting row')}{test}"
    )
    if fit["verdict"]:
        lines += ["", *paragraph(fit["verdict"])]
    lines += ["", *overview(models)]
    for place, model in enumerate(models, start=1):
        title = f"Model {place}" + (" (chosen)" if place == 1 else " (runner-up)")
        lines += ["", title, "-" * len(title), *_model_lines(model, first=place == 1)]
    lines += _bullets("Rules", best["rules"]) + _bullets("Cuts", best["cuts"]) + _bullets("Notes", fit["notes"])
    return "\n".join(lines)


def overview(models: Sequence[Plain]) -> list[str]:
    header = ["Model", "Size", "Validation R²", "Test R²", "Largest correlation", "Condition number", "Status"]
    rows = [
        [
            *(str(place), str(model["size"]), fixed(model["validation_r2"]), fixed(model["test_r2"])),
            *(fixed(model["max_correlation"]), condition(model["condition_number"]), model["status"]),
        ]
        for place, model in enumerate(models, start=1)
    ]
    return table([header, *rows], left=(0, 6))


def sizes_summary(models: Sequence[Plain]) -> str:
    if not models:
        return "No model of one or more columns obeys the rules."
    by_objective = models[0]["wording"]["objective"] or models[0]["l2"]
    rows = [
        [
            *(str(model["size"]), str(model["rank"]), number(model["objective" if by_objective else "rss"], 8)),
            *(fixed(model["r2"], 4), model["status"], ", ".join(model["terms"])),
        ]
        for model in models
    ]
    lines = table(
        [["Size", "Rank", "Objective" if by_objective else "RSS", "R²", "Status", "Terms"], *rows], left=(4, 5)
    )
    title = f"The best models of {printable(models[0]['target'])} of each size, on {count(models[0]['n_rows'], 'row')}"
    notes = [*fit_remarks(models[0]), *dict.fromkeys(note for model in models for note in model["notes"])]
    return "\n".join([title, "", *lines, *_bullets("Rules", models[0]["rules"]), *_bullets("Notes", notes)])


def _bullets(title: str, items: Sequence[str]) -> list[str]:
    return ["", f"{title}:", *(line for item in items for line in paragraph(item, "  - ", "    "))] if items else []


def _model_lines(model: Plain, first: bool = True) -> list[str]:
    lines = ["Coefficients:", *_coefficients(model)]
    if model["reference_levels"]:
        levels = ", ".join(f"{name} = {level}" for name, level in model["reference_levels"].items())
        lines += paragraph(f"Reference levels: {levels}", "  ", "    ")
    if model["centres"]:
        centres = ", ".join(f"{name} at {number(centre)}" for name, centre in model["centres"].items())
        lines += paragraph(f"In products, columns are centred: {centres}", "  ", "    ")
    if model["confirmation"]:
        lines += ["", *_confirmation(model, explain=first)]
    for rule in model["binding"]:
        lines += paragraph(f"{rule} binds: it holds the coefficients back, and the intervals ignore it.", "  ", "    ")
    lines += ["", *_measures(model)]
    if model["outliers"]:
        labels = ", ".join(map(str, model["outliers"][:40])) + (", ..." if len(model["outliers"]) > 40 else "")
        lines += paragraph(f"Outliers ({count(len(model['outliers']), 'row')}): {labels}", "", "  ")
    return lines + paragraph(f"Status: {proof(model)}", "", "  ")


def _coefficients(model: Plain) -> list[str]:
    rows = [
        ["", "Estimate", "Bootstrap p"],
        *[["(intercept)", number(model["intercept"]), ""]] * model["fit_intercept"],
    ]
    for term, columns in model["term_columns"].items():
        tested = model["p_values"].get(term)
        shown = "" if term not in model["p_values"] else "forced" if tested is None else p_value(tested)
        if len(columns) > 1 and shown:
            rows.append([f"{term} (jointly)", "", shown])
        rows += [[column, number(model["coef"][column]), shown if len(columns) == 1 else ""] for column in columns]
    return table(rows if model["p_values"] else [row[:2] for row in rows])


def _confirmation(model: Plain, explain: bool) -> list[str]:
    block = model["confirmation"]
    # A model saved in format 1 has intervals from normal quantiles.
    normal = any(estimate["freedom"] is None and not estimate["reason"] for estimate in block["estimates"])
    rows = [["", "Estimate", "Std. Error", "2.5 %", "97.5 %", "df", "Pr(>|z|)" if normal else "Pr(>|t|)", ""]]
    for estimate in block["estimates"]:
        figures = [number(estimate["coef"]), *(number(estimate[key], 4) for key in ("std_error", "lower", "upper"))]
        reason = f"no interval: {estimate['reason']}" if estimate["reason"] else ""
        rows.append([estimate["name"], *figures, fixed(estimate["freedom"], 1), p_value(estimate["p_value"]), reason])
    lines = [f"Confirmation on {block['n_rows']} unseen rows (refitted there, HC3 errors):", *table(rows, left=(0, 7))]
    if explain:
        lines += paragraph(
            "These rows had no part in choosing the terms, so their intervals can be trusted. They are about twice "
            "as wide as the fitting rows would give, and may hold 0.",
            "  ",
            "  ",
        )
    return lines


def _measures(model: Plain) -> list[str]:
    fit = [f"Size: {model['size']}", f"RSS: {number(model['rss'], 8)}", f"R²: {fixed(model['r2'])}"]
    if title := model["wording"]["objective"]:
        fit.append(f"{title} (objective): {number(model['objective'])}")
    if model["test_r2"] is not None:
        fit.append(f"{test_title(model)}: {fixed(model['test_r2'])}")
    if model["criterion"]:
        fit.append(f"{CRITERION_TITLES[model['criterion']]}: {fixed(model['criterion_value'], 6)}")
    collinearity = [
        f"Largest correlation: {fixed(model['max_correlation'])}",
        f"Condition number: {condition(model['condition_number'])}",
    ]
    remarks = [line for remark in fit_remarks(model) for line in paragraph(remark)]
    return [",  ".join(fit), *remarks, ",  ".join(collinearity)]
