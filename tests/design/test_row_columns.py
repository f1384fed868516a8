"""Exposures, trials and frequencies equal the offsets and the rows that they stand for. Weights are ratios."""

import io
import json
from itertools import product

import numpy as np
import pandas as pd
import pytest
import statsmodels.api as sm
from scipy import special

import regmodel
from regmodel import HolisticClassifier, HolisticRegressor, RegmodelError, best_subset, estimate_effect, full_model
from tests.glm_oracles import Cloglog, drawn, matrix_of, random_case
from tests.oracles import BACKENDS, random_table
from tests.sweeps import sweep


def assert_same(model, other, **tolerance):
    assert model.terms == other.terms and model.terms
    pd.testing.assert_frame_equal(model.table(), other.table(), **tolerance)


@pytest.mark.parametrize(
    ("loss", "seed"), sweep(product(["ls", "logistic", "poisson", "gamma"], range(4)), [("ls", 1), ("logistic", 0)])
)
def test_a_frequency_equals_the_rows_written_out(loss, seed):
    X, _ = random_table(seed, rows=150, factors=2)
    y = drawn("gamma" if loss == "ls" else loss, (X.a - X.a.mean()) / X.a.std(), np.random.default_rng(seed + 9))
    counts = np.random.default_rng(seed).integers(0, 7, len(y))
    rows = np.repeat(np.arange(len(y)), counts)
    long, grouped = (X.iloc[rows], y[rows]), (X.assign(n=counts), y)
    weights = 1.0 + np.arange(len(y)) % 3 * (seed % 2)
    subset = best_subset(*grouped, criterion="bic", loss=loss, frequency="n", sample_weight=weights)
    expected = best_subset(*long, criterion="bic", loss=loss, sample_weight=weights[rows])
    assert_same(subset, expected)
    assert (subset.criterion_value, subset.n_rows) == (pytest.approx(expected.criterion_value), len(rows))
    pd.testing.assert_series_equal(subset.evaluate(*grouped)[:2], expected.evaluate(*long)[:2])

    kind = HolisticClassifier if loss == "logistic" else HolisticRegressor
    fit, expected = kind(loss=loss).fit(*grouped, frequency="n"), kind(loss=loss).fit(*long, groups=False, time=False)
    assert_same(fit.models_[0], expected.models_[0])
    assert fit.models_[0].cautions == expected.models_[0].cautions
    assert fit.score(*grouped) == pytest.approx(expected.score(*long))
    np.testing.assert_array_equal(fit.predict(X), expected.predict(X))


def successes(seed, rows=60, most=12, spread=0.0):
    rng = np.random.default_rng(seed)
    X, signal = random_table(seed, 7, rows, 2 * (seed % 2), dependent=seed % 3 == 2)
    trials = rng.integers(0, most, rows)
    eta = (signal - signal.mean()) / signal.std() + rng.normal(0, spread, rows)
    return X, rng.binomial(trials, special.expit(eta)), trials


def one_by_one(X, won, trials):
    rows = np.repeat(np.arange(len(won)), trials)
    return X.iloc[rows], np.concatenate([np.arange(total) < own for own, total in zip(won, trials, strict=True)]), rows


@pytest.mark.parametrize(
    ("loss", "seed", "backend"),
    sweep(
        [*product(["logistic"], range(6), BACKENDS), *product([Cloglog], range(2), ["highs"])],
        [("logistic", 1, "bnb"), ("logistic", 2, "bnb"), ("logistic", 0, "highs")],
    ),
)
def test_trials_equal_the_rows_written_out(loss, seed, backend):
    X, won, trials = successes(seed)
    long, y, rows = one_by_one(X, won, trials)
    weights = 1.0 + np.arange(len(won)) % 3 * (seed % 2)
    for goal in ({"criterion": "bic"}, {"k": 3}, {"k": 3, "l2": 0.1}):
        model = best_subset(X, won, loss=loss, trials=trials, sample_weight=weights, backend=backend, **goal)
        expected = best_subset(long, y, loss=loss, sample_weight=weights[rows], **goal)
        assert model.status == "optimal" and model.criterion_value == pytest.approx(expected.criterion_value)
        np.testing.assert_allclose(model.predict(long), expected.predict(long), rtol=1e-5)
    scores, expected = model.evaluate(X, won, trials=trials), expected.evaluate(long, y)
    assert scores[["auc", "brier", "actual"]].tolist() == pytest.approx(expected[["auc", "brier", "actual"]].tolist())


def test_tallies_have_statsmodels_errors_even_on_two_rows():
    X, won, trials = pd.DataFrame({"arm": ["a", "b"]}), np.array([300, 420]), np.array([10_000, 9_000])
    table = full_model(X, won, loss="logistic", trials=trials).table()
    expected = sm.GLM(np.column_stack([won, trials - won]), matrix_of(X, X), sm.families.Binomial()).fit()
    np.testing.assert_allclose(table.std_error, expected.bse, rtol=1e-6)
    table = full_model(X, won, loss="poisson", exposure=trials).table()
    expected = sm.GLM(won, matrix_of(X, X), sm.families.Poisson(), exposure=trials).fit()
    np.testing.assert_allclose(table.std_error, expected.bse, rtol=1e-6)


