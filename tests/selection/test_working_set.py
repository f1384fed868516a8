"""Tables that are fitted on a working set of their columns."""

import pickle
import tracemalloc
from dataclasses import dataclass

import numpy as np
import pandas as pd
import pyomo.core as pyo
import pytest

from regmodel import HolisticClassifier, HolisticRegressor, RegmodelError, best_subset, best_subsets
from regmodel.constraints import Bounds, Constraint, Exclude, Group, Include
from regmodel.selection import working_set
from regmodel.solving.screening import Screen
from tests.own_rules import TotalSize

TRUE = ("g5", "g900", "g2050")


def table(rows=150, columns=2100, seed=0):
    rng = np.random.default_rng(seed)
    X = pd.DataFrame(rng.standard_normal((rows, columns))).add_prefix("g")
    return X, 1.5 * (X.g5 + X.g900 - X.g2050).to_numpy(), rng


def fit(X, y, rules=(), arguments=None, **options):
    return HolisticRegressor(rules, transforms=None, interactions=False, **options).fit(X, y, **arguments or {})


@pytest.mark.parametrize("loss", ["ls", "poisson"])
def test_a_fit_has_the_model_and_the_evidence_of_one_on_all_the_columns(loss, monkeypatch):
    X, signal, rng = table()
    X = X.iloc[:, [*range(600), 900, 2050]].assign(kind=rng.choice(list("abc"), 150))
    signal = signal + 3 * (X.kind == "a")
    y = signal + rng.standard_normal(150) if loss == "ls" else rng.poisson(np.exp(1 + signal / 4))
    whole = fit(X, y, loss=loss, prove="none")
    monkeypatch.setattr(working_set, "WORKING_SET_COLUMNS", 300)
    screened = fit(X, y, loss=loss, prove="none")
    assert screened._job.setup.sample.waiting > 300 and not whole._job.setup.sample.waiting
    assert screened.models_[0].terms == whole.models_[0].terms == (*TRUE, "kind")
    assert screened.coef_ == pytest.approx(whole.coef_)
    assert screened.path_.evidence.max() == pytest.approx(whole.path_.evidence.max())
    assert screened.result_.candidate_terms == 603


def test_many_like_terms_that_hide_one_another_are_found():
    X, _, rng = table()
    true = list(X.columns[::140])
    assert list(fit(X, X[true].sum(axis=1) + rng.standard_normal(150)).models_[0].terms) == true


def test_a_column_that_shows_only_beside_another_is_found():
    X, _, rng = table()
    X["g900"] = 0.7 * X.g5 + np.sqrt(0.51) * X.g900
    y = X.g5 - 0.7 * X.g900 + 0.1 * rng.standard_normal(150)
    assert (X.corrwith(y).abs() > abs(X.g900.corr(y))).sum() > 200
    assert fit(X, y).models_[0].terms == ("g5", "g900")


@pytest.mark.parametrize("selection", ["auto", "cv", "holdout"])
def test_the_rows_that_score_a_model_have_no_say_in_its_columns(selection):
    """Screened on every row, the best 50 of these columns of noise would seem to explain much of y."""
    X, _, rng = table(rows=60)
    options = {"alpha": None, "max_condition": None} if selection == "cv" else {}
    result = fit(X, rng.standard_normal(60), selection=selection, **options)
    assert result.models_[0].validation_r2 < (0.6 if selection == "holdout" else 0.1)
    assert selection != "cv" or result.path_.validation_r2.max() < 0.1


def test_each_fold_screens_its_own_rows_and_none_screens_the_test_rows(monkeypatch):
    X, signal, rng = table()
    seen, wanted = set(), Screen.wanted

    def spy(self, design, columns, **how):
        seen.add(frozenset(design.rows.tolist()))
        return wanted(self, design, columns, **how)

    monkeypatch.setattr(Screen, "wanted", spy)
    y, is_test = signal + rng.standard_normal(150), np.arange(150) % 5 == 0
    first = fit(X, y, arguments={"test": is_test})
    split = first._job.setup.split
    assert seen == {frozenset(rows.tolist()) for rows in (split.fitting, *(train for train, _ in split.folds))}
    other = fit(X.mask(np.tile(is_test[:, None], 2100), 7.0), np.where(is_test, -y, y), arguments={"test": is_test})
    assert other._job.setup.sample.term_names == first._job.setup.sample.term_names
    assert other.models_[0].validation_r2 == pytest.approx(first.models_[0].validation_r2)


def test_optimal_is_said_only_with_a_bound_over_all_the_columns():
    X, signal, rng = table()
    y = signal + rng.standard_normal(150)
    plain, ridge = fit(X, y).models_[0], fit(X, y, l2=0.2).models_[0]
    assert (plain.terms, plain.status, plain.bound) == (TRUE, "feasible", None)
    assert (ridge.terms, ridge.status) == (TRUE, "optimal")
    assert ridge.objective == pytest.approx(best_subset(X[list(TRUE)], y, 3, l2=0.2).objective)


