"""From a user's input to a checked Sample."""

from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import replace
from typing import Any, Protocol

import numpy as np
import pandas as pd

from regmodel.design.codes import NaValues, codes_by_column, undeclared_codes, without_codes
from regmodel.design.drawing import with_reserve
from regmodel.design.encoding import BINS, MERGE, Offer, Transforms, encode, is_card, transforms_by_column
from regmodel.design.formula import Form, Formula, parse_formula
from regmodel.design.frames import as_frame, has_names
from regmodel.design.given import Given
from regmodel.design.missing import card_notes, complete_rows, filled, imputation_notes
from regmodel.design.outcomes import coded_classes, one_class_error, require_possible
from regmodel.design.roles import directions_of, names_in
from regmodel.design.row_columns import RowColumns, require_their_family, with_row_columns
from regmodel.design.sample import Sample, varies_along_rows
from regmodel.design.set_aside import SetAside, left_out_notes, table_without
from regmodel.design.table import Table
from regmodel.design.target import transformed
from regmodel.design.terms import DetachedLevel, MissingIndicator, Term
from regmodel.design.values import level_name
from regmodel.design.vectors import read_target, refuse_weights, target_values, weight_values
from regmodel.errors import RegmodelError
from regmodel.families.family import Family

# Finds the terms of some columns that the rules keep out. It takes a sample with stand-ins for its missing values, and
# for each of those columns the rows that have a stand-in.
Barred = Callable[[Sample, Mapping[str, np.ndarray]], Collection[str]]


class TableOptions(Protocol):
    """Those of a fit's options that say how its table is read."""

    formula: str | None
    transforms: Transforms
    positive: Any
    fit_intercept: bool
    missing: str
    na_values: NaValues
    constraints: Sequence[Any]


def asked_for(options: TableOptions) -> set[str]:
    """A column that is asked for by name is a predictor, even if it looks like an id or a date."""
    names = names_in(options.constraints)
    if isinstance(options.transforms, Mapping):
        names |= names_in(list(options.transforms))
    if options.formula is not None:
        names |= parse_formula(options.formula).named
    return names


def formula_for(options: TableOptions, frame: pd.DataFrame) -> Formula | None:
    return None if options.formula is None else parse_formula(options.formula, frame.columns.tolist())


def prepare(
    given: Given,
    options: TableOptions,
    barred: Barred | None = None,
    family: Family | None = None,
    aside: SetAside = SetAside(),  # noqa: B008
) -> Sample:
    """Check the user's input and turn it into terms and columns. A column that no model can hold costs no rows.

    The terms have yet to learn from the rows that will be fitted.
    """
    X, y = given.X, given.y
    frame = as_frame(X)
    if 0 in frame.shape:
        empty = "sample" if len(frame) == 0 else "feature"
        raise RegmodelError(f"X is empty: it has 0 {empty}(s) (shape={frame.shape}) while a minimum of 1 is required.")
    formula = formula_for(options, frame)
    target_form = formula.target if formula else None
    target, column = read_target(y, frame, X, target_form.source if target_form else None)
    codes = codes_by_column(options.na_values, [*frame.columns.tolist(), target])
    asked = asked_for(options)
    require_their_family(given, family)
    _require_plain_target(family, target_form)
    row_columns = RowColumns.of(given, frame, codes)
    table = table_without(
        {**aside.columns, **row_columns.reasons}, frame, codes, formula, asked, aside.held is not None
    )
    has_classes = family is not None and family.is_binary and given.trials is None
    response, classes = _response(target, column, codes, has_classes, options.positive)
    sample = Sample(
        table=table,
        terms=(),
        matrix=np.empty((len(frame), 0)),
        y=response,
        weights=None if given.sample_weight is None else weight_values(given.sample_weight, len(frame), X, y).copy(),
        target=target,
        left_out={},
        notes=(),
        named=has_names(X),
        na_values=codes,
        has_intercept=options.fit_intercept and (formula is None or formula.has_intercept),
        family=family,
        classes=classes,
        positions=np.arange(len(frame)),
        for_rules=_columns_for_rules(frame, codes, options.constraints),
    )
    transforms = transforms_by_column(table, options.transforms)
    to_merge = {name for name, listed in transforms.items() if MERGE in listed or BINS in listed}
    sample = replace(sample, to_merge=frozenset(to_merge | _binned_by(formula, table)))
    offer = Offer(transforms, formula, options.missing == "impute", sample.event_share, frozenset(sample.for_rules))
    offer = offer._replace(monotone=frozenset(directions_of(options.constraints)))
    missing = table.missing_rows()
    if missing:
        sample = _without_unusable_columns(sample, missing, offer, barred, asked, aside.held)
    sample = _with_usable_rows(sample, missing, {**row_columns.required, **aside.required}, options.missing)
    sample = with_row_columns(sample, row_columns)
    _require_outcomes(sample)
    offer = offer._replace(event_share=sample.event_share)
    whole = sample.table
    sample = _encoded_under_rules(_with_reserve(sample, offer, aside.held), offer, barred)
    if is_card(options.transforms):
        on_missing = card_notes(sample.table)
    else:
        on_missing = imputation_notes(sample.table, offer.event_share, sample.to_bin)
    sample = replace(
        sample,
        suspect_codes=undeclared_codes(whole, target, sample.y),
        notes=(*on_missing, *sample.notes),
    )
    if target_form is None or not target_form.function:
        return sample
    function = target_form.function
    return replace(sample, y=transformed(sample.y, function, target, sample.table), target_function=function)


