"""Reads rules as `ItemRules`: each row in a rule's block becomes an inequality in the facts about a set of items."""

from collections.abc import Sequence
from math import prod

import numpy as np
import pandas as pd
from scipy import sparse

from regmodel.constraints import MaxCorrelation, SignCoherence, Sparsity
from regmodel.design.roles import names_in
from regmodel.design.sample import Sample
from regmodel.design.scaling import Design
from regmodel.design.table import Table, to_labels
from regmodel.design.terms import Numeric
from regmodel.errors import RegmodelError
from regmodel.factory.compiler import compile_rule
from regmodel.factory.item_rules import ItemRules, RuleRows
from regmodel.model.compiled_rule import CompiledRule
from regmodel.model.constraint import Constraint, defines, describe, merged_groups

# A term's three facts are in this order. A sign of 1 or -1, modulo 3, is thus the place of its fact.
_HELD, _RAISES, _LOWERS = range(3)
# These count or compare the terms of a model, so they judge the items themselves.
_ON_ITEMS = (MaxCorrelation, SignCoherence, Sparsity)
# A rule's own variables are tried at each of their settings.
_MOST_SETTINGS = 256


def read_item_rules(
    rules: Sequence[Constraint],
    columns: pd.DataFrame,
    items: pd.DataFrame,
    sources: Sequence[str],
    directions: Sequence[int],
    weights: np.ndarray,
) -> ItemRules:
    """Read the rules, and refuse any that needs more than the terms and their signs.

    Parameters
    ----------
    rules : sequence of Constraint
        Each names either columns or items.
    columns : DataFrame
        As `read_columns` gives them.
    items : DataFrame
        Numbers on the same rows.
    sources : sequence of str
        The column that each item is made from.
    directions : sequence of int
        1 for an item that rises with its column, -1 for one that falls, and 0 for one that does neither.
    weights : ndarray
        The rows' weights.
    """
    of_columns = _design(columns, weights)
    of_items = _design(items, weights)
    column_groups = merged_groups(rules, of_columns)
    by_column = (tuple(items.columns[np.isin(sources, group)]) for group in column_groups)
    item_groups = (*by_column, *merged_groups(rules, of_items))
    # The items are the first terms, and the columns come after them.
    first_column = items.shape[1]
    terms = first_column + columns.shape[1]
    parts = []
    for rule in rules:
        _refuse_a_check(rule)
        if isinstance(rule, _ON_ITEMS) or _names_items(rule, columns, items):
            parts.append(_as_rows(compile_rule(rule, of_items, item_groups), of_items, 0, terms))
        else:
            parts.append(_as_rows(compile_rule(rule, of_columns, column_groups), of_columns, first_column, terms))
    facts = np.unique(np.concatenate([np.empty(0, int), *(part.on_facts.indices for part in parts)]))
    source_terms = first_column + columns.columns.get_indexer(list(sources))
    return ItemRules(
        tuple(part._replace(on_facts=part.on_facts[:, facts]) for part in parts),
        _makes_true(facts, source_terms, np.array(directions, int)),
    )


def _design(frame: pd.DataFrame, weights: np.ndarray) -> Design:
    """A design with no target, and one numeric term for each column. A factor's has the places of its levels."""
    names = tuple(frame.columns)
    labels = {name: to_labels(frame[name]) for name in names if frame[name].dtype == "category"}
    numeric = pd.DataFrame({name: labels[name].codes if name in labels else frame[name].to_numpy() for name in names})
    numbers = numeric.fillna(numeric.median().fillna(0)).to_numpy(float)
    table = Table(names, frame.index, names, numbers, labels)
    terms = tuple(Numeric(name, (name,), name) for name in names)
    sample = Sample(
        table, terms, numbers, np.zeros(len(frame)), weights, target="", left_out={}, notes=(), named=True, na_values={}
    )
    return Design(sample)


def _names_items(rule: Constraint, columns: pd.DataFrame, items: pd.DataFrame) -> bool:
    of_items = names_in(rule) & (set(items.columns) - set(columns.columns))
    of_columns = names_in(rule) & (set(columns.columns) - set(items.columns))
    if of_items and of_columns:
        raise RegmodelError(
            f"{describe(rule)} names both the column {min(of_columns)!r} and the item {min(of_items)!r}. Name only "
            "columns, or only items, in one rule."
        )
    return bool(of_items)


def _refuse_a_check(rule: Constraint) -> None:
    if defines(rule, "check"):
        raise _refusal(rule, "is a check of fitted coefficients")


def _refusal(rule: Constraint, reason: str) -> RegmodelError:
    return RegmodelError(
        f"{describe(rule)} {reason}, and here a rule may only say which terms enter, and with which signs. Leave it "
        "out, or give a sign, as in Bounds({'age': (0, None)})."
    )


def _as_rows(compiled: CompiledRule, design: Design, first_term: int, all_terms: int) -> RuleRows:
    """A rule on the terms of `design`, which start at `first_term`, as inequalities in the facts of all terms."""
    terms = len(design.terms)
    shape = (len(compiled.lower), 2 * terms + len(compiled.own))
    matrix = sparse.csr_array((compiled.weight, (compiled.row, compiled.variable)), shape=shape)
    lower, upper = compiled.lower.copy(), compiled.upper.copy()
    on_facts = sparse.lil_array((len(lower), 3 * all_terms))
    is_free = np.array([not own.sign for own in compiled.own], bool)

    for row, variable, weight in zip(compiled.row, compiled.variable, compiled.weight, strict=True):
        if variable < terms:
            on_facts[row, 3 * (first_term + variable) + _HELD] = weight
        elif variable < 2 * terms:
            # A comparison of one coefficient with 0 says that the facts of the other sign are false.
            sides = compiled.lower[row], compiled.upper[row]
            if np.count_nonzero(compiled.row == row) > 1 or any(side and np.isfinite(side) for side in sides):
                raise _refusal(compiled.rule, "limits the size of a coefficient")
            barred = (_LOWERS, _RAISES) if weight > 0 else (_RAISES, _LOWERS)
            for side, fact in zip(sides, barred, strict=True):
                on_facts[row, 3 * (first_term + variable - terms) + fact] = side == 0
            lower[row], upper[row] = -np.inf, 0.0
        elif (switch := compiled.own[variable - 2 * terms]).sign:
            on_facts[row, 3 * (first_term + switch.column) + switch.sign % 3] = weight

    own = tuple(variable for variable in compiled.own if not variable.sign)
    if not all(item.integer for item in own) or prod(item.upper - item.lower + 1 for item in own) > _MOST_SETTINGS:
        raise _refusal(compiled.rule, f"has variables of its own with more than {_MOST_SETTINGS} settings")
    on_own = matrix[:, 2 * terms + np.flatnonzero(is_free)].toarray()
    return RuleRows(compiled.rule, sparse.csr_array(on_facts), on_own, own, lower, upper)


def _makes_true(facts: np.ndarray, source_terms: np.ndarray, directions: np.ndarray) -> np.ndarray:
    term, kind = np.divmod(facts, 3)
    is_of_item = term == np.arange(len(source_terms))[:, None]
    is_of_column = term == source_terms[:, None]

    def with_sign(sign: int) -> np.ndarray:
        of_item = is_of_item & ((kind == _HELD) | (kind == sign % 3))
        of_column = is_of_column & ((kind == _HELD) | (kind == (sign * directions[:, None]) % 3))
        return np.asarray(of_item | of_column)

    return np.array([with_sign(0), with_sign(1), with_sign(-1)])
