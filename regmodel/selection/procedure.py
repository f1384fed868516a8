"""The whole procedure, from a user's table to its result."""

import numpy as np

from regmodel.deadline import seconds_left, within
from regmodel.design.given import Given
from regmodel.losses import get_loss
from regmodel.options import Options
from regmodel.parallel import one_blas_thread
from regmodel.parallel import workers as open_workers
from regmodel.progress import announce, make_way_for_log, showing_progress
from regmodel.selection.choosers import chooser_for
from regmodel.selection.dependent_rows import with_dependence
from regmodel.selection.finding.vetoes import with_vetoes
from regmodel.selection.learning import learned
from regmodel.selection.outcome import Outcome, conclude
from regmodel.selection.relaxing import relaxations
from regmodel.selection.reporting import reported
from regmodel.selection.setup import set_up
from regmodel.selection.working_set import decide_over_all, fit_keeps_a_reserve, seeded
from regmodel.solving.budget import Budget


@showing_progress()
@one_blas_thread()
def run_procedure(given: Given, options: Options) -> Outcome:
    if options.verbose:
        make_way_for_log()
    options = with_vetoes(options, given.X)
    with within(Budget.of(options.time_limit).call):
        announce("Preparing")
        loss = get_loss(options.loss, options.power)
        chooser = chooser_for(options, loss)
        sample, dependence = with_dependence(given, loss, options, fit_keeps_a_reserve(given, options, loss))
        split = chooser.split(sample, np.arange(len(sample.y)), dependence, options)
        sample = seeded(sample, split, chooser, loss, options)
        sample, loss = learned(sample, split, dependence, loss, options)
        setup = set_up(sample, dependence, split, loss, options, chooser.significance)
        with open_workers(options.n_jobs, options.scheduler) as workers:
            with within(seconds_left() * chooser.time_share(options)):
                setup, decision = decide_over_all(chooser, setup, workers)
            finalists = reported(chooser, decision)
            assessment = chooser.assess(setup, decision, workers)
            relaxed = []
            if assessment and not decision.interrupted:
                relaxed = relaxations(chooser, setup, decision, assessment, workers)
    return conclude(chooser, setup, decision, finalists, assessment, relaxed, given.as_typed())
