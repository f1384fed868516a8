"""The significance of each term, by resampling the residuals of the unpenalised refit."""

from collections.abc import Sequence

import numpy as np
from scipy import special

from regmodel.design.scaling import Design, row_chunks
from regmodel.factory.problem import EXACT_RSS, Solution
from regmodel.inference.conditioning import Unit

RESAMPLES = 2000
# Above this many rows, or below this level, which 2,000 resamples cannot resolve, the normal limit stands in.
_MOST_ROWS, _LEAST_ALPHA = 3000, 0.005


class Bootstrap:
    """Every candidate meets the same resamples, so that a p-value does not depend on what was tested before."""

    def __init__(self, kind: str, alpha: float, seed: int) -> None:
        self._kind, self._alpha, self._seed = kind, alpha, seed
        self._resamples: dict[int, np.ndarray] = {}

    def __reduce__(self) -> tuple[type, tuple[str, float, int]]:
        return type(self), (self._kind, self._alpha, self._seed)

    def p_values(self, design: Design, refit: Solution, units: Sequence[Unit]) -> list[float]:
        """For each unit, the share of resamples in which b* - b is as far from 0 as b is, by Mahalanobis distance."""
        estimated = refit.fit.beta != 0
        columns, beta = refit.columns[estimated], refit.fit.beta[estimated]
        if 2 * refit.fit.objective <= EXACT_RSS or not len(columns):
            return [float(not np.isin(unit.columns, columns).any()) for unit in units]
        covariance, draws = self._spread(design, columns, beta)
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
            if draws is None:
                p_values.append(float(special.chdtrc(len(places), distance)) if places else 1.0)
            else:
                beyond = np.count_nonzero(((whitener.T @ draws[places]) ** 2).sum(axis=0) >= distance)
                p_values.append((1 + int(beyond)) / (1 + RESAMPLES))
        return p_values

    def _spread(self, design: Design, columns: np.ndarray, beta: np.ndarray) -> tuple[np.ndarray, np.ndarray | None]:
        """The covariance of b* - b, and its draws (columns by resamples) unless the normal limit serves."""
        whitener = design.whitener(columns)
        weights = np.ones(design.n) if design.weights is None else design.weights
        meat, lone_meat, rss, done = 0.0, 0.0, 0.0, 0
        for chunk in row_chunks(design.rows, len(columns)):
            block, here = design.scaled(columns, chunk), slice(done, done + len(chunk))
            residual, basis = design.y[here] - block @ beta, block @ whitener
            spare = 1 - weights[here] / design.total_weight - np.einsum("ij,ij->i", basis, basis)
            # A row of leverage 1 has no residual of its own, and takes the pooled scale.
            lone = spare < 1e-8
            adjusted = np.where(lone, 0, residual) / np.sqrt(np.maximum(spare, 1e-8))
            weighted = basis * adjusted[:, None]
            meat, lone_meat = meat + weighted.T @ weighted, lone_meat + basis[lone].T @ basis[lone]
            rss, done = rss + residual @ residual, done + len(chunk)
        pooled = rss / max(design.n - whitener.shape[1] - 1, 1)
        meat = meat + pooled * lone_meat if self._kind == "wild" else pooled * np.eye(whitener.shape[1])
        covariance = whitener @ meat @ whitener.T
        if design.n > _MOST_ROWS or self._alpha < _LEAST_ALPHA:
            return covariance, None
        influence = whitener @ basis.T
        if self._kind == "residual":
            pool = adjusted[~lone] - adjusted[~lone].mean()
            return covariance, influence @ pool[
                np.random.default_rng(self._seed).integers(len(pool), size=(design.n, RESAMPLES))
            ]
        influence *= np.where(lone, np.sqrt(pooled), adjusted)
        return covariance, 2 * (influence.astype(np.float32) @ self._coins(design.n)) - influence.sum(axis=1)[:, None]

    def _coins(self, rows: int) -> np.ndarray:
        """Zeros and ones, rows by resamples."""
        if rows not in self._resamples:
            packed = np.frombuffer(np.random.default_rng(self._seed).bytes(rows * RESAMPLES // 8), np.uint8)
            self._resamples = {rows: np.unpackbits(packed).reshape(rows, RESAMPLES).astype(np.float32)}
        return self._resamples[rows]
