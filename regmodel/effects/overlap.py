"""Whether rows that are alike in the controls still differ in the treatment, and so can be compared."""

import warnings

import numpy as np
import pandas as pd

from regmodel import Model, RegmodelWarning, best_subset
from regmodel.effects.study import Study
from regmodel.kit import read_columns

# What is left of a treatment beyond this share is the round-off of a formula.
_DETERMINED = 0.9999
# Beyond this share the controls make its variance 20 times as large.
_NEARLY_DETERMINED = 0.95
# A row is all but sure of its treatment within this chance, and it is notable if this share of the rows are.
_SURE = 0.01
_MANY_SURE = 0.2


def overlap_cautions(study: Study, column: str, model: Model) -> list[str]:
    """`model` predicts one of the treatment's columns. It is an error if it does so exactly."""
    inputs = [name for names in model.term_inputs.values() for name in names]
    inputs = list(dict.fromkeys(inputs))
    if not inputs:
        return []
    if model.r2 > _DETERMINED and all(model.term_inputs.values()):
        raise study.treatment.determined_by(inputs, "a formula of them gives it in every row")
    values = study.treatment.values[column]
    if values.nunique() == 2 and not model.absorbed:
        chances = _chances(study, model, values == values.max())
        if chances is None:
            raise study.treatment.determined_by(inputs, "they part the rows that have it from those that do not")
        sure = np.mean(np.minimum(chances, 1 - chances) < _SURE * 2 * min(chances.mean(), 1 - chances.mean()))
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


def _chances(study: Study, model: Model, is_treated: pd.Series) -> np.ndarray | None:
    """Each row's chance of the treatment, by a logistic fit of the model's terms. None if those separate the rows.

    A trend or a season has no part: every law starts on some date.
    """
    terms = [term for term, inputs in model.term_inputs.items() if inputs]
    inputs = {name for term in terms for name in model.term_inputs[term]}
    is_complete = read_columns(study.given.X[list(inputs)], asked=inputs).notna().all(axis=1).to_numpy()
    if is_treated[is_complete].nunique() < 2:
        return np.full(len(is_treated), is_treated.mean())
    with warnings.catch_warnings(action="ignore", category=RegmodelWarning):  # of rows with no time, which is not used
        matrix = model.design_matrix(study.given.X[is_complete], unseen="reference")
    matrix = matrix[[column for term in terms for column in model.term_columns[term]]].to_numpy()
    logistic = best_subset(matrix, is_treated[is_complete].to_numpy(), matrix.shape[1], loss="logistic")
    return None if logistic.r2 > _DETERMINED else logistic.predict(matrix)
