"""What the procedure asks of a way of choosing. The three ways are in `choosers/`, and nothing asks which it has."""

from abc import ABC, abstractmethod
from collections.abc import Iterator
from typing import ClassVar, NamedTuple

import numpy as np

from regmodel.backends.choice import AUTO
from regmodel.constraints.significance import Significant
from regmodel.deadline import within
from regmodel.design.sample import Sample
from regmodel.inference.dependence import Dependence, Split
from regmodel.model.candidate import Failure
from regmodel.model.loss import Refit
from regmodel.model.path import Cell
from regmodel.options import Options
from regmodel.parallel import Workers
from regmodel.progress import announce
from regmodel.selection.assessment import Assessment
from regmodel.selection.decision import Decision
from regmodel.selection.grid import Grid
from regmodel.selection.inspection import Inspector
from regmodel.selection.proofs import Prover
from regmodel.selection.ranking import Choice, Finalist, Ranking
from regmodel.selection.repair import Repair, nothing_passes
from regmodel.selection.scores import Scores
from regmodel.selection.setup import Setup
from regmodel.selection.splitting import FOLDS, TEST_SHARE, can_spare_test_rows, split_rows
from regmodel.solving.budget import search_seconds


class Account(NamedTuple):
    """What the summary and the report say of a way of choosing. "{measure}" stands for R² or its like."""

    #: Ends "The terms were chosen by ...".
    basis: str
    #: Ends the summary's title.
    title: str
    #: The heading of the chart of scores by size, the title of its axis, the label of its dashed line, and its caption.
    heading: str
    axis: str
    line: str
    caption: str
    #: What was repeated in the folds.
    folds: str
    #: Which rows validation R² is measured on.
    validation: str
    #: Why a runner-up may have no validation R².
    runners_up: str


class Explored(NamedTuple):
    """What a search has found, and the inspector that will check it."""

    grid: Grid
    scores: Scores
    inspector: Inspector


class Chooser(ABC):
    """Splits the rows, searches, chooses, repairs what fails a check, proves, and assesses its choice."""

    #: The check that `alpha` stands for.
    significance: ClassVar[type[Significant]] = Significant
    #: Whether the reported coefficients come from the test rows too.
    refits_on_every_row: bool = True
    #: Whether "auto" lets it find forms and products. Only a choice that each fold repeats whole can afford that.
    finds_terms: ClassVar[bool] = False
    #: Whether its search runs in each fold too. On a wide table each then needs a working set of its own.
    searches_in_folds: ClassVar[bool] = False

    def split(self, sample: Sample, rows: np.ndarray, dependence: Dependence, options: Options) -> Split:
        """Any test rows, and five folds of the others."""
        share = options.test_size
        if share == "auto":
            share = TEST_SHARE if can_spare_test_rows(sample, rows, dependence) else 0.0
        return split_rows(sample, rows, dependence, share, FOLDS, options.random_state)

    @abstractmethod
    def split_again(self, setup: Setup, rows: np.ndarray) -> Split:
        """For choosing again on some of the fitting rows, none of which is then a test row."""

    def time_share(self, options: Options) -> float:
        """The share of the time limit that the choice may take. The rest is for `assess`."""
        return 1.0

    def explore(self, setup: Setup, workers: Workers, expected_size: int | None = None) -> Explored:
        """The search among the setup's terms. `expected_size` is the size that an earlier stage expects."""
        options = setup.options
        with within(search_seconds(AUTO if options.prove == "none" else options.backend)):
            grid, scores = self.search(setup, workers, expected_size)
        return Explored(grid, scores, self.inspector(setup))

    def decide(self, setup: Setup, explored: Explored, prover: Prover) -> Decision:
        """The choice among the models that a search has found, with such proofs as the prover gives."""
        grid, scores, inspector = explored
        latest = None
        try:
            for choice in self._passing_choices(setup, grid, scores, inspector, prover):
                latest = choice
        except KeyboardInterrupt:
            # Once a model has passed the checks, Ctrl-C only ends the proofs.
            if latest is None:
                raise
            prover.interrupted = True
        assert latest is not None
        return Decision(setup, latest, inspector, self.runners_up, inspector.best_failure(), prover.interrupted)

    def _passing_choices(
        self, setup: Setup, grid: Grid, scores: Scores, inspector: Inspector, prover: Prover
    ) -> Iterator[Choice]:
        """Each choice that passes the checks. A proof may find a better model, and so lead to another choice."""
        repair = Repair(setup.options.max_rounds or 0, inspector, prover)
        grid = self.before_ranking(prover.quickly(grid, scores), scores, repair)
        while True:
            announce("Checking")
            scores = scores.following(grid)
            choice = self.choose(Ranking(grid, scores, inspector))
            repaired = self.repair(choice, repair)
            if repaired is not None:
                grid = repaired
                continue
            if not choice.leaders:
                raise nothing_passes(setup, choice)
            yield choice
            grid = self.prove(choice, prover, repair)
            if grid is choice.grid and setup.options.prove == "all":
                grid = prover.fully(grid, sorted(grid, key=choice.error.__getitem__))
            if grid is choice.grid:
                return

    def inspector(self, setup: Setup) -> Inspector:
        return Inspector(setup)

    @abstractmethod
    def search(self, setup: Setup, workers: Workers, expected_size: int | None) -> tuple[Grid, Scores]:
        """A good model for each cell that matters, and what ranks them."""

    def before_ranking(self, grid: Grid, scores: Scores, repair: Repair) -> Grid:
        """A chance to repair the leading models before any of them is checked."""
        return grid

    @abstractmethod
    def choose(self, ranking: Ranking) -> Choice:
        """The winner among the models that pass the checks, if any does."""

    @abstractmethod
    def repair(self, choice: Choice, repair: Repair) -> Grid | None:
        """A grid in which models that failed a check have given way to others, or None if the choice stands."""

    @abstractmethod
    def prove(self, choice: Choice, prover: Prover, repair: Repair) -> Grid:
        """The grid after the proof of the winner's cell, or the very same grid if no proof is due."""

    @abstractmethod
    def runners_up(self, choice: Choice, inspector: Inspector) -> list[Finalist]:
        """Up to two more models that pass the checks."""

    @abstractmethod
    def assess(self, start: Setup, decision: Decision, workers: Workers) -> Assessment | None:
        """How well a decision that was made from `start` predicts rows left out. None if there is no time for it."""

    def runner_up_r2(self, choice: Choice, finalist: Finalist) -> float | None:
        """Its validation R², if it has one of its own."""
        return None

    def failures_to_list(self, decision: Decision, refit: Refit) -> list[Failure]:
        """Those that a finalist, whose fit is `refit`, reports as its cuts."""
        return list(decision.choice.grid.failures)

    @abstractmethod
    def why_it_lost(self, choice: Choice, cell: Cell) -> str:
        """Of a cell whose model is no finalist, and has failed no check."""

    @abstractmethod
    def account(self, setup: Setup) -> Account: ...
