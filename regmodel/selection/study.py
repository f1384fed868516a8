"""One pass of the procedure: search, check, choose and prove, on one split and one set of terms."""

from dataclasses import replace
from functools import cached_property, partial

import numpy as np

from regmodel.backends.choice import AUTO, choose_backend
from regmodel.constraints.base import Constraint, describe
from regmodel.constraints.correlation import MaxCorrelation
from regmodel.constraints.transforms import OneTransform
from regmodel.deadline import seconds_left, within
from regmodel.design.pairs import correlated_terms
from regmodel.design.sample import Sample
from regmodel.design.scaling import Design
from regmodel.design.terms import Transform
from regmodel.errors import InfeasibleError, RegmodelError
from regmodel.factory.linear import compile_rules
from regmodel.factory.problem import Problem
from regmodel.inference.intervals import confirm
from regmodel.losses.least_squares import LeastSquares
from regmodel.parallel import Workers
from regmodel.progress import announce
from regmodel.results.assembly import assemble, binding_rules, hurried_notes, row_labels
from regmodel.results.model import Model
from regmodel.search.local import LocalSearch
from regmodel.selection.cells import Cell, Cells, smallest_selection
from regmodel.selection.checks import Checker
from regmodel.selection.folds import Fold, Predictors, validate
from regmodel.selection.grid import SizeLimit, gamma_grid, size_limit
from regmodel.selection.method import Method
from regmodel.selection.options import FitOptions
from regmodel.selection.proofs import Prover
from regmodel.selection.pruning import prune_the_leaders
from regmodel.selection.ranking import Candidate, Choice, choose, runners_up
from regmodel.selection.split import Split
from regmodel.solving.budget import search_seconds
from regmodel.solving.conflicts import conflict_error
from regmodel.solving.scouting import GIVEN_UP
from regmodel.solving.solve import Verdict

# Of the search's time for the folds, and of the time that is left for searching again after one round of cuts.
_FOLD_SHARE, _CUT_SHARE = 0.75, 0.1


def all_rules(sample: Sample, options: FitOptions) -> list[Constraint]:
    """The user's rules, and those that the options stand for."""
    rules = list(options.constraints)
    if any(isinstance(term, Transform) for term in sample.terms):
        rules.append(OneTransform())
    if options.max_correlation is not None:
        rules.append(MaxCorrelation(options.max_correlation))
    return rules


