"""The choice on a wide table: it is made on a working set, which grows until no other column could improve the winner.

The choosers know nothing of this. Whatever rows a choice is scored on have had no say in its working set: the test rows
are never screened, and each fold starts from nothing and screens its own rows.
"""

from collections.abc import Callable
from dataclasses import replace

from regmodel.backends.base import SolveOptions
from regmodel.backends.bnb.backend import BranchAndBound
from regmodel.backends.choice import AUTO
from regmodel.deadline import seconds_left, within
from regmodel.design.drawing import drawing, holding
from regmodel.design.frames import as_frame
from regmodel.design.given import Given
from regmodel.design.sample import MAX_COLUMNS, Sample
from regmodel.effort import WIDE_FIT_PROOF_NODES, WORKING_SET_COLUMNS
from regmodel.inference.dependence import Split
from regmodel.model.constraint import is_own_build
from regmodel.model.loss import Loss
from regmodel.options import Options
from regmodel.parallel import Workers
from regmodel.progress import announce
from regmodel.selection.chooser import Chooser, Explored
from regmodel.selection.decision import Decision
from regmodel.selection.proofs import Prover
from regmodel.selection.setup import Setup
from regmodel.selection.stages import decide
from regmodel.solving.budget import Budget, proof_seconds
from regmodel.solving.over_all import solve_over_all
from regmodel.solving.screening import Screen
from regmodel.solving.solve import timed_options


def keeps_a_reserve(given: Given, options: Options, it_pays: Callable[[int], bool]) -> bool:
    """Whether a call works on a working set: if it must, or if `it_pays` for a wide table of so many columns.

    A formula lists its terms, a solver that is named gets the whole problem, and so does a user's rule while it can.
    """
    is_bnb = options.backend in (AUTO, BranchAndBound.name) and not options.solver_options
    if options.formula is not None or not is_bnb:
        return False
    rows, columns = as_frame(given.X).shape
    if columns > MAX_COLUMNS:
        return True
    return columns > rows and not any(map(is_own_build, options.constraints)) and it_pays(columns)


def fit_keeps_a_reserve(given: Given, options: Options, loss: Loss) -> bool:
    """Forward selection is no pilot for a loss without a likelihood, such as one that must resist outliers."""
    wants_every_column = options.prove == "all" or options.backend != AUTO or loss.likelihood is None
    return keeps_a_reserve(given, options, lambda columns: columns > WORKING_SET_COLUMNS and not wants_every_column)


def _screen(loss: Loss, options: Options) -> Screen:
    return Screen(loss, options.l2, options.constraints, options.max_correlation)


def seeded(sample: Sample, split: Split, chooser: Chooser, loss: Loss, options: Options) -> Sample:
    """The sample with the first working set of its fitting rows, and that of each fold that the chooser searches."""
    if sample.table.reserve is None:
        return sample
    announce("Screening")
    return _seeded(sample, split, chooser, _screen(loss, options))


def _seeded(sample: Sample, split: Split, chooser: Chooser, screen: Screen) -> Sample:
    bare = sample.learned_on(split.fitting)
    sample = screen.seeded(bare, split.fitting)
    if not chooser.searches_in_folds:
        return sample
    by_fold = {
        train.tobytes(): _drawn(screen.seeded(bare, train))
        for train, _ in split.folds
        if len(train) < len(split.fitting)
    }
    sample = drawing(sample, (place for drawn in by_fold.values() for place in drawn), split.fitting)
    assert sample.table.reserve is not None
    return replace(sample, table=replace(sample.table, reserve=replace(sample.table.reserve, by_fold=by_fold)))


def _drawn(sample: Sample) -> tuple[int, ...]:
    return sample.table.reserve.drawn if sample.table.reserve else ()


def decide_over_all(chooser: Chooser, setup: Setup, workers: Workers) -> tuple[Setup, Decision]:
    """`decide`, and the setup that the decision was made from. A working set grows on the way."""
    if not setup.sample.waiting:
        return setup, decide(chooser, setup, workers)
    options = setup.options
    screen = _screen(setup.loss, options)
    setup = replace(setup, options=replace(options, prove="none"))  # a chooser's proofs would see only the working set
    setup, decision = _grown(chooser, setup, None, screen, workers)
    solving = _solve_options(options)
    while options.prove != "none" and not decision.interrupted:
        decision, wanted = _proven(chooser, decision, screen, solving, workers)
        if not wanted or decision.interrupted or not solving.seconds_left:
            break
        setup, decision = _grown(chooser, _drawing(setup, wanted), None, screen, workers)
    start = replace(setup, options=options)
    last = start if decision.setup is setup else replace(decision.setup, options=options)
    return start, replace(decision, setup=last)


def _solve_options(options: Options) -> SolveOptions:
    """All the proofs share one deadline."""
    nodes = WIDE_FIT_PROOF_NODES if options.time_limit == AUTO else None
    solving = SolveOptions(verbose=options.verbose, gap=options.gap or 0.0, node_limit=nodes)
    return timed_options(proof_seconds(Budget.of(options.time_limit).proofs), solving)


def decide_on_part(chooser: Chooser, setup: Setup, split: Split) -> Decision:
    """The whole choice again on some of the fitting rows, from a working set that only those have a say in."""
    if setup.sample.table.reserve is None:
        return decide(chooser, setup.on(split), Workers())
    screen = _screen(setup.loss, setup.options)
    sample = _seeded(holding(setup.sample, (), split.fitting), split, chooser, screen)
    return _grown(chooser, setup.with_terms_of(sample), split, screen, Workers())[1]


def _grown(
    chooser: Chooser, setup: Setup, part: Split | None, screen: Screen, workers: Workers
) -> tuple[Setup, Decision]:
    """Decide, on a `part` of the rows if one is given, until no waiting column could improve the winner."""
    while True:
        with within(seconds_left() / 2):  # there may be another round
            decision = decide(chooser, setup if part is None else setup.on(part), workers)
        if decision.interrupted or not seconds_left():
            return setup, decision
        design = decision.setup.design
        wanted = screen.wanted(design, design.columns_of(decision.winner.refit.solution.z))
        if not wanted:
            return setup, decision
        setup = _drawing(setup, wanted)


def _drawing(setup: Setup, places: list[int]) -> Setup:
    rows = setup.split.fitting
    return setup.with_terms_of(drawing(setup.sample, places, rows).guessed_on(rows))


def _proven(
    chooser: Chooser, decision: Decision, screen: Screen, solving: SolveOptions, workers: Workers
) -> tuple[Decision, list[int]]:
    """The decision with a verdict over all the columns on its winner's cell, unless that wants some that are waiting.

    A better model from the working set leads to another choice, whose winner is proven in its turn.
    """
    announce("Proving")
    setup, tried = decision.setup, set()
    while True:
        grid, cell = decision.choice.grid, decision.choice.winner
        if cell in tried or decision.interrupted:
            return decision, []
        tried.add(cell)
        problem = replace(grid.problem(cell), checker=decision.inspector.checker)
        start = problem.evaluate_in_time(grid.start(cell).z) or grid.start(cell)
        verdict, wanted = solve_over_all(problem, start, screen, solving)
        explored = Explored(grid.with_verdicts({cell: verdict}), decision.choice.scores, decision.inspector)
        again = chooser.decide(setup, explored, Prover(setup.problem, setup.options, workers))
        decision = replace(again, as_typed=decision.as_typed, interrupted=again.interrupted or verdict.interrupted)
        if wanted:
            return decision, wanted
