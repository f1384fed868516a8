"""The whole procedure, from a user's table to its result."""

from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np

from regmodel.backends.choice import AUTO, choose_backend
from regmodel.deadline import seconds_left, within
from regmodel.design.sample import prepare
from regmodel.inference.independent import Independent
from regmodel.losses import get_loss
from regmodel.options import Options
from regmodel.parallel import Workers, one_blas_thread
from regmodel.parallel import workers as open_workers
from regmodel.progress import announce, make_way_for_log, showing_progress
from regmodel.search.local import search_without_rules
from regmodel.selection.barred import barred_terms
from regmodel.selection.cross_terms import all_pairs, named_pairs, with_products
from regmodel.selection.folds import Fold
from regmodel.selection.inspection import Inspector
from regmodel.selection.proofs import Prover
from regmodel.selection.ranking import finalists_of
from regmodel.selection.reporting import model_of
from regmodel.selection.result import FitResult
from regmodel.selection.rounds import check_and_prove
from regmodel.selection.searching import NOTABLE_COST, error_without_pair_rule, search_grid
from regmodel.selection.setup import Setup, set_up, split_rows
from regmodel.solving.budget import Budget, search_seconds


@showing_progress()
@one_blas_thread()
def run_procedure(X: Any, y: Any, sample_weight: Any, options: Options) -> FitResult:
    if options.verbose:
        make_way_for_log()
    with within(Budget.of(options.time_limit).call):
        return _run(X, y, sample_weight, options)


def _run(X: Any, y: Any, sample_weight: Any, options: Options) -> FitResult:
    announce("Preparing")
    barred = partial(barred_terms, options.constraints, options.interactions) if options.constraints else None
    sample, dependence = prepare(X, y, sample_weight, options, barred), Independent()
    split = split_rows(len(sample.y), dependence, options)
    sample = sample.varying_on(split.fitting)
    with within(search_seconds(options.backend) / 2):
        loss = get_loss(options.loss).screened(sample, split, search_without_rules, options.random_state)
    pairs = [] if isinstance(options.interactions, bool | None) else named_pairs(sample, options.interactions)
    with open_workers(options.n_jobs, options.scheduler) as workers:
        if options.interactions is True:
            with within(search_seconds(options.backend) / 2):
                first = set_up(sample, dependence, split, loss, replace(options, prove="none"), None)
                chosen = np.any([finalist.selected for finalist in _select(first, workers).finalists], axis=0)
            pairs = all_pairs([sample.terms[term] for term in chosen.nonzero()[0]])
        hierarchy = None
        if pairs:
            sample, hierarchy = with_products(sample, pairs, loss.trusted(split.fitting))
            sample = sample.varying_on(split.fitting)
        return _select(set_up(sample, dependence, split, loss, options, hierarchy), workers)


def _select(setup: Setup, workers: Workers) -> FitResult:
    """Search, check, choose and prove, on one split and one set of terms."""
    options, inspector = setup.options, Inspector(setup)
    prover = Prover(choose_backend(options.backend, setup.problem), options, workers)
    folds = [Fold(setup.design, setup.problem, *map(setup.loss.trusted, fold)) for fold in setup.split.folds]
    with within(search_seconds(options.backend if options.prove != "none" else AUTO)):
        grid, validation = search_grid(setup, folds, workers)
    choice = check_and_prove(setup, grid, validation, inspector, prover)
    finalists = finalists_of(choice, inspector)
    error, unpaired = float(validation.error.min()), None
    if setup.pair_rule_binds and error >= NOTABLE_COST and seconds_left():
        unpaired = error_without_pair_rule(setup, folds, grid, choice.leaders[0], workers)
    inspections = [inspector.inspect(finalist.selected) for finalist in finalists]
    models = tuple(
        model_of(setup, choice, *pair, prover.interrupted) for pair in zip(finalists, inspections, strict=True)
    )
    return FitResult(
        setup, choice, finalists, models, inspections[0].refit, inspector.failures, error, unpaired, prover.interrupted
    )
