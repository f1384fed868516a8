"""Panels, series and copied rows."""

import json

import numpy as np
import pandas as pd
import pytest
import sklearn
import statsmodels.api as sm
from scipy import linalg, signal
from sklearn.linear_model import LassoCV
from sklearn.model_selection import GroupKFold, cross_validate

import regmodel
from regmodel import HolisticClassifier, HolisticRegressor, RegmodelError, plots
from regmodel.constraints import Exclude, Include
from regmodel.design.dates import read_times
from regmodel.design.terms import sources
from regmodel.diagnostics.lasso import fit_lasso
from regmodel.inference.rows import Rows
from regmodel.selection import reruns


def table(values):
    return pd.DataFrame(values[:, :-1]).add_prefix("x"), pd.Series(1.5 * values[:, 0] + values[:, -1], name="y")


def panel(seed=0, firms=40, columns=6):
    rng = np.random.default_rng(seed)
    firm = np.repeat(np.arange(firms), rng.integers(4, 14, firms))
    return *table(rng.normal(size=(firms, columns + 1))[firm] + 0.45 * rng.normal(size=(len(firm), columns + 1))), firm


def series(seed=0, rows=200):
    X, y = table(signal.lfilter([1], [1, -0.9], np.random.default_rng(seed).normal(size=(rows, 7)), axis=0))
    return X, y, pd.date_range("2019-01-13", periods=rows, freq="3D")


def first(X, y, **given):
    return HolisticRegressor().fit(X, y, **given).models_[0]


@pytest.mark.parametrize(("firms", "weighted", "intercept"), [(12, False, True), (40, True, False), (900, True, True)])
def test_grouped_errors_equal_leaving_out_each_group_and_are_at_least_the_usual_ones(firms, weighted, intercept):
    X, y, firm = panel(1, firms, 3)
    weights = np.random.default_rng(0).uniform(0.5, 2, len(y)) if weighted else np.ones(len(y))
    fit = HolisticRegressor([Include(list(X))], fit_intercept=intercept, max_correlation=None).fit(X, y, weights, firm)
    model, values = fit.models_[0], np.column_stack([sm.add_constant(X.to_numpy())[:, 1 - intercept :], y])
    effect = model.rows.group_share / (1 - model.rows.group_share) / weights.mean()
    for rows in (firm == number for number in range(firms)):
        values[rows] = np.linalg.solve(np.linalg.cholesky(np.diag(1 / weights[rows]) + effect), values[rows])
    A, b = values[:, :-1], values[:, -1]
    whole, *without = (np.linalg.lstsq(A[firm != g], b[firm != g], rcond=None)[0] for g in range(-1, firms))
    expected = np.maximum(np.linalg.norm(without - whole, axis=0), sm.OLS(b, A).fit().bse)
    np.testing.assert_allclose(model.table().estimate, whole, rtol=1e-7)
    np.testing.assert_allclose(model.table().std_error, expected, rtol=1e-7)
    assert all(1 <= item.freedom <= firms - 1 for item in model.estimates)
    assert fit.test_index_.empty == (firms < 400)


def test_a_coefficient_that_one_group_decides_has_no_interval_and_is_not_chosen():
    X, y, firm = panel()
    X["alone"] = 1.0 * (firm == np.argmax(np.bincount(firm, y - 1.5 * X.x0)))
    assert first(X, y, groups=firm).terms == ("x0",)
    forced = HolisticRegressor([Include(["alone"])]).fit(X, y, groups=firm).models_[0]
    assert forced.estimates[-1].reason == "it rests on a single group"


@pytest.mark.parametrize(
    "options",
    [{}, {"selection": "cv"}, {"selection": "holdout"}, {"loss": "lms"}, {"loss": "poisson"}, {"loss": "logistic"}],
)
def test_a_group_is_never_split(options, monkeypatch):
    X, y, firm = panel(firms=30, columns=3)
    y = {"poisson": np.round(np.exp(y / 2)), "logistic": y > 0}.get(options.get("loss"), y)
    estimator = HolisticClassifier if y.dtype == bool else HolisticRegressor
    fit = estimator(test_size=0.25, **options).fit(X.assign(shop=firm), y, groups="shop")
    split, subsamples = fit._job.setup.split, []
    monkeypatch.setattr(
        reruns,
        "_rerun",
        lambda chooser, setup, rows, *others: subsamples.append(rows) or reruns._Rerun((), *[rows] * 5),
    )
    fit.stability(2)
    for rows in (split.test, *(rows for fold in split.folds for rows in fold), *subsamples):
        assert np.isin(firm, firm[rows]).sum() == len(rows) > 0
    assert set(subsamples[0]) != set(subsamples[1]) and len(set(firm[split.test])) in (7, 8)
    assert "marks the groups" in fit.explain("shop") and fit.models_[0].rows.n_groups == 30


