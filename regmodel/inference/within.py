"""Rows whose fixed effects are absorbed: the fit is ordinary least squares within them, with clustered errors."""

from dataclasses import replace
from functools import partial

import numpy as np
from scipy import special

from regmodel.design.calendar import Calendar
from regmodel.design.sample import Sample
from regmodel.design.scaling import Design
from regmodel.errors import listing
from regmodel.inference.dependence import Split
from regmodel.inference.dependent import Dependent, by_groups
from regmodel.inference.jackknife import Jackknife, effective_groups
from regmodel.inference.rows import Rows
from regmodel.inference.sandwich import by_groups_and_time
from regmodel.numerics.membership import membership

# With fewer effective groups than this, one group decides a coefficient, and the others cannot show its error.
_FEWEST_EFFECTIVE_GROUPS = 1.5
# Another clustering is worth a caution if it widens an interval by this much, and does so beyond chance at this level.
_NOTABLE_WIDENING = 1.5
_LEVEL = 0.01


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
        return by_groups_and_time(
            design, partial(_clustered, design, basis @ mixing.T, residual, basis.shape[1]), basis, mixing
        )

    def doubts(self, design: Design, columns: np.ndarray, residual: np.ndarray) -> list[str]:
        """Where the errors would be clearly larger if they were clustered by another of the absorbed factors."""
        sample, rows = design.sample, design.rows
        assert sample.absorbed is not None
        others = [name for name in sample.absorbed.factors if name != sample.layout.group_name]
        if len(others) in (0, len(sample.absorbed.factors)) or not len(columns):
            return []
        whitener = design.whitener(columns)
        clustered = partial(_clustered, design, design.scaled(columns) @ whitener @ whitener.T, residual, len(columns))
        variances = np.sum(clustered(sample.layout.group_labels(rows)).root ** 2, axis=1)
        for name in others:
            other = clustered(np.unique(sample.absorbed.factors[name].codes[rows], return_inverse=True)[1])
            growth = np.sum(other.root**2, axis=1) / np.maximum(variances, 1e-300)
            is_sure = special.chdtrc(other.freedom, other.freedom * growth) < _LEVEL / len(columns)
            wider = columns[is_sure & (growth > _NOTABLE_WIDENING**2)]
            if len(wider):
                terms = dict.fromkeys(design.terms[term].name for term in design.column_term[wider])
                return [
                    f"The errors are clustered by {sample.layout.group_name!r}. By {name!r}, those of "
                    f"{listing(terms, 20)} would be up to "
                    f"{growth[is_sure].max() ** 0.5:.1f} times as large, so their intervals may be too narrow. "
                    f"Absorb {name!r} first to see those, and for each column trust the wider of its two intervals."
                ]
        return []


def _clustered(design: Design, influence: np.ndarray, residual: np.ndarray, rank: int, labels: np.ndarray) -> Jackknife:
    """`influence` has how far each row's error moves each coefficient, and `rank` counts those with the intercept."""
    count = int(labels.max()) + 1
    scores = membership(labels, residual) @ influence
    correction = count / max(count - 1, 1) * (design.n - 1) / max(design.freedom - rank + 1, 1)
    # Residuals sum to 0 against each column, which costs the groups that decide it one degree of freedom.
    effective = effective_groups(labels, influence)
    degrees = np.clip(effective - 1, 1, max(count - 1, 1))
    return Jackknife(np.sqrt(correction) * scores.T, degrees, effective < _FEWEST_EFFECTIVE_GROUPS)
