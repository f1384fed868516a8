"""Whole fits of two classes and of counts."""

import json

import numpy as np
import pandas as pd
import pytest
from scipy import special, stats
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import brier_score_loss, roc_auc_score
from sklearn.model_selection import cross_val_score

import regmodel
from regmodel import HolisticClassifier, HolisticRegressor, RegmodelError, best_subset, plots
from regmodel.constraints import Constraint, Violation
from regmodel.datasets import load_example
from regmodel.diagnostics.lasso_path import lasso_path
from regmodel.subset import pose
from regmodel.testing import example_table
from tests.glm_oracles import glm, matrix_of


def table(rows=600, seed=0):
    rng = np.random.default_rng(seed)
    X = pd.DataFrame(rng.normal(size=(rows, 4)) + 5, columns=list("abcd")).assign(kind=rng.choice(list("ppqr"), rows))
    eta = (X.a - 5) - 0.7 * (X.b - 5) + 1.2 * (X.kind == "q") - 1
    exposure = rng.normal(0, 0.5, rows)
    counts = pd.Series(rng.poisson(np.exp(eta / 2 + exposure)), name="claims")
    return X, pd.Series(np.where(rng.logistic(eta) > 0, "yes", "no"), name="sick"), counts, exposure


def test_a_classifier_equals_statsmodels_and_scores_unseen_rows():
    X, y, _, _ = table()
    fit = HolisticClassifier().fit(X, y)
    model, A, events = fit.models_[0], matrix_of(X, ["a", "b", "kind"]), 1 * (y == "yes")
    fitting, test, whole = fit.fit_index_, fit.test_index_, glm("logistic", A, events)
    assert (model.terms, model.status, model.classes) == (("a", "b", "kind"), "optimal", ("no", "yes"))
    np.testing.assert_allclose(model.table().odds_ratio, np.exp(whole.params))
    np.testing.assert_allclose(fit.predict_proba(X)[:, 1], whole.fittedvalues)
    leverage = whole.get_influence().hat_matrix_diag
    scores = A.to_numpy() * (whole.resid_response / (1 - leverage)).to_numpy()[:, None] @ whole.cov_params().to_numpy()
    np.testing.assert_allclose(model.table().std_error, np.linalg.norm(scores, axis=0), rtol=1e-6)
    early, fewer = (glm("logistic", A.loc[fitting, columns], events[fitting]) for columns in (A.columns, A.columns[:3]))
    assert model.p_values["kind"] == pytest.approx(stats.chi2.sf(fewer.deviance - early.deviance, 2), rel=1e-3)
    probability, actual = early.predict(A.loc[test]), events[test]
    assert (model.auc, model.brier) == pytest.approx(
        (roc_auc_score(actual, probability), brier_score_loss(actual, probability))
    )
    losses = [stats.bernoulli.logpmf(actual, p).sum() for p in (probability, events[fitting].mean())]
    assert model.test_r2 == pytest.approx(1 - losses[0] / losses[1])
    np.testing.assert_allclose(model.table().test_estimate, glm("logistic", A.loc[test], actual).params)
    assert fit.score(X, y) == np.mean(fit.predict(X) == y) > 0.7


@pytest.mark.parametrize("selection", ["auto", "cv", "holdout"])
def test_without_test_rows_the_folds_score_it(selection):
    X, y, _, _ = table(300)
    fit, events = HolisticClassifier(selection=selection, test_size=0, max_size=1).fit(X, y), 1 * (y == "yes")
    A, probability = matrix_of(X, "a"), pd.Series(np.nan, X.index)
    for train, rows in fit._job.setup.split.folds:
        probability[rows] = glm("logistic", A.loc[train], events[train]).predict(A.loc[rows])
    scored = probability.dropna()
    assert fit.models_[0].brier == pytest.approx(brier_score_loss(events[scored.index], scored), rel=1e-3)


def test_every_part_of_the_split_has_its_share_of_a_rare_class():
    X, _, _, _ = table(800)
    for seed in range(3):
        split = HolisticClassifier(test_size=0.25, random_state=seed).fit(X, X.index < 20)._job.setup.split
        assert [np.sum(rows < 20) for rows in (split.test, *split.parts)] == [5, 3, 3, 3, 3, 3]
    assert HolisticClassifier().fit(X, X.index < 20).test_index_.empty


