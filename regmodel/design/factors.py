"""How a table's factors are coded: each one's reference level, and the dummies that become terms of their own."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from regmodel.design.formula import Formula
from regmodel.design.products import Names
from regmodel.design.relations import levels_by_keeper
from regmodel.design.repeats import Level, Repeat, repeated_levels, two_valued
from regmodel.design.sample import MAX_COLUMNS
from regmodel.design.table import Labels, Table
from regmodel.design.terms import DetachedLevel, Factor, Term
from regmodel.design.values import known_spelling
from regmodel.errors import listing, unknown_name

# The most levels that a note names.
_MOST_NAMED = 6


@dataclass
class FactorCoding:
    """Makes the terms of the categorical columns.

    `candidates` are the columns that may enter as they stand, in their order. `missing_levels` names the level that a
    factor's missing values make, if they make one. With `imputes`, any others count as the reference level.
    `under_rules` are the columns that the rules name. A rule means the whole factor, so these keep their levels.
    """

    table: Table
    candidates: Sequence[str]
    formula: Formula | None
    weights: np.ndarray | None
    has_intercept: bool
    imputes: bool
    missing_levels: Mapping[str, str]
    names: Names
    under_rules: Collection[str]

    def factor(self, name: str) -> Factor:
        """The whole factor, with no level detached."""
        reference = self._reference(name)
        levels = self._labels(name).levels
        if name != self._intercept_factor:
            levels = tuple(level for level in levels if level != reference)
        columns = tuple(self.names.claim(f"{name}[{level}]") for level in levels)
        level_if_missing = self.missing_levels.get(name, reference) if self.imputes else None
        return Factor(name, columns, name, levels, (reference,), level_if_missing)

    def split(self, factor: Factor) -> list[Term]:
        """The dummies that only some models need, each as a term of its own; and then the rest of the factor."""
        name = factor.source
        repeats = self.repeats.get(name, {})
        rest = factor.without_levels(repeats)
        detached = []
        if self._intercept_factor is not None and name != self._intercept_factor and name in self._factors:
            column = self.names.claim(f"{name}[{factor.reference}]")
            dummy = (column, (column,), name, (factor.reference,), rest.baseline, factor.gap)
            detached.append(DetachedLevel(*dummy, keeper=self._intercept_factor, keeper_level=None))
        for level, column in zip(factor.levels, factor.columns, strict=True):
            if level in repeats:
                detached.append(_detached(factor, level, column, repeats[level]))
        return [*detached, rest]

    @cached_property
    def repeats(self) -> dict[str, dict[str, Repeat]]:
        """For each factor, the levels that repeat another candidate's."""
        # A factor with more levels than a fit may have columns is refused later, and comparing them would be slow.
        columns = {
            name: self._labels(name) for name in self._factors if len(self.table.labels[name].levels) <= MAX_COLUMNS
        }
        if not columns:
            return {}
        columns |= two_valued(self.table, set(self.candidates))
        kept = {Level(name, self._named_reference(name)) for name in self._factors}
        if self._intercept_factor is not None:
            # Its coefficients are the levels' own values only if every level has one.
            kept |= {Level(self._intercept_factor, level) for level in self._labels(self._intercept_factor).levels}
        return repeated_levels(columns, kept, self.under_rules)

    def _labels(self, name: str) -> Labels:
        """A factor's column. If its missing values make a level, that comes last."""
        column = self.table.labels[name]
        return column.with_missing_as(self.missing_levels[name]) if name in self.missing_levels else column

    def _named_reference(self, name: str) -> str:
        """The level that the formula's C() names, or ""."""
        named = self.formula.categorical.get(name) if self.formula else None
        if not named:
            return ""
        levels = self.table.labels[name].levels
        reference = known_spelling(named, levels)
        if reference not in levels:
            raise unknown_name(f"level of {name!r}", reference, levels)
        return reference

    def _reference(self, name: str) -> str:
        """The level that the formula names, or else the most frequent of those that the factor keeps."""
        column = self.table.labels[name]
        known = column.codes >= 0
        counts = np.bincount(column.codes[known], None if self.weights is None else self.weights[known])
        given_up = self.repeats.get(name, {})
        kept = [code for code in range(len(counts)) if column.levels[code] not in given_up]
        return self._named_reference(name) or column.levels[max(kept, key=counts.__getitem__)]

    @cached_property
    def _factors(self) -> list[str]:
        """The candidates that are factors of two levels or more."""
        labels = self.table.labels
        return [name for name in self.candidates if name in labels and len(labels[name].levels) > 1]

    @cached_property
    def _intercept_factor(self) -> str | None:
        """In a fit without an intercept, the factor that stands in for one, by having a dummy for every level.

        It is the first that a formula names, as in R; or else the one with the most levels, so that the order of the
        columns has no say.
        """
        if self.has_intercept or not self._factors:
            return None
        for name in self._factors:
            if self.formula and name in self.formula.named:
                return name
        return max(sorted(self._factors), key=lambda name: len(self.table.labels[name].levels))


def _detached(factor: Factor, level: str, column: str, repeat: Repeat) -> DetachedLevel:
    return DetachedLevel(
        name=column,
        columns=(column,),
        source=factor.source,
        levels=(level,),
        baseline=factor.baseline,
        gap=factor.gap,
        keeper=repeat.keeper.column,
        keeper_level=repeat.keeper.name,
        correlation=repeat.correlation,
        variant=repeat.variant,
    )


def detachment_notes(terms: Sequence[Term]) -> list[str]:
    """One note for each keeper whose levels are repeated exactly, and one for all the near repeats."""
    notes = []
    repeated: dict[str, dict[str, list[str]]] = {}
    near = []
    for (keeper, keeper_level), levels in levels_by_keeper(terms).items():
        exact = [level.name for level in levels if level.is_exact]
        near += [
            f"{level.name!r} ({level.correlation:.2f} with {keeper_level!r} in {keeper!r})"
            for level in levels
            if not level.is_exact
        ]
        if keeper_level is None:
            notes.append(
                f"Without an intercept, {keeper!r} has a coefficient for every level. In a model without it, one of "
                f"{listing(exact)} may enter beside its factor. Any other reference level is held at 0."
            )
        elif exact:
            repeated.setdefault(keeper, {})[keeper_level] = exact
    for keeper, by_level in repeated.items():
        (level, exact), *others = by_level.items()
        more = [name for _, names in others for name in names]
        likewise = f" Other levels of {keeper!r} are repeated by {listing(more, _MOST_NAMED)}." if more else ""
        notes.append(
            f"The rows of {listing(exact)} are those where {keeper!r} is {level!r}.{likewise} So such a dummy enters "
            f"only in a model without {keeper!r}, and if it adds to the fit. Otherwise it counts as the reference "
            "level."
        )
    if near:
        notes.append(_near_repeats_note(near))
    return notes


def _near_repeats_note(repeats: Sequence[str]) -> str:
    shown = ", ".join(repeats[:_MOST_NAMED])
    if len(repeats) > _MOST_NAMED:
        shown += f", and {len(repeats) - _MOST_NAMED} more"
    return (
        f"These levels nearly repeat a level of another column: {shown}. Each is a term of its own, so that the pair "
        "rule need not keep out its whole factor. In a model without it, it counts as the reference level."
    )
