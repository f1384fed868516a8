"""How the treatment is assigned: what predicts it, and whether rows that are alike still differ in it."""

import warnings
from typing import NamedTuple

import numpy as np
import pandas as pd

from regmodel import Model, RegmodelWarning, best_subset
from regmodel.effects.leftovers import Leftovers, leftovers
from regmodel.effects.study import Study
from regmodel.kit import listing, read_columns

# What is left of a treatment beyond this share is the round-off of a formula.
_DETERMINED = 0.9999
# Beyond this share the controls make its variance 20 times as large.
_NEARLY_DETERMINED = 0.95
# A row is all but sure of its treatment if the other is this many times less likely than it is on average.
_SURE = 50
# A share of the rows that is worth a caution.
_MANY_SURE = 0.2


class Assignment(NamedTuple):
    """Of one of the treatment's columns. `models` are its best, and `inputs` the columns of X that the first reads.

    It `is_crossed` if levels of those columns give it together, as being in the treated group and coming after do.
    """

    models: list[Model]
    inputs: list[str]
    leftovers: Leftovers
    is_crossed: bool
    cautions: list[str]


def assignment_of(study: Study, column: str) -> Assignment:
    """It is an error if the other columns determine the treatment."""
    models = study.fit_of_the_treatment(column)
    best = models[0]
    inputs = list(dict.fromkeys(name for names in best.term_inputs.values() for name in names))
    read = read_columns(study.given.X[inputs], asked=inputs)
    is_complete = read.notna().all(axis=1).to_numpy()
    values = study.treatment.values[column][is_complete]
    if values.nunique() < 2:
        return Assignment(models, inputs, Leftovers([], []), False, [])
    with warnings.catch_warnings(action="ignore", category=RegmodelWarning):  # they are for predictions of new rows
        terms = best.design_matrix(study.given.X[is_complete], unseen="reference")
        residuals = values - best.predict(study.given.X[is_complete], unseen="reference")

    # A trend or a season determines nothing: every law starts on some date.
    has_calendar = not all(best.term_inputs.values())
    chances = _chances(values, terms, best) if inputs and values.nunique() == 2 and not best.absorbed else None
    is_exact = best.r2 > _DETERMINED and bool(inputs) and not has_calendar
    is_parted = chances is not None and np.abs(chances - (values == values.max())).max() < 1 - _DETERMINED
    if is_exact or is_parted:
        are_levels = all(own.dtype == "category" or own.nunique() == 2 for _, own in read.items())
        if len(inputs) > 1 and are_levels:
            return Assignment(models, inputs, Leftovers([], []), True, [_crossed_caution(column, inputs)])
        how = "a formula of them gives it in every row" if is_exact else "they part its two values completely"
        raise study.treatment.determined_by(inputs, how)
    found = leftovers(residuals, terms, study.candidates.select_dtypes(float)[is_complete], inputs)
    return Assignment(models, inputs, found, False, _overlap_cautions(column, best, chances))


def _chances(values: pd.Series, terms: pd.DataFrame, model: Model) -> np.ndarray:
    """Each row's chance of the higher value, by a logistic fit of the model's terms but any trend and season."""
    own = [column for term, inputs in model.term_inputs.items() if inputs for column in model.term_columns[term]]
    matrix = terms[own].to_numpy()
    return best_subset(matrix, (values == values.max()).to_numpy(), len(own), loss="logistic").predict(matrix)


def _crossed_caution(column: str, inputs: list[str]) -> str:
    return (
        f"The levels of {listing(inputs)} together determine {column!r}. So the estimate is a difference in "
        "differences: it holds only if, without the treatment, their effects would just add up."
    )


def _overlap_cautions(column: str, model: Model, chances: np.ndarray | None) -> list[str]:
    if chances is not None:
        sure = np.mean(np.minimum(chances / chances.mean(), (1 - chances) / (1 - chances.mean())) < 1 / _SURE)
        if sure > _MANY_SURE:
            return [
                f"The controls all but decide {column!r} for {sure:.0%} of the rows, which so have next to none to be "
                "compared with. The estimate speaks mainly of the other rows, and leans on the shape of the model."
            ]
    if model.r2 > _NEARLY_DETERMINED:
        return [
            f"The controls explain {model.r2:.1%} of {column!r}, so the estimate rests on the little that is left. "
            "Check that none of them is a copy or a result of the treatment."
        ]
    return []
