"""A rule reads the data, and a column that is no candidate."""

from dataclasses import dataclass

import numpy as np
import pyomo.environ as pyo
import pytest

from regmodel import HolisticRegressor, RegmodelError, best_subset
from regmodel.constraints import Constraint, Exclude
from regmodel.subset import pose
from regmodel.testing import example_table


@dataclass(frozen=True)
class EqualMeans(Constraint):
    column: str

    def build(self, block, v):
        is_north, data = v.design.values(self.column) == "north", v.design.values
        gaps = {name: data(name)[is_north].mean() - data(name)[~is_north].mean() for name in v.design.columns}
        block.equal = pyo.Constraint(expr=sum(gap * v.coef(name) for name, gap in gaps.items()) == 0)


@pytest.mark.parametrize("keeping_out", [{"formula": "~ . - site"}, {"constraints": [Exclude(["site"])]}])
def test_a_fairness_rule_holds_on_the_rows_that_are_fitted(keeping_out):
    X, y = example_table()
    X = X.assign(site=np.where(X.a + X.e > 0, "north", "south"), b=X.b.mask(X.index == 3))
    options = keeping_out | {
        "constraints": [*keeping_out.get("constraints", []), EqualMeans("site")],
        "missing": "drop",
    }
    shuffled = np.random.default_rng(0).permutation(len(y))
    for model in (best_subset(X, y, 4, **options), HolisticRegressor(**options).fit(X, y, time=shuffled).models_[0]):
        predicted = X.dropna().assign(fitted=model.predict(X.dropna())).groupby("site").fitted.mean()
        assert model.size > 1 and "site" not in model.terms and predicted.north == pytest.approx(predicted.south)
    with pytest.raises(RegmodelError, match="must be a column of X"):
        best_subset(X.drop(columns="site").dropna(axis=1), y, 2, constraints=[EqualMeans("site")])


@pytest.mark.parametrize("fit_intercept", [True, False])
def test_standard_deviations_are_weighted_and_about_the_mean(fit_intercept):
    X, y = example_table()
    weights = np.linspace(1, 3, len(y))
    design = pose(X + 5, y, 2, 0.0, [], sample_weight=weights, fit_intercept=fit_intercept)[0].design
    np.testing.assert_allclose(design.sd**2, np.cov(X.T, aweights=weights, ddof=0).diagonal())
