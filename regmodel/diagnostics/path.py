"""The table of cells, with why each lost."""

import numpy as np
import pandas as pd

from regmodel.search.path import Cell
from regmodel.selection.evidence import Evidence
from regmodel.selection.result import FitResult

COLUMNS = (
    "k",
    "gamma",
    "size",
    "terms",
    "objective",
    "bound",
    "status",
    "validation_r2",
    "standard_error",
    "outcome",
    "evidence",
)


def path_table(result: FitResult) -> pd.DataFrame:
    setup, grid, error = result.setup, result.choice.grid, result.choice.error
    path, unit, smallest = grid.path, setup.loss.unit(setup.design), setup.design.widths @ setup.base
    lines: list[tuple[object, ...]] = []
    r2, standard_error, evidence = np.full((3, *error.shape), np.nan)
    if isinstance(scores := result.choice.scores, Evidence):
        evidence[error < np.inf] = scores.in_nats(error[error < np.inf])
        r2[result.finalists[0].cell] = result.models[0].validation_r2
    else:
        r2[error < np.inf], standard_error = 1 - error[error < np.inf], result.choice.margin
    for cell in (Cell(level, place) for place, level in np.ndindex(error.T.shape)):
        problem = grid.problem(cell)
        if path.objective[cell] < np.inf:
            bound = grid.verdicts[cell].bound if cell in grid.verdicts else None
            model = (
                int(path.size[cell]),
                setup.design.names_of(path.selected[cell]),
                grid.start(cell).objective * unit,
            )
            proof = (np.nan if bound is None else bound * unit, "optimal" if grid.is_proven(cell) else "feasible")
            score = (r2[cell], standard_error[cell], _outcome(result, cell), evidence[cell])
            lines.append((problem.k, problem.gamma, *model, *proof, *score))
        elif problem.k < smallest or path.polished[cell]:  # otherwise the search spent its effort elsewhere
            why = "infeasible" + (
                ": the rules allow no model this small" if problem.k < smallest else " after the cuts"
            )
            lines.append(
                (problem.k, problem.gamma, None, None, np.nan, np.nan, "infeasible", np.nan, np.nan, why, np.nan)
            )
    return pd.DataFrame(lines, columns=list(COLUMNS)).astype({"size": "Int64"})


def _outcome(result: FitResult, cell: Cell) -> str:
    choice, path = result.choice, result.choice.grid.path
    for place, finalist in enumerate(result.finalists, start=1):
        if (finalist.selected == path.selected[cell]).all():
            if finalist.cell != cell:
                return f"the same terms as model {place}"
            return "chosen" if place == 1 else f"runner-up: model {place}"
    if failure := result.failures.get(path.selected[cell].tobytes()):
        return f"failed a check: {failure.reason}"
    if result.setup.uses_evidence:
        if choice.error[cell] < choice.error[choice.best]:
            return "not checked, since it is like a model that failed"
        is_close = choice.error[cell] - choice.error[choice.best] <= choice.margin[cell]
        return (
            "about as much evidence as the best, but no smaller than the winner"
            if is_close
            else "less evidence than the best"
        )
    if choice.error[cell] == np.inf:
        return "not scored, since a fold has no model there"
    if result.setup.split.holdout:
        return "a lower validation R² than the three models"
    if not choice.error[cell] - choice.error[choice.best] <= choice.margin[cell]:
        return "more than one standard error worse than the best"
    why = "larger than the winner" if path.size[cell] > result.models[0].size else "at a larger gamma or k"
    return f"within one standard error of the best, but {why}"
