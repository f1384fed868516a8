"""Each line on the coefficients is true, readable and consistent: in the summary, the table and the page."""

import re

import numpy as np
import pandas as pd
import pytest
import statsmodels.api as sm
from statsmodels.stats.outliers_influence import variance_inflation_factor

from regmodel import HolisticClassifier, best_subset, full_model
from regmodel.constraints import Include, MaxVIF
from regmodel.datasets import load_example
from regmodel.report import html


@pytest.fixture
def page_of(parse, monkeypatch):
    monkeypatch.setattr(html, "_image", lambda *_: "")
    return lambda fit: parse(fit._page())


def summary_row(text, name):
    return next(line.replace("|", "").split()[1:] for line in text.splitlines() if line.startswith(f"  {name} "))


def markdown_row(model, name, tmp_path):
    model.table(tmp_path / "table.md")
    lines = (tmp_path / "table.md").read_text(encoding="utf-8").splitlines()
    return next(line.replace("|", "").split()[1:] for line in lines if line.startswith(f"| {name} "))


def test_a_ratio_is_per_a_round_step_where_one_is_too_small_or_too_large(page_of, tmp_path):
    rng = np.random.default_rng(0)
    X = pd.DataFrame(rng.normal(size=(2000, 3)) * [2e4, 1e-3, 1], columns=["income", "dose", "plain"])
    y = rng.logistic(X @ [5e-5, 700, 0.5]) > 0
    fit = HolisticClassifier(prove="none").fit(X, y)
    model, reference = fit.models_[0], sm.Logit(y, sm.add_constant(X)).fit(disp=0, cov_type="HC0")
    for name, step in {"income": "10,000", "dose": "0.001"}.items():
        logs = np.array([reference.params[name], *reference.conf_int().loc[name]])
        _, per, ratio, interval, *_ = page_of(fit).table("coefficients")[name]
        for shown in (
            summary_row(fit.summary(), name)[1:5],
            markdown_row(model, name, tmp_path)[3:7],
            [per, ratio, *interval.split(" to ")],
        ):
            assert shown[0] == step
            assert list(map(float, shown[1:])) == pytest.approx(np.exp(logs * float(step.replace(",", ""))), rel=2e-3)
        tested = model.table().test_estimate[name] * float(step.replace(",", ""))
        assert float(summary_row(fit.summary(), name)[-3]) == pytest.approx(np.exp(tested), rel=1e-3)
    assert float(summary_row(fit.summary(), "plain")[1]) == pytest.approx(np.exp(reference.params["plain"]), rel=1e-3)
    assert model.table().odds_ratio["income"] == pytest.approx(np.exp(reference.params["income"]), rel=1e-9)


def test_a_summary_speaks_of_steps_only_if_it_shows_one():
    rng = np.random.default_rng(0)
    X = pd.DataFrame({"income": rng.uniform(0, 1e5, 500)})
    counts = rng.poisson(np.exp(1 + X.income / 1e5))
    assert "stands under Per" in full_model(X, counts, loss="poisson").summary()
    assert "Per" not in full_model(X, counts, loss="poisson", formula="~ spline(income)").summary()


def test_a_dummy_keeps_its_step_and_shows_how_its_ratio_differs_from_one():
    rng = np.random.default_rng(0)
    X = pd.DataFrame({"flag": rng.integers(2, size=200), "g": rng.choice(["u", "v"], 200)})
    model = best_subset(X, rng.poisson(1e7 * np.exp(0.001 * X.flag + 0.002 * (X.g == "v"))), 2, loss="poisson")
    assert "Per" not in model.summary()
    ratio, lower, upper = map(float, summary_row(model.summary(), "flag")[1:4])
    assert 1.0008 < lower < ratio < upper < 1.0012


def test_a_narrow_interval_has_digits_enough_to_tell_its_ends_apart(tmp_path):
    rng = np.random.default_rng(0)
    X = pd.DataFrame({"a": rng.normal(size=100)})
    model = best_subset(X, 12345.678 * X.a + rng.normal(size=100), 1)
    for row in (summary_row(model.summary(), "a"), markdown_row(model, "a", tmp_path)):
        assert float(row[2]) < float(row[0]) < float(row[3])


def test_each_p_is_of_the_rows_of_its_interval_and_a_forced_term_has_one(quick_fit, page_of):
    X, y = load_example()
    fit = quick_fit(X, y, constraints=[Include(["age", "s6"])])
    model, page, text = fit.models_[0], page_of(fit), fit.summary()
    reference = sm.OLS(y, sm.add_constant(X[list(model.terms)])).fit(cov_type="HC3", use_t=True)
    for name in model.terms:
        _, interval, p, *_ = page.table("coefficients")[name]
        assert summary_row(text, name)[1:4] == [*interval.split(" to "), p]
        assert float(p.lstrip("<")) == pytest.approx(reference.pvalues[name], abs=3e-3)
    for words in (" ".join(text.split()), page.text("coefficients")):
        assert "keep age, s6 in the model" in words
        assert "exempt" not in words


def test_a_term_that_passed_on_the_fitting_rows_alone_has_no_small_p_beside_its_interval(table, quick_fit):
    X, y = table
    later = X.index.isin(quick_fit(X, y, test_size=0.25).test_index_)
    fit = quick_fit(X, y + (X.c - 5) * np.where(later, -3, 1), test_size=0.25, transforms=None)
    _, lower, upper, p, *_ = summary_row(fit.summary(), "c")
    assert fit.models_[0].p_values["c"] < 0.001 and float(lower) < 0 < float(upper) and float(p) > 0.05
    words = " ".join(fit.summary().split())
    assert f"by the bootstrap on the {len(fit.fit_index_)} fitting rows, has p <0.001 for g as a whole" in words


def test_firths_estimates_are_not_called_maximum_likelihood(table, page_of):
    X, y = table
    fit = HolisticClassifier(prove="none").fit(X, (y > y.median()) & (X.g != "w"))
    assert fit.models_[0].is_firth
    for words in (page_of(fit).text(""), fit.models_[0].table().attrs["note"]):
        assert "by Firth's penalised likelihood" in words and "by maximum likelihood" not in words


def test_a_table_without_intervals_claims_none(table):
    X, y = table
    for model in (best_subset(X, y, 2, l2=0.1), best_subset(X, (2 * X.a).rename("y"), 1)):
        assert not re.search("95%|intervals and p-values take", model.table().attrs["note"])


def test_max_vif_shows_the_largest_vif(quick_fit, page_of):
    X, y = load_example()
    fit = quick_fit(X, y, constraints=[MaxVIF(5)])
    matrix = sm.add_constant(X.loc[fit.fit_index_, list(fit.models_[0].terms)]).to_numpy()
    vif = max(variance_inflation_factor(matrix, place) for place in range(1, matrix.shape[1]))
    assert page_of(fit).table("checklist")["MaxVIF(5)"] == [f"largest VIF {vif:.3f}", "at most 5", "Met"]
    assert re.search(rf"\(VIF\) is {vif:.3f}", fit.summary())
    same = best_subset(X.loc[fit.fit_index_, list(fit.models_[0].terms)], y[fit.fit_index_], 9, constraints=[MaxVIF(5)])
    assert f"(VIF) is {vif:.3f}" in same.summary()
