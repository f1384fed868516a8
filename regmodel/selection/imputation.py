"""Filling in missing values, and weighing the rows that have them by how much their guesses leave unknown."""

from dataclasses import replace

import numpy as np

from regmodel.design.encoding import is_card
from regmodel.design.guesses import Guess, Guessing, guessing_errors, guessing_variance
from regmodel.design.roles import directions_of
from regmodel.design.sample import Sample
from regmodel.design.scaling import Design
from regmodel.design.whitening import GuessedRows
from regmodel.factory.rules import compile_rules
from regmodel.inference.dependence import Dependence
from regmodel.inference.independent import Independent
from regmodel.inference.reml import learn_errors
from regmodel.model.fit import Fit
from regmodel.model.quadratic import Quadratic
from regmodel.numerics.term_constraints import OUT
from regmodel.options import Options
from regmodel.selection.pilots import offered_calendar

# The weights and the noise depend on each other, and are estimated in turn this many times.
_ROUNDS = 3
# Beside an exact fit a row with a guess would count for nothing, and its indicator could not be estimated.
_LEAST_PRECISION = 1e-4


def with_guesses(sample: Sample, rows: np.ndarray, dependence: Dependence, options: Options) -> Sample:
    """The sample with the expected value of each missing entry, as learned from `rows`.

    A column that the rules keep out helps to guess no other, since it would then have a say in the predictions.
    Nor does one that has a direction, which a guess could go against. A card has one line for a missing value, and so
    nothing is guessed for it.
    """
    if options.missing != "impute" or is_card(options.transforms):
        return sample
    state = None
    if options.constraints:  # they may name a trend or a season, which the sample does not have yet
        with_calendar = sample.learned_on(rows, offered_calendar(sample, rows, dependence))
        state = compile_rules(Design(with_calendar, rows), options.constraints).implied()
    allowed = [term for place, term in enumerate(sample.terms) if state is None or state[place] != OUT]
    helpers = frozenset(leaf.family for term in allowed for leaf in term.leaves())
    helpers = helpers.difference(directions_of(options.constraints))
    return replace(sample, guessing=Guessing((), helpers)).guessed_on(rows)


def with_guessed_rows(sample: Sample, rows: np.ndarray, selected: np.ndarray, dependence: Dependence) -> Sample:
    """The sample with what its guesses call for, in a linear model of the selected terms on these rows.

    The noise of a row with a guess has the variance of any row's, plus that which the guess leaves in the fitted value.
    """
    narrow = replace(sample.keeping(selected), guessed_rows=None)
    used = {leaf.family for term in narrow.terms for leaf in term.leaves()}
    guesses = [guess for guess in sample.guessing.guesses if guess.source in used] if sample.guessing else []
    columns, weights = np.arange(len(narrow.columns)), sample.weights_of(np.arange(len(sample.y)))
    for _ in range(_ROUNDS if guesses else 0):
        learned = learn_errors(narrow.working, rows, columns)
        design = Design(replace(narrow, whitening=learned.errors), rows)
        slopes, _ = Fit(columns, Quadratic(design).lasso(columns, 0.0)).in_units(design)
        parts = [_left_by(guess, narrow, slopes, rows, dependence) for guess in guesses]
        variance, known_error = np.sum(parts, axis=0)
        precision = np.maximum(learned.noise / (learned.noise + variance * weights), _LEAST_PRECISION)
        narrow = replace(narrow, guessed_rows=GuessedRows(precision, known_error))
    return replace(sample, guessed_rows=narrow.guessed_rows)


def _left_by(
    guess: Guess, sample: Sample, slopes: np.ndarray, rows: np.ndarray, dependence: Dependence
) -> tuple[np.ndarray, np.ndarray]:
    """For each row, the variance and the mean of the error that one guess leaves in y.

    Where a column is alike among neighbouring rows, their values tell how far off a guess is. Whitening mixes those
    rows in, so that much of the error would bias the slopes unless it were taken out.
    """
    variance = guessing_variance(sample.terms, slopes, sample.table, [guess])
    if isinstance(dependence, Independent):
        return variance, np.zeros(len(variance))
    errors = guessing_errors(sample.terms, slopes, sample.table, guess)
    neighbours = np.column_stack(dependence.neighbours(sample, errors))
    known = rows[np.isfinite(errors[rows])]
    expected = neighbours @ np.linalg.lstsq(neighbours[known], errors[known], rcond=None)[0]
    unexplained = np.sum((errors - expected)[known] ** 2) / (np.sum(errors[known] ** 2) or 1.0)
    return variance * unexplained, expected * np.isnan(errors)
