"""From the arguments of `best_subset` and its kin to their problem. On a wide table that grows as it is solved."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from math import comb
from typing import Any

import numpy as np

from regmodel.backends.base import SolveOptions
from regmodel.backends.check import Verdict
from regmodel.backends.choice import AUTO
from regmodel.deadline import seconds_left, within
from regmodel.design.absorbing import demeaned
from regmodel.design.aliasing import ready_for
from regmodel.design.drawing import drawing
from regmodel.design.given import Given
from regmodel.design.sample import Sample
from regmodel.design.scaling import Design
from regmodel.effort import ENUMERABLE_WITHOUT_TIME_LIMIT, WIDE_PROOF_NODES, WIDE_TREE_COLUMNS
from regmodel.errors import RegmodelError
from regmodel.factory.checks import Checker
from regmodel.factory.rules import as_rules, compile_rules
from regmodel.inference.dependence import Dependence
from regmodel.losses import get_loss
from regmodel.model.constraint import Constraint, defines, require_number
from regmodel.model.likelihood import Criterion
from regmodel.model.loss import Loss
from regmodel.model.problem import Problem, Solution, best_of
from regmodel.options import Options
from regmodel.progress import announce
from regmodel.selection.dependent_rows import with_dependence
from regmodel.selection.implied import implied_rules, with_companions
from regmodel.selection.working_set import keeps_a_reserve
from regmodel.solving.budget import search_seconds
from regmodel.solving.over_all import solve_over_all
from regmodel.solving.screening import Screen
from regmodel.solving.start import required_solution, searched_solution

DEFAULT_SIZE = 5


@dataclass(frozen=True, eq=False)
class Request:
    """The checked arguments. `k` is None if only a criterion limits the size."""

    table: Given
    k: int | None
    gamma: float
    criterion: str | None
    options: Options
    loss: Loss

    @classmethod
    def checked(
        cls,
        table: Given,
        k: int | None,
        gamma: float,
        constraints: Sequence[Constraint],
        criterion: str | None,
        **options: Any,
    ) -> "Request":
        """No groups and no time are looked for, but absorbed effects cluster the errors."""
        k = DEFAULT_SIZE if k is None and criterion is None else k
        if k is not None:
            require_number("k", k, least=0, whole=True)
        require_number("gamma", gamma, least=0, most=1e100)
        given = Options.checked(constraints=as_rules(constraints), **options)
        table = table._replace(groups=False if table.absorb is None else None, time=False)
        return cls(
            table, None if k is None else int(k), float(gamma), criterion, given, get_loss(given.loss, given.power)
        )

    def keeps_a_reserve(self) -> bool:
        """It pays where only the wide tree could give a proof, since that needs no Gram matrix of all the columns."""

        def it_pays(columns: int) -> bool:
            has_a_bound = bool(self.options.l2) and self.loss.is_quadratic and columns >= WIDE_TREE_COLUMNS
            return has_a_bound and comb(columns, self.k or 0) > ENUMERABLE_WITHOUT_TIME_LIMIT

        return self.criterion is None and keeps_a_reserve(self.table, self.options, it_pays)

    def read(self, keeps_a_reserve: bool = False) -> tuple[Sample, Dependence]:
        sample, dependence = with_dependence(self.table, self.loss, self.options, keeps_a_reserve)
        require_nothing_to_merge(sample)
        if self.criterion is not None and (self.gamma or self.options.l2):
            raise RegmodelError("A criterion is defined for a fit with no penalty. Leave gamma and l2 at 0, or give k.")
        every = np.arange(len(sample.y))
        sample = ready_for(sample.learned_on(every), every)
        return demeaned(sample, every) if sample.absorbed else sample, dependence

    def posed(self, sample: Sample, dependence: Dependence) -> tuple[Problem, Criterion | None]:
        """The problem that a backend is handed."""
        loss, rules = self.loss, self.options.constraints
        sample = with_companions(sample, np.arange(len(sample.y)), rules)
        size = sample.candidate_columns if self.k is None else min(self.k, sample.candidate_columns)
        most = loss.trimming.largest_size(len(sample.y))
        if most is not None and size > most:
            note = f"The size is held to {most}: any larger model fits enough of the {len(sample.y)} rows exactly."
            sample = replace(sample, notes=(*sample.notes, note))
            size = most
        design = Design(sample)
        loss.require(design)
        compiled = compile_rules(design, [*rules, *implied_rules(sample).values()])
        problem = Problem(compiled, size, loss, self.gamma, l2=float(self.options.l2))
        if checks := [rule for rule in rules if defines(rule, "check")]:
            problem = replace(problem, checker=Checker(problem, checks, dependence))
        if self.criterion is None:
            return problem, None
        if loss.likelihood is None:
            raise RegmodelError(f"No criterion is defined for loss={loss.name!r}. Give k instead, or use loss='ls'.")
        measure = loss.likelihood.criterion(self.criterion, design)
        return measure.shape(problem), measure

    def solved_over_all(
        self, sample: Sample, dependence: Dependence, solve_options: Callable[[], SolveOptions]
    ) -> tuple[Problem, Verdict]:
        """The problem on a working set that has grown until neither a move nor the proof asks for another column."""
        every = np.arange(len(sample.y))
        screen = Screen(self.loss, self.options.l2, self.options.constraints)
        announce("Screening")
        sample = screen.seeded(sample, every, self.k)
        terms: tuple[str, ...] | None = None
        bound = None
        while True:
            problem, _ = self.posed(sample, dependence)
            start = self._start(problem, terms)
            verdict = Verdict(start, bound and min(bound, start.objective), "bnb" if bound else "search")
            wanted = screen.wanted(problem.design, start.columns) if seconds_left() else []
            if not wanted and not verdict.proves(problem):
                announce("Proving")
                options = solve_options()
                if options.seconds_left == np.inf and self.options.backend == AUTO:
                    options = replace(options, node_limit=WIDE_PROOF_NODES)
                verdict, wanted = solve_over_all(problem, start, screen, options, bound)
            if not wanted or verdict.interrupted or verdict.proves(problem):
                return problem, verdict
            terms, bound = problem.design.names_of(verdict.solution.z), verdict.bound
            sample = drawing(sample, wanted, every)

    def _start(self, problem: Problem, terms: Sequence[str] | None) -> Solution:
        """The local search's answer, or else the `terms` of a smaller working set's."""
        earlier = None if terms is None else problem.settle(problem.design.mask_of(terms))
        base = required_solution(problem)
        announce("Searching")
        with within(search_seconds(self.options.backend)):
            return best_of(searched_solution(problem, base), [earlier])


def require_nothing_to_merge(sample: Sample) -> None:
    if sample.to_merge:
        raise RegmodelError(
            "Levels are merged, and bins are found, from the residuals of a first choice of terms. "
            "Leave out 'merge' and 'bins', or use HolisticRegressor (regmodel fit)."
        )