def _binned_by(formula: Formula | None, table: Table) -> frozenset[str]:
    binned = formula.binned if formula else frozenset()
    factors = binned.intersection(table.labels)
    if factors:
        raise RegmodelError(f"No bins can be made of {min(factors)!r}: it is not numeric. Take bins() off it.")
    return binned


def _columns_for_rules(
    frame: pd.DataFrame, codes: Mapping[str, tuple[str, ...]], rules: Sequence[Any]
) -> dict[str, np.ndarray]:
    names = [name for name in names_in(rules) if name in frame.columns]
    return {name: without_codes(frame[name], codes.get(name, ())).to_numpy(copy=True) for name in names}


def _response(
    target: str, column: pd.Series, codes: Mapping[str, tuple[str, ...]], has_classes: bool, positive: Any
) -> tuple[np.ndarray, tuple[Any, ...]]:
    """The target as numbers, and the labels of its two classes if it has any."""
    if has_classes:
        return coded_classes(target, column, codes, positive)
    if positive is not None:
        raise RegmodelError(
            "positive (--positive) names a class, so it needs a target of two classes and loss='logistic'. "
            "Leave it out."
        )
    return target_values(target, column, codes).copy(), ()


def _require_plain_target(family: Family | None, target: Form | None) -> None:
    if family and target and target.function:
        raise RegmodelError(
            f"This loss has a link of its own, and takes no {target.function} of the target. "
            f"Fit {target.source!r} itself."
        )


def _require_outcomes(sample: Sample) -> None:
    """The rows that are left must hold both classes, or values that their family allows."""
    if sample.classes and np.ptp(sample.y) == 0:
        raise one_class_error(sample.target, [level_name(sample.classes[int(sample.y[0])])])
    if sample.family:
        require_possible(sample.family, sample.target, sample.y, sample.table.index)


def _taking(sample: Sample, keep: np.ndarray) -> Sample:
    """Some rows of a sample that has no terms yet."""
    return sample if keep.all() else replace(sample.taking(keep), table=sample.table.take(keep))


def _with_reserve(sample: Sample, offer: Offer, held: Collection[str] | None) -> Sample:
    """A column that the user asks for, or that has transforms, is held too."""
    if held is None:
        return sample
    held = {*held, *sample.table.asked, *(name for name, listed in offer.transforms.items() if listed)}
    return replace(sample, table=with_reserve(sample.table, held, sample.has_intercept, offer.imputes))


def _encoded(sample: Sample, offer: Offer) -> Sample:
    """The sample with its terms and their columns, and with notes on what has none."""
    table = sample.table
    terms, skipped = encode(table.without_reserve(), offer, sample.weights, sample.has_intercept)
    return replace(
        sample.with_terms([term for term in terms if term.name not in sample.left_out]),
        left_out=sample.left_out | table.left_out,
        notes=(*left_out_notes(table), *table.notes, *skipped, *sample.notes),
    )


