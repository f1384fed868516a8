"""From a checked solution to a Model in the data's own units."""

from typing import Any

import numpy as np

from regmodel.constraints.base import describe
from regmodel.design.sample import Sample
from regmodel.design.scaling import Design
from regmodel.factory.linear import LinearConstraints
from regmodel.factory.problem import Problem, Solution
from regmodel.inference.conditioning import condition_number, largest_correlation, units_of
from regmodel.inference.intervals import Spread
from regmodel.inference.outliers import GROSS_BEYOND, count_gross
from regmodel.losses.base import Fit
from regmodel.results.model import Model
from regmodel.solving.solve import Verdict


def assemble(problem: Problem, verdict: Verdict, design: Design, reported: Solution, **extra: Any) -> Model:
    """`verdict` is the cell's. `reported` has the coefficients to show, and `design` the rows that measure them."""
    sample, solution, columns = design.sample, verdict.solution, reported.columns
    coefficients = reported.fit.beta * design.unit[columns]
    intercept = design.y_mean + reported.fit.offset * design.y_norm - design.mean[columns] @ coefficients
    scaled_rss = extra.pop("scaled_rss", None)
    if scaled_rss is None:
        scaled_rss = float(np.sum(residuals(design, columns, reported.fit) ** 2))
    rss = scaled_rss * design.y_norm**2
    units = units_of(design, reported.z, problem.constraints.groups)
    # The least-squares objective is the scaled problem's; the median's is in y's units.
    unit = problem.design.y_norm if problem.loss.degree == 1 else 1.0
    recipe = tuple(design.terms[term] for term in reported.z.nonzero()[0].tolist())
    read = {sample.target, *(leaf.source for term in recipe for leaf in term.leaves())}
    fields = {
        "recipe": recipe,
        "coefficients": tuple((coefficients + 0.0).tolist()),
        "intercept": float(intercept),
        "target": sample.target,
        "inputs": sample.table.names,
        "named": sample.named,
        "na_values": tuple((name, codes) for name, codes in sample.na_values.items() if name in read),
        "n_rows": design.n,
        "loss": problem.loss.name,
        "k": problem.k,
        "gamma": problem.gamma,
        "rss": rss,
        "r2": 0.0
        if design.y_is_constant
        else 1 - scaled_rss / (1.0 if problem.loss.degree == 2 else float(design.y @ design.y)),
        "objective": solution.objective * unit,
        "status": "optimal" if problem.is_closed(solution.objective, verdict.bound) else "feasible",
        "bound": None if verdict.bound is None else verdict.bound * unit,
        "gap": verdict.gap,
        "backend": verdict.backend,
        "max_correlation": largest_correlation(design, units),
        "condition_number": condition_number(design, units),
        "spread": Spread.of(design, columns, rss),
        "rules": tuple(map(describe, problem.constraints.rules)),
        "interrupted": verdict.interrupted,
        "notes": (*sample.notes, *verdict.notes),
    }
    return Model(**fields | extra)


def residuals(design: Design, columns: np.ndarray, fit: Fit, rows: np.ndarray | None = None) -> np.ndarray:
    """Scaled residuals, times the root of each row's weight."""
    rows = design.rows if rows is None else rows
    offset = fit.offset if design.sample.weights is None else fit.offset * np.sqrt(design.sample.weights[rows])
    return design.scaled_y(rows) - design.scaled(columns, rows) @ fit.beta - offset


def row_labels(sample: Sample, flagged: np.ndarray) -> tuple[Any, ...]:
    return tuple(sample.table.index[flagged].tolist())


def gross_outlier_notes(design: Design, solution: Solution) -> list[str]:
    """What to say of a least-squares fit whose residuals show gross outliers."""
    gross = count_gross(residuals(design, solution.columns, solution.fit))
    note = (
        f"{gross} of {design.n} residuals are gross outliers, beyond {GROSS_BEYOND:g} robust standard deviations. "
        "They can decide a least-squares model; loss='lms' (--loss lms) resists them."
    )
    return [note] if gross else []


def hurried_notes(constraints: LinearConstraints) -> list[str]:
    note = (
        "The time limit cut short a fit under the rules on coefficients. They obey the rules, but others may fit "
        "these terms better. To be sure, raise time_limit (--time-limit)."
    )
    return [note] if constraints.side_parts and constraints.side.was_hurried else []


def binding_rules(problem: Problem, solution: Solution) -> tuple[str, ...]:
    """The rules that hold the coefficients of a selection away from where they would go."""

    def binds(parts: Any) -> bool:
        freer = Problem(problem.constraints.of(parts), problem.k, problem.gamma, problem.loss).evaluate(
            solution.z, solution.fit
        )
        return freer is not None and freer.fit.objective < solution.fit.objective * (1 - 1e-9) - 1e-15

    side, parts = problem.constraints.side_parts, problem.constraints.parts
    if not side or not binds([]):
        return ()
    alone = [part for part in side if binds(other for other in parts if other is not part)]
    return tuple(describe(part.rule) for part in alone or side)
