"""What the regressor and the classifier share."""

import warnings
from dataclasses import replace
from typing import Any, Self

import numpy as np
import pandas as pd
from sklearn.base import BaseEstimator, is_classifier
from sklearn.utils import Tags, check_random_state
from sklearn.utils.validation import check_is_fitted, column_or_1d

from regmodel.design.frames import has_names, name_index
from regmodel.design.given import Given
from regmodel.design.sample import Sample
from regmodel.design.terms import Factor
from regmodel.design.vectors import new_weights, read_target
from regmodel.diagnostics.advice import advised
from regmodel.diagnostics.explanation import explain
from regmodel.diagnostics.path import path_table
from regmodel.errors import RegmodelError, RegmodelWarning, listing
from regmodel.factory.rules import as_rules
from regmodel.files import StrPath, check_writable, write_text
from regmodel.losses import get_loss
from regmodel.model.loss import Loss, Refit
from regmodel.options import Options, require_repeats
from regmodel.parallel import workers
from regmodel.progress import announce, showing_progress
from regmodel.report.text import fit_summary
from regmodel.results.evaluation import counted_outcomes
from regmodel.results.model import Model
from regmodel.selection.job import Job
from regmodel.selection.outcome import Outcome
from regmodel.selection.procedure import run_procedure
from regmodel.selection.reruns import on_subsamples, term_counts
from regmodel.selection.setup import Setup
from regmodel.solving.budget import Budget

ATTRIBUTES = """models_ : list of Model
    Up to three models, best first. `predict` and `save` use the first.
coef_names_ : ndarray
    The names of X's columns in order, with a factor's dummies in its place; then the model's other columns.
feature_importances_ : ndarray
    For each of X's columns, the standard deviation that its terms add to the fit, over that of the target.
k_max_ : int
    The most columns that the pair rule, `max_correlation`, allows.
fit_index_, test_index_ : pandas.Index
    The labels of the fitting rows and of the test rows.
n_features_in_ : int
    The number of X's columns.
feature_names_in_ : ndarray
    Their names, if X had names and all were text."""


