import json

import numpy as np
import pandas as pd
import pytest
import statsmodels.api as sm
from scipy import stats
from sklearn.linear_model import Lasso, LassoCV
from sklearn.preprocessing import StandardScaler

from regmodel import best_subset
from regmodel.constraints import AtLeast, Bounds, Include
from regmodel.datasets import load_example, make_synthetic
from regmodel.diagnostics import report_data as diagnostics


def some_weights(rows, weighted):
    return np.random.default_rng(2).uniform(0.2, 3, rows) if weighted else None


def reference_fit(fit, X, y, rows, weights=None):
    """Least squares on rows times the roots of their weights, which is WLS with statsmodels' influence measures."""
    root = np.ones(len(rows)) if weights is None else np.sqrt(weights[rows])
    matrix = sm.add_constant(fit.models_[0].design_matrix(X.loc[rows])).to_numpy()
    return sm.OLS(y[rows].to_numpy() * root, matrix * root[:, None]).fit()


@pytest.mark.parametrize("weighted", [False, True])
def test_residuals_equal_statsmodels(table, quick_fit, weighted):
    X, y = table
    weights = some_weights(len(y), weighted)
    fit = quick_fit(X, y, weights)
    found, reference = (
        diagnostics.residual_data(fit.result_, fit._job),
        reference_fit(fit, X, y, fit.fit_index_, weights),
    )
    influence = reference.get_influence()
    assert found["fitted"] == pytest.approx(fit.predict(X.loc[fit.fit_index_]))
    assert found["residual"] == pytest.approx(reference.resid)
    assert found["leverage"] == pytest.approx(influence.hat_matrix_diag)
    assert found["standardised"] == pytest.approx(influence.resid_studentized_internal)
    assert found["cook"] == pytest.approx(influence.cooks_distance[0])
    ranks = stats.rankdata(influence.resid_studentized_internal)
    assert found["quantile"] == pytest.approx(stats.norm.ppf((ranks - 0.5) / len(ranks)))
    assert found["labels"] == [str(label) for label in fit.fit_index_]


def test_thinning_keeps_the_extremes_and_their_quantiles(quick_fit):
    X, y, _ = make_synthetic(rows=30_000, columns=4, n_true=2)
    fit = quick_fit(X, y)
    found = diagnostics.residual_data(fit.result_, fit._job)
    influence = reference_fit(fit, X, y, X.index).get_influence()
    standardised = influence.resid_studentized_internal
    assert len(found["labels"]) < 2000 and found["rows"] == 30_000
    for measure in (standardised, -standardised, influence.hat_matrix_diag, influence.cooks_distance[0]):
        assert {str(label) for label in X.index[np.argsort(-measure)[:50]]} <= set(found["labels"])
    assert max(found["quantile"]) == pytest.approx(stats.norm.isf(0.5 / 30_000))


def test_a_row_of_leverage_one_has_no_standardised_residual(table, quick_fit):
    X, y = table
    X.loc[7, "g"] = "alone"
    fit = quick_fit(X, y, test_size=0, transforms=None)
    found = diagnostics.residual_data(fit.result_, fit._job)
    assert found["undefined"] == 1 and found["leverage"][7] == pytest.approx(1)
    assert found["standardised"][7] is None and found["quantile"][7] is None


def test_coefficients_are_those_of_standardised_columns(diabetes):
    X, y = load_example()
    both = X[list(diabetes.models_[0].terms)].assign(y=y)
    both /= both.std()
    fitting, test = (
        sm.OLS(both.loc[rows, "y"], sm.add_constant(both.loc[rows].drop(columns="y"))).fit(cov_type="HC3")
        for rows in (X.index, diabetes.test_index_)
    )
    found = pd.DataFrame(diagnostics.coefficient_data(diabetes.result_, diabetes._job))
    assert found["fitted"].to_numpy() == pytest.approx(fitting.params.to_numpy()[1:])
    assert found["coef"].to_numpy() == pytest.approx(test.params.to_numpy()[1:])
    in_errors = [(item.upper - item.coef) / item.std_error for item in diabetes.models_[0].confirmation.estimates]
    assert found["lower"].to_numpy() == pytest.approx((test.params - in_errors * test.bse).to_numpy()[1:])
    assert found["upper"].to_numpy() == pytest.approx((test.params + in_errors * test.bse).to_numpy()[1:])


