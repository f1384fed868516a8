"""The family that a name stands for, found without loading any solver."""

from typing import Any

from regmodel.families.family import Family
from regmodel.registry import LOSSES

# Their modules take long to import.
_OTHER_LOSSES = ("ls", "lms")


def family_class(loss: Any) -> type[Family] | None:
    """That of a value of the option `loss`. None if it is no family, or an unknown name."""
    if isinstance(loss, str) and loss not in _OTHER_LOSSES and loss in LOSSES.names():
        loss = LOSSES.load(loss)
    kind = loss if isinstance(loss, type) else type(loss)
    return kind if issubclass(kind, Family) else None


def is_binary(loss: Any) -> bool:
    """Whether a value of the option `loss` is for two classes, or for successes out of trials."""
    kind = family_class(loss)
    return kind is not None and kind.is_binary
