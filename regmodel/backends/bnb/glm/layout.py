"""The arrays of a search. A *loss* is the objective without any price on size."""

from typing import NamedTuple

import numpy as np
from scipy import special

from regmodel.compiling import by_reference
from regmodel.design.scaling import Design
from regmodel.families.logistic import entropy
from regmodel.families.tweedie import PowerFamily
from regmodel.losses.glm.deviance import Deviance, grain, level_start
from regmodel.model.fit import Penalty
from regmodel.numerics.side_rows import SideRows, hull, limits_terms

# What a column is in a node's fit. A TIED one is in the basis, and some DEPENDENT one could take its place.
BASIC, TIED, DEPENDENT = range(3)
# A weaker ridge term is left out of the bounds, which only lowers them.
_LEAST_RIDGE = 1e-7
#: A row that an infinite eta fits best counts as fitted once its loss is below this, and is left out. That can only
#: lower a bound, since no row's loss is negative. It removes separated rows, whose eta would grow without end.
SETTLED = 1e-7


@by_reference
class Data(NamedTuple):
    """A `Deviance` of all columns, with x at `start` for the model with no terms."""

    matrix: np.ndarray
    y: np.ndarray
    side_of_y: np.ndarray  # the sign of the infinite eta that fits a row best, or 0
    best: np.ndarray  # the finite eta that does, or 0
    scale: np.ndarray  # a constant of each row's loss
    weights: np.ndarray
    offset: np.ndarray
    start: np.ndarray
    term_start: np.ndarray
    is_binary: bool
    power: float
    gamma: float
    l2: float
    grain: float
    start_loss: float
    signs: np.ndarray  # the lower and upper bound of each entry of x, as far as they bar a sign
    side: SideRows
    limits_terms: bool  # whether the side rows can keep a term out


@by_reference
class Nodes(NamedTuple):
    """The open nodes. An empty slot has an infinite bound."""

    bound: np.ndarray
    state: np.ndarray  # FREE, IN or OUT, by term
    x: np.ndarray  # where its fit starts
    size: np.ndarray  # columns fixed in
    kept: np.ndarray  # columns not fixed out
    least: np.ndarray  # a bound on the objective, with its price on size, of the selections that are of use
    is_due: np.ndarray  # a single selection that no bound has ruled out


@by_reference
class Rows(NamedTuple):
    """One value a row. A row that is left out of a bound has no pull and no curvature.

    A row's pull is a part that shrinks as eta rises, less one that shrinks as eta falls. For two classes, those are
    1 - mean and the mean, but for a constant.
    """

    eta: np.ndarray
    pull: np.ndarray  # minus the slope of the weighted loss
    curvature: np.ndarray
    falls: np.ndarray  # the share by which the second part shrinks as eta falls by 1
    rises: np.ndarray  # the same for the first part, as eta rises
    falling_share: np.ndarray  # that of the second part in the gap of a bound
    newton: np.ndarray  # Newton's step in eta
    other: np.ndarray
    weighted: np.ndarray


@by_reference
class Work(NamedTuple):
    """A node's fit. Its `columns` are any intercept, those fixed in, and then the free ones."""

    columns: np.ndarray
    kind: np.ndarray
    swept: np.ndarray  # the information matrix, swept on the basis
    x: np.ndarray
    pull: np.ndarray
    step: np.ndarray
    shift: np.ndarray  # the L1 term is at least shift' x
    gain: np.ndarray  # of adding a free column to those fixed in
    revived: np.ndarray  # the loss that a dependent column's absence would give the rows that are left out
    multiplier: np.ndarray
    trial: np.ndarray
    places: np.ndarray
    place_of: np.ndarray  # by column
    score: np.ndarray  # by term
    chain: np.ndarray  # by term
    spent: np.ndarray  # multiplications


