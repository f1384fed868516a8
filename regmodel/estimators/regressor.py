"""The estimator for a target of numbers, counts, amounts or successes."""

from typing import Any

import numpy as np
from sklearn.base import RegressorMixin
from sklearn.utils import Tags

from regmodel.estimators.base import ATTRIBUTES, HolisticEstimator
from regmodel.options import DECLARED, with_meanings


class HolisticRegressor(RegressorMixin, HolisticEstimator):
    """The three best regression models that are small, free of collinearity, significant and obey the rules.

    A fit searches each size, chooses by evidence among the models that pass the checks, and tries to prove the winner.
    Five folds repeat that choice, to measure how well it predicts. None turns a rule or a check off. docs/options.md
    says more on each parameter.

    Parameters
    ----------
    {options}

    Attributes
    ----------
    coef_, intercept_ : ndarray, float
        Of the first model. `coef_` has an entry for each of `coef_names_`, which is 0 for a column that is out.
    {attributes}

    Examples
    --------
    >>> from regmodel import HolisticRegressor
    >>> from regmodel.datasets import load_example
    >>> X, y = load_example()
    >>> fit = HolisticRegressor(max_size=2).fit(X, y)
    >>> fit.models_[0].terms
    ('bmi', 's5')
    """

    __doc__ = with_meanings(__doc__, DECLARED).replace("{attributes}", ATTRIBUTES)

    def predict(self, X: Any, offset: Any = None, time: Any = None, exposure: Any = None) -> np.ndarray:
        """The first model's prediction for each row. With trials, it is the probability of a success.

        Parameters
        ----------
        X : DataFrame or array-like
            Raw rows, as for `Model.predict`.
        offset : float, array-like or str, optional
            Their offset, if the fit had one. By default, the column that held it.
        time : array-like or str, optional
            Their times, if the fit had any. By default, the column or the index that held them.
        exposure : float, array-like or str, optional
            As for `offset`. With 1, the prediction is a rate.
        """
        return self._checked(X).predict(X, unseen=self.unseen, offset=offset, time=time, exposure=exposure)

    def score(
        self,
        X: Any,
        y: Any = None,
        sample_weight: Any = None,
        offset: Any = None,
        time: Any = None,
        exposure: Any = None,
        trials: Any = None,
        frequency: Any = None,
    ) -> float:
        """R² of the predictions, with y and the weights read as `fit` reads them.

        Parameters
        ----------
        X : DataFrame or array-like
            Raw rows, as for `predict`.
        y : array-like, optional
            Their true values, in the target's own units. With a `formula`, they may be a column of X.
        sample_weight : array-like, optional
            Their weights.
        offset, time, exposure
            As for `predict`.
        trials, frequency
            As for `Model.evaluate`.
        """
        from sklearn.metrics import r2_score  # here, so that a fit does not wait for it

        prediction = self.predict(X, offset, time, exposure)
        actual, prediction, weights = self._scored_rows(X, y, sample_weight, prediction, trials, frequency)
        return float(r2_score(actual, prediction, sample_weight=weights))

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.target_tags.positive_only = self.loss in ("poisson", "gamma", "tweedie")
        return tags
