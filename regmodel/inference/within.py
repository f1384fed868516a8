"""Rows whose fixed effects are absorbed: the fit is ordinary least squares within them, with clustered errors."""

from dataclasses import replace

import numpy as np
from scipy import sparse

from regmodel.design.calendar import Calendar
from regmodel.design.sample import Sample
from regmodel.design.scaling import Design
from regmodel.inference.dependence import Split
from regmodel.inference.dependent import Dependent, by_groups
from regmodel.inference.jackknife import Jackknife, effective_groups
from regmodel.inference.rows import Rows
from regmodel.inference.sandwich import by_groups_and_time

# With fewer effective groups than this, one group decides a coefficient, and the others cannot show its error.
_FEWEST_EFFECTIVE_GROUPS = 1.5


class Within(Dependent):
    """The sample always has groups. If the errors are not to be clustered, each row is a group with no name."""

    def split(self, sample: Sample, rows: np.ndarray, tested: int, folds: int, seed: int) -> Split:
        """By groups even where there are times, since the last few times would show little within each group."""
        return by_groups(sample, rows, tested, folds, seed)

    def some_rows(self, sample: Sample, rows: np.ndarray, count: int, seed: int) -> np.ndarray:
        """Whole groups, since a row that is alone in its group shows nothing."""
        return self.subsample(sample, rows, len(rows) - count, seed)

    def outcomes(self, sample: Sample, rows: np.ndarray) -> int:
        """Each effect beyond the intercept uses one up."""
        return sample.freedom(rows) + 1

    def calendar(self, sample: Sample, rows: np.ndarray) -> list[Calendar]:
        assert sample.absorbed is not None
        return [] if sample.layout.time_name in sample.absorbed.factors else super().calendar(sample, rows)

    def unit(self, sample: Sample) -> str:
        return "row" if sample.layout.group_name is None else "group"

    def describe(self, sample: Sample) -> Rows:
        described = super().describe(sample)
        return replace(described, n_groups=None) if described.groups is None else described

    def robust_errors(
        self, design: Design, mixing: np.ndarray, basis: np.ndarray, residual: np.ndarray, accuracy: float
    ) -> Jackknife:
        """CR1: the sum of the groups' squared scores, times G / (G - 1) * (n - 1) / (n - K).

        K counts the absorbed effects, so these are the errors of a fit with their dummies in statsmodels or Stata.
        """
        influence = basis @ mixing.T
        freedom = max(design.freedom - basis.shape[1] + 1, 1)

        def clustered(labels: np.ndarray) -> Jackknife:
            count = int(labels.max()) + 1
            scores = sparse.csc_array((residual, labels, np.arange(len(labels) + 1))) @ influence
            correction = count / max(count - 1, 1) * (design.n - 1) / freedom
            # Residuals sum to 0 against each column, which costs the groups that decide it one degree of freedom.
            effective = effective_groups(labels, influence)
            degrees = np.clip(effective - 1, 1, max(count - 1, 1))
            return Jackknife(np.sqrt(correction) * scores.T, degrees, effective < _FEWEST_EFFECTIVE_GROUPS)

        return by_groups_and_time(design, clustered, basis, mixing)
