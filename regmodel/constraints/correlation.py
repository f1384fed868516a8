"""The pair rule."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import combinations
from typing import ClassVar

import numpy as np
import pyomo.core as pyo
from pyomo.core.expr import LinearExpression

from regmodel.constraints.base import Constraint, require_number
from regmodel.constraints.variables import Variables
from regmodel.design.pairs import clique_cover, correlated_terms
from regmodel.design.scaling import Design


@dataclass(frozen=True)
class MaxCorrelation(Constraint):
    """z[s] + z[t] <= 1 where a column of s and a column of t correlate beyond `limit`, in absolute value.

    Terms that all exclude one another share one row, sum(z) <= 1, which says the same in fewer and tighter rows.

    Parameters
    ----------
    limit : float, default=0.8
        From 0 to 1. The members of a `Group` are exempt among themselves.
    """

    limit: float = 0.8
    covers_forms: ClassVar[bool] = False

    def __post_init__(self) -> None:
        require_number("The limit of MaxCorrelation", self.limit, 0, 1)

    def build(self, block: pyo.Block, v: Variables) -> None:
        ban_pairs(block, v, correlated_terms(v.design, self.limit, v.groups))

    def explain_conflict(self, design: Design, terms: Sequence[str]) -> str:
        known = [name for name in terms[:50] if name not in design.left_out]
        pairs = [(abs(design.correlation(*pair)), pair) for pair in combinations(known, 2)]
        strength, pair = max(pairs, default=(0.0, ("", "")))
        if strength <= self.limit:
            return ""
        return (
            f"{pair[0]!r} and {pair[1]!r} correlate at {strength:.2f}: ask for only one of them, make them a Group, "
            "or raise the limit above that (--max-correlation)."
        )


def ban_pairs(block: pyo.Block, v: Variables, paired: np.ndarray) -> None:
    if cliques := clique_cover(paired):
        z = {term: v.z(v.terms[term]) for term in sorted(set().union(*cliques))}
        rows = [LinearExpression([z[term] for term in clique]) <= 1 for clique in cliques]
        # Quicker than adding each to a ConstraintList.
        block.pairs = pyo.Constraint(pyo.RangeSet(len(rows)), rule=lambda _, number: rows[number - 1])
