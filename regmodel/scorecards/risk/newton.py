"""Many small logistic fits at once, each with a lower bound on its loss.

Take any probabilities q that give the same sums X'q as the outcomes do. Then no coefficients have a loss below the
entropy of q: that is the dual of the logistic fit. A Newton step predicts such probabilities, so each step gives a
bound, and a fit that cannot reach its cutoff is given up long before it converges.
"""

from typing import NamedTuple

import numpy as np

#: Losses that differ by less than this, for each row of the table, are equal.
TOLERANCE = 1e-9
# A fit is carried to this share of the tolerance.
_PRECISION = 0.01
# Where the classes are separated the loss falls by a factor of e in each step, so it takes some 30 of them.
_MOST_STEPS = 200
# This much of the diagonal is added to it, so that columns which repeat one another can be solved for.
_RIDGE = 1e-12
# A step changes no log odds by more than this and the largest that there is already.
_LONGEST_STEP = 8.0


class Tables(NamedTuple):
    """A stack of tables with equally many rows. In each row, `events` of the `trials` had the outcome.

    `columns` is by table, column and row, and its first column is the intercept's. The others are by table and row.
    """

    columns: np.ndarray
    events: np.ndarray
    trials: np.ndarray

    def take(self, which: np.ndarray) -> "Tables":
        return Tables(self.columns[which], self.events[which], self.trials[which])


class Fits(NamedTuple):
    """By table: the best coefficients that were found, their loss, and a loss that no others are below."""

    coefficients: np.ndarray
    loss: np.ndarray
    bound: np.ndarray


def fit(
    tables: Tables, signs: np.ndarray, cutoff: float = np.inf, start: np.ndarray | None = None, enough: float = 0.0
) -> Fits:
    """Fit each table until it converges, its bound passes `cutoff`, or its loss is below `enough`.

    `signs` is 1 for a coefficient that may not be negative, -1 for one that may not be positive, and otherwise 0.
    """
    count, width, _ = tables.columns.shape
    precision = _PRECISION * TOLERANCE * tables.trials[:1].sum()
    signs = np.broadcast_to(signs, (count, width))
    # A start that is no better than coefficients of 0 is drawn towards those, like any other poor step.
    found = Fits(np.zeros((count, width)), np.log(2) * tables.trials.sum(axis=1), _saturated_loss(tables))
    step = np.zeros((count, width)) + (0 if start is None else start)

    unsettled = np.arange(count)
    is_open = found.bound <= cutoff
    for _ in range(_MOST_STEPS):
        if not is_open.any():
            break
        if not is_open.all():
            unsettled = unsettled[is_open]
            tables = tables.take(is_open)
            signs = signs[is_open]
            step = step[is_open]
        trial = found.coefficients[unsettled] + step
        trial[signs * trial < _RIDGE * np.abs(signs * step)] = 0.0
        loss, bound, next_step = _newton_step(tables, signs, trial, precision)
        # A step that made the loss worse is tried again at half its length.
        is_better = loss <= found.loss[unsettled] + precision / 100
        step = np.where(is_better[:, None], next_step, step / 2)
        found.coefficients[unsettled[is_better]] = trial[is_better]
        found.loss[unsettled[is_better]] = loss[is_better]
        bound = np.maximum(bound, found.bound[unsettled])
        found.bound[unsettled] = bound
        loss = found.loss[unsettled]
        is_open = (bound <= cutoff) & (loss >= enough) & (loss - bound > precision)
    return found


def _newton_step(
    tables: Tables, signs: np.ndarray, coefficients: np.ndarray, precision: float
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """The loss at these coefficients, a lower bound on the least loss, and the step to take next."""
    columns, events, trials = tables
    log_odds = _combined(columns, coefficients)
    size = np.abs(log_odds)
    small_odds = np.exp(-size)
    is_likely = log_odds > 0
    # Written as a sum of parts that are never negative, so that huge log odds cancel no digits.
    loss = _dot(trials, np.log1p(small_odds)) + _dot(np.where(is_likely, trials - events, events), size)
    likelier = 1 / (1 + small_odds)
    rarer = small_odds * likelier
    risk = np.where(is_likely, likelier, rarer)
    variance = likelier * rarer

    score = _sums(columns, events - trials * risk)
    information = (columns * (trials * variance)[:, None, :]) @ columns.transpose(0, 2, 1)
    is_held = (signs != 0) & (coefficients == 0) & (signs * score <= 0)
    step = _solve(information, score, is_held)
    change = _combined(columns, step)

    # The probabilities that the step predicts give a bound if they are in [0, 1] and leave no score. A score may be
    # left where it pushes a coefficient against its sign.
    predicted = risk + variance * change
    clipped = np.clip(predicted, 0, 1)
    left = _sums(columns, events - trials * clipped)
    left[signs * left < 0] = 0.0
    is_dual = np.abs(left).max(axis=1) <= precision
    bound = np.zeros(len(loss))
    bound[is_dual] = _entropy(clipped[is_dual], trials[is_dual])

    longest = _LONGEST_STEP + size.max(axis=1)
    share = longest / np.maximum(np.abs(change).max(axis=1), longest)
    if signs.any():
        share = np.minimum(share, _share_before_a_sign_turns(coefficients, step, signs))
    return loss, bound, step * share[:, None]


def _solve(information: np.ndarray, score: np.ndarray, is_held: np.ndarray) -> np.ndarray:
    """Newton's step in the coefficients that are not held at 0."""
    if is_held.any():
        information = information * ~(is_held[:, :, None] | is_held[:, None, :])
        score = score * ~is_held
    diagonal = np.arange(score.shape[1])
    information[:, diagonal, diagonal] += _RIDGE * (information[:, diagonal, diagonal] + _RIDGE)
    return np.asarray(np.linalg.solve(information, score[:, :, None])[:, :, 0])


def _share_before_a_sign_turns(coefficients: np.ndarray, step: np.ndarray, signs: np.ndarray) -> np.ndarray:
    turns = (signs * coefficients > 0) & (signs * (coefficients + step) < 0)
    return np.asarray(np.divide(-coefficients, step, out=np.ones(step.shape), where=turns).min(axis=1))


def _saturated_loss(tables: Tables) -> np.ndarray:
    """The loss if each row had its own rate. It is a first bound, and a close one where rows hold many trials."""
    return _entropy(tables.events / np.maximum(tables.trials, 1e-300), tables.trials)


def _entropy(risk: np.ndarray, trials: np.ndarray) -> np.ndarray:
    # The tiny addition makes 0 log 0 come out as 0.
    rest = np.abs(1 - risk)
    return -_dot(trials, risk * np.log(risk + 1e-300) + rest * np.log(rest + 1e-300))


def _combined(columns: np.ndarray, coefficients: np.ndarray) -> np.ndarray:
    return np.asarray((coefficients[:, None, :] @ columns)[:, 0])


def _sums(columns: np.ndarray, values: np.ndarray) -> np.ndarray:
    return np.asarray((columns @ values[:, :, None])[:, :, 0])


def _dot(first: np.ndarray, second: np.ndarray) -> np.ndarray:
    return np.asarray(np.einsum("ij,ij->i", first, second))
