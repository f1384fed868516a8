"""A model's evidence: its log Bayes factor, less a penalty for how many models of its size could have been tried."""

from typing import ClassVar

import numpy as np

from regmodel.model.path import Cell, Path
from regmodel.search.local import LocalSearch
from regmodel.selection.finding.scope import scope_of
from regmodel.selection.grid import Grid
from regmodel.selection.objectives import unpenalised_objectives
from regmodel.selection.prior import PRICE_OF_A_LEVEL, Prior
from regmodel.selection.scores import Scores
from regmodel.selection.setup import Setup

# The most evidence that a smaller model may give up; and the number of candidates up to which it may give up none.
_GREATEST_MARGIN, _FEW_CANDIDATES = 3.0, 20


class Evidence(Scores):
    """ln(Bayes factor), less the price that the `prior` puts on the model.

    As a score it is the error exp(-2 evidence / n), which is 1 - R² marked up for the size and for the search.
    """

    column: ClassVar[str] = "evidence"

    def __init__(self, setup: Setup, search: LocalSearch) -> None:
        likelihood = setup.loss.likelihood
        assert likelihood is not None, "only a loss that has one is chosen by evidence"
        self._design = setup.design
        self._likelihood = likelihood
        self._objectives = unpenalised_objectives(setup, search)
        self._anchor = search.quadratic.anchor
        self._outcomes = setup.dependence.outcomes(setup.sample, setup.design.rows)
        mergeable = scope_of(setup, finds_terms=True).merges
        self.prior = Prior(setup.design, setup.constraints.groups, search.space.state, mergeable)
        self._known_errors: dict[bytes, float] = {}

    def as_reported(self, error: np.ndarray) -> np.ndarray:
        """The evidence that errors stand for. Adding 0 turns -0 into 0."""
        return -self._design.n / 2 * np.log(error) + 0.0

    def standard_error(self, cell: Cell) -> None:
        return None

    def worth_showing(self, reported: np.ndarray, chosen: int) -> tuple[float, float]:
        """From well below the two sizes before the chosen one."""
        return reported[max(chosen - 2, 0) : chosen + 1].min() - 30, max(reported.max(), 0) + 8

    def of_fits(self, selections: np.ndarray, objectives: np.ndarray) -> np.ndarray:
        if not self._objectives.are_the_searchs:
            objectives = self._objectives.of(selections)
        return -self.as_reported(self._errors(selections, objectives)).round(6)

    def error_of(self, grid: Grid) -> np.ndarray:
        return self.along(grid.path)

    def along(self, path: Path) -> np.ndarray:
        """The error of each cell of a path. Each selection is scored only once."""
        has_model = path.objective < np.inf
        selections = path.selected[has_model]
        keys = [selected.tobytes() for selected in selections]
        first_place: dict[bytes, int] = {}
        for place, key in enumerate(keys):
            if key not in self._known_errors:
                first_place.setdefault(key, place)
        if first_place:
            places = np.array(list(first_place.values()))
            objectives = path.objective[has_model][places]
            has_l1_term = places >= has_model[0].sum()  # the cells at the L1 weight 0 come first
            needs_refit = has_l1_term | (not self._objectives.are_the_searchs)
            objectives[needs_refit] = self._objectives.of(selections[places[needs_refit]])
            errors = self._errors(selections[places], objectives)
            self._known_errors.update(zip(first_place, errors.tolist(), strict=True))
        error = np.full(path.size.shape, np.inf)
        error[has_model] = [self._known_errors[key] for key in keys]
        return error

    def margin(self, grid: Grid, best: Cell, error: np.ndarray) -> np.ndarray:
        """(t - 2) / 3 of evidence, but at least 0, and at most 2 ln(P / 20) and 3.

        ln C(P, t) asks less of each term than of the one before. Among many candidates, chance alone would then often
        add one last term to a model that has several.
        """
        terms = self.prior.count(grid.path.selected[best][None])[0]
        crowding = np.log(max(self.prior.candidates / _FEW_CANDIDATES, 1))
        evidence = min(max(terms - 2, 0) / 3, 2 * crowding, _GREATEST_MARGIN)
        return np.full(error.shape, error[best] * np.expm1(2 * evidence / self._design.n))

    def _errors(self, selections: np.ndarray, objectives: np.ndarray) -> np.ndarray:
        has_fit = objectives < np.inf
        if self._design.y_is_constant:  # no model explains anything, and 1/2 is the objective of one that does not
            objectives = np.maximum(objectives, 0.5)
        log_bayes_factor = self._log_bayes_factor(selections, np.where(has_fit, objectives, 1))
        evidence = log_bayes_factor - self.prior.price(selections)
        return np.where(has_fit, np.exp(-2 * evidence / self._design.n), np.inf)

    def _log_bayes_factor(self, selections: np.ndarray, objectives: np.ndarray) -> np.ndarray:
        """The columns that come with their term, such as the levels of a whole factor, cost at most 1 each."""

        def at_size(size: np.ndarray) -> np.ndarray:
            return self._likelihood.log_bayes_factor(self._design, objectives, size, self._anchor, self._outcomes)

        size = selections @ self._design.widths
        found = at_size(size)
        further_columns = size - self.prior.own_columns(selections)
        if further_columns.any():
            price_of_a_column = at_size(np.maximum(size - 1, 0)) - found
            found += further_columns * np.maximum(price_of_a_column - PRICE_OF_A_LEVEL, 0)
        return found
