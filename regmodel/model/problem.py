"""One cell's problem, and the exact value of any selection in it."""

from collections.abc import Iterable
from dataclasses import dataclass, replace
from functools import cached_property, partial
from math import comb
from typing import Any, Protocol

import numpy as np

from regmodel.deadline import seconds_left, within
from regmodel.design.scaling import Design
from regmodel.design.subsets import minimal_subset
from regmodel.effort import RULED_REFIT_SHARE
from regmodel.model.candidate import Candidate, Checks, Failure
from regmodel.model.fit import Fit, Penalty
from regmodel.model.linear_constraints import LinearConstraints
from regmodel.model.loss import Loss
from regmodel.model.quadratic import Quadratic
from regmodel.numerics.term_constraints import without_idle
from regmodel.numerics.tolerances import ABSOLUTE_GAP, RANK_TOLERANCE, RELATIVE_GAP, TIE

# A scaled coefficient no larger than this is 0.
_IDLE = 1e-13


@dataclass(frozen=True, eq=False)
class Solution:
    """A selection of terms, and the fit of their columns.

    Attributes
    ----------
    z : ndarray of bool
        For each term, whether it is selected.
    fit : Fit
        The scaled coefficients.
    objective : float
        The fit's, with any charge for size.
    """

    z: np.ndarray
    fit: Fit
    objective: float

    @property
    def columns(self) -> np.ndarray:
        """The positions of the selected terms' columns in the design."""
        return self.fit.columns

    @property
    def size(self) -> int:
        """The number of columns."""
        return len(self.columns)

    def beats(self, other: "Solution") -> bool:
        """Whether the objective is below the other's by more than a tie."""
        return self.objective < other.objective * (1 - TIE) - ABSOLUTE_GAP / 1000


def best_of(first: Solution, others: Iterable[Solution | None]) -> Solution:
    """The solution of least objective. A tie goes to the earlier one, and None is passed over."""
    best = first
    for solution in others:
        if solution is not None and solution.beats(best):
            best = solution
    return best


class TradeOff(Protocol):
    """An objective that rises with the loss and with the size, in a way that no price or factor can give."""

    def objective(self, loss: float, size: int) -> float: ...

    def loss_at(self, objective: float, size: int) -> float:
        """The loss that has this objective at this size."""


