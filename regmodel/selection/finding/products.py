"""Products of two terms, of which at least one is in the model."""

from collections.abc import Collection, Mapping
from dataclasses import replace
from itertools import islice

import numpy as np

from regmodel.design.curves import Curve
from regmodel.design.products import Names, product
from regmodel.design.table import Table
from regmodel.design.terms import Factor, Lesson, Measured, Product, Sourced, Term, design_matrix
from regmodel.selection.finding.rows import Singles, standardised
from regmodel.selection.finding.stepwise import Part, Stepwise, Trial, price_of_one_more
from regmodel.selection.prior import PRICE_OF_A_FORM, PRICE_OF_A_LEVEL

# Products are tried among so many of the most important terms, and have at most so many columns.
_MOST_SIDES = 20
_WIDEST = 3
# And with so many candidates that are out of the model.
_MOST_OUTSIDE = 3
# A side is held beyond this share of the rows at each end, since a product of two far values would run away.
_TAIL = 0.01
# A rare level times a column that is mostly 0 can rest on two or three rows, which may agree by chance.
_FEWEST_ROWS = 5
# In evidence. A product that falls short of its price by more in the screen gets no trial.
_NEAR_MISS = 1.0


def sides_of(model: Stepwise, plain: Mapping[str, Term], allowed: Collection[str]) -> list[Sourced]:
    """The terms that may be multiplied, in the order of the `plain` ones. A curve's side is its column."""
    sides: dict[str, Sourced] = {}
    for key, part in model.parts.items():
        term = part.terms[0]
        if key in allowed and key in plain and len(part.terms) == 1:
            term = plain[key] if isinstance(term, Curve) else term
            if isinstance(term, Measured | Factor) and term.width <= _WIDEST:
                sides[key] = term
    if len(sides) > _MOST_SIDES:
        sides = {key: sides[key] for key in sorted(sides, key=model.importance().__getitem__)[-_MOST_SIDES:]}
    return [sides[key] for key in plain if key in sides]


def hopeful_products(model: Stepwise, sides: list[Sourced], singles: Singles) -> list[tuple[Sourced, Sourced]]:
    """The pairs that are worth a trial, the best first: of two sides, or of a side and a candidate that is out."""
    if not sides:
        return []
    values = design_matrix(sides, model.rows.sample.table).T
    least, most = _ends(values)
    values = standardised(values.clip(least[:, None], most[:, None])).astype(np.float32)
    outside = _likeliest_outside(model, values, singles)
    terms = [*sides, *(singles.terms[place] for place in outside)]
    values = np.vstack([values, singles.values[outside]])
    widths = np.array([term.width for term in terms])
    term_of = np.repeat(np.arange(len(terms)), widths)
    is_pair = (term_of[:, None] < np.minimum(term_of, len(sides))) & (
        widths[term_of, None] * widths[term_of] <= _WIDEST
    )
    left, right = np.nonzero(is_pair)
    if not len(left):
        return []
    gains = np.zeros((len(terms), len(terms)))
    np.add.at(gains, (term_of[left], term_of[right]), model.rough_gains((values[left] * values[right])[None]))
    rest = model.without()
    evidence = gains - _price(model, widths[:, None] * widths) - rest.price_of_the_first
    evidence[:, len(sides) :] -= rest.price(1, 1)
    hopeful = np.argwhere((gains > 0) & (evidence > -_NEAR_MISS)).tolist()
    hopeful.sort(key=lambda pair: -evidence[pair[0], pair[1]])
    return [(terms[first], terms[second]) for first, second in hopeful]


def _likeliest_outside(model: Stepwise, sides: np.ndarray, singles: Singles) -> list[int]:
    """The places of a few candidates that are out, and whose products with some side correlate most with the residuals.

    Such a column may matter one way in one group and the other way in another, and so show no effect of its own.
    """
    pulls = model.residuals * np.sqrt(model.rows.shares)
    pulls = (pulls / np.abs(pulls).max()).astype(np.float32)  # scaled first, since the target may be in any unit
    scores = np.abs((sides * pulls) @ singles.values.T).max(axis=0)
    likeliest = (place for place in np.argsort(-scores).tolist() if singles.terms[place].name not in model.parts)
    return list(islice(likeliest, _MOST_OUTSIDE))


def _ends(values: np.ndarray, share: float = _TAIL) -> tuple[np.ndarray, np.ndarray]:
    """For each line, the values beyond which its tails lie."""
    tail = int(share * values.shape[1])
    ordered = np.sort(values, axis=1)
    return ordered[:, tail], ordered[:, -1 - tail]


def _held(side: Term, table: Table, share: float) -> Term:
    if not isinstance(side, Measured):
        return side
    least, most = _ends(side.raw(table)[None], share)
    return replace(side, held=(float(least[0]), float(most[0])))


def with_product(model: Stepwise, left: Sourced, right: Sourced, names: Names) -> dict[str, Part | None]:
    """The changes that add the product, if it wins. Its sides reach into their tails only if that wins again."""
    sample = model.rows.sample
    if any({leaf.name for leaf in part.terms[0].leaves()} == {left.name, right.name} for part in model.parts.values()):
        return {}
    changes: dict[str, Part | None] = {}
    price_of_the_parent = 0.0
    if right.source not in model.parts:
        parent = Part.of(model.rows, right)
        before = model.without()
        trial = before.trial(parent, before.price(1, 1))
        if trial.price == np.inf:
            return {}
        price_of_the_parent = max(-trial.evidence, 0)
        model = model.changed({right.source: parent})
        changes[right.source] = parent
    lesson = Lesson(sample.table, model.rows.every, sample.weights, has_intercept=True)
    rest = model.without()
    best = rest.alone
    for share in (_TAIL, 0.0):
        term = product(_held(left, sample.table, share), _held(right, sample.table, share), names.copy())
        if not term.width:
            break
        price = float(_price(model, term.width)) + price_of_the_parent
        trial = rest.trial(Part.found(model.rows, term.learn(lesson)), price)
        if _rows_behind(trial, rest.alone) < _FEWEST_ROWS:
            break
        if not (rest.wins(trial, [best]) if best is rest.alone else rest.wins_when_left_out(trial, [best])):
            break
        best = trial
    return {} if best.part is None else changes | {best.part.terms[0].name: best.part}


def _rows_behind(trial: Trial, without: Trial) -> float:
    """How many rows decide the new coefficients: Kish's count, with each row's added leverage as its weight."""
    added = trial.leverages - without.leverages
    return float(added.sum() ** 2 / max(added @ added, 1e-300))


def _price(model: Stepwise, width: np.ndarray | int) -> np.ndarray:
    """For one more product beside q others, among m pairs: ln C(m, q + 1) - ln C(m, q), its form, and its columns."""
    products = sum(isinstance(part.terms[0], Product) for part in model.parts.values())
    others = len(model.parts) - products
    entry = price_of_one_more(others * (others - 1) / 2, products)
    return np.asarray(entry + PRICE_OF_A_FORM + model.price_of_a_column + (width - 1) * PRICE_OF_A_LEVEL)
