"""Fits of an intercept and a slope or two beside an offset, on plain arrays."""

import numpy as np

from regmodel.families.family import Family


def recalibration(
    family: Family, y: np.ndarray, weights: np.ndarray, offset: np.ndarray, *columns: np.ndarray
) -> np.ndarray:
    """The intercept and any slopes that maximum likelihood adds to an offset. NaN where the rows cannot tell them."""
    from scipy import optimize  # here, so that a prediction does not wait for it

    if abs(family.side(y).mean()) == 1 or not all(map(np.ptp, columns)):
        return np.full(len(columns) + 1, np.nan)
    lines = np.array([np.ones(len(y)), *columns])
    level = family.link.predictor(float(np.average(y, weights=weights)))
    # In these units the curvature is about 1, whatever those of y are.
    shares = weights / (weights @ family.moments(y, np.full(len(y), level)).curvature)

    def loss_and_gradient(coefficients: np.ndarray) -> tuple[float, np.ndarray]:
        loss, pull, _ = family.moments(y, offset + coefficients @ lines)
        return shares @ loss, -lines @ (shares * pull)

    def hessian(coefficients: np.ndarray) -> np.ndarray:
        return np.asarray(lines * (shares * family.expansion(y, offset + coefficients @ lines).curvature) @ lines.T)

    start = np.zeros(len(lines))
    start[0] = level - np.average(offset, weights=weights)
    found = optimize.minimize(loss_and_gradient, start, (), "trust-exact", True, hessian, options={"gtol": 1e-10})
    return np.asarray(found.x)


def least_loss(family: Family, y: np.ndarray, weights: np.ndarray, offset: np.ndarray) -> float:
    """That of the best intercept beside an offset. It is NaN if every row has the same extreme outcome."""
    (intercept,) = recalibration(family, y, weights, offset)
    return float(weights @ family.moments(y, offset + intercept).loss)
