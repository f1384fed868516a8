"""The whole procedure, from a user's table to its models."""

from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import numpy as np

from regmodel.deadline import within
from regmodel.design.roles import names_in
from regmodel.design.sample import Sample, prepare
from regmodel.losses import loss_named
from regmodel.parallel import one_blas_thread
from regmodel.parallel import workers as open_workers
from regmodel.progress import announce, make_way_for_log, showing_progress
from regmodel.results.model import Model
from regmodel.search.budget import search_seconds
from regmodel.selection import advice
from regmodel.selection.barred import barred_terms
from regmodel.selection.cross_terms import all_pairs, named_pairs, with_products
from regmodel.selection.method import Method
from regmodel.selection.options import FitOptions
from regmodel.selection.robust import RobustMethod
from regmodel.selection.split import split_rows
from regmodel.selection.study import Study


@dataclass(frozen=True, eq=False)
class Outcome:
    """`options` are the user's own; the study's also hold the rule that ties products to their parents."""

    study: Study
    options: FitOptions
    models: tuple[Model, ...]
    notes: tuple[str, ...]
    verdict: str

    def to_dict(self) -> dict[str, Any]:
        split = self.study.split
        return {
            "models": [model.to_dict() for model in self.models],
            "selection": f"a hold-out of {len(split.folds[0][1]):,} rows"
            if split.holdout
            else f"{len(split.folds)}-fold cross-validation",
            "fitting_rows": len(split.fitting),
            "test_rows": len(split.test),
            "candidate_terms": len(self.study.design.terms),
            "k_max": self.study.k_max.columns,
            "verdict": self.verdict,
            "notes": list(self.notes),
        }


@showing_progress()
@one_blas_thread()
def run_procedure(X: Any, y: Any, sample_weight: Any, options: FitOptions) -> Outcome:
    if options.verbose:
        make_way_for_log()
    with within(options.budget.call):
        return _run(X, y, sample_weight, options)


def _run(X: Any, y: Any, sample_weight: Any, options: FitOptions) -> Outcome:
    announce("Preparing")
    sample: Sample = prepare(
        X,
        y,
        sample_weight=sample_weight,
        transforms=options.transforms,
        missing=options.missing,
        na_values=options.na_values,
        barred=partial(barred_terms, options.constraints, options.interactions) if options.constraints else None,
        asked=names_in(options.constraints),
    )
    split = split_rows(len(sample.y), options.test_size, options.selection, options.random_state)
    sample = sample.varying_on(split.fitting)
    with within(search_seconds(options.backend) / 2):
        method = Method() if loss_named(options.loss).degree == 2 else RobustMethod(sample, split, options.random_state)
    searching = options.interactions is True
    pairs = (
        []
        if searching or options.interactions is None or options.interactions is False
        else named_pairs(sample, options.interactions)
    )
    with open_workers(options.n_jobs, options.scheduler) as workers:
        if searching:
            first = Study(sample, split, method, replace(options, prove="none"))
            with within(search_seconds(options.backend) / 2):
                first.run(workers)
            union = np.flatnonzero(np.any([candidate.selected for candidate in first.candidates], axis=0))
            pairs = all_pairs([sample.terms[term] for term in union])
        rules = options.constraints
        if pairs:
            sample, hierarchy = with_products(sample, pairs, method.trusted(split.fitting))
            sample, rules = sample.varying_on(split.fitting), (*rules, hierarchy)
        study = Study(sample, split, method, replace(options, constraints=rules))
        study.run(workers)
        notes = advice.advice(study, workers)
    models = [study.model(candidate) for candidate in study.candidates]
    check = study.checker.check(study.candidates[0].selected)
    notes = [*models[0].notes, *notes, *method.warnings(check.problem.design, check.refit)]
    if searching and pairs:
        notes.append(
            "The fitting rows chose which products to try, so validation R² would flatter them and is not shown. "
            + (
                "Test R² is the measure."
                if len(split.test)
                else "Set test_size (--test-size) above 0 for a fair measure."
            )
        )
        models = [replace(model, validation_r2=None) for model in models]
    if study.interrupted:
        notes.append(
            "The proofs were interrupted. These are the best models so far; those marked feasible are unproven."
        )
    study.folds.clear()  # their Gram matrices are no longer needed
    return Outcome(study, options, tuple(models), tuple(notes), advice.verdict(study))
