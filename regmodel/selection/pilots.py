"""Quick fits of the plainly useful terms, whose residuals show how the rows depend on one another.

A pilot that takes dependent rows as independent chooses noise, which fits the dependence away. A pilot with no terms
takes the effects of real ones for dependence. So both are tried, and each is chosen again on the rows as its errors
whiten them, until it repeats itself. The one with the best penalised likelihood has the last word.
"""

from collections.abc import Sequence
from dataclasses import replace
from functools import cached_property

import numpy as np
from scipy import special

from regmodel.constraints.expertise import Exclude
from regmodel.design.calendar import Calendar
from regmodel.design.roles import names_in
from regmodel.design.sample import Sample
from regmodel.design.scaling import Design
from regmodel.factory.rules import compile_rules, with_rules
from regmodel.inference.bootstrap import usual_p_values
from regmodel.inference.conditioning import Unit
from regmodel.inference.dependence import Dependence
from regmodel.inference.reml import Learned, are_lagged_targets, learn_errors
from regmodel.model.constraint import Constraint
from regmodel.model.fit import Fit
from regmodel.model.linear_constraints import LinearConstraints
from regmodel.model.loss import Loss
from regmodel.model.quadratic import Quadratic
from regmodel.numerics.term_constraints import FREE, IN, OUT
from regmodel.search.greedy import forward_selection
from regmodel.search.space import search_space

_MOST_ROUNDS = 4
#: The level at which the target must show a trend, or one cycle of a season.
CALENDAR_LEVEL = 0.02
# They are tested on about this many times. What those miss explains under a thousandth of the errors.
_CALENDAR_UNITS = 30_000


def offered_calendar(sample: Sample, rows: np.ndarray, dependence: Dependence) -> list[Calendar]:
    """A time that is a predictor too is its own trend."""
    has_own_trend = dependence.describe(sample).time in sample.term_position
    taken = {*sample.table.names, *sample.term_names}
    offered = dependence.calendar(sample, rows)
    return [term for term in offered if term.name not in taken and not (has_own_trend and term.kind == "trend")]


def with_forced_calendar(sample: Sample, rules: Sequence[Constraint]) -> Sample:
    """A calendar term that a rule names is left to the rules and the evidence, as any term is."""
    calendar = {term.name for term in sample.terms if isinstance(term, Calendar)}
    return replace(sample, calendar=frozenset(calendar - names_in(rules)))


def pilots_with_calendar(
    sample: Sample, rows: np.ndarray, dependence: Dependence, loss: Loss, rules: Sequence[Constraint]
) -> "Pilots":
    """With every calendar term that the rows could show, and on enough of them to tell."""
    many = sample.on_rows(dependence.representative(sample, rows, _CALENDAR_UNITS))
    every = np.arange(len(many.y))
    return Pilots(many.learned_on(every, offered_calendar(sample, rows, dependence)), every, dependence, loss, rules)


