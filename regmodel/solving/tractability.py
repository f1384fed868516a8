"""Whether a proof is in reach, so that a default does not sit out its time limit for nothing."""

from math import comb

from regmodel.factory.problem import Problem

# The least-median model closes in seconds up to about here, and its bound stays at 0 not far beyond.
_MOST_MEDIAN_ROWS, _MOST_MEDIAN_REFERENCES = 50, 200_000


def count_selections(problem: Problem) -> int:
    """About how many selections have no room for another term, rules aside."""
    design = problem.design
    if len(design.terms) == len(design.columns) or problem.k >= len(design.columns):
        return comb(len(design.terms), min(problem.k, len(design.terms)))
    return comb(len(design.terms), min(problem.k, len(design.terms) // 2))


def why_intractable(problem: Problem, most_selections: float | None) -> str:
    """The reason not to attempt a proof, or nothing. `most_selections` is how many the backend can enumerate."""
    if most_selections is None:
        return ""
    design = problem.design
    selections = count_selections(problem)
    if problem.loss.degree == 1:
        references = selections * comb(design.n, min(problem.k + 2, design.n // 2))
        if design.n > _MOST_MEDIAN_ROWS or references > _MOST_MEDIAN_REFERENCES:
            return "No proof of a least-median fit is in reach at this size, so none was tried. Name a backend to try."
    # With as many columns as rows the full fit is exact, and nothing but enumeration gives a bound.
    elif design.is_wide and selections > most_selections:
        return (
            "With as many columns as rows no proof is in reach, so none was tried. To try one, set prove='all' "
            "(--prove all) in a fit, or give a subset a time limit."
        )
    return ""
