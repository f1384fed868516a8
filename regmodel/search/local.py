"""The local search under any rules: a greedy pass, and descents at the sizes that matter most."""

import copy
from collections.abc import Iterable, Iterator
from functools import cached_property
from itertools import pairwise

import numpy as np

from regmodel.deadline import abandoned_when_late, checkpoint, seconds_left, within
from regmodel.design.scaling import Design
from regmodel.effort import GRACE_SECONDS, SEARCH_SLICE_WORK
from regmodel.factory.rules import with_rules
from regmodel.losses.least_squares import LeastSquares
from regmodel.model.candidate import Failure
from regmodel.model.constraint import Constraint
from regmodel.model.linear_constraints import LinearConstraints
from regmodel.model.path import Path, Point, new_path
from regmodel.model.problem import Problem
from regmodel.model.quadratic import Quadratic
from regmodel.numerics.gram import ActiveSet
from regmodel.numerics.side_rows import has_any, no_side_rows
from regmodel.search.descent import Workspace, active_set_for, fit_point, make_visits, neighbours, workspace_near
from regmodel.search.greedy import forward_selection, greedy_points
from regmodel.search.refits import visit_by_refits
from regmodel.search.schedule import Schedule, affordable, is_better, lone_visit, scan_work, schedules
from regmodel.search.space import WIDEST_MOVE, search_space

# The most columns that the greedy pass adds at once, where no term gains alone.
_LONGEST_LEAP = 8


