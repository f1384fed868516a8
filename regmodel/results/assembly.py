"""From a checked solution to a Model in the data's own units."""

from collections.abc import Callable, Iterable
from dataclasses import replace
from functools import partial
from math import isfinite
from typing import Any, cast

import numpy as np

from regmodel.backends.check import Verdict
from regmodel.constraints.collinearity import MaxVIF
from regmodel.design.sample import Sample
from regmodel.design.scaling import Design
from regmodel.design.target import TargetScale
from regmodel.design.terms import Measured, Term, sources
from regmodel.design.values import level_name
from regmodel.factory.active_rows import restriction_of
from regmodel.families.family import Family
from regmodel.families.tweedie import Tweedie
from regmodel.inference.conditioning import condition_number, largest_correlation, largest_vif, units_of
from regmodel.inference.dependence import Dependence
from regmodel.inference.estimates import Estimate
from regmodel.inference.forecast import forecast_of
from regmodel.model.compiled_rule import CompiledRule
from regmodel.model.constraint import describe
from regmodel.model.fit import Fit
from regmodel.model.linear_constraints import LinearConstraints
from regmodel.model.problem import Problem, Solution
from regmodel.model.reporting import Reporting
from regmodel.results.curve_steps import Estimator, Ranges, step_estimates
from regmodel.results.deferred import Deferred, Item
from regmodel.results.drift import profiles
from regmodel.results.fixed_effects import FixedEffects, fixed_effects
from regmodel.results.model import Model
from regmodel.results.spread import Spread


def assemble(
    problem: Problem, verdict: Verdict, shown_by: Problem, shown: Solution, dependence: Dependence, **extra: Any
) -> Model:
    """`verdict` is that of `problem`. `shown` has the coefficients to report, and solves `shown_by`.

    `extra` gives the Model's other fields, and may replace any of these.
    """
    design = shown_by.design
    sample = design.sample
    reporting = shown_by.loss.reporting
    coefficients, intercept = shown.fit.in_units(design)
    unit = problem.loss.unit(problem.design)
    measures = reporting.measures(design, shown.fit, shown_by.penalty)
    binding = binding_rules(shown_by, shown)
    recipe = tuple(design.terms[term].in_model() for term in shown.z.nonzero()[0].tolist())
    numeric, categorical = sources(recipe)
    guesses = sample.guessing.for_model(recipe, sample.table, problem.design.rows) if sample.guessing else ()
    helpers = [name for guess in guesses for name, _ in guess.helpers]
    absorbed = sample.absorbed.factors if sample.absorbed else {}
    read = {sample.target, *sample.row_columns.values(), *numeric, *categorical, *helpers, *absorbed}
    wording = (shown_by if sample.family else problem).loss.reporting.wording
    cautions = (*sample.cautions, *reporting.cautions(design, shown.fit, shown_by.penalty))
    ranges = _ranges(design, recipe)
    estimates, curve_estimates = _estimates(shown_by, shown, dependence, ranges, bool(binding), measures)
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
        "wording": replace(wording, measure=f"within {wording.measure}") if absorbed else wording,
        "absorbed": deferred(_fixed_effects, design, shown.fit) if absorbed else (),
        "profiles": deferred(profiles, recipe, sample.table, design.rows),
        "l2": problem.l2,
        "fit_intercept": design.has_intercept,
        "k": problem.k,
        "gamma": problem.gamma,
        "rows": dependence.describe(sample),
        **_of_the_family(sample.family),
        "classes": tuple(map(level_name, sample.classes)),
        **sample.row_columns,
        "objective": verdict.solution.objective * unit,
        "status": "optimal" if verdict.proves(problem) else "feasible",
        "bound": None if verdict.bound is None else verdict.bound * unit,
        "gap": verdict.gap,
        "backend": verdict.backend,
        "binding": binding,
        "estimates": estimates,
        "curve_estimates": curve_estimates,
        "ranges": ranges,
        "target_scale": _target_scale(design, shown.fit),
        "spread": None if sample.family else Spread.of(design, shown.fit, measures["rss"], dependence),
        "guesses": guesses,
        "clock": dependence.clock(sample),
        "forecast": forecast_of(design, shown.columns, partial(shown.fit.predict, design)),
        "rules": tuple(map(describe, problem.constraints.rules)),
        "interrupted": verdict.interrupted,
        "cautions": cautions,
        "notes": (*cautions, *sample.notes, *verdict.notes),
    }
    return Model(**fields | measures | extra)


def _of_the_family(family: Family | None) -> dict[str, Any]:
    if family is None:
        return {}
    power = family.power if isinstance(family, Tweedie) else None
    return {"link": family.link.name, "link_formula": family.link.formula, "power": power, "_family": family}


