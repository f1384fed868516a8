"""The significance of each term, by resampling the residuals of least squares."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy import linalg, special

from regmodel.design.scaling import Design
from regmodel.inference.conditioning import Unit
from regmodel.inference.dependence import RESAMPLES, Dependence, Resample

# Below this level, which the resamples cannot resolve, the normal limit stands in.
_LEAST_ALPHA = 0.005
# By Hoeffding's inequality, a sum with random signs passes this squared z with a chance below 2 exp(-30).
_BEYOND_CHANCE = 60


@dataclass(frozen=True)
class Test:
    """`limit` is the p-value in the normal limit. `count_beyond`, unless that serves, does the resampling."""

    limit: float
    count_beyond: Callable[[], int] | None = None

    @cached_property
    def p_value(self) -> float:
        """The share of resamples in which b* - b is as far from 0 as b is, by Mahalanobis distance."""
        return self.limit if self.count_beyond is None else (1 + self.count_beyond()) / (1 + RESAMPLES)


@dataclass(frozen=True)
class Bootstrap:
    """Every candidate meets the same resamples, so that a p-value does not depend on what was tested before."""

    dependence: Dependence
    kind: str
    alpha: float
    seed: int

    def tests(self, design: Design, columns: np.ndarray, beta: np.ndarray, units: Sequence[Unit]) -> list[Test]:
        """A test of each unit. The resampling waits until its p-value is asked for."""
        columns, beta = columns[beta != 0], beta[beta != 0]
        if not len(columns):
            return [Test(1.0)] * len(units)
        place = {column: position for position, column in enumerate(columns.tolist())}
        places = [[place[column] for column in unit.columns.tolist() if column in place] for unit in units]
        covariance, resample = self.dependence.resampling(design, columns, beta, self.kind, self.seed)
        return [self._test(covariance, beta, some, None if self.alpha < _LEAST_ALPHA else resample) for some in places]

    def _test(self, covariance: np.ndarray, beta: np.ndarray, places: list[int], resample: Resample | None) -> Test:
        if not places:
            return Test(1.0)
        if len(places) == 1:
            whitener = np.array([[max(covariance.item(places[0], places[0]), 1e-300) ** -0.5]])
        else:
            block = covariance.take(places, axis=0).take(places, axis=1)
            # The ridge keeps a direction without variance from dividing by 0.
            block.flat[:: len(places) + 1] += max(1e-12 * block.trace(), 1e-290)
            whitener = linalg.lapack.dtrtri(linalg.lapack.dpotrf(block)[0])[0]
        whitened = beta.take(places) @ whitener
        distance = float(whitened @ whitened)
        limit = float(special.chdtrc(len(places), distance))
        if resample is None:
            return Test(limit)
        if self.kind == "wild" and distance > _BEYOND_CHANCE * len(places):
            return Test(limit, lambda: 0)
        return Test(limit, lambda: int((((whitener.T @ resample(places)) ** 2).sum(axis=0) >= distance).sum()))
