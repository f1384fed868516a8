"""Writes the Pyomo model: the link between z and beta, the loss, and one block of rows for each rule."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pyomo.core as pyo
from pyomo.core.expr import LinearExpression, MonomialTermExpression

from regmodel.deadline import checkpoint
from regmodel.design.scaling import Design
from regmodel.errors import UnsupportedError
from regmodel.losses.expressions import weighted_sum
from regmodel.model.compiled_rule import CompiledRule
from regmodel.model.fit import Fit
from regmodel.model.linear_constraints import LinearConstraints
from regmodel.model.loss import Loss
from regmodel.model.loss_variables import CoefficientBounds, Form, LossVariables
from regmodel.model.problem import Problem, Solution
from regmodel.numerics.term_constraints import FREE, IN

# Beyond this magnified range, solvers of quadratic problems have been seen to cut off the optimum.
_WIDEST_SAFE_RANGE = 2e3


@dataclass(frozen=True)
class Formulation:
    """A problem as a Pyomo model, which `formulate` makes, and the way back from its variables.

    Attributes
    ----------
    problem : Problem
        What it was made from.
    model : pyomo.ConcreteModel
        It has a binary z for each free term. The variables' values are set to the start.
    state : ndarray
        For each term, whether it is fixed IN, fixed OUT or FREE.
    box : CoefficientBounds
        The columns that are left, and bounds on their coefficients.
    steps : list
        A variable for each of `box.columns`: beta = box.centre + steps / scale.
    scale : float
        How much the steps are magnified.
    magnification : float
        The model's objective is the problem's times this.
    omits_squares : bool
        Whether the loss is least squares and the form is "omitted", so that the solver must add the squares.
    """

    problem: Problem
    model: pyo.ConcreteModel
    state: np.ndarray
    box: CoefficientBounds
    steps: list[Any]
    scale: float
    magnification: float
    omits_squares: bool = False

    @property
    def is_continuous(self) -> bool:
        """Whether no variable of the model is an integer."""
        return is_continuous(self.model)

    def read_z(self) -> np.ndarray:
        """The selection at the variables' values, with one entry for every term, fixed or free."""
        z = self.state.astype(float)
        z[self.state == FREE] = [variable.value for variable in self.model.z.values()]
        return z

    def read_fit(self) -> Fit:
        """The coefficients at the variables' values."""
        beta = self.box.centre + np.array([step.value for step in self.steps]) / self.scale
        design = self.problem.design
        level = pyo.value(fitted_level(self.model, design), exception=False)
        return Fit(self.box.columns, beta, offset=0.0 if level is None else design.offset_for(level))


def fitted_level(model: pyo.ConcreteModel, design: Design) -> Any:
    """What is fitted at the columns' means. For least squares that is y's mean, and needs no variable."""
    return getattr(model.loss, "level", design.y_mean)


def is_continuous(model: pyo.ConcreteModel) -> bool:
    return all(variable.is_continuous() for variable in model.component_data_objects(pyo.Var))


