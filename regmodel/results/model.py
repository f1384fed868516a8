"""A fitted linear model."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from regmodel.design.codes import frame_without_codes
from regmodel.design.frames import name_index
from regmodel.design.terms import Factor, Product, Term, replay
from regmodel.design.vectors import new_weights
from regmodel.errors import RegmodelError
from regmodel.files import StrPath
from regmodel.inference.intervals import Confirmation, Spread
from regmodel.report.text import model_summary
from regmodel.results import saved
from regmodel.results.new_rows import with_fit_names, with_fit_truths
from regmodel.wording import Wording

_LEAST_SQUARES = Wording("least squares")


@dataclass(frozen=True, repr=False)
class Model:
    """An immutable linear model in the data's own units, with what was measured and proven of it.

    A fit, `best_subset`, `best_subsets` and `load` make these. `terms` and `coef` say what the model is.

    Attributes
    ----------
    intercept : float
        In the data's own units. It is 0 unless `fit_intercept`.
    rss, r2 : float
        On the `n_rows` rows that were fitted.
    status : {"optimal", "feasible"}
        "optimal" if no model of at most `k` columns has a lower `objective`, under `rules` and `cuts`.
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

    @property
    def terms(self) -> tuple[str, ...]:
        """The names of the terms. A factor is one term."""
        return tuple(term.name for term in self.recipe)

    @property
    def columns(self) -> tuple[str, ...]:
        """The names of the terms' columns. A factor has one for each dummy."""
        return tuple(column for term in self.recipe for column in term.columns)

    @property
    def size(self) -> int:
        """The number of columns, without the intercept."""
        return len(self.coefficients)

    @property
    def coef(self) -> pd.Series:
        """The coefficients by column, in the data's own units."""
        return pd.Series(self.coefficients, index=name_index(self.columns), dtype=float, name="coef")

    @property
    def p_values(self) -> dict[str, float | None]:
        """Each term's bootstrap p-value on the fitting rows. A term that the rules force in has None."""
        return dict(self.significance)

    @property
    def centres(self) -> dict[str, float]:
        """The constants at which the columns in a product are centred."""
        return {
            column: centre
            for term in self.recipe
            if isinstance(term, Product)
            for column, centre in zip(
                term.left.columns + term.right.columns, term.left_centres + term.right_centres, strict=True
            )
        }

    def read_rows(self, X: Any) -> pd.DataFrame:
        """Raw rows as the model reads them: under the fit's column names, and with its `na_values` made missing.

        Parameters
        ----------
        X : DataFrame or array-like
            Raw rows, as for `predict`.
        """
        frame = with_fit_names(X, self.inputs, self.named, self.target)
        return with_fit_truths(frame_without_codes(frame, dict(self.na_values)), self.recipe)

    def design_matrix(self, X: Any) -> pd.DataFrame:
        """The model's columns, made from raw rows.

        Parameters
        ----------
        X : DataFrame or array-like
            Raw rows, as for `predict`.
        """
        frame = self.read_rows(X)
        return pd.DataFrame(replay(self.recipe, frame), index=frame.index, columns=name_index(self.columns), copy=False)

    def predict(self, X: Any) -> np.ndarray:
        """The prediction for each row.

        Parameters
        ----------
        X : DataFrame or array-like
            Raw rows, from which the model makes its own dummies and transforms. Columns are matched by name if both
            these and the fit have names, and then only those in use are needed; otherwise by position.

        Raises
        ------
        RegmodelError
            If a column in use has a missing value, an unseen level, or a value outside a transform's domain.
        """
        return self._combine(self.design_matrix(X).to_numpy(dtype=float))

    def _combine(self, matrix: np.ndarray) -> np.ndarray:
        # Column by column, so that a row's prediction is the same to the last bit in any batch.
        prediction = np.full(len(matrix), self.intercept)
        for column, coefficient in zip(matrix.T, self.coefficients, strict=True):
            prediction += coefficient * column
        return prediction

    def predict_interval(self, X: Any, level: float = 0.95, sample_weight: Any = None) -> pd.DataFrame:
        """The prediction for each row, with an interval for a new observation that assumes normal errors.

        Parameters
        ----------
        X : DataFrame or array-like
            Raw rows, as for `predict`.
        level : float, default=0.95
            The share of new observations that the intervals should cover.
        sample_weight : float or array-like, optional
            One weight for all rows, or one a row. By default, the average weight of the fit's rows.

        Returns
        -------
        DataFrame
            With the columns `prediction`, `lower` and `upper`.
        """
        if not 0 < level < 1:
            raise RegmodelError(f"The level of an interval lies between 0 and 1, such as 0.95, not {level!r}.")
        if self.spread is None:
            raise RegmodelError("The fit left no residual degrees of freedom, so it has no intervals. Fit more rows.")
        frame = self.design_matrix(X)
        matrix = frame.to_numpy(dtype=float)
        average = self.spread.total_weight / self.n_rows
        weights = average if sample_weight is None else new_weights(sample_weight, frame.index, X)
        with np.errstate(divide="ignore"):  # a row of weight 0 could lie anywhere
            prediction, half_width = (
                self._combine(matrix),
                self.spread.half_width(matrix, level, weights, self.fit_intercept),
            )
        return pd.DataFrame(
            {"prediction": prediction, "lower": prediction - half_width, "upper": prediction + half_width}, frame.index
        )

    def to_dict(self) -> dict[str, Any]:
        """The model as plain data that `json.dumps` takes. An infinite condition number becomes None."""
        plain = {name: getattr(self, name) for name in _REPORTED}
        plain["coef"] = dict(zip(self.columns, self.coefficients, strict=True))
        plain["term_columns"] = {term.name: term.columns for term in self.recipe}
        plain["confirmation"] = self.confirmation
        leaves = (leaf for term in self.recipe for leaf in term.leaves())
        plain["reference_levels"] = {
            leaf.source: leaf.baseline[0]
            for leaf in leaves
            if isinstance(leaf, Factor) and leaf.baseline[0] not in leaf.levels
        }
        return saved.plain(plain)

    def summary(self) -> str:
        """The model as text: its coefficients, its fit, and what was proven."""
        return model_summary(self.to_dict())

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


_REPORTED = (
    *("terms", "coef", "intercept", "size", "gamma", "rss", "objective", "status", "bound", "gap", "backend"),
    *("max_correlation", "condition_number", "test_r2", "criterion", "criterion_value", "outliers"),
    *("target", "n_rows", "loss", "k", "rank", "r2", "validation_r2", "p_values", "centres"),
    *("rules", "binding", "cuts", "interrupted", "notes", "l2", "fit_intercept", "wording"),
)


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
