"""From the arguments of `RiskScore.fit` to the rows, the items and the rules that the search takes."""

from dataclasses import dataclass
from numbers import Integral
from typing import Any

import numpy as np
import pandas as pd

from regmodel import RegmodelError
from regmodel.kit import (
    ItemRules,
    Number,
    as_frame,
    as_rules,
    coded_classes,
    named_or_given,
    names_in,
    new_weights,
    read_columns,
    read_item_rules,
    read_target,
)
from regmodel.scorecards.risk.best import Task
from regmodel.scorecards.risk.items import Item, columns_as_items, questions, values_of

# Beyond these a score is not one to add up by hand, and the search would not end.
_MOST_ITEMS_IN_A_SCORE = 20
_MOST_POINTS = 100


@dataclass(frozen=True, eq=False)
class Study:
    """The rows whose weight is above 0. `columns` are as they were read, and `labels` are those of 0 and of 1."""

    names: tuple[str, ...]
    columns: pd.DataFrame
    target: str
    labels: tuple[Any, ...]
    outcome: np.ndarray
    weights: np.ndarray
    groups: np.ndarray | None
    items: list[Item]
    rules: ItemRules
    max_size: int
    points: np.ndarray
    are_questions: bool

    def task(self) -> Task:
        values = values_of(self.items, self.columns)
        return Task(values, self.outcome, self.rules, self.max_size, self.points, self.are_questions)


def read_study(X: Any, y: Any, sample_weight: Any, groups: Any, options: dict[str, Any]) -> Study:
    """`options` are the estimator's parameters."""
    Number(0, _MOST_ITEMS_IN_A_SCORE, whole=True).require("max_size", options["max_size"])
    points = _points(options["points"])
    are_questions = _are_questions(options["items"])
    rules = as_rules(options["constraints"])

    frame = as_frame(X)
    _require_a_table(frame)
    target, column = read_target(y, frame, X)
    weights = new_weights(1.0 if sample_weight is None else sample_weight, frame.index, X, y)
    is_used = weights > 0
    if not is_used.any():
        raise RegmodelError("Every weight is zero. Give some rows a weight above 0.")
    weights = weights[is_used]
    outcome, labels = _outcome(target, column[is_used], options["positive"])
    group_codes = None if groups is None else _group_codes(named_or_given(groups, "groups", frame, X)[is_used])
    candidates = frame.drop(columns=groups) if isinstance(groups, str) else frame
    columns = read_columns(candidates[is_used], asked=names_in(rules))

    has_both_signs = np.array_equal(points, -points[::-1])
    items = questions(columns, weights, has_both_signs) if are_questions else columns_as_items(columns)
    if rules:
        item_rules = _item_rules(rules, frame.columns.tolist(), columns, items, weights)
    else:
        item_rules = ItemRules.none(len(items))
    return Study(
        tuple(frame.columns),
        columns,
        target,
        labels,
        outcome,
        weights,
        group_codes,
        items,
        item_rules,
        int(options["max_size"]),
        points,
        are_questions,
    )


def _points(given: Any) -> np.ndarray:
    """The points that an item may get, without 0."""
    is_pair = isinstance(given, tuple | list) and len(given) == 2
    if is_pair and all(isinstance(end, Integral) and abs(int(end)) <= _MOST_POINTS for end in given):
        points = np.arange(given[0], given[1] + 1)
        if points.any():
            return points[points != 0]
    raise RegmodelError(
        f"points must be the fewest and the most points of an item, such as (-5, 5) or (0, 3), not {given!r}. Give "
        f"two whole numbers from -{_MOST_POINTS} to {_MOST_POINTS}, the lower one first, and not both 0."
    )


def _are_questions(items: Any) -> bool:
    if items is None or (isinstance(items, str) and items == "auto"):
        return items is not None
    raise RegmodelError(
        f"items must be 'auto' or None, not {items!r}. For questions of your own, put their answers in X as columns "
        "of 0 and 1, and give items=None."
    )


def _require_a_table(frame: pd.DataFrame) -> None:
    for count, unit in zip(frame.shape, ("sample", "feature"), strict=True):
        if not count:
            raise RegmodelError(
                f"X has 0 {unit}(s) (shape={frame.shape}) while a minimum of 1 is required. Give rows and columns."
            )


def _outcome(target: str, column: pd.Series, positive: Any) -> tuple[np.ndarray, tuple[Any, ...]]:
    outcome, labels = coded_classes(target, column, {}, positive)
    is_missing = np.isnan(outcome)
    if is_missing.any():
        raise RegmodelError(
            f"The target {target!r} has {is_missing.sum():,} missing (NaN) or infinite value(s), the first in row "
            f"{column.index[np.argmax(is_missing)]}. Drop those rows."
        )
    return outcome, labels


def _group_codes(groups: pd.Series) -> np.ndarray:
    """A row with no group is one of its own."""
    codes = pd.factorize(groups)[0]
    return np.where(codes < 0, len(codes) + np.arange(len(codes)), codes)


def _item_rules(
    rules: tuple[Any, ...], names: list[str], columns: pd.DataFrame, items: list[Item], weights: np.ndarray
) -> ItemRules:
    """A rule may name any of X's columns. One that was left out, such as a date, has no items."""
    every = columns.reindex(columns=names)
    answers = pd.DataFrame(values_of(items, columns).T, columns=[item.name for item in items])
    sources = [item.column for item in items]
    return read_item_rules(rules, every, answers, sources, [item.direction for item in items], weights)
