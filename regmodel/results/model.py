"""A fitted linear model."""

import warnings
from dataclasses import dataclass, field, replace
from importlib import import_module
from typing import Any

import numpy as np
import pandas as pd

from regmodel.design.calendar import Calendar, Clock
from regmodel.design.codes import frame_without_codes
from regmodel.design.exposures import new_offsets
from regmodel.design.frames import name_index
from regmodel.design.given import Given
from regmodel.design.guesses import Guess, guessing_variance
from regmodel.design.merged import Merged
from regmodel.design.table import Table
from regmodel.design.target import TargetScale
from regmodel.design.terms import Product, Term
from regmodel.design.vectors import new_weights
from regmodel.errors import RegmodelError, RegmodelWarning
from regmodel.families.family import Family
from regmodel.families.link import link_of
from regmodel.files import StrPath
from regmodel.inference.estimates import Confirmation, Estimate
from regmodel.inference.forecast import Forecast
from regmodel.inference.rows import Rows
from regmodel.options import Options
from regmodel.report import tables
from regmodel.report.text import model_summary
from regmodel.results import saved
from regmodel.results.description import description
from regmodel.results.drift import Profile
from regmodel.results.evaluation import evaluation
from regmodel.results.fixed_effects import FixedEffects, NewEffects, new_effects
from regmodel.results.lookup import bin_effects, bins_of_rows
from regmodel.results.new_rows import new_times, replay, with_fit_names, with_fit_truths
from regmodel.results.spread import NewRows, Spread
from regmodel.wording import Wording

_LEAST_SQUARES = Wording("least squares")
_INDEPENDENT = Rows()


