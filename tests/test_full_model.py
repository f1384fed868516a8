"""The model of every candidate."""

import numpy as np
import pytest
import statsmodels.formula.api as smf

from regmodel import RegmodelError, full_model
from regmodel.constraints import Exclude, Include, MaxCorrelation
from regmodel.testing import example_table

X, y = example_table()


def test_it_equals_statsmodels_and_says_nothing_of_a_choice():
    model = full_model(X, y, [Exclude(["c"])], interactions=[("a", "b"), ("a", "c")])
    expected = smf.ols(f"y ~ {' + '.join(X.columns.drop('c'))} + a:b", X.assign(y=y)).fit(cov_type="HC3")
    np.testing.assert_allclose(model.predict(X), expected.fittedvalues)
    assert model.table().std_error["a:b"] == pytest.approx(expected.bse["a:b"])
    assert not model.is_chosen and "choice" not in model.summary()


def test_collinear_columns_have_no_intervals_and_the_others_keep_theirs():
    errors = full_model(X.assign(total=X.a + X.b), y).table().std_error
    assert errors[errors.isna()].index.tolist() == ["a", "b", "total"]
    assert errors["c"] == pytest.approx(full_model(X, y).table().std_error["c"])


@pytest.mark.parametrize(
    ("rows", "arguments", "message"),
    [
        (6, {}, "too few for"),
        (None, {"constraints": [MaxCorrelation(0.5)]}, "only Include and Exclude"),
        (None, {"constraints": [Include(["a"]), Exclude(["a"])]}, "conflicts"),
        (None, {"interactions": True}, "Name the pairs"),
        (None, {"groups": np.arange(len(X)) % 3}, "3 groups"),
    ],
)
def test_bad_input_is_one_clear_error(rows, arguments, message):
    with pytest.raises(RegmodelError, match=message):
        full_model(X[:rows], y[:rows], **arguments)
