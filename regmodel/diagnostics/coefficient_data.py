"""The first model's standardised coefficients, as plain data for their chart."""

from typing import Any

from regmodel.design.scaling import Design
from regmodel.results.saved import plain
from regmodel.selection.job import Job
from regmodel.selection.result import FitResult


def coefficient_data(result: FitResult, job: Job) -> list[dict[str, Any]]:
    """Coefficients times sd(column), and without a link over sd(y). The intervals are the test rows', or else all's."""
    model, design = result.models[0], job.shown.design
    with_intercept = model.confirmation.estimates if model.confirmation else model.estimates
    estimates = with_intercept[model.fit_intercept :] if with_intercept else [None] * model.size
    if design.sample.whitening:
        design = Design(design.sample.unwhitened, design.rows)
    target_norm = design.total_weight**0.5 if model.link else design.y_norm
    units = target_norm / design.norm
    rows = []
    for name, coef, estimate, unit in zip(model.columns, model.coefficients, estimates, units, strict=True):
        row = {
            "name": name,
            "fitted": coef / unit,
            "reason": None if estimate is None else estimate.reason,
            "unseen": bool(model.confirmation),
        }
        for key in ("coef", "lower", "upper"):
            value = getattr(estimate, key, None)
            row[key] = None if value is None else value / unit
        rows.append(row)
    return plain(rows)
