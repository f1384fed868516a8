"""One cell, one criterion or every size, on all rows and under the given rules only."""

from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from itertools import groupby
from typing import Any

import numpy as np
import pyomo.core as pyo

from regmodel.backends.base import Backend, SolveOptions
from regmodel.backends.check import Verdict
from regmodel.backends.choice import AUTO, choose_backend
from regmodel.constraints.significance import p_values
from regmodel.deadline import within
from regmodel.design.given import Given
from regmodel.diagnostics.subsets import advised_subset, advised_subsets
from regmodel.effort import ENUMERABLE_WITHOUT_TIME_LIMIT
from regmodel.errors import RegmodelError
from regmodel.factory.formulation import formulate_plainly
from regmodel.inference.independent import Independent
from regmodel.inference.within import Within
from regmodel.losses.criteria import CRITERION_GAP
from regmodel.model.candidate import Candidate
from regmodel.model.constraint import Constraint, describe, require_number
from regmodel.model.likelihood import Criterion
from regmodel.model.problem import Problem
from regmodel.options import PROBLEM_OPTIONS, SOLVER_OPTIONS, Options, TimeLimit, takes_options
from regmodel.parallel import one_blas_thread, workers
from regmodel.progress import announce, make_way_for_log, showing_progress
from regmodel.results.assembly import assemble, collinearity, row_labels, timed_out_notes, vif_notes
from regmodel.results.model import Model
from regmodel.selection.request import Request
from regmodel.solving.budget import Budget, proof_seconds, search_seconds
from regmodel.solving.criteria import solve_criterion
from regmodel.solving.each_size import solve_each_size
from regmodel.solving.scouting import Solve, faster_for_each_size, solve_by_the_faster
from regmodel.solving.solve import solve_cell, timed_options
from regmodel.solving.start import required_solution, searched_sizes, searched_solution

# More columns than any table has.
_ANY_SIZE = 2**31


@takes_options(*PROBLEM_OPTIONS, *SOLVER_OPTIONS, "n_jobs", "scheduler")
@showing_progress()
@one_blas_thread()
def best_subset(
    X: Any,
    y: Any = None,
    k: int | None = None,
    gamma: float = 0.0,
    constraints: Sequence[Constraint] = (),
    backend: str | Backend = "auto",
    time_limit: TimeLimit = None,
    *,
    criterion: str | None = None,
    sample_weight: Any = None,
    offset: Any = None,
    absorb: Any = None,
    exposure: Any = None,
    trials: Any = None,
    frequency: Any = None,
    **options: Any,
) -> Model:
    """The model of at most `k` columns that minimises the loss plus `gamma` |beta|_1, with its penalised coefficients.

    It is fitted on all rows, under the given rules only: there is no split, and no check but those among the rules.

    Parameters
    ----------
    X : DataFrame or array-like
        The candidate columns. Text, categories and bools become factors. An array's columns are "x0", "x1", ...
    y : array-like, optional
        The target, one number a row. With a `formula` that names a column of X, leave it out.
    k : int, optional
        The most columns in the model; a factor of four levels counts 3. By default 5, or any with a `criterion`.
    gamma : float, default=0.0
        The weight of the L1 term, on the unit-norm scale.
    constraints : sequence of Constraint, default=()
        The rules, checks included.
    backend : str or Backend, default="auto"
        The solver. "auto" is bnb, or highs where that is needed or is likely to be faster.
    time_limit : float, "auto" or None, default=None
        Seconds for the whole call, after which the best so far is returned. None sets no limit.
    criterion : {"cp", "aic", "bic", "adjr2"}, optional
        Let this choose the size, up to `k`. It needs `gamma` and `l2` at 0. A logistic, a Poisson or a gamma
        model takes "aic" and "bic".
    sample_weight, offset, absorb, exposure, trials, frequency
        As for `HolisticRegressor.fit`.
    {options}

    Returns
    -------
    Model
        Its `status` is "optimal" if it was proven best, and otherwise "feasible".

    Raises
    ------
    InfeasibleError
        If no model obeys the rules.

    Examples
    --------
    >>> from regmodel import best_subset
    >>> from regmodel.datasets import load_example
    >>> model = best_subset(*load_example(), k=3)
    >>> model.terms, model.status
    (('bmi', 'bp', 's5'), 'optimal')
    """
    given = Options.checked(backend=backend, time_limit=time_limit, **options)
    with within(Budget.of(given.time_limit).call), workers(given.n_jobs, given.scheduler) as pool:
        table = Given(X, y, sample_weight, None, None, offset, absorb, None, None, exposure, trials, frequency)
        request = Request.checked(table, k, gamma, constraints, criterion, backend=backend, **options)
        sample, dependence = request.read(request.keeps_a_reserve())
        if sample.waiting:
            problem, verdict = request.solved_over_all(sample, dependence, partial(_solve_options, given))
            measure = None
        else:
            problem, measure = request.posed(sample, dependence)
            solver = choose_backend(backend, problem, given.solver_options)
            base = required_solution(problem)
            announce("Searching")
            with within(search_seconds(backend)):
                start = searched_solution(problem, base)
            announce("Proving")
            solve: Solve = solve_cell if measure is None else solve_criterion
            if backend == AUTO:
                solve = partial(solve_by_the_faster, solve)
            verdict = solve(problem, start, solver, replace(_solve_options(given), workers=pool))
        model = advised_subset(_model(problem, verdict), problem.loss, problem.design, verdict.solution.fit)
    return model if measure is None else _with_criterion(model, problem, verdict, criterion, measure)