class Pilots:
    """The pilots of a sample on some of its rows. Each holds its calendar terms, and what the rules force in."""

    def __init__(
        self, sample: Sample, rows: np.ndarray, dependence: Dependence, loss: Loss, rules: Sequence[Constraint]
    ) -> None:
        self.sample = with_forced_calendar(sample, rules)
        self._rows = rows
        self._some = dependence.representative(sample, rows)
        #: A copy of enough of the rows to learn from.
        self.design = Design(self.sample.on_rows(self._some))
        self._loss = loss
        state = compile_rules(self.design, rules).implied() if rules else None
        state = np.full(len(sample.terms), FREE) if state is None else state
        self._is_out = state == OUT
        is_wanted = np.array([isinstance(term, Calendar) for term in sample.terms], bool)
        # A lagged target and a lasting error explain the same thing, and the user has offered the first.
        is_lag = are_lagged_targets(sample, self._some, np.arange(len(sample.columns)))
        is_wanted[self.design.column_term[is_lag]] = True
        self._forced = (state == IN) | (is_wanted & ~self._is_out)
        self._known: dict[bytes, Learned] = {}

    def best(self, start: Sequence[str] | None = None) -> np.ndarray:
        """The terms of the best pilot: from both ends, or from those named in `start`."""
        starts = [self._forced, self._of_independent_rows]
        if start is not None:
            starts = [self._forced | np.isin(self.sample.term_names, list(start))]
        visited: dict[bytes, np.ndarray] = {}
        for selected in starts:
            for _ in range(_MOST_ROUNDS):
                if selected.tobytes() in visited:
                    break
                visited[selected.tobytes()] = selected
                selected = self._selection(Quadratic(self._whitened(selected)))
        return min(visited.values(), key=self._penalised_deviance)

    def learned(self, selected: np.ndarray) -> Learned:
        return self._learned(self.design.columns_of(selected))

    def fit(self, selected: np.ndarray) -> tuple[Design, Fit]:
        """By generalised least squares, which under a link is of the working response."""
        design, columns = self._whitened(selected), self.design.columns_of(selected)
        return design, Fit(columns, Quadratic(design).lasso(columns, 0.0))

    def residuals(self, selected: np.ndarray) -> np.ndarray:
        """Not whitened, but times the root of each row's weight. Under a link they are Pearson's."""
        design, fit = self.fit(selected)
        sample, rows = design.sample, design.rows
        return np.asarray((sample.y[rows] - fit.predict(design, rows)) * np.sqrt(sample.weights_of(rows)))

    @cached_property
    def working(self) -> Sample:
        """Under a link every pilot has the same working response, so that their likelihoods can be compared."""
        if self.sample.family is None:
            return self.sample
        fit = self._loss.quick_fit(self.design, self.design.columns_of(self._of_independent_rows), 0.0)
        assert fit is not None
        slopes, intercept = fit.in_units(self.design)
        return self.sample.working_at(intercept + self.sample.matrix[:, fit.columns] @ slopes, self._some)

    @cached_property
    def linear(self) -> Sample:
        """The design's rows, with the working response under a link."""
        return self.design.sample if self.sample.family is None else self.working.on_rows(self._some).working

    def calendar_p_values(self, selected: np.ndarray, against_a_walk: bool) -> dict[tuple[str, ...], float]:
        """For the columns of each part of the forced calendar terms, beside a pilot's others that are significant.

        A trend takes up so much of a random walk that its errors seem to decay, and its usual test is then too kind.
        So `against_a_walk`, the likelihood ratio must agree, for which the errors are learned again without the part.
        """
        parts = [
            tuple(part)
            for term in self.sample.terms
            if isinstance(term, Calendar) and term.name in self.sample.calendar
            for part in term.parts()
        ]
        if not parts:
            return {}
        columns = self.design.columns_of(selected)
        narrow = replace(self.working.working.of_columns(columns), whitening=self._learned(columns).errors)
        on_all_rows = Design(narrow, self._rows)
        # On so many rows that some are spared, the errors are known too well for a trend to distort them.
        against_a_walk &= len(self._some) == len(self._rows)
        kept = np.arange(len(columns))
        p_values = {}
        for part in parts:
            own = np.array([narrow.column_position[name] for name in part])
            others = np.setdiff1d(kept, own)
            p_values[part] = _usual_p_value(on_all_rows, own, others)
            if p_values[part] <= CALENDAR_LEVEL and against_a_walk:
                ratio = max(self._learned(columns[others]).deviance - self._learned(columns[kept]).deviance, 0)
                ratio *= 1 - len(kept) / self.design.n
                p_values[part] = max(p_values[part], float(special.chdtrc(len(own), ratio)))
            if p_values[part] > CALENDAR_LEVEL:
                kept = others
        return p_values

    @cached_property
    def _of_independent_rows(self) -> np.ndarray:
        if self.sample.family is None:
            return self._selection(Quadratic(self.design))
        near_a_pilot = self._loss.quadratic(self.design, 0.0, lambda at: self.design.columns_of(self._selection(at)))
        return self._selection(near_a_pilot)

    def _selection(self, quadratic: Quadratic) -> np.ndarray:
        """Forward selection, of at most one column for every three rows."""
        design = quadratic.design
        rules = LinearConstraints(design, ())
        if self._is_out.any():
            rules = with_rules(rules, [Exclude(design.names_of(self._is_out))])
        largest = min(design.n // 3 + int(design.widths @ self._forced), len(design.columns))
        return forward_selection(search_space(rules, quadratic), self._forced, largest, design.n, design.sample.waiting)

    def _whitened(self, selected: np.ndarray) -> Design:
        return Design(replace(self.linear, whitening=self.learned(selected).errors))

    def _learned(self, columns: np.ndarray) -> Learned:
        if columns.tobytes() not in self._known:
            self._known[columns.tobytes()] = learn_errors(self.linear, self.design.rows, columns)
        return self._known[columns.tobytes()]

    def _penalised_deviance(self, selected: np.ndarray) -> float:
        """Each term and each part of the error pays the price of EBIC, and each further column that of AIC."""
        learned = self.learned(selected)
        parts = np.count_nonzero([learned.errors.group, learned.errors.shock, learned.errors.lasting])
        choices = selected.sum() + parts
        further = (self.design.widths - 1) @ selected
        price = np.log(self.design.n) + 2 * np.log(self.design.sample.candidate_columns + 2)
        return float(learned.deviance + price * choices + 2 * further)


def _usual_p_value(design: Design, own: np.ndarray, others: np.ndarray) -> float:
    """It is 1 if the others do the work of these columns already, as a column of months that is forced in does."""
    together = np.union1d(own, others)
    if design.whitener(together).shape[1] == design.whitener(others).shape[1]:
        return 1.0
    return float(usual_p_values(design, together, [Unit((), own)])[0])
