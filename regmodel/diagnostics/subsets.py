"""The cautions and notes of the models that `best_subset`, `best_subsets` and `full_model` return."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from regmodel.design.scaling import Design
from regmodel.diagnostics.computed import identity_notes
from regmodel.diagnostics.follow_up import follow_up_notes
from regmodel.diagnostics.missing_codes import hidden_by_codes, with_code_notes
from regmodel.diagnostics.outcomes import family_notes, few_events
from regmodel.inference.dependence import Dependence
from regmodel.inference.identity import Identity, find_identity
from regmodel.model.fit import Fit
from regmodel.model.loss import Loss, Refit
from regmodel.results.exact import is_round_off_only, without_round_off
from regmodel.results.model import Model

# With fewer rows for each of its columns, a fit leaves residuals that tell nothing.
_ROWS_A_COLUMN = 4


def advised_subset(model: Model, loss: Loss, design: Design, fit: Fit) -> Model:
    identity = find_identity(design, fit.columns)
    if not is_round_off_only(model, identity):
        model = replace(model, notes=(*model.notes, *family_notes(design, fit), *loss.reporting.notes(design, fit)))
    return _with_cautions(model, design, identity, hidden_by_codes(loss, design, fit))


def advised_full_model(model: Model, shown: Refit, dependence: Dependence, checks_the_order: bool) -> Model:
    """Also with those cautions of a fit that bear on its intervals. `time=False` declines the check of the order."""
    loss, design, fit = shown.problem.loss, shown.problem.design, shown.solution.fit
    doubts = []
    if checks_the_order:
        linear_design, linear_fit = loss.reporting.linearised(design, fit)
        doubts = dependence.doubts(linear_design, linear_fit.columns, linear_fit.residuals(linear_design))
    cautions = [*follow_up_notes(design.sample, dependence), *doubts, *filter(None, [few_events(design, model.size)])]
    rows = replace(model.rows, are_doubted=model.rows.are_doubted or bool(doubts))
    model = replace(model, rows=rows, cautions=(*cautions, *model.cautions), notes=(*cautions, *model.notes))
    return advised_subset(model, loss, design, fit)


def advised_subsets(models: Sequence[Model], loss: Loss, design: Design, fits: Sequence[Fit]) -> list[Model]:
    """The table is examined once, from the best fit that has few enough columns to leave telling residuals."""
    if not models:
        return []
    small = [fit for fit in fits if _ROWS_A_COLUMN * len(fit.columns) <= design.n] or [fits[0]]
    best = small[np.argmin([fit.objective for fit in small])]
    identity = find_identity(design, best.columns)
    hidden = hidden_by_codes(loss, design, best)
    return [_with_cautions(model, design, identity, hidden) for model in models]


def _with_cautions(model: Model, design: Design, identity: Identity | None, hidden: set[str]) -> Model:
    model = with_code_notes(without_round_off(model, identity), design.sample.suspect_codes, hidden)
    cautions = identity_notes(identity, model.target)
    if not cautions:
        return model
    return replace(model, cautions=(*cautions, *model.cautions), notes=(*cautions, *model.notes))
