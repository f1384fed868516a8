"""The whole choice again on fewer rows: in folds, to validate it, and on subsamples, to see how stable it is."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from typing import NamedTuple

import numpy as np

from regmodel.deadline import has_time_for, seconds_left, within
from regmodel.design.terms import Term
from regmodel.errors import InfeasibleError
from regmodel.inference.dependence import Split
from regmodel.model.loss import Refit
from regmodel.model.problem import Problem, Solution
from regmodel.parallel import Workers, one_blas_thread
from regmodel.progress import as_one_stage, counted
from regmodel.selection.assessment import Assessment, Terms
from regmodel.selection.chooser import Chooser
from regmodel.selection.setup import Setup
from regmodel.selection.unseen import Unseen
from regmodel.selection.working_set import decide_on_part

# The share of distinct rows in a bootstrap sample, 1 - 1/e.
SUBSAMPLE = 0.632
# A subsample keeps at least this many rows more than the rules force in columns.
_SPARE_ROWS = 6


class _Rerun(NamedTuple):
    """The chosen terms; and for each of the scored `rows`, its prediction, its loss, and that of the baseline.

    `losses_as_typed` are those of the first stage's winner.
    """

    terms: Terms
    rows: np.ndarray
    fitted: np.ndarray
    losses: np.ndarray
    baseline: np.ndarray
    losses_as_typed: np.ndarray


def in_folds(chooser: Chooser, setup: Setup, workers: Workers) -> Assessment | None:
    """Choose again without each fold, and predict that fold. None if the time runs out."""
    folds = setup.split.folds
    # No limit stops a fold from making its Gram matrix, which on a wide table takes seconds.
    gram_work = setup.design.n * len(setup.design.columns) ** 2 / 2
    if not seconds_left() or not has_time_for(len(folds) * gram_work):
        return None
    # Half of a fold's share, since preparing its rows and checking its winner go on past any limit.
    seconds = seconds_left() / len(folds) / 2
    tasks = [partial(_rerun, chooser, setup, train, held_out, seconds) for train, held_out in folds]
    done: list[_Rerun] = []
    for rerun in counted("Validating", workers.run(tasks), len(tasks)):
        done.append(rerun)
        if len(done) < len(folds) and not seconds_left():
            return None
    terms, rows, fitted, losses, baselines, as_typed = zip(*done, strict=True)
    unseen = Unseen(np.concatenate(rows), np.concatenate(fitted))
    total = np.concatenate(baselines).sum()
    if setup.design.y_is_constant or not total:
        return Assessment(0.0, terms, unseen)
    shares = np.zeros(len(setup.sample.y))
    shares[unseen.rows] = np.concatenate(losses) / total
    r2_as_typed = float(1 - np.concatenate(as_typed).sum() / total)
    return Assessment(float(1 - shares.sum()), terms, unseen, shares, r2_as_typed=r2_as_typed)


@one_blas_thread()
def on_subsamples(chooser: Chooser, setup: Setup, repeats: int, workers: Workers, seconds: float) -> list[Terms]:
    """The terms that are chosen on each subsample of the fitting rows, in at most `seconds` each."""
    rows = np.unique(np.concatenate(setup.split.parts))
    fewest_kept = setup.design.widths @ setup.base + _SPARE_ROWS
    left_out = min(round(len(rows) * (1 - SUBSAMPLE)), max(len(rows) - fewest_kept, 0))
    seeds = np.random.SeedSequence(setup.options.random_state).generate_state(repeats).tolist()
    tasks = [partial(_on_subsample, chooser, setup, rows, left_out, seed, seconds) for seed in seeds]
    return list(counted("Fitting subsamples", workers.run(tasks), repeats))


def term_counts(runs: Sequence[Terms], recipe: Sequence[Term]) -> dict[str, int]:
    """In how many runs each term was chosen: first the model's own terms, and then the others, commonest first.

    A run that has found another form of a column counts for the model's form.
    """
    in_model = {term.plain_name: term.name for term in recipe}
    chosen = set(in_model.values())
    counts = Counter(dict.fromkeys(in_model.values(), 0))
    counts.update(in_model.get(name, name) for terms in runs for name in terms)
    return dict(sorted(counts.items(), key=lambda item: (item[0] not in chosen, -item[1])))


def _on_subsample(chooser: Chooser, setup: Setup, rows: np.ndarray, left_out: int, seed: int, seconds: float) -> Terms:
    kept = setup.dependence.subsample(setup.sample, rows, left_out, seed)
    return _rerun(chooser, setup, kept, rows[:0], seconds).terms


def _rerun(chooser: Chooser, setup: Setup, rows: np.ndarray, scored: np.ndarray, seconds: float) -> _Rerun:
    """Make the whole choice on `rows`, and predict the `scored` rows by its winner."""
    with within(seconds), as_one_stage():
        problem, solution, as_typed = _winner(chooser, setup, chooser.split_again(setup, rows))
    design, loss = problem.design, setup.loss
    if design.sample.family and not np.ptp(design.sample.y[design.rows]):
        scored = scored[:0]  # after rows with no event, any event has an infinite deviance, by any model
    fitted = solution.fit.forecast(design, scored)
    baseline = (problem.loss if design.sample.family else loss).reporting.baseline(design, scored)
    losses = losses_as_typed = loss.row_losses(design, scored, fitted)
    if as_typed is not None:
        first = as_typed.problem.design
        losses_as_typed = loss.row_losses(first, scored, as_typed.solution.fit.forecast(first, scored))
    terms = tuple(design.terms[term].plain_name for term in solution.z.nonzero()[0].tolist())
    return _Rerun(terms, scored, fitted, losses, loss.row_losses(design, scored, baseline), losses_as_typed)


def _winner(chooser: Chooser, setup: Setup, split: Split) -> tuple[Problem, Solution, Refit | None]:
    """The chosen model, with the coefficients that would be reported; and the first stage's, if that is another."""
    try:
        decision = decide_on_part(chooser, setup, split)
    except InfeasibleError:  # nothing passes on these rows, so the terms that the rules force in stand alone
        part = setup.on(split)
        refit = setup.loss.refit(replace(part.problem, checker=None), part.base)
        return refit.problem, refit.solution, None
    if not setup.reports_the_refit(decision.choice.grid.problem(decision.choice.winner).gamma):
        return decision.setup.problem, decision.choice.grid.start(decision.choice.winner), decision.as_typed
    return decision.winner.refit.problem, decision.winner.refit.solution, decision.as_typed
