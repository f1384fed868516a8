"""A caution names a column outside the model only if it says why that column matters."""

import numpy as np
import pandas as pd
import pytest

from regmodel import HolisticClassifier, HolisticRegressor, best_subset, best_subsets


def table():
    rng = np.random.default_rng(0)
    X = pd.DataFrame(rng.normal(size=(300, 3)), columns=["strong", "weak", "noise"])
    return X, (2 * X.strong + 0.5 * X.weak + rng.normal(size=300)).rename("y")


def best(X, y):
    return HolisticRegressor(prove="none").fit(X, y).models_[0]


def test_a_wild_value_in_a_column_of_noise_is_no_caution():
    X, y = table()
    X.loc[7, "noise"] = 400
    model = best(X, y)
    assert model.terms == ("strong", "weak") and "Check row" not in "".join(model.notes)


def test_a_wild_value_that_keeps_a_real_column_out_is_one():
    X, y = table()
    X.loc[7, "weak"] = 400
    model = best(X, y)
    assert model.terms == ("strong",)
    assert any(note.startswith("Check row 7: its 'weak'") and "keeps the column out" in note for note in model.cautions)
    assert best(X.drop(7), y.drop(7)).terms == ("strong", "weak")


def test_a_wild_value_in_a_column_of_the_model_is_one():
    X, y = table()
    X.loc[7, "strong"] = 15
    assert any(note.startswith("Check row 7: its 'strong'") and "slope" in note for note in best(X, y).cautions)


FITS = {
    "a fit": best,
    "classes": lambda X, y: HolisticClassifier(prove="none").fit(X, y > 0).models_[0],
    "a subset": lambda X, y: best_subset(X, y, 1),
    "each size": lambda X, y: best_subsets(X, y)[0],
}


@pytest.mark.parametrize("fit", FITS)
def test_a_code_is_a_caution_only_where_it_hides_an_effect(fit):
    X, y = table()
    y += X.weak
    X.loc[:11, "weak"], X.loc[20:31, "noise"] = -999, -99
    model = FITS[fit](X, y)
    assert model.terms == ("strong",)
    (caution,) = model.cautions
    assert caution.startswith("'weak' is -999 in 12 rows") and "keeps 'weak' out" in caution and "noise" not in caution
    assert any(note.startswith("'noise' is -99 in 12") and "does not use 'noise'" in note for note in model.notes)


def test_a_runner_up_has_the_caution_if_it_uses_the_column():
    X, y = table()
    X.loc[:11, "noise"] = -999
    y[:12] += 3
    models = HolisticRegressor(prove="none").fit(X, y).models_
    uses = ["noise" in model.terms for model in models]
    assert set(uses) == {True, False}
    assert ["'noise' is -999" in "".join(model.cautions) for model in models] == uses


def test_a_curve_in_a_column_outside_the_model_is_said_to_be_outside():
    X, y = table()
    y = y + X.noise**2 - np.polyval(np.polyfit(X.noise, X.noise**2, 1), X.noise)
    found = best(X, y)
    assert any(term.startswith("spline(noise") for term in found.terms) and not found.cautions
    model = HolisticRegressor(transforms=None, prove="none").fit(X, y).models_[0]
    (note,) = (note for note in model.cautions if "curve" in note)
    assert model.terms == ("strong", "weak") and "The model does not use 'noise'" in note