@pytest.mark.parametrize(
    ("rows", "columns", "weighted", "selection"),
    [
        (200, 12, False, "cv"),
        (200, 12, True, "cv"),
        (4000, 12, True, "cv"),
        (800, 12, True, "holdout"),
        (60, 70, False, "cv"),
    ],
)
def test_lasso_equals_scikit_learn(quick_fit, rows, columns, weighted, selection):
    X, y, _ = make_synthetic(rows=rows, columns=columns, rho=0.6, n_true=3, noise_variance=3)
    X = X * np.geomspace(0.01, 100, columns) + 7
    given = some_weights(rows, weighted)
    fit = quick_fit(X, y, given, selection=selection, test_size=0.25)
    split, weights, y = fit._job.setup.split, np.ones(rows) if given is None else given, y.to_numpy()
    fitting, seen, test = split.fitting, np.sort(np.concatenate(split.parts)), split.test
    Z = StandardScaler().fit(X.iloc[fitting], sample_weight=weights[fitting]).transform(X)
    folds = [tuple(np.searchsorted(seen, part) for part in fold) for fold in split.folds]
    lasso = LassoCV(cv=folds, max_iter=20_000).fit(Z[seen], y[seen], weights[seen])
    if selection == "holdout":
        # The grid is the training rows', as is everything but the score.
        grid = LassoCV().fit(Z[fitting], y[fitting], weights[fitting]).alphas_
        penalty = LassoCV(alphas=grid, cv=folds).fit(Z[seen], y[seen], weights[seen]).alpha_
        lasso = Lasso(penalty).fit(Z[fitting], y[fitting], weights[fitting])
    baseline = y[test] - np.average(y[fitting], weights=weights[fitting])
    r2 = 1 - weights[test] @ (y[test] - lasso.predict(Z[test])) ** 2 / (weights[test] @ baseline**2)
    correlation = np.cov(Z[fitting][:, lasso.coef_ != 0].T, aweights=weights[fitting], bias=True)

    found = diagnostics.lasso_data(fit._job)
    assert found["terms"] == X.columns[lasso.coef_ != 0].tolist() and found["size"] == len(correlation)
    assert found["test_r2"] == pytest.approx(r2, abs=1e-4)
    if selection == "cv":
        sizes = [weights[held_out].sum() for _, held_out in split.folds]
        constant = sum(weights[b] @ (y[b] - np.average(y[a], weights=weights[a])) ** 2 for a, b in split.folds)
        assert found["validation_r2"] == pytest.approx(1 - (lasso.mse_path_ @ sizes).min() / constant, abs=1e-3)
    assert found["max_correlation"] == pytest.approx(np.abs(np.triu(correlation, 1)).max())
    assert found["condition_number"] == pytest.approx(np.sqrt(np.linalg.cond(correlation)))


@pytest.mark.parametrize(("selection", "score"), [("auto", "evidence"), ("cv", "validation_r2")])
def test_curve_is_drawn_from_the_path_and_passes_through_the_winner(quick_fit, selection, score):
    fit = quick_fit(*load_example(), selection=selection)
    found, path, best = diagnostics.path_data(fit.result_), fit.path_, fit.models_[0]
    cells = set(zip(path.terms, path[score], path.standard_error.fillna(0), strict=True))
    assert [point["size"] for point in found["points"]] == sorted(set(path["size"]))
    drawn = {at["size"]: (tuple(at["terms"]), at["score"], at["standard_error"] or 0) for at in found["points"]}
    assert set(drawn.values()) <= cells
    terms, reached, standard_error = drawn[found["chosen_size"]]
    assert terms == best.terms and found["good_enough"] <= reached + standard_error


def test_fold_counts_equal_best_subsets_of_the_folds(quick_fit):
    X, y, _ = make_synthetic(rows=80, columns=6, n_true=3, noise_variance=6)
    fit = quick_fit(X, y, n_gammas=1, max_size=2, alpha=None, selection="cv", test_size=0.25)
    chosen = [
        name
        for train, _ in fit._job.setup.split.folds
        for name in best_subset(X.iloc[train], y.iloc[train], k=fit.models_[0].k, backend="highs").terms
    ]
    found = diagnostics.fold_data(fit.result_)["terms"]
    assert chosen and {term["name"]: term["count"] for term in found} == {name: chosen.count(name) for name in chosen}


def test_data_is_plain_and_rules_are_measured(table, quick_fit):
    rules = [Include(["c"]), AtLeast(["a", "b", "d"], 1), Bounds({"a": (0, 1.5)})]
    fit = quick_fit(*table, constraints=rules, transforms=None)
    data = diagnostics.report_data(fit.result_, fit._job)
    assert json.loads(json.dumps(data, allow_nan=False)) == data
    included, counted, bounded, pairs = data["rule_checks"]
    assert included["only_row"] == {"value": 1, "lower": 1, "upper": 1}
    assert counted["only_row"] == {"value": 2, "lower": 1, "upper": None}
    assert bounded["columns"] == ["a"] and bounded["held"] == bounded["rows"]
    assert pairs["option"] == "max_correlation"
    assert data["path"]["points"][0]["size"] == 2