@dataclass(frozen=True, repr=False)
class Model:
    """An immutable linear model in the data's own units, with what was measured and proven of it.

    A fit, `best_subset`, `best_subsets` and `load` make these. `terms` and `coef` say what the model is.

    Attributes
    ----------
    intercept : float
        In the data's own units. It is 0 unless `fit_intercept`.
    rss, r2 : float
        On the `n_rows` rows that the coefficients come from, and on the scale that was fitted. Under a `link` they are
        the `deviance` and the share of it that is explained; so are `validation_r2` and `test_r2`.
    rows : Rows
        What was assumed of the rows: their `groups` and `n_groups`, their `time`, and the parts of their errors.
    absorbed : tuple of FixedEffects
        For each absorbed column, its `source`, `levels` and `effects`. Every R² is then that within them.
    link, link_formula : str
        The name of any link, such as "logit" or "log", and the mean as a formula in eta. Both are "" in a linear model.
    power : float or None
        Tweedie's.
    classes : tuple of str
        In a logistic model, the levels that count as 0 and as 1.
    offset, exposure, trials, frequency : str or None
        The column that held each; "" if it came as an array, and None if there was none.
    dispersion : float or None
        Under a link, but for two classes: Pearson's statistic over its degrees of freedom.
    infinite : tuple of str
        The columns whose coefficients separation makes infinite. `coef` has large ones in their place.
    is_firth : bool
        Whether the coefficients are Firth's, as a fit's are under separation.
    auc, brier : float or None
        From a `HolisticClassifier`: the area under the ROC curve and the Brier score, on rows that it never saw.
    fitting_rows : int or None
        If the coefficients come from more rows than chose the terms, the number that did. `status`, `objective`,
        `p_values` and the measures of collinearity describe those.
    status : {"optimal", "feasible"}
        "optimal" if no model of at most `k` columns has a lower `objective`, among those that obey the `rules`
        and pass the checks.
    objective : float
        What was minimised: the `loss`, with an L1 term of weight `gamma` and a ridge term of weight `l2`.
    bound, gap : float or None
        A lower bound on the objective, and 1 - bound / objective; None where nothing is known. For a criterion they
        are on the criterion's scale, and the gap is absolute.
    backend : str
        What solved the problem; "search" if no backend did.
    max_correlation, condition_number : float
        How collinear the columns are, apart from those within one factor or group.
    validation_r2, test_r2 : float or None
        From a `HolisticRegressor`: R² in validation, and on the test rows.
    confirmation : Confirmation or None
        The refit on the test rows, with `estimates` that have robust intervals.
    criterion : str or None
        The criterion that chose the size, if one did. Its value is `criterion_value`.
    rank : int or None
        From `best_subsets`: the model's place among those of its size, from 1.
    outliers : tuple
        The labels of the rows that loss="lms" flagged.
    rules, cuts, binding, notes : tuple of str
        The rules, the bans that failed checks added, the rules that hold a coefficient back, and remarks on the fit.
    cautions : tuple of str
        Those of the notes that a reader needs first.
    is_chosen : bool
        False for a `full_model`, whose intervals no choice of terms flatters.
    interrupted : bool
        Whether Ctrl-C cut the proof short.
    target : str
        The name of y.
    inputs : tuple of str
        The names of X's columns. `named` is False if they came without names.
    na_values : tuple
        Pairs the target, and each raw column in use, with its codes for a missing value.
    """

    recipe: tuple[Term, ...]
    coefficients: tuple[float, ...]
    intercept: float
    target: str
    inputs: tuple[str, ...]
    n_rows: int
    loss: str
    k: int
    gamma: float
    rss: float
    r2: float
    objective: float
    status: str
    bound: float | None
    gap: float | None
    backend: str
    max_correlation: float
    condition_number: float
    spread: Spread | None = None
    rules: tuple[str, ...] = ()
    binding: tuple[str, ...] = ()
    cuts: tuple[str, ...] = ()
    criterion: str | None = None
    criterion_value: float | None = None
    rank: int | None = None
    validation_r2: float | None = None
    test_r2: float | None = None
    significance: tuple[tuple[str, float | None], ...] = ()
    confirmation: Confirmation | None = None
    outliers: tuple[Any, ...] = ()
    interrupted: bool = False
    notes: tuple[str, ...] = ()
    named: bool = True
    na_values: tuple[tuple[str, tuple[str, ...]], ...] = ()
    l2: float = 0.0
    fit_intercept: bool = True
    wording: Wording = _LEAST_SQUARES
    estimates: tuple[Estimate, ...] = ()
    fitting_rows: int | None = None
    cautions: tuple[str, ...] = ()
    unseen: str = "error"
    ranges: tuple[tuple[str, float, float], ...] = ()
    target_scale: TargetScale | None = None
    link: str = ""
    classes: tuple[str, ...] = ()
    offset: str | None = None
    dispersion: float | None = None
    infinite: tuple[str, ...] = ()
    is_firth: bool = False
    auc: float | None = None
    brier: float | None = None
    rows: Rows = _INDEPENDENT
    clock: Clock | None = None
    forecast: Forecast | None = None
    guesses: tuple[Guess, ...] = ()
    curve_estimates: tuple[Estimate, ...] = ()
    absorbed: tuple[FixedEffects, ...] = ()
    profiles: tuple[Profile, ...] = ()
    is_chosen: bool = True
    link_formula: str = ""
    power: float | None = None
    exposure: str | None = None
    trials: str | None = None
    frequency: str | None = None
    # For `evaluate`. A file holds no code, so a model that is loaded finds its family by the name of its loss.
    _family: Family | None = field(default=None, compare=False)

    @property
    def terms(self) -> tuple[str, ...]:
        """The names of the terms. A factor is one term."""
        return tuple(term.name for term in self.recipe)

    @property
    def columns(self) -> tuple[str, ...]:
        """The names of the terms' columns. A factor has one for each dummy."""
        return tuple(column for term in self.recipe for column in term.columns)

    @property
    def term_inputs(self) -> dict[str, tuple[str, ...]]:
        """For each term, the columns of X that it is made from. A trend and a season have none."""
        return {term.name: tuple(dict.fromkeys(leaf.source for leaf in term.leaves())) for term in self.recipe}

    @property
    def term_columns(self) -> dict[str, tuple[str, ...]]:
        """For each term, its `columns`."""
        return {term.name: term.columns for term in self.recipe}

    @property
    def fixed_effects(self) -> dict[str, pd.Series]:
        """For each absorbed column, the effect of each of its levels. Over the fitted rows they average 0."""
        return {own.source: pd.Series(own.effects, name_index(own.levels), name=own.source) for own in self.absorbed}

    @property
    def size(self) -> int:
        """The number of columns, without the intercept."""
        return len(self.coefficients)

    @property
    def coef(self) -> pd.Series:
        """The coefficients by column, in the data's own units."""
        return pd.Series(self.coefficients, index=name_index(self.columns), dtype=float, name="coef")

    @property
    def deviance(self) -> float | None:
        """Of a model with a link. If some coefficients are `infinite`, it is the limit that they approach."""
        return self.rss if self.link else None

    @property
    def p_values(self) -> dict[str, float | None]:
        """Each term's p-value in the check of significance, on the fitting rows. A term that is exempt has None."""
        return dict(self.significance)

    @property
    def centres(self) -> dict[str, float]:
        """The constants at which the columns in a product are centred."""
        centres: dict[str, float] = {}
        for term in self.recipe:
            if isinstance(term, Product):
                centres.update(zip(term.left.columns, term.left_centres, strict=True))
                centres.update(zip(term.right.columns, term.right_centres, strict=True))
        return centres

    @property
    def merged_levels(self) -> dict[str, tuple[str, ...]]:
        """The levels of each column of a merged factor, in full. Under the term's own name is its reference group."""
        groups: dict[str, tuple[str, ...]] = {}
        for term in self.recipe:
            if isinstance(term, Merged):
                groups[term.name] = term.baseline
                groups.update(zip(term.columns, map(tuple, term.groups), strict=True))
        return groups

    def read_rows(self, X: Any) -> pd.DataFrame:
        """Raw rows as the model reads them: under the fit's column names, and with its `na_values` made missing.

        Parameters
        ----------
        X : DataFrame or array-like
            Raw rows, as for `predict`.
        """
        frame = with_fit_names(X, self.inputs, self.named, self.target)
        return with_fit_truths(frame_without_codes(frame, dict(self.na_values)), self.recipe)

    def design_matrix(self, X: Any, *, unseen: str | None = None, time: Any = None) -> pd.DataFrame:
        """The model's columns, made from raw rows.

        Parameters
        ----------
        X, unseen, time
            As for `predict`.
        """
        table, matrix = self._replayed(X, unseen, time)
        return pd.DataFrame(matrix, index=table.index, columns=name_index(self.columns), copy=False)

    def _replayed(self, X: Any, unseen: str | None, time: Any) -> tuple[Table, np.ndarray]:
        """Raw rows as a table with their times, and the model's columns."""
        frame = self.read_rows(X)
        unseen = Options.checked(unseen=unseen or self.unseen).unseen
        uses_time = self.forecast is not None or any(isinstance(term, Calendar) for term in self.recipe)
        times = new_times(self.clock if uses_time else None, time, frame, X)
        table, matrix, notes = replay(self.recipe, frame, unseen, self.ranges, times, self.guesses)
        for note in notes:
            warnings.warn(note, RegmodelWarning, stacklevel=4)
        return table, matrix

    def _effects(self, X: Any, unseen: str | None) -> NewEffects:
        """Those of the absorbed columns, on raw rows."""
        noise = self.spread.variance if self.spread else 0.0
        effects = new_effects(self.absorbed, self.read_rows(X), unseen or self.unseen, noise)
        for note in effects.notes:
            warnings.warn(note, RegmodelWarning, stacklevel=4)
        return effects

    def predict(
        self, X: Any, *, unseen: str | None = None, offset: Any = None, time: Any = None, exposure: Any = None
    ) -> np.ndarray:
        """The prediction for each row, in the target's own units. For classes or trials, it is a probability.

        Parameters
        ----------
        X : DataFrame or array-like
            Raw rows, from which the model makes its own dummies and transforms. Columns are matched by name if both
            these and the fit have names, and then only those in use are needed; otherwise by position.
        unseen : {"error", "reference", "blank"}, optional
            What to do with a level that the fit never saw. By default, what the fit was told.
        offset : float, array-like or str, optional
            The rows' offset, for a model that has one. By default, the column that held it in the fit.
        time : array-like or str, optional
            The rows' times, which carry a trend and a season forward, and the forecast of a lasting error. By default,
            the column or the index that held them in the fit.
        exposure : float, array-like or str, optional
            As for `offset`. With 1, the prediction is a rate.

        Raises
        ------
        RegmodelError
            If a column in use has a missing value that the model cannot fill, an unseen level, or a value outside a
            transform's domain.

        Warns
        -----
        RegmodelWarning
            With the number of rows that have an unseen level, that lie far outside the fitted range, or that lack a
            time which a trend or a season needs.
        """
        fitted = self.linear_predictor(X, unseen=unseen, offset=offset, time=time, exposure=exposure)
        if self.link:
            return np.where(fitted == -np.inf, 0.0, link_of(self.link, self.link_formula).mean(fitted))
        return self.target_scale.mean(fitted) if self.target_scale else fitted

    def linear_predictor(
        self, X: Any, *, unseen: str | None = None, offset: Any = None, time: Any = None, exposure: Any = None
    ) -> np.ndarray:
        """What the intercept, the terms and any offset add up to: the log odds, say, or the log of the mean count.

        Parameters
        ----------
        X, unseen, offset, time, exposure
            As for `predict`.
        """
        fitted = self._combine(*self._replayed(X, unseen, time))
        if self.absorbed:
            fitted += self._effects(X, unseen).values
        if all(item is None for item in (self.offset, self.exposure, offset, exposure)):
            return fitted
        return fitted + new_offsets(self, offset, exposure, self.read_rows(X), X)

    def _combine(self, table: Table, matrix: np.ndarray) -> np.ndarray:
        # Column by column, so that a row's prediction is the same to the last bit in any batch.
        prediction = np.full(len(matrix), self.intercept)
        for column, coefficient in zip(matrix.T, self.coefficients, strict=True):
            prediction += coefficient * column
        if self.forecast is not None:
            prediction += self.forecast.at(
                self._ticks(table), link_of(self.link, self.link_formula) if self.link else None
            )
        return prediction

    def _ticks(self, table: Table) -> np.ndarray:
        return table.times if self.clock is None else self.clock.ticks(table.times)

    def predict_interval(
        self, X: Any, level: float = 0.95, sample_weight: Any = None, *, unseen: str | None = None, time: Any = None
    ) -> pd.DataFrame:
        """The prediction for each row, with an interval for a new observation that assumes normal errors.

        Parameters
        ----------
        X : DataFrame or array-like
            Raw rows, as for `predict`.
        level : float, default=0.95
            The share of new observations that the intervals should cover.
        sample_weight : float or array-like, optional
            One weight for all rows, or one a row. By default, the average weight of the fit's rows.
        unseen, time
            As for `predict`.

        Returns
        -------
        DataFrame
            With the columns `prediction`, `lower` and `upper`.
        """
        if not 0 < level < 1:
            raise RegmodelError(f"The level of an interval lies between 0 and 1, such as 0.95, not {level!r}.")
        if self.link:
            raise RegmodelError(
                f"Prediction intervals assume normal errors, so a {self.wording.kind} model has none. "
                "Use predict, and see table() (--table) for the intervals of its coefficients."
            )
        if self.spread is None:
            raise RegmodelError("The fit left no residual degrees of freedom, so it has no intervals. Fit more rows.")
        table, matrix = self._replayed(X, unseen, time)
        weights = self.spread.mean_weight if sample_weight is None else new_weights(sample_weight, table.index, X)
        effects = self._effects(X, unseen)
        of_guesses = guessing_variance(self.recipe, np.array(self.coefficients), table, self.guesses)
        rows = NewRows(matrix, weights, self._ticks(table), of_guesses + effects.variance)
        with np.errstate(divide="ignore"):  # a row of weight 0 could lie anywhere
            half_width = self.spread.half_width(rows, level, self.fit_intercept, self.forecast)
        fitted = self._combine(table, matrix) + effects.values
        prediction, lower, upper = fitted, fitted - half_width, fitted + half_width
        if self.target_scale:
            prediction = self.target_scale.mean(fitted)
            lower = self.target_scale.inverse(lower)
            # A root that is fitted below 0 would leave the mean outside its interval.
            upper = np.maximum(self.target_scale.inverse(upper), prediction)
        return pd.DataFrame({"prediction": prediction, "lower": lower, "upper": upper}, table.index)

    def evaluate(
        self,
        X: Any,
        y: Any = None,
        sample_weight: Any = None,
        *,
        unseen: str | None = None,
        offset: Any = None,
        time: Any = None,
        exposure: Any = None,
        trials: Any = None,
        frequency: Any = None,
    ) -> pd.Series:
        """How well the model predicts a table, and how far that table's columns have drifted since the fit.

        Parameters
        ----------
        X : DataFrame or array-like
            Raw rows, as for `predict`.
        y : array-like, optional
            Their true values. By default, X's column that has the target's name. A row that lacks one is not scored.
        sample_weight : array-like, optional
            Their weights.
        unseen, offset, time, exposure
            As for `predict`.
        trials, frequency : array-like or str, optional
            As in a fit. By default, the columns that held them there. Rows that lack a frequency count once.

        Returns
        -------
        Series
            "rows"; "r2", which under a link is the deviance explained; the "actual" and the "predicted" mean; and
            "drift(age)" for each column in use. For classes also "auc", "ks", "brier" and three measures of
            calibration. docs/testing-a-model.md lists them all.
        """
        fitted = self.linear_predictor(X, unseen=unseen, offset=offset, time=time, exposure=exposure)
        given = Given(X, y, sample_weight, offset=offset, exposure=exposure, trials=trials, frequency=frequency)
        return evaluation(self, self._family, given, fitted)

    def table(self, path: StrPath | None = None) -> pd.DataFrame:
        """The coefficients with robust 95% intervals, from every row that was fitted.

        These intervals take the choice of terms as given, so they are too narrow for a term that was only just
        chosen. Those from the test rows do not have that fault.

        Parameters
        ----------
        path : str or path-like, optional
            Also write the table there, as .csv, .md or .tex.

        Returns
        -------
        DataFrame
            By column: `estimate`, `std_error`, `lower`, `upper` and `p_value`. If there were test rows, the same from
            those alone, as `test_estimate` and so on. A logistic model also has `odds_ratio`, `ratio_lower` and
            `ratio_upper`; a Poisson model `rate_ratio`, and one of amounts `mean_ratio`. `attrs["note"]` says how to
            read it.

        Warns
        -----
        RegmodelWarning
            If a .tex file has names in a script that pdflatex lacks.
        """
        plain = self.to_dict()
        if path is not None:
            tables.write_coefficients(plain, path)
        return tables.coefficient_table(plain)

    def to_sql(self, dialect: str) -> str:
        """The prediction as one SQL expression in the raw columns.

        Parameters
        ----------
        dialect : str
            The database, by sqlglot's name for it, such as "sqlite", "postgres" or "snowflake".

        Raises
        ------
        RegmodelError
            If the model cannot be written so. The message says why.
        """
        # sqlglot takes long to load, and most models are never written as SQL.
        from regmodel.results.sql import expression

        return expression(self, dialect)

    def bin_effects(self) -> pd.DataFrame:
        """A model of bins and factors as a table: each `term` and `bin`, and its `effect` beside the intercept.

        A level, or a group of merged levels, is a bin too. A missing level is taken at its average.
        """
        return bin_effects(self.recipe, self.coef, self.guesses)

    def bins(self, X: Any, *, unseen: str | None = None) -> pd.DataFrame:
        """Each row's bin in each term, as `bin_effects` and `points` name them.

        Parameters
        ----------
        X, unseen
            As for `predict`.
        """
        table, matrix = self._replayed(X, unseen, None)
        return bins_of_rows(self.recipe, self.guesses, table, np.isnan(matrix).any(axis=1))

    def points(self, base: float = 600, odds: float = 50, double: float = 20) -> pd.DataFrame:
        """A logistic model of bins and factors as whole points. The less likely `classes[1]` is, the higher the score.

        Parameters
        ----------
        base, odds : float, default=600 and 50
            A score of `base` stands for `odds` to 1 against that class.
        double : float, default=20
            So many more points double those odds.

        Returns
        -------
        DataFrame
            `term`, `bin` and `points`. A row's score is the sum of the first line, "(base)", and of its bin in each
            term. `attrs["rounding"]` is the most that rounding moves any probability, and `attrs["note"]` says so.
        """
        # Scorecards stand on this class, so they are loaded by name, as a plugin is.
        scorecards = import_module("regmodel.scorecards.points")
        return scorecards.points_table(self, scorecards.Scale(base, odds, double))

    def to_dict(self) -> dict[str, Any]:
        """The model as plain data that `json.dumps` takes. An infinite condition number becomes None."""
        plain = {name: getattr(self, name) for name in _REPORTED}
        plain |= description(self.recipe, self.coefficients, self.ranges, self.guesses)
        plain["absorbed"] = {own.source: len(own.levels) for own in self.absorbed}
        plain["has_forecast"] = self.forecast is not None
        plain["target_function"] = self.target_scale and self.target_scale.function
        return saved.plain(plain)

    def summary(self, verbose: bool = False) -> str:
        """The model as text: its coefficients, its fit, and what was proven.

        Parameters
        ----------
        verbose : bool, default=False
            Also list the sets of terms that failed a check.
        """
        return model_summary(self.to_dict(), verbose)

    def save(self, path: StrPath) -> None:
        """Write the model as JSON that `regmodel.load` reads.

        Parameters
        ----------
        path : str or path-like
            The file to write.
        """
        saved.write(self, path)

    def __repr__(self) -> str:
        return f"Model(terms={self.terms!r}, size={self.size}, rss={self.rss:.6g}, status={self.status!r})"