@takes_options(*PROBLEM_OPTIONS, *SOLVER_OPTIONS)
@showing_progress()
@one_blas_thread()
def best_subsets(
    X: Any,
    y: Any = None,
    max_size: int | None = None,
    n_best: int = 1,
    constraints: Sequence[Constraint] = (),
    backend: str | Backend = "auto",
    time_limit: TimeLimit = None,
    *,
    gamma: float = 0.0,
    sample_weight: Any = None,
    offset: Any = None,
    absorb: Any = None,
    exposure: Any = None,
    trials: Any = None,
    frequency: Any = None,
    **options: Any,
) -> list[Model]:
    """The `n_best` best models of each size from 1 up, on all rows and under the given rules only.

    Parameters
    ----------
    X : DataFrame or array-like
        The candidate columns. Text, categories and bools become factors. An array's columns are "x0", "x1", ...
    y : array-like, optional
        The target, one number a row. With a `formula` that names a column of X, leave it out.
    max_size : int, optional
        The most columns in a model. By default, as many as can be fitted.
    n_best : int, default=1
        How many models of each size.
    constraints : sequence of Constraint, default=()
        The rules, checks included.
    backend : str or Backend, default="auto"
        The solver. "auto" is bnb, or highs where that is needed or is likely to be faster.
    time_limit : float, "auto" or None, default=None
        Seconds for the whole call, after which the best so far is returned. None sets no limit.
    gamma : float, default=0.0
        The weight of the L1 term, on the unit-norm scale.
    sample_weight, offset, absorb, exposure, trials, frequency
        As for `HolisticRegressor.fit`.
    {options}

    Returns
    -------
    list of Model
        By size and then by fit, each with its `rank` within its size. A size with no model is left out.
    """
    require_number("n_best", n_best, least=1, most=10_000, whole=True)
    given = Options.checked(max_size=max_size, backend=backend, time_limit=time_limit, **options)
    with within(Budget.of(given.time_limit).call):
        k = _ANY_SIZE if max_size is None else max_size
        problem, _ = pose(
            X, y, k, gamma, constraints, None, sample_weight, offset, absorb, exposure, trials, frequency, **options
        )
        if not problem.l2:  # only a ridge term can fit more columns than there are degrees of freedom
            problem = replace(problem, k=min(problem.k, problem.design.freedom))
        solver = choose_backend(backend, problem, given.solver_options)
        base = required_solution(problem)
        announce("Solving each size")
        with within(search_seconds(backend)):
            starts = searched_sizes(problem, base)
        if backend == AUTO:
            solver = faster_for_each_size(problem, base, solver, _solve_options(given))
        verdicts = solve_each_size(problem, starts, n_best, solver, _solve_options(given))
        models = [
            _model(problem, verdict, k=size, rank=rank)
            for size, of_one_size in groupby(verdicts, key=lambda verdict: verdict.solution.size)
            for rank, verdict in enumerate(of_one_size, start=1)
        ]
    return advised_subsets(models, problem.loss, problem.design, [verdict.solution.fit for verdict in verdicts])


