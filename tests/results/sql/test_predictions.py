"""The SQL equals `predict` in SQLite and in PostgreSQL, for every kind of term and of model."""

from dataclasses import replace
from functools import cache

import numpy as np
import pandas as pd
import pytest

from regmodel import HolisticRegressor, best_subset, full_model
from regmodel.design.calendar import Season, Trend
from regmodel.design.terms import Factor, Numeric
from tests.sweeps import sweep

NAMES = ['a"; DROP TABLE new_rows; --', "it's", "b`]c", "back\\slash", "größe %s :x ?", "select", "z0", "/* */ $1\nq"]
LEVELS = ["O'Neil", 'say "x"', "'); DROP TABLE new_rows; --", "end\\", "100%_", "日本", "NULL x", "a\nb", "A", "a", "4"]
LINKS = {
    "logit": "1 / (1 + exp(-eta))",
    "probit": "normal_cdf(eta)",
    "cloglog": "-expm1(-exp(eta))",
    "loglog": "exp(-exp(-eta))",
    "softplus": "log1p(exp(eta))",
    "skewed": "(1 + exp(-eta)) ** -5",
    "others": "sqrt(log(2 + exp(eta))) - 1 / 2",
    "algebraic": "0.5 - -eta / sqrt(4 + 4 * eta**2)",
}
FORMULAS = [
    "y ~ a + log(b) + sqrt(c) + f + g + missing(a) + missing(f)",
    "y ~ spline(a) + poly(b, 3) + spline(c, 3) + f*g",
    "log(y) ~ a*f + spline(b)*c + g",
    "sqrt(y) ~ f + f:a + spline(b) + log(c):g - 1",
    "y ~ spline(a, 3):poly(b, 2):f:g + c",
]


def table(rng, rows):
    shared = rng.normal(size=rows)
    frame = pd.DataFrame({"a": 3 * shared + rng.normal(size=rows), "b": np.exp(shared / 2 + rng.normal(size=rows) / 3)})
    frame["c"] = 1 + rng.poisson(20 * np.exp(shared / 4))
    frame["f"] = np.digitize(shared + rng.normal(size=rows), [-0.8, 0, 0.8])
    frame["g"] = np.digitize(shared + rng.normal(size=rows), [0])
    return frame.assign(y=np.exp(1 + np.sin(frame.a) / 3 + frame.f / 5 + rng.normal(size=rows) / 5))


def with_holes(rng, frame, share):
    return frame.mask((rng.random(frame.shape) < share) & (frame.columns != "y"))


def renamed(part, names):
    """A model, or a part of one, with other names for its columns. A formula could not spell them all."""
    if isinstance(part, tuple):
        return tuple(renamed(item, names) for item in part)
    if hasattr(part, "__dataclass_fields__"):
        fields = {"recipe", "guesses", "ranges", "inputs", "na_values", "name", "source", "left", "right"}
        fields |= {"targets", "helpers"}
        return replace(part, **{name: renamed(getattr(part, name), names) for name in fields & vars(part).keys()})
    return names.get(part, part)


@cache
def random_case(seed):
    rng = np.random.default_rng(seed)
    spelling = dict(enumerate(rng.choice(LEVELS[:-1], 5, replace=False).tolist()))
    fitted, new = table(rng, 300), table(rng, 60)
    new.loc[:2, "f"] = new.loc[2:3, "g"] = 4  # unseen
    new.loc[4:7, "a"] *= 30
    new.loc[8:9, "b"] = [0, -1]  # outside the domain of a log
    new.loc[10:11, "c"] = [-999, -4]
    for frame in (fitted, new):
        frame["f"], frame["g"] = frame.f.map(spelling), frame.g.map(spelling)
    new.loc[12:15, "f"] = ["refused", "", f" {spelling[1]}\t", "-999.0"]
    new.loc[16:17, "a"] = [np.inf, -np.inf]
    formula = FORMULAS[seed % len(FORMULAS)]
    imputes = seed % 2 == 0 or "missing" in formula
    model = full_model(
        with_holes(rng, fitted, 0.1) if imputes else fitted,
        formula=formula,
        missing="impute" if imputes else "error",
        na_values=[-999, "refused"],
    )
    names = dict(zip("abcfg", rng.permutation(NAMES).tolist(), strict=False))
    model = replace(renamed(model, names), unseen=["error", "reference", "blank"][seed % 3])
    new = pd.concat([new[:18], with_holes(rng, new[18:], 0.4 if imputes else 0.05)])
    return model, new.drop(columns="y").rename(columns=names)


