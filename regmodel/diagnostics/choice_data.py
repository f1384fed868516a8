"""How the terms were chosen, as plain data for the charts."""

from typing import Any

from regmodel.results.saved import plain
from regmodel.selection.reruns import term_counts
from regmodel.selection.result import FitResult


def path_data(result: FitResult) -> dict[str, Any]:
    """The score and the terms of one model of each size."""
    cells, measure = result.cells, result.models[0].wording.measure
    points = [
        {
            "size": cell.size,
            "score": cell.score,
            "standard_error": cell.standard_error,
            "terms": cell.terms,
            "failed": cell.has_failed,
        }
        for cell in cells.by_size
    ]
    return plain(
        {
            "points": points,
            "chosen_size": next(cell.size for cell in cells.by_size if cell.is_chosen),
            "good_enough": cells.good_enough,
            "worth_showing": cells.worth_showing,
            "account": {name: text.format(measure=measure) for name, text in result.account._asdict().items()},
            "optimistic": result.is_optimistic,
        }
    )


def fold_data(result: FitResult) -> dict[str, Any]:
    """How often each term was chosen: on subsamples if there are any, or else in the folds."""
    runs = result.subsamples or result.fold_terms
    chosen = result.models[0].terms
    counts = term_counts(runs, result.models[0].recipe)
    terms = [{"name": name, "count": count, "chosen": name in chosen} for name, count in counts.items()]
    return plain({"count": len(runs), "terms": terms, "of_subsamples": bool(result.subsamples)})
