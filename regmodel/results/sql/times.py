"""The row's time, and what follows from it: a trend, a season, and the forecast of a lasting error."""

from typing import NamedTuple

import numpy as np
from sqlglot import exp

from regmodel.design.calendar import Season, Trend
from regmodel.errors import RegmodelError
from regmodel.families.link import LOG, link_of
from regmodel.inference.forecast import Forecast
from regmodel.results.sql.row import Row
from regmodel.results.sql.syntax import (
    Sql,
    all_of,
    any_of,
    at_least,
    binary,
    call,
    case,
    is_null,
    minus,
    negated,
    over,
    text,
    times,
    total,
    when,
)


class _Time(NamedTuple):
    """`ticks` is the time in the clock's steps."""

    cell: Sql
    is_known: Sql
    ticks: Sql


def _time(row: Row) -> _Time:
    clock = row.model.clock
    if clock is None or not clock.name:
        raise RegmodelError(
            "The model has a trend or a season, and its times came from no column that SQL could read. Fit again with "
            "time= (--time) naming a column of numbers or dates."
        )
    numbers = row.numbers(clock.name)
    if not clock.is_dated:
        row.require(any_of(numbers.is_moderate, numbers.is_missing))
        return _Time(numbers.cell, numbers.is_known, over(numbers.value, clock.step))
    cell = numbers.cell
    seconds = row.database.seconds(cell)
    # A database would read 2/1/2024 by its own custom, and 202401 as a day of antiquity.
    is_date = all_of(binary(exp.Like, text(cell), "____-__-__%"), negated(is_null(seconds)))
    row.require(any_of(is_null(cell), is_date))
    return _Time(
        cell, negated(is_null(cell)), over(row.database.months(cell) if clock.by_month else seconds, clock.step)
    )


def trend(row: Row, term: Trend, weights: np.ndarray) -> Sql:
    time = _time(row)
    return when(time.is_known, times(weights[0] / term.length, minus(time.ticks, term.origin)), 0.0)


def season(row: Row, term: Season, weights: np.ndarray) -> Sql:
    time = _time(row)
    effects: dict[str, list[tuple[float, float]]] = {}
    for cycle, place, weight in zip(term.cycles, term.places, weights, strict=True):
        effects.setdefault(cycle, []).append((place, weight))
    parts = [case(own, 0.0, of=_place_in(row, cycle, time.cell)) for cycle, own in effects.items()]
    return when(time.is_known, total(*parts), weights @ term.shares)


def _place_in(row: Row, cycle: str, cell: Sql) -> Sql:
    """The position of the time's label in the cycle."""
    seconds, months = row.database.seconds(cell), row.database.months(cell)
    count, length = {
        "hour": (over(seconds, 3600), 24),
        "weekday": (total(over(seconds, 86_400), 3), 7),  # 1 January 1970 was a Thursday
        "month": (months, 12),
        "quarter": (over(months, 3), 4),
    }[cycle]
    return _remainder(call(exp.Floor, count), length)


def _remainder(value: Sql, divisor: int) -> Sql:
    """Never negative. SQL's own operator is, and often takes only integers."""
    return total(value, times(-divisor, call(exp.Floor, over(value, divisor))))


def forecast(row: Row, own: Forecast) -> Sql:
    """As `Forecast.at`."""
    time = _time(row)
    steps = minus(time.ticks, own.last)
    decay = np.log(abs(own.autocorrelation) + 1e-300)
    error = times(own.error, call(exp.Exp, at_least(times(decay, steps), -100)))
    if own.autocorrelation < 0:
        rounds_to_odd = binary(exp.LT, call(exp.Abs, minus(_remainder(steps, 2), 1)), 0.5)
        error = times(when(rounds_to_odd, -1, 1), error)
    if link_of(row.model.link, row.model.link_formula) is LOG:
        error = call(exp.Ln, at_least(total(1, error), 0.01))
    return when(time.is_known, when(binary(exp.GT, time.ticks, own.last), error, 0.0), 0.0)