@by_reference
class Drops(NamedTuple):
    """The arrays of `drops.py`, which explains the units. With no room for any, that bound is not used."""

    places: np.ndarray  # of a unit's two columns in the fit. A single column stands twice
    weights: np.ndarray  # of those columns in the unit's effect
    directions: np.ndarray
    moves: np.ndarray  # by unit and row
    effect: np.ndarray
    variance: np.ndarray
    multiplier: np.ndarray
    cost: np.ndarray
    down: np.ndarray  # by row
    up: np.ndarray
    price: np.ndarray  # the problem's, by size
    column_term: np.ndarray
    is_plain: np.ndarray  # by column: whether it is a term of which only its span matters
    status: np.ndarray  # one record of _STATUS


# The node's units, base and price of a place; the nodes still to go without the bound, and the length of that pause.
_STATUS = np.dtype([("units", "i8"), ("base", "f8"), ("price", "f8"), ("waiting", "i8"), ("pause", "i8")])


def new_drops(data: Data, design: Design, capacity: int, price: np.ndarray, is_plain: np.ndarray) -> Drops:
    rows = len(data.y) if capacity else 0
    return Drops(
        places=np.zeros((2, capacity), np.int64),
        weights=np.zeros((2, capacity)),
        directions=np.zeros((capacity, capacity)),
        moves=np.zeros((capacity, rows)),
        effect=np.zeros(capacity),
        variance=np.zeros(capacity),
        multiplier=np.zeros(capacity),
        cost=np.zeros(capacity),
        down=np.zeros(rows),
        up=np.zeros(rows),
        price=np.array(price, float),
        column_term=np.array(design.column_term, np.int64),
        is_plain=is_plain[design.column_term],
        status=np.zeros(1, _STATUS),
    )


def new_data(design: Design, penalty: Penalty, side: SideRows) -> Data:
    every = np.arange(len(design.columns))
    likelihood, start = Deviance.of(design, every), level_start(design, len(every))
    y, signs = np.array(likelihood.y, float), np.full((2, len(start)), [[-np.inf], [np.inf]])
    signs[:, every] = np.where(hull(side.box) == 0, 0.0, signs[:, every])
    family = likelihood.family
    side_of_y = family.side(y)
    if isinstance(family, PowerFamily):
        power, best, scale = family.power, np.log(y + (y == 0)), (y + (y == 0)) ** (2 - family.power)
    else:
        power, best, scale = 0.0, special.logit(np.where(side_of_y, 0.5, y)), entropy(y)
    return Data(
        matrix=np.asarray(likelihood.matrix),
        y=y,
        side_of_y=side_of_y,
        best=best,
        scale=scale,
        weights=likelihood.weights,
        offset=np.array(likelihood.offset, float),
        start=start,
        term_start=np.array(design.term_start, np.int64),
        is_binary=family.is_binary,
        power=float(power),
        gamma=float(penalty.gamma),
        l2=float(penalty.l2) if penalty.l2 >= _LEAST_RIDGE else 0.0,
        grain=grain(design),
        start_loss=float(likelihood.at(start).losses.sum()),
        signs=signs,
        side=side,
        limits_terms=limits_terms(side),
    )


def new_nodes(data: Data, capacity: int) -> Nodes:
    return Nodes(
        bound=np.full(capacity, np.inf),
        state=np.zeros((capacity, len(data.term_start) - 1), np.int8),
        x=np.zeros((capacity, len(data.start)), np.float32),
        size=np.zeros(capacity, np.int32),
        kept=np.zeros(capacity, np.int32),
        least=np.zeros(capacity),
        is_due=np.zeros(capacity, bool),
    )


def new_rows(data: Data) -> Rows:
    rows = Rows._make([*np.zeros((8, len(data.y))), np.zeros((3, len(data.y)))])
    return rows._replace(falling_share=rows.falls) if data.is_binary else rows


def new_work(data: Data, capacity: int) -> Work:
    terms, (columns, kind, places) = len(data.term_start) - 1, np.zeros((3, capacity), np.int64)
    by_place = [columns, kind, np.zeros((capacity, capacity)), *np.zeros((8, capacity)), places]
    place_of, spent = np.zeros(len(data.start), np.int64), np.zeros(1, np.int64)
    return Work._make([*by_place, place_of, np.zeros(terms), np.zeros(terms, np.int8), spent])
