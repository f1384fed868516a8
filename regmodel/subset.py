"""One cell, one criterion or every size, on all rows and under the given rules only."""

from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np
import pyomo.core as pyo

from regmodel.backends.base import Backend, SolveOptions
from regmodel.backends.choice import AUTO, choose_backend
from regmodel.compiling.clock import off_the_clock
from regmodel.constraints.base import Constraint, require_number
from regmodel.constraints.transforms import OneTransform
from regmodel.deadline import within
from regmodel.design.codes import NaValues
from regmodel.design.encoding import Transforms
from regmodel.design.roles import names_in
from regmodel.design.sample import prepare
from regmodel.design.scaling import Design
from regmodel.errors import RegmodelError
from regmodel.factory.formulation import formulate_plainly
from regmodel.factory.problem import Problem
from regmodel.factory.rows import as_rules, compile_rules
from regmodel.inference.outliers import FLAG_BEYOND, robust_scale
from regmodel.losses import loss_named
from regmodel.parallel import one_blas_thread
from regmodel.progress import announce, make_way_for_log, showing_progress
from regmodel.results.assembly import assemble, binding_rules, gross_outlier_notes, hurried_notes, residuals, row_labels
from regmodel.results.model import Model
from regmodel.search.budget import Budget, TimeLimit, proof_seconds, search_seconds
from regmodel.search.criteria import CRITERION_GAP, Criterion, solve_criterion
from regmodel.search.each_size import solve_each_size
from regmodel.search.solve import Verdict, solve_cell, timed_options
from regmodel.search.start import required_solution, searched_sizes, searched_solution
from regmodel.selection.barred import barred_terms

DEFAULT_SIZE = 5
# With no time limit, `auto` still enumerates this many selections of a wide table: a matter of minutes.
_ENUMERABLE_UNLIMITED = 1e11


@showing_progress()
@one_blas_thread()
def best_subset(
    X: Any,
    y: Any,
    k: int | None = None,
    gamma: float = 0.0,
    constraints: Sequence[Constraint] = (),
    backend: str | Backend = "auto",
    time_limit: TimeLimit = None,
    *,
    criterion: str | None = None,
    loss: str = "ls",
    sample_weight: Any = None,
    transforms: Transforms = None,
    missing: str = "error",
    na_values: NaValues = (),
    verbose: bool = False,
) -> Model:
    """The model of at most `k` columns that minimises the loss plus `gamma` |beta|_1, with its penalised coefficients.

    `k` defaults to 5. With `criterion` ("cp", "aic", "bic" or "adjr2") the solver chooses the size instead, and
    a `k` that is given is an upper limit.
    """
    budget = Budget.of(time_limit)
    with within(budget.call):
        problem, measure = pose(
            X, y, k, gamma, constraints, loss, sample_weight, transforms, missing, criterion, na_values
        )
        solver, base = _prepared(problem, backend), required_solution(problem)
        announce("Searching")
        with within(search_seconds(backend)):
            start = searched_solution(problem, base)
        announce("Proving")
        solve = solve_cell if measure is None else solve_criterion
        verdict = solve(problem, start, solver, _options(backend, budget, verbose))
        if problem.loss.degree == 2:
            verdict = replace(verdict, notes=(*verdict.notes, *gross_outlier_notes(problem.design, verdict.solution)))
        model = _model(problem, verdict)
    if measure is None:
        return model
    value = measure.value(verdict.solution.objective)
    bound = None if verdict.bound is None else measure.value(verdict.bound)
    gap = None if bound is None else abs(value - bound)
    status = model.status if gap is not None and gap <= CRITERION_GAP else "feasible"
    return replace(
        model,
        status=status,
        criterion=criterion,
        criterion_value=value,
        objective=verdict.solution.objective if criterion == "cp" else verdict.solution.fit.objective,
        bound=bound,
        gap=gap,
    )


@showing_progress()
@one_blas_thread()
def best_subsets(
    X: Any,
    y: Any,
    max_size: int | None = None,
    n_best: int = 1,
    constraints: Sequence[Constraint] = (),
    backend: str | Backend = "auto",
    time_limit: TimeLimit = None,
    *,
    gamma: float = 0.0,
    loss: str = "ls",
    sample_weight: Any = None,
    transforms: Transforms = None,
    missing: str = "error",
    na_values: NaValues = (),
    verbose: bool = False,
) -> list[Model]:
    """The `n_best` best models of each size from 1 up, by size and then by fit. A size with no model is left out."""
    require_number("n_best", n_best, least=1, most=10_000, whole=True)
    if max_size is not None:
        require_number("max_size", max_size, least=0, whole=True)
    k = 2**31 if max_size is None else max_size
    budget = Budget.of(time_limit)
    with within(budget.call):
        problem, _ = pose(X, y, k, gamma, constraints, loss, sample_weight, transforms, missing, na_values=na_values)
        problem = replace(problem, k=min(problem.k, problem.design.n - 1))
        solver, base = _prepared(problem, backend), required_solution(problem)
        announce("Solving each size")
        with within(search_seconds(backend)):
            starts = searched_sizes(problem, base)
        models: list[Model] = []
        for verdict in solve_each_size(problem, starts, n_best, solver, _options(backend, budget, verbose)):
            size = verdict.solution.size
            rank = (models[-1].rank or 0) + 1 if models and models[-1].size == size else 1
            models.append(_model(problem, verdict, k=size, rank=rank))
    return models


