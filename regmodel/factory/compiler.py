"""Compiles one rule: builds its block, reads it, carries it over to transforms, and scales it as a matrix."""

from math import inf
from typing import NamedTuple

import numpy as np

from regmodel.constraints.listed import Count, ListedRule
from regmodel.design.sample import MAX_COLUMNS
from regmodel.design.scaling import Design
from regmodel.errors import RegmodelError
from regmodel.factory.block_reader import BlockReader, Inequality, Key
from regmodel.factory.building import blaming, build_block
from regmodel.factory.forms import carry_to_forms
from regmodel.model.compiled_rule import Carried, CompiledRule, OwnVariable, scaled_rule
from regmodel.model.constraint import Constraint, describe, is_own_build
from regmodel.model.variables import Variables

# The two kinds of sign switch, and the sign that each allows.
_SIGNS = {"positive": 1, "negative": -1}


class _Matrix(NamedTuple):
    """The fields of a `CompiledRule` that hold its inequalities."""

    row: np.ndarray
    variable: np.ndarray
    weight: np.ndarray
    lower: np.ndarray
    upper: np.ndarray


def compile_rule(
    rule: Constraint, design: Design, groups: tuple[tuple[str, ...], ...], literal: bool = False
) -> CompiledRule:
    """A rule as numbers. With `literal`, each name means exactly that term, whatever the rule's `covers_forms`."""
    if isinstance(rule, ListedRule) and type(rule).build is ListedRule.build and not rule.covers_forms:
        return _from_counts(rule, rule.counts(design.centred, groups), design.sample.term_names, literal)
    with blaming(rule):
        block, v = build_block(rule, design, groups)
        reader = BlockReader(block, v, design)
    if design.sample.waiting and is_own_build(rule) and (v.terms_were_read or v.design_was_read):
        raise RegmodelError(
            f"{describe(rule)} reads v.terms or v.design, which beyond {MAX_COLUMNS:,} columns hold only some of them. "
            "Give it the names that it needs in a field, or drop columns."
        )
    rows = reader.rows
    carried = []
    if not literal and getattr(rule, "covers_forms", True):
        carried = carry_to_forms(rows, design)
    own = _add_sign_switches(rows, v, design) | reader.own
    left_out = [name for made in v.made.values() for name in made if name in design.left_out]
    in_units = CompiledRule(
        rule,
        *_as_matrix(rows, list(own), design),
        own=tuple(own.values()),
        left_out=tuple(dict.fromkeys(left_out)),
        reads_data=v.design_was_read,
        literal=literal,
        carried=tuple(carried),
    )
    return scaled_rule(in_units, design)


def _add_sign_switches(rows: list[Inequality], v: Variables, design: Design) -> dict[Key, OwnVariable]:
    """Declare both switches of each column whose sign the rows use, and add positive + negative <= z to `rows`."""
    columns = dict.fromkeys(key.name for row in rows for key in row.weights if key.kind in _SIGNS)
    switches = {}
    for column in columns:
        position = design.sample.column_position[column]
        for kind, sign in _SIGNS.items():
            name = f"v.{kind}({column})"
            switches[Key(kind, column)] = OwnVariable(name, 0, 1, integer=True, column=position, sign=sign)
        weights = {Key("positive", column): 1.0, Key("negative", column): 1.0, Key("z", v.term_of(column)): -1.0}
        rows.append(Inequality(weights, -inf, 0))
    return switches


def _as_matrix(rows: list[Inequality], own: list[Key], design: Design) -> _Matrix:
    """Number the variables: the terms' z, then the coefficients, then `own`."""
    sample = design.sample
    first_coefficient = len(design.terms)
    first_own = first_coefficient + len(design.columns)
    own_position = {key: first_own + place for place, key in enumerate(own)}

    def position(key: Key) -> int:
        if key.kind == "z":
            return sample.term_position[key.name]
        if key.kind == "coef":
            return first_coefficient + sample.column_position[key.name]
        return own_position[key]

    lengths = np.array([len(row.weights) for row in rows], dtype=int)
    return _Matrix(
        row=np.repeat(np.arange(len(rows)), lengths),
        variable=np.array([position(key) for row in rows for key in row.weights], dtype=int),
        weight=np.array([weight for row in rows for weight in row.weights.values()], dtype=float),
        lower=np.array([row.lower for row in rows], dtype=float),
        upper=np.array([row.upper for row in rows], dtype=float),
    )


def _from_counts(rule: Constraint, counts: list[Count], names: tuple[str, ...], literal: bool) -> CompiledRule:
    """Compile a `ListedRule` without Pyomo. Its rows are in z alone, with weights of 1 and -1, so need no scaling."""
    rows: list[int] = []
    terms: list[int] = []
    weights: list[float] = []
    carried = []
    for row, count in enumerate(counts):
        for weight, listed in ((1.0, count.plus), (-1.0, count.minus)):
            for term in listed:
                rows.append(row)
                terms.append(term)
                weights.append(weight)
        # After the first, the terms in `minus` are other forms of that one.
        for form in count.minus[1:]:
            carried.append(Carried(names[form], names[count.minus[0]], barred=False))
    return CompiledRule(
        rule,
        row=np.array(rows, int),
        variable=np.array(terms, int),
        weight=np.array(weights, float),
        lower=np.full(len(counts), -inf),
        upper=np.array([count.limit for count in counts], float),
        own=(),
        left_out=(),
        reads_data=True,
        literal=literal,
        carried=tuple(dict.fromkeys(carried)),
    )