def test_positive_turns_the_model_and_leaves_the_estimator_as_it_was():
    X, y, _, _ = table(300)
    usual, turned = HolisticClassifier().fit(X, y), HolisticClassifier(positive="no").fit(X, y)
    assert list(turned.classes_) == ["no", "yes"] and "no counts as 1" in turned.summary()
    np.testing.assert_allclose(turned.models_[0].coef, -usual.models_[0].coef)
    np.testing.assert_allclose(turned.coef_, usual.coef_)
    np.testing.assert_allclose(turned.predict_proba(X), usual.predict_proba(X))
    assert turned.score(X, y) == usual.score(X, y)


def test_an_offset_by_name_or_as_an_array(tmp_path):
    X, _, y, exposure = table()
    rows = X.assign(log_years=exposure)
    named, plain = (
        HolisticRegressor(loss="poisson", transforms=None).fit(rows, y, offset="log_years"),
        HolisticRegressor(loss="poisson", transforms=None).fit(X, y, offset=exposure),
    )
    expected = glm("poisson", matrix_of(X, ["a", "b", "kind"]), y, offset=exposure)
    named.save(tmp_path / "model.json")
    for prediction in (regmodel.load(tmp_path / "model.json").predict(rows), plain.predict(X, exposure)):
        np.testing.assert_allclose(prediction, expected.fittedvalues)
    assert regmodel.load(tmp_path / "model.json") == named.models_[0]
    assert named.models_[0].dispersion == pytest.approx(expected.pearson_chi2 / expected.df_resid)
    np.testing.assert_allclose(named.predict(X, offset=0), expected.fittedvalues / np.exp(exposure))
    for fit, message in ((named, "the column 'log_years', which these rows lack"), (plain, "came from an array")):
        with pytest.raises(RegmodelError, match=message):
            fit.predict(X)


def test_overdispersion_and_large_weights_bring_in_no_noise():
    found = []
    for seed in range(12):
        rng = np.random.default_rng(seed)
        X, counts = rng.normal(size=(200, 8)), rng.negative_binomial(0.5, 0.1, 200)
        found.append(HolisticRegressor(loss="poisson").fit(X, counts).models_[0])
        found.append(HolisticClassifier().fit(X, counts > 1, rng.uniform(500, 1500, 200)).models_[0])
    assert sum(bool(model.terms) for model in found) <= 3 and found[0].dispersion > 5
    assert best_subset(X, counts, criterion="aic", loss="poisson").size > 1 and "overdispersed" in found[0].summary()


@pytest.mark.parametrize("scale", [1e-6, 1e8])
def test_the_unit_of_a_rate_changes_only_the_intercept(scale):
    X, _, y, _ = table(300)
    usual, scaled = (HolisticRegressor(loss="poisson").fit(X, y * unit).models_[0] for unit in (1, scale))
    assert scaled.status == "optimal" and scaled.intercept == pytest.approx(usual.intercept + np.log(scale))
    assert scaled.p_values == pytest.approx(usual.p_values, rel=1e-3, abs=0)


def test_a_check_sees_residuals_in_the_targets_units():
    class Balanced(Constraint):
        def check(self, candidate):
            return (
                Violation("b, or off balance")
                if "b" in candidate.terms or abs(candidate.residuals.sum()) > 1e-6
                else None
            )

    X, y, _, _ = table(300)
    assert HolisticClassifier([Balanced()]).fit(X, y).models_[0].terms == ("a", "kind")


