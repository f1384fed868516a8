"""The proofs of a fit, which share one time limit."""

import time
from collections.abc import Sequence
from dataclasses import replace
from functools import partial

from regmodel.backends.base import Backend, Capability, SolveOptions
from regmodel.backends.check import check_answer
from regmodel.backends.choice import AUTO
from regmodel.factory.problem import Problem, Solution
from regmodel.parallel import Workers
from regmodel.progress import announce
from regmodel.search.solve import Verdict, solve_cell, timed_options
from regmodel.selection.cells import Cell, Cells
from regmodel.selection.options import FitOptions

# A node costs about the square of the number of columns; each cell's quick proof gets this much of that work.
_QUICK_WORK = 400_000
_MOST_QUICK_NODES = 5000
# With more columns than rows there is no bound but enumeration. These many selections take under a second.
_ENUMERABLE, _ENUMERABLE_BY_MILP = 30_000_000, 500


class Prover:
    def __init__(self, backend: Backend, options: FitOptions, workers: Workers) -> None:
        self._backend, self._workers, self._options = backend, workers, options
        self._seconds_left = options.time_limit
        self._tried: dict[Cell, bytes] = {}
        self.interrupted = False
        if not self._is_over:
            backend.prepare()

    def quickly(self, cells: Cells) -> None:
        """Prove each cell that a small, fixed number of nodes can prove."""
        design = cells.design
        nodes = min(_QUICK_WORK // max(len(design.columns), 1) ** 2, _MOST_QUICK_NODES)
        if Capability.NODE_LIMIT not in self._backend.capabilities or not nodes or design.is_wide or self._is_over:
            return
        began, options = (
            time.monotonic(),
            timed_options(self._seconds_left, SolveOptions(verbose=self._options.verbose, node_limit=nodes)),
        )
        try:
            for cell in [cell for cell in cells if cell not in cells.verdicts]:
                problem, start = cells.problem(cell), cells.start(cell)
                answer = self._backend.solve(problem, start, options)
                found, bound, _ = check_answer(problem, start, answer)
                settled = start if found is start else found and problem.settle(found.z)
                cells.record(cell, Verdict(settled or start, bound, self._backend.name))
                self.interrupted = answer.interrupted
                if self.interrupted or not options.seconds_left:
                    break
        except KeyboardInterrupt:
            self.interrupted = True
        self._spend(began)

    def fully(self, cells: Cells, wanted: Sequence[Cell]) -> bool:
        """Solve those of the cells that have not been tried as they stand. False if there was none."""
        open_cells = [cell for cell in wanted if self._tried.get(cell) != cells.path.selected[cell].tobytes()]
        if self._is_over or not open_cells:
            return False
        began = time.monotonic()
        # Wall-clock time, since a worker on another machine has its own monotonic clock.
        until = None if self._seconds_left is None else time.time() + self._seconds_left
        options = SolveOptions(verbose=self._options.verbose, reach=self._reach(cells))
        announce("Proving", 0, len(open_cells) if len(open_cells) > 1 else None)
        try:
            tasks = [
                partial(
                    _prove,
                    cells.problem(cell),
                    cells.start(cell),
                    cells.verdicts.get(cell),
                    self._backend,
                    options,
                    until,
                )
                for cell in open_cells
            ]
            for done, (cell, verdict) in enumerate(zip(open_cells, self._workers.run(tasks), strict=True), start=1):
                cells.record(cell, verdict)
                self._tried[cell] = verdict.solution.z.tobytes()
                announce("Proving", done, len(open_cells))
                if verdict.interrupted:
                    raise KeyboardInterrupt
        except KeyboardInterrupt:
            self.interrupted = True
        self._spend(began)
        return True

    @property
    def _is_over(self) -> bool:
        return self.interrupted or self._options.prove == "none" or self._seconds_left == 0

    def _spend(self, began: float) -> None:
        if self._seconds_left is not None:
            self._seconds_left = max(self._seconds_left - (time.monotonic() - began), 0)

    def _reach(self, cells: Cells) -> float | None:
        if self._options.prove == "all" or (cells.method.loss.degree == 1 and self._options.backend != AUTO):
            return None
        return _ENUMERABLE if Capability.NODE_LIMIT in self._backend.capabilities else _ENUMERABLE_BY_MILP


def _prove(
    problem: Problem,
    start: Solution,
    earlier: Verdict | None,
    backend: Backend,
    options: SolveOptions,
    until: float | None,
) -> Verdict:
    """The cell's verdict, from an exact refit of the start."""
    start = problem.evaluate(start.z, start.fit) or start
    known = Verdict(start) if earlier is None else replace(earlier, solution=start)
    if problem.is_closed(start.objective, known.bound):
        return known
    backend.prepare()
    if until is not None and time.time() >= until:
        return known
    return solve_cell(problem, start, backend, timed_options(None if until is None else until - time.time(), options))