def test_noise_stays_out_of_panels_and_series():
    false = np.zeros(4)
    for seed in range(6):
        (X, y, firm), (Z, z, dates) = panel(seed), series(seed)
        models = first(X, y, groups=firm), first(Z, z, time=dates), first(X, y), first(Z, z)
        assert all("x0" in model.terms for model in models[:2])
        assert all("x0" in sources(model.recipe)[0] for model in models[2:])
        false += [model.size - 1 for model in models]
    assert false[:2].sum() <= 3 and false[2:].min() >= 6


def test_a_weak_effect_within_large_groups_is_still_found():
    rng = np.random.default_rng(0)
    X, site = pd.DataFrame(rng.normal(size=(3000, 4))).add_prefix("x"), np.arange(3000) % 15
    assert first(X, 0.2 * X.x1 + 0.1 * rng.normal(size=15)[site] + rng.normal(size=3000), groups=site).terms == ("x1",)


def test_a_series_is_fitted_by_generalised_least_squares():
    X, y, dates = series()
    fit = HolisticRegressor(test_size=0.25).fit(X, y, time=dates)
    model, A = fit.models_[0], sm.add_constant(X[["x0"]])
    covariance = linalg.toeplitz(model.rows.autocorrelation ** np.arange(200))
    np.testing.assert_allclose(model.table().estimate, sm.GLS(y, A, covariance).fit().params, rtol=1e-6)
    np.testing.assert_allclose(fit.predict(X), A @ model.table().estimate.to_numpy())
    assert model.r2 == pytest.approx(fit.score(X, y))
    assert list(fit.test_index_) == list(range(150, 200)) and model.status == "optimal"
    assert all(train.max() < scored.min() for train, scored in fit._job.setup.split.folds)
    assert fit.stability(4).share["x0"] == 1


def test_test_r2_compares_two_forecasts_from_the_fitting_rows():
    X, y, dates = series()
    fit = HolisticRegressor(test_size=0.25).fit(X, y, time=dates)
    r = fit._job.setup.sample.whitening.autocorrelation
    errors = []
    for A in (sm.add_constant(X[["x0"]]), pd.DataFrame({"const": np.ones(200)})):
        early = sm.GLS(y[:150], A[:150], linalg.toeplitz(r ** np.arange(150))).fit()
        forecast = early.predict(A[150:]) + early.resid.iloc[-1] * r ** np.arange(1, 51)
        errors.append(np.sum((y[150:] - forecast) ** 2))
    assert fit.models_[0].test_r2 == pytest.approx(1 - errors[0] / errors[1], rel=1e-6)


@pytest.mark.filterwarnings("ignore::regmodel.RegmodelWarning")
@pytest.mark.slow
def test_prediction_intervals_cover_fresh_rows():
    for make, role in ((panel, "groups"), (series, "time")):
        shares = []
        for seed in range(30):
            X, y, key = make(seed)
            fresh, actual, _ = make(100 + seed, 300)
            bounds = first(X, y, **{role: key}).predict_interval(fresh, 0.8)
            shares.append(actual.between(bounds.lower, bounds.upper).mean())
        assert 0.74 < np.mean(shares) < 0.86


def test_shuffling_a_series_changes_nothing_and_its_test_rows_have_no_say():
    X, y, dates = series()
    X["date"], order = dates.strftime("%d/%m/%Y"), np.random.default_rng(0).permutation(200)
    for given in ({"time": "date"}, {}):
        one, other = (
            HolisticRegressor(test_size=0.25).fit(X.iloc[rows], y.iloc[rows], **given)
            for rows in (np.arange(200), order)
        )
        assert one.summary() == other.summary() and one.models_[0] == other.models_[0]
    changed = HolisticRegressor(test_size=0.25).fit(X, y.mask(X.index >= 150, -y), time="date").models_[0]
    assert (changed.objective, changed.p_values) == (one.models_[0].objective, one.models_[0].p_values)


def test_a_lagged_target_is_not_whitened_away():
    X, y, _ = series()
    assert "before" in first(X[1:].assign(before=y[:-1].to_numpy()).drop(columns="x0"), y[1:], time=True).terms


