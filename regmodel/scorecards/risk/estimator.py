"""The scikit-learn classifier."""

import warnings
from collections.abc import Sequence
from contextlib import AbstractContextManager
from functools import cached_property
from typing import Any, Literal, Self

import numpy as np
import pandas as pd
from scipy import special
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.utils import Tags
from sklearn.utils.validation import check_is_fitted, column_or_1d

from regmodel import RegmodelError, RegmodelWarning
from regmodel.constraints import Constraint
from regmodel.kit import (
    Budget,
    Number,
    as_frame,
    has_names,
    one_blas_thread,
    read_columns_like,
    sorted_classes,
    with_fit_names,
    within,
)
from regmodel.scorecards.risk.best import Result
from regmodel.scorecards.risk.card import Card, card_of
from regmodel.scorecards.risk.items import values_of, with_known_levels
from regmodel.scorecards.risk.newton import TOLERANCE
from regmodel.scorecards.risk.risks import Line, can_be_validated, cross_validated, measures
from regmodel.scorecards.risk.study import read_study
from regmodel.scorecards.risk.summary import summary_of


class RiskScore(ClassifierMixin, BaseEstimator):
    """A few items with whole points, and a proof that no other such score has a lower loss.

    A score's loss is the least logistic loss of a + b times its total, over any real a and b, summed over the rows.
    Of scores with equal losses, the one with the fewest items wins, and then the one with the fewest points.
    docs/bedside-score.md is the guide.

    Parameters
    ----------
    constraints : sequence of Constraint, default=()
        Rules on which terms enter, and with which signs. A column's name stands for its questions. A check, or a rule
        on the size of a coefficient, is refused.
    max_size : int, default=5
        The most items.
    points : (int, int), default=(-5, 5)
        The fewest and the most points of an item.
    items : "auto" or None, default="auto"
        With "auto" the items are yes/no questions, such as "age >= 60". If those are many, the proof covers a short
        list of them. With None the columns are the items, and so is each level of a column of text.
    positive : optional
        The class whose risk is scored. By default, the later one.
    time_limit : float, "auto" or None, default="auto"
        Seconds for the search, after which the best score so far is kept. "auto" is 10, and None sets no limit.

    Attributes
    ----------
    points_ : pandas.Series
        The points of each item in the score.
    intercept_, slope_ : float
        The log odds of the `positive` class are intercept_ + slope_ * total.
    loss_ : float
        The score's loss.
    status_ : str
        "optimal" if no score of `items_` has a lower loss, and "feasible" if the time ran out before that was proven.
    bound_, gap_ : float
        A loss that no such score is below, and its distance from `loss_` as a share of that.
    items_ : tuple of str
        The items that the proof covers.
    n_items_offered_ : int
        How many there were before any short list.
    classes_ : ndarray
        The two labels, in the order of `np.unique`.
    n_features_in_ : int
        The number of X's columns.
    feature_names_in_ : ndarray
        Their names, if X had names and all were text.

    Examples
    --------
    >>> from regmodel import RiskScore
    >>> from regmodel.datasets import load_example
    >>> X, y = load_example()
    >>> score = RiskScore(max_size=2).fit(X, y > 140)
    >>> score.points_.to_dict(), score.status_
    ({'bmi >= 27': 1, 's5 >= 4.6': 1}, 'optimal')
    """

    def __init__(
        self,
        constraints: Sequence[Constraint] = (),
        max_size: int = 5,
        points: tuple[int, int] = (-5, 5),
        items: Literal["auto"] | None = "auto",
        *,
        positive: Any = None,
        time_limit: float | Literal["auto"] | None = "auto",
    ) -> None:
        self.constraints = constraints
        self.max_size = max_size
        self.points = points
        self.items = items
        self.positive = positive
        self.time_limit = time_limit

    @one_blas_thread()
    def fit(self, X: Any, y: Any, sample_weight: Any = None, groups: Any = None) -> Self:
        """Find the best score of all the rows.

        Parameters
        ----------
        X : DataFrame or array-like
            The columns. An array's are "x0", "x1", ...
        y : array-like
            Two classes, as numbers or as text.
        sample_weight : array-like, optional
            How many times each row counts.
        groups : array-like or str, optional
            Each row's group, such as its patient, or the name of a column that holds it. Validation keeps each whole.

        Returns
        -------
        self
            This estimator, fitted.

        Raises
        ------
        InfeasibleError
            If no score obeys the rules.
        """
        if isinstance(y, np.ndarray) and y.shape[1:] == (1,):
            column_or_1d(np.asarray(y), warn=True)  # for scikit-learn's warning alone
        with self._time_allowed():
            study = read_study(X, y, sample_weight, groups, self.get_params(deep=False))
            result = study.task().proven(study.weights)
        self.__dict__.pop("validation_", None)
        self._study = study
        self._describe_score(result)
        self._describe_proof(result)
        self._describe_input(X)
        return self

    def _time_allowed(self) -> AbstractContextManager[None]:
        Number(0, words=("auto", None)).require("time_limit", self.time_limit)
        budget = Budget.of(self.time_limit)
        return within(min(budget.call, budget.proofs))

    def _describe_score(self, result: Result) -> None:
        study = self._study
        # A column's items stay together, in the order of the table.
        order = np.argsort(result.score.items)
        self._items = [study.items[place] for place in result.score.items[order]]
        points = result.score.points[order]
        values = values_of(self._items, study.columns)
        self._line = Line.of(points @ values, study.outcome, study.weights)
        if not np.isin(points, study.points).all():  # the search turned them round, to keep its slope positive
            points = -points
            self._line = self._line._replace(slope=-self._line.slope)
        self._card = card_of(self._items, points, values, self._line, study.outcome, study.weights)
        self.points_ = self._card.items["points"].copy()
        self.intercept_ = self._line.intercept
        self.slope_ = self._line.slope

    def _describe_proof(self, result: Result) -> None:
        self.loss_ = result.score.loss
        is_proven = self.loss_ - result.bound <= TOLERANCE * self._study.weights.sum()
        self.status_ = "optimal" if is_proven else "feasible"
        self.bound_ = self.loss_ if is_proven else result.bound
        self.gap_ = 0.0 if is_proven else 1 - self.bound_ / self.loss_
        self.items_ = tuple(self._study.items[place].name for place in result.covered)
        self.n_items_offered_ = len(self._study.items)

    def _describe_input(self, X: Any) -> None:
        self._has_names = has_names(X)
        self.n_features_in_ = len(self._study.names)
        self.__dict__.pop("feature_names_in_", None)
        if self._has_names and all(isinstance(name, str) for name in getattr(X, "columns", ())):
            self.feature_names_in_ = np.array(self._study.names, dtype=object)
        self.classes_, self._sign = sorted_classes(self._study.labels)

    def total(self, X: Any) -> np.ndarray:
        """The total of each row's points.

        Parameters
        ----------
        X : DataFrame or array-like
            Raw rows. A DataFrame needs only the columns that the score asks about.
        """
        check_is_fitted(self)
        study = self._study
        frame = as_frame(X)
        if not (self._has_names and has_names(X)) and frame.shape[1] != self.n_features_in_:
            raise RegmodelError(
                f"X has {frame.shape[1]} features, but RiskScore is expecting {self.n_features_in_} features as input. "
                "Pass the columns of the fit in their order, or a DataFrame with their names."
            )
        frame = with_fit_names(X, study.names, self._has_names, study.target)
        seen = study.columns[list(dict.fromkeys(item.column for item in self._items))]
        columns, notes = with_known_levels(read_columns_like(frame, seen), seen)
        values = values_of(self._items, columns)
        for note in notes:
            warnings.warn(note, RegmodelWarning, stacklevel=2)
        return np.asarray(self.points_.to_numpy() @ values)

    def decision_function(self, X: Any) -> np.ndarray:
        """The log odds of `classes_[1]`, for each row.

        Parameters
        ----------
        X : DataFrame or array-like
            As for `total`.
        """
        totals = self.total(X)
        return self._sign * self._line.log_odds(totals)

    def predict_proba(self, X: Any) -> np.ndarray:
        """For each row, the probability of each of `classes_`.

        Parameters
        ----------
        X : DataFrame or array-like
            As for `total`.
        """
        return np.asarray(special.expit(np.outer(self.decision_function(X), [-1, 1])))

    def predict(self, X: Any) -> np.ndarray:
        """The likelier class of each row.

        Parameters
        ----------
        X : DataFrame or array-like
            As for `total`.
        """
        is_later = self.decision_function(X) > 0
        return np.asarray(self.classes_[is_later.astype(int)])

    def card(self) -> Card:
        """The items with their points, and the risk for each total: the DataFrames `items` and `risks`, or as text."""
        check_is_fitted(self)
        return Card(self._card.items.copy(), self._card.risks.copy())

    @cached_property
    @one_blas_thread()
    def validation_(self) -> pd.Series:
        """On unseen rows: `r2`, the share of the deviance that is explained; `auc`; and the `brier` score.

        Each of five folds is predicted by a score that a quick search chose on the others. That is done when it is
        first asked for, and has a `time_limit` of its own.
        """
        check_is_fitted(self)
        with self._time_allowed():
            return cross_validated(self._study.task(), self._study.weights, self._study.groups)

    def summary(self) -> str:
        """The card, what was proven, and the measures on the fitted and on unseen rows, as text."""
        check_is_fitted(self)
        study = self._study
        totals = self.points_.to_numpy() @ values_of(self._items, study.columns)
        fitted = measures(self._line.log_odds(totals), study.outcome, study.weights)
        unseen = self.validation_ if can_be_validated(study.outcome, study.groups) else None
        return summary_of(self, study, fitted, unseen, self._line.is_softened)

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.classifier_tags.multi_class = False
        tags.input_tags.sparse = True
        tags.input_tags.allow_nan = self.items is not None
        return tags
