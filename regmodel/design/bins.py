"""A numeric column cut into a few bins, at round values."""

from collections.abc import Sequence
from dataclasses import dataclass
from decimal import ROUND_FLOOR, Decimal
from itertools import pairwise
from typing import ClassVar

import numpy as np

from regmodel.design.missing import MISSING_LEVEL
from regmodel.design.products import Names
from regmodel.design.table import Table
from regmodel.design.terms import Sourced


@dataclass(frozen=True)
class Bins(Sourced):
    """A dummy for each bin but the `reference`. Bin i holds the values x with cuts[i - 1] <= x < cuts[i].

    A missing value is in the bin `if_missing`, or is an error if that is None. It may be a last bin, of its own.
    """

    cuts: tuple[float, ...]
    reference: int
    if_missing: int | None
    kind: ClassVar[str] = "bins"
    is_plain: ClassVar[bool] = False

    @classmethod
    def of(cls, source: str, cuts: Sequence[float], reference: int, if_missing: int | None, names: Names) -> "Bins":
        name = names.claim(f"bins({source})")
        labels = _labels(cuts, if_missing)
        columns = tuple(names.claim(f"{name}[{label}]") for place, label in enumerate(labels) if place != reference)
        return cls(name, columns, source, tuple(cuts), reference, if_missing)

    @property
    def labels(self) -> list[str]:
        """Of every bin, such as "<30", "30 to <45" and ">=45"."""
        return _labels(self.cuts, self.if_missing)

    @property
    def has_a_bin_for_missing(self) -> bool:
        return self.if_missing == len(self.cuts) + 1

    @property
    def examples(self) -> list[float]:
        """A value in each bin."""
        return [float(np.nextafter(self.cuts[0], -np.inf)), *self.cuts, np.nan][: self.width + 1]

    @property
    def dummies(self) -> np.ndarray:
        """The term's columns, with a line for each bin."""
        return np.delete(np.eye(self.width + 1), self.reference, axis=1)

    @property
    def plain_name(self) -> str:
        return self.source

    @property
    def takes_missing(self) -> bool:
        return self.if_missing is not None

    def places(self, values: np.ndarray) -> np.ndarray:
        """The bin of each value."""
        places = np.searchsorted(self.cuts, values, side="right")
        return places if self.if_missing is None else np.where(np.isfinite(values), places, self.if_missing)

    def values(self, table: Table) -> np.ndarray:
        return np.asarray(self.dummies[self.places(table.number(self.source))])

    def rises(self, table: Table) -> np.ndarray:
        return np.diff(self.dummies[: len(self.cuts) + 1], axis=0)


def _labels(cuts: Sequence[float], if_missing: int | None) -> list[str]:
    # The shortest text that reads back as the same number, so that a label says just what the model does.
    ends = [repr(float(cut)).removesuffix(".0") for cut in cuts]
    labels = [f"<{ends[0]}", *(f"{lower} to <{upper}" for lower, upper in pairwise(ends)), f">={ends[-1]}"]
    return [*labels, MISSING_LEVEL] if if_missing == len(labels) else labels


def round_cuts(values: np.ndarray, count: int) -> np.ndarray:
    """The places where these values may be cut: the roundest number within each of `count` equal shares of them.

    A value that fills a whole share, as 0 often does, can be cut off on either side.
    """
    distinct, copies = np.unique(values, return_counts=True)
    ends = np.searchsorted(copies.cumsum(), np.linspace(0, len(values), count + 1))
    common = np.flatnonzero(copies >= len(values) / count)
    ends = np.unique(np.concatenate([ends, common - 1, common + 1]).clip(0, len(distinct) - 1))
    return np.array([roundest(lower, upper) for lower, upper in pairwise(distinct[ends].tolist())])


def roundest(lower: float, upper: float) -> float:
    """A number above `lower` and at most `upper`: a multiple of the largest of ..., 100, 50, 10, 5, 1, ... there is."""
    if lower < 0 <= upper:
        return 0.0
    least, most = Decimal(repr(lower)), Decimal(repr(upper))
    power = max(-least, most).adjusted() + 1
    while True:
        for step in (Decimal(10).scaleb(power - 1), Decimal(5).scaleb(power - 1)):
            multiple = float((most / step).to_integral_value(ROUND_FLOOR) * step)
            if multiple > lower:
                return multiple
        power -= 1
