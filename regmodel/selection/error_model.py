"""The trend, the season and the whitening that a fit's rows call for."""

from dataclasses import replace

import numpy as np

from regmodel.design.absorbing import demeaned
from regmodel.design.calendar import Calendar
from regmodel.design.sample import Sample
from regmodel.design.terms import Term
from regmodel.inference.covariance import ErrorModel
from regmodel.inference.dependence import Dependence
from regmodel.inference.independent import Independent
from regmodel.inference.reml import learn_errors
from regmodel.losses import get_loss
from regmodel.losses.glm.working import solution_of
from regmodel.model.loss import Loss
from regmodel.options import Options
from regmodel.selection.imputation import with_guessed_rows
from regmodel.selection.pilots import CALENDAR_LEVEL, Pilots, pilots_with_calendar, with_forced_calendar


def with_error_model(
    sample: Sample, rows: np.ndarray, dependence: Dependence, loss: Loss, options: Options
) -> tuple[Sample, Loss]:
    """The sample as its fitting `rows` show that it must be fitted, and the loss that then fits it."""
    whitened_loss = loss.on_whitened_rows()
    if whitened_loss is None or (isinstance(dependence, Independent) and not _has_guesses_to_weigh(sample)):
        return sample, loss
    calendar: list[Term] = []
    start = None
    if dependence.clock(sample) is not None:
        pilots = pilots_with_calendar(sample, rows, dependence, loss, options.constraints)
        selected = pilots.best()
        calendar, start = _shown_calendar(pilots, selected), pilots.design.names_of(selected)
    if sample.absorbed is not None:
        return demeaned(with_forced_calendar(sample.learned_on(rows, calendar), options.constraints), rows), loss
    pilots = Pilots(sample.learned_on(rows, calendar), rows, dependence, loss, options.constraints)
    selected = pilots.best(start)
    sample = _whitened(pilots.working, rows, selected, dependence, pilots.learned(selected).errors)
    return sample, whitened_loss if sample.whitening else loss


def for_the_last_refit(
    sample: Sample, rows: np.ndarray, selected: np.ndarray, dependence: Dependence, loss: Loss, options: Options
) -> tuple[Sample, Loss]:
    """The sample under the errors of the selected terms' own model, in place of the pilot's; and its loss."""
    if not ErrorModel.whitens(sample):
        return sample, loss
    errors = learn_errors(sample.working, dependence.representative(sample, rows), sample.columns_of(selected)).errors
    sample = _whitened(sample, rows, selected, dependence, errors)
    return sample, loss if sample.whitening else get_loss(options.loss, options.power)


def _whitened(
    sample: Sample, rows: np.ndarray, selected: np.ndarray, dependence: Dependence, errors: ErrorModel
) -> Sample:
    """The `errors` are learned once more if the selected terms' own fit changes the working response or the weights."""
    columns, some = sample.columns_of(selected), dependence.representative(sample, rows)
    moved = sample
    if sample.family and errors != ErrorModel():
        eta = solution_of(replace(sample, whitening=errors), rows, columns)
        moved = sample if eta is None else sample.working_at(eta, rows)
    elif _has_guesses_to_weigh(sample):
        moved = with_guessed_rows(sample, some, selected, dependence)
    if moved is not sample:
        errors = learn_errors(moved.working, some, columns).errors
    if errors == ErrorModel() and moved.guessed_rows is None:
        return moved.unwhitened
    return replace(moved, whitening=errors)


def _has_guesses_to_weigh(sample: Sample) -> bool:
    """Only a linear model weighs them: under a link the variance is tied to the mean."""
    return bool(sample.table.fills) and sample.family is None


def _shown_calendar(pilots: Pilots, selected: np.ndarray) -> list[Term]:
    """The pilots' calendar terms, without the parts that the target does not show."""
    p_values = pilots.calendar_p_values(selected, against_a_walk=True)
    unshown = {column for part, p_value in p_values.items() if p_value > CALENDAR_LEVEL for column in part}
    shown = (
        term for term in pilots.sample.terms if isinstance(term, Calendar) and not unshown.issuperset(term.columns)
    )
    return [term.keeping([name not in unshown for name in term.columns]) for term in shown]
