"""The published procedure: one search on two thirds of the rows, and the models that best predict the rest win."""

from dataclasses import replace

import numpy as np

from regmodel.design.sample import Sample
from regmodel.inference.dependence import Dependence, Split
from regmodel.model.path import Cell
from regmodel.options import Options
from regmodel.selection.choosers.by_folds import ByFolds
from regmodel.selection.grid import Grid
from regmodel.selection.inspection import Inspector
from regmodel.selection.ranking import MODELS, Choice, Finalist, Ranking
from regmodel.selection.splitting import TEST_SHARE, split_rows
from regmodel.selection.validation import Predictors, Validation


class HoldoutValidation(Validation):
    """The one fold is searched on the fitting rows themselves, so its scores follow every cut and every proof."""

    def following(self, grid: Grid) -> "HoldoutValidation":
        return replace(self, predictors=[Predictors.of(grid.search, grid.path, grid.largest)])

    def error_of(self, grid: Grid) -> np.ndarray:
        return np.where(grid.path.objective < np.inf, self.error, np.inf)


class ByHoldout(ByFolds):
    scoring = HoldoutValidation
    who_wins = "The highest score that passes the checks wins."

    def split(self, sample: Sample, rows: np.ndarray, dependence: Dependence, options: Options) -> Split:
        """Test rows, and of the others two thirds to fit and one third to score."""
        share = TEST_SHARE if options.test_size == "auto" else options.test_size
        thirds = split_rows(sample, rows, dependence, share, 3, options.random_state)
        fitting, held_out = thirds.folds[-1]
        return Split(fitting, thirds.test, ((fitting, held_out),))

    def choose(self, ranking: Ranking) -> Choice:
        return ranking.least_error(MODELS)

    def runners_up(self, choice: Choice, inspector: Inspector) -> list[Finalist]:
        return [choice.finalist(cell) for cell in choice.leaders[1:]]

    def why_it_lost(self, choice: Choice, cell: Cell) -> str:
        if choice.error[cell] == np.inf:
            return super().why_it_lost(choice, cell)
        return "a lower validation R² than the three models"

    def basis(self, split: Split) -> str:
        _, held_out = split.folds[0]
        return f"a hold-out of {len(held_out):,} rows"
