"""The fit of one selection under rows on coefficients and on the rules' own variables.

It is a small mixed-integer convex program: a depth-first search over the integers, with a convex program at each node.
"""

from collections.abc import Callable, Iterator
from functools import cache
from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from regmodel.compiling import allocating_entry, entry
from regmodel.constraints.base import describe
from regmodel.deadline import checkpoint, seconds_left
from regmodel.errors import BackendError
from regmodel.losses.active_set import ROUND_OFF
from regmodel.losses.convex import TOLERANCE, Program, solve_accurately

if TYPE_CHECKING:
    from regmodel.factory.linear import LinearConstraints

_MOST_NODES, _NODES_WHEN_LATE = 100_000, 30


class _Incumbent(NamedTuple):
    """The program's solution, and the rows' variables at it."""

    solution: np.ndarray
    point: np.ndarray


class SideConstraints:
    """`certified` holds until a refit from a QR factor ends without a proof of its own. Bounds rest on those.

    `was_hurried` says that the time limit has cut short a search over the integers.
    """

    def __init__(self, constraints: "LinearConstraints") -> None:
        self.certified, self.was_hurried = True, False
        self._known: dict[bytes, np.ndarray] = {}
        self._rules = [part.rule for part in constraints.side_parts]
        self._terms = len(constraints.design.terms)
        self._matrix = constraints.matrix[constraints.is_side]
        self._row_lower = constraints.lower[constraints.is_side]
        self._row_upper = constraints.upper[constraints.is_side]
        self._lower, self._upper, self._integer = constraints.variable_bounds()
        self._lower[self._terms : constraints.first_own] = self._upper[self._terms : constraints.first_own] = 0
        self._links = constraints.sign_links()
        # Rows in binaries alone are left to the search; the rest go to the convex program.
        is_binary = self._integer & (self._upper - self._lower <= 1)
        self._convex = abs(self._matrix) @ (~is_binary).astype(float) > 0

    def solve(
        self, selected: np.ndarray, columns: np.ndarray, relaxed: np.ndarray | None, program: Callable[[], Program]
    ) -> np.ndarray | None:
        """The program's solution under the rows, or None. `relaxed` is its solution without them, if known."""
        betas, program = self._terms + columns, cache(program)
        lower, upper = self._lower.copy(), self._upper.copy()
        lower[: self._terms] = upper[: self._terms] = selected
        lower[betas], upper[betas] = -np.inf, np.inf
        point = np.zeros(len(lower))
        point[betas] = 0 if relaxed is None else relaxed[: len(columns)]
        key, best = selected.tobytes(), None
        for nodes, best in enumerate(self._search(program, betas, lower, upper, point, relaxed)):
            checkpoint()
            if nodes >= _NODES_WHEN_LATE and (best or key in self._known) and not seconds_left():
                # The caller cannot do without this fit. It takes the integers that were best before, or so far.
                self.was_hurried = True
                if key in self._known:
                    least, most = (np.where(self._integer, self._known[key], side) for side in (lower, upper))
                    best = [*self._search(program, betas, least, most, point, None)][-1] or best
                if best:
                    return best.solution
        if best and nodes >= _NODES_WHEN_LATE:
            self._known[key] = np.round(best.point)
        return best.solution if best else None

    def _search(
        self,
        program: Callable[[], Program],
        betas: np.ndarray,
        lower: np.ndarray,
        upper: np.ndarray,
        point: np.ndarray,
        relaxed: np.ndarray | None,
    ) -> Iterator[_Incumbent | None]:
        """The best so far, before each node and at the end."""
        best, best_value, stack = None, np.inf, [(lower, upper, point, relaxed, -np.inf)]
        for _ in range(_MOST_NODES):
            yield best
            if not stack:
                return
            lower, upper, point, solution, value = stack.pop()
            live = np.empty(len(self._row_lower), bool)
            if value >= best_value or not self._tighten(lower, upper, live):
                continue
            inside = np.clip(point, lower, upper)
            if (
                solution is None
                or (inside[betas] != point[betas]).any()
                or (self._violated(inside) & self._convex).any()
            ):
                solved = self._relax(program(), betas, lower, upper, live & self._convex, inside)
                if solved is None or solved[1] >= best_value:
                    continue
                solution, value = solved
            branch = self._branch(inside, lower, upper)
            if branch is None:
                best, best_value = _Incumbent(solution, inside), value - 1e-15
                continue
            variable, split, up_first = branch
            below, above = (lower, upper.copy()), (lower.copy(), upper)
            below[1][variable], above[0][variable] = split, split + 1
            stack += [(*side, inside, solution, value) for side in ((below, above) if up_first else (above, below))]
        raise self._failure(f"needs more than {_MOST_NODES:,} nodes")

    def _tighten(self, lower: np.ndarray, upper: np.ndarray, live: np.ndarray) -> bool:
        arrays = self._matrix.indptr, self._matrix.indices, self._matrix.data, self._row_lower, self._row_upper
        return _tighten(*arrays, self._integer, self._links, lower, upper, live)

    def _violated(self, point: np.ndarray) -> np.ndarray:
        activity = self._matrix @ point
        excess = np.maximum(self._row_lower - activity, activity - self._row_upper)
        # Nearly dependent columns have huge coefficients, whose round-off a row on them inherits.
        if ROUND_OFF * (point @ point) ** 0.5 > TOLERANCE:
            excess -= ROUND_OFF * (abs(self._matrix) @ np.abs(point))
        return excess > TOLERANCE

    def _branch(self, point: np.ndarray, lower: np.ndarray, upper: np.ndarray) -> tuple[int, float, bool] | None:
        """A variable, the value to split it above, and whether to go up first. None if `point` rounds to a solution."""
        switch, coefficient, sign = self._links.T
        wanted = (sign * point[coefficient] > 0) & (lower[switch] == 0)
        if wanted.any():
            return int(switch[np.argmax(wanted * np.abs(point[coefficient]))]), 0.0, True
        rounded = np.where(self._integer, np.round(point), point)
        violated = self._violated(rounded).nonzero()[0]
        if not len(violated):
            return None
        members = self._matrix.indices[self._matrix.indptr[violated[0]] : self._matrix.indptr[violated[0] + 1]]
        free = members[self._integer[members] & (lower[members] < upper[members])]
        if not len(free):
            raise self._failure("cannot be solved accurately")
        variable = int(free[np.argmax(np.abs(point - rounded)[free])])
        split = min(np.floor(point[variable]), upper[variable] - 1)
        return variable, split, rounded[variable] > split

    def _relax(
        self,
        program: Program,
        betas: np.ndarray,
        lower: np.ndarray,
        upper: np.ndarray,
        live: np.ndarray,
        point: np.ndarray,
    ) -> tuple[np.ndarray, float] | None:
        """The convex relaxation's solution and value. It also writes the rows' variables into `point`."""
        rows = _dense_rows(self._matrix.indptr, self._matrix.indices, self._matrix.data, live, len(point))
        is_own = (lower < upper) & rows.any(axis=0)
        is_own[betas] = False
        own, inner = is_own.nonzero()[0], len(program.linear)
        places = np.concatenate([np.arange(len(betas)), inner + np.arange(len(own))])
        moving = np.concatenate([betas, own])
        point[moving] = 0
        settled, size = rows @ point, inner + len(own)
        matrix, least, most = np.zeros((len(rows), size)), np.full(size, -np.inf), np.full(size, np.inf)
        matrix[:, places], least[places], most[places] = rows[:, moving], lower[moving], upper[moving]
        sides = np.append(least, self._row_lower[live] - settled), np.append(most, self._row_upper[live] - settled)
        program = program.extended(np.zeros(len(own)), matrix, *sides)
        solution, certified = solve_accurately(program)
        self.certified &= certified
        if solution is None:
            return None
        point[moving] = solution[places] = np.clip(solution[places], lower[moving], upper[moving])
        return solution[:inner], program.value(solution)

    def _failure(self, reason: str) -> BackendError:
        rules = ", ".join(map(describe, self._rules))
        return BackendError(f"The refit under {rules} {reason}. Simplify the rows, or bring their numbers nearer to 1.")


