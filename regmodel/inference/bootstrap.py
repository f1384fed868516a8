"""The significance of each term, by resampling the residuals of the unpenalised refit."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import lru_cache
from typing import NamedTuple

import numpy as np
from scipy import linalg, special

from regmodel.compiling import allocating_entry
from regmodel.compiling.plain import with_twin
from regmodel.design.scaling import Design, row_chunks
from regmodel.factory.problem import EXACT_RSS, Solution
from regmodel.inference.conditioning import Unit
from regmodel.inference.intervals import LEAST_RESIDUAL_SHARE

RESAMPLES = 2000
# Above this many rows, or below this level, which 2,000 resamples cannot resolve, the normal limit stands in.
_MOST_ROWS, _LEAST_ALPHA = 3000, 0.005
# By Hoeffding's inequality, a sum with random signs passes this squared z with a chance below 2 exp(-30).
_OUT_OF_REACH = 60
# A row's leverage is high above this, and above twice the mean.
_HIGH_LEVERAGE = 0.04
# From some coefficients' places to their b* - b: coefficients by resamples.
Resample = Callable[[list[int]], np.ndarray]


class Test(NamedTuple):
    """`limit` is the p-value in the normal limit. `count_beyond`, unless that serves, does the resampling."""

    limit: float
    count_beyond: Callable[[], int] | None = None

    def p_value(self) -> float:
        """The share of resamples in which b* - b is as far from 0 as b is, by Mahalanobis distance."""
        return self.limit if self.count_beyond is None else (1 + self.count_beyond()) / (1 + RESAMPLES)


@dataclass(frozen=True)
class Bootstrap:
    """Every candidate meets the same resamples, so that a p-value does not depend on what was tested before."""

    kind: str
    alpha: float
    seed: int

    def tests(self, design: Design, refit: Solution, units: Sequence[Unit]) -> list[Test]:
        """A test of each unit. The resampling waits until its p-value is asked for."""
        estimated = refit.fit.beta != 0
        columns, beta = refit.columns[estimated], refit.fit.beta[estimated]
        place = {column: position for position, column in enumerate(columns.tolist())}
        places = [[place[column] for column in unit.columns.tolist() if column in place] for unit in units]
        if 2 * refit.fit.objective <= EXACT_RSS or not len(columns):
            return [Test(float(not some)) for some in places]
        covariance, resample = self._spread(design, columns, beta, 2 * refit.fit.objective)
        return [self._test(covariance, beta, some, resample) for some in places]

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
        if self.kind == "wild" and distance > _OUT_OF_REACH * len(places):
            return Test(limit, lambda: 0)
        return Test(limit, lambda: int((((whitener.T @ resample(places)) ** 2).sum(axis=0) >= distance).sum()))

    def _spread(
        self, design: Design, columns: np.ndarray, beta: np.ndarray, rss: float
    ) -> tuple[np.ndarray, Resample | None]:
        """The covariance of b* - b, and a way to draw it, unless the normal limit serves."""
        whitener = design.whitener(columns)
        weights = np.ones(design.n) if design.weights is None else design.weights
        pooled = rss / max(design.n - whitener.shape[1] - 1, 1)
        high_leverage = max(2 * (whitener.shape[1] + 1) / design.n, _HIGH_LEVERAGE)
        meat, done = np.zeros((whitener.shape[1], whitener.shape[1])), 0
        for chunk in row_chunks(design.rows, len(columns)):
            block, here = design.scaled(columns, chunk), slice(done, done + len(chunk))
            residual, basis = design.y[here] - block @ beta, block @ whitener
            leverage = weights[here] / design.total_weight + np.einsum("ij,ij->i", basis, basis)
            lone = leverage > 1 - LEAST_RESIDUAL_SHARE
            adjusted = np.where(lone, 0, residual) / np.sqrt(np.maximum(1 - leverage, LEAST_RESIDUAL_SHARE))
            # A fit hides the share h of a row's variance. Where h is high, that share is at least the pooled variance:
            # otherwise two rows that agree by chance would give their dummy a p-value near 0.
            is_high = lone | (leverage > high_leverage)
            scale = np.sqrt(residual**2 + leverage * np.maximum(adjusted**2, pooled * is_high))
            weighted = basis * scale[:, None]
            meat, done = meat + weighted.T @ weighted, done + len(chunk)
        covariance = whitener @ meat @ whitener.T if self.kind == "wild" else pooled * whitener @ whitener.T
        if design.n > _MOST_ROWS or self.alpha < _LEAST_ALPHA:
            return covariance, None
        if self.kind == "residual":
            pool = adjusted[~lone] - adjusted[~lone].mean()
            draws = pool[np.random.default_rng(self.seed).integers(len(pool), size=(design.n, RESAMPLES))]
            return covariance, lambda places: whitener[places] @ basis.T @ draws
        return covariance, lambda places: _wild_sums(whitener[places] @ weighted.T, is_high, self.seed)


def _wild_sums(influence: np.ndarray, is_high: np.ndarray, seed: int) -> np.ndarray:
    """Each row takes a random sign. A sum that few rows carry would then have no tails, so those take a normal draw."""
    high = int(is_high.sum())
    coins, normals = _draws(seed, len(is_high), 1 << high.bit_length())  # rounded up, so that candidates share them
    return np.array([_signed_sums(row, coins) for row in influence * ~is_high]) + influence[:, is_high] @ normals[:high]


@lru_cache(maxsize=4)
def _draws(seed: int, rows: int, normal_rows: int) -> tuple[np.ndarray, np.ndarray]:
    """For each resample, one bit a row and some normal numbers."""
    generator = np.random.default_rng(seed)
    coins = np.frombuffer(generator.bytes(-(-rows // 8) * RESAMPLES), np.uint8).reshape(-1, RESAMPLES)
    return coins, generator.standard_normal((normal_rows, RESAMPLES), np.float32)


def _signed_sums_in_numpy(values: np.ndarray, coins: np.ndarray) -> np.ndarray:
    signs = 2.0 * np.unpackbits(np.arange(256, dtype=np.uint8)[None], axis=0, bitorder="little") - 1
    tables = np.pad(values, (0, -len(values) % 8)).reshape(-1, 8) @ signs
    return np.take_along_axis(tables, coins, axis=1).sum(axis=0)


@with_twin(_signed_sums_in_numpy)
@allocating_entry
def _signed_sums(values: np.ndarray, coins: np.ndarray) -> np.ndarray:
    """For each resample, the sum of `values`, each signed by one bit of `coins`.

    Eight values at a time: their 256 signed sums are tabulated once, and each resample's byte picks one.
    """
    sums, table = np.zeros(coins.shape[1]), np.empty(256)
    for group in range(len(coins)):
        table[0] = 0.0
        for bit in range(8):
            value = values[8 * group + bit] if 8 * group + bit < len(values) else 0.0
            for lower in range(1 << bit):
                table[lower + (1 << bit)] = table[lower] + value
                table[lower] -= value
        for resample in range(len(sums)):
            sums[resample] += table[coins[group, resample]]
    return sums
