"""Gaps in a column that no model can hold cost no rows."""

from dataclasses import dataclass

import numpy as np
import pandas as pd
import pyomo.core as pyo
import pytest
import statsmodels.api as sm

from regmodel import HolisticRegressor, RegmodelError, best_subset, best_subsets, build_model
from regmodel.constraints import AtMost, Constraint, Exclude, Group, Include, Requires

OBSERVED = np.arange(200) % 10 == 0


def table():
    """y is made of a, b and e, which is 90% empty."""
    rng = np.random.default_rng(0)
    X = pd.DataFrame(rng.uniform(1, 5, size=(200, 4)), columns=list("abce"))
    return X.assign(e=X.e.where(OBSERVED)), 2 * X.a + X.b + X.e + rng.normal(size=200)


@dataclass(frozen=True)
class TooDear(Constraint):
    """e needs two units of a resource of which there is one."""

    def build(self, block, v):
        block.units = pyo.Var(bounds=(0, 1))
        block.needs = pyo.Constraint(expr=2 * v.z("e") <= block.units)


@dataclass(frozen=True)
class Screen(Constraint):
    """Bars e if it correlates with a by less than `least`."""

    least: float

    def build(self, block, v):
        if "e" in v.terms and abs(v.design.correlation("e", "a")) < self.least:
            v.z("e").fix(0)


@pytest.mark.parametrize("missing", ["error", "drop"])
@pytest.mark.parametrize(
    "rules",
    [
        [Exclude(["e"])],
        [Include(["a"]), AtMost(["a", "e"], 1)],
        [Requires("e", ["c"]), AtMost(["c", "e"], 1)],
        [TooDear()],
        [Screen(0.9)],
    ],
    ids=lambda rules: type(rules[0]).__name__,
)
def test_a_column_that_the_rules_bar_costs_no_rows(rules, missing):
    X, y = table()
    expected, options = sm.OLS(y, sm.add_constant(X[["a", "b"]])).fit(), {"constraints": rules, "missing": missing}
    fit = HolisticRegressor(test_size=0, **options).fit(X, y)
    for model in (fit.models_[0], best_subset(X, y, 2, **options), best_subsets(X, y, 2, **options)[-1]):
        np.testing.assert_allclose([model.intercept, *model.coef], expected.params)
        assert model.notes[0].startswith("Left out 'e': the rules keep it out")
    np.testing.assert_allclose(fit.predict(X.to_numpy()), expected.fittedvalues)
    assert "the rules keep it out" in fit.explain("e") and "e" not in build_model(X, y, 2, **options).z


def test_a_column_that_can_enter_costs_its_rows_and_the_note_names_it():
    X, y = table()
    X.loc[0, "b"], y[10] = np.nan, np.inf
    for rules in ([], [AtMost(["a", "e"], 1)], [Exclude(["log(e)"])]):
        model = best_subset(X, y, 3, constraints=rules, missing="drop", transforms=["log"])
        assert model.n_rows == 18 and model.notes[0].endswith("'e' has 180; column 'b' has 1; the target 'y' has 1.")
    model = best_subset(X, y, 3, constraints=[Exclude(["e"])], missing="drop")
    assert model.n_rows == 198 and "Dropped 2 of 200" in model.notes[0] and "'e'" not in model.notes[0]


def test_a_rule_that_reads_the_data_is_judged_on_real_values():
    X, y = table()
    assert best_subset(X.assign(e=X.e / 9 + X.a), y, 2, constraints=[Screen(0.9)], missing="drop").n_rows == 20


def test_a_rule_that_cannot_be_built_without_the_column_keeps_it():
    @dataclass(frozen=True)
    class Insistent(Constraint):
        def build(self, block, v):
            v.z(v.design.term("e").name).fix(0)

    assert best_subset(*table(), 2, constraints=[Insistent()], missing="drop").n_rows == 20


def test_rules_may_still_name_a_barred_columns_forms_levels_and_group():
    X, y = table()
    X["kind"] = pd.Series(np.resize(list("ppq"), 200)).where(OBSERVED)
    rules = [Exclude(["e", "log(e)", "kind", "a:c"]), Group(["kind", "b"])]
    fit = HolisticRegressor(rules, transforms={"e": "log"}, interactions=[("a", "c")], test_size=0).fit(X, y)
    assert (fit.models_[0].terms, fit.models_[0].n_rows) == (("a",), 200)
    assert "the rules keep it out" in fit.explain("kind[q]")


@pytest.mark.parametrize(
    "column",
    [
        pd.Series(1.0, range(200)),
        pd.Series("yes", range(200)),
        pd.Series(np.nan, range(200)),
        pd.Series([None] * 200),
        pd.Series([f"id{row}" for row in range(200)]),
        pd.Series(pd.date_range("2020", periods=200)),
    ],
    ids=["constant", "one level", "no number", "no text", "id", "date"],
)
def test_a_column_with_nothing_to_offer_costs_no_rows(column):
    X, y = table()
    model = best_subset(X.assign(e=column.where(OBSERVED)), y, 2, transforms=["square"])
    assert model.rss == best_subset(X.drop(columns="e"), y, 2, transforms=["square"]).rss
    assert model.notes[0].startswith("Left out 'e'")


def test_a_misspelt_rule_is_still_reported():
    with pytest.raises(RegmodelError, match="Did you mean 'e'"):
        best_subset(*table(), constraints=[Exclude(["ee"])], missing="drop")
