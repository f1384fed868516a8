"""Reading the factors to absorb, and leaving out the columns that their effects swallow."""

from collections.abc import Iterable
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from regmodel.design.absorbed import Absorbed, Demeaning
from regmodel.design.aliasing import independent_columns
from regmodel.design.keys import given_key
from regmodel.design.sample import Sample
from regmodel.design.scaling import Design
from regmodel.design.table import Labels, to_labels
from regmodel.errors import RegmodelError, listing

# A column and the variance of the errors each take one degree of freedom.
_LEAST_FREEDOM = 2


def absorbed_factors(absorb: Any, frame: pd.DataFrame, X: Any) -> dict[str, Labels]:
    """The columns, or the levels of the index, that `absorb` names."""
    if absorb is None:
        return {}
    names = list(absorb) if isinstance(absorb, Iterable) and not isinstance(absorb, str) else [absorb]
    if not all(isinstance(name, str) for name in names) or len(names) > frame.shape[1] + frame.index.nlevels:
        raise RegmodelError(
            "absorb takes the name of a column of X, or a list of names, such as ['firm', 'year']. Add the factor to X."
        )
    return {name: to_labels(given_key(name, "absorb", frame, X).column, read_marks=True) for name in names}


def with_absorbed(sample: Sample, factors: dict[str, Labels]) -> Sample:
    """The sample with these factors, which have a level for each row of X."""
    if not sample.has_intercept:
        raise RegmodelError(
            "Absorbed effects hold an intercept, so the model cannot do without one. Leave out fit_intercept=False "
            "(--no-intercept), or the formula's - 1."
        )
    own = {name: replace(labels, codes=labels.codes[sample.positions]) for name, labels in factors.items()}
    absorbed = Absorbed(own, sample.weights_of(np.arange(len(sample.y))))
    return replace(sample, absorbed=absorbed)


def demeaned(sample: Sample, rows: np.ndarray) -> Sample:
    """The sample as it is fitted within its absorbed factors, without the columns that those swallow on `rows`."""
    assert sample.absorbed is not None
    factors = listing(sample.absorbed.factors)
    sample = replace(sample, whitening=Demeaning())
    design = Design(sample, rows)
    if design.freedom < _LEAST_FREEDOM:
        raise RegmodelError(
            f"The effects of {factors} take {design.n - design.freedom:,} degrees of freedom of the {design.n:,} "
            "fitting rows, which leaves too few to fit. Absorb factors whose levels have several rows each."
        )
    if design.y_is_constant and np.ptp(sample.y[rows]):
        raise RegmodelError(
            f"The absorbed effects of {factors} determine {sample.target!r} in every row, so nothing of it is left to "
            "fit. Absorb fewer factors, or give the one that it is constant within as the groups (--groups)."
        )
    is_kept = design.varies.copy()
    for start, width in zip(design.term_start, design.widths, strict=False):
        if width > 1:  # the effects may swallow a sum of a factor's dummies, and none of them alone
            own = np.arange(start, start + width)
            is_kept[own] &= independent_columns(design.gram_of(own))
    if is_kept.all():
        return sample
    reason = f"the absorbed effects of {factors} swallow it"
    kept, whole_terms, columns = sample.without_columns(~is_kept, reason)
    note = f"Left out {listing([*whole_terms, *columns], 20)}: {reason}."
    return replace(kept, calendar=sample.calendar.intersection(kept.term_names), notes=(*sample.notes, note))