def test_a_short_table_of_overdispersed_rates_has_the_errors_of_quasi_likelihood():
    rng = np.random.default_rng(0)
    X, years = pd.DataFrame({"age": rng.normal(size=15)}), rng.uniform(100, 2000, 15)
    deaths = rng.poisson(years * np.exp(X.age - 3) * rng.gamma(5, 0.2, 15))
    table = full_model(X, deaths, loss="poisson", exposure=years).table()
    expected = sm.GLM(deaths, matrix_of(X, X), sm.families.Poisson(), exposure=years).fit(scale="X2", use_t=True)
    np.testing.assert_allclose(table[["lower", "upper"]], expected.conf_int(), rtol=1e-5)


@pytest.mark.parametrize("rows", [2, 3, 4, 6, 12])
def test_a_few_rows_of_many_trials_show_a_plain_effect(rows):
    rng = np.random.default_rng(rows)
    X = pd.DataFrame({"dose": np.linspace(0, 1, rows), "n": 400})
    dead = rng.binomial(X.n, special.expit(1.5 * X.dose - 1))
    fit = HolisticRegressor(loss="logistic").fit(X, dead, trials="n")
    assert fit.models_[0].terms == ("dose",)
    assert fit.predict(X[["dose"]]) == pytest.approx(dead / 400, abs=0.06)


@pytest.mark.slow
def test_overdispersed_successes_bring_in_no_noise_and_keep_their_coverage():
    false, covered = 0, 0
    for seed in range(60):
        rng = np.random.default_rng(seed)
        X = pd.DataFrame(rng.normal(size=(80, 6)), columns=list("abcdef"))
        trials = rng.integers(20, 200, 80)
        chance = special.expit(0.6 * X.a)
        won = rng.binomial(trials, rng.beta(10 * chance, 10 * (1 - chance)))
        model = HolisticRegressor(loss="logistic").fit(X, won, trials=trials).models_[0]
        assert any("overdispersed" in note for note in model.notes)
        false += model.terms != ("a",)
        covered += model.terms == ("a",) and model.table().lower["a"] < 0.6 < model.table().upper["a"]
    assert false <= 9 and covered >= 0.88 * (60 - false)


@pytest.mark.parametrize("loss", ["poisson", "tweedie"])
def test_an_exposure_is_an_offset_of_its_log(loss, tmp_path):
    rng = np.random.default_rng(0)
    X, years = pd.DataFrame(rng.normal(size=(150, 4)), columns=list("abcd")), rng.uniform(0.2, 4, 150)
    y = drawn(loss, X.a + np.log(years), rng)
    # A row of no exposure is left out.
    table = pd.concat([X.assign(years=years), X[:1].assign(years=0.0)], ignore_index=True)
    fit = HolisticRegressor(loss=loss).fit(table, np.append(y, 0), exposure="years")
    assert_same(fit.models_[0], HolisticRegressor(loss=loss).fit(X, y, offset=np.log(years)).models_[0], rtol=1e-6)
    fit.save(tmp_path / "model.json")
    model = regmodel.load(tmp_path / "model.json")
    np.testing.assert_allclose(model.predict(table), model.predict(table[list(X)], exposure=1) * table.years)
    assert model.evaluate(table, np.append(y, 0)).r2 == pytest.approx(model.r2)
    with pytest.raises(RegmodelError, match=r"'years', which these rows lack\. Give exposure="):
        model.predict(X)


@pytest.mark.parametrize("loss", ["ls", "logistic", "poisson", "gamma"])
def test_weights_count_only_as_ratios(loss):
    X, y, extras = random_case("gamma" if loss == "ls" else loss, 2, extras=True)
    usual, *scaled = (
        best_subset(X, y, criterion="bic", loss=loss, sample_weight=extras["sample_weight"] * times)
        for times in (1, 1e-4, 1e5)
    )
    for model in scaled:
        assert_same(model, usual, rtol=1e-6)
        assert model.criterion_value == pytest.approx(usual.criterion_value)


def test_an_effect_takes_all_three():
    rng = np.random.default_rng(0)
    X = pd.DataFrame({"treated": np.arange(80) % 2, "age": rng.normal(size=80), "n": rng.integers(20, 90, 80)})
    won = rng.binomial(X.n, special.expit(0.5 * X.treated + X.age - 3))
    A = sm.add_constant(X[["treated", "age"]])
    expected = {
        "trials": sm.GLM(np.column_stack([won, X.n - won]), A, sm.families.Binomial()),
        "exposure": sm.GLM(won, A, sm.families.Poisson(), exposure=X.n.to_numpy()),
        "frequency": sm.GLM(won, A, sm.families.Poisson(), freq_weights=X.n.to_numpy()),
    }
    for role, reference in expected.items():
        loss = None if role == "trials" else "poisson"
        effect = estimate_effect(X, won, "treated", loss=loss, transforms=None, interactions=False, **{role: "n"})
        assert (effect.controls, np.log(effect.estimate)) == (("age",), pytest.approx(reference.fit().params.treated))


