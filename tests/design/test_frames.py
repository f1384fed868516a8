"""Masked arrays, sparse matrices, polars and Arrow give what pandas gives."""

import datetime
import subprocess
import sys
from decimal import Decimal

import numpy as np
import pandas as pd
import polars as pl
import pytest
from scipy import sparse
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

from regmodel import HolisticRegressor, RegmodelError, best_subset
from regmodel.constraints import Include
from regmodel.testing import example_table


def mixed_columns():
    """Columns of each type as lists, with a gap in each of the first five rows; then y and the weights."""
    rng = np.random.default_rng(0)
    columns = {
        "real": rng.normal(size=120),
        "whole": rng.integers(9, size=120),
        "text": rng.choice(["p", "q", "r"], 120),
        "code": rng.choice(["10", "20"], 120),
        "flag": rng.random(120) < 0.4,
    }
    y = columns["real"] + columns["whole"] + 3 * (columns["text"] == "q") + 3 * (columns["code"] == "20")
    y += 3 * columns["flag"] + rng.normal(size=120)
    lists = {name: values.tolist() for name, values in columns.items()}
    for row, values in enumerate(lists.values()):
        values[row] = None
    lists["money"] = [Decimal(int(cents)) / 100 for cents in rng.integers(100, 999, 120)]
    lists["sure"] = (rng.random(120) < 0.5).tolist()
    lists["day"] = [None, *(datetime.date(2020, 1, 1 + row % 9) for row in range(119))]
    lists["hour"] = [datetime.time(row % 5) for row in range(120)]
    return lists, y, rng.uniform(1, 2, 120)


def assert_as_pandas(X, y, weights):
    columns, plain_y, plain_weights = mixed_columns()
    frame, plain_y = pd.DataFrame(columns).astype({"code": "category"}), pd.Series(plain_y, name="y")
    expected = HolisticRegressor(missing="drop").fit(frame, plain_y, plain_weights)
    fit = HolisticRegressor(missing="drop").fit(X, y, weights)
    assert fit.models_[0].terms == ("real", "whole", "text", "code", "flag")
    assert fit.summary() == expected.summary() and list(fit.feature_names_in_) == list(columns)
    assert fit.score(X[5:], y[5:], weights[5:]) == expected.score(frame[5:], plain_y[5:], plain_weights[5:])
    model = best_subset(X, y, 6, sample_weight=weights, missing="drop")
    assert model.summary() == best_subset(frame, plain_y, 6, sample_weight=plain_weights, missing="drop").summary()
    np.testing.assert_array_equal(
        model.predict_interval(X[5:], sample_weight=weights[5:]),
        model.predict_interval(frame[5:], sample_weight=plain_weights[5:]),
    )
    with pytest.raises(RegmodelError, match=r"'flag' has 1 missing.*row 0"):
        model.predict(X[4:])


@pytest.mark.parametrize("category", [pl.Categorical, pl.Enum(["20", "10"])])
def test_polars(category):
    columns, y, weights = mixed_columns()
    X = pl.DataFrame(columns).cast({"code": category})
    assert_as_pandas(X, pl.Series("y", y), pl.DataFrame({"w": weights}))
    assert best_subset(X.lazy(), y, 2, missing="drop") == best_subset(X, y, 2, missing="drop")


@pytest.mark.pyarrow
@pytest.mark.parametrize("kind", ["table", "record_batch"])
def test_arrow(kind):
    import pyarrow as pa

    columns, y, weights = mixed_columns()
    X = getattr(pa, kind)(columns | {"code": pa.array(columns["code"]).dictionary_encode()})
    assert_as_pandas(X, pa.chunked_array([y[:50], y[50:]]), pa.array(weights))
    with pytest.raises(RegmodelError, match="More than one column is named 'a'"):
        best_subset(pa.table([y, y], names=["a", "a"]), y)


def test_polars_needs_no_pyarrow():
    program = """
import datetime, sys
sys.modules["pyarrow"] = None
import polars as pl
from regmodel.design.given import Given
from regmodel.design.preparation import prepare
from regmodel.options import Options
X = pl.DataFrame({"n": [1, None, 3], "b": [True, None, False], "s": ["p", None, "q"], "d": datetime.date.today()})
X = X.with_columns(c=pl.col("s").cast(pl.Categorical))
print(*prepare(Given(X, pl.Series([1, 2, 3])), Options(missing="drop")).columns)
"""
    printed = subprocess.run([sys.executable, "-c", program], capture_output=True, text=True)
    assert printed.stdout.split() == ["n", "b[True]", "s[q]", "c[q]"], printed.stderr


def test_a_pipeline_that_puts_out_polars():
    X, y = example_table()
    by_polars, by_pandas = (
        make_pipeline(StandardScaler().set_output(transform=kind), HolisticRegressor([Include(["g"])])).fit(X, y)
        for kind in ("polars", "pandas")
    )
    assert by_polars[-1].models_[0].terms == by_pandas[-1].models_[0].terms
    assert by_polars.score(X, y) == pytest.approx(by_pandas.score(X, y))


@pytest.mark.parametrize("kind", [sparse.csr_matrix, sparse.coo_array])
def test_a_sparse_matrix_is_its_dense_form(kind):
    X, y = (part.to_numpy() for part in example_table())
    X = np.where(X > 0, X, 0)
    fit, dense = HolisticRegressor().fit(kind(X), kind(y[:, None])), HolisticRegressor().fit(X, y)
    assert fit.summary() == dense.summary() and fit.score(kind(X), y) == dense.score(X, y)
    with pytest.raises(RegmodelError, match="5,000,000,000 entries"):
        best_subset(kind((10**6, 5000)), y)


@pytest.mark.filterwarnings("ignore:A column-vector y")
@pytest.mark.parametrize("dtype", [float, int, object])
@pytest.mark.parametrize("masked", ["X", "rows of X", "y", "column y", "sample_weight"])
def test_a_masked_cell_is_missing(masked, dtype):
    X, y = (np.rint(100 * part.to_numpy()).astype(int).astype(dtype) for part in example_table())
    given = {"X": X, "y": y[:, None] if masked == "column y" else y, "sample_weight": abs(y) + 1}
    expected = HolisticRegressor().fit(**{name: values[1:] for name, values in given.items()})
    name = masked.split()[-1]
    given[name] = np.ma.masked_array(given[name])
    given[name][(0,) * given[name].ndim] = np.ma.masked
    if masked == "rows of X":
        given["X"] = list(given["X"])
    with pytest.raises(RegmodelError, match=r"has 1 missing.*row 0"):
        HolisticRegressor().fit(**given)
    assert HolisticRegressor(missing="drop").fit(**given).models_[0].coefficients == expected.models_[0].coefficients
    if name == "X":
        with pytest.raises(RegmodelError, match=r"'x0' has 1 missing.*row 0"):
            expected.predict(given["X"])


def test_a_name_or_a_level_that_utf8_cannot_hold():
    X, y = example_table()
    X["kind"] = pd.Series(np.where(X.a > 0, "\udce9", "e").astype(object), dtype=object)
    X.columns = pd.Index(["\ud800", *X.columns[1:]], dtype=object)
    fit = HolisticRegressor([Include(["kind"])], max_correlation=None).fit(X, y)
    assert "\ud800" in fit.models_[0].coef.index and len(fit.path_)
    np.testing.assert_array_equal(fit.predict(X.to_numpy()), fit.predict(X))


def test_a_dict_is_refused_with_the_way_to_a_table():
    with pytest.raises(RegmodelError, match=r"pd\.DataFrame\(\[X\]\) for one row"):
        best_subset({"a": 1.0}, [1.0])
