"""Rounds of checks, cuts and proofs, until the leading model stands."""

from collections.abc import Iterator
from functools import partial

import numpy as np

from regmodel.backends.check import Verdict
from regmodel.deadline import seconds_left, within
from regmodel.errors import InfeasibleError
from regmodel.factory.checks import Failure
from regmodel.progress import announce
from regmodel.selection.grid import Grid
from regmodel.selection.inspection import Inspector
from regmodel.selection.proofs import Prover
from regmodel.selection.pruning import prune_the_leaders
from regmodel.selection.ranking import Choice, choose
from regmodel.selection.scores import Scores
from regmodel.selection.setup import Setup
from regmodel.solving.scouting import GIVEN_UP

# Of the time that is left, for searching again after one round of cuts.
_CUT_SHARE = 0.1


def check_and_prove(setup: Setup, grid: Grid, scores: Scores, inspector: Inspector, prover: Prover) -> Choice:
    """Once a model has passed the checks, Ctrl-C loses nothing, even if it comes between two proofs."""
    latest = None
    try:
        for choice in _passing_choices(setup, grid, scores, inspector, prover):
            latest = choice
    except KeyboardInterrupt:
        if latest is None:
            raise
        prover.interrupted = True
    assert latest is not None
    return latest


def _passing_choices(
    setup: Setup, grid: Grid, scores: Scores, inspector: Inspector, prover: Prover
) -> Iterator[Choice]:
    """The choice before each proof. The last one stands."""
    rounds_left = setup.options.max_rounds or 0
    may_prune = scores.are_of_selections or bool(rounds_left)
    grid = prover.quickly(grid, scores)
    if scores.are_of_selections and inspector.screen(_leading(grid, scores)):
        grid, may_prune = prune_the_leaders(grid, scores, inspector), False
    while True:
        announce("Checking")
        choice = choose(grid, scores, inspector, setup.split.holdout)
        scores = choice.scores
        # A pruned model loses nothing by a score of its own. One scored by its cell does, and is the last resort.
        prunes = scores.are_of_selections or inspector.must_economise
        worth_a_cut = [
            failure for failure in choice.failures if not (prunes and choice.leaders and _is_prunable(failure))
        ]
        if worth_a_cut and rounds_left and seconds_left():
            with within(seconds_left() * _CUT_SHARE):
                grid = grid.cut(worth_a_cut)
            grid = prover.quickly(grid, scores)
            rounds_left -= 1
        elif prunes and may_prune and choice.checks_are_costly:
            grid, may_prune = prune_the_leaders(grid, scores, inspector), False
        elif not choice.leaders:
            raise _nothing_passes(setup, choice)
        else:
            yield choice
            if (grid := _proven(setup, choice, inspector, prover, rounds_left)) is choice.grid:
                return


def _leading(grid: Grid, scores: Scores) -> np.ndarray:
    error = scores.error_of(grid)
    return np.asarray(grid.path.selected[np.unravel_index(error.argmin(), error.shape)])


def _is_prunable(failure: Failure) -> bool:
    return bool(failure.suspects) and not failure.bans_supersets


def _proven(setup: Setup, choice: Choice, inspector: Inspector, prover: Prover, rounds_left: int) -> Grid:
    """The grid after the next proof that is due, or the very same one if none is."""
    winner = choice.leaders[0]
    if choice.scores.are_of_selections:
        grid = prover.among_passing(choice.grid, winner, inspector)
    else:
        grid = prover.fully(choice.grid, [winner], partial(_may_replace_the_winner, inspector, rounds_left))
    if grid is choice.grid and setup.options.prove == "all":
        return prover.fully(grid, sorted(grid, key=choice.error.__getitem__))
    return grid


def _may_replace_the_winner(inspector: Inspector, rounds_left: int, verdict: Verdict) -> bool:
    """With no cut to follow, a better fit that fails a check only loses the winner, and starts another proof."""
    is_last = inspector.must_economise or (not rounds_left and GIVEN_UP in verdict.notes)
    return not is_last or inspector.failure(verdict.solution.z) is None


def _nothing_passes(setup: Setup, choice: Choice) -> InfeasibleError:
    last = choice.grid.search.last_failure
    failures = [*choice.grid.failures, *choice.failures, *filter(None, [last])]
    reasons = list(dict.fromkeys(failure.reason for failure in failures))
    limits = " or ".join(dict.fromkeys(setup.how_to_set(failure.rule) for failure in failures))
    return InfeasibleError(
        "The rules forbid the intercept-only model, and no model that they allow passes the checks: "
        f"{'; '.join(reasons[:3])}. Relax the rules, or {limits or 'give more rows'}.",
        {id(failure.rule): failure.rule for failure in failures}.values(),
        dict.fromkeys(name for failure in failures for cut in failure.cuts for name in cut.terms),
    )
