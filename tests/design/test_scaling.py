"""The moments of a design, by each of the ways to them."""

import numpy as np
import pytest

from regmodel.design.given import Given
from regmodel.design.preparation import prepare
from regmodel.design.scaling import Design
from regmodel.options import Options


@pytest.mark.parametrize("weighted", [False, True])
@pytest.mark.parametrize(
    ("rows", "columns"), [(50, 6), (50, 1100), (30_000, 140)], ids=["plain", "downdated", "chunked"]
)
def test_a_folds_moments_are_numpys(rows, columns, weighted):
    rng = np.random.default_rng(0)
    X, y = rng.normal(1e4, 1, (rows, columns)), rng.normal(size=rows)
    X[0, 1], X[:, 2] = 1e9, np.arange(rows) == 0  # one huge, and one varying, only in a row that is left out
    weights, train = rng.uniform(0.1, 2, rows) if weighted else np.ones(rows), np.arange(10, rows)
    sample = prepare(Given(X, y, weights if weighted else None), Options())
    design = Design(sample, train, Design(sample))
    varying = np.arange(columns) != 2
    covariance = np.cov(np.column_stack([X[:, varying], y])[train], rowvar=False, aweights=weights[train])
    expected = covariance / np.sqrt(np.outer(np.diag(covariance), np.diag(covariance)))
    np.testing.assert_allclose(design.gram[np.ix_(varying, varying)], expected[:-1, :-1], atol=1e-10)
    np.testing.assert_allclose(design.xty[varying], expected[:-1, -1], atol=1e-10)
    np.testing.assert_allclose(design.mean, np.average(X[train], 0, weights[train]))
    assert not design.gram[2].any() and not design.gram[:, 2].any() and design.xty[2] == 0
