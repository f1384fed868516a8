"""The estimator for a target of two classes."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy import special
from sklearn.base import ClassifierMixin
from sklearn.utils import Tags

from regmodel.design.class_order import sorted_classes
from regmodel.estimators.base import ATTRIBUTES, HolisticEstimator
from regmodel.families.family import Family
from regmodel.families.link import LOGIT, Link
from regmodel.model.loss import Loss
from regmodel.options import DECLARED, with_meanings


@dataclass(eq=False, repr=False, kw_only=True)
class HolisticClassifier(ClassifierMixin, HolisticEstimator):
    """The three best logistic models that are small, free of collinearity, significant and obey the rules.

    The target has two classes, as numbers or as text. The fit is that of `HolisticRegressor`, and every split keeps
    the share of each class. docs/classes-and-counts.md is the guide.

    Parameters
    ----------
    {options}

    Attributes
    ----------
    classes_ : ndarray
        The two labels, in the order of `np.unique`. In `models_` the class that counts as 1 is `classes[1]`, which
        is the other one if `positive` or an ordered category says so.
    coef_, intercept_ : ndarray
        Of the first model, for the log odds of `classes_[1]`. As in scikit-learn, `coef_` has one row, with an entry
        for each of `coef_names_`.
    {attributes}

    Examples
    --------
    >>> from regmodel import HolisticClassifier
    >>> from regmodel.datasets import load_example
    >>> X, y = load_example()
    >>> HolisticClassifier(max_size=2).fit(X, y > 140).models_[0].terms
    ('bmi', 's5')
    """

    __doc__ = with_meanings(__doc__, DECLARED).replace("{attributes}", ATTRIBUTES).replace("'ls'", "'logistic'")
    loss: str | Loss | Family = "logistic"

    def _describe_target(self) -> None:
        self.classes_, self._sign = sorted_classes(self._job.setup.sample.classes)
        self._coef = self._sign * self._coef[None] + 0.0  # adding 0 turns -0.0 into 0.0
        self.intercept_ = np.array([self._sign * self.intercept_])

    def decision_function(self, X: Any, offset: Any = None, time: Any = None, exposure: Any = None) -> np.ndarray:
        """The first model's log odds of `classes_[1]`, for each row.

        Parameters
        ----------
        X : DataFrame or array-like
            Raw rows, as for `Model.predict`.
        offset : float, array-like or str, optional
            Their offset, if the fit had one. By default, the column that held it.
        time : array-like or str, optional
            Their times, if the fit had any. By default, the column or the index that held them.
        exposure : float, array-like or str, optional
            As for `offset`.
        """
        model = self._checked(X)
        eta = model.linear_predictor(X, unseen=self.unseen, offset=offset, time=time, exposure=exposure)
        if model.link_formula != LOGIT.formula:
            # Under a plugin's link, a chance that rounds to 0 or 1 must still have finite odds.
            link = Link(model.link, model.link_formula)
            eta = special.logit(link.mean(np.clip(eta, *link.reach)))
        return np.asarray(eta * self._sign)

    def predict_proba(self, X: Any, offset: Any = None, time: Any = None, exposure: Any = None) -> np.ndarray:
        """For each row, the probability of each of `classes_`.

        Parameters
        ----------
        X, offset, time, exposure
            As for `decision_function`.
        """
        return np.asarray(special.expit(np.outer(self.decision_function(X, offset, time, exposure), [-1, 1])))

    def predict(self, X: Any, offset: Any = None, time: Any = None, exposure: Any = None) -> np.ndarray:
        """The likelier class of each row. It is None for a row that `unseen="blank"` leaves without a probability.

        Parameters
        ----------
        X, offset, time, exposure
            As for `decision_function`.
        """
        odds = self.decision_function(X, offset, time, exposure)
        labels = self.classes_[(odds > 0).astype(int)]
        return np.where(np.isnan(odds), np.array(None), labels) if np.isnan(odds).any() else labels

    def score(
        self,
        X: Any,
        y: Any = None,
        sample_weight: Any = None,
        offset: Any = None,
        time: Any = None,
        exposure: Any = None,
        frequency: Any = None,
    ) -> float:
        """The share of the rows whose class is predicted rightly.

        Parameters
        ----------
        X : DataFrame or array-like
            Raw rows, as for `predict`.
        y : array-like, optional
            Their true classes. With a `formula`, they may be a column of X.
        sample_weight : array-like, optional
            Their weights.
        offset, time, exposure
            As for `predict`.
        frequency
            As for `Model.evaluate`.
        """
        odds = self.decision_function(X, offset, time, exposure)
        actual, odds, weights = self._scored_rows(X, y, sample_weight, odds, None, frequency)
        is_later_class = actual == (self._sign > 0)
        return float(np.average(is_later_class == (odds > 0), weights=weights))

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.classifier_tags.multi_class = False
        return tags
