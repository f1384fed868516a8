"""Splits one hard proof among workers.

A trial in this process finishes any easy proof. Otherwise the problem is cut into parts, each is handed to the backend
as a problem of its own, and the least of their bounds is the bound of the whole. A part counts as open until a checked
answer says otherwise, so no time limit, Ctrl-C or lost worker can make a proof out of less than one.
"""

import time
from collections import Counter
from contextlib import closing
from dataclasses import replace
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from regmodel.backends.base import Answer, Backend, Capability, SolveOptions, total_nodes
from regmodel.backends.check import Verdict, check_answer
from regmodel.compiling.clock import clock
from regmodel.constraints.counts import AtLeast
from regmodel.crews import LOST, Crew
from regmodel.deadline import abandoned_when_late, within
from regmodel.effort import (
    CUTS_A_PART,
    GRACE_SECONDS,
    LEAST_SPLIT_SECONDS,
    PARTS_A_WORKER,
    PROBE_NODES,
    UNSPLIT_NODES,
    UNSPLIT_SECONDS,
)
from regmodel.factory.rules import restricted
from regmodel.model.constraint import Constraint
from regmodel.model.problem import Problem, Solution, best_of
from regmodel.parallel import parcel_of
from regmodel.solving.parts import Cutter, Part
from regmodel.solving.ties import earliest_tie, span_of

Outcome = tuple[Answer, Verdict]
WORKER_LOST = (
    "The proof was given up, since its workers died. They may have run out of memory, or been unable to import a rule. "
    "Try fewer, or leave out n_jobs and scheduler."
)
# The proof is given up once one part has been lost so often, since that part may be what kills its workers.
_MOST_LOSSES = 3
# After Ctrl-C or the deadline, the running parts have so many seconds to hand in their models.
_LAST_CALL_SECONDS = 1.0
# A part's work grows about as this power of its gap, by which a time limit is shared out.
_GROWTH = 4


def answer_by_all_workers(problem: Problem, start: Solution, backend: Backend, options: SolveOptions) -> Outcome:
    """The backend's answer, and what the check makes of it. A proof that turns out to be hard is split."""
    workers, options = options.workers, replace(options, workers=None)
    is_brief = options.node_limit is not None or options.seconds_left < LEAST_SPLIT_SECONDS
    if workers is None or is_brief or not workers.are_elsewhere:
        return _checked_answer(problem, start, backend, options)
    if Capability.NODE_LIMIT in backend.capabilities:
        trying = replace(options, node_limit=UNSPLIT_NODES)
    else:
        trying = _for_at_most(UNSPLIT_SECONDS, options)
    answer, trial = _checked_answer(problem, start, backend, trying)
    if answer.interrupted or trial.fault or not options.seconds_left or _is_closed(problem, trial, options):
        return answer, trial
    if trying.node_limit is None:
        was_cut_short = trying.seconds_left < UNSPLIT_SECONDS / 2
    else:
        was_cut_short = (answer.nodes or 0) >= UNSPLIT_NODES
    if not was_cut_short:  # something other than effort stands in its way, which parts would not cure
        return _checked_answer(problem, start, backend, options)

    proof = _SplitProof(problem, backend, options, answer, trial)
    try:
        with closing(workers.crew(importing=__name__)) as crew:
            proof.cut(PARTS_A_WORKER * crew.count)
            proof.hand_out(crew)
        proof.settle_ties(start)
    except KeyboardInterrupt:
        proof.answer = replace(proof.answer, interrupted=True)
    return proof.answer, proof.verdict


def _checked_answer(
    problem: Problem, start: Solution, backend: Backend, options: SolveOptions, part: tuple[Constraint, ...] = ()
) -> Outcome:
    """The backend's answer within the `part`, and what the check makes of it. If either is abandoned, the start stands.

    Both refit selections, which under rules with integers can take any time. A solver often stops just at its deadline,
    so each gets the grace period.
    """
    answer, verdict = Answer(), Verdict(start)
    with abandoned_when_late():
        with within(options.seconds_left + GRACE_SECONDS):
            try:
                answer = backend.solve(restricted(problem, part) if part else problem, start, options)
            except KeyboardInterrupt:
                answer = Answer(interrupted=True)
        if part and answer.bound is not None:  # a part's bound may well be above a solution of another part
            answer = replace(answer, bound=min(answer.bound, start.objective))
        with within(options.seconds_left + GRACE_SECONDS):
            verdict = check_answer(problem, start, answer)
    return answer, verdict