@dataclass
class Builder:
    """Writes one model. A `place` is a position among `box.columns`."""

    problem: Problem
    constraints: LinearConstraints
    start: Solution
    form: Form
    state: np.ndarray
    box: CoefficientBounds
    magnification: float

    def __post_init__(self) -> None:
        self.design = self.problem.design
        self.scale = self.magnification**self.problem.loss.scale_power
        self.model = pyo.ConcreteModel(name="regmodel")
        self.names = [self.design.columns[column] for column in self.box.columns]
        self.place = {int(column): place for place, column in enumerate(self.box.columns)}
        self.start_fit = self.start.fit.on(self.box.columns)
        # The pairs of variables of which at most one may differ from 0.
        self.exclusive: list[list[Any]] = []

    def drop_unsafe_bounds(self) -> None:
        """Give up any bounds that are too wide to serve as a big M."""

    def build(self) -> Formulation:
        model, box = self.model, self.box
        self.centre, self.lower, self.upper = (self.scale * values for values in (box.centre, box.lower, box.upper))
        self._add_variables()
        model.link = pyo.Block()
        model.link.bounded = pyo.ConstraintList()
        model.link.defined = pyo.ConstraintList()
        model.link.helper = pyo.VarList()
        for place, term in enumerate(self.design.column_term[box.columns]):
            if self.state[term] == FREE:
                self._link(place, self.z[term], (1, -1))
        self._add_rules()
        if self.exclusive:
            pairs = range(len(self.exclusive))
            model.link.either = pyo.SOSConstraint(pairs, rule=lambda _, pair: self.exclusive[pair], sos=1)
        model.objective = pyo.Objective(expr=self.magnification * self._objective())
        return Formulation(self.problem, model, self.state, box, self.steps, self.scale, self.magnification)

    def _objective(self) -> Any:
        problem = self.problem
        self.model.loss = pyo.Block()
        v = LossVariables(self.design, self.box, self.steps, self.scale, self.form, self.start_fit, problem.l2)
        objective = problem.loss.build(self.model.loss, v)
        if problem.gamma:
            objective += problem.gamma / self.scale * self._l1_norm()
        if problem.l2:
            objective += self._ridge_term()
        if problem.price is not None:
            objective += self._price_of_size(problem.price[: problem.k + 1])
        return objective

    def _ridge_term(self) -> Any:
        squares = sum(self._coefficient(place) ** 2 for place in range(len(self.steps)))
        return self.problem.l2 / 2 / self.scale**2 * squares

    def _add_variables(self) -> None:
        """`self.z` gets a variable for each free term, and the number 0 or 1 for each fixed one."""
        model, names = self.model, self.design.sample.term_names
        model.z = pyo.Var([names[term] for term in (self.state == FREE).nonzero()[0]], within=pyo.Binary)
        self.z: list[Any] = [
            model.z[name] if fixed == FREE else fixed for name, fixed in zip(names, self.state.tolist(), strict=True)
        ]
        for term in (self.state == FREE).nonzero()[0]:
            self.z[term].value = int(self.start.z[term])
        model.beta = pyo.Var(self.names)
        self.steps = list(model.beta.values())
        for place, step in enumerate(self.steps):
            step.value = float(self.scale * self.start_fit.beta[place] - self.centre[place])
            step.bounds = (
                _finite(self.lower[place] - self.centre[place]),
                _finite(self.upper[place] - self.centre[place]),
            )

    def _coefficient(self, place: int) -> Any:
        """scale * beta."""
        return self.steps[place] + float(self.centre[place]) if self.centre[place] else self.steps[place]

    def _link(self, place: int, switch: Any, signs: tuple[int, ...]) -> None:
        """Make switch = 0 force sign * beta <= 0, for each of `signs`: by a big M if one is proven, or else by SOS1."""
        link, beta = self.model.link, self._coefficient(place)
        big_m = {1: float(self.upper[place]), -1: float(-self.lower[place])}
        if all(np.isfinite(big_m[sign]) for sign in signs):
            for sign in signs:
                link.bounded.add(sign * beta - max(big_m[sign], 0.0) * switch <= 0)
            return
        if self.form.link == "bounds":
            raise UnsupportedError(
                "No bounds on the coefficients can be proven, as the columns are dependent or nearly so. "
                "Link them by SOS1 instead (--link sos1), on scip, gurobi or cplex."
            )
        off = link.helper.add()
        off.bounds, off.value = (0, 1), 1 - switch.value
        link.defined.add(off + switch == 1)
        if len(signs) == 2 and not self.centre[place]:
            self.exclusive.append([off, beta])
            return
        part = link.helper.add()  # SOS1 takes only variables, so one stands for the part of beta that must be 0
        if len(signs) == 2:
            link.defined.add(part == beta)
        else:
            part.setlb(0)
            link.defined.add(part >= signs[0] * beta)
        self.exclusive.append([off, part])

    def _l1_norm(self) -> Any:
        """scale * |beta|_1. Only a coefficient that may take either sign needs a variable for its magnitude."""
        block = self.model.l1 = pyo.Block()
        unsigned = [place for place in range(len(self.names)) if self.lower[place] < 0 < self.upper[place]]
        block.magnitude = pyo.Var([self.names[place] for place in unsigned], within=pyo.NonNegativeReals)
        block.above = pyo.ConstraintList()
        for place, magnitude in zip(unsigned, block.magnitude.values(), strict=True):
            magnitude.value = abs(float(self.scale * self.start_fit.beta[place]))
            block.above.add(magnitude >= self._coefficient(place))
            block.above.add(magnitude >= -self._coefficient(place))
        signed = [place for place in range(len(self.names)) if not self.lower[place] < 0 < self.upper[place]]
        return sum(block.magnitude.values()) + sum(
            (1 if self.lower[place] >= 0 else -1) * self._coefficient(place) for place in signed
        )

    def _price_of_size(self, price: np.ndarray) -> Any:
        """Cp's price is linear in the size. Any other takes one binary for each size."""
        size = sum(width * z for width, z in zip(self.design.widths.tolist(), self.z, strict=True))
        if np.allclose(price, np.linspace(0, price[-1], len(price)), rtol=1e-12, atol=0):
            return float(price[-1] / max(len(price) - 1, 1)) * size
        block = self.model.size = pyo.Block()
        # beyond[s] = 1 if the size is above s. Branching on it splits the sizes into two ranges.
        block.beyond = pyo.Var(
            range(len(price) - 1), within=pyo.Binary, initialize=lambda _, s: int(self.start.size > s)
        )
        block.total = pyo.Constraint(expr=sum(block.beyond.values()) == size)
        block.ordered = pyo.Constraint(range(1, len(price) - 1), rule=lambda b, s: b.beyond[s] <= b.beyond[s - 1])
        return float(price[0]) + weighted_sum(np.diff(price), list(block.beyond.values()))

    def _add_rules(self) -> None:
        """Write each rule's compiled rows over the variables that are left."""
        terms = len(self.design.terms)
        # Each entry of the rows' x is a constant, plus a multiple of a variable unless it is fixed.
        constant = np.concatenate([self.state == IN, np.zeros(len(self.design.columns))])
        constant[terms + self.box.columns] = self.box.centre
        shared: list[Any] = [None if isinstance(z, int) else z for z in self.z] + [None] * len(self.design.columns)
        for column, step in zip(self.box.columns, self.steps, strict=True):
            shared[terms + column] = step
        for position, part in enumerate(self.constraints.parts):
            block = pyo.Block()
            self.model.add_component(f"{type(part.rule).__name__}_{position}", block)
            self._add_own_variables(block, part)
            self._add_rows(block, part, shared, constant)

    def _add_own_variables(self, block: pyo.Block, part: CompiledRule) -> None:
        """A rule's own variables. One that stands for a coefficient's sign is linked to that coefficient."""
        block.own = pyo.Var([own.name for own in part.own])
        for own, variable in zip(part.own, block.own.values(), strict=True):
            if own.integer:
                variable.domain = pyo.Binary if (own.lower, own.upper) == (0, 1) else pyo.Integers
            variable.bounds = _finite(own.lower), _finite(own.upper)
            if own.sign and own.column in self.place:
                place = self.place[own.column]
                variable.value = int(own.sign * self.start_fit.beta[place] > 0)
                self._link(place, variable, (own.sign,))

    def _add_rows(self, block: pyo.Block, part: CompiledRule, shared: list[Any], constant: np.ndarray) -> None:
        """`shared` has the variable of each term and column, or None if it is fixed. Constants move to the sides."""
        terms = len(self.design.terms)
        variables = shared + list(block.own.values())
        multiple = np.ones(len(variables))
        multiple[terms : len(shared)] = 1 / self.scale
        offsets = np.append(constant, np.zeros(len(part.own)))[part.variable] * part.weight
        shift = np.bincount(part.row, offsets, len(part.lower))
        # A row on coefficients is magnified with them.
        on_beta = np.bincount(part.row, (part.variable >= terms) & (part.variable < len(shared)), len(part.lower))
        stretch = np.where(on_beta > 0, self.scale, 1.0)
        weights = part.weight * multiple[part.variable] * stretch[part.row]
        bodies: list[list[Any]] = [[] for _ in part.lower]
        for row, index, weight in zip(part.row.tolist(), part.variable.tolist(), weights.tolist(), strict=True):
            if variables[index] is not None:
                bodies[row].append(MonomialTermExpression((weight, variables[index])))
        lowers, uppers = (part.lower - shift) * stretch, (part.upper - shift) * stretch
        block.rows = pyo.ConstraintList()
        for body, lower, upper in zip(bodies, lowers, uppers, strict=True):
            checkpoint()
            if body and lower == upper:
                block.rows.add(LinearExpression(body) == float(lower))
            elif body and (np.isfinite(lower) or np.isfinite(upper)):
                block.rows.add((_finite(lower), LinearExpression(body), _finite(upper)))


class _LeastSquaresBuilder(Builder):
    """Least squares writes its squares as the `Form` asks, with the ridge term among them."""

    def drop_unsafe_bounds(self) -> None:
        """Nearly collinear columns, or a tiny L1 weight, give very wide bounds. SOS1 links those columns instead."""
        box = self.box
        is_loose = self.scale * (box.upper - box.lower) > _WIDEST_SAFE_RANGE
        if is_loose.any() and self.form.link == "auto" and self.form.quadratic != "omitted":
            lower = np.where(is_loose, -np.inf, box.lower)
            upper = np.where(is_loose, np.inf, box.upper)
            # The full fit is then too far away to centre on.
            self.box = CoefficientBounds(box.columns, box.ceiling, self.start_fit.beta, lower, upper)

    def build(self) -> Formulation:
        return replace(super().build(), omits_squares=self.form.quadratic == "omitted")

    def _ridge_term(self) -> Any:
        return 0


def builder_for(loss: Loss) -> type[Builder]:
    return _LeastSquaresBuilder if loss.is_quadratic else Builder


def _finite(value: float) -> float | None:
    return float(value) if np.isfinite(value) else None
