"""Numbers that look like codes for a missing value, such as -999, and that were not declared.

They bear on a model if it uses the column, or if they are what keeps the column out.
"""

import shlex
from collections.abc import Collection, Sequence
from dataclasses import replace

import numpy as np

from regmodel.design.codes import SuspectCode
from regmodel.design.scaling import Design
from regmodel.design.terms import sources
from regmodel.diagnostics.influence import Influence
from regmodel.errors import listing
from regmodel.model.fit import Fit
from regmodel.model.loss import Loss
from regmodel.results.model import Model

# So many codes are named in one note.
_MOST_NAMED = 8


def hidden_by_codes(loss: Loss, design: Design, fit: Fit) -> set[str]:
    """The columns that would add clearly to this fit, but for their codes."""
    sample = design.sample
    candidates = set(sample.table.numeric_names) - set(sample.left_out)
    by_column = _by_column([code for code in sample.suspect_codes if code.column in candidates])
    if not by_column:
        return set()
    influence = Influence(*loss.reporting.linearised(design, fit))
    hidden = set()
    for name, codes in by_column.items():
        values = sample.table.number(name)
        if influence.hides_effect(values, np.isin(values, [float(code) for code in codes])):
            hidden.add(name)
    return hidden


def with_code_notes(model: Model, codes: Sequence[SuspectCode], hidden: Collection[str]) -> Model:
    """With a caution on the codes that bear on the model, and a plain note on any others."""
    if not codes:
        return model
    numeric, categorical = sources(model.recipe)
    used = {model.target, model.offset, model.exposure, model.trials, model.frequency, *numeric, *categorical}
    relevant = [code for code in codes if code.column in used or code.column in hidden]
    idle = [code for code in codes if code not in relevant]
    cautions, notes = [], []
    if relevant:
        sentences = [_finding(relevant)]
        kept_out = [name for name in _by_column(relevant) if name not in used]
        if kept_out:
            sentences.append(
                f"That may be what keeps {listing(kept_out)} out of the model: the other rows show an effect."
            )
        cautions.append(" ".join([*sentences, _remedy(relevant)]))
    if idle:
        notes.append(f"{_finding(idle)} The model does not use {listing(_by_column(idle))}. {_remedy(idle)}")
    return replace(model, cautions=(*cautions, *model.cautions), notes=(*cautions, *model.notes, *notes))


def _by_column(codes: Sequence[SuspectCode]) -> dict[str, list[str]]:
    values: dict[str, list[str]] = {}
    for code in codes:
        values.setdefault(code.column, []).append(code.value)
    return values


def _finding(codes: Sequence[SuspectCode]) -> str:
    places = [
        f"{code.column!r} is {code.value} in {code.rows:,} {'row' if code.rows == 1 else 'rows'}"
        for code in codes[:_MOST_NAMED]
    ]
    more = f", and there are {len(codes) - _MOST_NAMED} more like these" if len(codes) > _MOST_NAMED else ""
    return f"{', '.join(places)}{more}, apart from the column's other values, and was taken as a number."


def _remedy(codes: Sequence[SuspectCode]) -> str:
    """The codes are declared by column if any of them is a real value in another column."""
    if any(code.is_real_elsewhere for code in codes):
        by_column = _by_column(codes[:_MOST_NAMED])
        argument = "{" + ", ".join(f"{name!r}: [{', '.join(values)}]" for name, values in by_column.items()) + "}"
        flag = shlex.quote(",".join(f"{code.column}={code.value}" for code in codes[:_MOST_NAMED]))
    else:
        values = list(dict.fromkeys(code.value for code in codes))
        argument = f"[{', '.join(values)}]"
        flag = ",".join(values)
    return (
        f"If that is a code for a missing value, pass na_values={argument} and missing='drop' (--na-values {flag} "
        "--missing drop). To keep those rows, use 'impute' for 'drop'."
    )
