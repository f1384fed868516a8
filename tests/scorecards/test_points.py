"""A card's points say what the model says, to within the rounding that the card states."""

import json

import numpy as np
import pandas as pd
import pytest
from scipy import special, stats

from regmodel import HolisticClassifier, HolisticRegressor, RegmodelError, RegmodelWarning, best_subset, load
from regmodel.scorecards.card import build_scorecard

HOSTILE = "<script>alert(1)</script>"


def loans(seed=0, rows=1200):
    generator = np.random.default_rng(seed)
    X = pd.DataFrame({"age": generator.integers(18, 80, rows), "income": generator.lognormal(10, 0.5, rows).round()})
    X["home"] = generator.choice(["own", "rent", "parents", "=1+1", HOSTILE], rows)
    X["arrears"] = generator.choice(["no", "yes"], rows, p=[0.8, 0.2])
    odds = -0.04 * (X.age - 20) - 1.5 * np.log(X.income / 2e4) + 1.2 * (X.home == "rent") + 1.5 * (X.arrears == "yes")
    y = pd.Series(np.where(generator.logistic(odds - 0.5) > 0, "bad", "good"), name="status")
    return X.assign(income=X.income.mask(X.index % 11 == 0), home=X.home.mask(X.index % (13 + 200 * seed) == 0)), y


def totals(card, bins):
    points = card.set_index(["term", "bin"]).points
    return np.array([points["(base)", ""] + sum(points[cell] for cell in row.items()) for _, row in bins.iterrows()])


@pytest.fixture(scope="module")
def model():
    fit = HolisticClassifier(transforms=["bins", "merge"], missing="impute", positive="bad", prove="none")
    return fit.fit(*loans()).models_[0]


@pytest.mark.parametrize("seed", range(2))
@pytest.mark.parametrize("transforms", [["bins"], ["bins", "merge"], {"age": "bins", "income": "bins"}], ids=str)
def test_each_rows_points_give_its_probability(transforms, seed):
    X, y = loans(seed)
    fit = HolisticClassifier(transforms=transforms, interactions=False, missing="impute", positive="bad", prove="none")
    model = fit.fit(X, y).models_[0]
    X = X[:150].copy()
    X.iloc[0] = np.nan
    assert len(model.terms) == 4
    for base, odds, double in ((600, 50, 20), (100, 1, 3), (0, 0.5, 1e4)):
        card = model.points(base, odds, double)
        assert list(card.columns) == ["term", "bin", "points"] and card.points.dtype.kind == "i"
        against = odds * 2 ** ((totals(card, model.bins(X)) - base) / double)
        moved = np.abs(1 / (1 + against) - model.predict(X))
        is_guessed = X.home.isna() & ("the card takes the average" in card.attrs["note"])
        assert moved[~is_guessed].max() <= card.attrs["rounding"] + 1e-12 < 0.5 / double


def test_the_stated_rounding_is_reached(model):
    card, effects = model.points(double=5), model.bin_effects()
    of_the_card = -np.log(50) - np.log(2) * (card.points[0] - 600) / 5
    errors = (-np.log(2) * card.points[1:].to_numpy() / 5 - effects.effect).groupby(effects.term)
    worst = max(abs(of_the_card - model.intercept + end.sum()) for end in (errors.min(), errors.max()))
    log_odds = np.linspace(-3, 3, 6001)
    moved = special.expit(log_odds + worst) - special.expit(log_odds)
    assert card.attrs["rounding"] == pytest.approx(moved.max(), rel=1e-5)


def test_a_saved_model_gives_the_same_card(model, tmp_path):
    model.save(tmp_path / "model.json")
    pd.testing.assert_frame_equal(load(tmp_path / "model.json").points(), model.points())


def test_a_level_that_repeats_another_column_has_lines_of_its_own():
    generator = np.random.default_rng(0)
    line = generator.choice(["none", "dsl", "fibre"], 400)
    X = pd.DataFrame(
        {"line": line, "backup": np.where(line == "none", "no line", generator.choice(["no", "yes"], 400))}
    )
    y = generator.logistic(2.0 * (line == "none") - (X.backup == "yes")) > 0
    model = best_subset(X, y, k=2, loss="logistic")
    effects = model.bin_effects().rename(columns={"effect": "points"})
    effects.loc[len(effects)] = "(base)", "", model.intercept
    assert "(any other)" in set(effects.bin)
    assert totals(effects, model.bins(X)) == pytest.approx(model.linear_predictor(X))


def test_an_unseen_level_follows_the_option(model):
    X = loans()[0][:2].assign(home=["own", "boat"])
    with pytest.raises(RegmodelError, match="never saw"):
        model.bins(X)
    with pytest.warns(RegmodelWarning, match="never saw"):
        assert model.bins(X, unseen="blank").isna().all(axis=1).tolist() == [False, True]


def test_what_has_no_card_is_refused(model):
    X, y = loans(rows=300)
    for scale in ({"odds": 0}, {"double": -20}, {"base": np.nan}, {"base": "600"}):
        with pytest.raises(RegmodelError, match=next(iter(scale))):
            model.points(**scale)
    with pytest.raises(RegmodelError, match=r"transforms=\['bins'\]"):
        best_subset(X[["age"]], y, k=1, loss="logistic").points()
    with pytest.raises(RegmodelError, match="logistic"):
        HolisticRegressor().fit(X[["arrears"]], X.age).models_[0].points()
    with pytest.raises(RegmodelError, match="offset"):
        best_subset(X[["arrears"]], y, k=1, loss="logistic", offset=-X.age / 50).points()


