"""Whether a family's parts agree, and its deviance is convex. A proof would be false without either."""

import numpy as np

from regmodel.errors import RegmodelError
from regmodel.families.family import Family

# The family is tried at so many quantiles of the target, and at these distances from the eta of its mean.
_QUANTILES = 9
_DISTANCES = np.linspace(-8, 8, 161)
_STEP = 1e-3
# What round-off and a central difference may leave, as a share of the slope.
_TOLERANCE = 1e-3


def require_convex(family: Family, y: np.ndarray) -> None:
    """Raise a RegmodelError unless the family is sound around this target."""
    link = family.link
    least, most = link.reach
    centre = link.predictor(float(y.mean()))
    etas = np.clip(centre + _DISTANCES, least + 2 * _STEP, most - 2 * _STEP)
    for value in np.unique(np.quantile(y, np.linspace(0, 1, _QUANTILES), method="nearest")).tolist():
        same = np.full(len(etas), value)
        loss, pull, information = family.moments(same, etas)
        slope = (family.moments(same, etas + _STEP).loss - family.moments(same, etas - _STEP).loss) / (2 * _STEP)
        allowance = _TOLERANCE * (np.abs(pull) + information) + 1e-9
        at_its_best = family.moments(same[:1], np.array([link.predictor(value)])).loss
        if not (np.abs(slope + pull) <= allowance).all() or not abs(at_its_best[0]) <= 1e-6 * loss.min() + 1e-8:
            raise RegmodelError(
                f"The deviance and the variance of the family {family.name!r} disagree at y = {value:g}. The deviance "
                "must be 0 where the mean is y, and its slope in the mean 2 (mean - y) / variance. Correct one of them."
            )
        if (np.diff(pull) > allowance[1:] / 100).any():
            raise RegmodelError(
                f"The deviance of the family {family.name!r} is not convex in eta at y = {value:g}, so a fit could "
                "stop short of the best one, and no proof would hold. Use a link under which it is convex."
            )