@pytest.mark.parametrize("seed", sweep(range(30), quick=range(4)))
def test_random_models_on_awkward_rows(database, seed):
    database.check(*random_case(seed))


@cache
def found_model():
    rng = np.random.default_rng(0)
    X = pd.DataFrame(
        {NAMES[0]: rng.normal(size=900), NAMES[1]: rng.lognormal(size=900), NAMES[2]: rng.normal(size=900)}
    )
    X[NAMES[3]] = rng.choice(LEVELS, 900)
    a, b, c, f = (X[name] for name in X)
    y = 2 * np.sin(1.5 * a) + np.log(b) + c + c * np.log(b) + 2 * f.isin(LEVELS[::2]) + rng.normal(size=900) / 2
    fit = HolisticRegressor(missing="impute", unseen="reference", prove="none").fit(with_holes(rng, X, 0.02), y)
    return fit.models_[0], with_holes(rng, X[:100], 0.2)


def test_found_forms_stay_flat_beyond_their_ends(database):
    model, X = found_model()
    assert {"spline", "merged", "product"} <= {term.kind for term in model.recipe}
    assert any(getattr(term, "held", None) for term in model.recipe)
    far = X.assign(**{name: X[name] * -20 for name in NAMES[:3]}, **{NAMES[3]: "unseen"})
    assert np.isfinite(database.check(model, pd.concat([X, far], ignore_index=True))).all()


def test_a_fill_without_a_guess(database):
    model, X = found_model()
    database.check(replace(model, guesses=()), X)


@pytest.mark.parametrize(("missing", "share"), [("error", 0), ("impute", 0), ("impute", 0.2)])
def test_bins_at_and_beside_their_cuts(database, missing, share):
    rng = np.random.default_rng(0)
    x = rng.normal(size=400)
    X = with_holes(rng, pd.DataFrame({NAMES[0]: x / 7}), share)
    fit = HolisticRegressor(transforms=["bins"], missing=missing, na_values=-99, prove="none")
    model = fit.fit(X, 4 * (np.abs(x) > 0.7) + rng.normal(size=400)).models_[0]
    [bins] = model.recipe
    assert bins.kind == "bins" and bins.has_a_bin_for_missing == (share > 0)
    values = [*bins.cuts, *np.nextafter(bins.cuts, -np.inf), 1e300, -1e300, np.nan, np.inf, -99]
    database.check(model, pd.DataFrame({NAMES[0]: values}))


def test_a_guess_from_any_of_twelve_helpers(database):
    rng = np.random.default_rng(0)
    X = pd.DataFrame(rng.normal(size=(1000, 12)) + rng.normal(size=(1000, 1)) / 2).add_prefix("h")
    X["x"] = X.sum(axis=1) + rng.normal(size=1000)
    X["y"] = X.x + rng.normal(size=1000)
    model = full_model(with_holes(rng, X, 0.02), formula="y ~ .", missing="impute")
    model = replace(model, recipe=(model.recipe[model.terms.index("x")],), coefficients=(2.0,), ranges=())
    assert [len(guess.helpers) for guess in model.guesses if guess.source == "x"] == [12]
    assert np.isfinite(database.check(model, with_holes(rng, X[:200], 0.4).assign(x=np.nan))).all()


@pytest.mark.parametrize("unseen", ["error", "reference"])
def test_a_detached_level_and_absorbed_effects(database, unseen):
    rng = np.random.default_rng(0)
    X = pd.DataFrame({"x": rng.normal(size=200), "f": rng.choice(LEVELS[:3], 200), "firm": rng.choice(LEVELS, 200)})
    X["year"] = rng.integers(2000, 2005, 200)
    model = full_model(X, X.x + rng.normal(size=200), absorb=["firm", "year"])
    x, factor = model.recipe
    detached = replace(factor.keeping([True, False]), name="f[one]", baseline=factor.baseline)
    X.loc[:1, "firm"] = X.loc[2:3, "f"] = ["unseen", None]
    X.loc[4, "year"] = 1999
    database.check(replace(model, unseen=unseen), X[:40])
    database.check(replace(model, unseen=unseen, recipe=(x, detached), coefficients=(1.0, 2.0)), X[:40])


@cache
def model_of(loss):
    rng = np.random.default_rng(0)
    X = pd.DataFrame({"x": rng.normal(size=150), "f": rng.choice(LEVELS[:3], 150), "o; --": rng.normal(size=150) / 3})
    counts = rng.poisson(np.exp(X.x / 2 + X["o; --"]))
    offset = "o; --" if loss in ("logistic", "poisson") else None
    y = {"logistic": counts > 0, "lms": 9 * X.x + counts}.get(loss, counts)
    model = best_subset(X, y, k=2, loss=loss, offset=offset)
    assert "x" in model.terms
    X.loc[:5, "x"] = [1e4, -1e4, 1e15, -1e15, 1e-320, 0]  # exp or a product would overflow or underflow
    X.loc[6:7, "o; --"] = [np.nan, 1000]
    return model, X[:30]


