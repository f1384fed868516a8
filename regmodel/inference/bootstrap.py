"""The significance of each term, by resampling the residuals of the unpenalised refit."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np
from scipy import special

from regmodel.compiling import allocating_entry
from regmodel.compiling.plain import with_twin
from regmodel.design.scaling import Design, row_chunks
from regmodel.factory.problem import EXACT_RSS, Solution
from regmodel.inference.conditioning import Unit
from regmodel.inference.intervals import LEAST_SPARE

RESAMPLES = 2000
# Above this many rows, or below this level, which 2,000 resamples cannot resolve, the normal limit stands in.
_MOST_ROWS, _LEAST_ALPHA = 3000, 0.005
# By Hoeffding's inequality, a sum with random signs passes this squared z with a chance below 2 exp(-30).
_OUT_OF_REACH = 60
# From some coefficients' places to their b* - b: coefficients by resamples.
Resample = Callable[[list[int]], np.ndarray]


@dataclass(frozen=True)
class Bootstrap:
    """Every candidate meets the same resamples, so that a p-value does not depend on what was tested before."""

    kind: str
    alpha: float
    seed: int

    def p_values(self, design: Design, refit: Solution, units: Sequence[Unit]) -> list[float]:
        """For each unit, the share of resamples in which b* - b is as far from 0 as b is, by Mahalanobis distance."""
        estimated = refit.fit.beta != 0
        columns, beta = refit.columns[estimated], refit.fit.beta[estimated]
        if 2 * refit.fit.objective <= EXACT_RSS or not len(columns):
            return [float(not np.isin(unit.columns, columns).any()) for unit in units]
        covariance, resample = self._spread(design, columns, beta)
        place = {column: position for position, column in enumerate(columns.tolist())}
        p_values = []
        for unit in units:
            places = [place[column] for column in unit.columns.tolist() if column in place]
            if len(places) == 1:
                whitener = 1 / np.sqrt(np.maximum(covariance[places, places][:, None], 1e-300))
            else:
                values, vectors = np.linalg.eigh(covariance[np.ix_(places, places)])
                whitener = vectors / np.sqrt(np.maximum(values, 1e-12 * values.max(initial=1e-280)))
            distance = np.sum((beta[places] @ whitener) ** 2)
            if resample is None or not places:
                p_values.append(float(special.chdtrc(len(places), distance)) if places else 1.0)
            elif self.kind == "wild" and distance > _OUT_OF_REACH * len(places):
                p_values.append(1 / (1 + RESAMPLES))
            else:
                beyond = np.count_nonzero(((whitener.T @ resample(places)) ** 2).sum(axis=0) >= distance)
                p_values.append((1 + int(beyond)) / (1 + RESAMPLES))
        return p_values

    def _spread(self, design: Design, columns: np.ndarray, beta: np.ndarray) -> tuple[np.ndarray, Resample | None]:
        """The covariance of b* - b, and a way to draw it, unless the normal limit serves."""
        whitener = design.whitener(columns)
        weights = np.ones(design.n) if design.weights is None else design.weights
        meat, lone_meat = np.zeros((2, whitener.shape[1], whitener.shape[1]))
        rss, done = 0.0, 0
        for chunk in row_chunks(design.rows, len(columns)):
            block, here = design.scaled(columns, chunk), slice(done, done + len(chunk))
            residual, basis = design.y[here] - block @ beta, block @ whitener
            spare = 1 - weights[here] / design.total_weight - np.einsum("ij,ij->i", basis, basis)
            # A row of leverage 1 has no residual of its own, and takes the pooled scale.
            lone = spare < LEAST_SPARE
            adjusted = np.where(lone, 0, residual) / np.sqrt(np.maximum(spare, LEAST_SPARE))
            weighted = basis * adjusted[:, None]
            meat, lone_meat = meat + weighted.T @ weighted, lone_meat + basis[lone].T @ basis[lone]
            rss, done = rss + residual @ residual, done + len(chunk)
        pooled = rss / max(design.n - whitener.shape[1] - 1, 1)
        meat = meat + pooled * lone_meat if self.kind == "wild" else pooled * np.eye(whitener.shape[1])
        covariance = whitener @ meat @ whitener.T
        if design.n > _MOST_ROWS or self.alpha < _LEAST_ALPHA:
            return covariance, None
        influence, generator = whitener @ basis.T, np.random.default_rng(self.seed)
        if self.kind == "residual":
            pool = adjusted[~lone] - adjusted[~lone].mean()
            return covariance, (influence @ pool[generator.integers(len(pool), size=(design.n, RESAMPLES))]).__getitem__
        influence *= np.where(lone, np.sqrt(pooled), adjusted)
        coins = np.frombuffer(generator.bytes(-(-design.n // 8) * RESAMPLES), np.uint8).reshape(-1, RESAMPLES)
        return covariance, lambda places: np.array([_signed_sums(influence[place], coins) for place in places])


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
