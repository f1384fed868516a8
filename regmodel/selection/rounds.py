"""Rounds of checks, cuts and proofs, until the leading model stands."""

from functools import partial

from regmodel.backends.check import Verdict
from regmodel.deadline import seconds_left, within
from regmodel.errors import InfeasibleError
from regmodel.progress import announce
from regmodel.selection.folds import Validation
from regmodel.selection.grid import Grid
from regmodel.selection.inspection import Inspector
from regmodel.selection.proofs import Prover
from regmodel.selection.pruning import prune_the_leaders
from regmodel.selection.ranking import Choice, choose
from regmodel.selection.setup import Setup
from regmodel.solving.scouting import GIVEN_UP

# Of the time that is left, for searching again after one round of cuts.
_CUT_SHARE = 0.1


def check_and_prove(setup: Setup, grid: Grid, validation: Validation, inspector: Inspector, prover: Prover) -> Choice:
    rounds_left, may_prune = setup.options.max_rounds or 0, bool(setup.options.max_rounds)
    while True:
        grid = prover.quickly(grid, validation.smallest_within(0))
        announce("Checking")
        choice = choose(grid, validation, inspector)
        validation = choice.validation
        # Where tests are costly, pruning takes the place of bans on single sets of terms.
        is_thrifty = inspector.must_economise and choice.leaders
        worth_a_cut = [failure for failure in choice.failures if failure.bans_supersets or not is_thrifty]
        if worth_a_cut and rounds_left and seconds_left():
            with within(seconds_left() * _CUT_SHARE):
                grid = grid.cut(worth_a_cut)
            rounds_left -= 1
        elif inspector.must_economise and may_prune and choice.checks_are_costly:
            grid, may_prune = prune_the_leaders(grid, choice.error, inspector), False
        elif not choice.leaders:
            raise _nothing_passes(setup, choice)
        else:
            grid = prover.fully(grid, choice.leaders[:1], partial(_may_replace_the_winner, inspector, rounds_left))
            if grid is choice.grid and setup.options.prove == "all":
                grid = prover.fully(grid, sorted(grid, key=choice.error.__getitem__))
            if grid is choice.grid:
                return choice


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
