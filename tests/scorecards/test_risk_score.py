"""RiskScore as its users meet it: the estimator, its questions, its card and its errors."""

import pickle
from dataclasses import dataclass

import numpy as np
import pandas as pd
import pyomo.environ as pyo
import pytest
import statsmodels.api as sm
from sklearn.base import clone
from sklearn.metrics import roc_auc_score
from sklearn.utils.estimator_checks import estimator_checks_generator

from regmodel import InfeasibleError, RegmodelError, RegmodelWarning, RiskScore
from regmodel.constraints import (
    AtLeast,
    Bounds,
    Constraint,
    EqualCoefficients,
    Exclude,
    Group,
    Include,
    Linear,
    MaxCorrelation,
    Monotone,
    Significant,
)
from regmodel.scorecards.risk.cuts import cut_points

SMALL = RiskScore(max_size=2, time_limit=None)
CHECKS = [
    pytest.param(*pair, id=f"{estimator.items}-{pair[1].func.__name__}", marks=marks)
    for estimator, marks in [
        (SMALL, ()),
        (RiskScore(time_limit=None), pytest.mark.slow),
        (RiskScore(max_size=2, items=None, time_limit=None), pytest.mark.slow),
    ]
    for pair in estimator_checks_generator(estimator)
]


@pytest.mark.parametrize(("estimator", "check"), CHECKS)
def test_scikit_learn_check(estimator, check, monkeypatch):
    monkeypatch.setenv("SCIPY_ARRAY_API", "1")
    check(clone(estimator))


def patients(rows=3000, seed=0):
    """The true score is 2 for an age of 60, 1 for ward b, and 3 for a pulse that was not taken."""
    rng = np.random.default_rng(seed)
    X = pd.DataFrame({"age": rng.integers(20, 100, rows), "ward": rng.choice(list("abc"), rows)})
    X["pulse"] = np.where(rng.random(rows) < 0.2, np.nan, rng.normal(80, 10, rows).round())
    total = 2 * (X.age >= 60) + (X.ward == "b") + 3 * X.pulse.isna()
    return X, pd.Series(np.where(total - 3 + rng.logistic(size=rows) > 0, "died", "lived"), name="fate")


def fitted(X, y, rules=(), **options):
    return RiskScore(rules, **{"max_size": 3, "points": (-3, 3), "time_limit": None} | options).fit(X, y)


@pytest.fixture(scope="module")
def score():
    return fitted(*patients(), positive="died")


def test_it_finds_the_true_score_and_its_line_is_the_logistic_fit(score):
    X, y = patients()
    assert score.points_.to_dict() == {"age >= 60": 2, "ward = b": 1, "pulse is missing": 3}
    reference = sm.Logit(y == "died", sm.add_constant(score.total(X))).fit(disp=0)
    assert score.loss_ == pytest.approx(-reference.llf)
    np.testing.assert_allclose([score.intercept_, score.slope_], reference.params, rtol=1e-5)
    assert list(score.classes_) == ["died", "lived"]
    np.testing.assert_allclose(score.predict_proba(X)[:, 0], reference.predict(), rtol=1e-5)


def test_the_card_has_each_total_with_its_risk_and_its_rows(score):
    X, y = patients()
    by_total = pd.DataFrame({"risk": score.predict_proba(X)[:, 0], "observed": y == "died"}).groupby(score.total(X))
    expected = by_total.mean().assign(rows=by_total.size())
    np.testing.assert_allclose(score.card().risks[expected.columns], expected)
    assert list(score.card().risks.index) == list(range(7))
    assert list(score.card().items["column"]) == ["age", "ward", "pulse"]
    assert str(score.card()) in pickle.loads(pickle.dumps(score)).summary()


def test_the_card_of_measured_columns_lists_a_few_round_totals():
    X, y = patients(500)
    risks = fitted(X[["age"]], y, items=None, positive="died").card().risks
    assert 8 <= len(risks) <= 18 and not (risks.index % 5).any()
    assert risks["rows"].sum() == 500


