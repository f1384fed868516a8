"""Under Monotone, predictions never move the wrong way, inside the fitted range or beyond it."""

import warnings

import numpy as np
import pandas as pd
import pytest
from scipy.optimize import isotonic_regression, minimize

from regmodel import HolisticClassifier, HolisticRegressor, RegmodelError, RegmodelWarning, best_subset
from regmodel.constraints import AtLeast, Monotone
from regmodel.testing import check_rule
from tests.oracles import BACKENDS
from tests.sweeps import sweep

GRADES = list("edcbafg")
SIGNS = {"increasing": 1, "decreasing": -1}
FORMS = {
    "found": {},
    "slope": {"transforms": None},
    "log": {"formula": "~ log(x) + w + grade"},
    "sqrt and square": {"transforms": ["sqrt", "square"]},
    "spline": {"formula": "~ spline(x) + w + grade"},
    "quadratic": {"transforms": ["quadratic"]},
    "poly": {"formula": "~ poly(x, 4) + w + grade"},
    "bins": {"transforms": ["bins", "merge"]},
    "products": {"interactions": [("x", "w"), ("grade", "w")]},
}


def wavy(seed, sign, rows=450):
    """x and the grade mostly go with the sign, but not all the way. Each acts through w too, which is often missing."""
    generator = np.random.default_rng(seed)
    x, grade = generator.uniform(0.5, 10, rows), generator.integers(len(GRADES), size=rows)
    w = generator.normal(size=rows) - sign * 0.2 * (x + grade)
    wave = 1.5 * np.sin(generator.uniform(0.5, 1.2) * x + generator.uniform(0, 6))
    by_grade = 0.4 * np.arange(len(GRADES)) + generator.normal(0, 0.6, len(GRADES))
    y = sign * (0.5 * x + wave + by_grade[grade]) + w + 0.3 * (x - 5) * (w - w.mean()) + generator.normal(size=rows)
    grades = pd.Categorical.from_codes(grade, GRADES, ordered=True)
    return pd.DataFrame({"x": x, "grade": grades, "w": np.where(np.arange(rows) % 9, w, np.nan)}), y


def worst_step(model, X, name, values, sign):
    """The most that any of some rows' predictions moves against the sign, as the column goes through the values."""
    rows = X.iloc[np.repeat(np.arange(12), len(values))].assign(**{name: np.tile(values, 12)})
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", RegmodelWarning)  # of the rows beyond the range
        fitted = model.linear_predictor(rows).reshape(12, -1)
    return -(sign * np.diff(fitted) / (1 + np.abs(fitted[:, 1:]))).min()


CASES = [(form, seed) for seed in range(6) for form in FORMS]


@pytest.mark.parametrize(("form", "seed"), sweep(CASES, CASES[: len(FORMS)]))
def test_no_prediction_moves_the_wrong_way(form, seed):
    direction = list(SIGNS)[(seed + len(form)) % 2]
    sign = SIGNS[direction]
    X, y = wavy(seed, sign)
    rules = [Monotone({"x": direction, "grade": direction}), AtLeast(["grade"])]
    kind, target = (HolisticClassifier, y > np.median(y)) if seed % 3 == 1 else (HolisticRegressor, y)
    fit = kind(rules, missing="impute", **FORMS[form]).fit(X, target)
    assert any("x" in inputs for model in fit.models_ for inputs in model.term_inputs.values())
    grid = np.concatenate([[-1e4, -30, -3], [1e-6], np.linspace(0.01, 12, 400), [30, 1e4]])
    for model in fit.models_:
        is_defined = grid > 0 if {"log(x)", "sqrt(x)"} & set(model.terms) else slice(None)
        assert worst_step(model, X, "x", grid[is_defined], sign) < 1e-8
        assert worst_step(model, X, "grade", GRADES, sign) < 1e-8


@pytest.mark.parametrize("form", ["found", "spline", "bins"])
def test_without_the_rule_these_tables_do_move_the_wrong_way(form):
    X, y = wavy(0, 1)
    model = HolisticRegressor(missing="impute", prove="none", **FORMS[form]).fit(X, y).models_[0]
    assert worst_step(model, X, "x", np.linspace(0.5, 10, 50), 1) > 0.01


