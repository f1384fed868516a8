"""The whole procedure, from a user's table to its result."""

from functools import partial
from typing import Any

import numpy as np

from regmodel.deadline import seconds_left, within
from regmodel.design.aliasing import ready_for
from regmodel.losses import get_loss
from regmodel.options import Options
from regmodel.parallel import one_blas_thread
from regmodel.parallel import workers as open_workers
from regmodel.progress import announce, make_way_for_log, showing_progress
from regmodel.search.local import search_without_rules
from regmodel.selection.barred import prepare_under_rules
from regmodel.selection.chooser import Chooser
from regmodel.selection.choosers import chooser_for
from regmodel.selection.cross_terms import named_pairs, with_products
from regmodel.selection.dependent_rows import with_dependence
from regmodel.selection.error_model import with_error_model
from regmodel.selection.finding.vetoes import with_vetoes
from regmodel.selection.imputation import with_guesses
from regmodel.selection.outcome import Outcome, conclude
from regmodel.selection.relaxing import relaxations
from regmodel.selection.reporting import reported
from regmodel.selection.setup import Setup, set_up
from regmodel.selection.stages import decide
from regmodel.solving.budget import Budget, search_seconds


@showing_progress()
@one_blas_thread()
def run_procedure(
    X: Any, y: Any, sample_weight: Any, options: Options, groups: Any = None, time: Any = None, offset: Any = None
) -> Outcome:
    if options.verbose:
        make_way_for_log()
    options = with_vetoes(options, X)
    with within(Budget.of(options.time_limit).call):
        chooser = chooser_for(options, get_loss(options.loss))
        setup = _set_up(chooser, X, y, sample_weight, options, groups, time, offset)
        with open_workers(options.n_jobs, options.scheduler) as workers:
            with within(seconds_left() * chooser.time_share(options)):
                decision = decide(chooser, setup, workers)
            finalists = reported(chooser, decision)
            assessment = chooser.assess(setup, decision, workers)
            relaxed = []
            if assessment and not decision.interrupted:
                relaxed = relaxations(chooser, setup, decision, assessment, workers)
    arguments = _as_typed(groups=groups, time=time, offset=offset)
    return conclude(chooser, setup, decision, finalists, assessment, relaxed, arguments)


def _as_typed(**arguments: Any) -> dict[str, str]:
    """Each argument that was given, as code would write it. An array is written as the argument's own name."""
    given = {name: value for name, value in arguments.items() if value is not None}
    return {name: repr(value) if isinstance(value, str | int | float) else name for name, value in given.items()}


def _set_up(
    chooser: Chooser, X: Any, y: Any, sample_weight: Any, options: Options, groups: Any, time: Any, offset: Any
) -> Setup:
    """Prepare the table and split its rows. All that is then learned, it learns from the fitting rows alone."""
    announce("Preparing")
    loss = get_loss(options.loss)
    prepared = partial(prepare_under_rules, X, y, sample_weight, offset, options, loss)
    sample, dependence = with_dependence(prepared, X, groups, time, loss, options)
    split = chooser.split(sample, np.arange(len(sample.y)), dependence, options)
    sample = ready_for(sample.learned_on(split.fitting), split.fitting)
    with within(search_seconds(options.backend) / 2):
        loss = loss.trimming.screened(loss, sample, split, search_without_rules, options.random_state)
    if pairs := named_pairs(sample, options.interactions):
        sample = ready_for(with_products(sample, pairs, loss.trimming.trusted(split.fitting)), split.fitting)
    sample = with_guesses(sample, split.fitting, dependence, options)
    sample, loss = with_error_model(sample, split.fitting, dependence, loss, options)
    return set_up(sample, dependence, split, loss, options, chooser.significance)