def test_the_commands_take_them(command, tmp_path):
    X, won, trials = successes(0)
    X.assign(won=won, n=trials, times=2).to_csv(data := tmp_path / "data.csv", index=False)
    saved = tmp_path / "model.json"
    for flags, arguments in (
        (["--trials", "n"], {"loss": "logistic", "trials": trials}),
        (
            ["--exposure", "n", "--loss", "tweedie", "--power", "1.2"],
            {"loss": "tweedie", "power": 1.2, "exposure": trials},
        ),
    ):
        common = [data, "--target", "won", "--frequency", "times", "--save", saved, *flags]
        assert command("fit", *common)[0] == command("subset", *common, "-k", 2)[0] == 0
        expected = best_subset(X, won, 2, frequency=2, **arguments)
        by_row = {role: trials for role in ("exposure", "trials") if role in arguments}
        predicted = pd.read_csv(io.StringIO(command("predict", saved, data)[1])).prediction
        np.testing.assert_allclose(predicted, expected.predict(X, exposure=by_row.get("exposure")), rtol=1e-6)
        scores = json.loads(command("evaluate", saved, data, "--json")[1])
        assert scores["deviance"] == pytest.approx(expected.deviance) and scores["rows"] == expected.n_rows


X, WON, TRIALS = successes(0)
YEARS = np.random.default_rng(0).integers(1, 9, len(X))
COUNTS = np.random.default_rng(1).poisson(YEARS)


@pytest.mark.parametrize(
    ("y", "arguments", "message"),
    [
        (WON, {"trials": TRIALS}, "need loss='logistic'"),
        (WON + 1, {"trials": TRIALS, "loss": "logistic"}, "whole numbers from 0 to the trials"),
        (WON / 20, {"trials": TRIALS, "loss": "logistic"}, "If it is a share"),
        (WON, {"trials": TRIALS + 0.5, "loss": "logistic"}, "trials must be whole numbers.*row 0"),
        (WON, {"loss": "logistic"}, "give their trials"),
        (WON, {"frequency": -TRIALS}, "frequency must be whole numbers"),
        (WON, {"frequency": 0}, "No row has a frequency"),
        (WON, {"frequency": 10**9}, "the limit is 20,000,000"),
        (WON, {"frequency": np.where(TRIALS, TRIALS, np.nan)}, "The frequency has .* missing"),
        (COUNTS, {"exposure": YEARS}, "needs a model with a link"),
        (COUNTS, {"exposure": np.log(YEARS / 4), "loss": "poisson"}, "and not its log"),
        (COUNTS, {"offset": pd.Series(YEARS / 9, name="Exposure"), "loss": "poisson"}, "give them as exposure="),
        (COUNTS, {"offset": YEARS, "loss": "poisson"}, "give them as exposure="),
    ],
)
def test_bad_input_names_its_remedy(y, arguments, message):
    with pytest.raises(RegmodelError, match=message):
        best_subset(X, y, 2, **arguments)


def test_a_log_that_is_named_as_an_exposure_stays_an_offset():
    exposure = np.random.default_rng(0).uniform(0.1, 6, len(X))
    counts = np.random.default_rng(1).poisson(np.exp(exposure))
    model = best_subset(X.assign(exposure=exposure), counts, 0, loss="poisson", offset="exposure")
    assert model.intercept == pytest.approx(0, abs=0.05)


def test_each_estimator_points_to_the_other():
    with pytest.raises(RegmodelError, match=r"Use HolisticRegressor\(loss='logistic'\)"):
        HolisticClassifier().fit(X, WON, trials=TRIALS)
    with pytest.raises(RegmodelError, match=r"only with trials\. Use HolisticClassifier"):
        HolisticRegressor(loss="logistic").fit(X, WON > 2)


def test_rows_with_no_exposure_are_counted_in_a_note_and_a_file_without_it_gets_the_remedy(command, tmp_path):
    rng = np.random.default_rng(0)
    X = pd.DataFrame({"a": rng.normal(size=100), "years": np.arange(100) % 10})
    model = full_model(X, rng.poisson(X.years * np.exp(X.a / 2)), loss="poisson", exposure="years")
    assert model.n_rows == 90 and "Left out 10 of 100 rows, which have 0 for their exposure." in model.notes
    model.save(tmp_path / "model.json")
    X[["a"]].to_csv(tmp_path / "new.csv", index=False)
    code, _, error = command("predict", tmp_path / "model.json", tmp_path / "new.csv")
    assert code != 0 and "or 1 for the rate" in " ".join(error.split())
