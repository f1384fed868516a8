"""The default: the smallest model with about the most evidence wins. The folds have no say, and validate the choice."""

import numpy as np

from regmodel.backends.choice import AUTO
from regmodel.constraints.significance import SignificantAfterSearch
from regmodel.effort import DECISION_SHARE, DECISION_SHARE_WITH_A_NAMED_SOLVER
from regmodel.inference.dependence import Split
from regmodel.model.candidate import Failure
from regmodel.model.loss import Refit
from regmodel.model.path import Cell, Path
from regmodel.options import Options
from regmodel.parallel import Workers
from regmodel.progress import announce
from regmodel.selection.assessment import Assessment
from regmodel.selection.chooser import Account, Chooser
from regmodel.selection.decision import Decision
from regmodel.selection.evidence import Evidence
from regmodel.selection.grid import Grid
from regmodel.selection.inspection import Inspector, ScreeningInspector
from regmodel.selection.proofs import Prover
from regmodel.selection.pruning import prune_and_improve
from regmodel.selection.ranking import Choice, Finalist, Ranking
from regmodel.selection.repair import Repair
from regmodel.selection.reruns import in_folds
from regmodel.selection.runners_up import best_alternatives
from regmodel.selection.scores import Scores
from regmodel.selection.searching import Survey, l1_weights, new_grid, search_of, sizes_title, up_the_sizes
from regmodel.selection.setup import Setup


class ByEvidence(Chooser):
    significance = SignificantAfterSearch
    finds_terms = True

    def split_again(self, setup: Setup, rows: np.ndarray) -> Split:
        return Split(rows, rows[:0], ())

    def time_share(self, options: Options) -> float:
        return DECISION_SHARE if options.backend == AUTO else DECISION_SHARE_WITH_A_NAMED_SOLVER

    def inspector(self, setup: Setup) -> Inspector:
        return ScreeningInspector(setup)

    def search(self, setup: Setup, workers: Workers, expected_size: int | None) -> tuple[Grid, Scores]:
        search = search_of(setup)
        # Evidence judges a set of terms by its unpenalised fit, and the L1 weight 0 finds the best of those already.
        n_gammas = setup.options.n_gammas
        gammas = l1_weights(search, 1 if n_gammas == "auto" or n_gammas is None else n_gammas)
        evidence = Evidence(setup, search)

        def extend(top: int, focus: int | None, earlier: Path | None) -> Path:
            announce(sizes_title(top, focus))
            return search.path(gammas, top, setup.base, earlier, focus=focus, largest=setup.problem.k)

        def survey(path: Path) -> Survey:
            best_size = int(path.limits[evidence.along(path).min(axis=0).argmin()])
            return Survey(best_size, best_size, path.is_polished)

        path = up_the_sizes(setup, search, extend, survey, expected_size)
        return new_grid(setup, search, path, gammas), evidence

    def before_ranking(self, grid: Grid, scores: Scores, repair: Repair) -> Grid:
        """A large leader in which the screen finds weak terms is pruned at once, which saves its costly test."""
        error = scores.error_of(grid)
        leader = grid.path.selected[np.unravel_index(error.argmin(), error.shape)]
        return repair.prune(grid, scores, prune_and_improve) if repair.inspector.screen(leader) else grid

    def choose(self, ranking: Ranking) -> Choice:
        return ranking.smallest_within_margin(ties=ranking.by_error)

    def repair(self, choice: Choice, repair: Repair) -> Grid | None:
        return repair.by_pruning(choice, prune_and_improve)

    def prove(self, choice: Choice, prover: Prover, repair: Repair) -> Grid:
        return prover.among_passing(choice.grid, choice.winner, repair.inspector)

    def runners_up(self, choice: Choice, inspector: Inspector) -> list[Finalist]:
        # Evidence ranks the winner's extensions high, and those that share a weak term would all fail alike.
        return best_alternatives(choice, inspector, skip_weak_terms=True)

    def assess(self, start: Setup, decision: Decision, workers: Workers) -> Assessment | None:
        return None if decision.interrupted or decision.needs_every_row else in_folds(self, start, workers)

    def failures_to_list(self, decision: Decision, refit: Refit) -> list[Failure]:
        """Pruning leaves no cut on the grid, so the better models that failed are listed too."""
        cut = super().failures_to_list(decision, refit)
        return [*cut, *decision.choice.failures, *decision.inspector.failures_better_than(refit)]

    def why_it_lost(self, choice: Choice, cell: Cell) -> str:
        if choice.error[cell] < choice.error[choice.best]:
            return "not checked, since it is like a model that failed"
        if choice.is_within_margin(cell):
            return "about as much evidence as the best, but no smaller than the winner"
        return "less evidence than the best"

    def account(self, setup: Setup) -> Account:
        left_out = "on the rows up to a later time" if setup.split.looks_ahead else "without a part of the fitting rows"
        return Account(
            basis="their evidence",
            title="",
            heading="Evidence by size",
            axis="Evidence",
            line="Good enough",
            caption=(
                "Evidence is the log of the odds that the data give a model against the one with no terms, allowing "
                "for how many models could have been tried. A difference of 3 is 20 to 1. The smallest model that "
                "passes the checks and reaches the dashed line wins."
            ),
            folds=f"The whole choice was made again {len(setup.split.folds)} times, each time {left_out}.",
            validation="of models chosen this way, on rows that each never saw",
            runners_up="Validation {measure} measures the whole way of choosing, and so stands under model 1 alone.",
        )