def test_rows_of_one_time_share_a_shock_and_the_latest_are_tested():
    X, y, firm = panel()
    fit = HolisticRegressor(test_size=0.25).fit(X, y, time=firm)
    model, by_groups = fit.models_[0], first(X, y, groups=firm)
    assert model.rows.n_groups is None and model.rows.shock_share == pytest.approx(by_groups.rows.group_share, abs=0.01)
    np.testing.assert_allclose(model.coef, by_groups.coef, rtol=1e-3)
    assert firm[fit.fit_index_].max() < firm[fit.test_index_].min()
    year = X.groupby(firm).cumcount().to_numpy()
    both = HolisticRegressor(test_size=0.25).fit(X, y, groups=firm, time=year)
    assert year[both.fit_index_].max() < year[both.test_index_].min() and "can be trusted" not in both.summary()


@pytest.mark.parametrize(("vintages", "tested"), [(12, 3), (3, 1)])
def test_the_last_vintages_of_loans_are_the_test_rows(vintages, tested):
    rng = np.random.default_rng(0)
    X = pd.DataFrame(rng.normal(size=(1200, 3)), columns=list("abc"))
    month = pd.date_range("2020", periods=vintages, freq="MS")[rng.permutation(1200) % vintages]
    fit = HolisticClassifier().fit(X, X.a + rng.logistic(size=1200) > 0, time=month)
    assert set(month[fit.test_index_]) == set(month.unique().sort_values()[-tested:])
    assert fit.models_[0].terms == ("a",) and "independent" not in fit.summary()


def test_a_loss_that_cannot_be_whitened_gets_the_ordered_split_and_a_note():
    X, y, dates = series()
    fit = HolisticRegressor(loss="lms", test_size=0.25, prove="none").fit(X[["x0", "x1"]], y, time=dates[::-1])
    assert set(fit.test_index_) == set(range(50)) and "the time orders the test rows" in "".join(
        fit.models_[0].cautions
    )
    assert fit.models_[0].rows.are_doubted and "can be trusted" not in fit.summary()


@pytest.mark.parametrize("dress", [lambda firm: firm + 1000, lambda firm: [f"F{n:02}" for n in firm], pd.Categorical])
def test_an_id_is_used_as_the_groups_only_where_the_residuals_call_for_it(dress):
    X, y, firm = panel()
    X["firmId"] = dress(firm)
    given = first(X, y, groups="firmId")
    for options in (
        {},
        {"formula": "y ~ x0 + x1"},
        {"formula": "y ~ . - firmId"},
        {"constraints": [Exclude(["firmId"])]},
    ):
        found = HolisticRegressor(**options).fit(X, y).models_[0]
        assert "used as the groups" in found.cautions[0] and found.rows == given.rows
        pd.testing.assert_frame_equal(found.table(), given.table())
    assert (
        first(X.set_index("firmId"), y.to_numpy()).rows == given.rows and first(X, y, groups=False).rows.groups is None
    )
    independent = HolisticRegressor().fit(X, X.x0 + np.random.default_rng(0).normal(size=len(y)))
    assert independent.models_[0].rows == Rows()
    assert ("never a candidate" in independent.explain("firmId")) == (X.firmId.dtype.kind == "i")
    assert HolisticRegressor([Include(["firmId"])]).fit(X, y).models_[0].rows.groups is None


def test_an_id_of_few_values_is_a_factor():
    X, _, _ = panel()
    site = np.random.default_rng(0).integers(4, size=len(X))
    model = first(X.assign(site_id=site), X.x0 + site + np.random.default_rng(1).normal(size=len(X)))
    assert model.terms == ("x0", "site_id") and model.size == 4 and model.rows == Rows()


def test_dates_are_used_as_the_time_only_where_the_residuals_call_for_it():
    X, y, dates = series()
    for rows in (X.assign(day=dates), X.assign(day=dates.strftime("%b %d, %Y")), X.set_index(dates.rename("day"))):
        found = first(rows, y.to_numpy())
        assert "used as the time" in found.cautions[0] and found.rows.time == "day"
        assert found.coef.equals(first(X, y, time=True).coef)
    assert first(X.assign(day=dates), y, time=False).rows == Rows()
    assert first(X.assign(day=dates), X.x0 + np.random.default_rng(1).normal(size=200)).rows.time is None


def test_dependence_in_the_order_alone_is_said_first():
    X, y, _ = series()
    fit = HolisticRegressor(test_size=0.25).fit(X, y)
    assert "--time" in fit.models_[0].cautions[0] and "can be trusted" not in fit.summary()
    assert "in doubt" in fit.models_[1].table().attrs["note"]
    order = np.random.default_rng(0).permutation(200)
    assert "can be trusted" in fit.fit(X.iloc[order], y.iloc[order]).summary()


