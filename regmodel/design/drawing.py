"""Putting the plain columns of a wide table in reserve, and drawing some of them into the working set."""

from collections.abc import Collection, Iterable
from dataclasses import replace
from itertools import compress

import numpy as np

from regmodel.design.guesses import Guessing
from regmodel.design.reserve import Reserve
from regmodel.design.sample import LEAST_SPREAD, SAME_VALUE, Sample
from regmodel.design.table import Table
from regmodel.design.terms import Lesson, Numeric, Sourced, Term
from regmodel.effort import WORKING_SET_INCOMPLETE

# The sum of the squares of larger values could overflow.
_LARGEST_VALUE = 1e140


def with_reserve(table: Table, held: Collection[str], has_intercept: bool, imputes: bool) -> Table:
    """The table with its numeric columns in reserve, but for those that are `held`.

    So are those with missing values, while they are few, so that each has its missing() term. A column that is too
    large or too small to square is held too, so that it is refused as in any table.
    """
    least, most = table.extremes
    is_incomplete = np.isnan(least)
    if is_incomplete.sum() > WORKING_SET_INCOMPLETE:
        least, most = np.fmin.reduce(table.numbers), np.fmax.reduce(table.numbers)
    if not has_intercept:
        least, most = np.minimum(least, 0), np.maximum(most, 0)
    size = np.maximum(np.abs(least), np.abs(most))
    with np.errstate(over="ignore", invalid="ignore"):
        spread = most - least
    is_plain = size < _LARGEST_VALUE
    is_plain[[table.position(name) for name in set(held).intersection(table.numeric_names)]] = False
    is_constant = is_plain & (spread <= SAME_VALUE * size)
    is_member = is_plain & ~is_constant & (spread >= LEAST_SPREAD)
    rows, incomplete = np.arange(len(table.index)), int(np.sum(is_member & is_incomplete))
    reserve = Reserve(table.numeric_names, table.numbers, rows, is_member, imputes, incomplete)
    stays = ~(is_member | is_constant)
    reason = "it is constant" if has_intercept else "it is all 0"
    return replace(
        table,
        numeric_names=tuple(compress(table.numeric_names, stays.tolist())),
        numbers=table.numbers[:, stays],
        left_out=table.left_out | dict.fromkeys(compress(table.numeric_names, is_constant.tolist()), reason),
        reserve=reserve if is_member.any() else None,
    )


def holding(sample: Sample, places: Iterable[int], rows: np.ndarray) -> Sample:
    """The sample with just these columns of the reserve drawn. Their terms learn from `rows`."""
    table, reserve = sample.table, sample.table.reserve
    assert reserve is not None
    drawn = tuple(sorted(set(places)))
    names, former = reserve.names_of(drawn), set(reserve.names_of(reserve.drawn))
    gone = former.difference(names)
    values = reserve.values(np.array(drawn, int))
    stays = [name not in former for name in table.numeric_names]
    table = replace(
        table,
        numeric_names=(*compress(table.numeric_names, stays), *names),
        numbers=np.vstack([table.numbers.T[stays], values.T]).T,
        fills={name: fill for name, fill in table.fills.items() if name not in gone},
        reserve=replace(reserve, drawn=drawn),
    )
    lesson = Lesson(table, rows, None, sample.has_intercept)
    terms: list[Term] = [term for term in sample.terms if term.name not in former]
    for name in names:
        if name not in sample.left_out:
            terms.append(Numeric(name, (name,), name, fill=0.0 if reserve.imputes else None).learn(lesson))
    guessing = sample.guessing
    if guessing is not None:
        guesses = tuple(guess for guess in guessing.guesses if guess.source not in gone)
        guessing = Guessing(guesses, guessing.helpers.difference(gone).union(names))
    return replace(sample, table=table, guessing=guessing).with_terms(_in_order(terms, table.names))


def drawing(sample: Sample, places: Iterable[int], rows: np.ndarray) -> Sample:
    """The sample with these columns of the reserve drawn as well."""
    assert sample.table.reserve is not None
    return holding(sample, [*sample.table.reserve.drawn, *places], rows)


def _in_order(terms: list[Term], names: tuple[str, ...]) -> list[Term]:
    """As in any sample: by their columns' places in X, and then the products, the trend and the season."""
    sources = {term.source for term in terms if isinstance(term, Sourced)}
    rank = {name: place for place, name in enumerate(filter(sources.__contains__, names))}
    last = len(rank)
    return sorted(terms, key=lambda term: rank.get(term.source, last) if isinstance(term, Sourced) else last)
