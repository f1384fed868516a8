"""Outer approximation: tangents stand in for the squares of a full-rank least-squares problem.

With s = beta - centre, s'Gs = |R s|^2 + sum(d_j s_j^2), where R'R = G - diag(d). Each square has its own variable.
The tangents of s_j^2 are perspective cuts: they use z_j, and are exact when the term is out.
"""

import numpy as np
from scipy import linalg, sparse

from regmodel.backends.base import Answer, SolveOptions
from regmodel.backends.highs.milp import Milp
from regmodel.factory.formulation import Formulation
from regmodel.factory.problem import Solution
from regmodel.factory.selection_rows import FREE, IN

_FIRST_TANGENTS = np.geomspace(0.02, 1, 12)
_DIAGONAL_SHARE = 0.98


class OuterApproximation:
    def __init__(self, built: Formulation, options: SolveOptions) -> None:
        self._built, self._problem = built, built.problem
        design, box = built.problem.design, built.box
        self._milp = Milp(options)
        self._milp.add_pyomo(built.model, [*built.model.z.values(), *built.steps])
        self._free_terms = (built.state == FREE).nonzero()[0]
        self._steps = len(self._free_terms) + np.arange(len(box.columns))
        terms = design.column_term[box.columns]
        self._optional = (built.state[terms] == FREE).nonzero()[0]
        self._switches = np.searchsorted(self._free_terms, terms[self._optional])
        self._centre = built.scale * box.centre
        gram = design.gram[np.ix_(box.columns, box.columns)]
        diagonal = _diagonal_part(gram, self._optional)
        # Terms that are surely in come first, so that their rows of R hold variables that nothing else restricts.
        order = np.argsort(built.state[terms] != IN, kind="stable")
        self._root = linalg.cholesky((gram - np.diag(diagonal))[np.ix_(order, order)])[:, np.argsort(order)]
        self._add_squares(diagonal[self._optional])

    def _add_squares(self, diagonal: np.ndarray) -> None:
        built, box, size = self._built, self._built.box, len(self._root)
        self._rotated = self._milp.add_variables(np.zeros(size), -np.inf, np.inf)
        self._rotated_squares = self._milp.add_variables(np.full(size, 0.5), 0, np.inf)
        # The variable is d_j s_j^2, so that every square has the same weight and tolerance.
        self._step_squares = self._milp.add_variables(np.full(len(diagonal), 0.5), 0, np.inf)
        self._diagonal = diagonal
        self._milp.add_rows(np.hstack([self._root, -np.eye(size)]), 0, 0, np.concatenate([self._steps, self._rotated]))
        radius = built.scale * np.sqrt(2 * max(box.ceiling - (box.floor or 0.0), 0))
        reach = built.scale * np.maximum(box.upper - box.centre, box.centre - box.lower)[self._optional]
        shares = np.concatenate([_FIRST_TANGENTS, -_FIRST_TANGENTS])[:, None]
        self._add_tangents(shares * np.full(size, radius), np.vstack([shares * reach, np.zeros(len(reach))]))

    def _add_tangents(self, rotated: np.ndarray, steps: np.ndarray) -> None:
        """t >= 2 a w - a^2 at each row a of `rotated`; t >= d (2 a s - a^2 + (1 - z) (centre + a)^2) for `steps`."""
        self._add_cuts([(self._rotated_squares, 1.0), (self._rotated, -2 * rotated)], -(rotated**2))
        jump = self._diagonal * (self._centre[self._optional] + steps) ** 2
        slope = -2 * self._diagonal * steps
        entries = [(self._step_squares, 1.0), (self._steps[self._optional], slope), (self._switches, jump)]
        self._add_cuts(entries, jump - self._diagonal * steps**2)

    def _add_cuts(self, entries: list[tuple[np.ndarray, np.ndarray | float]], lower: np.ndarray) -> None:
        """One row for each entry of `lower`, with one weight from each of `entries`."""
        positions, weights = (
            np.stack([np.broadcast_to(entry[side], lower.shape).ravel() for entry in entries], axis=1)
            for side in (0, 1)
        )
        starts = len(entries) * np.arange(lower.size + 1)
        matrix = sparse.csr_array((weights.ravel(), positions.ravel(), starts), (lower.size, self._milp.width))
        self._milp.add_rows(matrix, lower.ravel(), np.inf)

    def _touch(self, steps: np.ndarray) -> None:
        self._add_tangents((self._root @ steps)[None], steps[None, self._optional])

    def _visit(self, z: np.ndarray, solution: Solution | None) -> None:
        """Make the approximation exact at a selection's refit, and leave that selection out from now on."""
        if solution is not None:
            self._touch(self._built.scale * solution.beta_on(self._built.box.columns) - self._centre)
        chosen = z[self._free_terms]
        self._milp.add_rows(np.where(chosen, 1.0, -1.0)[None], -np.inf, chosen.sum() - 1, np.arange(len(chosen)))

    def run(self, start: Solution) -> Answer:
        best, bound, magnification = start, -np.inf, self._built.magnification
        self._visit(start.z, start)
        while True:
            cutoff = best.objective * (1 - self._problem.tolerance / 2)
            result = self._milp.solve(cutoff * magnification)
            bound = max(bound, min(result.bound / magnification, cutoff))
            for point in {(point[: len(self._free_terms)] > 0.5).tobytes(): point for point in result.points}.values():
                z = self._built.state == IN
                z[self._free_terms] = point[: len(self._free_terms)] > 0.5
                found = self._problem.evaluate(z)
                self._visit(z, found)
                if found is not None and found.objective < best.objective:
                    best = found
            bound = min(bound, best.objective)
            if self._problem.is_closed(best.objective, bound) or not result.finished or result.interrupted:
                return Answer(best.z, best.objective, bound, interrupted=result.interrupted)
            self._touch(result.points[0][self._steps])


def _diagonal_part(gram: np.ndarray, optional: np.ndarray) -> np.ndarray:
    """d: nearly the largest multiple of 1 / diag(inv(G)), on the optional columns, that G can spare."""
    diagonal = np.zeros(len(gram))
    if len(optional):
        inverse = linalg.cho_solve(linalg.cho_factor(gram), np.eye(len(gram)))[np.ix_(optional, optional)]
        spread = np.sqrt(np.diag(inverse))
        diagonal[optional] = _DIAGONAL_SHARE / linalg.eigvalsh(inverse / np.outer(spread, spread))[-1] / spread**2
    return diagonal