def test_copies_are_one_group_and_chance_repeats_are_not():
    for seed in range(4):
        rng = np.random.default_rng(seed)
        X, y, copies = rng.normal(size=(60, 20)), rng.normal(size=60), rng.permutation(np.arange(240) % 60)
        model = first(X[copies], y[copies])
        assert model.terms == first(X, y).terms and model.rows.n_groups == 60 and "180 of the 240" in model.cautions[0]
    assert first(X[copies], y[copies], groups=False).size > 2
    alike = np.clip(np.round(rng.normal(size=(800, 1)) + 0.4 * rng.normal(size=(800, 9))), 0, 3)
    assert first(alike[:, 1:], alike[:, 0]).rows.groups is None
    assert first(rng.integers(3, size=(500, 3)), rng.integers(5, size=500)).rows.groups is None


@pytest.mark.parametrize(
    "cells",
    [
        ["2023-12-31", "2024-01-02", "2024-01-02T09:30"],
        ["31/12/2023", "2/1/2024", "01/02/2024"],
        ["12/31/99", "1/2/00", "2/1/00 9:05 PM"],
        ["02.01.2024", "01.02.2024", "01.03.2024"],
        ["Dec-99", "Jan-00", "Feb 2000"],
        ["2023Q4", "2024-Q1", "Q2 2024"],
        ["2024-W09", "2024-W10", "2024M11"],
        ["31 December 2023", "Jan 2nd, 2024", "Thursday, 1 Feb 2024"],
        ["2024-01-01T12:00+02:00", "2024-01-01T11:00Z", "2024-01-01T07:00-05:00"],
        ["01/01/2024", "01/02/2024", "01/03/2024"],
        ["9", "10", "11.5"],
        *(["12.2005", "01.2006", "10.2006"], [12.2005, 1.2006, 10.201], ["31122018", "27052019", "01062019"]),
        *(
            ["12/2005", "1/2006", "09-2006"],
            ["2005 Dec", "2006/01", "2006-May-27"],
            ["31. 12. 2018", "2. 1. 2019", "1. 2. 2019"],
        ),
        *(
            ["31/Dec/2018", "May-27-2019", "28Mar2020:20:00:00"],
            ["Mon 31/12/2018", "Tue, 05/02/2019", "Fri 01/03/2019"],
        ),
    ],
)
def test_times_as_people_write_them(cells):
    values = read_times(pd.Series([*cells[::-1], None, "n/a"]), "'t'").certain("'t'").values
    assert values[0] > values[1] > values[2] and np.isnan(values[3:]).all()


X, Y, DATES = series(rows=144)
EITHER = [f"{1 + at % 12}/{1 + at // 12}/2020" for at in range(144)]


@pytest.mark.parametrize(
    ("rows", "given", "message"),
    [
        (X, {"groups": X.index % 4}, "in 4 groups, and choosing a model takes at least 5"),
        (X, {"groups": "firm"}, "no column named 'firm'"),
        (X, {"groups": [1, 2]}, "groups has 2 values"),
        (X, {"groups": np.where(X.index == 7, np.nan, X.index % 20)}, "groups has 1 missing .* row 7"),
        (X, {"time": EITHER}, "day first, or with the month"),
        (X.assign(date=EITHER), {}, "day first, or with the month"),
        (X, {"time": ["13/1/2020", "1/13/2020"] * 72}, "the day first in '13/1/2020'"),
        (X, {"time": ["March", "May"] * 72}, "'March' in the time is no date"),
        (X.assign(date=DATES.where(X.index != 3)), {}, "1 row.s. have no date"),
    ],
)
def test_bad_groups_and_times_name_their_remedy(rows, given, message):
    with pytest.raises(RegmodelError, match=message):
        first(rows, Y, **given)


def test_the_reports_lasso_has_the_same_folds(tmp_path):
    X, y, dates = series()
    fit = HolisticRegressor().fit(X, y, time=dates)
    expected = LassoCV(cv=list(fit._job.setup.split.folds)).fit((X - X.mean()) / X.std(ddof=0), y)
    np.testing.assert_allclose(fit_lasso(fit._job.setup).coefficients * X.std(ddof=0), expected.coef_, atol=0.02)
    fit.report(tmp_path / "page.html")
    page = " ".join((tmp_path / "page.html").read_text().split())
    assert all(text in page for text in ("Residuals in time", "with an autocorrelation of", "time=time)"))
    np.testing.assert_allclose(plots.plot_time(fit).lines[0].get_ydata(), y - fit.predict(X))


