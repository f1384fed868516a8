"""Hands a cell to a backend, and believes no more of its answer than can be checked."""

import time
from dataclasses import replace
from functools import partial

import numpy as np

from regmodel.backends.base import Backend, Capability, SolveOptions
from regmodel.backends.check import Verdict
from regmodel.compiling.clock import clock
from regmodel.effort import TRIAL_NODES
from regmodel.factory.rules import restricted
from regmodel.model.problem import Problem, Solution
from regmodel.solving.checking import solve_by_cuts
from regmodel.solving.shortcuts import shortcuts_for
from regmodel.solving.split import answer_by_all_workers
from regmodel.solving.start import padding_cut
from regmodel.solving.ties import earliest_tie, sharpened

# Some solvers refuse a time limit beyond this, which is three years.
_FOREVER = 1e8


def why_intractable(problem: Problem, most_selections: float | None) -> str:
    """The reason not to attempt a proof, or nothing. `most_selections` is how many the backend can enumerate."""
    if most_selections is None:
        return ""
    # With as many columns as rows the full fit is exact, and nothing but enumeration gives a bound.
    if problem.design.is_wide and problem.count_selections() > most_selections:
        return (
            "With as many columns as rows no proof is in reach. To try one all the same, set prove='all' "
            "(--prove all) in a fit, or give a subset a time limit."
        )
    return problem.loss.why_intractable(problem)


def solve_cell(problem: Problem, start: Solution, backend: Backend, options: SolveOptions) -> Verdict:
    """The best solution that the backend can find and the check accepts, with its bound. `start` passes the checks."""
    if problem.is_closed(start.objective, 0.0) or problem.k == 0:
        bound = start.objective if problem.k == 0 else 0.0
        return Verdict(earliest_tie(problem, sharpened(problem, start)), bound, backend.name)
    problem, floor = shortcuts_for(problem.loss).screened(problem, start)
    if reason := why_intractable(problem, options.most_selections):
        if floor <= 0 or Capability.NODE_LIMIT not in backend.capabilities:
            return Verdict(start, floor if floor > 0 else None, notes=(reason,))
        options = replace(options, node_limit=TRIAL_NODES)  # a ridge term may have screened out most columns
    if problem.checker is None or Capability.CHECKS in backend.capabilities:
        verdict = _solve(problem, start, backend, options)
    else:
        verdict = solve_by_cuts(problem, start, partial(_solve, backend=backend, options=options), options)
    if floor > 0 and not verdict.fault:
        verdict = replace(verdict, bound=min(max(verdict.bound or 0.0, floor), verdict.solution.objective))
    if reason and not verdict.proves(problem):
        return replace(verdict, notes=(*verdict.notes, reason))
    return verdict


def _solve(problem: Problem, start: Solution, backend: Backend, options: SolveOptions) -> Verdict:
    """Solve with the user's solver options. If one of them may spoil a bound, a proof is repeated without it.

    The times that are reported stay those of the first run.
    """
    verdict = _checked_run(problem, start, backend, options)
    doubtful = backend.doubtful_settings()
    if not doubtful:
        return verdict
    doubt = f"The option {doubtful[0]} may change what {backend.name} takes for a proof, so"
    if not verdict.proves(problem) or verdict.interrupted:
        return replace(verdict, bound=None, notes=(*verdict.notes, f"{doubt} its bound is not used."))
    harmless = {name: value for name, value in backend.settings.items() if name not in doubtful}
    again = _checked_run(problem, verdict.solution, backend.configured(harmless), options)
    notes = (*again.notes, f"{doubt} the problem was solved again without it.")
    return replace(
        verdict,
        solution=again.solution,
        bound=again.bound,
        interrupted=again.interrupted,
        notes=notes,
        fault=again.fault,
    )


def _checked_run(problem: Problem, start: Solution, backend: Backend, options: SolveOptions) -> Verdict:
    """Run the backend, and again for as long as its answer evades a cut by adding terms whose coefficients are 0."""
    began = time.perf_counter()
    solve_seconds = 0.0
    narrowed = problem
    while True:
        asked = time.perf_counter()
        answer, verdict = answer_by_all_workers(narrowed, start, backend, options)
        solve_seconds += time.perf_counter() - asked if answer.solve_seconds is None else answer.solve_seconds
        solution = problem.unpadded(verdict.solution)
        failure = None if solution is start else problem.failure(solution)
        if failure:
            solution = start
            verdict = Verdict(start, fault=f"its solution fails a check, as {failure.reason}")
        if problem.constraints.allows(solution.z):
            break
        narrowed = restricted(narrowed, [padding_cut(problem, solution, verdict.solution)])
        solution = start
        if verdict.fault or answer.interrupted or not options.seconds_left:
            break
    build_seconds = time.perf_counter() - began - solve_seconds
    bound = verdict.bound
    if not verdict.fault and not bound and not problem.is_closed(solution.objective, 0.0):
        bound = min(problem.loss.floor(problem), solution.objective) or bound
    refusal = f"The answer of {backend.name} was not accepted as a proof: {verdict.fault}." if verdict.fault else ""
    return Verdict(
        solution=earliest_tie(problem, sharpened(problem, solution)),
        bound=bound,
        backend=backend.name,
        interrupted=answer.interrupted,
        notes=tuple(note for note in (refusal, answer.note) if note),
        fault=verdict.fault,
        build_seconds=build_seconds,
        solve_seconds=solve_seconds,
        nodes=answer.nodes,
        free_binaries=answer.free_binaries,
    )


def timed_options(seconds: float, options: SolveOptions) -> SolveOptions:
    """The options, with a deadline this many seconds from now."""
    return replace(options, deadline=np.inf if seconds > _FOREVER else clock() + seconds)
