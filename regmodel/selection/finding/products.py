"""Products of two of the model's terms."""

from collections.abc import Collection, Mapping
from dataclasses import replace

import numpy as np

from regmodel.design.curves import Curve
from regmodel.design.products import Names, product
from regmodel.design.table import Table
from regmodel.design.terms import Factor, Lesson, Measured, Product, Sourced, Term, design_matrix
from regmodel.selection.finding.rows import standardised
from regmodel.selection.finding.stepwise import Part, Stepwise, price_of_one_more
from regmodel.selection.prior import PRICE_OF_A_FORM, PRICE_OF_A_LEVEL

# Products are tried among so many of the most important terms, and have at most so many columns.
_MOST_SIDES = 20
_WIDEST = 3
# A side is held beyond this share of the rows at each end, since a product of two far values would run away.
_TAIL = 0.01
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


def hopeful_products(model: Stepwise, sides: list[Sourced]) -> list[tuple[Sourced, Sourced]]:
    """The pairs of sides that are worth a trial, the best first."""
    if len(sides) < 2:
        return []
    widths = np.array([side.width for side in sides])
    side_of = np.repeat(np.arange(len(sides)), widths)
    left, right = np.nonzero((side_of[:, None] < side_of) & (widths[side_of, None] * widths[side_of] <= _WIDEST))
    if not len(left):
        return []
    values = design_matrix(sides, model.rows.sample.table).T
    least, most = _ends(values)
    values = standardised(values.clip(least[:, None], most[:, None])).astype(np.float32)
    gains = np.zeros((len(sides), len(sides)))
    np.add.at(gains, (side_of[left], side_of[right]), model.rough_gains((values[left] * values[right])[None]))
    evidence = gains - _price(model, widths[:, None] * widths) - model.without().price_of_the_first
    hopeful = np.argwhere((gains > 0) & (evidence > -_NEAR_MISS)).tolist()
    hopeful.sort(key=lambda pair: -evidence[pair[0], pair[1]])
    return [(sides[first], sides[second]) for first, second in hopeful]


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


def with_product(model: Stepwise, left: Term, right: Term, names: Names) -> dict[str, Part | None]:
    """The change that adds the product, if it wins. Its sides reach into their tails only if that wins again."""
    sample = model.rows.sample
    if any({leaf.name for leaf in part.terms[0].leaves()} == {left.name, right.name} for part in model.parts.values()):
        return {}
    lesson = Lesson(sample.table, model.rows.every, sample.weights, has_intercept=True)
    rest = model.without()
    best = rest.alone
    changes: dict[str, Part | None] = {}
    for share in (_TAIL, 0.0):
        term = product(_held(left, sample.table, share), _held(right, sample.table, share), names.copy())
        if not term.width:
            break
        trial = rest.trial(Part.found(model.rows, term.learn(lesson)), float(_price(model, term.width)))
        if not (rest.wins_when_left_out(trial, [best]) if changes else rest.wins(trial, [best])):
            break
        best, changes = trial, {term.name: trial.part}
    return changes


def _price(model: Stepwise, width: np.ndarray | int) -> np.ndarray:
    """For one more product beside q others, among m pairs: ln C(m, q + 1) - ln C(m, q), its form, and its columns."""
    products = sum(isinstance(part.terms[0], Product) for part in model.parts.values())
    others = len(model.parts) - products
    entry = price_of_one_more(others * (others - 1) / 2, products)
    return np.asarray(entry + PRICE_OF_A_FORM + model.price_of_a_column + (width - 1) * PRICE_OF_A_LEVEL)
