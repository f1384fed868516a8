"""A model of bins and factors as a look-up table: each term has a few bins, and each bin adds one effect."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np
import pandas as pd

from regmodel.design.bins import Bins
from regmodel.design.frames import name_index
from regmodel.design.guesses import Guess, filled_in
from regmodel.design.missing import MISSING_LEVEL
from regmodel.design.products import Names
from regmodel.design.table import Labels, Table
from regmodel.design.terms import Factor, MissingIndicator, Term
from regmodel.errors import RegmodelError, listing

_OR_MISSING = ", or missing"


class _Steps(NamedTuple):
    """One term's bins: their labels, and a line of the term's columns for each."""

    labels: list[str]
    columns: np.ndarray


def bin_effects(recipe: Sequence[Term], coef: pd.Series, guesses: Sequence[Guess]) -> pd.DataFrame:
    """Bins keep their order. A factor's levels are in that of their effects."""
    lines = []
    for term, steps in _steps_of_each(recipe, guesses):
        effects = steps.columns @ coef[list(term.columns)].to_numpy()
        order = np.argsort(effects, kind="stable") if isinstance(term, Factor) else range(len(effects))
        lines += [(term.name, steps.labels[place], effects[place]) for place in order]
    return pd.DataFrame(lines, columns=["term", "bin", "effect"]).astype({"effect": float})


def bins_of_rows(recipe: Sequence[Term], guesses: Sequence[Guess], table: Table, is_blank: np.ndarray) -> pd.DataFrame:
    """The rows that are `is_blank` have an unseen level, and get no bins."""
    found = {}
    for term, steps in _steps_of_each(recipe, guesses):
        places = np.where(is_blank, -1, _places(term, guesses, table))
        found[term.name] = pd.Categorical.from_codes(places, name_index(steps.labels))
    return pd.DataFrame(found, index=table.index)


def _steps_of_each(recipe: Sequence[Term], guesses: Sequence[Guess]) -> Iterator[tuple[Term, _Steps]]:
    others = [term.name for term in recipe if not isinstance(term, Bins | Factor | MissingIndicator)]
    if others:
        raise RegmodelError(
            f"The model holds {listing(others)}, and only bins and factors can be looked up in a table. Fit it with "
            "transforms=['bins'] (--transforms bins), and with time enough to find them. A column under Include, or "
            "under a rule on its coefficient, keeps its slope: use AtLeast and Monotone for those."
        )
    for term in recipe:
        labels, columns = _steps(term, guesses)
        names = Names(())  # a level may be spelled like a group of others
        yield term, _Steps(list(map(names.claim, labels)), columns)


def _steps(term: Term, guesses: Sequence[Guess]) -> _Steps:
    if isinstance(term, Factor):
        return _steps_of_a_factor(term, _guess_of(term, guesses))
    if not isinstance(term, Bins):
        return _Steps(["(not missing)", MISSING_LEVEL], np.array([[0.0], [1.0]]))
    labels = term.labels
    if term.if_missing is not None and not term.has_a_bin_for_missing:
        labels[term.if_missing] += _OR_MISSING
    return _Steps(labels, term.dummies)


def _steps_of_a_factor(factor: Factor, guess: Guess | None) -> _Steps:
    """A missing value that is guessed has a last line of its own, which is that of a row with no other column."""
    groups = _groups(factor, guess)
    labels = [", ".join(levels) for levels in groups.values()]
    if not factor.knows_every_level:
        labels = [label if dummy >= 0 else "(any other)" for dummy, label in zip(groups, labels, strict=True)]
    columns = 1.0 * (np.array(list(groups))[:, None] == np.arange(factor.width))
    if guess is not None:
        blank = Table(
            (factor.source,), pd.RangeIndex(1), (), np.empty((1, 0)), {factor.source: Labels(-np.ones(1, int), ())}
        )
        return _Steps([*labels, MISSING_LEVEL], np.vstack([columns, factor.values(filled_in(blank, [guess]))]))
    if factor.gap is not None and not factor.gap.startswith(MISSING_LEVEL):
        labels[list(groups).index(factor.dummy_of_each_level().get(factor.gap, -1))] += _OR_MISSING
    return _Steps(labels, columns)


def _groups(factor: Factor, guess: Guess | None) -> dict[int, list[str]]:
    """The levels of each dummy, where -1 is none. A guess knows the column's real levels, and their order."""
    dummy = factor.dummy_of_each_level()
    levels = [level for _, level in guess.targets] if guess else dict.fromkeys([*factor.baseline, *factor.levels])
    groups: dict[int, list[str]] = {}
    for level in levels:
        groups.setdefault(dummy.get(level, -1), []).append(level)
    return groups


def _guess_of(factor: Factor, guesses: Sequence[Guess]) -> Guess | None:
    return next((guess for guess in guesses if guess.source == factor.source), None)


def _places(term: Term, guesses: Sequence[Guess], table: Table) -> np.ndarray:
    """Each row's place among the term's bins."""
    if isinstance(term, Bins):
        return term.places(table.number(term.source))
    if not isinstance(term, Factor):
        return term.values(table)[:, 0].astype(int)
    guess = _guess_of(term, guesses)
    place = {dummy: place for place, dummy in enumerate(_groups(term, guess))}
    dummy, column = term.dummy_of_each_level(), table.labels[term.source]
    places = [place.get(dummy.get(level, -1), len(place)) for level in (*column.levels, term.gap or "")]
    if guess is not None:
        places[-1] = len(place)
    return np.asarray(np.array(places)[column.codes])  # a missing value has the code -1
