"""Each kind of term in SQL. A function here writes the sum of a term's columns, each times its weight."""

from collections.abc import Callable
from itertools import pairwise
from typing import Any

import numpy as np
from sqlglot import exp

from regmodel.design.bins import Bins
from regmodel.design.calendar import Season, Trend
from regmodel.design.curves import Polynomial, Spline
from regmodel.design.merged import Merged
from regmodel.design.terms import Factor, Measured, MissingIndicator, Numeric, Product, Term, Transform
from regmodel.errors import RegmodelError
from regmodel.results.sql.guesses import with_guess
from regmodel.results.sql.row import Row
from regmodel.results.sql.syntax import (
    Sql,
    any_of,
    as_sql,
    binary,
    call,
    case,
    clipped,
    minus,
    negated,
    over,
    power,
    times,
    total,
    when,
)
from regmodel.results.sql.times import season, trend


def weighted_sum(row: Row, term: Term, weights: np.ndarray) -> Sql:
    if term.kind not in WRITERS:
        raise RegmodelError(f"The term {term.name!r} has no form in SQL. Fit without it, or use predict.")
    return WRITERS[term.kind](row, term, weights)


def _held(term: Measured, x: Sql) -> Sql:
    return x if term.held is None else clipped(x, *term.held)


def _measured(row: Row, term: Measured, formula: Callable[[Sql], Sql], value: Sql | None = None) -> Sql:
    """A formula of the term's column, once that is filled in and held. `value` is the cell's number, if it is known."""
    numbers = row.numbers(term.source)
    is_usable = numbers.is_moderate if term.held is None else numbers.is_known
    if_known = formula(_held(term, value or numbers.value))
    if term.fill is None:
        row.require(is_usable)
        return if_known
    row.require(any_of(is_usable, numbers.is_missing))
    guess = row.guesses.get(term.source)
    if guess is None:
        if_missing = formula(_held(term, as_sql(term.fill)))
    else:
        if_missing = with_guess(row, guess, [0], lambda guessed: formula(_held(term, guessed[0])), numbers.is_known)
    return when(numbers.is_known, if_known, if_missing)


def _numeric(row: Row, term: Numeric, weights: np.ndarray) -> Sql:
    return times(weights[0], _measured(row, term, lambda x: x))


def _transform(row: Row, term: Transform, weights: np.ndarray) -> Sql:
    if term.function == "square":
        return times(weights[0], _measured(row, term, lambda x: power(total(x, term.shift), 2)))
    domains: dict[str, tuple[type[exp.Func], type[exp.Binary]]] = {"log": (exp.Ln, exp.GT), "sqrt": (exp.Sqrt, exp.GTE)}
    function, comparison = domains[term.function]
    numbers = row.numbers(term.source)
    row.require(any_of(negated(numbers.is_known), binary(comparison, _held(term, numbers.exact), -term.shift)))
    # The log of a tiny number is not that of 0.
    return times(weights[0], _measured(row, term, lambda x: call(function, total(x, term.shift)), numbers.exact))


def _polynomial(row: Row, term: Polynomial, weights: np.ndarray) -> Sql:
    def formula(x: Sql) -> Sql:
        return total(times(weights[0], x), _power_series(minus(x, term.centre), [0.0, 0.0, *weights[1:]]))

    return _measured(row, term, formula)


def _power_series(x: Sql, coefficients: Any) -> Sql:
    constant, *others = coefficients
    return total(constant, *(times(own, power(x, degree)) for degree, own in enumerate(others, start=1) if own))