def test_a_separated_table_gets_a_finite_card():
    X, _ = loans(rows=500)
    found = build_scorecard(X[["age"]], X.age >= 50, prove="none")
    assert found.model.is_firth and found.model.n_rows == 375 and found.measures.test.auc > 0.95


def test_the_command_tests_the_card_on_rows_that_had_no_part_in_it(tmp_path, monkeypatch, command):
    monkeypatch.chdir(tmp_path)
    X, y = loans()
    is_test = X.index % 4 == 0

    def run(target, *flags):
        X.assign(status=target, held=is_test).to_csv("loans.csv", index=False)
        code, out, err = command("scorecard", "loans.csv", "--target", "status", "--test", "held", "--json", *flags)
        assert code == 0, err
        return json.loads(out)

    found = run(y, "--save", "model.json", "--report", "card.html", "--table", "card.csv")
    card, bins = pd.DataFrame(found["card"]), load("model.json").bins(X)
    score, is_bad = totals(card, bins), (y == "bad").to_numpy()
    good, bad = score[is_test & ~is_bad], score[is_test & is_bad]
    measures = found["measures"]["test"]
    assert measures["auc"] == pytest.approx(stats.mannwhitneyu(good, bad).statistic / len(good) / len(bad))
    assert measures["ks"] == pytest.approx(stats.ks_2samp(good, bad).statistic)
    assert measures["auc"] > 0.7 and sum(band["rows"] for band in found["bands"]) == is_test.sum()

    young = card[card.term == "bins(age)"].iloc[0]
    rows = ~is_test & (X.age < float(young.bin.removeprefix("<")))
    assert (young.rows, young.event_rate) == (rows.sum(), pytest.approx(is_bad[rows].mean()))

    page = (tmp_path / "card.html").read_text(encoding="utf-8")
    assert "<script" not in page and "&lt;script&gt;" in page and f"{measures['auc']:.3f}" in page
    assert pd.read_csv("card.csv").points.tolist() == card.points.tolist()

    shuffled = y.mask(is_test, y[::-1].to_numpy())
    assert [line["points"] for line in run(shuffled)["card"]] == card.points.tolist()

    ruled = pd.DataFrame(run(y, "--increasing", "age", "--decreasing", "income", "--include", "income")["card"])
    assert "bins(age)" not in set(ruled.term) and "bins(income)" in set(ruled.term)


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        ("--target home", "classes"),
        ("--target status --increasing age --decreasing age", "in both"),
        ("--target status --increasing agee", "Did you mean 'age'"),
        ("--target status --increasing home", "no order"),
        ("--target status --odds 0", "--odds"),
    ],
)
def test_the_command_refuses_bad_input(flags, message, tmp_path, command):
    X, y = loans(rows=100)
    X.assign(status=y).to_csv(tmp_path / "loans.csv", index=False)
    code, _, err = command("scorecard", tmp_path / "loans.csv", *flags.split())
    assert code == 2 and message in err


@pytest.mark.parametrize("sign", [1, -1])
def test_the_measures_are_those_of_the_printed_card_whatever_the_order_of_its_levels(sign):
    generator = np.random.default_rng(0)
    X = pd.DataFrame({"job": generator.choice(list("abc"), 1500, p=[0.3, 0.4, 0.3])})
    y = pd.Series(generator.logistic(sign * X.job.map({"a": 1.5, "b": 0, "c": -1.5})) > 0, name="bad")
    found = build_scorecard(X, y, test_size=0)
    score = totals(found.card, found.model.bins(X))
    assert found.measures.fitting.auc == pytest.approx(
        stats.mannwhitneyu(score[~y], score[y])[0] / y.sum() / (~y).sum()
    )
    assert found.measures.fitting.predicted == pytest.approx(y.mean(), abs=0.01)


def test_a_rare_strong_value_gets_a_bin_and_no_column_shows_twice():
    generator = np.random.default_rng(0)
    X = pd.DataFrame({"arrears": generator.choice(3, 4000, p=[0.96, 0.03, 0.01]), "hours": generator.normal(size=4000)})
    y = pd.Series(generator.logistic(3 * (X.arrears > 0) + 2 * X.hours - 2) > 0, name="bad")
    # The few rows that lack the hours have no event, so they cannot have a bin of their own.
    X = X.assign(charge=3 * X.hours + 1, hours=X.hours.mask(~y & (X.hours > 0.5) & (X.index < 600)))
    sources = [inputs[0] for inputs in build_scorecard(X, y).model.term_inputs.values()]
    assert sorted(sources) in (["arrears", "charge"], ["arrears", "hours"])


def test_a_card_of_grouped_rows_solves_its_estimating_equations():
    generator = np.random.default_rng(0)
    X = pd.DataFrame({"x": generator.normal(size=1200), "person": np.arange(1200) // 3})
    y = pd.Series(generator.logistic(3 * (X.x > 0.5) + generator.normal(0, 1.5, 400)[X.person] - 2) > 0, name="bad")
    found = build_scorecard(X, y, groups="person", test_size=0)
    assert found.model.rows.group_share > 0
    assert found.measures.fitting.predicted == pytest.approx(y.mean(), abs=0.005)
