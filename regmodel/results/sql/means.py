"""From the linear predictor, eta, to the prediction: the inverse of the link, or of the target's transform."""

from collections.abc import Callable
from functools import partial

import numpy as np
from sqlglot import exp

from regmodel.design.target import TargetScale
from regmodel.families.arithmetic import worked_out
from regmodel.families.link import FURTHEST
from regmodel.results.model import Model
from regmodel.results.sql.databases import Database
from regmodel.results.sql.syntax import (
    Sql,
    Steps,
    Value,
    as_sql,
    at_least,
    binary,
    call,
    clipped,
    over,
    power,
    times,
    total,
)

# Within this, exp neither overflows nor underflows. In PostgreSQL either is an error.
_WIDEST_EXPONENT = 708.0
# Beyond this, the normal distribution function is within 1e-15 of 0 or of 1.
_WIDEST_PROBIT = 8.0


def _exp(value: Sql) -> Sql:
    return call(exp.Exp, clipped(value, -_WIDEST_EXPONENT, _WIDEST_EXPONENT))


def _normal_cdf(eta: Sql, database: Database) -> Sql:
    """Few databases have the normal distribution function, so this is its Fourier series between -L and L.

    With w = n pi / L, it is 1/2 + z / 2L + the sum over n of exp(-w^2 / 2) sin(w z) / (n pi). The terms that are left
    out, from n = 21 on, are below 1e-16.
    """

    def series(z: Sql) -> Sql:
        waves = []
        for n in range(1, 21):
            frequency = n * np.pi / _WIDEST_PROBIT
            sine = exp.Anonymous(this="SIN", expressions=[times(frequency, z)])
            waves.append(times(np.exp(-(frequency**2) / 2) / (n * np.pi), sine))
        return clipped(total(0.5, over(z, 2 * _WIDEST_PROBIT), *waves), 0, 1)

    z = clipped(eta, -_WIDEST_PROBIT, _WIDEST_PROBIT)
    if not database.has_steps:
        return series(z)
    steps = Steps()
    return steps.result(series(steps.add({"z": z})["z"]))


def operations(database: Database) -> dict[str, Callable[..., Value]]:
    """Those that a link's formula may use."""
    return {
        "number": float,
        "+": total,
        "-": partial(binary, exp.Sub),
        "*": times,
        "/": over,
        "**": partial(binary, exp.Pow),
        "exp": _exp,
        "expm1": lambda value: total(_exp(value), -1),
        "log": partial(call, exp.Ln),
        "log1p": lambda value: call(exp.Ln, total(1, value)),
        "sqrt": partial(call, exp.Sqrt),
        "normal_cdf": partial(_normal_cdf, database=database),
    }


def mean(model: Model, eta: Sql, database: Database) -> Sql:
    if not model.link:
        return _in_own_units(model.target_scale, eta) if model.target_scale else eta
    return as_sql(worked_out(model.link_formula, clipped(eta, -FURTHEST, FURTHEST), operations(database)))


def _in_own_units(scale: TargetScale, fitted: Sql) -> Sql:
    """As `TargetScale.mean`, but NULL where that overflows."""
    shifted = total(fitted, scale.shift)
    if scale.function == "sqrt":
        return total(power(at_least(shifted, 0), 2), scale.variance)
    exponent = clipped(shifted, -_WIDEST_EXPONENT, _WIDEST_EXPONENT)
    return call(exp.Exp, exp.Nullif(this=exponent, expression=as_sql(_WIDEST_EXPONENT)))
