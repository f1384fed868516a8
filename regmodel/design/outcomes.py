"""A target of two classes, and the values that any other family allows."""

from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from regmodel.design.codes import without_codes
from regmodel.design.table import distinct
from regmodel.design.values import known_spelling, level_name, missing_levels, parse_number
from regmodel.errors import RegmodelError, listing
from regmodel.families.family import Family


class Classes(NamedTuple):
    """Row i holds labels[codes[i]], or nothing where the code is -1. The labels are sorted, and as they were given."""

    codes: np.ndarray
    labels: tuple[Any, ...]

    @property
    def names(self) -> list[str]:
        return [level_name(label) for label in self.labels]


def classes_of(column: pd.Series, na_values: Sequence[str] = ()) -> Classes:
    """The classes of a target. Numbers sort by value, and text by name."""
    codes, values = distinct(without_codes(column, na_values))
    if column.dtype.kind == "f":
        labels = sorted(value for value in values if np.isfinite(value))
        place = {label: position for position, label in enumerate(labels)}
        return Classes(np.array([*(place.get(value, -1) for value in values), -1])[codes], tuple(labels))
    names = [level_name(value) for value in values]
    missing = missing_levels(set(names)) | {"inf", "-inf"}
    # Values such as "yes" and " yes" are one class, whose label is the first of them.
    first: dict[str, Any] = {}
    for name, value in zip(names, values, strict=True):
        if name not in missing:
            first.setdefault(name, value)
    order = sorted(first)
    if not any(isinstance(value, str) for value in first.values()):
        order.sort(key=lambda name: parse_number(first[name]) or 0.0)
    place = {name: position for position, name in enumerate(order)}
    return Classes(
        np.array([*(place.get(name, -1) for name in names), -1])[codes], tuple(first[name] for name in order)
    )


def coded_classes(
    target: str, column: pd.Series, na_values: Mapping[str, Sequence[str]], positive: Any
) -> tuple[np.ndarray, tuple[Any, ...]]:
    """The target as 0, 1 and NaN, and the labels of 0 and 1.

    The label that is 1 is `positive`, or else the last in an ordered category, or else the one that sorts last.
    """
    classes = classes_of(column, na_values.get(target, ()))
    names = classes.names
    if len(names) > 2:
        if column.dtype.kind == "f" and any(label % 1 for label in classes.labels):
            raise RegmodelError(
                f"Unknown label type: the target {target!r} is continuous, and a logistic model takes two classes. "
                "Use HolisticRegressor (--loss ls). For shares, give the successes and their trials (--trials)."
            )
        raise RegmodelError(
            f"Only binary classification is supported. The target {target!r} has {len(names):,} classes: "
            f"{listing(names)}. Merge them into two, or if some mean missing, give them as na_values (--na-values). "
            "If it counts successes, give their trials (--trials)."
        )
    if len(names) < 2:
        raise one_class_error(target, names)
    values = np.where(classes.codes < 0, np.nan, classes.codes)
    if _positive_name(target, column, classes, positive) == names[1]:
        return values, classes.labels
    return 1 - values, classes.labels[::-1]


def _positive_name(target: str, column: pd.Series, classes: Classes, positive: Any) -> str:
    """The name of the class that is coded 1."""
    if positive is None and getattr(column.dtype, "ordered", False):
        positive = max(classes.labels, key=list(column.cat.categories).index)
    elif isinstance(classes.labels[0], bool | np.bool_) and isinstance(positive, int) and positive in (0, 1):
        positive = bool(positive)
    if positive is None:
        return classes.names[1]
    name = known_spelling(level_name(positive), classes.names)
    if name not in classes.names:
        raise RegmodelError(
            f"positive (--positive) is {positive!r}, and {target!r} has {listing(classes.names)}. Give one of those."
        )
    return name


def one_class_error(target: str, names: Sequence[str]) -> RegmodelError:
    held = f"only one class, {names[0]!r}" if names else "only missing (NaN) or infinite values"
    return RegmodelError(f"The target {target!r} has {held}, on the rows that can be used. Give rows of two classes.")


def require_possible(family: Family, target: str, y: np.ndarray, index: pd.Index) -> None:
    """Raise an error if the target has a value that its family rules out."""
    bad = ~family.allows(y)
    if bad.any():
        first = int(np.argmax(bad))
        raise RegmodelError(
            f"The {family.title or family.name} family takes {family.takes}. {target!r} has other values in "
            f"{bad.sum():,} row(s): row {index[first]} has {y[first]:g}. If that means missing, put it in na_values "
            f"(--na-values); or {family.otherwise}."
        )
