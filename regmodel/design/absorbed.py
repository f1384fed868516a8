"""Fixed effects: factors whose effects are removed from the target and from every column, and are not reported."""

from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import TYPE_CHECKING, Any

import numpy as np

from regmodel.design.table import Labels

if TYPE_CHECKING:
    from regmodel.design.sample import Sample
    from regmodel.numerics.demeaning import Demeaner

# The effects swallow a column if they leave less than this share of its standard deviation.
_SWALLOWED = 1e-8
# A choice goes back and forth between a few sets of rows, such as those of a fold and those that it is scored on.
_SETS_KEPT = 3


@dataclass(frozen=True, eq=False)
class Absorbed:
    """The absorbed factors of some rows, by name, and those rows' weights."""

    factors: dict[str, Labels]
    weights: np.ndarray
    _taken: list[tuple[np.ndarray, "Absorbed"]] = field(default_factory=list)

    def __reduce__(self) -> tuple[Any, ...]:
        """A pickle leaves out what is kept for speed."""
        return Absorbed, (self.factors, self.weights)

    def taking(self, rows: np.ndarray) -> "Absorbed":
        if len(rows) == len(self.weights) and np.array_equal(rows, np.arange(len(rows))):
            return self
        for known_rows, known in self._taken:
            if np.array_equal(rows, known_rows):
                return known
        factors = {name: replace(labels, codes=labels.codes[rows]) for name, labels in self.factors.items()}
        taken = Absorbed(factors, self.weights[rows])
        self._taken[:] = [(rows, taken), *self._taken[: _SETS_KEPT - 1]]
        return taken

    @cached_property
    def present(self) -> list[np.ndarray]:
        """For each factor, whether each level has any row."""
        return [np.bincount(labels.codes, minlength=len(labels.levels)) > 0 for labels in self.factors.values()]

    @cached_property
    def demeaner(self) -> "Demeaner":
        """Its levels are those that are `present`."""
        from regmodel.numerics.demeaning import Demeaner  # here, so that a prediction does not wait for it

        pairs = zip(self.present, self.factors.values(), strict=True)
        return Demeaner([(np.cumsum(present) - 1).take(labels.codes) for present, labels in pairs], self.weights)

    def within(self, values: np.ndarray) -> np.ndarray:
        """One value a row, less its effects but with its mean. If the effects swallow it, it is exactly 0."""
        mean = self.weights @ values / self._total_weight
        centred = values - mean
        # In the unit of the largest, no square overflows.
        unit = max(centred.max(), -centred.min()) or 1.0
        centred /= unit
        left = self.demeaner.residuals(centred)
        if not left @ left > _SWALLOWED**2 * (centred @ centred):
            return np.zeros(len(values))
        left *= unit
        left += mean
        return left

    def effects(self, values: np.ndarray) -> tuple[float, list[np.ndarray]]:
        """The mean of one value a row; and for each factor, each level's effect. Over the rows those average 0."""
        mean = float(self.weights @ values / self._total_weight)
        by_factor = []
        for present, totals, own in zip(
            self.present, self.demeaner.totals, self.demeaner.effects(values - mean), strict=True
        ):
            effects = np.zeros(len(present))
            effects[present] = own - np.average(own, weights=totals)
            by_factor.append(effects)
        return mean, by_factor

    def fitted(self, values: np.ndarray) -> np.ndarray:
        """What the effects explain of each line of `values`, with its mean."""
        return values - np.apply_along_axis(self.demeaner.residuals, -1, values)

    @cached_property
    def _total_weight(self) -> float:
        return float(self.weights.sum())


@dataclass(frozen=True)
class Demeaning:
    """The `Whitening` that takes the absorbed effects out of some rows, as those rows alone show them.

    By the theorem of Frisch, Waugh and Lovell, least squares then has the slopes and residuals of a fit with dummies.
    """

    def __call__(self, sample: "Sample", rows: np.ndarray) -> "Sample":
        assert sample.absorbed is not None
        absorbed = sample.absorbed.taking(rows)
        places = slice(None) if len(rows) == len(sample.y) else rows
        lines = np.zeros((sample.matrix.shape[1] + 1, len(sample.y)))
        for line, values in zip(lines, [*sample.matrix.T, sample.y], strict=True):
            line[places] = absorbed.within(values[places])
        return replace(sample, matrix=lines[:-1].T, y=lines[-1])

    def stand_alone(self, sample: "Sample", rows: np.ndarray) -> bool:
        return False
