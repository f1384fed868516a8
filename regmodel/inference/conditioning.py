"""How collinear a model's columns are."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from scipy import linalg

from regmodel.design.scaling import RANK_TOLERANCE, Design


class Unit(NamedTuple):
    """What is tested as one: a term, or a group of terms."""

    terms: tuple[str, ...]
    columns: np.ndarray


def units_of(design: Design, selected: np.ndarray, groups: Sequence[Sequence[str]]) -> list[Unit]:
    group_of = {name: group[0] for group in groups for name in group}
    members: dict[str, list[int]] = {}
    for term in selected.nonzero()[0].tolist():
        name = design.terms[term].name
        members.setdefault(group_of.get(name, name), []).append(term)
    start = design.term_start.tolist()
    return [
        Unit(
            tuple(design.terms[term].name for term in terms),
            np.array([column for term in terms for column in range(start[term], start[term + 1])]),
        )
        for terms in members.values()
    ]


def condition_number(design: Design, units: Sequence[Unit]) -> float:
    """The ratio of the extreme singular values of the scaled columns, once each unit's are made orthonormal."""
    if len(units) < 2:
        return 1.0
    columns = np.concatenate([unit.columns for unit in units])
    gram, basis = design.gram[columns[:, None], columns], None
    if len(columns) > len(units):
        basis = linalg.block_diag(*(design.whitener(unit.columns) for unit in units))
        gram = basis.T @ gram @ basis
    values = np.linalg.eigvalsh(gram)
    if values[0] > 1e-6:
        return float(np.sqrt(values[-1] / values[0]))
    triangle = design.triangle(columns)[:, :-1]
    singular = linalg.svdvals(triangle if basis is None else triangle @ basis)
    return float(singular[0] / singular[-1]) if len(singular) == len(gram) and singular[-1] > RANK_TOLERANCE else np.inf


def largest_correlation(design: Design, units: Sequence[Unit]) -> float:
    """The largest absolute correlation between columns of different units."""
    if len(units) < 2:
        return 0.0
    columns = np.concatenate([unit.columns for unit in units])
    owner = np.repeat(np.arange(len(units)), [len(unit.columns) for unit in units])
    return min(float(np.abs(design.gram[columns[:, None], columns][owner[:, None] != owner]).max()), 1.0)
