"""The guess of a missing value: its regression on those of its helpers that the row has.

Twelve helpers can be missing in 4,096 ways, too many to list a regression for each. So the SQL solves the row's own, by
Gaussian elimination. Take the helpers' correlations, bordered by a row for each target with its covariances, and by a
column with the helpers' standardised values. Once every known helper has been eliminated, and every missing one passed
over, what is left where that column meets a target's row is the target's mean less its guess.
"""

from collections.abc import Callable, Sequence
from typing import NamedTuple

import numpy as np
from sqlglot import exp

from regmodel.design.guesses import RIDGE, Guess, Variable
from regmodel.results.sql.row import Row
from regmodel.results.sql.syntax import (
    Sql,
    Steps,
    Value,
    all_of,
    any_of,
    as_sql,
    binary,
    clipped,
    double,
    minus,
    negated,
    over,
    times,
    total,
    when,
)


class _Helper(NamedTuple):
    """A cell that is neither known nor missing cannot be read."""

    value: Sql
    is_known: Sql
    is_missing: Sql


def with_guess(row: Row, guess: Guess, targets: Sequence[int], use: Callable[[list[Sql]], Sql], has_value: Sql) -> Sql:
    """What `use` makes of the guesses of the targets at these places. A row that `has_value` needs none."""
    width = len(guess.targets)
    mean, covariance = np.array(guess.mean), np.array(guess.covariance)
    if not guess.helpers or not targets:
        return use([as_sql(np.clip(mean[target], guess.least, guess.most)) for target in targets])

    def guesses(shifts: Sequence[Value]) -> list[Sql]:
        means = mean[list(targets)]
        return [clipped(total(own, shift), guess.least, guess.most) for own, shift in zip(means, shifts, strict=True)]

    scale = np.sqrt(covariance.diagonal()[width:])
    among = covariance[width:, width:] / np.outer(scale, scale) + RIDGE * np.eye(len(scale))
    with_targets = covariance[list(targets), width:] / scale
    helpers = [_helper(row, variable) for variable in guess.helpers]
    standardised = [
        times(1 / own_scale, minus(helper.value, own_mean))
        for helper, own_mean, own_scale in zip(helpers, mean[width:], scale, strict=True)
    ]
    if not row.database.has_steps:
        row.partly_guessed.append(guess.source)
        row.require(any_of(has_value, all_of(*(helper.is_known for helper in helpers))))
        slopes = np.linalg.solve(among, with_targets.T).T
        return use(guesses([total(*map(times, own, standardised)) for own in slopes]))

    row.require(any_of(has_value, all_of(*(any_of(helper.is_known, helper.is_missing) for helper in helpers))))
    steps = Steps()
    shifts = _eliminate(steps, among, with_targets, standardised, [helper.is_known for helper in helpers])
    named = steps.add({f"guess{place}": value for place, value in enumerate(guesses(shifts))})
    return steps.result(use(list(named.values())))


def _helper(row: Row, variable: Variable) -> _Helper:
    name, level = variable
    if level:
        is_missing = row.levels(name).is_missing
        return _Helper(double(row.by_level(name, {level: 1.0})), negated(is_missing), is_missing)
    numbers = row.numbers(name)
    return _Helper(numbers.value, numbers.is_moderate, numbers.is_missing)


def _eliminate(
    steps: Steps, among: np.ndarray, with_targets: np.ndarray, values: list[Sql], is_known: list[Sql]
) -> list[Sql]:
    """Add a step for each helper, and return how far each target's guess lies from its mean.

    The matrix is symmetric, so only its entries (i, j) with i <= j are kept. The helpers come first, then the column of
    their values, and then the targets.
    """
    count = len(among)
    targets = range(count + 1, count + 1 + len(with_targets))
    inputs: dict[str, Value] = {}
    for i in range(count):
        inputs[f"has{i}"] = double(when(is_known[i], 1, 0))
        inputs[f"z{i}"] = when(is_known[i], values[i], 0)
    named = steps.add(inputs)

    matrix: dict[tuple[int, int], Value] = {(count, target): 0.0 for target in targets}
    for i in range(count):
        matrix |= {(i, j): among[i, j] for j in range(i, count)}
        matrix[i, count] = named[f"z{i}"]
        matrix |= {(i, target): own[i] for target, own in zip(targets, with_targets, strict=True)}

    for k in range(count):
        # This is 0 for a missing helper, which leaves the matrix as it is.
        inverse = over(named[f"has{k}"], matrix[k, k])
        left = [(i, j) for i, j in matrix if i > k]
        step: dict[str, Value] = {f"has{i}": named[f"has{i}"] for i in range(k + 1, count)}
        for i, j in left:
            step[f"m{i}_{j}"] = binary(exp.Sub, matrix[i, j], times(inverse, matrix[k, i], matrix[k, j]))
        named = steps.add(step)
        matrix = {(i, j): named[f"m{i}_{j}"] for i, j in left}
    return [times(-1, matrix[count, target]) for target in targets]