def _encoded_under_rules(sample: Sample, offer: Offer, barred: Barred | None) -> Sample:
    """The encoded sample, in which no factor gives up a level to a column that the rules keep out."""
    encoded = _encoded(sample, offer)
    detached = [term for term in encoded.terms if isinstance(term, DetachedLevel)]
    if barred is None or not detached:
        return encoded
    no_rows = np.zeros(len(sample.y), bool)
    involved = {name: no_rows for level in detached for name in (level.source, level.keeper)}
    kept_out = frozenset(involved).intersection(barred(encoded, involved))
    if not any(level.keeper in kept_out for level in detached):
        return encoded
    return _encoded(sample, offer._replace(barred=kept_out))


def _with_usable_rows(
    sample: Sample, missing: Mapping[str, np.ndarray], required: Mapping[str, np.ndarray | None], policy: str
) -> Sample:
    """The rows that have a weight, and every value that the `policy` for missing values does not fill in."""
    table, weights = sample.table, sample.weights
    unfilled = {name: rows for name, rows in missing.items() if policy != "impute" and name not in table.left_out}
    others = {f"the target {sample.target!r}": sample.y, "the column of weights": weights}
    keep, cautions = complete_rows(table, unfilled, others | dict(required), policy)
    if weights is not None:
        refuse_weights(table.index, weights, keep & (weights < 0))
        if not weights[keep].any():
            raise RegmodelError("Every sample weight is zero. Give some rows a weight above zero.")
        keep = keep & (weights > 0)
    return replace(_taking(sample, keep), cautions=tuple(cautions))


def _without_unusable_columns(
    sample: Sample,
    missing: Mapping[str, np.ndarray],
    offer: Offer,
    barred: Barred | None,
    asked: set[str],
    held: frozenset[str] | None,
) -> Sample:
    """The sample without those columns with missing values that no model can hold, so that they cost no rows.

    They are the constant ones, and those that the rules keep out. `missing` marks each column's rows with no value.
    """
    usable = np.isfinite(sample.y)
    if sample.weights is not None:
        usable &= np.isfinite(sample.weights) & (sample.weights > 0)
    if not usable.any():
        return sample
    table = sample.table
    varying, constant = {}, {}
    for name, rows in missing.items():
        column = table.labels[name].codes if name in table.labels else table.number(name)
        values = column[usable & ~rows]
        if not len(values):
            constant[name] = "it is empty"
        elif offer.imputes or varies_along_rows(values[None])[0]:
            varying[name] = rows[usable]
        else:
            constant[name] = "it is constant apart from its missing values"
    sample = replace(sample, table=table.leaving_out(constant))
    if barred is None or not varying:
        return sample
    trial = _taking(sample, usable)
    if not offer.imputes:
        trial = replace(trial, table=filled(trial.table, varying))
    trial = _encoded(_with_reserve(trial, offer, held), offer)
    # No rule names a column in reserve, so none keeps it out.
    outside_reserve = {*trial.table.numeric_names, *trial.table.labels}
    varying = {name: rows for name, rows in varying.items() if name in outside_reserve}
    return _without_barred(sample, trial.terms, set(barred(trial, varying)), varying.keys(), asked)


def _without_barred(
    sample: Sample, terms: Sequence[Term], barred: set[str], incomplete: Collection[str], asked: set[str]
) -> Sample:
    """The sample without the `barred` terms, and without each `incomplete` column that no other term reads."""
    reason = "the rules keep it out of every model"
    # The indicator of a column's missing values goes with the column, unless a rule asks for it.
    unasked = {term.name for term in terms if isinstance(term, MissingIndicator) and term.name not in asked}
    staying = [term for term in terms if term.name not in barred and term.name not in unasked]
    in_use = {leaf.source for term in staying for leaf in term.leaves()}
    unused = {name: f"{reason}, so its missing values cost no rows" for name in incomplete if name not in in_use}
    gone = [term for term in terms if term.name in barred or term.leaves()[0].source in unused]
    left_out = {name: reason for term in gone for name in (term.name, *term.aliases, *term.columns)}
    return replace(sample, table=sample.table.leaving_out(unused), left_out=left_out)