@pytest.mark.parametrize("backend", BACKENDS)
def test_an_ordered_factor_equals_isotonic_regression(backend):
    X, y = wavy(3, 1)
    found = best_subset(X[["grade"]], y, k=6, constraints=[Monotone({"grade": "increasing"})], backend=backend)
    by_grade = pd.Series(y).groupby(X.grade, observed=True)
    expected = isotonic_regression(by_grade.mean(), weights=by_grade.size()).x
    assert found.binding and found.status == "optimal"
    assert found.predict(pd.DataFrame({"grade": GRADES})) == pytest.approx(expected, abs=1e-6)


@pytest.mark.parametrize("backend", BACKENDS)
def test_a_spline_is_nearly_the_best_that_rises_on_a_fine_grid(backend):
    X, y = wavy(0, 1)
    free = best_subset(X, y, k=4, formula="~ spline(x)")
    found = best_subset(X, y, k=4, formula="~ spline(x)", constraints=[Monotone({"x": "increasing"})], backend=backend)
    columns = free.design_matrix(X).to_numpy()
    columns, y = columns - columns.mean(axis=0), y - y.mean()
    slopes = np.diff(free.design_matrix(pd.DataFrame({"x": np.linspace(0, 11, 500)})), axis=0)
    rising = {"type": "ineq", "fun": lambda beta: slopes @ beta}
    best = minimize(lambda beta: np.mean((y - columns @ beta) ** 2), np.zeros(4), constraints=rising, tol=1e-12)
    assert free.rss < 0.999 * found.rss
    assert 1 - 1e-6 < found.rss / (len(y) * best.fun) < 1.005


@pytest.mark.slow
def test_it_passes_the_contract_of_a_rule():
    check_rule(
        Monotone({"a": "increasing", "b": "increasing"}), lambda _, coef: min(coef.get(name, 0) for name in "ab") >= 0
    )


def test_bins_are_found_in_the_direction_so_the_rule_need_not_bind():
    X, y = wavy(0, 1, 2000)
    model = HolisticRegressor([Monotone({"x": "increasing"})], transforms=["bins"]).fit(X[["x"]], y).models_[0]
    assert model.size > 1 and not model.binding


def test_a_level_that_no_fitting_row_has_keeps_its_place():
    X, y = wavy(1, 1)
    is_test = (X.grade == "g") | (X.index % 5 == 0)
    fit = HolisticRegressor([Monotone({"grade": "increasing"})]).fit(X[["grade"]], y + X.grade.cat.codes, test=is_test)
    heights = fit.predict(pd.DataFrame({"grade": GRADES}))
    assert np.diff(heights).min() > -1e-9 and heights[-1] > heights[0] + 3


def test_it_is_read_from_a_file(tmp_path, command):
    path = tmp_path / "rules.toml"
    path.write_text('[[rule]]\ntype = "Monotone"\ncolumns = { bmi = "decreasing" }\n')
    code, out, _ = command("subset", "--example", "diabetes", "-k", "2", "--rules", str(path), "--json")
    assert code == 0 and "Monotone" in out and '"bmi":' not in out


def test_what_has_no_direction_is_refused():
    X, y = wavy(0, 1, 60)
    for given, message in (({"x": "up"}, "'increasing' or"), (["x"], "a mapping"), ({"z": "increasing"}, "column")):
        with pytest.raises(RegmodelError, match=message):
            best_subset(X[["x"]], y, k=1, constraints=[Monotone(given)])
    with pytest.raises(RegmodelError, match="no order"):
        best_subset(X[["grade"]].astype(str), y, k=6, constraints=[Monotone({"grade": "increasing"})])


@pytest.mark.parametrize("transforms", [None, ["bins", "merge"], ["spline"]], ids=str)
@pytest.mark.parametrize("seed", range(4))
@pytest.mark.slow
def test_it_holds_under_separation(seed, transforms):
    X, y = wavy(seed, 1, 300)
    is_event = ((y > np.median(y)) | (X.grade == "g") | (X.x > 8.5)) & (X.grade != "e")
    rules = [Monotone({"x": "increasing", "grade": "increasing"}), AtLeast(["grade"])]
    model = HolisticClassifier(rules, transforms=transforms, missing="impute").fit(X, is_event).models_[0]
    assert worst_step(model, X, "x", np.linspace(-5, 15, 200), 1) < 1e-8
    assert worst_step(model, X, "grade", GRADES, 1) < 1e-8