def test_validation_is_close_to_new_rows_and_sees_through_noise(score):
    X, y = patients(20_000, seed=1)
    assert score.validation_["auc"] == pytest.approx(roc_auc_score(y, score.decision_function(X)), abs=0.03)
    rng = np.random.default_rng(0)
    X, y = rng.integers(0, 2, (80, 30)), rng.integers(0, 2, 80)
    noise = fitted(X, y, points=(-1, 1))
    assert roc_auc_score(y, noise.decision_function(X)) > 0.65
    assert noise.validation_["r2"] < 0
    assert "lost on unseen rows" in noise.summary() and "lost on unseen rows" not in score.summary()


def test_validation_keeps_groups_whole_and_follows_a_new_fit():
    rng = np.random.default_rng(0)
    X = pd.DataFrame(rng.integers(0, 2, (24, 30))).add_prefix("c").assign(who=range(24))
    X = X.loc[X.index.repeat(10)]
    score = clone(SMALL).fit(X.drop(columns="who"), X.who % 2)
    assert score.validation_["r2"] > 0.1
    assert score.fit(X, X.who % 2, groups="who").validation_["r2"] < 0


def test_separated_classes_get_the_simplest_score_and_no_certain_risk():
    X, _ = patients(200)
    score = fitted(X, X.ward == "c")
    assert score.points_.to_dict() == {"ward = c": 1}
    assert (score.status_, score.loss_) == ("optimal", pytest.approx(0, abs=1e-6))
    events = (X.ward == "c").sum()
    np.testing.assert_allclose(score.card().risks["risk"], [1 / (202 - events), (events + 1) / (events + 2)], rtol=1e-4)
    assert "separate the classes" in score.summary()


def test_points_of_one_sign_turn_the_questions_round():
    X, y = patients()
    score = fitted(X, y, points=(0, 3), positive="lived")
    assert score.points_.to_dict() == {"age < 60": 2, "ward != b": 1, "pulse is known": 3}
    flag = pd.DataFrame({"old": X.age >= 60})
    assert fitted(flag, y, points=(0, 3), positive="lived").points_.to_dict() == {"old = False": 1}
    assert fitted(flag, y, [Monotone({"old": "increasing"})], points=(0, 3), positive="lived").points_.empty


def test_an_ordered_category_is_cut_in_its_order():
    X, y = patients()
    X["age"] = pd.cut(X.age, [0, 39, 59, 79, 100], labels=["young", "middle", "old", "eldest"])
    assert fitted(X, y, positive="died").points_["age >= old"] == 2


def test_new_rows_need_only_the_columns_asked_and_odd_values_are_told_of(score):
    new = pd.DataFrame({"pulse": [70, None, "?"], "ward": ["b", "z", "a"], "age": [60, 59.9, np.nan]})
    with pytest.warns(RegmodelWarning) as told:
        assert list(score.total(new)) == [3, 3, 3]
    assert ["lack 'age'" in str(told[0].message), "never saw, such as 'z'" in str(told[1].message)] == [True, True]
    with pytest.raises(RegmodelError, match=r"needs the column.*'ward'"):
        score.predict(new.drop(columns="ward"))


def test_a_short_list_keeps_to_the_rules_and_is_named_in_the_summary():
    rng = np.random.default_rng(0)
    X = pd.DataFrame(rng.normal(size=(300, 12))).add_prefix("c")
    y = 2 * X.c0 + 2 * X.c1 - 2 * X.c2 + rng.logistic(size=300) > 0
    rules = [Group(["c0", "c7", "c8"]), AtLeast(["c8", "c9"], 2), Bounds({"c2": (0, None)})]
    score = fitted(X, y, rules, max_size=5, points=(-1, 1))
    assert set(score.card().items["column"]) == {"c0", "c1", "c7", "c8", "c9"}
    assert set(score.points_.index) < set(score.items_)
    assert f"short list of {len(score.items_)} of the {score.n_items_offered_} questions" in score.summary()


def test_the_pair_rule_judges_questions_and_exempts_a_group():
    X, y = patients(500)
    X["years"] = X.age
    both = Include(["age >= 60", "years >= 60"])
    with pytest.raises(InfeasibleError) as error:
        fitted(X, y, [both, Exclude(["ward"]), MaxCorrelation(0.9)])
    assert error.value.rules == (both, MaxCorrelation(0.9))
    assert {*both.terms} <= {*fitted(X, y, [both, Group(["age", "years"]), MaxCorrelation(0.9)]).points_.index}


