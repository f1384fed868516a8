"""The graph of terms that correlate beyond a limit."""

from collections.abc import Iterable, Sequence

import numpy as np

from regmodel.compiling import allocating_entry
from regmodel.design.relations import levels_by_factor, same_dummies
from regmodel.design.scaling import Design
from regmodel.design.terms import DetachedLevel

# A correlation that passes the limit by round-off alone is not beyond it.
_ROUND_OFF = 1e-12


def correlated_terms(design: Design, limit: float, groups: Iterable[Sequence[str]] = ()) -> np.ndarray:
    """A symmetric boolean matrix: a column of s and a column of t correlate beyond `limit`, and share no group.

    A group covers its factors' detached levels. Terms that supply exactly the same dummy are no pair here, since a
    rule of their own keeps them apart.
    """
    correlation = design.centred.gram
    beyond = (correlation > limit + _ROUND_OFF) | (correlation < -limit - _ROUND_OFF)
    if len(design.terms) < len(design.columns):
        for axis in (0, 1):
            beyond = np.logical_or.reduceat(beyond, design.term_start[:-1], axis=axis)
    beyond = np.ascontiguousarray(beyond)
    np.fill_diagonal(beyond, False)
    for level, keeper in _near_repeats(design, limit):
        beyond[level, keeper] = beyond[keeper, level] = True
    detached = levels_by_factor(design.terms)
    whole_groups = [[*group, *(level for name in group for level in detached.get(name, ()))] for group in groups]
    for group in whole_groups + same_dummies(design.terms):
        members = design.mask_of(group)
        beyond[np.ix_(members, members)] = False
    return beyond


def _near_repeats(design: Design, limit: float) -> list[tuple[int, int]]:
    """The positions of each detached level and its keeper, if the one nearly repeats the other beyond `limit`.

    The columns' correlations miss this where the repeated level is the keeper's reference, which has no column.
    """
    position = design.sample.term_position
    return [
        (place, position[term.keeper])
        for place, term in enumerate(design.terms)
        if isinstance(term, DetachedLevel) and not term.is_exact
        if term.correlation > limit and term.keeper in position
    ]


def clique_cover(adjacent: np.ndarray) -> list[list[int]]:
    """Cliques that together hold every edge of a graph."""
    if np.count_nonzero(adjacent) == 0:
        return []
    members, ends = (values.tolist() for values in _cover(adjacent))
    return [members[start:end] for start, end in zip([0, *ends], ends, strict=False)]


@allocating_entry
def _cover(adjacent: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    covered = np.zeros(adjacent.shape, np.bool_)
    clique, neighbours = np.empty(len(adjacent), np.int64), np.empty(len(adjacent), np.int64)
    members, ends = [0][:0], [0][:0]
    for first in range(len(adjacent)):
        degree = 0
        for other in range(len(adjacent)):
            if adjacent[first, other]:
                neighbours[degree] = other
                degree += 1
        for place in range(degree):
            if covered[first, neighbours[place]]:
                continue
            clique[0], size = first, 1
            # Later neighbours first: their edges are the ones not yet covered.
            for step in range(degree):
                candidate = neighbours[(place + step) % degree]
                fits = 1
                while fits < size and adjacent[candidate, clique[fits]]:
                    fits += 1
                if fits == size:
                    clique[size] = candidate
                    size += 1
            for i in range(size):
                members.append(clique[i])
                for j in range(size):
                    covered[clique[i], clique[j]] = True
            ends.append(len(members))
    return np.array(members), np.array(ends)