@dataclass(frozen=True, eq=False)
class Problem:
    """Minimise factor[size] * (loss + penalty) + price[size], under `constraints`, with size <= k.

    Attributes
    ----------
    constraints : LinearConstraints
        The rules, as lower <= matrix @ x <= upper. x is z, the scaled coefficients, then the rules' own variables.
    k : int
        The most columns in a model.
    gamma, l2 : float
        The penalty is gamma |beta|_1 + l2 / 2 |beta|^2.
    loss : Loss
        What is minimised.
    price, factor : ndarray or None
        These serve the information criteria, and do not fall with size. Only a backend that declares CRITERIA meets a
        `factor`.
    tolerance : float
        The relative gap that a proof must close.
    checker : Checks or None
        The checks, which `failure` asks. Only a backend that declares CHECKS meets one.
    trade_off : TradeOff or None
        It gives the objective in their place. No backend meets one: it is solved as a few problems with prices.
    """

    constraints: LinearConstraints
    k: int
    loss: Loss
    gamma: float = 0.0
    price: np.ndarray | None = None
    factor: np.ndarray | None = None
    tolerance: float = RELATIVE_GAP
    l2: float = 0.0
    checker: Checks | None = None
    trade_off: TradeOff | None = None

    @property
    def design(self) -> Design:
        """The scaled data: `gram` is X'X, `xty` is X'y, and `term_start` gives each term's columns."""
        return self.constraints.design

    @property
    def rows(self) -> LinearConstraints:
        """`constraints`, as a matrix's rows."""
        return self.constraints

    @property
    def penalty(self) -> Penalty:
        """`gamma` and `l2` as one value."""
        return Penalty(self.gamma, self.l2)

    @cached_property
    def quadratic(self) -> Quadratic:
        """1/2 (1 - 2 vector' beta + beta' matrix beta): least squares and the ridge term, or another loss's guide."""
        return self.loss.quadratic(self.design, self.l2)

    def evaluate(self, z: Any, hint: Fit | None = None) -> Solution | None:
        """The best coefficients for a selection of terms. The checks are not asked.

        Parameters
        ----------
        z : array-like
            One 0 or 1 a term.
        hint : Fit, optional
            Coefficients to start from, for a loss that is not convex.

        Returns
        -------
        Solution or None
            None if the selection has more than `k` columns, or breaks a constraint.
        """
        selected = np.asarray(z) > 0.5
        columns = self.design.columns_of(selected)
        if len(columns) > self.k or not self.constraints.allows(selected):
            return None
        solver = partial(self.constraints.side.solve, selected, columns) if self.constraints.side_parts else None
        fit = self.loss.fit(self.design, columns, self.penalty, solver, hint and hint.on(columns))
        return None if fit is None else Solution(selected, fit, self.charge(fit.objective, len(columns)))

    def evaluate_in_time(self, z: np.ndarray, hint: Fit | None = None) -> Solution | None:
        """`evaluate`. Rules with many integers, which could take all the time that is left, get a small share."""
        if not self.constraints.side_parts:
            return self.evaluate(z, hint)
        with within(seconds_left() * RULED_REFIT_SHARE):
            return self.evaluate(z, hint)

    def polish(self, solution: Solution) -> Solution:
        """The same selection, with the most accurate fit that there is time for."""
        if self.loss.is_convex:
            return self.evaluate(solution.z) or solution
        # Any other loss is fitted by a search, which is optional and may end at a worse fit.
        return best_of(solution, [self.evaluate(solution.z)]) if seconds_left() else solution

    def count_selections(self) -> int:
        """About how many selections have no room for another term, rules aside."""
        terms, columns = len(self.design.terms), len(self.design.columns)
        if terms == columns or self.k >= columns:
            return comb(terms, min(self.k, terms))
        # With wide terms, k columns may hold any number of terms up to k. Take the number with the most selections.
        return comb(terms, min(self.k, terms // 2))

    @property
    def charges_for_size(self) -> bool:
        """Whether the objective rises with the size, as that of a criterion does."""
        return not (self.price is None and self.factor is None and self.trade_off is None)

    def loss_at(self, objective: float, size: int) -> float:
        """The loss at which a selection of this size has this objective."""
        if self.trade_off is not None:
            return self.trade_off.loss_at(objective, size)
        objective -= 0.0 if self.price is None else float(self.price[size])
        return objective if self.factor is None else objective / float(self.factor[size])

    def charge(self, loss: float, size: int) -> float:
        """The objective of a selection with this loss and size."""
        if self.trade_off is not None:
            return self.trade_off.objective(loss, size)
        loss = loss if self.factor is None else loss * float(self.factor[size])
        return loss if self.price is None else loss + float(self.price[size])

    def least(self, solution: Solution) -> float:
        """The objective that a selection is certain not to be below."""
        return solution.objective if solution.fit.bound is None else self.charge(solution.fit.bound, solution.size)

    def idle(self, solution: Solution) -> np.ndarray:
        """The selected terms whose coefficients are all 0."""
        idle = solution.z.copy()
        idle[self.design.column_term[solution.columns[np.abs(solution.fit.beta) > _IDLE]]] = False
        return idle

    def unpadded(self, solution: Solution) -> Solution:
        """The solution less the idle terms that no rule needs. If it then meets a cut, it had only evaded it."""
        idle = self.idle(solution)
        if not idle.any():
            return solution
        relaxed = replace(self, constraints=self.constraints.needs)
        attempts = [idle]
        if self.constraints.side_parts:  # a side row may need any one of the terms, so each is also tried alone
            attempts += [np.arange(len(idle)) == term for term in idle.nonzero()[0][::-1]]
        for leaving in attempts:
            z = without_idle(relaxed.constraints.selection, solution.z, leaving)
            if (z != solution.z).any():
                smaller = relaxed.evaluate(z, solution.fit)
                if smaller is not None and not solution.beats(smaller):
                    solution = smaller
        return solution

    def dependent_terms(self, solution: Solution) -> tuple[str, ...]:
        """A term that the others make redundant and no rule needs, with the fewest of those others; or nothing."""
        design = self.design

        def rank(terms: list[int]) -> int:
            if not terms:
                return 0
            columns = np.isin(design.column_term, terms).nonzero()[0]
            triangle = Quadratic(design, self.l2).triangle(columns)[:, :-1]
            return int(np.linalg.matrix_rank(triangle, tol=RANK_TOLERANCE))

        def spans(term: int, others: list[int]) -> bool:
            return rank(others) == rank([*others, term])

        terms = solution.z.nonzero()[0].tolist()
        if rank(terms) == solution.size:
            return ()
        for term in reversed(terms):
            others = [other for other in terms if other != term]
            if rank(others) == rank(terms) and self.evaluate(solution.z & (np.arange(len(solution.z)) != term)):
                needed = minimal_subset(others, partial(spans, term))
                return tuple(design.terms[position].name for position in sorted([*needed, term]))
        return ()

    def failure(self, solution: Solution) -> Failure | None:
        """Why a solution fails a check, if it does."""
        if self.checker is None:
            return None
        return self.checker.ban_on(solution.z) or self.checker.failure(Candidate(self, solution, self.checker))

    def settle(self, z: np.ndarray, hint: Fit | None = None) -> Solution | None:
        """`evaluate`, and then drop the idle terms. None also if what is left is banned, or fails a check."""
        solution = self.evaluate(z, hint)
        if solution is None:
            return None
        smaller = self.unpadded(solution)
        if smaller is not solution and not self.constraints.allows(smaller.z):
            return None
        return None if self.failure(smaller) else smaller

    def is_closed(self, objective: float, bound: float | None) -> bool:
        """Whether `bound` is near enough to `objective` to prove it optimal."""
        return bound is not None and objective - bound <= self.tolerance * objective + ABSOLUTE_GAP
