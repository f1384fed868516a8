"""From a checked solution to a Model in the data's own units."""

from dataclasses import replace
from typing import Any

import numpy as np

from regmodel.backends.check import Verdict
from regmodel.constraints.base import describe
from regmodel.design.sample import Sample
from regmodel.design.scaling import Design
from regmodel.factory.linear import LinearConstraints
from regmodel.factory.problem import Problem, Solution
from regmodel.inference.conditioning import condition_number, largest_correlation, units_of
from regmodel.inference.intervals import Spread
from regmodel.losses.fit import Fit
from regmodel.results.model import Model


def assemble(problem: Problem, verdict: Verdict, design: Design, reported: Solution, **extra: Any) -> Model:
    """`verdict` is the cell's. `reported` has the coefficients to show, and `design` the rows that measure them."""
    sample, solution, columns = design.sample, verdict.solution, reported.columns
    (coefficients, intercept), unit = reported.fit.in_units(design), problem.loss.unit(problem.design)
    rss, r2 = rss_and_r2(design, reported.fit)
    units = units_of(design, reported.z, problem.constraints.groups)
    recipe = tuple(design.terms[term] for term in reported.z.nonzero()[0].tolist())
    read = {sample.target, *(leaf.source for term in recipe for leaf in term.leaves())}
    fields: dict[str, Any] = {
        "recipe": recipe,
        "coefficients": tuple(coefficients.tolist()),
        "intercept": intercept,
        "target": sample.target,
        "inputs": sample.table.names,
        "named": sample.named,
        "na_values": tuple((name, codes) for name, codes in sample.na_values.items() if name in read),
        "n_rows": design.n,
        "loss": problem.loss.name,
        "wording": problem.loss.wording,
        "l2": problem.l2,
        "fit_intercept": design.has_intercept,
        "k": problem.k,
        "gamma": problem.gamma,
        "rss": rss,
        "r2": r2,
        "objective": solution.objective * unit,
        "status": "optimal" if verdict.proves(problem) else "feasible",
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


def rss_and_r2(design: Design, fit: Fit) -> tuple[float, float]:
    scaled = float(np.sum(fit.residuals(design) ** 2)) if fit.rss is None else fit.rss
    return scaled * design.y_norm**2, 0.0 if design.y_is_constant else 1 - scaled / float(design.y @ design.y)


def row_labels(sample: Sample, flagged: np.ndarray) -> tuple[Any, ...]:
    return tuple(sample.table.index[flagged].tolist())


def hurried_notes(constraints: LinearConstraints) -> list[str]:
    note = (
        "The time limit cut short a fit under the rules on coefficients. They obey the rules, but others may fit "
        "these terms better. To be sure, raise time_limit (--time-limit)."
    )
    return [note] if constraints.side_parts and constraints.side.was_hurried else []


def binding_rules(problem: Problem, solution: Solution) -> tuple[str, ...]:
    """The rules that hold the coefficients of a selection away from where they would go."""

    def binds(parts: Any) -> bool:
        freer = replace(problem, constraints=problem.constraints.of(parts)).evaluate(solution.z, solution.fit)
        return freer is not None and freer.fit.objective < solution.fit.objective * (1 - 1e-9) - 1e-15

    side, parts = problem.constraints.side_parts, problem.constraints.parts
    if not side or not binds([]):
        return ()
    alone = [part for part in side if binds(other for other in parts if other is not part)]
    return tuple(describe(part.rule) for part in alone or side)