class LocalSearch:
    """Minimises a quadratic with the L1 term: by default, least squares on the constraints' design.

    When the time is up, it returns what it has.
    """

    def __init__(self, constraints: LinearConstraints, quadratic: Quadratic | None = None) -> None:
        self.constraints = constraints
        self.design = constraints.design
        self.quadratic = quadratic or Quadratic(self.design)
        self.space = search_space(constraints, self.quadratic)
        # Whether each move is judged by `fit` in Python, as checks need, and not within the kernel.
        self._by_refits = False

    @property
    def last_failure(self) -> Failure | None:
        """The latest failure of a check, if the search asks any."""
        return None

    def adding(self, rules: Iterable[Constraint]) -> "LocalSearch":
        """The same search under more rules."""
        return LocalSearch(with_rules(self.constraints, rules), self.quadratic)

    def path_on(self, base: np.ndarray, design: Design, k: int) -> Path:
        """Least squares on other rows, under the same rows in z and without the side rows."""
        other = copy.copy(self)
        other.design = design
        other._may_stall = False
        side = no_side_rows(design.term_start)
        other.space = self.space._replace(gram=design.gram, xty=design.xty, side=side, side_bars=False)
        return other.path(np.zeros(1), k, base, focus=k)

    @cached_property
    def widest(self) -> int:
        """The most columns that one term brings."""
        return int(self.space.compound_widths.max(initial=1))

    @cached_property
    def _may_stall(self) -> bool:
        """Whether a row may let no coefficient leave 0 alone, as sum(beta) = 0 does."""
        lower, upper = self.space.side.sides[:, self.space.side.is_convex]
        return bool(((lower >= 0) | (upper <= 0)).any())

    @cached_property
    def _strides(self) -> tuple[int, ...]:
        """The steps in size, beyond 1, that adding or dropping a single term can make."""
        return tuple(sorted({width for width in self.space.compound_widths.tolist() if 1 < width <= WIDEST_MOVE}))

    def forward_selection(self, base: np.ndarray, largest: int) -> np.ndarray:
        """A selection that the data plainly support. It takes no notice of side rows."""
        return forward_selection(self.space, base, largest, self.design.n, self.design.sample.waiting)

    def path(
        self,
        gammas: np.ndarray,
        top: int,
        base: np.ndarray,
        earlier: Path | None = None,
        *,
        focus: int | None = None,
        largest: int | None = None,
        effort: float = 1.0,
    ) -> Path:
        """The best point found in each cell up to size `top`, from the feasible selection `base`.

        It polishes the sizes nearest to `focus`, or else the smallest, as far as `effort` goes. `largest` is the most
        that a later call may ask for as `top`.
        """
        path = new_path(self.design, len(gammas), self.design.attainable_sizes(top), earlier)
        centre = None if focus is None else path.place(focus)
        wanted = affordable(self.space, path.limits, len(gammas), centre, effort)
        wanted &= path.limits >= self.design.widths @ base - WIDEST_MOVE  # no descent from the base gets smaller
        first = 0 if earlier is None else len(earlier.limits)
        # Where every size is polished, the descents up the sizes are a greedy pass already, but one without leaps.
        if first < len(path.limits) and (not wanted.all() or self.widest > WIDEST_MOVE or self._may_stall):
            self._fill(path, first, self._greedy_passes(base, top, top if largest is None else largest))
        for plan in schedules(path, wanted, self._strides):
            self._visit(path, plan, gammas, base)
        return path

    def descend(self, start: Point, k: int, gamma: float) -> Point:
        """The local optimum from a point, which may be one move short of obeying the rules."""
        path = new_path(self.design, 1, np.array([k]))
        self._visit(path, lone_visit(), np.array([gamma]), start.selected, start.beta)
        return path.point((0, 0))

    def fit(self, selected: np.ndarray, k: int, gamma: float) -> Point:
        """A selection's point. Its objective is infinite if the selection is not allowed."""
        return next(self.fit_each([selected], k, gamma))

    def fit_each(self, selections: Iterable[np.ndarray], k: int, gamma: float) -> Iterator[Point]:
        """Each selection's point, which is quick where it is like the one before."""
        selections = list(selections)
        largest = max((int(self.design.widths @ z) for z in selections), default=0)
        active = active_set_for(self.space, largest)
        for selected in selections:
            point = self._fit_from(active, selected, k, gamma)
            if point.objective == np.inf and self.space.side.is_convex.any():
                point = self._refit(point, k, gamma)
            yield point

    def neighbours(
        self, point: Point, k: int, gamma: float, least_gain: float, count: int, most_alike: int
    ) -> Iterator[tuple[float, np.ndarray]]:
        """The best selections one move away that obey the rows in z, each with the estimated fall in objective."""
        work = self._workspace(k, point.selected, point.beta)
        return neighbours(self.space, work, point, k, gamma, least_gain, count, most_alike)

    def _fill(self, path: Path, first: int, points: list[Point]) -> None:
        """Give each cell without the L1 term, from position `first` up, the best of the points that fit."""
        widths = self.design.widths
        objectives = np.array([point.objective for point in points])
        sizes = np.array([point.selected for point in points]) @ widths
        order = np.argsort(sizes, kind="stable")
        # A record is a point that beats all smaller ones. It fills the cells from its own size to the next record's.
        best_before = np.minimum.accumulate(np.append(np.inf, objectives[order][:-1]))
        records = order[objectives[order] < best_before]
        starts = np.maximum(np.searchsorted(path.limits, sizes[records]), first).tolist()
        for record, (start, end) in zip(records, pairwise([*starts, len(path.limits)]), strict=True):
            path.put((0, slice(start, end)), points[record], widths)

    def _greedy_passes(self, base: np.ndarray, top: int, largest: int) -> list[Point]:
        """A pass from `base`, and one from each term that it left out and that no descent can add."""
        space = self.space
        points = self._greedy(base, top, largest)
        reached = points[-1].selected
        for term in space.compound[space.compound_widths > WIDEST_MOVE]:
            start = space.with_term(base, term)
            if (start > reached).any() and self.design.widths @ start <= top and self.constraints.allows(start):
                points += self._greedy(start, top, largest)
        return points

    def _greedy(self, base: np.ndarray, top: int, largest: int) -> list[Point]:
        """The points of forward selection from `base`. Under side rows or checks, each step must be fitted."""
        if not self._by_refits and not has_any(self.space.side):
            return greedy_points(self.space, base, top, largest)
        points = [self.fit(base, len(self.design.columns), 0.0)]
        active = active_set_for(self.space, min(largest, max(top, self.design.widths @ base) + self.widest))

        def keep_if_better(trial: np.ndarray) -> bool:
            checkpoint()
            point = self.fit(trial, largest, 0.0) if self._by_refits else self._fit_from(active, trial, largest, 0.0)
            if not is_better(point.objective, points[-1].objective):
                return False
            points.append(point)
            return True

        with within(max(seconds_left(), GRACE_SECONDS)), abandoned_when_late():
            greedy_points(self.space, base, top, largest, keep_if_better)
            # Under a row such as sum(beta) = 0 no term gains alone, so try several that would without the side rows.
            while (size := int(self.design.widths @ points[-1].selected)) < top:
                leaps = greedy_points(self.space, points[-1].selected, min(size + _LONGEST_LEAP, top), largest)[2:]
                if not any(keep_if_better(leap.selected) for leap in leaps):
                    break
                greedy_points(self.space, points[-1].selected, top, largest, keep_if_better)
        return points

    def _workspace(self, k: int, selected: np.ndarray, beta: np.ndarray) -> Workspace:
        return workspace_near(self.space, beta, max(k, int(self.design.widths @ selected)) + 1)

    def _visit(
        self, path: Path, plan: Schedule, gammas: np.ndarray, base: np.ndarray, near: np.ndarray | None = None
    ) -> None:
        """Make the plan's visits, as far as the time allows. The workspace is sized for the coefficients `near`."""
        places = plan.visits[:, [2, 4]]  # of each visit's cell, and of the cell that it starts from
        top = int(path.limits[places.max()])

        def must_stop() -> bool:
            """An answer needs a point in the largest cell. All else is optional."""
            return not seconds_left() and path.objective[0, -1] < np.inf

        if top > WIDEST_MOVE and must_stop():  # small sizes get one slice in any case, which is usually all
            return
        if near is None:
            lowest = int(places[:, 0].min())
            is_nearly_full = path.size[0, lowest:] >= path.limits[lowest:] - WIDEST_MOVE
            near = path.beta[0, lowest + np.argmax(is_nearly_full)]
        work = self._workspace(max(top, int(np.count_nonzero(near))), base, near)
        if self._by_refits:
            with abandoned_when_late():
                visit_by_refits(self.space, work, path, plan, gammas, base, self.fit)
            return
        passes = max(int(SEARCH_SLICE_WORK / scan_work(self.space, top)), 1)
        turn = 0
        while True:
            turn = make_visits(self.space, work, path, plan, gammas, base, turn, passes)
            if turn >= len(plan.visits) or must_stop():
                return

    def _fit_from(self, active: ActiveSet, selected: np.ndarray, k: int, gamma: float) -> Point:
        multipliers = np.zeros(len(self.space.side.is_convex))
        spent = np.zeros(1, np.int64)
        point: Point = fit_point(self.space, active, selected, k, gamma, np.inf, multipliers, spent)
        return point

    def _refit(self, barred: Point, k: int, gamma: float) -> Point:
        """The kernel gives up on some selections that the side rows allow, which the exact fit does not."""
        found = Problem(self.constraints, k, LeastSquares(self.quadratic), gamma).settle(barred.selected)
        if found is None:
            return barred
        return Point(found.objective, found.z, found.fit.on(np.arange(len(barred.beta))).beta)


def search_without_rules(design: Design, k: int) -> Path:
    """The best selection found for each size up to k, by plain least squares."""
    empty = np.zeros(len(design.terms), bool)
    return LocalSearch(LinearConstraints(design, ())).path(np.zeros(1), k, empty, focus=k)
