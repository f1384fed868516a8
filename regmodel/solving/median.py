"""The start for least median of squares."""

from dataclasses import replace
from itertools import combinations

import numpy as np

from regmodel.deadline import while_in_time
from regmodel.factory.problem import Problem, Solution
from regmodel.losses.base import Fit
from regmodel.losses.least_median import LeastMedian
from regmodel.search.path import distinct_selections
from regmodel.search.trimming import TrimmedSearch
from regmodel.solving.tractability import count_selections

_SCREENING_EFFORT = 0.05
_MOST_ENUMERATED, _MOST_ENUMERATED_TERMS = 70, 8
_TRIMMED_KEPT, _FINALISTS = 8, 4


def median_solution(problem: Problem, base: Solution) -> Solution:
    """Screen the promising selections with a short search each, and give the best few a long one."""
    design, screening = problem.design, replace(problem, loss=LeastMedian(_SCREENING_EFFORT))
    found: list[Solution | None] = [base]
    if len(design.terms) <= _MOST_ENUMERATED_TERMS or (
        problem.k <= 2 and count_selections(problem) <= _MOST_ENUMERATED
    ):
        found += map(screening.evaluate, while_in_time(_maximal_selections(problem)))
    for trimmed in while_in_time(TrimmedSearch(problem.constraints, base.z).best(problem.k)[:_TRIMMED_KEPT]):
        columns = design.columns_of(trimmed.selected)
        offset = (trimmed.intercept + design.mean @ trimmed.beta - design.y_mean) / design.y_norm
        found.append(problem.evaluate(trimmed.selected, Fit(np.nan, (trimmed.beta / design.unit)[columns], offset)))
    ranked = sorted(filter(None, found), key=lambda solution: solution.objective)
    finalists = distinct_selections(solution.z for solution in ranked)[:_FINALISTS]
    searched = map(problem.evaluate, while_in_time(finalists))
    ranked = sorted([*ranked, *filter(None, searched)], key=lambda solution: solution.objective)
    return next(filter(None, (problem.settle(solution.z, solution.fit) for solution in ranked)), base)


def _maximal_selections(problem: Problem) -> list[np.ndarray]:
    design, terms = problem.design, range(len(problem.design.terms))
    kept: list[np.ndarray] = []
    for count in range(min(problem.k, len(terms)), -1, -1):
        for chosen in combinations(terms, count):
            z = np.isin(terms, chosen)
            allowed = design.widths @ z <= problem.k and problem.constraints.allows(z)
            if allowed and not any((z <= larger).all() for larger in kept):
                kept.append(z)
    return kept
