"""CR3: a coefficient's variance is the sum, over the groups, of its squared change when that group is left out.

That is exact for least squares. For a likelihood, the change is that of one Newton step from the whole fit.
"""

from typing import NamedTuple

import numpy as np

from regmodel.numerics.membership import membership

# A group with less leverage than this in all is left out by a series, and not by a factorisation of its own.
_LIGHT = 0.01
# A group alone decides a direction in which its leverage is within this of 1.
_LONE = 1e-8


class Jackknife(NamedTuple):
    """root @ root.T is the covariance. A coefficient `is_lone` if it cannot be fitted without some one group."""

    root: np.ndarray
    freedom: np.ndarray
    is_lone: np.ndarray


def jackknife(
    labels: np.ndarray, mixing: np.ndarray, basis: np.ndarray, residual: np.ndarray, accuracy: float
) -> Jackknife:
    """Of the coefficients mixing @ B.T @ y. Without group g, those on the basis B fall by inv(I - B_g' B_g) B_g' e_g.

    `accuracy` is the relative error that the result may have.
    """
    sizes = np.bincount(labels)
    basis = np.ascontiguousarray(basis)
    leverage = np.bincount(labels, np.einsum("ij,ij->i", basis, basis))
    scores = membership(labels, residual) @ basis
    # For a light group, inv(I - A) = I + A + A^2 + ..., and each term is at most its leverage times the last.
    is_light = leverage < _LIGHT
    shifts = scores.copy()
    term = scores * is_light[:, None]
    for _ in range(int(np.log(accuracy) / np.log(leverage[is_light].max(initial=1e-300)))):
        term = membership(labels, np.einsum("ij,ij->i", basis, term.take(labels, axis=0))) @ basis
        shifts += term
    lone = _add_heavy_groups(shifts, scores, labels, basis, ~is_light) @ mixing.T
    # A direction that one group alone decides has no residual. It gets the usual variance of a group's mean.
    typical = np.sum(np.bincount(labels, residual) ** 2 / sizes) / max(len(sizes) - len(lone) - 1, 1)
    effective = effective_groups(labels, basis @ mixing.T)
    return Jackknife(
        root=np.vstack([shifts @ mixing.T, np.sqrt(typical) * lone]).T,
        freedom=np.clip(effective, 1, max(len(sizes) - 1, 1)),
        is_lone=(lone**2).sum(axis=0) > 1e-12 * (mixing**2).sum(axis=1),
    )


def effective_groups(labels: np.ndarray, influence: np.ndarray) -> np.ndarray:
    """For each coefficient, how many equal groups would decide it as evenly (Carter, Schnepel and Steigerwald 2017).

    `influence` has how far each row's error moves it. Half of the variance is taken to be the groups'.
    """
    members = membership(labels, np.ones(len(labels)))
    shares = (members @ influence) ** 2 + members @ influence**2
    return np.asarray(shares.sum(axis=0) ** 2 / np.maximum(np.einsum("ij,ij->j", shares, shares), 1e-300))


def _add_heavy_groups(
    shifts: np.ndarray, scores: np.ndarray, labels: np.ndarray, basis: np.ndarray, is_heavy: np.ndarray
) -> np.ndarray:
    """Complete the heavy groups' `shifts` in place, and return the directions that one group alone decides.

    With B_g = U S V', inv(I - B_g' B_g) = I + V S^2 / (1 - S^2) V'. All groups of one size are factorised at once.
    """
    no_directions = basis[:0]
    if not is_heavy.any():
        return no_directions
    rows = is_heavy[labels].nonzero()[0]
    rows = rows[np.argsort(labels[rows], kind="stable")]
    sizes = np.where(is_heavy, np.bincount(labels), 0)
    starts = np.cumsum(sizes) - sizes
    lone = [no_directions]
    for size in np.unique(sizes[is_heavy]).tolist():
        groups = (sizes == size).nonzero()[0]
        blocks = basis[rows[starts[groups, None] + np.arange(size)]]
        _, singular, right = np.linalg.svd(blocks, full_matrices=False)
        is_lone = singular**2 > 1 - _LONE
        along = np.einsum("gkr,gr->gk", right, scores[groups])
        growth = np.where(is_lone, 0, singular**2 / np.maximum(1 - singular**2, _LONE))
        shifts[groups] += np.einsum("gk,gkr->gr", growth * along, right)
        lone.append(right[is_lone])
    return np.vstack(lone)
