"""Hands a cell to a backend, and believes no more of its answer than can be checked."""

import time
from dataclasses import dataclass, replace

import numpy as np

from regmodel.backends.base import Answer, Backend, SolveOptions
from regmodel.backends.check import Checked, check_answer
from regmodel.compiling.clock import clock
from regmodel.deadline import abandoned_when_late, within
from regmodel.factory.problem import ABSOLUTE_GAP, EXACT_RSS, Problem, Solution
from regmodel.solving.start import padding_cut
from regmodel.solving.tractability import why_intractable

SEARCH = "search"
_ROUND_OFF = 1e-24
_GRACE_SECONDS = 0.25
# Some solvers refuse a time limit beyond this, which is three years.
_FOREVER = 1e8


@dataclass(frozen=True, eq=False)
class Verdict:
    """A solution that obeys every rule, and what is known of its cell. `backend` is "search" if none has seen it."""

    solution: Solution
    bound: float | None = None
    backend: str = SEARCH
    interrupted: bool = False
    notes: tuple[str, ...] = ()
    build_seconds: float = 0.0
    solve_seconds: float = 0.0
    refuted: bool = False

    @property
    def gap(self) -> float | None:
        """(objective - bound) / objective. What is left of an exact fit is round-off, and no gap."""
        if self.bound is None:
            return None
        objective = self.solution.objective
        return (objective - self.bound) / objective if objective - self.bound > ABSOLUTE_GAP else 0.0


def solve_cell(problem: Problem, start: Solution, backend: Backend, options: SolveOptions) -> Verdict:
    """The best solution that the backend can find and the check accepts, with its bound."""
    if problem.is_closed(start.objective, 0.0) or problem.k == 0:
        return Verdict(
            earliest_tie(problem, _sharpened(problem, start)), start.objective * (problem.k == 0), backend.name
        )
    if reason := why_intractable(problem, options.most_selections):
        return Verdict(start, notes=(reason,))
    began, build_seconds, narrowed = time.perf_counter(), 0.0, problem
    while True:
        answer, (found, bound, fault) = Answer(), Checked(start, None)
        # A refit under rules with integers can take any time, in the backend or in the check of its answer.
        with within(options.seconds_left + _GRACE_SECONDS), abandoned_when_late():
            try:
                answer = backend.solve(narrowed, start, options)
            except KeyboardInterrupt:
                answer = Answer(interrupted=True)
            found, bound, fault = check_answer(narrowed, start, answer)
        build_seconds += answer.build_seconds
        assert found is not None
        solution = problem.unpadded(found)
        if problem.constraints.allows(solution.z):
            break
        narrowed, solution = narrowed.adding([padding_cut(problem, solution, found)]), start
        if fault or answer.interrupted or not options.seconds_left:
            break
    notes = [f"The answer of {backend.name} was not accepted as a proof: {fault}." if fault else "", answer.note]
    if (
        not fault
        and not bound
        and not problem.is_closed(solution.objective, 0.0)
        and (floor := problem.loss.floor(problem.design))
    ):
        bound = min(floor, solution.objective)
    solve_seconds = time.perf_counter() - began - build_seconds
    solution = earliest_tie(problem, _sharpened(problem, solution))
    return Verdict(
        solution,
        bound,
        backend.name,
        answer.interrupted,
        tuple(filter(None, notes)),
        build_seconds,
        solve_seconds,
        bool(fault),
    )


def _sharpened(problem: Problem, solution: Solution) -> Solution:
    """A Gram matrix cannot rank fits that are exact to six digits. QR can: add any term that still halves the loss."""
    while problem.loss.degree == 2 and _ROUND_OFF < solution.objective <= EXACT_RSS and solution.size < problem.k:
        larger = (
            problem.settle(solution.z | (np.arange(len(solution.z)) == term)) for term in (~solution.z).nonzero()[0]
        )
        best = min(filter(None, larger), key=lambda found: found.objective, default=solution)
        if best.objective > solution.objective / 2:
            break
        solution = best
    return solution


def earliest_tie(problem: Problem, solution: Solution) -> Solution:
    """Where dependent columns give several selections one fit, the smallest and earliest: the same on every backend."""
    design = problem.design
    while problem.loss.degree == 2 and solution.size:
        cross = design.gram[solution.columns]
        weights = np.linalg.solve(cross[:, solution.columns] + 1e-13 * np.eye(solution.size), cross)
        spanned = np.minimum.reduceat((weights * cross).sum(axis=0), design.term_start[:-1]) > 1 - 1e-9
        for entering in (spanned & ~solution.z).nonzero()[0]:
            involved = np.abs(weights[:, design.column_term == entering]).max(axis=1) > 1e-7
            tie = _swapped_tie(problem, solution, entering, np.unique(design.column_term[solution.columns[involved]]))
            if tie is not None:
                solution = tie
                break
        else:
            break
    return solution


def _swapped_tie(problem: Problem, solution: Solution, entering: int, leaving: np.ndarray) -> Solution | None:
    for term in leaving[leaving > entering][::-1]:
        z = solution.z.copy()
        z[entering], z[term] = True, False
        tie = problem.settle(z)
        if tie is not None and not solution.beats(tie) and tie.size <= solution.size:
            return tie
    return None


def timed_options(seconds: float, options: SolveOptions) -> SolveOptions:
    return replace(options, deadline=np.inf if seconds > _FOREVER else clock() + seconds)
