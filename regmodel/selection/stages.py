"""The stages of a choice. The first is among the terms as given, and each later one offers more in view of the last."""

from collections.abc import Callable, Iterator
from dataclasses import replace
from functools import partial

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
    decisions: list[Decision] = []
    try:
        for decision in _decisions(chooser, setup, workers):
            decisions.append(decision)
    except KeyboardInterrupt:
        # Ctrl-C is the usual way to end a proof, so it must not lose a model that has passed the checks.
        if not decisions or setup.options.prove == "none":
            raise
        decisions[-1] = replace(decisions[-1], interrupted=True)
    first, last = decisions[0], decisions[-1]
    if any(decision.choice.grid.timed_out for decision in decisions[:-1]):
        grid = replace(last.choice.grid, timed_out=True)
        last = replace(last, choice=replace(last.choice, grid=grid))
    return last if last.setup is setup else replace(last, as_typed=first.winner.refit)


def _decisions(chooser: Chooser, setup: Setup, workers: Workers) -> Iterator[Decision]:
    """One without a proof before each stage that has new terms to look at, and then the last one."""
    options = setup.options
    Prover(setup.problem, options, workers).expect()
    stages = later_stages(chooser, setup)
    explored = expected_size = None
    for done, offer in enumerate(stages):
        searches_left = len(stages) - done + 1
        with within(search_seconds(options.backend) / searches_left):
            if explored is None:
                explored = chooser.explore(setup, workers, expected_size)
                unproven = chooser.decide(
                    setup, explored, Prover(setup.problem, replace(options, prove="none"), workers)
                )
                yield unproven
            richer = None if unproven.interrupted else offer(unproven)
        if richer is not None:
            setup, explored, expected_size = richer, None, unproven.winner.refit.solution.size
    if explored is None:
        explored = chooser.explore(setup, workers, expected_size)
    elif options.prove == "none" or unproven.interrupted:
        return
    yield chooser.decide(setup, explored, Prover(setup.problem, options, workers))
