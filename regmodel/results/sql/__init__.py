"""A model's prediction as one SQL expression. Where `predict` would refuse a row, the expression is NULL."""

import warnings

import numpy as np
from sqlglot import exp

from regmodel.design.exposures import WIDEST_OFFSET
from regmodel.errors import RegmodelError, RegmodelWarning, listing
from regmodel.families.link import link_of
from regmodel.results.fixed_effects import FixedEffects
from regmodel.results.model import Model
from regmodel.results.sql.columns import Numbers
from regmodel.results.sql.databases import database_for
from regmodel.results.sql.means import in_own_units, linked_mean
from regmodel.results.sql.row import Row
from regmodel.results.sql.syntax import Sql, all_of, binary, call, double, total, when
from regmodel.results.sql.terms import weighted_sum
from regmodel.results.sql.times import forecast


def expression(model: Model, dialect: str) -> str:
    """See `Model.to_sql`."""
    database = database_for(dialect)
    row = Row(model, database)
    prediction = _prediction(row)
    sql = database.write(double(row.guarded(prediction)))
    if row.partly_guessed:
        warnings.warn(
            f"In {database.name}, a row that lacks {listing(dict.fromkeys(row.partly_guessed))} gets NULL if it also "
            "lacks a column that helps to guess it. Only the SQL for sqlite and postgres guesses from what is left.",
            RegmodelWarning,
            stacklevel=3,
        )
    return sql


def _prediction(row: Row) -> Sql:
    model = row.model
    eta = _linear_predictor(row)
    if not model.link:
        return in_own_units(model.target_scale, eta) if model.target_scale else eta
    link = link_of(model.link, model.link_formula)
    if model.exposure is None:
        return linked_mean(link, eta, row.database)
    exposure = _own_column(row, "exposure", model.exposure)
    row.require(all_of(exposure.is_known, binary(exp.GTE, exposure.exact, 0)))
    mean = linked_mean(link, total(eta, call(exp.Ln, exposure.exact)), row.database)
    return when(binary(exp.GT, exposure.exact, 0), mean, 0.0)


def _linear_predictor(row: Row) -> Sql:
    """Without the log of any exposure."""
    model = row.model
    ends = np.cumsum([term.width for term in model.recipe], dtype=int)
    coefficients = np.split(np.array(model.coefficients), ends)[:-1]
    parts = [weighted_sum(row, term, own) for term, own in zip(model.recipe, coefficients, strict=True)]
    parts += [_absorbed(row, factor) for factor in model.absorbed]
    # With no column of times, `predict` makes no forecast either.
    if model.forecast and model.clock and model.clock.name:
        parts.append(forecast(row, model.forecast))
    if model.offset is not None:
        offset = _own_column(row, "offset", model.offset)
        row.require(offset.is_within(WIDEST_OFFSET))
        parts.append(offset.value)
    return total(model.intercept, *parts)


def _absorbed(row: Row, factor: FixedEffects) -> Sql:
    """The average effect, which an unseen or missing level may get, is 0."""
    levels = row.levels(factor.source)
    if row.model.unseen != "reference":
        row.require(levels.is_among(factor.levels))
    return levels.look_up(dict(zip(factor.levels, factor.effects, strict=True)), 0.0)


def _own_column(row: Row, role: str, name: str) -> Numbers:
    """That of the offset or of the exposure."""
    if not name:
        raise RegmodelError(
            f"The model's {role} came as an array, so SQL has no column to read it from. Put it in a column of X, and "
            f"fit again with that column's name as the {role}."
        )
    return row.numbers(name)