def test_classes_weights_and_rules():
    X, signal, rng = table(rows=250)
    y = signal + rng.standard_normal(250)
    assert HolisticClassifier(transforms=None, interactions=False).fit(X, y > 0).models_[0].terms == TRUE
    is_heavy = np.arange(250) < 150
    weights = {"sample_weight": np.where(is_heavy, 1, 1e-4)}  # the inverse of each variance
    assert fit(X, signal + (y - signal) * np.where(is_heavy, 1, 100), arguments=weights).models_[0].terms == TRUE
    rules = [Include(["g1"]), Exclude(["g5"]), Group(["g900", "g3"]), Bounds({"g2050": (-1, 0)})]
    model = fit(X, y, rules).models_[0]
    assert model.terms == ("g1", "g3", "g900", "g2050") and model.coef["g2050"] == pytest.approx(-1)


def test_the_screen_looks_within_absorbed_effects():
    X, signal, rng = table(rows=120)
    firm = np.repeat(np.arange(20), 6)
    X = (X + 30 * rng.standard_normal((20, 2100))[firm]).assign(firm=firm, swallowed=np.sqrt(firm))
    y = signal + 100 * np.sqrt(firm) + rng.standard_normal(120)
    assert fit(X, y, arguments={"absorb": "firm"}).models_[0].terms == TRUE


@pytest.mark.parametrize("missing", ["drop", "impute"])
def test_missing_values_and_constant_columns(missing):
    X, signal, rng = table()
    X.loc[:9, "g5"], X["g6"] = np.nan, 1.0
    result = fit(X, signal + rng.standard_normal(150), missing=missing)
    assert result.models_[0].terms == TRUE and result.models_[0].n_rows == (140 if missing == "drop" else 150)
    assert "constant" in result.explain("g6")


def with_scattered_holes(X, rng, share):
    return X.mask(rng.random(X.shape) < share)


def test_columns_with_missing_values_wait_too_and_are_guessed_once_they_are_drawn():
    """g6 would stand in for g5 in the rows that lack it, if those got the median."""
    X, signal, rng = table(rows=300, columns=6000)
    X["g6"] = 0.75 * X.g5 + 0.66 * X.g6
    holed = with_scattered_holes(X, rng, 0.02)
    holed.loc[::3, "g5"] = np.nan
    result = fit(holed, 2 * signal + rng.standard_normal(300), [Exclude(["g7"])], missing="impute", l2=1e-3)
    model = result.models_[0]
    assert (model.terms, model.n_rows, model.status, model.bound) == (TRUE, 300, "feasible", None)
    assert result._job.setup.sample.waiting > 5000
    assert model.coef.to_numpy() == pytest.approx([3, 3, -3], abs=0.3)
    assert {guess.source: guess.helpers for guess in model.guesses} == {"g5": (("g6", ""),), "g900": (), "g2050": ()}
    assert np.isfinite(result.predict(holed)).all()


def test_the_test_rows_have_no_say_in_how_waiting_columns_are_filled():
    X, signal, rng = table()
    X, y, is_test = with_scattered_holes(X, rng, 0.1), signal + rng.standard_normal(150), np.arange(150) % 5 == 0
    moved = X.add(50.0 * is_test, axis=0)
    first, other = (fit(each, y, arguments={"test": is_test}, missing="impute") for each in (X, moved))
    assert first._job.setup.sample.term_names == other._job.setup.sample.term_names


def test_a_row_that_lacks_every_value_is_dropped_under_rules_beyond_10_000_columns():
    X, y, _ = table(rows=60, columns=10_001)
    X.iloc[0] = np.nan
    model = best_subset(X, y, 3, constraints=[Include(["g5"])], missing="drop")
    assert (model.terms, model.n_rows) == (TRUE, 59)


def test_a_pickled_fit_predicts_explains_and_reports(tmp_path):
    X, signal, rng = table()
    result = pickle.loads(pickle.dumps(fit(X, signal + rng.standard_normal(150))))
    assert result.predict(X) == pytest.approx(X.to_numpy() @ result.coef_ + result.intercept_)
    assert "outside the working set" in result.explain(next(n for n in X if n not in result._job.setup.sample.columns))
    assert (result.stability(2).share[list(TRUE)] == 1).all()
    result.report(tmp_path / "page.html")
    assert "columns of the working set" in (tmp_path / "page.html").read_text()


@dataclass(frozen=True)
class NotBoth(Constraint):
    first: str
    second: str

    def build(self, block, v):
        block.either = pyo.Constraint(expr=v.z(self.first) + v.z(self.second) <= 1)


def test_beyond_10_000_columns_memory_stays_small_and_what_cannot_be_served_is_refused():
    X, y, _ = table(rows=200, columns=10_001)
    assert not {"g5", "g900"} <= set(best_subset(X, y, 3, constraints=[NotBoth("g5", "g900")]).terms)
    tracemalloc.start()
    try:
        assert best_subset(X, y, 3, l2=0.3).terms == TRUE
        assert tracemalloc.get_traced_memory()[1] < 2 * X.to_numpy().nbytes
    finally:
        tracemalloc.stop()
    with pytest.raises(RegmodelError, match=r"reads v\.terms"):
        best_subset(X, y, 3, constraints=[TotalSize(1.0)])
    with pytest.raises(RegmodelError, match=r"10,001 columns.*named solver"):
        best_subset(X, y, 3, backend="highs")
    with pytest.raises(RegmodelError, match="10,001 columns"):
        best_subsets(X, y, 3)
    with pytest.raises(RegmodelError, match="100,001 columns, and the limit is 100,000"):
        best_subset(np.ones((5, 100_001)), np.arange(5))
