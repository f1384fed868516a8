"""What a model minimises. A new loss is a `RowLoss` or a `Family`, or for full control a `Loss`.

The other names are what a `Loss` of your own takes and returns, and its optional parts.
"""

from regmodel.errors import RegmodelError
from regmodel.families.family import Family
from regmodel.families.link import LOG, LOGIT, Link
from regmodel.families.tweedie import DEFAULT_POWER, Tweedie
from regmodel.losses.glm.loss import GeneralisedLinear
from regmodel.losses.plugins import require_sound
from regmodel.losses.row_loss import RowLoss
from regmodel.model.fit import Fit, Penalty
from regmodel.model.likelihood import Criterion, Likelihood
from regmodel.model.loss import Loss
from regmodel.model.loss_variables import CoefficientBounds, LossVariables
from regmodel.model.reporting import Reporting
from regmodel.model.trimming import Trimming
from regmodel.registry import LOSSES
from regmodel.wording import Wording

__all__ = [
    "LOG",
    "LOGIT",
    "CoefficientBounds",
    "Criterion",
    "Family",
    "Fit",
    "Likelihood",
    "Link",
    "Loss",
    "LossVariables",
    "Penalty",
    "Reporting",
    "RowLoss",
    "Trimming",
    "Wording",
]


def get_loss(loss: str | Loss | Family, power: float = DEFAULT_POWER) -> Loss:
    """What the options `loss` and `power` stand for. The first is a name, or a `Loss` or a `Family`, or its class."""
    found = LOSSES.load(loss) if isinstance(loss, str) else loss
    if found is Tweedie:
        found = Tweedie(float(power))
    elif power != DEFAULT_POWER:
        raise RegmodelError("power (--power) is Tweedie's. Set loss='tweedie' (--loss tweedie), or leave it out.")
    if isinstance(found, type) and issubclass(found, Loss | Family):
        found = found()
    if isinstance(found, Family):
        found = GeneralisedLinear(found)
    if not isinstance(found, Loss):
        raise RegmodelError(f"loss must be a regmodel.losses.Loss or Family, or one of {LOSSES.names()}, not {loss!r}.")
    require_sound(found)
    return found
