"""The whole choice again on fewer rows: in folds, to validate it, and on subsamples, to see how stable it is."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from typing import NamedTuple

import numpy as np

from regmodel.deadline import seconds_left, within
from regmodel.errors import InfeasibleError
from regmodel.parallel import Workers, one_blas_thread
from regmodel.progress import as_one_stage, counted
from regmodel.selection.decision import Decision, decide
from regmodel.selection.folds import Validation
from regmodel.selection.setup import Setup
from regmodel.selection.unseen import Unseen

# The share of distinct rows in a bootstrap sample, 1 - 1/e.
SUBSAMPLE = 0.632
Terms = tuple[str, ...]


class Assessment(NamedTuple):
    """R² on the rows that the folds left out, and each fold's terms. `losses`, by row, add up to 1 - R²."""

    r2: float
    fold_terms: tuple[Terms, ...]
    unseen: Unseen
    losses: np.ndarray | None = None

    @property
    def lone_row(self) -> int | None:
        """The row that has a quarter of all the error, if that is much R² and far more than its share."""
        if self.losses is None or self.losses.max() <= max(0.1, self.losses.sum() / 4, 15 * self.losses.mean()):
            return None
        return int(self.losses.argmax())


class _Rerun(NamedTuple):
    """The chosen terms; and for each of the scored `rows`, its prediction, its loss, and that of a constant."""

    terms: Terms
    rows: np.ndarray
    fitted: np.ndarray
    losses: np.ndarray
    baseline: np.ndarray


def assess(start: Setup, decision: Decision, workers: Workers) -> Assessment | None:
    """Of a decision that was made from `start`. None if there is no time for it."""
    return _in_folds(start, workers) if start.uses_evidence else _of_the_winners_cell(decision)


def _in_folds(setup: Setup, workers: Workers) -> Assessment | None:
    folds = setup.split.folds
    tasks = [partial(_rerun, setup, train, held_out, seconds_left() / len(folds) / 2) for train, held_out in folds]
    if not seconds_left():
        return None
    results, done = counted("Validating", workers.run(tasks), len(tasks)), list[_Rerun]()
    for result in results:
        done.append(result)
        if len(done) < len(folds) and not seconds_left():
            return None
    terms, rows, fitted, losses, baselines = zip(*done, strict=True)
    unseen = Unseen(np.concatenate(rows), np.concatenate(fitted))
    if setup.design.y_is_constant or not (total := np.concatenate(baselines).sum()):
        return Assessment(0.0, terms, unseen)
    shares = np.zeros(len(setup.sample.y))
    shares[unseen.rows] = np.concatenate(losses) / total
    return Assessment(float(1 - shares.sum()), terms, unseen, shares)


def _of_the_winners_cell(decision: Decision) -> Assessment:
    """What cross-validation, or the hold-out, found in making its choice."""
    choice, design = decision.choice, decision.setup.design
    assert isinstance(choice.scores, Validation)
    terms = tuple(design.names_of(fold.path.selected[choice.leaders[0]]) for fold in choice.scores.predictors)
    return Assessment(1 - float(choice.error[choice.leaders[0]]), terms, choice.scores.unseen(choice.leaders[0]))


@one_blas_thread()
def on_subsamples(setup: Setup, repeats: int, workers: Workers, seconds: float) -> list[Terms]:
    """The terms that are chosen on each subsample of the fitting rows, in at most `seconds` each."""
    rows = np.unique(np.concatenate(setup.split.parts))
    left_out = min(round(len(rows) * (1 - SUBSAMPLE)), max(len(rows) - setup.design.widths @ setup.base - 6, 0))
    seeds = np.random.SeedSequence(setup.options.random_state).generate_state(repeats).tolist()
    tasks = [partial(_on_subsample, setup, rows, left_out, seed, seconds) for seed in seeds]
    return list(counted("Fitting subsamples", workers.run(tasks), repeats))


def term_counts(runs: Sequence[Terms], chosen: Terms) -> dict[str, int]:
    """In how many runs each term was chosen: first the model's own terms, and then the others, commonest first."""
    counts = Counter(dict.fromkeys(chosen, 0))
    counts.update(name for terms in runs for name in terms)
    return dict(sorted(counts.items(), key=lambda item: (item[0] not in chosen, -item[1])))


def _on_subsample(setup: Setup, rows: np.ndarray, left_out: int, seed: int, seconds: float) -> Terms:
    return _rerun(setup, setup.dependence.subsample(setup.sample, rows, left_out, seed), rows[:0], seconds).terms


def _rerun(setup: Setup, rows: np.ndarray, scored: np.ndarray, seconds: float) -> _Rerun:
    with within(seconds), as_one_stage():
        setup = setup.on(rows)
        try:
            decision = decide(setup, Workers())
        except InfeasibleError:  # nothing passes on these rows, so the terms that the rules force in stand alone
            problem, solution, _ = setup.loss.refit(replace(setup.problem, checker=None), setup.base)
        else:
            problem, solution, _ = decision.winner.refit
            if not setup.options.refit:
                problem, solution = decision.setup.problem, decision.choice.grid.start(decision.choice.leaders[0])
    design = problem.design
    if setup.loss.link and design.y_is_constant:
        scored = scored[:0]  # after rows with no event, any event has an infinite deviance, by any model
    fitted = solution.fit.predict(design, scored)
    constant = np.full(len(scored), setup.loss.constant(design))
    losses, baseline = (setup.loss.row_losses(design, scored, prediction) for prediction in (fitted, constant))
    return _Rerun(design.names_of(solution.z), scored, fitted, losses, baseline)
