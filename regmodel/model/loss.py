"""The interface of a loss."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from typing import TYPE_CHECKING, Any, ClassVar, NamedTuple

import numpy as np
import pyomo.core as pyo

from regmodel.design.scaling import Design
from regmodel.families.family import Family
from regmodel.inference.bootstrap import Bootstrap, Test
from regmodel.inference.conditioning import Unit
from regmodel.model.fit import NO_PENALTY, ConstrainedSolver, Fit, Penalty
from regmodel.model.likelihood import Likelihood
from regmodel.model.loss_variables import CoefficientBounds, LossVariables
from regmodel.model.quadratic import Quadratic
from regmodel.model.reporting import Reporting
from regmodel.model.trimming import Trimming

if TYPE_CHECKING:
    from regmodel.model.problem import Problem, Solution

# A quick greedy pass. It takes a quadratic, and returns the columns that are clearly useful under it.
Pilot = Callable[[Quadratic], np.ndarray]


class Refit(NamedTuple):
    """The fit of a selection as it is checked and reported, which `Loss.refit` returns.

    Attributes
    ----------
    problem : Problem
        The problem that this fit solves. It may have other rows or another loss than the one that was searched.
    solution : Solution
        The selection and its coefficients.
    outliers : ndarray of bool
        For each row of the sample, whether the fit flags it.
    """

    problem: "Problem"
    solution: "Solution"
    outliers: np.ndarray


class Loss(ABC):
    """What a model minimises. For a convex mean over the rows, subclass `RowLoss`, and for a deviance `Family`.

    Those need far less. A subclass sets `name`, and implements `fit`, `score`, `build`, `enclose` and `gamma_max`. The
    other methods have defaults, and so have the parts `likelihood`, `trimming` and `reporting`.

    All coefficients here are scaled: they are those of the design's X and y, whose columns have a norm of 1.

    Attributes
    ----------
    name : str
        What options, models and messages call the loss.
    title : str, default=""
        Its name in words, for summaries. They use `name` if this is empty.
    is_convex : bool, default=True
        Whether `fit` finds the minimum for certain.
    scale_power : float, default=1.0
        A solver's objective is magnified, to keep it well above the solver's tolerances. The coefficients' variables
        are magnified by this power of the same factor: 1 suits a loss that is linear in them, and 0.5 a quadratic one.
    is_quadratic : bool, default=False
        Whether the loss is least squares, so that `quadratic` is exact. A plugin must not set it.
    """

    name: ClassVar[str]
    title: ClassVar[str] = ""
    is_convex: ClassVar[bool] = True
    scale_power: ClassVar[float] = 1.0
    is_quadratic: ClassVar[bool] = False

    @property
    def family(self) -> Family | None:
        """That of a generalised linear model. regmodel makes such a loss from a `Family`; any other has None."""
        return None

    @property
    def likelihood(self) -> Likelihood | None:
        """The part that compares models of different sizes. By default there is none, and a fit cross-validates."""
        return None

    @property
    def trimming(self) -> Trimming:
        """The part that sets outlying rows aside. By default it trusts every row."""
        return Trimming()

    @property
    def reporting(self) -> Reporting:
        """The part that measures and describes a fit, for summaries and reports."""
        return Reporting(self)

    def on_whitened_rows(self) -> "Loss | None":
        """The loss to minimise where the errors covary and the rows are whitened. By default they cannot be."""
        return None

    @abstractmethod
    def fit(
        self,
        design: Design,
        columns: np.ndarray,
        penalty: Penalty = NO_PENALTY,
        solver: ConstrainedSolver | None = None,
        hint: Fit | None = None,
    ) -> Fit | None:
        """Minimise the loss plus the penalty on some columns.

        Parameters
        ----------
        design : Design
            The rows being fitted.
        columns : ndarray of int
            The sorted positions of the columns in the design. There may be none.
        penalty : Penalty, optional
            The weights of the L1 and the ridge term. By default both are 0.
        solver : callable, optional
            It is given if there are rules on coefficients, and `solver(free, program)` then solves the fit under them.
            `free` is the solution without the rules, or None if that is not known. `program()` returns the fit as a
            `Program` whose first variables are the coefficients. The result is that program's solution under the
            rules, or None if there is none.
        hint : Fit, optional
            Coefficients of these columns to start from.

        Returns
        -------
        Fit or None
            None if the rules allow no coefficients.
        """

    @abstractmethod
    def score(self, y: np.ndarray, prediction: np.ndarray) -> np.ndarray:
        """Each row's loss.

        Parameters
        ----------
        y, prediction : ndarray
            One value for each row, both in standard deviations of y.
        """

    @abstractmethod
    def build(self, block: pyo.Block, v: LossVariables) -> Any:
        """Write the loss in Pyomo, for a backend to prove.

        Parameters
        ----------
        block : pyomo.Block
            A fresh block, for the loss's own variables and constraints. If the intercept is one of those variables,
            set `block.level` to an expression for the fitted value at the columns' means, in the data's units.
        v : LossVariables
            The design, and the coefficients' variables: beta = v.box.centre + v.steps / v.scale.

        Returns
        -------
        Pyomo expression
            The loss, without the L1 and the ridge term. Only least squares writes its ridge term itself.
        """

    @abstractmethod
    def enclose(self, problem: "Problem", columns: np.ndarray, ceiling: float, start: Fit) -> CoefficientBounds:
        """Proven bounds on the coefficients of `columns`, when all others are 0.

        Parameters
        ----------
        problem : Problem
            It gives the design and the penalty.
        columns : ndarray of int
            The sorted positions of the columns that may enter.
        ceiling : float
            The bounds must hold for every fit whose loss plus penalty is at most this.
        start : Fit
            A good fit of these columns.

        Returns
        -------
        CoefficientBounds
            With an infinite side wherever nothing can be proven.
        """

    @abstractmethod
    def gamma_max(self, design: Design) -> float:
        """The least L1 weight at which every coefficient is 0.

        Parameters
        ----------
        design : Design
            The rows being fitted.
        """

    def quadratic(self, design: Design, l2: float = 0.0, pilot: Pilot | None = None) -> Quadratic:
        """The quadratic that the local search minimises in place of the loss. By default it is least squares.

        Parameters
        ----------
        design : Design
            The rows being fitted.
        l2 : float, default=0.0
            The weight of the ridge term. The default leaves it out, since its scale is that of the loss.
        pilot : callable, optional
            `pilot(quadratic)` returns the columns that are clearly useful under a quadratic. A loss can fit those,
            and return a quadratic that approximates it near that fit.
        """
        return Quadratic(design)

    def quick_fit(self, design: Design, columns: np.ndarray, l2: float, hint: Fit | None = None) -> Fit | None:
        """A fast and nearly exact fit, without rules or an L1 term, by which the search's models are compared.

        Parameters
        ----------
        design : Design
            The rows being fitted.
        columns : ndarray of int
            The sorted positions of the columns in the design.
        l2 : float
            The weight of the ridge term.
        hint : Fit, optional
            Coefficients to start from.

        Returns
        -------
        Fit or None
            None, the default, says that the coefficients which minimise `quadratic` predict well enough.
        """
        return None

    def bound(self, design: Design, columns: np.ndarray, penalty: Penalty = NO_PENALTY, quickly: bool = False) -> float:
        """A lower bound on the objective of every model that is made of some of these columns.

        By default it is the objective of the fit of them all, or 0 if the loss is not convex.

        Parameters
        ----------
        design : Design
            The rows being fitted.
        columns : ndarray of int
            The sorted positions of the columns in the design.
        penalty : Penalty, optional
            The weights of the L1 and the ridge term.
        quickly : bool, default=False
            Whether an estimate will do, because no proof rests on it.
        """
        fit = self.fit(design, columns, penalty) if self.is_convex else None
        return 0.0 if fit is None else fit.objective

    def floor(self, problem: "Problem") -> float:
        """A lower bound on a problem's optimum that takes no search. By default it is 0.

        Parameters
        ----------
        problem : Problem
            What is to be solved.
        """
        return 0.0

    def require(self, design: Design) -> None:  # noqa: B027
        """Raise a RegmodelError if the loss cannot be used on these rows. By default any rows will do.

        Parameters
        ----------
        design : Design
            The rows being fitted.
        """

    def why_intractable(self, problem: "Problem") -> str:
        """A sentence for the user if a proof is out of reach, and otherwise "". A named backend tries all the same.

        Parameters
        ----------
        problem : Problem
            What is to be proven.
        """
        return ""

    def refit(self, problem: "Problem", selected: np.ndarray) -> Refit:
        """Fit a selection as it is to be checked and reported. By default that is by `fit`, with no row flagged.

        Parameters
        ----------
        problem : Problem
            It has no L1 term.
        selected : ndarray of bool
            For each term, whether it is in the model. The selection obeys the rules.
        """
        solution = problem.evaluate_in_time(selected)
        assert solution is not None, "a candidate obeys the rules"
        return Refit(problem, solution, np.zeros(len(problem.design.sample.y), bool))

    def tests(self, design: Design, fit: Fit, units: Sequence[Unit], bootstrap: Bootstrap) -> list[Test]:
        """Test the significance of a model's terms. By default the tests are those of least squares on its columns.

        Parameters
        ----------
        design : Design
            The rows being fitted.
        fit : Fit
            The model's fit, without a penalty.
        units : sequence of Unit
            What to test. Each is a term, or a group of terms that is tested jointly.
        bootstrap : Bootstrap
            The kind of bootstrap, its level and seed, and how the rows depend on one another.

        Returns
        -------
        list of Test
            One for each unit.
        """
        least_squares = Quadratic(design).lasso(fit.columns, 0.0)
        return bootstrap.tests(design, fit.columns, least_squares, units)

    def row_losses(self, design: Design, rows: np.ndarray, prediction: np.ndarray) -> np.ndarray:
        """The `score` of some rows, times their weights, in a unit in which the folds of a fit can be added up.

        Parameters
        ----------
        design : Design
            The rows that were fitted, which set the scale of y.
        rows : ndarray of int
            The positions in the sample of the rows to score. They need not be the design's.
        prediction : ndarray
            What `Fit.predict` gives for those rows.
        """
        sample = design.sample
        losses = self.score(design.standardised(sample.y[rows]), design.standardised(prediction))
        return losses * (design.y_sd**2 * sample.weights_of(rows))

    def unit(self, design: Design) -> float:
        """What a scaled objective is multiplied by when it is reported or exported. By default it stays as it is.

        Parameters
        ----------
        design : Design
            The rows being fitted.
        """
        return 1.0

    def constant(self, design: Design) -> float:
        """What `Fit.predict` gives for the model with no terms, which is the baseline of R².

        Parameters
        ----------
        design : Design
            The rows being fitted.
        """
        fit = self.fit(design, np.empty(0, np.int64))
        assert fit is not None, "only a rule can leave a fit without coefficients"
        _, intercept = fit.in_units(design)
        return intercept
