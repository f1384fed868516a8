"""Tests of whether a sample's errors depend on its groups, or on its time, by the likelihood of the best pilot."""

from dataclasses import replace
from typing import NamedTuple

import numpy as np
from scipy import special

from regmodel.design.layout import Layout
from regmodel.design.sample import Sample
from regmodel.inference.dependent import Dependent
from regmodel.inference.detection import within_groups
from regmodel.inference.reml import learn_errors
from regmodel.losses.least_squares import LeastSquares
from regmodel.model.loss import Loss
from regmodel.selection.pilots import Pilots, pilots_with_calendar

# The likelihood takes the errors for normal, so a test that only flips their signs must agree at this level.
_ROBUST_LEVEL = 0.05


class Finding(NamedTuple):
    """`residual` is the pilot's, on the rows at these `positions` in X."""

    p_value: float
    design_effect: float
    residual: np.ndarray
    positions: np.ndarray


def dependence_in_groups(sample: Sample, loss: Loss) -> Finding:
    pilots, selected = _best_pilot(sample, loss)
    residual = pilots.residuals(selected)
    layout = pilots.linear.layout
    robust = within_groups(residual, layout.group_labels(pilots.design.rows))
    p_value = 1.0
    if robust.p_value <= _ROBUST_LEVEL:
        # A variance cannot be below 0, which halves the p-value.
        p_value = _ratio_test(pilots, selected, replace(layout, groups=None)) / 2
    return Finding(p_value, robust.strength, residual, pilots.linear.positions)


def dependence_in_time(sample: Sample, loss: Loss) -> float:
    """The p-value of the plainest sign: in the errors, in a trend, or in a season. Bonferroni allows for them all."""
    pilots, selected = _best_pilot(sample, loss)
    of_calendar = pilots.calendar_p_values(selected, against_a_walk=False).values()
    of_errors = _ratio_test(pilots, selected, replace(pilots.linear.layout, ticks=None))
    p_values = [of_errors, *of_calendar]
    return len(p_values) * min(p_values)


def _best_pilot(sample: Sample, loss: Loss) -> tuple[Pilots, np.ndarray]:
    """On the rows that have a time, if any do. They come first."""
    times = sample.table.times
    rows = np.arange(np.count_nonzero(np.isfinite(times)) if len(times) else len(sample.y))
    pilots = pilots_with_calendar(sample, rows, Dependent(), loss if sample.family else LeastSquares(), ())
    return pilots, pilots.best()


def _ratio_test(pilots: Pilots, selected: np.ndarray, simpler: Layout) -> float:
    """Against a layout that lacks the groups or the times."""
    rows, columns = pilots.design.rows, pilots.design.columns_of(selected)
    null = learn_errors(replace(pilots.linear, layout=simpler), rows, columns)
    found = pilots.learned(selected)
    ratio = max(null.restricted - found.restricted, 0)
    return float(special.chdtrc(max(found.parameters - null.parameters, 1), ratio))
