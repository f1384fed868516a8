"""Products of terms, each of which needs both of its parents."""

from collections.abc import Iterable, Sequence
from itertools import combinations
from typing import Any

import numpy as np

from regmodel.design.aliasing import ready_for
from regmodel.design.encoding import is_automatic
from regmodel.design.products import Names, product
from regmodel.design.sample import Sample
from regmodel.design.terms import DetachedLevel, Factor, Sourced, Term
from regmodel.errors import RegmodelError, unknown_name
from regmodel.selection.decision import Decision
from regmodel.selection.setup import Setup

Pair = tuple[Term, Term]


def offer_products(decision: Decision) -> Setup | None:
    """The stage that offers the product of every two terms of the three best models."""
    setup = decision.setup
    chosen = np.any([finalist.selected for finalist in decision.finalists], axis=0)
    pairs = all_pairs([setup.sample.terms[term] for term in chosen.nonzero()[0]])
    if not pairs:
        return None
    sample = with_products(setup.sample, pairs, setup.design.rows)
    return setup.with_terms_of(ready_for(sample, setup.split.fitting))


def named_pairs(sample: Sample, interactions: Any) -> list[Pair]:
    """The pairs of terms that `interactions` names, each once."""
    usage = (
        "interactions must be 'auto', True, False or pairs of two different terms, such as [('a', 'b')], "
        f"not {interactions!r}."
    )
    if isinstance(interactions, bool | None) or is_automatic(interactions):
        return []
    if not isinstance(interactions, Iterable) or isinstance(interactions, str):
        raise RegmodelError(usage)
    pairs: dict[frozenset[str], Pair] = {}
    for pair in interactions:
        if not isinstance(pair, tuple | list) or len(pair) != 2 or pair[0] == pair[1]:
            raise RegmodelError(usage)
        left, right = (_named_side(sample, name) for name in pair)
        pairs.setdefault(frozenset([left.name, right.name]), (left, right))
    return list(pairs.values())


def _named_side(sample: Sample, given: Any) -> Term:
    name = sample.own_name(given) if isinstance(given, str) else given
    if name in sample.left_out:
        raise RegmodelError(f"No product can hold {name!r}: {sample.left_out[name]}. Take it out of interactions.")
    if name not in sample.term_position:
        raise unknown_name("term", name, sample.term_names)
    return sample.terms[sample.term_position[name]]


def all_pairs(terms: Sequence[Term]) -> list[Pair]:
    """Every pair of terms of two different columns."""
    sides = [term for term in terms if isinstance(term, Sourced) and not isinstance(term, DetachedLevel)]
    return [(a, b) for a, b in combinations(sides, 2) if a.source != b.source]


def with_products(sample: Sample, pairs: Sequence[Pair], rows: np.ndarray) -> Sample:
    """The sample with those of the pairs' products that it lacks, centred on `rows`."""
    names = Names([*sample.table.names, *sample.term_names, *sample.columns])
    held = {frozenset(leaf.name for leaf in term.leaves()) for term in sample.terms}
    new = [(a, b) for a, b in pairs if frozenset((a.name, b.name)) not in held]
    return sample.learned_on(rows, [product(_whole(sample, a), _whole(sample, b), names) for a, b in new])


def _whole(sample: Sample, side: Term) -> Term:
    """A factor gets its detached levels back, since the column that keeps their dummies is not in the product."""
    if not isinstance(side, Factor) or isinstance(side, DetachedLevel):
        return side
    own = [term for term in sample.terms if isinstance(term, DetachedLevel) and term.source == side.source]
    return side.with_dummies_of([level for level in own if level.keeper_level is not None])
