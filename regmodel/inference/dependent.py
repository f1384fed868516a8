"""Rows in groups, in time, or both: how they are split, and how a coefficient's error allows for them.

The rows are whitened by a model of their errors, which may be wrong. So the errors of the coefficients are a sandwich
all the same, by groups and by stretches of time.
"""

from dataclasses import replace
from itertools import pairwise

import numpy as np

from regmodel.design.calendar import Calendar, calendar_terms
from regmodel.design.dates import Times
from regmodel.design.sample import Sample
from regmodel.design.scaling import Design
from regmodel.errors import RegmodelError
from regmodel.inference.covariance import ErrorModel
from regmodel.inference.dependence import LEARNED_UNITS, Dependence, Resampling, Sandwich, Split, dealt, folds_of
from regmodel.inference.doubts import beyond_time, of_table_order
from regmodel.inference.independent import Independent
from regmodel.inference.jackknife import Jackknife
from regmodel.inference.rows import Rows
from regmodel.inference.sandwich import jackknife_errors, stretches

# The relative error of a sandwich: in an interval, which is printed, and in a test, which needs few digits.
_FINE = 1e-7
_COARSE = 2e-3
# With fewer different times, folds that look ahead have next to nothing to fit or to score, so rows are dealt out.
_FEWEST_TIMES_TO_LOOK_AHEAD = 6
_HOLDOUT_PARTS = 3
# A long series is represented by this many stretches.
_LEARNED_STRETCHES = 20