class Study:
    """After `run`, `candidates` holds the winner and the runners-up."""

    def __init__(self, sample: Sample, split: Split, method: Method, options: FitOptions) -> None:
        self.sample, self.split, self.method, self.options = sample, split, method, options
        self.design = Design(sample, method.trusted(split.fitting))
        self.constraints = compile_rules(self.design, all_rules(sample, options))
        self.folds = [
            Fold(self.design, method.trusted(train), method.trusted(held_out)) for train, held_out in split.folds
        ]

    @cached_property
    def k_max(self) -> SizeLimit:
        if self.options.max_correlation is None:
            return SizeLimit(len(self.design.columns), True)
        paired = correlated_terms(self.design, self.options.max_correlation, self.constraints.groups)
        return size_limit(paired, self.design.widths)

    @cached_property
    def size_cap(self) -> int:
        """The largest size that the rows and `max_size` allow, whatever the pair rule."""
        caps = [self.method.loss.largest_size(len(train)) for train, _ in self.split.folds]
        caps += [len(fold.train) - 2 for fold in self.folds]
        caps += [cap for cap in (len(self.design.columns), self.options.max_size) if cap is not None]
        return max(min(caps), 0)

    def run(self, workers: Workers) -> None:
        options, largest = self.options, min(self.size_cap, self.k_max.columns)
        backend = choose_backend(options.backend, Problem(self.constraints, largest, loss=self.method.loss))
        self.base = self._smallest(largest)
        self.sizes = range(int(self.design.widths @ self.base), largest + 1)
        with within(search_seconds(options.backend if options.prove != "none" else AUTO)):
            self.cells = self._search(workers)
        self.checker = Checker(self.constraints, largest, self.method, options)
        prover = Prover(backend, options, workers)
        self.choice = self._check_and_prove(prover)
        self.interrupted = prover.interrupted
        self.candidates = [Candidate(cell, self.cells.path.selected[cell]) for cell in self.choice.leaders]
        if not self.split.holdout:
            self.candidates += runners_up(self.cells, self.winner, self.checker)

    @property
    def winner(self) -> Cell:
        return self.choice.leaders[0]

    @property
    def error(self) -> np.ndarray:
        """1 - validation R² of each cell. Folds know nothing of cuts, so a cell is charged what they cost it."""
        error = self.validation.error if self.split.holdout else self.validation.error + self.cells.cut_cost
        return np.where(self.cells.path.objective < np.inf, error, np.inf)

    def _smallest(self, largest: int) -> np.ndarray:
        base = smallest_selection(self.constraints, largest)
        if base is not None:
            return base
        unlimited = smallest_selection(self.constraints, len(self.design.columns))
        if unlimited is None or largest == self.options.max_size:
            raise conflict_error(self.constraints, None if unlimited is None else largest)
        raise RegmodelError(
            f"The rules need {self.design.widths @ unlimited} columns, and {len(self.split.fitting)} fitting rows can "
            f"validate at most {largest}. Force fewer terms, or give more rows (--test-size 0 fits them all)."
        )

    def _search(self, workers: Workers) -> Cells:
        """The folds settle which sizes matter, and the fitting rows are then searched as they were."""
        search, largest = LocalSearch(self.constraints), self.sizes[-1]
        gammas = gamma_grid(LeastSquares().gamma_max(self.design), self.options.n_gammas)
        with within(seconds_left() * _FOLD_SHARE):
            self.validation = validate(self.folds, search, self.base, largest, gammas, workers)
        self.error_before_checks = float(self.validation.error.min())
        top, focus = int(self.validation.limits[-1]), self.validation.focus
        announce("Searching the fitting rows")
        path = search.path(gammas, top, self.base, largest=largest)
        if focus is not None:
            path = search.path(gammas, top, self.base, path, focus=focus)
        self.objective_before_checks = path.objective[0].copy()
        return Cells(search, path, gammas, self.base, self.method)

    def _check_and_prove(self, prover: Prover) -> Choice:
        cells, rounds_left, may_prune = self.cells, self.options.max_rounds or 0, bool(self.options.max_rounds)
        while True:
            prover.quickly(cells, self.validation.smallest_within(0))
            announce("Checking")
            if self.split.holdout:  # the one fold is the fitting rows, so its scores follow every cut and proof
                self.validation = replace(self.validation, predictors=[Predictors.of(self.design, cells.path)])
            choice = choose(cells, self.error, self.validation, self.checker, self.split.holdout)
            # Where tests are costly, pruning takes the place of bans on single sets of terms.
            is_thrifty = self.checker.must_economise and choice.leaders
            worth_a_cut = [failure for failure in choice.failures if failure.cut.supersets or not is_thrifty]
            if worth_a_cut and rounds_left and seconds_left():
                with within(seconds_left() * _CUT_SHARE):
                    cells.cut(worth_a_cut)
                rounds_left -= 1
            elif self.checker.must_economise and may_prune and self._checks_are_costly(choice):
                prune_the_leaders(cells, self.error, self.checker)
                may_prune = False
            elif not choice.leaders:
                raise self._nothing_passes(choice)
            elif not prover.fully(cells, choice.leaders[:1], partial(self._may_replace_the_winner, rounds_left)):
                error = self.error
                if self.options.prove != "all" or not prover.fully(cells, sorted(cells, key=error.__getitem__)):
                    return choice

    def _checks_are_costly(self, choice: Choice) -> bool:
        """Whether the best cell of all is more than a standard error ahead of the best that passes."""
        if choice.best is None:
            return True
        lead = self.error[choice.best] - self.error
        return bool((lead > self.validation.standard_error(choice.best)).any())

    def _may_replace_the_winner(self, rounds_left: int, verdict: Verdict) -> bool:
        """With no cut to follow, a better fit that fails a check only loses the winner, and starts another proof."""
        is_last = self.checker.must_economise or (not rounds_left and GIVEN_UP in verdict.notes)
        return not is_last or self.checker.failure(verdict.solution.z) is None

    def _nothing_passes(self, choice: Choice) -> InfeasibleError:
        failures = list(dict.fromkeys([*self.cells.failures, *choice.failures]))
        flags = " or ".join(dict.fromkeys(f"{item.option} (--{item.option.replace('_', '-')})" for item in failures))
        return InfeasibleError(
            "The rules forbid the intercept-only model, and no model that they allow passes the checks: "
            f"{'; '.join(failure.reason for failure in failures[:3])}. "
            f"Relax the rules, or {flags or 'give more rows'}.",
            terms=dict.fromkeys(name for failure in failures for name in failure.cut.terms),
        )

    def model(self, candidate: Candidate) -> Model:
        cells, check = self.cells, self.checker.check(candidate.selected)
        problem, verdict = cells.problem(candidate.cell), cells.verdicts.get(candidate.cell)
        if verdict is None or candidate.is_swap:
            start = self.method.start(problem, cells.search.fit(candidate.selected, problem.k, 0.0))
            verdict = Verdict(start, verdict.bound if verdict else None)
        solution = self.method.finish(problem, verdict.solution, check.refit)
        bound = None if verdict.bound is None else min(verdict.bound, solution.objective)
        notes = (*verdict.notes, *hurried_notes(check.problem.constraints))
        verdict = replace(verdict, solution=solution, bound=bound, interrupted=self.interrupted, notes=notes)
        shown_by, shown = (check.problem, check.refit) if self.options.refit else (problem, solution)
        test, flagged = self.split.test, self.method.outliers(check.problem.design, check.refit)
        return assemble(
            problem,
            verdict,
            shown_by.design,
            shown,
            rules=tuple(map(describe, self.constraints.rules)),
            binding=binding_rules(shown_by, shown),
            cuts=tuple(f"{describe(failure.cut)}: {failure.reason}" for failure in cells.failures),
            validation_r2=None if candidate.is_swap else 1 - float(self.error[candidate.cell]),
            significance=tuple(check.p_values.items()),
            confirmation=confirm(self.sample, test[~flagged[test]], shown.columns) if len(test) else None,
            test_r2=self.method.test_r2(shown_by.design, shown, test),
            outliers=row_labels(self.sample, flagged),
        )
