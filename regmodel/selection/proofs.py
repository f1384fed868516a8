"""The proofs of a fit, which share one time limit."""

import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace
from functools import cached_property, partial

from regmodel.backends.base import Backend, Capability, SolveOptions
from regmodel.backends.bnb.backend import BranchAndBound
from regmodel.backends.check import Verdict, check_answer
from regmodel.backends.choice import AUTO, choose_backend
from regmodel.compiling.clock import clock
from regmodel.deadline import seconds_left, within
from regmodel.effort import CHECKED_PROOF_NODES, ENUMERABLE, ENUMERABLE_BY_MILP, QUICK_PROOF_NODES, QUICK_PROOF_WORK
from regmodel.model.path import Cell
from regmodel.model.problem import Problem, Solution
from regmodel.options import Options
from regmodel.parallel import Workers
from regmodel.progress import announce
from regmodel.selection.grid import Grid
from regmodel.selection.inspection import Inspector
from regmodel.selection.scores import Scores
from regmodel.solving.budget import Budget, proof_seconds
from regmodel.solving.scouting import Solve, solve_by_the_faster, solve_if_tractable
from regmodel.solving.solve import solve_cell, timed_options

# The largest model that gets a quick proof, in columns.
_MOST_QUICK_COLUMNS = 64
# Past the size with the best score, the quick proofs at an L1 weight end once this many have failed.
_QUICK_MISSES = 3
# A check takes twice as long once rows times (size squared + 200) reaches this.
_DOUBLE_CHECK = 3e5


