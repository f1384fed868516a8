"""The proofs of a fit, which share one time limit."""

import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace
from functools import partial

from regmodel.backends.base import Backend, Capability, SolveOptions
from regmodel.backends.check import check_answer
from regmodel.backends.choice import AUTO
from regmodel.compiling.clock import clock
from regmodel.deadline import seconds_left, within
from regmodel.factory.problem import Problem, Solution
from regmodel.parallel import Workers
from regmodel.progress import announce
from regmodel.selection.cells import Cell, Cells
from regmodel.selection.options import FitOptions
from regmodel.solving.budget import proof_seconds
from regmodel.solving.scouting import solve_if_tractable
from regmodel.solving.solve import Verdict, solve_cell, timed_options

# A node costs about the square of the number of columns; each cell's quick proof gets this much of that work.
_QUICK_WORK = 400_000
_MOST_QUICK_NODES, _MOST_QUICK_COLUMNS, _QUICK_MISSES = 5000, 64, 3
# With more columns than rows there is no bound but enumeration. These many selections take under a second.
_ENUMERABLE, _ENUMERABLE_BY_MILP = 30_000_000, 500


class Prover:
    def __init__(self, backend: Backend, options: FitOptions, workers: Workers) -> None:
        self._backend, self._workers, self._options = backend, workers, options
        self._allowance = options.budget.proofs
        self._tried: dict[Cell, bytes] = {}
        self.interrupted = False

    def quickly(self, cells: Cells, favoured: int) -> None:
        """Prove each polished cell that a small, fixed number of nodes can prove.

        Past the size that validation has `favoured`, the cells matter little and get harder, so a few misses end it.
        """
        design = cells.design
        nodes = min(_QUICK_WORK // max(len(design.columns), 1) ** 2, _MOST_QUICK_NODES)
        if Capability.NODE_LIMIT not in self._backend.capabilities or not nodes or design.is_wide or self._is_over:
            return
        announce("Proving the easy sizes")
        options = SolveOptions(verbose=self._options.verbose, node_limit=nodes)
        # A node's fit takes the cube of the size, which the count of nodes leaves out.
        small = [cell for cell in cells if cells.path.polished[cell] and cells.path.size[cell] <= _MOST_QUICK_COLUMNS]
        misses = [0] * len(cells.gammas)
        with self._spending() as seconds, within(seconds / 2):
            for level, place in small:
                if misses[level] == _QUICK_MISSES:
                    continue
                if (level, place) not in cells.verdicts:
                    self._try(cells, (level, place), options)
                    if self.interrupted or not seconds_left():
                        break
                if cells.path.limits[place] > favoured and not cells.is_proven((level, place)):
                    misses[level] += 1

    def _try(self, cells: Cells, cell: Cell, options: SolveOptions) -> None:
        problem, start = cells.problem(cell), cells.start(cell)
        answer = self._backend.solve(problem, start, timed_options(seconds_left(), options))
        found, bound, _ = check_answer(problem, start, answer)
        settled = start if found is start else found and problem.settle(found.z)
        cells.record(cell, Verdict(settled or start, bound, self._backend.name))
        self.interrupted = answer.interrupted

    def fully(self, cells: Cells, wanted: Sequence[Cell], accepts: Callable[[Verdict], bool] = lambda _: True) -> bool:
        """Solve those of the cells that have not been tried as they stand. False if there was none.

        A cell keeps its selection, with the new bound, unless `accepts` takes the better one.
        """
        open_cells = [cell for cell in wanted if self._tried.get(cell) != cells.path.selected[cell].tobytes()]
        if self._is_over or not open_cells:
            return False
        options = SolveOptions(verbose=self._options.verbose, most_selections=self._most_selections(cells))
        is_default = self._options.budget.is_auto and (self._options.prove, self._options.backend) == ("best", AUTO)
        solve = solve_if_tractable if is_default else solve_cell
        announce("Proving", 0, len(open_cells) if len(open_cells) > 1 else None)
        with self._spending() as seconds:
            # Wall-clock time, since a worker on another machine has its own monotonic clock.
            prove = partial(_prove, solve, self._backend, options, time.time() + seconds)
            tasks = [
                partial(prove, cells.problem(cell), cells.start(cell), cells.verdicts.get(cell)) for cell in open_cells
            ]
            for done, (cell, verdict) in enumerate(zip(open_cells, self._workers.run(tasks), strict=True), start=1):
                if not accepts(verdict):
                    verdict = replace(verdict, solution=cells.start(cell))
                cells.record(cell, verdict)
                self._tried[cell] = verdict.solution.z.tobytes()
                announce("Proving", done, len(open_cells))
                if verdict.interrupted:
                    raise KeyboardInterrupt
        return True

    @property
    def _is_over(self) -> bool:
        return self.interrupted or self._options.prove == "none" or not proof_seconds(self._allowance)

    @contextmanager
    def _spending(self) -> Iterator[float]:
        """Yields the seconds that the block may take, and charges it what it does take. Ctrl-C ends the proofs."""
        began = clock()
        try:
            yield proof_seconds(self._allowance)
        except KeyboardInterrupt:
            self.interrupted = True
        self._allowance = max(self._allowance - (clock() - began), 0)

    def _most_selections(self, cells: Cells) -> float | None:
        if self._options.prove == "all" or (cells.method.loss.degree == 1 and self._options.backend != AUTO):
            return None
        return _ENUMERABLE if Capability.NODE_LIMIT in self._backend.capabilities else _ENUMERABLE_BY_MILP


def _prove(
    solve: Callable[[Problem, Solution, Backend, SolveOptions], Verdict],
    backend: Backend,
    options: SolveOptions,
    until: float,
    problem: Problem,
    start: Solution,
    earlier: Verdict | None,
) -> Verdict:
    """The cell's verdict, from an exact refit of the start."""
    known, options = earlier or Verdict(start), timed_options(until - time.time(), options)
    if not options.seconds_left:
        return known
    known = replace(known, solution=problem.evaluate(start.z, start.fit) or start)
    if problem.is_closed(known.solution.objective, known.bound):
        return known
    return solve(problem, known.solution, backend, options)
