"""The check of a backend's answer, outside the solver."""

from typing import NamedTuple

import numpy as np

from regmodel.backends.base import Answer
from regmodel.factory.problem import ABSOLUTE_GAP, RELATIVE_GAP, Problem, Solution

_INTEGRALITY = 1e-5
# A solver's own objective carries its feasibility tolerances; the refit's is the one that is reported.
_CLAIM_TOLERANCE = 1e-4


class Checked(NamedTuple):
    """The better of the start and the refitted answer. After a `fault`, nothing is known of the bound."""

    solution: Solution | None
    bound: float | None
    fault: str = ""


def check_answer(problem: Problem, start: Solution | None, answer: Answer) -> Checked:
    best = start
    if answer.z is not None:
        z = np.asarray(answer.z, dtype=float)
        if z.shape != (len(problem.design.terms),) or not (np.abs(z - (z > 0.5)) <= _INTEGRALITY).all():
            return Checked(start, None, "its z is not one 0 or 1 for each term")
        if answer.fit is not None:
            found = problem.evaluate(z, answer.fit.on(problem.design.columns_of(z > 0.5)))
        else:
            found = start if start is not None and ((z > 0.5) == start.z).all() else problem.evaluate(z)
        if found is None:
            return Checked(start, None, "its solution breaks a rule")
        if best is None or found.beats(best):
            best = found
        slack = _CLAIM_TOLERANCE * found.objective + ABSOLUTE_GAP
        if answer.objective is not None:
            # A solver that was stopped may not have polished its coefficients, so only a proof must match from above.
            overstated = answer.objective > found.objective + slack and problem.is_closed(
                answer.objective, answer.bound
            )
            if overstated or not answer.objective >= found.objective - slack:
                claim = f"it claims an objective of {answer.objective:.8g}, and its solution has {found.objective:.8g}"
                return Checked(best, None, claim)
    if best is None or answer.bound is None or not answer.bound > -np.inf:
        return Checked(best, None)
    if problem.constraints.side_parts and problem.loss.degree == 2:
        # The start may come from the search's quick refit, which certifies nothing.
        refit = problem.evaluate(best.z) if best is start else best
        if refit is None or not problem.constraints.side.certified:
            return Checked(best, None, "a refit under the rules on coefficients could not be certified as the best")
        best = refit
    if answer.bound > best.objective * (1 + RELATIVE_GAP) + ABSOLUTE_GAP:
        return Checked(best, None, f"its bound of {answer.bound:.8g} is above a solution's {best.objective:.8g}")
    return Checked(best, float(np.clip(answer.bound, 0, best.objective)))
