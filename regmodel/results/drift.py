"""How a model's columns were distributed in its fit, and how far new rows have drifted from that."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np
from scipy import special

from regmodel.design.table import Table
from regmodel.design.terms import Term, sources

# A numeric column is cut at its least value and its deciles. The first cut parts a 0 that is rare from the 1s.
_CUTS = np.arange(10) / 10
# The rarer levels of a factor share one bin, since the share of each would be mostly noise.
_MOST_LEVELS = 20


@dataclass(frozen=True)
class Profile:
    """The `counts` of a raw column's rows in some bins.

    A numeric column has a bin that ends at each of its `edges`, and a factor one for each of some `levels`. Then comes
    a bin for any other value, and last one for missing values.
    """

    source: str
    edges: tuple[float, ...]
    levels: tuple[str, ...]
    counts: tuple[int, ...] = ()

    def counts_in(self, table: Table, frequency: np.ndarray | None = None) -> np.ndarray:
        other = len(self.edges) + len(self.levels)
        if self.source in table.labels:
            bins = table.labels[self.source].places_among(self.levels, unseen=other, missing=other + 1)
        else:
            values = table.number(self.source)
            bins = np.where(np.isfinite(values), np.searchsorted(self.edges, values), other + 1)
        return np.bincount(bins, frequency, minlength=other + 2)

    def drift(self, table: Table, frequency: np.ndarray) -> float:
        """The population stability index: over the bins, the sum of (new share - old share) ln(new share / old share).

        Each side borrows one row from the other, so that a bin which is empty on one side adds a finite amount.
        """
        old, new = np.array(self.counts, float), self.counts_in(table, frequency)
        old, new = old[old + new > 0], new[old + new > 0]
        old_shares = (old + new / new.sum()) / (old.sum() + 1)
        new_shares = (new + old / old.sum()) / (new.sum() + 1)
        return float((new_shares - old_shares) @ np.log(new_shares / old_shares))

    def drift_by_chance(self, rows: int) -> float:
        """What so many rows like the fit's exceed once in 100: chi-squared times 1 / n + 1 / m."""
        bins = max(sum(map(bool, self.counts)), 2)
        return float(special.chdtri(bins - 1, 0.01) * (1 / sum(self.counts) + 1 / rows))


def profiles(terms: Sequence[Term], table: Table, rows: np.ndarray) -> tuple[Profile, ...]:
    """Of each raw column that the terms read, on some rows."""
    numeric, categorical = sources(terms)
    table = table.leaving_out(dict.fromkeys(set(table.names) - {*numeric, *categorical}, "")).take(rows)
    found = []
    for name in dict.fromkeys(leaf.source for term in terms for leaf in term.leaves()):
        profile = _of_levels(name, table) if name in categorical else _of_numbers(name, table)
        found.append(replace(profile, counts=tuple(profile.counts_in(table).tolist())))
    return tuple(found)


def _of_numbers(name: str, table: Table) -> Profile:
    values = table.number(name)
    known = values[np.isfinite(values)]
    edges = np.unique(np.quantile(known, _CUTS, method="lower")) if len(known) else known
    return Profile(name, tuple(edges.tolist()), ())


def _of_levels(name: str, table: Table) -> Profile:
    column = table.labels[name]
    counts = np.bincount(column.codes[column.codes >= 0], minlength=len(column.levels))
    commonest = np.argsort(-counts, kind="stable")[:_MOST_LEVELS]
    return Profile(name, (), tuple(column.levels[code] for code in commonest))