# The attributes that `to_dict` gives as they are.
_REPORTED = (
    *("terms", "coef", "intercept", "size", "gamma", "rss", "objective", "status", "bound", "gap", "backend"),
    *("max_correlation", "condition_number", "test_r2", "criterion", "criterion_value", "outliers"),
    *("target", "n_rows", "loss", "k", "rank", "r2", "validation_r2", "p_values", "centres"),
    *("is_chosen", "term_columns", "rules", "binding", "cuts", "interrupted", "notes", "l2"),
    *("fit_intercept", "wording"),
    *("estimates", "curve_estimates", "confirmation", "fitting_rows", "cautions"),
    *("link", "classes", "offset", "deviance", "dispersion", "infinite", "is_firth", "auc", "brier", "rows"),
    *("power", "exposure", "trials", "frequency"),
)


def without_intervals(model: Model) -> Model:
    """For output that shows none. A model works its intervals out when they are first read, which can take long."""
    return replace(model, estimates=(), curve_estimates=(), confirmation=None)


def load(path: StrPath) -> Model:
    """Read a model that `Model.save` wrote. The file holds no code, and no plugin is needed.

    Parameters
    ----------
    path : str or path-like
        The JSON file.

    Raises
    ------
    RegmodelError
        If the file cannot be read, is not a saved model, or has a later format than this version knows.
    """
    return saved.read(path, Model)
