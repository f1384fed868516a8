"""Builds one rule's Pyomo block and reads its rows back as numbers."""

import io
import logging
from dataclasses import dataclass
from math import inf
from typing import Any, NamedTuple

import numpy as np
import pyomo.core as pyo
from pyomo.common.log import LoggingIntercept
from pyomo.repn import generate_standard_repn

from regmodel.constraints.base import Constraint, describe
from regmodel.constraints.variables import Variables
from regmodel.design.scaling import Design
from regmodel.errors import RegmodelError

_READABLE = {pyo.Block, pyo.Constraint, pyo.Expression, pyo.Param, pyo.RangeSet, pyo.Set, pyo.SetOf, pyo.Var}
_LINEAR_ONLY = (
    "Every backend takes linear rows only. Write it in v.z, v.coef, v.positive, v.negative and variables of your own, "
    "each multiplied by a number."
)


class OwnVariable(NamedTuple):
    """A variable of a rule. With `sign` = 1 or -1, a value of 0 forces sign * beta[column] <= 0."""

    name: str
    lower: float
    upper: float
    integer: bool
    column: int = -1
    sign: int = 0


@dataclass(frozen=True, eq=False)
class CompiledRule:
    """lower <= A x <= upper, with A as triplets. x is the terms' z, the scaled coefficients, then `own`."""

    rule: Constraint
    row: np.ndarray
    variable: np.ndarray
    weight: np.ndarray
    lower: np.ndarray
    upper: np.ndarray
    own: tuple[OwnVariable, ...]
    left_out: tuple[str, ...]
    reads_data: bool


def compile_rule(rule: Constraint, design: Design, groups: tuple[tuple[str, ...], ...]) -> CompiledRule:
    model = pyo.Block(concrete=True)
    model.rule = pyo.Block()
    v = Variables(model, design, groups)
    try:
        # Pyomo logs an error before it raises one; the message below says it once.
        with LoggingIntercept(io.StringIO(), "pyomo.core", logging.ERROR):
            rule.build(model.rule, v)
    except RegmodelError as error:
        raise RegmodelError(f"{describe(rule)}: {error}") from error
    except Exception as error:
        reason = " ".join(str(error).split())
        raise RegmodelError(f"{describe(rule)} failed in build(): {type(error).__name__}: {reason}") from error
    for kind in model.rule.collect_ctypes() - _READABLE:
        raise RegmodelError(f"{describe(rule)} adds a Pyomo {kind.__name__}. {_LINEAR_ONLY}")
    return _Reader(rule, v).read(model.rule)