def test_with_a_formula_curves_products_and_gaps(tmp_path):
    X, _, _, _ = table(900)
    eta = 1 - (X.a - 5) ** 2 + 1.5 * (X.b - 5) * (X.c - 5)
    rows = X.assign(y=np.random.default_rng(1).logistic(eta) > 0, d=X.d.mask(X.d > 6))
    fit = HolisticClassifier(formula="y ~ . + poly(a, 2) + b:c", missing="impute").fit(rows)
    assert fit.models_[0].terms == ("poly(a, 2)", "b", "c", "b:c")
    assert np.abs(fit.predict_proba(rows)[:, 1] - special.expit(eta)).mean() < 0.04
    assert fit.stability(3).share["b:c"] == 1 and "deviance explained" in fit.explain("d")
    fit.report(tmp_path / "page.html")
    page = (tmp_path / "page.html").read_text()
    assert all(text in page for text in ("ROC curve", "Calibration", "Odds ratio", "Brier", "HolisticClassifier("))
    assert "Q-Q" not in page and "linear model of" not in page
    assert f"AUC {fit.models_[0].auc:.3f}" in [line.get_label() for line in plots.plot_roc(fit).lines]
    assert cross_val_score(HolisticClassifier(), X, rows.y & (X.a > 5), scoring="roc_auc", cv=2).min() > 0.6


def test_the_reports_lasso_is_scikit_learns():
    X, y, _, _ = table(300)
    X = X.drop(columns="kind")
    problem, _ = pose(X, y, 4, 0.0, (), loss="logistic")
    design, Z = problem.design, (X - X.mean()) / X.std(ddof=0)
    *_, fit = lasso_path(problem.loss, design, np.array([1, 0.5, 0.2]))
    largest = np.abs(Z.T @ (y == "yes")).max()
    l1 = {"penalty": "l1"} if LogisticRegression().penalty == "l2" else {"l1_ratio": 1}
    expected = LogisticRegression(C=1 / (0.2 * largest), solver="saga", tol=1e-10, max_iter=5000, **l1).fit(Z, y)
    np.testing.assert_allclose(fit.on(np.arange(4)).in_units(design)[0] * X.std(ddof=0), expected.coef_[0], atol=1e-6)
    assert 0 in expected.coef_


def test_the_wrong_family_is_pointed_out():
    X, y, counts, _ = table(300)
    notes = HolisticRegressor().fit(X, (y == "yes") & (X.a > 6)).models_[0].notes
    assert "HolisticClassifier" in notes[0] and not any("outlier" in note for note in notes)
    assert "loss='poisson'" in HolisticRegressor().fit(X, counts).models_[0].cautions[0]
    assert not HolisticRegressor().fit(X, counts + 20).models_[0].cautions


@pytest.mark.parametrize("events", [1, 2, 6])
def test_too_few_events_is_said(events):
    X, _, _, _ = table(200)
    for fit in (HolisticClassifier(), HolisticRegressor(loss="poisson")):
        cautions = " ".join(fit.fit(X, 1 * (X.index < events)).models_[0].cautions)
        assert f"too few events for any reliable model: only {events} of the 200" in cautions


X, Y, COUNTS, EXPOSURE = table(60)


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: HolisticClassifier().fit(X, X.kind), "3 classes: 'p', 'q', 'r'. Merge"),
        (lambda: HolisticClassifier().fit(X, X.a), "is continuous"),
        (lambda: HolisticClassifier().fit(X, Y, 1 * (Y == "no")), "only one class, 'no'"),
        (lambda: HolisticClassifier().fit(X, Y.mask(X.a > 6)), "The target 'sick' has .* missing"),
        (lambda: HolisticClassifier(positive="maybe").fit(X, Y), "has 'no', 'yes'"),
        (lambda: HolisticClassifier(loss="ls").fit(X, Y), "Use HolisticRegressor"),
        (lambda: HolisticClassifier().fit(X, Y).models_[0].predict_interval(X), "has none"),
        (lambda: HolisticRegressor(loss="logistic").fit(X, Y), "Use HolisticClassifier"),
        (lambda: HolisticRegressor().fit(X, Y), "2 classes.*HolisticClassifier"),
        (lambda: HolisticRegressor().fit(X, COUNTS, offset=EXPOSURE), "An offset needs"),
        (lambda: HolisticRegressor(loss="poisson").fit(X, COUNTS - 1), "counts of 0 or more"),
        (lambda: HolisticRegressor(loss="poisson").fit(X, COUNTS, offset=100 * X.a), "give them as exposure="),
        (lambda: HolisticRegressor(loss="poisson").fit(X, COUNTS, offset="e"), "no column named 'e'"),
        (lambda: HolisticRegressor(loss="poisson", formula="log(a) ~ b").fit(X), "takes no log"),
    ],
)
def test_bad_input_names_its_remedy(call, message):
    with pytest.raises(RegmodelError, match=message):
        call()


