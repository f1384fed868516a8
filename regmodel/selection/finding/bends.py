"""Logs and splines of the numeric columns."""

from collections.abc import Iterator, Sequence
from dataclasses import replace

import numpy as np

from regmodel.design.formula import Form
from regmodel.design.numeric_forms import numeric_form, obstacle
from regmodel.design.products import Names
from regmodel.design.table import Table
from regmodel.design.terms import Measured, Numeric
from regmodel.selection.finding.rows import Singles
from regmodel.selection.finding.scope import Scope
from regmodel.selection.finding.stepwise import Part, Stepwise
from regmodel.selection.prior import PRICE_OF_A_FORM

# A spline needs so many rows for each of its columns: 50 for three knots, and 100 for five.
_ROWS_A_COLUMN = 25
# No form wins on rows that are left out unless it adds about this much to the log of the likelihood.
_LEAST_GAIN = 2.5
# The screen's curve is not quite any of the forms, so it need reach only this share of their price.
_NEAR_MISS = 0.8
# The screen takes about so many values at a time, which stay in the processor's cache.
_CHUNK_VALUES = 2**16


def hopeful_columns(model: Stepwise, singles: Singles, columns: Sequence[Numeric]) -> list[Numeric]:
    """Those whose forms are worth a trial, the best first. Most tables have few, so this screen must be cheap."""
    if not columns:
        return []
    places = np.array([singles.place[column.name] for column in columns])
    step = max(_CHUNK_VALUES // model.rows.n, 1)
    chunks = (singles.values[places[start : start + step]] for start in range(0, len(places), step))
    gains = np.concatenate([model.rough_gains(_any_curve(chunk)) for chunk in chunks])
    rest = model.without()
    # The cheapest form is the log, or for a column with negative values a spline of one more column.
    prices = PRICE_OF_A_FORM + rest.price_of_the_first + model.price_of_a_column * singles.has_negatives[places]
    prices += rest.price(1, 1) * np.array([column.name not in model.parts for column in columns])
    hopeful = np.flatnonzero(gains > np.maximum(_NEAR_MISS * prices, _LEAST_GAIN))
    return [columns[place] for place in hopeful[np.argsort(-gains[hopeful], kind="stable")].tolist()]


def _any_curve(standardised: np.ndarray) -> np.ndarray:
    """The column z, and a cubic in z / sqrt(1 + z^2). That needs no sorting, and no far row decides it."""
    powers = np.empty((4, *standardised.shape), np.float32)
    z, squashed, square, cube = powers
    z[:] = standardised
    np.divide(z, np.sqrt(1 + z * z), out=squashed)
    np.multiply(squashed, squashed, out=square)
    np.multiply(square, squashed, out=cube)
    return powers


def forms_of(column: Numeric, table: Table, rows: np.ndarray, scope: Scope, names: Names) -> Iterator[Measured]:
    """The log and two splines, as far as allowed. Each is held at its end values beyond the range of these rows."""
    values = table.number(column.source)[rows]
    values = values[np.isfinite(values)]
    forms = [Form(column.source, "log")] if column.source in scope.logs else []
    for knots, width in (("3", 2), ("", 4)):
        if column.source in scope.splines and len(values) >= _ROWS_A_COLUMN * width:
            forms.append(Form(column.source, "spline", knots))
    for form in forms:
        if len(values) and not obstacle(form, values):
            term = numeric_form(form, values, names, column.fill)
            yield replace(term, held=(float(values.min()), float(values.max())))


def best_form(model: Stepwise, column: Numeric, forms: Sequence[Measured]) -> dict[str, Part | None]:
    """The changes that give the column its best form. A form must beat each simpler choice on rows that are left out.

    A column that is out may take the place of those that the pair rule does not allow beside it.
    """
    plain = Part.of(model.rows, column)
    is_in = column.name in model.parts
    rivals = [] if is_in else model.paired_with(plain)
    rest = model.without(column.name, *rivals)
    simpler = [rest.alone, rest.trial(plain, rest.price(1, 1))]
    if rivals:
        terms = [term for key in rivals for term in model.parts[key].terms]
        price = sum(map(rest.price_of, terms))
        simpler.append(rest.trial(Part.of(model.rows, *terms), price))
    best = max(simpler, key=lambda trial: trial.evidence)
    winners: list[Measured] = []
    for form in forms:
        trial = rest.trial(Part.found(model.rows, form, fallbacks=winners), rest.price_of(form))
        if rest.wins(trial, simpler):
            best = trial
            simpler.append(trial)
            winners.append(form)
    if winners or (best.part is plain and (is_in or rest.wins(best, [rest.alone]))):
        return dict.fromkeys(rivals) | {column.name: best.part}
    # Dropping a column is left to the choice, which knows the rules.
    return {column.name: plain} if is_in else {}
