"""How a sample's rows become those that least squares fits, where their errors are not all alike and independent.

Removing fixed effects counts as whitening too: it is what whitening tends to as the effects of groups grow.
"""

from dataclasses import replace
from typing import TYPE_CHECKING, NamedTuple, Protocol

import numpy as np

if TYPE_CHECKING:
    from regmodel.design.sample import Sample

# A row with a far linear predictor has almost no information. It keeps this much of its pull and of the usual amount.
_LEAST_INFORMATION = 1e-8


class Whitening(Protocol):
    """Gives some sorted rows other values of `matrix`, `y` and `weights`, on which their errors are independent.

    No other row has a say. A column of ones must stay one, so that the intercept keeps its meaning: to whiten by W,
    divide each row of W @ X by its entry of W @ 1, and weigh the row by that entry's square.
    """

    def __call__(self, sample: "Sample", rows: np.ndarray) -> "Sample": ...

    def stand_alone(self, sample: "Sample", rows: np.ndarray) -> bool:
        """Whether these rows come out the same if all the sample's rows are whitened together."""


class GuessedRows(NamedTuple):
    """By row: what multiplies its weight, and what its neighbours tell of the error that its guesses leave in y."""

    precision: np.ndarray
    known_error: np.ndarray


def working_sample(sample: "Sample") -> "Sample":
    """The weighted least squares that allows for the `guessed_rows`, or that is Newton's at the `working_point`."""
    every = np.arange(len(sample.y))
    weights = sample.weights_of(every)
    if sample.guessed_rows is not None:
        precision, known_error = sample.guessed_rows
        return replace(sample, y=sample.y - known_error, weights=weights * precision, guessed_rows=None)
    assert sample.family is not None and sample.working_point is not None
    family = sample.family
    _, pull, information = family.moments(sample.y, sample.working_point + sample.offset_of(every))
    mean = sample.y.mean(keepdims=True)
    usual = family.moments(mean, np.array([family.link.predictor(mean[0])])).curvature
    information = np.maximum(information, _LEAST_INFORMATION * (np.abs(pull) + usual))
    return sample.as_linear(sample.working_point + pull / information, weights * information)


def detrended(sample: "Sample", rows: np.ndarray) -> "Sample":
    """The sample with what its trend and season explain on these rows taken out of its other columns."""
    weights = sample.weights_of(rows)
    calendar = sample.gather(rows, sample.calendar_columns)
    calendar -= np.average(calendar, axis=1, weights=weights)[:, None]
    weighted = calendar * weights
    slopes = sample.gather(rows) @ weighted.T @ np.linalg.pinv(weighted @ calendar.T)
    slopes[sample.calendar_columns] = 0
    by_column = sample.matrix.T.copy()
    by_column[:, rows] -= slopes @ calendar
    return replace(sample, matrix=by_column.T)