def test_the_command_line(command, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    X, y, counts, exposure = table(300)
    X.assign(sick=y).to_csv("words.csv", index=False)
    X.assign(sick=1 + (y == "yes")).to_csv("numbers.csv", index=False)
    X.assign(claims=counts, e=exposure).to_csv("counts.csv", index=False)
    expected = HolisticClassifier().fit(X, y)
    assert command("fit", "words.csv", "--target", "sick", "--save", "m.json")[:2] == (0, expected.summary() + "\n")
    assert "2 counts as 1, and 1 as 0" in command("subset", "numbers.csv", "--target", "sick", "-k", 2)[1]
    assert "model of sick = no" in command("fit", "words.csv", "--target", "sick", "--positive", "no")[1]
    _, out, error = command("fit", "words.csv", "--target", "sick", "--loss", "ls")
    assert out.startswith("Linear model") and "'yes' counts as 1" in error
    assert "3 classes" in command("fit", "words.csv", "--target", "kind")[2]
    assert "LP format cannot" in command("subset", "words.csv", "--target", "sick", "-k", 2, "--export", "m.lp")[2]
    _, out, error = command("predict", "m.json", "words.csv")
    np.testing.assert_allclose(np.array(out.split()[1:], float), expected.predict_proba(X)[:, 1])
    assert "probability that 'sick' is 'yes'" in error
    flags = [
        "--loss",
        "poisson",
        "--offset",
        "e",
        "--save",
        "m.json",
        "--report",
        "m.html",
        "--table",
        "m.md",
        "--json",
    ]
    model = json.loads(command("fit", "counts.csv", "--target", "claims", *flags)[1])["models"][0]
    reference = glm("poisson", matrix_of(X, model["terms"]), counts, offset=exposure).fittedvalues
    for more, divisor in (([], 1), (["--offset", 0], np.exp(exposure))):
        np.testing.assert_allclose(
            np.array(command("predict", "m.json", "counts.csv", *more)[1].split()[1:], float), reference / divisor
        )
    assert "Rate ratio" in (tmp_path / "m.md").read_text() and "Dispersion" in (tmp_path / "m.html").read_text()


def test_the_later_level_of_an_ordered_category_counts_as_1_and_so_may_1_for_true():
    X, y = example_table()
    ordered = pd.Series(pd.Categorical(np.where(y > 0, "high", "low"), ["low", "high"], ordered=True))
    assert best_subset(X, ordered, 1, loss="logistic").classes == ("low", "high")
    assert best_subset(X, y > 0, 1, loss="logistic", positive=0).classes == ("True", "False")


def test_a_row_that_is_fitted_very_badly_does_not_cost_the_proof():
    rng = np.random.default_rng(0)
    X = pd.DataFrame(rng.normal(size=(100, 3))).add_prefix("x")
    y = rng.poisson(np.exp(6 + X.x0))
    for far in (-60, -150, -900):
        X.loc[0, "x0"] = far
        model = best_subset(X, y * (X.index > 0) + (X.index == 0), 2, loss="poisson")
        assert model.status == "optimal"


@pytest.mark.parametrize("groups", [None, np.arange(442) // 2], ids=["independent", "grouped"])
def test_which_class_is_positive_changes_only_the_signs(groups):
    table, progression = load_example()
    outcome = (progression > 200).map({True: "worse", False: "stable"})
    worse, stable = (
        HolisticClassifier(positive=level, random_state=2).fit(table, outcome, groups=groups)
        for level in ("worse", "stable")
    )
    assert list(worse.test_index_) == list(stable.test_index_)
    assert worse.models_[0].coef.to_dict() == pytest.approx((-stable.models_[0].coef).to_dict(), rel=1e-6)