def test_metadata_is_routed():
    X, y, firm = panel()
    with sklearn.config_context(enable_metadata_routing=True):
        estimator = HolisticRegressor().set_fit_request(groups=True, time=True)
        fits = cross_validate(
            estimator, X, y, cv=GroupKFold(2), params={"groups": firm, "time": X.index % 9}, return_estimator=True
        )
    rows = [fit.models_[0].rows for fit in fits["estimator"]]
    assert sum(each.n_groups for each in rows) == 40 and rows[0].time == ""


def test_the_command_line(command, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    X, y, firm = panel()
    X.assign(firm_id=[f"F{n}" for n in firm], year=2000 + X.groupby(firm).cumcount(), y=y).to_csv(
        "panel.csv", index=False
    )

    def rows(*flags):
        found = json.loads(command("fit", "panel.csv", "--target", "y", "--json", *flags)[1])["models"][0]["rows"]
        return found["groups"], found["time"]

    assert rows() == rows("--groups", "firm_id", "--save", "model.json") == ("firm_id", None)
    assert (rows("--groups", "none"), rows("--time", "year")) == ((None, None), ("firm_id", "year"))
    assert rows("--groups", "none", "--time", "rows") == (None, "")
    assert "in 40 groups by firm_id" in regmodel.load("model.json").summary()
    assert "cannot be dropped" in command("fit", "panel.csv", "--target", "y", "--groups", "year", "--drop", "year")[2]


def test_dates_whose_year_may_come_first_are_refused_and_the_usual_ones_are_not():
    for freq, rows in (("D", 200), ("7D", 150), ("MS", 200), ("B", 600)):
        dates = pd.Series(pd.date_range("2001-01-01", periods=rows, freq=freq))
        assert (np.diff(read_times(dates.dt.strftime("%d.%m.%y"), "t").certain("t").values) > 0).all()
        with pytest.raises(RegmodelError, match="the year first"):
            read_times(dates.dt.strftime("%y/%m/%d"), "t").certain("t")


def test_a_date_that_cannot_be_read_is_a_caution():
    model = first(X.assign(date=DATES.strftime("day %j of %Y")), Y)
    assert any("depend on 'date' could not be tested" in note for note in model.cautions) and model.rows.are_doubted


def test_a_panel_that_is_given_only_its_time_is_doubted():
    X, y, firm = panel()
    wave = pd.Series(firm).groupby(firm).cumcount().to_numpy()
    model = first(X, y, time=wave)
    assert "groups=" in model.cautions[0] and model.rows.are_doubted
    mixed = np.random.default_rng(0).permutation(len(y))
    assert not first(X.iloc[mixed], y.iloc[mixed], time=wave[mixed]).rows.are_doubted


def test_copies_far_apart_in_time_are_one_group():
    X, y = table(np.tile(np.random.default_rng(0).normal(size=(60, 21)), (4, 1)))
    model = first(X, y, time=True)
    assert model.terms == ("x0",) and "exact copies" in model.cautions[0]


@pytest.mark.parametrize("name", ["hhid", "PID", "USUBJID", "idcode", "clinic_no", "firm_code", "paid", "acid"])
def test_ids_in_one_word(name):
    X, y, firm = panel()
    assert (first(X.assign(**{name: firm}), y).rows.groups == name) == (name not in ("paid", "acid"))


def test_groups_may_be_a_level_of_the_index_but_not_a_list():
    X, y, firm = panel()
    index = pd.MultiIndex.from_arrays([firm, range(len(y))], names=["firm", "row"])
    assert first(X.set_axis(index), y.set_axis(index), groups="firm").rows.groups == "firm"
    with pytest.raises(RegmodelError, match="Join them"):
        first(X, y, groups=["x1", "x2"])


def test_uneven_weights_do_not_hide_the_autocorrelation():
    weights = np.exp(np.random.default_rng(0).normal(size=1000))
    model = first(*series(rows=1000)[:2], sample_weight=weights, time=True)
    assert model.rows.autocorrelation == pytest.approx(0.9, abs=0.04)


def test_stretches_of_a_series_do_not_pass_for_groups():
    rows = first(X.assign(date=DATES, batch_id=np.arange(len(Y)) // 12), Y).rows
    assert (rows.groups, rows.time) == (None, "date") and rows.autocorrelation > 0.7


@pytest.mark.parametrize("time", [None, True])
def test_folds_that_follow_no_event_do_not_inflate_validation(time):
    rng, row = np.random.default_rng(0), np.arange(200)
    y = (row > 110) & (rng.random(200) < 0.4) if time else row == 3
    fit = HolisticClassifier().fit(rng.normal(size=(200, 5)), y, time=time)
    assert fit.models_[0].validation_r2 < 0.01 and "<svg" in fit._page().replace("image/svg", "<svg")