def _estimates(
    problem: Problem,
    solution: Solution,
    dependence: Dependence,
    ranges: Ranges,
    is_bound: bool,
    measures: dict[str, Any],
) -> tuple[tuple[Estimate, ...], tuple[Estimate, ...]]:
    """Those of the coefficients, and of the steps of any curves. They are known only for a fit without a penalty."""
    reporting, design = problem.loss.reporting, problem.design
    if any(problem.penalty) or not reporting.is_classical:
        return (), ()
    if not is_bound:
        estimate = estimator(reporting, design.rows, dependence, measures.get("is_firth", False))
        return deferred_estimates(estimate, design.sample, solution, ranges)
    restriction = restriction_of(problem, solution)
    if restriction is None:
        return (), ()
    fitted = design.sample, design.rows, solution.columns, dependence
    return deferred(reporting.restricted_estimates, *fitted, restriction), ()


def estimator(reporting: Reporting, rows: np.ndarray, dependence: Dependence, *more: Any) -> Estimator:
    return lambda sample, columns: reporting.estimates(sample, rows, columns, dependence, *more)


def deferred_estimates(
    estimate: Estimator, sample: Sample, solution: Solution, ranges: Ranges
) -> tuple[tuple[Estimate, ...], tuple[Estimate, ...]]:
    """Those of the coefficients, and of the steps of any curves."""
    return deferred(estimate, sample, solution.columns), deferred(step_estimates, sample, solution.z, ranges, estimate)


def deferred(make: Callable[..., tuple[Item, ...]], *arguments: Any) -> tuple[Item, ...]:
    """Figures that are worked out when they are first read. Those of a runner-up seldom are, and can take long."""
    return cast(tuple[Item, ...], Deferred(partial(make, *arguments)))


def collinearity(problem: Problem, solution: Solution) -> dict[str, Any]:
    """The fields of a Model that say how collinear its columns are."""
    units = units_of(problem.design, solution.z, problem.constraints.groups)
    return {
        "max_correlation": largest_correlation(problem.design, units),
        "condition_number": condition_number(problem.design, units),
    }


def vif_notes(problem: Problem, solution: Solution) -> list[str]:
    """The figure that MaxVIF limits, if that is among the rules."""
    if not any(isinstance(rule, MaxVIF) for rule in problem.constraints.rules):
        return []
    vif = largest_vif(problem.design, units_of(problem.design, solution.z, problem.constraints.groups))
    return [f"The largest variance inflation factor (VIF) is {vif:.3f}."]


def _ranges(design: Design, recipe: tuple[Term, ...]) -> tuple[tuple[str, float, float], ...]:
    """The least and the greatest value, on the design's rows, of each numeric column that the terms read."""
    table = design.sample.table
    found = []
    for name in dict.fromkeys(leaf.source for term in recipe for leaf in term.leaves() if isinstance(leaf, Measured)):
        least, most = table.extremes[:, table.position(name)].tolist()
        if design.n < len(table.index) or not isfinite(most - least):
            values = table.number(name)[design.rows]
            least = values[np.isfinite(values)].min(initial=np.inf)
            most = values[np.isfinite(values)].max(initial=-np.inf)
        if least <= most:  # which fails if every value is missing
            found.append((name, float(least), float(most)))
    return tuple(found)


def _fixed_effects(design: Design, fit: Fit) -> tuple[FixedEffects, ...]:
    sample, rows = design.sample, design.rows
    assert sample.absorbed is not None
    return fixed_effects(sample.absorbed.taking(rows), sample.y[rows] - fit.predict(design, rows))


def _target_scale(design: Design, fit: Fit) -> TargetScale | None:
    """The way back to the target's own units, if its log or its root was fitted."""
    sample = design.sample
    if not sample.target_function:
        return None
    weights = sample.weights_of(design.rows)
    residuals = sample.y[design.rows] - fit.forecast(design, design.rows)
    return TargetScale.of(sample.target_function, residuals, weights / weights.sum())


def row_labels(sample: Sample, flagged: np.ndarray) -> tuple[Any, ...]:
    return tuple(sample.table.index[flagged].tolist())


def timed_out_notes(constraints: LinearConstraints) -> list[str]:
    note = (
        "The time limit cut short a fit under the rules on coefficients. They obey the rules, but others may fit "
        "these terms better. To be sure, raise time_limit (--time-limit)."
    )
    return [note] if constraints.side_parts and constraints.side.timed_out else []


def binding_rules(problem: Problem, solution: Solution) -> tuple[str, ...]:
    """The rules that hold the coefficients of a selection away from where they would go."""
    objective = solution.fit.objective
    round_off = 1e-9 * abs(objective) + 1e-15

    def fits_better_under(parts: Iterable[CompiledRule]) -> bool:
        freer = replace(problem, constraints=problem.constraints.of(parts)).evaluate(solution.z, solution.fit)
        return freer is not None and freer.fit.objective < objective - round_off

    every, on_coefficients = problem.constraints.parts, problem.constraints.side_parts
    if not on_coefficients or not fits_better_under([]):
        return ()
    binding = [part for part in on_coefficients if fits_better_under(other for other in every if other is not part)]
    # Where two rules set the same limit, neither binds alone, and so all are named.
    return tuple(describe(part.rule) for part in binding or on_coefficients)
