"""Which terms a table offers, and their names."""

import re
from collections.abc import Iterable, Mapping, Sequence

import numpy as np

from regmodel.design.table import Table
from regmodel.design.terms import FUNCTIONS, Factor, Numeric, Product, Term, Transform
from regmodel.errors import RegmodelError, listing, unknown_name

Transforms = str | Sequence[str] | Mapping[str, str | Sequence[str]] | None
LOG_SHIFT = 0.0001


class Names:
    """Hands out names that no column or term has. A name that is taken gains a prime."""

    def __init__(self, taken: Iterable[str]) -> None:
        self._taken = set(taken)

    def claim(self, name: str) -> str:
        while name in self._taken:
            name += "'"
        self._taken.add(name)
        return name


def encode(
    table: Table, wanted: Mapping[str, Sequence[str]], weights: np.ndarray | None, has_intercept: bool = True
) -> tuple[list[Term], list[str]]:
    """The table's terms in column order, each transform after its column, and notes on what was skipped."""
    names = Names(table.names)
    terms: list[Term] = []
    skipped: dict[str, list[str]] = {}
    # Without an intercept, the first factor's levels stand in for it.
    factors = [name for name in table.names if name in table.labels and len(table.labels[name].levels) > 1]
    whole = None if has_intercept else next(iter(factors), None)
    for name in table.names:
        if name in table.labels:
            terms.append(_factor(table, name, names, weights, name == whole))
        elif name not in table.left_out:
            terms.append(Numeric(name, (name,), name))
            for function in wanted.get(name, ()):
                reason = _obstacle(function, table.number(name))
                if reason is None:
                    terms.append(_transform(function, name, table.number(name), names))
                else:
                    skipped.setdefault(f"No {function} is taken of {{}}: {reason}.", []).append(name)
    notes = [note.format(listing(columns)) for note, columns in skipped.items()]
    if whole and len(factors) > 1:
        notes.append(
            f"Without an intercept only the first factor, {whole!r}, has a coefficient for every level. The others' "
            "reference levels are held at 0. To let another stand in for the intercept, put its column first."
        )
    return terms, notes


def product(left: Term, right: Term, names: Names) -> Product:
    """The term `left:right`, which has yet to learn its centres."""
    name = names.claim(f"{_operand(left.name, ':')}:{_operand(right.name, ':')}")
    pairs = tuple((i, j) for i in range(left.width) for j in range(right.width))
    if left.columns == (left.name,) and right.columns == (right.name,):
        columns: tuple[str, ...] = (name,)
    else:
        columns = tuple(names.claim(f"{left.columns[i]}:{right.columns[j]}") for i, j in pairs)
    return Product(name, columns, left, right, (), (), pairs)


def _operand(name: str, operators: str) -> str:
    return f"({name})" if re.search(f"[{re.escape(operators)}]", name) else name


def _factor(table: Table, name: str, names: Names, weights: np.ndarray | None, keeps_every_level: bool) -> Factor:
    column = table.labels[name]
    reference = column.levels[int(np.argmax(np.bincount(column.codes, weights)))]
    levels = tuple(level for level in column.levels if level != reference or keeps_every_level)
    return Factor(name, tuple(names.claim(f"{name}[{level}]") for level in levels), name, levels, (reference,))


def _obstacle(function: str, values: np.ndarray) -> str | None:
    least, most = values.min(), values.max()
    if not ((values > least) & (values < most)).any():
        return "with at most two values, it would change nothing"
    if function != "square" and least < 0:
        return "it is undefined for negative values"
    return None


def _transform(function: str, source: str, values: np.ndarray, names: Names) -> Transform:
    shift = LOG_SHIFT if function == "log" and values.min() == 0 else 0.0
    if function == "square":
        name = names.claim(f"{_operand(source, '*/+-^:')}^2")
    else:
        name = names.claim(f"{function}({source} + {shift})" if shift else f"{function}({source})")
    return Transform(name, (name,), source, function, shift)


def transforms_by_column(table: Table, transforms: Transforms) -> dict[str, tuple[str, ...]]:
    """The `transforms` argument, checked."""
    if transforms is None:
        return {}
    if not isinstance(transforms, Mapping):
        return dict.fromkeys(table.numeric_names, _functions(transforms))
    for name in transforms:
        if name not in table.names:
            raise unknown_name("column", name, table.names)
        if name not in table.numeric_names:
            raise RegmodelError(f"Column {name!r} is not numeric, so it has no transforms. Take it out of transforms.")
    return {name: _functions(functions) for name, functions in transforms.items()}


def _functions(given: str | Sequence[str]) -> tuple[str, ...]:
    functions = tuple(given) if isinstance(given, Iterable) and not isinstance(given, str) else (given,)
    for function in functions:
        if not isinstance(function, str) or function not in FUNCTIONS:
            raise unknown_name("transform", function, FUNCTIONS)
    return tuple(dict.fromkeys(functions))