class Prover:
    def __init__(self, problem: Problem, options: Options, workers: Workers) -> None:
        """The backend is one that suits problems like this one."""
        self._problem, self._workers, self._options = problem, workers, options
        self._allowance = Budget.of(options.time_limit).proofs
        self._solving = SolveOptions(verbose=options.verbose, gap=options.gap or 0.0)
        self._tried: dict[Cell, bytes] = {}
        self.interrupted = False

    @cached_property
    def _backend(self) -> Backend:
        return choose_backend(self._options.backend, self._problem, self._options.solver_options)

    def expect(self) -> None:
        """Say, before the search, that proofs are to come. A backend that cannot serve is refused here."""
        if self._options.backend == AUTO and self._is_over:
            return
        if isinstance(self._backend, BranchAndBound) and not self._is_over:
            self._backend.expect_to_solve(self._problem)

    def quickly(self, grid: Grid, scores: Scores) -> Grid:
        """The grid with a verdict on each polished cell that a small, fixed number of nodes may prove.

        Past the size with the best score, the cells matter little and get harder, so a few misses end it.
        """
        design, path = grid.search.design, grid.path
        nodes = min(QUICK_PROOF_WORK // max(len(design.columns), 1) ** 2, QUICK_PROOF_NODES)
        if self._is_over or Capability.NODE_LIMIT not in self._backend.capabilities or not nodes or design.is_wide:
            return grid
        if grid.largest.checker:  # a node limit says little of the time that checks take
            return grid
        announce("Proving the easy sizes")
        options = replace(self._solving, node_limit=nodes)
        # A node's fit takes the cube of the size, which the count of nodes leaves out.
        small = [cell for cell in grid if path.polished[cell] and path.size[cell] <= _MOST_QUICK_COLUMNS]
        favoured = path.limits[scores.error_of(grid).min(axis=0).argmin()]
        misses = [0] * len(grid.gammas)
        verdicts = dict(grid.verdicts)
        with self._spending() as seconds, within(seconds / 2):
            for cell in (cell for cell in small if misses[cell.level] < _QUICK_MISSES):
                if cell not in verdicts:
                    verdicts[cell] = self._try(grid.problem(cell), grid.start(cell), options)
                    if self.interrupted or not seconds_left():
                        break
                if path.limits[cell.place] > favoured and not verdicts[cell].proves(grid.largest):
                    misses[cell.level] += 1
        return grid.with_verdicts({cell: verdicts[cell] for cell in verdicts.keys() - grid.verdicts.keys()})

    def _try(self, problem: Problem, start: Solution, options: SolveOptions) -> Verdict:
        answer = self._backend.solve(problem, start, timed_options(seconds_left(), options))
        self.interrupted = answer.interrupted
        found = check_answer(problem, start, answer)
        settled = found.solution if (found.solution.z == start.z).all() else problem.settle(found.solution.z)
        return Verdict(settled or start, found.bound, self._backend.name)

    def fully(self, grid: Grid, wanted: Sequence[Cell], accepts: Callable[[Verdict], bool] = lambda _: True) -> Grid:
        """The grid once those of the cells are solved that have not been tried as they stand; itself if there is none.

        A cell keeps its selection, with the new bound, unless `accepts` takes the better one.
        """
        cells = [cell for cell in wanted if self._tried.get(cell) != grid.path.selected[cell].tobytes()]
        if self._is_over or not cells:
            return grid
        options = replace(self._solving, most_selections=self._most_selections(grid.largest))
        solve: Solve = solve_cell
        if self._is_default:
            solve = solve_if_tractable
        elif self._options.backend == AUTO:
            solve = partial(solve_by_the_faster, solve_cell)
        verdicts = {}
        announce("Proving", 0, len(cells) if len(cells) > 1 else None)
        with self._spending() as seconds:
            # Wall-clock time, since a worker on another machine has its own monotonic clock.
            until = time.time() + seconds
            # Several cells keep the workers busy, one each. A single cell is split among them, from here.
            among, within_each = (self._workers, None) if len(cells) > 1 else (Workers(), self._workers)
            prove = partial(_prove, solve, self._backend, replace(options, workers=within_each), until)
            tasks = [partial(prove, grid.problem(cell), grid.start(cell), grid.verdicts.get(cell)) for cell in cells]
            for cell, verdict in zip(cells, among.run(tasks), strict=True):
                verdicts[cell] = verdict if accepts(verdict) else replace(verdict, solution=grid.start(cell))
                self._tried[cell] = verdicts[cell].solution.z.tobytes()
                announce("Proving", len(verdicts), len(cells))
                if verdict.interrupted:
                    raise KeyboardInterrupt
        return grid.with_verdicts(verdicts)

    def among_passing(self, grid: Grid, cell: Cell, inspector: Inspector) -> Grid:
        """As `fully`, for a cell whose selection passes. If a better one fails, the backend goes on with the checks."""
        failed: list[Verdict] = []

        def passes(verdict: Verdict) -> bool:
            if inspector.failure(verdict.solution.z, grid.problem(cell)):
                failed.append(verdict)
            return verdict not in failed

        tried = self.fully(grid, [cell], passes)
        if not failed or not failed[0].proves(grid.largest) or self._is_over:
            return tried
        known = tried.verdicts[cell]
        problem = replace(grid.problem(cell), checker=inspector.checker)
        options = replace(self._solving, workers=self._workers)
        if self._is_default:
            if inspector.is_over_budget:
                return tried
            cost = 1 + problem.design.n * (problem.k**2 + 200) / _DOUBLE_CHECK
            options = replace(options, node_limit=int(CHECKED_PROOF_NODES / cost))
        announce("Proving")
        with self._spending() as seconds:
            found = _prove(solve_cell, self._backend, options, time.time() + seconds, problem, known.solution, known)
            self.interrupted = found.interrupted
            self._tried[cell] = found.solution.z.tobytes()
            if not found.fault and passes(found):
                return tried.with_verdicts({cell: replace(found, bound=max(found.bound or 0.0, known.bound or 0.0))})
        return tried

    @property
    def _is_default(self) -> bool:
        return (self._options.time_limit, self._options.prove, self._options.backend) == (AUTO, "best", AUTO)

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

    def _most_selections(self, problem: Problem) -> float | None:
        if self._options.prove == "all" or (self._options.backend != AUTO and not problem.design.is_wide):
            return None
        return ENUMERABLE if Capability.NODE_LIMIT in self._backend.capabilities else ENUMERABLE_BY_MILP


def _prove(
    solve: Solve,
    backend: Backend,
    options: SolveOptions,
    until: float,
    problem: Problem,
    start: Solution,
    earlier: Verdict | None,
) -> Verdict:
    """The cell's verdict, from an exact refit of the start."""
    known = earlier or Verdict(start)
    options = timed_options(until - time.time(), options)
    if not options.seconds_left:
        return known
    known = replace(known, solution=problem.evaluate_in_time(start.z, start.fit) or start)
    if known.proves(problem):
        return known
    return solve(problem, known.solution, backend, options)