class HolisticEstimator(BaseEstimator, Options):
    """What `HolisticRegressor` and `HolisticClassifier` share."""

    intercept_: Any
    # This tells scikit-learn's SelectFromModel to keep every column whose coefficient is not 0, as for a lasso.
    penalty = "l1"
    # A time that is routed to `fit` goes to `score` only if that is asked for.
    __metadata_request__score = {"time": False}  # noqa: RUF012

    def fit(
        self,
        X: Any,
        y: Any = None,
        sample_weight: Any = None,
        groups: Any = None,
        time: Any = None,
        offset: Any = None,
        absorb: Any = None,
        test: Any = None,
        test_from: Any = None,
        exposure: Any = None,
        trials: Any = None,
        frequency: Any = None,
    ) -> Self:
        """Choose the models, and fit them.

        Parameters
        ----------
        X : DataFrame or array-like
            The candidate columns. Text, categories and bools become factors. An array's columns are "x0", "x1", ...
        y : array-like, optional
            The target, one value a row. With a `formula` that names a column of X, leave it out.
        sample_weight : array-like, optional
            The rows' weights, of which only the ratios count. A row of weight 0 is left out.
        groups : array-like, str or False, optional
            Each row's group, such as its patient or firm, or the name of a column that holds it. By default a column
            that is named as an id is used if the residuals call for it, and so are copied rows. False declines.
        time : array-like, str or bool, optional
            Each row's date or number, or the name of a column that holds it. True is the order of the rows. By default
            a column of dates is used if the residuals call for it. False declines.
        offset : array-like or str, optional
            What is added to each row's log rate or log odds, or the name of a column that holds it.
        absorb : str or list of str, optional
            Columns whose fixed effects are removed and not reported, for least squares. Errors are clustered by the
            first, unless `groups` says otherwise.
        test : array-like or str, optional
            A mask of the test rows, or the name of a column that holds it. They have no part in choosing the terms.
        test_from : date or number, optional
            The first time that belongs to the test rows.
        exposure : array-like or str, optional
            How long or how much each row was at risk, or the name of a column that holds it. Its log is an offset.
        trials : array-like or str, optional
            For `HolisticRegressor` with loss="logistic": out of how many trials y counts the successes.
        frequency : array-like or str, optional
            How many identical rows each row stands for. The fit is that of the rows written out.

        Returns
        -------
        self
            This estimator, fitted.

        Raises
        ------
        InfeasibleError
            If no model obeys the rules and passes the checks.
        """
        if isinstance(y, np.ndarray) and y.shape[1:] == (1,):
            column_or_1d(np.asarray(y), warn=True)  # for scikit-learn's warning alone: its result has lost any mask
        seed = self.random_state
        if seed is None or isinstance(seed, np.random.RandomState):
            seed = check_random_state(seed).randint(2**31)
        given = self.get_params(deep=False) | {"constraints": as_rules(self.constraints), "random_state": seed}
        options = Options.checked(**given)
        self._require_own_loss(get_loss(options.loss, options.power), has_trials=trials is not None)
        table = Given(X, y, sample_weight, groups, time, offset, absorb, test, test_from, exposure, trials, frequency)
        outcome = run_procedure(table, options)
        self.result_ = advised(outcome)
        self._job = Job(outcome)
        self._describe_model(outcome)
        self._describe_input(X, outcome.setup)
        self._describe_target()
        return self

    def _require_own_loss(self, loss: Loss, has_trials: bool) -> None:
        """A classifier takes a target of two classes, and a regressor any other, successes out of trials included."""
        is_binary = loss.family is not None and loss.family.is_binary
        if is_classifier(self) and has_trials:
            raise RegmodelError(
                "With trials, y counts successes, and has no classes. Use HolisticRegressor(loss='logistic'), which "
                "predicts their probability."
            )
        if is_classifier(self) and not is_binary:
            raise RegmodelError(f"HolisticClassifier does not take loss={loss.name!r}. Use HolisticRegressor for it.")
        if is_binary and not is_classifier(self) and not has_trials:
            raise RegmodelError(
                f"HolisticRegressor takes loss={loss.name!r} only with trials. Use HolisticClassifier for two classes. "
                "For shares, multiply them by their trials, and give those as trials=."
            )

    def _describe_model(self, outcome: Outcome) -> None:
        """Set the fitted attributes that hold the models and the first one's coefficients."""
        self.models_ = list(self.result_.models)
        self.k_max_ = self.result_.k_max
        best = self.models_[0]
        coef = dict.fromkeys(_input_columns(outcome.start.sample), 0.0)
        coef.update(zip(best.columns, best.coefficients, strict=True))
        self._coef = np.array(list(coef.values()))
        self._found_terms = [name for name in best.terms if name in outcome.setup.sample.found]
        self.coef_names_ = np.array(list(coef), dtype=object)
        self.intercept_ = best.intercept
        self.feature_importances_ = _importances(outcome.shown)

    def _describe_input(self, X: Any, setup: Setup) -> None:
        """Set the fitted attributes that describe the rows and columns of X."""
        table = setup.sample.table
        self.fit_index_ = table.index[setup.split.fitting]
        self.test_index_ = table.index[setup.split.test]
        self.n_features_in_ = len(table.names)
        self.__dict__.pop("feature_names_in_", None)
        if _has_text_names(X):
            self.feature_names_in_ = np.array(table.names, dtype=object)

    def _describe_target(self) -> None:
        """Set the fitted attributes that only one kind of estimator has."""

    @property
    def coef_(self) -> np.ndarray:
        """One entry for each of `coef_names_`. Reading it warns if the fit has found terms that are not X's columns."""
        check_is_fitted(self)
        if self._found_terms:
            warnings.warn(
                f"The model holds {listing(self._found_terms, 3)}, so coef_ does not line up with the columns of X. "
                "Read models_[0].coef, or pair it with coef_names_. Give SelectFromModel and RFE "
                "importance_getter='feature_importances_'. For the columns as typed, fit with transforms=None and "
                "interactions=False.",
                RegmodelWarning,
                stacklevel=2,
            )
        return self._coef

    @property
    def path_(self) -> pd.DataFrame:
        """A table with one row for each size limit and L1 weight that was searched, and why its model lost."""
        check_is_fitted(self)
        return path_table(self.result_, self._job.setup)

    def _checked(self, X: Any) -> Model:
        """The first model, once scikit-learn's conventions for new rows are met."""
        check_is_fitted(self)
        if not isinstance(X, np.ndarray) or X.ndim != 2:
            return self.models_[0]
        if X.shape[1] != self.n_features_in_:
            raise RegmodelError(
                f"X has {X.shape[1]} features, but {type(self).__name__} is expecting {self.n_features_in_} features "
                "as input. Pass the columns of the fit in their order, or a DataFrame with their names."
            )
        if self.missing == "error" and X.dtype.kind == "f" and not np.isfinite(X).all():
            self._refuse_missing_values(X)
        return self.models_[0]

    def _refuse_missing_values(self, X: np.ndarray) -> None:
        """scikit-learn expects that even of a candidate that the model does not use."""
        is_candidate = [name not in self.result_.left_out for name in self.models_[0].inputs]
        places = np.argwhere(~np.isfinite(X) & is_candidate)
        if len(places):
            row, column = places[0]
            raise RegmodelError(f"X has a missing (NaN) or infinite value in row {row}, column {column}. Fill it in.")

    def _scored_rows(
        self, X: Any, y: Any, sample_weight: Any, prediction: np.ndarray, trials: Any, frequency: Any
    ) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """The target, the prediction and the weights of the rows that have the first two."""
        frame = self.models_[0].read_rows(X)
        target = self.models_[0].target
        _, column = read_target(y, frame, X, target if self.formula and y is None else None)
        actual, counts = counted_outcomes(self.models_[0], column, Given(X, trials=trials, frequency=frequency), frame)
        is_known = np.isfinite(actual)
        if not is_known.all() and (self.missing == "error" or not is_known.any()):
            raise RegmodelError(
                f"The target {target!r} has {np.sum(~is_known)} missing (NaN) or infinite value(s), the first in "
                f"row {frame.index[np.argmin(is_known)]}. Fill them in, or score without those rows."
            )
        is_scored = is_known & ~np.isnan(prediction)
        if not is_scored.any():
            raise RegmodelError("Every row has an unseen level, so none has a prediction. Set unseen='reference'.")
        weights = new_weights(1.0 if sample_weight is None else sample_weight, frame.index, X, y) * counts.prod(axis=0)
        return actual[is_scored], prediction[is_scored], weights[is_scored]

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.sparse = True
        tags.input_tags.allow_nan = self.missing == "impute"
        return tags

    def summary(self, verbose: bool | None = None) -> str:
        """The fit as text, as `regmodel fit` prints it.

        Parameters
        ----------
        verbose : bool, optional
            Also list the sets of terms that failed a check. By default, as the estimator's own `verbose`.
        """
        check_is_fitted(self)
        return fit_summary(self.result_.to_show(), self.verbose if verbose is None else verbose)

    @showing_progress()
    def stability(self, repeats: int = 50) -> pd.DataFrame:
        """How often each term is chosen when the whole choice is made again on 63% of the fitting rows.

        The summary and the report show the result from then on.

        Parameters
        ----------
        repeats : int, default=50
            The number of random subsamples.

        Returns
        -------
        DataFrame
            By term: the `share` of the subsamples that chose it, and whether it is `in_model`. The model's terms come
            first, and those that no subsample chose come last.
        """
        check_is_fitted(self)
        require_repeats(repeats)
        start = self._job.start
        chosen = self.models_[0].terms
        with workers(self.n_jobs, self.scheduler) as pool:
            runs = on_subsamples(self._job.chooser, start, repeats, pool, Budget.of(start.options.time_limit).call)
        self.result_ = replace(self.result_, subsamples=tuple(runs))
        counts = term_counts(runs, self.models_[0].recipe)
        counted = {*counts, *(term.plain_name for term in self.models_[0].recipe)}
        counts |= {name: 0 for name in start.sample.term_names if name not in counted}
        columns = {"share": np.array([*counts.values()]) / repeats, "in_model": [name in chosen for name in counts]}
        return pd.DataFrame(columns, name_index(list(counts)).rename("term"))

    @showing_progress()
    def explain(self, term: str) -> str:
        """Why a term is not in the first model: the rule or check that kept it out, or what holding it would cost.

        Parameters
        ----------
        term : str
            Its name, such as "age" or "log(age)". A dummy's name stands for its factor.
        """
        check_is_fitted(self)
        return explain(self.result_.models[0], self._job, term)

    def report(self, path: StrPath) -> None:
        """Write one self-contained HTML page on the fit.

        Parameters
        ----------
        path : str or path-like
            The file to write.
        """
        check_writable(path)
        write_text(path, self._page())

    @showing_progress()
    def _page(self) -> str:
        check_is_fitted(self)
        announce("Drawing the report")
        # matplotlib and Jinja2 are imported only by those who ask for a page.
        from regmodel.diagnostics.report_data import report_data
        from regmodel.report.html import render_page

        return render_page(report_data(self.result_, self._job))

    def _html_repr(self) -> str:
        """What a notebook shows: the report once fitted, and scikit-learn's diagram before."""
        if not hasattr(self, "result_"):
            return super()._html_repr()
        from regmodel.report.html import for_notebook

        return for_notebook(self._page())

    def save(self, path: StrPath) -> None:
        """Write the first model as JSON that `regmodel.load` reads.

        Parameters
        ----------
        path : str or path-like
            The file to write.
        """
        check_is_fitted(self)
        self.models_[0].save(path)


def _has_text_names(X: Any) -> bool:
    if isinstance(X, pd.DataFrame):
        return all(isinstance(name, str) for name in X.columns.tolist())
    return has_names(X)


def _input_columns(sample: Sample) -> list[str]:
    """The names of X's columns in order, with a factor's dummies in its place."""
    dummies: dict[str, list[str]] = {}
    for term in sample.terms:
        if isinstance(term, Factor):
            dummies.setdefault(term.source, []).extend(term.columns)
    return [column for name in sample.table.names for column in dummies.get(name, (name,))]


def _importances(shown: Refit) -> np.ndarray:
    """For each of X's columns, the sum of the standard deviations of its terms' parts in the scaled fit."""
    design, fit = shown.problem.design, shown.solution.fit
    found = dict.fromkeys(design.sample.table.names, 0.0)
    for term in shown.solution.z.nonzero()[0]:
        own = design.column_term[fit.columns] == term
        spread = np.sqrt(max(fit.beta[own] @ design.gram_of(fit.columns[own]) @ fit.beta[own], 0))
        for leaf in design.terms[term].leaves():
            found[leaf.source] += spread
    return np.array(list(found.values()))
