"""The part of eta that is known beforehand: an offset, and the log of an exposure."""

import re
from typing import Any

import numpy as np
import pandas as pd

from regmodel.design.roles import WORD
from regmodel.design.table import Table
from regmodel.design.vectors import row_values
from regmodel.errors import RegmodelError
from regmodel.families.family import Family
from regmodel.families.level import least_loss

#: An offset is a logarithm, and no real exposure is beyond e^50. A larger offset was given without its log.
WIDEST_OFFSET = 50
_OF_AN_EXPOSURE = re.compile(
    r"expo(sure)?s?|p?y(ea)?rs|months|weeks|days|hours|time|duration|pop(ulation)?|risk|(policy)?holders|miles|area"
)
# In rows' worth of deviance: by how much one reading of an offset must fit better, to count as the right one.
_CLEAR_GAIN = 10
_USE_EXPOSURE = "An offset is added as it stands. To add the log of these values, give them as exposure= (--exposure)"


def require_logarithm(offset: np.ndarray) -> None:
    if np.abs(offset).max(initial=0) > WIDEST_OFFSET:
        raise RegmodelError(f"The offset runs from {offset.min():g} to {offset.max():g}. {_USE_EXPOSURE}.")


def refuse_raw_exposure(name: str, offset: np.ndarray, family: Family, y: np.ndarray, weights: np.ndarray) -> None:
    """An offset that is positive throughout may be an exposure whose log was forgotten.

    It is one if it is named so, unless it fits clearly better as it stands. Without such a name it must hold whole
    numbers, as logs do not, and its log must fit clearly better.
    """
    words = [word.lower() for word in WORD.findall(name)]
    if offset.min() <= 0 or not np.ptp(offset) or any(word.startswith(("log", "ln")) for word in words):
        return
    is_named_so = any(map(_OF_AN_EXPOSURE.fullmatch, words))
    if not is_named_so and (offset % 1).any():
        return
    as_it_stands, of_its_log = (least_loss(family, y, weights, values) for values in (offset, np.log(offset)))
    clear_gain = _CLEAR_GAIN * min(as_it_stands, of_its_log) / len(y)
    if as_it_stands - of_its_log > (-clear_gain if is_named_so else clear_gain):
        title = f"The offset {name!r}" if name else "The offset"
        raise RegmodelError(
            f"{title} looks like an exposure, and not like the log of one: it runs from {offset.min():g} to "
            f"{offset.max():g}. {_USE_EXPOSURE}. If they are logs, start the column's name with log_."
        )


def require_exposures(exposure: np.ndarray, y: np.ndarray, table: Table) -> None:
    """A row of no exposure tells nothing, and can have no outcome."""
    bad = (exposure < 0) | ((exposure == 0) & (y != 0))
    if bad.any():
        first = int(np.argmax(bad))
        raise RegmodelError(
            f"The exposure is below 0, or is 0 beside a target that is not, in {bad.sum():,} row(s): "
            f"{table.row_name(first)} has {exposure[first]:g}. Give the exposure itself, and not its log; or drop "
            "those rows."
        )


def new_offsets(model: Any, offset: Any, exposure: Any, frame: pd.DataFrame, X: Any) -> np.ndarray:
    """What is added to eta on new rows. The model's `offset` and `exposure` say where those of its fit came from."""
    total = np.zeros(len(frame))
    if model.offset is not None or offset is not None:
        total += _new_values("offset", model.offset, offset, frame, X, "or 0 for none")
        require_logarithm(total)
    if model.exposure is not None or exposure is not None:
        values = _new_values("exposure", model.exposure, exposure, frame, X, "or 1 for the rate in one unit of it")
        if (values < 0).any():
            raise RegmodelError(f"The exposure of row {frame.index[np.argmin(values)]} is below 0. Correct it.")
        with np.errstate(divide="ignore"):
            total += np.log(values)
    return total


def _new_values(role: str, column: str | None, given: Any, frame: pd.DataFrame, X: Any, or_else: str) -> np.ndarray:
    if column is None:
        raise RegmodelError(f"This model was fitted without an {role}. Leave the {role} out.")
    if given is None and column not in frame.columns:
        where = f"the column {column!r}, which these rows lack" if column else "an array"
        raise RegmodelError(f"The model's {role} came from {where}. Give {role}= (--{role}), {or_else}.")
    values = row_values(column if given is None else given, role, frame, X)
    is_known = np.isfinite(values)
    if not is_known.all():
        raise RegmodelError(f"The {role} of row {frame.index[np.argmin(is_known)]} is missing or infinite. Fill it in.")
    return values
