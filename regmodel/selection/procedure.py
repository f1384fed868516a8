"""The whole procedure, from a user's table to its result."""

from functools import partial
from typing import Any

import numpy as np

from regmodel.backends.choice import AUTO, choose_backend
from regmodel.deadline import within
from regmodel.design.preparation import prepare
from regmodel.inference.independent import Independent
from regmodel.losses import get_loss
from regmodel.options import Options
from regmodel.parallel import one_blas_thread
from regmodel.parallel import workers as open_workers
from regmodel.progress import announce, make_way_for_log, showing_progress
from regmodel.search.local import search_without_rules
from regmodel.selection.barred import barred_terms
from regmodel.selection.cross_terms import named_pairs, with_products
from regmodel.selection.decision import decide
from regmodel.selection.relaxing import relaxations
from regmodel.selection.reporting import reported
from regmodel.selection.reruns import in_folds, of_the_winners_cell
from regmodel.selection.result import FitResult
from regmodel.selection.setup import Setup, set_up, split_rows
from regmodel.solving.budget import Budget, search_seconds

# Of the search's time.
_FOLD_SHARE = 0.75


@showing_progress()
@one_blas_thread()
def run_procedure(X: Any, y: Any, sample_weight: Any, options: Options) -> FitResult:
    if options.verbose:
        make_way_for_log()
    with within(Budget.of(options.time_limit).call):
        setup, assessment = _set_up(X, y, sample_weight, options), None
        choose_backend(options.backend, setup.problem)  # one that cannot serve is refused before any work
        with open_workers(options.n_jobs, options.scheduler) as workers:
            if setup.uses_evidence:
                with within(search_seconds(options.backend if options.prove != "none" else AUTO) * _FOLD_SHARE):
                    assessment = in_folds(setup, workers)
            decision = decide(setup, workers)
            if not setup.uses_evidence:
                assessment = of_the_winners_cell(decision)
            models, shown = reported(decision, assessment)
            relaxed = (
                relaxations(setup, decision, assessment, workers) if assessment and not decision.interrupted else []
            )
    return FitResult(
        *(setup, decision.setup, decision.choice, decision.finalists, models),
        *(decision.winner.refit, shown, decision.inspector.failures, assessment, tuple(relaxed)),
    )


def _set_up(X: Any, y: Any, sample_weight: Any, options: Options) -> Setup:
    announce("Preparing")
    barred = partial(barred_terms, options.constraints, options.interactions) if options.constraints else None
    sample, dependence = prepare(X, y, sample_weight, options, barred), Independent()
    split = split_rows(np.arange(len(sample.y)), dependence, options)
    sample = sample.learned_on(split.fitting).varying_on(split.fitting)
    with within(search_seconds(options.backend) / 2):
        loss = get_loss(options.loss).screened(sample, split, search_without_rules, options.random_state)
    if not isinstance(options.interactions, bool | None):
        pairs = named_pairs(sample, options.interactions)
        sample = with_products(sample, pairs, loss.trusted(split.fitting)).varying_on(split.fitting)
    return set_up(sample, dependence, split, loss, options)
