"""Tells a plugin's loss or family from a built-in one, and refuses a plugin that would be taken for what it is not.

A built-in one has many shortcuts, in its own methods and in the backends, that hold only for its formula. So a
subclass of one must keep that formula, and any other is known only through the methods of `Loss` or of `Family`.
"""

import inspect

from regmodel.errors import RegmodelError, listing
from regmodel.families.family import Family
from regmodel.families.link import Link
from regmodel.model.loss import Loss

# No objective and no bound depends on these, so a subclass of a built-in loss or family may replace them.
_FREE_TO_REPLACE = {"name", "title", "reporting", "require", "why_intractable", "tests", "ratio", "takes", "otherwise"}


def is_built_in(loss: Loss) -> bool:
    """Whether the formula of the loss is one of regmodel's own, perhaps under another name."""
    return _built_in_base(loss.family or loss) is not None


def require_sound(loss: Loss) -> None:
    """Raise a RegmodelError if regmodel would solve another problem than the one that the loss states."""
    subject = f"The loss {type(loss).__name__}"
    if _built_in_base(loss) is not None:
        _require_unchanged(loss, "regmodel.losses.RowLoss or Loss")
    elif loss.is_quadratic:
        raise RegmodelError(
            f"{subject} sets is_quadratic, which would have it solved as least squares. Leave that out, and leave the "
            "ridge term out of its build()."
        )
    elif loss.family or getattr(loss, "link", None):
        raise RegmodelError(
            f"{subject} cannot have a link or a family. For a deviance under a link, subclass regmodel.losses.Family "
            "instead, which needs only a link, a variance and a deviance."
        )
    if loss.family:
        _require_sound_family(loss.family)


def _require_sound_family(family: Family) -> None:
    if _built_in_base(family) is not None:
        _require_unchanged(family, "regmodel.losses.Family")
    elif not isinstance(getattr(family, "name", None), str) or not isinstance(getattr(family, "link", None), Link):
        raise RegmodelError(
            f"The family {type(family).__name__} needs a name, and a link: LOG, LOGIT or a Link of your own, from "
            "regmodel.losses. Set both in its class."
        )
    else:
        family.link.require_rising()


def _require_unchanged(plugin: Loss | Family, open_bases: str) -> None:
    base = _built_in_base(plugin)
    assert base is not None
    replaced = _replaced(plugin, base)
    if replaced:
        raise RegmodelError(
            f"The loss {type(plugin).__name__} replaces {listing(replaced)} of the built-in {base.__name__}, whose "
            f"bounds and proofs hold only for its own formula. Subclass {open_bases} instead."
        )


def _built_in_base(plugin: Loss | Family) -> type | None:
    """The nearest of its classes that is a complete one of regmodel's, or None for a plugin's own formula."""
    for base in type(plugin).__mro__:
        if base.__module__.startswith(("regmodel.losses.", "regmodel.families.")) and not inspect.isabstract(base):
            return base
    return None


def _replaced(plugin: Loss | Family, base: type) -> list[str]:
    """The methods and constants of `base` that the plugin replaces, and may not."""
    if type(plugin) is base and vars(plugin).keys() <= getattr(base, "__dataclass_fields__", {}).keys():
        return []  # a shortcut for the built-in loss itself, which every fit asks about several times
    settings = inspect.signature(base).parameters
    names = [name for name in dir(base) if not name.startswith(("__", "_abc_"))]
    fixed = [name for name in names if name not in _FREE_TO_REPLACE and name not in settings]
    return [name for name in fixed if inspect.getattr_static(plugin, name) != inspect.getattr_static(base, name)]
