"""The table of cells, with why each lost."""

import numpy as np
import pandas as pd

from regmodel.selection.cells import Cell
from regmodel.selection.study import Study

COLUMNS = ("k", "gamma", "size", "terms", "objective", "bound", "status", "validation_r2", "standard_error", "outcome")


def path_table(study: Study) -> pd.DataFrame:
    cells, error, sizes = study.cells, study.error, study.cells.path.size
    assert study.choice.best is not None
    standard_error = study.validation.standard_error(study.choice.best)
    unit = study.design.y_norm if study.method.loss.degree == 1 else 1.0
    rows: list[tuple[object, ...]] = []
    for place, level in np.ndindex(error.T.shape):
        cell, k, gamma = (level, place), int(cells.path.limits[place]), float(cells.gammas[level])
        if cells.path.objective[cell] == np.inf:
            if k >= study.sizes[0] and not cells.path.polished[cell]:
                continue  # the search spent its effort elsewhere
            why = (
                "infeasible: the rules allow no model this small" if k < study.sizes[0] else "infeasible after the cuts"
            )
            rows.append((k, gamma, None, None, np.nan, np.nan, "infeasible", np.nan, np.nan, why))
            continue
        bound = cells.verdicts[cell].bound if cell in cells.verdicts else None
        rows.append(
            (
                *(k, gamma, int(sizes[cell]), study.design.names_of(cells.path.selected[cell])),
                *(cells.start(cell).objective * unit, np.nan if bound is None else bound * unit),
                "optimal" if cells.is_proven(cell) else "feasible",
                *(1 - error[cell] if error[cell] < np.inf else np.nan, standard_error[cell]),
                _outcome(study, cell, error[cell] - error[study.choice.best] <= standard_error[cell]),
            )
        )
    return pd.DataFrame(rows, columns=list(COLUMNS)).astype({"size": "Int64"})


def _outcome(study: Study, cell: Cell, close: bool) -> str:
    selected = study.cells.path.selected[cell]
    for place, candidate in enumerate(study.candidates, start=1):
        if (candidate.selected == selected).all():
            if candidate.cell != cell:
                return f"the same terms as model {place}"
            return "chosen" if place == 1 else f"runner-up: model {place}"
    check = study.checker.known(selected)
    if check is not None and check.failure is not None:
        return f"failed a check: {check.failure.reason}"
    if study.validation.error[cell] == np.inf:
        return "not scored, since a fold has no model there"
    if study.split.holdout:
        return "a lower validation R² than the three models"
    if not close:
        return "more than one standard error worse than the best"
    larger = study.design.widths @ selected > study.design.widths @ study.candidates[0].selected
    return "within one standard error of the best, but " + (
        "larger than the winner" if larger else "at a larger gamma or k"
    )
