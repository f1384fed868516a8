"""What a cell minimises."""

from regmodel.errors import RegmodelError
from regmodel.losses.base import Loss
from regmodel.losses.least_median import LeastMedian
from regmodel.losses.least_squares import LeastSquares


def loss_named(name: str) -> Loss:
    for loss in (LeastSquares(), LeastMedian()):
        if name == loss.name:
            return loss
    raise RegmodelError(f"loss must be 'ls' (least squares) or 'lms' (least median of squares), not {name!r}.")
