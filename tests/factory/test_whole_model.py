"""The model from build_model stays right when rows in z are added."""

import pyomo.environ as pyo
import pytest
from pyomo.contrib.solver.common.factory import SolverFactory

from regmodel import best_subset, build_model
from regmodel.constraints import Bounds, EqualCoefficients, Exclude, Include, Linear, SameSign
from regmodel.datasets import load_example
from tests.oracles import best_objective


@pytest.mark.parametrize("gamma", [0.0, 0.05])
@pytest.mark.parametrize(
    ("rule", "more"),
    [
        (Linear({"bmi": 1, "bp": 1}, lower=6), Exclude(["bmi"])),
        (Bounds({"age": (20, None)}), Include(["age"])),
        (Bounds({"age": (-1, 0)}), Include(["age"])),
    ],
)
def test_a_row_in_z_may_make_the_optimum_worse_than_no_terms(rule, more, gamma):
    X, y = load_example()
    X = X[["age", "bmi", "bp", "s3", "s5"]]
    model = build_model(X, y, 3, gamma, [rule])
    model.more = pyo.Constraint(expr=model.z[more.terms[0]] == int(isinstance(more, Include)))
    SolverFactory("gurobi_persistent").solve(model, rel_gap=1e-8)
    assert pyo.value(model.objective) == pytest.approx(best_objective(X, y, 3, gamma, [rule, more]), rel=1e-6)


@pytest.mark.parametrize("loss", ["ls", "lms"])
@pytest.mark.parametrize(
    ("rule", "has_bounds"),
    [
        (Bounds({"bp": (-1, 1)}), True),
        (SameSign(["bp", "bmi"]), True),
        (EqualCoefficients(["bp", "bmi"]), True),
        (Linear({"bp": 1}, lower=1), False),
    ],
)
def test_the_coefficients_have_bounds_unless_a_rule_can_force_them_from_zero(rule, has_bounds, loss):
    X, y = load_example()
    model = build_model(X[["bmi", "bp"]][:21], y[:21], 2, 0.01, [rule], loss=loss)
    assert (pyo.SOSConstraint not in model.collect_ctypes()) == has_bounds


def test_the_cp_model_has_the_objective_that_best_subset_reports():
    X, y = load_example()
    model, chosen = build_model(X, y, criterion="cp"), best_subset(X, y, criterion="cp")
    SolverFactory("gurobi_persistent").solve(model, rel_gap=1e-8)
    assert tuple(name for name in X if model.z[name].value > 0.5) == chosen.terms
    assert pyo.value(model.objective) == pytest.approx(chosen.objective)
