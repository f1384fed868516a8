"""The arguments that give a number for each row: its offset, its exposure, its trials and its frequency."""

from collections.abc import Mapping
from dataclasses import replace
from typing import NamedTuple

import numpy as np
import pandas as pd

from regmodel.design.codes import frame_without_codes
from regmodel.design.counted_rows import require_whole, shares_of_successes, written_out
from regmodel.design.exposures import refuse_raw_exposure, require_exposures, require_logarithm
from regmodel.design.given import ROW_NUMBERS, Given
from regmodel.design.sample import Sample
from regmodel.design.vectors import own_column, row_values
from regmodel.errors import RegmodelError
from regmodel.families.family import Family

_FEW_RATES = 60
_WHOLE_WEIGHTS = (
    "Only the ratios of the weights count. If a weight counts identical rows, give it as frequency (--frequency)."
)


class RowColumns(NamedTuple):
    """For each of those that was given: its `values` on all of X's rows, and in `names` its column of X, or ""."""

    values: dict[str, np.ndarray]
    names: dict[str, str]
    #: What the offset is called, even if it is no column of X.
    offset_title: str

    @classmethod
    def of(cls, given: Given, frame: pd.DataFrame, codes: Mapping[str, tuple[str, ...]]) -> "RowColumns":
        arguments = {role: getattr(given, role) for role in ROW_NUMBERS if getattr(given, role) is not None}
        names = {role: own_column(argument, frame) for role, argument in arguments.items()}
        if any(names.values()):
            frame = frame_without_codes(frame, codes)
        values = {role: row_values(names[role] or arguments[role], role, frame, given.X) for role in arguments}
        return cls(values, names, names.get("offset") or str(getattr(given.offset, "name", None) or ""))

    @property
    def reasons(self) -> dict[str, str]:
        """Why their columns are no predictors."""
        return {name: f"it is the {role}" for role, name in self.names.items() if name}

    @property
    def required(self) -> dict[str, np.ndarray]:
        """The values that a row needs, by their titles."""
        return {f"the {role}": values for role, values in self.values.items()}


def require_their_family(given: Given, family: Family | None) -> None:
    if family is None and (given.offset is not None or given.exposure is not None):
        role, remedy = ("offset", "subtract it from") if given.exposure is None else ("exposure", "divide it into")
        raise RegmodelError(
            f"An {role} needs a model with a link, such as loss='poisson' (--loss poisson). Or {remedy} the target."
        )
    if given.trials is not None and not (family and family.is_binary):
        raise RegmodelError(
            "trials are for successes out of so many, which need loss='logistic' (--loss logistic). For counts that "
            "have no upper limit, give exposure instead (--exposure)."
        )


def with_row_columns(sample: Sample, columns: RowColumns) -> Sample:
    """The sample, which has no terms yet, with those arguments taken in. Rows that count for nothing are left out."""
    values = {role: own[sample.positions] for role, own in columns.values.items()}
    sample = replace(sample, row_columns=columns.names)
    counts = np.ones(len(sample.y))
    if "frequency" in values:
        require_whole("frequency", values["frequency"], sample.table.index)
        counts = values["frequency"]
    if "trials" in values:
        shares = shares_of_successes(sample.target, sample.y, values["trials"], sample.table.index)
        sample = replace(sample, y=shares, trials=values["trials"])
        counts = counts * (values["trials"] > 0)
    if "exposure" in values:
        require_exposures(values["exposure"], sample.y, sample.table)
        counts = counts * (values["exposure"] > 0)
    sample = _with_offset(sample, values.get("offset"), values.get("exposure"), columns.offset_title)
    if not counts.any():
        raise RegmodelError("No row has a frequency, trials and an exposure above 0. Give some that do.")
    if not counts.all():
        reasons = " or ".join(role for role in ("frequency", "trials", "exposure") if role in values)
        note = f"Left out {np.sum(counts == 0):,} of {len(counts):,} rows, which have 0 for their {reasons}."
        sample = replace(sample, notes=(*sample.notes, note))
    if (counts != 1).any():
        rows = written_out(counts)
        sample = replace(sample.taking(rows), table=sample.table.take(rows))
    return _with_weights_as_ratios(replace(sample, is_tallied=_is_tallied(sample)))


def _is_tallied(sample: Sample) -> bool:
    """Successes out of several trials are. So are the counts of a short table of rates, too short to show a spread."""
    if sample.trials is not None:
        return bool(sample.trials.max() > 1)
    are_counts = sample.family is not None and sample.family.has_unit_dispersion and not (sample.y % 1).any()
    return are_counts and sample.offset is not None and sample.weights is None and len(sample.y) < _FEW_RATES


def _with_offset(sample: Sample, offset: np.ndarray | None, exposure: np.ndarray | None, title: str) -> Sample:
    if offset is not None:
        assert sample.family is not None
        require_logarithm(offset)
        if exposure is None and sample.family.allows(sample.y).all():
            every = np.arange(len(offset))
            refuse_raw_exposure(title, offset, sample.family, sample.y, sample.weights_of(every))
    if exposure is not None:
        logs = np.log(np.where(exposure > 0, exposure, 1))  # the others are about to be left out
        offset = logs if offset is None else offset + logs
    return replace(sample, offset=offset)


def _with_weights_as_ratios(sample: Sample) -> Sample:
    """A likelihood would take the size of the weights for an amount of data, so they are scaled to a mean of 1.

    A row's weight is then multiplied by its trials. Least squares fits a variance, which takes up any scale.
    """
    if sample.family is None or (sample.weights is None and sample.trials is None):
        return sample
    every = np.arange(len(sample.y))
    trials = sample.trials_of(every)
    weights = sample.weights_of(every)
    if weights.max() > 1 and not (weights % 1).any():
        sample = replace(sample, notes=(*sample.notes, _WHOLE_WEIGHTS))
    weights = weights / weights.max() * trials
    return replace(sample, weights=weights * (trials.sum() / weights.sum()))
