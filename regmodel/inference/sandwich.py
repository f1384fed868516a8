"""The robust errors of coefficients among dependent rows: a jackknife by groups, by stretches of time, or by both."""

from collections.abc import Callable

import numpy as np

from regmodel.design.scaling import Design
from regmodel.inference.jackknife import Jackknife, jackknife
from regmodel.inference.satterthwaite import satterthwaite

# Times are joined into stretches only as long as this many are left.
_FEWEST_STRETCHES = 20
# With this many effective stretches, a series' jackknife is taken at its word.
_TRUSTED_FREEDOM = 9


def jackknife_errors(
    design: Design, mixing: np.ndarray, basis: np.ndarray, residual: np.ndarray, accuracy: float
) -> Jackknife:
    """The jackknife by groups or by time, whichever is larger, and at least the error that the whitening implies."""
    layout, rows = design.sample.layout, design.rows

    def leaving_out(labels: np.ndarray) -> Jackknife:
        return jackknife(labels, mixing, basis, residual, accuracy)

    usual = residual @ residual / max(design.freedom - basis.shape[1] + 1, 1) * np.sum(mixing**2, axis=1)
    times = None if layout.ticks is None else layout.time_labels(rows)
    if times is not None and layout.groups is None and times[-1] + 1 == len(rows):
        found = _shrunk_towards(usual, leaving_out(stretches(times)), design.freedom)
    else:
        found = by_groups_and_time(design, leaving_out, basis, mixing)
    return _rescaled(found, np.maximum(_variances(found), usual))


def by_groups_and_time(
    design: Design, clustered: Callable[[np.ndarray], Jackknife], basis: np.ndarray, mixing: np.ndarray
) -> Jackknife:
    """The errors that are `clustered` by groups, or else by rows; blended with those by time, if there is one."""
    layout, rows = design.sample.layout, design.rows
    inner = clustered(np.arange(len(rows)) if layout.groups is None else layout.group_labels(rows))
    if layout.ticks is None:
        return inner
    times = layout.time_labels(rows)
    return _blended(inner, clustered(stretches(times)), _share_between_times(design, times, basis @ mixing.T))


def _shrunk_towards(usual: np.ndarray, by_time: Jackknife, rows: int) -> Jackknife:
    """The fewer stretches decide a coefficient, the more its `usual` variance counts. The freedom is Satterthwaite's.

    A step or a pulse in a series, such as a new law, shows in one or two stretches, and a jackknife could not test it.
    """
    trust = np.clip((by_time.freedom - 1) / (_TRUSTED_FREEDOM - 1), 0, 1)
    found = _rescaled(by_time, trust * _variances(by_time) + (1 - trust) * usual)
    freedom = satterthwaite([(trust, by_time.freedom), (1 - trust, rows)])
    return found._replace(freedom=freedom, is_lone=np.zeros(len(usual), bool))


def _rescaled(found: Jackknife, variances: np.ndarray) -> Jackknife:
    return found._replace(root=found.root * np.sqrt(variances / np.maximum(_variances(found), 1e-300))[:, None])


def stretches(times: np.ndarray) -> np.ndarray:
    """Runs of about the square root of the number of times, so that both their length and their number grow with it."""
    count = times[-1] + 1
    return np.asarray(times // max(min(round(count**0.5), count // _FEWEST_STRETCHES), 1))


def _share_between_times(design: Design, times: np.ndarray, influence: np.ndarray) -> np.ndarray:
    """For each coefficient, the share of its variance that comes from comparing one time's mean with another's."""
    starts = np.flatnonzero(np.diff(times, prepend=-1))
    totals = np.add.reduceat(influence * np.sqrt(design.shares)[:, None], starts)
    between = np.sum(totals**2 / np.add.reduceat(design.shares, starts)[:, None], axis=0)
    return np.asarray(np.minimum(between / np.maximum(np.sum(influence**2, axis=0), 1e-300), 1))


def _blended(inner: Jackknife, by_time: Jackknife, share: np.ndarray) -> Jackknife:
    """That `share` of each variance is taken by time, if that makes it larger. The freedom is Satterthwaite's.

    A few times thus cost degrees of freedom only for a column that they decide, such as a year's interest rate.
    """
    of_inner, of_time = (1 - share) * _variances(inner), share * _variances(by_time)
    total = np.maximum(of_inner + of_time, 1e-300)
    freedom = satterthwaite([(of_inner, inner.freedom), (of_time, by_time.freedom)])
    share_of_root = np.where(total > _variances(inner), share, 0)[:, None]
    return Jackknife(
        root=np.hstack([inner.root * np.sqrt(1 - share_of_root), by_time.root * np.sqrt(share_of_root)]),
        freedom=np.minimum(freedom, inner.freedom),
        is_lone=inner.is_lone | (by_time.is_lone & (share > 0.5)),
    )


def _variances(found: Jackknife) -> np.ndarray:
    return np.einsum("ij,ij->i", found.root, found.root)
