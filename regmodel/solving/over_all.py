"""What can be proven of a problem whose working set leaves columns out.

A backend sees only the working set, so its bound would say nothing of the other columns, and none is asked. Least
squares with a ridge term goes to bnb's wide tree, which scores them all.
"""

from dataclasses import replace

from regmodel.backends.base import SolveOptions
from regmodel.backends.bnb.backend import BranchAndBound, log_search
from regmodel.backends.bnb.wide.tree import WideTree
from regmodel.backends.check import Verdict, check_answer
from regmodel.model.problem import Problem, Solution
from regmodel.solving.scouting import GIVEN_UP
from regmodel.solving.screening import Screen
from regmodel.solving.ties import earliest_tie

_NO_BOUND = (
    "Among this many columns only least squares with a ridge term, l2 (--l2), has a proof in reach, so none was tried."
)
# A column's values change when it is drawn and its missing values are guessed, so a bound from before would not hold.
_NO_BOUND_IF_INCOMPLETE = "Among this many columns with missing values no proof is in reach. Fill them in to have one."


def solve_over_all(
    problem: Problem, start: Solution, screen: Screen, options: SolveOptions, known: float | None = None
) -> tuple[Verdict, list[int]]:
    """A verdict that holds for every column; and the places of any waiting columns that may give a better model.

    A bound that is `known` from a smaller working set still holds.
    """
    reserve = problem.design.sample.table.reserve
    if problem.k == 0 or problem.is_closed(start.objective, 0.0):
        return Verdict(start, 0.0 if problem.k else start.objective, BranchAndBound.name), []
    if not (problem.l2 and problem.loss.is_quadratic):
        return Verdict(start, notes=(_NO_BOUND,)), []
    if reserve is not None and reserve.incomplete:
        return Verdict(start, notes=(_NO_BOUND_IF_INCOMPLETE,)), []
    tree = WideTree(problem, start, options, screen.outside(problem.design))
    answer = tree.search()
    log_search(options, f"k = {problem.k}, L1 weight {problem.gamma:.3g}, bound {answer.bound:.8g}", tree)
    found = check_answer(problem, start, replace(answer, bound=max(answer.bound or 0.0, known or 0.0)))
    verdict = replace(
        found,
        solution=earliest_tie(problem, found.solution),
        backend=BranchAndBound.name,
        interrupted=answer.interrupted,
        notes=(GIVEN_UP,) if tree.has_given_up and not found.proves(problem) else (),
        nodes=answer.nodes,
    )
    return verdict, sorted(tree.wanted)