class _Reader:
    def __init__(self, rule: Constraint, v: Variables) -> None:
        self._reads_data = v.design_was_read or bool(v.made["coef"])
        self._rule, self._v, self._design = rule, v, v.design
        self._first_own = len(v.terms) + len(v.design.columns)
        self._position: dict[int, int | None] = {}  # by id of the Pyomo variable; None for one that is always 0
        self._own: list[OwnVariable] = []
        self._entries: list[tuple[int, int, float]] = []
        self._sides: list[tuple[float, float]] = []

    def read(self, block: pyo.Block) -> CompiledRule:
        self._place_shared_variables()
        for row in block.component_data_objects(pyo.Constraint, active=True):
            lower, body, upper = row.to_bounded_expression(evaluate_bounds=True)
            form = generate_standard_repn(body, quadratic=False)
            if not form.is_linear():
                raise RegmodelError(f"The row {row.local_name} of {describe(self._rule)} is not linear. {_LINEAR_ONLY}")
            self._add_row(form.linear_vars, form.linear_coefs, lower, upper, form.constant)
        entries = np.array(self._entries, dtype=float).reshape(-1, 3)
        sides = np.array(self._sides, dtype=float).reshape(-1, 2)
        if not np.isfinite(entries).all() or np.isnan(sides).any():
            raise RegmodelError(f"{describe(self._rule)} has a weight or a limit that is NaN or infinite. Correct it.")
        row, variable, weight = entries[:, 0].astype(int), entries[:, 1].astype(int), entries[:, 2]
        weight, divisor = self._rescale(row, variable, weight)
        left_out = dict.fromkeys(
            name for made in self._v.made.values() for name in made if name in self._design.left_out
        )
        lower, upper = sides.T / divisor
        return CompiledRule(
            self._rule, row, variable, weight, lower, upper, tuple(self._own), tuple(left_out), self._reads_data
        )

    def _place_shared_variables(self) -> None:
        sample, made = self._design.sample, self._v.made
        for kind, variables in made.items():
            for name, variable in variables.items():
                position: int | None = None
                if name in sample.left_out:
                    pass
                elif kind == "z":
                    position = sample.term_position[name]
                elif kind == "coef":
                    position = len(sample.terms) + sample.column_position[name]
                else:
                    position, sign = self._first_own + len(self._own), 1 if kind == "positive" else -1
                    self._own.append(OwnVariable(f"{kind}[{name}]", 0, 1, True, sample.column_position[name], sign))
                self._position[id(variable)] = position
                self._keep_bounds(variable, (None, None) if kind == "coef" else (0, 1))
        for name, positive in made["positive"].items():
            self._add_row([positive, made["negative"][name], made["z"][self._v.term_of(name)]], [1, 1, -1], None, 0)

    def _keep_bounds(self, variable: Any, usual: tuple[int | None, int | None]) -> None:
        """A rule may call fix(), setlb() or setub() on a shared variable. That becomes a row."""
        if variable.fixed:
            variable.unfix()
            self._add_row([variable], [1], variable.value, variable.value)
        if variable.bounds != usual:
            self._add_row([variable], [1], *variable.bounds)
        if usual[0] is None and not variable.is_continuous():
            raise RegmodelError(
                f"{describe(self._rule)} changes a coefficient's domain. Equate it to your own variable."
            )

    def _add_row(
        self, variables: Any, weights: Any, lower: float | None, upper: float | None, constant: float = 0
    ) -> None:
        for variable, weight in zip(variables, weights, strict=True):
            if id(variable) not in self._position:
                self._add_own(variable)
            position = self._position[id(variable)]
            if position is not None and weight:
                self._entries.append((len(self._sides), position, weight))
        self._sides.append((-inf if lower is None else lower - constant, inf if upper is None else upper - constant))

    def _add_own(self, variable: Any) -> None:
        if not variable.is_integer() and not variable.is_continuous():
            raise RegmodelError(f"{variable.name} of {describe(self._rule)} must be binary, integer or continuous.")
        lower, upper = (
            default if side is None else side for side, default in zip(variable.bounds, (-inf, inf), strict=True)
        )
        self._position[id(variable)] = self._first_own + len(self._own)
        self._own.append(OwnVariable(variable.name.removeprefix("rule."), lower, upper, variable.is_integer()))

    def _rescale(self, row: np.ndarray, variable: np.ndarray, weight: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Put the rows in scaled coefficients with a leading weight of 1, so that tolerances mean the same in all."""
        terms = len(self._design.terms)
        is_beta = (variable >= terms) & (variable < self._first_own)
        weight[is_beta] *= self._design.unit[variable[is_beta] - terms]
        divisor = self._largest(row[is_beta], weight[is_beta])
        for place, own in enumerate(self._own):
            # A continuous variable beside coefficients is in the data's units too, and takes their scale.
            entries = variable == self._first_own + place if not own.integer else np.zeros(0, bool)
            if entries.any() and divisor[row[entries]].any():
                beside = entries & (divisor[row] > 0)
                unit = np.min(divisor[row[beside]] / np.abs(weight[beside]))
                weight[entries] *= unit
                self._own[place] = own._replace(lower=own.lower / unit, upper=own.upper / unit)
        divisor = np.where(divisor > 0, divisor, self._largest(row, weight))
        divisor[divisor == 0] = 1
        return weight / divisor[row], divisor

    def _largest(self, row: np.ndarray, weight: np.ndarray) -> np.ndarray:
        largest = np.zeros(len(self._sides))
        np.maximum.at(largest, row, np.abs(weight))
        return largest
