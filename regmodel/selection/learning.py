"""All that a sample learns from its fitting rows before any term is chosen."""

from regmodel.deadline import within
from regmodel.design.aliasing import ready_for
from regmodel.design.sample import Sample
from regmodel.inference.dependence import Dependence, Split
from regmodel.model.loss import Loss
from regmodel.options import Options
from regmodel.search.local import search_without_rules
from regmodel.selection.cross_terms import named_pairs, with_products
from regmodel.selection.error_model import with_error_model
from regmodel.selection.imputation import with_guesses
from regmodel.solving.budget import search_seconds


def learned(sample: Sample, split: Split, dependence: Dependence, loss: Loss, options: Options) -> tuple[Sample, Loss]:
    """The sample with its terms' constants, its guesses and its model of the errors; and the loss that then fits it."""
    sample = ready_for(sample.learned_on(split.fitting), split.fitting)
    with within(search_seconds(options.backend) / 2):
        loss = loss.trimming.screened(loss, sample, split, search_without_rules, options.random_state)
    if pairs := named_pairs(sample, options.interactions):
        sample = ready_for(with_products(sample, pairs, loss.trimming.trusted(split.fitting)), split.fitting)
    sample = with_guesses(sample, split.fitting, dependence, options)
    return with_error_model(sample, split.fitting, dependence, loss, options)