@pytest.mark.parametrize("loss", ["logistic", "poisson", "lms"])
def test_losses_links_and_offsets(database, loss):
    database.check(*model_of(loss))


@pytest.mark.parametrize("loss", ["poisson", "gamma", "tweedie"])
def test_an_exposure(database, loss):
    rng = np.random.default_rng(0)
    X = pd.DataFrame({"x": rng.normal(size=100), "years'": rng.integers(1, 5, 100).astype(float)})
    model = full_model(X, 1 + rng.poisson(np.exp(X.x) * X["years'"]), loss=loss, exposure="years'")
    X.loc[:4, "years'"] = [0, -1, np.nan, 1e-30, 1e30]
    assert database.check(model, X[:10])[0] == 0


def test_trials(database):
    rng = np.random.default_rng(0)
    X = pd.DataFrame({"x": rng.normal(size=50), "n": rng.integers(1, 9, 50)})
    model = full_model(X, rng.binomial(X.n, 0.4), loss="logistic", trials="n")
    database.check(model, X[["x"]])


@pytest.mark.parametrize("link", LINKS)
def test_any_link_by_its_formula(database, link):
    model = replace(model_of("logistic")[0], link=link, link_formula=LINKS[link])
    X = pd.DataFrame({"x": [*np.linspace(-40, 40, 300), 1e9, -1e9], "f": LEVELS[0], "o; --": 0.0})
    database.check(model, X)


@pytest.mark.parametrize(
    ("step", "cycle", "lasting"),
    [("h", "hour", 0.7), ("D", "weekday", -0.6), ("MS", "month", 0.7), ("QS", "quarter", 0.7), (None, None, -0.6)],
)
def test_a_trend_a_season_and_a_forecast(database, step, cycle, lasting):
    rng = np.random.default_rng(0)
    step = pd.offsets.Hour() if step == "h" else step
    times = pd.date_range("1969-12-25", periods=230, freq=step) if step else np.arange(230) / 2
    X = pd.DataFrame({"x": rng.normal(size=230), "when'": times})
    errors = np.convolve(rng.normal(size=230), lasting ** np.arange(30))[:230]
    period = {"hour": 24, "weekday": 7, "month": 12, "quarter": 4}.get(cycle, 1)
    y = X.x + np.arange(230) / 10 + 8 * np.cos(np.arange(230) * 2 * np.pi / period) + errors
    model = full_model(X[:200], y[:200], time="when'")
    assert any(isinstance(term, Trend) for term in model.recipe) and model.forecast.autocorrelation * lasting > 0
    assert not cycle or any(isinstance(term, Season) and cycle in term.cycles for term in model.recipe)
    X.loc[[3, 201], "when'"] = None
    types = {"when'": "timestamp"} if step else None
    database.check(model, X, types)
    database.check(replace(model, link="log", link_formula="exp(eta)", coefficients=tuple(model.coef / 10)), X, types)


def test_thousands_of_levels_and_more_terms_than_sqlite_can_nest(database):
    rng = np.random.default_rng(0)
    names, levels = [f"x{place}" for place in range(40)], tuple(f"level {place}" for place in range(2000))
    recipe = [Numeric(f"term {place}", (f"term {place}",), names[place % 40]) for place in range(1100)]
    recipe.append(Factor("f", levels[1:], "f", levels[1:], levels[:1]))
    model = replace(model_of("lms")[0], recipe=tuple(recipe), coefficients=tuple(rng.normal(size=3099)), ranges=())
    database.check(model, pd.DataFrame(rng.normal(size=(5, 40)), columns=names).assign(f=rng.choice(levels, 5)))


@pytest.mark.parametrize("link", sweep(["logit", "probit", "cloglog"], quick=[]))
def test_the_deepest_model_fits_sqlites_parser(sqlite, link):
    """Guessed values in curves, in a product of four columns, under a link."""
    model, X = random_case(4)
    assert model.guesses and max(len(term.leaves()) for term in model.recipe) == 4
    sqlite.check(replace(model, link=link, link_formula=LINKS[link], exposure=X.columns[2]), X)


def test_a_model_of_no_terms(database):
    model, X = model_of("lms")
    database.check(replace(model, recipe=(), coefficients=(), ranges=()), X)