@allocating_entry
def _dense_rows(start: np.ndarray, index: np.ndarray, weight: np.ndarray, keep: np.ndarray, width: int) -> np.ndarray:
    rows = keep.nonzero()[0]
    dense = np.zeros((len(rows), width))
    for place, row in enumerate(rows):
        for at in range(start[row], start[row + 1]):
            dense[place, index[at]] = weight[at]
    return dense


@entry
def _tighten(
    start: np.ndarray,
    index: np.ndarray,
    weight: np.ndarray,
    row_lower: np.ndarray,
    row_upper: np.ndarray,
    integer: np.ndarray,
    links: np.ndarray,
    lower: np.ndarray,
    upper: np.ndarray,
    live: np.ndarray,
) -> bool:
    """Propagate the rows to the bounds of the integers, and mark the rows that may still fail. False if one must."""
    for _ in range(100):
        changed = False
        for switch, coefficient, sign in links:
            if upper[switch] == 0 and sign > 0:
                upper[coefficient] = 0.0
            elif upper[switch] == 0:
                lower[coefficient] = 0.0
        for row in range(len(row_lower)):
            least = most = 0.0
            for at in range(start[row], start[row + 1]):
                ends = weight[at] * lower[index[at]], weight[at] * upper[index[at]]
                least, most = least + min(ends), most + max(ends)
            room_above, room_below = row_upper[row] + TOLERANCE - least, most - row_lower[row] + TOLERANCE
            if room_above < 0 or room_below < 0:
                return False
            live[row] = least < row_lower[row] - TOLERANCE or most > row_upper[row] + TOLERANCE
            for at in range(start[row], start[row + 1]):
                variable, rising = index[at], weight[at] > 0
                if integer[variable]:
                    top = lower[variable] + np.floor((room_above if rising else room_below) / abs(weight[at]))
                    bottom = upper[variable] - np.floor((room_below if rising else room_above) / abs(weight[at]))
                    if top < upper[variable]:
                        upper[variable], changed = top, True
                    if bottom > lower[variable]:
                        lower[variable], changed = bottom, True
                    if lower[variable] > upper[variable]:
                        return False
        if not changed:
            break
    return True
