"""What the target itself says: that it is of another family, or has too few events."""

import numpy as np

from regmodel.design.scaling import Design
from regmodel.design.values import level_name
from regmodel.model.fit import Fit

#: Of the rarer class, for each column of a model (Peduzzi and others 1996).
EVENTS_A_COLUMN = 10


def family_notes(design: Design, fit: Fit) -> list[str]:
    """On a linear model of a target that is two classes, or counts."""
    sample = design.sample
    if sample.link or sample.target_function or sample.absorbed:  # no other family can absorb effects
        return []
    y = sample.y[design.rows]
    # The first rows clear most targets, which spares a pass over a large table.
    first = y[:100]
    if len(np.unique(first)) <= 2 and len(np.unique(y)) == 2:
        return [_two_values_note(y, fit.predict(design, design.rows))]
    if y.min() < 0 or (first % 1).any() or (y % 1).any():
        return []
    below = int(np.sum(fit.predict(design, design.rows) < -1e-9 * y.max()))
    if not below:
        return []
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
        f"{finding}. A logistic model suits it better: use HolisticClassifier, or in a subset loss='logistic' "
        "(--loss logistic)."
    )


def few_events(design: Design, size: int) -> str:
    """A sentence, if the rarer class, or the counts above 0, are too few for a model of this size or for any."""
    sample = design.sample
    if sample.link is None:
        return ""
    y = sample.y[design.rows]
    if sample.classes:
        rarer = int(y.mean() <= 0.5)
        events = int(np.sum(y == rarer))
        event = f"{sample.target} = {level_name(sample.classes[rarer])}"
    else:
        events = int(np.sum(y > 0))
        event = "a count above 0"
    held = f"only {events:,} of the {design.n:,} fitting rows {'has' if events == 1 else 'have'} {event}"
    if events < EVENTS_A_COLUMN:
        return f"There are too few events for any reliable model: {held}. One column takes about {EVENTS_A_COLUMN}."
    if events < EVENTS_A_COLUMN * size / 2:
        return f"There are few events for a model of {size} columns: {held}. Its coefficients are likely too large."
    return ""