def _solve_in_worker(solve: partial[Outcome], options: SolveOptions, seconds: float, until: float) -> Outcome:
    """`until` is wall-clock time, since a worker on another machine has its own monotonic clock."""
    return solve(options=replace(options, deadline=clock() + min(seconds, until - time.time())))


def _for_at_most(seconds: float, options: SolveOptions) -> SolveOptions:
    return replace(options, deadline=min(options.deadline, clock() + seconds))


def _is_closed(problem: Problem, verdict: Verdict, options: SolveOptions) -> bool:
    return problem.is_closed(verdict.solution.objective * (1 - options.gap), verdict.bound)


class _Ticket(NamedTuple):
    """A part that a worker has, and the time.monotonic() at which its share of the time ends."""

    part: Part
    due: float


class _SplitProof:
    """What is known so far. `answer` gathers the effort, the notes and Ctrl-C."""

    def __init__(self, problem: Problem, backend: Backend, options: SolveOptions, answer: Answer, trial: Verdict):
        self._problem, self._backend, self._options = problem, backend, options
        self._takes_a_cutoff = Capability.NODE_LIMIT in backend.capabilities
        self._trial = trial
        self._best = trial.solution
        self._fault = ""
        # The bound of each part. Together these parts always hold every selection.
        self._bounds: dict[Part, float] = {}
        self._found: list[tuple[Solution, Part]] = []
        self._waiting: list[Part] = []
        self._losses: Counter[Part] = Counter()
        self.answer = replace(answer, solve_seconds=None, note="")

    @property
    def verdict(self) -> Verdict:
        if self._fault:
            return Verdict(self._best, fault=self._fault)
        bound = min(self._bounds.values(), default=self._trial.bound or 0.0)
        return Verdict(self._best, min(bound, self._best.objective) or self._trial.bound)

    @property
    def _is_stopped(self) -> bool:
        has_failed = bool(self._fault) or self.answer.note == WORKER_LOST
        return has_failed or self.answer.interrupted or not self._options.seconds_left

    def _is_open(self, part: Part) -> bool:
        return not _is_closed(self._problem, Verdict(self._best, self._bounds[part]), self._options)

    def _open_parts(self) -> list[Part]:
        """The hardest first."""
        return sorted(filter(self._is_open, self._bounds), key=lambda part: (self._bounds[part], -part.room))

    def cut(self, count: int) -> None:
        """Halve the hardest part until so many are open. A probe of each half closes it, or tells how hard it is."""
        cutter = Cutter(self._problem, self._best)
        self._bounds = dict.fromkeys(cutter.whole(), self._trial.bound or 0.0)
        for _ in range(CUTS_A_PART * count):
            open_parts = self._open_parts()
            hardest = next((part for part in open_parts if part.strongest is not None), None)
            if hardest is None or len(open_parts) >= count or self._is_stopped:
                return
            halves = cutter.halves(hardest)
            self._bounds |= dict.fromkeys(halves, self._bounds[hardest])
            del self._bounds[hardest]
            for half in halves:
                if self._takes_a_cutoff and not self._is_stopped:
                    self._record(half, self._solver(half)(options=replace(self._asking(), node_limit=PROBE_NODES)))

    def hand_out(self, crew: Crew) -> None:
        """Keep every worker busy until the parts are done, or the proof is stopped."""
        self._waiting = self._open_parts()
        try:
            while (self._waiting or crew.running) and not self._is_stopped:
                while self._waiting and len(crew.running) < crew.count:
                    self._submit(crew)
                if reply := crew.reply(self._options.seconds_left):
                    self._take(*reply)
        except KeyboardInterrupt:
            self.answer = replace(self.answer, interrupted=True)
        if self.answer.interrupted:
            crew.interrupt()
        while reply := crew.reply(_LAST_CALL_SECONDS):
            self._take(*reply)

    def _submit(self, crew: Crew) -> None:
        """Hand out the first of the waiting parts, with its share of the time that is left."""
        weights = [self._gap(part) ** _GROWTH for part in self._waiting]
        left = self._options.seconds_left
        # The workers' time together, less what the running parts have been promised.
        promised = sum(min(max(ticket.due - time.monotonic(), 0.0), left) for ticket in crew.running.values())
        seconds = left if left == np.inf else min((crew.count * left - promised) * weights[0] / sum(weights), left)
        part = self._waiting.pop(0)
        task = partial(_solve_in_worker, self._solver(part), self._asking(), seconds, time.time() + left)
        crew.submit(_Ticket(part, time.monotonic() + seconds), parcel_of(task))

    def _gap(self, part: Part) -> float:
        return max(1 - self._bounds[part] / self._trial.solution.objective, self._problem.tolerance)

    def _take(self, ticket: _Ticket, reply: Any) -> None:
        """Note a worker's reply. A part waits for another turn if it was lost, or if its share of the time ran out."""
        part = ticket.part
        if reply is LOST:
            self._waiting.insert(0, part)
            self._losses[part] += 1
            if self._losses[part] == _MOST_LOSSES:
                self.answer = replace(self.answer, note=WORKER_LOST)
            return
        outcome, _ = reply
        self._record(part, outcome)
        if self._is_open(part) and time.monotonic() >= ticket.due:
            self._waiting.append(part)

    def _solver(self, part: Part, *rules: Constraint) -> partial[Outcome]:
        """A backend that takes no cutoff gets the start as one more selection of the part, which prunes as well."""
        start = self._trial.solution
        fixing = part.fixing(self._problem.design, None if self._takes_a_cutoff else start)
        return partial(_checked_answer, self._problem, start, self._backend, part=(fixing, *rules))

    def _asking(self) -> SolveOptions:
        """A part must beat the trial's answer. It need only tie with a later one, so that every tie comes to light."""
        cutoff = min(self._trial.solution.objective, self._best.objective * (1 + 2 * self._problem.tolerance))
        return replace(self._options, cutoff=cutoff * (1 - self._options.gap))

    def _record(self, part: Part, outcome: Outcome) -> None:
        answer, verdict = outcome
        if verdict.solution.beats(self._trial.solution):
            self._found.append((verdict.solution, part))
            self._best = best_of(self._best, [verdict.solution])
        self._fault = self._fault or verdict.fault
        self._bounds[part] = max(self._bounds[part], verdict.bound or 0.0)
        self.answer = replace(
            self.answer,
            interrupted=self.answer.interrupted or answer.interrupted,
            note=self.answer.note or answer.note,
            nodes=total_nodes(self.answer.nodes, answer.nodes),
        )

    def settle_ties(self, start: Solution) -> None:
        """Where a new best model has a rival that is as good, take the one that a single process would find.

        `earliest_tie` chooses among selections with one span. Between others only the order of the search decides, so
        the search is then run whole. That is rare: it takes a symmetry in the data, and a best model found late.
        """
        if self._best is self._trial.solution or self._is_stopped or not self.verdict.proves(self._problem):
            return
        if self._takes_a_cutoff:
            self._look_for_a_rival()
        problem = self._problem
        near = self._best.objective * (1 + problem.tolerance)
        contenders = [self._trial.solution, *(solution for solution, _ in self._found)]
        rivals = {
            earliest_tie(problem, problem.unpadded(one)).z.tobytes() for one in contenders if one.objective <= near
        }
        if len(rivals) == 1 or self._is_stopped:
            return
        answer, whole = _checked_answer(problem, start, self._backend, self._options)
        self.answer = replace(self.answer, interrupted=answer.interrupted)
        if whole.proves(problem):
            self._best = whole.solution

    def _look_for_a_rival(self) -> None:
        """A part tells only of its best model. Search the winner's part again, for one with a term outside its span."""
        design = self._problem.design
        part = next(part for solution, part in self._found if solution is self._best)
        _, is_spanned = span_of(design, self._best.columns)
        others = design.names_of(~np.logical_and.reduceat(is_spanned, design.term_start[:-1]))
        if not others:
            return
        answer, verdict = self._solver(part, AtLeast(others, 1))(options=self._asking())
        self.answer = replace(self.answer, interrupted=answer.interrupted)
        self._found.append((verdict.solution, part))
