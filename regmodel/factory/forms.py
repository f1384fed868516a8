"""Carries a rule's rows on a column over to the column's other forms, such as log(x).

A model holds at most one form of a column. So z[x] + z[log(x)] is 1 if it holds x in any form, and that sum takes the
place of z[x]. The sign switches add up in the same way.

A coefficient has another meaning in another form. Only its sign carries over, and only to a form that increases with
the column. Under any other row on the coefficient, the form is barred.
"""

from collections.abc import Iterable
from math import isinf

from regmodel.design.relations import other_forms
from regmodel.design.scaling import Design
from regmodel.design.terms import Term
from regmodel.factory.block_reader import Inequality, Key
from regmodel.model.compiled_rule import Carried


def carry_to_forms(rows: list[Inequality], design: Design) -> list[Carried]:
    """Extend `rows`, in place, to cover every form. Returns what was done to each form that they did not cover."""
    families = other_forms(design.terms)
    if not families:
        return []
    rows_with: dict[Key, list[Inequality]] = {}
    for row in rows:
        for key in row.weights:
            rows_with.setdefault(key, []).append(row)

    def rows_on(term: Term) -> list[Inequality]:
        """The rows that the rule itself wrote on any of the term's variables, each once."""
        by_id = {id(row): row for key in _keys(term) for row in rows_with.get(key, ())}
        return list(by_id.values())

    carried = []
    for name, forms in families.items():
        plain = design.term(name)
        for form in forms:
            evaded = _evaded_rows(plain, form, rows_on(plain), rows_on(form))
            if form.name in design.sample.companions:
                # It enters only beside another form of the column, which the rows in z count already.
                evaded = [row for row in evaded if _is_on_coefficient(row, plain)]
            if not evaded:
                continue
            is_increasing = form.is_increasing(design.sample.table)
            barred = not all(_carries_over(row, plain, is_increasing) for row in evaded)
            if barred:
                rows.append(Inequality({Key("z", form.name): 1.0}, 0, 0))
            else:
                rows += _extend(evaded, plain, form)
            carried.append(Carried(form.name, name, barred))
    return carried


def _evaded_rows(plain: Term, form: Term, on_plain: list[Inequality], on_form: list[Inequality]) -> list[Inequality]:
    """The rows on `plain` that a model could evade by taking `form` instead.

    A rule may have rows of its own for the form. If it has one on the form's z, nothing in z is carried over, and
    likewise for the coefficient. A row that treats the form just like the column, as a sum over all terms does, is not
    the form's own.
    """
    own_rows = [row for row in on_form if _uses(row, form) != _uses(row, plain)]
    has_own_on_coefficient = any(_is_on_coefficient(row, form) for row in own_rows)
    has_own_on_z = any(not _is_on_coefficient(row, form) for row in own_rows)
    evaded = []
    for row in on_plain:
        is_overruled = has_own_on_coefficient if _is_on_coefficient(row, plain) else has_own_on_z
        if not is_overruled and not _uses(row, form):
            evaded.append(row)
    return evaded


def _carries_over(row: Inequality, plain: Term, is_increasing: bool) -> bool:
    """Whether a row on a column means the same for another form of it, which may or may not increase with it."""
    if not _is_on_coefficient(row, plain):
        return True
    return is_increasing and _is_on_sign_only(row, plain)


def _extend(rows: list[Inequality], plain: Term, form: Term) -> list[Inequality]:
    """Add the form's binaries beside the column's, in place. Returns the form's copy of each row on the coefficient."""
    copies = []
    for row in rows:
        pairs = zip(_keys(plain), _keys(form), strict=False)
        weights = {new: row.weights[old] for old, new in pairs if old in row.weights}
        if any(key.kind == "coef" for key in weights):
            copies.append(row._replace(weights=weights))
        else:
            row.weights.update(weights)
    return copies


def _keys(term: Term) -> Iterable[Key]:
    """All the variables of a term: its z, and then the coefficient and the switches of each of its columns."""
    yield Key("z", term.name)
    for column in term.columns:
        for kind in ("coef", "positive", "negative"):
            yield Key(kind, column)


def _uses(row: Inequality, term: Term) -> set[tuple[str, bool]]:
    """How a row uses a term: the kind of each of the term's variables in it, and whether its weight is positive."""
    return {(key.kind, row.weights[key] > 0) for key in _keys(term) if key in row.weights}


def _is_on_coefficient(row: Inequality, term: Term) -> bool:
    """Whether the row holds a coefficient or a sign switch of the term, and not just its z."""
    return any(kind != "z" for kind, _ in _uses(row, term))


def _is_on_sign_only(row: Inequality, term: Term) -> bool:
    """Whether only the sign of the term's coefficient matters: the row uses switches, or compares it alone with 0."""
    if all(kind != "coef" for kind, _ in _uses(row, term)):
        return True
    return len(row.weights) == 1 and all(side == 0 or isinf(side) for side in (row.lower, row.upper))