def build_model(
    X: Any,
    y: Any,
    k: int | None = None,
    gamma: float = 0.0,
    constraints: Sequence[Constraint] = (),
    *,
    criterion: str | None = None,
    loss: str = "ls",
    sample_weight: Any = None,
    transforms: Transforms = None,
    missing: str = "error",
    na_values: NaValues = (),
) -> pyo.ConcreteModel:
    """The Pyomo model of one cell: `z` by term, the scaled `beta` by column, and a block for each rule."""
    if criterion not in (None, "cp"):
        raise RegmodelError(f"{criterion!r} takes a sequence of problems, so it has no one model. Give k, or use 'cp'.")
    problem, _ = pose(X, y, k, gamma, constraints, loss, sample_weight, transforms, missing, criterion, na_values)
    return formulate_plainly(problem, searched_solution(problem, required_solution(problem))).model


def pose(
    X: Any,
    y: Any,
    k: int | None,
    gamma: float,
    constraints: Sequence[Constraint],
    loss: str = "ls",
    sample_weight: Any = None,
    transforms: Transforms = None,
    missing: str = "error",
    criterion: str | None = None,
    na_values: NaValues = (),
) -> tuple[Problem, Criterion | None]:
    """Check the arguments, and turn them into the problem that a backend is handed."""
    k = DEFAULT_SIZE if k is None and criterion is None else k
    if k is not None:
        require_number("k", k, least=0, whole=True)
    require_number("gamma", gamma, least=0, most=1e100)
    if criterion is not None and (gamma or loss != "ls"):
        raise RegmodelError(
            "A criterion is defined for plain least squares. Leave gamma at 0 and loss at 'ls', or give k."
        )
    rules, chosen_loss = as_rules(constraints), loss_named(loss)
    barred = partial(barred_terms, rules, None) if rules else None
    sample = prepare(
        X,
        y,
        sample_weight=sample_weight,
        transforms=transforms,
        missing=missing,
        na_values=na_values,
        barred=barred,
        asked=names_in(rules),
    )
    sample = sample.varying_on(np.arange(len(sample.y)))
    size = len(sample.columns) if k is None else min(int(k), len(sample.columns))
    if chosen_loss.degree == 1 and size > (most := max(chosen_loss.largest_size(len(sample.y)), 0)):
        note = f"The size is held to {most}: any larger model fits half of the {len(sample.y)} rows exactly."
        size, sample = most, replace(sample, notes=(*sample.notes, note))
    design = Design(sample)
    chosen_loss.require(design)
    rows = compile_rules(design, [*rules, OneTransform()] if transforms else rules)
    problem = Problem(rows, size, float(gamma), chosen_loss)
    if criterion is None:
        return problem, None
    measure = Criterion.of(criterion, design)
    return measure.shape(problem), measure


def _prepared(problem: Problem, backend: str | Backend) -> Backend:
    solver = choose_backend(backend, problem)
    with off_the_clock():
        solver.prepare()
    return solver


def _options(backend: str | Backend, budget: Budget, verbose: bool) -> SolveOptions:
    if verbose:
        make_way_for_log()
    seconds = proof_seconds(budget.proofs)
    reach = None if backend != AUTO else _ENUMERABLE_UNLIMITED if seconds == np.inf else np.inf
    return timed_options(seconds, SolveOptions(verbose=verbose, reach=reach))


def _model(problem: Problem, verdict: Verdict, **extra: Any) -> Model:
    solution = verdict.solution
    if not problem.is_closed(solution.objective, verdict.bound):
        verdict = replace(verdict, notes=(*verdict.notes, *hurried_notes(problem.rows)))
    if problem.loss.degree == 2 and not problem.gamma:
        extra["scaled_rss"] = 2 * solution.fit.objective
    if problem.loss.degree == 1:
        distance = np.abs(residuals(problem.design, solution.columns, solution.fit))
        flagged = distance > FLAG_BEYOND * robust_scale(distance, solution.size)
        extra["outliers"] = row_labels(problem.design.sample, flagged)
    return assemble(problem, verdict, problem.design, solution, binding=binding_rules(problem, solution), **extra)
