"""What the target itself says: that it is of another family, or has too few events."""

import numpy as np

from regmodel.design.scaling import Design
from regmodel.design.values import level_name
from regmodel.model.fit import Fit

#: Of the rarer class, for each column of a model (Peduzzi and others 1996).
EVENTS_A_COLUMN = 10
# This share of exact zeros is more than rounding would give an amount.
_MANY_ZEROS = 0.1


def family_notes(design: Design, fit: Fit) -> list[str]:
    """On a linear model of a target that is two classes, counts, or amounts that are often 0."""
    sample = design.sample
    if sample.family or sample.target_function or sample.absorbed:  # no other family can absorb effects
        return []
    y = sample.y[design.rows]
    # The first rows clear most targets, which spares a pass over a large table.
    first = y[:100]
    if len(np.unique(first)) <= 2 and len(np.unique(y)) == 2:
        return [_two_values_note(y, fit.predict(design, design.rows))]
    are_whole = not ((first % 1).any() or (y % 1).any())
    if y.min() < 0 or not (are_whole or np.mean(y == 0) > _MANY_ZEROS):
        return []
    below = int(np.sum(fit.predict(design, design.rows) < -1e-9 * y.max()))
    if not below:
        return []
    if not are_whole:
        return [
            f"The target looks like amounts that are often 0, and the model predicts {below:,} of its rows below 0. "
            "Use loss='tweedie' (--loss tweedie), which never does."
        ]
    return [
        f"The target looks like counts, and the model predicts {below:,} of its rows below 0. If it is counts, use "
        "loss='poisson' (--loss poisson), which never does."
    ]


def _two_values_note(y: np.ndarray, prediction: np.ndarray) -> str:
    finding = "The target has only two values"
    outside = np.mean((prediction < y.min()) | (prediction > y.max()))
    if outside >= 0.005:  # less would print as 0%
        finding += f", and {outside:.0%} of this model's predictions lie outside them"
    return (
        f"{finding}. A logistic model suits it better: set loss='logistic' (--loss logistic), which in a fit "
        "means HolisticClassifier."
    )


def few_events(design: Design, size: int) -> str:
    """A sentence, if the rarer class, or the counts above 0, are too few for a model of this size or for any."""
    sample = design.sample
    if sample.family is None:
        return ""
    totals = sample.events(design.rows).sum(axis=1)
    events = round(totals.min())
    is_failure = bool(totals.argmin())
    unit, event = "rows", "a value above 0"
    if sample.classes:
        event = f"{sample.target} = {level_name(sample.classes[not is_failure])}"
    elif sample.family.is_binary:
        unit, event = "trials", "failed" if is_failure else "succeeded"
    elif events == design.n:  # the rows are then scarce, and not the events
        return ""
    verb = "has" if events == 1 else "have"
    held = f"only {events:,} of the {sample.count(design.rows):,.0f} fitting {unit} {verb} {event}"
    if events < EVENTS_A_COLUMN:
        return f"There are too few events for any reliable model: {held}. One column takes about {EVENTS_A_COLUMN}."
    if events < EVENTS_A_COLUMN * size / 2:
        return f"There are few events for a model of {size} columns: {held}. Its coefficients are likely too large."
    return ""
