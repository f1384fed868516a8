"""From the linear predictor, eta, to the prediction: the inverse of the link, or of the target's transform."""

from collections.abc import Callable
from functools import partial

import numpy as np
from sqlglot import exp

from regmodel.design.target import TargetScale
from regmodel.families.arithmetic import worked_out
from regmodel.families.link import FURTHEST, Link
from regmodel.results.sql.databases import Database
from regmodel.results.sql.syntax import (
    Sql,
    Steps,
    as_sql,
    at_least,
    binary,
    call,
    clipped,
    over,
    power,
    times,
    total,
    when,
)

# Within this, exp neither overflows nor underflows, and leaves room for a factor. In PostgreSQL either is an error.
_WIDEST_EXPONENT = 690.0
# Beyond this, the normal distribution function is within 1e-15 of 0 or of 1.
_WIDEST_NORMAL = 8.0
# Below this, two terms of their series give expm1 and log1p to ten digits. Above it, exp and ln do.
_SMALL = 1e-5


def _exp(x: Sql) -> Sql:
    return call(exp.Exp, clipped(x, -_WIDEST_EXPONENT, _WIDEST_EXPONENT))


def _expm1(x: Sql) -> Sql:
    return when(_is_small(x), times(x, total(1, times(0.5, x))), total(_exp(x), -1))


def _log1p(x: Sql) -> Sql:
    return when(_is_small(x), times(x, total(1, times(-0.5, x))), call(exp.Ln, total(1, x)))


def _is_small(x: Sql) -> Sql:
    return binary(exp.LT, call(exp.Abs, x), _SMALL)


def _normal_cdf(x: Sql) -> Sql:
    """Few databases have it, so this is its Fourier series between -L and L.

    With w = n pi / L, it is 1/2 + x / 2L + the sum over n of exp(-w^2 / 2) sin(w x) / (n pi). The terms that are left
    out, from n = 21 on, are below 1e-16.
    """
    x = clipped(x, -_WIDEST_NORMAL, _WIDEST_NORMAL)
    waves = []
    for n in range(1, 21):
        frequency = n * np.pi / _WIDEST_NORMAL
        waves.append(times(np.exp(-(frequency**2) / 2) / (n * np.pi), call(exp.Sin, times(frequency, x))))
    return clipped(total(0.5, over(x, 2 * _WIDEST_NORMAL), *waves), 0, 1)


#: By name, what writes each operation that a link's formula may use.
IN_SQL: dict[str, Callable[..., Sql]] = {
    "number": as_sql,
    "+": total,
    "-": partial(binary, exp.Sub),
    "*": times,
    "/": over,
    "**": partial(binary, exp.Pow),
    "exp": _exp,
    "expm1": _expm1,
    "log": partial(call, exp.Ln),
    "log1p": _log1p,
    "sqrt": partial(call, exp.Sqrt),
    "normal_cdf": _normal_cdf,
}


def linked_mean(link: Link, eta: Sql, database: Database) -> Sql:
    eta = clipped(eta, *_where_it_moves(link))
    steps = Steps()
    of_named_eta = worked_out(link.formula, steps.add({"eta": eta})["eta"], IN_SQL)
    is_used_often = len(list(of_named_eta.find_all(exp.Column))) > 1
    if is_used_often and database.has_steps:
        return steps.result(of_named_eta)
    return worked_out(link.formula, eta, IN_SQL)


def _where_it_moves(link: Link) -> tuple[float, float]:
    """Beyond these values of eta the mean is at an end of its range, and the parts of its formula might overflow."""
    grid = np.arange(-FURTHEST, FURTHEST + 1)
    means = link.mean(grid)
    is_least, is_most = (np.isclose(means, end, rtol=1e-15, atol=1e-100) for end in link.limits)
    return float(grid[is_least][-1]), float(grid[is_most][0])


def in_own_units(scale: TargetScale, fitted: Sql) -> Sql:
    """As `TargetScale.mean`, but NULL where that is about to overflow."""
    shifted = total(fitted, scale.shift)
    if scale.function == "sqrt":
        return total(power(at_least(shifted, 0), 2), scale.variance)
    exponent = clipped(shifted, -_WIDEST_EXPONENT, _WIDEST_EXPONENT)
    return call(exp.Exp, exp.Nullif(this=exponent, expression=as_sql(_WIDEST_EXPONENT)))