class Dependent(Dependence):
    """The groups and the times are the sample's."""

    def labels(self, sample: Sample, rows: np.ndarray) -> np.ndarray | None:
        layout = sample.layout
        if layout.groups is not None:
            return layout.group_labels(rows)
        times = layout.time_labels(rows)
        return times if len(times) and times[-1] + 1 < len(times) else None

    def blocks(self, sample: Sample, rows: np.ndarray) -> np.ndarray:
        layout = sample.layout
        return stretches(layout.time_labels(rows)) if layout.groups is None else layout.group_labels(rows)

    def count(self, sample: Sample, rows: np.ndarray) -> int:
        groups = sample.layout.groups
        return len(rows) if groups is None else int(np.count_nonzero(np.bincount(groups[rows])))

    def serial_share(self, sample: Sample, power: int, observed: np.ndarray | None = None) -> float:
        """The mean of n values with an autocorrelation of r is as precise as that of n (1 - r) / (1 + r) others.

        Normal errors have squares with the square of their correlation. A short stretch understates its own
        autocorrelation, so that of the fitting rows is the least that is assumed.
        """
        if sample.layout.ticks is None or sample.layout.groups is not None:
            return 1.0
        assumed = self.describe(sample)
        r = max(assumed.autocorrelation or 0.0, 0.0) ** power
        share = 1 / (1 + 2 * assumed.lasting_share**power * r / (1 - r))
        if observed is None:
            return share
        deviations = observed - observed.mean()
        r = max(deviations[1:] @ deviations[:-1] / (deviations @ deviations or np.inf), 0.0)
        return min(share, float((1 - r) / (1 + r)))

    def split(self, sample: Sample, rows: np.ndarray, tested: int, folds: int, seed: int) -> Split:
        """The test rows are the latest. The folds deal out any groups, and otherwise look ahead."""
        layout = sample.layout
        if layout.ticks is None:
            return by_groups(sample, rows, tested, folds, seed)
        fitting, test = _earlier_and_latest(layout.time_labels(rows), rows, tested)
        times = layout.time_labels(fitting)
        if layout.groups is not None:
            pairs = by_groups(sample, fitting, 0, folds, seed).folds
        elif times[-1] + 1 < _FEWEST_TIMES_TO_LOOK_AHEAD:
            pairs = Independent().split(sample, fitting, 0, folds, seed).folds
        else:
            pairs = _looking_ahead(times, fitting, folds)
        return Split(fitting, test, pairs)

    def are_apart(self, sample: Sample, split: Split) -> bool:
        """With groups, none has rows on both sides. In a series, the test rows are the latest."""
        groups = sample.layout.groups
        if groups is None or sample.layout.group_name is None:
            return sample.layout.ticks is None or split.tests_the_last_rows
        return not np.isin(groups[split.test], groups[split.fitting], kind="table").any()

    def subsample(self, sample: Sample, rows: np.ndarray, left_out: int, seed: int) -> np.ndarray:
        """Without some groups if there are any. Otherwise without one stretch of time, which may wrap round the end."""
        if sample.layout.groups is not None:
            return by_groups(sample, rows, left_out, 1, seed).fitting
        shift = np.random.default_rng(seed).integers(len(rows))
        return np.sort(np.roll(rows, shift)[left_out:])

    def representative(self, sample: Sample, rows: np.ndarray, units: int = LEARNED_UNITS) -> np.ndarray:
        """Groups at even steps, or stretches of time from all over, which show both quick and slow changes."""
        layout = sample.layout
        if layout.groups is not None:
            groups = layout.group_labels(rows)
            most = units if layout.ticks is None else units // 3
            return rows[groups % (groups.max() // most + 1) == 0]
        times = layout.time_labels(rows)
        spacing = times[-1] // _LEARNED_STRETCHES + 1
        return rows[times % spacing < units // _LEARNED_STRETCHES]

    def neighbours(self, sample: Sample, values: np.ndarray) -> list[np.ndarray]:
        """The mean of the rest of its group and of its time, and the nearest known means before and after its time."""
        layout, every = sample.layout, np.arange(len(values))
        found = [] if layout.groups is None else [_mean_of_the_rest(values, layout.group_labels(every))]
        if layout.ticks is None:
            return found
        times = layout.time_labels(every)
        counts = np.bincount(times, np.isfinite(values))
        means = np.bincount(times, np.nan_to_num(values)) / np.maximum(counts, 1)
        for order in (slice(None), slice(None, None, -1)):
            found += [earlier[order][times] for earlier in _last_known(means[order], counts[order] > 0)]
        return [*found, _mean_of_the_rest(values, times)]

    def calendar(self, sample: Sample, rows: np.ndarray) -> list[Calendar]:
        layout = sample.layout
        if layout.clock is None:
            return []
        return calendar_terms(layout.clock, layout.time_name or "time", sample.table.times[rows])

    def resampling(self, design: Design, columns: np.ndarray, beta: np.ndarray, kind: str, seed: int) -> Resampling:
        """The jackknife stands in for a bootstrap, so there is nothing to draw."""
        whitener = design.whitener(columns)
        scaled = design.scaled(columns)
        residual = design.y - scaled @ beta
        basis = np.empty((design.n, whitener.shape[1] + 1))
        basis[:, 0] = np.sqrt(design.intercept_leverage)
        basis[:, 1:] = scaled @ whitener
        found = self.robust_errors(design, np.pad(whitener, ((0, 0), (1, 0))), basis, residual, _COARSE)
        usual = residual @ residual / max(design.freedom - whitener.shape[1], 1) * whitener @ whitener.T
        return Resampling(found.root @ found.root.T, usual, None, found.freedom)

    def sandwich(self, design: Design, mixing: np.ndarray, basis: np.ndarray, residual: np.ndarray) -> Sandwich:
        root, freedom, is_lone = self.robust_errors(design, mixing, basis, residual, _FINE)
        return Sandwich(np.linalg.norm(root, axis=1), freedom, is_lone)

    def robust_errors(
        self, design: Design, mixing: np.ndarray, basis: np.ndarray, residual: np.ndarray, accuracy: float
    ) -> Jackknife:
        """What the `sandwich` and the `resampling` rest on. `accuracy` is the relative error that it may have."""
        return jackknife_errors(design, mixing, basis, residual, accuracy)

    def describe(self, sample: Sample) -> Rows:
        layout, every = sample.layout, np.arange(len(sample.y))
        errors = ErrorModel.of(sample)
        noise = 1 / sample.working.weights_of(every).mean()
        total = noise + errors.group + errors.shock + errors.lasting
        return replace(
            super().describe(sample),
            groups=layout.group_name,
            n_groups=None if layout.groups is None else self.count(sample, every),
            time=layout.time_name,
            autocorrelation=errors.autocorrelation if errors.lasting else None,
            group_share=float(errors.group / total),
            shock_share=float(errors.shock / total),
            lasting_share=float(errors.lasting / total),
        )

    def timeline(self, sample: Sample) -> Times | None:
        clock = sample.layout.clock
        return None if clock is None else Times(sample.table.times, clock.is_dated)

    def doubts(self, design: Design, columns: np.ndarray, residual: np.ndarray) -> list[str]:
        sample, layout = design.sample, design.sample.layout
        if layout.groups is None:
            return beyond_time(design, columns, residual, layout.time_labels(design.rows))
        # Groups that are only a few copied rows say nothing of the others, so the table's order is still tested.
        may_be_copies = layout.group_name == "" and len(np.unique(layout.groups)) >= len(sample.y) / 2
        if layout.ticks is not None or not may_be_copies:
            return []
        first_of_each = np.unique(layout.groups[design.rows], return_index=True)[1]
        return of_table_order(design, columns, residual, np.sort(first_of_each))


def _mean_of_the_rest(values: np.ndarray, labels: np.ndarray) -> np.ndarray:
    """Of the other known values with the same label. The mean of a few is shrunk, as if one more were 0."""
    known, is_known = np.nan_to_num(values), np.isfinite(values)
    return np.asarray(
        (np.bincount(labels, known)[labels] - known) / (np.bincount(labels, is_known)[labels] - is_known + 1)
    )


def _last_known(values: np.ndarray, is_known: np.ndarray) -> list[np.ndarray]:
    """For each place, the last known value before it: in one array if it is just before, and otherwise in another."""
    places = np.arange(len(values))
    last = np.maximum.accumulate(np.where(is_known, places, 0))
    before = np.append(0.0, values[last[:-1]])
    is_next = np.append(False, is_known[:-1])
    return [before * is_next, before * ~is_next]


def by_groups(sample: Sample, rows: np.ndarray, tested: int, folds: int, seed: int) -> Split:
    """Whole groups are dealt out. With classes, a group's stratum is its share of one of them."""
    labels = sample.layout.group_labels(rows)
    sizes = np.bincount(labels)
    strata = None if sample.strata is None else np.bincount(labels, sample.strata[rows]) / sizes
    tested_groups = max(round(tested * len(sizes) / len(rows)), 1) if tested else 0
    tested_groups = min(tested_groups, len(sizes) - 1)
    return folds_of(rows, dealt(len(sizes), tested_groups, folds, seed, strata)[labels], folds)


def _earlier_and_latest(times: np.ndarray, rows: np.ndarray, tested: int) -> tuple[np.ndarray, np.ndarray]:
    """The rows, cut between two times so that about `tested` come after the cut. `times` are their labels."""
    if not tested:
        return rows, rows[:0]
    cuts = np.flatnonzero(np.diff(times)) + 1
    if not len(cuts):
        raise RegmodelError(
            "The rows all have the same time, so none can be set aside as the latest. Set time=False (--time none)."
        )
    cut = cuts[np.abs(cuts - (len(rows) - tested)).argmin()]
    return rows[:cut], rows[cut:]


def _looking_ahead(times: np.ndarray, rows: np.ndarray, folds: int) -> tuple[tuple[np.ndarray, np.ndarray], ...]:
    """Each fold is scored on rows after those that it fits."""
    count = times[-1] + 1
    # The folds share the later half, so that the first has rows enough. A hold-out's thirds share it all.
    first_scored = count / 2 if folds > _HOLDOUT_PARTS else 0
    edges = np.searchsorted(times, np.unique(np.linspace(first_scored, count, folds + 1).round().clip(1)))
    return tuple((rows[:start], rows[start:stop]) for start, stop in pairwise(edges))
