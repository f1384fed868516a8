"""Whether a slope within groups differs from the slope between them, in which case the estimate is a blend.

Mundlak (1978) adds each group's mean of the column to the model. The column's own slope is then that within groups,
and the slope of the means is how much more it is between them.
"""

import numpy as np

from regmodel.design.scaling import Design
from regmodel.inference.dependence import Dependence
from regmodel.inference.intervals import robust_estimates
from regmodel.model.fit import Fit
from regmodel.report.formatting import number

# For all the columns together.
_LEVEL = 0.05
# The two slopes must differ by this share of the larger.
_NOTABLE = 0.2
# A column needs this share of its variance within groups, and as much between them, to have both slopes.
_LEAST_SHARE = 0.01
_GROUPS_A_COLUMN = 4


def blend_notes(design: Design, fit: Fit, dependence: Dependence) -> list[str]:
    """`design` and `fit` are least squares, which under a link is of the working response."""
    sample = design.sample
    assumed = dependence.describe(sample)
    if not assumed.n_groups or sample.absorbed:
        return []
    rows = dependence.representative(sample, design.rows)
    labels = dependence.labels(sample, rows)
    assert labels is not None
    means: dict[int, np.ndarray] = {}
    for place, column in enumerate(fit.columns.tolist()):
        term = design.terms[design.column_term[column]]
        values = sample.matrix[rows, column]
        of_groups = (np.bincount(labels, values) / np.bincount(labels))[labels]
        has_both = _LEAST_SHARE * values.var() < of_groups.var() < (1 - _LEAST_SHARE) * values.var()
        if term.width == 1 and term.leaves() and has_both and len(means) < assumed.n_groups // _GROUPS_A_COLUMN:
            means[place] = of_groups
    if not means:
        return []
    matrix = np.column_stack([sample.gather(rows, fit.columns).T, *means.values()])
    wider = sample.taking(rows).with_columns(matrix, [str(place) for place in range(matrix.shape[1])])
    every = np.arange(len(wider.columns))
    estimates = robust_estimates(wider, np.arange(len(rows)), every, dependence)[sample.has_intercept :]
    notes = []
    for place, excess in zip(means, estimates[len(fit.columns) :], strict=True):
        within = estimates[place].coef
        if within is None or excess.coef is None or excess.p_value is None or excess.p_value > _LEVEL / len(means):
            continue
        between = within + excess.coef
        if abs(excess.coef) > _NOTABLE * max(abs(within), abs(between)):
            notes.append(
                f"The slope of {design.columns[fit.columns[place]]!r} is {number(within, 3)} within groups and "
                f"{number(between, 3)} between them, so its estimate is a blend of the two. To tell them apart, add "
                "each group's mean of it as a column."
            )
    return notes
