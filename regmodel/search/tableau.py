"""What every column would add to a basis of columns, kept up to date by rank-one changes."""

from typing import NamedTuple

import numpy as np
from scipy import linalg

from regmodel.compiling import step
from regmodel.losses.gram import PIVOT_TOLERANCE, subtract_multiple

# A column that leaves at the pivot d costs about 1e-16 / d of accuracy. Past this sum of 1 / d, it is built afresh.
_MOST_WEAR = 1e5


class Tableau(NamedTuple):
    """The basis B is basis[:size[0]].

    inverse = inv(G_BB), weights = inverse @ G_B, and leftover = diag(G - G_B' weights). `passes` counts the passes over
    `weights`, which are most of a search's work.
    """

    size: np.ndarray
    basis: np.ndarray
    place: np.ndarray
    inverse: np.ndarray
    weights: np.ndarray
    leftover: np.ndarray
    wear: np.ndarray
    passes: np.ndarray


def empty_tableau(gram: np.ndarray, capacity: int) -> Tableau:
    return Tableau(
        np.zeros(1, np.int64),
        np.empty(capacity, np.int64),
        np.full(len(gram), -1, np.int64),
        np.empty((capacity, capacity)),
        np.empty((capacity, len(gram))),
        np.diag(gram).copy(),
        np.zeros(1),
        np.zeros(1, np.int64),
    )


def load_basis(tableau: Tableau, gram: np.ndarray, basis: np.ndarray, upper: np.ndarray) -> None:
    """Fill an empty tableau at once, by LAPACK, from the Cholesky factor of the basis."""
    size, root = len(basis), linalg.lapack.dtrtri(upper)[0]
    tableau.size[0], tableau.basis[:size], tableau.place[basis] = size, basis, np.arange(size)
    others = (tableau.place < 0).nonzero()[0]
    rotated = root.T @ gram.take(basis, axis=0).take(others, axis=1)
    tableau.inverse[:size, :size], tableau.weights[:size] = root @ root.T, 0.0
    tableau.weights[np.arange(size), basis], tableau.weights[:size, others] = 1.0, root @ rotated
    tableau.leftover[basis] = 0.0
    tableau.leftover[others] -= np.einsum("ij,ij->j", rotated, rotated)


@step
def _enter(tableau: Tableau, gram: np.ndarray, column: int) -> None:
    size, basis, inverse, weights, leftover = (
        tableau.size[0],
        tableau.basis,
        tableau.inverse,
        tableau.weights,
        tableau.leftover,
    )
    pivot = leftover[column]
    if pivot <= PIVOT_TOLERANCE:
        return
    new, source = weights[size], gram[column]
    for j in range(len(new)):
        new[j] = source[j]
    for i in range(size):
        subtract_multiple(new, weights[i, column], gram[basis[i]])
    reciprocal = 1 / pivot
    for j in range(len(new)):
        leftover[j] -= new[j] * new[j] * reciprocal
        new[j] *= reciprocal
    for i in range(size):
        inverse[i, size] = inverse[size, i] = -weights[i, column] * reciprocal
    inverse[size, size] = reciprocal
    for i in range(size):
        weight = weights[i, column]
        for j in range(size):
            inverse[i, j] -= weight * inverse[size, j]
        subtract_multiple(weights[i], weight, new)
    basis[size], tableau.place[column] = column, size
    tableau.size[0] += 1
    tableau.passes[0] += 1


@step
def _leave(tableau: Tableau, place: int) -> None:
    last, basis, inverse, weights, leftover = (
        tableau.size[0] - 1,
        tableau.basis,
        tableau.inverse,
        tableau.weights,
        tableau.leftover,
    )
    gone, reciprocal = weights[place], 1 / inverse[place, place]
    for j in range(len(gone)):
        leftover[j] += gone[j] * gone[j] * reciprocal
    for i in range(last + 1):
        if i != place:
            share = inverse[i, place] * reciprocal
            subtract_multiple(weights[i], share, gone)
            for j in range(last + 1):
                inverse[i, j] -= share * inverse[place, j]
    for j in range(len(gone)):
        gone[j] = weights[last, j]
    for i in range(last):
        inverse[i, place] = inverse[place, i] = inverse[last, last if i == place else i]
    tableau.place[basis[last]] = place
    tableau.place[basis[place]] = -1
    basis[place] = basis[last]
    tableau.size[0] = last
    tableau.passes[0] += 1


@step
def follow(tableau: Tableau, gram: np.ndarray, beta: np.ndarray) -> None:
    """Make the basis the columns whose coefficient is not 0."""
    basis, place = tableau.basis, tableau.place
    tableau.passes[0] += 1
    for i in range(tableau.size[0] - 1, -1, -1):
        if beta[basis[i]] != 0:
            continue
        tableau.wear[0] += tableau.inverse[i, i]
        if tableau.wear[0] > _MOST_WEAR:
            tableau.size[0], tableau.wear[0] = 0, 0.0
            for column in range(len(beta)):
                place[column], tableau.leftover[column] = -1, gram[column, column]
            break
        _leave(tableau, i)
    for column in range(len(beta)):
        if beta[column] != 0 and place[column] < 0:
            _enter(tableau, gram, column)
