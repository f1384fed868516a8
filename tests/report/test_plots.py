import io

import matplotlib
import numpy as np
import pandas as pd
import pytest
import statsmodels.api as sm
from matplotlib import pyplot
from matplotlib.figure import Figure
from sklearn.exceptions import NotFittedError

from regmodel import HolisticClassifier, HolisticRegressor, RegmodelError, RegmodelWarning, plots
from regmodel.datasets import load_example
from regmodel.diagnostics import report_data as diagnostics
from regmodel.report.charts_style import label

pytestmark = pytest.mark.filterwarnings("error::UserWarning", "error::RuntimeWarning")


@pytest.fixture
def ax():
    return Figure().add_subplot()


@pytest.mark.parametrize("name", sorted(set(plots.__all__) - {"plot_curve", "plot_time"}))
def test_plot_draws_on_the_given_axis_and_nowhere_else(diabetes, ax, name, monkeypatch):
    monkeypatch.delattr(diagnostics, "fit_lasso")
    before = dict(matplotlib.rcParams.copy()), pyplot.get_fignums()
    if name in ("plot_deciles", "plot_lift"):
        with pytest.raises(RegmodelError, match="of counts, amounts or successes"):
            getattr(plots, name)(diabetes, ax)
        diabetes = HolisticRegressor(loss="gamma", prove="none").fit(*load_example())
    if name in ("plot_roc", "plot_calibration"):
        with pytest.raises(RegmodelError, match="Pass a fitted HolisticClassifier"):
            getattr(plots, name)(diabetes, ax)
        X, y = load_example()
        diabetes = HolisticClassifier(prove="none").fit(X, y > 140)
    assert getattr(plots, name)(diabetes, ax) is ax and ax.has_data()
    assert (dict(matplotlib.rcParams.copy()), pyplot.get_fignums()) == before


def test_plot_makes_an_axis_if_given_none(diabetes):
    ax = plots.plot_coefficients(diabetes)
    assert ax.figure.number in pyplot.get_fignums()
    assert {text.get_text() for text in ax.get_yticklabels()} == set(diabetes.models_[0].columns)
    pyplot.close(ax.figure)


def test_residual_plot_shows_the_models_errors(diabetes, ax):
    X, y = load_example()
    fitted = diabetes.predict(X)
    points = plots.plot_residuals(diabetes, ax).lines[0].get_xydata()
    assert points == pytest.approx(np.column_stack([fitted, y - fitted]))
    assert ax.texts[0].get_text() == str((y - fitted).abs().idxmax())


def test_entry_plot_has_a_bar_where_a_size_holds_a_term(diabetes, ax):
    plots.plot_term_entry(diabetes, ax)
    for point in diagnostics.path_data(diabetes.result_)["points"]:
        for row, (name, bars) in enumerate(zip(ax.get_yticklabels(), ax.collections, strict=True)):
            covered = any(path.contains_point((point["size"], row)) for path in bars.get_paths())
            assert covered == (name.get_text() in point["terms"])


def test_names_are_neither_mathtext_nor_missing_glyphs(table, quick_fit, ax):
    X, y = table
    plots.plot_coefficients(quick_fit(X.rename(columns={"a": r"$\oops{$", "b": "体重 \U0010fffd"}), y), ax)
    ax.figure.savefig(io.BytesIO(), format="png")
    assert r"$\oops{$" in [text.get_text() for text in ax.get_yticklabels()]


def test_long_labels_keep_both_ends():
    assert label("household income in the district in 1990") == "household inc…trict in 1990"


def test_only_a_fitted_estimator_is_plotted(diabetes, ax):
    with pytest.raises(NotFittedError):
        plots.plot_qq(HolisticRegressor(), ax)
    with pytest.raises(RegmodelError, match="not a Model"):
        plots.plot_qq(diabetes.models_[0], ax)


def test_outliers_are_marked_and_have_no_part_in_the_leverage(table, quick_fit, ax):
    X, y = table
    X.loc[:9, "a"] += 20
    y[10:20] += 50
    fit = quick_fit(X, y, loss="lms")
    best, flagged = fit.models_[0], fit.fit_index_.isin(fit.models_[0].outliers)
    with pytest.warns(RegmodelWarning, match="10 of 200 rows lie far outside"):
        matrix = sm.add_constant(best.design_matrix(X.loc[fit.fit_index_]))
    reference = sm.OLS(y[fit.fit_index_][~flagged], matrix[~flagged]).fit()
    influence, unseen = reference.get_influence(), reference.get_prediction(matrix[flagged])
    kept, marked = plots.plot_leverage(fit, ax).lines[:2]
    assert flagged[fit.fit_index_ < 20].all() and marked.get_label() == "Outlier"
    assert kept.get_xdata() == pytest.approx(influence.hat_matrix_diag)
    assert kept.get_ydata() == pytest.approx(influence.resid_studentized_internal)
    errors = y[fit.fit_index_][flagged].to_numpy() - unseen.predicted_mean
    assert marked.get_ydata() == pytest.approx(errors / unseen.se_obs)


def test_deciles_and_lift_rank_by_the_rate_and_count_by_exposure(tmp_path):
    rng = np.random.default_rng(0)
    X = pd.DataFrame({"young": rng.random(800) < 0.3, "years": rng.uniform(0.1, 9, 800)})
    claims = pd.Series(rng.poisson(X.years * np.where(X.young, 0.9, 0.3)), name="claims")
    fit = HolisticRegressor(loss="poisson").fit(X, claims, exposure="years")
    totals = X.assign(claims=claims).loc[fit.test_index_].groupby("young").sum()
    deciles, lift = plots.plot_deciles(fit, Figure().add_subplot()), plots.plot_lift(fit, Figure().add_subplot())
    assert [bar.get_height() for bar in deciles.patches] == pytest.approx(list(totals.claims / totals.years))
    assert lift.lines[-1].get_xydata()[1] == pytest.approx((totals / totals.sum()).loc[True, ["years", "claims"]])
    fit.report(tmp_path / "report.html")
    page = (tmp_path / "report.html").read_text()
    assert "Lift curve" in page and "Actual against expected" in page and "Q-Q" not in page