@takes_options(*PROBLEM_OPTIONS)
def build_model(
    X: Any,
    y: Any = None,
    k: int | None = None,
    gamma: float = 0.0,
    constraints: Sequence[Constraint] = (),
    *,
    criterion: str | None = None,
    sample_weight: Any = None,
    offset: Any = None,
    absorb: Any = None,
    exposure: Any = None,
    trials: Any = None,
    frequency: Any = None,
    **options: Any,
) -> pyo.ConcreteModel:
    """The Pyomo model of the problem that `best_subset` solves, to add rows to or to hand to another solver.

    Parameters
    ----------
    X : DataFrame or array-like
        The candidate columns. Text, categories and bools become factors. An array's columns are "x0", "x1", ...
    y : array-like, optional
        The target, one number a row. With a `formula` that names a column of X, leave it out.
    k : int, optional
        The most columns in the model. By default 5, or any with a `criterion`.
    gamma : float, default=0.0
        The weight of the L1 term, on the unit-norm scale.
    constraints : sequence of Constraint, default=()
        The rules. One with a check is refused, since no Pyomo model can hold it.
    criterion : {"cp"}, optional
        Let Mallows' Cp choose the size, up to `k`. The other criteria have no one model.
    sample_weight, offset, absorb, exposure, trials, frequency
        As for `HolisticRegressor.fit`.
    {options}

    Returns
    -------
    pyomo.ConcreteModel
        It has `z` by term, the scaled `beta` by column, and a block for each rule. The expressions `coef`, by
        column, and `intercept` are in the data's units.
    """
    if criterion not in (None, "cp"):
        raise RegmodelError(f"{criterion!r} takes a sequence of problems, so it has no one model. Give k, or use 'cp'.")
    problem, _ = pose(
        X, y, k, gamma, constraints, criterion, sample_weight, offset, absorb, exposure, trials, frequency, **options
    )
    if problem.checker:
        raise RegmodelError(
            f"{describe(problem.checker.rules[0])} has a check, which no Pyomo model can hold. Leave it out, or solve "
            "with best_subset (regmodel subset, without --export)."
        )
    return formulate_plainly(problem, searched_solution(problem, required_solution(problem))).model


def pose(
    X: Any,
    y: Any,
    k: int | None,
    gamma: float,
    constraints: Sequence[Constraint],
    criterion: str | None = None,
    sample_weight: Any = None,
    offset: Any = None,
    absorb: Any = None,
    exposure: Any = None,
    trials: Any = None,
    frequency: Any = None,
    **options: Any,
) -> tuple[Problem, Criterion | None]:
    """Check the arguments, and turn them into the problem that a backend is handed."""
    table = Given(X, y, sample_weight, None, None, offset, absorb, None, None, exposure, trials, frequency)
    request = Request.checked(table, k, gamma, constraints, criterion, **options)
    return request.posed(*request.read())


def _solve_options(given: Options) -> SolveOptions:
    if given.verbose:
        make_way_for_log()
    seconds = proof_seconds(Budget.of(given.time_limit).proofs)
    if given.backend != AUTO:
        most_selections = None  # a backend that the user names tries any proof
    elif seconds == np.inf:
        most_selections = ENUMERABLE_WITHOUT_TIME_LIMIT
    else:
        most_selections = np.inf  # the time limit ends an enumeration of any length
    options = SolveOptions(verbose=given.verbose, most_selections=most_selections, gap=given.gap or 0.0)
    return timed_options(seconds, options)


def _with_criterion(model: Model, problem: Problem, verdict: Verdict, name: str | None, measure: Criterion) -> Model:
    """The model with its value of the criterion, and with its bound and gap in the criterion's units."""
    solution = verdict.solution
    value = measure.value(solution.objective)
    bound = None if verdict.bound is None else measure.value(verdict.bound)
    gap = None if bound is None else abs(value - bound)
    status = model.status if gap is not None and gap <= CRITERION_GAP else "feasible"
    # Cp is the objective itself, with its price on size.
    objective = solution.objective if name == "cp" else solution.fit.objective * problem.loss.unit(problem.design)
    return replace(
        model, status=status, criterion=name, criterion_value=value, objective=objective, bound=bound, gap=gap
    )


def _model(problem: Problem, verdict: Verdict, **extra: Any) -> Model:
    """A verdict as the model that users get. `extra` holds more of its fields."""
    design, solution = problem.design, verdict.solution
    if not verdict.proves(problem):
        verdict = replace(verdict, notes=(*verdict.notes, *timed_out_notes(problem.constraints)))
    if "rank" not in extra:  # a list of models pools its notes, where one model's figure would mislead
        verdict = replace(verdict, notes=(*verdict.notes, *vif_notes(problem, solution)))
    extra |= collinearity(problem, solution)
    extra["outliers"] = row_labels(design.sample, problem.loss.trimming.outliers(design, solution.fit))
    if problem.checker:
        extra["significance"] = p_values(Candidate(problem, solution, problem.checker))
    dependence = Within() if design.sample.absorbed else Independent()
    return assemble(problem, verdict, problem, solution, dependence, **extra)
