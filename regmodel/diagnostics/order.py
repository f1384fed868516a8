"""Dependence that only the order of the rows shows."""

import numpy as np

from regmodel.design.scaling import Design
from regmodel.inference.detection import in_sequence
from regmodel.losses.fit import Fit

_LEVEL, _NOTABLE = 0.001, 0.1


def order_notes(design: Design, fit: Fit) -> list[str]:
    """For rows that have no time and no groups, but for a few copies, of which only the first counts."""
    sample, residual = design.sample, fit.residuals(design)
    if sample.times is not None or residual @ residual < 1e-12:
        return []
    if sample.groups is not None:
        if sample.layout.groups != "" or len(np.unique(sample.groups)) < len(sample.y) / 2:
            return []
        residual = residual[np.sort(np.unique(sample.groups[design.rows], return_index=True)[1])]
    p_value, strength = in_sequence(residual)
    if p_value > _LEVEL or strength < _NOTABLE:
        return []
    return [
        f"Each row's residual is like that of the row before (autocorrelation {strength:.2f}). If the rows are in "
        "order of time, or in groups, the model may hold noise and its intervals are too narrow: give time= or groups= "
        "(--time COL, --groups COL), or time=True (--time rows) for the order as it is. A table that is only sorted, "
        "say by its target, does this too, and no harm; time=False (--time none) then ends this note."
    ]