@dataclass(frozen=True)
class WithSlack(Constraint):
    def build(self, block, v):
        block.slack = pyo.Var(bounds=(0, 1))
        block.row = pyo.Constraint(expr=v.z("age") <= block.slack)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"constraints": [Bounds({"age": (0, 2)})]}, "limits the size of a coefficient"),
        ({"constraints": [Linear({"age": 1, "pulse": -1}, lower=0)]}, "limits the size of a coefficient"),
        ({"constraints": [EqualCoefficients(["age", "pulse"])]}, "limits the size of a coefficient"),
        ({"constraints": [Significant()]}, "is a check"),
        ({"constraints": [WithSlack()]}, "variables of its own"),
        ({"constraints": [Include(["aeg"])]}, "Did you mean 'age'"),
        ({"constraints": [Include(["age", "ward", "pulse"])]}, "No set of at most 2"),
        ({"constraints": [Monotone({"ward": "increasing"})]}, "levels have no order"),
        ({"constraints": [Exclude(["age", "ward = b"])]}, "both the column 'age' and the item"),
        ({"constraints": ["age"]}, "not a rule"),
        ({"max_size": 2.5}, "max_size must be a whole number"),
        ({"points": (3, 1)}, "points must be"),
        ({"points": (0, 0)}, "points must be"),
        ({"points": 5}, "points must be"),
        ({"items": ["age >= 60"]}, "items must be 'auto' or None"),
        ({"items": None}, "'pulse' has .* missing"),
        ({"time_limit": -1}, "time_limit must be"),
        ({"positive": "gone"}, "positive"),
    ],
)
def test_what_cannot_be_honoured_is_one_clear_error(options, message):
    with pytest.raises(RegmodelError, match=message):
        clone(SMALL).set_params(**options).fit(*patients(100))


def test_too_few_events_to_validate_and_nothing_to_ask_still_give_a_score():
    score = RiskScore().fit(pd.DataFrame({"same": np.ones(20), "empty": np.nan}), np.arange(20) < 3)
    assert score.points_.empty and score.predict_proba(np.zeros((1, 2)))[0, 1] == pytest.approx(0.15)
    assert "not validated" in score.summary()
    with pytest.raises(RegmodelError, match="at least 5 rows of each class"):
        score.validation_  # noqa: B018


def test_true_and_false_may_come_back_as_numbers():
    X, y = patients(300)
    score = fitted(pd.DataFrame({"old": X.age >= 60}), y, positive="died")
    assert list(score.total(pd.DataFrame({"old": [1, 0]}))) == [1, 0]


def test_a_huge_value_on_the_right_side_changes_nothing():
    X, y = patients(300)
    X = pd.DataFrame({"age": X.age / 30, "untaken": X.pulse.isna()})
    row = (y == "died").idxmax()
    without = fitted(X.drop(row), y.drop(row), items=None, positive="died")
    X.loc[row, "age"] = 1e12
    score = fitted(X, y, items=None, positive="died")
    assert "age" in score.points_ and score.points_.equals(without.points_)
    assert (score.loss_, score.slope_) == (pytest.approx(without.loss_, abs=1e-6), pytest.approx(without.slope_, 1e-4))


def test_names_and_levels_cannot_steer_a_terminal():
    X, y = patients(300)
    X = X.assign(ward=X.ward + "\x1b[2J").rename(columns={"age": "age\x1b[31m"})
    text = fitted(X, y.rename("fate\x07")).summary()
    assert "age\\x1b[31m" in text and not {"\x1b", "\x07"} & set(text)


@pytest.mark.parametrize("unit", [1e-200, 1e-3, 1, 1e200])
def test_each_cut_divides_the_rows_anew_and_one_parts_the_zeros_from_the_rest(unit):
    values = unit * np.append(np.zeros(300), np.random.default_rng(0).lognormal(size=700))
    below = [np.sum(values < cut) for cut in cut_points(values, np.ones(1000))]
    assert below[0] == 300 and len(below) >= 8 and (np.diff(below) > 0).all()
