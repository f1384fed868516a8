"""A model's prediction as one SQL expression. Where `predict` would refuse a row, the expression is NULL."""

import warnings

import numpy as np
from sqlglot import exp

from regmodel.design.exposures import WIDEST_OFFSET
from regmodel.errors import RegmodelError, RegmodelWarning, listing
from regmodel.results.fixed_effects import FixedEffects
from regmodel.results.model import Model
from regmodel.results.sql.databases import database_for
from regmodel.results.sql.means import mean
from regmodel.results.sql.row import Row
from regmodel.results.sql.syntax import Sql, binary, call, double, total, when
from regmodel.results.sql.terms import weighted_sum
from regmodel.results.sql.times import forecast

# It stands for infinity, and leaves room for a sum.
_LARGEST = 1e300


def expression(model: Model, dialect: str) -> str:
    """See `Model.to_sql`."""
    database = database_for(dialect)
    row = Row(model, database)
    prediction = mean(model, _linear_predictor(row), database)
    sql = database.write(double(row.guarded(prediction)))
    if row.partly_guessed:
        warnings.warn(
            f"In {database.name}, a row that lacks {listing(dict.fromkeys(row.partly_guessed))} gets NULL if it also "
            "lacks a column that helps to guess it. Only the SQL for sqlite and postgres guesses from what is left.",
            RegmodelWarning,
            stacklevel=3,
        )
    return sql


def _linear_predictor(row: Row) -> Sql:
    model = row.model
    ends = np.cumsum([term.width for term in model.recipe], dtype=int)
    coefficients = np.split(np.array(model.coefficients), ends)[:-1]
    parts = [weighted_sum(row, term, own) for term, own in zip(model.recipe, coefficients, strict=True)]
    parts += [_absorbed(row, factor) for factor in model.absorbed]
    # With no column of times, `predict` makes no forecast either.
    if model.forecast and model.clock and model.clock.name:
        parts.append(forecast(row, model.forecast))
    if model.offset is not None:
        parts.append(_column_of(row, "offset", model.offset, WIDEST_OFFSET))
    if model.exposure is not None:
        exposure = _column_of(row, "exposure", model.exposure, _LARGEST)
        row.require(binary(exp.GTE, exposure, 0))
        parts.append(when(binary(exp.GT, exposure, 0), call(exp.Ln, exposure), -_LARGEST))
    return total(model.intercept, *parts)


def _absorbed(row: Row, factor: FixedEffects) -> Sql:
    """The average effect, which an unseen or missing level may get, is 0."""
    levels = row.levels(factor.source)
    if row.model.unseen != "reference":
        row.require(levels.is_among(factor.levels))
    return levels.look_up(dict(zip(factor.levels, factor.effects, strict=True)), 0.0)


def _column_of(row: Row, role: str, name: str, limit: float) -> Sql:
    if not name:
        raise RegmodelError(
            f"The model's {role} came as an array, so SQL has no column to read it from. Put it in a column of X, and "
            f"fit again with that column's name as the {role}."
        )
    numbers = row.numbers(name)
    row.require(numbers.is_within(limit))
    return numbers.value
