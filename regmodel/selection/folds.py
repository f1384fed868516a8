"""The search in each fold of a cross-validation, which can go on to larger sizes from where it stopped."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property, partial

import numpy as np

from regmodel.constraints.expertise import Exclude
from regmodel.deadline import seconds_left, within
from regmodel.factory.rules import with_rules
from regmodel.model.path import Path
from regmodel.parallel import Workers
from regmodel.progress import counted
from regmodel.search.checked import search_for
from regmodel.search.local import LocalSearch
from regmodel.selection.searching import sizes_title
from regmodel.selection.setup import Setup, on_fewer_rows
from regmodel.selection.validation import Predictors, Validation


@dataclass(eq=False)
class FoldSearch:
    setup: Setup
    train: np.ndarray

    @cached_property
    def _search_and_base(self) -> tuple[LocalSearch, np.ndarray]:
        setup, design = self.setup, self.setup.design
        if len(self.train) < design.n:
            design = setup.design_on(self.train, relearn=setup.options.missing == "impute")
        constraints, base = on_fewer_rows(setup, design)
        reserve = design.sample.table.reserve
        if reserve is not None:
            constraints = with_rules(constraints, [Exclude(reserve.drawn_by_others(self.train))])
        # A cell is scored even where nothing passes the checks in this fold.
        return search_for(replace(setup.problem, constraints=constraints), keep_failures=True), base

    def extend(
        self, gammas: np.ndarray, top: int, focus: int | None, earlier: Path | None, seconds: float
    ) -> Predictors:
        with within(seconds):
            search, base = self._search_and_base
            path = search.path(gammas, top, base, earlier, focus=focus, largest=self.setup.problem.k)
        return Predictors.of(search, path, self.setup.problem)


def search_in_folds(
    setup: Setup, gammas: np.ndarray, workers: Workers, scoring: type[Validation]
) -> Callable[[int, int | None, Validation | None], Validation]:
    """A function that searches the folds up to a size, or near a focus, going on from an earlier result."""
    trusted = setup.loss.trimming.trusted
    folds = [FoldSearch(setup, trusted(train)) for train, _ in setup.split.folds]
    held_out = [trusted(rows) for _, rows in setup.split.folds]

    def search(top: int, focus: int | None, earlier: Validation | None) -> Validation:
        paths = [found.path for found in earlier.predictors] if earlier else [None] * len(folds)
        seconds = seconds_left() / len(folds)
        if focus is None:  # another round is to come
            seconds /= 2
        tasks = [
            partial(fold.extend, gammas, top, focus, path, seconds) for fold, path in zip(folds, paths, strict=True)
        ]
        predictors = list(counted(sizes_title(top, focus), workers.run(tasks), len(tasks)))
        return scoring(setup.design, setup.loss, setup.dependence, held_out, predictors, focus)

    return search
