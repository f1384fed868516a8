"""Cross-validation: each fold is searched, and the smallest cell within a standard error of the best wins."""

from dataclasses import dataclass, replace
from typing import ClassVar

import numpy as np

from regmodel.backends.check import Verdict
from regmodel.deadline import seconds_left, within
from regmodel.effort import FOLD_SEARCH_SHARE
from regmodel.inference.dependence import Split
from regmodel.model.path import Cell
from regmodel.parallel import Workers
from regmodel.progress import announce
from regmodel.selection.assessment import Assessment
from regmodel.selection.chooser import Account, Chooser
from regmodel.selection.decision import Decision
from regmodel.selection.folds import search_in_folds
from regmodel.selection.grid import Grid
from regmodel.selection.inspection import Inspector
from regmodel.selection.proofs import Prover
from regmodel.selection.pruning import prune_each_leader
from regmodel.selection.ranking import Choice, Finalist, Ranking
from regmodel.selection.repair import Repair
from regmodel.selection.runners_up import best_alternatives
from regmodel.selection.scores import Scores
from regmodel.selection.searching import L1_WEIGHTS, Survey, l1_weights, new_grid, search_of, up_the_sizes
from regmodel.selection.setup import Setup
from regmodel.selection.validation import Validation
from regmodel.solving.scouting import GIVEN_UP


@dataclass
class ByFolds(Chooser):
    refits_on_every_row: bool
    searches_in_folds: ClassVar[bool] = True
    scoring: ClassVar[type[Validation]] = Validation
    who_wins: ClassVar[str] = "The smallest model that passes the checks, and whose band reaches the dashed line, wins."

    def split_again(self, setup: Setup, rows: np.ndarray) -> Split:
        return self.split(setup.sample, rows, setup.dependence, replace(setup.options, test_size=0))

    def search(self, setup: Setup, workers: Workers, expected_size: int | None) -> tuple[Grid, Scores]:
        """The folds settle which sizes matter, and the fitting rows are then searched as far."""
        search = search_of(setup)
        n_gammas = setup.options.n_gammas
        gammas = l1_weights(search, L1_WEIGHTS if n_gammas == "auto" else n_gammas or 1)
        with within(seconds_left() * FOLD_SEARCH_SHARE):
            validation = up_the_sizes(setup, search, search_in_folds(setup, gammas, workers, self.scoring), _survey)
        announce("Searching the fitting rows")
        top = int(validation.limits[-1])
        path = search.path(gammas, top, setup.base, largest=setup.problem.k)
        if validation.focus is not None:
            path = search.path(gammas, top, setup.base, path, focus=validation.focus)
        return new_grid(setup, search, path, gammas), validation

    def choose(self, ranking: Ranking) -> Choice:
        return ranking.smallest_within_margin(ties=ranking.by_size)

    def repair(self, choice: Choice, repair: Repair) -> Grid | None:
        # The folds have scored a cell and never its pruned model, so pruning waits until cuts have cost too much.
        if repair.inspector.is_over_budget and repair.rounds:
            return repair.by_pruning(choice, prune_each_leader)
        return repair.by_cuts(choice, choice.failures)

    def prove(self, choice: Choice, prover: Prover, repair: Repair) -> Grid:
        def may_replace_the_winner(verdict: Verdict) -> bool:
            """A better fit that fails a check is of use only if a cut, or the next cell's proof, can follow."""
            is_out_of_reach = not repair.rounds_left and GIVEN_UP in verdict.notes
            if repair.inspector.is_over_budget or is_out_of_reach:
                return repair.inspector.failure(verdict.solution.z) is None
            return True

        return prover.fully(choice.grid, [choice.winner], may_replace_the_winner)

    def runners_up(self, choice: Choice, inspector: Inspector) -> list[Finalist]:
        return best_alternatives(choice, inspector, skip_weak_terms=False)

    def assess(self, start: Setup, decision: Decision, workers: Workers) -> Assessment:
        """What the folds found in making the choice. They have not repeated any stage that offered more terms."""
        choice, validation = decision.choice, decision.choice.scores
        assert isinstance(validation, Validation)
        return Assessment(
            r2=1 - float(choice.error[choice.winner]),
            fold_terms=validation.terms_by_fold(choice.winner),
            unseen=validation.unseen(choice.winner),
            is_optimistic=decision.setup is not start,
        )

    def runner_up_r2(self, choice: Choice, finalist: Finalist) -> float | None:
        return None if finalist.is_swap else 1 - float(choice.error[finalist.cell])

    def why_it_lost(self, choice: Choice, cell: Cell) -> str:
        if choice.error[cell] == np.inf:
            return "not scored, since a fold has no model there"
        if not choice.is_within_margin(cell):
            return "more than one standard error worse than the best"
        sizes = choice.grid.path.size
        why = "larger than the winner" if sizes[cell] > sizes[choice.winner] else "at a larger gamma or k"
        return f"within one standard error of the best, but {why}"

    def basis(self, split: Split) -> str:
        return f"{len(split.folds)}-fold cross-validation"

    def account(self, setup: Setup) -> Account:
        return Account(
            basis=self.basis(setup.split),
            title=f" by {self.basis(setup.split)}",
            heading="Validation by size",
            axis="Validation {measure}",
            line="Best that passes",
            caption=(
                "How well each size predicts rows left out of its fit. The band is one standard error of the "
                f"difference from the best model, so it closes there. {self.who_wins}"
            ),
            folds=(
                f"The search was repeated on {len(setup.split.folds)} overlapping parts of the fitting rows, "
                "at model 1's size limit and L1 weight."
            ),
            validation="on the rows that chose the model",
            runners_up="A runner-up that swaps a term of model 1 has no validation {measure} of its own.",
        )


def _survey(validation: Validation) -> Survey:
    best_size = validation.smallest_within(0)
    if all(fold.path.is_polished for fold in validation.predictors):
        return Survey(best_size, best_size, is_polished=True)
    return Survey(best_size, validation.smallest_within(1), is_polished=False)