def _spline(row: Row, term: Spline, weights: np.ndarray) -> Sql:
    """A cubic between each two knots, and a line beyond the outer ones. Each is read off the term's own values."""

    def piece(x: Sql, start: float, length: float, degree: int) -> Sql:
        points = start + length * np.linspace(0, 1, degree + 1)
        bends = term.basis(points)[:, 1:] @ weights[1:]
        coefficients = np.linalg.solve(np.vander((points - start) / length, increasing=True), bends)
        return _power_series(over(minus(x, start), length), coefficients)

    def formula(x: Sql) -> Sql:
        first, last = term.knots[0], term.knots[-1]
        pieces = [(binary(exp.LT, x, first), piece(x, first, first - last, 1))]
        pieces += [(binary(exp.LT, x, end), piece(x, start, end - start, 3)) for start, end in pairwise(term.knots)]
        return total(times(weights[0], x), case(pieces, piece(x, last, last - first, 1)))

    return _measured(row, term, formula)


def _bins(row: Row, term: Bins, weights: np.ndarray) -> Sql:
    numbers = row.numbers(term.source)
    effects = term.dummies @ weights
    below = [binary(exp.LT, numbers.exact, cut) for cut in term.cuts]
    if_known = case(zip(below, effects, strict=False), effects[len(term.cuts)])
    if term.if_missing is None:
        row.require(numbers.is_known)
        return if_known
    row.require(any_of(numbers.is_known, numbers.is_missing))
    return when(numbers.is_known, if_known, effects[term.if_missing])


def _missing_indicator(row: Row, term: MissingIndicator, weights: np.ndarray) -> Sql:
    if term.of_factor:
        return when(row.levels(term.source).is_missing, weights[0], 0.0)
    numbers = row.numbers(term.source)
    row.require(any_of(numbers.is_known, numbers.is_missing))
    return when(numbers.is_known, 0.0, weights[0])


def _factor(row: Row, term: Factor, weights: np.ndarray) -> Sql:
    effects = {level: weights[dummy] for level, dummy in term.dummy_of_each_level().items() if dummy >= 0}
    is_missing = row.levels(term.source).is_missing
    if_known = row.by_level(term.source, effects)
    if term.gap is None:
        row.require(negated(is_missing))
        return if_known
    guess = row.guesses.get(term.source)
    if guess is None:
        return when(is_missing, effects.get(term.gap, 0.0), if_known)
    # A missing value has the effect of each level by its chance, and that of its own level if it has one.
    guessed = [level for _, level in guess.targets]
    own_effect = 0.0 if term.gap in guessed else effects.get(term.gap, 0.0)
    places = [place for place, level in enumerate(guessed) if effects.get(level)]

    def expected(chances: list[Sql]) -> Sql:
        return total(own_effect, *map(times, [effects[guessed[place]] for place in places], chances))

    return when(is_missing, with_guess(row, guess, places, expected, negated(is_missing)), if_known)


def _product(row: Row, term: Product, weights: np.ndarray) -> Sql:
    """Each column of the narrower side, times the weighted sum of the columns of the other side that it meets."""
    by_pair = np.zeros((term.left.width, term.right.width))
    by_pair[tuple(np.transpose(term.pairs))] = weights
    sides = [(term.left, term.left_centres), (term.right, term.right_centres)]
    if term.left.width > term.right.width:
        sides.reverse()
        by_pair = by_pair.T

    def centred(side: int, own_weights: np.ndarray) -> Sql:
        parent, centres = sides[side]
        return minus(weighted_sum(row, parent, own_weights), own_weights @ centres)

    one_column = np.eye(len(by_pair))
    return total(*(times(centred(0, one), centred(1, own)) for one, own in zip(one_column, by_pair, strict=True)))


#: By the `kind` of a term.
WRITERS: dict[str, Callable[[Row, Any, np.ndarray], Sql]] = {
    Numeric.kind: _numeric,
    Transform.kind: _transform,
    Polynomial.kind: _polynomial,
    Spline.kind: _spline,
    Bins.kind: _bins,
    MissingIndicator.kind: _missing_indicator,
    Factor.kind: _factor,
    Merged.kind: _factor,
    Product.kind: _product,
    Trend.kind: trend,
    Season.kind: season,
}
