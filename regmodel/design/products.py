"""Making the product of two terms, and giving new terms names of their own."""

import re
from collections.abc import Iterable

from regmodel.design.terms import Factor, Product, Term


class Names:
    """Hands out names that no column or term has. A name that is taken gains a prime."""

    def __init__(self, taken: Iterable[str]) -> None:
        self._taken = set(taken)

    def copy(self) -> "Names":
        """For a term that may yet be thrown away."""
        return Names(self._taken)

    def claim(self, name: str) -> str:
        while name in self._taken:
            name += "'"
        self._taken.add(name)
        return name


def bracketed(name: str, operators: str) -> str:
    """The name, in brackets if it holds one of these characters."""
    return f"({name})" if re.search(f"[{re.escape(operators)}]", name) else name


def product(left: Term, right: Term, names: Names, centred: tuple[bool, bool] = (True, True)) -> Product:
    """The term `left:right`, which has yet to learn its centres."""
    if centred[0]:
        left = _as_centred_side(left)
    if centred[1]:
        right = _as_centred_side(right)
    name = names.claim(f"{_name_of_side(left)}:{_name_of_side(right)}")
    pairs = tuple((i, j) for i in range(left.width) for j in range(right.width))
    if left.columns == (left.name,) and right.columns == (right.name,):
        columns: tuple[str, ...] = (name,)
    else:
        columns = tuple(names.claim(f"{left.columns[i]}:{right.columns[j]}") for i, j in pairs)
    return Product(name, columns, left, right, (0.0,) * left.width, (0.0,) * right.width, pairs, centred)


def _name_of_side(term: Term) -> str:
    return term.name if isinstance(term, Product) else bracketed(term.name, ":")


def _as_centred_side(term: Term) -> Term:
    """A factor loses the dummies of its reference level and of its level for missing values.

    The latter has so few rows that its product would be a copy of its dummy.
    """
    if not isinstance(term, Factor) or not term.is_plain:
        return term
    return term.without_levels({term.gap, term.reference})
