"""The whole choice on one set of rows: the search, the checks, the proof, and any second stage with products."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from regmodel.backends.choice import AUTO, choose_backend
from regmodel.deadline import within
from regmodel.design.aliasing import ready_for
from regmodel.parallel import Workers
from regmodel.selection.cross_terms import all_pairs, with_products
from regmodel.selection.inspection import Inspection, Inspector
from regmodel.selection.proofs import Prover
from regmodel.selection.ranking import Choice, Finalist, leaders_of, runners_up
from regmodel.selection.rounds import check_and_prove
from regmodel.selection.searching import search_grid
from regmodel.selection.setup import Setup, set_up
from regmodel.solving.budget import search_seconds


@dataclass(frozen=True, eq=False)
class Decision:
    """`best_failure` is the model that fitted best among those that failed a check on the way to the winner."""

    setup: Setup
    choice: Choice
    inspector: Inspector
    best_failure: Inspection | None
    interrupted: bool

    @property
    def winner(self) -> Inspection:
        return self.inspector.inspect(leaders_of(self.choice)[0].selected)

    @cached_property
    def finalists(self) -> tuple[Finalist, ...]:
        leaders = leaders_of(self.choice)
        return leaders if self.setup.split.holdout else (*leaders, *runners_up(self.choice, self.inspector))


def decide(setup: Setup, workers: Workers) -> Decision:
    if setup.options.interactions is not True:
        return _one_stage(setup, workers)
    with within(search_seconds(setup.options.backend) / 2):
        first = _one_stage(replace(setup, options=replace(setup.options, prove="none")), workers)
        chosen = np.any([finalist.selected for finalist in first.finalists], axis=0)
    if pairs := all_pairs([setup.sample.terms[term] for term in chosen.nonzero()[0]]):
        sample = ready_for(with_products(setup.sample, pairs, setup.design.rows), setup.split.fitting)
        setup = set_up(sample, setup.dependence, setup.split, setup.loss, setup.options)
    second = _one_stage(setup, workers, first.winner.refit.solution.size)
    grid = replace(second.choice.grid, was_hurried=first.choice.grid.was_hurried or second.choice.grid.was_hurried)
    return replace(second, choice=replace(second.choice, grid=grid))


def _one_stage(setup: Setup, workers: Workers, expected: int | None = None) -> Decision:
    options, inspector = setup.options, Inspector(setup)
    prover = Prover(choose_backend(options.backend, setup.problem, options.solver_options), options, workers)
    with within(search_seconds(options.backend if options.prove != "none" else AUTO)):
        grid, scores = search_grid(setup, workers, expected)
    choice = check_and_prove(setup, grid, scores, inspector, prover)
    return Decision(setup, choice, inspector, inspector.best_failure(), prover.interrupted)
