"""The stages of a choice. The first is among the terms as given, and each later one offers more in view of the last."""

from collections.abc import Callable
from dataclasses import replace
from functools import partial

from regmodel.backends.choice import choose_backend
from regmodel.deadline import within
from regmodel.parallel import Workers
from regmodel.selection.chooser import Chooser
from regmodel.selection.cross_terms import offer_products
from regmodel.selection.decision import Decision
from regmodel.selection.finding.offer import offer_found_terms
from regmodel.selection.finding.scope import scope_of
from regmodel.selection.proofs import Prover
from regmodel.selection.setup import Setup
from regmodel.solving.budget import search_seconds

#: From a decision to its setup with more terms, or to None if there are none to offer.
Stage = Callable[[Decision], Setup | None]


def later_stages(chooser: Chooser, setup: Setup) -> list[Stage]:
    stages: list[Stage] = []
    scope = scope_of(setup, chooser.finds_terms)
    if any(scope):
        stages.append(partial(offer_found_terms, scope))
    if setup.options.interactions is True:
        stages.append(offer_products)
    return stages


def decide(chooser: Chooser, setup: Setup, workers: Workers) -> Decision:
    """The whole choice on one set of rows. Only that of the last stage is proven."""
    options = setup.options
    _prover(setup, workers, options.prove).expect(setup.problem)
    stages = later_stages(chooser, setup)
    explored = unproven = as_typed = expected_size = None
    timed_out = False
    for done, offer in enumerate(stages):
        searches_left = len(stages) - done + 1
        with within(search_seconds(options.backend) / searches_left):
            explored = explored or chooser.explore(setup, workers, expected_size)
            unproven = unproven or chooser.decide(setup, explored, _prover(setup, workers, "none"))
            richer = offer(unproven)
        if richer is not None:
            as_typed = as_typed or unproven.winner.refit
            expected_size = unproven.winner.refit.solution.size
            timed_out |= unproven.choice.grid.timed_out
            setup, explored, unproven = richer, None, None
    if unproven is not None and options.prove == "none":
        decision = unproven
    else:
        explored = explored or chooser.explore(setup, workers, expected_size)
        decision = chooser.decide(setup, explored, _prover(setup, workers, options.prove))
    if timed_out:
        grid = replace(decision.choice.grid, timed_out=True)
        decision = replace(decision, choice=replace(decision.choice, grid=grid))
    return replace(decision, as_typed=as_typed)


def _prover(setup: Setup, workers: Workers, prove: str) -> Prover:
    options = replace(setup.options, prove=prove)
    return Prover(choose_backend(options.backend, setup.problem, options.solver_options), options, workers)
