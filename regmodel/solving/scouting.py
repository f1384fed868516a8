"""Short trials of a proof, which tell whether the whole of it is in reach of some seconds.

A tree's nodes grow about exponentially with the share of the root's gap that it must close. So a search that cannot
close part of the gap soon will not close all of it in time. Trials are limited in nodes, and give the same answer on
any machine.
"""

from dataclasses import replace

from regmodel.backends.base import Backend, Capability, SolveOptions
from regmodel.backends.check import Verdict
from regmodel.backends.choice import get_backend
from regmodel.factory.problem import Problem, Solution
from regmodel.solving.solve import solve_cell

# A node takes about 10 microseconds. The first trial is at the whole proof; the others are (share of the gap, nodes).
_FIRST_NODES = 20_000
_TRIALS = ((0.5, 30_000), (0.7, 150_000))
GIVEN_UP = (
    "A trial showed the proof to be out of reach. To try it all the same, set time_limit (--time-limit) in seconds."
)


def solve_if_tractable(problem: Problem, start: Solution, backend: Backend, options: SolveOptions) -> Verdict:
    """`solve_cell`, unless trials show that it would only sit out its time. The verdict then has the note GIVEN_UP."""
    if not problem.loss.link and (
        problem.design.is_wide or not problem.loss.is_quadratic
    ):  # `why_intractable` has the say on these
        return solve_cell(problem, start, backend, options)
    if Capability.NODE_LIMIT not in backend.capabilities:
        return _after_a_trial_in_z(problem, start, backend, options)
    verdict = solve_cell(problem, start, backend, replace(options, node_limit=_FIRST_NODES))
    root = verdict.bound or 0.0
    for share, nodes in _TRIALS:
        if not _is_open(problem, verdict, options):
            break
        cutoff = root + share * (verdict.solution.objective - root)
        trial = solve_cell(problem, verdict.solution, backend, replace(options, node_limit=nodes, cutoff=cutoff))
        verdict = trial if trial.fault else replace(trial, bound=max(trial.bound or 0.0, verdict.bound or 0.0))
        if _is_open(problem, verdict, options) and not problem.is_closed(cutoff, verdict.bound):
            return replace(verdict, notes=(GIVEN_UP,))
    return solve_cell(problem, verdict.solution, backend, options) if _is_open(problem, verdict, options) else verdict


def _after_a_trial_in_z(problem: Problem, start: Solution, backend: Backend, options: SolveOptions) -> Verdict:
    """A general solver is far slower than bnb, and has no hope where bnb cannot soon prove an easier problem."""
    constraints = problem.constraints
    easier = replace(
        problem,
        checker=None,
        constraints=constraints.of(part for part in constraints.parts if part not in constraints.side_parts),
    )
    trial = solve_cell(
        easier, easier.evaluate(start.z) or start, get_backend("bnb"), replace(options, node_limit=_FIRST_NODES)
    )
    if trial.proves(easier):
        return solve_cell(problem, start, backend, options)
    return Verdict(start, trial.bound, interrupted=trial.interrupted, notes=(GIVEN_UP,))


def _is_open(problem: Problem, verdict: Verdict, options: SolveOptions) -> bool:
    has_ended = verdict.notes or verdict.interrupted or not options.seconds_left
    is_near = options.gap and verdict.gap is not None and verdict.gap <= options.gap + problem.tolerance
    return not has_ended and not is_near and not verdict.proves(problem)
