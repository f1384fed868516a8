"""The lasso of a generalised linear model. scikit-learn's takes no offset, and has none for counts."""

from collections.abc import Iterator

import numpy as np

from regmodel.design.scaling import Design
from regmodel.losses.glm.loss import GeneralisedLinear
from regmodel.model.fit import Fit, Penalty


def lasso_path(loss: GeneralisedLinear, design: Design, shares: np.ndarray) -> Iterator[Fit]:
    """The fit at each share of the penalty that makes every coefficient 0. Each is on the columns that it needs."""
    fit = loss.quick_fit(design, design.rows[:0], 0.0)
    slopes = np.abs(loss.slopes(design, fit))
    for gamma in (loss.gamma_max(design) * shares).tolist():
        # A column stays at 0 while the loss's slope in it is below the penalty, so only the others are fitted.
        columns = np.union1d(fit.columns[fit.beta != 0], (slopes > gamma).nonzero()[0])
        while True:
            fit = loss.fit(design, columns, Penalty(gamma), hint=fit) or fit
            slopes = np.abs(loss.slopes(design, fit))
            missed = np.setdiff1d((slopes > gamma * (1 + 1e-6)).nonzero()[0], columns)
            if not len(missed):
                break
            columns = np.union1d(columns, missed)
        yield fit
