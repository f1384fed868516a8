"""The whitening and the likelihood of an error model, against dense matrices."""

import ast
from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import regmodel
from regmodel.design.dates import Times
from regmodel.design.given import Given
from regmodel.design.keys import GroupKey, TimeKey, with_keys
from regmodel.design.preparation import prepare
from regmodel.inference.covariance import ErrorModel, Moments, units_of
from regmodel.options import Options

ROWS = 90
MODELS = [
    ErrorModel(group=2.0),
    ErrorModel(shock=0.7),
    ErrorModel(lasting=3.0, autocorrelation=0.9),
    ErrorModel(shock=0.4, lasting=1.5, autocorrelation=-0.6),
    ErrorModel(group=2.0, shock=0.5),
    ErrorModel(group=0.8, shock=0.3, lasting=50.0, autocorrelation=0.995),
    ErrorModel(group=0.8, lasting=2.0, autocorrelation=-0.5),
]
SHAPES = {"more groups": (25, 8), "more times": (5, 40), "a time for each row": (6, None)}


def sample_of(groups, times):
    """Unequal groups and weights, and uneven times."""
    rng = np.random.default_rng(0)
    X = pd.DataFrame(rng.normal(size=(ROWS, 2)), columns=["a", "b"])
    sample = prepare(Given(X, rng.normal(size=ROWS), rng.uniform(0.3, 3, ROWS)), Options())
    steps = np.cumsum(rng.choice([1, 1, 1, 1, 2, 5], times or ROWS)) * 1.0
    time = rng.choice(steps, ROWS) if times else steps
    return with_keys(sample, GroupKey("", rng.integers(groups, size=ROWS) * 1.0), TimeKey("", Times(time)))


def dense(errors, sample, rows):
    group, tick = sample.layout.groups[rows], sample.layout.ticks[rows]
    apart = np.abs(tick[:, None] - tick)
    shared = errors.group * (group[:, None] == group) + errors.shock * (apart == 0)
    return np.diag(1 / sample.weights[rows]) + shared + errors.lasting * errors.autocorrelation**apart


@pytest.mark.parametrize("shape", SHAPES)
@pytest.mark.parametrize("errors", MODELS, ids=str)
def test_whitening_and_the_likelihood_equal_those_of_the_dense_covariance(errors, shape):
    sample = sample_of(*SHAPES[shape])
    rows = np.flatnonzero(np.arange(ROWS) % 7 != 3)
    covariance = dense(errors, sample, rows)
    whitener = errors.whiten(sample, rows, np.eye(len(rows))).T
    np.testing.assert_allclose(whitener @ covariance @ whitener.T, np.eye(len(rows)), atol=1e-6)

    values = np.vstack([np.ones(len(rows)), sample.gather(rows), sample.y[rows]])
    pivots, log_determinant = Moments(*units_of(sample, rows, 0.0), values).under(errors)
    gram = values @ np.linalg.solve(covariance, values.T)
    np.testing.assert_allclose(pivots, np.linalg.cholesky(gram).diagonal(), rtol=1e-5)
    assert log_determinant == pytest.approx(np.linalg.slogdet(covariance * sample.weights[rows])[1], rel=1e-6)


@pytest.mark.parametrize("errors", MODELS, ids=str)
def test_no_row_has_a_say_in_the_whitening_of_a_set_that_it_is_not_in(errors):
    sample = replace(sample_of(10, 12), whitening=errors)
    layout = sample.layout
    for is_in in (layout.groups < 6, layout.ticks < np.median(layout.ticks), np.arange(ROWS) % 3 > 0):
        rows = np.flatnonzero(is_in)
        changed = replace(sample, y=np.where(is_in, sample.y, 100.0))
        np.testing.assert_allclose(changed.whitened(rows).y[rows], errors(sample, rows).y[rows])


def reads_a_layout(path):
    text = path.read_text(encoding="utf-8")
    nodes = ast.walk(ast.parse(text)) if ".layout" in text else []
    return any(isinstance(node, ast.Attribute) and node.attr == "layout" for node in nodes)


def test_only_inference_and_the_code_that_finds_them_read_the_groups_and_the_times():
    source = Path(regmodel.__file__).parent
    readers = {path.relative_to(source).as_posix() for path in source.rglob("*.py") if reads_a_layout(path)}
    # In cli/reading, a layout is that of a file.
    others = {name for name in readers if not name.startswith(("cli/reading/", "inference/"))}
    assert others == {"design/sample.py", "design/keys.py", "selection/dependent_rows.py", "selection/error_tests.py"}
