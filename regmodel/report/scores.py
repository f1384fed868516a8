"""A model's scores on a table, in words."""

import math
from collections.abc import Mapping
from typing import Any

from regmodel.report.formatting import count, family, fixed, paragraph, r2_title, rounded, table, target_title

Plain = Mapping[str, Any]
# The customary limits of the population stability index.
_SOME_DRIFT = 0.1
_LARGE_DRIFT = 0.25


def scores_summary(model: Plain, scores: Mapping[str, float], by_chance: Mapping[str, float]) -> str:
    """`by_chance` has, for each column in use, the drift that rows like the fit's would seldom exceed."""
    rows = count(int(scores["rows"]), "row")
    title = f"{family(model).kind.capitalize()} model of {target_title(model)}, scored on {rows}"
    words = _words(model)
    lines = [
        [words[name][0], "-" if math.isnan(value) else rounded(value), words[name][1]]
        for name, value in scores.items()
        if name in words
    ]
    return "\n".join([*paragraph(title), "", *table(lines, left=(0, 2)), *_drift_lines(model, scores, by_chance)])


def _words(model: Plain) -> dict[str, tuple[str, str]]:
    """For each score, its title and how to read it."""
    in_the_fit = _r2_in_the_fit(model)
    mean = "share" if model["classes"] or model["trials"] is not None else "mean"
    words = {
        "r2": (r2_title(model), in_the_fit),
        "deviance": ("Deviance", ""),
        "auc": ("AUC", "0.5 is a guess" if model["auc"] is None else f"{fixed(model['auc'])} on the fit's unseen rows"),
        "ks": ("KS", "the largest distance between the two classes' scores"),
        "brier": ("Brier score", "the mean squared error of the probabilities"),
        "rmse": ("Root mean squared error", f"in the units of {model['target']}"),
        "mae": ("Mean absolute error", ""),
        "actual": (f"Actual {mean}", ""),
        "predicted": (f"Predicted {mean}", ""),
        "calibration_intercept": ("Calibration intercept", "0 is right; above it, the predictions are too low"),
        "calibration_slope": ("Calibration slope", "1 is right; below it, the predictions are too extreme"),
        "calibration_error": ("Calibration error", f"between the predicted and the actual {mean}, by decile"),
    }
    if model["absorbed"]:
        words |= {"r2": ("R²", "with the saved effects"), "within_r2": words["r2"]}
    if model["wording"]["r2"]:
        words |= {"r2": ("R²", ""), "robust_r2": ("Robust R²", model["wording"]["r2_meaning"])}
    return words


def _r2_in_the_fit(model: Plain) -> str:
    """That of the fit's unseen rows, unless a calendar or a forecast measures those from another baseline."""
    is_comparable = not (model["calendar"] or model["has_forecast"])
    if is_comparable and model["test_r2"] is not None:
        return f"{fixed(model['test_r2'])} on the fit's test rows"
    if is_comparable and model["validation_r2"] is not None:
        return f"{fixed(model['validation_r2'])} in the fit's validation"
    return f"{fixed(model['r2'])} in the fit"


def _drift_lines(model: Plain, scores: Mapping[str, float], by_chance: Mapping[str, float]) -> list[str]:
    if not by_chance:
        is_old = set(model["terms"]) - {term["name"] for term in model["calendar"]}
        return (
            ["", "This model was saved without its columns' shares, so drift is unknown. Fit it again."]
            if is_old
            else []
        )
    drifts = {name: scores[f"drift({name})"] for name in by_chance}
    lines = [
        [name, fixed(drifts[name]), _verdict(drifts[name], by_chance[name])]
        for name in sorted(drifts, key=lambda name: -drifts[name])
    ]
    return ["", "Drift since the fit, by the population stability index:", *table(lines, left=(0, 2))]


def _verdict(drift: float, by_chance: float) -> str:
    if drift < _SOME_DRIFT:
        return "little"
    if drift < by_chance:
        return "within chance, for so few rows"
    return "some" if drift < _LARGE_DRIFT else "large"
