"""A rule's rows are taken as written, or refused by name. None is lost in silence."""

from collections.abc import Callable
from dataclasses import dataclass, field

import numpy as np
import pyomo.environ as pyo
import pytest

from regmodel import InfeasibleError, RegmodelError, best_subset
from regmodel.constraints import Constraint
from regmodel.testing import example_table
from tests.oracles import GENERAL, best_rss


@dataclass(frozen=True)
class Mine(Constraint):
    write: Callable = field(repr=False)

    def build(self, block, v):
        return self.write(block, v)


def solve(write, **options):
    return best_subset(*example_table(), 3, constraints=[Mine(write)], **options)


@pytest.mark.parametrize("backend", GENERAL)
@pytest.mark.parametrize(
    ("bounds", "step", "expected"), [((0, 4.6), 0.5, 2), ((7.4, 20), 0.5, 4), ((0, 0.3 / 0.1), 0.5, 1.5)]
)
def test_an_integer_stays_whole_inside_fractional_bounds(bounds, step, expected, backend):
    def write(block, v):
        block.steps = pyo.Var(within=pyo.Integers, bounds=bounds)
        block.row = pyo.Constraint(expr=v.coef("a") == step * block.steps)

    model = solve(write, backend=backend)
    assert (model.status, model.coef["a"]) == ("optimal", pytest.approx(expected))


def test_a_variable_that_is_summed_twice_counts_twice():
    def write(block, v):
        block.row = pyo.Constraint(expr=v.z("a") + v.z("b") + v.z("a") <= 1)

    X, y = example_table()
    assert "a" in best_subset(X, y, 3).terms
    assert solve(write).rss == pytest.approx(best_rss(X.drop(columns="a"), y, 3))


def in_a_loop(block, v):
    for name in "ab":
        block.row = pyo.Constraint(expr=v.z(name) == 0)


def in_a_loop_on_an_inner_block(block, v):
    block.inner = pyo.Block()
    in_a_loop(block.inner, v)


def in_a_loop_on_an_indexed_block(block, v):
    block.inner = pyo.Block([1, 2], rule=lambda inner, _: in_a_loop(inner, v))


def overwritten_by_an_expression(block, v):
    block.row = pyo.Constraint(expr=v.z("a") == 0)
    block.row = v.z("b") == 0


def yielded(block, v):
    yield v.z("a") == 0


def unset_weight(block, v):
    block.cost = pyo.Param(mutable=True)
    block.row = pyo.Constraint(expr=block.cost * v.z("a") <= 1)


def unset_limit(block, v):
    block.limit = pyo.Param(mutable=True)
    block.row = pyo.Constraint(expr=v.z("a") <= block.limit)


def no_whole_value(block, v):
    block.n = pyo.Var(within=pyo.Integers, bounds=(0.2, 0.8))
    block.row = pyo.Constraint(expr=v.z("a") <= block.n)


def foreign_variable(block, v):
    other = pyo.ConcreteModel()
    other.n = pyo.Var()
    block.row = pyo.Constraint(expr=v.z("a") <= other.n)


@pytest.mark.parametrize(
    ("write", "message"),
    [
        (in_a_loop, "block.row is assigned twice"),
        (in_a_loop_on_an_inner_block, "assigned twice"),
        (in_a_loop_on_an_indexed_block, "assigned twice"),
        (overwritten_by_an_expression, "assigned twice"),
        (lambda block, v: v.z("a") == 0, "returns its rows"),
        (lambda block, v: [pyo.Constraint(expr=v.z("a") == 0)], "returns its rows"),
        (yielded, "returns its rows"),
        (lambda block, v: setattr(block, "row", v.z("a") == 0), "block.row is not a Pyomo constraint"),
        (lambda block, v: setattr(block, "row", [pyo.Constraint(expr=v.z("a") == 0)]), "not a Pyomo constraint"),
        (lambda block, v: setattr(block.model(), "row", pyo.Constraint(expr=v.z("a") == 0)), "outside its block"),
        (lambda block, v: setattr(block.parent_block(), "z", pyo.Var()), "outside its block"),
        (lambda block, v: setattr(v.z("a").parent_block(), "row", pyo.Constraint(expr=v.z("a") == 0)), "outside"),
        (unset_weight, "Give each Param"),
        (unset_limit, "Give each Param"),
        (lambda block, v: v.z("a").fix(), "at no value"),
        (no_whole_value, "can take no value"),
        (foreign_variable, "not on its block"),
    ],
)
def test_a_slip_is_one_error_that_names_the_rule(write, message, capfd, caplog):
    with pytest.raises(RegmodelError, match=rf"^Mine\(\).*{message}"):
        solve(write)
    assert capfd.readouterr() == ("", "") and not caplog.records


@pytest.mark.parametrize("backend", GENERAL)
def test_a_rules_variables_may_be_named_like_the_shared_ones(backend):
    def write(block, v):
        block.positive, block.z = pyo.Var(["a"], within=pyo.Binary), pyo.Var(["a"], bounds=(0, 0))
        block.first = pyo.Constraint(expr=v.positive("a") <= block.positive["a"])
        block.second = pyo.Constraint(expr=block.positive["a"] <= block.z["a"])

    X, y = example_table()
    model = solve(write, backend=backend)
    assert (model.status, model.rss) == ("optimal", pytest.approx(best_rss(X.drop(columns="a"), y, 3)))


def test_a_row_that_is_always_true_is_dropped():
    def write(block, v):
        block.one = pyo.Constraint(expr=sum(v.z(name) for name in ()) <= 1)
        block.each = pyo.Constraint(["", "a"], rule=lambda _, names: sum(v.z(name) for name in names) <= 0)
        block.more = pyo.ConstraintList()
        return block.more.add(np.sum([]) <= 1)

    X, y = example_table()
    assert solve(write, backend="bnb").rss == pytest.approx(best_rss(X.drop(columns="a"), y, 3))


def test_a_row_that_is_never_true_is_a_conflict():
    with pytest.raises(InfeasibleError, match=r"No model obeys Mine\(\)"):
        solve(lambda block, v: setattr(block, "row", pyo.Constraint(expr=sum(v.z(name) for name in ()) >= 1)))
